"""`run`: a ladder built from these logs alone."""

from laddermill.jobs.build import BuildResult
from laddermill.jobs.request import Request
from laddermill.jobs.update import update
from laddermill.runtime.workers import Runtime
from laddermill.store.folder import Folder


def run(request: Request, folder: Folder, runtime: Runtime) -> BuildResult:
    return update(request, folder, runtime, "run")
