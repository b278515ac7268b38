"""A file's bytes, unpacked if need be, and its text."""

import contextlib
import io
import re
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from laddermill import limits
from laddermill.errors import DataError, UsageError
from laddermill.ingest.sources.files import LogFile

ENCODING_ADVICE = (
    "Save the file as UTF-8, or name its encoding: --set log.encoding=cp1252 suits most files from "
    'Windows, and utf-16 suits Excel\'s "Unicode text".'
)
BOM = b"\xef\xbb\xbf"
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}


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
def open_bytes(file: LogFile) -> Iterator[tuple["io.BufferedReader[Any]", Callable[[], int]]]:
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


@contextlib.contextmanager
def open_text(file: LogFile, encoding: str) -> Iterator[tuple[io.TextIOWrapper, Callable[[], int]]]:
    with open_bytes(file) as (stream, tell):
        try:
            # A byte order mark is the file's own word on its encoding.
            encoding = "utf-8" if stream.peek(3).startswith(BOM) else encoding
            # Bytes that do not decode are let through, so that the reader can name their line.
            yield io.TextIOWrapper(stream, encoding, errors="surrogateescape"), tell
        except UnicodeError:
            raise DataError(f"{file.label} is not {encoding} text. {ENCODING_ADVICE}") from None


def checked_text(text: str, label: str, encoding: str, first_line: int) -> bytes:
    """Lines from `open_text` as UTF-8, unless they are not text or one is too long."""

    def refuse(position: int, cause: str) -> DataError:
        line = first_line + text.count("\n", 0, position)
        return DataError(f"{label}, line {line}: {cause}")

    try:
        data = text.encode()
    except UnicodeEncodeError as error:
        raise refuse(error.start, f"this is not {encoding} text. {ENCODING_ADVICE}") from None
    if (zero := text.find("\0")) >= 0:
        raise refuse(zero, f"a zero byte, so this is damaged or not {encoding} text. {ENCODING_ADVICE}")
    start = 0
    while len(text) - start > limits.LINE_LENGTH:
        end = text.rfind("\n", start, start + limits.LINE_LENGTH + 1)
        if end < 0:
            raise refuse(start, f"longer than the limit of {limits.LINE_LENGTH:,} characters. Is this a log?")
        start = end + 1
    return data


def has_longer_line(file: LogFile, encoding: str, start: str) -> bool:
    """Whether a line of the file begins with this text, and goes on."""
    pattern = re.compile(f"\n{re.escape(start)}[^\n]")
    with open_text(file, encoding) as (text, _):
        while block := text.read(1 << 22) + text.readline(limits.LINE_LENGTH):
            if pattern.search("\n" + block):
                return True
    return False
