"""Where `init` is unsure it asks, and any ordinary log is at most four answers or a pasted command away."""

import contextlib
import datetime as dt
import os
import random
import shlex
import sqlite3
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import laddermill
from laddermill.configure.commands import job_of, open_message
from laddermill.configure.guess.hints import meaning_of_word
from laddermill.configure.interview import DAY_OR_MONTH, Question
from laddermill.io.locations import locate
from laddermill.jobs.job import Request
from support import tallies

pytestmark = pytest.mark.usefixtures("cli")
NAMES = ["Aberdale", "Brookfield", "Carrow", "Dunmore", "Eastvale", "Fernley", "Glenholm", "Harwick"]
SYSTEM = ("--system", "elo")


def written(template, header=None):
    """Writes log.csv, under headers that say nothing, and returns each player's wins, draws and losses."""
    chance, rows, expected = random.Random(3), [], defaultdict(lambda: [0, 0, 0])
    for n in range(40):
        a, b, c, d = chance.sample(NAMES, 4)
        x, y = chance.sample(range(6), 2)
        t = dt.datetime(2019, 8, 1, 15, tzinfo=dt.UTC) + dt.timedelta(n // 2)
        cells = {"w": a if x > y else b, "l": b if x > y else a, "day": t.date(), "won": int(x > y)}
        rows.append(eval(f'f"""{template}"""', cells | locals()))
        for mark, name, has_won in (("a", a, x > y), ("b", b, x < y), ("c", c, x > y), ("d", d, x < y)):
            if mark in "ab" or f"{{{mark}}}" in template:
                expected[name][0 if has_won else 2] += 1
    header = header or ",".join(
        f"q{letter}" for letter in "hijklmno"[: rows[0].split("\n")[0].count(",") + 1]
    )
    Path("log.csv").write_text("\n".join([header, *rows, ""]))
    return {name: tuple(tally) for name, tally in expected.items()}


def wins_by(config):
    rows = laddermill.rate("log.csv", config=config).leaderboard(min_games=0)
    return {row.player: (row.wins, row.draws, row.losses) for row in rows.itertuples()}


def commands_in(message):
    return [shlex.split(line)[1:] for line in message.splitlines() if line.startswith("laddermill init")]


def four(row):
    """A row for each of two teams' players, with their name, team, goals and whether they won."""
    seats = (("a", "x", "won"), ("c", "x", "won"), ("b", "y", "1 - won"), ("d", "y", "1 - won"))
    return "\n".join(
        row.replace("NAME", name).replace("TEAM", f"T{goals}").replace("GOALS", goals).replace("WON", won)
        for name, goals, won in seats
    )


# The rows, and the last letters of the headers of when, who and outcome.
SHAPES = [
    ("{day},{l},{w}", "h", "ij", ""),
    ("{a},{b},{y},{x}", "", "hi", "jk"),
    ("{t.timestamp():.0f},{a},{b},{x}:{y}", "h", "ij", "k"),
    ("{day},{a},{b},{['foo', 'bar'][won]}", "h", "ij", "k"),
    ("{day},{a},{b},{2 - won}", "h", "ij", "k"),
    ("{day},{a},{b},{l}", "h", "ij", "k"),
    ("{day},{a},{c},{b},{d},{x},{y}", "h", "ijkl", "mn"),
    ("{day},{a}+{b},{w}", "h", "i", "j"),
    ("{day},{a} vs {b},{x},{y}", "h", "i", "jk"),
    ("{day},{a},{b},{x},{y}\n{day},{b},{a},{y},{x}", "h", "ij", "kl"),
    ("{day},g{n},{a},{2 - won}\n{day},g{n},{b},{1 + won}", "h", "j", "k"),
    (four("{day},g{n},{NAME},TEAM,{GOALS}"), "h", "j", "l"),
    (four("{day},g{n},{NAME},{['foo', 'bar'][WON]}"), "h", "j", "k"),
]


@pytest.mark.parametrize(("template", "when", "who", "outcome"), SHAPES)
def test_four_answers_are_enough_where_nothing_is_guessed(monkeypatch, template, when, who, outcome):
    monkeypatch.setattr("laddermill.configure.init.guessed_within", lambda sample, roles: [])
    expected, roles = written(template), {"When was": when, "Who played": who, "give the outcome": outcome}

    def wins_with(reading):
        asked = []

        def ask(question, answers):
            asked.append(question)
            letters = next((own for words, own in roles.items() if words in question), None)
            if letters is None:
                return answers[reading]
            starts = [f'"q{letter}"' for letter in letters] or ["No column"]
            return [
                next(own for own in answers if own.startswith(start) and ") and " not in own)
                for start in starts
            ]

        settings = laddermill.init("log.csv", system="elo", ask=ask, force=True)
        assert len(asked) <= 4 and asked[0].count(" | ") >= 4 and "Is that right?" in asked[-1]
        return wins_by(settings)

    assert expected in map(wins_with, range(4))


@pytest.mark.parametrize(
    ("header", "template"),
    [
        ("date,p1,p2,winner", "{day},{a},{b},{won}"),
        ("date,it's $one,two = 2,result", "{day},{a},{b},{['a.b', 'c=d'][won]}"),
        ("date,game,team,points_against", "{day},{n},{a},{y}\n{day},{n},{b},{x}"),
        ("date,p1,p2,result", "{day},{a},{b},{['kushoto', 'kulia'][won]}"),
        ("date,kwanza,pili", "{day},{l},{w}"),
        ("date,game,player,strokes", "{day},{n},{a},{70 - x}\n{day},{n},{b},{70 - y}"),
    ],
)
def test_each_printed_command_works_and_one_is_right(cli, header, template):
    expected, found = written(template, header), []
    commands = commands_in(cli.error("init", "log.csv", *SYSTEM))
    assert 1 <= len(commands) <= 3 and not Path("laddermill.toml").exists()
    with pytest.raises(laddermill.DataError) as raised:
        laddermill.init("log.csv", system="elo")
    assert commands_in(str(raised.value)) == commands
    for words in commands:
        cli(*words)
        found.append(wins_by("laddermill.toml"))
        Path("laddermill.toml").unlink()
    assert expected in found


def test_one_command_answers_the_order_of_dates_and_replaces_the_file(cli, write):
    write("log.csv", "date,winner,loser\n05/01/2024,Ann,Bob\n06/01/2024,Bob,Cy\n"), write("my.toml", "")
    _, month_first = commands_in(cli.error("init", "log.csv", "--to", "my.toml", "--force"))
    assert "2024-05-01: Ann beat Bob" in cli(*month_first).stdout


def test_with_no_guess_it_shows_the_headers_and_the_forms(cli, write):
    said = cli.error("init", write("log.csv", "size,weight\n1.5,20.25\n2.5,30.75\n"))
    assert '"size" ("1.5", "2.5")' in said and "--column winner=" in said and not commands_in(said)


@pytest.mark.skipif(sys.platform == "win32", reason="Needs a pseudo-terminal.")
def test_in_a_real_terminal_the_defaults_are_the_best_guess():
    written("{day},{a},{b},{won}", "date,p1,p2,winner")
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "laddermill", "init", "log.csv", *SYSTEM]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        os.write(ours, b"what\n1, 1\n\n\n")
        said = b""
        with contextlib.suppress(OSError):
            while more := os.read(ours, 4096):
                said += more
    os.close(ours)
    assert process.returncode == 0 and b"Is that right?" in said and b"laddermill update" in said, said


