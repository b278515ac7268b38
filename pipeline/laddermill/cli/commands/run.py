"""`laddermill run`."""

from typing import Any

from laddermill.cli import options
from laddermill.cli.building import build, building_options


@options.command
@options.logs
@building_options
def run(**given: Any) -> None:
    """Build a ladder from these logs alone, in place of what it held.

    A LOG is a file (CSV, Parquet, workbook, JSON or PGN), a folder, a glob, a database's URL, or - for
    standard input. --to also writes the leaderboard to a file.
    """
    build("run", **given)
