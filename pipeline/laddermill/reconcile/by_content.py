"""Which match is which, where one of the two has no id: the n-th such row of another file is the same."""

import itertools

import numpy as np

from laddermill.errors import warn
from laddermill.model.matches import Extent
from laddermill.reconcile.decisions import KEPT, REPEATED, REPLACED
from laddermill.reconcile.fingerprints import ENTRY, NEW, RETIRED, STORED, entries
from laddermill.reconcile.reconciliation import Reconciliation, retired_of
from laddermill.runtime.arrays import run_heads, run_starts, to_records, to_table
from laddermill.text import counted


def _ordinals(*keys: np.ndarray) -> np.ndarray:
    return np.asarray(np.arange(len(keys[0])) - run_heads(run_starts(*keys)))


def reconcile_content(job: Reconciliation) -> None:
    incoming, segments, comparer = job.incoming, job.reader.version.segments, job.comparer
    extents = [segment.extent for segment in segments] + [batch.extent for batch in incoming.batches]
    if not incoming.batches or not any(extent.without_id for extent in extents):
        return
    owners = [-1] * len(segments) + [source for source, copy in incoming.copies.items() for _ in copy.batches]
    involved = _overlapping(extents, np.array(owners))
    if not involved.any() and not len(job.decisions.retired):
        return

    def keyed(rows: np.ndarray) -> np.ndarray:
        rows["key"], rows["check"] = rows["content"], rows["time"]
        return rows

    # An old export without ids must not bring back what was corrected or struck out since.
    retired = retired_of(job.reader)
    retired = retired[retired["kind"] == RETIRED]
    times = np.sort(retired["time"])
    involved |= [
        bool(e.without_id)
        and np.searchsorted(times, e.first_time) < np.searchsorted(times, e.last_time, "right")
        for e in extents
    ]
    stored = ((STORED, job.load(segment)) for segment in itertools.compress(segments, involved))
    fresh = ((NEW, batch.load()) for batch in itertools.compress(incoming.batches, involved[len(segments) :]))
    rows = (
        entries(matches, kind, incoming.source_of(matches.arrival), comparer.as_rated, comparer.persons)
        for kind, matches in itertools.chain(stored, fresh)
    )
    count = len(retired) + sum(extent.count for extent in itertools.compress(extents, involved))
    repeats = np.zeros(len(incoming.inputs), np.int64)
    tables = map(to_table, map(keyed, itertools.chain([retired], rows)))
    for table in job.spool.partition(tables, count, job.sizes.working_rows):
        part = to_records(table, ENTRY)
        part = part[np.lexsort((part["arrival"], part["kind"] == NEW, part["check"], part["key"]))]
        repeats += np.bincount(_pair_off(job, part), minlength=len(repeats))

    # A file that has grown repeats itself, which is no news.
    for source in (
        n for n, copy in incoming.copies.items() if repeats[n] and copy.is_fresh and not copy.previous
    ):
        warn(
            f"{incoming.inputs[source].path} repeats {counted(int(repeats[source]), 'match')} of another "
            "file or of the ladder, taken as duplicates. If they are rematches, give the log a match_id "
            "column or times of day."
        )


def _overlapping(extents: list[Extent], owners: np.ndarray) -> np.ndarray:
    """Which batches share a time with another owner's, where one of the two has matches with no id."""
    first, last, anonymous = np.array(
        [(e.first_time, e.last_time, e.without_id) for e in extents], np.int64
    ).T
    involved = np.zeros(len(extents), bool)
    for owner in np.unique(owners):
        own = owners == owner
        overlaps = ~own & (first <= last[own].max()) & (last >= first[own].min())
        involved |= overlaps & ((anonymous > 0) | anonymous[own].any())
    return involved


def _pair_off(job: Reconciliation, rows: np.ndarray) -> np.ndarray:
    """Settle rows that are sorted by content and arrival. Returns the source of each duplicate with no id."""
    decisions = job.decisions
    # The ladder counts as one file.
    nth = _ordinals(rows["key"], rows["check"], np.where(rows["kind"] == NEW, rows["source"], -1))
    order = np.lexsort((nth, np.cumsum(run_starts(rows["key"], rows["check"]))))
    rows, nth = rows[order], nth[order]
    starts = run_starts(rows["key"], rows["check"], nth)
    holders = run_heads(starts)

    repeats = rows[~starts & ~rows["has_id"] & (rows["kind"] == NEW)]
    decisions.discard(repeats, REPEATED)
    # Where a stored match had no id and now comes with one, the new copy is kept: it can be corrected.
    heirs = np.flatnonzero(~starts & rows["has_id"] & ~rows["has_id"][holders])
    lines = rows["arrival"][heirs] - decisions.first_arrival
    heirs = heirs[(decisions.fates[lines] == KEPT) & ~decisions.is_correction[lines]]
    heirs = heirs[run_starts(holders[heirs])]
    decisions.discard(rows[holders[heirs]], REPLACED)
    decisions.inherit(rows["arrival"][heirs], rows["arrival"][holders[heirs]])
    decisions.counts.added -= len(repeats) + len(heirs)
    decisions.counts.duplicates += len(repeats) + len(heirs)
    return np.asarray(repeats["source"])
