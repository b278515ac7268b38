"""`rate`: a ladder in memory."""

from laddermill.base.spool import Spool
from laddermill.base.workers import Runtime
from laddermill.jobs.derive import derive
from laddermill.jobs.intake import read
from laddermill.jobs.job import unstored_job
from laddermill.jobs.request import Request
from laddermill.jobs.update import next_version
from laddermill.replay.view import LadderView


def rate(request: Request, runtime: Runtime) -> LadderView:
    view = unstored_ladder(request, Spool(None), runtime)
    return view.with_version(derive(view, runtime, {}, None).version)


def unstored_ladder(request: Request, spool: Spool, runtime: Runtime) -> LadderView:
    """The logs' matches in a spool, ready to be replayed."""
    job = unstored_job(request, spool, runtime)
    return next_version(job, read(job))
