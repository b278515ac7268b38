"""Options that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from laddermill.api import PROGRESS
from laddermill.api.startup import load_libraries
from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.cli.console import progress_bar, say

if TYPE_CHECKING:
    import pyarrow as pa

    from laddermill.io.tables import Destination
    from laddermill.replay.view import LadderView

Decorator = Callable[[Any], Any]
To: TypeAlias = "Destination | None"
PATH = click.Path(path_type=Path)


class _PathOrUrl(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Path would make one slash of a URL's two."""
        return value if "://" in str(value) else super().convert(value, param, ctx)


PLACE = _PathOrUrl(path_type=Path)
COUNT = click.IntRange(min=1)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Any) -> Any:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


class _Command(click.Command):
    """Hands a command its options as the API takes them."""

    def invoke(self, ctx: click.Context) -> Any:
        load_libraries()
        given = ctx.params
        for path in given.pop("plugins"):
            from laddermill.api.plugins import load_plugin

            load_plugin(path)
        if "overrides" in given:
            shorthands = {"snapshots.every": given.pop("period", None), "log.query": given.pop("query", None)}
            given["overrides"] = _overrides(given["overrides"]) | _columns(given.pop("columns", ()))
            given["overrides"] |= {key: value for key, value in shorthands.items() if value}
        if "table" in given:
            given["to"] = _destination(given["to"], given.pop("table"))
        if given.get("plot"):
            from laddermill.plots import check_file

            check_file(given["plot"])
        silent = PROGRESS.set(progress_bar)
        try:
            return super().invoke(ctx)
        finally:
            PROGRESS.reset(silent)


def command(function: Callable[..., None]) -> click.Command:
    # A fresh decorator each time, since click's remembers the first docstring that it sees.
    made = click.command(cls=_Command)(function)
    help = "A Python file that defines a rating system. Repeatable."
    made.params.append(click.Option(["--plugin", "plugins"], multiple=True, metavar="FILE.py", help=help))
    return made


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
accept = click.option(
    "--accept", multiple=True, metavar="KIND", help="Go on despite this kind of stop. Repeatable."
)
settings = together(
    click.option("--config", type=PLACE, metavar="FILE", help="A TOML file of settings."),
    click.option(
        "--set",
        "overrides",
        multiple=True,
        metavar="KEY=VALUE",
        help="One setting, such as decay.factor=0.8, or banned+=Dee to add to a list.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME=HEADER",
        help="The header that holds a column. Repeat a NAME for a date and a time, a compound id or doubles.",
    ),
    click.option("--query", metavar="SQL", help="What to read from a LOG that is a database's URL."),
    accept,
)
NEARBY = Path("laddermill.toml")
no_config = click.option("--no-config", is_flag=True, help=f"Do not use {NEARBY} for want of --config.")
formats = click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", help="How to print."
)
output = together(
    formats,
    click.option(
        "--to",
        metavar="FILE|URL",
        help="Write to a .csv, .json or .parquet file, on a disk or in a bucket, or to a database.",
    ),
    click.option("--table", metavar="NAME", help="The database's table, whose rows are replaced."),
)
plot = click.option("--plot", type=PATH, metavar="FILE", help="Draw the answer in a .png, .svg or .pdf file.")
cluster = together(
    click.option("--workers", type=COUNT, metavar="N", help="Start a local Dask cluster of N processes."),
    click.option("--scheduler", metavar="ADDRESS", help="Join a Dask cluster that shares this file system."),
)


def settings_file(config: Path | None, no_config: bool) -> Path | None:
    if config or no_config or not NEARBY.is_file():
        return config
    say(f"Using the settings in {NEARBY}.", aside=True)
    return NEARBY


def _destination(to: str | None, table: str | None) -> To:
    if to is None and table is None:
        return None
    from laddermill.io.tables import destination

    return destination(to or "", table)


def _split(option: str, assignment: str) -> tuple[str, str]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise UsageError(f"{option} takes a name, an equals sign and a value, not {quoted(assignment)}.")
    return key.strip(), value.strip()


def _overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """A key that takes a list gathers all that it is given."""
    from laddermill.model.overrides import parse_override

    def as_list(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    overrides: dict[str, Any] = {}
    for key, text in (_split("--set", item) for item in assignments):
        value, earlier = parse_override(key, text), overrides.get(key)
        takes_list = isinstance(value, list) or key.startswith(("log.only.", "log.skip.", "log.skip_rows."))
        joins = takes_list and value is not None and earlier is not None
        overrides[key] = as_list(earlier) + as_list(value) if joins else value
    return overrides


def _columns(assignments: Iterable[str]) -> dict[str, Any]:
    headers: dict[str, list[str]] = {}
    for name, header in (_split("--column", item) for item in assignments):
        headers.setdefault(f"log.columns.{name}", []).append(header)
    return {key: names[0] if len(names) == 1 else names for key, names in headers.items()}


def open_ladder(folder: Path, to: To, fixtures: str | None = None, plot: Path | None = None) -> "LadderView":
    """For a command that writes to `to` and `plot`, which must be none of the ladder's inputs."""
    from laddermill.replay.view import LadderView
    from laddermill.store.folder import Folder

    reader = Folder(folder).open()
    for output in filter(None, (to, plot)):
        from laddermill.api.calls import files_of, protect_ladder

        protect_ladder(output, reader.version, files_of(fixtures or ()))
    return LadderView(reader)


def draw(table: "pa.Table", plot: Path | None) -> None:
    """Answer `--plot`, if it is given."""
    if plot:
        from laddermill.api.plotting import save_plot

        save_plot(table, plot)
        say(f"Wrote {plot}.", aside=True)
