"""The expected results, awkward inputs and public logs in ../shared."""

import re
import shlex
import tomllib
from collections import Counter
from pathlib import Path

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
    "name",
    [
        "draws.pgn",
        "flag_without_scores.csv",
        "hand_kept.csv",
        "nested_standings.json",
        "numbered_columns.csv",
        "one_baseline.jsonl",
        "opponent_columns.csv",
        "repeated_ids.csv",
        "sets_in_columns.csv",
        "win_loss_no_team.csv",
    ],
)
def test_more_shapes(cli, shared, name):
    cli("init", shared / "shapes-2" / name)
    cli("run", shared / "shapes-2" / name, "--config", "laddermill.toml", "--out", "out")
    expected = pd.read_csv(shared / "shapes-2/expected.csv").query("file == @name")
    assert tallies("out") == {row.player: (row.wins, row.draws, row.losses) for row in expected.itertuples()}


def wins_of(log, config):
    rows = laddermill.rate(log, config=config).leaderboard(min_games=0)
    return {row.player: row.wins for row in rows.itertuples() if row.wins}


def answered(cli, error):
    """The settings that each of the commands in an error's message writes."""
    for command in re.findall(r"^laddermill (init .*)", str(error), re.M):
        cli(*shlex.split(command), "--force")
        yield tomllib.loads(Path("laddermill.toml").read_text())


@pytest.mark.parametrize(
    "case",
    [
        "alias-in-winner",
        "bans-as-heroes",
        "bye-in-score",
        "dq-minus-one",
        "extra-time",
        "go-results",
        "neutral-word",
        "no-header",
        "no-year",
        "pgn-bye",
        "pgn-double-forfeit",
        "pgn-one-draw",
    ],
)
def test_init_on_the_reported_logs(cli, shared, case):
    folder = shared / "reported" / case
    expected, log = (
        pd.read_csv(folder.parent / "expected.csv", index_col=0).loc[case],
        next(folder.glob("log.*")),
    )
    if case == "pgn-double-forfeit":
        expected["wins"] = 1  # The table says 2, but the second of Alder's two games is the draw.
    overrides = {"aliases": str(folder / "aliases.csv")} if case == "alias-in-winner" else {}
    try:
        readings = [laddermill.init(log, overrides=overrides)]
        assert expected.init != "asks"
    except laddermill.DataError as error:
        assert expected.init != "loads"
        readings = list(answered(cli, error))
    assert (expected.matches, expected.wins) in {
        (laddermill.check(log, config=own).counts.get("matches"), wins_of(log, own).get(player))
        for own in readings[:2]
        for player in expected.player.split("|")
    }


def by_scores(rows, a, b, x, y):
    return [*rows[a][x > y], *rows[b][x < y]]


def by_team_score(rows):
    scores = rows.groupby("match_id").team_score
    return rows.player[(rows.team_score == scores.transform("max")) & (scores.transform("nunique") > 1)]


def played(rows):
    return rows[~rows.score.str.strip().isin(["W/O", "Walkover"])]


PUBLIC_LOGS = {
    "internationals/results.csv": (
        49_520,
        lambda rows: by_scores(rows, "home_team", "away_team", rows.home_score, rows.away_score),
    ),
    "england/*.csv": (
        760,
        lambda rows: by_scores(rows, "Team 1", "Team 2", rows.FT.str[0], rows.FT.str[-1]),
    ),
    "nfl/nfl_games.csv": (16_810, lambda rows: by_scores(rows, "team1", "team2", rows.score1, rows.score2)),
    "tennis/atp_matches_2023.csv": (2_966, lambda rows: played(rows).winner_name),
    "tennis/atp_matches_doubles_2019.csv": (
        1_337,
        lambda rows: played(rows).filter(regex="(winner|loser)._name").dropna().filter(like="winner").stack(),
    ),
    "formula1/races.csv": (503, lambda rows: rows.player[rows["rank"] == 1]),
    "halo/matches.parquet": (1_199, by_team_score),
    "afl/matches.parquet": (4_891, by_team_score),
}


@pytest.mark.parametrize("log", PUBLIC_LOGS)
def test_init_on_the_public_logs(cli, shared, log):
    matches, winners = PUBLIC_LOGS[log]
    read = pd.read_parquet if log.endswith(".parquet") else lambda file: pd.read_csv(file, index_col=False)
    rows = pd.concat(map(read, (shared / "real").glob(log)), ignore_index=True)
    assert f"hold {matches:,} matches" in cli("init", shared / "real" / log).stdout
    assert wins_of(shared / "real" / log, "laddermill.toml") == Counter(
        name.strip() for name in winners(rows)
    )


def test_init_leaves_walkovers_unplayed(cli, shared):
    # The log has 2,381 cells with "W/O", and 5 with "Walkover".
    assert "2,386 unplayed" in cli("init", shared / "real/atp/matches.parquet", "--system", "elo").stdout


@pytest.mark.parametrize(
    "case", ["first-of-team-only", "file-per-contest", "glued-wins-headers", "all-players-in-one-cell"]
)
def test_init_on_logs_that_it_once_got_wrong(cli, shared, case):
    folder = shared / "reported-2" / case
    log = next(folder.glob("log*"))
    cli("init", log, "--set", "timezone=UTC")
    cli("run", log, "--config", "laddermill.toml", "--out", "out")
    expected = pd.read_csv(folder / "expected.csv")
    assert tallies("out") == {row.player: (row.wins, row.draws, row.losses) for row in expected.itertuples()}


def test_init_keeps_an_id_that_shows_one_game_to_be_logged_three_times(cli, shared):
    log = shared / "reported-2/id-dropped-by-init/log.csv"
    cli.error("run", log, "--out", "out")
    assert 'match_id = ""' not in cli.error("init", log)


def test_init_stops_at_a_place_of_minus_one_and_its_answer_is_right(cli, shared):
    folder = shared / "reported-2/place-minus-one"
    lines = cli.error("init", folder / "log.csv").splitlines()
    cli(*shlex.split(next(line for line in lines if line.startswith("laddermill init")))[1:])
    cli("run", folder / "log.csv", "--config", "laddermill.toml", "--out", "out")
    expected = pd.read_csv(folder / "expected.csv")
    assert tallies("out") == {row.player: (row.wins, row.draws, row.losses) for row in expected.itertuples()}


def test_the_first_internationals_never_stop_night_by_night(shared, tmp_path):
    # They lie a year apart. Only the first 23 decide whether a match is too early.
    rows = pd.read_csv(shared / "real/internationals/results.csv", nrows=25)
    for count in range(19, 26):
        assert (
            laddermill.update(rows[:count], tmp_path / "out", overrides={"snapshots.every": "none"}).matches
            == count
        )
