"""`update`: logs and changes of settings merged into a ladder."""

from laddermill.jobs.build import BuildResult, commit, open_target, preview
from laddermill.jobs.request import Request
from laddermill.jobs.revise import Revision
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Version
from laddermill.store.folder import Folder
from laddermill.store.reader import VersionReader


def update(request: Request, folder: Folder, runtime: Runtime) -> BuildResult:
    with open_target(folder, runtime, request.dry_run) as target:
        base = target.held or VersionReader(Version(), target.blobs)
        revision = Revision(request, base, target.spool, runtime, folder, target.forgotten)
        view = revision.next_version(revision.read(), "update", target.number)
        if target.writer is None:
            return preview(target.held, view, view.reader.version.counts, runtime)
        return commit(target.writer, target.held, view, runtime)
