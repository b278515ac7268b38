"""From what the user names, which is a file, a folder or a glob on a disk or in a bucket, to `LogFile`s."""

import functools
import glob
import hashlib
import itertools
import os
import re
import shutil
import stat
import sys
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from laddermill.base.errors import UsageError
from laddermill.base.text import storable
from laddermill.io.buckets import AccessDenied, BucketPath, Stamp
from laddermill.io.filters import (
    DATA_ENDINGS,
    STORE_FOLDER,
    TABLE_MARKS,
    TRIED_ENDINGS,
    UNREADABLE_ENDINGS,
    ends_in,
    is_of_ladder,
    is_passed_over,
    is_under,
    matches_glob,
    may_be_table_data,
    names_in,
    refuse_tables,
)
from laddermill.io.locations import LocalPath, Location, locate

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class LogFile:
    """One log as it was found: a file, a sheet, an object, a query's rows or a table in memory."""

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
    # The hash of content that is not a file on the disk, if it is known.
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
    def is_asked_for(self) -> bool:
        """Whether a glob names the file itself, and not just a folder that it is in."""
        pattern = Path(self.found_in).name
        return glob.has_magic(pattern) and ends_in(self.label, pattern)

    @property
    def is_unfetched(self) -> bool:
        return isinstance(self.content, BucketPath)

    @property
    def is_in_bucket(self) -> bool:
        return self.is_unfetched or self.stamp is not None

    @property
    def is_dangling(self) -> bool:
        """Whether it is a link that leads nowhere. Any other link has been followed."""
        return isinstance(self.content, Path) and self.content.is_symlink()

    @property
    def holds_data(self) -> bool:
        """Whether its ending is that of a data file. A link that leads nowhere may have led to anything."""
        is_data = self.label.lower().endswith(DATA_ENDINGS)
        return (is_data and not (self.sheet and self.not_read)) or self.is_dangling

    @property
    def is_unreadable_data(self) -> bool:
        return self.label.lower().endswith(UNREADABLE_ENDINGS)

    @property
    def is_tried(self) -> bool:
        """Whether it is read if it is found in a folder."""
        return self.label.lower().endswith(TRIED_ENDINGS) or self.is_dangling

    def sha256(self, size: int | None = None) -> str:
        """The hash of the file, or of its first `size` bytes."""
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


def _name_order(parts: Iterable[str]) -> list[tuple[str, str]]:
    """The key by which paths are sorted, under which day9 comes before day10."""
    return [(re.sub(r"[0-9]+", lambda number: number[0].zfill(40), part), part) for part in parts]


def hive_keys(folder: Path | BucketPath) -> dict[str, str]:
    parts = (storable(part).partition("=") for part in folder.parts)
    return {
        unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, equals, value in parts if equals
    }


def log_files(paths: Iterable[Path], found_in: str = "") -> Iterator[LogFile]:
    @functools.cache
    def located(folder: Path) -> tuple[Path, dict[str, str]]:
        # A link may hide a key, or be one. Spelled-out keys go first.
        real, spelled = folder.resolve(), LocalPath(folder).normalized()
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


def _temporary_file(scratch: Path | None = None) -> tuple[Path, object]:
    """An empty file, and an object that it lasts as long as. One in `scratch` goes with that folder."""
    # It is closed at once, since Windows would not open it a second time.
    with tempfile.NamedTemporaryFile(prefix="laddermill-", dir=scratch, delete=False) as owner:
        path = Path(owner.name)
    if scratch:
        return path, None
    weakref.finalize(owner, path.unlink, missing_ok=True)
    return path, owner


def standard_input() -> LogFile:
    """Standard input, saved to a file, since a log is read more than once."""
    if sys.stdin.isatty():
        raise UsageError("The log - is standard input, but nothing is piped into it.")
    path, saved = _temporary_file()
    with path.open("wb") as sink:
        shutil.copyfileobj(sys.stdin.buffer, sink)
    return LogFile("standard input", path, size=path.stat().st_size, temporary=saved)


def _object_file(listed: BucketPath, found_in: str = "") -> LogFile:
    keys = hive_keys(listed.parent) if "=" in listed.path else {}
    return LogFile(str(listed), listed, str(listed), keys, listed.listed_size, found_in)


def file_at(location: Location) -> LogFile | None:
    """None if no file is there. An object is yet to be fetched."""
    if isinstance(location, BucketPath):
        listed = location.listed()
        return _object_file(listed) if listed else None
    return next(log_files([location])) if location.is_file() else None


def require_file(location: Location) -> LogFile:
    """The file, fetched if it is an object."""
    if isinstance(location, LocalPath):
        return next(log_files([location]))
    if file := file_at(location):
        return fetched(file)
    raise UsageError(f"Cannot read {location}: there is no such object.")


