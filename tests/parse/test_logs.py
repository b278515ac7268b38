"""Logs in the forms that people export and type."""

import csv
import datetime as dt
import gzip
import io
import random
import subprocess
import unicodedata
import uuid
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
from laddermill.base.limits import Sizes
from support import (
    HEADER,
    IS_LONG,
    TINY,
    assert_same,
    board,
    command,
    duels,
    long_frame,
    random_matches,
    seeds,
    working_with,
)

TIME_FORMS = [
    lambda t: t.isoformat(),
    lambda t: f"{t:%Y-%m-%d %H:%M:%S}",
    lambda t: f"{t:%Y%m%dT%H%M%S}Z",
    lambda t: t.astimezone(dt.timezone(dt.timedelta(hours=5.5))).strftime("%Y-%m-%dT%H:%M:%S.%f%z"),
    lambda t: f"{t:%d.%m.%Y %H:%M:%S}",
    lambda t: f"{t.month}/{t.day}/{t.year} {t.hour % 12 or 12}:{t:%M:%S %p}",
    lambda t: f"{t:%a %b} {t.day} {t:%Y %H:%M:%S}",
    lambda t: f"{t.day} {t:%B %Y, %H:%M:%S}",
    lambda t: str(int(t.timestamp())),
    lambda t: str(int(t.timestamp() * 1000)),
]
RESULT_WORDS = [
    ("1", "0.5", "0"),
    ("1,0", "0,5", "0,0"),
    ("1-0", "½-½", "0-1"),
    ("Win", "draw", "LOSS"),
    ("H", "D", "A"),
    ("white", "tie", "black"),
]


def dressed_up(matches, chance):
    """A wide log's bytes, in a random mix of the accepted forms."""
    spell_time, words = chance.choice(TIME_FORMS), chance.choice(RESULT_WORDS)
    outcome = chance.choice(["result", "scores", "score", "winner"])

    def name(text):
        return (
            chance.choice(["", " "])
            + unicodedata.normalize(chance.choice(["NFC", "NFD"]), text)
            + chance.choice(["", "\u00a0"])
        )

    players = chance.choice(
        [("player_a", "player_b"), ("Home Team", "away-team"), ("PLAYER 1", "Player 2"), ("White", "Black")]
    )
    rows = []
    for match in matches:
        (a,), (b,) = match.sides
        x, y = match.scores
        index = 0 if x > y else 1 if x == y else 2
        cells = {
            "result": {"Result": words[index]},
            "scores": {"score1": x, "Score 2": f"{y}.0"},
            "score": {"Score": f"{x}{chance.choice(['-', '–', ' : '])}{y}"},
            "winner": {"winner": (name(a), "Draw", name(b))[index]},
        }[outcome]
        note = chance.choice(["", "two\nlines", 'a "quote"', "a,b;c|d"])
        rows.append(
            {
                "Date": spell_time(match.time),
                players[0]: name(a),
                players[1]: name(b),
                "pool": match.pool,
                "note": note,
                **cells,
            }
        )
    headers = chance.sample(list(rows[0]), len(rows[0]))
    delimiter, ending = chance.choice(",;\t|"), chance.choice(["\n", "\r\n", "\r"])
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=delimiter,
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator="\n",
    )
    text.write(chance.choice(["", f"sep={delimiter}\n", f"Club ladder, 2024{delimiter * 2}\n\n"]))
    writer.writerow(headers)
    for row in rows:
        writer.writerow([row[header] for header in headers] + [""] * chance.choice([0, 0, 2]))
        text.write(chance.choice(["", "", "", "\n", delimiter * 3 + "\n", "  \n"]))
    data = (chance.choice(["", "\ufeff"]) + text.getvalue().replace("\n", ending)).encode()
    return chance.choice([data, data, gzip.compress(data), pa.compress(data, "zstd", asbytes=True)])


def clean_matches(seed):
    # The last is on a day that settles whether the day or the month comes first.
    *matches, last = random_matches(seed, 20, wide=True, leaving=0)
    return [*matches, replace(last, time=last.time.replace(day=28))]


