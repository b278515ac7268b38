"""Compiled kernels on disk. This is the only module that uses numba's private caching API."""

import contextlib
import functools
import hashlib
import inspect
import pickle
import sys
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from laddermill.runtime.disk import replace_with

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


class SourceKeyedCache(FunctionCache):  # type: ignore[misc]
    """A file for each kernel, source digest and signature.

    numba's own cache watches only the kernel's file, so it would run an old formula after an edit to a
    callee. It also numbers its files through a shared index, which processes that compile at once race for.

    Any failure here, such as a numba whose internals differ, only means that the kernel is compiled again.
    """

    def _file(self, signature: Any, codegen: Any) -> Path:
        digest = _source_digest(Path(inspect.getfile(self._py_func)))
        target = repr((signature, codegen.magic_tuple(), numba.__version__, np.__version__, sys.version))
        name = f"{self._py_func.__name__}.{digest}.{hashlib.sha256(target.encode()).hexdigest()[:16]}.nbc"
        return Path(self.cache_path, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base class first loads all of the compiler, half a second that finished code does not need.
        with contextlib.suppress(Exception):
            stored = pickle.loads(self._file(signature, context.codegen()).read_bytes())
            return self._impl.rebuild(context, stored)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(Exception):
            if self._impl.check_cachable(compiled):
                path = self._file(signature, compiled.codegen)
                name, digest, *_ = path.name.split(".")
                for other in path.parent.glob(f"{name}.*.nbc"):
                    if digest not in other.name:
                        other.unlink()
                replace_with(path, dumps(self._impl.reduce(compiled)))
