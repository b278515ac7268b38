"""The commands that ask a ladder a question."""

from pathlib import Path
from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import say
from laddermill.errors import UsageError
from laddermill.text import plain

_SHOWN_BY_DEFAULT = 20


@options.command
@options.ladder
@options.as_of
@options.pool
@click.option(
    "--top",
    type=options.COUNT,
    metavar="N",
    help=f"The first N of each pool; in a table, {_SHOWN_BY_DEFAULT} by default.",
)
@click.option("--min-games", type=int, metavar="N", help="Rank only players with N rated games or more.")
@click.option(
    "--max-idle-days", type=float, metavar="DAYS", help="Rank only players who played this recently."
)
@click.option(
    "--max-deviation", type=float, metavar="RD", help="Rank only players whose rating is this certain."
)
@click.option("--hidden", multiple=True, metavar="PLAYER", help="Leave a player out. Repeatable.")
@options.output
def leaderboard(
    folder: Path,
    as_of: str | None,
    pool: str | None,
    top: int | None,
    form: str,
    to: Path | None,
    **filters: Any,
) -> None:
    """Show the standings on any day."""
    from laddermill.analysis.standings import leaderboard, top_of_each_pool
    from laddermill.cli.output import deliver, show_leaderboard

    timeline = options.open_ladder(folder)
    ranked = leaderboard(timeline, as_of, pool, None, filters | {"hidden": filters["hidden"] or None})
    if not deliver([ranked if top is None else top_of_each_pool(ranked, top)], form, to):
        show_leaderboard(ranked, top or _SHOWN_BY_DEFAULT, timeline.calendar.zone)


@options.command
@click.argument("sides", nargs=-1, required=True, metavar="DIR FROM TO | A B")
@options.pool
@click.option(
    "--as-of", metavar="DAY", help="The day on which to compare two ladders; by default, each one's own."
)
@click.option(
    "--top",
    type=options.COUNT,
    metavar="N",
    help="The N who moved most; in a table, 10 of each kind by default.",
)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if there are differences, as git diff does.")
@options.output
def diff(
    sides: tuple[str, ...],
    pool: str | None,
    as_of: str | None,
    top: int | None,
    exit_code: bool,
    form: str,
    to: Path | None,
) -> None:
    """Compare two days or seasons, or two ladders or snapshot files.

    Within one ladder, each change is split into play, decay, season carry, penalties and set ratings.
    """
    from laddermill.analysis.diff import diff_apart, diff_days, differs, movers
    from laddermill.cli.diff_views import show_diff
    from laddermill.cli.output import deliver

    if len(sides) == 3 and as_of is None:
        table = diff_days(options.open_ladder(Path(sides[0])), sides[1], sides[2], pool)
    elif len(sides) == 2:
        table = diff_apart(*map(Path, sides), as_of=as_of, pool=pool)
    else:
        raise UsageError(
            "Give a ladder and two days, or else two ladders or snapshot files, which may take --as-of."
        )
    if not deliver([table if top is None else movers(table, top)], form, to):
        show_diff(table, top or 10)
    if exit_code and differs(table):
        raise click.exceptions.Exit(1)


@options.command
@options.ladder
@click.argument("player", required=False)
@options.pool
@click.option(
    "--from", "since", metavar="DAY", help="The first day. A season's name stands for its first day."
)
@click.option("--until", metavar="DAY", help="The last day; by default, the ladder's as-of day.")
@options.output
def history(
    folder: Path,
    player: str | None,
    pool: str | None,
    since: str | None,
    until: str | None,
    form: str,
    to: Path | None,
) -> None:
    """Explain each change of a player's rating.

    With no PLAYER it streams everyone's history, which --to FILE.parquet saves as features for a model.
    """
    from laddermill.analysis.history import HISTORY, history
    from laddermill.cli.history_views import show_history, show_idle_since
    from laddermill.cli.output import deliver
    from laddermill.workshop import read_ahead

    timeline = options.open_ladder(folder)
    tables = history(timeline, player, pool, since, until)
    if not deliver((table.select(HISTORY.names) for table in read_ahead(tables)), form, to):
        show_history(tables, timeline)
        if player is not None:
            show_idle_since(timeline, player, pool, until)


@options.command
@options.ladder
@click.argument("a")
@click.argument("b")
@options.as_of
@options.pool
@click.option("--neutral", is_flag=True, help="Give A no advantage, in a system that has one.")
@options.output
def predict(
    folder: Path,
    a: str,
    b: str,
    as_of: str | None,
    pool: str | None,
    neutral: bool,
    form: str,
    to: Path | None,
) -> None:
    """Give A's expected score against B."""
    from laddermill.analysis.predict import predict
    from laddermill.cli.output import deliver, places_for, shown

    timeline = options.open_ladder(folder)
    table = predict(timeline, a, b, as_of, pool, neutral)
    if not deliver([table], form, to):
        places = places_for(table["rating_a"])
        at_home = (
            ", with the advantage," if getattr(timeline.rules.system, "advantage", 0) and not neutral else ""
        )
        for row in table.to_pylist():
            first, second = (
                f"{row[f'player_{side}']} ({shown(row[f'rating_{side}'], places)})" for side in "ab"
            )
            where = "" if row["pool"] == "default" else f" in {row['pool']}"
            say(
                plain(
                    f"{first}{at_home} is expected to score {row['expected']:.3f} against {second}{where}, "
                    f"as of {row['as_of']}."
                )
            )


@options.command
@options.ladder
@click.option("--to", required=True, type=options.PATH, metavar="FILE.html", help="The page to write.")
@click.option("--title", default="Leaderboard", help="The page's heading.")
@click.option(
    "--top",
    type=options.COUNT,
    metavar="N",
    help="At most N players of each pool; by default, as many as fit.",
)
def report(folder: Path, to: Path, title: str, top: int | None) -> None:
    """Write one HTML page that works offline."""
    from laddermill.report.page import write_report

    write_report(options.open_ladder(folder), to, title, top)
    say(f"Wrote {to}.", aside=True)
