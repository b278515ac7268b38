"""Every system against the plain reference, and what must never change a rating."""

import datetime as dt
import random
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openskill.models import PlackettLuce

import laddermill
import reference
from laddermill.base.limits import Sizes
from support import (
    START,
    SYSTEMS,
    assert_same,
    assert_same_ladder,
    board,
    duels,
    frame_of,
    long_frame,
    random_matches,
    seeds,
    wide_frame,
    working_with,
)

CONSTANTS = {
    "portal-glicko": {
        "scale": st.sampled_from([10000, 3000]),
        "as_printed": st.booleans(),
        "whole_days": st.booleans(),
    },
    "ron-elo": {"as_printed": st.booleans()},
    "elo": {"advantage": st.just(65), "margin": st.booleans()},
    "glicko": {"advantage": st.just(40)},
    "glicko2": {"advantage": st.just(40)},
    "openskill": {},
    "trueskill": {"average_teams": st.booleans()},
    "kalman": {"advantage": st.just(40), "newcomer_pull": st.just(0.7), "growth": st.just(300)},
}
STEPS = {
    "unfinished": st.sampled_from(["void", "finishers", "forfeit", "result"]),
    "decay": st.fixed_dictionaries(
        {"enabled": st.booleans()}, optional={"period_days": st.just(10), "factor": st.just(0.5)}
    ),
    "bombs": st.fixed_dictionaries({"enabled": st.booleans()}, optional={"threshold": st.just(10)}),
    "seasons": st.fixed_dictionaries(
        {"yearly": st.just("07-01"), "carry": st.sampled_from([0, 0.6])}, optional={"toward": st.just(20)}
    ),
}


@pytest.mark.parametrize("system", SYSTEMS)
@given(seed=seeds, wide=st.booleans(), steps=st.fixed_dictionaries({}, optional=STEPS), data=st.data())
def test_ratings_equal_the_reference(system, seed, wide, steps, data):
    config = {
        "system": system,
        "rating": data.draw(st.fixed_dictionaries({}, optional=CONSTANTS[system])),
        **steps,
    }
    matches = random_matches(seed, 80, wide)
    if system == "kalman":
        config["rating"]["unit"] = data.draw(st.sampled_from([0, 120]))
    if data.draw(st.booleans()):
        matches = [replace(m, weight=[1, 0, 0.5, 3][n * n % 7 % 4]) for n, m in enumerate(matches)]
    log = frame_of(matches, wide)
    log["w"] = log.match_id.map({match.id: match.weight for match in matches})
    ladder = laddermill.rate(log, config=config | {"log": {"columns": {"weight": "w", "home": ""}}})
    tolerance = {"openskill": 1e-9, "glicko2": 1e-4, "trueskill": 1e-4}.get(system, 1e-7)
    if system == "kalman" and not wide:
        tolerance = reference.OF_A_CURVE
    for day in (matches[40].time.date(), ladder.as_of + dt.timedelta(70)):
        expected = reference.standings(matches, config, day)
        rows = ladder.leaderboard(day, min_games=0).astype(object)
        rows = rows.where(rows.notna(), None).to_dict("records")
        assert {(row["pool"], row["player"]) for row in rows} == set(expected)
        for row in rows:
            wanted = vars(expected[row["pool"], row["player"]]).copy()
            del wanted["advantage"], wanted["share"]
            assert row["last_played"] == wanted.pop("last_played")
            assert {name: row[name] for name in wanted} == pytest.approx(wanted, abs=tolerance)


@given(seed=seeds)
def test_openskill_predictions_equal_the_packages(seed):
    matches = random_matches(seed, 30, leaving=0, pools=["x"])
    history = (
        laddermill.rate(long_frame(matches), system="openskill").history().set_index(["match_id", "player"])
    )
    model = PlackettLuce()
    for match in matches:
        rows = history.loc[match.id]
        teams = [
            [model.rating(rows.rating_before[n], rows.deviation_before[n]) for n in side]
            for side in match.sides
        ]
        chances = [model.predict_win([teams[0], other])[0] for other in teams[1:] for _ in other]
        assert rows.expected[match.sides[0][0]] == pytest.approx(np.mean(chances), abs=1e-9)


@pytest.mark.parametrize("system", SYSTEMS)
@given(seed=seeds, wide=st.booleans())
@settings(max_examples=10)
def test_the_order_of_rows_does_not_matter(system, seed, wide):
    wide |= system == "trueskill"  # As in the package, three sides that tie stay in the order of their rows.
    log = frame_of(random_matches(seed, wide=wide, ties_in_time=False), wide)
    assert_same(board(log.sample(frac=1, random_state=seed % 1000), system=system), board(log, system=system))


