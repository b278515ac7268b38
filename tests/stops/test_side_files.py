"""The files of ratings, aliases and names, from one night to the next."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from stopping import GAMES, RECORD, RUN, UPDATE, advised
from support import ROOT, assert_same, assert_same_ladder, tallies


def test_an_old_ladder_does_not_take_another_file_of_the_same_name(cli, write, stop):
    shutil.copytree(ROOT / "tests/ladders/format-2/ladder", "L")
    write("aliases.csv", "alias,player\nAnn,Bob\n")
    stop("settings", "update", "--out", "L")


def test_side_files_are_read_again_from_anywhere_and_may_go(cli, write, ladder, monkeypatch):
    write("al.csv", "alias,player\nEve,Ann\n")
    cli(*UPDATE, "--set", "aliases=al.csv")
    write("al.csv", "alias,player\nDee,Bob\n"), write("elsewhere/al.csv", "alias,player\nAnn,Bob\n")
    monkeypatch.chdir("elsewhere")
    cli("update", "--out", "../L")
    Path("../al.csv").unlink()
    assert "is gone" in cli("update", "--out", "../L").stderr
    assert tallies("../L") == {"Ann": (2, 0, 0), "Bob": (0, 0, 4), "Cy": (2, 0, 0)}


@pytest.mark.parametrize(
    ("key", "header", "closed_row", "open_row"),
    [
        ("aliases", "alias,player\nEve,Ann\n", "Cy,Ann\n", "Dee,Bob\n"),
        ("ratings", "player,rating,at\nEve,1,\n", "Ann,9000,2024-01-10\n", "Dee,9000,2024-02-01\n"),
        ("ratings", "player,rating\nEve,1\n", "Ann,9000\n", "Dee,9000\n"),
    ],
)
def test_a_side_files_row_for_closed_days_is_refused_alone(
    cli, write, ladder, key, header, closed_row, open_row
):
    write("side.csv", header)
    cli(*UPDATE, "--set", f"{key}=side.csv", "--set", "closed=2024-01-31")
    write("side.csv", header + closed_row + open_row)
    assert (
        cli.json(*UPDATE, "--accept", "names")["rejected"] == 1 and "Nothing changed" in cli(*UPDATE).stdout
    )
    assert "closed" in Path("L/rejected.csv").read_text()
    write("side.csv", header + open_row)
    cli("run", "a.csv", "--out", "expected", "--set", f"{key}=side.csv")
    assert_same_ladder("L", "expected")


@pytest.fixture
def closed(cli, write, ladder):
    """Ann, Bob and Cy have played in the closed days, and Cy is hidden."""
    write("al.csv", "alias,player\n"), write("r.csv", "player,rating\nAnn,6000\nRich,9000\n")
    settings = "aliases=al.csv", "ratings=r.csv", "leaderboard.hidden=Cy", "banned=Cheat", "closed=2024-01-31"
    for setting in settings:
        cli(*UPDATE, "--set", setting)
    return pd.read_parquet("L/snapshots/2024-01-31.parquet")


def test_a_rename_reaches_closed_days_and_changes_no_figure(cli, write, closed):
    (
        write("a.csv", GAMES + "2024-03-06,Annie,Cy,1\n"),
        write("r.csv", "player,rating\nAnnie,6000\nRich,9000\n"),
    )
    for rows, name in ("Ann,Annie\n", "Annie"), ("Ann,Annie\nAnnie,Ann\n", "Ann"):
        write("al.csv", "alias,player\n" + rows)
        assert cli.json(*UPDATE)["rejected"] == 0 and tallies("L")[name] == (3, 0, 0)
        assert_same(pd.read_parquet("L/snapshots/2024-01-31.parquet"), closed.replace({"Ann": name}))
        cli("verify", "L")


@pytest.mark.parametrize("row", ["Bob,Ann", "Bob,Rich", "Cheat,Bob", "Ann,X\nBob,X"])
def test_an_alias_that_would_change_closed_figures_stops_once(cli, write, stop, closed, row):
    write("al.csv", f"alias,player\nCy,Cyrus\n{row}\n")
    line = 3 + row.count("\n")
    assert f"al.csv, line {line}:" in stop("names", *UPDATE)
    assert cli.json(*UPDATE, "--accept", "names")["rejected"] == 1
    assert "Nothing changed" in cli(*UPDATE).stdout
    assert pd.read_csv("L/rejected.csv").line.tolist() == [line]
    snapshot = pd.read_parquet("L/snapshots/2024-01-31.parquet")
    assert_same(snapshot.replace({"Cyrus": "Cy", "X": "Ann"}), closed)
    assert "Cyrus" in set(snapshot.player)


def test_a_first_aliases_file_and_a_removed_row_are_held_to_closed_days_too(cli, write, stop, ladder):
    cli(*UPDATE, "--set", "closed=2024-01-31")
    write("al.csv", "alias,player\nCy,Ann\n")
    message = stop("names", *UPDATE, "--set", "aliases=al.csv")
    assert tallies("L") == RECORD
    cli(*UPDATE, "--set", "aliases=al.csv", *advised(message, "closed="))
    cli(*UPDATE, "--set", "closed=2024-01-31")
    write("al.csv", "alias,player\n")
    assert "removing" in stop("names", *UPDATE)
    cli(*UPDATE, "--accept", "names")
    assert tallies("L")["Ann"] == (4, 0, 0)


def test_a_run_over_closed_days_takes_a_rename_but_no_merge(cli, write, stop, closed):
    write("al.csv", "alias,player\nBob,Ann\n")
    stop("loss", *RUN)
    write("al.csv", "alias,player\nBob,Bobby\n")
    cli(*RUN)
    assert_same(pd.read_parquet("L/snapshots/2024-01-31.parquet"), closed.replace({"Bob": "Bobby"}))
