"""Players in one cell, matches listed from each side, a lone loser, and ids and dates in several columns."""

import random
from collections import Counter

import pytest

import laddermill
from laddermill.base.errors import DataError
from support import TINY, tallies, working_with

pytestmark = pytest.mark.usefixtures("cli")
IN_ONE_CELL = {"player": "Who", "winner": "Won"}
VERSUS = {"player_a": "Who", "player_b": "Who"}
FROM_EACH_SIDE = {"player_a": "Team", "opponent": "Against"}


@pytest.fixture
def read(write):
    """Each player's wins, draws and losses. A row that starts with a comma gets a date."""

    def read(text, columns, separator=None):
        log = {"columns": columns, "team_separator": separator}
        path = write("log.csv", text.replace("\n,", "\n2024-01-05,") + "\n")
        laddermill.run(path, "out", config={"system": "elo", "log": log}, force=True)
        return " ".join(name + "".join(map(str, tally)) for name, tally in sorted(tallies("out").items()))

    return read


@pytest.mark.parametrize(
    ("text", "columns", "separator", "expected"),
    [
        ("Date,Who,Won\n,K+L+T,L\n,K + T,T+K\n,L+T,\n,K+L,draw", IN_ONE_CELL, "+", "K021 L110 T011"),
        ("Date,Who,Won\n,A/B vs C/D,D\n,A v C,A", IN_ONE_CELL, "/", "A101 B001 C101 D100"),
        ("Date,X,Y,Z,Won\n,A,B,C,C\n,A,B,,A", IN_ONE_CELL | {"player": [*"XYZ"]}, None, "A101 B002 C100"),
        ("Date,Who,Lost\n,A+B,A", {"player": "Who", "loser": "Lost"}, "+", "A001 B100"),
        ("Date,Who\n,B>A>C\n,A>C", {"places": "Who"}, ">", "A101 B100 C002"),
        ("Date,Who,Score\n,A vs. B,2-1\n,B VS C,0-0", VERSUS, None, "A100 B011 C010"),
        ("Date,Who,Result\n,A-Z - B,0-1", VERSUS, " - ", "A-Z001 B100"),
        ("Date,Who,Winner\n,A+B,B\n,A+C,A+C", VERSUS, "+", "A011 B100 C010"),
        ("Date,Home,Away,Loser\n,A,B,A\n,A,C,draw\n,B,C,away", {}, None, "A011 B200 C011"),
        (
            "Date,Team,Against,Result\n,A,B,W\n,A,C,D\n,B,A,L\n,C,A,D\n,C,B,W",
            FROM_EACH_SIDE,
            None,
            "A110 B002 C110",
        ),
        (
            "Date,At,Name,Place\n,18:00,A,1\n,18:00,B,2\n,19:00,A,1\n,19:00,B,2",
            {"match_id": ["Date", "At"], "played_at": ["Date", "At"]},
            None,
            "A200 B002",
        ),
        ("Y,M,D,Winner,Loser\n2024,1,31,A,B\n2024,Feb,1,A,B", {"played_at": [*"YMD"]}, None, "A200 B002"),
    ],
)
def test_shapes(read, text, columns, separator, expected):
    assert read(text, columns, separator) == expected


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("Date,Who,Won\n,K+L,K+Z", IN_ONE_CELL, r'line 2, column "Won": "K\+Z" is someone who did not'),
        ("Date,Who,Won\n,K/L,K", IN_ONE_CELL, '"K/L" has only one side'),
        ("Date,Who,Won\n,K+K,K", IN_ONE_CELL, "is in this match twice"),
        ("Date,Who,Winner\n,K vs L,Z", VERSUS, '"Z" did not play'),
        ("Date,Who,Score\n,K+L+T,1-0", VERSUS, "has more than two sides"),
        ("Date,Team,Against,Result\n,A,B,W\n,B,A,W", FROM_EACH_SIDE, "line 3: The opponent's row"),
        ("Date,Team,Against,Result\n,A,B,huh", FROM_EACH_SIDE, "is not a result"),
    ],
)
def test_bad_rows(read, text, columns, message):
    with pytest.raises(DataError, match=message):
        read(text, columns, "+")


def test_a_match_listed_from_each_side_counts_once_across_chunks(read):
    chance, rows, counts = random.Random(1), [], Counter()
    for number in range(150):
        (a, b), goals = chance.sample("ABCD", 2), [chance.randrange(3), chance.randrange(3)]
        for team, other, (own, against) in ((a, b, goals), (b, a, goals[::-1])):
            rows.append((team, f"2024-01-{number // 10 + 1:02},{team},{other},{own},{against}"))
            counts[team, (own <= against) + (own < against)] += 1
    text = "\n".join(["Date,Team,Against,GF,GA", *(row for _, row in sorted(rows, key=lambda row: row[0]))])
    with working_with(TINY):
        read(text, FROM_EACH_SIDE | {"score_a": "GF", "score_b": "GA"})
    for team, tally in tallies("out").items():
        assert list(tally) == [counts[team, kind] for kind in range(3)]


def test_a_file_for_each_side_is_refused(write):
    logs = [
        write(f"{row[0]}.csv", f"Date,Team,Against,Result\n2024-01-05,{row}\n") for row in ("A,B,W", "B,A,L")
    ]
    with pytest.raises(DataError, match="paired only within a file"):
        laddermill.run(logs, "out", config={"log": {"columns": FROM_EACH_SIDE}}, force=True)


def test_numbers_within_files_cannot_be_forced_to_replace_each_other(write):
    logs = [write(f"{n}.json", f'[{{"date": "2024-01-0{n}", "order": ["A", "B"]}}]') for n in (1, 2)]
    log = {"unfold": "order", "columns": {"match_id": "#", "player": "order", "rank": "order.#"}}
    with pytest.raises(DataError, match="counts from 1 in each file"):
        laddermill.run(logs, "out", config={"log": log}, force=True)