@pytest.mark.fuzz
@given(seed=seeds, sizes=st.sampled_from([Sizes(), TINY]))
@settings(max_examples=150 if IS_LONG else 75)
def test_any_mix_of_forms_gives_the_clean_result(tmp_path_factory, seed, sizes):
    matches, path = clean_matches(seed), tmp_path_factory.mktemp("forms") / "log.csv"
    path.write_bytes(dressed_up(matches, random.Random(seed)))
    with working_with(sizes):
        assert_same(board(path).reset_index(), board(long_frame(matches)).reset_index())


@pytest.mark.fuzz
@given(seed=seeds, kind=st.sampled_from(["wide", "long", "parquet"]))
@settings(max_examples=400 if IS_LONG else 200)
def test_damaged_bytes_give_a_result_or_our_own_error(tmp_path_factory, seed, kind):
    chance, teams = random.Random(seed), long_frame(random_matches(seed, 6))
    if kind == "wide":
        data = bytearray(dressed_up(clean_matches(seed), chance))
    else:
        data = bytearray(teams.to_csv().encode() if kind == "long" else teams.to_parquet(compression=None))
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 1, 9])] = chance.choice(
            [b'"', b",", b"\n", b"9", b"-", b"\0", chance.randbytes(1)]
        )
    path = tmp_path_factory.mktemp("damage") / "log.csv"
    path.write_bytes(data[: chance.choice([None, None, None, chance.randrange(len(data))])])
    try:
        found = board(path, config={"log": {"on_bad_rows": chance.choice(["fail", "skip"])}})
    except laddermill.DataError as error:
        assert "log.csv" in str(error) or "no matches" in str(error)
    else:
        assert found.rating.between(0, 10_000).all()


@pytest.mark.xfail(reason="pyarrow aborts the process in RowGroupMetaData.column")
def test_parquet_whose_schema_contradicts_its_statistics_gives_our_own_error(write):
    data = long_frame(random_matches(1, 6)).to_parquet(compression=None)
    # In the footer, the column turns from optional to required.
    path = write("log.parquet", data.replace(b"\x25\x02\x18\x06player", b"\x25\x00\x18\x06player"))
    done = subprocess.run(command("check", path), capture_output=True, text=True, cwd=path.parent)
    assert done.returncode == 1 and "damaged" in done.stderr, done.stderr


def time_of(value, **config):
    log = pa.table(
        {"played_at": value if isinstance(value, pa.Array) else [value], "winner": ["A"], "loser": ["B"]}
    )
    return (
        laddermill.rate(log, config=config, accept="dates")
        .history("A")
        .played_at[0]
        .isoformat()
        .removesuffix("+00:00")
    )


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("2024-01-31T18:05:00.123456789-08:00", "2024-02-01T02:05:00.123456"),
        ("20240131", "2024-01-31T00:00:00"),
        (20240131, "2024-01-31T00:00:00"),
        (20240131.0, "2024-01-31T00:00:00"),
        (1706724300.5, "2024-01-31T18:05:00.500000"),
        (-1000000000, "1938-04-24T22:13:20"),
        ("1/31/2024 12:05 AM", "2024-01-31T00:05:00"),
        ("1/31/2024 6:05\u202fpm", "2024-01-31T18:05:00"),
        ("2024/01/31 6:05:00 PM GMT+1", "2024-01-31T17:05:00"),
        ("Wed, 31 Jan 2024 18:05:00 GMT", "2024-01-31T18:05:00"),
        ("January 31st, 2024", "2024-01-31T00:00:00"),
        ("31-Jan-2024", "2024-01-31T00:00:00"),
        ("03/03/2024", "2024-03-03T00:00:00"),
        ("1700-01-01", "1700-01-01T00:00:00"),
        (pa.array([dt.date(1872, 11, 30)]), "1872-11-30T00:00:00"),
        (pa.array([dt.date(2024, 1, 31)], pa.date64()), "2024-01-31T00:00:00"),
        *(
            (pa.array([dt.datetime(2024, 1, 31, 18)], pa.timestamp(unit)), "2024-01-31T18:00:00")
            for unit in ("s", "ms", "us", "ns")
        ),
        (pa.array([0], pa.timestamp("s", "Asia/Tokyo")), "1970-01-01T00:00:00"),
    ],
)
def test_spellings_of_a_time(value, expected):
    assert time_of(value) == expected


