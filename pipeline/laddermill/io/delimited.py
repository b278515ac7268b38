"""Delimited text. The header is found by the columns that we need, and pyarrow reads the rest as strings."""

import contextlib
import csv
import io
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from laddermill.base import limits
from laddermill.base.arrays import offsets_of, one_array, to_numpy
from laddermill.base.errors import DataError
from laddermill.io.listing import LogFile
from laddermill.io.source import NO_FLAWS, Chunk, header_fit, numbered_headers, text_blocks
from laddermill.model.settings import Log

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 100


@dataclass(frozen=True)
class _Parsed:
    cells: dict[int, pa.Array]
    widths: np.ndarray
    is_ragged: bool
    unfinished: bytes  # The last row, if the block ends inside its quotes.


def _widths(lines: list[str], delimiter: str) -> Counter[int]:
    """How many rows have each number of cells."""
    widths: Counter[int] = Counter()
    with contextlib.suppress(csv.Error):
        widths.update(len(row) for row in csv.reader(lines, delimiter=delimiter) if row)
    return widths


class CsvSource:
    unit = "line"
    is_text = True
    flawed = NO_FLAWS

    def __init__(
        self, file: LogFile, log: Log, block_size: int, count_known: Callable[[list[str]], int]
    ) -> None:
        self.label = file.label
        self._file, self._encoding, self._block_size = file, log.encoding, block_size
        self.headers: list[str] = []
        self.delimiter = ","
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
        blocks = text_blocks(file, log.encoding, 1 << 14)
        each_line = (line for block in blocks for line in io.StringIO(block.text))
        lines = list(itertools.islice(each_line, limits.TITLE_ROWS + _SAMPLE_ROWS))
        if not any(line.strip() for line in lines):
            return
        if log.header:
            self._find_header(lines, count_known)
        else:
            self._number_columns(lines)
        self._check_width(max(self._width, self._header_width))

    def _number_columns(self, lines: list[str]) -> None:
        """The delimiter is the one that splits the most lines into the same number of cells."""
        widths = {delimiter: _widths(lines, delimiter) or Counter([1]) for delimiter in _DELIMITERS}

        def fit(delimiter: str) -> tuple[bool, int, bool, int]:
            width, count = widths[delimiter].most_common(1)[0]
            # Names and decimals hold commas far more often than any other delimiter.
            return width > 2, count, delimiter != ",", width

        self.delimiter = max(widths, key=fit)
        self._width = widths[self.delimiter].most_common(1)[0][0]
        self._header_line, self._header_width = 0, self._width
        self.headers = numbered_headers(self._width)
        self._spaced = f"{self.delimiter} " in lines[0]

    def _find_header(self, lines: list[str], count_known: Callable[[list[str]], int]) -> None:
        candidates = []
        for delimiter in _DELIMITERS:
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            with contextlib.suppress(csv.Error):
                for row in itertools.islice(reader, limits.TITLE_ROWS + 1):
                    candidates.append(((*header_fit(row, count_known), -reader.line_num), delimiter, row))
        if not candidates:
            raise DataError(f"{self.label}, line 1: too long for a header. Is this a log?")
        (_, _, line_number), self.delimiter, header = max(candidates, key=lambda candidate: candidate[0])
        self._header_line, self._header_width = -line_number, len(header)
        self.headers = [cell.strip() for cell in header]
        while self.headers and not self.headers[-1]:
            self.headers.pop()
        self._spaced = f"{self.delimiter} " in lines[self._header_line - 1]

        # Rows of any other width take a slower path, so this only has to be right for most.
        widths = Counter([len(header)]) + _widths(lines[self._header_line :], self.delimiter)
        self._width = widths.most_common(1)[0][0]

    def _check_width(self, width: int) -> None:
        if width > limits.COLUMNS:
            raise DataError(
                f"{self.label} has a row of {width:,} cells, and the limit is {limits.COLUMNS:,}."
            )

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        line, unfinished = self._header_line + 1, b""
        for text, first_line, bytes_read in text_blocks(self._file, self._encoding, self._block_size):
            if first_line <= self._header_line:
                above = self._header_line - first_line + 1
                if not (text := "".join(text.split("\n", above)[above:])):
                    continue
            tail = text[text.rfind("\n") + 1 :]
            if self._spaced:
                text = re.sub(f'{re.escape(self.delimiter)} +"(?!")', f'{self.delimiter}"', text)
            data = unfinished + text.encode() + (b"\n" if tail else b"")
            parsed = self._parse(data, self._width, columns)
            unfinished = parsed.unfinished
            data = data[: len(data) - len(unfinished)]
            line_count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            if line_count == len(parsed.widths) and self._is_regular(parsed, columns):
                yield Chunk(parsed.cells, np.arange(line, line + line_count), bytes_read, tail=tail)
            elif data:
                chunk = self._irregular_chunk(data, line, columns, bytes_read)
                yield replace(chunk, tail=tail) if line + line_count - 1 in chunk.lines[-1:] else chunk
            line += line_count
            if len(unfinished) > limits.LINE_LENGTH:
                break
        if unfinished:
            raise self._open_quote(line)

    def _open_quote(self, line: int) -> DataError:
        return DataError(
            f"{self.label}, line {line}: a quotation mark opens a cell that runs on into the rows below. "
            "Close it or remove it."
        )

    def _is_regular(self, parsed: _Parsed, columns: Sequence[int]) -> bool:
        """Whether every row fits the header, and none can be empty or the header again."""
        if parsed.is_ragged or self._width != self._header_width:
            return False
        first = parsed.cells[columns[0]]
        suspects = pc.equal(first, ""), pc.utf8_is_space(first), pc.equal(first, self.headers[columns[0]])
        return not any(pc.any(suspect).as_py() for suspect in suspects)

    def _parse(self, data: bytes, width: int, columns: Sequence[int] | None) -> _Parsed:
        """Rows in order, whatever their widths. With no `columns`, all of them."""
        # Outside quotes this last line is a row that is too wide. Inside them it closes the open cell and
        # makes that row too wide. Either way pyarrow hands the row back, and tells where the block ended.
        end_mark = f'\0"{self.delimiter * (width + 1)}'
        misfits: list[pyarrow.csv.InvalidRow] = []

        def keep(row: pyarrow.csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        groups = {width: self._read(data + f"{end_mark}\n".encode(), width, columns, keep)}
        unfinished = misfits.pop().text.removesuffix(end_mark).encode()
        widths = np.full(groups[width].num_rows + len(misfits), width)
        texts = defaultdict(list)
        for row in misfits:
            widths[row.number - 1] = row.actual_columns
            texts[row.actual_columns].append(row.text)
        for other, rows in texts.items():
            self._check_width(other)
            groups[other] = self._read("\n".join([*rows, ""]).encode(), other, columns, None)

        table = groups[width]
        if misfits:
            table = pa.concat_tables([groups[other] for other in sorted(groups)], promote_options="default")
            table = table.take(np.argsort(np.argsort(widths, kind="stable")))
        cells = {int(name): one_array(table[name]).fill_null("") for name in table.column_names}
        return _Parsed(cells, widths, bool(misfits), unfinished)

    def _read(
        self,
        data: bytes,
        width: int,
        columns: Sequence[int] | None,
        on_misfit: Callable[[pyarrow.csv.InvalidRow], str] | None,
    ) -> pa.Table:
        wanted = [str(index) for index in columns or range(max(width, self._header_width))]
        names = [str(index) for index in range(width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, ignore_empty_lines=False, invalid_row_handler=on_misfit
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(wanted, pa.string()),
                include_columns=wanted,
                include_missing_columns=True,
                check_utf8=False,
            ),
        )

    def _irregular_chunk(
        self, data: bytes, first_line: int, columns: Sequence[int], bytes_read: int
    ) -> Chunk:
        """Look at every cell of a block that has empty rows, uneven rows or line breaks in cells."""
        parsed = self._parse(data, self._width, None)
        count = len(parsed.widths)
        heights, filled, is_header = np.ones(count, np.int64), np.zeros(count, bool), np.ones(count, bool)
        overflow = pa.nulls(count, pa.string())
        holds_a_row = np.zeros(count, bool)
        for index, cells in sorted(parsed.cells.items()):
            breaks = to_numpy(pc.count_substring(cells, "\n"))
            if breaks.any():
                heights += breaks
                holds_a_row |= (breaks > 0) & (to_numpy(pc.count_substring(cells, self.delimiter)) > 1)
            trimmed = pc.utf8_trim_whitespace(cells)
            has_text = to_numpy(pc.not_equal(trimmed, ""))
            filled |= has_text
            if index < len(self.headers):
                is_header &= to_numpy(pc.equal(trimmed, self.headers[index]))
            else:
                overflow = pc.coalesce(
                    overflow, pc.if_else(has_text & (parsed.widths > self._header_width), cells, None)
                )
        lines = first_line + offsets_of(heights)[:-1].astype(np.int64)
        if holds_a_row.any():
            self._check_quotes(data, first_line)
        keep = np.flatnonzero(filled & ~is_header)
        cells = {index: parsed.cells[index].take(keep) for index in columns}
        return Chunk(cells, lines[keep], bytes_read, parsed.widths[keep], overflow.take(keep))

    def _check_quotes(self, data: bytes, first_line: int) -> None:
        """pyarrow lets a stray quotation mark swallow all rows up to the next one. The csv module notices."""
        lines = data.decode().split("\n")
        start = 0
        while start < len(lines):
            reader = csv.reader(
                map(lines.__getitem__, range(start, len(lines))), delimiter=self.delimiter, strict=True
            )
            done = 0
            with contextlib.suppress(csv.Error):
                for _ in reader:
                    done = reader.line_num
            if reader.line_num > done + 1:
                raise self._open_quote(first_line + start + done)
            start += reader.line_num
