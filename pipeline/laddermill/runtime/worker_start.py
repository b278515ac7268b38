"""Imported for its effects, by each worker that `--workers` starts or by the process that they fork from."""

import contextlib
import importlib

from laddermill.runtime.startup import load_libraries, pandas_kept_from_dask

load_libraries()
importlib.import_module("laddermill.jobs.derive")
_for_life = contextlib.ExitStack()
_for_life.enter_context(pandas_kept_from_dask())
