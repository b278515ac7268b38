"""Where a file is: on a disk or in a bucket. Both kinds have the same methods."""

import os
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import IO

from laddermill.base.disk import replacing, user_path
from laddermill.base.errors import UsageError
from laddermill.io.buckets import BucketPath, in_bucket

# Before Python 3.12, Path itself cannot be subclassed.
if sys.platform == "win32":
    from pathlib import WindowsPath as _SystemPath
else:
    from pathlib import PosixPath as _SystemPath


class LocalPath(_SystemPath):
    """A `Path` with the further methods of a `Location`."""

    def normalized(self) -> "LocalPath":
        """Absolute and without `..`. Unlike `resolve`, this follows no link."""
        return LocalPath(os.path.normpath(self.absolute()))

    def is_same_file(self, other: str | os.PathLike[str]) -> bool:
        """By the file's identity, since a link or another case may spell the same file."""
        return Path(other).is_file() and self.samefile(other)

    def size(self) -> int:
        """In bytes, and 0 if there is no such file."""
        return self.stat().st_size if self.is_file() else 0

    def children(self) -> list[str]:
        """The names in this folder."""
        return [child.name for child in self.iterdir()]

    def read_start(self, size: int) -> bytes:
        with self.open("rb") as file:
            return file.read(size)

    def write_whole(self, write: Callable[[IO[bytes]], object]) -> None:
        """Replace the file whole, or not at all. A link stays a link, and the file keeps its permissions."""
        path = Path(os.path.realpath(self))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as sink:
                if path.exists():
                    shutil.copymode(path, sink.name)
                write(sink)
        except OSError as error:
            raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from None


# Each has name, suffix, parts, parent, parents, `/`, exists, resolve, read_text and the methods above.
Location = LocalPath | BucketPath


def locate(name: str | os.PathLike[str]) -> Location:
    """What a user means by a path or a bucket's URL. Any other URL is refused."""
    return in_bucket(name) or LocalPath(user_path(name))


# An origin says where a log comes from: a real path or a URL, and on a second line the sheet or the query.


def origin_path(origin: str) -> str:
    return origin.partition("\n")[0]


def origin_part(origin: str) -> str:
    """The sheet or the query, or "" for a whole file."""
    return origin.partition("\n")[2]


def with_part(path: str, part: str) -> str:
    return f"{path}\n{part}"


def plain_origin(origin: str) -> str:
    """A query is one origin whatever its white space outside quotes, and under either name of PostgreSQL."""
    path, newline, part = origin.partition("\n")
    words = re.findall(r"""'[^']*'|"[^"]*"|\w+|\S""", part)
    return re.sub("^postgres://", "postgresql://", path) + newline + " ".join(words)
