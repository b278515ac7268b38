"""The rules of a pool over time."""

import bisect
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from laddermill.model.calendar import NEVER, Calendar
from laddermill.model.settings import Given, Settings
from laddermill.rating.rules import Rules
from laddermill.rating.state import PERIOD, SEASON


class Era(NamedTuple):
    start: int
    settings: Settings
    rules: Rules

    @property
    def provisional_games(self) -> int:
        given = self.settings.leaderboard.provisional_games
        return self.rules.traits.provisional_games if given is None else given


@dataclass(frozen=True, eq=False)
class Rulebook:
    """Pools with the same settings share one, and are replayed together."""

    eras: list[Era]
    calendar: Calendar
    # The defaults of an earlier release that it goes by.
    former: Given
    # Whether the ratings file's rows for the pool, and those for any pool, are on its scale.
    takes_own_ratings: bool
    takes_general_ratings: bool

    @property
    def system(self) -> str:
        return self.eras[0].settings.system

    def index_at(self, time: int) -> int:
        return bisect.bisect_right(self.eras, time, key=lambda era: era.start) - 1

    def at(self, time: int) -> Era:
        return self.eras[self.index_at(time)]

    def eras_between(self, after: int, until: int) -> list[tuple[Era, int]]:
        """Those that hold in this span, each with its last moment in it."""
        ends = [*(era.start - 1 for era in self.eras[1:]), until]
        pairs = zip(self.eras, ends, strict=True)
        return [(era, min(end, until)) for era, end in pairs if end > after and era.start <= until]

    def seasons(self, first: int, last: int) -> np.ndarray:
        """The season that `first` lies in, and those that begin up to `last`, each with its carry."""
        days = self.calendar.season_starts(self.calendar.day_of(first), self.calendar.day_of(last))
        seasons = [(NEVER, 1.0, 0.0)]
        for start in map(self.calendar.start_of, days.values()):
            if start <= last:
                _, settings, rules = self.at(start)
                toward = rules.traits.centre if settings.seasons.toward is None else settings.seasons.toward
                seasons = [*(seasons if start > first else ()), (start, settings.seasons.carry, toward)]
        return np.array(seasons, SEASON)

    def spans(self, first: int, last: int) -> np.ndarray:
        """What the replay's pace goes by, from `first` to `last`: rating periods, or else seasons."""
        every = self.eras[0].settings.rating.get("period")
        if every is None:
            return self.seasons(first, last)
        numbers, starts = self.calendar.periods(every, first, last)
        seasons = self.seasons(int(starts[0]), last)
        seasons = seasons[np.searchsorted(seasons["start"], starts[:-1], side="right") - 1]
        columns = [starts[:-1], starts[1:], numbers[:-1], *(seasons[name] for name in SEASON.names or ())]
        return np.asarray(np.rec.fromarrays(columns, dtype=PERIOD)).view(PERIOD)
