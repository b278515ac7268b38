"""Each format in the ways that people and programs really save it."""

import contextlib
import datetime as dt
import decimal
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from odf import opendocument, style, table, text

import laddermill
from laddermill import limits
from laddermill.errors import EncodingError
from support import tallies, working_with

ROWS = [("2024-01-01", "Ann", "Bob"), ("2024-01-02", "Bob", "Cy"), ("2024-01-03", "Ann", "Cy")]
HEADERS = ("date", "winner", "loser")
TALLIES = {"Ann": (2, 0, 0), "Bob": (1, 0, 1), "Cy": (0, 0, 2)}
RECORDS = [dict(zip(HEADERS, row, strict=True)) for row in ROWS]


def read(logs, **log):
    rows = laddermill.rate(logs, config={"log": log}).leaderboard(min_games=0)
    return {row.player: (row.wins, row.draws, row.losses) for row in rows.itertuples()}


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save("club.xlsx")
    return book


@pytest.mark.parametrize("name", ["log.csv", "log.tsv", "log.xlsx", "log.ods"])
def test_a_log_with_no_header_keeps_its_first_row(cli, name):
    frame = pd.DataFrame([(None, *row, "a, b, c, d, e, f") for row in ROWS])
    if name.endswith("sv"):
        frame.to_csv(name, sep="\t" if "tsv" in name else ",", header=False, index=False)
    else:
        frame.to_excel(name, header=False, index=False)
    assert read(name, header=False, columns={"played_at": "#2", "winner": "#3", "loser": "#4"}) == TALLIES


@pytest.mark.parametrize(
    ("document", "log"),
    [
        ({"data": {"page": 1, "matches": RECORDS}}, {}),
        ({"clubs": [{"name": "x"}], "data": {"matches": RECORDS}}, {"records": "data.matches"}),
        ({"rounds": [{"games": RECORDS[:1]}, {}, {"games": RECORDS[1:]}]}, {"records": "rounds.games"}),
    ],
)
def test_the_array_of_matches_is_found(write, document, log):
    assert read(write("log.json", json.dumps(document)), **log) == TALLIES


def test_several_arrays_need_a_choice(cli, write):
    write("log.json", json.dumps({"clubs": [{"name": "x"}], "games": RECORDS}))
    assert "log.records" in cli.error("check", "log.json")
    assert '"games"' in cli.error("check", "log.json", "--set", "log.records=matches")


@pytest.mark.parametrize(
    ("item", "player", "rank"),
    [
        (lambda name, place: name, "order", "order.#"),
        (lambda name, place: [name, place], "order.1", "order.2"),
        (lambda name, place: {"name": name, "place": place}, "order.name", "order.place"),
    ],
)
def test_a_list_of_players_of_any_length(write, item, player, rank):
    races = [[f"p{n}" for n in range(30)], ["p29", "p0"]]
    matches = [
        {"date": f"2024-01-0{day}", "order": [item(name, place) for place, name in enumerate(race, 1)]}
        for day, race in enumerate(races, 1)
    ]
    columns = {"match_id": "#", "player": player, "rank": rank}
    found = read(write("log.json", json.dumps(matches)), unfold="order", columns=columns)
    assert len(found) == 30 and (found["p0"], found["p7"], found["p29"]) == ((1, 0, 1), (0, 0, 1), (1, 0, 1))


def test_teams_with_lists_of_players(write):
    teams = [{"result": "win", "players": ["Ann", "Bob"]}, {"result": "loss", "players": ["Cy"]}]
    path = write("log.json", json.dumps({"id": 1, "date": "2024-01-01", "teams": teams}))
    columns = {"player": "teams.players", "team": "teams.#", "result": "teams.result"}
    found = read(path, unfold="teams.players", columns=columns)
    assert found == {"Ann": (1, 0, 0), "Bob": (1, 0, 0), "Cy": (0, 0, 1)}


