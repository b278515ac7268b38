"""kalman in large fields, against all pairs counted plainly, and against published figures."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from scipy.stats import kendalltau, rankdata

import laddermill

Q = math.log(10) / 400
KALMAN = {"system": "kalman"}


def contests(seed, entrants=400, count=6, team_size=1):
    """Points are coarse, so many tie. Some entrants of each contest are new."""
    chance, parts = np.random.default_rng(seed), []
    skill = chance.normal(0, 300, 3 * entrants)
    for number in range(count):
        players = chance.choice(entrants + 2 * entrants * number // count, entrants, replace=False)
        team = np.arange(entrants) // team_size
        points = (np.bincount(team, skill[players] + chance.normal(0, 150, entrants)) // 40)[team]
        when = pd.Timestamp("2024-01-01") + pd.Timedelta(days=9 * number)
        columns = {"match_id": number, "played_at": when, "player": players, "team": team}
        parts.append(pd.DataFrame(columns | {"rank": rankdata(-points, "min")}))
    return pd.concat(parts, ignore_index=True)


def last_contest(log, config=KALMAN):
    """The last contest's rows, with the means of their sides."""
    history = laddermill.rate(log, config=config).history()
    rows = history[history.match_id == str(log.match_id.max())].assign(
        variance=lambda own: own.deviation_before**2
    )
    sides = rows.groupby("side").agg(
        m=("rating_before", "mean"), v=("variance", "mean"), place=("place", "min")
    )
    return rows, sides


def chances_of(sides):
    m, v = sides.m.to_numpy(), sides.v.to_numpy()
    return expit(Q * np.subtract.outer(m, m) / np.sqrt(1 + 3 * Q**2 / math.pi**2 * np.add.outer(v, v)))


@pytest.mark.parametrize("team_size", [1, 4])
def test_performances_and_expected_scores_are_those_of_all_pairs(team_size):
    rows, sides = last_contest(contests(0, team_size=team_size))
    n, spread = len(sides), np.sqrt(sides.v + 160**2)
    shares = 1 - (rankdata(sides.place) - 0.5) / n
    performances = [
        brentq(lambda x, q=q: expit(1.702 * (x - sides.m) / spread).mean() - q, 0, 4000) for q in shares
    ]
    assert list(rows.performance) == pytest.approx(np.take(performances, rows.side - 1), abs=5)
    expected = (chances_of(sides).sum(axis=1) - 0.5) / (n - 1)
    assert list(rows.expected) == pytest.approx(expected[rows.side - 1], abs=1e-3)
    assert list(rows.score) == pytest.approx((n - rankdata(sides.place))[rows.side - 1] / (n - 1), abs=1e-12)


def test_a_sample_of_pairs_scores_as_all_pairs_do():
    log = contests(1, entrants=1500)
    _, sides = last_contest(log)
    scores = (1 - np.sign(np.subtract.outer(sides.place.to_numpy(), sides.place.to_numpy()))) / 2
    losses = -2 * (scores * np.log(chances_of(sides)))[~np.eye(len(sides), dtype=bool)]
    found = laddermill.evaluate(log, systems=["kalman"], test_from=log.played_at.max().date())
    assert found.log_loss[0] == pytest.approx(losses.mean(), abs=0.015)


@pytest.mark.parametrize("team_size", [1, 3])
@pytest.mark.parametrize("entrants", [24, 48, 300])
def test_the_order_of_rows_changes_no_rating_and_no_score(entrants, team_size):
    log = contests(2, entrants, team_size=team_size)
    shuffled = log.sample(frac=1, random_state=0).sort_values("match_id", kind="stable")
    boards = (laddermill.rate(own, config=KALMAN).leaderboard() for own in (log, shuffled))
    pd.testing.assert_frame_equal(*boards, check_exact=True)
    first, second = (laddermill.evaluate(own, systems=["kalman"]).log_loss[0] for own in (log, shuffled))
    assert first == pytest.approx(second, abs=1e-3 if team_size > 1 else 1e-12)


