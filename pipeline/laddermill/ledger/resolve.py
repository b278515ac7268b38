"""Assertions, in the order in which they were made, become the wanted matches."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import among, is_in, nth_of_each, one_array, run_heads, run_starts, sort_order
from laddermill.base.hashing import mixed
from laddermill.ledger.conflicts import Conflicts
from laddermill.ledger.copies import FRESH, HELD, INACTIVE, ROW, VOIDS, in_order, joined, line_of
from laddermill.ledger.policy import Assertions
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
from laddermill.store.catalog import LINE_BITS, Input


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
    def __init__(self, assertions: Assertions, waited: np.ndarray) -> None:
        """`waited` has the changes that `closed` has refused."""
        self._context, self._sources, self._waited = assertions.batches.context, _sources(assertions), waited
        self._counted_with, self._replaced = (
            _counted_with(assertions),
            replaced_versions(self._context.reader),
        )
        self._retired = retired_versions(self._context.reader)
        self._is_first = not assertions.batches.stored and self._context.closed_until == NEVER
        self.conflicts = Conflicts(assertions)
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
            is_successor = (rows["storage"] <= FRESH) & among(rows["address"], addresses)
            rows["position"][is_successor] = earlier[
                np.searchsorted(addresses, rows["address"][is_successor])
            ]
            self._with_ids(rows)
        self.conflicts.warn()
        return self._found

    def _parts(self, tables: Iterable[pa.Table], count: int) -> Iterator[np.ndarray]:
        parts = self._context.spool.partition(tables, count, self._context.runtime.sizes.working_rows)
        return filter(len, map(_unpacked, parts))

    def _without_ids(self, rows: np.ndarray) -> None:
        """The n-th such row of any copy is one match. If a version of an id is that match, the id decides."""
        rows = in_order(rows.compress(rows["storage"] != VOIDS))
        has_id, copy, origin = (
            rows["has_id"],
            rows["arrival"] >> LINE_BITS,
            self._sources["origin"][rows["source"]],
        )
        counts = np.flatnonzero(rows["is_asserted"] & ~has_id)
        # A copy's rows of one time are kept together or not at all: under other aliases they count together.
        marks = mixed(rows["content"][counts] + nth_of_each(rows["content"][counts], copy[counts]))
        is_news = (nth_of_each(marks, origin[counts]) == 0) | (rows["storage"][counts] != FRESH)
        moments = mixed(rows["time"][counts]) + copy[counts].astype(np.uint64)
        is_dropped = np.zeros(len(rows), bool)
        is_dropped[counts] = ~is_in(moments, moments[is_news])

        bare = counts[~is_dropped[counts]]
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
            # A retired version is that match too.
            is_wanted[
                bare[(nth[: len(bare)] == 0) & is_in(rows["rated"][bare], self._retired["content"])]
            ] = False
        # A match that gains an id keeps its position.
        successors = np.flatnonzero(has_id[both] & ~starts)
        self._positions.append(
            np.stack(
                [rows["address"][both[successors]], rows["arrival"][both[run_heads(starts)[successors]]]],
                axis=1,
            )
        )
        self._note(rows.compress(~has_id), is_wanted[~has_id], is_dropped[~has_id])

    def _with_ids(self, rows: np.ndarray) -> None:
        if self._is_first:
            keys = np.sort(rows["key"])
            is_plain = (rows["storage"] == FRESH) & (rows["position"] == rows["arrival"])
            rows = rows[~is_plain | among(rows["key"], keys[~run_starts(keys)])]
        rows = _by_id(rows, set_turns(rows, self._sources, self._waited, self._replaced, self._retired))
        starts = run_starts(rows["key"], rows["check"])
        given = np.zeros(len(rows), FATE)
        given["previous"] = given["rival"] = -1
        given["is_retired"] = are_retired(rows, self._retired)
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
                break
            # Passing these over changes what later rows are compared with, so all are judged again.
            given["is_partial"][partial] = True
        self.conflicts.find(rows, fates)
        self._found.replaced.append(newly_replaced(rows, fates["is_wanted"], self._sources, self._replaced))
        rows["position"] = np.where(fates["is_wanted"], fates["position"], rows["arrival"])
        rows["position"] = positions(rows, fates["is_wanted"], self._sources, self._retired)
        is_dropped, is_void, is_match = (
            fates["fate"] == REPEATED,
            rows["storage"] == VOIDS,
            rows["storage"] <= FRESH,
        )
        self._found.annulments.append(rows[rows["annuls"] & rows["is_asserted"]])
        self._found.strikes.append(rows[fates["fate"] == STRIKES])
        self._found.struck.append(rows[~is_void & is_in(rows["key"], self._found.strikes[-1]["key"])])
        self._found.dropped_voids.append(rows["address"][is_void & (is_dropped | rows["is_withdrawn"])])
        self._note(rows.compress(is_match), fates["is_wanted"][is_match], is_dropped[is_match])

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
    """A row for each copy, and a last one for what came from none."""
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
