"""Rating a version: its checkpoints, and the files that it publishes."""

import datetime as dt
import io
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laddermill.queries.board import Board, board_of, earlier_days
from laddermill.queries.standings import Ranked, ranked_players, snapshot
from laddermill.replay.checkpoints import plan_checkpoints
from laddermill.replay.states_at import StatesAt
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import to_table
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Checkpoint, Version
from laddermill.store.folder import LEADERBOARD, REJECTED, SNAPSHOTS
from laddermill.tables import write_csv

_MOSTLY_CONSTANT = ("as_of", "pool", "disconnects", "bombs")

Stage = Callable[[str, bytes | memoryview], None]


@dataclass(frozen=True)
class Derived:
    version: Version  # With its checkpoints and its number of players.
    board: Board  # Of the as-of day.
    replayed: int


def snapshot_names(view: LadderView) -> dict[str, dt.date]:
    return {f"{SNAPSHOTS}/{day}.parquet": day for day in view.snapshot_days()}


def published_names(view: LadderView) -> list[str]:
    return [
        *snapshot_names(view),
        LEADERBOARD,
        *([REJECTED] if view.reader.version.rejected else []),
    ]


def stale_snapshots(view: LadderView, intact: Collection[str], changed_from: int) -> dict[str, dt.date]:
    end_of = view.calendar.end_of
    return {
        name: day
        for name, day in snapshot_names(view).items()
        if name not in intact or end_of(day) >= changed_from
    }


def derive(view: LadderView, runtime: Runtime, snapshots: dict[str, dt.date], stage: Stage | None) -> Derived:
    """Replay what is needed, and stage these snapshots, the leaderboard and the rejected rows."""
    version, end_of = view.reader.version, view.calendar.end_of
    end = end_of(version.as_of)
    snapshot_at = {end_of(day): (name, day) for name, day in snapshots.items()}
    earlier_at = {end_of(day): day for day in earlier_days(view, version.as_of)}
    checkpoints, wanted = plan_checkpoints(view, end, min(earlier_at, default=end), runtime.sizes)
    times = sorted({*snapshot_at, *wanted, *earlier_at, end})
    earlier: dict[dt.date, Future[Ranked]] = {}
    boards: list[Board] = []

    def save(stop: tuple[int, np.ndarray]) -> Checkpoint | None:
        time, states = stop
        if stage and time in snapshot_at:
            name, day = snapshot_at[time]
            stage(
                name,
                encode(boards[0].snapshot() if time == end else snapshot(view, states, day), version.number),
            )
        if time not in wanted:
            return None
        return Checkpoint(view.reader.blobs.put("checkpoint", to_table(states)), time, wanted[time])

    def stops() -> Iterator[tuple[int, np.ndarray]]:
        """This thread makes the leaderboard, while the others do the rest."""
        for time, states in zip(times, replay, strict=True):
            if day := earlier_at.get(time):
                earlier[day] = runtime.threads.executor.submit(ranked_players, view, states, day)
            if time == end:
                boards.append(board_of(view, states, version.as_of, lambda day: earlier[day].result()))
            yield time, states
        if stage:
            stage(LEADERBOARD, encode(boards[0].leaderboard(), version.number))

    replay = StatesAt(view, times, runtime)
    taken = filter(None, runtime.threads.map(save, stops()))
    checkpoints = sorted([*checkpoints, *taken], key=lambda checkpoint: checkpoint.time)
    (board,) = boards
    players = view.index.count_persons(board.states["listed"])
    if stage and version.rejected:
        buffer = io.BytesIO()
        write_csv([view.reader.blobs.get(version.rejected)], buffer)
        stage(REJECTED, buffer.getvalue())
    version = msgspec.structs.replace(version, players=players, checkpoints=tuple(checkpoints))
    return Derived(version, board, replay.replayed)


def encode(standings: pa.Table, version: int) -> memoryview:
    """Writing snapshots is most of a rebuild, so each column gets only the encoding that pays for itself."""
    # Room for the worst case. A buffer that grew as it was filled would be copied again and again.
    buffer = pa.allocate_buffer(standings.nbytes * 5 // 4 + (1 << 16))
    sink = pa.FixedSizeBufferWriter(buffer)
    pq.write_table(
        standings.replace_schema_metadata({"laddermill.version": str(version)}),
        sink,
        use_dictionary=["games", "wins", "draws", "losses", "tier"],
        compression={
            name: "snappy" if name in _MOSTLY_CONSTANT else "none" for name in standings.column_names
        },
        write_statistics=["as_of"],
        write_batch_size=1 << 16,
    )
    return memoryview(buffer)[: sink.tell()]
