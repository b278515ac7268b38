"""Hindsight against its peers, and on simulated players whose true strength is known."""

import datetime as dt
import math
from statistics import NormalDist

import choix
import numpy as np
import pandas as pd
import pytest
import trueskillthroughtime as ttt
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
from laddermill.base import workers
from laddermill.rating import bradley_terry, timeline
from support import SAMPLE, START, assert_same, duels, frame_of, random_matches, seeds

ELO = 400 / math.log(10)


def on(day):
    return START.date() + dt.timedelta(int(day))


@pytest.mark.parametrize(
    ("size", "sides", "margin"), [(1, 2, 0), (2, 2, 0), (1, 2, 90), (1, 4, 0), (1, 4, 60)]
)
@pytest.mark.parametrize("as_large_log", [False, True])
def test_over_time_equals_the_package(monkeypatch, as_large_log, size, sides, margin):
    if as_large_log:
        monkeypatch.setattr(timeline, "_SMALL_LOG", 40)
    chance = np.random.default_rng(size + sides)
    days = np.sort(chance.integers(0, 30, 50) * 20)
    games = [chance.permutation(9)[: size * sides].astype(str).reshape(sides, size).tolist() for _ in days]
    results = [(chance.integers(0, 3, sides) if margin else chance.permutation(sides)).tolist() for _ in days]
    # The package mixes up three sides or more, unless they are listed from the best down.
    results = [sorted(result, reverse=True) if sides > 2 else result for result in results]
    rows = [
        (number, on(day), player, side, 4 - result[side])
        for number, (day, game, result) in enumerate(zip(days, games, results, strict=True))
        for side, team in enumerate(game)
        for player in team
    ]
    ladder = laddermill.rate(pd.DataFrame(rows, columns=["id", "date", "player", "team", "rank"]))
    found = ladder.hindsight(every="day", overrides={"hindsight.draw_margin": margin}).set_index(
        ["player", "as_of"]
    )

    p_draw = 2 * NormalDist().cdf(margin / 296) - 1
    history = ttt.History(
        games,
        results,
        days.tolist(),
        mu=1500,
        sigma=180,
        beta=296 * (size / 2) ** 0.5,
        gamma=35**0.5,
        p_draw=p_draw,
    )
    history.convergence(epsilon=1e-4, iterations=60, verbose=False)
    for player, curve in history.learning_curves().items():
        for day, belief in curve:
            row = found.loc[player, on(day)]
            assert (row.rating, row.deviation) == pytest.approx((belief.mu, belief.sigma), abs=0.1)


def simulated(seed, players, matches, days, drift, noise, margin=0):
    chance = np.random.default_rng(seed)
    steps = chance.normal(0, drift**0.5, (days, players))
    truth = 1500 + chance.normal(0, 180, players) + steps.cumsum(axis=0)
    day, a = np.sort(chance.integers(0, days, matches)), chance.integers(0, players, matches)
    b = (a + chance.integers(1, players, matches)) % players
    lead = truth[day, a] - truth[day, b] + noise(chance, matches)
    log = pd.DataFrame({"date": list(map(on, day)), "player_a": a, "player_b": b})
    return truth, log.assign(result=np.where(abs(lead) < margin, 0.5, lead > 0))


@pytest.mark.parametrize("margin", [0, 120])
def test_over_time_it_beats_the_replay_and_its_intervals_cover(margin):
    truth, log = simulated(1, 600, 60_000, 1000, 35, lambda chance, n: chance.normal(0, 296, n), margin)
    ladder = laddermill.rate(
        log, system="glicko", config={"rating": {"max_deviation": 180, "variance_per_day": 35}}
    )

    def errors(table):
        days = (pd.to_datetime(table.as_of) - pd.Timestamp(on(0))).dt.days
        return table.rating - truth[days, table.player.astype(int)]

    found = ladder.hindsight(every="month")
    assert errors(found).std() < 0.8 * errors(ladder.snapshots()).std()
    assert (errors(found).abs() < 1.96 * found.deviation).mean() == pytest.approx(0.95, abs=0.012)


@pytest.mark.parametrize("weights", [(1, 1), (1, 3), (1, 0.3)])
@pytest.mark.parametrize("wide", [False, True])
def test_levelling_the_pools_leads_to_the_same_solution(monkeypatch, wide, weights):
    log = frame_of(random_matches(5, 120, wide=wide), wide)
    log["w"] = np.take(weights, pd.factorize(log.match_id)[0] % 2)
    ladder = laddermill.rate(log, overrides={"log.columns.weight": "w"})
    found = ladder.hindsight()
    monkeypatch.setattr(timeline.Timeline, "_levels", lambda self: 0)
    pd.testing.assert_frame_equal(found, ladder.hindsight(), atol=0.01, rtol=0)


def test_a_day_between_matches_is_as_if_a_match_of_no_weight_was_played_on_it():
    log = duels((0, "A", "B", 1), (100, "A", "C", 0), (400, "A", "B", 1), (150, "A", "B", 0)).assign(
        w=[1, 1, 1, 0]
    )
    one, other = (
        laddermill.rate(each, overrides={"log.columns.weight": "w"}).hindsight(on(150))[
            ["rating", "deviation"]
        ]
        for each in (log, log[:3])
    )
    pd.testing.assert_frame_equal(one, other, atol=0.01, rtol=0)


