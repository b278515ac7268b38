"""From what the user names (files, folders, globs) to sources."""

import glob
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote

from laddermill.errors import DataError, UsageError, warn
from laddermill.ingest.sources.delimited import CsvSource
from laddermill.ingest.sources.parquet import ParquetSource
from laddermill.ingest.sources.partitions import PartitionedSource
from laddermill.ingest.sources.source import Source
from laddermill.limits import STORE_FOLDER, Sizes
from laddermill.text import listed

_PARQUET_ENDINGS = (".parquet", ".pq")
_ENDINGS = (
    *_PARQUET_ENDINGS,
    *(kind + packed for kind in (".csv", ".tsv") for packed in ("", ".gz", ".zst")),
)
# Files that hold data, so that passing over one in a folder could lose matches.
_OTHER_DATA_ENDINGS = (".xlsx", ".xls", ".ods", ".zip", ".gz", ".zst", ".bz2", ".xz", ".jsonl", ".txt")
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
_SPREADSHEETS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def find_files(logs: Iterable[str | os.PathLike[str]], not_logs: Iterable[str] = ()) -> list[Path]:
    """Files in the order given, and those of a folder or glob by name."""
    excluded = {Path(path).resolve() for path in not_logs if path}
    files = []
    for log in logs:
        if not log:
            raise UsageError("A log's name is empty.")
        path = Path(log).expanduser()
        if path.is_file():
            files.append(path)
            continue
        if path.exists() and not path.is_dir():
            raise UsageError(
                f"{log} is not a regular file. Save the log to one, since it is read more than once."
            )
        # Path.glob takes no absolute pattern.
        hits = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
        found = {file for hit in hits for file in (_logs_in(hit) if hit.is_dir() else [hit])}
        found = {file for file in found if file.resolve() not in excluded and not _in_ladder(file)}
        if not found:
            kinds = " It holds no CSV, TSV or Parquet file outside a ladder." if path.is_dir() else ""
            raise UsageError(f"No log found at {log}.{kinds}")
        files += sorted(found)
    return files


def _in_ladder(file: Path) -> bool:
    if file.name in ("leaderboard.parquet", "rejected.csv"):
        return (file.parent / STORE_FOLDER).is_dir()
    return file.parent.name == "snapshots" and (file.parent.parent / STORE_FOLDER).is_dir()


def _logs_in(folder: Path) -> list[Path]:
    files = []
    for entry in folder.iterdir():
        name = entry.name.lower()
        if name.startswith((".", "_", "~$")):
            continue
        if entry.is_dir():
            files += _logs_in(entry)
        elif name.endswith(_ENDINGS):
            files.append(entry)
        elif name.endswith(_OTHER_DATA_ENDINGS):
            warn(f"{entry} is not read: a folder's logs end in {listed(_ENDINGS)}.")
    return files


def open_file(path: Path, encoding: str, sizes: Sizes, count_known: Callable[[list[str]], int]) -> Source:
    """`count_known` says how many of a row's cells name columns that the caller wants."""
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if start in _SPREADSHEETS:
        raise DataError(
            f"{path} is a spreadsheet or a zip archive, not text. Open it, and save it as CSV UTF-8."
        )
    if start == b"PAR1" or (start and path.suffix.lower() in _PARQUET_ENDINGS):
        source: Source = ParquetSource(path, sizes.batch_rows)
    else:
        compression = next((name for mark, name in _COMPRESSIONS.items() if start.startswith(mark)), None)
        source = CsvSource(path, compression, encoding, sizes.csv_block_characters, count_known)

    keys: dict[str, str] = {}
    for folder in path.parent.parts:
        key, equals, value = map(unquote, folder.partition("="))
        # A key counts only if it adds a column: `date=2024-01-05` must not rival the file's own times.
        if equals and count_known([*source.headers, *keys, key]) > count_known([*source.headers, *keys]):
            keys[key] = "" if value == _HIVE_NULL else value
    return PartitionedSource(source, keys) if keys else source
