"""The standings of each day and season, with the sums by cause from which the page takes its movers."""

import bisect
import datetime as dt
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import NEVER
from laddermill.queries.causes import Causes
from laddermill.queries.leaderboard import board_for
from laddermill.queries.standings import ranked_players
from laddermill.replay.view import LadderView
from laddermill.report.people import People, as_lists
from laddermill.report.plan import Plan
from laddermill.report.scales import Scales
from laddermill.runtime.arrays import run_starts, to_numpy

ROWS_PER_PART = 1000
RECORD = ("games", "wins", "draws", "losses")
MARKS = ("provisional", "tier")
_TREND_SNAPSHOTS = 12
_PODIUM = 3
_BARS = 24
Part = tuple[str, Any]


class Standings:
    """Once `parts` has been drawn, the attributes hold what the other parts need."""

    def __init__(self, view: LadderView, people: People, scales: Scales, plan: Plan) -> None:
        self._view, self._people, self._scales, self._plan = view, people, scales, plan
        # For each pool and table: its first row, its rows, the ranked among them, and all who are ranked.
        self.extents: dict[int, dict[str, list[int]]] = defaultdict(dict)
        self.podiums: dict[int, dict[str, Any]] = defaultdict(dict)
        # For each day and each player who has a page: rating, deviation, and decay and carry so far.
        self.column = np.cumsum(plan.has_page) - 1
        self.curves = np.zeros(
            (4, len(plan.days), plan.has_page.sum()), np.int64 if scales.has_decimals else np.int32
        )
        self.first_day = np.full(len(people.pool), len(plan.days))
        # For each season and each such player: rank, rating, record and marks.
        self.seasons = np.zeros((len(plan.seasons), plan.has_page.sum(), 2 + len(RECORD + MARKS)), np.int64)

    def parts(self) -> Iterator[Part]:
        view, people, plan = self._view, self._people, self._plan
        self._cursor = cursor = view.cursor(NEVER, view.calendar.end_of(view.as_of))
        causes, trend = Causes(view), []
        before = np.zeros((3, len(people.pool)), np.int64)
        for number, day in enumerate(plan.days):
            sums = causes.up_to(cursor, day)
            players, table = people.in_order(view, day, *ranked_players(view, cursor.states, day))
            columns = self._columns(day, cursor.states, players, table)
            self._note_curves(number, players, table, columns["deviation"], sums)
            columns |= {name: self._scales.fine(players, values[players]) for name, values in sums.items()}
            if day == plan.previous:
                before[0, players], before[1, players], before[2, players] = (
                    1,
                    columns["rank"],
                    columns["rating"],
                )
            if day in plan.snapshots[-_TREND_SNAPSHOTS:]:
                trend.append(number)
            if day == view.as_of:
                self.today, self.states = (players, table), cursor.states
                was_there, rank, rating = before[:, players]
                columns |= {"is_new": 1 - was_there, "rank_before": rank, "rating_before": rating}
                columns["trend"] = self._trends(players, trend)
            yield from self._cut(str(day), players, columns)

        for number, (name, end) in enumerate(plan.seasons.items()):
            board = board_for(view, view.as_of, None, {}, name, peak=False)
            players, table = people.in_order(view, min(end, view.as_of), *board.ranked)
            columns = self._columns(board.day, board.states, players, table)
            paged = plan.has_page[players]
            figures = (
                columns["rank"],
                self._scales.points(players, to_numpy(table["rating"])),
                *(columns[name] for name in RECORD + MARKS),
            )
            self.seasons[number, self.column[players[paged]]] = np.stack(figures, axis=1)[paged]
            on_podium = (columns["rank"] > 0) & (columns["rank"] <= _PODIUM) & plan.in_tables[players]
            for row in np.flatnonzero(on_podium).tolist():
                podium = self.podiums[people.pool[players[row]]].setdefault(name, [])
                if len(podium) < _PODIUM:
                    podium.append(
                        {
                            key: columns[key][[row]].tolist()[0]
                            for key in ("id", "name", "rank", "rating", "provisional", "no_page")
                        }
                    )
            yield from self._cut(f"season-{number}", players, columns)

    def _columns(
        self, day: dt.date, states: np.ndarray, players: np.ndarray, table: pa.Table
    ) -> dict[str, np.ndarray]:
        people = self._people
        return {
            "id": people.ids[players],
            "name": people.names[players],
            "no_page": 1 * ~self._plan.has_page[players],
            "rank": to_numpy(table["rank"].fill_null(0)),
            "rating": self._scales.fine(players, to_numpy(table["rating"])),
            **self._scales.figures(day, states, players, table),
            **{name: to_numpy(table[name]) for name in RECORD},
        }

    def _note_curves(
        self,
        day: int,
        players: np.ndarray,
        table: pa.Table,
        deviations: np.ndarray,
        sums: dict[str, np.ndarray],
    ) -> None:
        paged = self._plan.has_page[players]
        self.first_day[players] = np.minimum(self.first_day[players], day)
        figures = (
            self._scales.points(players, to_numpy(table["rating"])),
            deviations,
            *(self._scales.points(players, sums[name][players]) for name in ("from_decay", "from_carry")),
        )
        self.curves[:, day, self.column[players[paged]]] = np.stack(figures)[:, paged]

    def _trends(self, players: np.ndarray, days: list[int]) -> np.ndarray:
        trends = np.zeros(len(players), object)
        for row in np.flatnonzero(self._plan.has_page[players]).tolist():
            own = days[bisect.bisect_left(days, self.first_day[players[row]]) :]
            trends[row] = self.curves[0, own, self.column[players[row]]].tolist()
        return trends

    def _cut(self, table: str, players: np.ndarray, columns: dict[str, np.ndarray]) -> Iterator[Part]:
        """Pool by pool, with the ranked first."""
        pools, is_ranked = self._people.pool[players], columns["rank"] > 0
        ranked = np.bincount(pools, is_ranked & ~self._people.is_hidden[players])
        rows = np.flatnonzero(self._plan.in_tables[players])
        rows = rows[np.lexsort((~is_ranked[rows], pools[rows]))]
        sizes, held = np.bincount(pools[rows]), np.bincount(pools[rows], is_ranked[rows])
        for start in np.flatnonzero(run_starts(pools[rows])).tolist():
            pool = pools[rows[start]]
            self.extents[pool][table] = [start, int(sizes[pool]), int(held[pool]), int(ranked[pool])]
        for start in range(0, len(rows), ROWS_PER_PART):
            part = rows[start : start + ROWS_PER_PART]
            yield (
                f"table-{table}-{start // ROWS_PER_PART}",
                as_lists({name: values[part] for name, values in columns.items()}),
            )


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
