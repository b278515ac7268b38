"""Options that several commands share. Each reaches its command under the name of the API's keyword."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import click

import laddermill
from laddermill.api import PROGRESS
from laddermill.api.startup import load_libraries
from laddermill.base.disk import user_path
from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.cli.output import progress_bar, say

Decorator = Callable[[Any], Any]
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
            laddermill.load_plugin(path)
        if "path" in given:
            given["path"] = with_ladder([given["path"]] if given["path"] else [], 0)[0]
        if "overrides" in given:
            from laddermill.api.arguments import parse_overrides

            given["overrides"] = parse_overrides(_split("--set", item) for item in given["overrides"])
        if "columns" in given:
            given["columns"] = _columns(given["columns"])
        if "table" in given:
            from laddermill.api.arguments import Output

            # The function checks this too, but a wrong name is to be refused before a ladder is opened.
            Output.of(given["to"], given["table"], given.get("plot"))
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


def top(help: str) -> Decorator:
    return click.option("--top", type=COUNT, metavar="N", help=help)


def since(help: str) -> Decorator:
    return click.option("--from", "since", metavar="DAY", help=help)


logs = click.argument("logs", nargs=-1, required=True, metavar="LOG...")
ladder = click.argument("path", required=False, metavar="[DIR]", type=PATH)
as_of = click.option(
    "--as-of", metavar="DAY", help="A day such as 2024-06-30, today, or a season's name for its last day."
)
pool = click.option("--pool", help="Only this pool.")
until = click.option("--until", metavar="DAY", help="The last day; by default, the ladder's as-of day.")
PERIOD = click.Choice(["day", "week", "month", "quarter", "year", "season"])
SHOWN_BY_DEFAULT = 20
top_of_table = top(f"The first N of each pool; in a table, {SHOWN_BY_DEFAULT} by default.")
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
no_config = click.option("--no-config", is_flag=True, help=f"Ignore {NEARBY} in this folder.")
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


def with_nearby_settings(given: dict[str, Any]) -> dict[str, Any]:
    """The options without `--no-config`, and with the working folder's settings for want of `--config`."""
    given = dict(given)
    if not given.pop("no_config") and not given["config"] and NEARBY.is_file():
        say(f"Using the settings in {NEARBY}.", aside=True)
        given["config"] = NEARBY
    return given


def is_ladder(word: str | Path) -> bool:
    from laddermill.api.building import holds_ladder

    return os.path.isdir(word) and holds_ladder(word)  # noqa: PTH112


def ladder_of_job() -> str:
    """The `out` of the working folder's [job], or "" if there is none."""
    from laddermill.api.building import read_job

    return read_job(NEARBY).out if NEARBY.is_file() else ""


def with_ladder(words: Sequence[str], most: int) -> tuple[Path, Sequence[str]]:
    """A command's DIR, and its `most` further words. The job's stands in if the first can be one of those."""
    if len(words) <= most and not (words and is_ladder(words[0])) and (out := ladder_of_job()):
        return user_path(out), words
    if not words:
        raise click.UsageError(f"Missing argument 'DIR', and there is no {NEARBY} with out under [job].")
    if len(words) > most + 1:
        raise click.UsageError(f"Got an unexpected extra argument, {quoted(words[-1])}.")
    return Path(words[0]), words[1:]


def _split(option: str, assignment: str) -> tuple[str, str]:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise UsageError(f"{option} takes a name, an equals sign and a value, not {quoted(assignment)}.")
    return key.strip(), value.strip()


def _columns(assignments: Iterable[str]) -> dict[str, Any]:
    headers: dict[str, list[str]] = {}
    for name, header in (_split("--column", item) for item in assignments):
        headers.setdefault(name, []).append(header)
    return {name: own[0] if len(own) == 1 else own for name, own in headers.items()}
