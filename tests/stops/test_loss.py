"""Stops of the kind `loss`: each changes nothing, and its answers give the right tables."""

import shutil
import sqlite3
from pathlib import Path

import pytest

from nights import Log, assert_goes_on, job, season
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


@pytest.mark.parametrize("answer", ["update", "all the logs", "accept"])
@pytest.mark.parametrize("is_closed", [False, True])
def test_the_answers_to_a_run_that_would_undo_an_update(cli, stop, answer, is_closed):
    games = season(12)
    log, fixed = Log("a.csv").save(games[:11]), [games[0].reversed, *games[1:]]
    night = job("run", None, log)
    cli(*night), cli("update", Log("b.csv").save([fixed[0], fixed[11]]), "--out", "L")
    if is_closed:
        cli("update", "--out", "L", "--set", "closed=2024-01-01")
    stop("loss", *night)
    night = {"update": ("update", *night[1:]), "all the logs": ("run", log, "b.csv", "--out", "L")}.get(
        answer, night
    )
    cli(*night, *(["--accept", "loss"] if answer == "accept" else []))
    assert_goes_on(cli, night, log, games[:11] if answer == "accept" else fixed)


@pytest.mark.parametrize("first", [("run",), ("update", "--accept", "loss")])
def test_the_answers_to_a_new_ladder_over_a_file_that_has_rows(cli, write, stop, first):
    log = Log("a.csv").save(season(12))
    night = *job("update", None, log), "--to", write("board.csv", "player,rating\nAnn,1\n")
    stop("loss", *night), cli(*first, *night[1:])
    assert_goes_on(cli, night, log, season(12))


def test_a_file_that_is_renamed_and_cut_says_to_accept_both(cli, stop):
    games = season(40)
    cli(*job("update", "mirror", Log("a.csv").save(games)))
    Path("a.csv").unlink()
    night = job("update", "mirror", Log("b.csv").save(games[:30]))
    assert "give --accept loss --accept rename in one command" in stop("loss rename", *night)
    cli(*night, "--accept", "loss", "--accept", "rename")


def test_a_run_with_too_few_logs_gives_one_answer(cli, stop):
    games = season(40)
    night = job("run", None, Log("a.csv").save(games[:10]))
    cli(*night), cli("update", Log("b.csv").save(games[10:]), "--out", "L")
    message = stop("loss", *night)
    assert "30 matches that updates took" in message and message.count("laddermill update") == 1
