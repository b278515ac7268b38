"""All the stops about what becomes of a ladder's matches, and those that ask for `log.mode`."""

from collections.abc import Iterator

import numpy as np

from laddermill.base.arrays import is_in
from laddermill.base.text import counted, quoted
from laddermill.base.workers import Runtime
from laddermill.ledger.alignment import among_players_of, cells_of, longer_cells, matches_at
from laddermill.ledger.changes import has_waited
from laddermill.ledger.engine import Plan
from laddermill.ledger.files import Copy
from laddermill.ledger.policy import asks_about_lost_rows
from laddermill.ledger.rows import FRESH, digests, lacking, line_of, rematches
from laddermill.model.matches import ANNULLED, KEEPS_POSITION, Matches
from laddermill.model.roster import Roster
from laddermill.stops.gate import Kind, Stop
from laddermill.stops.loss import ON_PURPOSE, WHEN_WHOLE, Comparison, loss_stops
from laddermill.stops.overlap import overlap_stops, rename_stops
from laddermill.stops.rebuild import Rebuild
from laddermill.stops.replacement import reordering_stops, replacement_stops
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader

_SET_THE_MODE = (
    "Say how your files are kept:\n"
    "--set log.mode=mirror if they are edited in place, and the ladder should follow them;\n"
    "--set log.mode=additions if they only bring new matches, as exports and rolling windows do."
)


def plan_stops(plan: Plan, held: VersionReader, was_closed_until: int) -> Iterator[Stop]:
    """These look at the rows of the logs, which are gone once the plan is carried out."""
    yield from _mode_stops(plan)
    yield from _archive_stops(plan, was_closed_until)
    yield from _cut_line_stops(plan, held)
    yield from rename_stops(plan)
    yield from replacement_stops(plan)
    yield from overlap_stops(plan)


def version_stops(both: Comparison, runtime: Runtime) -> Iterator[Stop]:
    """These compare the new version with the one that it replaces."""
    yield from loss_stops(both)
    yield from reordering_stops(both)
    if both.is_run:
        yield from Rebuild(both, runtime).stops()


def _mode_stops(plan: Plan) -> Iterator[Stop]:
    """Without `log.mode`, a match that a file has lost may have been deleted, or may only have aged out."""
    batches = plan.assertions.batches
    if not asks_about_lost_rows(batches.context.log):
        return
    for copy in plan.assertions.copies.values():
        if copy.is_rewritten and len(lost := _lost_rows(plan, copy)):
            count = len(np.unique(np.where(lost["has_id"], lost["key"], rematches(lost))))
            cause = (
                f"{copy.record.path} has lost or changed {counted(count, 'match')}, such as that of "
                f"{batches.context.calendar.day_of(lost['time'][0])}, which was on {copy.log.unit} "
                f"{line_of(lost['arrival'])[0]}."
            )
            yield Stop("loss", cause, _SET_THE_MODE, accept_if=None)


def _lost_rows(plan: Plan, copy: Copy) -> np.ndarray:
    batches = plan.assertions.batches
    context, earlier = batches.context, copy.fed.earlier
    start = max(number for number, each in enumerate(earlier) if each.is_rotation or not number)
    lost = batches.rows_of(earlier[start:], context.closed_until + 1)
    # A line that was cut short is given up when it is whole.
    lost = lost[~is_in(lost["address"], plan.assertions.withdrawn_addresses())]
    for each in filter(None, (copy, copy.as_read_before)):
        lost = lacking(lost, each.rows(context))
    return np.asarray(lost[~is_in(lost["key"], copy.void_keys())])


def _archive_stops(plan: Plan, was_closed_until: int) -> Iterator[Stop]:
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


