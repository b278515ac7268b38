"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from laddermill.cli.startup import Command, load_libraries
from laddermill.errors import UsageError
from laddermill.text import quoted

if TYPE_CHECKING:
    from laddermill.jobs.request import Request
    from laddermill.replay.view import LadderView
    from laddermill.tables import Destination

Decorator = Callable[[Any], Any]
To: TypeAlias = "Destination | None"
PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def command(function: Callable[..., None]) -> click.Command:
    # A fresh decorator each time, since click's remembers the first docstring that it sees.
    return click.command(cls=Command)(function)


logs = click.argument("logs", nargs=-1, required=True, metavar="LOG...")
ladder = click.argument("folder", metavar="DIR", type=PATH)
as_of = click.option(
    "--as-of", metavar="DAY", help="A day such as 2024-06-30, today, or a season's name for its last day."
)
pool = click.option("--pool", help="Only this pool.")
SHOWN_BY_DEFAULT = 20
top_of_table = click.option(
    "--top",
    type=COUNT,
    metavar="N",
    help=f"The first N of each pool; in a table, {SHOWN_BY_DEFAULT} by default.",
)
ranked_only = together(
    click.option("--min-games", type=int, metavar="N", help="Rank only players with N rated games or more."),
    click.option(
        "--max-idle-days", type=float, metavar="DAYS", help="Rank only players who played this recently."
    ),
)
system = click.option("--system", metavar="NAME", help="The rating system; see laddermill systems.")
settings = together(
    click.option("--config", type=PATH, metavar="FILE", help="A TOML file of settings."),
    click.option(
        "--set",
        "assignments",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, such as decay.factor=0.8.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME=HEADER",
        help="The header that holds a column. Repeat a NAME for a date and a time, a compound id or doubles.",
    ),
    click.option("--query", metavar="SQL", help="What to read from a LOG that is a database's URL."),
    click.option(
        "--accept", multiple=True, metavar="KIND", help="Go on despite this kind of stop. Repeatable."
    ),
)
formats = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", help="How to print."
)


def _note_table(context: click.Context, _: click.Parameter, name: str | None) -> None:
    context.meta["table"] = name


def _destination(context: click.Context, _: click.Parameter, to: str | None) -> "Destination | None":
    if to is None and context.meta["table"] is None:
        return None
    load_libraries()
    from laddermill.tables import destination

    return destination(to or "", context.meta["table"])


output = together(
    formats,
    click.option(
        "--to",
        metavar="FILE|URL",
        callback=_destination,
        help="Write to a .csv, .json or .parquet file, or to a database.",
    ),
    click.option(
        "--table",
        metavar="NAME",
        is_eager=True,
        expose_value=False,
        callback=_note_table,
        help="The database's table, whose rows are replaced.",
    ),
)
cluster = together(
    click.option("--workers", type=COUNT, metavar="N", help="Start a local Dask cluster of N processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Join a Dask cluster that shares this file system."),
)


def _split(option: str, assignment: str) -> tuple[str, str]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise UsageError(f"{option} takes a name, an equals sign and a value, not {quoted(assignment)}.")
    return key.strip(), value.strip()


def overrides_of(assignments: tuple[str, ...]) -> dict[str, Any]:
    from laddermill.model.settings import parse_override

    overrides: dict[str, Any] = {}
    for key, text in (_split("--set", item) for item in assignments):
        value, earlier = parse_override(key, text), overrides.get(key)
        overrides[key] = earlier + value if isinstance(earlier, list) and isinstance(value, list) else value
    return overrides


def request(
    logs: tuple[str, ...],
    config: Path | None,
    assignments: tuple[str, ...],
    columns: tuple[str, ...],
    system: str | None = None,
    every: str | None = None,
    query: str | None = None,
    accept: tuple[str, ...] = (),
    accept_all: bool = False,
    **rest: Any,
) -> "Request":
    from laddermill.doubts import accepted_kinds
    from laddermill.jobs.request import Request

    overrides = overrides_of(assignments)
    headers: dict[str, list[str]] = {}
    for name, header in (_split("--column", item) for item in columns):
        headers.setdefault(f"log.columns.{name}", []).append(header)
    overrides |= {key: names[0] if len(names) == 1 else names for key, names in headers.items()}
    shorthands = {"system": system, "snapshots.every": every, "log.query": query}
    overrides |= {key: value for key, value in shorthands.items() if value}
    return Request(logs, config, overrides, accept=accepted_kinds(accept, accept_all), **rest)


def open_ladder(folder: Path) -> "LadderView":
    from laddermill.replay.view import LadderView
    from laddermill.store.folder import Folder

    return LadderView(Folder(folder).open())


test_from = click.option(
    "--test-from", metavar="DAY", help="The first day that is scored; by default, the last fifth."
)


by_day = click.option("--by-day", is_flag=True, help="Predict each day's matches from earlier days alone.")
