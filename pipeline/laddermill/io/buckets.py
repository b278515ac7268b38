"""Objects in S3, Google Cloud Storage and Azure, by way of `pyarrow.fs`."""

import contextlib
import errno
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import IO, Any

from msgspec import Struct

from laddermill.base.errors import DataError, LaddermillError, UsageError
from laddermill.base.workers import delaying_ctrl_c
from laddermill.io.clouds import client_for, without_secrets

# One slash will do, since Path makes one of two.
_URL = re.compile(r"\s*(s3|gs|az)://?(.*)", re.I | re.S)
_SECOND = 10**9
# The clouds refuse a client whose clock is further from theirs than this.
_MOST_SKEW = 15 * 60 * _SECOND
_BLOCK = 1 << 25
# How the clients of S3, Google and Azure say that the keys do not allow a request.
_DENIED = re.compile(r"ACCESS_DENIED|PERMISSION_DENIED|HTTP status 403|\] 403 ")
_MOST_CAUSE = 600


class AccessDenied(LaddermillError):
    """The keys do not allow a request."""


class Stamp(Struct, frozen=True, array_like=True):
    """An object as a ladder last saw it. A listing has no ETag, and gives the time only to the second.

    So an object that was fetched within a second of being written is asked for its ETag by later updates,
    until it is 15 minutes old or a newer object is listed.
    """

    size: int
    written: int
    # Whether that second was over when it was fetched, so that size and time show any later change.
    is_settled: bool
    tag: str
    sha256: str
    # A digest of the settings that it was read with.
    settings_hash: str = ""


