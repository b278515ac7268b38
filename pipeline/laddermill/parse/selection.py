"""Which rows count: `log.fill_down`, then `log.only`, `log.skip` and `log.skip_rows`, and a footer."""

import functools
import math
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.io.source import Chunk, Source
from laddermill.io.workbook import ERROR
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import Log, as_names
from laddermill.parse.columns import PLAYERS, Layout, indexes_of, indexes_of_all, is_pgn
from laddermill.parse.faults import shown_as_text
from laddermill.parse.values import cell_key, distinct


class FilledDown:
    """A source whose blanks under these headers are filled."""

    def __init__(self, source: Source, headers: Sequence[str]) -> None:
        self.label, self.unit, self.headers = source.label, source.unit, source.headers
        self.is_text, self.delimiter = source.is_text, source.delimiter
        self._source = source
        self._indexes = set(indexes_of_all(source.headers, headers))
        self._flawed: dict[int, np.ndarray] = {}

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        return {**self._source.flawed, **self._flawed}

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        above: dict[int, tuple[pa.Array, bool]] = {}
        for chunk in self._source.chunks(columns):
            if not len(chunk.lines):
                yield chunk
                continue
            cells = dict(chunk.cells)
            for index in self._indexes.intersection(columns):
                is_flawed = np.isin(chunk.lines, self._source.flawed.get(index, ()))
                cells[index], is_flawed = _filled(
                    cells[index], is_flawed, *above.get(index, (cells[index][:1], False))
                )
                above[index] = cells[index][-1:], is_flawed[-1]
                if is_flawed.any():
                    known = self.flawed.get(index, chunk.lines[:0])
                    self._flawed[index] = np.union1d(known, chunk.lines[is_flawed])
            yield replace(chunk, cells=cells)


def _filled(
    cells: pa.Array, is_flawed: np.ndarray, above: pa.Array, is_flawed_above: bool
) -> tuple[pa.Array, np.ndarray]:
    """The cells with their blanks filled from above, and which are flawed. A copy of a flawed cell is too."""
    if pa.types.is_dictionary(cells.type) or cells.type != above.type:
        cells, above = shown_as_text(cells), shown_as_text(above)
    cells, is_flawed = pa.concat_arrays([above, cells]), np.append(is_flawed_above, is_flawed)
    is_blank, is_error = pc.is_null(cells, nan_is_null=True), np.zeros(len(cells), bool)
    if cells.type in (pa.string(), pa.large_string()):
        trimmed = pc.utf8_trim_whitespace(cells).fill_null("")
        # A sheet that was saved as CSV has its errors as plain text.
        is_blank, is_error = pc.equal(trimmed, ""), to_numpy(pc.match_substring_regex(trimmed, ERROR))
    is_copy = to_numpy(is_blank) & ~is_flawed
    origins = np.maximum.accumulate(np.where(is_copy, 0, np.arange(len(cells))))[1:]
    return cells.take(origins), is_flawed[origins] | is_copy[1:] & is_error[origins]


# The index of a header, whether a cell under it has one of the values, and whether rows with one stay.
_Test = tuple[int, Callable[[str, bool], bool], bool]


