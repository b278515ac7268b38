"""What every kind of file is read as: bytes, text, and then headers and chunks of cells."""

import codecs
import contextlib
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from laddermill.base import limits
from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import DataError, EncodingError, UsageError
from laddermill.base.spool import Spool
from laddermill.base.text import storable
from laddermill.io.listing import LogFile

NO_FLAWS: Mapping[int, np.ndarray] = MappingProxyType({})
_ENCODING_ADVICE = (
    "Save the file as UTF-8, or name its encoding: --set log.encoding=cp1252 suits most files from "
    'Windows, cp1251 those in Cyrillic, and utf-16 Excel\'s "Unicode text".'
)
# A zstd file may start with any of 16 kinds of skippable frame (RFC 8878, 3.1.2).
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    **{bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)},
}


@dataclass(frozen=True)
class Chunk:
    cells: dict[int, pa.Array]  # By the index of the header.
    lines: np.ndarray
    bytes_read: int
    # Only where rows differ from the header: how many cells each has, and its first one past the end.
    widths: np.ndarray | None = None
    overflow: pa.Array | None = None
    # The last row's text, if the file ends in it without a newline.
    tail: str = ""
    # People type into sheets, so a cell may be wrapped, and the last rows may be a footer.
    is_of_a_sheet: bool = False

    def above(self, line: float) -> "Chunk":
        """The rows before this line."""
        count = int(np.searchsorted(self.lines, line))
        if count == len(self.lines):
            return self
        return replace(
            self,
            cells={index: cells[:count] for index, cells in self.cells.items()},
            lines=self.lines[:count],
            widths=None if self.widths is None else self.widths[:count],
            overflow=None if self.overflow is None else self.overflow[:count],
            tail="",
        )


class Source(Protocol):
    label: str  # How messages name it.
    unit: str  # "line" or "row".
    headers: list[str]
    # Whether its cells are all text, as a spreadsheet would save them, and if so their delimiter.
    is_text: bool
    delimiter: str

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        """By column, the lines whose cell holds no value: a formula's error, or a list in JSON."""

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        """The cells of these columns, from the top. Empty rows are left out."""


def header_fit(row: list[str], count_known: Callable[[list[str]], int]) -> tuple[int, int]:
    """How likely a row is the header. Among rows that name no column, the fullest is the best guess."""
    known = count_known(row)
    return known, 0 if known else sum(bool(cell.strip()) for cell in row)


def numbered_headers(width: int) -> list[str]:
    """The headers of a log that has no header row."""
    return [f"#{number}" for number in range(1, width + 1)]


def without_views(column: pa.Array) -> pa.Array:
    """The column with plain strings, since few of Arrow's functions take its view types."""
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return pa.DictionaryArray.from_arrays(column.indices, without_views(column.dictionary))
    return column.cast(pa.string()) if column.type in (pa.string_view(), pa.binary_view()) else column


class Block(NamedTuple):
    """Whole lines. Each ends in a plain newline, except perhaps the file's last."""

    text: str
    first_line: int
    bytes_read: int


class _Start(io.RawIOBase):
    """The first `size` bytes of a file, which may still be growing."""

    def __init__(self, file: io.FileIO, size: int) -> None:
        self._file, self._size = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._file.readinto(memoryview(buffer)[: self._size - self._file.tell()]) or 0


def first_bytes(file: LogFile) -> bytes:
    try:
        with file.content.open("rb") as raw:
            return bytes(raw.read(min(file.size, 16)))
    except OSError as error:
        raise UsageError(f"Cannot read {file.label}: {error.strerror}.") from None


@contextlib.contextmanager
def _open_bytes(file: LogFile) -> Iterator[tuple["io.BufferedReader[Any]", Callable[[], int]]]:
    """The unpacked bytes, and a function that says how far into the file they have been read."""
    start = first_bytes(file)
    compression = next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), None)
    with file.content.open("rb", buffering=0) as raw:
        stream = io.BufferedReader(_Start(raw, file.size), 1 << 16)
        try:
            if compression:
                stream = io.BufferedReader(pa.input_stream(stream, compression=compression), 1 << 16)
            yield stream, raw.tell
        except OSError as error:
            raise DataError(
                f"{file.label} is cut off or damaged ({error}). Export or download it again."
            ) from None


