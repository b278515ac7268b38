"""`update` and `run`: logs and settings become a ladder's next version. A run starts from no matches."""

import contextlib
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from laddermill.base import limits
from laddermill.base.errors import DataError, StopError, UsageError
from laddermill.base.workers import Runtime
from laddermill.io.listing import LogFile
from laddermill.jobs.gate import all_stops, counts_of, settings_stops_of
from laddermill.jobs.intake import parse
from laddermill.jobs.job import Command, Job, Request, open_job
from laddermill.jobs.next_version import dated, drafted, held_ladder, invalidate, planned, with_records
from laddermill.jobs.publish import BuildResult, commit, preview
from laddermill.jobs.refusals import (
    refuse_ignored_handicaps,
    refuse_large_fields,
    refuse_matches_in_including_pools,
)
from laddermill.jobs.rejected import RejectedRows
from laddermill.jobs.scan import scan
from laddermill.jobs.side_files import side_files, with_display_names
from laddermill.ledger.engine import carry_out
from laddermill.parse.feed import Feed, check_bad_rows, check_not_empty, failing_logs
from laddermill.replay.schedule import Schedule, scale_in
from laddermill.replay.view import LadderView
from laddermill.stops.closed import ClosedDaysError
from laddermill.stops.gate import Stop, explained, pass_gate
from laddermill.stops.loss import WHEN_WHOLE, Comparison
from laddermill.stops.matches import plan_stops
from laddermill.stops.settings import scale_stops
from laddermill.store.folder import Folder


def update(request: Request, folder: Folder, runtime: Runtime, command: Command = "update") -> BuildResult:
    """Lock the ladder, work out its next version, rate that, and commit it. A dry run only shows it."""
    with open_job(command, request, folder, runtime) as job:
        with _settings_stops_first(job):
            view = next_version(job)
        if job.writer is None:
            return preview(job.held, view, counts_of(job, view), runtime)
        return commit(job, job.writer, view)


def next_version(
    job: Job, logs: list[LogFile] | None = None, on_parsed: Callable[[Feed], None] = lambda feed: None
) -> LadderView:
    """Every step from the logs to a version that is ready to be rated. `logs` replace the request's own."""
    request, base = job.request, job.base.version

    # Find the logs, parse those that have changed, and read the side files.
    intake = parse(job, scan(job, logs))
    feed = intake.feed
    on_parsed(feed)
    job = with_display_names(job, intake.roster)
    may_be_cut = job.held and any(log.tail and log.matches and log.bad_row_count for log in feed.logs)
    if not may_be_cut:
        check_bad_rows(feed, job.settings)
    check_not_empty(feed, job.is_new)
    sides = side_files(job)

    # Work out which matches come, go and change.
    view = drafted(job, intake, sides)
    with job.runtime.stage("Looking for duplicates", 0, ""):
        plan = planned(job, intake, view)
        held = held_ladder(job, intake, plan)
        stops = [*plan_stops(plan, held or job.base, Schedule.of(base).closed_until), *sides.stops]
    if may_be_cut:
        # If a last line is bad because its file is cut short, that stop is the better explanation.
        if failing_logs(feed, job.settings):
            pass_gate([stop for stop in stops if stop.answer == WHEN_WHOLE], request.accept)
        check_bad_rows(feed, job.settings)

    # Store them, with the ladder's records. Nothing is committed yet.
    view = view.with_version(carry_out(plan))
    if job.is_new and not view.reader.version.segments:
        raise DataError("Every match in the logs is cancelled, so there is nothing to rate.")
    refuse_matches_in_including_pools(view)
    if not request.compares_systems:
        refuse_ignored_handicaps(base, view, feed.logs)
        refuse_large_fields(base, view)
    view = with_records(view, intake, sides, plan.refusals, RejectedRows(feed.logs, job.forgotten))
    view = dated(view, base, request.as_of)

    # Compare the new version with the old: the matches, and from when on ratings differ.
    changed_times = None if job.is_new else plan.changed_times
    versions = Comparison(held, view, changed_times, plan.mirrored_origins) if held else None
    view, of_closed_days = invalidate(job, view)

    # Stop for all that has two readings, unless it is accepted.
    stops += [*of_closed_days, *all_stops(job, intake, view, versions)]
    accepted = pass_gate(stops, request.accept, held.version.accepted if held else ())
    return view.with_version(replace(view.reader.version, accepted=accepted))


@contextlib.contextmanager
def _settings_stops_first(job: Job) -> Iterator[None]:
    """Settings that are dropped, or left on another scale, make sound input look bad. So they come first."""
    try:
        yield
    except StopError:
        raise
    except (DataError, UsageError) as error:
        if "settings" in job.request.accept or not (stops := _settings_stops_despite(error, job)):
            raise
        also = f"With these settings, there is also this: {str(error).splitlines()[0]}"
        raise StopError(f"{explained(stops, limits.MESSAGE_LINES - 2)}\n{also}") from None


def _settings_stops_despite(error: Exception, job: Job) -> list[Stop]:
    """The stops about settings that can still be found, though they or a side file may be what is wrong."""
    if isinstance(error, ClosedDaysError) and job.held:
        # Values for a new scale would not help, since that scale is refused itself.
        on_old_scale = scale_stops(job.held, job.resolved.given, None)
        return [stop for stop in settings_stops_of(job, None) if stop not in on_old_scale]
    stops, ratings = [], None
    with contextlib.suppress(DataError, UsageError):
        if job.held and scale_in(job.held.version.settings) != scale_in(job.resolved.given):
            stops = scale_stops(job.held, job.resolved.given, None)
            ratings = job.base.table(side_files(job).files["ratings"])
    with contextlib.suppress(UsageError):
        stops = settings_stops_of(job, ratings)
    return stops
