"""The commands for choosing a rating system and its settings."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say

if TYPE_CHECKING:
    import pyarrow as pa

_test_from = click.option(
    "--test-from", metavar="DAY", help="The first day that is scored; by default, the last fifth."
)


def _show_scores(scores: "pa.Table", heading: str) -> None:
    from laddermill.cli.output import number, show_rows, text

    say(heading)
    figures = {
        ">Log loss": number("log_loss", 4),
        ">Brier": number("brier", 4),
        ">Accuracy": number("accuracy", 3),
    }
    show_rows(scores.to_pylist(), {"System": text("system"), ">Matches": text("matches"), **figures})


@options.command
@options.output
def systems(form: str, to: Path | None) -> None:
    """List the rating systems, with their settings and defaults."""
    import json

    import pyarrow as pa

    from laddermill.cli.output import deliver
    from laddermill.rating.rules import defaults_of
    from laddermill.rating.systems import SYSTEMS

    rows = [
        {"system": name, "setting": key, "default": json.dumps(value)}
        for name in SYSTEMS
        for key, value in defaults_of(name).items()
    ]
    if not deliver([pa.Table.from_pylist(rows)], form, to):
        for name, system in SYSTEMS.items():
            say(f"{name}: {system.summary}", bold=True)
            say("".join(f"  {row['setting']} = {row['default']}\n" for row in rows if row["system"] == name))


@options.command
@options.logs
@click.option(
    "--system", "names", multiple=True, metavar="NAME", help="A system to score; by default, all. Repeatable."
)
@_test_from
@click.option("--calibration", is_flag=True, help="Compare predicted with observed scores, band by band.")
@options.settings
@options.output
def evaluate(
    names: tuple[str, ...], test_from: str | None, calibration: bool, form: str, to: Path | None, **given: Any
) -> None:
    """Score how well each system predicts these matches."""
    from laddermill.cli.output import deliver, number, show_rows, text
    from laddermill.jobs.choose import evaluate
    from laddermill.workshop import local_workshop

    with local_workshop(progress_bar) as shop:
        result = evaluate(options.request(**given), list(names), test_from, shop)
    if not deliver([result.calibration if calibration else result.scores], form, to):
        _show_scores(
            result.scores, f"Matches from {result.test_from} on. A lower log loss or Brier score is better."
        )
        if calibration:
            say("\nCalibration, by the favourite's expected score")
            columns = {
                "System": text("system"),
                "Band": lambda row: f"{row['band_from']:.2f} to {row['band_to']:.2f}",
                ">Matches": number("matches", 0),
                ">Predicted": number("predicted", 3),
                ">Observed": number("observed", 3),
            }
            show_rows(result.calibration.to_pylist(), columns)


@options.command
@options.logs
@options.system
@click.option(
    "--to", required=True, type=options.PATH, metavar="FILE.toml", help="The settings file to write."
)
@_test_from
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
@options.formats
@options.cluster
def tune(
    to: Path,
    test_from: str | None,
    trials: int,
    seed: int,
    form: str,
    workers: int | None,
    scheduler: str | None,
    **given: Any,
) -> None:
    """Find the settings that predict best, and write them for run.

    It searches on the matches before --test-from alone, and reports on the later ones.
    """
    import json

    from laddermill.cli.output import deliver
    from laddermill.jobs.choose import tune
    from laddermill.jobs.cluster import open_workshop

    with open_workshop(workers, scheduler, progress_bar) as shop:
        result = tune(options.request(**given), to, test_from, trials, seed, shop)
    if not deliver([result.scores], form, None):
        _show_scores(result.scores, f"Matches from {result.test_from} on, which the search did not see")
    found = ", ".join(f"{key} = {json.dumps(value)}" for key, value in result.settings.items())
    say(f"Wrote {to}: {found}", aside=form != "table")
