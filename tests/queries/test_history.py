"""Histories, as tables and in words."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import laddermill
import reference
from support import (
    SYSTEMS,
    assert_same,
    duels,
    long_frame,
    random_matches,
    seeds,
    working_with,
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
