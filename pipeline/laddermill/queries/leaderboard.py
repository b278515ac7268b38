"""Snapshots and leaderboards of a day or a season, with the columns that the settings add."""

import datetime as dt
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import run_starts, to_numpy
from laddermill.base.errors import UsageError
from laddermill.base.text import listed, quoted
from laddermill.model.calendar import DAY, NEVER, Day
from laddermill.model.settings import Leaderboard, overlay, read_section
from laddermill.queries.standings import (
    TIMESTAMP,
    Filters,
    Ranked,
    check_top,
    filters_with,
    merit_of,
    nullable,
    ranked_players,
    top_of_each_pool,
    with_tiers,
)
from laddermill.rating.pace import ByPeriod, after_idle
from laddermill.rating.state import SET, VOID
from laddermill.rating.terms import levels_of, unlink, without_form
from laddermill.replay.cursor import Cursor
from laddermill.replay.schedule import Era, Rulebook
from laddermill.replay.view import LadderView, copy_of


def next_decay(view: LadderView, states: np.ndarray, now: int) -> tuple[np.ndarray, np.ndarray]:
    """When each player's rating next decays, or NEVER, and the rating then. Future [[changes]] count."""
    times, ratings = np.full(len(states), NEVER), np.full(len(states), np.nan)
    last = view.calendar.end_of(dt.date(limits.LAST_YEAR, 1, 1))

    def note_falls(book: Rulebook, players: np.ndarray, when: np.ndarray) -> None:
        """Record the times at which a rating really falls. After a full season reset, it does not."""
        if len(players):
            before, after = (_after_idle(book, states, players, moments) for moments in (when - 1, when))
            falls = (after[0] < before[0]) & (after[1] < before[1])
            times[players[falls]], ratings[players[falls]] = when[falls], after[1, falls]

    levels = levels_of(states)
    for book, own in view.pool_rules.groups():
        played = np.arange(len(states))[own][levels["idle_since"][own] != NEVER]
        for era, end in book.eras_between(now, last):
            if era.settings.decay.enabled:
                players = played[times[played] == NEVER]
                players = players[without_form(levels)[players] > era.rules.traits.centre]
                if era.start > now:
                    note_falls(book, players, np.full(len(players), era.start))
                    players = players[times[players] == NEVER]
                steps = _next_decay_times(book, era, levels, players, max(now, era.start), end)
                note_falls(book, players[steps <= end], steps[steps <= end])
    return times, ratings


def _after_idle(book: Rulebook, states: np.ndarray, players: np.ndarray, times: np.ndarray) -> np.ndarray:
    """`after_idle` at a time for each player. All the times lie in one era."""
    first, last = int(times.min()), int(times.max())
    return after_idle(book.at(first).rules, states, players, times, book.spans(first, last))


