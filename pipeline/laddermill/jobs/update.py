"""`update` and `run`: logs and settings become a ladder's next version. A run starts from no matches."""

import contextlib

from laddermill.base import limits
from laddermill.base.errors import DataError, StopError, UsageError
from laddermill.base.workers import Runtime
from laddermill.jobs.gate import audit, counts_of, settings_stops_of
from laddermill.jobs.intake import Intake, read
from laddermill.jobs.invalidate import invalidate
from laddermill.jobs.job import Command, Job, Request, open_job
from laddermill.jobs.next_version import reconcile
from laddermill.jobs.publish import BuildResult, commit, preview
from laddermill.jobs.side_files import side_files, with_display_names
from laddermill.replay.schedule import scale_in
from laddermill.replay.view import LadderView
from laddermill.stops.closed import ClosedDaysError
from laddermill.stops.gate import Stop, explained
from laddermill.stops.settings import scale_stops
from laddermill.store.folder import Folder


def next_version(job: Job, intake: Intake) -> LadderView:
    """A version that has passed the gate, and is ready to be rated."""
    job = with_display_names(job, intake.roster)
    view, both, of_matches = reconcile(job, intake)
    view, of_closed_days = invalidate(job, view)
    return audit(job, intake, view, both, of_matches + of_closed_days)


def _settings_stops_despite(error: Exception, job: Job) -> list[Stop]:
    """As many as can be found. The settings, or a side file, may be what is wrong."""
    if isinstance(error, ClosedDaysError) and job.held:
        # Values for a new scale would not help, since that scale is refused itself.
        on_old_scale = scale_stops(job.held, job.given, None)
        return [stop for stop in settings_stops_of(job, None) if stop not in on_old_scale]
    stops, ratings = [], None
    with contextlib.suppress(DataError, UsageError):
        if job.held and scale_in(job.held.version.settings) != scale_in(job.given):
            stops = scale_stops(job.held, job.given, None)
            ratings = job.base.table(side_files(job).files["ratings"])
    with contextlib.suppress(UsageError):
        stops = settings_stops_of(job, ratings)
    return stops


def update(request: Request, folder: Folder, runtime: Runtime, command: Command = "update") -> BuildResult:
    with open_job(command, request, folder, runtime) as job:
        try:
            view = next_version(job, read(job))
        except StopError:
            raise
        except (DataError, UsageError) as error:
            # Settings that are dropped, or left on another scale, make sound input look bad. They come first.
            if "settings" in request.accept or not (stops := _settings_stops_despite(error, job)):
                raise
            also = f"With these settings, there is also this: {str(error).splitlines()[0]}"
            raise StopError(f"{explained(stops, limits.MESSAGE_LINES - 2)}\n{also}") from None
        if job.writer is None:
            return preview(job.held, view, counts_of(job, view), runtime)
        return commit(job, job.writer, view)
