"""From logs to a ladder: `init`, `run`, `update` and `check`."""

import itertools
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click
from click.core import ParameterSource

import laddermill
from laddermill.base.text import plain
from laddermill.cli import options
from laddermill.cli.console import say

if TYPE_CHECKING:
    from laddermill.configure.interview import Question

_building = options.together(
    click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The ladder's folder."),
    options.system,
    click.option(
        "--every",
        "period",
        metavar="PERIOD",
        help="Snapshots by day, week, month, quarter, year or season, or none.",
    ),
    options.settings,
    options.no_config,
    options.as_of,
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    click.option("--force", is_flag=True, help="Accept every kind of stop, and imply --reread."),
    options.output,
    options.cluster,
)


def _ask(question: "Question") -> str | None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    answers = [*question.answers, None]
    say(question.text, bold=True)
    for number, answer in enumerate(answers, 1):
        say(f"  {number}. {answer or 'None of these.'}")
    return answers[int(click.prompt("Which", type=click.IntRange(1, len(answers)))) - 1]


@options.command
@options.logs
@click.option(
    "--to",
    type=options.PLACE,
    default=options.NEARBY,
    show_default=True,
    metavar="FILE.toml",
    help="The settings file to write.",
)
@click.option("--force", is_flag=True, help="Replace that file if it is there.")
@options.system
@options.settings
def init(to: Path, force: bool, **given: Any) -> None:
    """Work out how to read a log, and write the settings for run.

    It judges columns by their values as well as their headers, and asks where it cannot tell who won.
    """
    from laddermill.api.calls import request
    from laddermill.api.logs import Dialogue, guessed
    from laddermill.cli.views.build import show_what_a_run_would_hold
    from laddermill.io.databases import Database
    from laddermill.io.urls import is_database_url

    def show(sentences: list[str]) -> None:
        say("\n".join(["It reads like this:", *(f"  {plain(sentence)}" for sentence in sentences)]))

    _, checked = guessed(request(**given), to, force, Dialogue(show, _ask, lambda text: say(plain(text))))
    show_what_a_run_would_hold(checked)
    logs = [Database(log).label if is_database_url(log) else log for log in given["logs"]]
    folders = itertools.chain(["ladder"], (f"ladder-{number}" for number in itertools.count(2)))
    out = next(name for name in folders if not Path(name).exists())
    words = ["laddermill", "run", *logs, "--config", str(to), "--out", out]
    words += [word for kind in given["accept"] for word in ("--accept", kind)]
    say(f"Wrote {to}. Next:\n  {shlex.join(words)}")


@options.command
@options.logs
@_building
def run(**given: Any) -> None:
    """Build a ladder from these logs alone, in place of what it held.

    A LOG is a file (CSV, Parquet, workbook, JSON or PGN), a folder, a glob, the same in a bucket (s3://, gs://
    or az://), a database's URL, or - for standard input. --to also writes the leaderboard to a file.
    """
    _build("run", **given)


@options.command
@click.argument("logs", nargs=-1, metavar="[LOG...]")
@_building
@click.option(
    "--reread",
    is_flag=True,
    help="Read the files that are named singly again, and let their old versions return.",
)
def update(**given: Any) -> None:
    """Merge new, late, corrected and voided matches into a ladder.

    The result always equals a full rebuild. With no log, it moves --as-of or re-rates under changed settings.
    --config replaces the settings that came from a file. Those given with --set lie on top, and last.
    """
    _build("update", **given)


def _build(
    command: Literal["run", "update"],
    out: Path,
    no_config: bool,
    form: str,
    workers: int | None,
    scheduler: str | None,
    **given: Any,
) -> None:
    from laddermill.api.building import build
    from laddermill.api.calls import request
    from laddermill.cli.views.build import show_build
    from laddermill.store.folder import Folder

    if command == "run" or not Folder(out).read_manifest().versions:
        given["config"] = options.settings_file(given["config"], no_config)
    is_typed = click.get_current_context().get_parameter_source("query") is ParameterSource.COMMANDLINE
    asked = request(**given, has_query=is_typed and "log.query" in given["overrides"])
    show_build(command, build(command, asked, out, workers, scheduler), asked.dry_run, out, form, asked.to)


@options.command
@options.logs
@options.system
@options.settings
@options.no_config
@options.output
def check(config: Path | None, no_config: bool, form: str, **given: Any) -> None:
    """Say how logs would be read, and what would stop a run.

    It lists every bad row, with --format or --to as a table, and writes no ladder.
    """
    from laddermill.cli.views.build import show_check

    result = laddermill.check(**given, config=options.settings_file(config, no_config), strict=False)
    show_check(result, form, given["to"])
