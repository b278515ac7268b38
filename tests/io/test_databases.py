"""Tables written into a game's database."""

import contextlib
import json
import os
import sqlite3
import sys
import tempfile
import types
import uuid
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import laddermill
from laddermill.io.databases import Database
from laddermill.io.locations import is_url
from support import HEADER, PASSWORD, python, tallies

ODD = 'x"; drop table users; --'
QUOTED = '"x""; drop table users; --"'


@pytest.fixture
def ladder(cli, write):
    cli("run", write("log.csv", HEADER + "2024-01-05,007,'); drop table users; --,1\n"), "--out", "out")


def test_rows_are_replaced_and_names_stay_text(cli, database, ladder):
    database.run("create table users (name text)")
    for arguments in (["leaderboard", "out"], ["update", "--out", "out"]):
        assert PASSWORD not in cli(*arguments, "--to", database.url, "--table", ODD).output
        rows = database.run(f"select player, rank, rating from {QUOTED} order by rank")
        assert [row[:2] for row in rows] == [("007", 1), ("'); drop table users; --", 2)]
        assert rows[0][2] == laddermill.load("out").leaderboard().rating[0]
    laddermill.write(laddermill.load("out").history(), database.url, table="history")
    assert database.run("select count(*) from history") == [(2,)]
    assert "other columns" in cli.error("leaderboard", "out", "--to", database.url, "--table", "users")
    assert "--table" in cli.error("leaderboard", "out", "--to", database.url, status=2)


def test_a_reader_sees_the_old_rows_until_the_new_are_whole(database):
    target, seen = Database(database.url), []
    target.replace_rows("t", [pa.table({"x": [1]})])

    def tables(fails):
        for value in (2, 3):
            yield pa.table({"x": [value]})
            seen.append(database.run("select x from t"))
        if fails:
            raise laddermill.DataError("cut short")

    with pytest.raises(laddermill.DataError):
        target.replace_rows("t", tables(fails=True))
    target.replace_rows("t", tables(fails=False))
    assert seen == [[(1,)]] * 4 and database.run("select x from t order by x") == [(2,), (3,)]


def test_has_rows(database):
    target = Database(database.url)
    assert not target.has_rows(ODD)
    database.run(f"create table {QUOTED} (x integer)")
    assert not target.has_rows(ODD)
    database.run(f"insert into {QUOTED} values (1)")
    assert target.has_rows(ODD)