def _cut_line_stops(plan: Plan, held: VersionReader) -> Iterator[Stop]:
    """`held` is the ladder as it is, with the origins that its inputs have now."""
    latest = {copy.origin: copy for copy in held.version.inputs if copy.origin}
    # These are asked about no more. An earlier copy of a file may have been cut, and completed since.
    taken = {copy.sha256 for copy in held.version.inputs if latest.get(copy.origin, copy) is copy}
    for copy in plan.assertions.copies.values():
        may_be_cut = copy.log.tail and copy.record.sha256 not in taken
        if may_be_cut and (stop := _cut_line_stop(plan, held, copy, latest.get(copy.record.origin))):
            yield stop


def _cut_line_stop(plan: Plan, held: VersionReader, copy: Copy, before: Input | None) -> Stop | None:
    context, record, tail = plan.assertions.batches.context, copy.record, copy.log.tail.rstrip(".")
    where = f"{record.path}, line {record.last_line}, has no newline, and may be cut short"
    last = copy.batches[-1].glance() if copy.batches else None
    gives_less = before is not None and (
        record.rejected > before.rejected or record.unplayed > before.unplayed
    )
    # A long log's match has the line of its first row.
    if last and (not gives_less if record.is_long else last.arrival.max() == record.last_line):
        last = last.filter(last.arrival == last.arrival.max())
        if last.time[0] <= context.closed_until:
            return None
        (short,), known = cells_of(last, context.roster), _known_beside(plan, held, copy, last)
        had = _had_beside(plan, held, copy, last)
        if short in known or short in had:
            return None
        own = cells_of(
            among_players_of(last, context.roster, matches_at(copy, last.time[0]), context.roster),
            context.roster,
        )
        wholes = [cells for cells in had + known if cells not in own]
        for index, start, cell in longer_cells(short, wholes):
            if tail.endswith(start) if start else not tail[-1:].isalnum():
                cause = f"{where}: the ladder has that match with {quoted(cell)}."
                kind: Kind = "loss" if wholes[index] in had else "replacement"
                return Stop(kind, cause, WHEN_WHOLE, f"cut {digests(context, last)[0]}")
        is_odd = before is not None and record.last_line <= before.last_line and not before.ends_in_mid_line
    else:
        is_odd = gives_less
    # It begins as it did, has become shorter, and ends in a line that is no match of the ladder.
    if (
        is_odd
        and before
        and record.size < before.size
        and (record.first_time == before.first_time or not record.rows)
    ):
        return Stop("loss", f"{where}: the file was longer before.", WHEN_WHOLE)
    return None


def _had_beside(plan: Plan, held: VersionReader, copy: Copy, match: Matches) -> list[list[str]]:
    """The cells of the matches of its time and players that this file has given, standing or not."""
    version, time, roster = held.version, int(match.time[0]), plan.assertions.batches.context.roster
    their_roster = roster if plan.assertions.batches.stored else held.roster()
    is_own = np.array([each.origin == copy.record.origin != "" for each in version.inputs], bool)
    found = []
    for segment in (*version.segments, *version.inactive):
        if is_own.any() and segment.extent.first_time <= time <= segment.extent.last_time:
            each = held.load(segment).between(time - 1, time)
            each = each.filter(
                is_own[version.sources_of(each.arrival)] & (each.flags & (KEEPS_POSITION | ANNULLED) == 0)
            )
            found += cells_of(among_players_of(match, roster, each, their_roster), their_roster)
    return found


def _known_beside(plan: Plan, held: VersionReader, copy: Copy, match: Matches) -> list[list[str]]:
    """The cells of the matches of its time and players that the ladder, or an earlier file, has."""
    batches, time = plan.assertions.batches, int(match.time[0])
    roster = batches.context.roster
    # A run has a roster of its own.
    their_roster = roster if batches.stored else held.roster()
    found: list[tuple[Matches, Roster]] = [(each, their_roster) for each in held.matches(time - 1, time)]
    for number in batches.between(time, time):
        if batches.storage_of(number) == FRESH:
            each = batches.load(number)
            found.append(
                (each.filter((each.time == time) & (each.arrival < copy.record.arrival_base)), roster)
            )
    return [
        cells for each, own in found for cells in cells_of(among_players_of(match, roster, each, own), own)
    ]
