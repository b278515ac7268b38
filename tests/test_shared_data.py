"""The expected results, awkward inputs and public logs in ../shared."""

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import assert_same, tallies

CASES = ["default", "finishers", "as-printed", "forfeit", "ron-elo", "ron-elo-steps", "scale-3000"]


@pytest.mark.parametrize("layout", ["duels", "teams"])
@pytest.mark.parametrize("name", CASES)
def test_cases(cli, shared, layout, name):
    cases = shared / "cases"
    cli(
        "run",
        cases / layout / "log.csv",
        "--config",
        cases / f"{name}.toml",
        "--as-of",
        "2025-06-30",
        "--out",
        "out",
    )
    expected = pd.read_csv(cases / layout / f"{name}.expected.csv")
    found = pd.read_parquet("out/snapshots").astype({"as_of": str})
    found = found[found.as_of.isin(expected.as_of)][expected.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    "name",
    [
        "excel-german.csv",
        "form-responses.csv",
        "chess.tsv",
        "football.csv",
        "winner-by-name.csv",
        "per-player.csv",
    ],
)
def test_awkward_inputs_equal_the_clean_one(cli, shared, name):
    summary = cli.json("run", shared / "inputs" / name, "--out", "out")
    assert (summary["matches"], summary["players"], summary["unplayed"]) == (6, 4, name == "football.csv")
    assert_same(
        pd.read_parquet("out/leaderboard.parquet"), laddermill.rate(shared / "inputs/clean.csv").leaderboard()
    )


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("either-day-or-month", "day_first"),
        ("no-date", "played_at"),
        ("windows-1252", "encoding"),
        ("one-x-two", "log.results"),
        ("ids-restart", "match_id"),
        ("plays-self", "line 9"),
        ("extra-cell", "line 8"),
    ],
)
def test_refused_inputs(cli, shared, tmp_path, name, cause):
    assert cause in cli.error("run", shared / "inputs" / f"{name}.csv", "--out", "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("log", "config", "expected"),
    [
        ("internationals/results.csv", None, {"matches": 49_520, "players": 337}),
        ("england/*.csv", "england/settings.toml", {"matches": 760, "players": 23}),
        ("tennis/atp_matches_2023.csv", "tennis/singles.toml", {"matches": 2_986, "players": 440}),
        ("tennis/atp_matches_doubles_2019.csv", "tennis/doubles.toml", {"matches": 1_361, "rejected": 2}),
    ],
)
def test_public_logs(cli, shared, log, config, expected):
    options = ["--config", shared / "real" / config] if config else []
    summary = cli.json("run", shared / "real" / log, *options, "--every", "year", "--out", "out")
    assert {key: summary[key] for key in expected} == expected


def test_formula_one(cli, shared):
    summary = cli.json(
        "run", shared / "real/formula1/races.csv", "--set", "unfinished=forfeit", "--out", "out"
    )
    disconnects = laddermill.load("out").leaderboard(min_games=0).disconnects.sum()
    assert (summary["matches"], summary["players"], disconnects) == (503, 129, 2_044)


def test_by_default_a_retirement_leaves_a_race_rated_for_those_who_finished(shared):
    log = shared / "real/formula1/races.csv"
    history = laddermill.rate(log).history()
    assert history.query("event == 'rated'").match_id.nunique() == 503
    assert (history.event != "rated").sum() == 2_044


def test_fivethirtyeights_nfl_ratings(shared):
    log = shared / "real/nfl/nfl_games.csv"
    games = pd.read_csv(log).sort_values("date", kind="stable")
    history = laddermill.rate(log, config=shared / "real/nfl/settings.toml").history().query("event != 'set'")
    home, away = history[::2], history[1::2]
    assert len(home) == 16_810
    np.testing.assert_allclose(home.rating_before, games.elo1, rtol=0, atol=0.001)
    np.testing.assert_allclose(away.rating_before, games.elo2, rtol=0, atol=0.001)
    np.testing.assert_allclose(home.expected, games.elo_prob1, rtol=0, atol=0.00001)


def test_tuning_on_the_internationals(shared, tmp_path):
    log = shared / "real/internationals/results.csv"
    scores = laddermill.tune(log, tmp_path / "tuned.toml", system="elo", test_from="2016-01-01", trials=120)
    assert list(scores.matches) == [10_064, 10_064]
    assert scores.log_loss[0] == pytest.approx(0.5647, abs=0.00005)
    assert scores.log_loss[1] <= 0.550


@pytest.mark.parametrize(
    "name",
    [
        "betting.csv",
        "from-r.csv",
        "cup.csv",
        "beach.csv",
        "arena.jsonl",
        "club.xlsx",
        "board-games.csv",
        "podium.csv",
        "games.pgn",
    ],
)
def test_shapes(cli, shared, name):
    cli("init", shared / "shapes" / name)
    cli("run", shared / "shapes" / name, "--config", "laddermill.toml", "--out", "out")
    expected = pd.read_csv(shared / "shapes/expected.csv").query("file == @name")
    assert tallies("out") == {row.player: (row.wins, row.draws, row.losses) for row in expected.itertuples()}


@pytest.mark.parametrize(
    ("log", "matches"),
    [
        ("internationals/results.csv", 49_520),
        ("england/*.csv", 760),
        ("nfl/nfl_games.csv", 16_810),
        ("tennis/atp_matches_2023.csv", 2_986),
        ("tennis/atp_matches_doubles_2019.csv", 1_361),
        ("formula1/races.csv", 503),
    ],
)
def test_init_on_the_public_logs(cli, shared, log, matches):
    assert f"hold {matches:,} matches" in cli("init", shared / "real" / log).stdout
