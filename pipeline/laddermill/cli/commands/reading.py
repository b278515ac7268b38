"""Questions to a ladder: `leaderboard`, `diff`, `history`, `predict`, `hindsight`, `health` and `report`."""

from pathlib import Path
from typing import Any

import click

import laddermill
from laddermill.base.errors import UsageError
from laddermill.cli import options
from laddermill.cli.console import progress_bar, say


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
def leaderboard(folder: Path, top: int | None, form: str, to: options.To, **asked: Any) -> None:
    """Show the standings on any day."""
    from laddermill.cli.output import deliver
    from laddermill.cli.views.leaderboard import FOR_READING, show_leaderboard
    from laddermill.queries.leaderboard import leaderboard
    from laddermill.queries.standings import top_of_each_pool

    view = options.open_ladder(folder, to)
    filters = {key: asked.pop(key) for key in ("min_games", "max_idle_days", "max_deviation")}
    filters["hidden"] = asked.pop("hidden") or None
    also = FOR_READING if form == "table" and to is None else ()
    ranked = leaderboard(view, top=None, overrides=filters, also=also, **asked)
    if not deliver([ranked if top is None else top_of_each_pool(ranked, top)], form, to):
        show_leaderboard(ranked, top or options.SHOWN_BY_DEFAULT, view.calendar.zone)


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
@click.option("--min-games", type=int, metavar="N", help="Only those with N games or more in between.")
@click.option(
    "--tolerance", type=float, metavar="POINTS", help="Ratings this close are the same; by default, 1e-6."
)
@click.option("--summary", is_flag=True, help="A row for each pool, in place of one for each player.")
@click.option(
    "--sort",
    type=click.Choice(["rating", "rank"]),
    default="rating",
    help="With rank, order by places moved.",
)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if there are differences, as git diff does.")
@options.output
@options.plot
def diff(
    sides: tuple[str, ...],
    pool: str | None,
    as_of: str | None,
    top: int | None,
    min_games: int | None,
    tolerance: float | None,
    summary: bool,
    sort: str,
    exit_code: bool,
    form: str,
    to: options.To,
    plot: Path | None,
) -> None:
    """Compare two days or seasons, or two ladders or tables of ratings.

    Within one ladder, each change is split into play, decay, season carry, penalties and set ratings.
    A table needs player and rating. With match_id, the first match that differs is found.
    """
    from laddermill.cli.output import deliver
    from laddermill.cli.views.diff import show_diff, show_leads, show_summary
    from laddermill.io.locations import locate
    from laddermill.jobs.outputs import protect
    from laddermill.queries.diff.changes import arranged, diff_days, differs, summarised, with_games
    from laddermill.queries.diff.comparison import RatingsDiff, diff_sides, is_table

    if len(sides) == 3 and as_of is None:
        view = options.open_ladder(Path(sides[0]), to, plot=plot)
        found = RatingsDiff(diff_days(view, sides[1], sides[2], pool, tolerance), [view, view])
    elif len(sides) == 2:
        paths = list(map(locate, sides))
        opened = [
            path if not isinstance(path, Path) or is_table(path) else options.open_ladder(path, to, plot=plot)
            for path in paths
        ]
        protect(to, paths)
        protect(plot, paths)
        found = diff_sides(*opened, as_of=as_of, pool=pool, tolerance=tolerance)
    else:
        raise UsageError("Give a ladder and two days, or else two ladders or tables, which may take --as-of.")
    table = with_games(found.table, min_games)
    answer = summarised(table) if summary else arranged(table, sort, top)
    if not deliver([answer], form, to):
        if summary:
            show_summary(answer.to_pylist())
        else:
            show_diff(table, top or 10, found.view, sort)
            show_leads(found, as_of)
    # The distributions are everyone's, whatever --top says.
    options.draw(answer if summary else table, plot)
    if exit_code and differs(table, by_rank=tolerance is None and found.has_ranks):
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
@options.plot
def history(folder: Path, form: str, to: options.To, plot: Path | None, **asked: Any) -> None:
    """Explain each change of a player's rating.

    With no PLAYER it streams everyone's history, which --to FILE.parquet saves as features for a model.
    """
    from laddermill.base.workers import read_ahead
    from laddermill.cli.output import deliver
    from laddermill.cli.views.history import show_history, show_idle_since
    from laddermill.plots.thinning import Thinned
    from laddermill.queries.history import history

    view = options.open_ladder(folder, to, plot=plot)
    # Whoever asks for a plot of everyone does not want millions of lines as well.
    in_words = form == "table" and to is None and not (plot and asked["player"] is None)
    tables = history(view, **asked, in_words=in_words)
    if plot:
        thinned = Thinned(tables)
        tables = thinned.tables
    if not deliver(read_ahead(tables), form, to) and in_words:
        show_history(tables, view)
        if asked["player"] is not None:
            show_idle_since(view, asked["player"], asked["pool"], asked["until"])
    if plot:
        options.draw(thinned.rows(), plot)


