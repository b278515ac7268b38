"""Which rows have to be resolved: those of the ids and times that tonight's assertions touch."""

import itertools
from collections.abc import Iterator

import numpy as np

from laddermill.base.arrays import among, any_between, one_array, sorted_distinct, to_numpy
from laddermill.base.hashing import id_keys
from laddermill.ledger.copies import FRESH, ROW, VOIDS, Batches, identity
from laddermill.ledger.policy import Assertions
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Extent, Matches

# Once the changes are a large share of the ladder, looking them up costs more than resolving everything.
_LARGE_SHARE = 1 / 8


class Scope:
    def __init__(self, assertions: Assertions, waiting: np.ndarray, is_everything: bool) -> None:
        """`waiting` has rows whose changes were refused before, which are looked at again."""
        self._assertions, self._batches, self._context = (
            assertions,
            assertions.batches,
            assertions.batches.context,
        )
        self._addresses = assertions.withdrawn_addresses()
        self._bases = np.array([copy.arrival_base for copy in assertions.inputs], np.int64)
        self._waiting, self._voids = waiting, self._void_rows()
        is_plain = not (is_everything or len(self._addresses) or self._voids["is_withdrawn"].any())
        fresh = range(len(self._batches.stored), len(self._batches))
        self._fresh = self._contested(list(fresh)) if is_plain else list(fresh)
        count = len(self._addresses) + sum(self._batches[number].extent.count for number in self._fresh)
        self._is_everything = is_everything or count > max(
            self._context.runtime.sizes.working_rows, _LARGE_SHARE * self._context.reader.version.matches
        )

    def rows(self) -> Iterator[np.ndarray]:
        batches, threads = self._batches, self._context.runtime.threads
        if self._is_everything or not batches.stored:
            numbers = [*range(len(batches.stored)), *self._fresh]
            found = itertools.chain([self._voids], threads.map(batches.rows, numbers))
        else:
            found = itertools.chain(self._touched())
        return map(self._labelled, filter(len, found))

    def _labelled(self, rows: np.ndarray) -> np.ndarray:
        rows["source"] = np.searchsorted(self._bases, rows["arrival"], side="right") - 1
        is_match = rows["storage"] <= FRESH
        rows["is_withdrawn"] |= is_match & among(rows["address"], self._addresses)
        rows["is_asserted"] &= ~rows["is_withdrawn"]
        rows["is_new"] |= rows["storage"] == FRESH
        # A row that has only moved, or been edited under its id, is no news to its origin.
        for source in (
            np.unique(rows["source"][rows["storage"] == FRESH]).tolist() if len(self._addresses) else ()
        ):
            rows["is_new"] &= (rows["source"] != source) | ~self._assertions.had(source, identity(rows))
        return rows

    def _void_rows(self) -> np.ndarray:
        voids, rows = self._assertions.voids, np.zeros(len(self._assertions.voids), ROW)
        for name in ("key", "check", "arrival"):
            rows[name] = to_numpy(one_array(voids[name]))
        rows["is_forced"] = to_numpy(one_array(voids["insists"]))
        rows["address"], rows["time"], rows["storage"] = np.arange(len(rows)), NEVER, VOIDS
        rows["has_id"] = rows["is_asserted"] = True
        for withdrawn in self._assertions.withdrawn_voids:
            rows["is_withdrawn"][withdrawn] = True
        rows["is_new"] = rows["address"] >= self._assertions.old_voids
        return rows

    def _contested(self, fresh: list[int]) -> list[int]:
        """The usual night and the usual rebuild only add, and the batches' extents show that."""
        batches = self._batches
        if not fresh:
            return []
        extents = [batches[number].extent for number in range(len(batches))]
        owners = [-1] * len(batches.stored) + [batch.arrival_base for batch in batches.fresh]
        overlaps = _overlapping(extents, np.array(owners))
        ids_are_new = not self._voids["is_new"].any() and (self._ids_only_rise() or self._first_ids_differ())
        return [
            number
            for number in fresh
            if overlaps[number]
            or extents[number].first_time <= self._context.closed_until
            or (_has_ids(extents[number]) and not ids_are_new)
        ]

    def _ids_only_rise(self) -> bool:
        new, old = (
            [b.extent for b in some if _has_ids(b.extent)]
            for some in (self._batches.fresh, self._batches.stored)
        )
        spans = [extent.id_range for extent in new if extent.id_range and extent.ids_rise]
        if not spans or len(spans) < len(new):
            return not new
        others = self._voids["check"]
        return (
            all(earlier[1] < later[0] for earlier, later in itertools.pairwise(spans))
            and all(extent.id_range and extent.id_range[1] < spans[0][0] for extent in old)
            and not ((others >= spans[0][0]) & (others <= spans[-1][1])).any()
        )

    def _first_ids_differ(self) -> bool:
        if self._batches.stored or len(self._voids):
            return False
        batches = [batch for batch in self._batches.fresh if _has_ids(batch.extent)]
        runtime = self._context.runtime
        keys = runtime.threads.map(lambda batch: id_keys(batch.ids())[0], batches)
        return self._context.spool.are_distinct(
            keys, sum(b.extent.count for b in batches), runtime.sizes.working_rows
        )

    def _touched(self) -> Iterator[np.ndarray]:
        """Load the stored rows that this update can affect.

        They are all versions of each changed id, and all rows without ids at each changed time.
        """
        batches = self._batches
        fresh = list(self._context.runtime.threads.map(batches.rows, self._fresh))
        voids = self._voids[self._voids["is_new"] | self._voids["is_withdrawn"]]
        found = [*fresh, voids, self._waiting, *self._assertions.withdrawn.values()]
        wanted = _Wanted()
        stored: list[np.ndarray] = []
        while (news := wanted.adding(found)) is not None:
            seen = np.sort(np.concatenate([np.zeros(0, np.int64), *(rows["address"] for rows in stored)]))
            numbers = (number for number in range(len(batches.stored)) if news.may_be_in(number, batches))
            found = [batches.rows(number, news.picks) for number in numbers]
            found = [rows[~among(rows["address"], seen)] for rows in found]
            stored += found
        yield self._voids[among(self._voids["key"], wanted.keys)]
        yield from stored + fresh


