"""Days, seasons and snapshot periods."""

import datetime as dt
from pathlib import Path

import pytest

import laddermill
from support import HEADER, duels

LOG = HEADER + "2024-01-05,Ann,Bob,1\n2024-04-02,Ann,Cy,0.5\n"


@pytest.mark.parametrize(
    ("every", "days"),
    [
        ("month", ["2024-01-31", "2024-02-29", "2024-03-31"]),
        ("quarter", ["2024-03-31"]),
        ("year", []),
        ("season", ["2024-02-09"]),
        ("week", [str(dt.date(2024, 1, 7) + dt.timedelta(7 * n)) for n in range(13)]),
        ("day", [str(dt.date(2024, 1, 5) + dt.timedelta(n)) for n in range(89)]),
    ],
)
def test_snapshot_days(cli, write, every, days):
    cli("run", write("log.csv", LOG), "--out", "out", "--every", every, "--set", "seasons.yearly=02-10")
    assert sorted(path.stem for path in Path("out/snapshots").iterdir()) == days


def test_days_end_in_the_ladders_time_zone(write):
    log = write("log.csv", HEADER + "2024-01-31T23:30:00Z,Ann,Bob,1\n")
    assert laddermill.rate(log).as_of == dt.date(2024, 1, 31)
    in_berlin = laddermill.rate(log, config={"timezone": "Europe/Berlin"})
    assert in_berlin.as_of == dt.date(2024, 2, 1)
    assert in_berlin.leaderboard("2024-01-31").empty


def test_named_seasons_carry_once_and_name_their_last_days():
    starts = {"spring": dt.date(2024, 1, 1), "summer": dt.date(2024, 2, 1), "autumn": dt.date(2024, 3, 1)}
    ladder = laddermill.rate(
        duels((0, "A", "B", 1)), config={"system": "elo", "seasons": {"starts": starts, "carry": 0.5}}
    )
    rows = [ladder.leaderboard(season).iloc[0] for season in starts]
    assert [(str(row.as_of), row.rating) for row in rows] == [
        ("2024-01-31", 1516),
        ("2024-02-29", 1508),
        ("2024-03-01", 1508),
    ]
