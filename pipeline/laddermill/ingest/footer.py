"""A footer: the last rows of a sheet or a CSV file, where they have a label, no date and no players."""

import functools
import math
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.ingest.cells.faults import shown_as_text
from laddermill.ingest.columns import PLAYERS, Layout, indexes_of
from laddermill.io.grid import ERROR
from laddermill.io.source import Chunk, Source

_MOST_ROWS = 10
_DATE = re.compile(r"\d\D+\d|\d{5}")

# A row's cells as text, by the index of the header.
Row = Mapping[int, str]


@dataclass(frozen=True)
class _Signs:
    """The columns in which a row shows that it is meant as a match."""

    dates: Collection[int]
    # Those of the players and the id.
    names: Collection[int]
    # Where a match may lack a date, a name and one of these are enough.
    others: Collection[int] = ()
    voids: Collection[int] = ()

    def show_a_match(self, row: Row, first: Row) -> bool:
        """A figure, such as a count, is a name only where the log's `first` row has one too."""
        # A set, since a merged cell repeats its label.
        names = {
            row[n] for n in self.names if _has_words(row[n]) or (row[n] and _is_figure(first.get(n, "")))
        }
        if len(names) > 1 or any(row[n] for n in self.voids):
            return True
        # With no name beside it, "Updated 5 May 2024" is a label.
        if any(_DATE.search(row[n]) and (names or row[n][0].isdigit()) for n in self.dates):
            return True
        return bool(names) and any(row[n] for n in self.others)

    def fit_a_footer(self, row: Row, first: Row) -> bool:
        return any(map(_has_words, row.values())) and not self.show_a_match(row, first)


def _has_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not re.match(ERROR, cell)


def _is_figure(cell: str) -> bool:
    return bool(cell) and not _has_words(cell)


def count_above_footer(columns: Sequence[Sequence[str]]) -> int:
    """For a sample, whose columns are not known yet. Its first rows show which hold dates and names."""

    def row(number: int) -> Row:
        return {index: cells[number] for index, cells in enumerate(columns)}

    dates = {index for index, cells in enumerate(columns) if all(map(_DATE.search, cells[:2]))}
    names = {index for index, cells in enumerate(columns) if any(map(_has_words, cells[:1]))} - dates
    signs = _Signs(dates, names, () if dates else set(range(len(columns))) - names)
    count = len(columns[0]) if columns else 0
    while count > 1 and signs.fit_a_footer(row(count - 1), row(0)):
        count -= 1
    return count


def _rows(chunk: Chunk, part: slice) -> list[Row]:
    columns = {index: shown_as_text(cells[part]).to_pylist() for index, cells in chunk.cells.items()}
    return [
        dict(zip(columns, map(str.strip, row), strict=True)) for row in zip(*columns.values(), strict=True)
    ]


class WithoutFooter:
    """A source that ends above its footer."""

    def __init__(self, source: Source, layout: Layout, fill_down: Sequence[str]) -> None:
        self.label, self.unit, self.headers = source.label, source.unit, source.headers
        self.is_text, self.delimiter = source.is_text, source.delimiter
        self._source, self._read = source, set(layout.indexes)

        def under(*names: str) -> set[int]:
            return {index for name in names for index in layout.columns.get(name, ())}

        dates, names = under("played_at"), under(*PLAYERS, "winner", "match_id")
        filled = {index for header in fill_down for index in indexes_of(source.headers, header)}
        others = self._read - dates - names if dates <= filled else ()
        self._signs = _Signs(dates, names - dates, others, under("void"))

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        return self._source.flawed

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for chunk in self._source.chunks(columns):
            if self._may_end_in_footer(chunk):
                chunk = chunk.above(self._first_line)
            yield chunk

    def _may_end_in_footer(self, chunk: Chunk) -> bool:
        """A chunk that has a row of the footer ends in one, so most logs are spared a second reading."""
        if not (self.is_text or chunk.is_of_a_sheet) or not len(chunk.lines):
            return False
        (last,) = _rows(chunk, slice(-1, None))
        return not self._signs.show_a_match(last, first={})

    @functools.cached_property
    def _first_line(self) -> float:
        """Where the footer begins. Its label may be in any column but those of notes, right of the log."""
        first: Row = {}
        last: deque[tuple[int, Row]] = deque(maxlen=_MOST_ROWS)
        for chunk in self._source.chunks(range(max(self._read) + 1)):
            if chunk.tail and chunk.widths is not None and chunk.widths[-1] < len(self.headers):
                return math.inf  # The file may have been caught half written.
            if len(chunk.lines):
                first = first or _rows(chunk, slice(1))[0]
                rows = _rows(chunk, slice(-_MOST_ROWS, None))
                last.extend(zip(chunk.lines[-_MOST_ROWS:].tolist(), rows, strict=True))
        footer: dict[int, Row] = {}
        # The first row is no footer, since it has nothing above it.
        while last and last[-1][1] != first and self._signs.fit_a_footer(last[-1][1], first):
            line, footer[line] = last.pop()
        first_line = math.inf
        for line, row in footer.items():
            if self._names_someone_above(row, min(footer)):
                break
            first_line = line
        return first_line

    def _names_someone_above(self, row: Row, line: int) -> bool:
        labels = pc.utf8_lower(pa.array(filter(_has_words, (row[n] for n in self._signs.names)), pa.string()))
        if not len(labels):
            return False
        for chunk in self._source.chunks(list(self._signs.names)):
            for cells in chunk.above(line).cells.values():
                names = pc.utf8_lower(pc.utf8_trim_whitespace(shown_as_text(cells)))
                if pc.any(pc.is_in(names, labels)).as_py():
                    return True
        return False
