"""A file's bytes, unpacked if need be, and its text."""

import contextlib
import io
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

import pyarrow as pa

from laddermill import limits
from laddermill.errors import DataError, UsageError
from laddermill.ingest.sources.files import LogFile

ENCODING_ADVICE = (
    "Save the file as UTF-8, or name its encoding: --set log.encoding=cp1252 suits most files from "
    'Windows, and utf-16 suits Excel\'s "Unicode text".'
)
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
def open_bytes(file: LogFile) -> Iterator[tuple[IO[bytes], Callable[[], int]]]:
    """The unpacked bytes, and a function that says how far into the file they have been read."""
    start = first_bytes(file)
    compression = next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), None)
    with file.content.open("rb", buffering=0) as raw:
        stream = io.BufferedReader(_Start(raw, file.size), 1 << 16)
        try:
            yield pa.input_stream(stream, compression=compression) if compression else stream, raw.tell
        except OSError as error:
            raise DataError(
                f"{file.label} is cut off or damaged ({error}). Export or download it again."
            ) from None


@contextlib.contextmanager
def open_text(file: LogFile, encoding: str) -> Iterator[tuple[io.TextIOWrapper, Callable[[], int]]]:
    with open_bytes(file) as (stream, tell):
        try:
            # Bytes that do not decode are let through, so that the reader can name their line.
            yield io.TextIOWrapper(stream, encoding, errors="surrogateescape"), tell
        except UnicodeError:
            raise DataError(f"{file.label} is not {encoding} text. {ENCODING_ADVICE}") from None


def has_longer_line(file: LogFile, encoding: str, start: str) -> bool:
    """Whether a line of the file begins with this text, and goes on."""
    pattern = re.compile(f"\n{re.escape(start)}[^\n]")
    with open_text(file, encoding) as (text, _):
        while block := text.read(1 << 22) + text.readline(limits.LINE_LENGTH):
            if pattern.search("\n" + block):
                return True
    return False
