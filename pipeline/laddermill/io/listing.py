"""From what the user names (files, folders, globs) to files. Delta, Hudi and Iceberg tables are refused."""

import fnmatch
import functools
import glob
import hashlib
import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import unquote

from laddermill.base.disk import user_path
from laddermill.base.errors import DataError, UsageError
from laddermill.base.limits import STORE_FOLDER
from laddermill.base.text import storable
from laddermill.io.buckets import AccessDenied, BucketPath, Stamp

# The folder that a table has at its root, the name of something in that folder, and what the table is.
_MARKS = {
    "_delta_log": (r".+", "a Delta table"),
    ".hoodie": (r".+", "a Hudi table"),
    "metadata": (r"v?\d.*\.metadata\.json(\.gz)?", "an Iceberg table"),
}


def may_be_table_data(name: str) -> bool:
    """Whether a table may keep rows in a file of this name. Trino writes Parquet files with no ending."""
    return name.lower().endswith((".parquet", ".pq")) or "." not in name


def refuse_files_of_tables(files: Iterable[Path]) -> None:
    """Raise if one of these files lies in a table, at any depth."""

    def names_in(folder: str) -> list[str]:
        try:
            # With its own entry, since an empty _delta_log is a mark too.
            return [os.curdir, *os.listdir(folder)]  # noqa: PTH208
        except OSError:
            return []

    folders = {file.parent for file in files}
    _refuse((Path(os.path.normpath(folder.absolute())) for folder in folders), names_in)


def refuse_objects_of_tables(
    logs: Collection[BucketPath], prefix: BucketPath, under: list[BucketPath]
) -> None:
    """Raise if one of these objects lies in a table. `under` is the listing of `prefix`."""
    listed: dict[str, list[str]] = {}
    for each in under:
        parts = each.path.split("/")
        for depth in (depth for depth, part in enumerate(parts[:-1]) if part in _MARKS):
            listed.setdefault("/".join(parts[: depth + 1]), []).append(parts[depth + 1])

    def names_in(folder: str) -> list[str]:
        if folder.startswith(f"{prefix.path}/"):
            return listed.get(folder, [])
        try:
            return BucketPath(prefix.scheme, folder).names()
        except AccessDenied:  # The keys may be limited to the prefix.
            return []

    folders = {each.parent.path for each in logs}
    _refuse(map(PurePath, folders), names_in, f"{prefix.scheme}://")


def _refuse(folders: Iterable[PurePath], names_in: Callable[[str], list[str]], scheme: str = "") -> None:
    roots = {root.as_posix() for folder in folders for root in (folder, *folder.parents)} - {"."}
    for root in sorted(roots):
        for mark, (pattern, kind) in _MARKS.items():
            if any(re.fullmatch(pattern, name) for name in names_in(f"{root.rstrip('/')}/{mark}")):
                raise DataError(
                    f"{scheme}{root} is {kind}, whose files still hold deleted rows. Export it to plain "
                    "Parquet first, in a folder outside it."
                )


