"""One pass over a ladder that hands out the states at many times. Pools are replayed side by side."""

import functools
import heapq
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from laddermill.analysis.script import Cursor, Script
from laddermill.analysis.timeline import Timeline
from laddermill.workshop import Advance, Workshop


class Sweep:
    """Yields a fresh copy of the states for each of `times`, which rise."""

    def __init__(self, timeline: Timeline, times: Sequence[int], shop: Workshop) -> None:
        self._timeline, self._times, self._shop = timeline, times, shop
        self.replayed = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        timeline, shop = self._timeline, self._shop
        if not self._times:
            return
        states, time = timeline.resume(self._times[0])
        total = sum(segment.extent.count for segment in timeline.archive.segments(time, self._times[-1]))
        lanes = min(shop.workers.count, len(timeline.cast.pools))
        with shop.stage("Rating", total, "matches") as advance:
            if shop.workers.remote or (lanes > 1 and total > shop.sizes.working_rows):
                yield from self._in_lanes(states, time, lanes, advance)
                return
            cursor = Cursor(timeline.script, states, time, self._times[-1], advance)
            for stop in self._times:
                yield copy_of(cursor.skip_to(stop))
                self.replayed = cursor.replayed

    def _in_lanes(self, states: np.ndarray, time: int, count: int, advance: Advance) -> Iterator[np.ndarray]:
        script, workers = self._timeline.script, self._shop.workers
        lane_of_player = _deal_pools(self._timeline.cast.pool, count)
        members = [np.flatnonzero(lane_of_player == lane) for lane in range(count)]
        window = max(1, self._shop.sizes.window_bytes // max(states.nbytes, 1))
        for start in range(0, len(self._times), window):
            stops = self._times[start : start + window]
            task = functools.partial(replay_lane, script, time, stops)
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


def replay_lane(
    script: Script, time: int, stops: Sequence[int], lane: tuple[np.ndarray, np.ndarray]
) -> tuple[list[np.ndarray], int]:
    """Play the pools of some players from their states at `time`. This is a task for threads or a cluster."""
    players, own_states = lane
    states = np.zeros(script.players, own_states.dtype)
    states.put(players, own_states)
    left_out = np.ones(script.players, bool)
    left_out[players] = False if script.left_out is None else script.left_out[players]
    cursor = Cursor(replace(script, left_out=left_out), states, time, stops[-1])
    return [cursor.skip_to(stop).take(players) for stop in stops], cursor.replayed


def _deal_pools(pool_of_player: np.ndarray, lanes: int) -> np.ndarray:
    """Each player's lane. The largest pools are dealt first, each to the lane with the fewest players."""
    sizes = np.bincount(pool_of_player)
    lane_of_pool = np.zeros(len(sizes), int)
    loads = [(0, lane) for lane in range(lanes)]
    for pool in np.argsort(-sizes):
        load, lane_of_pool[pool] = loads[0]
        heapq.heapreplace(loads, (load + int(sizes[pool]), int(lane_of_pool[pool])))
    return np.asarray(lane_of_pool[pool_of_player])
