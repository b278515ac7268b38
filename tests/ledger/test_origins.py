"""Files are known by where they are, and an unchanged one is not read again."""

import shutil
from pathlib import Path
from unittest import mock

import pytest

import laddermill
from support import HEADER, assert_same_ladder, counts, file_contents

ONE = HEADER + "2024-01-01 19:00,Ann,Bob,1\n2024-01-03,Ann,Bob,1\n"


def test_files_of_one_name_fed_in_turn(cli, write):
    (
        write("eu/log.csv", ONE),
        write("us/log.csv", HEADER + "2024-01-01 19:00,Ann,Bob,1\n2024-01-04,Cy,Bob,1\n"),
    )
    for name in ("eu", "us", "eu", "us"):
        summary = cli.json("update", f"{name}/log.csv", "--out", "out")
    assert counts(summary) == {"matches": 3, "duplicates": 2}


def test_an_unchanged_file_is_not_parsed_or_recorded_or_warned_of_again(cli, write, monkeypatch):
    write("ex/1.csv", ONE + "2024-01-09,Ann,Bob,\nx,Ann,Bob,1\n"), write("ex/3.csv", "")
    cli("update", "ex", "--out", "out", "--set", "log.on_bad_rows=skip")
    write("ex/2.csv", ONE)
    assert cli.json("update", "ex", "--out", "out")["added"] == 0
    before = file_contents("out")
    monkeypatch.setattr("laddermill.parse.feed.read_log", mock.Mock(side_effect=AssertionError))
    again = cli("update", Path("ex/../ex").absolute(), "--out", "out")
    assert "4 duplicates, 1 unplayed, 0 rejected" in again.stdout and not again.stderr
    assert file_contents("out") == before
    assert "no earlier version" in cli.error("rollback", "out")


@pytest.mark.parametrize("moved", ["site", "site/out"])
def test_a_file_is_known_after_the_ladder_moves_with_it_or_without(cli, write, moved):
    cli("run", write("site/log.csv", ONE), "--out", "site/out", "--set", "log.mode=mirror")
    shutil.move(moved, "new")
    log, out = ("new/log.csv", "new/out") if moved == "site" else ("site/log.csv", "new")
    write(log, ONE.replace("03,Ann,Bob,1", "03,Ann,Bob,0"))
    assert cli.json("update", log, "--out", out)["matches"] == 2


def test_keys_come_from_the_whole_path(cli, write, monkeypatch, tmp_path):
    log = write("pool=blitz/x.csv", ONE)
    (tmp_path / "link").symlink_to(log.parent)
    monkeypatch.chdir(log.parent)
    cli("run", "x.csv", "--out", "../out")
    for spelling in (log, "../link/x.csv"):
        assert cli.json("update", spelling, "--out", "../out")["matches"] == 2
    assert set(laddermill.load("../out").leaderboard().pool) == {"blitz"}


@pytest.mark.parametrize("more", ["", "2024-01-05,Ann,Bob,1\n"])
def test_stored_matches_follow_a_new_reading_once_their_file_is_fed(cli, write, more):
    log = HEADER + "2024-01-01,Ann,Bob,X\n2024-01-02,Ann,Bob,Y\n"
    cli(
        "run",
        write("a.csv", log),
        "--out",
        "out",
        "--set",
        "log.results.X=1",
        "--set",
        "log.on_bad_rows=skip",
    )
    cli("update", "--out", "out", "--set", "log.results.X=0")
    assert list(laddermill.load("out").history("Ann").score) == [1]
    cli("update", write("a.csv", log + more), "--out", "out", "--set", "log.results.Y=0.5")
    assert list(laddermill.load("out").history("Ann").score) == [0, 0.5] + [1] * bool(more)


def test_a_change_of_a_zones_rules_doubles_nothing(cli, write, monkeypatch):
    log = HEADER + "2026-12-01 19:00,Ann,Bob,1\n"
    cli("run", write("a.csv", log), "--out", "out", "--set", "timezone=America/Vancouver")
    monkeypatch.setattr("laddermill.parse.times.utc_offset", lambda zone, time: -9 * 3_600_000_000)
    assert cli.json("update", "a.csv", "--out", "out")["matches"] == 1
    assert cli.json("update", write("a.csv", log + "2026-12-02,Cy,Bob,1\n"), "--out", "out")["matches"] == 2


@pytest.mark.parametrize("nothing", ["", "\n", HEADER])
@pytest.mark.parametrize("mode", ["additions", "mirror"])
def test_a_quiet_night_is_a_warning(cli, write, nothing, mode):
    cli("run", write("a.csv", ONE), "--out", "out", "--set", f"log.mode={mode}")
    done = cli("update", write("a.csv", nothing), "--out", "out")
    assert "no matches" in done.stderr and "holds 2 matches" in done.stdout


@pytest.mark.parametrize("second", ["A,B\nC,D\nE,F\nA,B\n", "E,F\nA,B\n"], ids=["grown", "rotated"])
def test_a_new_date_for_a_log_without_dates_leaves_the_old_matches_alone(update, second):
    update("winner,loser\nA,B\nC,D\n", "--set", "log.date=2024-01-01")
    for day in ("08", "15"):
        update("winner,loser\n" + second, "--set", f"log.date=2024-01-{day}")
    assert [time.day for time in laddermill.load("out").history("A").played_at] == [1, 8]


RACE = [
    f"{race},2024-01-0{race},{name},{rank}\n" for race in (1, 2, 3) for rank, name in enumerate("ABCD", 1)
]


@pytest.mark.parametrize("mode", ["additions", "mirror"])
def test_a_match_stays_whole_when_its_part_files_arrive_and_change_one_by_one(cli, write, mode):
    header = "match_id,date,player,rank\n"
    write("d/0.csv", header + "".join(RACE[:6]))
    cli("update", "d", "--out", "out", "--set", f"log.mode={mode}")
    write("d/1.csv", header + "".join(RACE[6:]))
    cli("update", "d", "--out", "out")
    cli("update", write("d/1.csv", header + "".join(RACE[6:]) + "\n"), "--out", "out")
    cli("run", write("whole.csv", header + "".join(RACE)), "--out", "expected")
    assert_same_ladder("out", "expected")
