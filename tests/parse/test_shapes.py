"""Many players on a row, pairs, sets, notes, words for nothing, and rows to leave out."""

import datetime as dt
import math
import re

import pytest

import laddermill
from laddermill.base.limits import Sizes
from laddermill.parse.words import read_scoreline
from support import TINY, assert_same_ladder, tallies, working_with


@pytest.fixture
def read(cli, write):
    """Each player's wins, draws and losses. The ladder's export has to read back the same."""

    def read(text, **log):
        config = {"system": "elo", "rating": {"margin": True}, "log": log}
        read.summary = laddermill.run(write("log.csv", text), "out", config=config, force=True)
        cli("export", "out", "--to", "export.csv")
        laddermill.run("export.csv", "again", config=config, force=True)
        assert_same_ladder("again", "out")
        return {name: "".join(map(str, tally)) for name, tally in tallies("out").items()}

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2-1 aet", (2, 1, 1)),
        ("2-1 (1-0)", (2, 1, 1)),
        ("1-1 (4-3 pens)", (1, 1, 0.5)),
        ("1-1, 4-3 pens", (1, 1, 0.5)),
        ("4-3 pen. 1-1 a.e.t.", (1, 1, 0.5)),
        ("(3) 0–0 (4)", (0, 0, 0.5)),
        ("2:3 n.V.", (2, 3, 0)),
        ("6-4 3-6 7-6(5)", (16, 16, 1)),
        ("12-10, 2-11, 11-9", (25, 30, 1)),
        ("4-6 6-3 [8-10]", (10, 10, 0)),
        *(
            (text, None)
            for text in ("6-4 2-0 RET", "W/O", "4-3 pens", "2-1 awarded", "2024-01-05", "1-Feb", "1-2-3")
        ),
    ],
)
def test_scorelines(text, expected):
    assert read_scoreline(text) == expected


def test_the_winner_of_most_sets_may_have_fewer_points(read):
    log = "date,p1,p2,score\n2024-01-01,A,B,12-10 2-11 11-9\n"
    assert read(log) == {"A": "100", "B": "001"}
    assert read(log + "2024-01-02,A / C,B/D,1-6 7-5 7-5\n", team_separator="/") == {
        "A": "200",
        "B": "002",
        "C": "100",
        "D": "001",
    }


def test_beside_winner_and_loser_a_score_is_only_the_margin(read):
    log = "date,winner,loser,sets,result\n" + "".join(
        f"2024-01-01,{n}w,{n}l,{rest}\n"
        for n, rest in enumerate(["6-0 6-0,", "0-6 0-6,", "6-4 2-0 RET,", ",postponed", ",draw"])
    )
    found = read(log, columns={"score": "sets", "result": "result"}, results={"postponed": "unplayed"})
    assert (found["4w"], read.summary.unplayed) == ("010", 1)
    gains = laddermill.load("out").leaderboard().set_index("player").rating - 1500
    assert list(gains[["0w", "1w", "2w"]]) == pytest.approx([16 * math.log(13), 16 * math.log(13), 16])


def test_many_players_on_a_row(cli, read):
    log = (
        "date,Player 1,S1,Player 2,S2,Player "
        "3,S3\n2024-01-01,A,1,B,5,C,5\n2024-01-02,A,3,,,C,2\n2024-01-03,A,,B,\n"
    )
    players, numbers = ["Player 1", "Player 2", "Player 3"], ["S1", "S2", "S3"]
    assert read(log, columns={"player": players, "score": numbers}) == {"A": "101", "B": "010", "C": "011"}
    assert read.summary.unplayed == 1
    assert read(log, columns={"player": players, "rank": numbers}) == {"A": "101", "B": "001", "C": "101"}
    assert read(log, columns={"places": players}) == {"A": "300", "B": "002", "C": "002"}
    assert "laddermill init" in cli.error(
        "run", "log.csv", "--out", "x", "--column", "score_a=S1", "--column", "score_b=S2"
    )
    with pytest.raises(laddermill.DataError, match='line 2, column "S2": This player has no place'):
        read(log.replace("B,5", "B,"), columns={"player": players, "score": numbers})


def test_singles_among_doubles(read):
    log = "date,a1,a2,b1,b2,result\n2024-01-01,A,,B,,1\n2024-01-02,A,C,B,D,0\n2024-01-03,A,C,B,,0\n"
    found = read(log, columns={"player_a": ["a1", "a2"], "player_b": ["b1", "b2"]}, on_bad_rows="skip")
    assert found == {"A": "101", "B": "101", "C": "001", "D": "100"} and read.summary.rejected == 1


