"""Stops of the kind `settings`: each changes nothing, and its answers give the right tables."""

import json
import re
import shlex
import shutil
import tomllib
from unittest import mock

import pytest

import laddermill
from stopping import GAMES, RECORD, RUN, UPDATE, advised, ranked
from support import HEADER, ROOT, assert_same_ladder, tallies

NIGHT = "a.csv", "--out", "L", "--config", "job.toml"


def options_in(message):
    """Every --set of the line that has the most."""
    line = max(message.splitlines(), key=lambda line: line.count("--set "))
    return shlex.split(line[line.index("--set ") :])


@pytest.mark.parametrize("command", ["run", "update"])
@pytest.mark.parametrize(
    "setting",
    [
        'closed="2024-01-31"',
        'banned=["Cy"]',
        'leaderboard.hidden=["Cy"]',
        'names="n.csv"',
        'aliases="al.csv"',
        'system="elo"',
    ],
)
def test_a_settings_file_does_not_drop_what_it_had(cli, write, stop, ladder, command, setting):
    write("n.csv", "player,name\nAnn,Annie\n"), write("al.csv", "alias,player\nDee,Bob\n")
    cli(*UPDATE, "--config", write("job.toml", setting))
    write("job.toml", "[decay]\nfactor = 0.9\n")
    shutil.copytree("L", "before")
    lines = stop("settings", command, *NIGHT).split("\n\n")[1]
    write("job.toml", lines + "\n[decay]\nfactor = 0.9\n")
    cli(command, *NIGHT)
    assert_same_ladder("L", "before")

    write("job.toml", "")
    cli(command, *NIGHT, *advised(stop("settings", command, *NIGHT), setting.split("=")[0]))
    cli(command, *NIGHT)
    assert tallies("L") == RECORD


def test_a_backfill_with_its_own_columns_keeps_the_rules(cli, write, stop):
    write("a.csv", GAMES), write("old.csv", "when,p,q,result\n2023-12-01,Ann,Cy,1\n")
    rules = 'system = "elo"\nrating.k = 24\nchanges = [{from="2024-02-01", rating.k=10}]'
    cli(*RUN, "--config", write("job.toml", rules))
    write("old.toml", '[log.columns]\nplayed_at = "when"\nplayer_a = "p"\nplayer_b = "q"\n')
    message = stop("settings", "update", "old.csv", "--out", "L", "--config", "old.toml")
    assert tomllib.loads(message[message.index("\n\n") : message.index("To reset")]) == tomllib.loads(rules)


def test_dropped_settings_are_named_before_the_trouble_that_they_cause(cli, write, stop):
    write("a.csv", GAMES.replace("player_a", "first"))
    cli(*RUN, "--config", write("job.toml", 'log.columns.player_a = "first"'))
    message = stop("settings", *RUN)
    assert "log.columns.player_a" in message and "there is also this" in message


@pytest.mark.parametrize("pools", [0, 1, 2, 3, 4, 300])
@pytest.mark.parametrize("header", ["player_a", "first"])
def test_any_number_of_dropped_settings_fits_and_can_be_put_back(cli, write, stop, pools, header):
    write("a.csv", GAMES.replace("player_a", header)), write("conf/al.csv", "alias,player\nDee,Eve\n")
    tables = "".join(f'pools."game {number}.x".decay.factor = 0.5\n' for number in range(pools))
    rest = f'aliases = "al.csv"\nlog.columns.player_a = "{header}"\n'
    cli(*RUN, "--config", write("conf/all.toml", rest + tables))
    shutil.copytree("L", "before"), write("job.toml", "")
    message = stop("settings", "run", *NIGHT)
    assert len(message) < 2000
    if "laddermill info" in message:
        write("job.toml", cli("info", "L").stdout.split("Settings\n")[1].split("\n\n")[0])
    else:
        write("job.toml", message.split("\n\n")[1])
    cli("run", *NIGHT)
    assert_same_ladder("L", "before")
    assert len(laddermill.info("L")["settings"].get("pools", ())) == pools


