"""What the reference leaves out of `trueskill` and `kalman`."""

import math

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import START, board, random_matches, wide_frame

SIX_AGAINST_FIVE = pd.DataFrame(
    {
        "match_id": 1,
        "played_at": START,
        "player": list("abcdefghijk"),
        "team": [1] * 6 + [2] * 5,
        "rank": [1] * 6 + [2] * 5,
    }
)


@pytest.mark.parametrize(("system", "players"), [("openskill", 2), ("trueskill", 11)])
def test_averaged_teams_of_newcomers_are_even(system, players):
    def expected(average):
        config = {"system": system, "rating": {"average_teams": average}}
        return laddermill.rate(SIX_AGAINST_FIVE, config=config).history("a").expected[0]

    spread = math.sqrt(players * (25 / 6) ** 2 + 11 * (25 / 3) ** 2)
    assert expected(False) == pytest.approx(0.5 + math.erf(25 / spread / math.sqrt(2)) / 2)
    assert expected(True) == pytest.approx(0.5)


@pytest.mark.parametrize("factor", [0.01, 1000])
def test_kalman_does_not_mind_what_the_scores_count(factor):
    log = wide_frame(random_matches(2, 200, wide=True))
    scaled = board(log.assign(score_a=log.score_a * factor, score_b=log.score_b * factor), system="kalman")
    assert scaled.rating.tolist() == pytest.approx(board(log, system="kalman").rating.tolist())
    assert scaled.volatility.isna().all()


def test_kalman_predicts_best_where_margins_tell_of_strength():
    chance = np.random.default_rng(0)
    strength, a = chance.normal(0, 8, 200), chance.integers(0, 200, 4000)
    b = (a + chance.integers(1, 200, 4000)) % 200
    log = pd.DataFrame(
        {
            "played_at": pd.date_range(START, periods=4000, freq="h"),
            "player_a": a,
            "player_b": b,
            "score_a": np.round(80 + strength[a] - strength[b] + chance.normal(0, 12, 4000)),
            "score_b": 80,
        }
    )
    scores = laddermill.evaluate(log, systems=["glicko2", "kalman"]).set_index("system")
    assert scores.behind["kalman"] == 0 and scores.behind["glicko2"] > scores.behind_error["glicko2"] > 0


@pytest.mark.parametrize("at", [0, 1, 12])
@pytest.mark.parametrize("loser", ["Bob", "a newcomer"])
def test_a_rout_of_almost_no_weight_leaves_kalmans_unit_alone(at, loser):
    games = [("Ann", "Bob", 1, 1), ("Ann", "Bob", 2, 1), ("Cy", "Ann", 0, 1), ("Bob", "Cy", 3, 1)] * 5

    def ratings(weight):
        rows = [(*game, 1.0) for game in games]
        rows.insert(at, ("Ann", loser, 50, 0, weight))
        log = pd.DataFrame(rows, columns=["player_a", "player_b", "score_a", "score_b", "w"])
        log["played_at"] = pd.date_range(START, periods=len(log))
        return board(log, config={"system": "kalman", "log": {"columns": {"weight": "w"}}}).rating.to_dict()

    assert ratings(1e-6) == pytest.approx(ratings(0), abs=1)
