"""Assertions, in the order in which they were made, become the wanted matches.

`Scope` finds the rows that an update can affect, and `Resolver` decides which of them are wanted.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import (
    among,
    any_between,
    is_in,
    nth_of_each,
    one_array,
    run_heads,
    run_starts,
    sort_order,
    sorted_distinct,
    to_numpy,
)
from laddermill.base.hashing import id_keys, mixed
from laddermill.ledger.conflicts import Conflicts
from laddermill.ledger.policy import Assertions
from laddermill.ledger.rows import (
    FRESH,
    HELD,
    INACTIVE,
    ROW,
    VOIDS,
    Batches,
    identity,
    in_order,
    joined,
    line_of,
)
from laddermill.ledger.versions import (
    FATE,
    REPEATED,
    SOURCE,
    STRIKES,
    are_retired,
    judge,
    newly_replaced,
    positions,
    replaced_versions,
    retired_versions,
    set_turns,
)
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Extent, Matches
from laddermill.store.catalog import LINE_BITS, Input

# Once the changes are a large share of the ladder, looking them up costs more than resolving everything.
_LARGE_SHARE = 1 / 8


class Scope:
    """The rows that have to be resolved: those of the ids and times that the new assertions touch."""

    def __init__(self, assertions: Assertions, waited: np.ndarray, is_everything: bool) -> None:
        """The changes in `waited`, which `closed` has refused before, are looked at again."""
        self._assertions = assertions
        self._batches, self._context = assertions.batches, assertions.batches.context
        self._withdrawn = assertions.withdrawn_addresses()
        self._waited, self._voids = waited, self._void_rows()
        is_plain = not (is_everything or len(self._withdrawn) or self._voids["is_withdrawn"].any())
        fresh = range(len(self._batches.stored), len(self._batches))
        self._fresh = self._contested(list(fresh)) if is_plain else list(fresh)
        count = len(self._withdrawn) + sum(self._batches[number].extent.count for number in self._fresh)
        self._is_everything = is_everything or count > max(
            self._context.runtime.sizes.working_rows, _LARGE_SHARE * self._context.reader.version.matches
        )

    def rows(self) -> Iterator[np.ndarray]:
        batches, threads = self._batches, self._context.runtime.threads
        if self._is_everything or not batches.stored:
            numbers = [*range(len(batches.stored)), *self._fresh]
            found: Iterator[np.ndarray] = itertools.chain([self._voids], threads.map(batches.rows, numbers))
        else:
            found = self._touched()
        return map(self._labelled, filter(len, found))

    def _labelled(self, rows: np.ndarray) -> np.ndarray:
        rows["source"] = self._assertions.sources_of(rows["arrival"])
        is_match = rows["storage"] != VOIDS
        rows["is_withdrawn"] |= is_match & among(rows["address"], self._withdrawn)
        rows["is_asserted"] &= ~rows["is_withdrawn"]
        rows["is_new"] |= rows["storage"] == FRESH
        if len(self._withdrawn):
            # A row that has only moved, or been edited under its id, is not new to its origin.
            for source in np.unique(rows["source"][rows["storage"] == FRESH]).tolist():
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
        """The fresh batches that may do more than add matches, going by the extents of all batches.

        On the usual night and in the usual rebuild there are none.
        """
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
        """Whether the fresh ids are rising integers above all stored ones, so that none is repeated."""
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
        """Whether the ladder is new, and no id comes twice."""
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
        found = [*fresh, voids, self._waited, *self._assertions.withdrawn.values()]
        touched = _Touched()
        stored: list[np.ndarray] = []
        while (news := touched.adding(found)) is not None:
            seen = np.sort(np.concatenate([np.zeros(0, np.int64), *(rows["address"] for rows in stored)]))
            numbers = (number for number in range(len(batches.stored)) if news.may_be_in(number, batches))
            found = [batches.rows(number, news.picks) for number in numbers]
            found = [rows[~among(rows["address"], seen)] for rows in found]
            stored += found
        yield self._voids[among(self._voids["key"], touched.keys)]
        yield from stored + fresh


class _Touched:
    """Of some rows, sorted: their ids' keys and checks, their times, and the bare rows' times."""

    def __init__(self) -> None:
        self.keys = np.zeros(0, np.uint64)
        self.checks = self.times = self.bare_times = np.zeros(0, np.int64)

    def adding(self, found: list[np.ndarray]) -> "_Touched | None":
        """Take in what these rows touch. Returns the part of it that is new, if there is any."""
        has_id, key, check, time = (
            np.concatenate([np.zeros(0, ROW)[name], *(rows[name] for rows in found)])
            for name in ("has_id", "key", "check", "time")
        )
        news = _Touched()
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
    if not bare.any():
        return involved
    for owner in np.unique(owners):
        own = owners == owner
        overlaps = ~own & (first <= last[own].max()) & (last >= first[own].min())
        involved |= overlaps & ((bare > 0) | bare[own].any())
    return involved


@dataclass
class Resolution:
    """Only what differs from the plain case, in which held rows stay and fresh ones are added."""

    # Held rows that are not wanted as they are, and wanted rows that are not held as they are.
    gone: list[np.ndarray] = field(default_factory=list)
    come: list[np.ndarray] = field(default_factory=list)
    # The addresses of fresh rows that become inactive, and of rows that need not be kept at all.
    inactive: list[np.ndarray] = field(default_factory=list)
    dropped: list[np.ndarray] = field(default_factory=list)
    # The voids that strike an id out, the matches of those ids, and the voids that need not be kept.
    strikes: list[np.ndarray] = field(default_factory=list)
    struck: list[np.ndarray] = field(default_factory=list)
    dropped_voids: list[np.ndarray] = field(default_factory=list)
    # The rows that take their matches back.
    annulments: list[np.ndarray] = field(default_factory=list)
    # Hashes of the versions that were replaced in mirrored files.
    replaced: list[np.ndarray] = field(default_factory=list)


class Resolver:
    """Decides in two passes, in parts that fit in memory: bare rows by time, then versions by id."""

    def __init__(self, assertions: Assertions, waited: np.ndarray) -> None:
        """`waited` has the changes that `closed` has refused."""
        self._context, self._sources, self._waited = assertions.batches.context, _sources(assertions), waited
        self._counted_with = _counted_with(assertions)
        self._replaced = replaced_versions(self._context.reader)
        self._retired = retired_versions(self._context.reader)
        self._is_first = not assertions.batches.stored and self._context.closed_until == NEVER
        self.conflicts = Conflicts(assertions)
        # For each row with an id that takes over from a bare one: its address, and that row's arrival.
        self._positions: list[np.ndarray] = [np.zeros((0, 2), np.int64)]
        self._found = Resolution()

    def resolve(self, batches: Iterable[np.ndarray]) -> Resolution:
        spool = self._context.spool
        spooled, count, has_bare_rows = [], 0, False
        for rows in batches:
            spooled.append(spool.put(_packed(rows, rows["key"])))
            count, has_bare_rows = count + len(rows), has_bare_rows or not rows["has_id"].all()
        if has_bare_rows:
            everything = (_unpacked(each.load()) for each in spooled)
            for rows in self._parts((_packed(rows, mixed(rows["time"])) for rows in everything), count):
                self._without_ids(rows)
        positions = np.concatenate(self._positions)
        addresses, earlier = positions[np.argsort(positions[:, 0])].T
        with_ids = (
            table.filter(_unpacked(table)["has_id"].copy()) for table in (each.collect() for each in spooled)
        )
        for rows in self._parts(with_ids, count):
            rows = joined([rows])
            successors = np.flatnonzero((rows["storage"] != VOIDS) & among(rows["address"], addresses))
            rows["position"][successors] = earlier[np.searchsorted(addresses, rows["address"][successors])]
            self._with_ids(rows)
        self.conflicts.warn()
        return self._found

    def _parts(self, tables: Iterable[pa.Table], count: int) -> Iterator[np.ndarray]:
        parts = self._context.spool.partition(tables, count, self._context.runtime.sizes.working_rows)
        return filter(len, map(_unpacked, parts))

    def _without_ids(self, rows: np.ndarray) -> None:
        """Deduplicate the bare rows among all the rows of some times.

        The n-th of a copy's identical rows is the same match as the n-th of any other copy's. If a version
        of an id is that match too, the id decides whether it is wanted.
        """
        rows = in_order(rows.compress(rows["storage"] != VOIDS))
        has_id, origin = rows["has_id"], self._sources["origin"][rows["source"]]
        is_dropped = _are_repeated(rows, origin)
        bare = np.flatnonzero(rows["is_asserted"] & ~has_id & ~is_dropped)
        versions = np.flatnonzero(has_id & rows["is_asserted"])
        versions = versions[nth_of_each(rows["key"][versions], rows["rated"][versions]) == 0]
        both = np.concatenate([bare, versions])
        together = self._counted_with[rows["source"][bare]]
        nth = np.concatenate(
            [nth_of_each(rows["rated"][bare], together), nth_of_each(rows["rated"][versions])]
        )
        matches = mixed(rows["rated"][both] + nth)
        if self._context.log.overlap is False:
            matches += origin[both].astype(np.uint64)
        order = sort_order(matches.view(np.int64) >> 1, matches, rows["arrival"][both])
        both, starts = both[order], run_starts(matches[order])
        group = np.cumsum(starts) - 1
        is_wanted = np.zeros(len(rows), bool)
        is_wanted[both[starts]] = np.bincount(group, has_id[both]) == 0
        if len(self._retired) and self._context.log.overlap is not False:
            is_retired = (nth[: len(bare)] == 0) & is_in(rows["rated"][bare], self._retired["content"])
            is_wanted[bare[is_retired]] = False
        # A match that gains an id keeps its position.
        successors = np.flatnonzero(has_id[both] & ~starts)
        firsts = both[run_heads(starts)[successors]]
        self._positions.append(np.stack([rows["address"][both[successors]], rows["arrival"][firsts]], axis=1))
        self._note(rows.compress(~has_id), is_wanted[~has_id], is_dropped[~has_id])

    def _with_ids(self, rows: np.ndarray) -> None:
        """Judge all the versions and voids of some ids."""
        if self._is_first:
            # In a new ladder, a row whose id comes once is simply added.
            keys = np.sort(rows["key"])
            is_plain = (rows["storage"] == FRESH) & (rows["position"] == rows["arrival"])
            rows = rows[~is_plain | among(rows["key"], keys[~run_starts(keys)])]
        rows = _by_id(rows, set_turns(rows, self._sources, self._waited, self._replaced, self._retired))
        fates = self._fates(rows)
        self.conflicts.find_conflicts(rows, fates)
        self._found.replaced.append(newly_replaced(rows, fates["is_wanted"], self._sources, self._replaced))
        rows["position"] = np.where(fates["is_wanted"], fates["position"], rows["arrival"])
        rows["position"] = positions(rows, fates["is_wanted"], self._sources, self._retired)
        is_dropped, is_void = fates["fate"] == REPEATED, rows["storage"] == VOIDS
        self._found.annulments.append(rows[rows["annuls"] & rows["is_asserted"]])
        self._found.strikes.append(rows[fates["fate"] == STRIKES])
        self._found.struck.append(rows[~is_void & is_in(rows["key"], self._found.strikes[-1]["key"])])
        self._found.dropped_voids.append(rows["address"][is_void & (is_dropped | rows["is_withdrawn"])])
        self._note(rows.compress(~is_void), fates["is_wanted"][~is_void], is_dropped[~is_void])

    def _fates(self, rows: np.ndarray) -> np.ndarray:
        """A FATE for each of these rows, which `_by_id` has sorted."""
        starts = run_starts(rows["key"], rows["check"])
        given = np.zeros(len(rows), FATE)
        given["previous"] = given["rival"] = -1
        given["is_retired"] = are_retired(rows, self._retired)
        # Link each assertion to the one before it that has the same id and origin.
        asserted = np.flatnonzero(rows["is_asserted"])
        own = (
            np.cumsum(starts)[asserted] * len(self._sources)
            + self._sources["origin"][rows["source"][asserted]]
        )
        order = np.argsort(own, kind="stable")
        follows = np.flatnonzero(~run_starts(own[order]))
        given["previous"][asserted[order[follows]]] = asserted[order[follows - 1]]
        while True:
            fates = given.view(np.uint8).copy().view(FATE)
            judge(rows, np.append(np.flatnonzero(starts), len(rows)), self._sources, fates)
            if not len(partial := self.conflicts.only_drop_players(rows, fates)):
                return fates
            # Passing these over changes what later rows are compared with, so all are judged again.
            given["is_partial"][partial] = True

    def _note(self, rows: np.ndarray, is_wanted: np.ndarray, is_dropped: np.ndarray) -> None:
        found, storage = self._found, rows["storage"]
        rows["is_asserted"] &= ~is_dropped
        stands = (
            is_wanted
            & (rows["position"] == rows["arrival"])
            & (storage == (FRESH if self._is_first else HELD))
        )
        found.gone.append(rows.compress((storage == HELD) & ~stands))
        found.come.append(rows.compress(is_wanted & ~stands))
        found.inactive.append(rows["address"][(storage == FRESH) & rows["is_asserted"] & ~is_wanted])
        found.dropped.append(
            rows["address"][((storage == FRESH) | (storage == INACTIVE)) & ~rows["is_asserted"]]
        )


def _are_repeated(rows: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Which are fresh bare rows that their origin gave before, so that they need not be stored again."""
    bare = np.flatnonzero(rows["is_asserted"] & ~rows["has_id"])
    content, copies = rows["content"][bare], rows["arrival"][bare] >> LINE_BITS
    marks = mixed(content + nth_of_each(content, copies))
    is_needed = (nth_of_each(marks, origins[bare]) == 0) | (rows["storage"][bare] != FRESH)
    # A copy's rows of one time are kept together or not at all: under other aliases they count together.
    moments = mixed(rows["time"][bare]) + copies.astype(np.uint64)
    is_repeated = np.zeros(len(rows), bool)
    is_repeated[bare] = ~is_in(moments, moments[is_needed])
    return is_repeated


