"""What a ladder's methods find: each table, with what the command line needs to put it into words."""

import datetime as dt
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import pyarrow as pa

from laddermill.api.tables import Frame, TableAnswer
from laddermill.base.errors import UsageError
from laddermill.base.text import decimals_for
from laddermill.io.tables import AS_TYPED
from laddermill.model.calendar import Day
from laddermill.queries.places import pools_of_fields
from laddermill.queries.reasons import reasons_against_result
from laddermill.queries.standings import top_of_each_pool
from laddermill.replay.schedule import Era
from laddermill.replay.view import LadderView

# The columns that a leaderboard for people has, whatever the settings ask for.
FOR_PEOPLE = ("provisional", "uncertainty")


@dataclass
class LadderAnswer(TableAnswer):
    _view: LadderView

    @property
    def pool_count(self) -> int:
        return len(self._view.index.pools)

    def includes_others(self, pool: str) -> bool:
        return pool in self._view.schedule.includes

    def local(self, time: dt.datetime) -> dt.datetime:
        return time.astimezone(self._view.calendar.zone)

    def era(self, pool: str, day: dt.date | None = None) -> Era:
        """A pool's rules on a day, by default the as-of day."""
        return self._view.era_on(day or self._view.as_of, pool)

    def decimals(self, pool: str, day: dt.date | None = None) -> int:
        """How many suit the scale of a pool's ratings."""
        return decimals_for(self.era(pool, day).rules.traits.centre)


@dataclass
class Standings(LadderAnswer):
    """Of `leaderboard` or `hindsight`. The parts for people have everyone, so that they can be counted."""

    top: int | None

    @functools.cached_property
    def pools_of_fields(self) -> set[str]:
        return pools_of_fields(self._view)

    def leaders(self, ranked: pa.Table, by_default: int) -> pa.Table:
        return top_of_each_pool(ranked, self.top or by_default)

    def deliver(self, read: Callable[[Self], Any], for_people: bool = False) -> Any:
        if self.top and self.output.plot and self.parts_for_people:
            self.parts_for_people = self._drawing_leaders(self.parts_for_people, self.top)
        return super().deliver(read, for_people)

    def _drawing_leaders(self, parts: Iterable[pa.Table], top: int) -> Iterator[pa.Table]:
        """Pass on everyone, and keep for the plot only the rows that the table would have."""
        for part in parts:
            rows = top_of_each_pool(part, top)
            self.drawn = rows if self.drawn is None else pa.concat_tables([self.drawn, rows])
            yield part


class LastRating(NamedTuple):
    """A player's rating in one pool: after their last match, other pools' matches, decay and carry."""

    day: dt.date
    pool: str
    player: str
    stored: float
    after_others: float
    after_decay: float
    rating: float


@dataclass
class History(LadderAnswer):
    player: str | None
    pool: str | None
    until: Day | None
    # Whether the parts for people have the columns that the sentences need.
    in_words: bool = False
    match: str | int | None = None
    largest: int | None = None

    def __post_init__(self) -> None:
        if self.largest and self.output.plot:
            raise UsageError("A plot of history needs all the events. Leave out largest, or the plot.")

    def result(self) -> Frame:
        from laddermill.queries.history import DEVIATION_SCALES, points_per_deviation

        frame = super().result()
        if frame is not None:
            frame.attrs[DEVIATION_SCALES] = points_per_deviation(self._view)
        return frame

    def reasons(self, row: Mapping[str, Any], day: dt.date) -> list[str]:
        """Why this row's winner fell, or its loser rose."""
        return reasons_against_result(self.era(row["pool"], day), row)

    def last_ratings(self) -> Iterator[LastRating]:
        """On the last day, with the changes that no match has stored yet. Only for one player."""
        if self.player is None:
            return
        view, day = self._view, self._view.day(self.until)
        states = view.states_on(day)
        own = (view.labels.find(self.player, self.pool) & states["listed"]).nonzero()[0]
        idle, stored = view.after_idle(states, day, own), states["rating"][own]
        steps = stored, stored + idle.elsewhere, idle.after_decay, idle.rating
        for row, number in enumerate(own):
            ratings = (float(each[row]) for each in steps)
            pool = view.pool_rules.pools[view.index.pool[number]]
            yield LastRating(day, pool, view.labels.shown[number].as_py(), *ratings)


@dataclass
class Chances(LadderAnswer):
    neutral: bool


@dataclass
class Fixtures(TableAnswer):
    @property
    def own_columns(self) -> list[str]:
        """The columns that came from the file of fixtures."""
        return [field.name for field in self.table.schema if field.metadata == AS_TYPED]