def test_all_kinds_of_settings_stop_fit_together(cli, write, stop):
    many = "".join(f"hindsight.{key} = 2\n" for key in ("initial", "deviation", "advantage", "spread"))
    held = 'closed = "2024-01-31"\nbanned = ["Cy"]\nleaderboard = {hidden = ["Ann"], tiers = {Top = 5200}}\n'
    write("a.csv", GAMES), cli(*RUN, "--config", write("job.toml", held + many))
    write(
        "job.toml",
        'system = "elo"\n' + held.replace("01-31", "01-02").replace('"Cy"', "").replace('"Ann"', ""),
    )
    message = stop("settings", "run", *NIGHT)
    assert all(words in message for words in ("drop", "old scale", "be banned", "be hidden", "reopen"))


def test_bans_add_up_and_are_lifted_only_by_name(cli, stop, ladder):
    cli(*UPDATE, "--set", "banned=Cy")
    assert '"Cy" would not be banned' in stop("settings", *UPDATE, "--set", "banned=Dee")
    cli(*UPDATE, "--set", "banned+=Dee")
    assert ranked() == {"Ann", "Bob"}
    cli(*UPDATE, "--set", "banned-=Cy")
    assert ranked() == {"Ann", "Bob", "Cy"}


@pytest.mark.parametrize("key", ["banned", "leaderboard.hidden"])
@pytest.mark.parametrize(("sign", "is_ranked"), [("+", False), ("-", True)])
def test_a_file_that_takes_a_player_off_a_list_is_answered_once(
    cli, write, stop, ladder, key, sign, is_ranked
):
    cli(*UPDATE, "--config", write("job.toml", f'{key} = ["Cy"]'))
    write("job.toml", f"{key} = []")
    option, setting = advised(stop("settings", "update", *NIGHT), re.escape(key + sign))
    cli("update", *NIGHT, option, setting.replace("PLAYER", "Cy"))
    cli("update", *NIGHT)
    assert ("Cy" in ranked()) == is_ranked


def test_a_dated_list_does_not_undo_a_ban(cli, stop, ladder):
    cli(*UPDATE, "--set", 'changes=[{from="2024-02-01", banned=["Bob"]}]')
    assert "from 2024-02-01 on" in stop("settings", *UPDATE, "--set", "banned=Cy")
    cli(*UPDATE, "--set", "banned+=Cy")
    assert ranked() == {"Ann", "Dee"}


def test_a_settings_file_does_not_move_closed_back(cli, write, stop, ladder):
    write("job.toml", 'closed = "2024-01-31"')
    cli(*UPDATE, "--set", "closed=2024-02-29")
    cli("update", *NIGHT, *advised(stop("settings", "update", *NIGHT), "closed"))
    cli("update", *NIGHT)
    assert laddermill.info("L")["settings"]["closed"] == "2024-02-29"
    cli(*UPDATE, "--set", "closed=2024-01-31")
    cli("update", *NIGHT)
    assert laddermill.info("L")["settings"]["closed"] == "2024-01-31"


@pytest.mark.parametrize("command", ["run", "update"])
@pytest.mark.parametrize("change", ["system=elo", "rating.scale=3000"])
@pytest.mark.parametrize(
    "setting",
    [
        "leaderboard.tiers = {Bronze = 0, Gold = 5200}",
        "seasons.toward = 4000",
        "bombs.opponent_rating = 2000",
        'ratings = "r.csv"',
        'pools."*".leaderboard.tiers = {Gold = 5200}',
    ],
)
def test_ratings_in_the_settings_do_not_move_to_another_scale(cli, write, stop, command, change, setting):
    write("a.csv", GAMES), write("r.csv", "player,rating\nBob,5600\n"), write("job.toml", setting)
    cli("run", *NIGHT)
    message = stop("settings", command, *NIGHT, "--set", change)
    cli(command, *NIGHT, "--set", change, *options_in(message))
    cli(command, *NIGHT)
    cli("run", "a.csv", "--out", "plain", "--set", change)
    assert_same_ladder("L", "plain")


