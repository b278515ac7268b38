"""One sheet of a workbook (.xlsx or .ods), with its cells as the text that a CSV of it would have."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.io.listing import LogFile
from laddermill.io.source import Chunk, header_fit, numbered_headers
from laddermill.model.settings import Log

_LEAST_KNOWN = 3
# Our word for a formula whose value is not in the file. Libraries such as openpyxl save every formula so.
NOT_CALCULATED = "#UNCALCULATED!"
# What spreadsheets show for a formula that has failed.
ERROR = (
    r"^(#(N/A|NAME\?|GETTING_DATA|(DIV/0|REF|NULL|NUM|VALUE|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN"
    r"|EXTERNAL|PYTHON|TIMEOUT|ERROR|UNCALCULATED)!)|Err:\d{3})$"
)


class TooLarge(Exception):
    """The message is the end of a sentence that begins with the file's name."""

    @classmethod
    def in_bytes(cls) -> "TooLarge":
        return cls(f"unpacks to more than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for a workbook")


def check_span(rows: int, columns: int) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can cost as much as a huge file."""
    if rows * columns > limits.WORKBOOK_CELLS:
        raise TooLarge(f"has a sheet that spans more than the limit of {limits.WORKBOOK_CELLS:,} cells")


class Merge(NamedTuple):
    """A range of merged cells, counted from 0."""

    row: int
    column: int
    height: int
    width: int


@dataclass(frozen=True)
class Grid:
    """A sheet's cells as text, from A1 on."""

    columns: list[pa.Array]
    merges: list[Merge]

    def unmerged(self, first_row: int) -> list[pa.Array]:
        """The columns, with the value of each merged range from this row on in all its cells."""
        merges = [m for m in self.merges if m.row >= first_row and m.column < len(self.columns)]
        if not merges:
            return self.columns
        height = len(self.columns[0])
        origins = np.arange(len(self.columns) * height, dtype=np.int32).reshape(-1, height)
        for row, column, rows, columns in merges:
            origins[column : column + columns, row : row + rows] = column * height + row
        cells = pa.concat_arrays(self.columns)
        return [cells.take(origin) for origin in origins]


class Workbook(Protocol):
    # The names of all its sheets, and of those that are not hidden.
    names: list[str]
    visible: list[str]

    def grid(self, sheet: str, decimal: str) -> Grid:
        """`decimal` is the mark with which fractions are written."""


class WorkbookSource:
    unit = "row"
    is_text, delimiter = False, ""

    def __init__(
        self,
        book: Workbook,
        file: LogFile,
        batch_rows: int,
        count_known: Callable[[list[str]], int],
        log: Log,
    ) -> None:
        """Unless a sheet is named, read the first visible one with enough known columns, or the best."""
        self._batch_rows = batch_rows
        sheet = file.sheet or log.sheet
        self.sheets = book.visible
        if sheet is not None and sheet not in book.names:
            raise DataError(f"{file.label} has no sheet {quoted(sheet)}. Its sheets: {listed(book.names)}.")
        candidates = []
        for name in self.sheets if sheet is None else [sheet]:
            grid = book.grid(name, log.decimal or ".")
            fit, row = _header_row(grid, count_known) if log.header else ((0, bool(grid.columns)), -1)
            candidates.append((fit, name, grid, row))
            if fit[0] >= _LEAST_KNOWN:
                break
        if not candidates:
            raise DataError(f"{file.label} has no visible sheet. Name one with --set log.sheet=NAME")
        _, self.sheet, grid, header_row = max(candidates, key=lambda candidate: candidate[0])
        self.label = f"{file.label}, sheet {quoted(self.sheet)}"
        self.headers = numbered_headers(len(grid.columns))
        if log.header:
            self.headers = [column[header_row].as_py().strip() for column in grid.columns]
            while self.headers and not self.headers[-1]:
                self.headers.pop()
        self._rows = _filled_rows(grid, self.headers, header_row)
        self._columns = grid.unmerged(header_row + 1)[: len(self.headers)]
        errors = (np.flatnonzero(to_numpy(pc.match_substring_regex(c, ERROR))) for c in self._columns)
        self.flawed = {index: rows + 1 for index, rows in enumerate(errors) if len(rows)}

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for start in range(0, len(self._rows), self._batch_rows):
            some = self._rows[start : start + self._batch_rows]
            cells = {index: self._columns[index].take(some) for index in columns}
            yield Chunk(cells, some + 1, 0, is_of_a_sheet=True)


def _header_row(grid: Grid, count_known: Callable[[list[str]], int]) -> tuple[tuple[int, int], int]:
    rows = zip(*(column[: limits.TITLE_ROWS + 1].to_pylist() for column in grid.columns), strict=True)
    fits = [(header_fit(list(row), count_known), number) for number, row in enumerate(rows)]
    return max(fits, key=lambda pair: pair[0], default=((0, 0), 0))


def _filled_rows(grid: Grid, headers: list[str], header_row: int) -> np.ndarray:
    """The rows below the header that are neither empty nor the header again."""
    if not headers:
        return np.zeros(0, np.int64)
    trimmed = [pc.utf8_trim_whitespace(column) for column in grid.columns[: len(headers)]]
    # Formulas are often filled down past the last match.
    blanks = pa.array(["", NOT_CALCULATED])
    is_empty = functools.reduce(pc.and_, (pc.is_in(column, blanks) for column in trimmed))
    is_header = functools.reduce(pc.and_, map(pc.equal, trimmed, headers))
    rows = np.flatnonzero(~to_numpy(pc.or_(is_empty, is_header)))
    return rows[rows > header_row]
