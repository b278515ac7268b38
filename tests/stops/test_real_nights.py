"""No public log stops, whether it is fed whole or night by night, and both ways give the same tables."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import IS_LONG

# So many nights are fed singly at the start, where a ladder is young. The other days come in a few files.
NIGHTS = int(os.environ.get("REAL_NIGHTS", 300 if IS_LONG else 12))
SCORES = {"log.columns.team_score": "team_score"}
LOGS = {
    "internationals/results.csv": ("date", None, {}),
    "nfl/nfl_games.csv": ("date", "nfl/settings.toml", {}),
    "england/*.csv": ("Date", "england/settings.toml", {}),
    "tennis/atp_matches_2023.csv": ("tourney_date", "tennis/singles.toml", {}),
    "tennis/atp_matches_doubles_2019.csv": ("tourney_date", "tennis/doubles.toml", {}),
    "formula1/races.csv": ("played_at", None, {}),
    "atp/matches.parquet": ("date", None, {}),
    "atp-tour/matches.parquet": ("date", None, {}),
    "halo/matches.parquet": ("played_at", None, SCORES),
    "afl/matches.parquet": ("played_at", None, SCORES),
    "cwl/games.parquet": ("played_at", None, {}),
}


def read(path):
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    header = pd.read_csv(path, nrows=0).columns
    return pd.read_csv(path, dtype=str, keep_default_na=False, usecols=header, index_col=False)


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.usefixtures("cli")
def test_a_public_log_never_stops(shared, log):
    date, config, overrides = LOGS[log]
    paths = sorted((shared / "real").glob(log))
    settings = {
        "config": config and shared / "real" / config,
        "overrides": overrides | {"snapshots.every": "none"},
    }
    rows = pd.concat(map(read, paths), ignore_index=True)
    days, day_of_row = np.unique(pd.to_datetime(rows[date], format="mixed").dt.date, return_inverse=True)
    night_of_day = np.minimum(np.arange(len(days)), NIGHTS + np.arange(len(days)) * 3 // len(days))
    Path("logs").mkdir()
    for night, some in rows.groupby(night_of_day[day_of_row]):
        path = Path(f"logs/{night}{paths[0].suffix}")
        some.to_parquet(path) if path.suffix == ".parquet" else some.to_csv(path, index=False)
        laddermill.update(path, "nightly", **settings)
    laddermill.run(paths, "whole", **settings)
    assert pd.read_parquet("nightly/leaderboard.parquet").equals(pd.read_parquet("whole/leaderboard.parquet"))
    assert laddermill.run("logs", "nightly", **settings).matches == laddermill.info("whole")["matches"]
