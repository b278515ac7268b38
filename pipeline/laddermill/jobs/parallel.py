"""A replay whose states are handed to workers. If it is long, the workers also share it out by pools.

Pools are replayed in windows of a few stops. One window's files are written while the next is replayed, and a
worker that dies loses one window. States travel through the spool.
"""

import contextlib
import dataclasses
import functools
import pickle
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.spool import Spool, SpooledBytes, shared_spool
from laddermill.base.workers import Runtime, running_ahead
from laddermill.rating.state import States
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView, StatesAt
from laddermill.store.blobs import DiskBlobStore

# If one group has more of the players than this, one replay that feeds all threads is faster.
_LARGEST_SHARE = 0.7
# Windows that wait on disk can be so many times as long as those that wait in memory.
_WINDOWS_ON_DISK = 2


class SharedView:
    """A view for tasks. Another process builds it again from the store, once for all its tasks."""

    def __init__(self, view: LadderView) -> None:
        self.view = view

    @functools.cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.view.reader, self.view.schedule))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuilt, (self._pickled,)


@functools.lru_cache(1)
def _rebuilt(pickled: bytes) -> SharedView:
    reader, schedule = pickle.loads(pickled)
    return SharedView(LadderView(reader, schedule=schedule))


@dataclass(frozen=True)
class SpooledStates:
    """The states at one time. The players' are whole, or in a part for each group of pools."""

    parts: Sequence[SpooledBytes]
    pools: np.ndarray
    # The numbers of each group's players. Empty if the states are whole.
    groups: Sequence[SpooledBytes] = ()

    def load(self, view: LadderView) -> States:
        kind, _ = view.pool_rules.state_types
        if not self.groups:
            return States(self.parts[0].load().view(kind), self.pools)
        states = np.zeros(len(view.index), kind)
        for group, part in zip(self.groups, self.parts, strict=True):
            players = group.load().view(np.intp)
            _rows_of_bytes(states)[players] = part.load().reshape(len(players), -1)
        return States(states, self.pools.copy())

    def discard(self) -> None:
        for part in self.parts:
            part.discard()


class _Window(NamedTuple):
    after: int
    times: Sequence[int]


class _Played(NamedTuple):
    """One group's states in one window."""

    at_stops: list[SpooledStates]
    # The last of them again, since the next window may outlast that stop's files.
    last: SpooledStates
    replayed: int