class _Wanted:
    """Sorted keys of ids with their checks, times, and the times of rows without ids."""

    def __init__(self) -> None:
        self.keys = np.zeros(0, np.uint64)
        self.checks = self.times = self.bare_times = np.zeros(0, np.int64)

    def adding(self, found: list[np.ndarray]) -> "_Wanted | None":
        """Take in what these rows touch. Returns the part of it that is new, if there is any."""
        has_id, key, check, time = (
            np.concatenate([np.zeros(0, ROW)[name], *(rows[name] for rows in found)])
            for name in ("has_id", "key", "check", "time")
        )
        news = _Wanted()
        for name, values in {
            "keys": key[has_id],
            "checks": check[has_id],
            "times": time,
            "bare_times": time[~has_id],
        }.items():
            known = getattr(self, name)
            setattr(news, name, sorted_distinct(values[~among(values, known)]))
            setattr(self, name, np.sort(np.concatenate([known, getattr(news, name)])))
        return news if len(news.keys) or len(news.times) or len(news.bare_times) else None

    def picks(self, matches: Matches) -> np.ndarray:
        if matches.ids is None:
            return among(matches.time, self.times)
        by_id = among(id_keys(matches.ids)[0], self.keys) | among(matches.time, self.bare_times)
        return np.where(matches.has_id, by_id, among(matches.time, self.times))

    def may_be_in(self, number: int, batches: Batches) -> bool:
        extent = batches[number].extent
        if extent.without_id and any_between(self.times, extent.first_time, extent.last_time):
            return True
        if _has_ids(extent) and any_between(self.bare_times, extent.first_time, extent.last_time):
            return True
        return batches.may_have(number, self.keys, self.checks)


def _has_ids(extent: Extent) -> bool:
    return extent.without_id < extent.count


def _overlapping(extents: list[Extent], owners: np.ndarray) -> np.ndarray:
    """Which batches share a time with another owner's, where one of the two has matches with no id."""
    first, last, bare = np.array([(e.first_time, e.last_time, e.without_id) for e in extents], np.int64).T
    involved = np.zeros(len(extents), bool)
    for owner in np.unique(owners) if bare.any() else ():
        own = owners == owner
        overlaps = ~own & (first <= last[own].max()) & (last >= first[own].min())
        involved |= overlaps & ((bare > 0) | bare[own].any())
    return involved
