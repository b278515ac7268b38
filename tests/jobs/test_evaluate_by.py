"""`evaluate --by`: scores against expected scores, for each value of a log's headers."""

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.base.errors import DataError, LaddermillWarning, UsageError
from support import working_with

FIGURES = ["matches", "score", "expected", "surprise", "surprise_error"]
# Nobody has played before, so every expected score is a half.
FIRST_GAMES = """played_at,player_a,player_b,result,disconnected,map,score_limit,expected
2025-01-01,a,b,1,,Dust,10,x
2025-01-02,c,d,1,, Dust ,9,x
2025-01-03,e,f,0,,Dust,9,x
2025-01-04,g,h,0.5,,,10,x
2025-01-05,i,j,1,j,Dust,9,x
2025-01-06,k,l,,,Nuke,9,x
"""


def game(seed, count=12_000, values=400, map_bias=0.0, weapon_bonus=0.0):
    """Three against three, wide and long. Map 0 may favour red, and weapon 0 whoever has it."""
    random = np.random.default_rng(seed)
    skill = random.normal(0, 0.4, 200)
    players = random.random((count, 200)).argsort(axis=1)[:, :6]
    maps, weapons = random.integers(values, size=count), random.integers(values, size=(count, 6))
    strength = skill[players] + weapon_bonus * (weapons == 0)
    lead = strength[:, :3].sum(axis=1) - strength[:, 3:].sum(axis=1) + map_bias * (maps == 0)
    red_wins = (lead + random.logistic(size=count) > 0).astype(int)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count), "min")
    wide = pd.DataFrame({"match_id": np.arange(count), "played_at": times, "map": maps})
    long = wide.loc[wide.index.repeat(6)].assign(
        player=players.ravel(),
        team=np.tile(np.repeat(["red", "blue"], 3), count),
        place=np.repeat(np.column_stack([2 - red_wins, 1 + red_wins]), 3),
        weapon=weapons.ravel(),
    )
    seats = {f"{'ab'[seat // 3]}{seat % 3}": players[:, seat] for seat in range(6)}
    return wide.assign(**seats, result=red_wins), long.reset_index(drop=True)


def by(log, headers, **options):
    sides = {f"player_{side}": [f"{side}{seat}" for seat in range(3)] for side in "ab"}
    columns = sides if "a0" in log else None
    return laddermill.evaluate(log, by=headers, systems="trueskill", columns=columns, **options)


def errors_away(table, headers):
    table = table.set_index(headers)
    return table.surprise / table.surprise_error


def test_a_biased_map_and_a_strong_weapon_are_found():
    wide, long = game(1, count=6000, values=8, map_bias=0.7, weapon_bonus=0.5)
    maps, weapons = errors_away(by(wide, "map"), "map"), errors_away(by(long, "weapon"), "weapon")
    assert maps[0] > 5 and maps.drop(0).abs().max() < 3
    assert weapons[0] > 5 and weapons.drop(0).max() < 2
    sides = errors_away(by(long, ["map", "team"]), ["map", "team"])
    assert sides[0, "red"] == pytest.approx(maps[0]) == -sides[0, "blue"]


def test_in_a_fair_game_about_one_value_in_twenty_is_beyond_two_errors():
    wide, long = game(2, values=800)
    # Teammates all share a map and a team, and seldom a weapon. A map has only 15 matches.
    for log, headers in ((wide, ["map"]), (long, ["map", "team"]), (long, ["weapon"])):
        away = errors_away(by(log, headers), headers)
        assert len(away) >= 800 and 0.025 < (away.abs() > 2).mean() < 0.06


def test_the_figures_are_those_of_annotate_however_the_rows_lie():
    log = game(3, count=60, values=3)[1].sample(frac=1, random_state=0)
    rows = laddermill.annotate(log, system="trueskill").assign(score=2 - log.place)
    rows["surprise"] = rows.score - rows.expected
    of_matches, groups = rows.groupby(["weapon", "match_id"]).surprise.sum(), rows.groupby("weapon")
    with working_with():
        found = by(log, "weapon").set_index("weapon")
    assert list(found) == FIGURES and found.matches.tolist() == groups.match_id.nunique().tolist()
    assert np.allclose(found[FIGURES[1:4]], groups[FIGURES[1:4]].mean())
    assert np.allclose(found.surprise_error, np.sqrt((of_matches**2).groupby("weapon").sum()) / groups.size())


def test_two_sides_with_one_value_cancel():
    with pytest.warns(LaddermillWarning, match="wins and losses cancel"):
        found = by(game(4, count=50, values=2)[1], "map")
    assert found.matches.sum() == 50 and not found.surprise.any() and not found.surprise_error.any()


def test_blanks_numbers_and_matches_that_are_not_rated(cli, write):
    log = write("log.csv", FIRST_GAMES)
    dust, blank = cli.json("evaluate", log, "--by", "map")
    assert list(dust.values()) == pytest.approx(["Dust", 3, 2 / 3, 0.5, 1 / 6, 0.75**0.5 / 3])
    assert list(blank.values()) == [None, 1, 0.5, 0.5, 0, 0]
    assert [row["score_limit"] for row in cli.json("evaluate", log, "--by", "score_limit")] == ["9", "10"]
    days = cli.json(
        "evaluate", log, "--by", "played_at", "--test-from", "2025-01-02", "--until", "2025-01-03"
    )
    assert [row["played_at"] for row in days] == ["2025-01-02", "2025-01-03"]
    assert list(cli.json("evaluate", log, "--by", "expected")[0]) == ["expected_given", *FIGURES]


