"""A season review: `health`."""

from pathlib import Path
from typing import Any

import click

from laddermill.base.errors import UsageError
from laddermill.cli import options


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
