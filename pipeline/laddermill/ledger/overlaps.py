"""The search for origins without ids that may hold the same matches in other forms."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import (
    among,
    is_in,
    nth_of_each,
    one_array,
    run_heads,
    run_starts,
    to_numpy,
    to_records,
    to_table,
)
from laddermill.base.hashing import mixed
from laddermill.ledger.engine import Plan
from laddermill.ledger.rows import FRESH, Context, FreshBatch, entries, in_order, joined, rematches
from laddermill.model.calendar import DAY, FOREVER, NEVER
from laddermill.store.catalog import Input

# The most by which two time zones, or a match's start and end, are taken to differ.
_MOST_SHIFT, _MINUTE = DAY * 14 // 24, DAY // 1440
# A row: hashes of its origin, and of its players and result.
_RESULT = np.dtype(
    [("key", "u8"), ("result", "u8"), ("time", "i8"), ("arrival", "i8"), ("source", "i4"), ("is_new", "?")]
)
_TIMES = "first", "second", "third"
# Three consecutive rows of one origin: a hash of their players and results, and their times.
_TRIPLE = np.dtype(
    [
        ("key", "u8"),
        *((name, "i8") for name in (*_TIMES, "arrival", "origin")),
        *((name, "?") for name in ("is_new", "is_varied")),
    ]
)


class Pair(NamedTuple):
    """How two origins compare."""

    # The days with new rows on which two origins are not as two exports of one log would be.
    unexplained_days: np.ndarray
    # The rows that both have, and those of them that one has just brought.
    shared: np.ndarray
    newly_shared: np.ndarray
    # The rows that only one has, of the time that both cover.
    unshared: np.ndarray


def meetings(context: Context, rows: np.ndarray) -> np.ndarray:
    """A hash of each row's pool, day and players."""
    return np.asarray(mixed(context.calendar.days_of(rows["time"]) << 32 | rows["pool"]) + rows["players"])


def are_dates(context: Context, times: np.ndarray) -> np.ndarray:
    """Which of these times have no time of day."""
    return np.asarray(context.calendar.covered_until(times) != times)


