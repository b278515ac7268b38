"""`laddermill tune`."""

from pathlib import Path
from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say


@options.command
@options.logs
@options.system
@click.option(
    "--to", required=True, type=options.PATH, metavar="FILE.toml", help="The settings file to write."
)
@options.test_from
@options.by_day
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
    by_day: bool,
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
    from laddermill.cli.views.scores import show_scores
    from laddermill.jobs.tune import tune
    from laddermill.runtime.cluster import open_runtime

    with open_runtime(workers, scheduler, progress_bar) as runtime:
        result = tune(options.request(**given), to, test_from, by_day, trials, seed, runtime)
    if not deliver([result.scores], form, None):
        show_scores(result.scores, f"Matches from {result.test_from} on, which the search did not see")
    found = ", ".join(f"{key} = {json.dumps(value)}" for key, value in result.settings.items())
    say(f"Wrote {to}: {found}", aside=form != "table")