@pytest.mark.parametrize("static", [False, True])
def test_weights_bans_and_void_matches_count_as_in_the_ladder_and_decay_does_not(static):
    log = frame_of(random_matches(4, 120, wide=True), True).drop(columns="match_id").assign(w=[1, 3] * 60)
    config = {"banned": ["Ann"], "log": {"columns": {"weight": "w"}}}
    found = laddermill.rate(log, config=config).hindsight(static=static)
    kept = log[~log.disconnected_a & ~log.disconnected_b & (log.player_a != "Ann") & (log.player_b != "Ann")]
    expected = laddermill.rate(kept.loc[kept.index.repeat(kept.w)], system="elo").hindsight(
        found.as_of[0], static=static
    )
    columns = ["pool", "player", "rating", "deviation"]
    pd.testing.assert_frame_equal(found[columns], expected[columns], atol=0.1, rtol=0)


@pytest.mark.parametrize("static", [False, True])
def test_the_advantage_explains_home_wins(static):
    ladder = laddermill.rate(duels(*[(0, "A", "B", 1)] * 3, (0, "A", "B", 0)))
    fair = ELO * math.log(3) if static else 296 * NormalDist().inv_cdf(0.75)
    lead = ladder.hindsight(static=static, overrides={"hindsight.advantage": fair}).rating.diff().abs().max()
    assert lead < 15 < 80 < ladder.hindsight(static=static).rating.diff().abs().max()


def test_a_peak_is_the_best_of_all_days_and_two_days_can_be_compared(cli, sample):
    ladder = laddermill.load(sample)
    daily = ladder.hindsight(pool="chess", every="day")
    peaks = ladder.hindsight(pool="chess", peak=True).set_index("player").rating
    assert peaks.to_dict() == pytest.approx(daily.groupby("player").rating.max().to_dict())
    for season in ("2024", "2025"):
        cli("hindsight", sample, "--as-of", season, "--to", f"{season}.parquet")
    change = (
        laddermill.diff("2024.parquet", "2025.parquet")
        .query("pool == 'chess' and player == 'Osprey'")
        .iloc[0]
    )
    osprey = daily[daily.player == "Osprey"].set_index("as_of")
    then, now = osprey.loc[dt.date(2024, 12, 31)], osprey.iloc[-1]
    assert (change.rating_change, change.games) == pytest.approx(
        (now.rating - then.rating, now.games - then.games), abs=0.1
    )
    assert "Risers" in cli("diff", "2024.parquet", "2025.parquet").stdout


def test_there_is_no_table_unless_it_has_converged(sample, monkeypatch):
    solve = timeline.Timeline.solve
    monkeypatch.setattr(timeline.Timeline, "solve", lambda self: [next(solve(self))])
    monkeypatch.setattr(bradley_terry, "_MOST_STEPS", 1)
    for is_static in (False, True):
        with pytest.raises(laddermill.DataError, match="has not converged"):
            laddermill.load(sample).hindsight(static=is_static)


def test_what_will_not_fit_in_the_container_is_refused(cli, sample, write, tmp_path, monkeypatch):
    write("memory.max", "500000\n")
    monkeypatch.setattr(workers, "CGROUP", tmp_path)
    assert "in memory" in cli.error("hindsight", sample)


@pytest.mark.parametrize("scores", [False, True])
def test_evaluate_predicts_from_earlier_days_alone(scores):
    log = frame_of(random_matches(6, 150, wide=True, leaving=0), True)
    day = log.played_at.dt.date
    middle = day[100]

    def total(rows, since):
        row = laddermill.evaluate(
            rows, systems="hindsight", test_from=since, overrides={"hindsight.scores": scores}
        ).iloc[0]
        return row.log_loss * row.matches

    assert total(log, day[50]) == pytest.approx(total(log[day < middle], day[50]) + total(log, middle))
    assert total(duels((0, "A", "B", 1), (0, "A", "B", 1)), on(0)) == pytest.approx(2 * math.log(2))


def test_tune_writes_settings_that_hindsight_takes(cli, sample):
    before, after = cli.json("tune", SAMPLE, "--system", "hindsight", "--trials", "12", "--to", "h.toml")
    assert before["log_loss"] != after["log_loss"]
    assert cli.json("hindsight", sample, "--config", "h.toml") != cli.json("hindsight", sample)


def logistic(chance, count):
    return chance.logistic(0, ELO, count)


def test_static_equals_choix():
    _, log = simulated(2, 25, 1500, 1, 0, logistic, margin=40)
    # Every game twice, so that a draw can be a win for each.
    wins = [
        (a, b) if (r >= 0.5 if half else r > 0.5) else (b, a) for _, a, b, r in log.values for half in (0, 1)
    ]
    expected = 1500 + ELO * choix.ilsr_pairwise(25, wins)
    found = laddermill.rate(log).hindsight(static=True)
    assert found.rating.tolist() == pytest.approx(expected[found.player.astype(int)], abs=0.2)


