"""All the stops about what becomes of a ladder's matches, and those that ask for `log.mode`."""

from collections.abc import Iterator

import numpy as np

from laddermill.base.arrays import is_in
from laddermill.base.text import counted
from laddermill.base.workers import Runtime
from laddermill.ledger.changes import has_waited
from laddermill.ledger.engine import Plan
from laddermill.ledger.files import Copy
from laddermill.ledger.policy import asks_about_lost_rows
from laddermill.ledger.rows import lacking, line_of, rematches
from laddermill.stops.gate import Stop
from laddermill.stops.loss import ON_PURPOSE, Comparison, cut_line_stops, loss_stops
from laddermill.stops.overlap import overlap_stops, rename_stops
from laddermill.stops.rebuild import Rebuild
from laddermill.stops.replacement import reordering_stops, replacement_stops
from laddermill.store.reader import VersionReader

_WAYS = (
    "Say how your files are kept:\n"
    "--set log.mode=mirror if they are edited in place, and the ladder should follow them;\n"
    "--set log.mode=additions if they only bring new matches, as exports and rolling windows do."
)


def mode_stops(plan: Plan) -> Iterator[Stop]:
    """Without `log.mode`, a match that a file has lost may have been deleted, or may only have aged out."""
    batches = plan.assertions.batches
    if not asks_about_lost_rows(batches.context.log):
        return
    for copy in plan.assertions.copies.values():
        if copy.is_rewritten and len(lost := _lost(plan, copy)):
            count = len(np.unique(np.where(lost["has_id"], lost["key"], rematches(lost))))
            cause = (
                f"{copy.record.path} has lost or changed {counted(count, 'match')}, such as that of "
                f"{batches.context.calendar.day_of(lost['time'][0])}, which was on {copy.log.unit} "
                f"{line_of(lost['arrival'])[0]}."
            )
            yield Stop("loss", cause, _WAYS, accept_if=None)


def _lost(plan: Plan, copy: Copy) -> np.ndarray:
    batches = plan.assertions.batches
    context, earlier = batches.context, copy.fed.earlier
    start = max(number for number, each in enumerate(earlier) if each.is_rotation or not number)
    lost = batches.rows_of(earlier[start:], context.closed_until + 1)
    # A line that was cut short is given up when it is whole.
    lost = lost[~is_in(lost["address"], plan.assertions.withdrawn_addresses())]
    for each in filter(None, (copy, copy.as_read_before)):
        lost = lacking(lost, each.rows(context))
    return np.asarray(lost[~is_in(lost["key"], copy.void_keys())])


def archive_stops(plan: Plan, was_closed_until: int) -> Iterator[Stop]:
    """Closed days keep the matches that were archived out of a mirror, and reopened days would not."""
    changes = plan.changes
    removed = changes.olds(~changes.is_refused & (changes.new < 0))
    removed = removed[removed["time"] <= was_closed_until]
    if count := int(
        (~removed["is_asserted"] & ~removed["is_withdrawn"] & ~has_waited(removed, plan.waited)).sum()
    ):
        yield Stop(
            "loss",
            f"Reopening those days would remove {counted(count, 'match')} that the mirrored files no "
            "longer have.",
            "Put the archived rows back, or feed them in a file of their own.",
            accept_if=ON_PURPOSE,
        )


def plan_stops(plan: Plan, held: VersionReader, was_closed_until: int) -> Iterator[Stop]:
    """These look at the rows of the logs, which are gone once the plan is carried out."""
    yield from mode_stops(plan)
    yield from archive_stops(plan, was_closed_until)
    yield from cut_line_stops(plan, held)
    yield from rename_stops(plan)
    yield from replacement_stops(plan)
    yield from overlap_stops(plan)


def version_stops(both: Comparison, runtime: Runtime) -> Iterator[Stop]:
    """These compare the new version with the one that it replaces."""
    yield from loss_stops(both)
    yield from reordering_stops(both)
    if both.is_run:
        yield from Rebuild(both, runtime).stops()
