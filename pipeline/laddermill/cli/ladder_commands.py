"""The commands that ask a stored ladder something, and those that look after it."""

import os
from pathlib import Path
from typing import Any

import click

import laddermill
from laddermill.api import answer
from laddermill.base.errors import UsageError
from laddermill.base.text import counted, listed
from laddermill.cli import options
from laddermill.cli.output import print_json, say, say_written, show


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
def leaderboard(path: Path, form: str, **given: Any) -> None:
    """Show the standings on any day."""
    from laddermill.cli.views.ladder import show_standings

    show(answer(laddermill.load(path).leaderboard, **given), form, show_standings)


@options.command
@click.argument("sides", nargs=-1, required=True, metavar="[DIR] FROM TO | A B")
@options.pool
@click.option(
    "--as-of", metavar="DAY", help="The day on which to compare two ladders; by default, each one's own."
)
@options.top("The N who moved most; in a table, 10 of each kind by default.")
@click.option("--min-games", type=int, metavar="N", help="Only those with N games or more in between.")
@click.option("--within", type=int, metavar="N", help="Only those among the first N in either standing.")
@click.option(
    "--tolerance", type=float, metavar="POINTS", help="Ratings this close are the same; by default, 1e-6."
)
@click.option("--summary", is_flag=True, help="A row for each pool, instead of one for each player.")
@click.option(
    "--sort",
    type=click.Choice(["rating", "rank"]),
    default="rating",
    help="Order by the change in rating, or in rank.",
)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if there are differences, as git diff does.")
@options.output
@options.plot
def diff(sides: tuple[str, ...], as_of: str | None, exit_code: bool, form: str, **given: Any) -> None:
    """Compare two days or seasons, or two ladders or tables of ratings.

    Within one ladder, each change is split into play, decay, season carry, penalties and set ratings.
    A table needs player and rating. With match_id, the first match that differs is found.
    """
    from laddermill.cli.views.diff import show_diff

    are_stored = any("://" in side or os.path.isfile(side) or options.is_ladder(side) for side in sides)  # noqa: PTH113
    if len(sides) == 2 and not are_stored and (out := options.ladder_of_job()):
        sides = (out, *sides)
    if len(sides) == 3 and as_of is None:
        found = answer(laddermill.load(sides[0]).diff, *sides[1:], **given)
    elif len(sides) == 2:
        found = answer(laddermill.diff, *sides, as_of=as_of, **given)
    else:
        raise UsageError("Give a ladder and two days, or else two ladders or tables, which may take --as-of.")
    show(found, form, show_diff)
    if exit_code and found.differs:
        raise click.exceptions.Exit(1)


@options.command
@click.argument("words", nargs=-1, metavar="[DIR] [PLAYER]")
@click.option("--match", metavar="ID", help="One match's rows, by place.")
@click.option("--largest", type=int, metavar="N", help="The N events that moved a rating most.")
@options.pool
@options.since("The first day. A season's name stands for its first day.")
@options.until
@options.output
@options.plot
def history(words: tuple[str, ...], form: str, **given: Any) -> None:
    """Explain each change of a player's rating.

    With no PLAYER it streams everyone's history, which --to FILE.parquet saves as features for a model.
    """
    from laddermill.cli.views.history import show_history

    path, player = options.with_ladder(words, 1)
    show(answer(laddermill.load(path).history, *player, **given), form, show_history)


@options.command
@click.argument("words", nargs=-1, metavar="[DIR] [A B]")
@click.option("--fixtures", metavar="FILE", help="Matches to come, laid out like a log, instead of A and B.")
@options.as_of
@options.pool
@click.option("--neutral", is_flag=True, help="Give A no advantage, in a system that has one.")
@options.accept
@options.output
def predict(
    words: tuple[str, ...], fixtures: str | None, accept: tuple[str, ...], form: str, **given: Any
) -> None:
    """Give A's chances against B, or those of a file of fixtures."""
    from laddermill.cli.views.forecasts import show_chances, show_fixtures

    path, players = options.with_ladder(words, 2)
    if fixtures and not players:
        found = answer(laddermill.load(path).predict_fixtures, fixtures, accept=accept, **given)
        show(found, form, show_fixtures)
    elif not fixtures and len(players) == 2:
        show(answer(laddermill.load(path).predict, *players, **given), form, show_chances)
    else:
        raise UsageError("Name two players, or else give --fixtures FILE.")


