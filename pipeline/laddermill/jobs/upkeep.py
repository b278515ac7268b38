"""`rollback` and `verify`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from laddermill import limits
from laddermill.analysis.standings import only_ranked, snapshot
from laddermill.analysis.sweep import Sweep
from laddermill.analysis.timeline import Timeline
from laddermill.arrays import one_array, to_numpy, to_table
from laddermill.errors import BusyError, DataError, StoreError
from laddermill.jobs.derive import derive, published_names, snapshot_names, stale_snapshots
from laddermill.periods import NEVER
from laddermill.store.archive import Archive
from laddermill.store.catalog import Manifest, NewerFormatError, Version, read_manifest
from laddermill.store.folder import LEADERBOARD, SNAPSHOT_PATTERN, SNAPSHOTS, Folder
from laddermill.store.merge import store_index
from laddermill.store.vault import DERIVED
from laddermill.store.writer import fingerprint, writing
from laddermill.workshop import Workshop

# Machines round exp and log differently in the last bit, and a ladder may have been moved.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Restored:
    version: Version
    steps_left: int


def rollback(folder: Folder, shop: Workshop) -> Restored:
    folder.require_ladder()
    with writing(folder) as writer:
        versions = writer.manifest.versions
        if len(versions) < 2:
            raise DataError(
                f"There is no earlier version of {folder.path} to go back to. A ladder keeps the last "
                f"{limits.UNDO_STEPS}, and its first build cannot be undone."
            )
        changed_from = NEVER
        with contextlib.suppress(StoreError):  # Rolling back is one way out of a damaged version.
            changed_from = folder.archive(versions[0]).version.changed_from
        timeline = Timeline(folder.archive(versions[1]))
        derive(timeline, shop, stale_snapshots(timeline, writer.intact(), changed_from), writer.stage)
        writer.commit(
            [writer.store_version(timeline.archive.version), *versions[2:]], published_names(timeline)
        )
        return Restored(timeline.archive.version, len(versions) - 2)


def verify(folder: Folder, shop: Workshop) -> list[str]:
    """What is wrong with the ladder, a line for each file."""
    folder.require_ladder()
    try:
        manifest = folder.read_manifest()
    except NewerFormatError:
        raise
    except StoreError as error:
        return [str(error)]
    if (folder.staged / str(manifest.generation)).exists():
        with writing(folder) as writer:  # Finishes a publication that was cut short.
            manifest = writer.manifest
    if not manifest.versions:
        raise folder.no_ladder()

    damaged = _damaged_store_files(folder, manifest, shop)
    problems = list(damaged.values())
    try:
        read_manifest(folder.manifest_copy)
    except StoreError as error:
        problems.append(str(error))
    wrong = dict(_damaged_published_files(folder, manifest))
    problems += [f"{folder.path / name} {state}." for name, state in wrong.items()]
    if manifest.versions[0] not in damaged:
        archive = folder.archive(manifest.versions[0])
        if all(name.startswith(DERIVED) for name in damaged.keys() & set(archive.version.files())):
            problems += _differences_from_replay(folder, archive, {*damaged, *wrong}, shop)
    if problems and folder.read_manifest() != manifest:
        raise BusyError(f"{folder.path} changed while it was verified. Try again.")
    return problems


def _damaged_store_files(folder: Folder, manifest: Manifest, shop: Workshop) -> dict[str, str]:
    def complaint(name: str) -> str:
        try:
            folder.vault.read(name)
        except StoreError as error:
            return str(error)
        return ""

    sound = [name for name in manifest.versions if not complaint(name)]
    names = sorted(
        {*manifest.versions, *(file for name in sound for file in folder.archive(name).version.files())}
    )
    return {name: text for name, text in zip(names, shop.threads.map(complaint, names), strict=True) if text}


def _damaged_published_files(folder: Folder, manifest: Manifest) -> Iterator[tuple[str, str]]:
    for name, expected in manifest.published.items():
        if not (folder.path / name).is_file():
            yield name, "is missing"
        elif fingerprint((folder.path / name).read_bytes()) != expected:
            yield name, "is damaged: its checksum is wrong"
    for path in sorted((folder.path / SNAPSHOTS).glob(SNAPSHOT_PATTERN)):
        if f"{SNAPSHOTS}/{path.name}" not in manifest.published:
            yield f"{SNAPSHOTS}/{path.name}", "is not one of this ladder's snapshots"


def _differences_from_replay(
    folder: Folder, archive: Archive, skipped: set[str], shop: Workshop
) -> list[str]:
    timeline = Timeline(Archive(replace(archive.version, checkpoints=()), archive.vault))
    published = snapshot_names(timeline) | {LEADERBOARD: timeline.as_of}
    stops = [(timeline.calendar.end_of(day), name) for name, day in published.items()]
    stops += [(checkpoint.time, checkpoint.file) for checkpoint in archive.version.checkpoints]
    stops = sorted(stop for stop in stops if stop[1] not in skipped)

    def complaint(stop: tuple[tuple[int, str], np.ndarray]) -> str:
        (_, name), states = stop
        if name in published:
            path, expected = folder.path / name, snapshot(timeline, states, published[name])
            expected = only_ranked(expected) if name == LEADERBOARD else expected
            found = pq.ParquetFile(path).read() if path.exists() else expected[:0]
        else:
            path, found = folder.data / name, archive.vault.get(name)
            expected = to_table(states[: len(found)])
        return "" if _agree(found, expected) else f"{path} differs from a full replay of the stored matches."

    sweep = Sweep(timeline, [time for time, _ in stops], shop)
    return list(filter(None, shop.threads.map(complaint, zip(stops, sweep, strict=True))))


def _agree(found: pa.Table, expected: pa.Table) -> bool:
    def same(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
        if not pa.types.is_floating(a.type):
            return bool(a.equals(b))
        return np.allclose(
            to_numpy(one_array(a)), to_numpy(one_array(b)), rtol=0, atol=_TOLERANCE, equal_nan=True
        )

    return bool(found.shape == expected.shape) and all(map(same, found.columns, expected.columns))


def repair(folder: Folder, shop: Workshop) -> None:
    """Rebuild all that is derived. Earlier versions that have lost matches or settings are given up."""
    folder.require_ladder()

    def from_copy() -> Manifest:
        with contextlib.suppress(StoreError):
            return read_manifest(folder.manifest_copy)
        raise StoreError(
            f"{folder.manifest} and its copy are both damaged. Restore the ladder from a backup, or rebuild "
            "it with laddermill run --force."
        )

    with writing(folder, if_damaged=from_copy) as writer:
        current = folder.require_current(writer.manifest)
        timeline = Timeline(Archive(replace(_mended(folder, current), checkpoints=()), folder.vault))
        derive(timeline, shop, snapshot_names(timeline), writer.stage)
        versions = [writer.store_version(timeline.archive.version)]
        with contextlib.suppress(StoreError):
            for name in writer.manifest.versions[1:]:
                versions.append(writer.store_version(_mended(folder, folder.archive(name))))
        writer.commit(versions, published_names(timeline))


def _mended(folder: Folder, archive: Archive) -> Version:
    """This version with its damaged indexes rebuilt, and without its damaged checkpoints."""
    version, vault = archive.version, folder.vault
    for name in version.files():
        if not name.startswith(DERIVED):
            vault.read(name)
    segments = [
        replace(s, index=store_index(vault, archive.load(s)))
        if s.index and not vault.is_sound(s.index)
        else s
        for s in version.segments
    ]
    checkpoints = [checkpoint for checkpoint in version.checkpoints if vault.is_sound(checkpoint.file)]
    return replace(version, segments=tuple(segments), checkpoints=tuple(checkpoints))