@pytest.mark.parametrize(
    "value",
    [
        "2024-02-30",
        "1699-12-31",
        "45322",
        "1/31/24",
        "2024-01-31 25:00",
        "2024-01-31 10:00 EST",
        "202401311805",
    ],
)
def test_what_is_no_time(value):
    with pytest.raises(laddermill.DataError, match="is not a date"):
        time_of(value)


@pytest.mark.parametrize(
    ("local", "expected"),
    [
        ("2024-01-31 12:00", "2024-01-31T11:00:00"),
        ("31.07.2090 12:00", "2090-07-31T10:00:00"),
        ("2024-03-31 01:59", "2024-03-31T00:59:00"),
        ("2024-03-31 02:30", "2024-03-31T01:30:00"),
        ("2024-03-31 03:00", "2024-03-31T01:00:00"),
        ("2024-10-27 02:30", "2024-10-27T00:30:00"),
        ("2024-10-27T02:30+01:00", "2024-10-27T01:30:00"),
        (dt.date(2024, 7, 1), "2024-06-30T22:00:00"),
        (1706724300, "2024-01-31T18:05:00"),
    ],
)
def test_time_zones_and_daylight_saving(local, expected):
    assert time_of(local, timezone="Europe/Berlin") == expected


def test_date_settings():
    assert time_of("01/02/2024", log={"day_first": True}) == "2024-02-01T00:00:00"
    assert time_of("01/02/2024", log={"day_first": False}) == "2024-01-02T00:00:00"
    assert (
        time_of("01/02/24 10h", log={"date_format": "%d/%m/%y %Hh"}, timezone="Asia/Tokyo")
        == "2024-02-01T01:00:00"
    )


def test_the_last_row_can_settle_the_order_of_day_and_month(write):
    log = write("log.csv", HEADER + "01/02/2024,A,B,1\n" * 40 + "01/31/2024,A,B,1\n")
    with working_with(TINY):
        assert str(laddermill.rate(log).history("A").played_at[0].date()) == "2024-01-02"


def test_a_file_with_both_orders_is_refused(cli, write):
    log = write("log.csv", HEADER + "13/01/2024,A,B,1\n01/14/2024,A,B,1\n")
    message = cli.error("run", log, "--out", "out", "--set", "log.on_bad_rows=skip")
    assert all(word in message for word in ("line 2", "line 3", "day_first"))


def test_one_player_across_types(write, tmp_path):
    pq.write_table(
        pa.table({"date": ["2024-01-01"], "winner": [7], "loser": [8.0], "id": [1.0]}), tmp_path / "a.parquet"
    )
    write("b.csv", "id,date,winner,loser\n1,2024-01-01,7,8\n2,2024-01-02,7,007\n")
    assert board(tmp_path).games.to_dict() == {"7": 2, "8": 1, "007": 1}


def test_uuid_columns_equal_their_text(write, tmp_path):
    one = uuid.UUID(int=2**100 + 171)
    ids = pa.array([one.bytes], pa.binary(16)).cast(pa.uuid())
    log = pa.table({"id": ids, "date": ["2024-01-01"], "winner": ["A"], "loser": ["B"]})
    assert board([log, write("b.csv", f"id,date,winner,loser\n{one},2024-01-01,A,B\n")]).games["A"] == 1


def test_a_float_that_has_lost_digits_is_refused():
    with pytest.raises(laddermill.DataError, match="too large"):
        laddermill.rate(duels((0, 76561198000000001.0, 2.0, 1)))


def test_hive_partitions_are_columns(tmp_path):
    log = long_frame(random_matches(3, pools=["5 min", "a/b"], ties_in_time=False))
    log.assign(date=log.played_at.dt.year).to_parquet(tmp_path / "logs", partition_cols=["pool", "date"])
    assert_same(board(tmp_path / "logs"), board(log))
    assert_same(board(f"{tmp_path}/logs/**/*.parquet"), board(log))


