"""Aliases and bans."""

import pytest

import laddermill
from support import HEADER, WITH_IDS, assert_same, assert_same_ladder, board, duels, tallies

LOG = HEADER + "2024-01-05,Ann,Bob,1\n2024-04-02,Ann,Cy,0.5\n"


def test_aliases_merge_accounts_and_void_their_meetings(write):
    config = {"aliases": write("a.csv", "alias;player\nOld;Mid\nMid;New\n")}
    merged = laddermill.rate(
        duels((0, "Old", "B", 1), (1, "Old", "New", 1), (2, "Mid", "B", 0)), config=config
    )
    assert_same(
        merged.leaderboard(), laddermill.rate(duels((0, "New", "B", 1), (2, "New", "B", 0))).leaderboard()
    )
    assert list(merged.history("Old").event) == ["rated", "void", "void", "rated"]


def test_an_alias_of_two_players_is_refused(write):
    with pytest.raises(laddermill.DataError, match="two players"):
        laddermill.rate(
            duels((0, "A", "B", 1)), config={"aliases": write("a.csv", "alias,player\nA,B\nA,C\n")}
        )


@pytest.mark.parametrize(
    ("rows", "name"),
    [
        ("A,B B,A", "A"),
        ("A,B B,A A,B", "B"),
        ("A,B B,A A,C", "C"),
        ("A,B C,A B,C", "C"),
        ("A,B B,C C,B", "B"),
    ],
)
def test_a_circle_is_one_player_named_by_its_last_row(write, rows, name):
    config = {"aliases": write("a.csv", "alias,player\n" + rows.replace(" ", "\n"))}
    games = board(duels((0, "A", "X", 1), (1, "B", "X", 1)), config=config).games
    assert games.to_dict() == {name: 2, "X": 2}


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("closed", ["", "2024-01-31"])
def test_a_mended_spelling_reaches_every_table(cli, write, ids, closed):
    rows = ["1,2024-01-05,wOLF,Bob,1,\n", "2,2024-02-05,WOLF,Bob,1,\n"]
    log = "".join(row if ids else row.partition(",")[2] for row in [WITH_IDS, *rows])
    settings = "--set", "log.ignore_case=true", "--set", "log.mode=mirror", "--set", f"closed={closed}"
    cli("run", write("a.csv", log), "--out", "L", *settings)
    cli("update", write("a.csv", log.replace("wOLF", "Wolf")), "--out", "L")
    cli("run", "a.csv", "--out", "expected", *settings), cli("verify", "L")
    assert tallies("L") == {"Wolf": (2, 0, 0), "Bob": (0, 0, 2)}
    assert set(laddermill.export("L").player_a) == {"Wolf"}
    assert_same_ladder("L", "expected")


def test_a_ban_strikes_matches_out():
    fair = [(40, "A", "B", 1), (41, "B", "C", 0.5)]
    banned = laddermill.rate(
        duels((0, "X", "A", 1), *fair, (90, "D", "X", 0)), config={"banned": ["X"]}, as_of="2024-06-30"
    )
    assert_same(banned.snapshots(), laddermill.rate(duels(*fair), as_of="2024-06-30").snapshots())
    with pytest.warns(laddermill.LaddermillWarning, match="in no match"):
        laddermill.rate(duels(*fair), config={"banned": ["x"]})
