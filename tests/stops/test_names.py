"""Stops of the kind `names`: each changes nothing, and its answers give the right tables."""

import hashlib
import re
import shlex

import pytest

import laddermill
from laddermill.store.folder import Folder
from stopping import GAMES, RECORD, RUN, UPDATE, advised, ranked
from support import HEADER, tallies

MEMBERS = ["Margaret Hill", "Siobhán Kelly", "Tom O'Brien", "Priya Patel", "Wolf 2024", "Chris B", "Anna"]


@pytest.mark.parametrize("name", ["ann", "A\u200bnn", "Ａnn", "\u0410nn"])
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
    stop("names columns", "update", write("b.csv", f"pool,{HEADER}go,2024-03-06,ann,Cy,1\n"), "--out", "L")


def test_a_fixture_that_nearly_names_a_player_stops(cli, write, stop, ladder):
    stop("names", "predict", "L", "--fixtures", write("f.csv", "player_a,player_b\nann,Bob\n"))


def club(games=5, guests=0):
    """A log in which each member has this many matches against Host, and each guest has one."""
    players = MEMBERS * games + [f"guest{number}" for number in range(guests)]
    return HEADER + "".join(
        f"2024-01-05 10:{n // 60:02}:{n % 60:02},{name},Host,1\n" for n, name in enumerate(players)
    )


def visit(name):
    return HEADER + f'2024-02-01,Anna,Host,1\n2024-02-02,"{name}",Host,1\n'


@pytest.mark.parametrize(
    ("slip", "member"),
    [
        ("Margret Hill", "Margaret Hill"),
        ("Margarte Hill", "Margaret Hill"),
        ("Hill, Margaret", "Margaret Hill"),
        ("Siobhan Kelly", "Siobhán Kelly"),
        ("Tom OBrien", "Tom O'Brien"),
        ("Priya", "Priya Patel"),
    ],
)
def test_a_slip_in_a_club_stops_with_its_row_and_the_likely_member(cli, write, stop, slip, member):
    write("a.csv", club()), write("b.csv", visit(slip)), cli(*RUN)
    night = "update", "b.csv", "--out", "L"
    for message in (
        stop("names", *night),
        stop("names", "run", "a.csv", *night[1:], "--set", "log.ignore_case=true"),
    ):
        assert f'b.csv, line 3: "{slip}"' in message and f'"{member}"' in message
    assert f"New players: {slip}\n" in cli(*night, "--dry-run", "--set", "log.ignore_case=false").stdout
    aliases = write("al.csv", f'alias,player\n"{slip}",{member}\n')
    assert "New players" not in cli(*night, "--dry-run", "--set", f"aliases={aliases}").stdout
    write("b.csv", visit(member)), cli(*night)
    assert tallies("L")[member] == (6, 0, 0)


@pytest.mark.parametrize(
    ("name", "games", "guests"),
    [
        *(
            (name, 5, 0)
            for name in ("Anne", "Anna.", "Tom", "Wolf 2025", "Chris T", "Margaret Hall-Jones", "Patel")
        ),
        ("Margret Hill", 4, 0),
        ("Margret Hill", 5, 91),
        ("Anna/Host", 5, 91),
    ],
)
def test_what_is_no_slip_passes_and_is_named(cli, write, name, games, guests):
    write("a.csv", club(games, guests)), cli(*RUN)
    assert laddermill.update(write("b.csv", visit(name)), "L").new_players == [name]


def test_ninety_nine_players_are_still_a_club(cli, write, stop):
    write("a.csv", club(guests=90))
    assert "New players" not in cli(*RUN).stdout
    stop("names", "update", write("b.csv", visit("Margret Hill")), "--out", "L")


def test_two_who_have_met_are_not_advised_to_become_one(cli, write, stop, ladder):
    write("a.csv", GAMES + "2024-03-06,ann,Ann,1\n")
    message = stop("names", *UPDATE)
    assert "ignore_case=true" not in message
    cli(*UPDATE, *advised(message, "log.ignore_case"))
    assert tallies("L")["Ann"] == (2, 0, 1)


LONG = "match_id,played_at,player,rank\n"
RACE = "1,2024-01-05,Ann,1\n1,2024-01-05,Bob,2\n"


@pytest.mark.parametrize(
    ("log", "settings"),
    [
        ("played_at,winner,loser\n2024-01-05,Ann,Bob\n2024-01-06,\\N,Bob\n2024-01-07,Ann,BYE\n", ""),
        (LONG + RACE + "2,2024-01-06,Ann,1\n2,2024-01-06,BYE,2\n", ""),
        (LONG + RACE + "1,2024-01-05,#N/A,3\n", ""),
        (HEADER + "2024-01-05,Ann,Bob,1\n2024-01-06,Ann,BYE,1\n", 'team_separator = "+"'),
    ],
)
def test_blanks_stop_under_exact_names_and_the_answer_keeps_every_real_match(cli, write, stop, log, settings):
    write("a.csv", log), write("s.toml", f"[log]\nignore_case = false\n{settings}")
    night = *UPDATE, "--config", "s.toml"
    cli(*night, *shlex.split(re.search("give (--set .*)", stop("names", *night))[1]))
    assert tallies("L") == {"Ann": (1, 0, 0), "Bob": (0, 0, 1)}