class Selection:
    def __init__(
        self,
        source: Source,
        layout: Layout,
        log: Log,
        forgotten: Forgotten,
        note_skipped: Callable[[Chunk], None],
    ) -> None:
        """`note_skipped` gets the id cells of each wide log's rows that are left out."""

        def tests(table: Mapping[str, Any], keeps: bool) -> list[_Test]:
            found = []
            for header, values in table.items():
                keys = {cell_key(str(value)): True for value in as_names(values)}
                if "?" in keys and is_pgn(source):
                    keys[""] = True  # That is how PGN writes a blank.
                find = forgotten.finder(keys, cell_key)
                found += [(index, find, keeps) for index in indexes_of(source.headers, header)]
            return found

        self._of_rows = tests(log.skip_rows, False)
        self._of_matches = tests(log.only, True) + tests(log.skip, False)
        self.indexes = [index for index, _, _ in self._of_rows + self._of_matches]
        self._source, self._note_skipped = source, note_skipped
        self._id_indexes = layout.columns.get("match_id", ())
        self._is_long = layout.kind == "long"
        self._naming = layout.under("match_id", "pool", "player", "team")
        # Matches of one row each. Those of a long log are counted when their rows have been gathered.
        self.skipped = 0

    def apply(self, chunk: Chunk) -> tuple[Chunk, np.ndarray]:
        """The rows to read, and in a long log those of them that take their whole match out."""
        if not self._is_long:
            count, chunk = len(chunk.lines), self._passing(chunk, self._of_rows)
            if (fails := self._fail(chunk, self._of_matches)).any():
                self._note_skipped(_only(chunk, fails, self._id_indexes))
                chunk = _only(chunk, ~fails, chunk.cells)
            self.skipped += count - len(chunk.lines)
            return chunk, np.zeros(len(chunk.lines), bool)
        chunk = self._passing(chunk, self._of_rows)
        if not (fails := self._fail(chunk, self._of_matches)).any():
            return chunk, fails
        # Keep only the cells that name a skipped row's match, so that its dates and words count for nothing.
        blanking = pa.array(np.arange(len(fails)), mask=fails)
        cells = {i: array if i in self._naming else array.take(blanking) for i, array in chunk.cells.items()}
        return replace(chunk, cells=cells), fails

    def _fail(self, chunk: Chunk, tests: list[_Test]) -> np.ndarray:
        fails = np.zeros(len(chunk.lines), bool)
        for index, find, keeps in tests:
            values, indexes = distinct(chunk.cells[index])
            is_listed = np.array([find(value, False) for value in values.to_pylist()], bool)[indexes]
            if keeps and index in self._source.flawed:
                # A formula's error may stand for a value that is wanted, so its row stays, to be a bad row.
                is_listed |= np.isin(chunk.lines, self._source.flawed[index])
            fails |= is_listed != keeps
        return fails

    def _passing(self, chunk: Chunk, tests: list[_Test]) -> Chunk:
        if not tests:
            return chunk
        return _only(chunk, ~self._fail(chunk, tests), chunk.cells)


def _only(chunk: Chunk, keep: np.ndarray, indexes: Iterable[int]) -> Chunk:
    return replace(
        chunk,
        cells={index: chunk.cells[index].filter(keep) for index in indexes},
        lines=chunk.lines[keep],
        widths=None if chunk.widths is None else chunk.widths[keep],
        overflow=None if chunk.overflow is None else chunk.overflow.filter(keep),
    )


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
        """Whether a row looks like a match. A number is a name only if the `first` row has one there."""
        # A set, since a merged cell repeats its label.
        names = {
            row[n] for n in self.names if _has_words(row[n]) or (row[n] and _is_figure(first.get(n, "")))
        }
        if len(names) > 1 or any(row[n] for n in self.voids):
            return True
        # With no name beside it, "Updated 5 May 2024" is a label. Two numbers may be names.
        is_named = bool(names) or len({row[n] for n in self.names} - {""}) > 1
        if any(_DATE.search(row[n]) and (is_named or row[n][0].isdigit()) for n in self.dates):
            return True
        return bool(names) and any(row[n] for n in self.others)

    def fit_a_footer(self, row: Row, first: Row) -> bool:
        return any(map(_has_words, row.values())) and not self.show_a_match(row, first)


def _has_words(cell: str) -> bool:
    return any(map(str.isalpha, cell)) and not re.match(ERROR, cell)


def _is_figure(cell: str) -> bool:
    return bool(cell) and not _has_words(cell)


def count_above_footer(columns: Sequence[Sequence[str]]) -> int:
    """How many rows of a sample are above its footer. The first rows show where dates and names are."""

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
        dates, names = layout.under("played_at"), layout.under(*PLAYERS, "winner", "match_id")
        filled = set(indexes_of_all(source.headers, fill_down))
        others = self._read - dates - names if dates <= filled else ()
        self._signs = _Signs(dates, names - dates, others, layout.under("void"))

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        return self._source.flawed

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for chunk in self._source.chunks(columns):
            if self._may_end_in_footer(chunk):
                chunk = chunk.above(self._first_line)
            yield chunk

    def _may_end_in_footer(self, chunk: Chunk) -> bool:
        """Whether a chunk's last row looks unlike a match. Only then does a second pass seek the footer."""
        if not (self.is_text or chunk.is_of_a_sheet) or not len(chunk.lines):
            return False
        (last,) = _rows(chunk, slice(-1, None))
        return not self._signs.show_a_match(last, first={})

    @functools.cached_property
    def _first_line(self) -> float:
        """The line where the footer begins. Columns to the right of the log are notes, and are ignored."""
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
        # The first row is a footer only if it names nobody, as in a new season's sheet with no matches yet.
        kept = first if any(first.get(n) for n in self._signs.names) else None
        while last and last[-1][1] != kept and self._signs.fit_a_footer(last[-1][1], first):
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
