"""`forecast`: against `predict`, against sums done by hand, and against seasons that were played."""

import itertools
import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import laddermill
from laddermill.rating.systems import SYSTEMS
from support import ROOT

NAMES = ["Ann", "Bob", "Cy", "Di", "Ed", "Flo"]


def league_log(rounds=4, seed=0):
    chance, rows = np.random.default_rng(seed), []
    for number, (a, b) in enumerate(list(itertools.permutations(range(6), 2)) * rounds):
        lead = (b - a) * 0.4 + chance.logistic()
        result = 0.5 if abs(lead) < 0.5 else float(lead > 0)
        rows.append((pd.Timestamp("2024-01-01") + pd.Timedelta(days=number), NAMES[a], NAMES[b], result))
    return pd.DataFrame(rows, columns=["played_at", "player_a", "player_b", "result"])


def fixtures(*pairs):
    return pd.DataFrame(pairs, columns=["player_a", "player_b"])


@pytest.mark.parametrize("system", SYSTEMS)
def test_one_match_agrees_with_predict(system):
    ladder = laddermill.rate(league_log(1), system=system)
    odds = ladder.predict("Bob", "Ed").iloc[0]
    asked = {"runs": 100_000, "places": 1}
    league = ladder.forecast(fixtures=fixtures(("Bob", "Ed")), **asked).set_index("player")
    assert league.expected_points.Bob == pytest.approx(3 * odds.p_a + odds.p_draw, abs=0.02)
    assert league.p_first.Bob == pytest.approx(odds.expected, abs=0.006)
    final = ladder.forecast(bracket=["Bob", "Ed"], **asked).set_index("player")
    assert final.p_first.Bob == pytest.approx(odds.p_a / (odds.p_a + odds.p_b), abs=0.006)
    race = ladder.forecast(field=["Bob", "Ed"], **asked).set_index("player")
    assert race.p_first.Bob == pytest.approx(odds.expected, abs=0.015)


def test_an_uncertain_rating_counts_in_all_of_a_players_matches(write):
    """Ann is ahead by 200 ± 212 points, so no number of matches makes her much likelier than 83%."""
    table = write("r.csv", "player,rating,deviation\nAnn,1700,150\nBob,1500,150\n")
    log = league_log()[:1].assign(w=0.0)
    config = {"system": "glicko", "ratings": table, "log": {"columns": {"weight": "w"}}}
    found = laddermill.rate(log, config=config).forecast(
        fixtures=fixtures(*[("Ann", "Bob")] * 501), runs=4000
    )
    assert found.p_first[0] == pytest.approx(norm.cdf(200 / math.hypot(150, 150)), abs=0.025)


def test_elo_takes_its_uncertainty_from_its_errors():
    """Among equals, Elo's ratings wander by about sqrt(k × 400 / ln 10 / 2) points, all of it error."""
    chance = np.random.default_rng(0)
    log = pd.concat([league_log(1)] * 700, ignore_index=True).assign(played_at="2024-01-01")
    log["result"] = chance.integers(0, 2, len(log))
    ladder = laddermill.rate(log, system="elo")
    board = ladder.leaderboard()
    first, last = board.iloc[0], board.iloc[-1]
    found = ladder.forecast(fixtures=fixtures(*[(first.player, last.player)] * 2001), runs=2000)
    error = math.sqrt(2) * math.sqrt(32 * 400 / math.log(10) / 2)
    assert found.p_first[0] == pytest.approx(norm.cdf((first.rating - last.rating) / error), abs=0.04)


def test_a_league_adds_the_points_so_far_and_has_those_with_no_match_left():
    log = pd.concat(
        [league_log(), fixtures(("X", "Y")).assign(played_at=pd.Timestamp("2024-04-20"), result=1.0)]
    )
    asked = {"fixtures": fixtures(("Ann", "Bob"), ("Bob", "Cy")), "since": "2024-04-01", "points": "2,1,-0.5"}
    ladder = laddermill.rate(log, system="glicko")
    found = ladder.forecast(**asked).set_index("player")
    since, worth = log[log.played_at >= "2024-04-01"], {1: 2, 0.5: 1, 0: -0.5}
    scores = pd.concat([since.set_index("player_a").result, 1 - since.set_index("player_b").result])
    assert dict(found.points) == dict(scores.map(worth).groupby(level=0).sum()[NAMES])
    assert found.expected_points.Flo == found.points.Flo
    assert list(found[["p_first", "p_top", "expected_place"]].sum()) == pytest.approx([1, 4, 21])
    assert ladder.forecast(**asked).set_index("player").equals(found)
    assert not ladder.forecast(**asked, seed=1).set_index("player").equals(found)


