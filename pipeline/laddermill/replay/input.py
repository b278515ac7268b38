"""A ladder's matches as the replay meets them: players numbered, bans applied, set ratings among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from laddermill.model.calendar import NEVER
from laddermill.model.matches import IS_SET_RATING, SELF_PLAY, Matches
from laddermill.rating.disconnects import is_rated
from laddermill.rating.loop import newcomers
from laddermill.replay.schedule import Schedule
from laddermill.runtime.arrays import run_starts
from laddermill.store.reader import VersionReader


@dataclass(frozen=True)
class ReplayInput:
    """All that a replay needs, with no names in it. Its batches number players as the index does."""

    reader: VersionReader
    schedule: Schedule
    players: int
    player_of_code: np.ndarray | None
    has_merged_players: bool
    # For each era and player, whether their matches are left out: they are banned, or in another task's
    # pools.
    left_out: np.ndarray | None
    starts: np.ndarray
    set_ratings: np.ndarray
    with_ids: bool = False

    def first_states(self, time: int = NEVER) -> np.ndarray:
        """Where everyone would start at this time."""
        states, starts = newcomers(self.schedule.at(time).rules, self.players), self.starts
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

    def are_unrated(self, matches: Matches) -> np.ndarray:
        """For each of these stored matches, whether nobody is rated against an opponent in it."""
        if self.left_out is None and not self.has_merged_players and not matches.left.any():
            return np.zeros(len(matches), bool)
        admitted = self.prepared(replace(matches, arrival=np.arange(len(matches)), ids=None))
        eras, unrated = self._eras_of(admitted), np.ones(len(matches), bool)
        for number, era in enumerate(self.schedule.eras):
            if some := admitted.filter(eras == number):
                unrated[some.arrival] = ~is_rated(some, era.rules.unfinished)
        return unrated

    def _eras_of(self, matches: Matches) -> np.ndarray:
        return np.searchsorted([era.start for era in self.schedule.eras], matches.time, side="right") - 1

    def _admitted(self, matches: Matches) -> Matches:
        if self.left_out is None:
            return matches
        if len(self.left_out) == 1:
            return matches.filter(~matches.any_seat(self.left_out[0].take(matches.player)))
        eras = np.repeat(self._eras_of(matches), matches.sizes)
        return matches.filter(~matches.any_seat(self.left_out[eras, matches.player]))

    def batches(self, after: int, until: int) -> Iterator[Matches]:
        """Matches and set ratings in replay order. None is empty."""
        stored = self.reader.matches(after, until, self.with_ids)
        for matches in filter(None, map(self.prepared, stored)):
            set_ratings = self._set_ratings_between(after, int(matches.time[-1]))
            after = int(matches.time[-1])
            yield Matches.concat([set_ratings, matches]).sorted() if set_ratings else matches
        if set_ratings := self._set_ratings_between(after, until):
            yield set_ratings

    def _set_ratings_between(self, after: int, until: int) -> Matches:
        start, stop = np.searchsorted(self.set_ratings["time"], [after, until], side="right")
        rows = self.set_ratings[start:stop]
        count = len(rows)
        as_matches = Matches(
            time=rows["time"].copy(),
            arrival=np.arange(start, start + count) - len(self.set_ratings),
            flags=np.full(count, IS_SET_RATING, np.uint8),
            offsets=np.arange(count + 1, dtype=np.int32),
            player=rows["player"].copy(),
            side=np.zeros(count, np.int16),
            place=np.zeros(count, np.int16),
            left=np.zeros(count, np.uint8),
            order=np.full(count, -np.inf),
        )
        return self._admitted(as_matches)
