"""Which source reads a file, and the columns that Hive folders such as `pool=blitz` add to it."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import ParseError

import numpy as np
import pyarrow as pa

from laddermill.base import limits
from laddermill.base.errors import DataError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.io.delimited import CsvSource
from laddermill.io.filters import JSON_ENDINGS, PARQUET_ENDINGS, PARQUET_MARK, WORKBOOK_MARK
from laddermill.io.json import JsonSource
from laddermill.io.listing import LogFile
from laddermill.io.ods import Ods
from laddermill.io.parquet import FrameSource, ParquetSource
from laddermill.io.pgn import PgnSource
from laddermill.io.source import Chunk, Source, StagedSource, first_bytes
from laddermill.io.workbook import TooLarge, Workbook, WorkbookSource
from laddermill.io.xlsx import Xlsx
from laddermill.model.settings import Log

_NOT_LOGS = {
    b"\xd0\xcf\x11\xe0": (
        "is a spreadsheet of the old kind, or has a password. Open it, and save it as .xlsx or CSV."
    ),
    b"SQLite format 3": 'is a database. Name it as sqlite:///{}, with --query "select * from TABLE".',
}


class _PartitionedSource:
    """A file under folders such as `pool=blitz`, whose keys count as further columns."""

    def __init__(self, file: Source, keys: dict[str, str]) -> None:
        self.label, self.unit, self.delimiter = file.label, file.unit, file.delimiter
        self.is_text, self.flawed = file.is_text, file.flawed
        self.headers = [*file.headers, *keys]
        self._file = file
        self._values = dict(enumerate(keys.values(), len(file.headers)))

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for chunk in self._file.chunks([index for index in columns if index not in self._values] or [0]):
            count = len(chunk.lines)
            constants = {
                index: pa.repeat(self._values[index], count) for index in columns if index in self._values
            }
            # A key is never missing from a row that is otherwise whole.
            widths = chunk.widths
            if widths is not None:
                widths = np.where(widths < len(self._file.headers), widths, len(self.headers))
            yield replace(chunk, cells=chunk.cells | constants, widths=widths)


def open_source(
    file: LogFile,
    log: Log,
    sizes: Sizes,
    spool: Spool,
    count_known: Callable[[list[str]], int],
    most_rows: int | None = None,
) -> Source:
    """`count_known` says how many of a row's cells name columns that the caller wants.

    A caller that only wants a sample says so with `most_rows`, and the source may then end soon after.
    """
    if isinstance(file.content, StagedSource):
        return file.content
    if not isinstance(file.content, Path):
        return FrameSource(file.content, sizes.batch_rows)
    if file.is_dangling:
        raise DataError(f"{file.label} is a link that leads nowhere.")
    start, name = first_bytes(file), re.sub(r"\.(gz|zst)$", "", file.label.lower())
    for mark, advice in _NOT_LOGS.items():
        if start.startswith(mark):
            raise DataError(f"{file.label} {advice.format(file.label)}")
    source: Source
    if start.startswith(WORKBOOK_MARK):
        with open_workbook(file) as book:
            source = WorkbookSource(book, file, sizes.batch_rows, count_known, log)
    elif start.startswith(PARQUET_MARK) or (start and name.endswith(PARQUET_ENDINGS)):
        source = ParquetSource(file, sizes.batch_rows)
    elif name.endswith(JSON_ENDINGS) or re.match(rb'(\[\s*)?\{\s*"', start):
        source = JsonSource(file, log, sizes, spool, most_rows)
    elif name.endswith(".pgn") or start.startswith(b'[Event "'):
        source = PgnSource(file, log.encoding, sizes.batch_rows)
    else:
        source = CsvSource(file, log, sizes.csv_block_characters, count_known)

    if not source.headers:
        return source
    keys: dict[str, str] = {}
    for key, value in file.keys.items():
        # A key counts only if it adds a column: `date=2024-01-05` must not rival the file's own times.
        if count_known([*source.headers, *keys, key]) > count_known([*source.headers, *keys]):
            keys[key] = value
    return _PartitionedSource(source, keys) if keys else source


@contextlib.contextmanager
def open_workbook(file: LogFile) -> Iterator[Workbook]:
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
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{file.label} is a zip archive or a damaged spreadsheet ({cause}). "
            "Unpack it, or open it and save it as .xlsx."
        ) from None
