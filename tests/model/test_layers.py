"""A ladder's two layers of settings: its file's, and on top those of --set."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import laddermill
from stopping import GAMES, RECORD, ranked
from support import ROOT, tallies


@pytest.fixture(params=["update", "run"])
def night(request, cli, write):
    """The job with --config, after its file is given this text. It returns the ladder's settings."""
    write("a.csv", GAMES)

    def night(text, *options):
        write("job.toml", text)
        cli(request.param, "a.csv", "--out", "L", "--config", "job.toml", *options)
        return laddermill.info("L")["settings"]

    return night


@pytest.fixture
def by_hand(cli):
    def by_hand(*settings):
        cli("update", "--out", "L", *(f"--set={setting}" for setting in settings))
        return laddermill.info("L")["settings"]

    return by_hand


def elo(k):
    return f'system = "elo"\nrating.k = {k}\n'


def test_a_moderators_ban_between_two_nights_holds(night, by_hand, write):
    night(elo(20))
    by_hand("banned+=Dee")
    write("a.csv", GAMES + "2024-03-06,Dee,Ann,1\n2024-03-06,Bob,Ann,1\n")
    for _ in range(2):
        night(elo(20))
        assert tallies("L") == {"Ann": (1, 0, 1), "Bob": (1, 0, 2), "Cy": (1, 0, 0)}


def test_amendments_outlast_changes_to_the_files_list(night, by_hand):
    night('banned = ["Cy"]')
    by_hand("banned+=Dee", "banned-=Cy")
    assert night('banned = ["Cy", "Xavier"]')["banned"] == ["Xavier", "Dee"]
    dated = night('banned = ["Xavier"]\nchanges = [{from = "2024-03-01", banned = ["Xavier"]}]')
    assert dated["changes"][0]["banned"] == ["Xavier", "Dee"]
    assert by_hand("banned-=Dee", "banned+=Cy")["banned"] == ["Xavier", "Cy"]
    assert by_hand("banned=").get("banned") is None
    assert laddermill.info("L")["overrides"] == {"banned": None}


def test_the_file_wins_back_a_key_that_it_changes(night, by_hand):
    night(elo(20))
    by_hand("rating={k = 30, advantage = 5}")
    assert night("# The same\n" + elo(20.0))["rating"] == {"k": 30, "advantage": 5}
    assert night(elo(25))["rating"] == {"k": 25, "advantage": 5}
    assert night(elo(20))["rating"] == {"k": 20, "advantage": 5}
    assert night(elo(25), "--set", "rating.k=40")["rating"]["k"] == 40
    assert night('system = "elo"')["rating"]["k"] == 40


def test_a_reset_lasts_until_the_file_changes_its_key(night, by_hand):
    night(elo(20))
    by_hand("rating.k=")
    assert night(elo(20))["rating"] == {}
    assert night(elo(25))["rating"] == {"k": 25}


def test_a_pool_is_one_key_however_it_is_quoted(night, by_hand):
    night("")
    by_hand('pools."go.19".decay.factor=0.5')
    by_hand("pools.go.19.decay.factor=0.6")
    assert night("")["pools"] == {"go.19": {"decay": {"factor": 0.6}}}
    by_hand("pools.go.19=")
    assert night("") == {}


def test_every_shorthand_lasts(night, write):
    write("a.csv", GAMES.replace("player_a", "first"))
    night("", "--system", "elo", "--column", "player_a=first", "--every", "year", "--set", "log.mode=mirror")
    log = {"mode": "mirror", "columns": {"player_a": "first"}}
    assert night("") == {"system": "elo", "log": log, "snapshots": {"every": "year"}}


def test_a_run_with_no_file_keeps_the_second_layer_and_not_the_first(cli, night, by_hand):
    night(elo(20))
    by_hand("banned+=Dee")
    assert "rating.k" in cli.error("run", "a.csv", "--out", "L")
    cli("run", "a.csv", "--out", "L", "--accept", "settings")
    assert laddermill.info("L")["settings"] == {"banned": ["Dee"]}


def test_a_change_of_the_layers_alone_is_stored(night, by_hand):
    night('banned = ["Cy"]')
    by_hand("banned+=Cy")
    night("banned = []")
    assert "Cy" not in ranked()


def test_rollback_undoes_the_second_layer(cli, night, by_hand):
    night("")
    by_hand("banned+=Dee")
    cli("rollback", "L")
    night("")
    assert tallies("L") == RECORD


