"""The steps of an update, which is a diff between the matches that are held and those that are wanted.

`plan_of` changes nothing, so that the stops can look at its result:

1. `renames` gives each renamed file its history.
2. `policy` says which rows the new copies assert and withdraw, with the help of `alignment`.
3. `resolve` finds the wanted matches among the rows that this affects. `versions` judges those of one id.
4. `changes` pairs them with the held ones, and refuses what would change closed days.

`carry_out` then has `merge` store the changes, and counts them.
"""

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
from laddermill.ledger.merge import Applied, apply, first_difference
from laddermill.ledger.policy import Assertions, assertions_after, follows_files
from laddermill.ledger.renames import follow_renames
from laddermill.ledger.resolve import Resolution, Resolver, Scope
from laddermill.ledger.rows import FRESH, Batches, Context, joined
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
        """The sorted addresses of the rows that need not be kept."""
        return _sorted(self.found.dropped)

    @property
    def mirrored_origins(self) -> list[str]:
        """The changed files whose order of rows the ladder follows."""
        records = (copy.record for copy in self.assertions.copies.values())
        return [record.origin for record in records if record.is_mirrored and not record.dataset]

    @property
    def changed_times(self) -> np.ndarray:
        """The sorted times at which matches come or go, or no times if matches are only added."""
        gone, come = self.changes.gone, self.changes.come
        if not len(gone) and not self.assertions.old_voids:
            return np.zeros(0, np.int64)
        return sorted_distinct(np.concatenate([gone["time"], come["time"]]))


def plan_of(
    context: Context, files: Sequence[FedFile], copies: Sequence[Copy], gone: Sequence[Input], anew: bool
) -> Plan:
    """Plan an update with these `files`, of which `copies` were parsed. `gone` have left their datasets.

    With `anew`, all assertions are resolved again.
    """
    reader, batches = context.reader, Batches(context)
    stored = reader.table(reader.version.waiting)
    waited = np.zeros(0, WAITING) if stored is None else to_records(stored, WAITING)

    inputs, files, copies = follow_renames(batches, files, copies, follows_files(context.log))
    if inputs is not reader.version.inputs:
        gone = [record for record in gone if record in inputs]  # The others were only renamed.
    anew = anew or any(map(_is_judged_otherwise, copies))
    assertions = assertions_after(batches, inputs, files, with_annulments(context, copies), gone)
    resolver = Resolver(assertions, waited)
    found = resolver.resolve(Scope(assertions, waited, anew).rows())
    changes = changes_of(assertions, found, waited)
    refusals = refusals_of(assertions, changes, found, waited, {fed.file.origin for fed in files} - {""})
    return Plan(files, inputs, assertions, found, resolver.conflicts, changes, waited, refusals)


def _is_judged_otherwise(copy: Copy) -> bool:
    """Whether a file's stored rows now compare differently with other files', even if it is unchanged."""
    if not copy.fed.earlier:
        return False
    return copy.fed.earlier[-1].corrects != copy.record.corrects or (
        copy.fed.is_regrouped and not copy.record.has_ids
    )


def _sorted(addresses: list[np.ndarray]) -> np.ndarray:
    return np.sort(np.concatenate([np.zeros(0, np.int64), *addresses]))


def carry_out(plan: Plan) -> Version:
    """Store the plan's changes, and return the version that has them."""
    assertions, changes, refusals = plan.assertions, plan.changes, plan.refusals
    context, copies = assertions.batches.context, list(assertions.copies.values())
    reader = context.reader
    applied = apply(assertions.batches, changes, _sorted(plan.found.inactive), plan.dropped)
    changed_from = min(changes.first_time, applied.first_added)
    if changes.is_same.any() or context.must_reorder:
        changed_from = min(changed_from, first_difference(context, applied.segments))
    strikes = _new_strikes(plan)
    _warn_of_idle_voids(plan, strikes)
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
        counts=_counts(plan, applied, len(strikes)),
        changed_from=changed_from,
    )


def _new_strikes(plan: Plan) -> np.ndarray:
    """The voids that strike an id out for the first time, and that `closed` does not refuse."""
    assertions, changes, strikes = plan.assertions, plan.changes, joined(plan.found.strikes)
    # A mirrored copy withdraws all its voids, and may only be giving them again.
    withdrawn = assertions.voids["key"].take(_sorted(assertions.withdrawn_voids)).to_numpy()
    refused = changes.olds(changes.is_refused)["key"]
    return np.asarray(strikes[strikes["is_new"] & ~is_in(strikes["key"], np.append(withdrawn, refused))])


def _warn_of_idle_voids(plan: Plan, strikes: np.ndarray) -> None:
    idle = strikes[~is_in(strikes["key"], joined(plan.found.struck)["key"])]
    if len(idle):
        ids = plan.assertions.voids["id"].take(idle["address"]).to_pylist()
        warn(
            f"{plan.assertions.where(idle[0])}: the cancellation of {listed(ids, 5)} fits no match, so it "
            "removes nothing. If a match with that id arrives, it is cancelled."
        )


def _counts(plan: Plan, applied: Applied, new_strikes: int) -> Counts:
    changes, before = plan.changes, plan.assertions.batches.context.reader.version.matches
    removed = len(changes.olds(~changes.is_refused & ~changes.is_same & ~changes.is_correction))
    corrections = changes.news(~changes.is_refused & changes.is_correction)
    records = [copy.record for copy in plan.assertions.copies.values()]
    records += [file.earlier[-1] for file in plan.files if not file.must_parse]
    # Every row of the command's logs that changed nothing is a duplicate.
    fresh_corrections = int((corrections["storage"] == FRESH).sum())
    effective = applied.fresh_added + fresh_corrections + new_strikes + plan.refusals.fed_rows
    return Counts(
        added=sum(segment.extent.count for segment in applied.segments) - before + removed,
        corrected=len(corrections),
        removed=removed,
        duplicates=max(0, sum(record.rows + record.duplicates for record in records) - effective),
        unplayed=sum(record.unplayed for record in records),
        skipped=sum(record.skipped for record in records),
        unrated=applied.unrated,
    )


def _stored_voids(assertions: Assertions, found: Resolution) -> str | None:
    reader, is_kept = assertions.batches.context.reader, np.ones(len(assertions.voids), bool)
    for rows in found.dropped_voids:
        is_kept[rows] = False
    if is_kept.all() and len(assertions.voids) == assertions.old_voids:
        return reader.version.voids
    kept = assertions.voids.filter(is_kept)
    return reader.blobs.put("voids", kept.sort_by("arrival")) if len(kept) else None
