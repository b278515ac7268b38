"""A user's own rating system."""

from collections.abc import Callable, Mapping

from laddermill.api.calls import Place
from laddermill.base.disk import user_path
from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.base.user_code import hold_source, run_file
from laddermill.queries.scoring import HINDSIGHT
from laddermill.rating.plugins import Formula, declared
from laddermill.rating.rules import STEPS
from laddermill.rating.systems import SYSTEMS


def system(
    name: str, /, *, search: Mapping[str, tuple[float, float]] | None = None, **defaults: float
) -> Callable[[Formula], Formula]:
    """Make the decorated function of `(me, them, match, settings)`, which returns a new rating, a system.

    `defaults` are its keys of `[rating]`, and `search` has the ranges in which `tune` tries them.
    """
    if not isinstance(name, str) or not name.strip() or name in (*SYSTEMS, *STEPS, HINDSIGHT):
        raise UsageError(
            f'A system needs a name of its own, as in @laddermill.system("house"), and not {quoted(name)}.'
        )
    register = declared(name, defaults, dict(search or {}))

    def decorate(formula: Formula) -> Formula:
        hold_source(formula)
        return register(formula)

    return decorate


def load_plugin(path: Place) -> None:
    run_file(user_path(path))
