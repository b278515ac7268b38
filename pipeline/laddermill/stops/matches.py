"""The two lists of checks on a ladder's matches, and the `loss` stops that look at the rows of a log."""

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
from laddermill.stops.loss import ON_PURPOSE, WHEN_WHOLE, Comparison, latest_copies, loss_stops
from laddermill.stops.overlap import overlap_stops, rename_stops
from laddermill.stops.rebuild import rebuild_stops
from laddermill.stops.replacement import reordering_stops, replacement_stops
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader

_SET_THE_MODE = (
    "Say how your files are kept:\n"
    "--set log.mode=mirror if you edit their rows, and the ladder should follow them;\n"
    "--set log.mode=additions if they only bring new matches, as exports and rolling windows do."
)


def plan_stops(plan: Plan, held: VersionReader, was_closed_until: int) -> Iterator[Stop]:
    """The stops that need the rows of the logs, which are gone once the plan is carried out.

    `held` is the ladder as it is, with the origins that its inputs have now.
    """
    yield from _mode_stops(plan)
    yield from _archive_stops(plan, was_closed_until)
    yield from _cut_line_stops(plan, held)
    yield from rename_stops(plan)
    yield from replacement_stops(plan)
    yield from overlap_stops(plan)


def version_stops(versions: Comparison, runtime: Runtime) -> Iterator[Stop]:
    """The stops that compare the new version's matches with those of the one that it replaces."""
    yield from loss_stops(versions)
    yield from reordering_stops(versions)
    if versions.is_run:
        yield from rebuild_stops(versions, runtime)


def _mode_stops(plan: Plan) -> Iterator[Stop]:
    """Stop if a file has lost a match and `log.mode` is not set: it may be deleted, or only aged out."""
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
    """The rows of open days that a file has had since it was last rotated, and now lacks."""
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
    """Stop if reopening closed days would remove the matches that were archived out of a mirrored file."""
    changes = plan.changes
    removed = changes.olds(~changes.is_refused & (changes.new < 0))
    removed = removed[removed["time"] <= was_closed_until]
    is_archived = ~removed["is_asserted"] & ~removed["is_withdrawn"] & ~has_waited(removed, plan.waited)
    if count := int(is_archived.sum()):
        yield Stop(
            "loss",
            f"Reopening those days would remove {counted(count, 'match')} that the mirrored files no "
            "longer have.",
            "Put the archived rows back, or give them in a file of their own.",
            accept_if=ON_PURPOSE,
        )


def _cut_line_stops(plan: Plan, held: VersionReader) -> Iterator[Stop]:
    """Stop for each file whose last line has no newline, and looks like the start of a longer one."""
    latest = latest_copies(held.version)
    # Only a file's latest copy counts as taken, since an earlier one may have been cut and completed since.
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
        (short,), known = cells_of(last, context.roster), _known_from_elsewhere(plan, held, copy, last)
        had = _given_by_this_file(plan, held, copy, last)
        if short in known or short in had:
            return None
        beside = among_players_of(last, context.roster, matches_at(copy, last.time[0]), context.roster)
        own = cells_of(beside, context.roster)
        wholes = [cells for cells in had + known if cells not in own]
        for index, start, cell in longer_cells(short, wholes):
            if tail.endswith(start) if start else not tail[-1:].isalnum():
                cause = f"{where}: the ladder has that match with {quoted(cell)}."
                kind: Kind = "loss" if wholes[index] in had else "replacement"
                return Stop(kind, cause, WHEN_WHOLE, f"cut {digests(context, last)[0]}")
        is_suspect = (
            before is not None and record.last_line <= before.last_line and not before.ends_in_mid_line
        )
    else:
        is_suspect = gives_less
    # The file begins as it did, has become shorter, and ends in a line that is no match of the ladder.
    begins_alike = before is not None and (record.first_time == before.first_time or not record.rows)
    if is_suspect and begins_alike and before and record.size < before.size:
        return Stop("loss", f"{where}: the file was longer before.", WHEN_WHOLE)
    return None


def _given_by_this_file(plan: Plan, held: VersionReader, copy: Copy, match: Matches) -> list[list[str]]:
    """The cells of each version that this file has given of a match with that time and those players."""
    version, time, roster = held.version, int(match.time[0]), plan.assertions.batches.context.roster
    their_roster = roster if plan.assertions.batches.stored else held.roster()
    is_own = np.array([each.origin == copy.record.origin != "" for each in version.inputs], bool)
    found = []
    for segment in (*version.segments, *version.inactive):
        if is_own.any() and segment.extent.first_time <= time <= segment.extent.last_time:
            each = held.load(segment).between(time - 1, time)
            is_row = each.flags & (KEEPS_POSITION | ANNULLED) == 0
            each = each.filter(is_row & is_own[version.sources_of(each.arrival)])
            found += cells_of(among_players_of(match, roster, each, their_roster), their_roster)
    return found


def _known_from_elsewhere(plan: Plan, held: VersionReader, copy: Copy, match: Matches) -> list[list[str]]:
    """The cells of each match with that time and those players in the ladder or an earlier file."""
    batches, time = plan.assertions.batches, int(match.time[0])
    roster = batches.context.roster
    # A run has a roster of its own.
    their_roster = roster if batches.stored else held.roster()
    found: list[tuple[Matches, Roster]] = [(each, their_roster) for each in held.matches(time - 1, time)]
    for number in batches.between(time, time):
        if batches.storage_of(number) == FRESH:
            each = batches.load(number)
            is_earlier = (each.time == time) & (each.arrival < copy.record.arrival_base)
            found.append((each.filter(is_earlier), roster))
    return [
        cells for each, own in found for cells in cells_of(among_players_of(match, roster, each, own), own)
    ]
