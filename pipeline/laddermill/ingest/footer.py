"""A footer: the last rows of a log, where they hold only a label such as "Total games", and figures."""

import functools
import math
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from laddermill.ingest.cells.faults import shown_as_text
from laddermill.ingest.cells.values import read_number
from laddermill.ingest.columns import Layout
from laddermill.ingest.sources.grid import ERROR
from laddermill.ingest.sources.source import Chunk, Source

_MOST_ROWS = 10
_TOTALS = (
    "totals?|subtotal|sum|summary|count|number|average|avg|mean|played|rows?|gesamt\\w*|insgesamt|summe"
    "|anzahl|totale?s?|totaal|totalt|totaux|somme|suma|summa|soma|aantal|razem|yhteensä|toplam|итого|всего"
    "|合計|合计|总计|합계"
)
_OTHERS = (
    "grand|all|overall|of|the|this|so|far|to|date|season|year|games?|match|matche?s|races|rounds|sets|wins"
    "|draws|losses|points|goals|scores?|players|spiele|partien|de|des|parties|partidas|partidos|partite"
)

# A row's cells as text, by the index of the header.
Row = Mapping[int, str]


def is_footer(row: Row, read: Collection[int], dates: Collection[int]) -> bool:
    """Whether the row begins with a word for a total, and has no name or date in the `read` columns."""
    first = next((cell for _, cell in sorted(row.items()) if cell), "")
    return _names_a_total(first) and _has_no_match({index: row[index] for index in read}, dates)


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", cell.casefold())


def _names_a_total(cell: str) -> bool:
    return any(re.fullmatch(_TOTALS, word) for word in _words(cell))


def _is_label(cell: str) -> bool:
    """Every word has to be known, since "Total Recall" may be a player."""
    words = _words(cell)
    return bool(words) and all(re.fullmatch(f"{_TOTALS}|{_OTHERS}", word) for word in words)


def _is_figure(cell: str) -> bool:
    is_number = any(math.isfinite(read_number(cell.removesuffix("%"), point, "")) for point in ".,")
    return is_number or bool(re.match(ERROR, cell))


def _has_no_match(row: Row, dates: Collection[int]) -> bool:
    # No name stands under the dates, so a label there may have any words. A merged cell repeats it.
    labels = {row[index] for index in dates if _names_a_total(row[index])}
    if any(re.match(r"\d{5}", row[index]) for index in dates):
        return False  # A date such as 20240131.
    return all(not cell or cell in labels or _is_figure(cell) or _is_label(cell) for cell in row.values())


def _last_rows(chunk: Chunk, count: int) -> list[Row]:
    columns = {index: shown_as_text(cells[-count:]).to_pylist() for index, cells in chunk.cells.items()}
    return [
        dict(zip(columns, map(str.strip, row), strict=True)) for row in zip(*columns.values(), strict=True)
    ]


class WithoutFooter:
    """A source that ends above its footer."""

    def __init__(self, source: Source, layout: Layout) -> None:
        self.label, self.unit, self.headers = source.label, source.unit, source.headers
        self.is_text, self.delimiter = source.is_text, source.delimiter
        self._source = source
        self._read, self._dates = layout.indexes, layout.columns.get("played_at", ())

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        return self._source.flawed

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for chunk in self._source.chunks(columns):
            # A chunk that has a row of the footer ends in one.
            if len(chunk.lines) and self._may_end_in_footer(chunk):
                chunk = chunk.above(self._first_line)
            yield chunk

    def _may_end_in_footer(self, chunk: Chunk) -> bool:
        (last,) = _last_rows(chunk, 1)
        row = {index: last[index] for index in self._read}
        return _has_no_match(row, self._dates) and not all(map(_is_figure, row.values()))

    @functools.cached_property
    def _first_line(self) -> float:
        """Where the footer begins. This reads all the columns, since the label may be in any."""
        last: deque[tuple[int, Row]] = deque(maxlen=_MOST_ROWS)
        for chunk in self._source.chunks(range(len(self.headers))):
            last.extend(zip(chunk.lines[-_MOST_ROWS:].tolist(), _last_rows(chunk, _MOST_ROWS), strict=True))
        first_line = math.inf
        while last and is_footer(last[-1][1], self._read, self._dates):
            first_line, _ = last.pop()
        return first_line
