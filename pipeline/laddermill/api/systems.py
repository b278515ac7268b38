"""The rating systems, and a user's own."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pyarrow as pa

from laddermill.api import public
from laddermill.api.arguments import Output, Place
from laddermill.api.tables import TableAnswer
from laddermill.base.disk import user_path
from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.base.user_code import hold_source, run_file
from laddermill.queries.scoring import HINDSIGHT
from laddermill.rating.plugins import Formula, declared
from laddermill.rating.rules import STEPS, defaults_of
from laddermill.rating.systems import SYSTEMS, all_systems


@dataclass
class Systems(TableAnswer):
    summaries: dict[str, str]


@public
def systems(*, to: Place | None = None, table: str | None = None) -> Systems:
    """A row for each setting of each rating system, with its default as JSON."""
    output = Output.of(to, table)
    output.protect()
    rows = [
        {"system": name, "setting": key, "default": json.dumps(value)}
        for name in all_systems()
        for key, value in defaults_of(name).items()
    ]
    summaries = {name: each.summary for name, each in all_systems().items()}
    return Systems([pa.Table.from_pylist(rows)], output, summaries)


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
    """Run a Python file that defines rating systems, as `--plugin` does."""
    run_file(user_path(path))
