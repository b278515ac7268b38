"""`verify --repair`: rebuild what is derived from the stored matches."""

import contextlib

from msgspec.structs import replace

from laddermill.base.errors import StoreError
from laddermill.base.workers import Runtime
from laddermill.jobs.derive import derive, published_names, snapshot_names
from laddermill.replay.view import LadderView
from laddermill.store.blobs import DERIVED
from laddermill.store.catalog import Manifest, Version, read_manifest
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader
from laddermill.store.segments import store_index
from laddermill.store.writer import writing


def repair(folder: Folder, runtime: Runtime) -> None:
    """Rebuild all that is derived. Earlier versions that have lost matches or settings are given up."""
    folder.require_ladder()

    def from_copy() -> Manifest:
        with contextlib.suppress(StoreError):
            return read_manifest(folder.manifest_copy)
        raise StoreError(
            f"{folder.manifest} and its copy are both damaged. Restore the ladder from a backup, or rebuild "
            "it with laddermill run --accept loss."
        )

    with writing(folder, if_damaged=from_copy) as writer, runtime.threads.confined():
        current = folder.require_current(writer.manifest)
        view = LadderView(VersionReader(_mended(folder, current), folder.blobs).from_scratch())
        versions = [writer.store_version(derive(view, runtime, snapshot_names(view), writer.stage).version)]
        with contextlib.suppress(StoreError):
            for name in writer.manifest.versions[1:]:
                versions.append(writer.store_version(_mended(folder, folder.reader(name))))
        writer.commit(versions, published_names(view))


def _mended(folder: Folder, reader: VersionReader) -> Version:
    """This version with its damaged indexes rebuilt, and without its damaged checkpoints."""
    version, blobs = reader.version, folder.blobs
    for name in version.files():
        if not name.startswith(DERIVED):
            blobs.read(name)
    segments, shelved = (
        tuple(
            replace(s, index=store_index(blobs, reader.load(s)))
            if s.index and not blobs.is_sound(s.index)
            else s
            for s in each
        )
        for each in (version.segments, version.shelved)
    )
    checkpoints = [checkpoint for checkpoint in version.checkpoints if blobs.is_sound(checkpoint.file)]
    return replace(version, segments=segments, shelved=shelved, checkpoints=tuple(checkpoints))
