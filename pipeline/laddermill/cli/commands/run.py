"""`laddermill run`."""

from typing import Any

from laddermill.cli import options
from laddermill.cli.building import build, building_options


@options.command
@options.logs
@building_options
def run(**given: Any) -> None:
    """Build a ladder from these logs alone, in place of what it held.

    A LOG is a CSV, TSV or Parquet file, a folder or a glob. --to also writes the leaderboard to a file.
    """
    build("run", **given)
