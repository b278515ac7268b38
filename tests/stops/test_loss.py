"""Stops of the kind `loss`: each changes nothing, and its answers give the right tables."""

import shutil
import sqlite3
from pathlib import Path

import pytest

from stopping import GAMES, RECORD, RUN, UPDATE
from support import FIRST, HEADER, WITH_IDS, assert_same_ladder, tallies


@pytest.mark.parametrize("row", ["2,2024-02-05,Cy,Bob,0,", "2,,,,,true", "4,2024-03-06,Cy,Bob,0,"])
def test_a_run_does_not_undo_an_update(cli, write, stop, row):
    write("a.csv", FIRST), write("b.csv", f"{WITH_IDS}{row}\n")
    cli(*RUN), cli("update", "b.csv", "--out", "L")
    shutil.copytree("L", "before")
    stop("loss", *RUN), stop("loss", *RUN, "--dry-run")
    cli("export", "L", "--to", "all.csv"), cli("run", "all.csv", "--out", "L", "--dry-run")
    cli("run", "a.csv", "b.csv", "--out", "L")
    assert_same_ladder("L", "before")


@pytest.mark.parametrize(
    "log",
    [
        GAMES.replace("Ann", "Eve").replace("Bob", "Fay").replace("Cy", "Gus"),
        GAMES.replace("-05,", "-06,"),
        HEADER + "2024-01-05,Ann,Bob,1\n",
    ],
)
def test_a_run_with_another_log_stops(cli, write, stop, ladder, log):
    write("a.csv", log)
    stop("loss", *RUN)
    assert cli.json(*RUN, "--accept", "loss")["matches"] == log.count("\n") - 1


def test_a_run_does_not_change_closed_days(cli, write, stop, ladder):
    closed = "--set", "closed=2024-01-31"
    write("a.csv", GAMES.replace("Cy,Dee,1", "Cy,Dee,0"))
    cli(*UPDATE[:1], *UPDATE[2:], *closed), cli(*RUN, *closed)
    write("a.csv", GAMES.replace("Cy,Bob,1", "Cy,Bob,0"))
    assert "standings of 2024-01-31" in stop("loss", *RUN, *closed)


def test_a_run_may_read_the_same_log_in_another_way(cli, write, ladder):
    cli(*RUN, "--set", "timezone=Pacific/Auckland")
    assert tallies("L") == RECORD


def test_a_mistyped_out_does_not_replace_the_games_table(cli, write, stop):
    to = "--to", "sqlite:///game.db", "--table", "ratings"
    cli("update", write("a.csv", GAMES), "--out", "ladder", *to)
    stop("loss", "update", write("b.csv", HEADER + "2024-03-06,Ann,Cy,1\n"), "--out", "L", *to)
    assert sqlite3.connect("game.db").execute("select count(*) from ratings").fetchone() == (4,)
    assert not Path("L").exists()