@dataclass(frozen=True)
class BucketPath:
    """An object or a prefix, with the methods of a `Location`. It holds no client, and so no keys."""

    scheme: str
    path: str  # BUCKET/KEY, with nothing escaped.
    # If it comes from a listing: its size, when it was written, and how far the store's clock is at least
    # ahead of `time.monotonic_ns`.
    listed_size: int = field(default=0, compare=False)
    written: int = field(default=0, compare=False)
    clock_lead: int = field(default=0, compare=False)

    def __str__(self) -> str:
        return f"{self.scheme}://{self.path}"

    __fspath__ = __str__

    def __truediv__(self, name: str) -> "BucketPath":
        return BucketPath(self.scheme, f"{self.path}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "BucketPath":
        return BucketPath(self.scheme, self.path.rpartition("/")[0] or self.path)

    @property
    def parts(self) -> list[str]:
        return self.path.split("/")

    @property
    def parents(self) -> list["BucketPath"]:
        """From the nearest to the bucket itself."""
        parts = self.parts
        return [BucketPath(self.scheme, "/".join(parts[:end])) for end in range(len(parts) - 1, 0, -1)]

    def resolve(self) -> "BucketPath":
        """A bucket has no links and no working folder, so an object has only one spelling."""
        return self

    normalized = resolve

    def is_same_file(self, other: str | os.PathLike[str]) -> bool:
        return self == in_bucket(other)

    @contextlib.contextmanager
    def _client(self, verb: str) -> Iterator[Any]:
        import pyarrow as pa

        try:
            yield client_for(self.scheme, self.path.partition("/")[0])
        except FileNotFoundError:
            raise LaddermillError(
                f"Cannot {verb} {self}: it is not there. If files were being compacted, try again."
            ) from None
        except (OSError, pa.ArrowException) as error:
            cause = " ".join(without_secrets(str(error)).split())
            advice = "Check the bucket's name, your keys and the network."
            if "Empty path component" in cause:
                advice = "An object with // in its name cannot be read. Rename it."
            kind = AccessDenied if _DENIED.search(cause) else LaddermillError
            raise kind(f"Cannot {verb} {self}: {cause[:_MOST_CAUSE]}\n{advice}") from None

    def listed(self) -> "BucketPath | None":
        """The object as it is now, or None if there is none."""
        with self._client("read") as client:
            return next(iter(self._objects([client.get_file_info(self.path)])), None)

    def exists(self) -> bool:
        return self.listed() is not None

    def size(self) -> int:
        """In bytes, and 0 if there is no such object."""
        listed = self.listed()
        return listed.listed_size if listed else 0

    def objects(self) -> list["BucketPath"]:
        """The objects under this prefix, sorted like files. A listing is whole, or it raises."""
        from pyarrow.fs import FileSelector

        with self._client("list") as client:
            try:
                found = client.get_file_info(FileSelector(self.path, recursive=True))
            except OSError:
                # With allow_not_found, a 404 ends a listing in silence, even on a later page.
                # So that option only serves to tell an empty prefix from a failure.
                found = client.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=True))
                if found:
                    raise
        return sorted(self._objects(found), key=lambda each: each.parts)

    def children(self) -> list[str]:
        """The names of the objects directly under this prefix. S3 and Azure add those of its folders."""
        from pyarrow.fs import FileSelector

        with self._client("list") as client:
            found = client.get_file_info(FileSelector(self.path, allow_not_found=True))
        return [info.base_name for info in found]

    def _objects(self, infos: list[Any]) -> list["BucketPath"]:
        found = [(info.path, info.size, info.mtime_ns or 0) for info in infos if info.is_file]
        lead = max([time.time_ns() - _MOST_SKEW, *(each[2] for each in found)]) - time.monotonic_ns()
        return [BucketPath(self.scheme, path, size, written, lead) for path, size, written in found]

    @property
    def is_settled(self) -> bool:
        """Whether a rewrite would show in a listing. Only Google lists times more finely than to a second."""
        return self.scheme == "gs" or time.monotonic_ns() + self.clock_lead >= self.written + _SECOND

    def is_as(self, stamp: Stamp | None) -> bool:
        """Whether the listing alone shows that it has not changed."""
        return bool(
            stamp and stamp.is_settled and (stamp.size, stamp.written) == (self.listed_size, self.written)
        )

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        # As a stream, since Google's seekable file holds up all other threads while it waits for an answer.
        with self._client("read") as client, client.open_input_stream(self.path, compression=None) as source:
            yield source

    def download(self, to: Path, unless_tag: str = "") -> str:
        """Save a listed object, unless its ETag is the one given. Returns its ETag."""
        with self._opened() as source:
            # Google's exact times tell its versions apart, and its ETag would cost another request.
            tag = "" if self.scheme == "gs" else _tag_of(source)
            if tag and tag == unless_tag:
                return tag
            with to.open("wb") as sink:
                shutil.copyfileobj(source, sink, min(self.listed_size, _BLOCK))
        # The bytes come in requests of their own, which may have met another version.
        if self.scheme == "gs":
            # Not by its size, since Google unpacks what is stored with gzip.
            now = self.listed()
            is_as_listed = now is not None and now.written == self.written
        else:
            with self._opened() as again:
                is_as_listed = _tag_of(again) == tag and to.stat().st_size == self.listed_size
        if not is_as_listed:
            raise DataError(f"{self} was rewritten while it was read. Nothing was changed: try again.")
        return tag

    def read_start(self, size: int) -> bytes:
        with self._opened() as source:
            return bytes(source.read(size))

    def read_text(self, encoding: str) -> str:
        if not self.exists():
            raise FileNotFoundError(errno.ENOENT, "There is no such object")
        with self._opened() as source:
            return bytes(source.read()).decode(encoding)

    def write_whole(self, write: Callable[[IO[bytes]], object]) -> None:
        """Replace the object with what `write` puts into a file, or else leave it as it is."""
        try:
            with tempfile.TemporaryDirectory(prefix="laddermill-") as folder:
                draft = Path(folder, "draft")
                with draft.open("wb") as sink:
                    write(sink)
                self.upload(draft)
        except OSError as error:
            raise UsageError(
                f"Cannot write a temporary file for {self}: {error.strerror or error}."
            ) from None

    def upload(self, file: Path, is_immutable: bool = False) -> None:
        """Replace the object whole, or not at all.

        An immutable one is named for its content, so it may be cached, and nobody reads it until it is whole.
        """
        import mimetypes

        # A browser shows a page, and runs its scripts, only if they are served as such.
        headers = {"Content-Type": mimetypes.guess_type(self.name)[0] or "application/octet-stream"}
        if not is_immutable:
            headers["Cache-Control"] = "no-cache"
        # Closing a stream publishes whatever it has been given, and a Ctrl-C would close it.
        with self._client("write") as client, delaying_ctrl_c():
            if self.scheme != "az" or is_immutable:
                _write(client, self.path, file, headers)
                return
            # Azure's client empties the target as it opens a stream, so a finished draft is copied over it.
            # The draft has a folder of its own, since that client can hang when it deletes a single blob.
            drafts = self.parent / f".laddermill-{uuid.uuid4().hex}"
            try:
                _write(client, (drafts / self.name).path, file, headers)
                client.copy_file((drafts / self.name).path, self.path)
            finally:
                with contextlib.suppress(OSError):
                    client.delete_dir(drafts.path)

    def remove(self, is_folder: bool = False) -> None:
        # Google's client empties a folder, and then complains if no object marked it.
        with self._client("delete") as client, contextlib.suppress(FileNotFoundError):
            (client.delete_dir if is_folder else client.delete_file)(self.path)


def in_bucket(name: object) -> BucketPath | None:
    """What a URL of one of the three clouds names. None for anything else."""
    found = _URL.fullmatch(os.fsdecode(name)) if isinstance(name, str | os.PathLike) else None
    if not found:
        return None
    scheme, path = found[1].lower(), found[2].rstrip("/")
    if not re.fullmatch(r"[\w.-]+", path.partition("/")[0]) or re.search(r"\?[\w-]+=", path):
        raise UsageError(
            f"Cannot use that URL, which is not shown since it may hold a key. Write it as {scheme}://BUCKET/"
            "PATH, with no login and no parameters, and give the keys in the cloud's usual variables."
        )
    return BucketPath(scheme, path)


def _tag_of(source: Any) -> str:
    return next((value.decode() for key, value in source.metadata().items() if key.lower() == "etag"), "")


def _write(client: Any, path: str, file: Path, headers: dict[str, str]) -> None:
    import ctypes

    import pyarrow as pa

    with pa.memory_map(str(file)) as source:
        sink = client.open_output_stream(path, compression=None, metadata=headers)
        try:
            with sink:
                sink.write(source.read_buffer())
        finally:
            # When a stream that failed to close is freed, it tries again and prints its URL, signature and
            # all. pyarrow cannot abort it, so it gets a reference that is never dropped.
            if not sink.closed:
                ctypes.pythonapi.Py_IncRef(ctypes.py_object(sink))
