"""What Python users call, and the commands too. docs/python.md is the manual."""

from contextvars import ContextVar

from laddermill.base.workers import Progress, no_progress

# The command line puts its progress bars here.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=no_progress)