def test_values_of_any_type():
    log = pd.DataFrame({"player_a": list("abc"), "player_b": list("def"), "result": [1, 0, 1]}).assign(
        played_at=pd.to_datetime(["2025-01-01", "2025-01-01", "2025-01-02"]),
        ping=[1.5, np.nan, 1.5],
        mods=[["x"], ["x"], []],
        nothing=None,
        kind=pd.Categorical(["u", "v", "v"]),
    )
    wanted = {"played_at": [2, 1], "ping": [2, 1], "mods": [2, 1], "nothing": [3], "kind": [1, 2]}
    for header, matches in wanted.items():
        found = laddermill.evaluate(log, by=header)
        assert found.matches.tolist() == matches and laddermill.plot(found)


def test_a_file_that_lacks_the_header_is_blank(write):
    other = write("more.csv", "played_at,player_a,player_b,result\n2025-02-01,m,n,1\n")
    with pytest.warns(LaddermillWarning, match="more.csv.*count as blank"):
        found = laddermill.evaluate([write("log.csv", FIRST_GAMES), other], by="map")
    assert found.matches.tolist() == [3, 2] and found.score[1] == 0.75


def test_a_field_counts_the_share_beaten_among_those_who_were_rated():
    race = {"player": list("abcd"), "place": [1, 2, 3, 4], "disconnected": [0, 0, 0, 1]}
    log = pd.DataFrame(race).assign(match_id=1, played_at="2025-01-01")
    found = laddermill.evaluate(log, by="player", overrides={"unfinished": "finishers"})
    assert found.score.tolist() == [1, 0.5, 0] and np.allclose(found.expected, 0.5)


@pytest.mark.parametrize("system", ["elo", "kalman"])
def test_a_match_counts_once_in_its_own_pool(write, system):
    log = write("log.csv", FIRST_GAMES.replace(",,10,", ",Nuke,10,"))
    config = {"system": system, "unfinished": "void", "pools": {"all": {"includes": "*"}}}
    options = {"config": config, "columns": {"pool": "map"}}
    for pool, matches in ((None, [3, 1]), ("all", [3, 1]), ("Nuke", [1])):
        assert laddermill.evaluate(log, by="map", pool=pool, **options).matches.tolist() == matches


def test_a_log_of_winners_and_losers_gets_a_warning(write):
    log = write("log.csv", "date,winner,loser,surface\n2025-01-01,a,b,clay\n")
    with pytest.warns(LaddermillWarning, match="winner first"):
        laddermill.evaluate(log, by="surface")
    with pytest.warns(LaddermillWarning, match="winner first"):
        by(game(5, count=30)[0].assign(result=1), "map")


def test_what_is_refused(write):
    log = write("log.csv", FIRST_GAMES)
    for options, message in (
        ({"by": "mpa"}, 'header "mpa". The nearest are "map"'),
        ({"by": "map", "systems": ["elo", "glicko"]}, "one system"),
        ({"by": "map", "calibration": True}, "one system"),
        ({"until": "2025-01-01"}, "goes with --by"),
    ):
        with pytest.raises(UsageError, match=message):
            laddermill.evaluate(log, **options)
    with pytest.raises(DataError, match="No match is rated"):
        laddermill.evaluate(log, by="map", test_from="2025-01-03", until="2025-01-02")


def test_users_text_stays_text(cli, write, tmp_path):
    log = write("log.csv", FIRST_GAMES.replace("Dust", "$\\x$<b>\x1b[2J").replace("map", ">Score"))
    shown = cli("evaluate", log, "--by", ">Score", "--by", "played_at", "--plot", "by.svg").stdout
    assert '\n">Score"' in shown and "$\\x$<b>\\x1b[2J" in shown and "(blank)" in shown
    assert "$\\x$&lt;b&gt;\\x1b[2J" in (tmp_path / "by.svg").read_text()


def test_the_terminal_shows_few_of_many_values(cli):
    game(6, count=300)[1].to_csv("log.csv", index=False)
    lines = cli("evaluate", "log.csv", "--by", "weapon", "--system", "trueskill").stdout.splitlines()
    assert len(lines) == 44 and "--to" in lines[-1]


def test_the_home_advantage_of_the_internationals(shared):
    found = laddermill.evaluate(shared / "real/internationals/results.csv", by="neutral")
    home, neutral = found.itertuples()
    assert (home.neutral, found.matches.sum()) == ("FALSE", 49_520)
    assert home.surprise > 20 * home.surprise_error and home.surprise > neutral.surprise + 0.05


def test_call_of_duty_by_weapon_and_by_map(shared):
    log = pd.read_parquet(shared / "real/cwl/games.parquet")
    assert len(laddermill.evaluate(log, by="weapon")) == log.weapon.nunique(dropna=False)
    with pytest.warns(LaddermillWarning, match="cancel"):
        assert laddermill.evaluate(log, by="map").matches.sum() == log.match_id.nunique()
