"""Stops for a last line with no newline, which may have been caught half written."""

from collections.abc import Iterator

import numpy as np

from laddermill.base.text import quoted
from laddermill.ledger.alignment import among_players_of, cells_of, longer_cells, matches_at
from laddermill.ledger.copies import FRESH, digests
from laddermill.ledger.engine import Plan
from laddermill.ledger.files import Copy
from laddermill.model.matches import ANNULLED, STAND_IN, Matches
from laddermill.model.roster import Roster
from laddermill.stops.gate import Kind, Stop
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader

WHEN_WHOLE = "Feed the file again when it is whole. If the line is right, end it with a newline."


def cut_line_stops(plan: Plan, held: VersionReader) -> Iterator[Stop]:
    """`held` is the ladder as it is, with the places that its inputs have now."""
    latest = {copy.place: copy for copy in held.version.inputs if copy.place}
    # These are asked about no more. An earlier copy of a file may have been cut, and completed since.
    taken = {copy.sha256 for copy in held.version.inputs if latest.get(copy.place, copy) is copy}
    for copy in plan.said.copies.values():
        may_be_cut = copy.log.tail and copy.record.sha256 not in taken
        if may_be_cut and (stop := _stop(plan, held, copy, latest.get(copy.record.place))):
            yield stop


def _stop(plan: Plan, held: VersionReader, copy: Copy, before: Input | None) -> Stop | None:
    context, record, tail = plan.said.batches.context, copy.record, copy.log.tail.rstrip(".")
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
    version, time, roster = held.version, int(match.time[0]), plan.said.batches.context.roster
    their_roster = roster if plan.said.batches.stored else held.roster()
    is_own = np.array([each.place == copy.record.place != "" for each in version.inputs], bool)
    found = []
    for segment in (*version.segments, *version.shelved):
        if is_own.any() and segment.extent.first_time <= time <= segment.extent.last_time:
            each = held.load(segment).between(time - 1, time)
            each = each.filter(
                is_own[version.sources_of(each.arrival)] & (each.flags & (STAND_IN | ANNULLED) == 0)
            )
            found += cells_of(among_players_of(match, roster, each, their_roster), their_roster)
    return found


def _known_beside(plan: Plan, held: VersionReader, copy: Copy, match: Matches) -> list[list[str]]:
    """The cells of the matches of its time and players that the ladder, or an earlier file, has."""
    batches, time = plan.said.batches, int(match.time[0])
    roster = batches.context.roster
    # A run has a roster of its own.
    their_roster = roster if batches.stored else held.roster()
    found: list[tuple[Matches, Roster]] = [(each, their_roster) for each in held.matches(time - 1, time)]
    for number in batches.between(time, time):
        if batches.home(number) == FRESH:
            each = batches.load(number)
            found.append(
                (each.filter((each.time == time) & (each.arrival < copy.record.arrival_base)), roster)
            )
    return [
        cells for each, own in found for cells in cells_of(among_players_of(match, roster, each, own), own)
    ]
