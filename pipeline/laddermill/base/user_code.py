"""A user's Python: loading a file of it, telling when it has changed, and where in it something failed."""

import ast
import contextlib
import dis
import enum
import hashlib
import inspect
import linecache
import re
import sys
import textwrap
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np
from numba import cloudpickle

from laddermill.base.errors import UsageError

_LIBRARIES = {"numba", "numpy", *sys.stdlib_module_names}
_FIRST_DIGESTS: WeakKeyDictionary[Any, str] = WeakKeyDictionary()
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**"}
_OPERATORS |= {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=", "getitem": "[]"}
_UNKNOWN_NAME = r"(?:Unknown attribute|NameError: name|KeyError:) '(\w+)'|^'(\w+)'$"
# How numba's names of types begin.
_KINDS = {
    "a number": r"float|u?int|bool|Literal\[(int|bool)",
    "text": r"unicode|Literal\[str",
    "None": "none",
    "a tuple": "Tuple|UniTuple",
    "me": "Record",
    "them": "Them",
    "match": "Game",
    "settings": "Formula",
}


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


def hold_source(function: Callable[..., Any]) -> None:
    """Keep the file's present text for the digest, which an edit after loading would otherwise change."""
    code = getattr(getattr(function, "py_func", function), "__code__", None)
    if code and Path(file := code.co_filename).is_file():
        linecache.cache.pop(file, None)
        # An entry with no time is never read again.
        linecache.cache[file] = 0, None, linecache.getlines(file), file


def _names_in(code: CodeType) -> list[str]:
    inner = (name for own in code.co_consts if isinstance(own, CodeType) for name in _names_in(own))
    return [*code.co_names, *inner]


def is_of_a_library(value: Any) -> bool:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    return name.partition(".")[0] in _LIBRARIES


def values_named_by(function: Callable[..., Any]) -> list[Any]:
    """The globals, attributes of modules, enclosed variables and defaults that a function may use."""
    names = _names_in(function.__code__)
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    values += [*(cell.cell_contents for cell in function.__closure__ or ()), *(function.__defaults__ or ())]
    opened = set()
    for value in values:
        if isinstance(value, ModuleType) and not is_of_a_library(value) and value not in opened:
            opened.add(value)
            values += [vars(value)[name] for name in names if name in vars(value)]
    return values


def used_by(function: Callable[..., Any], seen: set[int] | None = None) -> Iterator[Any]:
    """The function, and the user's other functions and constants that are compiled into it."""
    seen = set() if seen is None else seen
    seen.add(id(function))
    yield function
    for value in values_named_by(getattr(function, "py_func", function)):
        inner = getattr(value, "py_func", value)
        if isinstance(inner, FunctionType) and not is_of_a_library(inner):
            if id(value) not in seen:
                yield from used_by(value, seen)
        elif not isinstance(value, ModuleType):
            yield value


def digest_of(function: Callable[..., Any]) -> str:
    """A digest of the function and of all that it uses. Comments and layout do not count."""

    def text(value: Any) -> str:
        value = getattr(value, "py_func", value)
        if isinstance(value, np.ndarray):
            return repr(value.tolist())
        if isinstance(value, enum.EnumMeta):
            return repr(list(value))
        if not isinstance(value, FunctionType) or is_of_a_library(value):
            return getattr(value, "__name__", None) or repr(value)
        with contextlib.suppress(OSError, SyntaxError):
            tree: Any = ast.parse(textwrap.dedent(inspect.getsource(value.__code__))).body[0]
            tree.decorator_list = []
            if isinstance(tree, ast.FunctionDef) and ast.get_docstring(tree) is not None:
                tree.body = tree.body[1:]
            return ast.unparse(tree)
        # One that was typed at a prompt has no source.
        code = value.__code__
        return repr((code.co_code, code.co_names, [c for c in code.co_consts if not isinstance(c, CodeType)]))

    def digest(own: Callable[..., Any]) -> str:
        return hashlib.sha256("\n".join(map(text, used_by(own))).encode()).hexdigest()

    # numba compiles a function once in a process, with the values of that moment, as a notebook may show.
    for value in used_by(function):
        own = getattr(value, "py_func", value)
        is_users = isinstance(own, FunctionType) and not is_of_a_library(own)
        if is_users and _FIRST_DIGESTS.setdefault(own, digest(own)) != digest(own):
            raise UsageError(
                f"What {own.__name__}() uses has changed since it was first used. Run its definition again."
            )
    return digest(function)


def pickled(function: Callable[..., Any]) -> bytes:
    """The function with all of the user's code that it needs, for a process that lacks those files."""
    modules = {inspect.getmodule(own) for own in used_by(function) if isinstance(own, FunctionType)}
    for module in modules:
        if module and not is_of_a_library(module):
            cloudpickle.register_pickle_by_value(module)
    return bytes(cloudpickle.dumps(function))


def _in_plain_words(report: str) -> str:
    def kind(name: str) -> str:
        return next((word for word, start in _KINDS.items() if re.match(start, name)), "such a value")

    if "NRT" in report:
        return "A formula cannot make lists, dicts or arrays."
    if calls := re.findall(r"No implementation of function .*\s+>>> (\w+)\((.*)\)", report):
        name, given = calls[-1]  # The others are helpers that lead to it.
        while (shorter := re.sub(r"\([^()]*\)", "", given)) != given:
            given = shorter
        name = _OPERATORS.get(name) or _OPERATORS.get(name.removeprefix("i"), name)
        return f'"{name}" cannot be used with {" and ".join(map(kind, given.split(", ")))}.'
    causes = (own.strip() for own in report.splitlines())
    return next((own for own in causes if own and not own.startswith("Failed in")), "")[:200]


def _lines_naming(name: str, function: Callable[..., Any]) -> Iterator[str]:
    for own in used_by(function):
        if not isinstance(own, FunctionType):
            continue
        for step in dis.get_instructions(own):
            if step.argval == name and step.positions:
                yield f"{own.__code__.co_filename}, line {step.positions.lineno}"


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
        if unknown := re.search(_UNKNOWN_NAME, report):
            name = unknown[1] or unknown[2]
            return f'{next(_lines_naming(name, function), file)}: there is no "{name}".'
        found = re.search(rf'{re.escape(Path(file).name)}(?:", line | \()(\d+)', report)
        return f"{file}, line {found[1] if found else line}: {_in_plain_words(report)}"
    if not isinstance(compiled.nopython_signatures[0].return_type, numba.types.Number):
        return f"{file}, line {line}: it has to return a number, the new rating, in every case."
    return None
