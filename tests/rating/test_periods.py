"""Rating periods."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
from support import START, assert_same_ladder, board, duels, frame_of, random_matches, seeds, working_with

SYSTEMS = ["elo", "glicko", "glicko2"]


@pytest.mark.parametrize(
    ("system", "rating", "deviation", "within"),
    [("glicko", 1464.1, 151.4, 0.05), ("glicko2", 1464.05, 151.52, 0.005)],
)
def test_glickmans_example(write, system, rating, deviation, within):
    start = write("r.csv", "player,rating,deviation\nMe,1500,200\nA,1400,30\nB,1550,100\nC,1700,300\n")
    constants = {"period": "month"} | ({"tau": 0.5} if system == "glicko2" else {})
    log = duels((1, "Me", "A", 1), (9, "Me", "B", 0), (20, "Me", "C", 0))
    me = board(log, system=system, config={"ratings": start, "rating": constants}).loc["Me"]
    assert (me.rating, me.deviation) == pytest.approx((rating, deviation), abs=within)
    if system == "glicko2":
        assert me.volatility == pytest.approx(0.059996, abs=5e-7)


@pytest.mark.parametrize("system", SYSTEMS)
def test_ratings_equal_those_of_riix(system):
    models = pytest.importorskip(f"riix.models.{system}")
    chance, players = np.random.default_rng(0), 12
    # Its Glicko-2 departs from the paper across a period in which nobody plays.
    weeks = np.sort(chance.choice(range(6) if system == "glicko2" else [0, 1, 2, 5, 6, 9], 90))
    pairs = np.array([chance.choice(players, 2, replace=False) for _ in weeks])
    results = chance.integers(0, 3, len(weeks)) / 2
    constants = {"elo": {"k": 32}, "glicko": {"c": (7 * 63.2) ** 0.5}, "glicko2": {"tau": 0.75}}[system]
    model = getattr(models, system.title())(list(range(players)), update_method="batched", **constants)
    for week in np.unique(weeks):
        model.update(pairs[weeks == week], results[weeks == week], time_step=week, use_cache=False)
    # START is a Monday.
    days = 7 * weeks + chance.integers(0, 7, len(weeks))
    log = duels(*zip(days.tolist(), *pairs.T, results, strict=True))
    found = board(log, system=system, config={"rating": {"period": "week"}}).loc[map(str, range(players))]
    ratings = 1500 + model.mus * 400 / np.log(10) if system == "glicko2" else model.ratings
    assert found.rating.to_numpy() == pytest.approx(ratings, abs=1e-3 if system == "glicko2" else 1e-8)
    if system == "glicko":
        assert found.deviation.to_numpy() == pytest.approx(model.rating_devs, abs=1e-8)


def test_under_glicko2_an_idle_deviation_grows_once_a_period():
    ladder = laddermill.rate(
        duels((0, "A", "B", 1), (95, "A", "C", 1)), system="glicko2", config={"rating": {"period": "month"}}
    )
    first = ladder.leaderboard("2024-01-31").set_index("player").loc["A"]
    growth = (first.volatility * 400 / np.log(10)) ** 2
    assert ladder.leaderboard("2024-03-05").deviation[0] ** 2 == pytest.approx(
        first.deviation**2 + 2 * growth
    )
    assert ladder.history("A").deviation_before[1] ** 2 == pytest.approx(first.deviation**2 + 2 * growth)


def test_whoever_plays_in_every_period_does_not_decay():
    config = {"rating": {"period": "month"}, "decay": {"enabled": True}}
    history = laddermill.rate(
        duels((0, "A", "B", 1), (59, "A", "B", 1), (130, "A", "B", 1)), system="elo", config=config
    ).history("A")
    assert history.decay_change.tolist() == pytest.approx(
        [0, 0, (history.rating_after[1] - 1500) * (0.81 - 1)]
    )


@pytest.mark.parametrize("system", SYSTEMS)
@given(seed=seeds, wide=st.booleans(), period=st.sampled_from(["M", "Q", "Y"]))
@settings(max_examples=10)
def test_the_order_within_a_period_does_not_matter_and_changes_add_up(system, seed, wide, period):
    name = {"M": "month", "Q": "quarter", "Y": "year"}[period]
    config = {
        "rating": {"period": name},
        "decay": {"enabled": True},
        "seasons": {"yearly": "05-17", "carry": 0.5},
    }
    log = frame_of(random_matches(seed, wide=wide), wide)
    times = log.groupby("match_id").played_at.first()
    shuffled = times.groupby(times.dt.tz_localize(None).dt.to_period(period)).transform(
        lambda each: each.sample(frac=1, random_state=1).array
    )
    one, other = (
        laddermill.rate(each, system=system, config=config)
        for each in (log, log.assign(played_at=log.match_id.map(shuffled)))
    )
    pd.testing.assert_frame_equal(
        *(
            each.leaderboard()
            .drop(columns=["last_played", "rank"])
            .set_index(["pool", "player"])
            .sort_index()
            for each in (one, other)
        ),
        atol=1e-4,
        rtol=0,
    )
    rows = one.history().query("event != 'void'")
    before = rows.groupby(["pool", "player"]).rating_after.shift(fill_value=1500)
    assert np.allclose(before + rows.decay_change + rows.carry_change, rows.rating_before)


@pytest.mark.parametrize("system", SYSTEMS)
def test_an_update_in_mid_period_equals_a_rebuild(tmp_path, system, every_step):
    config = every_step | {"system": system, "timezone": "Europe/London", "rating": {"period": "quarter"}}
    matches = random_matches(3)
    laddermill.run(frame_of(matches, False), tmp_path / "whole", config=config)
    with working_with():
        for start in range(0, len(matches), 13):
            laddermill.update(
                frame_of(matches[start : start + 13], False), tmp_path / "nightly", config=config
            )
    assert_same_ladder(tmp_path / "nightly", tmp_path / "whole")


def test_a_period_can_be_switched_on_and_off(tmp_path):
    log = duels((0, "A", "B", 1), (1, "A", "B", 1))
    laddermill.run(log, tmp_path, system="elo")
    for period, rating in (("week", 1532), (None, 1516 + 32 / (1 + 10 ** (32 / 400)))):
        laddermill.update(out=tmp_path, overrides={"rating.period": period})
        assert laddermill.load(tmp_path).leaderboard().rating[0] == pytest.approx(rating)


def test_periods_end_at_local_midnight():
    log = duels((0, "A", "B", 1), (0, "A", "B", 1)).assign(
        played_at=[START + dt.timedelta(hours=h) for h in (4, 6)]
    )
    config = {"system": "elo", "rating": {"period": "day"}}
    assert board(log, config=config).rating["A"] == 1532
    assert board(log, config=config | {"timezone": "America/New_York"}).rating["A"] < 1531


@pytest.mark.parametrize(
    ("system", "period", "said"), [("openskill", "week", '"elo"'), ("elo", "hour", '"week"')]
)
def test_a_period_that_cannot_be_is_refused(system, period, said):
    with pytest.raises(laddermill.UsageError, match=said):
        board(duels((0, "A", "B", 1)), system=system, config={"rating": {"period": period}})


def test_a_prediction_has_the_deviations_of_the_standings():
    log = duels((1, "Ann", "Bob", 1), (40, "Bob", "Cy", 0))
    ladder = laddermill.rate(log, system="glicko", config={"rating": {"period": "month"}})
    deviations, found = ladder.leaderboard().set_index("player").deviation, ladder.predict("Ann", "Bob")
    assert (found.deviation_a[0], found.deviation_b[0]) == (deviations["Ann"], deviations["Bob"])
