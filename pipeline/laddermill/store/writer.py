"""Changing a ladder: one writer at a time, and one rename that commits.

New store files and new published files are first written and synced where nothing reads them. Replacing the
manifest commits. All that follows (publishing, cleaning) can be repeated, and the next writer does repeat it.
"""

import contextlib
import re
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock
import msgspec
from zlib_ng import zlib_ng

from laddermill.base import limits
from laddermill.base.disk import NO_LOCKS, Parts, lacks_locks, replace_with, sync_folder, write_synced
from laddermill.base.errors import BusyError, StoreError
from laddermill.io.filters import LEADERBOARD, REJECTED, SNAPSHOTS
from laddermill.model.forgotten import Forgotten
from laddermill.store.catalog import (
    FILE_NAME,
    FORMAT,
    Manifest,
    NewerFormatError,
    Published,
    Version,
    encode_manifest,
    read_manifest,
)
from laddermill.store.folder import SNAPSHOT_PATTERN, Folder


def fingerprint(parts: Parts) -> Published:
    crc = 0
    for part in parts:
        crc = zlib_ng.crc32(part, crc)  # Many times as fast as the standard library's.
    return Published(sum(map(len, parts)), crc)


class Writer:
    def __init__(self, folder: Folder, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest
        self.next_number = manifest.generation + 1
        self._staged: dict[str, Published] = {}

    def _staging(self, generation: int) -> Path:
        return self.folder.staged / str(generation)

    def intact(self) -> set[str]:
        """The published files that are there, at their right size."""
        paths = {name: self.folder.path / name for name in self.manifest.published}
        return {
            n
            for n, path in paths.items()
            if path.is_file() and path.stat().st_size == self.manifest.published[n].size
        }

    def stage(self, name: str, data: Parts) -> None:
        """Hold a file for publishing after the commit. Threads may call this at once."""
        staging = self._staging(self.next_number)
        staging.mkdir(exist_ok=True)
        write_synced(staging / Path(name).name, data)
        self._staged[name] = fingerprint(data)

    def store_version(self, version: Version) -> str:
        return self.folder.blobs.write("version", "json", msgspec.json.encode(version))

    def commit(
        self, versions: Sequence[str], published: Sequence[str], forgotten: Forgotten | None = None
    ) -> None:
        """Make `versions[0]` current. Each published file is newly staged, or else stays as it is.

        With a new list of the `forgotten`, nothing of the old versions is kept for those still reading them.
        """
        kept = tuple(versions[: limits.UNDO_STEPS + 1])
        leaving = next(
            (name for name in self.manifest.versions[:1] if name not in kept and not forgotten), None
        )
        files = self.manifest.published | self._staged
        manifest = Manifest(
            self.next_number,
            kept,
            leaving,
            {name: files[name] for name in published},
            FORMAT,
            forgotten or self.manifest.forgotten,
            self.manifest.site_key or secrets.token_hex(16),
        )
        for folder in (self.folder.data, self._staging(self.next_number), self.folder.staged):
            if folder.exists():
                sync_folder(folder)
        self._replace_manifest(manifest)

    def _replace_manifest(self, manifest: Manifest) -> None:
        replace_with(self.folder.manifest, encode_manifest(manifest), self.folder.scratch)
        self.manifest = manifest
        sync_folder(self.folder.store)

    def begin(self) -> None:
        _clear(self.folder.scratch)
        self.folder.scratch.mkdir(exist_ok=True)
        if not self.folder.is_ladder:
            # From here on, a store with no manifest is damaged and not merely new.
            self._replace_manifest(self.manifest)
            sync_folder(self.folder.path)
        self.folder.data.mkdir(exist_ok=True)
        self.folder.staged.mkdir(exist_ok=True)

    def publish(self) -> None:
        """Bring the folder in line with the manifest."""
        folder, published = self.folder, self.manifest.published
        staging = self._staging(self.manifest.generation)
        if self.manifest.versions:
            if not _holds(folder.manifest_copy, self.manifest):
                replace_with(folder.manifest_copy, encode_manifest(self.manifest), folder.scratch)
            snapshots = folder.path / SNAPSHOTS
            snapshots.mkdir(exist_ok=True)
            for path in [*snapshots.glob(SNAPSHOT_PATTERN), folder.path / REJECTED]:
                if path.relative_to(folder.path).as_posix() not in published:
                    path.unlink(missing_ok=True)
            if staging.exists():
                waiting = {path.name for path in staging.iterdir()}
                # The leaderboard goes last, so a reader who sees the new one sees its snapshots too.
                for name in sorted(published, key=lambda name: name == LEADERBOARD):
                    if Path(name).name in waiting:
                        with contextlib.suppress(FileNotFoundError):
                            shutil.copymode(folder.path / name, staging / Path(name).name)
                        (staging / Path(name).name).replace(folder.path / name)
                sync_folder(snapshots)
                sync_folder(folder.path)
        _clear(folder.staged)

    def collect_garbage(self) -> None:
        names = [*self.manifest.versions, *filter(None, [self.manifest.leaving])]
        try:
            needed = {file for name in names for file in self.folder.reader(name).version.files()}
        except StoreError:
            return  # What a damaged version needs is unknown, so everything stays.
        for path in self.folder.data.iterdir():
            # Other programs leave things here, as a NAS does its thumbnail folders.
            if path.name not in needed and path.name not in names and re.fullmatch(FILE_NAME, path.name):
                path.unlink()
        _clear(self.folder.scratch)


def _holds(path: Path, manifest: Manifest) -> bool:
    with contextlib.suppress(StoreError):
        return read_manifest(path) == manifest
    return False


def _clear(folder: Path) -> None:
    for entry in list(folder.glob("*")):
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()


@contextlib.contextmanager
def locked(folder: Folder) -> Iterator[None]:
    # The operating system holds this lock for the process, so a dead writer leaves nothing to clean.
    lock = filelock.FileLock(folder.lock, blocking=False)
    try:
        lock.acquire()
    except (OSError, NotImplementedError) as error:
        is_taken = isinstance(error, filelock.Timeout)
        if getattr(error, "errno", None) in NO_LOCKS or lacks_locks(folder.lock):
            # Where it can, filelock then takes the mere presence of the file for the lock.
            way_on = (
                f" Or, if you are sure that nothing is writing it, delete {folder.lock}." if is_taken else ""
            )
            raise StoreError(
                f"{folder.path} is on a file system that has no locks (flock), which keep writers apart. "
                f"Move the ladder to one that has, or mount this one with locks.{way_on}"
            ) from None
        if not is_taken:
            raise
        raise BusyError(
            f"Another process is writing {folder.path}. Try again when it has finished."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def writing(folder: Folder, if_damaged: Callable[[], Manifest] | None = None) -> Iterator[Writer]:
    """Hold the ladder, creating it if need be. `if_damaged` supplies a manifest in place of a damaged one."""
    folder.require_ladder_or_empty()
    new_folders = [path for path in (folder.path, *folder.path.parents) if not path.exists()]
    writer = None
    try:
        folder.store.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            try:
                manifest, is_trusted = folder.read_manifest(), True
            except StoreError as error:
                if if_damaged is None or isinstance(error, NewerFormatError):
                    raise
                manifest, is_trusted = if_damaged(), False
            writer = Writer(folder, manifest)
            try:
                writer.begin()
                writer.publish()
                yield writer
                writer.publish()
            except BaseException:
                if is_trusted:
                    _abandon(writer, new_folders)
                raise
            writer.collect_garbage()
    except OSError as error:
        done = writer is not None and writer.manifest.generation == writer.next_number
        state = (
            "The change is stored, and the next update publishes it." if done else "The ladder is as it was."
        )
        raise StoreError(f"Cannot write {folder.path}: {error.strerror or error}. {state}") from None


def _abandon(writer: Writer, new_folders: list[Path]) -> None:
    """Finish publishing a change that was committed, or else give back the space that it took.

    Whatever this misses, the next writer does.
    """
    with contextlib.suppress(OSError, StoreError):
        # Only the disk knows whether an interrupt came just before the commit or just after it.
        writer.manifest = writer.folder.read_manifest()
        writer.publish()
        if writer.folder.data.exists():
            writer.collect_garbage()
        if not writer.manifest.versions:
            for path in (writer.folder.data, writer.folder.staged):
                shutil.rmtree(path, ignore_errors=True)
            shutil.rmtree(writer.folder.store)
            for path in new_folders:
                path.rmdir()
