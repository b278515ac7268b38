"""One sheet of a workbook (.xlsx or .ods), with its cells as the text that a CSV of it would have."""

import contextlib
import functools
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.io.grid import ERROR, NOT_CALCULATED, Grid, TooLarge
from laddermill.io.listing import LogFile
from laddermill.io.ods import Ods
from laddermill.io.source import Chunk, header_fit, numbered_headers
from laddermill.io.xlsx import Xlsx
from laddermill.model.settings import Log

_LEAST_KNOWN = 3
_DEFAULTS = Log()


class WorkbookSource:
    unit = "row"
    is_text, delimiter = False, ""

    def __init__(
        self,
        file: LogFile,
        sheet: str | None,
        batch_rows: int,
        count_known: Callable[[list[str]], int],
        log: Log = _DEFAULTS,
    ) -> None:
        """Unless a sheet is named, it is the first visible one with enough known columns, or the best."""
        self._batch_rows = batch_rows
        with opened(file) as book:
            self.sheets = book.visible
            if sheet is not None and sheet not in book.names:
                raise DataError(
                    f"{file.label} has no sheet {quoted(sheet)}. Its sheets: {listed(book.names)}."
                )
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
    """Those below the header that are neither empty nor the header again."""
    if not headers:
        return np.zeros(0, np.int64)
    trimmed = [pc.utf8_trim_whitespace(column) for column in grid.columns[: len(headers)]]
    # Formulas are often filled down past the last match.
    blanks = pa.array(["", NOT_CALCULATED])
    is_empty = functools.reduce(pc.and_, (pc.is_in(column, blanks) for column in trimmed))
    is_header = functools.reduce(pc.and_, map(pc.equal, trimmed, headers))
    rows = np.flatnonzero(~to_numpy(pc.or_(is_empty, is_header)))
    return rows[rows > header_row]


@contextlib.contextmanager
def opened(file: LogFile) -> Iterator[Ods | Xlsx]:
    try:
        with zipfile.ZipFile(file.content) as archive:
            # An entry that is larger than the directory claims fails when it is read.
            if sum(entry.file_size for entry in archive.infolist()) > limits.WHOLE_FILE_BYTES:
                raise TooLarge.in_bytes()
            yield Ods(archive) if "content.xml" in archive.namelist() else Xlsx(archive)
    except TooLarge as error:
        raise DataError(
            f"{file.label} {error}. Delete what is not part of the log, or save the sheet as CSV, which has "
            "no limit."
        ) from None
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        ParseError,
        RuntimeError,
        ValueError,
        OSError,
    ) as error:
        raise DataError(
            f"{file.label} is a zip archive or a damaged spreadsheet ({str(error).partition(chr(10))[0]}). "
            "Unpack it, or open it and save it as .xlsx."
        ) from None