@options.command
@options.ladder
@click.option("--fixtures", metavar="FILE", help="A league's remaining matches, laid out like a log.")
@click.option("--bracket", metavar="FILE", help="A column player, in the order of the draw. BYE is a bye.")
@click.option("--field", metavar="FILE", help="A column player: the entrants of one race or contest.")
@options.since("With --fixtures, add the points won from this day on.")
@click.option("--points", metavar="W,D,L", help="For a win, a draw and a loss; by default, 3,1,0.")
@click.option("--neutral", is_flag=True, help="Give no side of the fixtures an advantage.")
@click.option(
    "--places", type=int, default=4, metavar="N", help="Give the chance of the first N places; by default, 4."
)
@click.option(
    "--runs", type=int, default=10_000, metavar="N", help="How many simulations; by default, 10,000."
)
@click.option("--seed", type=int, default=0, metavar="N", help="The same seed gives the same table.")
@options.as_of
@options.pool
@options.accept
@options.output
@options.plot
def forecast(path: Path, form: str, **given: Any) -> None:
    """Give the chances of winning a league, a bracket or a race."""
    from laddermill.cli.views.chances import show_forecast

    show(answer(laddermill.load(path).forecast, **given), form, show_forecast)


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
@click.option("--every", type=options.PERIOD, help="The end of every such period, in one table.")
@click.option(
    "--static", is_flag=True, help="One strength for each player, whatever the order of the matches."
)
@options.since("With --static, the first day of matches.")
@click.option("--until", metavar="DAY", help="With --static, the last day of matches.")
@click.option(
    "--anchor",
    "anchors",
    multiple=True,
    callback=_anchors,
    metavar="PLAYER=RATING",
    help="With --static, a rating that stays fixed. Repeatable.",
)
@click.option(
    "--config",
    type=options.PLACE,
    metavar="FILE",
    help="Take [hindsight] from here, and not from the ladder.",
)
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="One setting, such as hindsight.deviation=300.",
)
@options.output
@options.plot
def hindsight(path: Path, form: str, **given: Any) -> None:
    """Estimate past strengths from all the matches, later ones included."""
    from laddermill.cli.views.ladder import show_standings

    show(answer(laddermill.load(path).hindsight, **given), form, show_standings)


@options.command
@options.ladder
@click.option("--to", type=options.PLACE, metavar="FILE.html", help="Write one file that works offline.")
@click.option(
    "--site", type=options.PLACE, metavar="FOLDER", help="Write files for a web host, for any size."
)
@click.option("--title", default="Leaderboard", help="The page's heading.")
@options.top("Standings and pages for at most N players of each pool; by default, as many as fit.")
def report(path: Path, **given: Any) -> None:
    """Write the ladder as a web page: standings, results, players and movers."""
    laddermill.load(path).report(**given)
    say_written(given["to"], given["site"])


@options.command
@options.ladder
@click.option("--every", type=options.PERIOD, help="The length of a period; by default, a month.")
@options.pool
@options.since("The first day. Its whole period is shown.")
@options.until
@click.option("--pairs", is_flag=True, help="List who gains most from one opponent.")
@click.option("--teammates", is_flag=True, help="List who plays most of their games with one teammate.")
@click.option("--newcomers", is_flag=True, help="List who did far better than expected in their first games.")
@options.top("With --pairs, --teammates or --newcomers, the first N of each pool.")
@options.output
@options.plot
def health(path: Path, form: str, **given: Any) -> None:
    """Show whether ratings inflate, players stay and predictions hold."""
    from laddermill.cli.views.health import show_any

    show(answer(laddermill.load(path).health, **given), form, show_any)


@options.command
@options.ladder
@options.output
def info(path: Path, form: str, **given: Any) -> None:
    """Say what a ladder holds, and where it came from.

    As JSON this is one object. As CSV, or in a file, it is the list of logs.
    """
    from laddermill.cli.views.build import show_info

    found = answer(laddermill.info, path, **given)
    if form == "json" and not found.output.to:
        print_json(found.about)
    else:
        show(found, form, show_info)


@options.command
@options.ladder
@options.output
def export(path: Path, form: str, **given: Any) -> None:
    """Give the stored matches back as one clean log, in replay order."""
    show(answer(laddermill.export, path, **given), form)


@options.command
@options.ladder
@click.option(
    "--repair", is_flag=True, help="Rebuild whatever is derived: snapshots, the leaderboard, checkpoints."
)
def verify(path: Path, repair: bool) -> None:
    """Check every file, and compare with a full replay."""
    if mended := laddermill.verify(path, repair):
        say("\n".join(mended), aside=True)
        say("Rebuilt all derived files.")
    say(f"{path} is sound.")


@options.command
@options.ladder
def rollback(path: Path) -> None:
    """Undo the last run or update. Repeat it to go further back."""
    now = laddermill.rollback(path)
    say(
        f"{path} is back at version {now['version']}: {counted(now['matches'], 'match')}, as of "
        f"{now['as_of']}. {counted(now['steps_left'], 'earlier version')} left."
    )


@options.command
@click.argument("words", nargs=-1, required=True, metavar="[DIR] PLAYER...")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(words: tuple[str, ...], yes: bool) -> None:
    """Replace a player's name by a pseudonym, for good.

    It reaches every file and version of the ladder, and all later logs. No rating changes.
    """
    from laddermill.cli.views.build import show_erased

    path, players = options.with_ladder(words, len(words))
    if not players:
        raise UsageError("Name a player to forget.")

    def confirm(accounts: list[str]) -> None:
        say(f"This erases {listed(accounts)} from {path}, and cannot be undone.", aside=True)
        try:
            click.confirm("Go on?", abort=True, err=True)
        except click.Abort:
            raise UsageError("Nothing was changed. To forget without being asked, give --yes.") from None

    show_erased(answer(laddermill.forget, path, players, confirm=None if yes else confirm))
