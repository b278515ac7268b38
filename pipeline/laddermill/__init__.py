"""Laddermill turns match logs into ratings, snapshots and leaderboards.

The names in `__all__` are the public API. Everything else may change in any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

from laddermill.base.errors import (
    BusyError,
    CheckError,
    DataError,
    LaddermillError,
    LaddermillWarning,
    StoreError,
    UsageError,
)
from laddermill.version import __version__

if TYPE_CHECKING:
    from laddermill.api.building import run, update
    from laddermill.api.checking import CheckResult, check
    from laddermill.api.keeping import compile, export, forget, info, rollback, verify
    from laddermill.api.ladder import Ladder, diff, load, write
    from laddermill.api.logs import annotate, evaluate, init, rate, tune
    from laddermill.api.plotting import plot
    from laddermill.api.plugins import system
    from laddermill.jobs.publish import Summary

__all__ = [
    "BusyError",
    "CheckError",
    "CheckResult",
    "DataError",
    "Ladder",
    "LaddermillError",
    "LaddermillWarning",
    "StoreError",
    "Summary",
    "UsageError",
    "__version__",
    "annotate",
    "check",
    "compile",
    "diff",
    "evaluate",
    "export",
    "forget",
    "info",
    "init",
    "load",
    "plot",
    "rate",
    "rollback",
    "run",
    "system",
    "tune",
    "update",
    "verify",
    "write",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `laddermill --help` does not wait for numba. The quickest to import come first.
    if name in __all__:
        for theme in ("keeping", "plotting", "building", "checking", "plugins", "ladder", "logs"):
            if found := getattr(importlib.import_module(f"laddermill.api.{theme}"), name, None):
                return found
    raise AttributeError(f"module 'laddermill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