def test_leavers_and_a_weight_of_0_leave_a_large_field_as_if_they_were_not_there():
    log = contests(3).assign(disconnected=lambda own: own.index % 7 == 0, w=1.0)
    friendly = log[log.match_id == 2].assign(match_id=99, w=0.0, disconnected=False)
    config = KALMAN | {"unfinished": "finishers", "log": {"columns": {"weight": "w"}}}
    config["rating"] = {"field_variance": 0, "variance_per_day": 0}
    found, expected = (
        laddermill.rate(own, config=config).leaderboard().set_index("player").rating
        for own in (pd.concat([log, friendly]), log[~log.disconnected])
    )
    assert dict(found[expected.index]) == pytest.approx(dict(expected), abs=1e-9)


def test_a_contest_in_a_linked_pool_moves_the_level_by_its_share_of_the_variance():
    log = contests(4, count=1).assign(pool="sprint")
    alone = laddermill.rate(
        log, config=KALMAN | {"rating": {"max_deviation": math.hypot(200, 75)}}
    ).leaderboard()
    linked = laddermill.rate(log, config=KALMAN | {"pools": {"overall": {"includes": "*"}}})
    own, overall = (linked.leaderboard(pool=pool).rating for pool in ("sprint", "overall"))
    assert list(own) == pytest.approx(list(alone.rating), abs=1e-9)
    assert list(overall - 1500) == pytest.approx(list((own - 1500) * 200**2 / (200**2 + 75**2)), abs=1e-9)


def test_two_huge_sides_of_equals_move_as_a_duel_does():
    def change(size):
        team = np.arange(2 * size) % 2
        log = pd.DataFrame(
            {"match_id": 1, "played_at": "2024-01-01", "player": range(2 * size), "team": team}
        )
        return laddermill.rate(log.assign(rank=team + 1), config=KALMAN).leaderboard().rating.iloc[[0, -1]]

    assert list(change(20_000)) == pytest.approx(list(change(1)), abs=1e-6)


def share_of_pairs_right(rows):
    """A tie in places counts as right, and a tie in ratings as wrong unless the places tie too."""
    ratings, places = rows.rating_before.to_numpy(), rows["rank"].to_numpy()

    def tied(*columns):
        sizes = np.unique(np.column_stack(columns), axis=0, return_counts=True)[1]
        return (sizes * (sizes - 1)).sum() / 2

    pairs, in_places, in_ratings = len(rows) * (len(rows) - 1) / 2, tied(places), tied(ratings)
    if pairs in (in_places, in_ratings):
        return in_places / pairs
    lead = kendalltau(ratings, -places).statistic * math.sqrt((pairs - in_places) * (pairs - in_ratings))
    untied = pairs - in_places - in_ratings + tied(ratings, places)
    return ((untied + lead) / 2 + in_places) / pairs


def test_the_defaults_order_codeforces_as_well_as_elo_mmr(shared):
    rows = laddermill.annotate(shared / "real/codeforces/contests.parquet", config=KALMAN)
    rows = rows.sort_values(["played_at", "match_id"], kind="stable")
    rows = rows[(rows.groupby("player").cumcount() >= 5) & (pd.factorize(rows.match_id)[0] >= 107)]
    shares = [(share_of_pairs_right(own), len(own)) for _, own in rows.groupby("match_id") if len(own) > 1]
    values, weights = zip(*shares, strict=True)
    assert np.average(values, weights=weights) > 0.785


@pytest.mark.parametrize("unfinished", ["finishers", "result"])
def test_no_system_predicts_formula_one_better(shared, unfinished):
    scores = laddermill.evaluate(shared / "real/formula1/races.csv", config={"unfinished": unfinished})
    assert scores.system[scores.log_loss.idxmin()] == "kalman"


def test_a_newcomer_is_not_pulled_to_opponents_who_hardly_took_part():
    rows = [(1, "2024-01-01", name, rank, 1e-30 if rank > 1 else 1) for rank, name in enumerate("abc", 1)]
    log = pd.DataFrame(rows, columns=["match_id", "date", "player", "rank", "share"])
    ratings = [
        laddermill.rate(
            log, system="kalman", columns={"share": "share"}, config={"rating": {"newcomer_pull": pull}}
        )
        .leaderboard()
        .rating.tolist()
        for pull in (0, 0.5)
    ]
    assert ratings[0] == ratings[1] and ratings[0][0] > 1500
