"""The input of a replay, and the cursor that plays it forward and can pause at any time."""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.base.compiling import kernel, readonly
from laddermill.base.errors import NoNumberError, UsageError
from laddermill.base.limits import Sizes
from laddermill.base.spool import in_groups
from laddermill.base.text import quoted
from laddermill.base.workers import Advance, ignore, read_ahead
from laddermill.model.calendar import NEVER
from laddermill.model.matches import IS_SET_RATING, LINKED_COPY, SELF_PLAY, UNPLAYED, WATCHED, Matches
from laddermill.rating.disconnects import is_rated
from laddermill.rating.loop import NoNumber, newcomers, replay
from laddermill.rating.rules import Rules
from laddermill.rating.state import COUNTERS, EVENT, POOL, SET_RATING, States
from laddermill.rating.systems import find_plugin, require_formula
from laddermill.rating.terms import link
from laddermill.replay.declared import further_fields, restore, restoring_runs
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.schedule import Rulebook, Schedule
from laddermill.store.reader import VersionReader


def are_real(matches: Matches) -> np.ndarray:
    """For each row of a replay's batch, whether it is a match and not a set rating."""
    return np.asarray(matches.flags & IS_SET_RATING == 0)


def without_set_ratings(matches: Matches, events: np.ndarray) -> tuple[Matches, np.ndarray]:
    is_real = are_real(matches)
    if is_real.all():
        return matches, events
    return matches.filter(is_real), events[np.repeat(is_real, matches.sizes)]


