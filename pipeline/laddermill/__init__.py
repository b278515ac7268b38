"""Laddermill turns match logs into ratings, snapshots and leaderboards.

The names in `__all__` are the public API. Everything else may change in any release.
"""

import importlib
from typing import TYPE_CHECKING, Any

from laddermill.errors import (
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
    from laddermill.api import (
        Ladder,
        Summary,
        annotate,
        compile,
        diff,
        evaluate,
        forget,
        init,
        load,
        rate,
        run,
        tune,
        update,
        write,
    )

__all__ = [
    "BusyError",
    "CheckError",
    "DataError",
    "Ladder",
    "LaddermillError",
    "LaddermillWarning",
    "StoreError",
    "Summary",
    "UsageError",
    "__version__",
    "annotate",
    "compile",
    "diff",
    "evaluate",
    "forget",
    "init",
    "load",
    "rate",
    "run",
    "tune",
    "update",
    "write",
]


def __getattr__(name: str) -> Any:
    # On first use, so that `laddermill --help` does not wait for numba.
    if name in __all__:
        return getattr(importlib.import_module("laddermill.api"), name)
    raise AttributeError(f"module 'laddermill' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
