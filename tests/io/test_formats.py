"""Each format in the ways that people and programs really save it."""

import contextlib
import datetime as dt
import decimal
import json
import re
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from odf import opendocument, style, table, text

import laddermill
from laddermill.base import limits
from laddermill.base.errors import EncodingError
from support import python, tallies, working_with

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


def test_pgn_games_that_were_stored_without_their_time_are_not_doubled(cli, write, monkeypatch):
    def games(count):
        return "".join(GAME.format("Ann", f"P{n}") + f'[Time "1{n}:00:00"]\n\n1-0\n\n' for n in range(count))

    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("laddermill.io.pgn._TIME_TAGS", ("UTCDate", "UTCTime", "Date", "Clock"))
        cli("run", write("log.pgn", games(1)), "--out", "out")
    assert list(laddermill.load("out").history("Ann").played_at.dt.hour) == [0]
    for count in (2, 3):
        assert cli.json("update", write("log.pgn", games(count)), "--out", "out")["matches"] == count
    assert list(laddermill.load("out").history("Ann").played_at.dt.hour) == [10, 11, 12]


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


def rewritten(old, new):
    """openpyxl cannot write all that Excel does."""
    with zipfile.ZipFile("club.xlsx") as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts["xl/worksheets/sheet1.xml"]
    with zipfile.ZipFile("club.xlsx", "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part.replace(old, new))


def bad_lines(name, **log):
    try:
        laddermill.check(name, config={"log": log})
    except laddermill.DataError as error:
        return list(map(int, re.findall(r"(\d+), column .* is a formula's error", str(error))))
    return []


@pytest.mark.parametrize("sizes", [limits.Sizes(), limits.Sizes(batch_rows=1, csv_block_characters=1)])
@pytest.mark.parametrize(
    ("name", "lines"), [("club.xlsx", [3, 4, 5]), ("club.csv", [4, 5]), ("club.jsonl", [2, 3, 4])]
)
def test_an_error_is_not_filled_down(cli, sizes, name, lines):
    pools = ["x", ["y"] if "json" in name else "#REF!", None, None, "x", None]
    frame = pd.DataFrame([(*ROWS[0], pool) for pool in pools], columns=[*HEADERS, "pool"])
    if "json" in name:
        frame.to_json(name, orient="records", lines=True)
    else:
        (frame.to_csv if "csv" in name else frame.to_excel)(name, index=False)
    with working_with(sizes):
        assert bad_lines(name, fill_down=["pool"]) == lines


@pytest.mark.parametrize(
    ("log", "lines"),
    [
        ({"only": {"kind": "cup"}}, [3]),
        ({"skip": {"kind": "test"}}, [3]),
        ({"weights": {"kind": {"cup": 2}}}, [3]),
        ({"skip": {"kind": "#N/A"}}, []),
        ({"only": {"kind": "cup", "winner": "Ann"}}, []),
    ],
)
def test_an_error_neither_chooses_nor_weighs_a_row(cli, log, lines):
    workbook(a=[(*HEADERS, "kind"), (*ROWS[0], "cup"), (*ROWS[1], "#N/A")])
    assert bad_lines("club.xlsx", **log) == lines


def test_a_formula_without_its_value_is_no_blank(cli):
    headers, past_the_end = (*HEADERS, "pool", "note"), (None, None, None, "=A5", "=A5")
    workbook(a=[headers, (*ROWS[0], "x", "=1+1"), (*ROWS[1], "=D2"), (*ROWS[2], "x"), past_the_end])
    assert bad_lines("club.xlsx") == [3]
    rewritten(b'<c r="D3">', b'<c r="D3" t="str">')  # As Excel saves a formula that gives "".
    assert bad_lines("club.xlsx") == []


@contextlib.contextmanager
def three_games():
    """A workbook by XlsxWriter, where Ann has played Bob three times. The scores are left to fill in."""
    with xlsxwriter.Workbook("club.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ("date", "player_a", "player_b", "score_a", "score_b"))
        for row in (1, 2, 3):
            sheet.write_row(row, 0, (f"2024-01-0{row}", "Ann", "Bob"))
        yield book, sheet


@pytest.mark.parametrize("mode", ["auto", "manual"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_the_zero_that_stands_for_a_formulas_value_is_a_bad_row(cli, mode, decimal):
    with three_games() as (book, sheet):
        book.set_calc_mode(mode)
        sheet.write_column("D2", ["=1+2", 3, "=1+2", "=D4"])  # The last is past the end of the log.
        for cell in ("E2", "E3", "E4"):
            sheet.write_formula(cell, "=2-1", None, 1)
    assert bad_lines("club.xlsx", decimal=decimal) == [2, 4]
    assert read("club.xlsx", on_bad_rows="skip") == {"Ann": (1, 0, 0), "Bob": (0, 0, 1)}


def test_no_cell_of_an_array_formula_without_its_value_is_read(cli):
    with three_games() as (_, sheet):
        sheet.write_array_formula("D2:D4", "{=E2:E4+1}")
        sheet.write_column("E2", [1, 1, 1])
    assert bad_lines("club.xlsx") == [2, 3, 4]


def test_values_that_a_formulas_writer_supplied_are_read_with_their_zeros(cli):
    with three_games() as (_, sheet):
        sheet.write_row("F1", ["void", "note"])
        for row, (scored, conceded) in enumerate([(3, 0), (0, 1), (0, 0)], 1):
            sheet.write_formula(row, 3, f"={scored}+0", None, scored)
            sheet.write_row(row, 4, [conceded, None, "=1+1"])
            sheet.write_formula(row, 5, "=1>2", None, False)
    assert read("club.xlsx") == {"Ann": (1, 1, 1), "Bob": (1, 1, 1)}


def test_zeros_that_a_spreadsheet_calculated_are_read(cli):
    with three_games() as (book, sheet):
        book.calc_on_load = False  # As Excel saves it.
        sheet.write_column("D2", ["=1-1"] * 3)
        sheet.write_column("E2", [1, 1, 0])
    assert read("club.xlsx") == {"Ann": (0, 1, 2), "Bob": (2, 1, 0)}


@pytest.mark.parametrize("decimal", [".", ","])
def test_dates_in_east_asian_formats(cli, decimal):
    forms = [*range(27, 37), *range(50, 59), '[$-411]ggge"年"m"月"d"日"']
    with xlsxwriter.Workbook("club.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADERS)
        for row, form in enumerate(forms, 1):
            sheet.write_datetime(row, 0, dt.datetime(2024, 1, row, 18), book.add_format({"num_format": form}))
            sheet.write_row(row, 1, ("Ann", "Bob"))
    history = laddermill.rate("club.xlsx", config={"log": {"decimal": decimal}}).history("Ann")
    assert list(history.played_at) == [dt.datetime(2024, 1, day, 18, tzinfo=dt.UTC) for day in range(1, 21)]


@pytest.mark.parametrize("gap", [text.Tab, text.LineBreak, text.S])
def test_white_space_in_an_ods_cell_parts_its_words(cli, gap):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="games")
    book.spreadsheet.addElement(sheet)
    for values in (HEADERS, ("13_Feb_2024", "Ann_Lee", "Bob"), ("14 Feb 2024", "Ann Lee", "Bob")):
        sheet.addElement(row := table.TableRow())
        for value in values:
            row.addElement(cell := table.TableCell(valuetype="string"))
            cell.addElement(paragraph := text.P())
            for word in value.split("_"):
                paragraph.addText(word)
                paragraph.addElement(gap())
    book.save("club.ods")
    days = laddermill.rate("club.ods").history("Ann Lee").played_at.dt.date
    assert list(days) == [dt.date(2024, 2, 13), dt.date(2024, 2, 14)]


def test_a_wrapped_name_in_a_sheet_is_one_player_unless_lines_part_a_team(cli):
    workbook(a=[("date", "winner", "loser"), ("2024-01-05", "Ann \nLee", "Bob\tRay\nCy")])
    assert read("club.xlsx") == {"Ann Lee": (1, 0, 0), "Bob Ray Cy": (0, 0, 1)}
    assert set(read("club.xlsx", team_separator="\n")) == {"Ann", "Lee", "Bob Ray", "Cy"}


def test_excels_exponents_beside_decimal_commas(cli):
    workbook(a=[("date", "player_a", "player_b", "score_a", "score_b"), (*ROWS[0], 0.07, "0,06")])
    rewritten(b">0.07000000000000001<", b">7.0000000000000007E-2<")
    assert read("club.xlsx", decimal=",") == {"Ann": (1, 0, 0), "Bob": (0, 0, 1)}


def test_a_sheet_is_read_however_its_xml_is_spelled(cli):
    workbook(a=[(*HEADERS, "pool"), (*ROWS[0], "x"), (*ROWS[1], "=D2"), (*ROWS[2], "x")])
    with zipfile.ZipFile("club.xlsx") as archive:
        xml = archive.read("xl/worksheets/sheet1.xml")
    # With a prefix for the namespace, single quotes, and no cell that says where it is.
    other = re.sub(rb"<(/?)(\w)", rb"<\1x:\2", re.sub(rb' r="\w+"', b"", xml))
    rewritten(xml, other.replace(b"xmlns=", b"xmlns:x=").replace(b'"', b"'"))
    assert bad_lines("club.xlsx") == [3]


def test_a_name_that_begins_in_no_font_is_read_whole(cli):
    with xlsxwriter.Workbook("club.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADERS), sheet.write_row(1, 0, ["2024-01-01", "Cy", "Bob"])
    rewritten(b"<t>Cy</t>", b"<t>C</t><r><t>y</t></r>")
    assert list(laddermill.rate("club.xlsx").leaderboard().player) == ["Cy", "Bob"]


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_name_in_two_fonts_and_a_time_in_either_calendar(cli, from_1904):
    with xlsxwriter.Workbook("club.xlsx", {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADERS)
        sheet.write_datetime(1, 0, dt.datetime(2024, 2, 29, 18, 5, 7), book.add_format({"num_format": 22}))
        sheet.write_rich_string(1, 1, "Ann ", book.add_format({"bold": True}), "Lee")
        sheet.write(1, 2, "Bob_x0041_")
    ladder = laddermill.rate("club.xlsx")
    assert list(ladder.leaderboard().player) == ["Ann Lee", "Bob_x0041_"]
    assert list(ladder.history("Ann Lee").played_at) == [dt.datetime(2024, 2, 29, 18, 5, 7, tzinfo=dt.UTC)]


def test_a_typed_rank_beside_decimal_commas_and_own_words(write):
    laps = [{"date": "2024-01-01", "id": 1, "player": p, "rank": r} for p, r in (("A", 59.123), ("B", 61))]
    found = read(write("log.json", json.dumps(laps)), decimal=",", results={"DNF": 999})
    assert found == {"A": (1, 0, 0), "B": (0, 0, 1)}


def test_every_sheet_is_read_whatever_the_file_is_called(cli):
    workbook(a=[HEADERS, ROWS[0]], b=[HEADERS, *ROWS[1:]]).save("download")
    assert read("download") == TALLIES
    with Path("download").open("rb") as book:
        python("import laddermill; assert laddermill.run('-', 'out').matches == 3", stdin=book)


@pytest.mark.parametrize("name", ["side.xlsx", "side.csv"])
def test_failed_lookups_in_a_side_file_merge_and_name_nobody(cli, name):
    def rate(key, **columns):
        frame = pd.DataFrame(columns)
        (frame.to_csv if "csv" in name else frame.to_excel)(name, index=False)
        laddermill.run("club.xlsx", "out", config={key: name})
        return laddermill.load("out").leaderboard(min_games=0)

    workbook(games=[HEADERS, *ROWS])
    with pytest.raises(laddermill.DataError, match="formula's error"):
        rate("aliases", alias=["Bob", "Cy"], player="#N/A")
    names = set(rate("names", player=["Ann", "Bob"], name=["Anna", "#N/A"]).name)
    assert "Anna" in names and "#N/A" not in names
