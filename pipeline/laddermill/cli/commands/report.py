"""`laddermill report`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import say


@options.command
@options.ladder
@click.option("--to", type=options.PATH, metavar="FILE.html", help="Write one file that works offline.")
@click.option("--site", type=options.PATH, metavar="FOLDER", help="Write files for a web host, for any size.")
@click.option("--title", default="Leaderboard", help="The page's heading.")
@click.option(
    "--top",
    type=options.COUNT,
    metavar="N",
    help="Standings and pages for at most N players of each pool; by default, as many as fit.",
)
def report(folder: Path, to: Path | None, site: Path | None, title: str, top: int | None) -> None:
    """Write the ladder as a web page: standings, results, players and movers."""
    from laddermill.report.page import write_report, write_site

    if not to and not site:
        raise click.UsageError("Give --to FILE.html, or --site FOLDER.")
    view = options.open_ladder(folder)
    for path, write in ((to, write_report), (site, write_site)):
        if path:
            write(view, path, title, top)
            say(f"Wrote {path}.", aside=True)