class SharedReplay:
    """A replay to each of `times`, with the workers and the spool for the tasks that use its states."""

    def __init__(self, view: LadderView, times: Sequence[int], runtime: Runtime) -> None:
        self._times, self._runtime = times, runtime
        start, blobs = view.reader.checkpoint_by(times[0]), view.reader.blobs
        matches = view.reader.count(start.time, times[-1]) if start else view.reader.count(until=times[-1])
        self._is_long = matches > runtime.sizes.working_rows
        scratch = blobs.scratch if isinstance(blobs, DiskBlobStore) else None
        # A short replay is over before a cluster's workers would have loaded the ladder.
        self.workers = runtime.workers if self._is_long and scratch else runtime.threads
        self.shared, self.spool = SharedView(view), shared_spool(scratch, self.workers)
        self.replayed = 0

    def stops(self) -> Generator[tuple[int, SpooledStates], None, None]:
        view = self.shared.view
        # Two threads are as busy with one replay and its snapshots, and then decode each match only once.
        if self._is_long and self.workers.spare > 1 and (groups := _pool_groups(view, self.workers.count)):
            yield from self._by_pools(groups)
            return
        replay = StatesAt(view, self._times, self._runtime)
        with contextlib.closing(iter(replay)) as running:
            for time, states in zip(self._times, running, strict=True):
                yield time, SpooledStates([self.spool.put_bytes(states.players)], states.pools)
        self.replayed = replay.replayed

    def _windows(self, after: int, bytes_per_stop: int) -> list[_Window]:
        window_bytes = self._runtime.sizes.window_bytes * (_WINDOWS_ON_DISK if self.spool.is_full else 1)
        size, windows = max(1, window_bytes // bytes_per_stop), []
        for start in range(0, len(self._times), size):
            windows.append(_Window(after, self._times[start : start + size]))
            after = windows[-1].times[-1]
        return windows

    def _by_pools(self, members: list[np.ndarray]) -> Iterator[tuple[int, SpooledStates]]:
        view, spool = self.shared.view, self.spool
        (first, first_pools), after = view.resume(self._times[0])
        windows, is_over = self._windows(after, first.nbytes), threading.Event()
        groups = [spool.put_bytes(players) for players in members]
        group_of_pool = np.zeros(len(first_pools), int)
        for number, players in enumerate(members):
            group_of_pool[view.index.pool[players]] = number

        def played(players: np.ndarray, group: SpooledBytes) -> Iterator[_Played]:
            start = SpooledStates(
                [spool.put_bytes(_rows_of_bytes(first).take(players, axis=0))], first_pools, [group]
            )
            for window in windows:
                task = functools.partial(replay_pools, self.shared, spool, window)
                result = self.workers.call(task, start, is_over)
                start.discard()
                start = result.last
                yield result

        with contextlib.ExitStack() as stack:
            total = view.reader.count(after, self._times[-1])
            advance = stack.enter_context(self._runtime.stage("Rating", total, "matches"))
            # No group waits for another, or for the files to be written, unless it is two windows ahead.
            chains = [stack.enter_context(running_ahead(each)) for each in map(played, members, groups)]
            stack.callback(is_over.set)
            for window, *results in zip(windows, *chains, strict=True):
                replayed = sum(result.replayed for result in results)
                self.replayed += replayed
                advance(replayed)
                for time, *parts in zip(window.times, *(result.at_stops for result in results), strict=True):
                    pools = np.stack([part.pools for part in parts])[
                        group_of_pool, np.arange(len(first_pools))
                    ]
                    yield time, SpooledStates([part.parts[0] for part in parts], pools, groups)


def _pool_groups(view: LadderView, count: int) -> list[np.ndarray]:
    """The players of up to `count` groups of whole pools. There are none if they would be too uneven."""
    index, families = view.index, view.pool_rules.families
    order, family_of_player = to_numpy(pc.sort_indices(index.pools)), families[index.pool]
    shares = np.bincount(family_of_player, minlength=len(order))[order] / len(index)
    group_of_family = np.empty(len(order), int)
    group_of_family[order] = (np.cumsum(shares) - shares / 2) * count
    group_of_player = group_of_family[family_of_player]
    sizes = np.bincount(group_of_player)
    if sizes.max() > _LARGEST_SHARE * len(index):
        return []
    return [np.flatnonzero(group_of_player == group) for group in np.flatnonzero(sizes)]


def _rows_of_bytes(states: np.ndarray) -> np.ndarray:
    # NumPy copies records field by field.
    return states.view(np.uint8).reshape(len(states), -1)


def replay_pools(shared: SharedView, spool: Spool, window: _Window, start: SpooledStates) -> _Played:
    """A task for threads or a cluster: replay one window for one group of pools."""
    view, players = shared.view, start.groups[0].load().view(np.intp)
    states, only = start.load(view), np.zeros(len(view.index), bool)
    only[players] = True
    replay_input = dataclasses.replace(view.replay_input, only=only)
    cursor, at_stops = Cursor(replay_input, states, window.after, window.times[-1]), []

    def spooled() -> SpooledStates:
        own = _rows_of_bytes(cursor.states).take(players, axis=0)
        return SpooledStates([spool.put_bytes(own)], cursor.pools.copy(), start.groups)

    for time in window.times:
        cursor.skip_to(time)
        at_stops.append(spooled())
    return _Played(at_stops, spooled(), cursor.replayed)