def test_a_blank_line_or_a_name_among_numbers_changes_no_player(write):
    lines = [
        f'{{"date": "2024-01-01", "winner": {who}, "loser": "B"}}\n' for who in ("1.10", "7.0", "7", '"7"')
    ]
    for gap in ("", "\n"):
        found = read(write("log.jsonl", gap.join(lines)))
        assert found == {"1.1": (1, 0, 0), "7": (3, 0, 0), "B": (0, 0, 4)}


def test_a_list_is_no_pool_however_the_file_is_cut_into_blocks(cli, write):
    rows = [RECORDS[0] | {"pool": "a"}] * 40 + [RECORDS[1] | {"pool": ["a", "b"]}] * 40
    write("log.jsonl", "\n".join(map(json.dumps, rows)))
    with working_with():
        assert cli.json("run", "log.jsonl", "--out", "out", "--set", "log.on_bad_rows=skip")["rejected"] == 40


def test_numbers_stay_numbers_beside_decimal_commas(cli, write):
    rows = [
        {"date": dt.date(2024, 1, 1), "player_a": "Ann", "player_b": "Bob", "score_a": 1.234, "score_b": 2},
        {"date": dt.date(2024, 1, 2), "player_a": "Ann", "player_b": "Bob", "score_a": "1,5", "score_b": 2},
    ]
    write("log.json", json.dumps(rows, default=str))
    for name in ("log.xlsx", "log.ods"):
        pd.DataFrame(rows).to_excel(name, index=False)
    typed = pa.Table.from_pylist([row | {"score_a": decimal.Decimal("1.234")} for row in rows])
    for log in ("log.json", "log.xlsx", "log.ods", typed):
        assert read(log, decimal=",") == {"Ann": (0, 0, 2), "Bob": (2, 0, 0)}


