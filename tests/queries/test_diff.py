"""Diffs, and the causes of each change."""

import datetime as dt
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import laddermill
import reference
from support import (
    SAMPLE,
    SAMPLE_SETTINGS,
    SYSTEMS,
    days,
    duels,
    long_frame,
    random_matches,
    seeds,
    working_with,
)

PARTS = ["from_play", "from_decay", "from_carry", "from_penalties", "from_set"]


@given(seed=seeds, a=days, b=days, system=st.sampled_from(SYSTEMS))
def test_the_parts_of_a_diff_add_up(every_step, seed, a, b, system):
    with working_with():
        ladder = laddermill.rate(long_frame(random_matches(seed)), system=system, config=every_step)
    diff, start = ladder.diff(a, b), reference.Reference({"system": system}).centre
    np.testing.assert_allclose(
        diff[PARTS].sum(axis=1), diff.rating_to.fillna(start) - diff.rating_from.fillna(start), atol=1e-7
    )
    after = ladder.leaderboard(b, min_games=0).set_index(["pool", "player"])
    assert (
        diff[diff.status != "gone"].set_index(["pool", "player"]).rating_to.to_dict()
        == after.rating.to_dict()
    )
    if a <= b:
        events = ladder.history(since=a + dt.timedelta(1), until=b)
        assert diff.games.sum() == events.event.isin(["rated", "penalty"]).sum()
        assert diff.from_penalties.sum() == pytest.approx(
            events.query("event == 'penalty'").eval("rating_after - rating_before").sum()
        )


def test_a_diff_by_hand():
    config = {"system": "elo", "decay": {"enabled": True}, "seasons": {"yearly": "02-01", "carry": 0.5}}
    ladder = laddermill.rate(duels((0, "A", "B", 1), (40, "C", "D", 1)), config=config)
    diff = ladder.diff("2024-01-01", "2024-02-10").set_index("player")
    assert diff.loc[
        "A", ["rating_change", "from_decay", "from_carry", "rank_change"]
    ].tolist() == pytest.approx([-8.8, -1.6, -7.2, -1])
    assert diff.status.to_dict() == {"C": "new", "A": "changed", "B": "changed", "D": "new"}
    assert (diff.from_play["C"], diff.wins["C"]) == (16, 1) and math.isnan(diff.rating_change["C"])


def test_diffs_of_seasons_files_and_ladders(cli, sample):
    within = cli.json("diff", sample, "2024", "2025-11-30")
    apart = cli.json("diff", sample / "snapshots/2024-12-31.parquet", sample / "snapshots/2025-11-30.parquet")
    assert apart == [{key: row[key] for key in row if key not in PARTS} for row in within]
    assert all(
        word in cli("diff", sample, "2024", "2025", "--exit-code", status=1).stdout
        for word in ("Risers", "Fallers", "Hoopoe")
    )
    cli("diff", sample, sample, "--exit-code")
    gentler = laddermill.rate(SAMPLE, config=SAMPLE_SETTINGS, overrides={"bombs.enabled": False})
    assert laddermill.diff(sample, gentler).sort_values("rating_change").player.iloc[-1] == "Shrike"
    assert 'needs one column "player"' in cli.error("diff", SAMPLE, SAMPLE)
    assert "is not a day" in cli.error("diff", sample, "2024", "winter", status=2)


def test_games_in_between_are_those_played_whatever_the_ratings_file_gives(tmp_path):
    (tmp_path / "ratings.csv").write_text(
        "player,rating,games,wins,as_of\nCy,1500,55,40,\nAnn,1500,30,30,\nBob,1500,0,0,2024-03-01\n"
    )
    days = ["2024-01-01", "2024-01-02", "2024-04-01", "2024-04-02"]
    log = pd.DataFrame({"played_at": days, "player_a": "Bob", "player_b": ["Ann", "Ann", "Cy", "Ann"]})
    config = {"system": "elo", "ratings": str(tmp_path / "ratings.csv")}
    ladder = laddermill.rate(log.assign(result=[1, 1, 0, 0.5]), config=config)
    rows = ladder.diff("2024-02-01", "2024-04-02").set_index("player")[["games", "wins", "draws", "losses"]]
    assert rows.T.to_dict("list") == {"Cy": [1, 1, 0, 0], "Ann": [1, 0, 1, 0], "Bob": [2, 0, 1, 1]}


def test_within_keeps_the_first_of_either_standing(sample):
    ladder = laddermill.load(sample)
    rows, kept = (ladder.diff("2025-01-31", "2025-06-30", within=within) for within in (None, 5))
    expected = rows[(rows.rank_from <= 5) | (rows.rank_to <= 5)]
    assert 5 < len(kept) < len(rows)
    assert kept[["pool", "player"]].values.tolist() == expected[["pool", "player"]].values.tolist()


@pytest.mark.parametrize("unfinished", ["void", "finishers", "forfeit"])
def test_counted_results_equal_the_counters_where_no_file_sets_them(tmp_path, unfinished):
    (tmp_path / "ratings.csv").write_text("player,rating\nAnn,5000\n")
    log, config = long_frame(random_matches(4, 200)), {"unfinished": unfinished}
    days = [log.played_at.iloc[row].date() for row in (len(log) // 3, -1)]
    plain, counted = (
        laddermill.rate(log, config=config | more).diff(*days).set_index(["pool", "player"])
        for more in ({}, {"ratings": tmp_path / "ratings.csv"})
    )
    tallies = ["games", "wins", "draws", "losses"]
    assert plain[tallies].equals(counted.loc[plain.index, tallies])
