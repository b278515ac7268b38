"""Which rules hold at any time: the settings, and each of their dated `[[changes]]`."""

import bisect
import datetime as dt
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from laddermill.errors import UsageError
from laddermill.model.calendar import NEVER, Calendar
from laddermill.model.settings import Given, Settings, flattened, merge_settings, overlay
from laddermill.rating.rules import Rules, defaults_of, resolve
from laddermill.rating.state import PERIOD, SEASON
from laddermill.store.catalog import Version
from laddermill.text import quoted

# The keys and tables that a change may set. Whatever else differs from day to day would be another ladder.
_DATED = (
    "unfinished",
    "banned",
    "rating.",
    "decay.",
    "bombs.",
    "seasons.carry",
    "seasons.toward",
    "leaderboard.",
)
_UNDATED = ("rating.scale", "rating.period")


# Ladders note their defaults. Those of releases that did not had one that has changed since.
_UNNOTED_DEFAULTS = {"system": "portal-glicko", "unfinished": "void"}


def present_defaults(given: Given) -> dict[str, Any]:
    """Those that the ratings of these settings' system depend on, by their dotted keys."""
    system = given.get("system", Settings().system)
    settings, _ = resolve({"system": system})
    steps = {"decay": settings.decay._asdict(), "bombs": settings.bombs._asdict()}
    return {"system": system, **dict(flattened(steps)), **defaults_of(system)}


def former_defaults(noted: Mapping[str, Any], given: Given) -> Given:
    """The noted defaults that differ from today's, and that these settings leave in force.

    A stored ladder is read with them until an update moves it on.
    """
    noted, present, said = noted or _UNNOTED_DEFAULTS, present_defaults(given), dict(flattened(given))
    if noted["system"] != present["system"]:
        return {}
    former = {
        key: value for key, value in noted.items() if key not in said and present.get(key, value) != value
    }
    return merge_settings(None, former)


def can_be_dated(key: str) -> bool:
    return key.startswith(_DATED) and key not in _UNDATED


class Era(NamedTuple):
    start: int
    settings: Settings
    rules: Rules


class Schedule:
    def __init__(self, given: Given) -> None:
        self.given = given
        self.eras = [Era(NEVER, *resolve(given))]
        self.settings = self.eras[0].settings
        self.calendar = Calendar(self.settings)
        for day, change in sorted(map(self._dated, self.settings.changes), key=lambda pair: pair[0]):
            given = overlay(given, change)
            try:
                era = Era(self.calendar.start_of(day), *resolve(given))
            except UsageError as error:
                raise UsageError(f"In the change from {day}: {error}") from None
            self.eras = [*(earlier for earlier in self.eras if earlier.start < era.start), era]
        closed = self.settings.closed
        self.closed_day = None if closed is None else self.calendar.fixed_day("closed", closed, first=False)
        self.closed_until = NEVER if self.closed_day is None else self.calendar.end_of(self.closed_day)

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(overlay(former_defaults(version.defaults, version.settings), version.settings))

    def __reduce__(self) -> tuple[Any, ...]:
        return Schedule, (self.given,)

    def _dated(self, change: Given) -> tuple[dt.date, Given]:
        if "from" not in change:
            raise UsageError('Each of [[changes]] needs a season or a day, as in from = "2025".')
        change = dict(change)
        day = self.calendar.fixed_day("changes.from", change.pop("from"), first=True)
        for key, _ in flattened(change):
            if not can_be_dated(key):
                raise UsageError(
                    f"{quoted(key)} cannot change on a date. A change may set unfinished, banned, "
                    "seasons.carry, seasons.toward, and keys of rating, decay, bombs and leaderboard."
                )
        return day, change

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
        """The season that `first` lies in, and those that begin up to `last`, each with its first day's
        carry.
        """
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
        every = self.settings.rating.get("period")
        if every is None:
            return self.seasons(first, last)
        numbers, starts = self.calendar.periods(every, first, last)
        seasons = self.seasons(int(starts[0]), last)
        seasons = seasons[np.searchsorted(seasons["start"], starts[:-1], side="right") - 1]
        columns = [starts[:-1], starts[1:], numbers[:-1], *(seasons[name] for name in SEASON.names or ())]
        return np.asarray(np.rec.fromarrays(columns, dtype=PERIOD)).view(PERIOD)
