"""Aliases and bans."""

import pytest

import laddermill
from support import HEADER, assert_same, duels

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


@pytest.mark.parametrize(("content", "word"), [("A,B\nB,A\n", "circle"), ("A,B\nA,C\n", "two players")])
def test_contradictory_aliases(write, content, word):
    with pytest.raises(laddermill.DataError, match=word):
        laddermill.rate(
            duels((0, "A", "B", 1)), config={"aliases": write("a.csv", "alias,player\n" + content)}
        )


def test_a_ban_strikes_matches_out():
    fair = [(40, "A", "B", 1), (41, "B", "C", 0.5)]
    banned = laddermill.rate(
        duels((0, "X", "A", 1), *fair, (90, "D", "X", 0)), config={"banned": ["X"]}, as_of="2024-06-30"
    )
    assert_same(banned.snapshots(), laddermill.rate(duels(*fair), as_of="2024-06-30").snapshots())
    with pytest.warns(laddermill.LaddermillWarning, match="in no match"):
        laddermill.rate(duels(*fair), config={"banned": ["x"]})
