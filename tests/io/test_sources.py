"""Every format gives the ladder that the same matches give in CSV, and names its own places."""

import datetime as dt
import decimal
import gzip
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

import laddermill
from laddermill.base import limits
from laddermill.io.databases import Database
from laddermill.io.locations import plain_origin
from support import (
    HEADER,
    PASSWORD,
    assert_same_ladder,
    command,
    duels,
    file_contents,
    random_matches,
    seeds,
    tallies,
    wide_frame,
    working_with,
)


def pgn_of(frame):
    results = {1: "1-0", 0: "0-1", 0.5: "1/2-1/2"}
    games = (
        f'[Event "{row.match_id}"]\n[Date "????.??.??"]\n[White "{row.player_a}"]\n[Black "{row.player_b}"]\n'
        f'[Result "{results.get(row.result, row.result)}"]\n'
        f'[UTCDate "{row.played_at[:10].replace("-", ".")}"] [UTCTime "{row.played_at[11:19]}"]\n\n'
        '1. e4 { a thought\n[%clk 0:03:00] ; } e5 ; a { remark\n% [White "no one"]\n2. Nf3 *\n\n'
        for row in frame.itertuples()
    )
    return "".join(games).encode()


WRITERS = {
    "log.xlsx": lambda frame, name: frame.to_excel(name, index=False, startrow=2, sheet_name="Results"),
    "log.ods": lambda frame, name: frame.to_excel(name, index=False, startrow=2, sheet_name="Results"),
    "log.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "log.jsonl.gz": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "log.json": lambda frame, name: frame.to_json(name, orient="records", indent=1),
    "log.pgn": lambda frame, name: Path(name).write_bytes(pgn_of(frame)),
    "log.pgn.zst": lambda frame, name: Path(name).write_bytes(
        pa.compress(pgn_of(frame), "zstd", asbytes=True)
    ),
}
PLACES = {
    "xlsx": 'sheet "Results", row 8',
    "ods": 'sheet "Results", row 8',
    "jsonl": "line 5",
    "json": "item 5",
    "pgn": "game 5",
}


@pytest.fixture
def frame(cli):
    frame = wide_frame(random_matches(3, 40, wide=True, leaving=0)).replace("=1+1", "1+1")
    frame["result"] = (np.sign(frame.score_a - frame.score_b) + 1) / 2
    frame["played_at"] = frame.played_at.dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    frame = frame[["match_id", "played_at", "player_a", "player_b", "result"]]
    frame.to_csv("log.csv", index=False)
    cli("run", "log.csv", "--out", "expected", *ZONE)
    return frame


ZONE = "--set", "timezone=Asia/Tokyo"


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_equals_its_csv_and_can_grow(cli, frame, name, monkeypatch):
    monkeypatch.setattr("laddermill.io.pgn._BLOCK", 700)
    with working_with():
        for count, duplicates in ((25, 0), (40, 25), (40, 40)):
            WRITERS[name](frame[:count], name)
            assert cli.json("update", name, "--out", "out", *ZONE)["duplicates"] == duplicates
    assert_same_ladder("out", "expected")


@pytest.mark.parametrize("name", WRITERS)
def test_an_error_names_its_place(cli, frame, name):
    frame = frame.astype({"result": object})
    frame.loc[4, "result"] = "what"
    WRITERS[name](frame, name)
    assert f"{name}, {PLACES[name.split('.')[1]]}, column" in cli.error("run", name, "--out", "out")


@pytest.mark.fuzz
@pytest.mark.parametrize("name", WRITERS)
@given(seed=seeds)
@settings(max_examples=10)
def test_damage_gives_a_result_or_our_own_error(frame, name, seed):
    WRITERS[name](frame[:5], name)
    chance, data = random.Random(seed), bytearray(Path(name).read_bytes())
    data[chance.randrange(len(data))] = chance.choice(b'\0\xff"{}[\n')
    Path(name).write_bytes(data[: chance.choice([None, chance.randrange(len(data))])])
    try:
        assert len(laddermill.rate(name).history()) <= 10
    except laddermill.DataError as error:
        assert name in str(error) or "no matches" in str(error)


def test_standard_input(cli, frame):
    for _ in range(2):
        subprocess.run(
            command("update", "-", "--out", "out", *ZONE),
            input=Path("log.csv").read_bytes(),
            check=True,
            capture_output=True,
        )
    assert_same_ladder("out", "expected")


