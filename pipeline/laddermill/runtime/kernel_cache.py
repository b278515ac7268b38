"""Compiled kernels on disk. This is the only module that uses numba's private caching API."""

import contextlib
import functools
import hashlib
import inspect
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from laddermill.runtime.disk import replace_with, user_path

_PACKAGE = Path(__file__).parents[1]
# What any kernel may take a function or a constant from.
_SHARED = (
    "runtime/compiling.py",
    "runtime/hashing.py",
    "model/calendar.py",
    "model/matches.py",
    "model/settings.py",
)


@functools.cache
def _source_digest(home: Path) -> str:
    """Digest every file that a kernel in `home` can take a function or a constant from."""
    own = [home]
    for stage in (_PACKAGE / "rating", _PACKAGE / "reconcile"):
        if stage in home.parents:
            own = sorted(stage.rglob("*.py"))
    files = own + [_PACKAGE / name for name in _SHARED]
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


def folders() -> list[Path]:
    """Kernels are read from all of these, and written to the first that can be written."""
    asked = os.environ.get("NUMBA_CACHE_DIR")
    own = Path(os.environ.get("XDG_CACHE_HOME") or user_path("~/.cache"), "laddermill")
    return [*([Path(asked, "laddermill")] if asked else []), _PACKAGE / "__pycache__", own]


class SourceKeyedCache(NullCache):  # type: ignore[misc]
    """A file for each kernel, source digest and signature.

    numba's own cache watches only the kernel's file, so it would run an old formula after an edit to a
    callee. It cannot read from an install that it may not write to. It also numbers its files through a
    shared index, which processes that compile at once race for.

    Any failure here, such as a numba whose internals differ, only means that the kernel is compiled again.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def _name(self, signature: Any, codegen: Any) -> str:
        digest = _source_digest(Path(inspect.getfile(self._function)))
        target = repr((signature, codegen.magic_tuple(), numba.__version__, np.__version__, sys.version))
        return f"{self._function.__name__}.{digest}.{hashlib.sha256(target.encode()).hexdigest()[:16]}.nbc"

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
