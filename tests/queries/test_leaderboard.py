"""A season's table, peaks, and ranking with caution."""

import pandas as pd
import pytest

import laddermill
from support import SAMPLE, assert_same, duels


def test_a_season_has_its_own_players_and_games(sample):
    ladder = laddermill.load(sample)
    rated = ladder.history(since="2025").query("event in ('rated', 'penalty')")
    games = rated.groupby(["pool", "player"]).size()
    table = ladder.leaderboard(season="2025", min_games=40).set_index(["pool", "player"])
    assert table.games.to_dict() == games[games >= 40].to_dict() and 0 < len(table) < len(games)
    assert table.wins.sum() == (rated.set_index(["pool", "player"]).loc[table.index].score == 1).sum()
    assert table.rating.equals(ladder.leaderboard().set_index(["pool", "player"]).rating[table.index])
    assert "Hoopoe" not in set(ladder.leaderboard(season="2024", min_games=0).player)
    assert set(ladder.diff("2024", "2025", min_games=40).set_index(["pool", "player"]).index) == set(
        table.index
    )


@pytest.mark.parametrize("season", [None, "2025"])
def test_peaks(sample, season):
    ladder = laddermill.load(sample)
    rated = ladder.history(since=season).query("event in ('rated', 'penalty')")
    rated = rated[rated.groupby(["pool", "player"]).cumcount() >= 19]
    best = rated.loc[rated.groupby(["pool", "player"]).rating_after.idxmax()]
    best = best.sort_values(["pool", "rating_after"], ascending=[True, False])
    found = ladder.leaderboard(peak=True, min_games=20, season=season)
    assert (
        found[["player", "rating", "peak_at"]].to_numpy().tolist()
        == best[["player", "rating_after", "played_at"]].to_numpy().tolist()
    )


def test_caution_counts_deviations_on_the_ratings_scale():
    config = {"leaderboard": {"rank_by": "conservative", "caution": 3}}
    table = laddermill.rate(SAMPLE, config=config).leaderboard(pool="chess")
    assert (table.rating - 3 * table.deviation * 10000 / 3000).is_monotonic_decreasing
    assert not table.rating.is_monotonic_decreasing and list(table["rank"]) == list(range(1, len(table) + 1))


def test_a_running_season_is_as_of_the_ladders_day():
    config = {"seasons": {"yearly": "01-01"}}
    log = duels((-300, "A", "C", 1), (2, "A", "B", 1), (5, "A", "B", 1))
    ladder = laddermill.rate(log, config=config)
    assert_same(ladder.leaderboard(season="2024"), ladder.leaderboard("2024-01-06", season="2024"))
    assert set(map(str, ladder.leaderboard(season="2023").as_of)) == {"2023-12-31"}
    earlier = laddermill.rate(log, config=config, as_of="2023-06-01")
    assert_same(earlier.leaderboard(season="2024"), ladder.leaderboard(season="2024"))


def test_hiding_a_player_leaves_the_ladders_hidden_players_hidden():
    log = duels((0, "A", "B", 1), (1, "B", "C", 1))
    ladder = laddermill.rate(log, config={"leaderboard": {"hidden": ["A"]}})
    assert list(ladder.leaderboard(hidden=["B"]).player) == ["C"]
    assert list(ladder.leaderboard(hidden=[]).player) == ["B", "C"]


def test_the_conservative_rating_is_shown_only_where_it_ranks(cli):
    duels((0, "Ann", "Bob", 1)).to_csv("log.csv", index=False)
    config = {"leaderboard": {"rank_by": "conservative", "caution": 3, "min_games": 0, "tiers": {"A": 0}}}
    laddermill.run("log.csv", "out", config=config)
    rows = pd.read_parquet("out/leaderboard.parquet")
    expected = rows.rating - 3 * rows.deviation * 10_000 / 3000
    assert rows.columns[-1] == "conservative_rating"
    assert rows.conservative_rating.tolist() == pytest.approx(expected.tolist())
    printed = cli("leaderboard", "out").stdout
    assert "Conservative" in printed and f"{expected[0]:.0f}" in printed
    assert "conservative_rating" not in laddermill.rate("log.csv").leaderboard()
