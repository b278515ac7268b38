"""Stops of the kind `settings`: each changes nothing, and its answers give the right tables."""

import json
import shutil
import tomllib
from pathlib import Path
from unittest import mock

import pytest

from stopping import GAMES, RECORD, RUN, UPDATE, advised, ranked
from support import ROOT, assert_same_ladder, tallies


@pytest.mark.parametrize("command", ["run", "update"])
@pytest.mark.parametrize(
    "setting",
    [
        "closed=2024-01-31",
        "banned=Cy",
        "leaderboard.hidden=Cy",
        "names=n.csv",
        "aliases=al.csv",
        "system=elo",
    ],
)
def test_a_settings_file_does_not_drop_what_was_set(cli, write, stop, ladder, command, setting):
    write("n.csv", "player,name\nAnn,Annie\n"), write("al.csv", "alias,player\nDee,Bob\n")
    write("job.toml", "[decay]\nfactor = 0.9\n")
    cli(*UPDATE, "--set", setting)
    shutil.copytree("L", "before")
    night = command, "a.csv", "--out", "L", "--config", "job.toml"
    lines = stop("settings", *night).split("\n\n")[1]
    write("job.toml", lines + "\n[decay]\nfactor = 0.9\n")
    cli(*night)
    assert_same_ladder("L", "before")

    write("job.toml", "")
    cli(*night, *advised(stop("settings", *night), setting.split("=")[0]))
    cli(*night)
    assert tallies("L") == RECORD


def test_a_backfill_with_its_own_columns_keeps_the_rules(cli, write, stop):
    write("a.csv", GAMES), write("old.csv", "when,p,q,result\n2023-12-01,Ann,Cy,1\n")
    cli(*RUN, "--system", "elo", "--set", "rating.k=24", "--set", 'changes=[{from="2024-02-01",rating.k=10}]')
    write("old.toml", '[log.columns]\nplayed_at = "when"\nplayer_a = "p"\nplayer_b = "q"\n')
    message = stop("settings", "update", "old.csv", "--out", "L", "--config", "old.toml")
    assert tomllib.loads(message[message.index("\n\n") : message.index("To reset")]) == {
        "system": "elo",
        "rating": {"k": 24},
        "changes": [{"from": "2024-02-01", "rating": {"k": 10}}],
    }


def test_dropped_settings_are_named_before_the_trouble_that_they_cause(cli, write, stop):
    write("a.csv", GAMES.replace("player_a", "first"))
    cli(*RUN, "--column", "player_a=first")
    assert "log.columns.player_a" in stop("settings", *RUN)


def test_bans_add_up_and_are_lifted_only_by_name(cli, stop, ladder):
    cli(*UPDATE, "--set", "banned=Cy")
    assert '"Cy" would not be banned' in stop("settings", *UPDATE, "--set", "banned=Dee")
    cli(*UPDATE, "--set", "banned+=Dee")
    assert ranked() == {"Ann", "Bob"}
    cli(*UPDATE, "--set", "banned-=Cy")
    assert ranked() == {"Ann", "Bob", "Cy"}


def test_a_dated_list_does_not_undo_a_hide(cli, stop, ladder):
    cli(*UPDATE, "--set", 'changes=[{from="2024-02-01", leaderboard.hidden=["Bob"]}]')
    assert "from 2024-02-01 on" in stop("settings", *UPDATE, "--set", "leaderboard.hidden=Cy")
    cli(*UPDATE, "--set", "leaderboard.hidden+=Cy")
    assert ranked() == {"Ann", "Dee"}


def test_a_settings_file_does_not_move_closed_back(cli, write, stop, ladder):
    write("job.toml", 'closed = "2024-01-31"')
    cli(*UPDATE, "--set", "closed=2024-02-29")
    stop("settings", *UPDATE, "--config", "job.toml")
    cli(*UPDATE, "--set", "closed=2024-01-31")
    cli(*UPDATE, "--config", "job.toml")


def test_an_old_night_does_not_rewind_the_table(cli, stop, ladder):
    cli(*UPDATE, "--as-of", "2024-06-01", "--to", "board.csv")
    table = Path("board.csv").read_bytes()
    stop("rewind", *UPDATE, "--as-of", "2024-05-01", "--to", "board.csv")
    assert Path("board.csv").read_bytes() == table
    cli(*UPDATE, "--as-of", "2024-05-01", "--accept", "rewind")
    stop("rewind", *UPDATE, "--as-of", "2024-04-01")


def test_a_corrected_formula_is_replayed_and_is_no_damage(cli, stop, ladder):
    with mock.patch("laddermill.jobs.reconcile.revisions_of", lambda settings: {"portal-glicko": 0}):
        cli(*RUN, "--set", "closed=2024-01-31")
    assert "corrected a formula" in cli("verify", "L").stderr
    shutil.copy("L/snapshots/2024-02-29.parquet", "L/snapshots/2024-01-31.parquet")
    stop("settings", *UPDATE)
    done = cli(*UPDATE, "--accept", "settings", "--format", "json")
    assert "corrected a formula" in done.stderr and json.loads(done.stdout)["replayed"] == 4
    assert not cli("verify", "L").stderr and cli.json(*UPDATE)["replayed"] == 0


def test_a_corrected_default_is_replayed_but_not_through_closed_days(cli, write, stop):
    shutil.copytree(ROOT / "tests/ladders/races-2", "races")
    shutil.copytree("races/ladder", "L")
    cli("verify", "L")
    assert tallies("L")["Ann"] == (0, 0, 0)
    lines = stop("settings", "update", "--out", "L").split("settings:\n")[1].split("If it is")[0]
    cli("update", "--out", "L", "--config", write("job.toml", 'closed = "2024-01-31"\n' + lines))
    assert tallies("L")["Ann"] == (1, 0, 0)
    cli("rollback", "L"), cli("verify", "L")
    assert "another default for unfinished" in cli("update", "--out", "L", "--accept", "settings").stderr
    assert tallies("L")["Ann"] == (2, 0, 0)
    cli("verify", "L")