def test_has_rows_creates_no_file(tmp_path):
    assert not Database(f"sqlite:///{tmp_path}/game.db").has_rows("t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_rows_go_to_the_table_that_was_found_and_not_to_the_roles_own_schema(database):
    database.run("create table public.ratings (x bigint)")
    database.run("create schema game")
    try:
        Database(database.url).replace_rows("ratings", [pa.table({"x": [7]})])
        assert database.run("select x from public.ratings") == [(7,)]
        assert database.run("select count(*) from pg_tables where tablename = 'ratings'") == [(1,)]
    finally:
        database.run("drop schema game cascade")


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_role_that_can_create_nothing_fills_a_table_of_other_types(database):
    database.run("create table public.ratings (player bigint, rating integer, pool varchar(3))")
    (
        database.run("create role writer login password 'w'"),
        database.run("grant usage on schema public to writer"),
    )
    database.run("grant select, insert, delete on ratings to writer")
    database.run("revoke temporary on database postgres from public")
    target = Database(database.url.replace(f"game:{PASSWORD}", "writer:w"))
    rows = {"player": ["76561198000013630"], "rating": [5000.6], "pool": ["eu"]}
    target.replace_rows("public.ratings", [pa.table(rows)])
    with pytest.raises(laddermill.DataError, match="too long"):
        target.replace_rows("ratings", [pa.table(rows | {"pool": ["europe"]})])
    assert database.run("select * from ratings") == [(76561198000013630, 5001, "eu")]


def test_a_blank_and_a_null_stay_apart(database):
    Database(database.url).replace_rows("t", [pa.table({"n": [1, 2, 3], "x": ["", None, "NULL"]})])
    assert database.run("select x from t order by n") == [("",), (None,), ("NULL",)]


WHO = uuid.UUID(int=10)
ODD_TYPES = pa.table(
    {
        "date": ["2024-01-01"],
        "winner": ["A"],
        "loser": ["B"],
        "who": pa.array([WHO.bytes], pa.uuid()),
        "list": [[1, 2]],
        "struct": [{"a": "b"}],
        "bytes": [b"\xff\0"],
        "nanos": pa.array([1], pa.timestamp("ns")),
        "large": pa.array([2**64 - 1], pa.uint64()),
        "nothing": [None],
    }
)
AS_TEXT = {
    "who": str(WHO),
    "list": "[1,2]",
    "struct": '{"a":"b"}',
    "bytes": "\\xff00",
    "large": str(2**64 - 1),
}


def test_a_logs_own_columns_of_any_type_reach_a_database(database):
    laddermill.annotate(ODD_TYPES, database.url, table="t")
    texts = ", ".join(f'cast("{name}" as text)' for name in AS_TEXT)
    assert database.run(f"select {texts} from t") == [tuple(AS_TEXT.values())]


def test_a_logs_own_columns_of_any_type_reach_a_file(cli):
    for name in ("a.csv", "a.json", "a.parquet"):
        laddermill.annotate(ODD_TYPES, name)
    assert pd.read_csv("a.csv", dtype=str).iloc[0][list(AS_TEXT)].to_dict() == AS_TEXT
    (row,) = json.loads(Path("a.json").read_text())
    assert (row["who"], row["list"], row["nanos"]) == (str(WHO), [1, 2], "1970-01-01T00:00:00.000000001")


@pytest.mark.parametrize("ending", ["", " -- the night's", "; -- one\n-- two"])
def test_a_postgresql_query_with_odd_types_and_comments(cli, postgresql, ending):
    query = (
        "select date '2024-01-01' as date, inet '10.0.0.1' as player_a, json '\"--;\"' as player_b, "
        f"timetz '18:00+02' as clock, 1.234 as score_a, 2 as score_b{ending}"
    )
    clock = "--column", "played_at=date", "--column", "played_at=clock"
    cli("run", postgresql, "--out", "out", "--query", query, "--set", "log.decimal=,", *clock)
    assert tallies("out") == {"10.0.0.1": (0, 0, 1), '"--;"': (1, 0, 0)}
    assert laddermill.load("out").history().played_at[0].hour == 16


def test_an_error_in_mid_query_is_the_databases(cli, postgresql):
    query = "select 1 / (n - 90000) as x from generate_series(1, 100000) as n"
    said = cli.error("run", postgresql, "--out", "out", "--query", query)
    assert said.count("postgresql://game@") and "division by zero" in said


def test_sqlite_in_wal_mode_is_left_as_it_was(cli):
    with contextlib.closing(sqlite3.connect("game.db", isolation_level=None)) as connection:
        connection.execute("pragma journal_mode = wal")
        connection.execute("create table t as select '2024-01-01' as date, 'A' as winner, 'B' as loser")
    before = Path("game.db").read_bytes()
    cli("check", "sqlite:///game.db", "--query", "select * from t")
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("game.db", before)]


def abandoned_database(folder, mode):
    """Ann beat Bob. Without WAL, a writer then died with half of a change in the file."""
    code = f"""
import os, sqlite3
connection = sqlite3.connect("game.db", isolation_level=None)
connection.execute("pragma journal_mode = {mode}")
connection.execute("create table t as select '2024-01-01' as date, 'Ann' as winner, 'Bob' as loser")
if {mode != "wal"}:
    connection.execute("pragma cache_size = 1")
    connection.execute("begin")
    connection.execute("update t set winner = 'Cy'")
    connection.execute("create table filler as select zeroblob(1000000)")
    os._exit(0)
connection.close()
"""
    python(code, cwd=folder)


