"""Which match is which, among those that have ids: duplicates, corrections, strikes and clashes."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.matches import Matches
from laddermill.reconcile.copies import rows_of, strikes_of
from laddermill.reconcile.decisions import REFUSED, REPEATED, REPLACED
from laddermill.reconcile.fingerprints import (
    ENTRY,
    NEW,
    PREVIOUS,
    PREVIOUS_STRIKE,
    RETIRED,
    STORED,
    STRIKE,
    STRUCK_OUT,
    entries,
)
from laddermill.reconcile.id_fates import (
    ADDED,
    CLASH_IN_FILE,
    CLASH_WITH_STRUCK,
    CORRECTS,
    DUPLICATE,
    FATE,
    IS_CLOSED,
    REMOVES,
    judge,
)
from laddermill.reconcile.reconciliation import Reconciliation
from laddermill.reconcile.rivals import Rivals, warn_of_fates
from laddermill.runtime.arrays import one_array, run_starts, to_numpy, to_records, to_table
from laddermill.runtime.hashing import id_keys
from laddermill.store.catalog import Segment


def reconcile_ids(job: Reconciliation) -> None:
    incoming = job.incoming
    count = sum(b.extent.count - b.extent.without_id for b in incoming.batches)
    count += sum(len(copy.strikes) for copy in incoming.copies.values())
    if not count or _all_ids_are_new(job) or _first_ids_are_distinct(job, count):
        return
    decisions = job.decisions
    fresh: Iterator[np.ndarray] = _incoming_entries(job)
    wanted = None
    if count <= job.sizes.working_rows:
        wanted = np.concatenate(list(fresh), dtype=ENTRY)
        fresh = iter([wanted])
    segments = [segment for segment in job.reader.version.segments if _may_hold(job, segment, wanted)]
    stored = (_keyed(job, job.load(segment), STORED, wanted) for segment in segments)
    # A large feed is compared with every stored id. A small one has picked its rivals, at most one each.
    count += len(decisions.retired) + (count if wanted is not None else sum(s.extent.count for s in segments))
    # The order matters: within an id, `judge` meets the past first, and then each file in turn.
    tables = map(to_table, itertools.chain([decisions.retired], stored, fresh))
    retired = []

    for table in job.spool.partition(tables, count, job.sizes.working_rows):
        contested = _contested(table)
        rows = to_records(table.take(contested), ENTRY)
        rows = rows[np.lexsort((rows["check"], rows["key"]))]
        if len(rows):
            retired.append(_apply(job, rows, _fates(job, rows, segments)))
    decisions.retired = np.concatenate([np.zeros(0, ENTRY), *retired], dtype=ENTRY)


def _all_ids_are_new(job: Reconciliation) -> bool:
    """The usual server export: whole numbers that only ever rise."""
    extents = [batch.extent for batch in job.incoming.batches if batch.extent.without_id < batch.extent.count]
    stored = [s.extent.id_range for s in job.reader.version.segments if s.extent.without_id < s.extent.count]
    if (
        any(len(copy.strikes) for copy in job.incoming.copies.values())
        or not all(e.ids_rise for e in extents)
        or not all(stored)
    ):
        return False
    bounds = [extent.id_range for extent in extents if extent.id_range]
    low, high = bounds[0][0], bounds[-1][1]
    retired = job.decisions.retired["check"]
    return (
        all(earlier[1] < later[0] for earlier, later in itertools.pairwise(bounds))
        and all(span[1] < low for span in stored if span)
        and not ((retired >= low) & (retired <= high)).any()
    )


def _first_ids_are_distinct(job: Reconciliation, count: int) -> bool:
    """The usual rebuild: nothing is stored, and no id comes twice. The keys alone show that."""
    copies = job.incoming.copies.values()
    if job.reader.version.segments or len(job.decisions.retired) or any(len(copy.strikes) for copy in copies):
        return False
    batches = [batch for batch in job.incoming.batches if batch.extent.without_id < batch.extent.count]
    keys = job.comparer.runtime.threads.map(lambda batch: id_keys(batch.ids().drop_null())[0], batches)
    return job.spool.are_distinct(keys, count, job.sizes.working_rows)


def _keyed(job: Reconciliation, matches: Matches, kind: int, wanted: np.ndarray | None = None) -> np.ndarray:
    keep = matches.has_id
    keys, checks = id_keys(matches.ids)
    if wanted is not None:
        keep = keep & to_numpy(pc.is_in(pa.array(keys), pa.array(wanted["key"].copy())))
    matches = matches.filter(keep)
    rows = entries(
        matches, kind, job.incoming.source_of(matches.arrival), job.comparer.as_read, job.comparer.persons
    )
    rows["key"], rows["check"] = keys[keep], checks[keep]
    return rows


def _incoming_entries(job: Reconciliation) -> Iterator[np.ndarray]:
    retired = job.decisions.retired
    for source, copy in job.incoming.copies.items():
        if copy.previous:
            # What a file said before only matters for an id that has had several versions.
            for matches in rows_of(job.reader, copy.previous) if len(retired) else ():
                if matches.ids is not None:
                    rows = _keyed(job, matches, PREVIOUS, retired)
                    rows["source"] = source
                    yield rows
            yield _strike_entries(strikes_of(job.reader, copy.previous), PREVIOUS_STRIKE, source, 0)
        for batch in copy.batches:
            if batch.extent.without_id < batch.extent.count:
                yield _keyed(job, batch.load(), NEW)
        yield _strike_entries(copy.strikes, STRIKE, source, job.incoming.inputs[source].arrival_base)


def _strike_entries(strikes: pa.Table, kind: int, source: int, arrival_base: int) -> np.ndarray:
    rows = np.zeros(len(strikes), ENTRY)
    if len(strikes):
        rows["key"], rows["check"] = id_keys(one_array(strikes["id"]))
        rows["arrival"] = to_numpy(one_array(strikes["line"])) + arrival_base
        rows["kind"], rows["source"], rows["has_id"] = kind, source, True
    return rows


def _may_hold(job: Reconciliation, segment: Segment, wanted: np.ndarray | None) -> bool:
    if segment.extent.without_id == segment.extent.count:
        return False
    if wanted is None:
        return True
    if segment.extent.id_range:
        low, high = segment.extent.id_range
        return bool(((wanted["check"] >= low) & (wanted["check"] <= high)).any())
    assert segment.index is not None
    keys = to_numpy(one_array(job.reader.blobs.get(segment.index)["key"]))
    return bool(
        (keys[np.minimum(np.searchsorted(keys, wanted["key"]), len(keys) - 1)] == wanted["key"]).any()
    )


def _contested(table: pa.Table) -> np.ndarray:
    """The rows that need judging: all but the matches whose id comes once."""
    keys, kinds = (to_numpy(one_array(table[name])) for name in ("key", "kind"))
    ordered = np.sort(keys)
    repeated = to_numpy(pc.is_in(pa.array(keys), pa.array(ordered[~run_starts(ordered)])))
    return np.flatnonzero(repeated | ((kinds != NEW) & (kinds != STORED)))


def _fates(job: Reconciliation, rows: np.ndarray, segments: Sequence[Segment]) -> np.ndarray:
    """Judge rows that are sorted by id, refuse clashes, and warn of what may surprise."""
    comparer = job.comparer
    bounds = np.append(np.flatnonzero(run_starts(rows["key"], rows["check"])), len(rows))
    force = np.zeros(len(job.incoming.inputs), np.uint8)
    force[list(job.incoming.copies)] = [copy.force for copy in job.incoming.copies.values()]
    is_partial = np.zeros(len(rows), bool)
    while True:
        fates = np.zeros(len(rows), FATE)
        judge(rows, bounds, force, is_partial, comparer.closed_until, fates)
        others = rows[fates["rival"]]
        clashes = fates["fate"] == CLASH_IN_FILE
        clashes[np.flatnonzero(clashes)[1:]] = False  # The first is an error.
        clashes |= fates["fate"] == CLASH_WITH_STRUCK
        fates["fate"][fates["fate"] == CLASH_WITH_STRUCK] = DUPLICATE
        unlike = np.flatnonzero(
            (fates["fate"] == CORRECTS) & (rows["players"] != others["players"]) & (not comparer.force)
        )
        rivals = Rivals(
            job, segments, np.concatenate([rows[clashes], rows[unlike], others[unlike]], dtype=ENTRY)
        )
        for index in np.flatnonzero(clashes):
            rivals.refuse(rows[index], others[index])
        partial = [index for index in unlike if rivals.only_drops_players(rows[index], others[index])]
        if not partial or comparer.settings.log.mode == "mirror":
            break
        # Passing these over changes what later rows are compared with, so all are judged again.
        is_partial[partial] = True
    for index in unlike[np.argsort(rows["arrival"][unlike])]:
        if not rivals.may_correct(rows[index], others[index]):
            rivals.refuse(rows[index], others[index])
    warn_of_fates(job, segments, rows, fates, is_partial)
    return fates


def _apply(job: Reconciliation, rows: np.ndarray, fates: np.ndarray) -> np.ndarray:
    """Note the fates among the decisions. Returns the rows that are retired from now on."""
    decisions, counts, fate = job.decisions, job.decisions.counts, fates["fate"]
    tally = np.bincount(fate, minlength=CLASH_IN_FILE).tolist()
    counts.added -= int(np.count_nonzero(rows["kind"] == NEW)) - tally[ADDED]
    counts.duplicates += tally[DUPLICATE]
    counts.corrected += tally[CORRECTS]
    counts.removed += tally[REMOVES]
    decisions.discard(rows[fates["retires"]], REPLACED)
    decisions.discard(rows[fate == DUPLICATE], REPEATED)
    refused = rows["arrival"][fate == IS_CLOSED] - decisions.first_arrival
    decisions.fates[refused], decisions.is_correction[refused] = REFUSED, True
    corrects = fate == CORRECTS
    decisions.is_correction[rows["arrival"][corrects] - decisions.first_arrival] = True
    decisions.inherit(rows["arrival"][corrects], fates["place"][corrects])

    retired: np.ndarray = rows[fates["retires"] | ((rows["kind"] <= STRUCK_OUT) & ~fates["restored"])]
    retired["kind"] = np.where(np.isin(retired["kind"], (STRIKE, STRUCK_OUT)), STRUCK_OUT, RETIRED)
    return retired
