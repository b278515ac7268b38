"""Stops of the kind `names`: each changes nothing, and its answers give the right tables."""

import re
import shlex

import pytest

from stopping import GAMES, RECORD, RUN, UPDATE, advised, ranked
from support import HEADER, tallies


@pytest.mark.parametrize("name", ["ann", "Ann.", "A\u200bnn", "Ａnn", "\u0410nn"])
def test_a_name_that_only_looks_new_stops_until_it_has_an_alias(cli, write, stop, ladder, name):
    write("a.csv", GAMES + f"2024-03-06,{name},Cy,1\n")
    stop("names", *UPDATE), stop("names", *RUN)
    cli(*UPDATE, "--set", f"aliases={write('al.csv', f'alias,player{chr(10)}{name},Ann')}")
    assert tallies("L")["Ann"] == (3, 0, 0)


@pytest.mark.parametrize(("answer", "wins"), [("true", 3), ("false", 2)])
def test_ignore_case_answers_either_way(cli, write, stop, ladder, answer, wins):
    write("a.csv", GAMES + "2024-03-06,ann,Cy,1\n")
    cli(*UPDATE, *advised(stop("names", *UPDATE), f"log.ignore_case={answer}"))
    write("a.csv", GAMES + "2024-03-06,ann,Cy,1\n2024-03-07,BOB,Cy,0\n")
    cli(*UPDATE)
    assert tallies("L")["Ann"] == (wins, 0, 0)


def test_an_acceptance_covers_only_the_names_that_were_shown(cli, write, stop, ladder):
    write("b.csv", HEADER + "2024-03-06,ann,Cy,1\n")
    assert '"Ann", "ann"' in cli("update", "b.csv", "--out", "L", "--accept", "names").stderr
    cli(*RUN, "--accept", "loss")
    cli("update", "b.csv", "--out", "L")
    stop("names", "update", write("c.csv", HEADER + "2024-03-07,bob,Cy,1\n"), "--out", "L")


@pytest.mark.parametrize("name", ["BYE", "(bye)", "-", "N/A", "NULL", "#REF!"])
def test_a_bye_or_a_blank_is_no_player(cli, write, stop, ladder, name):
    write("a.csv", GAMES + f"2024-03-06,Ann,{name},\n")
    cli(*UPDATE)
    write("a.csv", GAMES + f"2024-03-06,Ann,{name},1\n")
    for _ in range(2):
        cli(*UPDATE, *shlex.split(re.search("give (--set .*)", stop("names", *UPDATE))[1]))
        assert tallies("L") == RECORD
        write("a.csv", GAMES + f"2024-03-06,Ann,{name},1\n2024-03-07,TBD,Ann,0\n")


@pytest.mark.parametrize("separator", ["/", " & ", " and ", ", "])
def test_a_pair_is_no_player(cli, write, stop, ladder, separator):
    write("b.csv", HEADER + f'2024-03-06,"Ann{separator}Bob","Cy{separator}Dee",1\n')
    night = "update", "b.csv", "--out", "L"
    message = stop("names", *night)
    cli(*night, "--dry-run", "--set", 'log.team_separator=""')
    cli(*night, *advised(message, "log.team_separator"))
    assert tallies("L") == {"Ann": (3, 0, 0), "Bob": (1, 0, 2), "Cy": (2, 0, 1), "Dee": (0, 0, 3)}


def test_names_that_are_no_slips_pass(cli, write, ladder):
    rows = "2024-03-06,Trinidad and Tobago,Bosnia & Herzegovina,1\n2024-03-07,NA,C++,1\n"
    rows += '2024-03-07,Texas A&M,Florida A&M,1\n2024-03-07,"Lee, Ann","Lee, Bob",1\n2024-03-07,1+1,10001,1\n'
    write("a.csv", GAMES + rows + "2024-03-08,José,Jose,1\n2024-03-09,eve,Ann,1\n")
    cli(*UPDATE, "--set", "log.mode=mirror", "--set", 'banned=["Mallory", 10009]')
    write("a.csv", GAMES + rows + "2024-03-08,José,Jose,1\n2024-03-09,Eve,Ann,1\n")
    cli(*UPDATE)
    assert "Eve" in ranked() and "eve" not in ranked()


def test_pools_that_look_alike_stop(cli, write, stop):
    write("a.csv", "pool," + HEADER + "chess,2024-01-05,Ann,Bob,1\nCHESS,2024-01-06,Ann,Bob,1\n")
    assert '"chess", "CHESS"' in stop("names", *RUN)


@pytest.mark.parametrize(
    ("setting", "content"),
    [
        ("ratings=side.csv", "player,rating\nann,6000\n"),
        ("ratings=side.csv", "player,pool,rating\nAnn,Default,6000\n"),
        ("aliases=side.csv", "alias,player\nDee,bob\n"),
        ("aliases=side.csv", "alias,player\nAnn,Sam\nBob,Sam\nCy,Kim\n"),
        ("names=side.csv", "player,name\nANN,Annie\n"),
        ("banned=cy", ""),
        ("banned=Annn", ""),
        ("leaderboard.hidden=ann", ""),
    ],
)
def test_a_list_that_just_misses_a_player_stops_once(cli, write, stop, ladder, setting, content):
    write("side.csv", content)
    stop("names", *UPDATE, "--set", setting)
    cli(*UPDATE, "--set", setting, "--accept", "names")
    write("a.csv", GAMES + "2024-03-06,Eve,Cy,1\n")
    cli(*UPDATE), cli(*RUN, "--set", setting)


def test_a_banned_player_does_not_return_in_another_case_and_pool(cli, write, stop, ladder):
    cli(*UPDATE, "--set", "banned=Ann")
    stop("names", "update", write("b.csv", f"pool,{HEADER}go,2024-03-06,ann,Cy,1\n"), "--out", "L")


def test_a_fixture_that_nearly_names_a_player_stops(cli, write, stop, ladder):
    stop("names", "predict", "L", "--fixtures", write("f.csv", "player_a,player_b\nann,Bob\n"))
