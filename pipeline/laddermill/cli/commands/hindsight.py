"""`laddermill hindsight`."""

from pathlib import Path
from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar


def _anchors(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    try:
        return {name: float(rating) for name, rating in (each.rsplit("=", 1) for each in given)}
    except ValueError:
        raise click.BadParameter("Expected a player and a rating, as in Kestrel=1500.") from None


@options.command
@options.ladder
@options.as_of
@options.pool
@options.top_of_table
@options.ranked_only
@click.option("--peak", is_flag=True, help="Rank each player's best day.")
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month", "quarter", "year", "season"]),
    help="The end of every such period, in one table.",
)
@click.option(
    "--static", is_flag=True, help="One strength for each player, whatever the order of the matches."
)
@click.option("--from", "since", metavar="DAY", help="With --static, the first day of matches.")
@click.option("--until", metavar="DAY", help="With --static, the last day of matches.")
@click.option(
    "--anchor",
    "anchors",
    multiple=True,
    callback=_anchors,
    metavar="PLAYER=RATING",
    help="With --static, a rating to hold. Repeatable.",
)
@click.option(
    "--config", type=options.PATH, metavar="FILE", help="Take [hindsight] from here, and not from the ladder."
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="One setting, such as hindsight.deviation=300.",
)
@options.output
def hindsight(
    folder: Path, top: int | None, assignments: tuple[str, ...], form: str, to: options.To, **asked: Any
) -> None:
    """Estimate past strengths from all the matches, later ones included."""
    from laddermill.cli.output import deliver
    from laddermill.cli.views.leaderboard import show_leaderboard
    from laddermill.queries.hindsight.answer import hindsight
    from laddermill.queries.hindsight.records import Question
    from laddermill.runtime.workers import local_runtime

    view, is_for_reading = options.open_ladder(folder), form == "table" and to is None
    question = Question(
        top=None if is_for_reading else top, overrides=options.overrides_of(assignments), **asked
    )
    with local_runtime(progress_bar) as runtime:
        tables = hindsight(view, question, runtime)
        if not deliver(tables, form, to):
            for table in tables:
                show_leaderboard(table, top or options.SHOWN_BY_DEFAULT, view.calendar.zone)
