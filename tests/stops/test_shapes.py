"""An input that changes its shape: what is a `columns` stop, what is none, and where each answer leads."""

import re
import shlex
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from nights import (
    FOLLOWING,
    LATE,
    Log,
    assert_goes_on,
    assert_rated,
    job,
    save_table,
    save_workbook,
    season,
)

GAMES = season(12)
LEAVERS = {"disconnected": lambda game: game.loser if game.id % 4 == 0 else ""}


def printed(message, start):
    """The option and its value, as a shell would pass them on."""
    return shlex.split(re.search(rf"{start}\S*", message)[0])


def leavers():
    return sum(pq.read_table("L/leaderboard.parquet")["disconnects"].to_pylist())


@pytest.mark.parametrize(
    ("command", "mode", "log", "old", "new", "value"),
    [
        ("update", None, Log("logs/2.csv"), "match_id", "game_ref", ""),
        ("run", None, Log("logs/2.parquet"), "void", "struck", ""),
        ("update", "additions", Log("logs/2.jsonl"), "order", "seq_no", "1"),
        ("update", "mirror", Log("logs/1.xlsx"), "neutral", "away_ground", "no"),
        ("update", "dataset", Log("logs/2.csv.gz", is_long=True), "disconnected", "gave_up", "no"),
        ("run", "mirror", Log("logs/1.csv", is_long=True), "team", "crew", ""),
        ("update", "mirror", Log("1.db"), "disconnected", "quit_by", ""),
    ],
    ids=str,
)
def test_a_renamed_header_stops(cli, stop, command, mode, log, old, new, value):
    more = {} if old in ("match_id", "void") else {old: value}
    Log(log.name.replace("2", "1"), is_long=log.is_long, more=more).save(GAMES[:8])
    night = job(command, mode, Path(log.name).parts[0])
    cli(*night)
    header, *rows = Log("", is_long=log.is_long, more=more).rows(GAMES if "1" in log.name else GAMES[8:])
    save_table(log.name, [[new if own == old else own for own in header], *rows])
    message = stop("columns", *night)
    assert old in message and new in message


@pytest.mark.parametrize(("command", "mode"), [("update", None), ("run", "mirror")])
@pytest.mark.parametrize("answer", ["old name", "setting", "accept"])
def test_the_answers_to_a_renamed_header(cli, stop, command, mode, answer):
    night = job(command, mode, "logs")
    Log("logs/1.csv", more=LEAVERS).save(GAMES[:8]), cli(*night)
    log = Log("logs/2.csv", more={"quit_by": LEAVERS["disconnected"]}).save(GAMES[8:])
    message = stop("columns", *night)
    if answer == "old name":
        log = Log(log.name, more=LEAVERS).save(GAMES[8:])
    options = {"setting": printed(message, "--column "), "accept": ["--accept", "columns"]}
    cli(*night, *options.get(answer, []))
    log.add(LATE), Log("logs/3.csv", more=log.more).save([LATE._replace(id=10001)]), cli(*night)
    assert leavers() == (2 if answer == "accept" else 3) and cli.json("info", "L")["matches"] == 14


@pytest.mark.parametrize(("command", "mode"), [("update", "additions"), ("update", "mirror"), ("run", None)])
@pytest.mark.parametrize(("has_ids", "answer"), [(True, "put back"), (True, "accept"), (False, "accept")])
def test_a_dropped_column_stops_if_it_would_blank_stored_matches(cli, stop, command, mode, has_ids, answer):
    night = job(command, mode, "logs")
    Log("logs/1.csv", has_ids, more=LEAVERS).save(GAMES[:8]), cli(*night)
    Log("logs/2.csv", has_ids).save(GAMES[8:]), cli(*night)
    log = Log("logs/1.csv", has_ids).save(GAMES[:8])
    if not has_ids and mode == "additions":
        assert "--accept overlap" in cli.error(*night)
        return
    assert "disconnected" in stop("columns", *night)
    if answer == "put back":
        log = Log(log.name, more=LEAVERS).save(GAMES[:8])
    cli(*night, *(["--accept", "columns"] if answer == "accept" else []))
    log.add(LATE), cli(*night)
    assert leavers() == (0 if answer == "accept" else 2) and cli.json("info", "L")["matches"] == 13


@pytest.mark.parametrize(("command", "mode"), FOLLOWING)
def test_an_empty_column_may_go_and_an_unread_one_may_come_or_be_renamed(cli, command, mode):
    night = job(command, mode, "logs")
    for count, more in enumerate(
        [
            {"disconnected": ""},
            {"disconnected": "", "notes": "x"},
            {"disconnected": "", "remarks": "x"},
            {"remarks": "x"},
        ],
        9,
    ):
        Log("logs/1.csv", more=more).save(GAMES[:count]), cli(*night)
    assert_rated(GAMES)


