"""All the stops about what becomes of a ladder's matches."""

from collections.abc import Iterator

from laddermill.base.workers import Runtime
from laddermill.ledger.engine import Plan
from laddermill.stops.comparison import Comparison
from laddermill.stops.cut_lines import cut_line_stops
from laddermill.stops.gate import Stop
from laddermill.stops.loss import loss_stops
from laddermill.stops.mode import archive_stops, mode_stops
from laddermill.stops.overlap import overlap_stops
from laddermill.stops.rebuild import Rebuild
from laddermill.stops.rename import rename_stops
from laddermill.stops.replacement import reordering_stops, replacement_stops
from laddermill.store.reader import VersionReader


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
