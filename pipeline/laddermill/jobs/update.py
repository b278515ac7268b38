"""`update` and `run`: logs and settings become a ladder's next version. A run starts from no matches."""

from laddermill.errors import DataError, StopError, UsageError
from laddermill.jobs.build import BuildResult, commit, preview
from laddermill.jobs.gate import audit, counts_of, settings_stops_of
from laddermill.jobs.intake import Intake, read
from laddermill.jobs.invalidate import invalidate
from laddermill.jobs.job import Command, Job, open_job
from laddermill.jobs.reconcile import reconcile
from laddermill.jobs.request import Request
from laddermill.replay.view import LadderView
from laddermill.runtime.workers import Runtime
from laddermill.stops.gate import explained
from laddermill.store.folder import Folder


def next_version(job: Job, intake: Intake) -> LadderView:
    """A version that has passed the gate, and is ready to be rated."""
    view, of_matches = reconcile(job, intake)
    view, of_closed_days = invalidate(job, view)
    return audit(job, intake, view, of_matches + of_closed_days)


def update(request: Request, folder: Folder, runtime: Runtime, command: Command = "update") -> BuildResult:
    with open_job(command, request, folder, runtime) as job:
        try:
            view = next_version(job, read(job))
        except StopError:
            raise
        except (DataError, UsageError) as error:
            # Settings that were dropped by mistake make sound logs look bad, so they are told first.
            if "settings" in request.accept or not (dropped := settings_stops_of(job)):
                raise
            raise StopError(
                f"{explained(dropped)}\n\nWith these settings, there is also this: {error}"
            ) from None
        if job.writer is None:
            return preview(job.held, view, counts_of(job, view), runtime)
        return commit(job, job.writer, view)