def test_words(read):
    rows = [
        "NA,B,NA,true,NULL",
        "NA,B,\\N,false,no",
        "NA,B,NA,N/A,",
        "NA,B,,*,",
        "NA,B,,+/-,",
        "C,B,team 2,,",
    ]
    log = "date,team1,team 2,winner,result,neutral\n" + "".join(f"2024-01-01,{row}\n" for row in rows)
    assert read(log) == {"NA": "201", "B": "202", "C": "001"} and read.summary.unplayed == 2


@pytest.mark.parametrize("sizes", [Sizes(), TINY])
def test_rows_to_keep_and_to_skip(read, sizes):
    log = (
        "date,winner,loser,Level,sets\n"
        + "2024-01-01,A,B,G,\n2024-01-01,A,B,7,W/O\n2024-01-01,A,C,x,\n2024-01-01,B,A,7,\n"
    )
    with working_with(sizes):
        assert read(log, only={"level": ["G", 7]}, skip={"sets": "W/O"}) == {"A": "101", "B": "101"}
        assert read.summary.skipped == 2
        log = "id,date,player,rank,mode\n" + "".join(
            f"{n},2024-01-01,{p},{p},{n % 3}\n" for n in range(30) for p in (1, 2, 3)
        )
        assert (
            read(log, skip={"mode": [1, 2]}, skip_rows={"player": [3]}) == {"1": "1000", "2": "0010"}
            and read.summary.skipped == 20
        )
    with pytest.raises(laddermill.DataError, match='no header "mood"'):
        read(log, only={"mood": [1]})


@pytest.mark.parametrize(
    ("cell", "log", "expected"),
    [
        ("31/01/60", {"first_year": 1950}, "1960-01-31 00"),
        ("31 Jan 49", {"first_year": 1950}, "2049-01-31 00"),
        ("60|01|31", {"first_year": 1950, "date_format": "%y|%m|%d"}, "1960-01-31 00"),
        ("45306.75", {"date_format": "serial"}, "2024-01-15 18"),
        ("2024013118", {"date_format": "%Y%m%d%H"}, "2024-01-31 18"),
        ("2024013118", {"date_format": "unix"}, "2034-02-20 01"),
        ("-86400", {"date_format": "unix"}, "1969-12-31 00"),
        ("3. März 2024", {}, "2024-03-03 00"),
        ("x", {"date": dt.date(2024, 1, 1), "columns": {"played_at": ""}}, "2024-01-01 00"),
    ],
)
def test_dates(read, cell, log, expected):
    read(f"date,winner,loser\n{cell},A,B\n", **log)
    assert str(laddermill.load("out").history("A").played_at[0]).startswith(expected)


def test_a_large_order_is_exact(read):
    read("date,winner,loser,order\n2024-01-01,A,B,1790000000000000002\n2024-01-01,A,C,1790000000000000001\n")
    assert list(laddermill.load("out").history("A").opponents) == ["C", "B"]


def test_byte_order_marks_and_a_large_cell(read):
    one = "\ufeffdate,winner,loser,note\n2024-01-01,Zoë,B,\n"
    note = '2024-01-02,Zoë,B,"' + "a, b, c\n" * 18_000 + '"\n'
    assert read(one + one + note, encoding="cp1252") == {"Zoë": "300", "B": "003"}


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (
            "date,winner,loser\n2024-01-01,Ann / Bob,Cy\n2024-01-01,Ann,Cy\n",
            (),
            "Error.*log.team_separator=./.*--accept names",
        ),
        ("date,winner,loser\n2024-01-01,Ann,BYE\n", (), "Error.*log.skip.*--accept names"),
        (
            "date,winner,loser\n01/01/60,A,B\n",
            ("--set", "log.date_format=%d/%m/%y"),
            "Error.*log.first_year.*--accept dates",
        ),
        ("date,winner,loser\n2024013118,A,B\n", (), "Error.*%Y%m%d%H"),
        ("date,p1,p2,score\n2024-01-01,A,B,1-Feb\n", (), "Error.*turned into a date"),
        ("date,p1,p2,winner\n2024-01-01,A,B,left\n", (), 'Error.*"left" = 1 for side A'),
        ("date,winner,loser,k\n2024-01-01,A,B,1\n", ("--column", "rank=k"), "Error.*no use for"),
        ("when,who\n", (), "Error.*laddermill init"),
        ("SQLite format 3\0", (), "Error.*sqlite:///"),
    ],
)
def test_advice_that_is_true(cli, write, content, options, words):
    done = cli("run", write("log.csv", content), "--out", "out", *options, status=1)
    assert re.search(words, done.stderr, re.S) and 'unplayed" under' not in done.stderr
