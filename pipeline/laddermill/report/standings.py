"""The standings of each day and season, with the sums by cause from which the page takes its movers."""

import bisect
import datetime as dt
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import narrowed, run_heads, run_starts, to_numpy
from laddermill.model.matches import Matches
from laddermill.queries.diff.played import Played
from laddermill.queries.health import Causes
from laddermill.queries.leaderboard import of_season
from laddermill.queries.standings import ranked_players
from laddermill.rating.rules import Rules
from laddermill.replay.cursor import are_real
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.view import LadderView, copy_of
from laddermill.report.plan import People, Plan, as_lists
from laddermill.report.scales import Scales

_SEATS = 1 << 15


class Batcher:
    """Joins small batches of played matches, and hands them to `on_batch` by rulebook. End with `flush`.

    `on_batch` gets the rules, the matches, their events and `played_in`. That is 0 for a match in its own
    pool, and for its copy in an including pool, 1 more than the number of its own.
    """

    def __init__(
        self, pool_rules: PoolRules, on_batch: Callable[[Rules, Matches, np.ndarray, np.ndarray], None]
    ) -> None:
        self._pool_rules, self._on_batch = pool_rules, on_batch
        self._includes = np.array([pool in pool_rules.schedule.includes for pool in pool_rules.pools], bool)
        self._held: list[tuple[Matches, np.ndarray]] = []
        self._seats = self._era = 0

    def add(self, matches: Matches, events: np.ndarray) -> None:
        # No pool's rules may change within a batch.
        era = bisect.bisect(self._pool_rules.starts, matches.time[0])
        if era != self._era or self._seats + len(events) > _SEATS:
            self.flush()
        self._held.append((matches, events))
        self._seats, self._era = self._seats + len(events), era

    def flush(self) -> None:
        if self._held:
            batches, events = zip(*self._held, strict=True)
            self._held, self._seats = [], 0
            matches, joined = Matches.concat(batches), np.concatenate(events)
            pools = self._pool_rules.pool_of_player[matches.player[matches.offsets[:-1]]]
            # A match's copies come right after it.
            is_copy = self._includes[pools] & are_real(matches)
            played_in = (1 + pools[run_heads(~is_copy)]) * is_copy
            for part in self._pool_rules.parts(matches):
                self._on_batch(part.rules, part.matches, joined[part.seats], played_in[part.rows])


ROWS_PER_PART = 1000
RECORD = ("games", "wins", "draws", "losses")
_MARKS = ("provisional", "tier")
_TREND_SNAPSHOTS = 12
_PODIUM = 3
# At most so many players who share a place are named.
_MOST_SHARING = 5
_BARS = 24
Part = tuple[str, Any]


