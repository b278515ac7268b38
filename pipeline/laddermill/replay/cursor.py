"""A replay in progress, which can stop at any time and go on from there."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from laddermill.base.workers import Advance, ignore, read_ahead
from laddermill.model.calendar import NEVER
from laddermill.model.matches import UNPLAYED, WATCHED, Matches
from laddermill.rating.rules import Rules
from laddermill.replay.input import ReplayInput

_SEGMENTS_WORTH_A_THREAD = 2
# Picks the matches of a batch that the caller wants events for.
Watch = Callable[[Matches], np.ndarray]


def every_match(matches: Matches) -> np.ndarray:
    return np.ones(len(matches), bool)


class Cursor:
    """Owns `states`, which are those at `time`, and moves them forward, never past `horizon`."""

    def __init__(
        self,
        replay_input: ReplayInput,
        states: np.ndarray,
        time: int,
        horizon: int,
        advance: Advance = ignore,
    ) -> None:
        self.states, self.time = states, time
        self.replayed = 0
        self._input, self._advance = replay_input, advance
        self._batches = replay_input.batches(time, horizon)
        if len(replay_input.reader.segments(time, horizon)) > _SEGMENTS_WORTH_A_THREAD:
            self._batches = read_ahead(self._batches)
        self._current = next(self._batches, None)
        if len(replay_input.pool_rules.starts) > 1:
            self._start_newcomers(time)

    def _start_newcomers(self, time: int) -> None:
        """Whoever has yet to play starts by the rules of this time."""
        waiting = np.flatnonzero(~self.states["listed"])
        self.states.put(waiting, self._input.first_states(time).take(waiting))

    def _due(self, until: int) -> Iterator[Matches]:
        """No pool's rules change within a batch."""
        for start in self._input.pool_rules.starts:
            if self.time < start <= until:
                yield from self._batches_to(start - 1)
                self._start_newcomers(start)
        yield from self._batches_to(until)
        self.time = until

    def _batches_to(self, until: int) -> Iterator[Matches]:
        while self._current is not None and self._current.time[0] <= until:
            due = self._current.between(NEVER, until)
            self._current = self._current.slice(len(due), len(self._current)) or next(self._batches, None)
            yield due

    def _play(self, matches: Matches, with_events: bool = False) -> np.ndarray:
        self.replayed += int(np.count_nonzero(matches.arrival >= 0))
        self._advance(len(matches))
        return self._input.play(self.states, matches, with_events)

    def would_change_by(self, until: int) -> bool:
        is_due = self._current is not None and self._current.time[0] <= until
        return is_due or any(self.time < start <= until for start in self._input.pool_rules.starts)

    def skip_to(self, until: int) -> np.ndarray:
        for matches in self._due(until):
            self._play(matches)
        return self.states

    def events_to(self, until: int, watch: Watch = every_match) -> Iterator[tuple[Matches, np.ndarray]]:
        """Play on, yielding the watched matches with an event for each of their seats."""
        for matches in self._due(until):
            watched = watch(matches)
            events = self._play(
                replace(matches, flags=matches.flags | watched * np.uint8(WATCHED)), with_events=True
            )
            if watched.all():
                yield matches, events
            elif watched.any():
                rows = np.flatnonzero(watched)
                yield matches.take(rows), events[matches.seats_of(rows)]

    def parts_to(self, until: int, watch: Watch = every_match) -> Iterator[tuple[Rules, Matches, np.ndarray]]:
        """The same, parted by the rules that they were played by. Only each pool's own order is kept."""
        for matches, events in self.events_to(until, watch):
            for part in self._input.pool_rules.parts(matches):
                yield part.rules, part.matches, events[part.seats]

    def look_ahead(self, fixtures: Matches) -> Iterator[tuple[Rules, Matches, np.ndarray]]:
        """Like `parts_to`, for sorted matches to come, in place of the ladder's own. None is rated."""
        flags, left = fixtures.flags | np.uint8(UNPLAYED), np.zeros_like(fixtures.left)
        self._current, self._batches = replace(fixtures, flags=flags, left=left), iter(())
        return self.parts_to(max(self.time, int(fixtures.time[-1])))
