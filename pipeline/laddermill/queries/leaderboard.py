"""The ranked players of a day or a season, by their ratings then or by their best."""

import datetime as dt
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_starts
from laddermill.base.errors import UsageError
from laddermill.base.text import listed, quoted
from laddermill.model.calendar import NEVER, Day
from laddermill.model.settings import Leaderboard, overlay, read_section
from laddermill.queries.board import Board
from laddermill.queries.standings import (
    TIMESTAMP,
    Filters,
    Ranked,
    check_top,
    filters_with,
    merit_of,
    ranked_players,
    top_of_each_pool,
)
from laddermill.rating.state import SET, VOID
from laddermill.replay.cursor import Cursor
from laddermill.replay.states_at import copy_of
from laddermill.replay.view import LadderView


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
    """`overrides` take the place of the `[leaderboard]` settings, where not None, but `hidden` adds."""
    check_top(top)
    ranked = board_for(view, as_of, pool, overrides, season, peak).leaderboard(also)
    return ranked if top is None else top_of_each_pool(ranked, top)


def board_for(
    view: LadderView,
    as_of: Day | None,
    pool: str | None,
    overrides: Mapping[str, Any],
    season: str | None,
    peak: bool,
) -> Board:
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
    return Board(view, day, *standings(day), lambda earlier: standings(earlier)[1])


def _standings(
    view: LadderView, in_pool: np.ndarray, filters: Filters, after: int | None, peak: bool, day: dt.date
) -> tuple[np.ndarray, Ranked]:
    """The stored states, and the standings. `after` is the moment before a season."""
    end = view.calendar.end_of(day)
    cursor = view.cursor(min(after, end) if after is not None else NEVER if peak else end, end)
    before = cursor.states.copy()
    peaks = _peaks(view, cursor, end, filters, before["games"] * (after is not None)) if peak else None
    stored = cursor.skip_to(end)
    states = copy_of(stored) if after is None else of_season(stored, before)
    if peaks is not None:
        states["rating"] = states["peak"] = peaks["rating"]
        states["deviation"], states["idle_since"] = peaks["deviation"], NEVER
        states["listed"] &= np.isfinite(peaks["merit"])
    states["listed"] &= in_pool
    players, table = ranked_players(view, states, day, filters)
    if peaks is not None:
        table = table.append_column("peak_at", pa.array(peaks["time"][players], TIMESTAMP))
    return stored, (players, table)


def of_season(stored: np.ndarray, at_eve: np.ndarray) -> np.ndarray:
    """A copy in which only the games since the season's eve count, and only those who had one are listed."""
    states = copy_of(stored)
    for name in ("wins", "draws", "losses", "disconnects"):
        states[name] -= at_eve[name]
    states["games"] = states["wins"] + states["draws"] + states["losses"]
    states["listed"] &= states["games"] > 0
    return states


def _days_of(view: LadderView, season: str) -> tuple[dt.date, dt.date]:
    if not view.settings.seasons.yearly and not view.settings.seasons.starts:
        raise UsageError("This ladder has no seasons. Set seasons.yearly or seasons.starts.")
    last = view.day(season)
    starts = view.calendar.season_starts(last, last)
    if season not in starts:
        raise UsageError(f"There is no season {quoted(season)}. There are, for instance: {listed(starts)}.")
    return starts[season], last


def _peaks(
    view: LadderView, cursor: Cursor, end: int, filters: Filters, earlier_games: np.ndarray
) -> np.ndarray:
    """Each player's best moment after an event that left them fit to be ranked. Of equals, the first."""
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
        values = (
            merit,
            events["rating_after"],
            events["deviation_after"],
            np.repeat(matches.time, matches.sizes),
        )
        for name, column in zip(peaks.dtype.names or (), values, strict=True):
            peaks[name][matches.player[seats]] = column[seats]
    return peaks
