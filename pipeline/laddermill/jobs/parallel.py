"""A long replay shared out by pools. Each worker also encodes its pools' rows of the snapshots.

The work goes in windows of a few stops. The caller joins and writes one window's files while the workers are
at the next, and a worker that dies loses one window. States and rows travel through the spool.
"""

import contextlib
import dataclasses
import datetime as dt
import functools
import pickle
import threading
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.spool import Spool, SpooledBytes
from laddermill.base.workers import Runtime, running_ahead
from laddermill.queries.standings import snapshot
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView
from laddermill.store.blobs import DiskBlobStore
from laddermill.store.parquet import Encoded, encode

# If one group has more of the players than this, one replay that feeds all threads is faster.
_LARGEST_SHARE = 0.7
# A cluster's windows wait on disk, so they can be longer than those that wait in memory.
_REMOTE_WINDOWS = 2


class Stop(NamedTuple):
    time: int
    # Everyone's, if they were asked for.
    states: np.ndarray | None
    # The snapshot's pieces, if the workers have made them.
    pieces: Sequence[tuple[Encoded, SpooledBytes]] = ()


@dataclass(frozen=True)
class _Window:
    after: int
    times: Sequence[int]
    snapshot_at: Mapping[int, dt.date]
    states_at: Collection[int]


class _Played(NamedTuple):
    states: dict[int, SpooledBytes]
    pieces: dict[int, tuple[Encoded, SpooledBytes]]
    replayed: int


def pool_groups(view: LadderView, times: Sequence[int], runtime: Runtime) -> list[list[str]]:
    """The pools of each worker, in a snapshot's order. There are none if sharing them out would not pay."""
    workers, index, start = runtime.workers, view.index, view.reader.checkpoint_by(times[0])
    matches = view.reader.count(start.time, times[-1]) if start else view.reader.count(until=times[-1])
    # Two threads are as busy with one replay and its snapshots, and then decode each match only once.
    if matches <= runtime.sizes.working_rows or not (workers.remote or workers.count > 2):
        return []
    order = to_numpy(pc.sort_indices(index.pools))
    shares = np.bincount(index.pool, minlength=len(order))[order] / len(index)
    order, shares = order[shares > 0], shares[shares > 0]
    groups = ((np.cumsum(shares) - shares / 2) * workers.count).astype(int)
    if np.bincount(groups, shares).max() > _LARGEST_SHARE:
        return []
    return [index.pools.take(order[groups == group]).to_pylist() for group in np.unique(groups)]


class ByPools:
    """Yields a stop for each of `times`, with the snapshots and the states that are asked for."""

    def __init__(
        self,
        view: LadderView,
        times: Sequence[int],
        runtime: Runtime,
        groups: list[list[str]],
        snapshot_at: Mapping[int, dt.date],
        states_at: Collection[int],
    ) -> None:
        self._view, self._runtime, self._groups = view, runtime, groups
        self._times, self._snapshot_at, self._states_at = times, snapshot_at, states_at
        self.replayed = 0

    def __iter__(self) -> Generator[Stop, None, None]:
        view, runtime, blobs = self._view, self._runtime, self._view.reader.blobs
        scratch = blobs.scratch if runtime.workers.remote and isinstance(blobs, DiskBlobStore) else None
        spool = Spool(scratch)
        sent = pickle.dumps((view.reader, view.schedule)) if runtime.workers.remote else view
        first, after = view.resume(self._times[0])
        members = [_players_of(view, pools) for pools in self._groups]
        size = max(1, runtime.sizes.window_bytes * (_REMOTE_WINDOWS if scratch else 1) // first.nbytes)
        windows, is_over = [], threading.Event()
        for start in range(0, len(self._times), size):
            times = self._times[start : start + size]
            windows.append(_Window(after, times, self._snapshot_at, {*self._states_at, times[-1]}))
            after = times[-1]

        def played(pools: list[str], players: np.ndarray) -> Iterator[_Played]:
            states = _spooled(first, players, spool)
            for window in windows:
                task = functools.partial(replay_pools, sent, spool, pools, window)
                result = runtime.workers.call(task, states, is_over)
                states = result.states[window.times[-1]]
                yield result

        def joined(results: Sequence[_Played], time: int) -> np.ndarray:
            states = np.empty_like(first)
            for players, result in zip(members, results, strict=True):
                _put(states, players, result.states[time])
            return states

        with contextlib.ExitStack() as stack:
            total = view.reader.count(windows[0].after, after)
            advance = stack.enter_context(runtime.stage("Rating", total, "matches"))
            # No group waits for another, or for the files to be written, unless it is two windows ahead.
            chains = [stack.enter_context(running_ahead(each)) for each in map(played, self._groups, members)]
            stack.callback(is_over.set)
            spent: list[SpooledBytes] = []
            for window, *results in zip(windows, *chains, strict=True):
                for spooled in spent:
                    spooled.discard()
                spent = [spooled for result in results for spooled in result.states.values()]
                self.replayed += sum(result.replayed for result in results)
                advance(sum(result.replayed for result in results))
                for time in window.times:
                    states = joined(results, time) if time in self._states_at else None
                    yield Stop(time, states, [each.pieces[time] for each in results if time in each.pieces])


def _players_of(view: LadderView, pools: list[str]) -> np.ndarray:
    return np.flatnonzero(to_numpy(pc.is_in(view.index.pools, pa.array(pools)))[view.index.pool])


def _spooled(states: np.ndarray, players: np.ndarray, spool: Spool) -> SpooledBytes:
    return spool.put_bytes([_rows_of_bytes(states).take(players, axis=0).ravel().data])


def _put(states: np.ndarray, players: np.ndarray, spooled: SpooledBytes) -> None:
    _rows_of_bytes(states)[players] = np.frombuffer(spooled.load(), np.uint8).reshape(len(players), -1)


def _rows_of_bytes(states: np.ndarray) -> np.ndarray:
    # NumPy copies records field by field.
    return states.view(np.uint8).reshape(len(states), -1)


@functools.lru_cache(1)
def _received(pickled: bytes) -> LadderView:
    """A cluster's worker builds the view from the store, once for all its tasks."""
    reader, schedule = pickle.loads(pickled)
    return LadderView(reader, schedule=schedule)


def replay_pools(
    sent: LadderView | bytes, spool: Spool, pools: list[str], window: _Window, start: SpooledBytes
) -> _Played:
    """This is a task for threads or a cluster."""
    view = _received(sent) if isinstance(sent, bytes) else sent
    players, kind = _players_of(view, pools), view.replay_input.state_type
    # Everyone else stays unlisted, and so is in no snapshot.
    states, only = np.zeros(len(view.index), kind), np.zeros(len(view.index), bool)
    _put(states, players, start)
    only[players] = True
    replay_input = dataclasses.replace(view.replay_input, only=only)
    cursor, saved, pieces = Cursor(replay_input, states, window.after, window.times[-1]), {}, {}
    for time in window.times:
        cursor.skip_to(time)
        if time in window.states_at:
            saved[time] = _spooled(states, players, spool)
        if day := window.snapshot_at.get(time):
            piece = encode(snapshot(view, states, day, codes_pools=True))
            pieces[time] = dataclasses.replace(piece, data=[]), spool.put_bytes(piece.data)
    return _Played(saved, pieces, cursor.replayed)
