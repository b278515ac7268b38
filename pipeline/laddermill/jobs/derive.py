"""Rating a version: its checkpoints, and the files that it publishes."""

import datetime as dt
import io
from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laddermill.analysis.standings import only_ranked, snapshot
from laddermill.analysis.sweep import Sweep
from laddermill.analysis.timeline import Timeline
from laddermill.arrays import to_table
from laddermill.limits import Sizes
from laddermill.periods import NEVER
from laddermill.store.catalog import Checkpoint
from laddermill.store.folder import LEADERBOARD, REJECTED, SNAPSHOTS
from laddermill.tables import write_csv
from laddermill.workshop import Workshop

_MOSTLY_CONSTANT = ("as_of", "pool", "disconnects", "bombs")

Stage = Callable[[str, bytes | memoryview], None]


@dataclass(frozen=True)
class Derived:
    standings: pa.Table  # Of everyone, on the as-of day.
    replayed: int


def snapshot_names(timeline: Timeline) -> dict[str, dt.date]:
    return {f"{SNAPSHOTS}/{day}.parquet": day for day in timeline.snapshot_days()}


def published_names(timeline: Timeline) -> list[str]:
    return [
        *snapshot_names(timeline),
        LEADERBOARD,
        *([REJECTED] if timeline.archive.version.rejected else []),
    ]


def stale_snapshots(timeline: Timeline, intact: Collection[str], changed_from: int) -> dict[str, dt.date]:
    end_of = timeline.calendar.end_of
    return {
        name: day
        for name, day in snapshot_names(timeline).items()
        if name not in intact or end_of(day) >= changed_from
    }


def derive(timeline: Timeline, shop: Workshop, snapshots: dict[str, dt.date], stage: Stage | None) -> Derived:
    """Replay what is needed, stage these snapshots and the rest, and amend the version to match."""
    version, end_of = timeline.archive.version, timeline.calendar.end_of
    end = end_of(version.as_of)
    snapshot_at = {end_of(day): (name, day) for name, day in snapshots.items()}
    kept, wanted = _plan_checkpoints(timeline, end, shop.sizes)
    times = sorted({*snapshot_at, *wanted, end})
    last: list[pa.Table] = []

    def handle(stop: tuple[int, np.ndarray]) -> Checkpoint | None:
        time, states = stop
        if stage and time in snapshot_at:
            name, day = snapshot_at[time]
            stage(name, encode(snapshot(timeline, states, day), version.number))
        if time == end:
            last.append(snapshot(timeline, states, version.as_of))
            if stage:
                stage(LEADERBOARD, encode(only_ranked(last[0]), version.number))
            timeline.amend(players=timeline.cast.count_persons(states["listed"]))
        if time in wanted:
            return Checkpoint(timeline.archive.vault.put("checkpoint", to_table(states)), time, wanted[time])
        return None

    sweep = Sweep(timeline, times, shop)
    kept += filter(None, shop.threads.map(handle, zip(times, sweep, strict=True)))
    timeline.amend(checkpoints=tuple(sorted(kept, key=lambda checkpoint: checkpoint.time)))
    if stage and version.rejected:
        buffer = io.BytesIO()
        write_csv([timeline.archive.vault.get(version.rejected)], buffer)
        stage(REJECTED, buffer.getvalue())
    return Derived(last[0], sweep.replayed)


def _plan_checkpoints(timeline: Timeline, end: int, sizes: Sizes) -> tuple[list[Checkpoint], dict[int, bool]]:
    """The checkpoints to keep, and the times of those to take, with whether each is the head."""
    version = timeline.archive.version
    head = min(end, version.segments[-1].extent.last_time if version.segments else NEVER + 1)
    kept = [
        checkpoint for checkpoint in version.checkpoints if not checkpoint.is_head or checkpoint.time == head
    ]
    latest = max((checkpoint.time for checkpoint in kept if not checkpoint.is_head), default=NEVER)
    wanted, since = {}, 0
    for segment in timeline.archive.segments(latest, head):
        since += segment.extent.count
        if (
            since >= sizes.checkpoint_matches_per_player * len(timeline.cast)
            and segment.extent.last_time < head
        ):
            wanted[segment.extent.last_time], since = False, 0
    if all(checkpoint.time != head for checkpoint in kept):
        wanted[head] = True
    return kept, wanted


def encode(standings: pa.Table, version: int) -> memoryview:
    """Writing snapshots is most of a rebuild, so each column gets only the encoding that pays for itself."""
    buffer = pa.BufferOutputStream()
    pq.write_table(
        standings.replace_schema_metadata({"laddermill.version": str(version)}),
        buffer,
        use_dictionary=["games", "wins", "draws", "losses"],
        compression={
            name: "snappy" if name in _MOSTLY_CONSTANT else "none" for name in standings.column_names
        },
        write_statistics=["as_of"],
        write_batch_size=1 << 16,
    )
    return memoryview(buffer.getvalue())