def test_a_database_equals_its_csv_and_is_mirrored(cli, frame, database):
    database.run(
        "create table games (match_id text, played_at timestamptz, player_a text, player_b text, result "
        "numeric(3, 2))"
    )
    database.run(
        f"insert into games values {', '.join(map(repr, frame.itertuples(False, None)))}, ('x', "
        f"'2024-01-02T00:00:00Z', 'X', 'Y', 1)"
    )
    options = "--out", "out", "--query", "select * from games;", "--set", "log.mode=mirror", *ZONE
    said = cli("run", database.url, *options).output
    database.run("delete from games where match_id = 'x'")
    assert cli.json("update", database.url, "--out", "out")["removed"] == 1
    assert_same_ladder("out", "expected")
    before = file_contents("out")
    assert (
        cli.json("update", database.url, "--out", "out")["duplicates"] == 40
        and file_contents("out") == before
    )

    database.run("update games set player_a = null where match_id = 'm0'")
    said += cli.error(
        "run", database.url, "--out", "other", "--query", "select * from games order by match_id"
    )
    assert ', row 1, column "player_a"' in said
    said += cli("info", "out").output + cli.error(
        "run", database.url, "--out", "other", "--query", "select * from none"
    )
    assert PASSWORD not in said and not any(PASSWORD.encode() in data for data in before.values())


@pytest.mark.parametrize(
    "query", ["delete from t", "delete from t returning *", "commit; delete from t", "vacuum into 'copy.db'"]
)
def test_a_query_cannot_write(cli, database, query):
    database.run("create table t (x int)"), database.run("insert into t values (1)")
    cli.error("run", database.url, "--out", "out", "--query", query)
    assert database.run("select x from t") == [(1,)] and not Path("copy.db").exists()


def test_postgresqls_own_types(cli, postgresql):
    who = "00000000-0000-0000-0000-00000000000a"
    query = f"select date '2024-01-01' as date, '{who}'::uuid as winner, 76561198000013630::numeric as loser"
    cli("run", postgresql, "--out", "out", "--query", query)
    assert tallies("out") == {who: (1, 0, 0), "76561198000013630": (0, 0, 1)}
    wrong = postgresql.replace(PASSWORD, "not@the/secret")
    assert "secret" not in cli.error(
        "run", wrong.replace("not@the/", "not"), "--out", "out", "--query", query
    )
    assert Database(wrong).label == postgresql.replace(f":{PASSWORD}", "")


def test_a_missing_driver_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql.dbapi", None)
    assert ".[postgresql]" in cli.error("check", "postgresql://127.0.0.1/x", "--query", "select 1", status=2)


def test_json_with_nested_late_and_mixed_fields(cli, write):
    rows = [{"id": n, "at": {"date": "2024-01-01"}, "winner": ["Ann", 7], "loser": "Bob"} for n in range(20)]
    rows += [
        {"id": 30, "at": {"date": "2024-01-02"}, "winner": ["Cy", "Di"], "loser": 8},
        {"id": 3, "void": True},
    ]
    options = "--column", "played_at=at.date", "--column", "winner=winner.1", "--column", "winner=winner.2"
    (
        write("a.jsonl", "\n".join(map(json.dumps, rows)) + "\n\n"),
        write("b.json", json.dumps({"name": "x", "matches": rows})),
    )
    for name in ("a.jsonl", "b.json"):
        with working_with():
            cli("run", name, "--out", "out", *options)
        assert tallies("out") == {
            "Ann": (19, 0, 0),
            "7": (19, 0, 0),
            "Bob": (0, 0, 19),
            "Cy": (1, 0, 0),
            "Di": (1, 0, 0),
            "8": (0, 0, 1),
        }


def test_the_sheet_that_holds_a_log_and_its_cells(cli):
    book = openpyxl.Workbook()
    book.active.append(["Members"])
    for title, winner in (("2023", "Ann"), ("2024", 7)):
        sheet = book.create_sheet(title)
        sheet.append(["Date", "Start", "Winner", "Loser"])
        sheet.append([dt.date(int(title), 1, 2), dt.time(18, 5), winner, "Bob"])
    book.save("club.xlsx")
    cli("run", "club.xlsx", "--out", "out", "--column", "played_at=Date", "--column", "played_at=Start")
    assert cli.json("update", "club.xlsx", "--out", "out", "--set", "log.sheet=2024")["added"] == 0
    history = laddermill.load("out").history("Bob")
    assert list(history.opponents) == ["Ann", "7"] and str(history.played_at[0]).startswith(
        "2023-01-02 18:05"
    )


def test_a_small_file_that_is_huge_inside_is_refused(cli, write, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save("far.xlsx")
    assert "30,000,000 cells" in cli.error("check", "far.xlsx")
    with zipfile.ZipFile("far.ods", "w") as archive:
        row = (
            '<table:table-row table:number-rows-repeated="999999"><table:table-cell '
            'table:number-columns-repeated="999" office:string-value="x"/></table:table-row>'
        )
        spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("table", "office"))
        archive.writestr("content.xml", f"<table:table {' '.join(spaces)}>{row}</table:table>")
    assert "30,000,000 cells" in cli.error("check", "far.ods")
    monkeypatch.setattr(limits, "WHOLE_FILE_BYTES", 1_000_000)
    with zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", " " * 2_000_000)
    for name in ("big.xlsx", write("big.json.gz", gzip.compress(b"[" + b" " * 2_000_000 + b"]"))):
        assert "limit of 1 MB" in cli.error("check", name)


