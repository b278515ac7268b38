"""An update is a diff: assertions -> wanted; wanted less held -> changes -> stops and `closed` -> merge."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from laddermill.base.arrays import is_in, sorted_distinct, to_records, to_table
from laddermill.base.errors import warn
from laddermill.base.text import listed
from laddermill.ledger.alignment import store_unplayed, with_annulments
from laddermill.ledger.changes import WAITING, Changes, Refusals, changes_of, refusals_of
from laddermill.ledger.conflicts import Conflicts
from laddermill.ledger.files import Copy, FedFile
from laddermill.ledger.merge import apply, first_difference
from laddermill.ledger.policy import Assertions, assertions_after, follows_files
from laddermill.ledger.renames import follow_renames
from laddermill.ledger.resolve import Resolution, Resolver, Scope
from laddermill.ledger.rows import FRESH, ROW, Batches, Context, joined
from laddermill.ledger.versions import store_replaced
from laddermill.store.catalog import Counts, Input, Version


@dataclass(frozen=True)
class Plan:
    """What an update would change. The stops look at it before it is carried out."""

    files: list[FedFile]
    # The records of earlier copies, with the origins that they have now.
    inputs_before: tuple[Input, ...]
    assertions: Assertions
    found: Resolution
    conflicts: Conflicts
    changes: Changes
    # The changes that `closed` refused on earlier nights, and those that it refuses now.
    waited: np.ndarray
    refusals: Refusals

    @functools.cached_property
    def dropped(self) -> np.ndarray:
        """The sorted addresses of the rows that tell their origin nothing new."""
        return _sorted(self.found.dropped)

    @property
    def mirrored_origins(self) -> list[str]:
        """The changed files whose order of rows the ladder follows."""
        records = (copy.record for copy in self.assertions.copies.values())
        return [record.origin for record in records if record.is_mirrored and not record.dataset]

    @property
    def changed_times(self) -> np.ndarray:
        """The sorted times at which matches come or go. None are given if matches are only added."""
        gone, come = self.changes.gone, self.changes.come
        if not len(gone) and not self.assertions.old_voids:
            return np.zeros(0, np.int64)
        return sorted_distinct(np.concatenate([gone["time"], come["time"]]))


def plan_of(
    context: Context, files: Sequence[FedFile], copies: Sequence[Copy], gone: Sequence[Input], anew: bool
) -> Plan:
    """`copies` are of the files that were parsed. With `anew`, all assertions are resolved again."""
    reader, batches = context.reader, Batches(context)
    stored = reader.table(reader.version.waiting)
    waited = np.zeros(0, WAITING) if stored is None else to_records(stored, WAITING)
    seeds = np.zeros(len(waited), ROW)
    for name in ("key", "check", "time", "has_id"):
        seeds[name] = waited[name]

    inputs, files, copies = follow_renames(batches, files, copies, follows_files(context.log))
    gone = [record for record in gone if record in inputs] if inputs is not reader.version.inputs else gone
    anew = anew or any(map(_is_judged_otherwise, copies))
    assertions = assertions_after(batches, inputs, files, with_annulments(context, copies), gone)
    resolver = Resolver(assertions, waited)
    found = resolver.resolve(Scope(assertions, seeds, anew).rows())
    changes = changes_of(assertions, found, waited)
    refusals = refusals_of(assertions, changes, found, waited, {fed.file.origin for fed in files} - {""})
    return Plan(files, inputs, assertions, found, resolver.conflicts, changes, waited, refusals)


def _is_judged_otherwise(copy: Copy) -> bool:
    """Whether its stored rows now stand otherwise to those of other files, even if it has not changed."""
    if not copy.fed.earlier:
        return False
    return copy.fed.earlier[-1].corrects != copy.record.corrects or (
        copy.fed.is_regrouped and not copy.record.has_ids
    )


def _sorted(addresses: list[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate([np.zeros(0, np.int64), *addresses]))


def carry_out(plan: Plan) -> Version:
    assertions, changes, refusals = plan.assertions, plan.changes, plan.refusals
    context, copies = assertions.batches.context, list(assertions.copies.values())
    reader, strikes = context.reader, joined(plan.found.strikes)
    applied = apply(assertions.batches, changes, _sorted(plan.found.inactive), plan.dropped)

    changed_from = min(changes.first_time, applied.first_added)
    if changes.is_same.any() or context.must_reorder:
        changed_from = min(changed_from, first_difference(context, applied.segments))
    taken = ~changes.is_refused
    removed = changes.olds(taken & ~changes.is_same & ~changes.is_correction)
    new_strikes = strikes[strikes["is_new"] & ~is_in(strikes["key"], _struck_before(assertions))]
    new_strikes = new_strikes[~is_in(new_strikes["key"], changes.olds(~taken)["key"])]
    if len(idle := new_strikes[~is_in(new_strikes["key"], joined(plan.found.struck)["key"])]):
        ids = assertions.voids["id"].take(idle["address"]).to_pylist()
        warn(
            f"{assertions.where(idle[0])}: the void of {listed(ids, 5)} fits no match, so it removes "
            "nothing. If a match with that id arrives, it is struck out."
        )
    corrections = changes.news(taken & changes.is_correction)
    records = [
        *(copy.record for copy in copies),
        *(file.earlier[-1] for file in plan.files if not file.must_parse),
    ]
    news = (
        applied.fresh_added
        + int((corrections["storage"] == FRESH).sum())
        + len(new_strikes)
        + refusals.fed_rows
    )
    counts = Counts(
        added=sum(segment.extent.count for segment in applied.segments)
        - reader.version.matches
        + len(removed),
        corrected=len(corrections),
        removed=len(removed),
        duplicates=max(0, sum(record.rows + record.duplicates for record in records) - news),
        unplayed=sum(record.unplayed for record in records),
        skipped=sum(record.skipped for record in records),
        unrated=applied.unrated,
    )
    return replace(
        reader.version,
        inputs=tuple(assertions.inputs),
        segments=applied.segments,
        is_ordered_by_id=context.log.order_by_id,
        inactive=applied.inactive,
        voids=_stored_voids(assertions, plan.found),
        unplayed=store_unplayed(context, copies),
        replaced=store_replaced(reader, plan.found.replaced),
        waiting=reader.blobs.put("waiting", to_table(refusals.waiting)) if len(refusals.waiting) else None,
        counts=counts,
        changed_from=changed_from,
    )


def _struck_before(assertions: Assertions) -> np.ndarray:
    """The ids whose voids a mirrored copy gives up, which it may only be giving again."""
    rows = np.concatenate([np.zeros(0, np.int64), *assertions.withdrawn_voids])
    return np.asarray(assertions.voids["key"].take(rows).to_numpy())


def _stored_voids(assertions: Assertions, found: Resolution) -> str | None:
    reader, is_kept = assertions.batches.context.reader, np.ones(len(assertions.voids), bool)
    for rows in found.dropped_voids:
        is_kept[rows] = False
    if is_kept.all() and len(assertions.voids) == assertions.old_voids:
        return reader.version.voids
    return (
        reader.blobs.put("voids", assertions.voids.filter(is_kept).sort_by("arrival"))
        if is_kept.any()
        else None
    )
