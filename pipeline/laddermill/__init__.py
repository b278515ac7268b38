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
    from laddermill.api.building import Summary, run, update
    from laddermill.api.keeping import compile, export, forget, info, rollback, verify
    from laddermill.api.ladder import Ladder, diff, load
    from laddermill.api.logs import CheckResult, annotate, check, evaluate, init, rate, tune
    from laddermill.api.samples import sample
    from laddermill.api.systems import load_plugin, system, systems
    from laddermill.api.tables import plot, write

# Each name is imported on first use, so that `laddermill --help` does not wait for numpy.
_MODULE_OF = {
    **dict.fromkeys(("Summary", "run", "update"), "building"),
    **dict.fromkeys(("compile", "export", "forget", "info", "rollback", "verify"), "keeping"),
    **dict.fromkeys(("Ladder", "diff", "load"), "ladder"),
    **dict.fromkeys(("CheckResult", "annotate", "check", "evaluate", "init", "rate", "tune"), "logs"),
    "sample": "samples",
    **dict.fromkeys(("load_plugin", "system", "systems"), "systems"),
    **dict.fromkeys(("plot", "write"), "tables"),
}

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
    "load_plugin",
    "plot",
    "rate",
    "rollback",
    "run",
    "sample",
    "system",
    "systems",
    "tune",
    "update",
    "verify",
    "write",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'laddermill' has no attribute {name!r}")
    return getattr(importlib.import_module(f"laddermill.api.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