@pytest.mark.parametrize("margin", [0, 40])
def test_static_intervals_cover(margin):
    truth, log = simulated(3, 1000, 60_000, 1, 0, logistic, margin)
    found = laddermill.rate(log).hindsight(static=True)
    true = pd.Series(truth[0, found.player.astype(int)] - truth.mean() + 1500)
    assert true.between(found.rating_low, found.rating_high).mean() == pytest.approx(0.95, abs=0.015)
    assert true.rank(ascending=False).between(found.rank_best, found.rank_worst).mean() > 0.95
    row = found.iloc[500]
    assert row.rank_best == 1 + (found.rating_low > row.rating_high).sum()
    assert row.rank_worst == 1000 - (found.rating_high < row.rating_low).sum()


@pytest.mark.parametrize("anchors", [{}, {"0": 1500}])
@pytest.mark.parametrize("reach", [10, 299])
def test_the_intervals_of_a_huge_group_are_close_to_the_exact_ones(monkeypatch, reach, anchors):
    # Where players meet only their neighbours, most of the doubt is about how the ends of the ring compare.
    chance = np.random.default_rng(3)
    first = chance.integers(0, 300, 6000)
    second = (first + chance.integers(1, reach, 6000)) % 300
    ladder = laddermill.rate(duels(*zip([0] * 6000, first, second, chance.integers(0, 2, 6000), strict=True)))
    exact = ladder.hindsight(static=True, anchors=anchors).deviation
    monkeypatch.setattr(bradley_terry, "MOST_FOR_EXACT_DEVIATIONS", 100)
    ratio = (ladder.hindsight(static=True, anchors=anchors).deviation / exact).dropna()
    assert ratio.mean() == pytest.approx(1, abs=0.05) and ratio.between(0.85, 1.15).all()


@given(seed=seeds, wide=st.booleans())
@settings(max_examples=10)
def test_static_does_not_depend_on_order_or_spelling(seed, wide):
    log = frame_of(random_matches(seed, wide=wide), wide)
    other = log.assign(played_at=START).sample(frac=1, random_state=0).replace("Ann", "zzz")
    one, other = (
        laddermill.rate(each, system="elo")
        .hindsight(static=True)
        .replace("zzz", "Ann")
        .set_index(["pool", "player"])
        for each in (log, other)
    )
    pd.testing.assert_frame_equal(
        *(each.drop(columns="as_of").sort_index() for each in (one, other)), atol=1e-3, rtol=0
    )


def test_static_keeps_groups_apart_and_holds_anchors():
    ladder = laddermill.rate(duels((0, "X", "Y", 1), (1, "A", "B", 1), (1, "A", "B", 0), (2, "B", "C", 0.5)))
    found = ladder.hindsight(static=True).set_index("player")
    assert found.group.to_dict() == {"A": 1, "B": 1, "C": 1, "X": 2, "Y": 2}
    assert found["rank"].tolist() == [1, 1, 1, 1, 2] and 1500 < found.rating["X"] < 2500
    assert found.groupby("group").rating.mean().tolist() == pytest.approx([1500, 1500])
    held = ladder.hindsight(static=True, anchors={"Y": 1000.1}).set_index("player")
    assert (held.rating["Y"], held.deviation["Y"]) == (1000.1, 0)
    assert held.rating["X"] - 1000.1 == pytest.approx(found.rating["X"] - found.rating["Y"])
    assert_same(held[:3].round(4), found[:3].round(4))
    both = ladder.hindsight(static=True, anchors={"X": 1, "Y": 2, "A": 3, "C": 2000})
    assert {1, 2, 3, 2000} < set(both.rating)
    assert ladder.hindsight(static=True, since=on(1), until=on(1)).player.tolist() == ["A", "B"]


@pytest.mark.parametrize(
    "options",
    [
        "--anchor Osprey=1500",
        "--static --peak",
        "--static --anchor Osprey",
        "--set decay.factor=1",
        "--static --anchor Osprey=nan",
    ],
)
def test_options_that_do_not_fit_are_refused(cli, sample, options):
    assert "Error" in cli.error("hindsight", sample, *options.split(), status=2)


@pytest.mark.parametrize("results", [(0.5, 0.5, 1), (0.5, 0.5, 0.5, 1), (0.5, 1, 0.5, 0.5)])
def test_a_fitted_margin_settles_where_most_matches_are_drawn(results):
    rows = [(on(day), "Ann", "Bob", result) for day, result in enumerate(results)]
    ladder = laddermill.rate(pd.DataFrame(rows, columns=["date", "player_a", "player_b", "result"]))

    def rating(**overrides):
        return ladder.hindsight(overrides=overrides).query("player == 'Ann'").rating.iloc[-1]

    # Whichever margin is fitted, the rating is one that a fixed margin gives.
    fixed = [rating(**{"hindsight.draw_margin": margin}) for margin in range(50, 800, 50)]
    assert min(fixed) <= rating() <= max(fixed) + 1 < 1700