def _next_decay_times(
    book: Rulebook, era: Era, states: np.ndarray, players: np.ndarray, now: int, end: int
) -> np.ndarray:
    """When each player's next whole idle period shows as decay."""
    period = era.settings.decay.period_days
    by_period = isinstance(era.rules.pace, ByPeriod)
    since = states["period_end" if by_period else "idle_since"][players]
    if by_period:
        idle_days = np.maximum((book.spans(now, now)["start"][-1] - since + DAY // 2) // DAY, 0)
    else:
        idle_days = (now - since) / DAY
    periods = np.floor(idle_days / period) + 1
    return decay_times(book, era, since, periods, now, end)


def decay_times(
    book: Rulebook, era: Era, since: np.ndarray, periods: np.ndarray, first: int, last: int
) -> np.ndarray:
    """When decay shows for players who have been idle from `since` for so many `periods`.

    Under rating periods, that is when the next one begins. No time may be due before `first`, and one
    that is after `last` is only known to be after it.
    """
    period = era.settings.decay.period_days
    days = np.minimum(periods * period, (last - since) / DAY + 1)
    if not isinstance(era.rules.pace, ByPeriod):
        times = since + np.round(days * DAY).astype(np.int64)
        # Rounding may leave a time just short of its period's end.
        return np.asarray(times + (np.floor((times - since) / DAY / period) < periods))
    due = since + np.ceil(days).astype(np.int64) * DAY - DAY // 2
    spans = book.spans(first, int(min(due.max(initial=first), last)))
    starts = np.append(spans["start"], [spans["end"][-1], last + 1])
    return np.asarray(starts[np.searchsorted(starts[:-1], due)])


_MOVEMENT = {"previous_rank", "rating_change"}


def _days_back(era: Era) -> int:
    """How many days the movement columns look back, or 0 if there are none."""
    own = era.settings.leaderboard
    return own.movement_days if _MOVEMENT.intersection(own.columns) else 0


def earlier_days(view: LadderView, day: dt.date) -> list[dt.date]:
    """The days whose standings the leaderboard of `day` is compared with."""
    backs = {_days_back(book.at(view.calendar.end_of(day))) for book in view.pool_rules.books}
    return sorted(day - dt.timedelta(back) for back in backs - {0})


@dataclass(frozen=True)
class Board:
    view: LadderView
    day: dt.date
    # The stored states, even where `ranked` is of a season or of peaks.
    states: np.ndarray
    ranked: Ranked
    # Gives the standings, under the same options, on one of `earlier_days`.
    ranked_on: Callable[[dt.date], Ranked]

    def snapshot(self) -> pa.Table:
        return with_tiers(self.view, self.day, *self.ranked)

    def leaderboard(self, also: Sequence[str] = ()) -> pa.Table:
        """The ranked players. A column is null in pools that do not ask for it, unless it is in `also`."""
        view, (players, table) = self.view, self.ranked
        if table["rank"].null_count:
            is_ranked = to_numpy(table["rank"].is_valid())
            players, table = players[is_ranked], table.filter(is_ranked)
        table, columns = view.labels.with_names(table), _Columns(self, players, table)
        eras = view.schedule.eras_at(view.calendar.end_of(self.day))
        asked = (name for era in eras for name in era.settings.leaderboard.columns)
        for name in dict.fromkeys([*asked, *also]):
            column, is_asked = getattr(columns, name)(), columns.asks_for(name) | (name in also)
            table = table.append_column(
                name, column if is_asked.all() else pc.if_else(is_asked, column, None)
            )
        table = with_tiers(view, self.day, players, table)
        if any(map(_is_conservative, eras)):
            table = table.append_column("conservative_rating", columns.conservative_rating())
        return table


def _is_conservative(era: Era) -> bool:
    return era.settings.leaderboard.rank_by == "conservative"


def board_of(
    view: LadderView, states: np.ndarray, day: dt.date, ranked_on: Callable[[dt.date], Ranked] | None = None
) -> Board:
    """The standings of these states. Without `ranked_on`, earlier days are replayed when needed."""

    def replayed(earlier: dt.date) -> Ranked:
        return ranked_players(view, view.states_on(earlier), earlier)

    return Board(view, day, states, ranked_players(view, states, day), ranked_on or replayed)


class _Columns:
    """A method for each of `leaderboard.columns`, and for the value that ranks."""

    def __init__(self, board: Board, players: np.ndarray, table: pa.Table) -> None:
        self._board, self._view, self._players, self._table = board, board.view, players, table
        self._now = board.view.calendar.end_of(board.day)

    def _setting(self, value: Callable[[Era], object]) -> np.ndarray:
        return np.broadcast_to(
            self._view.pool_rules.values(self._now, value, self._players), len(self._players)
        )

    def asks_for(self, name: str) -> np.ndarray:
        return self._setting(lambda era: name in era.settings.leaderboard.columns)

    @functools.cached_property
    def _earlier(self) -> np.ndarray:
        """Each player's rank and rating on the earlier day, or NaN."""
        board, backs = self._board, self._setting(_days_back)
        figures = np.full((2, len(self._players)), np.nan)
        for day in earlier_days(self._view, board.day):
            (players, table), rows = board.ranked_on(day), np.flatnonzero(backs == (board.day - day).days)
            for own, name in zip(figures, ("rank", "rating"), strict=True):
                of_player = np.full(len(self._view.index), np.nan)
                of_player[players] = to_numpy(table[name])
                own[rows] = of_player.take(self._players.take(rows))
        return figures

    def previous_rank(self) -> pa.Array:
        return nullable(np.nan_to_num(self._earlier[0]).astype(np.int32), np.isnan(self._earlier[0]))

    def rating_change(self) -> pa.Array:
        return nullable(to_numpy(self._table["rating"]) - self._earlier[1])

    def provisional(self) -> pa.Array:
        games = self._board.states["games"][self._players]
        return pa.array(games < self._setting(lambda era: era.provisional_games))

    def conservative_rating(self) -> pa.Array:
        rating, deviation = (to_numpy(self._table[name]) for name in ("rating", "deviation"))
        merit = merit_of(self._view, self._now, rating, deviation, self._players)
        return nullable(merit, ~self._setting(_is_conservative))

    def uncertainty(self) -> pa.Array:
        scale = self._setting(lambda era: era.rules.traits.points_per_deviation)
        return nullable(to_numpy(self._table["deviation"]) * scale)

    @functools.cached_property
    def _decay(self) -> tuple[np.ndarray, np.ndarray]:
        # For all players in their own order, which reads the states from memory much faster.
        times, ratings = next_decay(self._view, self._board.states, self._now)
        return times.take(self._players), ratings.take(self._players)

    def decays_at(self) -> pa.Array:
        return nullable(self._decay[0], self._decay[0] == NEVER, TIMESTAMP)

    def decays_to(self) -> pa.Array:
        return nullable(self._decay[1])


def leaderboard(
    view: LadderView,
    as_of: Day | None,
    pool: str | None,
    top: int | None,
    overrides: Mapping[str, Any],
    season: str | None = None,
    peak: bool = False,
    also: Sequence[str] = (),
) -> pa.Table:
    """The ranked players. `overrides` replace the `[leaderboard]` settings, as in `filters_with`."""
    check_top(top)
    day, in_pool = view.day(as_of), view.index.in_pool(pool)
    after = None
    if season is not None:
        first, last = _days_of(view, str(season).strip())
        if as_of is None and day < first:
            day = max(view.last_day, first)  # The ladder may hold matches after its day.
        after, day = view.calendar.start_of(first) - 1, min(day, last)
    if overrides.get("hidden") is not None:
        names = read_section(Leaderboard, overlay({}, overrides), "leaderboard.").hidden
        overrides = {**overrides, "hidden": [view.labels.player(str(name)) for name in names]}
    filters = filters_with(overrides, **({"max_idle_days": None} if peak else {}))
    standings = functools.partial(_standings, view, in_pool, filters, after, peak)
    table = Board(view, day, *standings(day), lambda earlier: standings(earlier)[1]).leaderboard(also)
    return table if top is None else top_of_each_pool(table, top)


def _standings(
    view: LadderView, in_pool: np.ndarray, filters: Filters, after: int | None, peak: bool, day: dt.date
) -> tuple[np.ndarray, Ranked]:
    """The stored states, and the standings. `after` is the moment before a season."""
    end = view.calendar.end_of(day)
    start = NEVER if peak else end
    cursor = view.cursor(start if after is None else min(after, end), end)
    before = cursor.states.copy()
    peaks = _peaks(view, cursor, end, filters, before["games"] * (after is not None)) if peak else None
    stored = cursor.skip_to(end)
    states = copy_of(stored) if after is None else of_season(stored, before)
    if peaks is not None:
        states["rating"] = states["peak"] = peaks["rating"]
        states["deviation"], states["idle_since"] = peaks["deviation"], NEVER
        unlink(states)
        states["listed"] &= np.isfinite(peaks["merit"])
    states["listed"] &= in_pool
    players, table = ranked_players(view, states, day, filters)
    if peaks is not None:
        table = table.append_column("peak_at", pa.array(peaks["time"][players], TIMESTAMP))
    return stored, (players, table)


def of_season(stored: np.ndarray, at_eve: np.ndarray) -> np.ndarray:
    """A copy of the states that counts only the games since `at_eve`, and lists only their players."""
    states = copy_of(stored)
    for name in ("wins", "draws", "losses", "disconnects"):
        states[name] -= at_eve[name]
    states["games"] = states["wins"] + states["draws"] + states["losses"]
    states["listed"] &= states["games"] > 0
    return states


def _days_of(view: LadderView, season: str) -> tuple[dt.date, dt.date]:
    view.require_seasons()
    last = view.day(season)
    starts = view.calendar.season_starts(last, last)
    if season not in starts:
        raise UsageError(f"There is no season {quoted(season)}. There are, for instance: {listed(starts)}.")
    return starts[season], last


def _peaks(
    view: LadderView, cursor: Cursor, end: int, filters: Filters, earlier_games: np.ndarray
) -> np.ndarray:
    """Each player's best values after an event that left them eligible for a rank. The first of equals."""
    peaks = np.zeros(
        len(cursor.states), [("merit", "f8"), ("rating", "f8"), ("deviation", "f8"), ("time", "i8")]
    )
    peaks["merit"] = -np.inf
    for matches, events in cursor.events_to(end):
        merit = merit_of(view, end, events["rating_after"], events["deviation_after"], matches.player)
        fewest = view.pool_rules.values(end, lambda era: filters(era).min_games, matches.player)
        widest = view.pool_rules.values(end, lambda era: filters(era).max_deviation, matches.player)
        games = events["games_before"] + (events["kind"] != SET) - earlier_games[matches.player]
        is_fit = (events["kind"] != VOID) & (games >= fewest) & (merit > peaks["merit"][matches.player])
        is_fit &= ~(events["deviation_after"] > widest.astype(float))
        seats = np.flatnonzero(is_fit)
        seats = seats[np.lexsort((-merit[seats], matches.player[seats]))]
        seats = seats[run_starts(matches.player[seats])]
        players = matches.player[seats]
        peaks["merit"][players] = merit[seats]
        peaks["rating"][players] = events["rating_after"][seats]
        peaks["deviation"][players] = events["deviation_after"][seats]
        peaks["time"][players] = np.repeat(matches.time, matches.sizes)[seats]
    return peaks
