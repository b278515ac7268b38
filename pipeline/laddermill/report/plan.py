"""What a page has room for: which days, which players, and how many of their matches."""

import bisect
import datetime as dt
import math
from dataclasses import astuple, dataclass

import numpy as np

from laddermill.base.arrays import run_heads, run_starts, to_numpy
from laddermill.queries.standings import ranked_players
from laddermill.replay.view import LadderView
from laddermill.report.people import People

_MOST_DAYS = 4000
# Days that are no snapshots are added, the latest first, until the tables have so many rows.
_DAILY_ROWS = 2_000_000
_ONE_DAY = dt.timedelta(1)
# Any day's table has at most so many leaders of each pool who are in no other, since they have fallen since.
_MOST_LEADERS = 100
_BIGGEST_MOVERS = 50


@dataclass(frozen=True)
class Room:
    standings_rows: float
    players: float
    pages: float
    match_rows: float
    pools: float

    def times(self, share: float) -> "Room":
        return Room(*(share * amount for amount in astuple(self)))


ONE_FILE = Room(standings_rows=60_000, players=5000, pages=3000, match_rows=110_000, pools=200)
SITE = Room(standings_rows=15_000_000, players=math.inf, pages=math.inf, match_rows=math.inf, pools=math.inf)


@dataclass(frozen=True)
class Plan:
    # The first is the day before the first match.
    days: list[dt.date]
    snapshots: list[dt.date]
    # The snapshot that movement is counted from.
    previous: dt.date | None
    # For each season, the day before it and its last day, which may lie ahead.
    seasons: dict[str, tuple[dt.date, dt.date]]
    # Who is in every day's table, and how many from the top of each pool are in it in any case.
    in_tables: np.ndarray
    leaders: int
    has_page: np.ndarray
    most_matches: int | None
    match_rows: int
    left_out: dict[str, int]


def make_plan(view: LadderView, people: People, room: Room, top: int | None) -> Plan:
    as_of, first = view.as_of, min(view.first_day or view.as_of, view.as_of)
    players, table = people.in_order(view, as_of, *ranked_players(view, view.states_on(as_of), as_of))
    is_shown = ~people.is_hidden[players]
    players, table = players[is_shown], table.filter(is_shown)
    snapshots = view.snapshot_days() or view.snapshot_days("month")
    previous = max((day for day in snapshots if day < as_of), default=None)
    starts = view.calendar.season_starts(first, as_of)
    seasons = {
        name: (start - _ONE_DAY, view.day(name))
        for name, start in starts.items()
        if start <= as_of and view.day(name) >= first
    }

    # Taking every pool's first, then every pool's second, shares room out evenly. The unranked come last.
    pools, is_unranked = people.pool[players], to_numpy(table["rank"].is_null())
    depth = _depths(pools, is_unranked)
    largest = np.argsort(-np.bincount(pools), kind="stable")[: int(min(max(room.pools, 1), len(pools)))]
    rows = np.flatnonzero(np.isin(pools, largest))
    rows = rows[np.lexsort((depth[rows], is_unranked[rows]))]

    in_tables, has_page = np.zeros((2, len(people.pool)), bool)
    most = int(min(max(room.players, 1), len(players)))
    in_tables[players[rows[:most]]] = True
    if len(rows) > most and previous:
        ratings, count = to_numpy(table["rating"])[rows], max(min(_BIGGEST_MOVERS, most // 10), 1)
        in_tables[_biggest_movers(view, people, players[rows], ratings, previous, count)] = True
    paged = rows[depth[rows] < (top or len(players))]
    paged = paged[: int(min(max(room.pages, 1), most))]
    has_page[players[paged]] = True

    tables = int(min(max(room.standings_rows / max(in_tables.sum(), 1), 3), _MOST_DAYS))
    kept_seasons = dict(list(seasons.items())[-max(tables // 2, 1) :])
    tables -= len(kept_seasons)
    wanted = sorted({*snapshots, as_of})
    ends = {day for span in kept_seasons.values() for day in span if first <= day < as_of}
    ends = ends if tables - len(ends) >= 3 else set()
    days = {*wanted, *ends}
    if len(days) > tables:
        days = {*_thinned(wanted, tables - len(ends)), *ends}
    span = (as_of - first).days + 1
    if span < 31 * tables and len(fuller := days.union(view.snapshot_days("month"))) <= tables:
        days = fuller
    daily = min(tables, _DAILY_ROWS // max(int(in_tables.sum()), 1))
    # Unless every day fits, a file's room is better spent on matches.
    daily = daily if span <= daily or math.isinf(room.match_rows) else daily // 2
    for back in range(span):
        if len(days) >= daily:
            break
        days.add(as_of - back * _ONE_DAY)
    leaders = min(max(most // (5 * max(len(largest), 1)), 1), _MOST_LEADERS)

    seats = to_numpy(table["games"])[paged] + to_numpy(table["disconnects"])[paged]
    left_out = {
        "days": len(set(wanted) - days),
        "seasons": len(seasons) - len(kept_seasons),
        "players": len(players) - int(in_tables.sum()),
        "pools": len(np.unique(pools)) - len(np.unique(people.pool[in_tables])),
    }
    snapshots = sorted(set(wanted) & days)
    most_matches = _most_each(seats, room.match_rows)
    return Plan(
        [first - _ONE_DAY, *sorted(days)],
        snapshots,
        previous,
        kept_seasons,
        in_tables,
        leaders,
        has_page,
        most_matches,
        int(seats.clip(max=most_matches).sum()),
        left_out,
    )


def _thinned(days: list[dt.date], most: int) -> list[dt.date]:
    """The recent ones, and an even choice of the others."""
    if len(days) <= most:
        return days
    recent = max(most // 4, 2)
    older = np.linspace(0, len(days) - recent - 1, most - recent).round().astype(int)
    return [days[index] for index in np.unique(older)] + days[-recent:]


def _depths(pools: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """How many of its pool come before each, by the last of these keys first."""
    order = np.lexsort((*keys, pools))
    depth = np.empty(len(pools), int)
    depth[order] = np.arange(len(pools)) - run_heads(run_starts(pools[order]))
    return depth


def _biggest_movers(
    view: LadderView, people: People, players: np.ndarray, ratings: np.ndarray, previous: dt.date, count: int
) -> np.ndarray:
    """So many of these players each way. The pools take turns, since their points cannot be compared."""
    states = view.states_on(previous)
    change = (ratings - view.after_idle(states, previous).rating[players])[states["listed"][players]]
    players = players[states["listed"][players]]
    pools, numbers = people.pool[players], people.number[players]
    ends = (np.lexsort((pools, _depths(pools, numbers, way * change)))[:count] for way in (1, -1))
    return np.asarray(players[np.concatenate(list(ends))])


def _most_each(counts: np.ndarray, room: float) -> int | None:
    """The highest limit on these counts that keeps their sum within the room, if one is needed."""
    if counts.sum() <= room:
        return None
    return max(bisect.bisect(range(counts.max()), room, key=lambda most: counts.clip(max=most).sum()) - 1, 1)