@options.command
@options.ladder
@click.argument("a", required=False)
@click.argument("b", required=False)
@click.option("--fixtures", metavar="FILE", help="Matches to come, laid out like a log, in place of A and B.")
@options.as_of
@options.pool
@click.option("--neutral", is_flag=True, help="Give A no advantage, in a system that has one.")
@options.accept
@options.output
def predict(
    folder: Path,
    a: str | None,
    b: str | None,
    fixtures: str | None,
    accept: tuple[str, ...],
    form: str,
    to: options.To,
    **asked: Any,
) -> None:
    """Give A's chances against B, or those of a file of fixtures."""
    from laddermill.api.fixtures import predict_fixtures
    from laddermill.cli.output import deliver
    from laddermill.cli.views.forecasts import show_chances, show_fixtures
    from laddermill.queries.predict import predict
    from laddermill.stops.gate import accepted_kinds

    kinds = accepted_kinds(accept)
    if fixtures and a is None:
        table = predict_fixtures(options.open_ladder(folder, to, fixtures), fixtures, **asked, accept=kinds)
        if not deliver([table], form, to):
            show_fixtures(table)
    elif not fixtures and a is not None and b is not None:
        view = options.open_ladder(folder, to)
        table = predict(view, a, b, **asked)
        if not deliver([table], form, to):
            show_chances(table, view, asked["neutral"])
    else:
        raise click.UsageError("Name two players, or else give --fixtures FILE.")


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
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="One setting, such as hindsight.deviation=300.",
)
@options.output
@options.plot
def hindsight(
    folder: Path, top: int | None, form: str, to: options.To, plot: Path | None, **asked: Any
) -> None:
    """Estimate past strengths from all the matches, later ones included."""
    from laddermill.base.workers import local_runtime
    from laddermill.cli.output import deliver
    from laddermill.cli.views.leaderboard import show_leaderboard
    from laddermill.plots.thinning import Thinned
    from laddermill.queries.hindsight import Question, hindsight

    view, is_for_reading = options.open_ladder(folder, to, plot=plot), form == "table" and to is None
    question = Question(top=None if is_for_reading else top, **asked)
    with local_runtime(progress_bar) as runtime:
        tables = hindsight(view, question, runtime)
        if plot:
            thinned = Thinned(tables)
            tables = thinned.tables
        if not deliver(tables, form, to):
            for table in tables:
                show_leaderboard(table, top or options.SHOWN_BY_DEFAULT, view.calendar.zone)
    if plot:
        options.draw(thinned.rows(), plot)


@options.command
@options.ladder
@click.option("--to", type=options.PLACE, metavar="FILE.html", help="Write one file that works offline.")
@click.option(
    "--site", type=options.PLACE, metavar="FOLDER", help="Write files for a web host, for any size."
)
@click.option("--title", default="Leaderboard", help="The page's heading.")
@click.option(
    "--top",
    type=options.COUNT,
    metavar="N",
    help="Standings and pages for at most N players of each pool; by default, as many as fit.",
)
def report(folder: Path, to: Path | None, site: Path | None, **asked: Any) -> None:
    """Write the ladder as a web page: standings, results, players and movers."""
    if not to and not site:
        raise click.UsageError("Give --to FILE.html, or --site FOLDER.")
    laddermill.load(folder).report(to, site=site, **asked)
    for path in filter(None, (to, site)):
        say(f"Wrote {path}.", aside=True)


@options.command
@options.ladder
@click.option(
    "--every",
    type=click.Choice(["day", "week", "month", "quarter", "year", "season"]),
    help="The length of a period; by default, a month.",
)
@options.pool
@click.option("--from", "since", metavar="DAY", help="The first day. Its whole period is shown.")
@click.option("--until", metavar="DAY", help="The last day; by default, the ladder's as-of day.")
@click.option("--pairs", is_flag=True, help="List who gains most from one opponent.")
@click.option("--top", type=options.COUNT, metavar="N", help="With --pairs, the first N of each pool.")
@options.output
@options.plot
def health(
    folder: Path,
    every: Any,
    pairs: bool,
    top: int | None,
    form: str,
    to: options.To,
    plot: Path | None,
    **asked: Any,
) -> None:
    """Show whether ratings inflate, players stay and predictions hold."""
    from laddermill.api.calls import working
    from laddermill.cli.output import deliver
    from laddermill.cli.views.health import show_health, show_pairs
    from laddermill.queries.health import health
    from laddermill.queries.pairs import pairs as find_pairs

    if top and not pairs:
        raise UsageError("--top goes with --pairs.")
    if every and pairs:
        raise UsageError(
            "--pairs has no periods, so it takes no --every. Choose its days with --from and --until."
        )
    every = every or "month"
    view = options.open_ladder(folder, to, plot=plot)
    if pairs:
        with working() as runtime:
            found = find_pairs(view, top=top, runtime=runtime, **asked)
        if not deliver([found.table], form, to):
            show_pairs(found, view, top * len(view.index.pools) if top else options.SHOWN_BY_DEFAULT)
        options.draw(found.table, plot)
    else:
        answer = health(view, every, **asked)
        if not deliver([answer.table], form, to):
            show_health(answer, view, every)
        options.draw(answer.table, plot)