class Standings:
    """The tables of standings. Once `parts` is exhausted, the attributes hold what other parts need."""

    def __init__(self, view: LadderView, people: People, scales: Scales, plan: Plan) -> None:
        self._view, self._people, self._scales, self._plan = view, people, scales, plan
        # For each pool and table: its first row, its number of rows, how many ranked rows come before the
        # first gap, the number of ranked players, the last rank before that gap, and how many are hidden.
        self.extents: dict[int, dict[str, list[int]]] = defaultdict(dict)
        self.podiums: dict[int, dict[str, Any]] = defaultdict(dict)
        # Whether each player was there at the previous snapshot, with their rank and rating then.
        self._before = np.zeros((3, len(people.pool)), np.int64)
        # Everyone's rating at each of the last snapshots, and who was listed by then.
        self._trend: list[tuple[np.ndarray, np.ndarray]] = []
        self._has_room = np.bincount(people.pool, plan.in_tables) > 0
        self._played = Played(view)
        self.column = np.cumsum(plan.has_page) - 1
        # For each season and each player who has a page: rank, rating, record and marks.
        self.seasons = np.zeros((len(plan.seasons), plan.has_page.sum(), 2 + len(RECORD + _MARKS)), np.int64)

    def parts(self, batcher: Batcher) -> Iterator[Part]:
        """The report's replay, which stops at each day that has a table, and at both ends of each season."""
        view, plan = self._view, self._plan
        causes, numbers = Causes(view), {day: number for number, day in enumerate(plan.days)}
        eves = {eve for eve, _ in plan.seasons.values()}
        ends = {
            min(plan.seasons[name][1], view.as_of): (number, name) for number, name in enumerate(plan.seasons)
        }

        def on_events(matches: Matches, events: np.ndarray) -> None:
            causes.add(matches, events)
            self._played.add(matches, events)
            batcher.add(matches, events)

        at_eve = np.zeros(0)  # Each season's eve comes before its end.
        for day, states in view.replay_days(sorted({*numbers, *eves, *ends}), on_events):
            if day in numbers:
                yield from self._of_day(numbers[day], states, causes.totals(states, day))
            if day in ends:
                yield from self._of_season(*ends[day], day, states, at_eve)
            if day in eves:
                at_eve = copy_of(states)
        batcher.flush()
        del self._before, self._trend  # The later parts need their memory.

    def _of_day(self, number: int, states: np.ndarray, sums: dict[str, np.ndarray]) -> Iterator[Part]:
        view, plan, day = self._view, self._plan, self._plan.days[number]
        players, table = self._people.in_order(view, day, *ranked_players(view, states, day))
        columns = self._columns(day, states, players, table)
        columns |= {name: self._scales.fine(players, sums.pop(name)[players]) for name in list(sums)}
        columns["unplayed"] = columns["games"] - self._played.tallies(states, players)["games"]
        if not number:
            self.starts_empty = not len(players)
        if day == plan.previous:
            self._before[0, players] = 1
            self._before[1:, players] = columns["rank"], columns["rating"]
        if day in plan.snapshots[-_TREND_SNAPSHOTS:]:
            ratings = np.zeros(len(states), np.int64)
            ratings[players] = self._scales.points(players, to_numpy(table["rating"]))
            self._trend.append((narrowed(ratings), states["listed"].copy()))
        if day == view.as_of:
            self.today, self.states = (players, table), states
            was_there, rank, rating = self._before[:, players]
            columns |= {"is_new": 1 - was_there, "rank_before": rank, "rating_before": rating}
        yield from self._cut(str(day), players, columns, with_trends=day == view.as_of)

    def _of_season(
        self, number: int, name: str, day: dt.date, stored: np.ndarray, at_eve: np.ndarray
    ) -> Iterator[Part]:
        view, states = self._view, of_season(stored, at_eve)
        players, table = self._people.in_order(view, day, *ranked_players(view, states, day))
        columns = self._columns(day, stored, players, table)
        paged = self._plan.has_page[players]
        figures = (
            columns["rank"],
            self._scales.points(players, to_numpy(table["rating"])),
            *(columns[name] for name in RECORD + _MARKS),
        )
        self.seasons[number, self.column[players[paged]]] = np.stack(figures, axis=1)[paged]
        self._note_podiums(name, players, columns)
        yield from self._cut(f"season-{number}", players, columns)

    def _note_podiums(self, season: str, players: np.ndarray, columns: dict[str, np.ndarray]) -> None:
        """Record how many players share each place, and the first few. A hidden player is None."""
        people, ranks = self._people, columns["rank"]
        rows = np.flatnonzero((ranks > 0) & (ranks <= _PODIUM) & self._has_room[people.pool[players]])
        # The hidden come last, or their place among equals would hint at their names.
        for row in rows[np.argsort(people.is_hidden[players[rows]], kind="stable")].tolist():
            podium = self.podiums[people.pool[players[row]]].setdefault(
                season, [{"count": 0, "rows": []} for _ in range(_PODIUM)]
            )
            place = podium[ranks[row] - 1]
            place["count"] += 1
            if place["count"] <= _MOST_SHARING:
                own = {"id": people.ids(players[[row]])[0], "name": people.names(players[[row]])[0]}
                own |= {
                    key: columns[key][row].item() for key in ("rating", "merit", "provisional", "no_page")
                }
                place["rows"].append(None if people.is_hidden[players[row]] else own)

    def _columns(
        self, day: dt.date, states: np.ndarray, players: np.ndarray, table: pa.Table
    ) -> dict[str, np.ndarray]:
        return {
            "no_page": 1 * ~self._plan.has_page[players],
            "rank": to_numpy(table["rank"].fill_null(0)),
            "rating": self._scales.fine(players, to_numpy(table["rating"])),
            "merit": self._scales.merit(day, players, table),
            **self._scales.figures(day, states, players, table),
            **{name: to_numpy(table[name]) for name in RECORD},
        }

    def _trends(self, players: np.ndarray) -> np.ndarray:
        trends = np.zeros(len(players), object)
        ratings = np.stack([each[players] for each, _ in self._trend], axis=1)
        listed = np.stack([each[players] for _, each in self._trend], axis=1)
        for row in np.flatnonzero(self._plan.has_page[players]).tolist():
            trends[row] = ratings[row, listed[row]].tolist()
        return trends

    def _cut(
        self, table: str, players: np.ndarray, columns: dict[str, np.ndarray], with_trends: bool = False
    ) -> Iterator[Part]:
        """Cut a table into parts: pool by pool, with the ranked players first."""
        people, plan, ranks = self._people, self._plan, columns["rank"]
        pools, is_hidden, in_all = people.pool[players], people.is_hidden[players], plan.in_tables[players]
        ranked = np.flatnonzero((ranks > 0) & ~is_hidden)
        depth = np.arange(len(ranked)) - run_heads(run_starts(pools[ranked]))
        is_held = in_all.copy()
        is_held[ranked[depth < plan.leaders]] = True
        is_held &= self._has_room[pools]
        # Movers are taken only from those who are in every table.
        columns = columns | {"only_here": 1 * ~in_all}
        columns = {name: values for name, values in columns.items() if values.any()}

        count = len(self._has_room)
        totals = np.bincount(pools[ranked], minlength=count)
        hidden = np.bincount(pools[(ranks > 0) & is_hidden], minlength=count)
        gaps = np.flatnonzero(~is_held[ranked])
        gaps = gaps[run_starts(pools[ranked[gaps]])]
        whole, whole_to = totals.copy(), np.zeros(count, int)
        whole[pools[ranked[gaps]]], whole_to[pools[ranked[gaps]]] = depth[gaps], ranks[ranked[gaps]] - 1

        rows = np.flatnonzero(is_held)
        rows = rows[np.lexsort((ranks[rows] == 0, pools[rows]))]
        sizes = np.bincount(pools[rows], minlength=count)
        extents = np.stack([np.cumsum(sizes) - sizes, sizes, whole, totals, whole_to, hidden], axis=1)
        for pool in np.flatnonzero(sizes).tolist():
            self.extents[pool][table] = extents[pool].tolist()
        for start in range(0, len(rows), ROWS_PER_PART):
            part = rows[start : start + ROWS_PER_PART]
            own = {name: values[part] for name, values in columns.items()}
            if with_trends:  # Part by part, since a list for everyone would take much memory.
                own["trend"] = self._trends(players[part])
            yield f"table-{table}-{start // ROWS_PER_PART}", people.listed(players[part]) | as_lists(own)


def histogram(ratings: np.ndarray) -> dict[str, Any] | None:
    if not len(ratings):
        return None
    rough = max(float(np.ptp(ratings)), 1) / min(_BARS, max(6, 2 * math.sqrt(len(ratings))))
    magnitude = 10 ** math.floor(math.log10(rough))
    step = next(factor * magnitude for factor in (1, 2, 5, 10) if factor * magnitude >= rough)
    bars = np.floor(ratings / step).astype(np.int64)
    counts = np.bincount(bars - bars.min()).tolist()
    return {
        "start": float(bars.min() * step),
        "step": step,
        "counts": counts,
        "median": float(np.median(ratings)),
    }
