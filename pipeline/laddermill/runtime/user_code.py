"""A user's Python: loading a file of it, telling when it has changed, and where in it something failed."""

import ast
import contextlib
import hashlib
import inspect
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba import cloudpickle

from laddermill.errors import UsageError

_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}


def run_file(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"There is no plug-in at {path}.")
    # A kernel on disk looks the modules of its functions up by name.
    name = "laddermill_plugin_" + re.sub(r"\W", "_", path.stem)
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    # As for a script, the modules beside it can be imported.
    sys.path.insert(0, folder := str(path.absolute().parent))
    try:
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except Exception as error:
        frames = [
            own.lineno for own in traceback.extract_tb(error.__traceback__) if own.filename == str(path)
        ]
        line = frames[-1] if frames else getattr(error, "lineno", 1)
        cause = (
            error
            if isinstance(error, UsageError)
            else f"{type(error).__name__}: {getattr(error, 'msg', error)}"
        )
        raise UsageError(f"{path}, line {line}: {cause}") from None
    finally:
        sys.path.remove(folder)


def _names_in(code: CodeType) -> list[str]:
    inner = (name for own in code.co_consts if isinstance(own, CodeType) for name in _names_in(own))
    return [*code.co_names, *inner]


def _is_of_a_library(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    return name.partition(".")[0] in _LIBRARIES


def used_by(function: Callable[..., Any], seen: set[int] | None = None) -> Iterator[Any]:
    """The function, and the user's other functions and constants that are compiled into it."""
    seen = set() if seen is None else seen
    seen.add(id(function))
    yield function
    function = getattr(function, "py_func", function)
    names = _names_in(function.__code__)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [*(cell.cell_contents for cell in function.__closure__ or ()), *(function.__defaults__ or ())]
    modules = [value for value in values if isinstance(value, ModuleType) and not _is_of_a_library(value)]
    for value in [
        *values,
        *(vars(module)[name] for module in modules for name in names if name in vars(module)),
    ]:
        inner = getattr(value, "py_func", value)
        if isinstance(inner, FunctionType) and not _is_of_a_library(inner):
            yield from () if id(value) in seen else used_by(value, seen)
        elif not isinstance(value, ModuleType):
            yield value


def digest_of(function: Callable[..., Any]) -> str:
    """It stays the same where only comments or the layout change."""

    def text(value: Any) -> str:
        value = getattr(value, "py_func", value)
        if isinstance(value, np.ndarray):
            return repr(value.tolist())
        if not isinstance(value, FunctionType) or _is_of_a_library(value):
            return getattr(value, "__name__", None) or repr(value)
        with contextlib.suppress(OSError, SyntaxError):
            tree: Any = ast.parse(textwrap.dedent(inspect.getsource(value))).body[0]
            tree.decorator_list = []
            if isinstance(tree, ast.FunctionDef) and ast.get_docstring(tree) is not None:
                tree.body = tree.body[1:]
            return ast.unparse(tree)
        # One that was typed at a prompt has no source.
        code = value.__code__
        return repr((code.co_code, code.co_names, [c for c in code.co_consts if not isinstance(c, CodeType)]))

    return hashlib.sha256("\n".join(map(text, used_by(function))).encode()).hexdigest()


def pickled(function: Callable[..., Any]) -> bytes:
    """With all of the user's code that it needs, for a process that has none of those files."""
    modules = {inspect.getmodule(own) for own in used_by(function) if isinstance(own, FunctionType)}
    for module in modules:
        if module and not _is_of_a_library(module):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(function))


def compile_failure(function: Callable[..., Any], arguments: tuple[Any, ...]) -> str | None:
    """What is wrong with a function that should give a number for such arguments, with its file and line.

    It is compiled by itself, since numba's report from within a kernel runs to pages.
    """
    file, line = function.__code__.co_filename, function.__code__.co_firstlineno
    try:
        compiled = numba.njit(_nrt=False)(function)
        compiled.compile(tuple(map(numba.typeof, arguments)))
    except Exception as error:
        report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
        found = re.search(rf'{re.escape(Path(file).name)}(?:", line | \()(\d+)', report)
        causes = (own.strip() for own in report.splitlines())
        cause = next((own for own in causes if own and not own.startswith("Failed in")), "")
        cause = re.sub(r" of type (Record|Them|Game|Formula).*| found for signature:", "", cause)
        cause = "A formula cannot make lists, dicts or arrays." if "NRT" in report else cause[:200]
        return f"{file}, line {found[1] if found else line}: {cause}"
    if not isinstance(compiled.nopython_signatures[0].return_type, numba.types.Number):
        return f"{file}, line {line}: it has to return a number, the new rating, in every case."
    return None
