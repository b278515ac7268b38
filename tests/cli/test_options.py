"""What the options mean, and where a command may not write."""

import sqlite3
from pathlib import Path

import pytest

import laddermill
from laddermill.cli import main
from laddermill.stops.gate import KINDS
from support import FIRST, file_contents

FIXTURES = "player_a,player_b\nAnn,Bob\n"


@pytest.fixture
def ladder(cli, write):
    """Its aliases and fixtures do not read as logs, so only their places can protect them."""
    write("log.csv", FIRST), write("aliases.csv", "alias,player\nBobby,Bob\n"), write("next.csv", FIXTURES)
    laddermill.run("log.csv", "out", overrides={"aliases": "aliases.csv"})


def test_no_answer_replaces_a_file_of_its_ladder(cli, write, ladder):
    write("other.csv", FIRST), laddermill.run("other.csv", "plain")
    commands = [
        ["leaderboard", "out"],
        ["diff", "out", "2024-01-31", "2024-02-29"],
        ["diff", "out", "plain"],
        ["diff", "plain", "out"],
        ["history", "out"],
        ["health", "out"],
        ["predict", "out", "Ann", "Bob"],
        ["predict", "out", "--fixtures", "next.csv"],
        ["forecast", "out", "--fixtures", "next.csv"],
        ["hindsight", "out", "--static"],
        ["info", "out"],
        ["export", "out"],
    ]
    asks_a_ladder = {
        name
        for name, command in main.commands.items()
        if "table" in (names := {each.name for each in command.params}) and names & {"path", "sides", "words"}
    }
    assert {words[0] for words in commands} == asks_a_ladder
    before = file_contents(".")
    for to in ("log.csv", "other.csv", "aliases.csv", "out/leaderboard.parquet", "out/rejected.csv"):
        for words in commands:
            assert "not replaced" in cli.error(*words, "--to", to, status=2)
        with pytest.raises(laddermill.UsageError, match="not replaced"):
            laddermill.export("out", to)
    for option, place in (("--to", "out/snapshots/page.html"), ("--site", "out/snapshots")):
        assert "not replaced" in cli.error("report", "out", option, place, status=2)
    assert file_contents(".") == before


def test_no_answer_replaces_a_file_that_was_named(cli, ladder):
    cli("leaderboard", "out", "--to", "board.parquet")
    before = file_contents(".")
    for words in (
        ["predict", "out", "--fixtures", "next.csv", "--to", "next.csv"],
        ["predict", "out", "--fixtures", "n*.csv", "--to", "next.csv"],
        ["diff", "board.parquet", "out", "--to", "board.parquet"],
        ["init", "next.csv", "--to", "next.csv", "--force"],
        ["systems", "--to", "log.csv"],
    ):
        assert "not replaced" in cli.error(*words, status=2)
    with pytest.raises(laddermill.UsageError, match="not replaced"):
        laddermill.write(laddermill.load("out").leaderboard(), "log.csv")
    assert file_contents(".") == before


def test_an_answer_replaces_its_own_earlier_file(cli, write, ladder):
    with sqlite3.connect("game.db") as database:
        database.execute("create table games as select '2024-04-01' date, 'Ann' winner, 'Cy' loser")
    database.close()
    cli("update", "sqlite:///game.db", "--query", "select * from games", "--out", "out")
    for words in (["leaderboard"], ["history"], ["export"], ["info"], ["predict", "--fixtures", "next.csv"]):
        for _ in range(2):
            cli(*words, "out", "--to", f"{words[0]}.csv")


def test_a_dry_run_publishes_nothing(cli, write, ladder):
    board = write("board.csv", "last night's")
    assert "does not write" in cli("update", "--out", "out", "--to", board, "--dry-run").stderr
    assert board.read_text() == "last night's"


def test_a_url_is_no_folder(cli, write):
    write("log.csv", FIRST)
    for url in ("s3://bucket/ladder", "sqlite:///ladder"):
        for words in (
            ["run", "log.csv", "--out"],
            ["update", "log.csv", "--out"],
            ["leaderboard"],
            ["verify"],
        ):
            assert "URL" in cli.error(*words, url, status=2)
    assert [path.name for path in Path().iterdir()] == ["log.csv"]