@pytest.mark.parametrize(
    ("command", "mode", "name"),
    [
        ("update", None, "2.csv"),
        ("update", "mirror", "1.csv"),
        ("update", "dataset", "pool=go/2.csv"),
        ("run", None, "2.parquet"),
    ],
)
@pytest.mark.parametrize("answer", ["one pool", "rebuild", "accept"])
def test_the_answers_to_a_pool_column_that_appears(cli, stop, command, mode, name, answer):
    night = job(command, mode, "logs")
    Log("logs/1.csv").save(GAMES[:8]), cli(*night)
    log = Log(f"logs/{name}", more={} if "=" in name else {"pool": "go"})
    log.save(GAMES if name == "1.csv" else GAMES[8:])
    message = stop("columns", *night)
    if answer == "one pool":
        cli(*night, *printed(message, "--set log.columns.pool"))
    elif answer == "rebuild":
        cli("run", *night[1:], *printed(message.replace("NAME", "go"), "--set log.pool"))
    else:
        cli(*night, "--accept", "columns")
    if answer == "accept" and name != "1.csv":
        log.add(LATE), cli(*night)
        board = pq.read_table("L/leaderboard.parquet").to_pandas()
        assert board.groupby("pool").wins.sum().to_dict() == {"default": 8, "go": 5}
    else:
        assert_goes_on(cli, night, log, GAMES)


@pytest.mark.parametrize("answer", ["header", "setting", "source", "accept"])
def test_the_answers_to_a_file_without_the_ladders_pools(cli, stop, answer):
    night = job("update", None, "logs")
    Log("logs/1.csv", more={"pool": "go"}).save(GAMES[:8]), cli(*night)
    log = Log("logs/2.csv", more={"kind": "go"}).save(GAMES[8:])
    stop("columns", *night)
    if answer == "header":
        log = Log(log.name, more={"pool": "go"}).save(GAMES[8:])
    elif answer == "source":
        with Path("laddermill.toml").open("a") as file:
            file.write('[[sources]]\nmatch = "2.csv"\npool = "go"\n')
    options = {"setting": ["--column", "pool=kind"], "accept": ["--accept", "columns"]}
    cli(*night, "--config", "laddermill.toml", *options.get(answer, []))
    log.add(LATE), cli(*night)
    board = pq.read_table("L/leaderboard.parquet").to_pandas()
    expected = {"default": 5, "go": 8} if answer == "accept" else {"go": 13}
    assert board.groupby("pool").wins.sum().to_dict() == expected


@pytest.mark.parametrize("answer", ["move", "own source", "accept"])
def test_the_answers_to_a_file_that_its_source_misses(cli, stop, answer):
    night = job("update", None, "logs")
    source = '[[sources]]\nmatch = "{}"\nskip = {{ kind = "casual" }}\n'
    with Path("laddermill.toml").open("a") as file:
        file.write(source.format("eu/*"))
    more = {"kind": lambda game: "casual" if game.id == 12 else "ranked"}
    Log("logs/eu/1.csv", more=more).save(GAMES[:8]), cli(*night)
    log = Log("logs/2.csv", more=more).save(GAMES[8:])
    assert "fits no source" in stop("columns", *night)
    if answer == "move":
        Path(log.name).unlink()
        log = Log("logs/eu/2.csv", more=more).save(GAMES[8:])
    elif answer == "own source":
        with Path("laddermill.toml").open("a") as file:
            file.write(source.format("2.csv"))
    cli(*night, "--config", "laddermill.toml", *(["--accept", "columns"] if answer == "accept" else []))
    assert_goes_on(cli, night, log, GAMES if answer == "accept" else GAMES[:11])


@pytest.mark.parametrize(
    "name", ["b.orc", "b.csv.lz4", "b.xlsb", "b.sqlite3", "B.AVRO", "b.csv.bz2", "b", "b.log", "b.csv.1"]
)
def test_data_that_would_not_be_read_stops_once(cli, write, stop, name):
    night, log = job("update", None, "logs"), Log("logs/a.csv").save(GAMES[:8])
    is_text = name in ("b", "b.log", "b.csv.1")
    write(
        f"logs/{name}", Path(Log("b.csv").save(GAMES[8:]).name).read_bytes() if is_text else b"\0\1\2\xff" * 9
    )
    write("logs/LICENSE", "Free for all.\n"), write("logs/logo.png", b"\x89PNG\r\n\x1a\n\0\0")
    message = stop("columns", *night)
    assert name in message and "LICENSE" not in message and "logo" not in message
    assert name in cli.error("check", "logs")
    cli(*night, "--accept", "columns"), assert_goes_on(cli, night, log, GAMES[:8])


