"""Tables written into a game's database."""

import pyarrow as pa
import pytest

import laddermill
from laddermill.runtime.databases import Database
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
