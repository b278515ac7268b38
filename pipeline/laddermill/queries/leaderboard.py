"""The ranked players of a day or a season, by their ratings then or by their best."""

import datetime as dt
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.errors import UsageError
from laddermill.model.calendar import NEVER, Day
from laddermill.model.settings import Leaderboard
from laddermill.queries.standings import (
    TIMESTAMP,
    as_leaderboard,
    check_top,
    filters_on,
    merit_of,
    ranked_players,
    top_of_each_pool,
)
from laddermill.rating.state import SET, VOID
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import run_starts
from laddermill.text import listed, quoted


def leaderboard(
    view: LadderView,
    as_of: Day | None,
    pool: str | None,
    top: int | None,
    overrides: Mapping[str, Any],
    season: str | None = None,
    peak: bool = False,
) -> pa.Table:
    """`overrides` take the place of the `[leaderboard]` settings, where not None, but `hidden` adds."""
    check_top(top)
    ranked = as_leaderboard(view, standings_for(view, as_of, pool, overrides, season, peak)[1])
    return ranked if top is None else top_of_each_pool(ranked, top)


def standings_for(
    view: LadderView,
    as_of: Day | None,
    pool: str | None,
    overrides: Mapping[str, Any],
    season: str | None,
    peak: bool,
) -> tuple[np.ndarray, pa.Table]:
    """As `ranked_players` gives them, the unranked included."""
    day, in_pool = view.day(as_of), view.index.in_pool(pool)
    after = NEVER
    if season is not None:
        first, last = _days_of(view, str(season).strip())
        if as_of is None and day < first:
            day = max(view.last_day, first)  # The ladder may hold matches after its day.
        after, day = view.calendar.start_of(first) - 1, min(day, last)
    filters = filters_on(view, day, overrides)
    if overrides.get("hidden") is not None:
        more = (view.labels.player(str(name)) for name in filters.hidden)
        filters = filters._replace(hidden=(*view.era_on(day).settings.leaderboard.hidden, *more))

    end = view.calendar.end_of(day)
    cursor = view.cursor(min(after, end) if season or peak else end, end)
    before = cursor.states.copy()
    peaks = _peaks(cursor, end, filters, before["games"] * bool(season)) if peak else None
    states = cursor.skip_to(end)
    if season is not None:
        for name in ("wins", "draws", "losses", "disconnects"):
            states[name] -= before[name]
        states["games"] = states["wins"] + states["draws"] + states["losses"]
        states["listed"] &= states["games"] > 0
    if peaks is not None:
        states["rating"] = states["peak"] = peaks["rating"]
        states["deviation"], states["idle_since"] = peaks["deviation"], NEVER
        states["listed"] &= np.isfinite(peaks["merit"])
        filters = filters._replace(max_idle_days=None)
    states["listed"] &= in_pool
    players, table = ranked_players(view, states, day, filters)
    if peaks is not None:
        table = table.append_column("peak_at", pa.array(peaks["time"][players], TIMESTAMP))
    return players, table


def _days_of(view: LadderView, season: str) -> tuple[dt.date, dt.date]:
    if not view.settings.seasons.yearly and not view.settings.seasons.starts:
        raise UsageError("This ladder has no seasons. Set seasons.yearly or seasons.starts.")
    last = view.day(season)
    starts = view.calendar.season_starts(last, last)
    if season not in starts:
        raise UsageError(f"There is no season {quoted(season)}. There are, for instance: {listed(starts)}.")
    return starts[season], last


def _peaks(cursor: Cursor, end: int, filters: Leaderboard, earlier_games: np.ndarray) -> np.ndarray:
    """Each player's best moment after an event that left them fit to be ranked. Of equals, the first."""
    peaks = np.zeros(
        len(cursor.states), [("merit", "f8"), ("rating", "f8"), ("deviation", "f8"), ("time", "i8")]
    )
    peaks["merit"] = -np.inf
    for matches, events in cursor.events_to(end):
        merit = merit_of(events["rating_after"], events["deviation_after"], filters, cursor.rules)
        games = events["games_before"] + (events["kind"] != SET) - earlier_games[matches.player]
        is_fit = (
            (events["kind"] != VOID) & (games >= filters.min_games) & (merit > peaks["merit"][matches.player])
        )
        if filters.max_deviation is not None:
            is_fit &= ~(events["deviation_after"] > filters.max_deviation)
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