class Overlaps:
    """Compares the origins without ids. Each is numbered by the index of its first copy that has matches."""

    def __init__(self, plan: Plan) -> None:
        assertions = plan.assertions
        self._assertions, self._batches, self._context = (
            assertions,
            assertions.batches,
            assertions.batches.context,
        )
        self._moved = {
            origin: np.unique(joined(parts)["content"])
            for origin, parts in assertions.moved.items()
            if origin
        }
        self._left_out = np.sort(np.concatenate([plan.dropped, assertions.withdrawn_addresses()]))
        numbers: dict[str | int, int] = {}
        self.copies: dict[int, list[Input]] = {}
        self._origin = np.full(len(assertions.inputs), -1)
        for source, copy in enumerate(assertions.inputs):
            if not copy.has_ids and copy.has_matches:
                self._origin[source] = origin = numbers.setdefault(copy.origin or source, source)
                self.copies.setdefault(origin, []).append(copy)
        spans = [
            (min(c.first_time for c in own), max(c.last_time for c in own)) for own in self.copies.values()
        ]
        self._spans = np.zeros((len(assertions.inputs), 2), np.int64)
        self._spans[list(self.copies)] = np.reshape(spans, (-1, 2))
        self._spans[list(self.copies), 1] = self._context.calendar.covered_until(
            self._spans[list(self.copies), 1]
        )
        self.files_with = Counter(own[-1].sha256 for own in self.copies.values())
        # A file that joins or leaves a dataset has all its rows counted in another way, as if they were new.
        self._regrouped = self._origins_of(
            [base for base, copy in assertions.copies.items() if copy.fed.is_regrouped]
        )

    def _origins_of(self, arrivals: np.ndarray | list[int]) -> np.ndarray:
        """For each arrival, the number of its origin, or -1 if that has ids or no matches."""
        return np.asarray(self._origin[self._assertions.sources_of(np.asarray(arrivals, np.int64))])

    def is_settled(self, first: Input, second: Input) -> bool:
        """Whether the ladder had these very files, and they are only parsed again."""
        if not self._batches.stored:
            return self._were_taken_alike(first, second)
        is_regrouped = any(copy.fed.is_regrouped for copy in self._assertions.copies.values())
        is_parsed = all(copy.arrival_base in self._assertions.copies for copy in (first, second))
        return is_parsed and not is_regrouped and self._were_taken_alike(first, second)

    def _were_taken_alike(self, first: Input, second: Input) -> bool:
        """Whether the ladder had these files side by side, grouped as now, and no fewer copies of them."""
        here, there = (self._context.known_files.get(copy.sha256, {}) for copy in (first, second))
        if self.files_with[first.sha256] > len(here) or self.files_with[second.sha256] > len(there):
            return False
        is_one = are_one(first.dataset, second.dataset)
        return any(a != b and are_one(here[a], there[b]) == is_one for a in here for b in there)

    def _meet(self, one: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
        """Whether the times of origins meet."""
        return np.asarray(
            (self._spans[one, 0] <= self._spans[other, 1]) & (self._spans[other, 0] <= self._spans[one, 1])
        )

    def _rows(self, first: int, last: int, origins: np.ndarray) -> Iterator[np.ndarray]:
        """What these origins assert on open days of this span, with the origin as `source`."""
        first = max(first, self._context.closed_until + 1)
        bases = {copy.arrival_base for origin in origins.tolist() for copy in self.copies[origin]}
        for number in self._batches.between(first, last):
            batch = self._batches[number]
            if isinstance(batch, FreshBatch) and batch.arrival_base and batch.arrival_base not in bases:
                continue
            rows = self._batches.rows(
                number, lambda matches: (matches.time >= first) & (matches.time <= last)
            )
            rows["source"] = self._origins_of(rows["arrival"])
            rows = rows[
                rows["is_asserted"]
                & ~rows["has_id"]
                & np.isin(rows["source"], origins)
                & ~among(rows["address"], self._left_out)
            ]
            if self._batches.storage_of(number) == FRESH and len(rows):
                rows["is_new"] = ~self._assertions.had(rows["source"][0], rows["content"])
                record = self._assertions.inputs[rows["source"][0]]
                if record.dataset in self._moved and record.arrival_base in self._assertions.copies:
                    # A file that has only moved keeps its rows, so this one repeats them.
                    rows["is_new"] |= among(rows["content"], self._moved[record.dataset])
            rows["is_new"] |= np.isin(rows["source"], self._regrouped)
            yield rows

    def _involved(self, spans: np.ndarray) -> tuple[np.ndarray, int, int]:
        """The fed origins whose spans meet another's, with those others, and the span in which they do."""
        origins = np.array(list(self.copies), np.int64)
        fed = self._origins_of(list(self._assertions.copies))
        involved, first, last = np.zeros(len(spans), bool), FOREVER, NEVER
        for origin in np.unique(fed[fed >= 0]).tolist():
            meet = (spans[origin, 0] <= spans[origins, 1]) & (spans[origins, 0] <= spans[origin, 1])
            if len(others := origins[meet & (origins != origin)]):
                involved[origin] = involved[others] = True
                first = min(first, int(max(spans[origin, 0], spans[others, 0].min())))
                last = max(last, int(min(spans[origin, 1], spans[others, 1].max())))
        return np.flatnonzero(involved), first, last

    def suspect_pairs(self) -> set[tuple[int, int]]:
        """Origins that have the same players on a day, where one of the two has just brought that row.

        Files of one dataset must have the same row.
        """
        involved, first, last = self._involved(self._spans)
        if not len(involved):
            return set()
        span = first - DAY, last + DAY
        datasets = {self.copies[origin][-1].dataset for origin in involved}
        keys: list[Callable[[np.ndarray], np.ndarray]] = []
        if any(datasets):
            keys.append(lambda rows: rows["rated"].copy())
        if len(datasets) > 1 or not any(datasets):
            keys.append(lambda rows: meetings(self._context, rows))
        tables = (
            pa.table({"key": key(rows), "origin": rows["source"].copy(), "is_new": rows["is_new"].copy()})
            for rows in self._rows(*span, involved)
            for key in keys
        )
        count = len(keys) * sum(self._batches[number].extent.count for number in self._batches.between(*span))
        pairs: set[tuple[int, int]] = set()
        by_start, by_end = np.argsort(np.argsort(self._spans, axis=0, kind="stable"), axis=0).T
        for table in self._context.spool.partition(tables, count, self._context.runtime.sizes.working_rows):
            key, origin, is_new = (to_numpy(one_array(column)) for column in table.columns)
            order = np.lexsort((~is_new, by_start[origin], key))
            order = order[run_starts(key[order], origin[order])]
            # To avoid comparing all pairs of files, compare each with two earlier ones: the one that starts
            # last, and the one that ends last.
            is_first = run_starts(key[order])
            ends = np.cumsum(is_first) * len(by_end) + by_end[origin[order]]
            longest = run_heads(ends == np.maximum.accumulate(ends))
            later = np.flatnonzero(~is_first)
            one, other = order[np.append(later - 1, longest[later - 1])], order[np.tile(later, 2)]
            is_suspect = (is_new[one] | is_new[other]) & self._meet(origin[one], origin[other])
            suspects = np.sort([origin[one[is_suspect]], origin[other[is_suspect]]], axis=0)
            pairs.update(map(tuple, np.unique(suspects, axis=1).T.tolist()))
        return pairs

    def compared(self, one: int, other: int) -> Pair:
        """Compare two origins on the days that both cover."""
        calendar, spans = self._context.calendar, self._spans[[one, other]]
        first, last = calendar.day_of(spans[:, 0].max()), calendar.day_of(spans[:, 1].min())
        rows = joined(self._rows(calendar.start_of(first), calendar.end_of(last), np.array([one, other])))
        rows = in_order(rows)
        rows["content"], rows["rated"] = rows["rated"], rematches(rows)
        a, b = (rows[rows["source"] == origin] for origin in (one, other))
        a, b = (own.compress(nth_of_each(own["rated"]) == 0) for own in (a, b))
        in_b, in_a = is_in(a["rated"], b["rated"]), is_in(b["rated"], a["rated"])
        rest = joined([a[~in_b], b[~in_a]])
        shared = (
            a[in_b],
            a[in_b & (a["is_new"] | is_in(a["rated"], b["rated"][b["is_new"]]))],
            rest[(rest["time"] >= spans[:, 0].max()) & (rest["time"] <= spans[:, 1].min())],
        )
        if in_b.any():
            step = -1 if any(self.copies[origin][-1].is_newest_first for origin in (one, other)) else 1
            a, b, in_b, in_a = a[::step], b[::step], in_b[::step], in_a[::step]
            by_time = (own["content"][np.argsort(own["time"], kind="stable")] for own in (a, b))
            # Only the days that both cover are at hand, so the spans must show that no row lies beyond.
            later = np.diff(calendar.days_of(spans.ravel()).reshape(2, 2), axis=0)
            is_first, is_last, count = (later >= 0).all(), (later <= 0).all(), int(in_b.sum())
            for x, y in ((a["content"], b["content"]), by_time):
                if (is_first and _runs_into(x, y, count)) or (is_last and _runs_into(y, x, count)):
                    return Pair(np.zeros(0, np.int64), *shared)
        a, b = a[~in_b], b[~in_a]
        # Files that share rows are at odds wherever each has a row that the other lacks. Others are only if
        # those rows have the same players. Rows with different times of day never are.
        who = [
            np.zeros(len(own), np.uint64) if in_b.any() else own["players"] + mixed(own["pool"])
            for own in (a, b)
        ]
        day_a, day_b = (
            mixed(calendar.days_of(own["time"])) + key for own, key in zip((a, b), who, strict=True)
        )
        is_at_odds = np.where(
            are_dates(self._context, a["time"]),
            is_in(day_a, day_b),
            is_in(day_a, day_b[are_dates(self._context, b["time"])])
            | is_in(mixed(a["time"]) + who[0], mixed(b["time"]) + who[1]),
        )
        days = np.intersect1d(
            calendar.days_of(a["time"][is_at_odds]), calendar.days_of(rows["time"][rows["is_new"]])
        )
        return Pair(days, *shared)

    def shifted(self) -> list[tuple[int, int, int, int]]:
        """Pairs of origins where three rows in a row repeat players and results at other times of day.

        Each comes with the arrivals of the first such rows.
        """
        days = self._context.calendar.days_of(self._spans[list(self.copies)].ravel()).reshape(-1, 2)
        by_day = np.zeros_like(self._spans)
        by_day[list(self.copies)] = days
        involved, first, last = self._involved(by_day)
        if not len(involved):
            return []
        span = first * DAY - 2 * DAY, last * DAY + 3 * DAY
        count = sum(self._batches[number].extent.count for number in self._batches.between(*span))
        spool, size = self._context.spool, self._context.runtime.sizes.working_rows
        by_origin = spool.partition(map(self._results, filter(len, self._rows(*span, involved))), count, size)
        tables = (to_table(self._triples(to_records(table, _RESULT))) for table in by_origin)
        like = [np.zeros((2, 0), _TRIPLE)]
        for table in spool.partition(tables, count, size):
            triples = to_records(table, _TRIPLE)
            triples = triples[np.lexsort([triples["first"], triples["key"]])]
            x, y = triples[:-1], triples[1:]
            is_like = (x["key"] == y["key"]) & (x["origin"] != y["origin"]) & (x["is_new"] | y["is_new"])
            x, y = x[is_like], y[is_like]
            shifts = np.stack([y[name] - x[name] for name in _TIMES])
            # Files that follow each other may well have the same three results, but hardly at the same pace.
            is_steady = (np.ptp(shifts, axis=0) <= _MINUTE) & x["is_varied"]
            is_like = shifts.any(axis=0) & (np.abs(shifts).max(axis=0) <= _MOST_SHIFT)
            is_like &= self._meet(x["origin"], y["origin"]) | is_steady
            like.append(np.stack([x[is_like], y[is_like]]))
        pairs = np.concatenate(like, axis=1)
        pairs = pairs[:, np.argsort(pairs["first"][0], kind="stable")]
        origins, found = np.sort(pairs["origin"], axis=0).T, []
        for one, other in np.unique(origins, axis=0).tolist():
            own, pair = pairs[:, (origins == (one, other)).all(axis=1)], self.compared(one, other)
            # Files that share rows may still differ by summer time, but only in rows that they do not share.
            if len(pair.shared):
                unshared = mixed(mixed(pair.unshared["source"])) + mixed(pair.unshared["time"])
                is_unshared = [
                    np.isin(mixed(mixed(own["origin"])) + mixed(own[name]), unshared) for name in _TIMES
                ]
                own = own[:, np.all(is_unshared, axis=(0, 1))]
            if own.size:
                found.append((one, other, int(own["arrival"][0, 0]), int(own["arrival"][1, 0])))
        return found

    def _results(self, rows: np.ndarray) -> pa.Table:
        timeless = replace(
            self._batches.fetch(rows), time=np.zeros(len(rows), np.int64), order=None, order_rest=None
        )
        results = np.zeros(len(rows), _RESULT)
        results["result"] = entries(timeless, self._context.as_rated, self._context.persons)["content"]
        results["key"] = mixed(rows["source"])
        for name in ("time", "arrival", "source", "is_new"):
            results[name] = rows[name]
        return to_table(results)

    def _triples(self, rows: np.ndarray) -> np.ndarray:
        """A _TRIPLE for each three consecutive rows, given all the results of some origins."""
        rows = rows[np.lexsort([rows["arrival"], rows["time"], rows["source"]])]
        first, second, third = rows[:-2], rows[1:-1], rows[2:]
        triples = np.zeros(len(first), _TRIPLE)
        triples["key"] = mixed(mixed(first["result"]) + second["result"]) ^ third["result"]
        triples["first"], triples["second"], triples["third"] = first["time"], second["time"], third["time"]
        triples["arrival"], triples["origin"] = first["arrival"], first["source"]
        triples["is_new"] = first["is_new"] | second["is_new"] | third["is_new"]
        triples["is_varied"] = (first["result"] != second["result"]) | (second["result"] != third["result"])
        has_time = ~are_dates(self._context, rows["time"])
        return np.asarray(triples[(first["source"] == third["source"]) & has_time[:-2] & has_time[2:]])


def are_one(dataset: str, other: str) -> bool:
    """Whether two files with these datasets are in the same one."""
    return dataset == other != ""


def _runs_into(first: np.ndarray, second: np.ndarray, shared: int) -> bool:
    """Whether the rows that these hashes share are the end of the first and the start of the second."""
    return np.array_equal(np.sort(first[-shared:]), np.sort(second[:shared]))
