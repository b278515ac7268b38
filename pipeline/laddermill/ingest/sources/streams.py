"""A file's bytes, unpacked if need be, and its text."""

import codecs
import contextlib
import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from laddermill.base import limits
from laddermill.base.errors import DataError, EncodingError, UsageError
from laddermill.ingest.sources.files import LogFile

ENCODING_ADVICE = (
    "Save the file as UTF-8, or name its encoding: --set log.encoding=cp1252 suits most files from "
    'Windows, cp1251 those in Cyrillic, and utf-16 Excel\'s "Unicode text".'
)
# A zstd file may start with any of 16 kinds of skippable frame (RFC 8878, 3.1.2).
_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    b"\x28\xb5\x2f\xfd": "zstd",
    **{bytes([first]) + b"\x2a\x4d\x18": "zstd" for first in range(0x50, 0x60)},
}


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
    """Several times as fast as `str.count`."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _not_text(file: LogFile, line: int, cause: str) -> EncodingError:
    return EncodingError(f"{file.label}, line {line}: {cause}. {ENCODING_ADVICE}")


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