def test_a_new_system_drops_the_constants_of_both_layers(night, by_hand):
    file = elo(20) + 'changes = [{from = "2024-02-01", rating.k = 10, decay.factor = 0.5}]'
    night(file)
    by_hand("rating.margin=true")
    by_hand("system=glicko", "rating.advantage=3")
    rest = {"changes": [{"from": "2024-02-01", "decay": {"factor": 0.5}}]}
    assert night(file) == rest | {"system": "glicko", "rating": {"advantage": 3}}
    assert by_hand("system=elo")["rating"] == {"k": 20}
    by_hand("rating.k=30")
    file = 'system = "glicko2"\nrating.tau = 0.5\nchanges = [{from = "2024-02-01", decay.factor = 0.5}]'
    assert night(file) == rest | {"system": "glicko2", "rating": {"tau": 0.5}}


def test_new_constants_for_the_files_own_system_do_not_reach_another(night, by_hand):
    night(elo(20))
    by_hand("system=trueskill")
    assert night(elo(25) + "rating.initial = 1000") == {"system": "trueskill"}
    assert by_hand("system=elo")["rating"] == {"k": 25, "initial": 1000}


def test_a_new_system_of_a_pool_drops_its_constants(night, by_hand):
    file = 'pools.go = {system = "elo", rating.k = 20}'
    night(file)
    by_hand("pools.go.system=glicko")
    assert night(file) == {"pools": {"go": {"system": "glicko"}}}


@pytest.mark.parametrize("command", ["update", "run"])
def test_a_side_file_is_found_from_any_folder(cli, write, monkeypatch, command):
    log, ladder = write("a.csv", GAMES), Path("L").absolute()
    config = write("conf/job.toml", 'aliases = "al.csv"')
    write("conf/al.csv", "alias,player\nDee,Filed\n"), write("al.csv", "alias,player\nDee,Wrong\n")
    own = write("home/al.csv", "alias,player\nDee,Given\n")
    cli(command, log, "--out", ladder, "--config", "conf/job.toml")
    with monkeypatch.context() as elsewhere:
        elsewhere.chdir("home")
        cli("update", "--out", ladder)
        assert "Filed" in tallies(ladder)
        cli("update", "--out", ladder, "--set", "aliases=al.csv")
    own.write_text("alias,player\nDee,Given\nCy,Later\n")
    for options in (["--config", config], ["--config", "conf/job.toml"]):
        cli(command, log, "--out", ladder, *options)
        cli("update", "--out", ladder)
        assert ranked() == {"Ann", "Bob", "Given", "Later"}


def test_the_query_of_a_backfill_does_not_replace_the_files(cli, write):
    with sqlite3.connect("game.db") as database:
        database.execute("create table old as select '2024-01-01' date, 'Ann' winner, 'Cy' loser")
        database.execute("create table new as select '2024-02-01' date, 'Ann' winner, 'Bob' loser")
    job = "update", "game.db", "--out", "L", "--config", write("job.toml", 'log.query = "select * from new"')
    cli(*job)
    cli("update", "game.db", "--out", "L", "--query", "select * from old")
    with database:
        database.execute("insert into new values ('2024-02-02', 'Ann', 'Bob')")
    database.close()
    cli(*job)
    assert tallies("L")["Ann"] == (3, 0, 0)


def test_the_overrides_of_python_last(cli, write):
    log, aliases = write("a.csv", GAMES), write("al.csv", "alias,player\nCy,Cyd\n")
    config = {"system": "elo", "leaderboard": {"columns": ("provisional",)}}
    laddermill.run(log, "L", config=config)
    given = {
        "banned+": {"Dee"},
        "rating": {"k": np.float64(10)},
        "aliases": aliases,
        "leaderboard.columns": (),
    }
    laddermill.update(out="L", overrides=given)
    laddermill.run(log, "L", config=config)
    stored = {"rating.k": 10, "aliases": str(aliases), "leaderboard.columns": [], "banned+": ["Dee"]}
    assert laddermill.info("L")["overrides"] == stored
    assert ranked() == {"Ann", "Bob", "Cyd"}
    assert 'banned+=["Dee"]' in cli("info", "L").stdout


def test_an_older_ladders_settings_are_all_in_the_first_layer(cli, write):
    shutil.copytree(ROOT / "tests/ladders/races-2", "races")
    shutil.copytree("races/ladder", "L")
    assert laddermill.info("L")["overrides"] == {}
    message = cli.error("update", "--out", "L", "--config", write("job.toml", ""))
    assert "would drop: closed" in message
