"""The public names, and the functions that do what a command does."""

import datetime as dt
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import FIRST, WITH_IDS


def test_the_public_names():
    assert all(getattr(laddermill, name) for name in laddermill.__all__)
    methods = {name for name in vars(laddermill.Ladder) if not name.startswith("_")}
    assert methods == {
        "as_of",
        "leaderboard",
        "snapshots",
        "hindsight",
        "health",
        "history",
        "diff",
        "forecast",
        "predict",
        "predict_fixtures",
        "report",
    }


def test_check(cli, write):
    result = laddermill.check(write("log.csv", FIRST))
    assert (result.error, result.counts["matches"], result.counts["players"]) == (None, 3, 3)
    assert result.bad_rows.empty
    write("log.csv", FIRST + "4,soon,Ann,Bob,1,\n")
    with pytest.raises(laddermill.DataError, match="soon"):
        laddermill.check("log.csv", to="bad.csv")
    result = laddermill.check("log.csv", strict=False)
    assert isinstance(result.error, laddermill.DataError) and not result.counts
    assert list(result.bad_rows["value"]) == list(pd.read_csv("bad.csv")["value"]) == ["soon"]
    assert laddermill.check("log.csv", overrides={"log.on_bad_rows": "skip"}).counts["rejected"] == 1


def test_keeping_a_ladder(cli, write):
    laddermill.run(write("log.csv", FIRST), "out", to="board.csv")
    assert set(pd.read_csv("board.csv").player) == {"Ann", "Bob", "Cy"}
    laddermill.update(write("next.csv", WITH_IDS + "4,2024-04-05,Dee,Ann,1,\n"), "out", to="board.csv")
    assert set(pd.read_csv("board.csv").player) == {"Ann", "Bob", "Cy", "Dee"}
    assert laddermill.info("out")["matches"] == 4
    assert list(laddermill.export("out").match_id) == ["1", "2", "3", "4"]
    assert laddermill.export("out", "all.csv") is None
    assert list(pd.read_csv("all.csv").player_a) == ["Ann", "Cy", "Cy", "Dee"]

    now = laddermill.rollback("out")
    assert now == {"version": 1, "matches": 3, "players": 3, "as_of": dt.date(2024, 3, 5), "steps_left": 0}
    Path("out/leaderboard.parquet").unlink()
    with pytest.raises(laddermill.StoreError, match="is missing"):
        laddermill.verify("out")
    (mended,) = laddermill.verify("out", repair=True)
    assert "leaderboard.parquet" in mended and laddermill.verify("out") == []