@pytest.mark.parametrize(("command", "mode"), [("update", "mirror"), ("run", None)])
@pytest.mark.parametrize("answer", ["mend", "move", "accept"])
def test_a_new_sheet_with_over_half_of_the_headers_stops(cli, stop, command, mode, answer):
    def save(games, header, new=GAMES[8:]):
        rows = [[game.id, game.at, game.winner, game.loser, "ok", ""] for game in games]
        sheets = {"May": [headers, *rows]}
        if header:
            sheets["June"] = [
                header,
                *([game.id, game.at, game.winner, game.loser, "ok", ""] for game in new),
            ]
        save_workbook(
            "club.xlsx", sheets | {"Fees": [["id", "date", "member", "fee", "status"], [1, 2, 3, 4, 5]]}
        )

    headers = ["id", "date", "winner", "loser", "status", "notes"]
    renamed, night = ["id", "date", "Sieger", "Verlierer", "status", "notes"], job(command, mode, "club.xlsx")
    save(GAMES[:8], None), cli(*night), save(GAMES[:8], renamed)
    message = stop("columns", *night)
    assert "June" in message and "Fees" not in message
    header = {"mend": headers, "move": None, "accept": renamed}[answer]
    save(GAMES[:8], header), cli(*night, *(["--accept", "columns"] if answer == "accept" else []))
    save([*GAMES[:8], LATE], header), cli(*night)
    assert_rated([*(GAMES if answer == "mend" else GAMES[:8]), LATE])


@pytest.mark.parametrize(
    ("command", "mode", "is_blank", "answer"),
    [
        ("update", None, False, "put back"),
        ("update", "mirror", True, "put back"),
        ("update", "additions", True, "accept"),
        ("run", None, False, "accept"),
    ],
)
def test_a_sheet_that_was_a_log_and_is_none_now_stops(cli, stop, command, mode, is_blank, answer):
    def save(may, june):
        save_workbook(book.name, {"May": book.rows(may), "June's": june})

    book = Log("club.xlsx")
    night, whole = job(command, mode, book), book.rows(GAMES[10:])
    save(GAMES[:10], whole), cli(*night)
    broken = [] if is_blank else [["Nr", "Tag", "Eins", "Zwei", "Ausgang", "Stand", "Weg"], *whole[1:]]
    save(GAMES[:10], broken)
    assert "June" in stop("columns", *night)
    if answer == "accept":
        cli(*night, "--accept", "columns")
    save([*GAMES[:10], LATE], broken if answer == "accept" else whole), cli(*night)
    assert_rated([*(GAMES[:10] if command == "run" else GAMES), LATE])


@pytest.mark.parametrize("command", ["update", "run"])
@pytest.mark.parametrize(
    ("header", "answer"), [("player,rating", "accept"), ("player,rating,as_from", "put back")]
)
def test_a_side_file_that_lacks_a_column(cli, write, stop, command, header, answer):
    night = job(command, None, Log("a.csv").save(GAMES))
    whole = "player,rating,at\nAnn,1900,2024-01-03 23:00\n"
    write("r.csv", whole), cli(*night, "--set", "ratings=r.csv")
    write("r.csv", f"{header}\nAnn,1900{',2024-01-03 23:00' if 'from' in header else ''}\n")
    stop("columns", *night)
    cli(*night, "--accept", "columns") if answer == "accept" else write("r.csv", whole)
    cli(*night)
    ann = next(row for row in cli.json("leaderboard", "L") if row["player"] == "Ann")
    assert (ann["rating"] == 1900) == (answer == "put back")


@pytest.mark.parametrize(
    ("mode", "name", "is_long"),
    [(None, "csv", False), ("mirror", "csv", True), ("dataset", "parquet", False)],
)
def test_old_bad_rows_are_not_counted_again(cli, mode, name, is_long):
    night = job("update", mode, "logs", on_bad_rows="skip")
    first, second = (Log(f"logs/{number}.{name}", is_long=is_long) for number in (1, 2))
    bad = [game._replace(id=100 + game.id, at="soon") for game in GAMES]
    for save, games, rejected in (
        (first.save, GAMES[:4] + bad[:2], 2),
        (second.save, GAMES[4:8], 0),
        (first.add, GAMES[8], 0),
        (second.save, GAMES[4:8] + bad[2:3] + GAMES[9:], 1),
        (second.add, LATE, 0),
    ):
        save(games)
        assert cli.json(*night)["rejected"] == rejected
    assert cli.json(*night)["rejected"] == 0
    assert_rated([*GAMES, LATE])


def test_a_ladder_that_has_noted_no_shape_misses_its_neutral_column(cli, stop, monkeypatch):
    night = job("update", "mirror", "a.csv")
    Log("a.csv", more={"neutral": lambda game: game.id % 2}).save(season(20))
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr("laddermill.jobs.next_version.shapes_after", lambda *_: {})
        cli(*night)
    Log("a.csv").save(season(21))
    assert "neutral" in stop("columns", *night)
