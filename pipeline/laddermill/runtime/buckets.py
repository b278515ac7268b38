"""Objects in S3, Google Cloud Storage and Azure, by way of `pyarrow.fs`, which finds each cloud's keys."""

import contextlib
import datetime as dt
import errno
import functools
import os
import re
import shutil
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from msgspec import Struct

from laddermill.errors import DataError, LaddermillError, UsageError
from laddermill.runtime.disk import user_path

# One slash will do, since Path makes one of two.
_URL = re.compile(r"\s*(s3|gs|az)://?(.*)", re.I | re.S)
_SECOND = 10**9
# The clouds refuse a client whose clock is further from theirs than this.
_MOST_SKEW = 15 * 60 * _SECOND
_BLOCK = 1 << 25
_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_")
_NO_METADATA = "AWS_EC2_METADATA_DISABLED"
# Making a client changes the environment for a moment.
_LOCK = threading.Lock()


class Stamp(Struct, frozen=True, array_like=True):
    """An object as a ladder last saw it. A listing has no ETag, and gives the time only to the second."""

    size: int
    written: int
    # Whether that second was over, so that the size and the time alone show any later change.
    is_settled: bool
    tag: str
    sha256: str
    # A digest of the settings that it was read with.
    reading: str = ""


@dataclass(frozen=True)
class BucketPath:
    """An object or a prefix, with as much of `Path` as is needed. It holds no client, and so no keys."""

    scheme: str
    path: str  # BUCKET/KEY, with nothing escaped.
    # If it comes from a listing: its size, when it was written, and how far the store's clock is at least
    # ahead of `time.monotonic_ns`.
    size: int = field(default=0, compare=False)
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

    @contextlib.contextmanager
    def _client(self, verb: str) -> Iterator[Any]:
        import pyarrow as pa

        try:
            with _LOCK:
                variables = tuple(item for item in os.environ.items() if item[0].startswith(_VARIABLES))
                client = _client(self.scheme, self.path.partition("/")[0], variables)
            yield client
        except FileNotFoundError:
            raise LaddermillError(
                f"Cannot {verb} {self}: it is not there. If files were being compacted, try again."
            ) from None
        except (OSError, pa.ArrowException) as error:
            cause = str(error)
            # A client may quote its request, with the signature in it.
            for name, value in variables:
                if re.search("KEY|TOKEN|SECRET", name) and len(value) > 7:
                    cause = cause.replace(value.lstrip("?"), "***")
            advice = "Check the bucket's name, your keys and the network."
            if "Empty path component" in cause:
                advice = "An object with // in its name cannot be read. Rename it."
            raise LaddermillError(f"Cannot {verb} {self}: {cause}\n{advice}") from None

    def listed(self) -> "BucketPath | None":
        """The object as it is now, or None if there is none."""
        with self._client("read") as client:
            return next(iter(self._objects([client.get_file_info(self.path)])), None)

    def exists(self) -> bool:
        return self.listed() is not None

    def objects(self) -> list["BucketPath"]:
        """All under this prefix, in the order of a folder's files. A listing is whole, or it raises."""
        from pyarrow.fs import FileSelector

        with self._client("list") as client:
            found = client.get_file_info(FileSelector(self.path, allow_not_found=True, recursive=True))
        return sorted(self._objects(found), key=lambda each: each.path.split("/"))

    def _objects(self, infos: list[Any]) -> list["BucketPath"]:
        found = [(info.path, info.size, info.mtime_ns or 0) for info in infos if info.is_file]
        lead = max([time.time_ns() - _MOST_SKEW, *(each[2] for each in found)]) - time.monotonic_ns()
        return [BucketPath(self.scheme, path, size, written, lead) for path, size, written in found]

    @property
    def is_settled(self) -> bool:
        """Whether the second in which it was written is over, so that a rewrite would show in a listing."""
        return time.monotonic_ns() + self.clock_lead >= self.written + _SECOND

    def is_as(self, stamp: Stamp | None) -> bool:
        """Whether the listing alone shows that it has not changed."""
        return bool(stamp and stamp.is_settled and (stamp.size, stamp.written) == (self.size, self.written))

    def download(self, to: Path, unless_tag: str = "") -> str:
        """Save a listed object, unless its ETag is the one given. Returns its ETag."""
        with self._client("read") as client, client.open_input_file(self.path) as source:
            tag = _tag_of(source)
            if tag and tag == unless_tag:
                return tag
            if source.size() == self.size:
                with to.open("wb") as sink:
                    shutil.copyfileobj(source, sink, min(self.size, _BLOCK))
                # The bytes come in requests of their own, which may have met another version.
                with client.open_input_file(self.path) as again:
                    if _tag_of(again) == tag and to.stat().st_size == self.size:
                        return tag
        raise DataError(f"{self} was rewritten while it was read. Nothing was changed: try again.")

    def read_bytes(self, most: int | None = None) -> bytes:
        with self._client("read") as client, client.open_input_file(self.path) as source:
            return bytes(source.read(source.size() if most is None else min(most, source.size())))

    def read_text(self, encoding: str) -> str:
        if not self.exists():
            raise FileNotFoundError(errno.ENOENT, "There is no such object")
        return self.read_bytes().decode(encoding)

    def upload(self, file: Path) -> None:
        import mimetypes

        import pyarrow as pa

        # A browser shows a page, and runs its scripts, only if they are served as such.
        kind = {"Content-Type": mimetypes.guess_type(self.name)[0] or "application/octet-stream"}
        # Closing the stream publishes whatever it has been given, so it is given all in one call.
        with (
            pa.memory_map(str(file)) as source,
            self._client("write") as client,
            client.open_output_stream(self.path, compression=None, metadata=kind) as sink,
        ):
            sink.write(source.read_buffer())

    def remove(self, is_folder: bool = False) -> None:
        with self._client("delete") as client:
            (client.delete_dir if is_folder else client.delete_file)(self.path)