def test_new_values_for_the_new_scale_do_not_stop(cli, write, stop, ladder):
    write("r.csv", "player,rating\nBob,5600\n")
    cli(*UPDATE, "--set", "leaderboard.tiers={Low=0, Gold=5200}", "--set", "ratings=r.csv")
    elo = *UPDATE, "--system", "elo"
    assert "tiers" in stop("settings", *elo, "--set", "leaderboard.tiers={Queen=1600}")
    assert '"ratings"' in stop("settings", *elo, "--set", "leaderboard.tiers.Gold=1600")
    write("r.csv", "player,rating\nBob,1700\n")
    cli(*elo, "--set", "leaderboard.tiers.Gold=1600")
    assert [row["tier"] for row in cli.json("leaderboard", "L")] == ["Gold", "Low", "Low", "Low"]
    stop("settings", *UPDATE, "--system", "glicko")
    cli(*UPDATE, "--system", "glicko", "--accept", "settings")
    cli(*UPDATE)


def test_one_tier_that_is_left_on_the_old_scale_stops(cli, stop, ladder):
    cli(*UPDATE, "--set", "leaderboard.tiers={Silver=4800, Gold=5200}")
    elo = *UPDATE, "--system", "elo", "--set", "leaderboard.tiers.Gold=1600"
    assert "tiers" in stop("settings", *elo)
    cli(*elo, "--set", "leaderboard.tiers.Silver=1400")
    assert {row["tier"] for row in cli.json("leaderboard", "L")} == {"Silver"}
    assert 'has no setting "rating.scale"' in cli.error(*UPDATE, "--set", "rating.scale=100", status=2)


def test_a_dated_value_does_not_move_to_another_scale(cli, stop, ladder):
    cli(*UPDATE, "--set", 'changes=[{from="2024-02-01", leaderboard.tiers.Gold=5200}]')
    assert "from 2024-02-01" in stop("settings", *UPDATE, "--system", "elo")
    cli(*UPDATE, "--system", "elo", "--set", 'changes=[{from="2024-02-01", leaderboard.tiers.Gold=1500}]')
    assert [row["tier"] for row in cli.json("leaderboard", "L")] == ["Gold", "Gold", None, None]


def test_the_dated_form_of_many_settings_fits(cli, write):
    rows = (f"2024-0{month}-05,Ann{month},Bob{month},1,g{n}\n" for month in (1, 2) for n in range(30))
    write("a.csv", HEADER.strip() + ",pool\n" + "".join(rows))
    cli(*RUN, "--system", "elo", "--set", "closed=2024-01-31")
    message = cli.error(*UPDATE, *(f"--set=pools.g{n}.rating.k=10" for n in range(30)), status=2)
    assert len(message.splitlines()) <= 20
    cli(*UPDATE, *options_in(message))
    assert {(row["player"], row["rating"]) for row in cli.json("leaderboard", "L") if row["wins"]} == {
        ("Ann1", 1516),
        ("Ann2", 1505),
    }


def test_a_ban_by_a_moderator_ends_after_closed_days_as_advised(cli, write, ladder):
    cli(*UPDATE, "--set", "banned+=Cy"), cli(*UPDATE, "--set", "closed=2024-01-31")
    message = cli.error(*UPDATE, "--set", "banned-=Cy", status=2)
    write("job.toml", message.split("\n\n")[1])
    cli("update", *NIGHT, *advised(message, "banned"), *re.search(r"--accept \w+", message)[0].split())
    cli("update", *NIGHT)
    assert tallies("L")["Cy"] == (1, 0, 0)


def test_no_dated_list_is_advised_for_unhiding(cli, ladder):
    cli(*UPDATE, "--set", "leaderboard.hidden+=Cy"), cli(*UPDATE, "--set", "closed=2024-01-31")
    message = cli.error(*UPDATE, "--set", "leaderboard.hidden-=Cy", status=2)
    cli(*UPDATE, "--set", "leaderboard.hidden-=Cy", *advised(message, "closed"))
    assert "Cy" in ranked()


def test_a_corrected_formula_is_replayed_and_is_no_damage(cli, stop, ladder):
    with mock.patch("laddermill.replay.schedule.revisions_of", lambda settings: {"portal-glicko": 0}):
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
