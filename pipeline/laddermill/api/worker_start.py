"""Imported for its effects, by each worker that `--workers` starts or by the process that they fork from."""

import signal

from laddermill.api.startup import load_libraries

# Ctrl-C reaches these processes too. The command answers it, and then stops them.
signal.signal(signal.SIGINT, signal.SIG_IGN)
load_libraries()

import laddermill.jobs.publish  # noqa: E402, F401
