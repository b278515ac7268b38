"""Stops of the kind `overlap`: two places without ids that may hold the same matches in other forms."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import DAY
from laddermill.reconcile.copies import FRESH, Fresh, in_order, joined
from laddermill.reconcile.losses import meetings, rematches
from laddermill.reconcile.policy import Assertions
from laddermill.runtime.arrays import among, is_in, nth_of_each, one_array, run_heads, run_starts, to_numpy
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Input
from laddermill.text import counted

_ANSWER = (
    "If one is an edited copy of the other, leave the old one out and rebuild with laddermill run. If "
    "identical "
    "rows are one match and all others are new, give --set log.overlap=true. If every row is a match of its "
    "own, give --set log.overlap=false."
)
_ANSWER_FOR_DATASET = (
    "If files are being compacted, try again when that is done. If they overlap as exports do, give --set "
    "log.overlap=true. If every row is a match of its own, give --set log.overlap=false."
)
# Fewer identical rows in the files of a dataset may well be rematches, if they have no time of day.
_LEAST_REPEATED = 3


class Overlaps:
    def __init__(self, said: Assertions, dropped: np.ndarray) -> None:
        """`dropped` has the sorted addresses of the rows that tell their place nothing new."""
        self._said, self._batches, self._context = said, said.batches, said.batches.context
        self._left_out = np.sort(np.concatenate([dropped, said.withdrawn_addresses()]))
        self._bases = np.array([copy.arrival_base for copy in said.inputs])
        numbers: dict[str | int, int] = {}
        self._copies: dict[int, list[Input]] = {}
        self._place = np.full(len(said.inputs), -1)
        for source, copy in enumerate(said.inputs):
            # The first format did not keep a file's duplicates, so it cannot show how two overlap.
            if not copy.has_ids and copy.reading and copy.first_time <= copy.last_time:
                self._place[source] = place = numbers.setdefault(copy.place or source, source)
                self._copies.setdefault(place, []).append(copy)
        spans = [
            (min(c.first_time for c in own), max(c.last_time for c in own)) for own in self._copies.values()
        ]
        self._spans = np.zeros((len(said.inputs), 2), np.int64)
        self._spans[list(self._copies)] = np.reshape(spans, (-1, 2))
        self._files_with = Counter(own[-1].sha256 for own in self._copies.values())
        # A file that joins or leaves a dataset has all its rows counted in another way, as if they were new.
        self._regrouped = self._place[
            np.searchsorted(
                self._bases, [base for base, copy in said.copies.items() if copy.fed.is_regrouped]
            )
        ]

    def stops(self) -> Iterator[Stop]:
        repeats: dict[str, list[tuple[Input, Input, np.ndarray]]] = defaultdict(list)
        for one, other in sorted(self._suspect_pairs()):
            first, second = self._copies[one][-1], self._copies[other][-1]
            if not self._batches.stored and self._were_taken_alike(first, second):
                continue
            days, shared = self._unexplained_days(one, other)
            if _are_one(first.dataset, second.dataset):
                repeats[first.dataset] += [(first, second, shared)] if len(shared) else []
            elif len(days):
                more = f" and {counted(len(days) - 1, 'more day')}" if len(days) > 1 else ""
                cause = (
                    f"{first.path} and {second.path} have matches of the same players on "
                    f"{days[0].astype('datetime64[D]')}{more}, "
                    "and do not overlap as two exports of one log would."
                )
                pair = sorted([first.place, second.place])
                yield Stop(
                    "overlap",
                    cause,
                    _ANSWER,
                    tuple(f"{pair} {day}" for day in days.tolist()) if all(pair) else (),
                )
        for pairs in filter(None, repeats.values()):
            yield from self._half_compacted(pairs)

    def _were_taken_alike(self, first: Input, second: Input) -> bool:
        """Whether the ladder had these files side by side, grouped as now, and no fewer copies of them."""
        here, there = (self._context.known_files.get(copy.sha256, {}) for copy in (first, second))
        if self._files_with[first.sha256] > len(here) or self._files_with[second.sha256] > len(there):
            return False
        is_one = _are_one(first.dataset, second.dataset)
        return any(a != b and _are_one(here[a], there[b]) == is_one for a in here for b in there)

    def _half_compacted(self, pairs: list[tuple[Input, Input, np.ndarray]]) -> Iterator[Stop]:
        """All of a dataset's rows count, so old files beside their rewrite would double its matches."""
        times = np.concatenate([shared for _, _, shared in pairs])
        if len(times) >= _LEAST_REPEATED or (self._context.calendar.covered_until(times) == times).any():
            first, second, _ = max(pairs, key=lambda pair: len(pair[2]))
            cause = (
                f"Files of one dataset, such as {first.path} and {second.path}, have "
                f"{counted(len(times), 'row')} in common, and each would count twice."
            )
            # With the number of files, so that accepting one copy does not accept the next.
            subjects = tuple(
                " ".join(f"{copy.sha256} {self._files_with[copy.sha256]}" for copy in pair[:2])
                for pair in pairs
            )
            yield Stop("overlap", cause, _ANSWER_FOR_DATASET, subjects)

    def _meet(self, one: np.ndarray | int, other: np.ndarray | int) -> np.ndarray:
        """Whether the times of places meet."""
        return np.asarray(
            (self._spans[one, 0] <= self._spans[other, 1]) & (self._spans[other, 0] <= self._spans[one, 1])
        )

    def _rows(self, first: int, last: int, places: np.ndarray) -> Iterator[np.ndarray]:
        """What these places assert on open days of this span, with the place as `source`."""
        first = max(first, self._context.closed_until + 1)
        bases = {copy.arrival_base for place in places.tolist() for copy in self._copies[place]}
        for number in self._batches.between(first, last):
            batch = self._batches[number]
            if isinstance(batch, Fresh) and batch.arrival_base and batch.arrival_base not in bases:
                continue
            rows = self._batches.rows(
                number, lambda matches: (matches.time >= first) & (matches.time <= last)
            )
            rows["source"] = self._place[np.searchsorted(self._bases, rows["arrival"], side="right") - 1]
            rows = rows[
                rows["is_asserted"]
                & ~rows["has_id"]
                & np.isin(rows["source"], places)
                & ~among(rows["address"], self._left_out)
            ]
            if self._batches.home(number) == FRESH and len(rows):
                rows["is_new"] = ~self._said.had(rows["source"][0], rows["content"])
            rows["is_new"] |= np.isin(rows["source"], self._regrouped)
            yield rows

    def _suspect_pairs(self) -> set[tuple[int, int]]:
        """Places that have the same players on a day, where one of the two has just brought that row.

        Files of one dataset must have the same row.
        """
        calendar, places = self._context.calendar, np.array(list(self._copies), np.int64)
        if len(places) < 2:
            return set()
        self._spans[places, 1] = calendar.covered_until(self._spans[places, 1])
        fed = self._place[np.searchsorted(self._bases, list(self._said.copies))].tolist()
        involved: set[int] = set()
        first, last = [], []
        for place in {place for place in fed if place >= 0}:
            if len(others := places[self._meet(place, places) & (places != place)]):
                involved |= {place, *others.tolist()}
                first.append(max(self._spans[place, 0], self._spans[others, 0].min()))
                last.append(min(self._spans[place, 1], self._spans[others, 1].max()))
        if not involved:
            return set()
        span = int(min(first)) - DAY, int(max(last)) + DAY
        datasets = {self._copies[place][-1].dataset for place in involved}
        keys: list[Callable[[np.ndarray], np.ndarray]] = []
        if any(datasets):
            keys.append(lambda rows: rows["rated"].copy())
        if len(datasets) > 1 or not any(datasets):
            keys.append(lambda rows: meetings(self._context, rows))
        tables = (
            pa.table({"key": key(rows), "place": rows["source"].copy(), "is_new": rows["is_new"].copy()})
            for rows in self._rows(*span, np.array(sorted(involved)))
            for key in keys
        )
        count = len(keys) * sum(self._batches[number].extent.count for number in self._batches.between(*span))
        pairs: set[tuple[int, int]] = set()
        by_start, by_end = np.argsort(np.argsort(self._spans, axis=0, kind="stable"), axis=0).T
        for table in self._context.spool.partition(tables, count, self._context.runtime.sizes.working_rows):
            key, place, is_new = (to_numpy(one_array(column)) for column in table.columns)
            order = np.lexsort((~is_new, by_start[place], key))
            order = order[run_starts(key[order], place[order])]
            # So that many exports cost no square, a place is held against only two of those that begin
            # before it: the last to begin, and the last to end.
            is_first = run_starts(key[order])
            ends = np.cumsum(is_first) * len(by_end) + by_end[place[order]]
            longest = run_heads(ends == np.maximum.accumulate(ends))
            later = np.flatnonzero(~is_first)
            one, other = order[np.append(later - 1, longest[later - 1])], order[np.tile(later, 2)]
            is_suspect = (is_new[one] | is_new[other]) & self._meet(place[one], place[other])
            suspects = np.sort([place[one[is_suspect]], place[other[is_suspect]]], axis=0)
            pairs.update(map(tuple, np.unique(suspects, axis=1).T.tolist()))
        return pairs

    def _unexplained_days(self, one: int, other: int) -> tuple[np.ndarray, np.ndarray]:
        """The days with new rows on which two places are not as two exports of one log would be.

        Also the times of the rows that both have, and one has just brought.
        """
        calendar, spans = self._context.calendar, self._spans[[one, other]]
        first, last = calendar.day_of(spans[:, 0].max()), calendar.day_of(spans[:, 1].min())
        rows = joined(self._rows(calendar.start_of(first), calendar.end_of(last), np.array([one, other])))
        rows = in_order(rows)
        rows["rated"] = rematches(rows)
        a, b = (rows[rows["source"] == place] for place in (one, other))
        a, b = (own.compress(nth_of_each(own["rated"]) == 0) for own in (a, b))
        in_b, in_a = is_in(a["rated"], b["rated"]), is_in(b["rated"], a["rated"])
        shared = a["time"][in_b & (a["is_new"] | is_in(a["rated"], b["rated"][b["is_new"]]))]
        if in_b.any():
            step = -1 if any(self._copies[place][-1].is_newest_first for place in (one, other)) else 1
            a, b, in_b, in_a = a[::step], b[::step], in_b[::step], in_a[::step]
            by_time = in_b[np.argsort(a["time"], kind="stable")], in_a[np.argsort(b["time"], kind="stable")]
            # Only the days that both cover are at hand, so the spans must show that no row lies beyond.
            later = np.diff(calendar.days_of(spans.ravel()).reshape(2, 2), axis=0)
            for x, y in ((in_b, in_a), by_time):
                if ((later >= 0).all() and _runs_into(x, y)) or ((later <= 0).all() and _runs_into(y, x)):
                    return np.zeros(0, np.int64), shared
            days = np.intersect1d(calendar.days_of(a["time"][~in_b]), calendar.days_of(b["time"][~in_a]))
        else:
            days = calendar.days_of(a["time"][is_in(meetings(self._context, a), meetings(self._context, b))])
        return np.intersect1d(days, calendar.days_of(rows["time"][rows["is_new"]])), shared


def _are_one(dataset: str, other: str) -> bool:
    return dataset == other != ""


def _runs_into(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether the shared rows, as marked, are the end of the first and the start of the second."""
    return bool(first[first.argmax() :].all() and second[: second.sum()].all())
