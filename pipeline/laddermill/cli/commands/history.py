"""`laddermill history`."""

from pathlib import Path

import click

from laddermill.cli import options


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
    to: options.To,
) -> None:
    """Explain each change of a player's rating.

    With no PLAYER it streams everyone's history, which --to FILE.parquet saves as features for a model.
    """
    from laddermill.cli.output import deliver
    from laddermill.cli.views.history import show_history, show_idle_since
    from laddermill.queries.history import history
    from laddermill.runtime.workers import read_ahead

    view = options.open_ladder(folder)
    tables = history(view, player, pool, since, until, in_words=form == "table" and to is None)
    if not deliver(read_ahead(tables), form, to):
        show_history(tables, view)
        if player is not None:
            show_idle_since(view, player, pool, until)