def fetched(file: LogFile, known: Stamp | None = None, scratch: Path | None = None) -> LogFile:
    """An object with its stamp, downloaded unless it is still as `known` says. A local file stays as it is.

    A download lies in a ladder's scratch folder, which a cluster shares, or else lasts as long as the result.
    """
    listed = file.content
    if not isinstance(listed, BucketPath):
        return file
    if known and listed.is_as(known):
        return replace(file, stamp=known, digest=known.sha256)
    path, saved = _temporary_file(scratch)
    is_settled = listed.is_settled
    tag = listed.download(path, known.tag if known else "")
    if known and tag and tag == known.tag:
        file = replace(file, digest=known.sha256)
    else:
        # Google unpacks an object that is stored with gzip, and lists its packed size.
        file = replace(file, content=path, size=path.stat().st_size, temporary=saved)
    return replace(file, stamp=Stamp(listed.listed_size, listed.written, is_settled, tag, file.sha256()))


def find_files(log: str | os.PathLike[str], not_logs: Collection[Path | BucketPath] = ()) -> list[LogFile]:
    """One file, or those of a folder, a prefix or a glob in order of name. Objects are yet to be fetched."""
    if not log:
        raise UsageError("A log's name is empty.")
    location, excluded = locate(log), {other.resolve() for other in not_logs}
    if isinstance(location, BucketPath):
        return _find_in_bucket(location, excluded)
    return _find_on_disk(location, os.fspath(log), excluded)


def _find_on_disk(path: LocalPath, label: str, excluded: Collection[object]) -> list[LogFile]:
    if path.is_file():
        if may_be_table_data(path.name):
            refuse_tables([path, path.resolve()])
        return list(log_files([path]))
    if path.exists() and not path.is_dir():
        raise UsageError(
            f"{label} is not a regular file. Save the log to one, since it is read more than once."
        )
    hits = [path] if path.is_dir() else _glob_hits(path)
    paths = {file for hit in hits for file in (_files_in(hit) if hit.is_dir() else [hit])}
    ordered = sorted(itertools.filterfalse(is_of_ladder, paths), key=lambda file: _name_order(file.parts))
    files = [
        file for file in log_files(ordered, storable(str(path.resolve()))) if file.content not in excluded
    ]
    if not files:
        raise UsageError(
            f"No log found at {label}.{' It holds none outside a ladder.' if path.is_dir() else ''}"
        )
    refuse_tables(path for file in files for path in (LocalPath(file.label), file.content))
    return files


def _glob_hits(path: LocalPath) -> list[LocalPath]:
    pattern = str(path / "*" if path.name == "**" else path)
    # Path.glob takes no absolute pattern.
    hits = glob.glob(pattern, recursive=True)  # noqa: PTH207
    return [LocalPath(hit) for hit in hits if matches_glob(os.path.normcase(hit), os.path.normcase(pattern))]


def _files_in(folder: LocalPath) -> list[LocalPath]:
    """The files at any depth, without the hidden and the unfinished ones."""
    files = []
    for entry in os.scandir(folder):
        name, path = entry.name.lower(), folder / entry.name
        if is_passed_over(name):
            continue
        if entry.is_dir():
            files += _files_in(path)
        # A link that leads nowhere may have led to a folder of logs.
        elif entry.is_file() or name.endswith(TRIED_ENDINGS) or ("." not in name and not path.exists()):
            files.append(path)
    return files


def _find_in_bucket(url: BucketPath, excluded: Collection[object]) -> list[LogFile]:
    try:
        single, denial = url.listed(), None
    except AccessDenied as error:
        # Keys that are limited to logs/* may list that prefix, but may not ask for an object called logs.
        single, denial = None, error
    # Some tools mark a folder by an empty object of the same name.
    if single and (single.listed_size or not url.objects()):
        if may_be_table_data(single.name):
            refuse_tables([single])
        return [_object_file(single)]
    prefix = BucketPath(
        url.scheme, "/".join(itertools.takewhile(lambda part: not glob.has_magic(part), url.parts))
    )
    # As on a disk, a folder whose name only looks like a glob is that folder.
    objects = url.objects() if prefix != url else []
    objects = objects or prefix.objects()
    if denial and not objects:
        raise denial
    folders = _special_folders(objects)
    logs = [
        each
        for each in objects
        if is_under(each.path, url.path)
        # An empty object with no ending marks a folder.
        and (each.listed_size or "." in each.name)
        and not (folders and is_of_ladder(each, folders.__contains__))
        and each not in excluded
    ]
    if not logs:
        raise UsageError(f"No log found at {url}. Check the spelling of the bucket and the prefix.")
    # Only the folders above the prefix cost further requests.
    refuse_tables(logs, lambda mark: folders.get(mark, []) if prefix in mark.parents else names_in(mark))
    return [_object_file(each, str(url)) for each in sorted(logs, key=lambda each: _name_order(each.parts))]


def _special_folders(objects: list[BucketPath]) -> dict[Location, list[str]]:
    """The folders of a listing that may be a ladder's store or a table's mark, with the names in each."""
    folders: dict[Location, list[str]] = {}
    for each in objects:
        parts = each.parts
        for depth, name in enumerate(parts[:-1], 1):
            if name == STORE_FOLDER or name in TABLE_MARKS:
                folders.setdefault(BucketPath(each.scheme, "/".join(parts[:depth])), []).append(parts[depth])
    return folders
