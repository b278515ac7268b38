"""The files of ratings, aliases and names, from one night to the next."""

import shutil
from pathlib import Path

import pytest

from stopping import UPDATE
from support import ROOT, assert_same_ladder, tallies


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
    assert cli.json(*UPDATE)["rejected"] == 1 and "Nothing changed" in cli(*UPDATE).stdout
    assert "closed" in Path("L/rejected.csv").read_text()
    write("side.csv", header + open_row)
    cli("run", "a.csv", "--out", "expected", "--set", f"{key}=side.csv")
    assert_same_ladder("L", "expected")
