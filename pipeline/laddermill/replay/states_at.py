"""One pass over a ladder that hands out the states at many times. Pools are replayed side by side."""

import functools
import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.replay.cursor import Cursor
from laddermill.replay.input import ReplayInput
from laddermill.replay.view import LadderView
from laddermill.runtime.workers import Advance, Runtime


class StatesAt:
    """Yields a copy of the states, which is only to be read, for each of `times`. They rise."""

    def __init__(self, view: LadderView, times: Sequence[int], runtime: Runtime) -> None:
        self._view, self._times, self._runtime = view, times, runtime
        self.replayed = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        view, runtime = self._view, self._runtime
        if not self._times:
            return
        states, time = view.resume(self._times[0])
        total = sum(segment.extent.count for segment in view.reader.segments(time, self._times[-1]))
        groups = min(runtime.workers.count, len(view.index.pools))
        with runtime.stage("Rating", total, "matches") as advance:
            if runtime.workers.remote or (groups > 1 and total > runtime.sizes.working_rows):
                yield from self._in_groups(states, time, groups, advance)
                return
            cursor = Cursor(view.replay_input, states, time, self._times[-1], advance)
            copy = None
            for stop in self._times:
                # A night has several stops with no match between them.
                if copy is None or cursor.would_change_by(stop):
                    copy = copy_of(cursor.skip_to(stop))
                yield copy
                self.replayed = cursor.replayed

    def _in_groups(self, states: np.ndarray, time: int, count: int, advance: Advance) -> Iterator[np.ndarray]:
        replay_input, workers = self._view.replay_input, self._runtime.workers
        group_of_player = _deal_pools(self._view.index.pool, count)
        members = [np.flatnonzero(group_of_player == group) for group in range(count)]
        window = max(1, self._runtime.sizes.window_bytes // max(states.nbytes, 1))
        for start in range(0, len(self._times), window):
            stops = self._times[start : start + window]
            task = functools.partial(replay_group, replay_input, time, stops)
            results = list(workers.map(task, [(players, states.take(players)) for players in members]))
            for stop in range(len(stops)):
                states = np.empty_like(states)
                for players, (copies, _) in zip(members, results, strict=True):
                    states.put(players, copies[stop])
                yield states
            time, replayed = stops[-1], sum(replayed for _, replayed in results)
            self.replayed += replayed
            advance(replayed)


def copy_of(states: np.ndarray) -> np.ndarray:
    # As bytes, since NumPy copies records field by field.
    return states.view(np.uint8).copy().view(states.dtype)


def replay_group(
    replay_input: ReplayInput, time: int, stops: Sequence[int], group: tuple[np.ndarray, np.ndarray]
) -> tuple[list[np.ndarray], int]:
    """Play the pools of some players from their states at `time`. This is a task for threads or a cluster."""
    players, own_states = group
    states = np.zeros(replay_input.players, own_states.dtype)
    states.put(players, own_states)
    only = np.zeros(replay_input.players, bool)
    only[players] = True
    cursor = Cursor(replace(replay_input, only=only), states, time, stops[-1])
    return [cursor.skip_to(stop).take(players) for stop in stops], cursor.replayed


def _deal_pools(pool_of_player: np.ndarray, groups: int) -> np.ndarray:
    """Each player's group. The largest pools are dealt first, each to the group with the fewest players."""
    sizes = np.bincount(pool_of_player)
    group_of_pool = np.zeros(len(sizes), int)
    loads = [(0, group) for group in range(groups)]
    for pool in np.argsort(-sizes):
        load, group_of_pool[pool] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[pool]), int(group_of_pool[pool])))
    return np.asarray(group_of_pool[pool_of_player])
