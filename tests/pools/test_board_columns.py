"""The columns that settings add to a leaderboard, against plain standings of other days."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import START, duels, random_matches, wide_frame, working_with

KEY = ["pool", "player"]


def day(number):
    return START.date() + dt.timedelta(number)


@pytest.mark.parametrize("days", [1, 7])
def test_movement_through_nights(cli, days):
    log = wide_frame(random_matches(3, 120, wide=True))
    log["played_at"] = [START + dt.timedelta(hours=8 * number) for number in range(len(log))]
    plain = {"pools": {"y": {"system": "elo"}}, "leaderboard": {"min_games": 7}}
    columns = {"columns": ["previous_rank", "rating_change"], "movement_days": days, "min_games": 7}
    whole = laddermill.rate(log, config=plain)
    laddermill.run(log[:75], "out", config=plain | {"leaderboard": columns})
    for night in range(25, 35):
        summary = laddermill.update(log[3 * night :][:3], "out", as_of=day(night))
        assert summary.replayed <= 3 * (days + 1)
        found = pd.read_parquet("out/leaderboard.parquet").set_index(KEY)
        ranks = whole.leaderboard(day(night - days)).set_index(KEY)["rank"].reindex(found.index)
        ratings = whole.leaderboard(day(night - days), min_games=0).set_index(KEY).rating
        np.testing.assert_array_equal(found.previous_rank, ranks)
        np.testing.assert_array_equal(found.rating_change, found.rating - ratings.reindex(found.index))
    with working_with():
        cli("verify", "out")
    assert laddermill.load("out").leaderboard().set_index(KEY).equals(found)


def test_provisional_uncertainty_and_tiers():
    log = pd.concat(
        duels(*[(n, "Ann", "Bob", 1) for n in range(10)], (41, "Cy", "Dee", 0.5)).assign(pool=p)
        for p in "xyz"
    )
    config = {
        "system": "glicko2",
        "leaderboard": {"columns": ["provisional", "uncertainty"], "tiers": {"Gold": 1501, "Silver": 1500}},
        "pools": {
            "y": {"system": "ron-elo", "rating": {"provisional_games": 11}},
            "z": {"leaderboard": {"provisional_games": 1, "rank_by": "conservative", "hidden": ["Bob"]}},
        },
    }
    ladder = laddermill.rate(log, config=config)
    x, y, z = (ladder.leaderboard(pool=pool).set_index("player").sort_index() for pool in "xyz")
    assert (
        list(x.provisional) == [False, False, True, True] and y.provisional.all() and not z.provisional.any()
    )
    assert x.uncertainty.equals(x.deviation) and y.uncertainty.isna().all()
    assert list(x.tier.fillna("")) == ["Gold", "", "Silver", "Silver"]
    assert list(z.tier.fillna("")) == ["Gold" * bool(z.rating.Ann - 2 * z.deviation.Ann >= 1501), "", ""]
    assert ladder.snapshots().query("pool == 'z' and player == 'Bob'").tier.isna().all()
    moved = ladder.diff(day(5), day(41), pool="x").set_index("player").fillna({"tier_from": ""})
    assert list(moved.loc["Cy", ["tier_from", "tier_to"]]) == ["", "Silver"]


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"decay": {"enabled": False}},
        {"seasons": {"yearly": "02-20", "carry": 0}},
        {"seasons": {"yearly": "02-20", "carry": 0.5}},
        {"changes": [{"from": "2024-02-20", "decay": {"enabled": False}}]},
        {"changes": [{"from": "2024-02-20", "decay": {"period_days": 7}}]},
        {"changes": [{"from": "2024-02-20", "decay": {"period_days": 70}}]},
        {"decay": {"enabled": False}, "changes": [{"from": "2024-03-05", "decay": {"enabled": True}}]},
        {"rating": {"period": "month"}},
        {"rating": {"period": "week"}},
    ],
    ids=str,
)
def test_the_next_decay_is_the_first_that_later_standings_show(more):
    log = duels((0.5, "Ann", "Bob", 1), (15.5, "Cy", "Dee", 1), (38.5, "Eve", "Fay", 1))
    config = {"system": "elo", "decay": {"enabled": True}} | more
    plain = laddermill.rate(log, config=config)
    ratings = pd.DataFrame(
        {day(n): plain.leaderboard(day(n)).set_index("player").rating for n in range(40, 145)}
    )
    ladder = laddermill.rate(log, config=config | {"leaderboard": {"columns": ["decays_at", "decays_to"]}})
    for row in ladder.leaderboard(day(40)).itertuples():
        own = ratings.loc[row.player]
        # On the first day of a season it is the carry that lowers a rating.
        falls = own[(own.diff() < 0) & ((own.index != dt.date(2024, 2, 20)) | ("seasons" not in more))]
        if falls.empty:
            assert pd.isna(row.decays_at) and pd.isna(row.decays_to)
        else:
            assert (row.decays_at.date(), row.decays_to) == (falls.index[0], falls.iloc[0])
