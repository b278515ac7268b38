"""[job]: a bare command does what the settings file says, and the ladder knows nothing of it."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import FIRST, PASSWORD, SAMPLE, file_contents, tallies

SETTINGS = 'system = "elo"\n'
JOB = '\n# Each week.\n[job]\nlogs = ["log.csv"]  # From Pat.\nout = "out"\nreport = "page.html"\n'
TALLIES = {"Ann": (2, 0, 0), "Bob": (0, 0, 2), "Cy": (1, 0, 1)}


@pytest.fixture
def club(cli, write):
    write("log.csv", FIRST), write("laddermill.toml", SETTINGS + JOB)


@pytest.mark.parametrize("command", ["run", "update"])
def test_a_bare_command_does_all_of_it(cli, write, club, command):
    write("laddermill.toml", SETTINGS + JOB + 'site = "site"\nto = "board.csv"\n')
    assert "does not write page.html" in cli(command, "--dry-run").stderr
    assert sorted(path.name for path in Path().iterdir()) == ["laddermill.toml", "log.csv"]
    assert "Wrote page.html" in cli(command).stderr
    assert tallies("out") == TALLIES
    assert list(pd.read_csv("board.csv").player) == ["Ann", "Cy", "Bob"]
    assert Path("page.html").is_file()
    assert Path("site/index.html").is_file()


@pytest.mark.parametrize("function", [laddermill.run, laddermill.update])
def test_paths_are_relative_to_the_file(cli, write, function):
    write("club/log.csv", FIRST)
    file = write("club/job.toml", SETTINGS + JOB + 'to = "sqlite:///game.db"\ntable = "board"\n')
    assert function(config="club/job.toml").added == 3
    assert function(config=file).matches == 3
    assert [path.name for path in Path().iterdir()] == ["club"]
    assert Path("club/page.html").is_file()
    with closing(sqlite3.connect("club/game.db")) as database:
        assert database.execute("select count(*) from board").fetchall() == [(3,)]


def test_a_bare_update_takes_the_settings_of_the_file(cli, write, club):
    cli("update")
    write("laddermill.toml", SETTINGS + 'banned = ["Bob"]\n' + JOB)
    cli("update")
    assert "Bob" not in tallies("out")
    write("laddermill.toml", SETTINGS + JOB)
    assert "--accept settings" in cli.error("update")


def test_a_log_or_a_folder_ignores_it(cli, club):
    assert "--out" in cli.error("update", "log.csv", status=2)
    assert "needs a log" in cli.error("run", "--out", "other", status=2)
    assert "[job]" in cli.error("update", "--no-config", status=2)
    cli("run", "log.csv", "--out", "other")
    cli("update", "--out", "other")
    assert sorted(path.name for path in Path().iterdir()) == ["laddermill.toml", "log.csv", "other"]


def test_the_ladder_does_not_store_it(cli, write, club):
    cli("update")
    before = file_contents("out")
    assert "page.html" not in cli("info", "--format", "json").stdout
    write("laddermill.toml", SETTINGS + JOB.replace("page", "other"))
    cli("update")
    write("laddermill.toml", SETTINGS)
    cli("update", "log.csv", "--out", "out", "--config", "laddermill.toml")
    assert file_contents("out") == before
    assert "[job]" in cli.error("update", status=2)
    assert "DIR" in cli.error("leaderboard", status=2)


def test_other_commands_take_its_folder(cli, write, club):
    cli("update")
    write("next.csv", "player_a,player_b\nAnn,Bob\n"), write("Ann/photo.txt", "")
    for words in (
        *("leaderboard", "health", "info", "export", "verify", "hindsight --static"),
        *("history", "history Ann", "predict Ann Bob", "predict --fixtures next.csv"),
        "diff 2024-01-31 2024-03-05",
    ):
        command, *rest = words.split()
        assert cli(command, *rest).stdout == cli(command, "out", *rest).stdout != ""
    assert "two players" in cli.error("predict", "out", "Ann", status=2)

    cli("run", "log.csv", "--out", "other")
    cli("diff", "out", "other", "--exit-code")
    cli("forget", "other", "Cy", "--yes")
    assert "othr" in cli.error("forget", "othr", "Cy", "--yes")
    assert "Name a player" in cli.error("forget", "other", "--yes", status=2)
    cli("forget", "Ann", "Bob", "--yes")
    assert tallies("out").keys() & TALLIES.keys() == {"Cy"}
    assert tallies("other").keys() & TALLIES.keys() == {"Ann", "Bob"}


def test_tune_keeps_it(cli, write, club):
    cli("tune", SAMPLE, "--to", "laddermill.toml", "--trials", 3)
    text = Path("laddermill.toml").read_text()
    assert tomllib.loads(text)["job"] == tomllib.loads(JOB)["job"]
    assert JOB.strip() in text
    cli("update")


@pytest.mark.parametrize(
    "line",
    ["logs = [URL, 1]", "to = [URL]", "to = URL", "out = URL", "report = URL", "site = URL", "ot = URL"],
)
def test_a_password_is_never_printed(cli, write, club, line):
    lines = {"logs": 'logs = "log.csv"', "out": 'out = "out"', line.split()[0]: line}
    text = "\n".join(["[job]", *lines.values()])
    write("laddermill.toml", text.replace("URL", f'"postgresql://pat:{PASSWORD}@/club"'))
    assert PASSWORD not in cli("update", status=2).output
    assert PASSWORD not in cli.error("leaderboard", status=2)
    assert not Path("out").exists()


def test_the_page_has_the_title_of_the_job(cli, write, club):
    write("laddermill.toml", SETTINGS + JOB + 'title = "Pat & <Sam>"\n')
    cli("update")
    assert "<title>Pat &amp; &lt;Sam&gt;</title>" in Path("page.html").read_text()
