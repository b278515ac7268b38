"""A kernel's source run by Python, for a job that is over before numba would have compiled it.

Python rounds a few operations otherwise, such as `x**2`, so nothing that is stored may be made this way.
"""

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import numpy as np

_IS_ALLOWED = ContextVar("is_allowed", default=False)


@contextlib.contextmanager
def without_compiling(is_allowed: bool) -> Iterator[None]:
    """Let this thread run as Python the kernels that are neither loaded nor on disk."""
    token = _IS_ALLOWED.set(is_allowed)
    try:
        yield
    finally:
        _IS_ALLOWED.reset(token)


def allow_uncompiled(dispatcher: Any) -> None:
    """Step in where numba finds no code for a call's types, and asks for a function to call."""
    compile_for = dispatcher._compile_for_args

    def run(*arguments: Any) -> Any:
        # Python raises where compiled code gives NaN or infinity, and cannot call an intrinsic.
        with contextlib.suppress(Exception):
            return _run_on_copies(dispatcher.py_func, arguments)
        with without_compiling(False):
            return dispatcher(*arguments)

    def function_for(*arguments: Any) -> Any:
        if _IS_ALLOWED.get():
            with contextlib.suppress(Exception):
                signature = tuple(map(dispatcher.typeof_pyval, arguments))
                if not dispatcher._cache.holds(signature, dispatcher.targetctx.codegen()):
                    return run
        return compile_for(*arguments)

    dispatcher._compile_for_args = function_for


class _Records(np.ndarray):
    """An array of ctypes structures, whose fields are many times quicker to reach than those of NumPy."""

    def __setitem__(self, index: Any, record: Any) -> None:
        ctypes.memmove(ctypes.byref(self[index]), ctypes.byref(record), ctypes.sizeof(record))


def _run_on_copies(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """The arguments' arrays change only if the function returns."""
    copies = []

    def for_python(value: Any) -> Any:
        if hasattr(value, "_make"):
            return value._make(map(for_python, value))
        if not isinstance(value, np.ndarray):
            return value
        copy = value.copy()
        if value.flags.writeable:
            copies.append((value, copy))
        if not copy.dtype.names:
            return copy.data if copy.ndim == 1 else copy
        records = (np.ctypeslib.as_ctypes_type(copy.dtype) * len(copy)).from_buffer(copy.data)
        return np.fromiter(records, object, len(copy)).view(_Records)

    with np.errstate(all="ignore"):
        result = function(*map(for_python, arguments))
    for array, copy in copies:
        array[...] = copy
    return result
