"""A ladder's matches as the replay meets them, and a cursor that plays them up to any time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from laddermill.arrays import run_starts
from laddermill.matches import SELF_PLAY, SET_RATING, WATCHED, Matches
from laddermill.rating.loop import replay
from laddermill.rating.rules import Rules
from laddermill.rating.state import NEVER, STATE
from laddermill.store.archive import Archive
from laddermill.workshop import Advance, ignore

# Picks the matches of a batch that the caller wants events for.
Watch = Callable[[Matches], np.ndarray]


def every_match(matches: Matches) -> np.ndarray:
    return np.ones(len(matches), bool)


@dataclass(frozen=True)
class Script:
    """All that a replay needs, with no names in it. Its batches number players as the cast does."""

    archive: Archive
    rules: Rules
    players: int
    player_of_code: np.ndarray | None
    has_merged_players: bool
    # For each player, whether their matches are left out: they are banned, or in another task's pools.
    left_out: np.ndarray | None
    starts: np.ndarray
    corrections: np.ndarray
    season_starts: np.ndarray

    def first_states(self) -> np.ndarray:
        rules, starts = self.rules, self.starts
        newcomer = np.zeros(1, STATE)
        newcomer["rating"] = newcomer["peak"] = rules.centre
        newcomer["deviation"], newcomer["volatility"] = rules.deviation, rules.volatility
        newcomer["idle_since"] = newcomer["last_played"] = NEVER
        states = np.repeat(newcomer, self.players)
        for field, name in (("rating", "rating"), ("peak", "rating"), ("deviation", "deviation")):
            given = starts[~np.isnan(starts[name])]
            states[field][given["player"]] = given[name]
        states["games"][starts["player"]] = np.maximum(starts["games"], 0)
        return states

    def prepared(self, matches: Matches) -> Matches:
        if self.player_of_code is not None:
            matches = replace(matches, player=self.player_of_code.take(matches.player))
        matches = self._admitted(matches)
        if self.has_merged_players:
            seats = np.sort(np.repeat(np.arange(len(matches)), matches.sizes) << 32 | matches.player)
            flags = matches.flags.copy()
            flags[seats[~run_starts(seats)] >> 32] |= SELF_PLAY
            matches = replace(matches, flags=flags)
        return matches

    def _admitted(self, matches: Matches) -> Matches:
        return (
            matches
            if self.left_out is None
            else matches.filter(~matches.any_seat(self.left_out.take(matches.player)))
        )

    def batches(self, after: int, until: int) -> Iterator[Matches]:
        """Matches and set ratings in replay order. None is empty."""
        for matches in filter(None, map(self.prepared, self.archive.matches(after, until))):
            corrections = self._corrections(after, int(matches.time[-1]))
            after = int(matches.time[-1])
            yield Matches.concat([corrections, matches]).sorted() if corrections else matches
        if corrections := self._corrections(after, until):
            yield corrections

    def _corrections(self, after: int, until: int) -> Matches:
        start, stop = np.searchsorted(self.corrections["time"], [after, until], side="right")
        rows = self.corrections[start:stop]
        count = len(rows)
        as_matches = Matches(
            time=rows["time"].copy(),
            arrival=np.arange(start, start + count) - len(self.corrections),
            flags=np.full(count, SET_RATING, np.uint8),
            offsets=np.arange(count + 1, dtype=np.int32),
            player=rows["player"].copy(),
            side=np.zeros(count, np.int16),
            place=np.zeros(count, np.int16),
            left=np.zeros(count, np.uint8),
            order=np.full(count, -np.inf),
        )
        return self._admitted(as_matches)


class Cursor:
    """Owns `states`, which are those at `time`, and moves them forward, never past `horizon`."""

    def __init__(
        self, script: Script, states: np.ndarray, time: int, horizon: int, advance: Advance = ignore
    ) -> None:
        self.states, self.time = states, time
        self.replayed = 0
        self._script, self._advance = script, advance
        self._batches = script.batches(time, horizon)
        self._current = next(self._batches, None)

    def _due(self, until: int) -> Iterator[Matches]:
        while self._current is not None and self._current.time[0] <= until:
            due = self._current.between(NEVER, until)
            self._current = self._current.slice(len(due), len(self._current)) or next(self._batches, None)
            yield due
        self.time = until

    def _play(self, matches: Matches) -> np.ndarray:
        script = self._script
        self.replayed += int(np.count_nonzero(matches.arrival >= 0))
        self._advance(len(matches))
        return replay(script.rules, self.states, matches, script.season_starts, script.corrections)

    def skip_to(self, until: int) -> np.ndarray:
        for matches in self._due(until):
            self._play(matches)
        return self.states

    def events_to(self, until: int, watch: Watch = every_match) -> Iterator[tuple[Matches, np.ndarray]]:
        """Play on, yielding the watched matches with an event for each of their seats."""
        for matches in self._due(until):
            watched = watch(matches)
            events = self._play(replace(matches, flags=matches.flags | watched * np.uint8(WATCHED)))
            if watched.all():
                yield matches, events
            elif watched.any():
                rows = np.flatnonzero(watched)
                yield matches.take(rows), events[matches.seats_of(rows)]
