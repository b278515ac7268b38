"""A footer such as "Total games" is left out, and nothing else is."""

import openpyxl
import pytest

import laddermill
from support import TINY, tallies, working_with

HEADER = "No,Date,Winner,Loser,Notes"
GAMES = [f"{day},2024-01-{day:02},{'Ann,Bob' if day % 3 else 'Bob,Cy'}," for day in range(1, 13)]
FOOTERS = [
    ",Total games,{},,",
    "Total games,,,{},updated weekly",
    ",,Total games:,{},",
    ",Total games since we began: {}",
    ",,,,\n,Games played,{},,\n,Average,1.5,,\n,,,,",
    "Gesamt,{},,,",
    ",,Parties jouées cette saison,{},",
    ",Last updated 5 May 2024 by Jim,,,",
    "Kept by the secretary,,,,\n,Entries,{},{},",
]


def saved(write, name, lines):
    text = "\n".join(lines)
    if name.endswith(".csv"):
        return write(name, text + "\n")
    book = openpyxl.Workbook()
    for line in text.split("\n"):
        book.active.append([cell or None for cell in line.split(",")])
    book.save(name)
    return name


@pytest.mark.parametrize("footer", FOOTERS)
def test_a_footer_is_left_out_wherever_a_chunk_ends(cli, write, footer):
    for count in range(5, 9):
        log = saved(write, "log.csv", [HEADER, *GAMES[:count], footer.format(count, count)])
        with working_with(TINY):
            counts = laddermill.check(log).counts
        assert (counts["matches"], counts["unplayed"], counts["rejected"]) == (count, 0, 0)


@pytest.mark.parametrize("name", ["log.csv", "log.xlsx"])
@pytest.mark.parametrize("mode", [(), ("--set", "log.mode=mirror")])
def test_rows_are_inserted_above_it_week_by_week(cli, write, name, mode):
    def save(*rows):
        saved(
            write, name, [HEADER, *rows, ",Total games,=COUNTA(C:C)" if "xlsx" in name else ",Total games,9"]
        )

    save(*GAMES[:6])
    assert "on_bad_rows" not in laddermill.init(name)["log"]
    cli("run", name, "--config", "laddermill.toml", "--out", "out", *mode)
    for count in (9, 12):
        save(*GAMES[:count])
        summary = cli.json("update", name, "--out", "out")
        assert (summary["added"], summary["removed"], summary["rejected"]) == (3, 0, 0)
    assert tallies("out") == {"Ann": (8, 0, 0), "Bob": (4, 0, 8), "Cy": (0, 0, 4)}
    save(*GAMES, "13,2024-01-13,Ann,,")
    assert "14, column" in cli.error("update", name, "--out", "out")


def test_it_is_no_match_where_dates_are_filled_down_and_no_row_of_a_long_log(write):
    wide = write("wide.csv", "date,winner,loser\n2024-01-05,Ann,Bob\n,Ann,Bob\n,Total games,2\n")
    long = write("long.csv", "date,id,player,rank\n2024-01-05,1,Ann,1\n,1,Bob,2\nTotal,1,,\n")
    for log in (wide, long):
        ladder = laddermill.rate(log, config={"log": {"fill_down": ["date"]}})
        assert list(ladder.leaderboard(min_games=0).player) == ["Ann", "Bob"]


@pytest.mark.parametrize("footer", FOOTERS)
def test_init_reads_past_it(cli, write, footer):
    log = saved(write, "log.xlsx", [HEADER, *GAMES, footer.format(12, 12)])
    assert "on_bad_rows" not in laddermill.init(log, overrides={"system": "elo"})["log"]
    assert laddermill.check(log, config="laddermill.toml").counts["matches"] == 12


WIDE = "date,winner,loser\n2024-01-05,Ann,Bob\n"
LONG = "date,id,player,rank\n2024-01-05,m1,Ann,1\n,m1,Bob,2\n"
FILLED = {"fill_down": ["date"]}


@pytest.mark.parametrize(
    ("text", "log"),
    [
        (WIDE + ",Yan,Zed\n", {}),
        (WIDE + "Fri Aug 9 2024,Zed,\n", {}),
        (WIDE + "2024-13-45,Zed,\n", {}),
        (WIDE + ",bob,\n", {}),
        (WIDE + "Fri Au", {}),
        ("date,winner,loser\n2024-01-05,1,2\nsoon,3,4\n", {}),
        ("id,date,winner,loser\n1,2024-01-05,Ann,Bob\n2,,Zed,\n", {}),
        ("player_a,player_b,result\nAnn,Bob,1\nZed,,1\n", {"date": "2024-01-05"}),
        (LONG + ",m1,,3\n", FILLED),
        (LONG + ",,Zed,3\n", FILLED),
    ],
)
def test_a_mistake_in_the_last_row_is_a_bad_row(write, text, log):
    last_line = len(text.splitlines())
    with pytest.raises(laddermill.DataError, match=f"line {last_line}"):
        laddermill.rate(write("log.csv", text), config={"log": log})


def test_a_last_row_that_strikes_a_match_out_is_read(write):
    rows = "1,2024-01-05,Ann,Bob,\n2,2024-01-06,Cy,Dee,\n"
    header = "id,date,winner,loser,void\n"
    logs = [write("a.csv", header + rows), write("b.csv", header + "3,2024-01-07,Ann,Bob,\n2,,,,yes\n")]
    assert set(laddermill.rate(logs).leaderboard().player) == {"Ann", "Bob"}


def test_a_last_match_of_players_without_letters_is_no_footer(write):
    log = write("log.csv", "Date,Winner,Loser\nFri Jan 5 2024,Ann,Bob\nSat Jan 6 2024,007,42\n")
    assert laddermill.check(log).counts["matches"] == 2


def test_a_new_seasons_file_may_have_only_its_footer(write):
    header = "date,winner,loser\n"
    logs = [
        write("old.csv", header + "2024-01-05,Ann,Bob\n"),
        write("new.csv", header + "Total games: 0,,\n"),
    ]
    assert list(laddermill.rate(logs).leaderboard().player) == ["Ann", "Bob"]