def test_wins_from_a_ratings_file_give_no_points(write):
    table = write("r.csv", "player,rating,games,wins,at\nAnn,1500,100,90,2024-01-10\n")
    log = league_log(1).assign(result=1)
    ladder = laddermill.rate(log, config={"system": "elo", "ratings": table})
    found = ladder.forecast(fixtures=fixtures(("Ann", "Bob")), since="2024-01-01", runs=1)
    assert list(found.points) == [15] * 6


def test_nobody_wins_points_against_their_own_alias(write):
    ladder = laddermill.rate(league_log(1), config={"aliases": write("a.csv", "alias,player\nRob,Bob\n")})
    with pytest.raises(laddermill.DataError, match='"Bob" twice'):
        ladder.forecast(fixtures=fixtures(("Ann", "Bob"), ("Rob", "Bob")))


def test_a_column_of_a_frame_is_a_list_of_names():
    ladder = laddermill.rate(league_log(1))
    assert ladder.forecast(field=pd.Series(NAMES), runs=9).equals(ladder.forecast(field=NAMES, runs=9))


def test_fixtures_of_the_past_get_a_warning():
    log = league_log(1)
    ladder = laddermill.rate(log.assign(played_at=log.played_at - pd.Timedelta(days=1)))
    with pytest.warns(UserWarning, match="plays 10 fixtures dated before 2024-01-11"):
        ladder.forecast(fixtures=log.drop(columns="result"), as_of="2024-01-11", runs=1)


@pytest.mark.filterwarnings("ignore:The forecast plays")
@pytest.mark.parametrize("first", [0, 8, 10])
def test_a_fixture_that_was_played_does_not_count_twice(first):
    log, asked = league_log(1), {"as_of": "2024-01-11", "since": "2024-01-01", "runs": 50}
    ladder = laddermill.rate(log)
    assert ladder.forecast(fixtures=log[first:], **asked).equals(ladder.forecast(fixtures=log[11:], **asked))
    with pytest.raises(laddermill.DataError, match="no match left to play"):
        ladder.forecast(fixtures=log[:11], **asked)


@pytest.mark.filterwarnings("ignore:The forecast plays")
@pytest.mark.parametrize(
    ("played", "listed"),
    [("", ["", ""]), (" 13:00", [" 19:00"]), (" 13:00", [" 13:00", " 19:00"]), ("", [" 13:00", " 19:00"])],
)
def test_the_second_match_of_a_day_is_still_played(played, listed):
    first = fixtures(("Ann", "Bob")).assign(played_at=f"2024-01-05{played}", result=1)
    both = fixtures(*[("Ann", "Bob")] * len(listed)).assign(played_at=[f"2024-01-05{own}" for own in listed])
    found = laddermill.rate(first).forecast(fixtures=both, points=(1, 0.5, 0), runs=10)
    assert found.expected_points.sum() == pytest.approx(1)


@pytest.mark.filterwarnings("ignore:The forecast plays")
def test_the_played_matches_of_a_banned_player_are_left_out_too():
    log = league_log(1)
    ladder = laddermill.rate(log[:20], config={"banned": ["Ann"]})
    found = ladder.forecast(fixtures=log, points=(1, 0.5, 0), runs=10)
    assert found.expected_points.sum() == pytest.approx(10)


def test_the_same_players_in_other_teams_are_another_match():
    log = fixtures(("Ann+Bob", "Cy+Di"), ("Ann+Cy", "Bob+Di")).assign(played_at="2024-01-05")
    ladder = laddermill.rate(log[:1].assign(result=1), config={"log": {"team_separator": "+"}})
    found = ladder.forecast(fixtures=log[1:], points=(1, 0.5, 0), runs=10)
    assert found.expected_points.sum() == pytest.approx(2)


def test_a_past_row_of_the_log_that_the_ladder_lacks_is_refused():
    log = league_log(1)
    with pytest.raises(laddermill.DataError, match='lacks: "Ann", "Cy" on 2024-01-02'):
        laddermill.rate(log[:20].drop(index=1)).forecast(fixtures=log)


@pytest.mark.parametrize("row", [0, 2])
def test_a_fixture_with_no_players_is_a_bad_row(write, row):
    rows = ["2024-03-01,Ann,Bob\n"] * 2
    rows.insert(row, "2024-03-01,,\n")
    with pytest.raises(laddermill.DataError, match=f"line {row + 2}"):
        laddermill.rate(league_log(1)).predict_fixtures(write("f.csv", "date,home,away\n" + "".join(rows)))


