"""Choosing a system and its settings: `systems`, `evaluate`, `tune` and `annotate`."""

import json
from pathlib import Path
from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import say

_scoring = options.together(
    click.option("--pool", help="Only this pool, or those that fit a pattern with *."),
    click.option(
        "--test-from", metavar="DAY", help="The first day that is scored; by default, the last fifth."
    ),
    click.option("--by-day", is_flag=True, help="Predict each day's matches from earlier days alone."),
)


@options.command
@options.output
def systems(form: str, to: options.To) -> None:
    """List the rating systems, with their settings and defaults."""
    import pyarrow as pa

    from laddermill.cli.output import deliver
    from laddermill.jobs.outputs import protect
    from laddermill.rating.rules import defaults_of
    from laddermill.rating.systems import all_systems

    protect(to)
    rows = [
        {"system": name, "setting": key, "default": json.dumps(value)}
        for name in all_systems()
        for key, value in defaults_of(name).items()
    ]
    if not deliver([pa.Table.from_pylist(rows)], form, to):
        for name, system in all_systems().items():
            say(f"{name}: {system.summary}", bold=True)
            say("".join(f"  {row['setting']} = {row['default']}\n" for row in rows if row["system"] == name))


@options.command
@options.logs
@click.option(
    "--system",
    "names",
    multiple=True,
    metavar="NAME",
    help="A system to score, or hindsight; by default, all systems. Repeatable.",
)
@_scoring
@click.option("--calibration", is_flag=True, help="Compare predicted with observed scores, band by band.")
@options.settings
@options.no_config
@options.output
@options.plot
def evaluate(
    names: tuple[str, ...],
    pool: str | None,
    test_from: str | None,
    by_day: bool,
    calibration: bool,
    no_config: bool,
    form: str,
    plot: Path | None,
    **given: Any,
) -> None:
    """Score how well each system predicts these matches."""
    from laddermill.api.calls import files_of, request
    from laddermill.api.logs import evaluated
    from laddermill.cli.output import deliver
    from laddermill.cli.views.forecasts import show_calibration, show_scores
    from laddermill.io.settings_file import merge_settings
    from laddermill.jobs.outputs import protect
    from laddermill.model.settings import FILE_KEYS

    if plot and not calibration:
        raise click.UsageError("--plot goes with --calibration.")
    given["config"] = options.settings_file(given["config"], no_config)
    asked = request(**given)
    if plot:
        settings = merge_settings(asked.config, asked.overrides)
        protect(plot, [*files_of(asked.logs), *(str(settings.get(key, "")) for key in FILE_KEYS)])
    result = evaluated(asked, names, pool, test_from, by_day)
    if not deliver([result.calibration if calibration else result.scores], form, given["to"]):
        show_scores(
            result.scores, f"Matches from {result.test_from} on. A lower log loss or Brier score is better."
        )
        if calibration:
            show_calibration(result.calibration)
    options.draw(result.calibration, plot)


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
def tune(to: Path, no_config: bool, form: str, **given: Any) -> None:
    """Find the settings that predict best, and write them for run.

    It searches on the matches before --test-from alone, and reports on the later ones.
    """
    from laddermill.api.calls import request
    from laddermill.api.logs import tuned
    from laddermill.cli.output import deliver
    from laddermill.cli.views.forecasts import show_scores

    search = {
        key: given.pop(key)
        for key in ("pool", "test_from", "by_day", "trials", "seed", "workers", "scheduler")
    }
    given["config"] = options.settings_file(given["config"], no_config)
    result = tuned(request(**given), to, **search)
    if not deliver([result.scores], form, None):
        show_scores(result.scores, f"Matches from {result.test_from} on, which the search did not see")
    found = ", ".join(f"{key} = {json.dumps(value)}" for key, value in result.settings.items())
    say(f"Wrote {to}: {found}", aside=form != "table")


@options.command
@options.logs
@options.system
@options.settings
@options.no_config
@options.output
def annotate(no_config: bool, form: str, **given: Any) -> None:
    """Give a log back, with ratings and predictions beside each row."""
    from laddermill.api.calls import request
    from laddermill.api.logs import annotated
    from laddermill.cli.output import deliver

    given["config"] = options.settings_file(given["config"], no_config)
    with annotated(request(**given)) as tables:
        deliver(tables, "csv" if form == "table" else form, given["to"])
