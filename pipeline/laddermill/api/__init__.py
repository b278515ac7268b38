"""A function or a method of `Ladder` for each command. docs/python.md is the manual.

A function whose command prints more than Python gets is written to return an `Answer`. `@public` turns that
into the result for Python, and a command takes the answer itself, with `answer`.
"""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec, Protocol, TypeVar

from laddermill.base.workers import Progress, no_progress

# The command line puts its progress bars here.
PROGRESS: ContextVar[Progress] = ContextVar("progress", default=no_progress)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result", covariant=True)


class Answer(Protocol[Result]):
    """What a function found, with all that its command needs to show it."""

    def result(self) -> Result:
        """What the function returns in Python."""


def public(function: Callable[Arguments, Answer[Result]]) -> Callable[Arguments, Result]:
    @functools.wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return function(*args, **kwargs).result()

    # `help` must not show the answer's class, which Python never gets. Type checkers see the result.
    vars(call)["__signature__"] = inspect.signature(function).replace(
        return_annotation=inspect.Signature.empty
    )
    return call


def answer(function: Callable[..., object], /, *args: Any, **kwargs: Any) -> Any:
    """Call a `@public` function or method, and return its `Answer` instead of its result."""
    if inspect.ismethod(function):
        args = (function.__self__, *args)
    return inspect.unwrap(function)(*args, **kwargs)
