"""Matches of more players than a system that compares all pairs can take."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from support import TINY, working_with

KALMAN = "--system", "kalman"


def field(size, day=1, seed=0, **columns):
    """Player n takes place n + 1. The rows are shuffled."""
    players = np.random.default_rng(seed).permutation(size)
    rows = {"match_id": day, "played_at": f"2024-01-{day:02}", "player": players, "rank": players + 1}
    return pd.DataFrame(rows | columns)


@pytest.fixture
def log(write):
    return lambda name, *fields: write(name, pd.concat(fields).to_csv(index=False)).name


def test_places_past_16_bits_are_stored_and_exported(cli, log):
    cli("run", log("a.csv", field(3), field(40_000, 2)), "--out", "L", *KALMAN)
    cli("export", "L", "--to", "out.csv")
    rows = pd.read_csv("out.csv")
    assert len(rows) == 40_003
    assert (rows["rank"] == rows.player + 1).all()
    assert rows.team.max() == 40_000
    cli("verify", "L")


def test_a_system_of_pairs_keeps_its_limit(cli, log):
    cli("run", log("a.csv", field(3)), "--out", "L", "--system", "elo")
    error = cli.error("update", log("b.csv", field(2, 2), field(5001, 3)), "--out", "L")
    assert all(part in error for part in ("b.csv, line 4", "5,001", "limit of 5,000", "--set system=kalman"))
    assert "b.csv, line 4" in cli.error("predict", "L", "--fixtures", "b.csv")


def test_the_limit_holds_for_a_later_system_and_an_including_pool(cli, log):
    cli("run", log("a.csv", field(5001, pool="x")), "--out", "L", *KALMAN)
    assert "a.csv, line 2" in cli.error("update", "--out", "L", "--set", "system=elo")
    including = "--set", "pools.all.includes=*", "--set", "pools.all.system=elo"
    assert "--set pools.all.system=kalman" in cli.error("update", "--out", "L", *including)


def test_evaluate_leaves_out_the_systems_of_pairs(cli, log):
    name = log("a.csv", *(field(5001, day, day) for day in range(1, 6)))
    result = cli("evaluate", name)
    assert "too large for" in result.stderr
    assert "kalman" in result.stdout
    assert "glicko" not in result.stdout
    assert "limit of 5,000" in cli.error("evaluate", name, "--system", "elo")


def test_segments_are_cut_by_seats(cli, log):
    size = 2 * TINY.segment_matches
    with working_with():
        cli("run", log("a.csv", *(field(size, day) for day in (1, 2, 3))), "--out", "L", *KALMAN)
    assert len(list(Path("L/_store/data").glob("segment-*"))) == 3


def test_a_match_of_over_50_counts_for_no_pair(cli, log):
    cli("run", log("a.csv", field(50), field(51, 2)), "--out", "L", *KALMAN)
    pairs = cli.json("health", "L", "--pairs", "--top", 10_000)
    assert len(pairs) == 50 * 49
    assert {pair["games"] for pair in pairs} == {1}


@pytest.mark.parametrize("options", [(), ("--static",)])
def test_hindsight_finds_the_order_of_large_fields(cli, log, options):
    chance, fields = np.random.default_rng(1), []
    for day in range(1, 21):
        fields.append(rows := field(150, day, day))
        rows["rank"] = (rows.player + chance.normal(0, 40, 150)).rank()
    cli("run", log("a.csv", *fields), "--out", "L", *KALMAN)
    table = pd.DataFrame(cli.json("hindsight", "L", "--top", 150, *options))
    assert np.corrcoef(table.player.astype(int), table["rank"])[0, 1] > 0.95