@dataclass(frozen=True)
class ReplayInput:
    """All that a replay needs, without names. In its batches, players have their `PlayerIndex` numbers."""

    reader: VersionReader
    pool_rules: PoolRules
    player_of_code: np.ndarray | None
    has_merged_players: bool
    # Whether each player is banned, with a row for each era of the general rulebook. None if nobody is.
    banned: np.ndarray | None
    starts: np.ndarray
    set_ratings: np.ndarray
    with_ids: bool = False
    # For each player, whether their pool is wanted. None stands for all. Pools that include
    # these, or that they include, are replayed with them.
    only: np.ndarray | None = None
    # If set, only these players' states come out right: matches that cannot bear on them are left out.
    followed: np.ndarray | None = None

    @property
    def schedule(self) -> Schedule:
        return self.pool_rules.schedule

    @property
    def rates_all_finished(self) -> bool:
        return self.banned is None and not self.has_merged_players

    @property
    def can_follow_players(self) -> bool:
        """Whether a rating depends only on the players who were met, and on nothing that a pool learns."""
        return not self.schedule.includes and self.pool_rules.state_types[1].names == POOL.names

    def first_states(self, time: int = NEVER) -> States:
        """Every player's state, and every pool's, if they were to start at this time."""
        pool_rules, starts = self.pool_rules, self.starts
        kind, pool_kind = pool_rules.state_types
        states = newcomers([book.at(time).rules for book in pool_rules.books], kind).take(
            pool_rules.book_of_player
        )
        states["pool"] = pool_rules.pool_of_player
        for name in ("rating", "deviation", "volatility", "peak", *COUNTERS):
            given = starts[starts[name] >= 0 if name in COUNTERS else ~np.isnan(starts[name])]
            states[name][given["player"]] = given[name]
        # Under rating periods, the period of the last game is taken to have opened with these values.
        dated = starts[starts["last_played"] != NEVER]
        for name in states.dtype.names or ():
            if name.startswith("opening_"):
                states[name][dated["player"]] = states[name.removeprefix("opening_")][dated["player"]]
            elif name in ("last_played", "idle_since", "period_end", "period_number"):
                states[name][dated["player"]] = dated[name]
        if "to_level" in (kind.names or ()):
            link(states, pool_rules.levels, starts)
        return States(states, np.zeros(len(pool_rules.pools), pool_kind))

    def play(self, states: States, matches: Matches, with_events: bool) -> np.ndarray:
        """Play a batch in which no rules change onto `states`. Returns the watched matches' events."""
        events, start = [], 0
        if further_fields(self.set_ratings) and len(rows := np.flatnonzero(~are_real(matches))):
            given = self.set_ratings_at(matches, rows)
            for run in restoring_runs(given, self.pool_rules.levels):
                stop = int(rows[run[-1]]) + 1
                events.append(self._play(states, matches.slice(start, stop), with_events))
                restore(states, given[run])
                start = stop
        if not events:
            return self._play(states, matches, with_events)
        if start < len(matches):
            events.append(self._play(states, matches.slice(start, len(matches)), with_events))
        return np.concatenate(events, dtype=EVENT)

    @functools.cached_property
    def _set_ratings_of_loop(self) -> np.ndarray:
        return self.set_ratings[list(SET_RATING.names or ())].astype(SET_RATING)

    def _play(self, states: States, matches: Matches, with_events: bool) -> np.ndarray:
        events = np.empty(len(matches.player), EVENT)
        table = self.pool_rules.rules_table(int(matches.time[0]))
        for part in self.pool_rules.parts(matches, with_seats=with_events, keeps_links=True):
            spans = part.book.spans(int(part.matches.time[0]), int(part.matches.time[-1]))
            with self._failures_explained(part.book.system):
                own = replay(part.rules, states, part.matches, spans, self._set_ratings_of_loop, table)
            if part.matches is matches:
                return own
            if with_events:
                events[part.seats] = own
        return events

    @contextlib.contextmanager
    def _failures_explained(self, system: str) -> Iterator[None]:
        version, plugin = self.reader.version, find_plugin(system)
        require_formula(system)
        if plugin and version.checkpoints and version.revisions.get(system) != plugin.system.revision:
            raise UsageError(
                f"The plug-in of {quoted(system)} has changed since the ladder was rated. Run laddermill "
                "update first."
            )
        try:
            yield
        except NoNumber as error:
            copy = version.input_of(arrival := error.args[0])
            raise NoNumberError(
                f"{copy.path}, line {arrival - copy.arrival_base}: in this match, the system "
                f"{quoted(system)} makes a rating NaN or infinite. Look at its formula, its settings and "
                "the matches' weights."
            ) from None
        except Exception as error:
            if not plugin:
                raise
            cause = plugin.failure()
            what = f"cannot be compiled. {cause}" if cause else f"failed. {repr(error)[:300]}"
            raise UsageError(
                f"The system {quoted(system)} {what}\n"
                "It may use numbers, tuples, if, loops, math and functions of its own."
            ) from None

    def are_rated(self, matches: Matches) -> np.ndarray:
        """For each of these prepared matches, whether anyone is rated against an opponent in it."""
        rated = np.zeros(len(matches), bool)
        for book, own, rows, _ in self.pool_rules.parts(matches, with_seats=False):
            eras, is_counted = _eras_of(book, own), np.zeros(len(own), bool)
            for number in np.unique(eras) if len(book.eras) > 1 else [0]:
                unfinished = book.eras[number].rules.unfinished
                is_counted[eras == number] = is_rated(own.filter(eras == number), unfinished)
            rated[rows] = is_counted
        return rated

    def prepared(self, matches: Matches) -> Matches:
        """Stored matches with players numbered, bans applied and self-play flagged."""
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
        if self.rates_all_finished and not matches.left.any():
            return np.zeros(len(matches), bool)
        admitted = self.prepared(replace(matches, arrival=np.arange(len(matches)), ids=None))
        unrated = np.ones(len(matches), bool)
        unrated[admitted.arrival] = ~self.are_rated(admitted)
        return unrated

    @functools.cached_property
    def _replayed(self) -> np.ndarray | None:
        players = None if self.only is None else self.pool_rules.with_families(self.only)
        return None if players is None or players.all() else players

    def are_wanted(self, matches: Matches) -> np.ndarray:
        if self.only is None:
            return every_match(matches)
        return np.asarray(self.only.take(matches.player.take(matches.offsets[:-1])))

    def with_copies(self, matches: Matches, with_linked: bool = True) -> Matches:
        """A batch as the pools that include others see it too. A replay needs no linked copies."""
        return self.pool_rules.with_copies(matches, self.only, with_linked)

    def _admitted(self, matches: Matches) -> Matches:
        if self._replayed is not None:
            matches = matches.filter(self._replayed.take(matches.player.take(matches.offsets[:-1])))
        if self.banned is None or not matches:
            return matches
        if len(self.banned) == 1:
            return matches.filter(~matches.any_seat(self.banned[0].take(matches.player)))
        eras = np.repeat(_eras_of(self.schedule.general, matches), matches.sizes)
        return matches.filter(~matches.any_seat(self.banned[eras, matches.player]))

    def batches(self, after: int, until: int) -> Iterator[Matches]:
        """Matches and set ratings in replay order. No batch is empty."""
        stored: Iterable[Matches] = map(self.prepared, self.reader.matches(after, until, self.with_ids))
        if self.followed is not None:
            stored = self._bearing_on(self.followed, after, until)
        for matches in filter(None, stored):
            set_ratings = self._set_ratings_between(after, int(matches.time[-1]))
            after = int(matches.time[-1])
            yield Matches.concat([set_ratings, matches]).sorted() if set_ratings else matches
        if set_ratings := self._set_ratings_between(after, until):
            yield set_ratings

    def _bearing_on(self, players: np.ndarray, after: int, until: int) -> Iterator[Matches]:
        """These players' matches, the earlier ones of those whom they met, and so on, in replay order."""
        is_needed, kept = players.copy(), []
        for segment in reversed(self.reader.segments(after, until)):
            matches = self.prepared(self.reader.load(segment, self.with_ids).between(after, until))
            bears = np.empty(len(matches), bool)
            _trace_back(readonly(matches.offsets), readonly(matches.player), is_needed, bears)
            kept.append(matches.filter(bears))
        groups = in_groups(reversed(kept), Sizes.segment_matches, lambda own: len(own.player))
        return map(Matches.concat, groups)

    def set_ratings_at(self, matches: Matches, rows: np.ndarray) -> np.ndarray:
        """The SET_RATING records behind these rows of a batch, all of which are set ratings."""
        return np.asarray(self.set_ratings[matches.arrival[rows]])

    def _set_ratings_between(self, after: int, until: int) -> Matches:
        """Set ratings as matches of one seat, whose `arrival` is a negative index into `set_ratings`."""
        start, stop = np.searchsorted(self.set_ratings["time"], [after, until], side="right")
        rows = self.set_ratings[start:stop]
        count = len(rows)
        as_matches = Matches(
            time=rows["time"].copy(),
            arrival=np.arange(start, start + count) - len(self.set_ratings),
            flags=np.full(count, IS_SET_RATING, np.uint8),
            offsets=np.arange(count + 1, dtype=np.int32),
            player=rows["player"].copy(),
            side=np.zeros(count, np.int32),
            place=np.zeros(count, np.int32),
            left=np.zeros(count, np.uint8),
        )
        return self._admitted(as_matches)


