"""Fixtures: display names, teams, and the stops of a file that would be predicted as other matches."""

import pytest

import laddermill
import reference
from support import HEADER

TEAMS = "match_id,player,team\n1,Ann,A\n1,Bob,A\n1,Cy,B\n1,Dee,B\n"
ELO = "--system", "elo", "--set", "rating.k=0", "--set", "ratings=r.csv"


@pytest.fixture
def league(write):
    write("r.csv", "player,rating\nAnn,1700\nBob,1500\nCy,1500\nDee,1500\n")
    rows = "1,2024-01-05,Ann,A,win,yes\n1,2024-01-05,Cy,B,loss,no\n"
    rows += "2,2024-01-06,Bob,A,win,no\n2,2024-01-06,Dee,B,loss,yes\n"
    write("a.csv", "match_id,played_at,player,team,result,home\n" + rows)


def test_teammates_have_one_chance_to_win(cli, write, league):
    cli("run", "a.csv", "--out", "L", *ELO)
    rows = laddermill.load("L").predict_fixtures(write("f.csv", TEAMS))
    assert rows.p_a[0] == rows.p_a[1] > 0.6 and rows.p_a[2] == rows.p_a[3]
    assert rows.p_a[0] == pytest.approx(1 - rows.p_a[2]) == pytest.approx(rows.expected[:2].mean())


def test_a_missing_team_header_stops(cli, write, stop, league):
    cli("run", "a.csv", "--out", "L", *ELO)
    predict = "predict", "L", "--fixtures", write("f.csv", TEAMS.replace("team", "squad"))
    assert '"team"' in stop("columns", *predict)
    assert [row["p_a"] for row in cli.json(*predict, "--accept", "columns")] == [None] * 4


def test_a_missing_home_header_stops_unless_the_ground_is_neutral(cli, write, stop, league):
    cli("run", "a.csv", "--out", "L", *ELO, "--set", "rating.advantage=100", "--column", "home=home")
    predict = "predict", "L", "--fixtures", write("f.csv", "match_id,player\n1,Bob\n1,Cy\n")
    assert '"home"' in stop("columns", *predict)
    assert cli.json(*predict, "--neutral")[0]["p_a"] == 0.5
    write("f.csv", "match_id,player,home\n1,Bob,yes\n1,Cy,no\n")
    assert cli.json(*predict)[0]["p_a"] == pytest.approx(reference.expectation(100))


def test_display_names_work_but_an_id_beats_them_and_a_shared_one_stops(cli, write, stop):
    write("r.csv", "player,rating\n1,1700\n2,1600\n")
    write("n.csv", "player,name\n1,Nadal\n2,1\n3,Smith\n4,Smith\n")
    cli(
        "run",
        write("a.csv", HEADER + "2024-01-05,1,2,1\n2024-01-06,3,4,1\n"),
        "--out",
        "L",
        *ELO,
        "--set",
        "names=n.csv",
    )
    predict = "predict", "L", "--fixtures", "f.csv"
    write("f.csv", "player_a,player_b\nNadal,Smith (3)\n1,4\n")
    rows = cli.json(*predict)
    assert [row["expected"] for row in rows] == pytest.approx([reference.expectation(200)] * 2)
    assert rows[0]["player_a"] == "Nadal"
    write("f.csv", "player_a,player_b\n1,2\nNadal,Smith\n")
    assert 'f.csv, line 3: "Smith" is the name of the players "3", "4"' in stop("names", *predict)
    write("f.csv", "player_a,player_b\nNadall,2\n")
    assert '"Nadal"' in stop("names", *predict)
