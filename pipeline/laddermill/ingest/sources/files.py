"""From what the user names (files, folders, globs) to files."""

import functools
import glob
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from laddermill.errors import UsageError, warn
from laddermill.limits import STORE_FOLDER
from laddermill.runtime.disk import user_path
from laddermill.text import listed, storable

PARQUET_ENDINGS = (".parquet", ".pq")
_ENDINGS = (
    *PARQUET_ENDINGS,
    *(kind + packed for kind in (".csv", ".tsv") for packed in ("", ".gz", ".zst")),
)
# Files that hold data, so that passing over one in a folder could lose matches.
_OTHER_DATA_ENDINGS = (".xlsx", ".xls", ".ods", ".zip", ".gz", ".zst", ".bz2", ".xz", ".jsonl", ".txt")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class LogFile:
    label: str  # How messages name it.
    # An absolute path, since a cluster's workers have working folders of their own. Or a table in memory.
    content: Any
    # Where it is, however that was spelled. Empty for what cannot be fed again from the same place.
    place: str = ""
    # From folders such as `pool=blitz`.
    keys: Mapping[str, str] = field(default_factory=dict)
    # Only this many bytes are read, in case another program is still adding to the file.
    size: int = 0
    named_singly: bool = True

    def sha256(self, size: int | None = None) -> str:
        """Of the file, or of its first `size` bytes."""
        if not isinstance(self.content, Path):
            return ""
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


def hive_keys(folder: Path) -> dict[str, str]:
    parts = (storable(part).partition("=") for part in folder.parts)
    return {
        unquote(key): "" if value == _HIVE_NULL else unquote(value) for key, equals, value in parts if equals
    }


def log_files(paths: Iterable[Path], named_singly: bool = True) -> Iterator[LogFile]:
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
            if stat.S_ISLNK(status.st_mode):
                real = real.resolve()
                keys, status = hive_keys(real.parent) | keys, real.stat()
        except OSError as error:
            raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
        yield LogFile(str(path), real, storable(str(real)), keys, status.st_size, named_singly)


def find_files(log: str | os.PathLike[str], not_logs: Iterable[str] = ()) -> list[LogFile]:
    """One file, or those of a folder or glob by name."""
    if not log:
        raise UsageError("A log's name is empty.")
    path = user_path(log)
    if path.is_file():
        return list(log_files([path]))
    if path.exists() and not path.is_dir():
        raise UsageError(
            f"{log} is not a regular file. Save the log to one, since it is read more than once."
        )
    # Path.glob takes no absolute pattern.
    hits = [path] if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    found = {file for hit in hits for file in (_logs_in(hit) if hit.is_dir() else _unless_dangling(hit))}
    paths = sorted((file for file in found if not _in_ladder(file)), key=lambda file: file.parts)
    excluded = {user_path(other).resolve() for other in not_logs if other}
    files = [file for file in log_files(paths, named_singly=False) if file.content not in excluded]
    if not files:
        kinds = " It holds no CSV, TSV or Parquet file outside a ladder." if path.is_dir() else ""
        raise UsageError(f"No log found at {log}.{kinds}")
    return files


def _unless_dangling(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    warn(f"{path} is a link to a file that is not there, so it is not read. Mend the link, or remove it.")
    return []


def _in_ladder(file: Path) -> bool:
    if file.name in ("leaderboard.parquet", "rejected.csv"):
        return (file.parent / STORE_FOLDER).is_dir()
    return file.parts[-2:-1] == ("snapshots",) and (file.parent.parent / STORE_FOLDER).is_dir()


def _logs_in(folder: Path) -> list[Path]:
    files = []
    for entry in os.scandir(folder):
        name, path = entry.name.lower(), folder / entry.name
        if name.startswith((".", "_", "~$")):
            continue
        if entry.is_dir():
            files += _logs_in(path)
        elif name.endswith(_ENDINGS):
            files += _unless_dangling(path) if entry.is_symlink() else [path]
        elif name.endswith(_OTHER_DATA_ENDINGS):
            warn(f"{path} is not read: a folder's logs end in {listed(_ENDINGS)}.")
    return files