def test_a_blank_among_teammates_has_to_be_mended(cli, write, stop):
    write("a.csv", HEADER + "2024-01-05,Ann+NULL,Bob+Cy,1\n")
    message = stop("names", *RUN, "--set", "log.team_separator=+")
    assert "mend the log" in message and "--set" not in message


@pytest.mark.parametrize(
    ("key", "content"),
    [
        ("ratings", "player,change,at\nAnna,5,2024-01-06\nMargret Hill,-100,2024-01-06\n"),
        ("ratings", "player,rating\nAnna,5000\nMargret Hill,6000\n"),
        ("aliases", "alias,player\nAnnie,Anna\nMargret Hill,Anna\n"),
    ],
)
def test_a_slip_in_a_side_file_stops_with_its_row_unless_names_are_exact(cli, write, stop, key, content):
    write("a.csv", club(games=1)), write("side.csv", content)
    message = stop("names", *RUN, "--set", f"{key}=side.csv")
    assert 'side.csv, line 3 has "Margret Hill"' in message and '"Margaret Hill"' in message
    cli(*RUN, "--set", f"{key}=side.csv", "--set", "log.ignore_case=false")
    assert tallies("L")["Margaret Hill"] == (1, 0, 0)


def test_exact_names_are_exact_in_bans_and_aliases(cli, write, ladder):
    aliases = write("al.csv", "alias,player\nBob,ann\n")
    cli(*UPDATE, "--set", "log.ignore_case=false", "--set", "banned=cy", "--set", f"aliases={aliases}")
    assert tallies("L") == {"Ann": (2, 0, 0), "ann": (0, 0, 2), "Cy": (2, 0, 0), "Dee": (0, 0, 2)}


def test_a_fine_for_nobody_stops_in_a_large_ladder_too(cli, write, stop):
    write("a.csv", club(guests=200)), write("r.csv", "player,change,at\nMargret Hill,-100,2024-01-05\n")
    assert '"Margaret Hill"' in stop("names", *RUN, "--set", "ratings=r.csv")


def test_what_an_earlier_release_accepted_is_not_asked_again(cli, write, ladder):
    """The marks are those that it stored for these names."""
    subjects = ['"Ann", "ann"', "BYE", "Ann/Bob", '"cy", "Cy"']
    marks = {hashlib.sha256(f"names {subject}".encode()).hexdigest()[:16] for subject in subjects}
    write("a.csv", GAMES + "2024-03-06,ann,BYE,1\n2024-03-07,Ann/Bob,Dee,1\n")
    cli(*UPDATE, "--set", "leaderboard.hidden=cy", "--accept", "names")
    assert set(Folder("L").open().version.accepted) == marks


@pytest.mark.parametrize("name", ["Priya", " Priya ", "host", "BYE"])
def test_a_long_log_is_cited_at_the_players_own_row(cli, write, stop, name):
    write("a.csv", club()), cli(*RUN)
    rows = f"1,2024-02-01,Anna,1\n1,2024-02-01,Zoe,2\n1,2024-02-01,{name},3\n"
    assert "b.csv, line 4: " in stop("names", "update", write("b.csv", LONG + rows), "--out", "L")


@pytest.mark.parametrize("name", ["Margret Hill", "host", "BYE"])
def test_a_name_that_was_only_in_a_refused_row_is_still_new(cli, write, stop, name):
    write("a.csv", club()), cli(*RUN, "--set", "closed=2024-01-05")
    late = write("b.csv", HEADER + f"2024-01-02,{name},Anna,1\n")
    assert cli.json("update", late, "--out", "L")["rejected"] == 1
    night = "update", write("c.csv", visit(name)), "--out", "L"
    assert "c.csv, line 3: " in stop("names", *night)
    cli(*night, "--accept", "names")
    assert name in ranked()


def test_a_slip_that_was_mended_is_new_when_it_returns(cli, write, stop):
    write("a.csv", club(games=4) + "2024-01-06,Margret Hill,Host,1\n"), cli(*RUN, "--set", "log.mode=mirror")
    write("a.csv", club()), cli(*UPDATE)
    write("a.csv", club() + "2024-01-07,Margret Hill,Host,1\n")
    assert '"Margaret Hill"' in stop("names", *UPDATE)


def test_many_listed_names_with_no_match_are_one_warning(cli, ladder):
    banned = f"banned={list(range(100, 140))}"
    (warning,) = cli(*UPDATE, "--set", banned).stderr.splitlines()
    assert '"100"' in warning and "30 more" in warning


def test_renaming_back_and_forth_does_not_look_like_display_names(cli, write):
    write("a.csv", GAMES), write("al.csv", "alias,player\n" + "Ann,Zed\nZed,Ann\n" * 2 + "Ann,Zed\n")
    cli(*RUN, "--set", "aliases=al.csv")
    assert tallies("L")["Zed"] == RECORD["Ann"]
