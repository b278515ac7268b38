"""`init` on logs whose matches are spread over tables, keys or files."""

import contextlib
import itertools
import json
import sqlite3
import tomllib
from pathlib import Path

import pytest

import laddermill
from laddermill.configure.guess.joins import Schema

PAIRS = list(itertools.permutations(["Ann", "Bob", "Cy", "Di"], 2))
GAMES = [{"game_id": n, "winner": a, "loser": b} for n, (a, b) in enumerate(PAIRS, 1)]


def initialised(log):
    laddermill.init(log, system="elo")
    return tomllib.loads(Path("laddermill.toml").read_text())["log"]


def test_a_query_has_names_and_dates_and_keeps_namesakes_apart():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript("""
            create table players (id integer primary key, name, wins);
            create table nights (id integer primary key, date);
            create table games (held references nights, winner_id, loser_id);
            insert into players values (1, 'Ann', 1), (2, 'Bob', 1), (3, 'Ann', 0);
            insert into nights values (5, '2024-03-01');
            insert into games values (5, 1, 3), (6, 2, 9);
        """)
        rows = connection.execute(Schema(connection).query("games"))
        assert [own[0] for own in rows.description] == ["held", "held_date", "winner", "loser"]
        assert rows.fetchall() == [(5, "2024-03-01", "Ann", "Ann #3"), (6, None, "Bob", "9")]
        query = Schema(connection).query("games")
        connection.execute("update players set name = 'Anna' where id = 1")
        assert connection.execute(query).fetchone()[2:] == ("Anna", "Ann #3")


@pytest.mark.parametrize(
    ("columns", "expected"),
    [("club_name, first_name, last_name", "b c"), ("team_name, name, x", "b"), ("x, y, player_name", "c")],
)
def test_a_player_does_not_get_the_name_of_a_club(columns, expected):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"""
            create table players (id integer primary key, {columns});
            create table games (winner_id);
            insert into players values (1, 'a', 'b', 'c');
            insert into games values (1);
        """)
        assert connection.execute(Schema(connection).query("games")).fetchall() == [(expected,)]


def test_a_field_does_not_replace_the_key_that_a_star_stood_for(cli, write):
    write("log.json", json.dumps({"2024-03-01": {"key": "k", "games": GAMES}}))
    log = {"records": "*.games", "columns": {"played_at": "parent.key"}}
    assert len(laddermill.rate("log.json", config={"log": log}).leaderboard(min_games=0)) == 4


@pytest.mark.parametrize(
    ("document", "records"),
    [
        ({f"2024-03-{game['game_id']:02}": game for game in GAMES}, "*"),
        ({f"2024-03-0{n + 1}": {"all": {"games": GAMES[n::4]}} for n in range(4)}, "*.all.games"),
    ],
)
def test_matches_under_keys_that_are_dates(cli, write, document, records):
    write("log.json", json.dumps(document))
    log = initialised("log.json")
    assert (log["records"], log["columns"]["played_at"]) == (records, "parent.key")


def test_a_list_keeps_the_date_outside_it(cli, write):
    write("log.json", json.dumps({"date": "2024-03-01", "games": GAMES}))
    assert initialised("log.json")["columns"]["played_at"] == "parent.date"


def test_each_file_is_one_match(cli, write):
    for n, (a, b) in enumerate(PAIRS, 1):
        teams = [{"name": a, "score": n % 5}, {"name": b, "score": n % 3}]
        match = {"match_id": n, "date": f"2024-03-{n:02}", "teams": teams, "events": [{"minute": 1}]}
        write(f"logs/{n}.json", json.dumps(match))
    log = initialised("logs")
    assert (log["records"], log["columns"]["played_at"]) == (".", "date")
