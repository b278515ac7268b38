"""Start-up time, which is most of what a nightly update or a look at the leaderboard takes."""

import contextlib
import gc
import os
import sys
from typing import Any

from laddermill.base.workers import delaying_ctrl_c


class _HidePandas:
    def find_spec(self, name: str, *details: Any, **more: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def load_libraries() -> None:
    """Import what nearly every command needs, and tune the process. Only for a process that is our own."""
    if "pyarrow" in sys.modules:
        return
    # Imports make a great many objects and no garbage, so collecting among them is wasted.
    gc.disable()
    # Nothing here multiplies matrices, and OpenBLAS's threads would spin while they wait for some.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would hand each batch's pages back, for the system to clear again for the next.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")
    _keep_freed_memory()
    with delaying_ctrl_c():
        _keep_pandas_out()
        import laddermill.replay.view  # noqa: F401
    gc.freeze()
    # The compiler too makes objects by the million, and the work itself hardly any.
    gc.set_threshold(200_000)
    gc.enable()


def _keep_freed_memory() -> None:
    """Have glibc's allocator, which NumPy uses, keep freed pages. Without glibc this does nothing."""
    import ctypes

    trim_threshold, top_pad, mmap_threshold, most_arenas = -1, -2, -3, -8
    # Without the pad, a thread that already has its own arena would still give back each empty part of it.
    options = {trim_threshold: 1 << 27, top_pad: 1 << 26, mmap_threshold: 1 << 25, most_arenas: 1}
    with contextlib.suppress(OSError, AttributeError, TypeError):
        for option, value in options.items():
            ctypes.CDLL(None).mallopt(option, value)


def _keep_pandas_out() -> None:
    """Spare the import of pandas, which no command needs.

    pyarrow imports pandas when it first builds an array, only to ask whether the input is a Series. It asks
    once, so it is made to ask while pandas is hidden. `to_pandas` would still find it later.
    """
    import pyarrow as pa

    hider = _HidePandas()
    sys.meta_path.insert(0, hider)
    try:
        # A pyarrow that insists on pandas fails here, and imports it at its next call.
        with contextlib.suppress(Exception):
            pa.array([])
    finally:
        sys.meta_path.remove(hider)