PARQUET_MARK = b"PAR1"
PARQUET_ENDINGS = (".parquet", ".pq")
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
WORKBOOK_MARK = b"PK\x03\x04"
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".ods")
_PACKED = ("", ".gz", ".zst")
LOG_ENDINGS = (
    *PARQUET_ENDINGS,
    *WORKBOOK_ENDINGS,
    *(kind + packed for kind in (".csv", ".tsv", *JSON_ENDINGS, ".pgn") for packed in _PACKED),
)
# These may hold matches too, so they are tried.
_OTHER_DATA = (".xls", ".zip", ".gz", ".zst", ".db", ".sqlite")
_UNREADABLE_DATA = (
    *(".orc", ".avro", ".feather", ".arrow", ".ipc", ".pkl", ".pickle", ".h5", ".bson", ".msgpack"),
    *(".bz2", ".xz", ".lz4", ".br", ".snappy", ".7z", ".rar", ".tar", ".tgz"),
    *(".xlsb", ".numbers", ".fods", ".sqlite3", ".duckdb", ".mdb", ".accdb", ".dbf", ".dta", ".sav", ".rds"),
)
_TRIED = (*LOG_ENDINGS, *_OTHER_DATA, ".txt")
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload", "~")
# A ladder keeps an origin's keys from its first copy on. No folder can give this one, which says that the
# origin was first read by a release that takes PGN's Time for the time of day.
READS_TIME_TAG = "/Time"
_HIDDEN = (".", "_", "~$")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class LogFile:
    label: str  # How messages name it.
    # An absolute path, since a cluster's workers have working folders of their own. Or a table in memory,
    # or an object that has not been fetched.
    content: Any
    # Where it is, however that was spelled. Empty for what cannot be fed again from the same origin.
    origin: str = ""
    # From folders such as `pool=blitz`.
    keys: Mapping[str, str] = field(default_factory=dict)
    # Only this many bytes are read, in case another program is still adding to the file.
    size: int = 0
    # The folder, prefix or glob that it was found in, spelled like an origin.
    found_in: str = ""
    # Whether the ladder has taken a log from this origin before.
    is_known: bool = False
    # The hash of what is no file, if it has one.
    digest: str = ""
    # A temporary file lasts as long as this does.
    temporary: object = None
    # Set where its rows are to be predicted: unplayed ones are kept, and seats say this plus their line.
    first_row: int | None = None
    # Of a workbook, whose sheets are each a log.
    sheet: str | None = None
    # Why it is not read, if it is only looked at in case it is a log.
    not_read: str = ""
    # The one of [[sources]] that it fits, if any.
    source: dict[str, Any] = field(default_factory=dict)
    # Only an object in a bucket has one.
    stamp: Stamp | None = None

    @property
    def named_singly(self) -> bool:
        return not self.found_in

    @property
    def is_dangling(self) -> bool:
        """Any link that leads somewhere has been followed."""
        return isinstance(self.content, Path) and self.content.is_symlink()

    @property
    def holds_data(self) -> bool:
        """Whether its name says so. A link that leads nowhere may have led to anything."""
        is_data = self.label.lower().endswith(LOG_ENDINGS + _OTHER_DATA + _UNREADABLE_DATA)
        return (is_data and not (self.sheet and self.not_read)) or self.is_dangling

    @property
    def is_unreadable_data(self) -> bool:
        return self.label.lower().endswith(_UNREADABLE_DATA)

    @property
    def is_tried(self) -> bool:
        """Whether it is read if it is found in a folder."""
        return self.label.lower().endswith(_TRIED) or self.is_dangling

    def sha256(self, size: int | None = None) -> str:
        """Of the file, or of its first `size` bytes."""
        if not isinstance(self.content, Path) or self.is_dangling:
            return self.digest
        digest, left = hashlib.sha256(), self.size if size is None else size
        try:
            with self.content.open("rb", buffering=0) as file:
                # Large reads, since each one has to win back the interpreter from the threads that parse.
                while left and (block := file.read(min(left, 1 << 22))):
                    digest.update(block)
                    left -= len(block)
        except OSError as error:
            raise UsageError(f"Cannot read {self.label}: {error.strerror}.") from None
        return digest.hexdigest()


def name_order(parts: Iterable[str]) -> list[tuple[str, str]]:
    """The key by which paths are sorted, under which day9 comes before day10."""
    return [(re.sub(r"[0-9]+", lambda number: number[0].zfill(40), part), part) for part in parts]


def hive_keys(folder: Path) -> dict[str, str]:
    parts = (storable(part).partition("=") for part in folder.parts)
    return {
        unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, equals, value in parts if equals
    }


def log_files(paths: Iterable[Path], found_in: str = "") -> Iterator[LogFile]:
    @functools.cache
    def located(folder: Path) -> tuple[Path, dict[str, str]]:
        # A link may hide a key, or be one. Spelled-out keys go first.
        real, spelled = folder.resolve(), Path(os.path.normpath(folder.absolute()))
        return real, hive_keys(real) | hive_keys(spelled)

    for path in paths:
        folder, keys = located(path.parent)
        real = folder / path.name
        try:
            status = real.lstat()
            if stat.S_ISLNK(status.st_mode) and real.exists():
                real = real.resolve()
                keys, status = hive_keys(real.parent) | keys, real.stat()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        yield LogFile(str(path), real, storable(str(real)), keys, status.st_size, found_in)


