"""Leaderboards on any day."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
from support import (
    SAMPLE,
    SYSTEMS,
    assert_same,
    board,
    days,
    duels,
    long_frame,
    random_matches,
    seeds,
    working_with,
)


@given(seed=seeds, day=days, system=st.sampled_from(SYSTEMS))
@settings(max_examples=25)
def test_any_day_equals_a_run_cut_there_and_its_snapshot(tmp_path_factory, seed, day, system):
    log, folder = long_frame(random_matches(seed)), tmp_path_factory.mktemp("ladder")
    with working_with():
        laddermill.run(log, folder, system=system)
    ladder, cut = laddermill.load(folder), log[log.played_at.dt.date <= day]
    assert (
        ladder.leaderboard(day).empty
        if cut.empty
        else ladder.leaderboard(day).equals(laddermill.rate(cut, system=system, as_of=day).leaderboard())
    )
    for path in list((folder / "snapshots").iterdir())[:3]:
        assert_same(
            ladder.leaderboard(path.stem),
            pd.read_parquet(path).dropna(subset="rank").astype({"rank": "int32"}),
        )


def test_leaderboard_options(cli, sample):
    rows = cli.json(
        "leaderboard", sample, "--pool", "chess", "--top", 3, "--hidden", "Hoopoe", "--min-games", 150
    )
    expected = pd.read_parquet(sample / "leaderboard.parquet").query("pool == 'chess' and games >= 150")[:3]
    assert [(row["rank"], row["player"], row["rating"]) for row in rows] == list(
        zip((1, 2, 3), expected.player, expected.rating, strict=True)
    )
    cli("leaderboard", sample, "--to", "all.csv")
    assert list(map(float, pd.read_csv("all.csv", dtype=str).rating)) == list(
        pd.read_parquet(sample / "leaderboard.parquet").rating
    )
    assert '"chess"' in cli.error("leaderboard", sample, "--pool", "ches")
    assert ".parquet" in cli.error("leaderboard", sample, "--to", "all.xlsx", status=2)
    assert "no ladder" in cli.error("leaderboard", "nowhere", status=2)


@pytest.mark.parametrize("top", [0, -1])
def test_a_top_below_one_is_refused(top, tmp_path):
    ladder = laddermill.rate(SAMPLE)
    with pytest.raises(laddermill.UsageError, match=f"top cannot be {top}"):
        ladder.leaderboard(top=top)
    with pytest.raises(laddermill.UsageError, match=f"top cannot be {top}"):
        ladder.report(tmp_path / "report.html", top=top)
    assert not (tmp_path / "report.html").exists()


def test_ranks_are_shared_and_filters_leave_rows_unranked():
    log = duels((0, "D", "E", 1), (0, "A", "F", 1), (0, "H", "G", 0.5), (30, "H", "G", 0.5))
    found = board(log, system="elo")
    assert list(zip(found.index, found["rank"], strict=True)) == [
        ("A", 1),
        ("D", 1),
        ("G", 3),
        ("H", 3),
        ("E", 5),
        ("F", 5),
    ]
    for filters, ranked in [
        ({"hidden": ["A", "G"]}, "DHEF"),
        ({"min_games": 2}, "GH"),
        ({"max_idle_days": 5}, "GH"),
    ]:
        ladder = laddermill.rate(log, config={"system": "elo", "leaderboard": filters})
        assert "".join(ladder.leaderboard().player) == ranked
        assert pd.isna(ladder.snapshots()["rank"]).sum() == 6 - len(ranked)
    assert set(laddermill.rate(log).leaderboard(max_deviation=140).player) == {"G", "H"}


def test_many_tied_whole_ratings_are_listed_by_name():
    names = [f"p{number * 7919 % 1000}" for number in range(600)]
    log = pd.DataFrame({"date": "2024-01-01", "winner": names[:300], "loser": names[300:]})
    board = laddermill.rate(log, system="elo").leaderboard()
    assert list(board.player) == [*sorted(names[:300]), *sorted(names[300:])]
