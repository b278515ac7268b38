"""`laddermill report`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import say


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
