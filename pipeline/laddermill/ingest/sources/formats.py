"""Which source reads a file."""

from collections.abc import Callable
from pathlib import Path

from laddermill.errors import DataError
from laddermill.ingest.sources.delimited import CsvSource
from laddermill.ingest.sources.files import PARQUET_ENDINGS, LogFile
from laddermill.ingest.sources.frame import FrameSource
from laddermill.ingest.sources.parquet import ParquetSource
from laddermill.ingest.sources.partitions import PartitionedSource
from laddermill.ingest.sources.source import Source
from laddermill.ingest.sources.streams import first_bytes
from laddermill.limits import Sizes
from laddermill.model.settings import Log

_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_source(file: LogFile, log: Log, sizes: Sizes, count_known: Callable[[list[str]], int]) -> Source:
    """`count_known` says how many of a row's cells name columns that the caller wants."""
    if not isinstance(file.content, Path):
        return FrameSource(file.content, sizes.batch_rows)
    start = first_bytes(file)
    if start[:4] in _SPREADSHEETS:
        raise DataError(
            f"{file.label} is a spreadsheet or a zip archive, not text. Open it, and save it as CSV UTF-8."
        )
    if start[:4] == b"PAR1" or (start and Path(file.label).suffix.lower() in PARQUET_ENDINGS):
        source: Source = ParquetSource(file, sizes.batch_rows)
    else:
        source = CsvSource(file, log.encoding, sizes.csv_block_characters, count_known)

    keys: dict[str, str] = {}
    for key, value in file.keys.items() if source.headers else ():
        # A key counts only if it adds a column: `date=2024-01-05` must not rival the file's own times.
        if count_known([*source.headers, *keys, key]) > count_known([*source.headers, *keys]):
            keys[key] = value
    return PartitionedSource(source, keys) if keys else source