def _by_id(rows: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Sorted by id, by turn and then by arrival, with a copy's voids before its matches."""
    arrival = rows["arrival"] - line_of(rows["arrival"]) * (rows["storage"] == VOIDS)
    order = np.argsort(arrival, kind="stable")
    order = order[np.argsort(turns[order], kind="stable")]
    order = order[sort_order(rows["key"][order].view(np.int64) >> 1)]
    key, check = rows["key"][order], rows["check"][order]
    if (run_starts(key >> np.uint64(1)) != run_starts(key, check)).any():
        order = np.lexsort((arrival, turns, rows["check"], rows["key"]))
    return rows.take(order)


def _sources(assertions: Assertions) -> np.ndarray:
    """A SOURCE for each copy, and a last one for what came from none."""
    rows = []
    origins: dict[str | int, int] = {}
    latest: dict[int, Input] = {}
    for number, copy in enumerate(assertions.inputs):
        origin = origins.setdefault(copy.origin or number, number)
        before = latest.get(origin, copy)
        facts = origin, copy.version, copy.is_mirrored, copy.corrects
        rows.append((*facts, before.arrival_base, before.first_time, before.last_time))
        latest[origin] = copy
    return np.array([*rows, (len(rows), 0, 0, 0, 0, 0, 0)], SOURCE)


def _counted_with(assertions: Assertions) -> np.ndarray:
    """For each copy, the first of the copies in which identical rows are rematches, as in a dataset."""
    firsts: dict[str | int, int] = {}
    is_apart = assertions.batches.context.log.overlap
    keys = (number if is_apart else copy.dataset or number for number, copy in enumerate(assertions.inputs))
    return np.array([*(firsts.setdefault(key, number) for number, key in enumerate(keys)), -1], np.int64)


def _packed(rows: np.ndarray, key: np.ndarray) -> pa.Table:
    """Whole records as bytes, which is far cheaper than a column for each field."""
    records = pa.Array.from_buffers(
        pa.binary(ROW.itemsize), len(rows), [None, pa.py_buffer(rows.view(np.uint8))]
    )
    return pa.table({"key": key.copy(), "record": records})


def _unpacked(table: pa.Table) -> np.ndarray:
    records = one_array(table["record"])
    return np.frombuffer(records.buffers()[1] or b"", ROW, len(records), records.offset * ROW.itemsize)
