"""`laddermill evaluate`."""

from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say


@options.command
@options.logs
@click.option(
    "--system",
    "names",
    multiple=True,
    metavar="NAME",
    help="A system to score, or hindsight; by default, all systems. Repeatable.",
)
@options.test_from
@options.by_day
@click.option("--calibration", is_flag=True, help="Compare predicted with observed scores, band by band.")
@options.settings
@options.output
def evaluate(
    names: tuple[str, ...],
    test_from: str | None,
    by_day: bool,
    calibration: bool,
    form: str,
    to: options.To,
    **given: Any,
) -> None:
    """Score how well each system predicts these matches."""
    from laddermill.cli.output import deliver, number, show_rows, text
    from laddermill.cli.views.scores import show_scores
    from laddermill.jobs.evaluate import evaluate
    from laddermill.runtime.workers import local_runtime

    with local_runtime(progress_bar) as runtime:
        result = evaluate(options.request(**given, to=to), list(names), test_from, by_day, runtime)
    if not deliver([result.calibration if calibration else result.scores], form, to):
        show_scores(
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
