"""Stops of the kind `columns`: each changes nothing, and its answers give the right tables."""

import re
from pathlib import Path

import openpyxl
import pytest

from stopping import GAMES, RECORD, RUN
from support import HEADER, tallies


@pytest.mark.parametrize(
    "setting", ["log.only.kind=ranked", "log.columns.pool=kind", "log.weights.kind.ranked=2", None]
)
def test_a_renamed_header_stops(cli, write, stop, setting):
    header = "kind," if setting else "pool,"
    write("a.csv", header + HEADER + "ranked,2024-01-05,Ann,Bob,1\n")
    cli(*RUN, *(["--set", setting] if setting else []))
    night = "update", write("b.csv", "type," + HEADER + "ranked,2024-01-06,Ann,Bob,1\n"), "--out", "L"
    stop("columns", *night)
    cli(*night, "--accept", "columns")
    write("b.csv", "type," + HEADER + "ranked,2024-01-06,Ann,Bob,1\nranked,2024-01-07,Ann,Bob,1\n")
    assert cli.json(*night)["added"] == 1


def test_a_renamed_pool_stops_a_first_build_too(write, stop):
    write("e/1.csv", "pool," + HEADER + "go,2024-01-05,Ann,Bob,1\n")
    write("e/2.csv", "game," + HEADER + "go,2024-01-06,Ann,Bob,1\n")
    stop("columns", "run", "e", "--out", "L")


def test_a_folder_yields_every_log_and_passes_over_what_is_ours(cli, write):
    write("logs/a.csv", HEADER + "2024-01-05,Ann,Bob,1\n")
    write("logs/b.jsonl", '{"date": "2024-01-06", "winner": "Ann", "loser": "Bob"}\n')
    write("logs/c.txt", HEADER + "2024-01-07,Ann,Bob,1\n")
    book = openpyxl.Workbook()
    book.active.append(["date", "winner", "loser"]), book.active.append(["2024-01-08", "Ann", "Bob"])
    book.save("logs/d.xlsx")
    (
        write("logs/empty.csv", ""),
        write("logs/README.txt", "Exports."),
        write("logs/n.csv", "player,name\nAnn,A"),
    )
    for options in (["--set", "names=logs/n.csv"], []):
        done = cli("update", "logs", "--out", "logs/L", "--to", "logs/board.csv", *options)
        assert "Warning" not in done.stderr and tallies("logs/L")["Ann"] == (4, 0, 0)


@pytest.mark.parametrize("name", ["members.csv", "old.xls", "link.csv", "link"])
def test_a_file_in_a_folder_that_is_no_log_stops_once(cli, write, stop, name):
    write("logs/a.csv", GAMES)
    if name.startswith("link"):
        Path("logs", name).symlink_to("nowhere")
    else:
        write(f"logs/{name}", b"\xd0\xcf\x11\xe0" if name.endswith("xls") else "member,fee\nAnn,10\n")
    assert name in stop("columns", "update", "logs", "--out", "L")
    cli("update", "logs", "--out", "L", "--accept", "columns")
    cli("update", "logs", "--out", "L"), cli("run", "logs", "--out", "L")
    assert tallies("L") == RECORD
    Path("logs", name).unlink(), write("logs/members.csv", GAMES.replace("result", "won"))
    write("logs/2.txt", GAMES.replace("result", "won"))
    assert {"members.csv", "2.txt"} <= set(
        re.findall(r"[\w.]+", stop("columns", "update", "logs", "--out", "L"))
    )