def test_a_password_is_neither_written_nor_printed():
    # Only the texts are made here. Nothing connects.
    request, path = Request(["postgresql://ann:s3cret@db.invalid/club"]), locate("laddermill.toml")
    said = open_message([DAY_OR_MONTH], request, path, {"log": {"query": "select *\nfrom games"}})
    assert "s3cret" not in said and "PGPASSWORD" in said and len(commands_in(said)) == 2
    assert job_of(request, path)["job"]["logs"] == ["postgresql://ann@db.invalid/club"]


def test_the_job_is_relative_to_its_file_and_a_workbook_is_mirrored(cli):
    import pandas as pd

    expected = written("{day},{w},{l}", "date,winner,loser")
    pd.read_csv("log.csv").to_excel("Club results.xlsx", index=False)
    said = cli("init", "Club results.xlsx", "--to", "club/my.toml", *SYSTEM).stdout
    settings = tomllib.loads(Path("club/my.toml").read_text())
    assert settings["job"] == {"logs": ["../Club results.xlsx"], "out": "ladder", "report": "ladder.html"}
    assert settings["log"]["mode"] == "mirror"
    cli(*shlex.split(said.splitlines()[-1])[1:])
    assert tallies("club/ladder") == expected


def test_a_query_stays_under_log():
    with contextlib.closing(sqlite3.connect("club.db")) as database, database:
        database.execute("create table games as select '2024-01-05' date, 'Ann' winner, 'Bob' loser")
    settings = laddermill.init("club.db")
    assert settings["job"]["logs"] == ["club.db"] and "games" in settings["log"]["query"]


@pytest.mark.parametrize("answer", [None, "No", "Yes"])
def test_a_mode_is_the_pool_only_on_a_yes(answer):
    written("{day},{w},{l},{['blitz', 'rapid'][n % 2]}", "date,winner,loser,mode")
    told = []

    def ask(question, answers):
        return answer and next(own for own in answers if own.startswith(answer))

    settings = laddermill.init("log.csv", system="elo", ask=ask, tell=told.append)
    pools = set(laddermill.rate("log.csv", config=settings).leaderboard().pool)
    assert pools == ({"blitz", "rapid", "overall"} if answer == "Yes" else {"default"})
    assert any("--column pool=mode" in line for line in told) == (answer is None)


