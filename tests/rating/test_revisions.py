"""A formula cannot change unless its revision does, which is how stored ladders learn of it."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.rating.rules import resolve, revisions_of
from laddermill.rating.systems import SYSTEMS
from laddermill.replay.schedule import Schedule

# What each probe gave under each set of revisions. These are no proof of a formula, only a record of it.
PINNED = Path(__file__).with_name("revisions.json")
SHAPES = [(1, 1), (2, 2), (1, 1, 1), (1, 1), (1, 3), (2, 1, 2), (1, 1, 1, 1)]
OPTIONS = {
    "portal-glicko": {"as_printed": True, "whole_days": True},
    "ron-elo": {"as_printed": True},
    "elo": {"margin": True, "advantage": 60},
    "glicko": {"whole_days": True, "advantage": 60},
    "glicko2": {"advantage": 60},
    "openskill": {"average_teams": True},
    "trueskill": {"average_teams": True},
    "kalman": {"advantage": 60, "newcomer_pull": 0.5, "growth": 300},
}
STEPS = {
    "decay": {"enabled": True},
    "bombs": {"enabled": True},
    "seasons": {"yearly": "07-01", "carry": 0.7},
    "ratings": "ratings.csv",
}
PROBES = {
    **{name: {"system": name, "decay": {"enabled": False}, "bombs": {"enabled": False}} for name in SYSTEMS},
    **{f"{name}, all steps": STEPS | {"system": name, "rating": OPTIONS.get(name, {})} for name in SYSTEMS},
    **{
        f"{name}, periods": STEPS | {"system": name, "rating": {"period": "month"}}
        for name, system in SYSTEMS.items()
        if system.by_period
    },
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    """Two years of teams, races and duels at home, with weights, scores, draws, leavers and absences."""
    seats, duels, time = [], [], dt.datetime(2020, 1, 1)
    for number in range(280):
        chance = number * 7919 % 1009
        time += dt.timedelta(40 if number % 40 == 39 else chance % 4, hours=5)
        match = {"match_id": number, "played_at": time, "w": [1, 1, 0.5, 3, 0][chance % 5]}
        sides = [side for side, size in enumerate(SHAPES[number % 7]) for _ in range(size)]
        rows = [
            {"player": f"p{(chance + seat) % 9}", "team": side, "score": chance >> 2 * side & 3}
            for seat, side in enumerate(sides)
        ]
        for row in rows:
            row["disconnected"] = row["player"] == "p0" and chance % 7 < 3
        if number % 7:
            seats += [match | row for row in rows]
        else:
            pair = zip("ab", rows, strict=True)
            duels.append(match | {f"{k}_{s}": row[k] for s, row in pair for k in row if k != "team"})
    folder = tmp_path_factory.mktemp("probe")
    for name, rows in (("long", seats), ("wide", duels)):
        pd.DataFrame(rows).to_csv(folder / f"{name}.csv", index=False)
    (folder / "ratings.csv").write_text("player,rating,games,at\np1,30,12,\np2,40,,2021-02-01\n")
    return folder


@pytest.mark.parametrize("name", PROBES)
def test_figures_change_only_with_a_revision(logs, monkeypatch, name):
    monkeypatch.chdir(logs)
    days = {"2020-01-01": "result", "2020-07-01": "void", "2021-01-01": "finishers", "2021-08-01": "forfeit"}
    changes = [{"from": day, "unfinished": rule} for day, rule in days.items()]
    config = PROBES[name] | {
        "changes": changes,
        "log": {"columns": {"weight": "w", "home": "", "player_score": "score"}},
    }
    table = laddermill.rate(["long.csv", "wide.csv"], config=config).snapshots()
    table = table.sort_values(["as_of", "player"])
    columns = ["rating", "peak_rating", "deviation", "volatility", "wins", "draws", "losses", "bombs"]
    # Each row has a weight of its own, so that one's gain cannot hide another's loss.
    sums = np.arange(1, len(table) + 1) @ table[columns].astype(float).fillna(0).to_numpy()
    figures = [float(f"{each:.12g}") for each in sums]

    revisions = revisions_of(resolve(config)[0])
    key = f"{name}: " + ", ".join(f"{part} {revision}" for part, revision in revisions.items())
    pinned = json.loads(PINNED.read_text()).get(key)
    assert pinned, f"This revision is new. Add its line to {PINNED.name}:\n{json.dumps({key: figures})[1:-1]}"
    assert figures == pytest.approx(pinned, rel=1e-9), (
        "A formula or one of its defaults has changed. If that is meant, raise the `revision` of the system, "
        "or that of the step in rating/rules.py, so that stored ladders are replayed. Then this test "
        f"gives the lines to add to {PINNED.name}. Never edit the figures of a line that is there."
    )


@pytest.mark.parametrize(
    ("given", "parts"),
    [
        ({}, {"portal-glicko", "decay", "bombs"}),
        ({"system": "elo", "seasons": {"yearly": "01-01"}}, {"elo"}),
        (
            {"system": "elo", "rating": {"period": "week"}, "ratings": "r.csv"},
            {"elo", "periods", "set_ratings"},
        ),
        (
            {
                "system": "elo",
                "seasons": {"yearly": "01-01"},
                "changes": [
                    {"from": "2024-01-01", "decay": {"enabled": True}, "seasons": {"carry": 0}},
                    {"from": "2025-01-01", "bombs": {"enabled": True}, "decay": {"enabled": False}},
                ],
            },
            {"elo", "decay", "bombs", "carry"},
        ),
    ],
)
def test_settings_depend_on_the_steps_that_they_use_on_any_day(given, parts):
    assert set(revisions_of(*(era.settings for era in Schedule(given).eras))) == {"loop", *parts}