@kernel
def _trace_back(offsets: np.ndarray, player: np.ndarray, is_needed: np.ndarray, bears: np.ndarray) -> None:
    for match in range(len(bears) - 1, -1, -1):
        has_needed = False
        for seat in range(offsets[match], offsets[match + 1]):
            has_needed |= is_needed[player[seat]]
        bears[match] = has_needed
        if has_needed:
            for seat in range(offsets[match], offsets[match + 1]):
                is_needed[player[seat]] = True


def _eras_of(book: Rulebook, matches: Matches) -> np.ndarray:
    return np.searchsorted([era.start for era in book.eras], matches.time, side="right") - 1


_SEGMENTS_WORTH_A_THREAD = 2
# Picks the matches of a batch that the caller wants events for.
_Watch = Callable[[Matches], np.ndarray]


def every_match(matches: Matches) -> np.ndarray:
    return np.ones(len(matches), bool)


class Cursor:
    """Moves the players' `states` and the `pools` from `time` on, through the matches up to `horizon`."""

    def __init__(
        self,
        replay_input: ReplayInput,
        states: States,
        time: int,
        horizon: int,
        advance: Advance = ignore,
    ) -> None:
        (self.states, self.pools), self.time = states, time
        self.replayed, self._looks_ahead = 0, False
        self._input, self._advance = replay_input, advance
        self._batches = replay_input.batches(time, horizon)
        if len(replay_input.reader.segments(time, horizon)) > _SEGMENTS_WORTH_A_THREAD:
            self._batches = read_ahead(self._batches)
        self._current = next(self._batches, None)
        if len(replay_input.pool_rules.starts) > 1:
            self._start_newcomers(time)

    def _start_newcomers(self, time: int) -> None:
        """Give everyone who has yet to play the starting values of this time's rules."""
        # A rating that was set in a linked pool rests on the level, though that is not listed yet.
        has_begun = self.states["listed"].copy()
        has_begun[self._input.pool_rules.levels[has_begun]] = True
        waiting = np.flatnonzero(~has_begun)
        self.states.put(waiting, self._input.first_states(time).players.take(waiting))

    def _due(self, until: int) -> Iterator[Matches]:
        """The batches up to `until`, cut so that no pool's rules change within one."""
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
            self.replayed += int(np.count_nonzero(are_real(due)))
            self._advance(len(due))
            yield due

    def _play(self, matches: Matches, with_events: bool = False) -> np.ndarray:
        return self._input.play(States(self.states, self.pools), matches, with_events)

    def would_change_by(self, until: int) -> bool:
        is_due = self._current is not None and self._current.time[0] <= until
        return is_due or any(self.time < start <= until for start in self._input.pool_rules.starts)

    def skip_to(self, until: int) -> np.ndarray:
        for matches in self._due(until):
            self._play(self._input.with_copies(matches, with_linked=False))
        return self.states

    def events_to(self, until: int, watch: _Watch = every_match) -> Iterator[tuple[Matches, np.ndarray]]:
        """Play on, yielding the watched matches with an event for each of their seats."""
        for matches in self._due(until):
            matches = matches if self._looks_ahead else self._input.with_copies(matches)
            watched = watch(matches) & self._input.are_wanted(matches)
            # A linked copy gets its events when the match before it is played.
            is_noted = watched | np.roll(watched & (matches.flags & LINKED_COPY > 0), -1)
            events = self._play(
                replace(matches, flags=matches.flags | is_noted * np.uint8(WATCHED)), with_events=True
            )
            if watched.all():
                yield matches, events
            elif watched.any():
                rows = np.flatnonzero(watched)
                yield matches.take(rows), events[matches.seats_of(rows)]

    def parts_to(
        self, until: int, watch: _Watch = every_match
    ) -> Iterator[tuple[Rules, Matches, np.ndarray]]:
        """Like `events_to`, but split by rulebook. Matches keep their order only within a pool."""
        for matches, events in self.events_to(until, watch):
            for part in self._input.pool_rules.parts(matches):
                yield part.rules, part.matches, events[part.seats]

    def look_ahead(self, fixtures: Matches) -> Iterator[tuple[Rules, Matches, np.ndarray]]:
        """Like `parts_to`, but for sorted fixtures in place of the ladder's matches. None is rated."""
        flags, left = fixtures.flags | np.uint8(UNPLAYED), np.zeros_like(fixtures.left)
        self._current, self._batches = replace(fixtures, flags=flags, left=left), iter(())
        self._looks_ahead = True
        return self.parts_to(max(self.time, int(fixtures.time[-1])))
