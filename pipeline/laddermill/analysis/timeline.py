"""One version of a ladder, ready to be looked at on any day."""

import datetime as dt
import functools
from typing import Any, NamedTuple

import msgspec
import numpy as np

from laddermill.analysis.cast import Aliases, Cast
from laddermill.analysis.script import Cursor, Script
from laddermill.analysis.set_ratings import set_ratings
from laddermill.arrays import one_array, to_numpy
from laddermill.compiled import readonly
from laddermill.periods import FOREVER, NEVER, Calendar, Day
from laddermill.rating.idle import look
from laddermill.rating.rules import resolve
from laddermill.roster import Roster
from laddermill.settings import Period
from laddermill.store.archive import Archive


class Seen(NamedTuple):
    """Every player at one moment, after idle effects."""

    after_decay: np.ndarray
    rating: np.ndarray
    deviation: np.ndarray


class Timeline:
    def __init__(self, archive: Archive, roster: Roster | None = None) -> None:
        self.archive, version = archive, archive.version
        self.settings, self.rules = resolve(version.settings)
        self.calendar = Calendar(self.settings)
        self.ratings = archive.table(version.ratings)
        aliases = Aliases(archive.table(version.aliases), self.settings)
        self.cast = Cast(roster or archive.roster(), self.ratings, aliases)
        starts, corrections = set_ratings(self.ratings, self.settings.ratings, self.cast, self.rules)
        times = [time for s in version.segments for time in (s.extent.first_time, s.extent.last_time)]
        times += corrections["time"].tolist()
        banned = self.cast.named(self.settings.banned)
        self.script = Script(
            archive=archive,
            rules=self.rules,
            players=len(self.cast),
            player_of_code=self.cast.of_code,
            has_merged_players=not aliases.change_nothing,
            left_out=banned if banned.any() else None,
            starts=starts,
            corrections=corrections,
            season_starts=self._season_starts(min(times, default=0), max(times, default=0)),
        )

    def _season_starts(self, first: int, last: int) -> np.ndarray:
        days = self.calendar.season_starts(self.calendar.day_of(first), self.calendar.day_of(last))
        return np.array([self.calendar.start_of(day) for day in days.values()], np.int64)

    def amend(self, **changes: Any) -> None:
        """Fill in what is worked out for a version that is being built: its day, players and checkpoints."""
        self.archive = Archive(msgspec.structs.replace(self.archive.version, **changes), self.archive.vault)

    @property
    def as_of(self) -> dt.date:
        return self.archive.version.as_of

    @functools.cached_property
    def first_day(self) -> dt.date | None:
        """Of the first match or set rating that counts."""
        first = next(self.script.batches(NEVER, FOREVER), None)
        return None if first is None else self.calendar.day_of(first.time[0])

    @functools.cached_property
    def last_time(self) -> int | None:
        """Of the last match that counts."""
        for segment in reversed(self.archive.version.segments):
            if self.script.left_out is None:
                return segment.extent.last_time
            if matches := self.script.prepared(self.archive.load(segment)):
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
        states = self.script.first_states()
        checkpoint = self.archive.checkpoint_by(by)
        if checkpoint is None:
            return states, NEVER
        table = self.archive.vault.get(checkpoint.file)
        for name in table.column_names:
            states[name][: len(table)] = to_numpy(one_array(table[name]))
        return states, checkpoint.time

    def cursor(self, at: int, horizon: int | None = None) -> Cursor:
        cursor = Cursor(self.script, *self.resume(at), at if horizon is None else horizon)
        cursor.skip_to(at)
        return cursor

    def states_on(self, day: dt.date) -> np.ndarray:
        return self.cursor(self.calendar.end_of(day)).states

    def seen(self, states: np.ndarray, day: dt.date) -> Seen:
        time = self.calendar.end_of(day)
        starts = self._season_starts(time, time)
        values = np.empty((3, len(states)))
        look(self.rules, readonly(states), time, int(starts[starts <= time].max(initial=NEVER)), values)
        return Seen(*values)
