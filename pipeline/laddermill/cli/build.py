"""The commands that read logs into a ladder."""

from pathlib import Path
from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar

_building = options.together(
    click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The ladder's folder."),
    options.system,
    click.option(
        "--every", metavar="PERIOD", help="Snapshots by day, week, month, quarter, year or season, or none."
    ),
    options.settings,
    options.as_of,
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    click.option(
        "--force", is_flag=True, help="Accept replaced ids, restore struck-out matches, drop stored ones."
    ),
    options.output,
    options.cluster,
)


def _build(
    name: str, out: Path, form: str, to: Path | None, workers: int | None, scheduler: str | None, **given: Any
) -> None:
    from laddermill.cli.build_views import show_outcome
    from laddermill.jobs import build
    from laddermill.jobs.cluster import open_workshop
    from laddermill.store.folder import Folder
    from laddermill.tables import check_ending

    if to is not None:
        check_ending(to)
    request = options.request(**given)
    with open_workshop(workers, scheduler, progress_bar) as shop:
        outcome = (build.run if name == "run" else build.update)(request, Folder(out), shop)
    show_outcome(name, outcome, request.dry_run, out, form, to)


@options.command
@options.logs
@_building
def run(**given: Any) -> None:
    """Build a ladder from these logs alone, in place of what it held.

    A LOG is a CSV, TSV or Parquet file, a folder or a glob. --to also writes the leaderboard to a file.
    """
    _build("run", **given)


@options.command
@click.argument("logs", nargs=-1, metavar="[LOG...]")
@_building
def update(**given: Any) -> None:
    """Merge new, late, corrected and voided matches into a ladder.

    The result always equals a full rebuild. With no log, it moves --as-of or re-rates under changed settings.
    --config replaces the stored settings, and --set amends them.
    """
    _build("update", **given)


@options.command
@options.logs
@options.system
@options.settings
@options.output
def check(form: str, to: Path | None, **given: Any) -> None:
    """Say how logs would be read, and list every bad row.

    It writes no ladder. With --format or --to, it gives the bad rows as a table.
    """
    from laddermill.cli.build_views import show_check
    from laddermill.jobs.check import check
    from laddermill.workshop import local_workshop

    with local_workshop(progress_bar) as shop:
        checked = check(options.request(**given), shop)
    show_check(checked, form, to)
