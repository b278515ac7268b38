"""Looking after a stored ladder: `verify`, `verify --repair` and `rollback`."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec.structs import replace

from laddermill.base import limits
from laddermill.base.arrays import to_table
from laddermill.base.errors import BusyError, DataError, StoreError, warn
from laddermill.base.workers import Runtime
from laddermill.io.filters import LEADERBOARD, SNAPSHOTS
from laddermill.jobs.publish import derive, published_names, snapshot_names, stale_snapshots
from laddermill.model.calendar import NEVER
from laddermill.queries.leaderboard import board_of
from laddermill.queries.standings import with_state
from laddermill.rating.state import States
from laddermill.replay.differences import agree, changed_formulas, in_words
from laddermill.replay.view import LadderView, StatesAt
from laddermill.store.blobs import DERIVED
from laddermill.store.catalog import FORMAT_WITH_STATE, Manifest, NewerFormatError, Version, read_manifest
from laddermill.store.folder import SNAPSHOT_PATTERN, Folder
from laddermill.store.reader import VersionReader, store_index
from laddermill.store.writer import fingerprint, writing


def verify(folder: Folder, runtime: Runtime) -> list[str]:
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

    damaged = _damaged_store_files(folder, manifest, runtime)
    problems = list(damaged.values())
    try:
        read_manifest(folder.manifest_copy)
    except StoreError as error:
        problems.append(str(error))
    wrong = dict(_damaged_published_files(folder, manifest))
    problems += [f"{folder.path / name} {state}." for name, state in wrong.items()]
    if manifest.versions[0] not in damaged:
        reader = folder.reader(manifest.versions[0])
        if formulas := changed_formulas(reader.version):
            warn(
                f"{in_words(formulas)} since {folder.path} was rated, so only its checksums "
                "are compared. The next update rates it again."
            )
        elif all(name.startswith(DERIVED) for name in damaged.keys() & set(reader.version.files())):
            problems += _differences_from_replay(folder, reader, {*damaged, *wrong}, runtime)
    if problems and folder.read_manifest() != manifest:
        raise BusyError(f"{folder.path} changed while it was verified. Try again.")
    return problems


def _damaged_store_files(folder: Folder, manifest: Manifest, runtime: Runtime) -> dict[str, str]:
    def complaint(name: str) -> str:
        try:
            folder.blobs.read(name)
        except StoreError as error:
            return str(error)
        return ""

    sound = [name for name in manifest.versions if not complaint(name)]
    names = sorted(
        {*manifest.versions, *(file for name in sound for file in folder.reader(name).version.files())}
    )
    return {
        name: text for name, text in zip(names, runtime.threads.map(complaint, names), strict=True) if text
    }


def _damaged_published_files(folder: Folder, manifest: Manifest) -> Iterator[tuple[str, str]]:
    for name, expected in manifest.published.items():
        if not (folder.path / name).is_file():
            yield name, "is missing"
        elif fingerprint([(folder.path / name).read_bytes()]) != expected:
            yield name, "is damaged: its checksum is wrong"
    for path in sorted((folder.path / SNAPSHOTS).glob(SNAPSHOT_PATTERN)):
        if f"{SNAPSHOTS}/{path.name}" not in manifest.published:
            yield f"{SNAPSHOTS}/{path.name}", "is not one of this ladder's snapshots"


def _differences_from_replay(
    folder: Folder, reader: VersionReader, skipped: set[str], runtime: Runtime
) -> list[str]:
    view = LadderView(reader.from_scratch())
    published = snapshot_names(view) | {LEADERBOARD: view.as_of}
    stops = [(view.calendar.end_of(day), name) for name, day in published.items()]
    stops += [
        (checkpoint.time, file) for checkpoint in reader.version.checkpoints for file in checkpoint.files
    ]
    of_pools = {checkpoint.pools for checkpoint in reader.version.checkpoints}
    stops = sorted(stop for stop in stops if stop[1] not in skipped)

    def complaint(stop: tuple[tuple[int, str], States]) -> str:
        (_, name), states = stop
        if name in published:
            path, board = folder.path / name, board_of(view, states.players, published[name])
            expected = (
                board.leaderboard()
                if name == LEADERBOARD
                else with_state(view, states, board.day, board.ranked)
            )
            found = (
                pq.ParquetFile(pa.BufferReader(path.read_bytes())).read() if path.exists() else expected[:0]
            )
            if reader.version.format < FORMAT_WITH_STATE:
                expected = expected.select(expected.column_names[: found.num_columns])
        else:
            path, found = folder.data / name, reader.blobs.get(name)
            expected = to_table((states.pools if name in of_pools else states.players)[: len(found)])
            # A pool that came later may have declared more columns.
            shared = [name for name in found.column_names if name in expected.column_names]
            if reader.version.format < FORMAT_WITH_STATE:
                shared.remove("volatility")  # It may hold other state, which is no longer read.
            found, expected = found.select(shared), expected.select(shared)
        return "" if agree(found, expected) else f"{path} differs from a full replay of the stored matches."

    replay = StatesAt(view, [time for time, _ in stops], runtime)
    return list(filter(None, runtime.threads.map(complaint, zip(stops, replay, strict=True))))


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
    """The version with its damaged indexes rebuilt, and without its damaged checkpoints."""
    version, blobs = reader.version, folder.blobs
    for name in version.files():
        if not name.startswith(DERIVED):
            blobs.read(name)
    segments, inactive = (
        tuple(
            replace(s, index=store_index(blobs, reader.load(s)))
            if s.index and not blobs.is_sound(s.index)
            else s
            for s in each
        )
        for each in (version.segments, version.inactive)
    )
    checkpoints = [
        checkpoint for checkpoint in version.checkpoints if all(map(blobs.is_sound, checkpoint.files))
    ]
    return replace(version, segments=segments, inactive=inactive, checkpoints=tuple(checkpoints))


@dataclass(frozen=True)
class Restored:
    version: Version
    steps_left: int


def rollback(folder: Folder, runtime: Runtime) -> Restored:
    folder.require_ladder()
    with writing(folder) as writer, runtime.threads.confined():
        versions = writer.manifest.versions
        if len(versions) < 2:
            raise DataError(
                f"There is no earlier version of {folder.path} to go back to. A ladder keeps the last "
                f"{limits.UNDO_STEPS}, and its first build cannot be undone."
            )
        changed_from = NEVER
        with contextlib.suppress(StoreError):  # Rolling back is one way out of a damaged version.
            changed_from = folder.reader(versions[0]).version.changed_from
        view = LadderView(folder.reader(versions[1]))
        derived = derive(view, runtime, stale_snapshots(view, writer.intact(), changed_from), writer.stage)
        writer.commit([writer.store_version(derived.version), *versions[2:]], published_names(view))
        return Restored(derived.version, len(versions) - 2)
