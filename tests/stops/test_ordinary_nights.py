"""A year of ordinary nights has no stop, however the logs are exported, and ends at the right tables."""

import datetime as dt
import random
import sqlite3
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import IS_LONG, assert_same_ladder

COLUMNS = ["match_id", "date", "player_a", "player_b", "result", "leaver", "kind"]
NEWCOMERS = ["Zoë", "NA", "Li, Lei", "O'Neil", "Ann B", "Salt and Pepper", "007", "7", "李雷", "Bobby", "x+y"]


def year_of_matches(has_clock):
    """Each day's rows: quiet days, rematches, newcomers, leavers, casual games and now and then a bad row."""
    chance, players, number = random.Random(1), ["Ann", "Bob", "Cy", "Dee"], 0
    for count in range(366):
        day, rows = dt.date(2024, 1, 1) + dt.timedelta(count), []
        players += NEWCOMERS[count // 30 : count // 30 + 1] * (count % 30 == 29)
        is_at_turn = (day.month % 3 == 0 and day.day >= 26) or (day.month % 3 == 1 and day.day <= 4)
        if not (IS_LONG or is_at_turn):
            continue  # The turn of each quarter is where snapshots end, and where settings change.
        for minute in range(chance.choice([0, 1, 3, 6]) if count else 3):
            a, b = chance.sample(players, 2)
            number, date = number + 1, f"{day} 19:{minute:02}" if has_clock else str(day)
            result = "void?" if number % 60 == 0 else chance.choice(["1", "0", "0.5"])
            rows.append(
                [
                    number,
                    date,
                    a,
                    b,
                    result,
                    a * (number % 17 == 0),
                    "casual" if number % 9 == 0 else "ranked",
                ]
            )
        yield day, rows


def save(rows, path, has_ids):
    Path(path).parent.mkdir(exist_ok=True)
    pd.DataFrame(rows, columns=COLUMNS).iloc[:, int(not has_ids) :].to_csv(path, index=False)
    return path


def export(way, days, has_ids):
    """Tonight's log, from the rows of each day so far."""
    everything, week = ([row for rows in some for row in rows] for some in (days, days[-7:]))
    if way == "database":
        with sqlite3.connect("game.db") as connection:
            pd.DataFrame(everything, columns=COLUMNS).to_sql(
                "matches", connection, if_exists="replace", index=False
            )
        return "sqlite:///game.db"
    if way == "a file a day":
        return Path(save(days[-1], f"logs/{len(days):03}.csv", has_ids)).parent
    if way == "overlapping weeks":
        return save(week, f"logs/{len(days):03}.csv", has_ids)
    rows = {"rotated": days[-1], "window": week[::-1]}.get(way, everything)
    return save(rows, "logs/log.csv", has_ids)


@pytest.mark.parametrize(
    ("way", "has_ids", "mode"),
    [
        ("growing", False, None),
        ("rotated", True, None),
        ("a file a day", False, None),
        ("overlapping weeks", False, None),
        ("window", True, "additions"),
        ("sheet", False, "mirror"),
        ("database", True, "mirror"),
        ("rebuilt", True, None),
    ],
)
def test_a_year_of_nights(cli, write, way, has_ids, mode):
    log = {"on_bad_rows": "skip", "only": {"kind": "ranked"}, "mode": mode, "query": "select * from matches"}
    config = {"names": "names.csv", "log": log, "snapshots": {"every": "quarter"}, "banned": []}
    night, days = laddermill.run if way == "rebuilt" else laddermill.update, []
    for day, rows in year_of_matches(has_clock=way in ("window", "database", "growing")):
        days.append(rows)
        write("names.csv", f"player,name\nAnn,Ann of month {day.month}\n")
        if day == dt.date(2024, 4, 3):
            config["banned"] = ["Dee"]
        if day == dt.date(2024, 7, 4):
            config["closed"] = "2024-06-30"
        if mode == "mirror" and day.day == 29 and (earlier := days[-3] + days[-4]):
            earlier[0][4] = "0" if earlier[0][4] == "1" else "1"
        night(export(way, days, has_ids), "ladder", config=config, as_of=day)
    everything = save([row for rows in days for row in rows], "all.csv", has_ids)
    laddermill.run(everything, "expected", config=config, as_of=day)
    assert_same_ladder("ladder", "expected")