@pytest.mark.parametrize("mode", ["delete", "truncate", "persist"])
def test_sqlite_is_read_as_it_was_before_its_writer_crashed(cli, mode):
    abandoned_database(".", mode)
    assert Path("game.db-journal").stat().st_size
    cli("run", "game.db", "--query", "select * from t", "--out", "out")
    assert tallies("out") == {"Ann": (1, 0, 0), "Bob": (0, 0, 1)}


@contextlib.contextmanager
def without_root():
    """Permissions do not stop root."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("mode", ["wal", "delete"])
@pytest.mark.parametrize("rights", [0o444, 0o666])
def test_sqlite_that_cannot_be_read_in_a_read_only_folder_says_why(mode, rights):
    with tempfile.TemporaryDirectory() as folder:  # Another user cannot enter pytest's own.
        abandoned_database(folder, mode)
        for path in Path(folder).iterdir():
            path.chmod(rights)
        Path(folder).chmod(0o555)
        target = Database(f"sqlite:///{folder}/game.db")
        with without_root(), pytest.raises(laddermill.DataError, match=r"WAL mode.*journal.*its folder"):
            target.has_rows("t")
        Path(folder).chmod(0o755)
        for path in Path(folder).iterdir():
            path.chmod(0o644)
        assert target.has_rows("t")


@pytest.mark.parametrize("ending", ["", "?", "?connect_timeout=9&", "?client_encoding=LATIN1"])
def test_postgresql_in_latin1_is_read_and_written(cli, postgresql, ending):
    driver = pytest.importorskip("adbc_driver_postgresql.dbapi")
    name = f"latin_{uuid.uuid4().hex}"
    url = f"{postgresql.removesuffix('postgres')}{name}"
    with driver.connect(postgresql, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(f"create database {name} encoding 'LATIN1' locale 'C' template template0")
    query = "select date '2024-01-01' as date, 'Zo' || chr(235) as winner, 'René' as loser"
    cli("run", url + ending, "--query", query, "--out", "out", "--to", url + ending, "--table", "t")
    assert tallies("out") == {"Zoë": (1, 0, 0), "René": (0, 0, 1)}
    with pytest.raises(laddermill.DataError, match="no equivalent in encoding"):
        Database(url + ending).replace_rows("other", [pa.table({"player": ["李"]})])
    with driver.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute("select convert_to(player, 'LATIN1') from t order by rank")
        assert cursor.fetchall() == [(b"Zo\xeb",), (b"Ren\xe9",)]


# No server is reached: each of these is refused, or its driver is a stand-in.
SPELLINGS = [
    "jdbc:postgresql://127.0.0.1:1/game?user=me&password=QQQ",
    "jdbc:postgresql:game?password=QQQ",
    "host=127.0.0.1 port=1 password=QQQ",
    "user=me password = 'QQQ ZZZ'",
    "Server=127.0.0.1;Uid=me;Pwd=QQQ",
    "me:QQQ@127.0.0.1:1/game",
    "postgresql:/me:QQQ@127.0.0.1:1/game",
    "'postgresql://me:QQQ@127.0.0.1:1/game'",
    "URL=postgresql://me:QQQ@127.0.0.1:1/game",
    "mysql://me:QQQ@127.0.0.1:1/game",
    "sqlite+pysqlcipher://:QQQ@/game.db",
    "sqlite:///game.db?password=QQQ",
    "postgresql://me:QQQ/game",
    "postgresql://me:QQQ/ZZZ@127.0.0.1:1/game",
    "postgresql://127.0.0.1:1?password=QQQ@ZZZ",
    "postgresql://127.0.0.1:1/game?password=QQQ&ZZZ",
]
PARSED = [
    " postgresql://me:QQQ@127.0.0.1:1/game",
    "postgresql+psycopg_async://me:QQQ@127.0.0.1:1/game",
    "postgresql://me@club:QQQ@127.0.0.1:1/game",
    "postgresql://me:QQQ@ZZZ@127.0.0.1:1/game",
    "postgresql://me:QQQ@ZZZ/ZZZ@127.0.0.1:1/game",
    "postgresql://me:QQQ?ZZZ=#[%zz@127.0.0.1:1/game",
    "postgresql://127.0.0.1:1/game?pass%77ord=QQQ@ZZZ",
    "postgresql://127.0.0.1:1/game?password=QQQ&ZZZ=ZZZ",
    "postgresql://127.0.0.1:1/game?pwd=QQQ",
    "postgresql://127.0.0.1:1/game;password=QQQ",
]


@pytest.mark.parametrize("url", SPELLINGS + PARSED)
def test_a_password_is_never_shown(cli, sample, monkeypatch, url):
    def connect(target):
        raise OSError(f"cannot use {target}")

    driver = types.SimpleNamespace(Error=OSError, connect=connect)
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", driver)
    status = 1 if url in PARSED else 2
    said = cli.error("check", url, "--query", "select 1", status=status)
    said += cli.error("leaderboard", sample, "--to", url, "--table", "t", status=status)
    for command, option in (("leaderboard", "--to"), ("report", "--to"), ("report", "--site")):
        said += cli.error(command, sample, option, url, status=2)
    assert "QQQ" not in said and "ZZZ" not in said and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("url", "place"),
    [
        ("postgres://me:p?#[:w@host:5432/game", "postgres://me@host:5432/game"),
        ("PostgreSQL+psycopg2://me%40club:p%2Fw@host/game", "PostgreSQL+psycopg2://me%40club@host/game"),
        ("postgresql://host/game?password=p@w&sslmode=require", "postgresql://host/game?sslmode=require"),
        (
            "postgresql:///game?host=/tmp&sslpassword=w&require_auth=md5",
            "postgresql:///game?host=/tmp&require_auth=md5",
        ),
        ("postgresql://me:w@[::1]:1,[::1]:2/game", "postgresql://me@[::1]:1,[::1]:2/game"),
        (
            "postgresql://me@host:1/game?application_name=a@b",
            "postgresql://me@host:1/game?application_name=a@b",
        ),
        ("postgresql://host:1/game?user=me@club", "postgresql://host@club"),
        ("postgresql://", "postgresql://"),
    ],
)
def test_a_place_is_the_one_that_stored_ladders_have(url, place):
    assert Database(url).origin == place


@pytest.mark.parametrize(
    "path", ["host=eu/day=1/*.csv", "C:\\logs\\me@club.csv", "logs/10:00@club.csv", "C://a.csv"]
)
def test_a_path_is_no_url(path):
    assert not is_url(path)


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_an_at_sign_in_the_user_and_the_password_connects(database):
    database.run("""create role "me@club" login password 'p@s?s#%zz'""")
    url = database.url.replace(f"game:{PASSWORD}", "me@club:p@s%3Fs#%zz")
    try:
        assert not Database(" " + url.replace("://", "+psycopg_async://")).has_rows("t")
    finally:
        database.run('drop role "me@club"')


def test_a_table_from_before_a_new_column_is_still_written(database):
    log = pd.DataFrame({"played_at": ["2024-01-01"], "winner": ["Ann"], "loser": ["Bob"]})
    laddermill.rate(log).leaderboard(to=database.url, table="board")
    later = laddermill.rate(log.assign(loser="Cy"), overrides={"leaderboard.rank_by": "conservative"})
    with pytest.warns(laddermill.LaddermillWarning, match="lacks .conservative_rating"):
        later.leaderboard(to=database.url, table="board")
    assert database.run("select player from board order by player") == [("Ann",), ("Cy",)]
