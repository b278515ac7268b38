"""Compiled kernels on disk. This is the only module that uses numba's private caching API."""

import contextlib
import enum
import hashlib
import inspect
import os
import pickle
import sys
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from laddermill.base.disk import replace_with
from laddermill.base.user_code import is_of_a_library, values_named_by

_PACKAGE = Path(__file__).parents[1]


def code_digest(*roots: Any) -> str:
    """Digest functions or numba's types, with every function, constant and method that they lead to.

    It reads what this process has loaded, which is what numba compiles. The files may have changed since.
    """
    numbers: dict[Any, int] = {}

    def described(value: Any) -> Any:
        if isinstance(value, numba.types.BaseTuple):
            return described((getattr(value, "instance_class", None), *value.types))
        if isinstance(value, tuple):
            return [described(type(value)), *map(described, value)]
        if isinstance(value, np.ndarray):
            return value.dtype, value.tolist()
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, value.co_varnames, described(value.co_consts)
        if isinstance(value, ModuleType):
            return value.__name__
        if not isinstance(value, FunctionType | type):
            # A kernel or an intrinsic wraps a function.
            return described(value.__wrapped__) if hasattr(value, "__wrapped__") else repr(value)
        if is_of_a_library(value):
            return value.__module__, value.__qualname__
        if value in numbers:
            return numbers[value]
        numbers[value] = len(numbers)
        if isinstance(value, FunctionType):
            return described((value.__code__, *values_named_by(value)))
        return value.__module__, value.__qualname__, described(_members(value))

    return hashlib.sha256(repr(described(roots)).encode()).hexdigest()[:16]


def _members(kind: Any) -> tuple[Any, ...]:
    """What compiled code can use of a class, which is only ever an enum or a NamedTuple."""
    if issubclass(kind, enum.Enum):
        return tuple(kind)
    if not hasattr(kind, "_fields"):
        return ()
    methods = [pair for pair in inspect.getmembers(kind, inspect.isfunction) if not pair[0].startswith("_")]
    return kind._fields, *kind._field_defaults.items(), *methods


def folders() -> list[Path]:
    """Kernels are read from all of these, and written to the first that can be written."""
    asked = Path(os.environ.get("NUMBA_CACHE_DIR", ""), "laddermill")
    # Unlike Path's, this leaves the ~ where there is no home.
    own = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "laddermill")  # noqa: PTH111
    # A relative path would run code from whatever folder a command is started in.
    return [folder for folder in (asked, _PACKAGE / "__pycache__", own) if folder.is_absolute()]


class CodeKeyedCache(NullCache):  # type: ignore[misc]
    """A file for each kernel, digest of its code and signature.

    numba's own cache watches only the kernel's file, so it would run an old formula after an edit to a
    callee. It cannot read from an install that it may not write to. It also numbers its files through a
    shared index, which processes that compile at once race for.

    Any failure here, such as a numba whose internals differ, only means that the kernel is compiled again.
    """

    def __init__(self, function: Any, compilers: tuple[Any, ...]) -> None:
        """`compilers` are the functions that set numba's options, and so shape the code too."""
        self._function, self._compilers = function, compilers

    def _name(self, signature: Any, codegen: Any) -> str:
        digest = code_digest(self._function, self._compilers)
        # A system's formulas come in by the type of an argument, whose text says nothing of its methods.
        target = code_digest(
            signature, repr(signature), codegen.magic_tuple(), numba.__version__, np.__version__, sys.version
        )
        return f"{self._function.__name__}.{digest}.{target}.nbc"

    def holds(self, signature: Any, codegen: Any) -> bool:
        name = self._name(signature, codegen)
        return any(os.access(folder / name, os.R_OK) for folder in folders())

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba's first loads all of the compiler, half a second that finished code does not need.
        for folder in folders():
            with contextlib.suppress(Exception):
                stored = pickle.loads((folder / self._name(signature, context.codegen())).read_bytes())
                return CompileResult._rebuild(context, *stored)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        for folder in folders():
            with contextlib.suppress(Exception):
                if compiled.library.has_dynamic_globals:
                    return  # It holds addresses that are of this process alone.
                path = folder / self._name(signature, compiled.codegen)
                name, digest, *_ = path.name.split(".")
                folder.mkdir(parents=True, exist_ok=True)
                for other in folder.glob(f"{name}.*.nbc"):
                    if digest not in other.name:
                        other.unlink()
                replace_with(path, dumps(compiled._reduce()))
                return