def test_a_folder_may_hold_the_ladder_and_the_side_files(cli, write):
    write("log.csv", HEADER + "2024-01-05,A,B,1\n2024-03-05,A,B,1\n")
    write("aliases.csv", "alias,player\nA,Ann\n")
    for _ in range(2):
        assert cli.json("run", ".", "--out", "ladder", "--set", "aliases=aliases.csv")["matches"] == 2


def test_several_headers_under_one_name(cli, write):
    log = write(
        "log.csv",
        "Season,No,Day,Time,W1,W2,L1,L2\n1,23,2024-01-05,7:00 PM,A,B,C,D\n12,3,2024-01-05,18:00,C,A,B,D\n",
    )
    pairs = [
        "match_id=Season",
        "match_id=No",
        "played_at=Day",
        "played_at=Time",
        "winner=W1",
        "winner=W2",
        "loser=L1",
        "loser=L2",
    ]
    cli("run", log, "--out", "out", *(part for pair in pairs for part in ("--column", pair)))
    rows = cli.json("history", "out", "A")
    assert [(row["match_id"], row["opponents"]) for row in rows] == [("12/3", "B, D"), ("1/23", "C, D")]


def test_the_winner_gets_no_advantage_for_being_written_first():
    log = pd.DataFrame({"date": ["2024-01-01"], "winner": "A", "loser": "B"})
    assert board(log, config={"system": "elo", "rating": {"advantage": 100}}).rating["A"] == 1516


def test_own_words(cli, write):
    log = write(
        "log.csv", HEADER + "2024-01-05,A,B,X\n2024-01-06,A,B,2\n2024-01-07,A,B,1\n2024-01-08,A,B,pp\n"
    )
    config = write("s.toml", '[log.results]\nX = 0.5\n2 = 0\nPP = "unplayed"\n')
    assert cli.json("run", log, "--out", "out", "--config", config)["unplayed"] == 1
    assert [row["score"] for row in cli.json("history", "out", "A")] == [0.5, 0, 1]


def test_long_logs_take_words_for_ranks_and_sum_scores(write):
    ranks = write(
        "a.csv", "match_id,date,player,rank\n1,2024-01-01,A,1st\n1,2024-01-01,B,DNF\n1,2024-01-01,C,T2\n"
    )
    assert list(board(ranks, config={"log": {"results": {"DNF": 99}}}).index) == ["A", "C", "B"]
    scores = write(
        "b.csv",
        "match_id;date;player;team;score\n1;2024-01-01;A;x;0,1\n1;2024-01-01;C;y;0,3\n1;2024-01-01;B;x;0,2\n",
    )
    assert list(board(scores).draws) == [1, 1, 1]


@pytest.mark.parametrize("prefix", ["", "m"])
@pytest.mark.parametrize("sizes", [Sizes(), TINY])
def test_a_row_far_from_its_match_still_counts(write, prefix, sizes):
    # Without its last row, match 1 would have ranks that contradict its scores.
    first = [(1, "A", "x", 1, 1), (1, "C", "y", 2, 2)]
    others = [(n, name, name, place, 3 - place) for n in range(2, 30) for place, name in enumerate("DE", 1)]
    rows = (
        f"2024-01-01,{prefix}{','.join(map(str, row))}\n" for row in [*first, *others, (1, "B", "x", 1, 5)]
    )
    with working_with(sizes):
        wins = board(write("log.csv", "date,match_id,player,team,rank,score\n" + "".join(rows))).wins
    assert wins.to_dict() == {"A": 1, "B": 1, "C": 0, "D": 28, "E": 0}


def test_a_team_typed_in_two_ways_is_one_side(write):
    rows = "1,2024-01-01,A,Red,1\n1,2024-01-01,B,red ,1\n1,2024-01-01,C,Blue,2\n1,2024-01-01,D,BLUE,2\n"
    table = laddermill.rate(write("log.csv", "id,date,player,team,rank\n" + rows), system="elo").leaderboard()
    assert (list(table.rating), list(table.wins)) == ([1516, 1516, 1484, 1484], [1, 1, 0, 0])


def test_a_match_pasted_twice_into_a_long_log_is_a_duplicate(cli, write):
    match = "1,2024-01-01,A,1\n1,2024-01-01,B,2\n"
    summary = cli.json("run", write("log.csv", "match_id,date,player,rank\n" + match * 3), "--out", "out")
    assert (summary["matches"], summary["duplicates"]) == (1, 2)