def test_a_comment_that_is_never_closed_swallows_no_game(cli, write, frame):
    assert "game 1: a comment" in cli.error("check", write("a.pgn", pgn_of(frame).replace(b"; }", b"", 1)))


def test_what_a_folder_and_a_glob_yield(cli, write):
    part = duels((0, "A", "B", 1)).to_parquet()
    write("t/part-0.parquet", part), write("t/20240101_000_abc", duels((1, "A", "B", 1)).to_parquet())
    write("t/_SUCCESS", "x"), write("t/_temporary/0/part-1.parquet", duels((2, "A", "B", 1)).to_parquet())
    for log in ("t", "t/**/*", "t/*"):
        assert cli.json("run", log, "--out", "out")["matches"] == 2
    write("t/a.jsonl", '{"date": "2024-01-01", "winner": "C", "loser": "D"}\n'), write("t/b.xlsx", "x")
    assert "b.xlsx" in cli.error("run", "t", "--out", "out")
    assert cli.json("run", "t", "--out", "out", "--accept", "columns")["matches"] == 3
    write("u/a.jsonl", Path("t/a.jsonl").read_bytes())
    assert cli.json("run", "u", "--out", "other")["matches"] == 1
    write("t/_delta_log/0.json", "{}")
    assert all("Delta table" in cli.error("run", log, "--out", "out") for log in ("t", "t/*.parquet"))


def test_parquet_as_other_writers_make_it(cli):
    def history(name, **columns):
        options = columns.pop("options", {})
        pq.write_table(
            pa.table(
                {
                    "date": ["2024-01-01"] * 50,
                    "player_a": ["A"] * 50,
                    "player_b": ["B"] * 50,
                    "result": [1] * 50,
                }
                | columns
            ),
            name,
            **options,
        )
        return laddermill.rate(
            name, config={"timezone": "Asia/Tokyo", "log": {"on_bad_rows": "skip"}}
        ).history("A")

    noon = pa.array([dt.datetime(2024, 1, 1, 12)] * 49 + [dt.datetime(9999, 12, 31)])
    for by_arrow, hour in ((False, 12), (True, 3)):
        found = history(
            "a.parquet",
            date=noon,
            options={"use_deprecated_int96_timestamps": True, "store_schema": by_arrow},
        )
        assert len(found) == 49 and found.played_at[0].hour == hour
    assert (
        len(
            history(
                "a.parquet",
                options={"use_dictionary": False, "column_encoding": {"player_a": "DELTA_BYTE_ARRAY"}},
            )
        )
        == 50
    )
    assert len(history("a.parquet", player_b=pa.array(["B"] * 49 + [""], pa.string_view()))) == 49
    assert set(
        history("a.parquet", result=pa.array([decimal.Decimal(0)] * 50, pa.decimal128(38, 9))).score
    ) == {0}


def test_a_dataframe_that_mixes_kinds_of_time():
    times = [dt.date(2024, 1, 1), dt.datetime(2024, 1, 2, 18), dt.datetime(2024, 1, 3, 18, tzinfo=dt.UTC)]
    log = pd.DataFrame({"date": pd.Series(times, dtype=object), "winner": "A", "loser": "B"})
    assert list(laddermill.rate(log, config={"timezone": "Asia/Tokyo"}).history("A").played_at.dt.hour) == [
        15,
        9,
        18,
    ]


def test_odd_paths(cli, write):
    write("~old.csv", HEADER + "2024-01-01,x;=1+1;,Bob,1\n")
    cli("run", "~old.csv", "--out", "season:1", "--column", "match_id=played_at")
    cli("verify", "season:1"), cli("diff", "season:1/leaderboard.parquet", "season:1")
    write("private.csv", "").chmod(0o600)
    Path("link.csv").symlink_to("private.csv")
    cli("export", "season:1", "--to", "link.csv")
    assert Path("link.csv").is_symlink() and Path("private.csv").stat().st_mode & 0o777 == 0o600
    assert "x;'=1+1;" in Path("private.csv").read_text()
    cli("run", "private.csv", "--out", "again")
    assert tallies("again") == tallies("season:1")


def test_a_side_file_has_a_header_though_the_logs_have_none(cli, write):
    write("log.csv", "2024-01-05,Annie,Bob\n"), write("aliases.csv", "alias,player\nAnnie,Ann\n")
    columns = {"played_at": "#1", "winner": "#2", "loser": "#3"}
    config = {"aliases": "aliases.csv", "log": {"header": False, "columns": columns}}
    assert list(laddermill.rate("log.csv", config=config).leaderboard().player) == ["Ann", "Bob"]


def test_both_names_of_postgresql_are_one_place():
    assert plain_origin("postgres://h/d\nselect 1") == plain_origin("postgresql://h/d\nselect  1")
