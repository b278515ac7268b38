"""Leaderboards on any day, diffs, history and predictions, and how they are printed."""

import csv
import datetime as dt
import json
import math
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
import reference
from support import (
    SAMPLE,
    SAMPLE_SETTINGS,
    START,
    SYSTEMS,
    assert_same,
    command,
    duels,
    long_frame,
    random_matches,
    seeds,
    working_with,
)

PARTS = ["from_play", "from_decay", "from_carry", "from_penalties", "from_set"]
HOSTILE = ["<script>alert(1)</script>", "=1+1", "[bold]x", "\x1b[31mred\x9b0m", "@a\u202eb"]
days = st.integers(-5, 600).map(lambda count: START.date() + dt.timedelta(count))


@pytest.fixture(scope="module")
def every_step(tmp_path_factory):
    ratings = tmp_path_factory.mktemp("settings") / "ratings.csv"
    ratings.write_text(
        "player,pool,rating,at\nAnn,x,1800,2024-03-01\nBob,y,,2024-05-01\nAnn,x,900,2024-09-01\n"
    )
    return {
        "ratings": ratings,
        "decay": {"enabled": True},
        "bombs": {"enabled": True},
        "seasons": {"yearly": "06-01", "carry": 0.7},
    }


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    laddermill.run(SAMPLE, folder, config=SAMPLE_SETTINGS)
    return folder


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


@given(seed=seeds, system=st.sampled_from(SYSTEMS))
def test_each_history_row_follows_from_the_one_before(every_step, seed, system):
    with working_with():
        ladder = laddermill.rate(long_frame(random_matches(seed)), system=system, config=every_step)
    history, stored = ladder.history(), {}
    for row in history.itertuples():
        if row.event == "void":
            assert (row.rating_after, row.decay_change, row.carry_change) == (row.rating_before, 0, 0)
        else:
            last = stored.get((row.pool, row.player), reference.Reference({"system": system}).centre)
            assert row.rating_before == pytest.approx(last + row.decay_change + row.carry_change, abs=1e-9)
            stored[row.pool, row.player] = row.rating_after
    assert history.played_at.is_monotonic_increasing
    assert_same(ladder.history("Ann"), history[history.player == "Ann"])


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
    assert "not a snapshot" in cli.error("diff", SAMPLE, SAMPLE)
    assert "is not a day" in cli.error("diff", sample, "2024", "winter", status=2)


def test_history_in_words(cli):
    duels((0, "Ann", "Bob", 1), *((61 + day, "Ann", "Bob", None, "Ann") for day in range(4))).to_csv(
        "log.csv"
    )
    cli("run", "log.csv", "--out", "out")
    lines = cli("history", "out", "Ann").stdout.splitlines()
    assert "Ann beat Bob, expected to score 50%: 5000 -> 5169 (+169)" in lines[0]
    assert all("free" in line for line in lines[1:4])
    assert "decayed while they were away: 5169 -> 5137 (-32)" in lines[4] and "penalty" in lines[5]
    assert '"Ann"' in cli.error("history", "out", "anne")


def test_everyones_history_streams_to_parquet(cli, sample):
    cli("history", sample, "--from", "2025", "--until", "2025-01-31", "--to", "features.parquet")
    everything = laddermill.load(sample).history()
    assert_same(
        pd.read_parquet("features.parquet"),
        everything[everything.played_at.dt.strftime("%Y-%m") == "2025-01"],
    )


def test_predictions():
    log = duels((0, "A", "B", 1))
    row = laddermill.rate(log).predict("A", "B", "2024-01-10").iloc[0]
    weight = reference.g(math.hypot(row.deviation_a, row.deviation_b))
    assert row.expected == pytest.approx(reference.expectation(weight * 0.3 * (5169.197557 - 4830.802443)))
    at_home = laddermill.rate(log, config={"system": "elo", "rating": {"advantage": 100, "k": 0}})
    assert [
        at_home.predict("B", "A", neutral=neutral).expected[0] for neutral in (True, False)
    ] == pytest.approx([0.5, reference.expectation(100)])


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


def test_shown_ratings_round_half_up(cli):
    duels((0, "A", "B", 1)).to_csv("log.csv")
    shown = cli("run", "log.csv", "--out", "out", "--system", "elo", "--set", "rating.k=1").stdout
    assert " 1501 " in shown and " 1500 " in shown


def test_names_stay_text(cli):
    duels(*((0, name, "Bob", 1) for name in HOSTILE)).assign(pool=HOSTILE[3]).to_parquet("log.parquet")
    shown = [cli("run", "log.parquet", "--out", "out").stdout, cli.error("history", "out", "\x1b[31mred")]
    shown += [
        cli(*words).stdout
        for words in (
            ["history", "out"],
            ["diff", "out", "2023-01-01", "2024-01-01"],
            ["predict", "out", *HOSTILE[3:]],
        )
    ]
    as_json = cli("leaderboard", "out", "--format", "json").stdout
    assert not any(code in text for text in [*shown, as_json] for code in "\x1b\x9b\u202e")
    assert "[bold]x" in shown[0] and r"\x1b[31mred" in shown[0]
    assert (
        {row["player"] for row in json.loads(as_json)}
        == {*HOSTILE, "Bob"}
        == set(pd.read_parquet("out/leaderboard.parquet").player)
    )
    for words in (["leaderboard", "out"], ["history", "out"], ["export", "out"]):
        cli(*words, "--to", "table.csv")
        cells = {
            cell for row in csv.reader(Path("table.csv").read_text("utf-8").splitlines()) for cell in row
        }
        assert "'=1+1" in cells and not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_a_closed_pipe_ends_quietly(sample, form):
    with subprocess.Popen(
        command("history", sample, "--format", form), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.read(100)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("top", [0, -1])
def test_a_top_below_one_is_refused(top, tmp_path):
    ladder = laddermill.rate(SAMPLE)
    with pytest.raises(laddermill.UsageError, match=f"top cannot be {top}"):
        ladder.leaderboard(top=top)
    with pytest.raises(laddermill.UsageError, match=f"top cannot be {top}"):
        ladder.report(tmp_path / "report.html", top=top)
    assert not (tmp_path / "report.html").exists()