def test_it_says_if_a_win_can_lose_points_or_a_coin_is_as_good(cli):
    # Whoever has won so far loses at the end.
    written("{day},{','.join(sorted([a, b], reverse=n >= 32))}", "date,winner,loser")
    said = cli("init", "log.csv").stdout
    assert "no better than a coin" in said and "can lose points" not in said
    assert "A win can lose points" in cli("init", "log.csv", "--force", "--system", "ron-elo").stdout


def test_an_id_whose_copies_lie_beyond_the_sample_is_not_dropped(cli, monkeypatch):
    monkeypatch.setattr("laddermill.configure.guess.sample.ROWS", 20)
    written("{n},{t},{w + ',' + l if n != 38 else 'Carrow,Dunmore'}", "id,date,winner,loser")
    with Path("log.csv").open("a") as log:
        log.write("38,2019-08-20 15:00:01+00:00,Carrow,Dunmore\n")
    cli.error("init", "log.csv", *SYSTEM)


def test_no_driver_with_one_race_comes_first(cli, shared):
    cli("init", shared / "real/formula1"), cli("update")
    assert laddermill.load("ladder").leaderboard().games.iloc[0] > 20


def scripted(*script):
    """An `ask` that takes the answers that start with each of the script's words, and the questions asked."""
    steps, asked = list(script), []

    def ask(question, answers):
        asked.append(question)
        starts = steps.pop(0).split("|")
        return [next(a for a in answers if a.startswith(start) and ") and " not in a) for start in starts]

    return ask, asked


def test_a_sure_date_is_not_asked_but_can_be_taken_back():
    expected = written("{day},{l},{w}", "date,qi,qj")
    ask, asked = scripted('"qi"|"qj"', "No column", "No. Ask me about the time", "No column", 'No. "qj"')
    settings = laddermill.init("log.csv", system="elo", ask=ask)
    assert "Who played?" in asked[0] and "When" in asked[3]
    assert wins_by(settings) == expected and "date" in settings["log"]


def test_doing_without_unread_dates_holds_to_the_end():
    expected = written("Jan {n} of Thaw,{w},{l}", "date,qi,qj")
    ask, _ = scripted("No column", '"qi"|"qj"', "No column", "Yes")
    assert wins_by(laddermill.init("log.csv", system="elo", ask=ask)) == expected


def test_only_the_role_at_fault_is_asked_again():
    written("{day},{w},{l},note {n}", "date,qi,qj,qk")
    (ask, asked), told = scripted('"qi"|"qj"', '"qk"', "No column", "Yes"), []
    laddermill.init("log.csv", system="elo", ask=ask, tell=told.append)
    assert "outcome" in asked[2] and "note 0" in " ".join(told)


def test_the_user_can_name_the_match_and_a_name_in_two_parts(write):
    rows = [
        f"2024-01-05,Run {n},{name},{NAMES[0]}son,{place}"
        for n in range(3)
        for place, name in enumerate(NAMES, 1)
    ]
    write("log.csv", "\n".join(["date,qh,qi,qj,qk", *rows, ""]))
    ask, _ = scripted('"qi"|"qj"', '"qk"', "No. Ask me about what identifies", '"qh"', "Yes")
    assert wins_by(laddermill.init("log.csv", system="elo", ask=ask))["Aberdale Aberdaleson"] == (3, 0, 0)


def test_a_stop_is_a_question(cli, monkeypatch):
    written("{day},{w if n < 39 else 'carrow'},{l if n < 39 else 'Dunmore'}", "date,winner,loser")
    setting, *_, accepting = commands_in(cli.error("init", "log.csv", *SYSTEM))
    assert "log.ignore_case=true" in setting and "--accept" in accepting
    assert not Path("laddermill.toml").exists()
    cli(*accepting)
    monkeypatch.setattr("laddermill.cli.asking.ask", lambda question, answers: answers[-1:])
    said = cli("init", "log.csv", "--force", *SYSTEM).stdout
    assert said.splitlines()[-1].strip() == "laddermill update --accept names"
    cli("update", "--accept", "names"), cli("update")


def test_that_one_side_always_won_takes_an_answer(cli):
    written("{day},{a},{b},note {n}", "date,team1,team2,remark")
    assert "always won" in cli.error("init", "log.csv")


def test_a_capital_v_parts_the_sides():
    expected = written("{day},{a} V {b},{x}-{y}", "date,game,score")
    assert wins_by(laddermill.init("log.csv", system="elo")) == expected


