"""Rating a version: its checkpoints, and the files that it publishes."""

import contextlib
import datetime as dt
import io
import itertools
from collections.abc import Callable, Collection, Generator, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from laddermill.base.arrays import to_table
from laddermill.base.disk import Parts
from laddermill.base.workers import Runtime
from laddermill.io.tables import write_csv
from laddermill.jobs.by_pools import ByPools, Stop, pool_groups
from laddermill.queries.board import Board, board_of, earlier_days
from laddermill.queries.standings import Ranked, ranked_players, snapshot
from laddermill.replay.checkpoints import plan_checkpoints
from laddermill.replay.states_at import StatesAt
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Checkpoint, Version
from laddermill.store.folder import LEADERBOARD, REJECTED, SNAPSHOTS
from laddermill.store.parquet import Encoded, encode, whole_file

Stage = Callable[[str, Parts], None]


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

    def publish(name: str, pieces: list[Encoded]) -> None:
        assert stage
        stage(name, whole_file(pieces, {"laddermill.version": str(version.number)}))

    def save(stop: Stop) -> Checkpoint | None:
        time, states, pieces = stop
        if stage and time in snapshot_at:
            name, day = snapshot_at[time]
            if pieces:
                publish(name, [replace(piece, data=[data.collect()]) for piece, data in pieces])
            elif time == end:
                publish(name, [encode(boards[0].snapshot())])
            elif states is not None:
                publish(name, [encode(snapshot(view, states, day, codes_pools=True))])
        if states is None or time not in wanted:
            return None
        return Checkpoint(view.reader.blobs.put("checkpoint", to_table(states)), time, wanted[time])

    def with_boards(stops: Iterable[Stop]) -> Iterator[Stop]:
        """This thread makes the leaderboard, while the others do the rest."""
        for time, states, pieces in stops:
            if states is not None and (day := earlier_at.get(time)):
                earlier[day] = runtime.threads.executor.submit(ranked_players, view, states, day)
            if states is not None and time == end:
                boards.append(board_of(view, states, version.as_of, lambda day: earlier[day].result()))
            yield Stop(time, states, pieces)
        if stage:
            publish(LEADERBOARD, [encode(boards[0].leaderboard())])

    replay: ByPools | StatesAt
    running: Generator[Any, None, None]
    if groups := pool_groups(view, times, runtime):
        days = {time: day for time, (_, day) in snapshot_at.items() if time != end}
        replay = ByPools(view, times, runtime, groups, days, {*wanted, *earlier_at, end})
        running = iter(replay)
        stops: Iterator[Stop] = running
    else:
        replay = StatesAt(view, times, runtime)
        running = iter(replay)
        stops = itertools.starmap(Stop, zip(times, running, strict=True))
    # After an error or Ctrl-C, the replay must not go on once the ladder's lock is gone.
    with contextlib.closing(running):
        taken = list(filter(None, runtime.threads.map(save, with_boards(stops))))
    checkpoints = sorted([*checkpoints, *taken], key=lambda checkpoint: checkpoint.time)
    (board,) = boards
    players = view.index.count_persons(board.states["listed"])
    if stage and version.rejected:
        buffer = io.BytesIO()
        write_csv([view.reader.blobs.get(version.rejected)], buffer)
        stage(REJECTED, [buffer.getvalue()])
    version = msgspec.structs.replace(version, players=players, checkpoints=tuple(checkpoints))
    return Derived(version, board, replay.replayed)
