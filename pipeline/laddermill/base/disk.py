"""Files that are replaced whole or not at all, and writes that survive a power cut."""

import contextlib
import errno
import os
import re
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeAlias

from laddermill.base.errors import UsageError

if sys.platform != "win32":
    import fcntl

# A file's bytes, in pieces that need not be copied together.
Parts: TypeAlias = list[bytes | memoryview]
# How a file system says that it has no locks.
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP, errno.EOPNOTSUPP)


def _sync(descriptor: int) -> None:
    os.fsync(descriptor)
    # On macOS, fsync leaves the data in the drive's own cache.
    if sys.platform != "win32" and hasattr(fcntl, "F_FULLFSYNC"):
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOTTY):
                raise


def lacks_locks(path: Path) -> bool:
    """Whether the file system of this file has no `flock`. No lock is taken."""
    if sys.platform != "win32":
        try:
            with path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_UN)
        except OSError as error:
            return error.errno in NO_LOCKS
    return False


def write_synced(path: Path, parts: Parts) -> None:
    """Write and sync a file that will not be read soon, and drop it from the system's cache."""
    with path.open("wb") as file:
        file.writelines(parts)
        file.flush()
        _sync(file.fileno())
        # The next file then gets the same pages of the system's cache, which is far cheaper than new ones.
        if hasattr(os, "posix_fadvise"):
            with contextlib.suppress(OSError):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[IO[bytes]]:
    """Write a draft, in `scratch` or beside `path`, and rename it when the block ends well.

    Readers see the old file or the new one. The rename lasts once its folder is synced.
    """
    draft = (scratch or path.parent) / f".{uuid.uuid4().hex}.part"
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            _sync(file.fileno())
        draft.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise


def replace_with(path: Path, data: bytes | memoryview, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as file:
        file.write(data)


def sync_folder(folder: Path) -> None:
    # Windows cannot open a folder, and journals its renames anyway.
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        except OSError as error:
            # Some network file systems cannot sync a folder.
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(descriptor)


def user_path(path: str | os.PathLike[str]) -> Path:
    """The path with `~` expanded. Unlike `Path.expanduser`, this lets a file be called `~old.csv`."""
    # One slash, since Path has already made one of two. One letter would be a drive.
    if url := re.match(r"\s*([a-z][a-z0-9+._:-]+):/", os.fspath(path), re.I):
        raise UsageError(f"A file or a folder is needed here, and {url[1]}:// begins a URL. Give a path.")
    return Path(path if os.path.lexists(path) else os.path.expanduser(path))  # noqa: PTH111