def test_the_settings_in_the_working_folder(cli, write):
    write("log.csv", FIRST), write("other.toml", 'system = "glicko"')
    cli("run", "log.csv", "--out", "older")
    write("laddermill.toml", 'system = "elo"')
    for system, words in (
        ("elo", ["run", "--out", "a"]),
        ("elo", ["update", "--out", "b"]),
        ("glicko", ["run", "--config", "other.toml", "--out", "c"]),
        ("portal-glicko", ["run", "--no-config", "--out", "d"]),
        ("portal-glicko", ["update", "--no-config", "--out", "e"]),
        ("portal-glicko", ["update", "--out", "older"]),
    ):
        assert ("laddermill.toml" in cli(*words, "log.csv").stderr) == (system == "elo")
        assert laddermill.info(words[-1])["system"] == system
    laddermill.run("log.csv", "f")
    assert laddermill.info("f")["system"] == "portal-glicko"
    write("laddermill.toml", "no_such = 1")
    assert "no_such" in cli.error("check", "log.csv", status=2)
    cli("check", "log.csv", "--no-config"), laddermill.check("log.csv")


def test_init_suggests_a_folder_that_is_free(cli, write):
    write("log.csv", "date,winner,loser\n2024-01-05,Ann,Bob\n2024-02-05,Cy,Bob\n2024-03-05,Ann,Cy\n")
    assert laddermill.init("log.csv")["job"]["out"] == "ladder"
    Path("ladder").mkdir(), Path("ladder-2").mkdir()
    assert laddermill.init("log.csv", to="other.toml")["job"]["out"] == "ladder-3"


def test_a_repeated_list_is_joined(cli, write):
    sets = ["banned=Cy", "banned=Dee", "log.skip.player_a=Eve", "log.skip.player_a=Fay"]
    cli("run", write("log.csv", FIRST), "--out", "out", *(f"--set={each}" for each in sets))
    settings = laddermill.info("out")["settings"]
    assert (settings["banned"], settings["log"]["skip"]) == (["Cy", "Dee"], {"player_a": ["Eve", "Fay"]})
    cli("update", "--out", "out", "--set", "banned+=Gus", "--set", "banned-=Cy", "--set", "banned+=Hal")
    assert laddermill.info("out")["settings"]["banned"] == ["Dee", "Gus", "Hal"]


def test_check_and_fixtures_show_a_stop_and_take_its_answer(cli, write, ladder):
    write("case.csv", FIRST + "4,2024-04-05,ann,Bob,1,\n"), write("next.csv", FIXTURES.replace("Ann", "ann"))
    for words in (["check", "case.csv"], ["predict", "out", "--fixtures", "next.csv"]):
        assert "--accept names" in cli.error(*words)
        cli(*words, "--accept", "names")
    with pytest.raises(laddermill.DataError, match="--accept names"):
        laddermill.load("out").predict_fixtures("next.csv")
    assert len(laddermill.load("out").predict_fixtures("next.csv", accept=["names"])) == 1


@pytest.mark.parametrize("name", ["run", "update", "check", "init", "evaluate", "tune", "annotate"])
def test_the_job_gets_the_accepted_kinds(cli, write, monkeypatch, name):
    seen = []

    def job(request, *rest):
        seen.append(request.accept)
        raise laddermill.CheckError("Seen.")

    job_name = "update" if name == "run" else name
    modules = {
        "update": "jobs.update",
        "init": "configure.init",
        "evaluate": "jobs.tuning",
        "tune": "jobs.tuning",
    }
    monkeypatch.setattr(f"laddermill.{modules.get(job_name, 'jobs.unstored')}.{job_name}", job)
    places = {"run": {"out": "out"}, "update": {"out": "out"}, "tune": {"to": "t.toml"}}.get(name, {})
    words = [name, write("log.csv", FIRST), *(f"--{key}={value}" for key, value in places.items())]
    cli(*words, "--accept", "names", "--accept", "dates", status=4)
    with pytest.raises(laddermill.CheckError):
        getattr(laddermill, name)("log.csv", **places, accept=["names", "dates"])
    assert seen == [{"names", "dates"}] * 2
    assert '"names"' in cli.error(*words, "--accept", "name", status=2)
    if name in ("run", "update", "init"):
        cli(*words, "--force", status=4)
        assert seen[-1] == set(() if name == "init" else KINDS)
