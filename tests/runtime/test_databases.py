"""Tables written into a game's database."""

import sys
import types
from pathlib import Path

import pyarrow as pa
import pytest

import laddermill
from laddermill.runtime.databases import Database
from laddermill.runtime.urls import is_url
from support import HEADER, PASSWORD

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
    assert Database(url).place == place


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
