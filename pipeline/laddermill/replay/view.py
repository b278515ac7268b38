"""One version of a ladder, ready to be looked at on any day."""

import copy
import datetime as dt
import functools
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from laddermill.model.calendar import FOREVER, NEVER, Day
from laddermill.model.roster import Roster
from laddermill.model.settings import Period
from laddermill.rating.idle import apply_idle
from laddermill.replay.aliases import Aliases
from laddermill.replay.cursor import Cursor
from laddermill.replay.input import ReplayInput
from laddermill.replay.labels import Labels
from laddermill.replay.players import PlayerIndex
from laddermill.replay.schedule import Era, Schedule
from laddermill.replay.set_ratings import split_set_ratings
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.runtime.compiling import readonly
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader


class AfterIdle(NamedTuple):
    """Every player at one moment, after idle effects."""

    after_decay: np.ndarray
    rating: np.ndarray
    deviation: np.ndarray


class LadderView:
    def __init__(self, reader: VersionReader, roster: Roster | None = None) -> None:
        self.reader, version = reader, reader.version
        self.schedule = Schedule.of(version)
        # Before any dated change.
        _, self.settings, self.rules = self.schedule.eras[0]
        self.calendar = self.schedule.calendar
        self.ratings = reader.table(version.ratings)
        self.roster = roster or reader.roster()
        self.aliases = aliases = Aliases(reader.table(version.aliases), self.settings)
        self.index = PlayerIndex(self.roster, self.ratings, aliases)
        starts, set_ratings = split_set_ratings(self.ratings, self.settings.ratings, self.index, self.rules)
        self.banned = banned = np.stack([self.index.named(era.settings.banned) for era in self.schedule.eras])
        self.replay_input = ReplayInput(
            reader=reader,
            schedule=self.schedule,
            players=len(self.index),
            player_of_code=self.index.of_code,
            has_merged_players=not aliases.change_nothing,
            left_out=banned if banned.any() else None,
            starts=starts,
            set_ratings=set_ratings,
        )

    @functools.cached_property
    def labels(self) -> Labels:
        return Labels(self.index, self.reader.table(self.reader.version.names))

    def era_on(self, day: dt.date) -> Era:
        return self.schedule.at(self.calendar.end_of(day))

    def with_version(self, version: Version) -> Self:
        """A view of a version that has the same settings, roster and side files."""
        view = copy.copy(self)
        view.reader = replace(self.reader, version=version)
        view.replay_input = replace(self.replay_input, reader=view.reader)
        if version.segments != self.reader.version.segments:
            for cached in ("first_day", "last_time"):
                vars(view).pop(cached, None)
        return view

    @property
    def as_of(self) -> dt.date:
        return self.reader.version.as_of

    @functools.cached_property
    def first_day(self) -> dt.date | None:
        """Of the first match or set rating that counts."""
        first = next(self.replay_input.batches(NEVER, FOREVER), None)
        return None if first is None else self.calendar.day_of(first.time[0])

    @functools.cached_property
    def last_time(self) -> int | None:
        """Of the last match that counts."""
        for segment in reversed(self.reader.version.segments):
            if self.replay_input.left_out is None:
                return segment.extent.last_time
            if matches := self.replay_input.prepared(self.reader.load(segment)):
                return int(matches.time[-1])
        return None

    @property
    def last_day(self) -> dt.date:
        return self.as_of if self.last_time is None else self.calendar.day_of(self.last_time)

    def day(self, day: Day | None) -> dt.date:
        return self.as_of if day is None else self.calendar.resolve(day, max(self.as_of, self.last_day))

    def first_of(self, day: Day) -> dt.date:
        """Like `day`, for where a span begins: a season's name stands for its first day."""
        last = self.day(day)
        return self.calendar.season_starts(last, last).get(str(day).strip(), last)

    def snapshot_days(self, every: Period | None = None) -> list[dt.date]:
        if self.first_day is None:
            return []
        return self.calendar.period_ends(every or self.settings.snapshots.every, self.first_day, self.as_of)

    def resume(self, by: int) -> tuple[np.ndarray, int]:
        """The states at the last checkpoint no later than `by`, and its time."""
        states = self.replay_input.first_states()
        checkpoint = self.reader.checkpoint_by(by)
        if checkpoint is None:
            return states, NEVER
        table = self.reader.blobs.get(checkpoint.file)
        for name in table.column_names:
            states[name][: len(table)] = to_numpy(one_array(table[name]))
        return states, checkpoint.time

    def cursor(self, at: int, horizon: int | None = None, with_ids: bool = False) -> Cursor:
        replay_input = replace(self.replay_input, with_ids=with_ids)
        cursor = Cursor(replay_input, *self.resume(at), at if horizon is None else horizon)
        cursor.skip_to(at)
        return cursor

    def states_on(self, day: dt.date) -> np.ndarray:
        return self.cursor(self.calendar.end_of(day)).states

    def after_idle(self, states: np.ndarray, day: dt.date) -> AfterIdle:
        time = self.calendar.end_of(day)

        values = np.empty((3, len(states)))
        apply_idle(
            self.schedule.at(time).rules, readonly(states), time, self.schedule.spans(time, time), values
        )
        return AfterIdle(*values)
