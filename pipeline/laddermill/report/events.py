"""The pages of events, which are the matches of over two sides.

An event's address is its pool, its day and its number within these. So it holds no match id, and changes
only if an earlier event of that day is added or removed.
"""

import math
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import offsets_of, run_starts, to_numpy
from laddermill.base.spool import Spool, Spooled
from laddermill.report.plan import MINUTES_A_DAY, People, Plan, as_lists, depths
from laddermill.report.standings import ROWS_PER_PART, Part

# The columns that describe a whole event, and those of a row in its table.
_OF_EVENT = ("minute", "nth", "played_in")
_OF_ROW = ("place", "follows", "left")
# A hidden player's row has none of these.
_PRIVATE = ("kind", "expected_place", "performance", "rating", "change")
COLUMNS = ("player", "field", *_OF_EVENT, *_OF_ROW, *_PRIVATE)


class Events:
    """Numbers the events, and keeps their tables until it is known which of them have room."""

    def __init__(self, people: People, plan: Plan, spool: Spool) -> None:
        self._people, self._has_page, self._spool = people, plan.has_page, spool
        self._has_room = np.bincount(people.pool, plan.in_tables) > 0
        self._numbered: Counter[tuple[int, int]] = Counter()
        self._rows_on: Counter[int] = Counter()
        self._waiting: list[Spooled] = []
        # Once `parts` is exhausted: the first day with pages, and in how many parts events are looked up.
        self.first_day, self.shards = 0, 0

    def number(self, pools: np.ndarray, minutes: np.ndarray) -> np.ndarray:
        """The next events' numbers, which start at 1 in each pool and day."""
        keys = np.column_stack([pools, minutes // MINUTES_A_DAY])
        keys, which, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        added = dict(zip(map(tuple, keys.tolist()), counts.tolist(), strict=True))
        before = np.array([self._numbered[key] for key in added], int)
        self._numbered.update(added)
        return np.asarray(1 + before[which.ravel()] + depths(which.ravel()))

    def add(self, table: pa.Table) -> None:
        """Keep the `COLUMNS` of whole events, whose rows are in the order of their tables."""
        table = table.filter(self._has_room[self._people.pool[to_numpy(table["player"])]])
        if len(table):
            days, counts = np.unique(to_numpy(table["minute"]) // MINUTES_A_DAY, return_counts=True)
            self._rows_on.update(dict(zip(days.tolist(), counts.tolist(), strict=True)))
            self._waiting.append(self._spool.put(table))

    def parts(self, room: float) -> Iterator[Part]:
        """The tables of as many of the latest days as fit in `room` rows, and where each is to be found."""
        days = sorted(self._rows_on, reverse=True)
        fitting = np.count_nonzero(np.cumsum([self._rows_on[day] for day in days]) <= room)
        self.first_day = days[fitting] + 1 if fitting < len(days) else min(days, default=0)
        number, found = 0, []
        for table in map(Spooled.collect, self._waiting):
            table = table.filter(to_numpy(table["minute"]) >= self.first_day * MINUTES_A_DAY)
            if not len(table):
                continue
            columns = {name: to_numpy(table[name]) for name in COLUMNS}
            found.append(self._headings(columns, number * ROWS_PER_PART))
            rows = self._rows(columns)
            for start in range(0, len(table), ROWS_PER_PART):
                part = {name: values[start : start + ROWS_PER_PART] for name, values in rows.items()}
                yield f"places-{number}", as_lists(part)
                number += 1
        if found:
            yield from self._index(
                {name: np.concatenate([each[name] for each in found]) for name in found[0]}
            )

    def _headings(self, columns: dict[str, np.ndarray], first_row: int) -> dict[str, np.ndarray]:
        pools = self._people.pool[columns["player"]]
        starts = np.flatnonzero(run_starts(pools, columns["minute"], columns["nth"]))
        return {name: columns[name][starts] for name in _OF_EVENT} | {
            "pool": pools[starts],
            "field": np.maximum.reduceat(columns["field"], starts),
            "first": first_row + starts,
            "count": np.diff(starts, append=len(pools)),
        }

    def _rows(self, columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        people, players = self._people, columns["player"]
        is_hidden = people.is_hidden[players]
        return {
            "id": np.where(self._has_page[players], people.ids(players), ""),
            "name": np.where(is_hidden, np.array(None), people.names(players)),
            **{name: columns[name] for name in _OF_ROW},
            **{name: np.where(is_hidden, 0, columns[name]) for name in _PRIVATE},
        }

    def _index(self, headings: dict[str, np.ndarray]) -> Iterator[Part]:
        """`events.js` works out the same part from an address."""
        self.shards = math.ceil(len(headings["nth"]) / ROWS_PER_PART)
        shard = headings["minute"] // MINUTES_A_DAY - self.first_day + headings["nth"] + headings["pool"]
        shard %= self.shards
        bounds = offsets_of(np.bincount(shard, minlength=self.shards))
        for number, rows in enumerate(np.split(np.argsort(shard, kind="stable"), bounds[1:-1])):
            yield f"events-{number}", {name: values[rows].tolist() for name, values in headings.items()}
