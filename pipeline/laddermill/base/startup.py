"""Start-up time, which is most of what a nightly update or a look at the leaderboard takes."""

import contextlib
import functools
import gc
import importlib
import os
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any


class _HidePandas:
    def find_spec(self, name: str, *details: Any, **more: Any) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@contextlib.contextmanager
def ctrl_c_put_off() -> Iterator[None]:
    """Until the block ends, for a short step that would answer it with a traceback of its own."""
    heard: list[int] = []
    with contextlib.ExitStack() as stack:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and callable(signal.getsignal(signal.SIGINT)):
            before = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
            stack.callback(signal.signal, signal.SIGINT, before)
        yield
    if heard:
        signal.raise_signal(signal.SIGINT)


def load_libraries() -> None:
    if "pyarrow" in sys.modules:
        return
    # Imports make a great many objects and no garbage, so collecting among them is wasted.
    gc.disable()
    # Nothing here multiplies matrices, and OpenBLAS's threads would spin while they wait for some.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's allocator would hand each batch's pages back, for the system to clear again for the next.
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "5000")
    keep_freed_memory()
    with ctrl_c_put_off():
        _keep_pandas_out()
        importlib.import_module("laddermill.replay.view")
    gc.freeze()
    # The compiler too makes objects by the million, and the work itself hardly any.
    gc.set_threshold(200_000)
    gc.enable()


@functools.cache
def keep_freed_memory() -> None:
    """The same for glibc's allocator, which NumPy uses. Elsewhere this does nothing."""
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


@contextlib.contextmanager
def pandas_kept_from_dask() -> Iterator[None]:
    """Dask would import it only to compare its version, which on one machine cannot differ."""
    packages = getattr(importlib.import_module("distributed.versions"), "optional_packages", [])
    before = packages.copy()
    packages[:] = [name for name in packages if name != "pandas"]
    try:
        yield
    finally:
        packages[:] = before