@given(seed=seeds, wide=st.booleans())
@settings(max_examples=15)
def test_files_and_formats_do_not_matter(tmp_path_factory, seed, wide):
    folder, matches, chance = (
        tmp_path_factory.mktemp("logs"),
        random_matches(seed, wide=wide),
        random.Random(seed),
    )
    cuts = [0, *sorted(chance.sample(range(1, len(matches)), 3)), len(matches)]
    for number in range(4):
        # The files overlap, as exports do.
        part = frame_of(matches[max(0, cuts[number] - 2) : cuts[number + 1]], wide)
        if chance.random() < 0.5:
            part.to_csv(folder / f"{number}.csv", index=False)
        else:
            part.to_parquet(folder / f"{number}.parquet")
    assert_same(laddermill.rate(folder).snapshots(), laddermill.rate(frame_of(matches, wide)).snapshots())


@given(seed=seeds, every=st.sampled_from(["week", "quarter", "year", "none"]))
@settings(max_examples=8)
def test_the_snapshot_period_does_not_matter(tmp_path_factory, seed, every):
    folder, log = tmp_path_factory.mktemp("ladder"), long_frame(random_matches(seed, 30))
    laddermill.run(log, folder, config={"snapshots": {"every": every}})
    assert_same(pd.read_parquet(folder / "leaderboard.parquet"), laddermill.rate(log).leaderboard())


@given(
    seed=seeds,
    wide=st.booleans(),
    threads=st.integers(1, 4),
    sizes=st.builds(Sizes, *(st.integers(1, most) for most in (40, 2000, 30, 60, 9000, 9000, 2))),
)
@settings(max_examples=25)
def test_batch_sizes_and_threads_do_not_matter(tmp_path_factory, seed, wide, threads, sizes):
    folder = tmp_path_factory.mktemp("sizes")
    log = frame_of(random_matches(seed, 40, wide, pools="xyz"), wide).sample(frac=1, random_state=seed % 1000)
    log.to_csv(folder / "a.csv", index=False)
    log.to_parquet(folder / "b.parquet")
    logs, config = [folder / "a.csv", folder / "b.parquet"], {"snapshots": {"every": "quarter"}}
    expected = laddermill.run(logs, folder / "usual", config=config)
    with working_with(sizes, threads):
        assert laddermill.run(logs, folder / "other", config=config) == expected
    assert_same_ladder(folder / "other", folder / "usual")


def test_the_order_column_goes_before_arrival():
    log = wide_frame(random_matches(1, 30, wide=True)).assign(played_at=START, order=range(30))
    assert_same(board(log[::-1]), board(log.drop(columns="order")))
    assert not board(log[::-1].drop(columns="order")).equals(board(log))


def assert_sane(found, system):
    assert np.isfinite(found.rating).all()
    assert found.rating.abs().max() < (400 if system.endswith("skill") else 10_001)
    assert not (found.deviation <= 0).any() and not (found.deviation > 350).any()
    assert not (found.volatility > 0.1).any()


@pytest.mark.parametrize("system", SYSTEMS)
class TestExtremes:
    def test_two_players_and_a_million_games(self, system):
        count = 1_000_000
        results = np.random.default_rng(1).integers(0, 3, count) / 2
        times = pd.date_range(START, periods=count, freq="min")
        found = board(
            pd.DataFrame({"played_at": times, "player_a": "A", "player_b": "B", "result": results}),
            system=system,
        )
        assert_sane(found, system)
        assert abs(found.rating["A"] - found.rating["B"]) < (10 if system.endswith("skill") else 800)

    def test_ten_thousand_straight_wins(self, system):
        found = board(duels(*((day / 10, "A", "B", 1) for day in range(10_000))), system=system)
        assert_sane(found, system)
        assert found.rating["A"] > found.rating["B"]

    def test_an_upset_across_3000_points(self, system, write):
        config = {"system": system, "ratings": write("r.csv", "player,rating,games\nA,100,50\nB,3100,50\n")}
        found = board(duels((0, "A", "B", 1)), config=config)
        assert 100 < found.rating["A"] < 3100 and 100 < found.rating["B"] < 3100
        assert found.rating["A"] < found.rating["B"]

    def test_fifty_idle_years(self, system):
        assert_sane(board(duels((-18_263, "A", "B", 1), (0, "A", "B", 0)), system=system), system)

    def test_a_free_for_all_of_a_thousand_keeps_tied_equals_equal(self, system):
        ranks = np.arange(1000) // 4
        race = pd.DataFrame({"played_at": START, "player": np.arange(1000), "rank": ranks})
        log = pd.concat(race.sample(frac=1, random_state=n).assign(match_id=n) for n in range(12))
        found = board(log, system=system)
        assert_sane(found, system)
        if system != "trueskill":
            assert (found.groupby(found.index.astype(int) // 4).rating.nunique() == 1).all()
        assert found.rating["0"] > found.rating["999"]
