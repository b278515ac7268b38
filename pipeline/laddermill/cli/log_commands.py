"""The commands that read logs, and those about the rating systems."""

import json
from typing import Any

import click

import laddermill
from laddermill.api import answer
from laddermill.base.errors import DataError
from laddermill.cli import asking, options
from laddermill.cli.options import with_nearby_settings
from laddermill.cli.output import say, show

_building = options.together(
    click.argument("logs", nargs=-1, metavar="[LOG...]"),
    click.option("--out", type=options.PATH, metavar="DIR", help="The ladder's folder."),
    options.system,
    click.option(
        "--every",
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
_scoring = options.together(
    click.option("--pool", help="Only this pool, or those that fit a pattern with *."),
    click.option(
        "--test-from", metavar="DAY", help="The first day that is tested; by default, the last fifth."
    ),
    click.option("--by-day", is_flag=True, help="Predict each day's matches from earlier days alone."),
)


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
def init(**given: Any) -> None:
    """Work out how to read a log, and write the settings for update.

    It judges columns by their values as well as their headers, and asks where it cannot tell. Without a
    terminal it prints the commands that would answer.
    """
    from laddermill.cli.views.build import show_init

    show_init(answer(laddermill.init, **given, ask=asking.ask, tell=say), given["to"])


@options.command
@click.argument("kind")
def sample(kind: str) -> None:
    """Write a made-up log to try the other commands on.

    KIND is club, game, sport or contests. The log goes to KIND.csv in the working folder.
    """
    path = laddermill.sample(kind)
    say(f"Wrote {path}, a log of made-up matches. Next: laddermill init {path}")


def _with_out_or_job(given: dict[str, Any]) -> dict[str, Any]:
    given = with_nearby_settings(given)
    if given["out"] is None and given["logs"]:
        raise click.UsageError("Missing option '--out'. A command that is given a log ignores [job].")
    if given["out"] is None and not given["config"]:
        raise click.UsageError(
            f"Give a log and --out DIR, or work in a folder whose {options.NEARBY} has a [job]. "
            "To write one, give: laddermill init FILE"
        )
    return given


@options.command
@_building
def run(form: str, **given: Any) -> None:
    """Build a ladder from these logs alone, replacing what it had.

    A LOG is a file (CSV, Parquet, workbook, JSON or PGN), a folder, a glob, the same in a bucket (s3://, gs://
    or az://), a database's URL, or - for standard input. --to also writes the leaderboard to a file.
    With no LOG and no --out, it does what [job] in laddermill.toml says.
    """
    from laddermill.cli.views.build import show_build

    show_build(answer(laddermill.run, **_with_out_or_job(given)), form)


@options.command
@_building
@click.option(
    "--reread",
    is_flag=True,
    help="Read each file that you give singly again, even if that undoes a later correction.",
)
def update(form: str, **given: Any) -> None:
    """Merge new, late, corrected and cancelled matches into a ladder.

    The result always equals a full rebuild. With no log, it moves --as-of or re-rates under changed settings.
    --config replaces the settings that came from a file. Those given with --set win over it, and are kept.
    With no LOG and no --out, it does what [job] in laddermill.toml says, with that file's settings.
    """
    from laddermill.api.building import holds_ladder
    from laddermill.cli.views.build import show_build

    # A ladder that exists has its own settings.
    given["no_config"] |= given["out"] is not None and holds_ladder(given["out"])
    show_build(answer(laddermill.update, **_with_out_or_job(given)), form)


@options.command
@options.logs
@options.system
@options.settings
@options.no_config
@options.output
def check(form: str, **given: Any) -> None:
    """Say how logs would be read, and what would stop a run.

    It lists every bad row, with --format or --to as a table, and writes no ladder.
    """
    from laddermill.cli.views.build import show_check

    checked = answer(laddermill.check, **with_nearby_settings(given))
    show(checked, form, show_check)
    if checked.stops_at_bad_rows:
        # The error itself would list them again.
        raise DataError("A run would stop at these bad rows. Mend them, or give --set log.on_bad_rows=skip")
    if checked.found.error:
        raise checked.found.error


@options.command
@options.output
def systems(form: str, **given: Any) -> None:
    """List the rating systems, with their settings and defaults."""
    from laddermill.cli.views.forecasts import show_systems

    show(answer(laddermill.systems, **given), form, show_systems)


@options.command
@options.logs
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME",
    help="A system to test, or hindsight; by default, all systems. Repeatable.",
)
@_scoring
@click.option("--calibration", is_flag=True, help="Compare predicted with observed results, band by band.")
@click.option(
    "--by",
    multiple=True,
    metavar="HEADER",
    help="Compare results with expected results for each value of this column, in all matches. Repeatable.",
)
@click.option("--until", metavar="DAY", help="With --by, the last day that is tested.")
@options.settings
@options.no_config
@options.output
@options.plot
def evaluate(form: str, **given: Any) -> None:
    """Measure how well each system predicts these matches.

    With --by, say whether a map, a side or a faction is balanced, given who played. That uses one system.
    """
    from laddermill.cli.views.forecasts import show_balance, show_evaluation

    view = show_balance if given["by"] else show_evaluation
    show(answer(laddermill.evaluate, **with_nearby_settings(given)), form, view)


@options.command
@options.logs
@options.system
@click.option(
    "--to", required=True, type=options.PLACE, metavar="FILE.toml", help="The settings file to write."
)
@_scoring
@click.option(
    "--trials", type=options.COUNT, default=400, show_default=True, help="About how many settings to try."
)
@click.option(
    "--seed",
    type=click.IntRange(min=0),
    default=0,
    show_default=True,
    help="The same seed gives the same file.",
)
@options.settings
@options.no_config
@options.formats
@options.cluster
def tune(form: str, **given: Any) -> None:
    """Find the settings that predict best, and write them for run.

    It searches on the matches before --test-from alone, and reports on the later ones.
    """
    from laddermill.cli.views.forecasts import show_tuning

    tuned = answer(laddermill.tune, **with_nearby_settings(given))
    show(tuned, form, show_tuning)
    found = ", ".join(f"{key} = {json.dumps(value)}" for key, value in tuned.settings.items())
    say(f"Wrote {given['to']}: {found}", aside=form != "table")


@options.command
@options.logs
@options.system
@options.settings
@options.no_config
@options.output
def annotate(form: str, **given: Any) -> None:
    """Give a log back, with ratings and predictions beside each row."""
    show(answer(laddermill.annotate, **with_nearby_settings(given)), form)


@options.command
@click.option(
    "--system",
    "systems",
    multiple=True,
    metavar="NAME",
    help="Only this system, which is quicker. Repeatable.",
)
def compile(systems: tuple[str, ...]) -> None:
    """Compile everything ahead of time, as an image's build step."""
    say(f"The compiled code is in {laddermill.compile(systems)}.")
