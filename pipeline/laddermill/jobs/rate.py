"""`rate`: a ladder in memory."""

from laddermill.jobs.derive import derive
from laddermill.jobs.request import Request
from laddermill.jobs.revise import Revision
from laddermill.replay.view import LadderView
from laddermill.runtime.spool import Spool
from laddermill.runtime.workers import Runtime
from laddermill.store.blobs import SpoolBlobStore
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader


def rate(request: Request, runtime: Runtime) -> LadderView:
    view = unstored_ladder(request, Spool(None), runtime)
    return view.with_version(derive(view, runtime, {}, None).version)


def unstored_ladder(request: Request, spool: Spool, runtime: Runtime) -> LadderView:
    """The logs' matches in a spool, ready to be replayed."""
    revision = Revision(request, VersionReader(Version(), SpoolBlobStore(spool)), spool, runtime)
    return revision.next_version(revision.read())
