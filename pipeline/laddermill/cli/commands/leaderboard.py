"""`laddermill leaderboard`."""

from pathlib import Path
from typing import Any

import click

from laddermill.cli import options


@options.command
@options.ladder
@options.as_of
@click.option("--season", metavar="NAME", help="Those who played in this season, with its games alone.")
@click.option("--peak", is_flag=True, help="Rank each player's best rating.")
@options.pool
@options.top_of_table
@options.ranked_only
@click.option(
    "--max-deviation", type=float, metavar="RD", help="Rank only players whose rating is this certain."
)
@click.option("--hidden", multiple=True, metavar="PLAYER", help="Leave a player out. Repeatable.")
@options.output
def leaderboard(
    folder: Path,
    as_of: str | None,
    season: str | None,
    peak: bool,
    pool: str | None,
    top: int | None,
    form: str,
    to: options.To,
    **filters: Any,
) -> None:
    """Show the standings on any day."""
    from laddermill.cli.output import deliver
    from laddermill.cli.views.leaderboard import show_leaderboard
    from laddermill.queries.leaderboard import leaderboard
    from laddermill.queries.standings import top_of_each_pool

    view = options.open_ladder(folder)
    ranked = leaderboard(
        view, as_of, pool, None, filters | {"hidden": filters["hidden"] or None}, season, peak
    )
    if not deliver([ranked if top is None else top_of_each_pool(ranked, top)], form, to):
        show_leaderboard(
            ranked,
            top or options.SHOWN_BY_DEFAULT,
            view.calendar.zone,
            view.rules.traits.points_per_deviation,
        )