AnyPath = Path | BucketPath


def in_bucket(place: object) -> BucketPath | None:
    """What a URL of one of the three clouds names. None for anything else."""
    found = _URL.fullmatch(os.fsdecode(place)) if isinstance(place, str | os.PathLike) else None
    if not found:
        return None
    scheme, path = found[1].lower(), found[2].rstrip("/")
    if not re.fullmatch(r"[\w.-]+", path.partition("/")[0]) or re.search(r"\?[\w-]+=", path):
        raise UsageError(
            f"Cannot use that URL, which is not shown since it may hold a key. Write it as {scheme}://BUCKET/"
            "PATH, with no login and no parameters, and give the keys in the cloud's usual variables."
        )
    return BucketPath(scheme, path)


def any_path(place: str | os.PathLike[str]) -> AnyPath:
    """Like `user_path`, which refuses all other URLs."""
    return in_bucket(place) or user_path(place)


def _tag_of(source: Any) -> str:
    return next((value.decode() for key, value in source.metadata().items() if key.lower() == "etag"), "")


@functools.lru_cache(8)
def _client(scheme: str, bucket: str, variables: tuple[tuple[str, str], ...]) -> Any:
    """A client is kept for as long as the variables that it was made from stay the same."""
    from pyarrow import fs

    given = {name: value for name, value in variables if value}
    if scheme == "gs":
        # By default it would try for a quarter of an hour.
        return fs.GcsFileSystem(retry_time_limit=dt.timedelta(seconds=30))
    if scheme == "az":
        account, key, token = (
            given.get(f"AZURE_STORAGE_{name}") or given.get(f"AZURE_STORAGE_{other}")
            for name, other in (("ACCOUNT", "ACCOUNT_NAME"), ("KEY", "ACCOUNT_KEY"), ("SAS_TOKEN", "SAS_KEY"))
        )
        if not account:
            raise UsageError(
                "An az:// URL names only the container. Set AZURE_STORAGE_ACCOUNT to its account."
            )
        return fs.AzureFileSystem(account, key, sas_token=None if key else token)
    region = given.get("AWS_REGION") or given.get("AWS_DEFAULT_REGION")
    endpoint = given.get("AWS_ENDPOINT_URL_S3") or given.get("AWS_ENDPOINT_URL")
    if not endpoint:
        with contextlib.suppress(OSError):
            region = fs.resolve_s3_region(bucket)
        return fs.S3FileSystem(region=region)
    # Without keys, the client would ask the metadata address for some. It reads this as it is made.
    os.environ[_NO_METADATA] = "true"
    try:
        return fs.S3FileSystem(endpoint_override=endpoint.rstrip("/"), region=region)
    finally:
        del os.environ[_NO_METADATA]
        os.environ.update({name: value for name, value in variables if name == _NO_METADATA})