def text_blocks(file: LogFile, encoding: str, size: int, limits_lines: bool = True) -> Iterator[Block]:
    """The file's text, about `size` bytes at a time. This is the one place where a log is decoded."""
    with _open_bytes(file) as (stream, tell):
        # A byte order mark is the file's own word on its encoding.
        encoding = "utf-8" if stream.peek(3).startswith(codecs.BOM_UTF8) else encoding
        decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
        line, position, rest, is_last = 1, 0, "", False
        while not is_last:
            data = stream.read(size) + stream.readline(limits.LINE_LENGTH)
            is_last = not stream.peek(1)
            try:
                text = rest + decoder.decode(data, is_last)
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                raise _not_text(file, line, f"this is not {encoding} text") from None
            if (zero := text.find("\0")) >= 0:
                cause = f"a zero byte, so this is damaged or not {encoding} text"
                raise _not_text(file, line + text.count("\n", 0, zero), cause)
            if limits_lines:
                _check_lines(file, text, line)
                end = len(text) if is_last else text.rfind("\n") + 1
                text, rest = text[:end], text[end:]
            if "\ufeff" in text:  # Files that were joined each bring their mark.
                text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")
            if text:
                yield Block(text, line, tell() - position)
                line, position = line + _count_lines(text), tell()


def _count_lines(text: str) -> int:
    """The number of newlines. This is several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _not_text(file: LogFile, line: int, cause: str) -> EncodingError:
    return EncodingError(f"{file.label}, line {line}: {cause}. {_ENCODING_ADVICE}")


def _check_lines(file: LogFile, text: str, first_line: int) -> None:
    start = 0
    while len(text) - start > limits.LINE_LENGTH:
        end = text.rfind("\n", start, start + limits.LINE_LENGTH + 1)
        if end < 0:
            line = first_line + text.count("\n", 0, start)
            raise DataError(
                f"{file.label}, line {line}: longer than the limit of {limits.LINE_LENGTH:,} characters. "
                "Is this a log?"
            )
        start = end + 1


class StagedSource:
    """Rows that are read into the spool first, since only then are their columns known."""

    is_text, delimiter = False, ""

    def __init__(
        self, label: str, unit: str, tables: Iterable[tuple[pa.Table, np.ndarray]], spool: Spool
    ) -> None:
        """Each table comes with the numbers of its rows. Tables may differ in their columns."""
        self.label, self.unit = label, unit
        headers: dict[str, None] = {}
        self._parts = []
        for table, lines in tables:
            headers |= dict.fromkeys(table.column_names)
            if len(headers) > limits.COLUMNS:
                raise DataError(f"{label} has more fields than the limit of {limits.COLUMNS:,}.")
            self._parts.append((spool.put(table), spool.put(pa.table({"line": lines}))))
        self.headers = list(headers)
        self.flawed: dict[int, np.ndarray] = {}

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for spooled, lines in self._parts:
            table = spooled.load()
            found = {name: one_array(table[name]) for name in table.column_names}
            cells = {index: found.get(self.headers[index], pa.nulls(len(table))) for index in columns}
            yield Chunk(cells, to_numpy(one_array(lines.load()["line"])), 0)


def column_of(values: Sequence[Any], decimal: str | None) -> pa.Array:
    """Python values as a column: as they are if they are of one kind, and otherwise as their text."""

    def text_of(value: Any) -> str:
        if isinstance(value, float):
            # Written so that it is read back as the same number, and 7.0 as the same player as 7.
            is_whole = value.is_integer() and abs(value) <= 2**53
            return str(int(value)) if is_whole else str(value).replace(".", decimal or ".")
        return str(value).lower() if isinstance(value, bool) else storable(str(value))

    with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(values, from_pandas=False)
    return pa.array([None if value is None else text_of(value) for value in values], pa.string())
