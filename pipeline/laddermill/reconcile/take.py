"""Copies reconciled with a version and merged in. Each function returns the version that results."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Matches
from laddermill.reconcile.by_content import reconcile_content
from laddermill.reconcile.by_id import reconcile_ids
from laddermill.reconcile.closed import CORRECTION, LATE, VOID_ROW, refuse, with_refusals
from laddermill.reconcile.copies import keep_evicted, set_aside
from laddermill.reconcile.decisions import KEPT, REFUSED, REPEATED, REPLACED
from laddermill.reconcile.incoming import Copy, Incoming, IncomingBatch
from laddermill.reconcile.merge import merge
from laddermill.reconcile.reconciliation import Comparer, Reconciliation
from laddermill.runtime.arrays import one_array, to_numpy, to_table
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader


def take(
    reader: VersionReader, incoming: Incoming, comparer: Comparer, withdrawn: Sequence[Matches] = ()
) -> VersionReader:
    """The new version's `counts` and `changed_from` are those of this step alone."""
    job = Reconciliation(reader, incoming, comparer, [matches.arrival for matches in withdrawn])
    decisions, version = job.decisions, reader.version
    decisions.earliest_eviction = min((int(matches.time.min()) for matches in withdrawn), default=FOREVER)
    retired_before = _summary_of(decisions.retired)
    with comparer.runtime.stage("Looking for duplicates", 0, ""):
        reconcile_ids(job)
        reconcile_content(job)
        decisions.close()
        inputs = _with_rows_set_aside(job, _with_refusals(job))
        decisions.counts.unrated = _count_unrated(job)
    segments, changed_from = merge(job)
    if not np.array_equal(_summary_of(decisions.retired), retired_before):
        version = replace(version, retired=reader.blobs.put("retired", to_table(decisions.retired)))
    version = replace(
        version,
        segments=segments,
        inputs=inputs,
        next_arrival=max(version.next_arrival, incoming.next_arrival),
        counts=decisions.counts,
        changed_from=changed_from,
    )
    return VersionReader(version, reader.blobs)


def pair_again(reader: VersionReader, comparer: Comparer) -> VersionReader:
    """Decide anew which rows without ids are the same match, now that other names are the same player."""
    version = reader.version
    copies = {}
    for source, record in enumerate(version.inputs):
        if not record.has_ids:
            copy = Copy.stored(reader, record, comparer.spool)
            rows = [matches.filter(~matches.has_id) for matches in copy.matches()]
            # Format 1 did not note whether a log has ids, so its rows have to show it.
            if any(rows):
                batches = [IncomingBatch.of(matches, comparer.spool) for matches in rows if matches]
                copies[source] = dataclasses.replace(copy, batches=batches)
    if len(version.inputs) < 2 or not copies:
        return reader
    stored = (reader.load(segment) for segment in version.segments if segment.extent.without_id)
    withdrawn = [matches.filter(~matches.has_id) for matches in stored]
    inputs = [
        copies[source].record if source in copies else copy for source, copy in enumerate(version.inputs)
    ]
    return take(
        reader, Incoming(inputs, copies), dataclasses.replace(comparer, closed_until=NEVER), withdrawn
    )


def _count_unrated(job: Reconciliation) -> int:
    decisions, count = job.decisions, 0
    for matches in (batch.glance() for batch in job.incoming.batches):
        if unrated := matches.filter(job.comparer.are_unrated(matches)):
            is_added = ~decisions.is_correction[unrated.arrival - decisions.first_arrival]
            count += int(np.count_nonzero(is_added & (decisions.fates_of(unrated) == KEPT)))
    return count


def _summary_of(retired: np.ndarray) -> np.ndarray:
    return np.sort(retired["key"] + retired["content"] + retired["kind"])


def _with_refusals(job: Reconciliation) -> list[Input]:
    """Refuse new matches on closed days, and note these and what was refused by id. Returns the inputs."""
    comparer, decisions, inputs = job.comparer, job.decisions, list(job.incoming.inputs)
    for source, copy in job.incoming.copies.items() if comparer.closed_until != NEVER else ():
        record, count = inputs[source], 0
        for matches in copy.matches():
            lines, fates = matches.arrival - decisions.first_arrival, decisions.fates_of(matches)
            is_late = (fates == KEPT) & (matches.time <= comparer.closed_until)
            decisions.fates[lines[is_late]] = REFUSED
            decisions.counts.added -= int(is_late.sum())
            rows = dataclasses.replace(matches, arrival=matches.arrival - record.arrival_base)
            count += refuse(comparer, record, LATE, rows.filter(is_late))
            count += refuse(comparer, record, CORRECTION, rows.filter(fates == REFUSED))
        lines = to_numpy(one_array(copy.strikes["line"])) + record.arrival_base - decisions.first_arrival
        if (is_refused := decisions.fates[lines] == REFUSED).any():
            count += refuse(comparer, record, VOID_ROW, copy.strikes.filter(is_refused))
            record = replace(
                record, strikes=job.reader.blobs.put("strikes", copy.strikes.filter(~is_refused))
            )
        inputs[source] = with_refusals(replace(record, rows=record.rows - count), count, comparer)
        decisions.counts.rejected += count
    return inputs


def _with_rows_set_aside(job: Reconciliation, inputs: list[Input]) -> tuple[Input, ...]:
    """The ladder's inputs, each with those of its rows that the segments will not hold as its own."""
    reader, incoming, decisions = job.reader, job.incoming, job.decisions

    for source, copy in incoming.copies.items() if decisions.touch_incoming else ():
        for matches in copy.matches():
            fates = decisions.fates_of(matches)
            rows = dataclasses.replace(matches, arrival=matches.arrival - inputs[source].arrival_base)
            if not copy.record.has_ids:
                # Under other aliases, a row that is new to its file may turn out to be a match of its own.
                is_new = copy.new_times is None or np.isin(matches.time, copy.new_times)
                fates[(fates == REPEATED) & is_new] = REPLACED
            inputs[source] = set_aside(
                reader.blobs, inputs[source], "repeats", rows.filter(fates == REPEATED)
            )
            inputs[source] = set_aside(reader.blobs, inputs[source], "kept", rows.filter(fates == REPLACED))
    evicted = decisions.evicted[0]
    for segment in reader.version.segments:
        if ((evicted >= segment.arrivals[0]) & (evicted <= segment.arrivals[1])).any():
            matches = job.load(segment)
            matches = matches.filter(decisions.is_evicted(matches))
            sources = incoming.source_of(matches.arrival)
            for source in np.unique(sources).tolist():
                inputs[source] = keep_evicted(reader, inputs[source], matches.filter(sources == source))
    return tuple(inputs)