@pytest.mark.parametrize(
    ("cells", "config", "winner"),
    [
        ('"1,234.5",987', {}, "A"),
        ("1.234,987", {}, "B"),
        ('"1,234",987', {"decimal": "."}, "A"),
        ('"1,234",987', {"decimal": ","}, "B"),
        ("1 234,987", {}, "A"),
    ],
)
def test_grouped_digits(write, cells, config, winner):
    log = write("log.csv", f"date,player1,player2,score1,score2\n2024-01-01,A,B,{cells}\n")
    assert board(log, config={"log": config}).index[0] == winner


def test_case_counts_or_is_ignored():
    log = duels((0, "Ann", "Bob", 1), (1, "bob", "ANN", 1))
    assert len(board(log, config={"log": {"ignore_case": False}})) == 4
    assert_same(
        board(log, config={"log": {"ignore_case": True}}).reset_index(),
        board(duels((0, "Ann", "Bob", 1), (1, "Bob", "Ann", 1))).reset_index(),
    )


TWINS = ["Ann  Lee", "Ann\xa0Lee", "Ａｎｎ Lee", "Ann Lee\u200b"]


@pytest.mark.parametrize("twin", TWINS)
def test_names_that_look_alike_stop(cli, write, twin):
    log = write("log.csv", f"{HEADER}2024-01-01,Ann Lee,Zoë,1\n2024-01-02,{twin},Zoe,1\n")
    message = cli.error("run", log, "--out", "out")
    assert "look alike" in message and twin in message


@pytest.mark.parametrize("twin", [*TWINS, "ANN LEE", "Ann Lee.", "ann lee."])
def test_pools_that_look_alike_stop(cli, write, twin):
    rows = f"2024-01-01,Cy,Di,1,Ann Lee\n2024-01-02,Cy,Di,1,{twin}\n2024-01-03,Cy,Di,1,Ann Lee 2\n"
    log = write("log.csv", f"{HEADER.rstrip()},pool\n{rows}")
    message = cli.error("run", log, "--out", "out")
    assert "separate ladders" in message and twin in message and "Ann Lee 2" not in message


@pytest.mark.parametrize(
    ("key", "text"),
    [("ratings", "player,rating\nann,6000\nCy,4000\n"), ("aliases", "alias,player\nann,Di\nCy,Di\n")],
)
def test_a_side_file_that_nearly_names_a_player_stops(cli, write, key, text):
    log, side_file = write("log.csv", f"{HEADER}2024-01-01,Ann,Bob,1\n"), write("side.csv", text)
    message = cli.error("run", log, "--out", "out", "--set", f"{key}={side_file}")
    assert 'has "ann", which would not count for "Ann"' in message


def test_a_spreadsheets_day_number_is_named(cli, write):
    log = write("log.csv", f"{HEADER}45325.75,Ann,Bob,1\n")
    assert "Format the column as dates" in cli.error("run", log, "--out", "out")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_named_encoding(write, encoding):
    log = write("log.csv", (HEADER + "2024-01-05,Zoë,B,1\n").encode(encoding))
    with pytest.raises(laddermill.DataError, match=r"log\.encoding"):
        laddermill.rate(log)
    assert board(log, config={"log": {"encoding": encoding}}).index[0] == "Zoë"


def test_typed_by_hand(write):
    header = "date, player a, player b, result, note\n"
    text = f'{header}2024-01-05, "Li, Lei", 5\'10", 1\n{header}2024-01-06, "Li, Lei", B, 1, ok'
    assert board(write("log.csv", text)).games.to_dict() == {"Li, Lei": 2, "B": 1, "5'10\"": 1}


def test_check_says_how_a_log_is_read_and_writes_nothing(cli, write):
    write("log.csv", "Date;Home;Away;Score;Venue\n31.01.2024;A;B;2-1;x\n01.02.2024;A;B;;x\n")
    shown = cli("check", "log.csv").stdout
    assert all(
        part in shown for part in ('player_a   "Home"', "day first", "2024-01-31", "1 unplayed", '"Venue"')
    )
    assert [path.name for path in Path().iterdir()] == ["log.csv"]
