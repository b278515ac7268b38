"""What a reading leaves out can speak against it."""

import contextlib
import datetime as dt
import random
import sqlite3

import pyarrow as pa
import pytest

import laddermill
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.objections import objections
from laddermill.configure.guess.reading import Candidate
from laddermill.configure.guess.sample import Sample

pytestmark = pytest.mark.usefixtures("cli")
NAMES = ["Ann", "Bob", "Cy", "Dee", "Eve", "Flo", "Gus", "Hal"]
DUEL = {"played_at": "date", "winner": "winner", "loser": "loser"}
UNDATED = {"winner": "winner", "loser": "loser"}
LONG = {"played_at": "date", "match_id": "game", "player": "name", "rank": "place"}


def rows(template):
    chance = random.Random(1)
    for n in range(30):
        a, b, c = chance.sample(NAMES, 3)
        day = dt.date(2024, 1, 1) + dt.timedelta(n)
        yield template.format(
            a=a, b=b, c=c, n=n, day=day, few=n % 7, unix=chance.randint(16 * 10**8, 17 * 10**8)
        )


@pytest.mark.parametrize(
    ("header", "template", "columns", "said"),
    [
        ("date,winner,loser,with", "{day},{a},{b},{c}", DUEL, 'leaves out "with"'),
        ("date,winner,loser,all", "{day},{a},{b},{a}+{c}+{b}", DUEL, 'leaves out "all"'),
        ("date,winner,loser,all", "{day},{a},{b},{a}+{b}", DUEL, None),
        ("date,winner,loser,served", "{day},{a},{b},{b}", DUEL, None),
        ("date,winner,loser,country", "{day},{a},{b},{c}", DUEL, None),
        ("date,w1,w2,loser", "{day},{a},Guest {n},{b}", DUEL | {"winner": "w1"}, 'leaves out "w2"'),
        ("id,winner,loser", "{unix},{a},{b}", UNDATED, None),
        ("ref,date,winner,loser", "{n},{day},{a},{b}\n{n},{day},{a},{b}", DUEL, 'leaves out "ref"'),
        ("ref,date,winner,loser", "{n},{day},{a},{b}\n{n},{day},{b},{a}", DUEL, None),
        ("ref,date,winner,loser", "{few},{day},{a},{b}", DUEL, None),
        ("date,game,name,place", "{day},{n},Red,1\n{day},{n},Blue,2", LONG, "together in every match"),
        ("date,game,name,place", "{day},{n},{a},1\n{day},{n},{b},2", LONG, None),
        (
            "date,game,name,place",
            "\n".join(f"{{day}},{{n}},{who},1" for who in [*"STUVWX", "{a}"]),
            LONG,
            None,
        ),
        (
            "date,w1,w2,l1,l2",
            "{day},{a},{a}son,{b},{b}son",
            DUEL | {"winner": ["w1", "w2"], "loser": ["l1", "l2"]},
            "together in every match",
        ),
    ],
)
def test_objections(header, template, columns, said):
    cells = zip(*(line.split(",") for line in "\n".join(rows(template)).splitlines()), strict=True)
    table = dict(zip(header.split(","), map(list, cells), strict=True))
    own = [Column(index, name, name, table[name], ",") for index, name in enumerate(table)]
    sample = Sample("log.csv", own, pa.table(table), {}, False)
    found = objections(Candidate(log={"columns": columns}), sample)
    assert said in found[0] if said else not found


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("date,winner,loser,with", "{day},{a},{b},{c}"),
        ("zz,winner,loser", "{unix},{a},{b}"),
        ("zz,winner,loser", "{unix}000,{a},{b}"),
        ("updated,winner,loser", "{day},{a},{b}"),
    ],
)
def test_a_reading_with_an_objection_is_asked_about(write, header, template):
    with pytest.raises(laddermill.DataError):
        laddermill.init(write("log.csv", "\n".join([header, *rows(template), ""])))


def test_the_largest_table_need_not_be_the_matches():
    with contextlib.closing(sqlite3.connect("club.db")) as database, database:
        database.execute("create table messages (date, sender, receiver)")
        database.execute("create table games (date, winner, loser)")
        games = [row.split(",") for row in rows("{day},{a},{b}")]
        database.executemany("insert into messages values (?, ?, ?)", games * 9)
        database.executemany("insert into games values (?, ?, ?)", games)
    assert "games" in laddermill.init("club.db")["log"]["query"]


def test_a_bad_row_beside_a_lone_loser_gives_no_traceback(cli, write):
    rows = [f"2024-01-{day:02},P{day % 4}x,P{(day + 1) % 4}x,P{day % 4}x" for day in range(1, 29)]
    log = write("log.csv", "\n".join(["date,p1,p2,loser", *rows, "2024-02-01,P1x,P2x,Nobody"]) + "\n")
    assert "did not play" in cli("init", log).stderr
