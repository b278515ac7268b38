"""Stops of the kind `rewind`."""

import datetime as dt
from pathlib import Path

import pytest

from stopping import TODAY, UPDATE
from support import HEADER, tallies

YESTERDAY = TODAY - dt.timedelta(1)


def test_an_old_night_does_not_rewind_the_table(cli, stop, ladder):
    cli(*UPDATE, "--as-of", "2024-06-01", "--to", "board.csv")
    table = Path("board.csv").read_bytes()
    stop("rewind", *UPDATE, "--as-of", "2024-05-01", "--to", "board.csv")
    assert Path("board.csv").read_bytes() == table
    assert cli.json(*UPDATE)["as_of"] == "2024-06-01"
    cli(*UPDATE, "--as-of", "2024-05-01", "--accept", "rewind")
    stop("rewind", *UPDATE, "--as-of", "2024-04-01")


@pytest.mark.parametrize("day", ["yesterday", YESTERDAY])
def test_the_job_goes_on_after_an_update_with_the_matches_of_today(cli, write, stop, day):
    write("a.csv", f"{HEADER}{TODAY - dt.timedelta(5)},Ann,Bob,1\n")
    cli(*UPDATE, "--as-of", day)
    cli("update", write("now.csv", f"{HEADER}{TODAY},Bob,Ann,1\n"), "--out", "L")
    assert tallies("L")["Ann"] == (1, 0, 1)
    stop("rewind", *UPDATE, "--as-of", TODAY - dt.timedelta(3))
    assert cli.json(*UPDATE, "--as-of", day)["as_of"] == str(YESTERDAY)
    assert tallies("L")["Ann"] == (1, 0, 0)
    cli(*UPDATE, "--as-of", "today")
    assert tallies("L")["Ann"] == (1, 0, 1)