GAME = '[Event "E"]\n[Date "2024.01.01"]\n[White "{}"]\n[Black "{}"]\n[Result "1-0"]\n'
TEXTS = {
    "log.csv": "date,winner,loser\n2024-01-01,Ann,Bob\n2024-01-02,Женя,Bob\n",
    "log.json": '[{"date": "2024-01-01",\n"loser": "Bob",\n"winner": "Женя"}]',
    "log.jsonl": '\n\n{"date": "2024-01-01", "loser": "Bob", "winner": "Женя"}\n',
    "log.pgn": GAME.format("Женя", "Bob"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_is_decoded_strictly(write, name):
    path = write(name, TEXTS[name].encode("cp1251"))
    with pytest.raises(EncodingError, match=r"line 3: .*log\.encoding"):
        read(path)
    assert "Женя" in read(path, encoding="cp1251")
    for saved, named in (("utf-8-sig", "cp1251"), ("utf-16", "utf-16")):
        assert "Женя" in read(write(name, TEXTS[name].replace("\n", "\r\n").encode(saved)), encoding=named)


@pytest.mark.parametrize("gap", ["", "\n"])
def test_pgn_games_without_moves_keep_their_own_tags(write, gap):
    second = (
        '[Date "2024.02.02"]\n[Black "Cy"]\n[White "Bob"]\n[Result "1-0"]\n1. e4 { he said "no" } [x] 1-0\n'
    )
    history = laddermill.rate(write("log.pgn", GAME.format("Ann", "Bob") + gap + second)).history("Bob")
    assert list(zip(history.opponents, history.played_at.dt.month, strict=True)) == [("Ann", 1), ("Cy", 2)]


def test_pgn_time_counts_only_for_files_that_were_always_read_with_it(cli, write, monkeypatch):
    def games(count):
        return "".join(GAME.format("Ann", f"P{n}") + f'[Time "1{n}:00:00"]\n\n1-0\n\n' for n in range(count))

    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("laddermill.ingest.feed.logs_in", lambda file, *_: [file])
        cli("run", write("log.pgn", games(1).replace("Time", "Clock")), "--out", "old")
    cli("run", write("log.pgn", games(1)), "--out", "new")
    for count in (2, 3):
        for ladder in ("old", "new"):
            assert cli.json("update", write("log.pgn", games(count)), "--out", ladder)["matches"] == count
    assert list(laddermill.load("old").history("Ann").played_at.dt.hour) == [0, 0, 0]
    assert list(laddermill.load("new").history("Ann").played_at.dt.hour) == [10, 11, 12]


@pytest.mark.parametrize("mode", [[], ["--set", "log.mode=mirror"], ["--set", "log.mode=additions"]])
def test_sheets_are_added_behind_and_in_front(cli, mode):
    first, second, third = ([HEADERS, row] for row in ROWS)
    members = [("Name", "Position", "Points"), ("Ann", 1, 3)]
    for count, sheets in enumerate(
        ({"a": first}, {"m": members, "a": first, "b": second}, {"c": third, "a": first, "b": second}), 1
    ):
        workbook(**sheets)
        assert cli.json("update", "club.xlsx", "--out", "out", *mode)["matches"] == count
    assert tallies("out") == TALLIES


def test_a_sheet_with_a_fault_is_not_passed_over(cli):
    workbook(a=[HEADERS, *ROWS], b=[(*HEADERS, "winner"), (*ROWS[0], "Cy")])
    assert 'sheet "b"' in cli.error("check", "club.xlsx")


def test_merged_cells_away_from_a1(cli):
    blank = [(None, None, *row[1:]) for row in ROWS[1:]]
    book = workbook(a=[(), (None, "Club"), (None, *HEADERS), (None, *ROWS[0]), *blank])
    book["a"].merge_cells("B2:D2"), book["a"].merge_cells("B4:B6")
    book.save("club.xlsx")
    assert read("club.xlsx") == TALLIES


def test_ods_with_a_hidden_sheet_and_merged_cells(cli):
    book = opendocument.OpenDocumentSpreadsheet()
    hidden = style.Style(name="hidden", family="table")
    hidden.addElement(style.TableProperties(display="false"))
    book.automaticstyles.addElement(hidden)
    for name, rows in (("old", [("2023-01-01", "X", "Y")]), ("new", ROWS)):
        sheet = table.Table(name=name, **({"stylename": hidden} if name == "old" else {}))
        book.spreadsheet.addElement(sheet)
        for number, values in enumerate([HEADERS, *rows]):
            sheet.addElement(row := table.TableRow())
            for column, value in enumerate(values):
                cell = table.TableCell(
                    valuetype="string", numberrowsspanned=3 if (number, column) == (1, 0) else 1
                )
                cell.addElement(text.P(text=value))
                row.addElement(table.CoveredTableCell() if number > 1 and not column else cell)
    book.save("club.ods")
    assert read("club.ods") == TALLIES and read("club.ods", sheet="old") == {"X": (1, 0, 0), "Y": (0, 0, 1)}


def test_a_long_string_in_many_cells_counts_for_each(cli, monkeypatch):
    workbook(a=[HEADERS, *[(*ROWS[0], "x" * 30_000)] * 50])
    monkeypatch.setattr(limits, "WHOLE_FILE_BYTES", 1_000_000)
    assert "limit of 1 MB" in cli.error("check", "club.xlsx")


def test_anything_that_offers_an_arrow_stream():
    import duckdb

    matches = pa.Table.from_pylist(RECORDS)
    logs = [matches.to_reader(), matches.to_batches()[0], duckdb.from_arrow(matches)]
    with contextlib.suppress(ImportError):
        import polars

        logs.append(polars.from_arrow(matches).cast({"winner": polars.Categorical}))
    assert all(read(log) == TALLIES for log in logs)
    with pytest.raises(laddermill.DataError, match="as a table"):
        read(matches["date"])


def test_nested_standings(shared):
    columns = {
        "match_id": "name",
        "played_at": "time_seconds",
        "player": "standings.1",
        "rank": "standings.2",
    }
    expected = pd.read_csv(Path(shared, "shapes-2/expected.csv")).query("file == 'nested_standings.json'")
    found = read(Path(shared, "shapes-2/nested_standings.json"), unfold="standings", columns=columns)
    assert found == {row[1]: row[2:] for row in expected.itertuples(index=False)}
