"""A club's logs in every form, and the table that its matches have to give, worked out in plain Python."""

import contextlib
import csv
import datetime as dt
import gzip
import json
import random
import sqlite3
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

PLAYERS = ["Ann", "Bob", "Cy", "Dee", "Eve", "Fay"]
MODES = [None, "additions", "mirror", "dataset"]
# The commands and modes under which a match leaves the ladder when it leaves its file.
FOLLOWING = [("update", "mirror"), ("update", "dataset"), ("run", None)]


class Game(NamedTuple):
    id: int | str
    at: str
    winner: str
    loser: str
    status: str = "ok"  # Or "unplayed", "annulled", which the settings skip, or "void".

    @property
    def reversed(self):
        return self._replace(winner=self.loser, loser=self.winner)

    def but(self, status):
        return self._replace(status=status)


def season(count, a_day=4, has_clock=True):
    """Matches with the ids 1, 2, 3 and so on, from 1 January 2024."""
    games = []
    for number in range(count):
        at = dt.datetime(2024, 1, 1, 10) + dt.timedelta(number // a_day, minutes=7 * (number % a_day))
        players = random.Random(number).sample(PLAYERS, 2)
        games.append(Game(number + 1, str(at if has_clock else at.date()), *players))
    return games


LATE = Game(9999, "2024-03-01 12:00:00", "Fay", "Ann")


@dataclass
class Log:
    """A file in the format that its name says."""

    name: str
    has_ids: bool = True
    is_long: bool = False
    # Further columns. Each is a value, or a function of the game.
    more: dict = field(default_factory=dict)
    games: list = field(default_factory=list)

    def __str__(self):
        return self.name

    def rows(self, games):
        own = ["player", "rank"] if self.is_long else ["player_a", "player_b", "result"]
        rows = [["match_id", "played_at", *own, "status", "void", *self.more]]
        for game in games:
            first, second = ("", "") if game.status == "unplayed" else ("1", "2")
            seats = [[game.winner, game.loser, first]]
            if self.is_long:
                seats = [[game.winner, first], [game.loser, second]]
            status = "annulled" if game.status == "annulled" else "ok"
            more = [str(value(game)) if callable(value) else value for value in self.more.values()]
            void = "yes" if game.status == "void" else ""
            rows += [[str(game.id), game.at, *seat, status, void, *more] for seat in seats]
        return rows if self.has_ids else [row[1:] for row in rows]

    def save(self, games):
        """For a workbook, `games` may be a dict of sheets."""
        self.games, path = games, Path(self.name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".xlsx":
            sheets = games if isinstance(games, dict) else {"Games": games}
            save_workbook(path, {title: self.rows(own) for title, own in sheets.items()})
        else:
            save_table(path, self.rows(games))
        return self

    def add(self, *games):
        if isinstance(self.games, dict):
            title = list(self.games)[-1]
            return self.save(self.games | {title: [*self.games[title], *games]})
        return self.save([*self.games, *games])


def save_workbook(path, sheets):
    book = openpyxl.Workbook(write_only=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)


def save_table(path, table):
    path, (header, *rows) = Path(path), table
    if path.suffix == ".parquet":
        columns = [pa.array([row[index] for row in rows], pa.string()) for index in range(len(header))]
        pq.write_table(pa.table(columns, header), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(dict(zip(header, row, strict=True))) + "\n" for row in rows))
    elif path.suffix == ".xlsx":
        save_workbook(path, {"Sheet": table})
    elif path.suffix == ".db":
        path.unlink(missing_ok=True)
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.execute("pragma synchronous = off")
            database.execute(f"create table games ({', '.join(map(json.dumps, header))})")
            database.executemany(f"insert into games values ({', '.join('?' * len(header))})", rows)
    else:
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(table)


def job(command, mode, *logs, **log_settings):
    """The arguments of a job on the ladder L. It also writes the settings that a new ladder takes."""
    settings = {"query": "select * from games", "skip.status": "annulled", "mode": mode} | log_settings
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items() if value is not None]
    Path("laddermill.toml").write_text("\n".join(['system = "elo"', "[log]", *lines, ""]))
    return command, *map(str, logs), "--out", "L"


def assert_rated(games, ladder="L"):
    """The published table is Elo's for just these matches, in this order."""
    ratings = defaultdict(lambda: 1500.0)
    for game in games:
        gain = 32 / (1 + 10 ** ((ratings[game.winner] - ratings[game.loser]) / 400))
        ratings[game.winner] += gain
        ratings[game.loser] -= gain
    wins, losses = Counter(game.winner for game in games), Counter(game.loser for game in games)
    rows = pq.ParquetFile(Path(ladder, "leaderboard.parquet")).read().to_pylist()
    records = sorted((row["player"], row["wins"], row["losses"]) for row in rows)
    expected = sorted((name, wins[name], losses[name]) for name in ratings)
    assert records == expected, f"Other matches are rated: {records}, and not {expected}"
    found = {row["player"]: row["rating"] for row in rows}
    assert found == pytest.approx(dict(ratings), abs=1e-6), "The matches are rated in another order"


def assert_goes_on(cli, night, log, games):
    """These matches are rated, and the next night, which adds one to this log, does not stop."""
    assert_rated(games)
    log.add(LATE)
    cli(*night)
    assert_rated([*games, LATE])
