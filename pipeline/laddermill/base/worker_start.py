"""Imported for its effects, by each worker that `--workers` starts or by the process that they fork from."""

import contextlib
import importlib
import signal

from laddermill.base.startup import load_libraries, pandas_kept_from_dask

# Ctrl-C reaches these processes too. The command answers it, and then stops them.
signal.signal(signal.SIGINT, signal.SIG_IGN)
load_libraries()
importlib.import_module("laddermill.jobs.publish")
_for_life = contextlib.ExitStack()
_for_life.enter_context(pandas_kept_from_dask())
