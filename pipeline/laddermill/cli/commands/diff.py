"""`laddermill diff`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.errors import UsageError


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
@click.option("--exit-code", is_flag=True, help="Exit with 1 if there are differences, as git diff does.")
@options.output
def diff(
    sides: tuple[str, ...],
    pool: str | None,
    as_of: str | None,
    top: int | None,
    min_games: int | None,
    exit_code: bool,
    form: str,
    to: options.To,
) -> None:
    """Compare two days or seasons, or two ladders or snapshot files.

    Within one ladder, each change is split into play, decay, season carry, penalties and set ratings.
    """
    from laddermill.cli.output import deliver
    from laddermill.cli.views.diff import show_diff
    from laddermill.queries.diff import diff_apart, diff_days, differs, movers, with_games

    if len(sides) == 3 and as_of is None:
        table = diff_days(options.open_ladder(Path(sides[0])), sides[1], sides[2], pool)
    elif len(sides) == 2:
        table = diff_apart(*map(Path, sides), as_of=as_of, pool=pool)
    else:
        raise UsageError(
            "Give a ladder and two days, or else two ladders or snapshot files, which may take --as-of."
        )
    table = with_games(table, min_games)
    if not deliver([table if top is None else movers(table, top)], form, to):
        show_diff(table, top or 10)
    if exit_code and differs(table):
        raise click.exceptions.Exit(1)
