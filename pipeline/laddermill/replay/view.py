"""One version of a ladder, ready to be replayed to any day."""

import copy
import datetime as dt
import functools
import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
from msgspec import structs

from laddermill.base.errors import UsageError
from laddermill.base.text import clean_name
from laddermill.base.workers import Runtime, local_runtime
from laddermill.model.calendar import FOREVER, NEVER, Day
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.model.settings import Period
from laddermill.rating.pace import after_idle
from laddermill.rating.state import States
from laddermill.replay.checkpoints import restore
from laddermill.replay.cursor import Cursor, ReplayInput
from laddermill.replay.players import Aliases, Labels, PlayerIndex
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.schedule import Era, Schedule
from laddermill.replay.set_ratings import split_set_ratings
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader


class AfterIdle(NamedTuple):
    """Every player at one moment, after idle effects."""

    after_decay: np.ndarray
    rating: np.ndarray
    deviation: np.ndarray
    # The change that other pools have made since the player's last event in theirs.
    elsewhere: np.ndarray


class LadderView:
    def __init__(
        self, reader: VersionReader, roster: Roster | None = None, schedule: Schedule | None = None
    ) -> None:
        """A `schedule` takes the place of the version's settings."""
        self.reader, version = reader, reader.version
        self.schedule = schedule or Schedule.of(version)
        self.settings, self.calendar = self.schedule.settings, self.schedule.calendar
        self.ratings = reader.table(version.ratings)
        self.roster = roster or reader.roster()
        self.aliases = aliases = Aliases(reader.table(version.aliases), self.settings)
        self.index = index = PlayerIndex(self.roster, self.ratings, aliases, self.schedule, version.spellings)
        self.pool_rules = PoolRules(self.schedule, index.pools.to_pylist(), index.pool, index.copies)
        starts, set_ratings = split_set_ratings(self.ratings, self.settings.ratings, index, self.pool_rules)
        self.banned = banned = np.stack(
            [index.named(era.settings.banned) for era in self.schedule.general.eras]
        )
        self.replay_input = ReplayInput(
            reader=reader,
            pool_rules=self.pool_rules,
            player_of_code=index.of_code,
            has_merged_players=not aliases.change_nothing,
            banned=banned if banned.any() else None,
            starts=starts,
            set_ratings=set_ratings,
        )

    @functools.cached_property
    def labels(self) -> Labels:
        return Labels(self.index, self.reader.table(self.reader.version.names))

    def era_on(self, day: dt.date, pool: str) -> Era:
        return self.schedule.rulebook(pool).at(self.calendar.end_of(day))

    def hidden_on(self, day: dt.date) -> np.ndarray:
        """For each player, whether they are hidden on this day."""
        is_hidden = np.zeros(len(self.index), bool)
        for book, players in self.pool_rules.groups():
            if names := book.at(self.calendar.end_of(day)).settings.leaderboard.hidden:
                is_hidden[players] = self.index.named(self.hidden_among(names, day))[players]
        return is_hidden

    def hidden_among(self, listed: Sequence[str | int], day: dt.date) -> tuple[str | int, ...]:
        """The names in a `leaderboard.hidden` list that are already hidden on this day."""
        after, now = self.reader.version.hidden_after, self.calendar.end_of(day)
        return tuple(name for name in listed if after.get(str(name), NEVER) < now)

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
        """The day of the first match or set rating that counts."""
        first = next(self.replay_input.batches(NEVER, FOREVER), None)
        return None if first is None else self.calendar.day_of(first.time[0])

    @functools.cached_property
    def last_time(self) -> int | None:
        """The time of the last match that counts."""
        for segment in reversed(self.reader.version.segments):
            if self.replay_input.banned is None:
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

    def time_before(self, since: Day | None) -> int:
        """The last moment before a span that begins with `since`, or NEVER if that is None."""
        return NEVER if since is None else self.calendar.start_of(self.first_of(since)) - 1

    def require_seasons(self) -> None:
        if not (self.settings.seasons.yearly or self.settings.seasons.starts):
            raise UsageError("This ladder has no seasons. Set seasons.yearly or seasons.starts.")

    def snapshot_days(self, every: Period | None = None) -> list[dt.date]:
        if self.first_day is None:
            return []
        return self.calendar.period_ends(every or self.settings.snapshots.every, self.first_day, self.as_of)

    def resume(self, by: int) -> tuple[States, int]:
        """The states at the last checkpoint no later than `by`, and its time."""
        states = self.replay_input.first_states()
        checkpoint = self.reader.checkpoint_by(by)
        if checkpoint is None:
            return states, NEVER
        restore(self.reader.blobs, checkpoint, states)
        return states, checkpoint.time

    def cursor(
        self, at: int, horizon: int | None = None, with_ids: bool = False, pool: str | None = None
    ) -> Cursor:
        """A cursor that stands at `at`, and can go on to `horizon`. With a `pool`, it plays no other."""
        only = None if pool is None else self.index.in_pool(pool)
        replay_input = replace(self.replay_input, with_ids=with_ids, only=only)
        cursor = Cursor(replay_input, *self.resume(at), at if horizon is None else horizon)
        cursor.skip_to(at)
        return cursor

    def events_of(
        self, players: np.ndarray, after: int, until: int, watch: Callable[[Matches], np.ndarray]
    ) -> Iterator[tuple[Matches, np.ndarray]]:
        """A cursor's `events_to`, with ids, where only matches of these few players are watched.

        From one checkpoint to the next, most matches cannot bear on a player, and are not played.
        """
        if not (self.replay_input.can_follow_players and self.reader.version.checkpoints):
            yield from self.cursor(after, until, with_ids=True).events_to(until, watch)
            return
        replay_input = replace(self.replay_input, with_ids=True, followed=players)

        def between(span: tuple[int, int]) -> list[tuple[Matches, np.ndarray]]:
            start, stop = span
            cursor = Cursor(replay_input, *self.resume(start), stop)
            cursor.skip_to(start)
            return list(cursor.events_to(stop, watch))

        times = sorted(own.time for own in self.reader.version.checkpoints if not own.is_head)
        spans = itertools.pairwise([after, *(time for time in times if after < time < until), until])
        with local_runtime() as runtime:
            for played in runtime.threads.map(between, spans):
                yield from played

    def predicted_in(self, pool: str | None) -> np.ndarray | None:
        """The players of a pool or a pattern, such that each match counts once. None stands for all."""
        includes, pools = self.schedule.includes, self.pool_rules.pools
        chosen = None if pool is None else self.index.in_pools(pool)
        if pool is not None and (name := clean_name(pool)) in includes:
            is_linked = np.array([self.schedule.linked_by(each) == name for each in pools])
            return is_linked[self.index.pool] if is_linked.any() else chosen
        if not includes:
            return chosen
        is_own: np.ndarray = np.array([each not in includes for each in pools])[self.index.pool]
        return is_own if chosen is None else is_own & chosen

    def cursor_for_predictions(self, day: dt.date) -> Cursor:
        """A cursor at the end of `day` that knows the pools' states, which old checkpoints lack."""
        version = self.reader.version
        whole = tuple(checkpoint for checkpoint in version.checkpoints if checkpoint.pools)
        return self.with_version(structs.replace(version, checkpoints=whole)).cursor(
            self.calendar.end_of(day)
        )

    def states_on(self, day: dt.date) -> np.ndarray:
        return self.cursor(self.calendar.end_of(day)).states

    def replay_days(
        self, days: Sequence[dt.date], on_events: Callable[[Matches, np.ndarray], None]
    ) -> Iterator[tuple[dt.date, np.ndarray]]:
        """Yield each of these sorted days with the states at its end, which the next step overwrites.

        `on_events` is called with the matches after the first day, as they are played.
        """
        cursor = self.cursor(self.calendar.end_of(days[0]), self.calendar.end_of(days[-1]))
        for day in days:
            for matches, events in cursor.events_to(self.calendar.end_of(day)):
                on_events(matches, events)
            yield day, cursor.states

    def after_idle(self, states: np.ndarray, day: dt.date, players: np.ndarray | None = None) -> AfterIdle:
        """The values at the end of `day` of these players, or else of all."""
        players = np.arange(len(states)) if players is None else players
        time, values = self.calendar.end_of(day), np.empty((4, len(players)))
        for book, rows in self.pool_rules.groups(players, keeps_links=True):
            own = after_idle(
                book.at(time).rules, states, players[rows], np.array([time]), book.spans(time, time)
            )
            if isinstance(rows, slice):
                return AfterIdle(*own)
            for column, figures in zip(values, own, strict=True):
                column[rows] = figures
        return AfterIdle(*values)


class StatesAt:
    """Yields a read-only copy of the states at each of the sorted `times`, and shows its progress."""

    def __init__(self, view: LadderView, times: Sequence[int], runtime: Runtime) -> None:
        self._view, self._times, self._runtime = view, times, runtime
        self.replayed = 0

    def __iter__(self) -> Generator[States, None, None]:
        if not self._times:
            return
        view, end = self._view, self._times[-1]
        states, time = view.resume(self._times[0])
        with self._runtime.stage("Rating", view.reader.count(time, end), "matches") as advance:
            cursor = Cursor(view.replay_input, states, time, end, advance)
            copy = None
            for stop in self._times:
                # Times with no match between them share a copy.
                if copy is None or cursor.would_change_by(stop):
                    copy = States(copy_of(cursor.skip_to(stop)), cursor.pools.copy())
                yield copy
                self.replayed = cursor.replayed


def copy_of(states: np.ndarray) -> np.ndarray:
    # As bytes, since NumPy copies records field by field.
    return states.view(np.uint8).copy().view(states.dtype)