@pytest.mark.parametrize(
    ("cell", "meaning"),
    [
        *((name, None) for name in ("TIE Yana", "ALKHADRAWI Ali", "WO Chi", "Ann V", "Artemis")),
        *(
            (word, 0.5)
            for word in ("Tie", "tie game", "Tie 2-2", "tie (bad)", "Draw by repetition", "Match nul")
        ),
        *((word, "unplayed") for word in ("WO", "Rain, abandoned", "Match postponed", "PPD rain")),
    ],
)
def test_a_name_is_never_taken_for_an_outcome(cell, meaning):
    assert meaning_of_word(cell) == meaning


def test_new_settings_for_the_same_log_keep_its_ladder():
    written("{day},{w},{l}", "date,winner,loser")
    laddermill.init("log.csv", system="elo")
    laddermill.update(config="laddermill.toml")
    laddermill.init("log.csv", system="glicko2", force=True)
    assert tomllib.loads(Path("laddermill.toml").read_text())["job"]["out"] == "ladder"


def test_a_stop_is_answered_by_options_that_exist():
    answers = {str(n): {"system": "elo"} for n in range(3)} | {"Yes.": {"accept": ["names"]}}
    message = open_message([Question("Stop?", answers)], Request(["log.csv"]), locate("x.toml"), {})
    assert "# Or with --accept names: Yes." in message


def test_an_apostrophe_in_a_header_does_not_cut_a_stops_advice():
    written("{day},{w},{l}", "date,Winner's name,Loser's name")
    with Path("log.csv").open("a") as log:
        log.write("2019-09-01,Carrow,TBD\n")
    with pytest.raises(laddermill.DataError) as stop:
        laddermill.init("log.csv", system="elo")
    assert any("TBD" in " ".join(command) for command in commands_in(str(stop.value)))


def test_a_word_for_each_player_names_the_winner():
    rows = ["date,qh,qi,qj,qk,ql,qm"]
    for n in range(30):
        words = ["top" if seat == n % 3 else "out" for seat in range(3)]
        rows.append(",".join([f"2020-01-{n + 1:02}", *NAMES[n % 5 : n % 5 + 3], *words]))
    Path("log.csv").write_text("\n".join([*rows, ""]))

    def ask(question, answers):
        letters = "hij" if "Who played" in question else "klm" if "outcome" in question else ""
        return [own for own in answers if own[2] in letters and " and " not in own] or answers[0]

    laddermill.init("log.csv", system="elo", ask=ask)
    wins = {name: tally[0] for name, tally in wins_by("laddermill.toml").items()}
    assert wins == Counter(NAMES[n % 5 + n % 3] for n in range(30))


def test_agreeing_to_skip_bad_rows_loses_no_draw_that_is_written_as_a_word():
    written("{day},{a},{b},{x}-{y}", "date,home,away,score")
    Path("later.csv").write_text("date,home,away,score\n2019-09-01,Carrow,Dunmore,draw\n")
    laddermill.init(["log.csv", "later.csv"], system="elo", overrides={"log.on_bad_rows": "skip"})
    rows = laddermill.rate(["log.csv", "later.csv"], config="laddermill.toml").leaderboard(min_games=0)
    assert rows["draws"].sum() == 2


def test_a_few_matches_that_are_there_from_both_sides_are_a_question():
    rows = ["date,player,opponent,result"]
    for n in range(200):
        day, a, b = dt.date(2020, 1, 1) + dt.timedelta(n), NAMES[n % 3], NAMES[3 + n % 5]
        own, other = ("Win", "Loss")[:: 1 if n % 7 else -1]
        rows += [f"{day},{a},{b},{own}", f"{day},{b},{a},{other}"][: 1 + (n % 8 == 0)]
    Path("log.csv").write_text("\n".join([*rows, ""]))
    with pytest.raises(laddermill.DataError, match="only some matches are there twice"):
        laddermill.init("log.csv", system="elo")


def test_no_match_is_shown_that_the_sample_cuts_short(cli):
    rows = [f"{n // 70},2024-01-{n // 140 + 1:02},P{n * 11 % 70}x,{n % 70 + 1}\n" for n in range(3500)]
    Path("log.csv").write_text("contest,date,player,place\n" + "".join(rows))
    assert cli("init", "log.csv", "--system", "kalman").stdout.count("and 66 more") == 3


def test_an_entrant_whose_place_is_na_costs_no_race(cli):
    rows = [f"{n // 7},2024-01-{n // 7 + 1:02},P{(n * 3 + n // 7) % 7}x,{n % 7 + 1}\n" for n in range(140)]
    rows[6::14] = [row.replace(",7\n", ",NA\n") for row in rows[6::14]]
    Path("log.csv").write_text("race,date,player,place\n" + "".join(rows))
    said = cli("init", "log.csv", "--system", "kalman").stdout
    assert "20 added" in said and 'Some rows are left out by their "place"' in said