def standard_input() -> LogFile:
    """It is saved to a file, since a log is read more than once."""
    if sys.stdin.isatty():
        raise UsageError("The log - is standard input, but nothing is piped into it.")
    # It is closed before it is read, since Windows would not open it a second time.
    with tempfile.NamedTemporaryFile(prefix="laddermill-", delete=False) as saved:
        path = Path(saved.name)
        weakref.finalize(saved, path.unlink, missing_ok=True)
        shutil.copyfileobj(sys.stdin.buffer, saved)
    return LogFile("standard input", path, size=path.stat().st_size, temporary=saved)


def find_files(log: str | os.PathLike[str], not_logs: Iterable[Path] = ()) -> list[LogFile]:
    """One file, or those of a folder or glob by name."""
    if not log:
        raise UsageError("A log's name is empty.")
    path = user_path(log)
    if path.is_file():
        if may_be_table_data(path.name):
            refuse_files_of_tables([path, path.resolve()])
        return list(log_files([path]))
    if path.exists() and not path.is_dir():
        raise UsageError(
            f"{log} is not a regular file. Save the log to one, since it is read more than once."
        )
    excluded = {other.resolve() for other in not_logs}
    hits = [path] if path.is_dir() else list(_matching(path))
    paths = {file for hit in hits for file in (_files_in(hit) if hit.is_dir() else [hit])}
    ordered = sorted(
        (file for file in paths if not is_of_ladder(file)), key=lambda file: name_order(file.parts)
    )
    files = [
        file for file in log_files(ordered, storable(str(path.resolve()))) if file.content not in excluded
    ]
    if not files:
        raise UsageError(
            f"No log found at {log}.{' It holds none outside a ladder.' if path.is_dir() else ''}"
        )
    refuse_files_of_tables(path for file in files for path in (Path(file.label), file.content))
    return files


def _matching(pattern: Path) -> Iterator[Path]:
    """What a glob matches, less the unfinished parts and the markers that Spark and its like leave."""
    asked_for = [part for part in pattern.parts if part.startswith("_")]
    # Path.glob takes no absolute pattern.
    for hit in map(Path, glob.glob(str(pattern), recursive=True)):  # noqa: PTH207
        parts = hit.parts[:-1] if hit.name.lower().endswith(LOG_ENDINGS) else hit.parts
        hidden = [part for part in parts if part.startswith("_")]
        if not hit.name.startswith("~$") and all(
            any(fnmatch.fnmatch(part, own) for own in asked_for) for part in hidden
        ):
            yield hit


def is_under(path: str, named: str) -> bool:
    """Whether a folder or a glob takes in a file of this path, as far as names can tell."""

    def fits(names: list[str], parts: list[str]) -> bool:
        if not parts:
            name = names[-1].lower() if names else ""
            is_data = name.endswith(_TRIED + _UNREADABLE_DATA) or "." not in name
            return is_data and not any(name.startswith(_HIDDEN) for name in names)
        if not names:
            return False
        name, part = names[0], parts[0]
        is_log = len(names) == 1 and name.startswith("_") and name.lower().endswith(LOG_ENDINGS)
        if name.startswith(_HIDDEN) and name[0] != part[:1] and not is_log and part != "**":
            return False
        if part == "**":
            return fits(names, parts[1:]) or (not name.startswith(_HIDDEN) and fits(names[1:], parts))
        return (name == part or fnmatch.fnmatchcase(name, part)) and fits(names[1:], parts[1:])

    return fits(*(text.replace(os.sep, "/").split("/") for text in (path, named)))


def is_of_ladder(path: Path, is_store: Callable[[Path], bool] = Path.is_dir) -> bool:
    """Whether a ladder publishes or stores something under this name."""
    if path.name in ("leaderboard.parquet", "rejected.csv", "snapshots", STORE_FOLDER):
        return is_store(path.parent / STORE_FOLDER)
    inside = (folder for folder in path.parents if folder.name in ("snapshots", STORE_FOLDER))
    return any(is_store(folder.parent / STORE_FOLDER) for folder in inside)


def _files_in(folder: Path) -> list[Path]:
    """At any depth, less the hidden and the unfinished ones."""
    files = []
    for entry in os.scandir(folder):
        name, path = entry.name.lower(), folder / entry.name
        if name.startswith(_HIDDEN) or name.endswith(_UNFINISHED):
            continue
        if entry.is_dir():
            files += _files_in(path)
        # A link that leads nowhere may have led to a folder of logs.
        elif entry.is_file() or name.endswith(_TRIED) or ("." not in name and not path.exists()):
            files.append(path)
    return files
