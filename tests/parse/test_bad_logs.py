"""Bad rows, unclear files and limits: each gets a message that names the cause, and nothing is lost."""

import csv
import gzip
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from laddermill.base import limits
from laddermill.base.limits import Sizes
from support import HEADER, START, TINY, duels, file_contents, tallies, working_with

GOOD = "2024-01-05,Ann,Bob,1\n"
LONG = "match_id,played_at,player,team,rank,disconnected\n"


def seats(*rows):
    return LONG + "".join(f"{row[0]},2024-01-05,{row[2:]}\n" for row in rows)


REFUSED = {
    "no date": (HEADER + ",Ann,Bob,1\n", ["line 2", '"played_at"', "missing"]),
    "no player": (HEADER + GOOD + "2024-01-05,Ann, ,1\n", ["line 3", '"player_b"', "missing"]),
    "no id": ("id," + HEADER + "," + GOOD, ["line 2", '"id"', "missing"]),
    "cut-off row": (HEADER + GOOD + "2024-01-05,Ann,Bo", ["line 3", "fewer cells"]),
    "total above a match": (HEADER + GOOD + "Total,,,1\n" + GOOD, ["line 3"]),
    "total with a date": (HEADER + GOOD + "2024-01-05,Total,,1\n", ["line 3"]),
    "total with a player": (HEADER + GOOD + "Total,Ann,,1\n", ["line 3"]),
    "slip above a footer": (HEADER + GOOD + ",Ann,Bob,1\nTotal,2,,\n", ["line 3", "1 bad row in all"]),
    "quotes join rows": (
        'id\tdate\twinner\tloser\n1\t2024-01-05\t"Wolf\tBob\n2\t2024-01-05\tBig"\tDee\n',
        ["line 2", '"winner"', "line break"],
    ),
    "line break in a team": (seats('1,A,"x\ny",1,', "1,B,y,2,"), ["line 2", '"team"', "line break"]),
    "only a note": (HEADER[:-1] + ",note\n" + GOOD + ",,,,replay\n", ["line 3"]),
    "stranger left": (HEADER[:-1] + ",disconnected\n2024-01-05,Ann,Bob,1,Cy\n", ['"Cy" did not play']),
    "stranger won": ("date,team1,team2,winner\n2024-01-05,Ann,Bob,Cy\n", ['"Cy" did not play']),
    "one score": ("date,team1,team2,score1,score2\n2024-01-05,Ann,Bob,2,\n", ['"score2"', "missing"]),
    "unclear number": ('date,team1,team2,score1,score2\n2024-01-05,Ann,Bob,"1,234",987\n', ["log.decimal"]),
    "unclear point": ("date;team1;team2;score1;score2\n2024-01-05;Ann;Bob;1.234;987\n", ["log.decimal"]),
    "scores as results": (HEADER + "2024-01-05,Ann,Bob,3-1\n", ["--column score=result"]),
    "A and B": (HEADER + "2024-01-05,Ann,Bob,A\n2024-01-05,Ann,Bob,B\n", ["log.results.A", "log.results.B"]),
    "outcomes disagree": (
        "date,team1,team2,result,score\n2024-01-05,Ann,Bob,1,0-2\n",
        ["line 2", "--column result=result", "--column score=score"],
    ),
    "rank and score disagree": (
        "match_id,date,player,rank,score\n1,2024-01-05,A,1,68\n1,2024-01-05,B,2,72\n",
        ["--column rank=rank"],
    ),
    "two headers": (
        "Date,Time,winner,loser\n2024-01-05,18:00,A,B\n",
        ["--column played_at=Date --column played_at=Time"],
    ),
    "missing column": (
        "Kickoff date,winner,loser\n2024-01-05,A,B\n",
        ['"winner"', "--column 'played_at=Kickoff date'"],
    ),
    "void with no id": (HEADER[:-1] + ",void\n" + GOOD[:-1] + ",true\n", ["line 2", "match_id"]),
    "unclosed quote": (HEADER + GOOD + '2024-01-05,"Ann,Bob,1\n' + GOOD * 3, ["line 3", "quotation"]),
    "quote swallows rows": (
        HEADER[:-1] + ",note\n" + GOOD[:-1] + ',"oops\n' + GOOD + GOOD[:-1] + ',"fine"\n',
        ["line 2", "quotation"],
    ),
    "twice": (seats("1,A,x,1,", "1,A,y,2,"), ["line 3", "twice"]),
    "one side": (seats("1,A,x,1,", "1,B,x,1,"), ["line 2", "one side"]),
    "teammates differ": (seats("1,A,x,1,", "1,B,x,2,", "1,C,y,3,"), ["line 3", "teammates"]),
    "no place": (seats("1,A,x,1,", "1,B,y,,"), ["line 3", "no place"]),
    "times differ": (
        LONG + "1,2024-01-05,A,x,1,\n1,2025-01-05,B,y,2,\n",
        ["line 3", "line 2", "compound match_id"],
    ),
    "empty": ("", ["is empty"]),
    "header alone": (HEADER, ["header but no rows"]),
    "all unplayed": (HEADER + "2024-01-05,Ann,Bob,\n", ["no matches"]),
    "spreadsheet": (b"PK\x03\x04" + bytes(100), ["spreadsheet"]),
    "cut-off gzip": (gzip.compress((HEADER + GOOD * 500).encode())[:-20], ["cut off"]),
    "cut-off parquet": (duels((0, "A", "B", 1)).to_parquet()[:-30], ["Parquet", "cut off"]),
    "long name": (
        HEADER + f"2024-01-05,{'x' * (limits.NAME_LENGTH + 1)},Bob,1\n",
        ["line 2", "limit of 1,000"],
    ),
    "long line": (
        HEADER + GOOD * 300 + "x" * (limits.LINE_LENGTH + 1) + "\n",
        ["line 302", "limit of 1,000,000"],
    ),
    "crowd": (seats(*(f"1,p{n},,{n}," for n in range(limits.PLAYERS_PER_MATCH + 1))), ["limit of 100,000"]),
    "future": (HEADER + GOOD + "4024-01-05,Ann,Bob,1\n", ["line 3", "4024-01-05"]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused(cli, write, name):
    content, words = REFUSED[name]
    message = cli.error("run", write("log.csv", content), "--out", "new/ladder")
    assert [word for word in words if word not in message] == [], message
    assert not Path("new").exists()


@pytest.mark.parametrize("sizes", [Sizes(), TINY])
def test_bad_rows_come_together_with_true_lines(cli, write, sizes):
    block = '2024-01-05,Ann,Bob,1,"two\r\nlines"\r\n\r\n2024-01-05,Ann,Bob,huh\r\n'
    write("log.csv", "A title\r\n" + HEADER[:-1] + ",note\r\n" + block * 12)
    with working_with(sizes):
        message = cli.error("run", "log.csv", "--out", "out")
        listed = cli("check", "log.csv", "--format", "csv", status=1).stdout
    assert message.count("is not a result") == 10 and "12 bad rows" in message
    assert 'log.csv, line 6, column "result": "huh"' in message
    assert [int(row["line"]) for row in csv.DictReader(listed.splitlines())] == list(range(6, 54, 4))


def test_bad_rows_of_many_kinds_stay_within_twenty_lines(cli, write):
    log = write("log.csv", HEADER + "".join(f"2024-01-05,Ann,Bob,odd{number}\n" for number in range(30)))
    aliases = write("aliases.csv", "alias,player\n" + ",Ann\n" * 30)
    with_aliases = ("run", write("good.csv", HEADER + GOOD), "--out", "out", "--set", f"aliases={aliases}")
    for command in (("run", log, "--out", "out"), with_aliases):
        assert 10 <= len(cli.error(*command).splitlines()) <= 20


def test_a_line_break_may_end_a_name_or_part_a_team(write):
    log = write("log.csv", HEADER + '2024-01-05,"Ann\nCy\n","Bob\nDee",1\n')
    ladder = laddermill.rate(log, overrides={"log.team_separator": "\n"})
    assert set(ladder.leaderboard(min_games=0).player) == {"Ann", "Bob", "Cy", "Dee"}


@pytest.mark.parametrize("blank", ["", "NULL", "\\N"])
@pytest.mark.parametrize(
    ("header", "match"),
    [
        (HEADER, "{1},2024-01-0{0},Ann,Bob,{2}\n"),
        ("id,date,player,rank\n", "{1},{0},2024-01-0{0},Ann,{2}\n{1},{0},2024-01-0{0},Bob,{3}\n"),
    ],
)
def test_a_played_match_needs_a_pool(cli, write, header, match, blank):
    matches = [(1, "NA", 1, 2), (2, blank, "", ""), (3, blank, 1, 2)]
    write("log.csv", f"pool,{header}" + "".join(match.format(*each) for each in matches[:2]))
    cli("run", "log.csv", "--out", "out")
    write("log.csv", f"pool,{header}" + "".join(match.format(*each) for each in matches))
    assert "--set log.pool=default" in cli.error("update", "log.csv", "--out", "out")
    cli("update", "log.csv", "--out", "out", "--set", "log.pool=default")
    cli("export", "out", "--to", "export.csv")
    for ladder in (laddermill.load("out"), laddermill.rate("export.csv")):
        rows = ladder.leaderboard(min_games=0).query("player == 'Ann'")
        assert dict(zip(rows.pool, rows.wins, strict=True)) == {"NA": 1, "default": 1}


def test_a_match_in_two_files_is_left_out_whole_for_a_row_with_no_pool(cli, write):
    header = "id,date,pool,player,rank\n"
    rows = (f"{number},2024-01-01,x,{seat}\n" for number in (1, 2) for seat in ("Ann,1", "Bob,2"))
    logs = write("a.csv", header + "".join(rows)), write("b.csv", header + "2,2024-01-01,,Cy,3\n")
    cli("run", *logs, "--out", "out", "--set", "log.on_bad_rows=skip", "--accept", "checks")
    assert tallies("out") == {"Ann": (1, 0, 0), "Bob": (0, 0, 1)}


def test_a_fixture_needs_no_pool(write):
    ladder = laddermill.rate(write("log.csv", HEADER + GOOD))
    assert ladder.predict_fixtures(write("next.csv", "pool,player_a,player_b\n,Ann,Bob\n")).expected[0] > 0.5


def test_a_failed_run_leaves_the_ladder_as_it_was(cli, write):
    cli("run", write("log.csv", HEADER + GOOD), "--out", "out")
    before = file_contents("out")
    for command in ("run", "update"):
        cli.error(command, write("bad.csv", HEADER + GOOD * 2 + "soon,Ann,Bob,1\n"), "--out", "out")
    assert file_contents("out") == before


def test_skipping_rejects_whole_matches_and_counts_every_one(cli, write):
    sound, copy = ("1,A,x,1,", "1,B,y,2,"), ("1,A,x,1,", "1,B,y,2,")
    bad, unplayed = ("2,A,x,1,", "2,=B,y,second,", "2,C,z,3,"), ("3,A,x,,", "3,B,y,,")
    write("log.csv", seats(*sound, *bad, *unplayed, *copy))
    summary = cli.json("run", "log.csv", "--out", "out", "--set", "log.on_bad_rows=skip")
    assert [summary[key] for key in ("added", "rejected", "unplayed", "duplicates")] == [1, 1, 1, 1]
    cli("update", "log.csv", "--out", "out")
    rejected = pd.read_csv("out/rejected.csv")
    assert list(zip(rejected.line, rejected.player, strict=True)) == [(4, "A"), (5, "'=B"), (6, "C")]
    assert rejected.cause[1] == "is not a rank."
    cli("run", write("log.csv", seats(*sound)), "--out", "out", "--set", "log.on_bad_rows=")
    assert not Path("out/rejected.csv").exists()


@pytest.mark.parametrize("mode", ["fail", "skip"])
def test_a_cricket_log_is_pointed_to_its_winner_column(cli, write, mode):
    write(
        "log.csv",
        "date,team1,team2,winner,result\n"
        "2024-04-01,A,B,A,runs\n"
        "2024-04-02,A,B,B,wickets\n"
        "2024-04-03,A,B,,tie\n",
    )
    message = cli.error("run", "log.csv", "--out", "out", "--set", f"log.on_bad_rows={mode}")
    assert "--column winner=winner" in message
    assert "log.results" not in message and "on_bad_rows" not in message
    assert cli.json("run", "log.csv", "--out", "out", "--column", "winner=winner")["matches"] == 2


def test_a_chosen_header_that_no_file_has(cli, write):
    assert '"Mode"' in cli.error(
        "run", write("log.csv", HEADER + GOOD), "--out", "out", "--column", "pool=Mode"
    )


def test_a_long_name_repeated_by_a_dictionary_is_refused_before_it_is_expanded(tmp_path):
    names = pd.Categorical.from_codes([0] * 100_000, ["x" * 900_000])
    pd.DataFrame({"date": START, "winner": names, "loser": "B"}).to_parquet(
        tmp_path / "log.parquet", store_schema=False
    )
    with pytest.raises(laddermill.DataError, match="limit of 1,000"):
        laddermill.rate(tmp_path / "log.parquet")


def test_a_folder_with_other_things_is_no_place_for_a_ladder(cli, write):
    write("home/notes.txt", "mine")
    for command in ("run", "update"):
        assert "notes.txt" in cli.error(
            command, write("log.csv", HEADER + GOOD), "--out", "home", "--force", status=2
        )
    assert [path.name for path in Path("home").iterdir()] == ["notes.txt"]


def test_too_many_snapshots_are_refused(cli, write):
    log = write("log.csv", HEADER + GOOD + "4024-01-05,Ann,Bob,1\n")
    assert "limit is 20,000" in cli.error("run", log, "--out", "out", "--accept", "dates")
