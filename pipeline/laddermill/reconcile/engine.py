"""An update is a diff: assertions -> wanted; wanted less held -> changes -> stops and `closed` -> merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from laddermill.reconcile.apply import apply, first_difference
from laddermill.reconcile.changes import WAITING, changes_of
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import FRESH, ROW, Batches, joined
from laddermill.reconcile.cut_lines import cut_line_stops
from laddermill.reconcile.incoming import Copy
from laddermill.reconcile.overlaps import Overlaps
from laddermill.reconcile.places import FedFile
from laddermill.reconcile.policy import Assertions, assertions
from laddermill.reconcile.refusals import Refusals, archive_stops, refusals_of
from laddermill.reconcile.resolve import Resolution, Resolver
from laddermill.reconcile.scope import Scope
from laddermill.runtime.arrays import is_in, to_records, to_table
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Counts, Input, Version


@dataclass(frozen=True)
class Reconciled:
    version: Version
    refusals: Refusals
    stops: list[Stop]


def take(
    context: Context,
    files: Sequence[FedFile],
    copies: Sequence[Copy],
    gone: Sequence[Input],
    anew: bool,
    was_closed_until: int,
) -> Reconciled:
    """`copies` are of the files that were parsed. With `anew`, all assertions are resolved again."""
    anew = anew or context.closed_until < was_closed_until
    reader, batches = context.reader, Batches(context)
    stored = reader.table(reader.version.waiting)
    waited = np.zeros(0, WAITING) if stored is None else to_records(stored, WAITING)
    seeds = np.zeros(len(waited), ROW)
    for name in ("key", "check", "time", "has_id"):
        seeds[name] = waited[name]

    with context.runtime.stage("Looking for duplicates", 0, ""):
        said = assertions(batches, files, copies, gone)
        found = Resolver(said).resolve(Scope(said, seeds, anew).rows())
        changes, strikes = changes_of(said, found, waited), joined(found.strikes)
        shelved, dropped = (
            np.sort(np.concatenate([np.zeros(0, np.int64), *each])) for each in (found.shelved, found.dropped)
        )
        for base, copy in said.copies.items():
            said.stops += cut_line_stops(batches, base, copy)
        if context.log.overlap is None and copies:
            said.stops += Overlaps(said, dropped).stops()
        refusals = refusals_of(said, changes, strikes, waited, {file.file.place for file in files} - {""})
        said.stops += archive_stops(changes, waited, was_closed_until)
    applied = apply(batches, changes, shelved, dropped)

    changed_from = min(changes.first_time, applied.first_added)
    if changes.is_same.any() or context.must_reorder:
        changed_from = min(changed_from, first_difference(context, applied.segments))
    taken = ~changes.is_refused
    removed = changes.olds(taken & ~changes.is_same & ~changes.is_correction)
    # A void counts even if its match has yet to arrive.
    new_strikes = strikes[strikes["is_new"] & ~is_in(strikes["key"], _struck_before(said))]
    new_strikes = new_strikes[~is_in(new_strikes["key"], changes.olds(~taken)["key"])]
    corrections = changes.news(taken & changes.is_correction)
    records = [
        *(copy.record for copy in copies),
        *(file.earlier[-1] for file in files if not file.must_parse),
    ]
    news = (
        applied.fresh_added + int((corrections["home"] == FRESH).sum()) + len(new_strikes) + refusals.fed_rows
    )
    counts = Counts(
        added=sum(segment.extent.count for segment in applied.segments)
        - reader.version.matches
        + len(removed),
        corrected=len(corrections),
        removed=len(removed) + int((~is_in(new_strikes["key"], removed["key"])).sum()),
        duplicates=max(0, sum(record.rows + record.duplicates for record in records) - news),
        unplayed=sum(record.unplayed for record in records),
        rejected=sum(record.rejected for record in records) + refusals.fed,
        skipped=sum(record.skipped for record in records),
        unrated=applied.unrated,
    )
    version = replace(
        reader.version,
        inputs=tuple(said.inputs),
        segments=applied.segments,
        is_ordered_by_id=context.log.order_by_id,
        shelved=applied.shelved,
        voids=_stored_voids(said, found),
        waiting=reader.blobs.put("waiting", to_table(refusals.waiting)) if len(refusals.waiting) else None,
        counts=counts,
        changed_from=changed_from,
    )
    return Reconciled(version, refusals, said.stops)


def _struck_before(said: Assertions) -> np.ndarray:
    """The ids whose voids a mirrored copy gives up, which it may only be giving again."""
    rows = np.concatenate([np.zeros(0, np.int64), *said.withdrawn_voids])
    return np.asarray(said.voids["key"].take(rows).to_numpy())


def _stored_voids(said: Assertions, found: Resolution) -> str | None:
    reader, is_kept = said.batches.context.reader, np.ones(len(said.voids), bool)
    for rows in found.dropped_voids:
        is_kept[rows] = False
    if is_kept.all() and len(said.voids) == said.old_voids:
        return reader.version.voids
    return reader.blobs.put("voids", said.voids.filter(is_kept).sort_by("arrival")) if is_kept.any() else None
