"""An edit of a side file counts, or stops the update, from whichever folder that runs."""

import shutil
from pathlib import Path

import pytest

from support import ROOT, tallies


def edit(path):
    Path(path).write_text(Path(path).read_text("utf-8") + "Ann,Anna\n", "utf-8")


def test_format_2_shows_the_folder_by_its_logs(cli):
    shutil.copytree(ROOT / "tests/ladders/format-2", "site")
    edit("site/aliases.csv")
    assert "is gone" not in cli("update", "--out", "site/ladder").stderr
    assert "Anna" in tallies("site/ladder")


def test_format_1_asks_about_an_edited_file_beside_it(cli):
    shutil.copytree(ROOT / "tests/ladders/format-1", "site")
    edit("site/aliases.csv")
    assert "may be another file" in cli.error("update", "--out", "site/ladder")
    assert "Anna" not in tallies("site/ladder")
    cli("update", "--out", "site/ladder", "--accept", "settings")
    assert "Anna" in tallies("site/ladder")


def test_format_1_takes_its_side_files_from_the_working_folder(cli, monkeypatch):
    shutil.copytree(ROOT / "tests/ladders/format-1", "site")
    Path("site/ladder").rename("ladder")
    edit("site/aliases.csv")
    assert "aliases.csv is gone" in cli("update", "--out", "ladder").stderr
    assert "Anna" not in tallies("ladder")
    with monkeypatch.context() as inside:
        inside.chdir("site")
        assert "may be another file" in cli.error("update", "--out", "../ladder")
        cli("update", "--out", "../ladder", "--set", "aliases=aliases.csv")
    assert "Anna" in tallies("ladder")
    assert "is gone" not in cli("update", "--out", "ladder").stderr


@pytest.mark.parametrize("options", [("--config", "club/s.toml"), ("--set", "aliases=al.csv")])
def test_the_same_settings_from_another_folder_mean_the_same_file(cli, write, monkeypatch, options):
    write("club/log.csv", "date,winner,loser\n2024-01-01,Ann,Bob\n")
    write("club/al.csv", "alias,player\nBobby,Bob\n"), write("club/s.toml", 'aliases = "al.csv"\n')
    with monkeypatch.context() as inside:
        inside.chdir("club")
        cli("run", "log.csv", "--out", "L", "--config", "s.toml")
    edit("club/al.csv")
    cli("update", "--out", "club/L", *options)
    assert "Anna" in tallies("club/L")