def test_a_bracket_with_a_bye_is_worked_out_by_hand(write):
    table = write("r.csv", "player,rating,deviation\nAnn,1700,0.01\nBob,1500,0.01\nCy,1600,0.01\n")
    log = league_log()[:2].assign(w=0.0)
    config = {"system": "glicko", "rating": {"variance_per_day": 0}, "ratings": table}
    ladder = laddermill.rate(log.assign(result=1), config=config | {"log": {"columns": {"weight": "w"}}})
    found = ladder.forecast(bracket=["Ann", "bye", "Bob", "Cy"], runs=100_000, places=2).set_index("player")

    def beats(lead):
        return 1 / (1 + 10 ** (-lead / 400))

    ann = beats(-100) * beats(200) + beats(100) * beats(100)
    assert (found.p_first.Ann, found.expected_wins.Ann) == pytest.approx((ann, ann), abs=0.005)
    assert list(found.p_top[["Ann", "Bob", "Cy"]]) == pytest.approx([1, beats(-100), beats(100)], abs=0.005)
    assert found.expected_wins.sum() == pytest.approx(2)


def test_a_newcomer_to_a_linked_pool_starts_from_their_level():
    log = league_log().assign(
        pool=lambda own: np.where((own.player_a == "Ann") | (own.player_b == "Ann"), "clay", "grass")
    )
    ladder = laddermill.rate(log, config={"system": "kalman", "pools": {"overall": {"includes": "*"}}})
    assert ladder.forecast(field=["Ann", "Flo"], pool="grass").p_first[0] > 0.7
    both = fixtures(("Ann", "Bob"), ("Bob", "Cy")).assign(pool=["clay", "grass"])
    assert len(ladder.forecast(fixtures=both, pool="overall")) == 3
    assert len(ladder.forecast(fixtures=both, pool="grass")) == 2
    with pytest.raises(laddermill.DataError, match="a league has one"):
        ladder.forecast(fixtures=both)
    with pytest.raises(laddermill.UsageError, match="Choose one with --pool"):
        ladder.forecast(field=["Bob", "Cy"])


@pytest.mark.parametrize(
    ("options", "text", "cause"),
    [
        ("--bracket", "player\nAnn\nBob\nCy\nAnn\n", 'line 5: "Ann" is on line 2 too'),
        ("--bracket", "player\nAnn\nBob\nCy\n", "Fill it up to 4"),
        ("--bracket", "player\nAnn\nBYE\n", "two players or more"),
        ("--field", "player\n", "two players or more"),
        ("--field", "driver\nAnn\nBob\n", 'needs one column "player"'),
        (
            "--field",
            "player\nAnn\nBobb\n",
            'line 3: there is no player "Bobb" in this pool. The nearest: "Bob"',
        ),
        ("--fixtures", "player_a,player_b\nAnn,Zed\n", 'line 2: there is no player "Zed"'),
        ("--points 3,1 --fixtures", "player_a,player_b\nAnn,Bob\n", "as in 3,1,0"),
        ("--from 2030-01-01 --fixtures", "player_a,player_b\nAnn,Bob\n", "Give an earlier day"),
        ("--from 2024-01-01 --field", "player\nAnn\nBob\n", "go with --fixtures"),
        ("--runs 0 --field", "player\nAnn\nBob\n", "1 or more"),
        ("--runs 9000000000 --field", "player\nAnn\nBob\n", "a limit of 1,000,000,000 runs"),
        ("--to next.csv --field", "player\nAnn\nBob\n", "next.csv"),
        ("--bracket next.csv --field", "player\nAnn\nBob\n", "Give one of"),
    ],
)
def test_bad_input_is_named(cli, write, options, text, cause):
    laddermill.run(league_log(1), "out")
    arguments = "forecast", "out", *options.split(), write("next.csv", text)
    is_usage = any(
        word in cause for word in ("3,1,0", "earlier", "go with", "1 or", "limit", "next.csv", "one of")
    )
    assert cause in cli.error(*arguments, status=2 if is_usage else 1)


def test_the_command_prints_and_plots_and_can_accept_a_newcomer(cli, write):
    laddermill.run(league_log(), "out")
    field = write("field.csv", "player\n" + "\n".join([*NAMES, "$Zed$"]))
    lines = cli(
        "forecast", "out", "--field", field, "--accept", "names", "--plot", "odds.svg"
    ).stdout.splitlines()
    assert lines[1].split() == ["Player", "Expected", "place", "First", "Top", "4"] and len(lines) == 9
    assert "is the favourite" in (drawn := Path("odds.svg").read_text()) and "$Zed$" in drawn


def test_past_seasons_and_races_are_forecast_better_than_by_independent_matches(shared):
    backtest = runpy.run_path(str(ROOT / "benchmarks/forecasts.py"))
    seasons = backtest["nfl"](shared / "real/nfl", range(1970, 2021))
    for rows in (seasons, backtest["formula1"](shared / "real/formula1", 40)):
        ours, plain = (
            sum(backtest["log_loss"](rows, whose, column) for column in ("p_first", "p_top"))
            for whose in ("ours", "plain")
        )
        assert ours < plain
    bands = backtest["calibration"](seasons, "ours")
    errors = np.sqrt(bands.predicted * (1 - bands.predicted) / bands.players)
    assert ((bands.observed - bands.predicted).abs() < 3 * errors).all()
