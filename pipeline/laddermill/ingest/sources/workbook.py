"""One sheet of a workbook (.xlsx or .ods), with its cells as the text that a CSV of it would have."""

import contextlib
import functools
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill import limits
from laddermill.errors import DataError
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.source import Chunk, header_fit
from laddermill.runtime.arrays import to_numpy
from laddermill.text import listed, quoted

_LEAST_KNOWN = 3
_CELL_WITH_VALUE = rb'<c r="%s"[^>/]*>'
_ODS_ROW_OR_CELL = re.compile(rb"<table:(table-row|table-cell|covered-table-cell)\b([^>]*)>|</table:table>")


class WorkbookSource:
    unit = "row"
    is_text, delimiter = False, ""

    def __init__(
        self, file: LogFile, sheet: str | None, batch_rows: int, count_known: Callable[[list[str]], int]
    ) -> None:
        """With no `sheet`, it is the first whose header has enough known columns, or else the best."""
        self._batch_rows = batch_rows
        with _opened(file) as workbook:
            self.sheets: list[str] = workbook.sheet_names
            if sheet is not None and sheet not in self.sheets:
                raise DataError(
                    f"{file.label} has no sheet {quoted(sheet)}. Its sheets: {listed(self.sheets)}."
                )
            candidates = []
            for name in self.sheets if sheet is None else [sheet]:
                columns = _columns(workbook, name)
                rows = list(
                    map(list, zip(*(c[: limits.TITLE_ROWS + 1].to_pylist() for c in columns), strict=True))
                )
                fits = [(header_fit(row, count_known), -number) for number, row in enumerate(rows)]
                fit, number = max(fits, default=((0, 0), 0))
                candidates.append((fit, name, columns, -number))
                if fit[0] >= _LEAST_KNOWN:
                    break
        _, self.sheet, self._columns, self._header_row = max(candidates, key=lambda candidate: candidate[0])
        self.label = f"{file.label}, sheet {quoted(self.sheet)}"
        self.headers = [column[self._header_row].as_py().strip() for column in self._columns if len(column)]
        while self.headers and not self.headers[-1]:
            self.headers.pop()

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        trimmed = [pc.utf8_trim_whitespace(column) for column in self._columns[: len(self.headers)]]
        is_empty = functools.reduce(pc.and_, (pc.equal(column, "") for column in trimmed))
        is_header = functools.reduce(pc.and_, map(pc.equal, trimmed, self.headers))
        rows = np.flatnonzero(~to_numpy(pc.or_(is_empty, is_header)))
        rows = rows[rows > self._header_row]
        for start in range(0, len(rows), self._batch_rows):
            some = rows[start : start + self._batch_rows]
            yield Chunk({index: self._columns[index].take(some) for index in columns}, some + 1, 0)


@contextlib.contextmanager
def _opened(file: LogFile) -> Iterator[Any]:
    import fastexcel

    try:
        with zipfile.ZipFile(file.content) as archive:
            _check_size(file.label, archive)
        yield fastexcel.read_excel(file.content.read_bytes())
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        RuntimeError,
        ValueError,
        OSError,
        fastexcel.FastExcelError,
    ) as error:
        raise DataError(
            f"{file.label} is a zip archive or a damaged spreadsheet ({str(error).partition(chr(10))[0]}). "
            "Unpack it, or open it and save it as .xlsx."
        ) from None


def _columns(workbook: Any, sheet: str) -> list[pa.Array]:
    batch, errors = workbook.load_sheet(
        sheet, header_row=None, skip_rows=0, dtypes="string"
    ).to_arrow_with_errors()
    columns = [column.cast(pa.string()).fill_null("") for column in batch.columns]
    # A formula's error must not pass for an empty cell.
    failed = np.array([error.offset_position for error in (errors.errors if errors else ())], int).reshape(
        -1, 2
    )
    for index in np.unique(failed[:, 1]):
        columns[index] = pc.if_else(
            np.isin(np.arange(len(batch)), failed[failed[:, 1] == index, 0]), "#ERROR", columns[index]
        )
    # A time of day comes with the spreadsheet's day zero, and a date with its midnight.
    return [
        pc.replace_substring_regex(column, r"^(?:1899-12-3\d|1904-01-01) (\d)|(-\d\d) 00:00:00$", r"\1\2")
        for column in columns
    ]


def _check_size(label: str, archive: zipfile.ZipFile) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can cost as much as a huge file."""
    advice = "Delete what is not part of the log, or save the sheet as CSV, which has no limit."
    if sum(entry.file_size for entry in archive.infolist()) > limits.WHOLE_FILE_BYTES:
        raise DataError(
            f"{label} unpacks to more than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for a "
            f"workbook. {advice}"
        )
    for entry in archive.infolist():
        if entry.filename.endswith(".xml"):
            xml = archive.read(entry)  # This fails where an entry is larger than it claims.
            cells = _ods_cells(xml) if entry.filename == "content.xml" else _xlsx_cells(xml)
            if cells > limits.WORKBOOK_CELLS:
                raise DataError(
                    f"{label} has a sheet that spans more than the limit of {limits.WORKBOOK_CELLS:,} cells. "
                    f"{advice}"
                )


def _xlsx_cells(xml: bytes) -> int:
    letters = set(re.findall(_CELL_WITH_VALUE % rb"([A-Z]{2,})\d+", xml))
    width = max(
        (functools.reduce(lambda total, letter: 26 * total + letter - 64, name, 0) for name in letters),
        default=26,
    )
    return int(width * max(map(int, re.findall(_CELL_WITH_VALUE % rb"[A-Z]+(\d{4,})", xml)), default=999))


def _ods_cells(xml: bytes) -> int:
    largest = row = column = width = 0
    for found in _ODS_ROW_OR_CELL.finditer(xml):
        repeated = re.search(rb'-repeated="(\d+)"', found[2] or b"")
        times = int(repeated[1]) if repeated else 1
        if found[1] is None:
            row = width = 0
        elif found[1] == b"table-row":
            row, column = row + times, 0
        else:
            column += times
            if b"value-type" in found[2]:
                width = max(width, column)
                largest = max(largest, row * width)
    return largest
