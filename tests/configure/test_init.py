"""One made-up season, written down in the ways that public logs are. `init` reads it rightly, or asks."""

import contextlib
import csv
import datetime as dt
import io
import itertools
import json
import random
import shlex
import sqlite3
import tomllib
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import laddermill
from support import tallies

pytestmark = pytest.mark.usefixtures("cli")
NAMES = ["Aberdale", "Brookfield", "Carrow", "Dunmore", "Eastvale", "Fernley", "Glenholm", "Harwick"]
SEED = 1


def season(draws, is_flipped=False):
    chance = random.Random(1)
    for number in range(90):
        a, b, c, d = chance.sample(NAMES, 4)
        x, y = (chance.randint(0, 4), chance.randint(0, 3)) if draws else chance.sample(range(6), 2)
        x, y = (y, x) if is_flipped else (x, y)

        def pick(*words, x=x, y=y):
            return words[0 if x > y else -1 if x < y else 1]

        yield {
            "a": a,
            "b": b,
            "c": c,
            "d": d,
            "x": x,
            "y": y,
            "hi": max(x, y),
            "lo": min(x, y),
            "n": number,
            "t": dt.datetime(2019, 8, 1, 15) + dt.timedelta(number // 2 * 3),
            "w": pick(a, "", b),
            "l": pick(b, "", a),
            "hx": chance.randint(0, x),
            "hy": chance.randint(0, y),
            "toss": chance.choice([a, b]),
            "pick": pick,
            "r": chance.randint(1, 99),
            "s": chance.randint(1, 99),
            "id": lambda name: NAMES.index(name) + 1101,
            "u": chance.sample(["Ng", "Oz", "Pa", "Qi", "Ro"], 2),
        }


# A header, and the rows of one match as an f-string. Those with a ! have no draws.
READ = {
    "Datum;Heim;Gast;Tore Heim;Tore Gast;Zuschauer": "{t:%d.%m.%Y};{a};{b};{x};{y};{r}",
    "Fecha,Local,Visitante,Resultado,Descanso": "{t:%d/%m/%y},{a},{b},{x}-{y},{hx}-{hy}",
    "Journée,Date,Domicile,Extérieur,Buts dom,Buts ext": "{n // 4},{t:%Y-%m-%d},{a},{b},{x},{y}",
    "data,mandante,visitante,vencedor,mandante_Placar,visitante_Placar": (
        "{t:%d/%m/%Y},{a},{b},{w or '-'},{x},{y}"
    ),
    "Дата,Хозяева,Гости,Счёт": "{t:%d.%m.%Y},{a},{b},{x}:{y}",
    "試合日,ホーム,スコア,アウェイ": "{t:%Y/%m/%d},{a},{x}-{y},{b}",
    "date,winner,loser,tie_break,notes": "!{t:%Y-%m-%d},{w},{l},{['no', 'yes'][n % 2]},{'tie break' * (n % 2)}",
    "Datum,Sieger,Verlierer,Bemerkung": "{t:%d.%m.%Y},{w or a},{l or b},{'' if w else 'Remis'}",
    "Date,Time,HomeTeam,AwayTeam,HTHG,HTAG,FTHG,FTAG,FTR,HS,AS,B365H,B365A": "{t:%d/%m/%Y,%H:%M},{a},{b},{hx},{hy},{x},{y},{pick('H', 'D', 'A')},{r},{s},1.{r},2.{s}",
    "Date,Visitor/Neutral,PTS,Home/Neutral,PTS,,Attend.": (
        "!{t:%a %b %d %Y},{a},{x + 90},{b},{y + 90},Box Score,{r}"
    ),
    "date,away_team,home_team,home_goals,away_goals": "{t:%Y%m%d},{a},{b},{y},{x}",
    "date,team1,team2,spi1,spi2,proj_score1,proj_score2,score1,score2,xg1,xg2": "{t:%Y-%m-%d},{a},{b},{r},{s},1.{r},1.{s},{x},{y},0.{s},0.{r}",
    "id,date,team1,team2,toss_winner,result,winner,win_by_runs,umpire1,umpire2": "{n},{t:%Y-%m-%d},{a},{b},{toss},{pick('normal', 'tie', 'normal')},{w or 'tie'},{r},{u[0]},{u[1]}",
    "R_fighter,B_fighter,Referee,date,Winner,R_wins,B_wins": (
        "{a},{b},{u[0]},{t:%Y-%m-%d},{pick('Red', 'Draw', 'Blue')},{r},{s}"
    ),
    "left,right,winner": "{a},{b},{pick('left', 'tie', 'right')}",
    "id,created_at,turns,victory_status,winner,white_id,white_rating,black_id,black_rating": "g{n},{t.timestamp() * 1000:.0f},{r},{pick('mate', 'draw', 'resign')},{pick('white', 'draw', 'black')},{a},{r},{b},{s}",
    "Season,DayNum,WTeamID,WScore,LTeamID,LScore,WLoc": (
        "!2019,{n},{id(w)},{hi},{id(l)},{lo},{pick('H', 'A')}"
    ),
    "year,home_team,away_team,winner,tie,date,pts_win,pts_loss": "!2019,{a},{b},{w},NA,{t:%Y-%m-%d},{hi},{lo}",
    "Päivä,Voittaja,Häviäjä": "!{t:%d.%m.%Y},{w},{l}",
    "date,home_team,away_team,home_score,away_score,winning_team,losing_team": "{t:%Y-%m-%d},{a},{b},{x},{y},{w or 'NA'},{l or 'NA'}",
    "Sets,Player 2,Player 1,Date": "{x}-{y},{b},{a},{t:%Y-%m-%d}",
    "date,loser,winner": "!{t:%Y-%m-%d},{l},{w}",
    "game_date,team_home,team_away,away_win": "!{t:%Y-%m-%d},{a},{b},{pick(0, 1)}",
    "year,month,day,Home,Away,1X2": "{t.year}.0,{t.month}.0,{t.day}.0,{a},{b},{pick(1, 'X', 2)}",
    "Year,Month,Day,Home,Away,1X2": "{t:%Y,%m,%d},{a},{b},{pick(1, 'X', 2)}",
    "Date,Team,Opponent,Venue,Result,GF,GA": (
        "{t:%Y-%m-%d},{a},{b},Home,{pick('W', 'D', "
        "'L')},{x},{y}\n{t:%Y-%m-%d},{b},{a},Away,{pick('L', 'D', 'W')},{y},{x}"
    ),
    "Date,Player A,Player B,Set 1,Set 2,Sets A,Sets B": "!{t:%Y-%m-%d},{a},{b},11-{r % 9},{s % 9}-11,{x},{y}",
    "Partie,Datum,Spieler,Platz,Startplatz": (
        "!{n},{t:%d.%m.%Y},{a},{pick(1, 2)},1\n{n},{t:%d.%m.%Y},{b},{pick(2, 1)},2"
    ),
    "date,black,white,result": "{t:%Y-%m-%d},{b},{a},{pick('1-0', '1/2-1/2', '0-1')}",
    "date,player_a,player_b,result": "{t:%Y-%m-%d},{a},{b},{pick(1, 0.5, 0)}",
    "date,p1,p2,p1_set1,p2_set1,p1_set2,p2_set2,p1_set3,p2_set3": "!{t:%Y-%m-%d},{a},{b},11,0,{pick('12,10,,', '9,11,9,11')}",
    "game_id,date,player,team_score,team": "g{n},{t},{a},{x},1\ng{n},{t},{b},{y},2",
    "id,model_a,model_b,winner_model_a,winner_model_b,winner_tie": "{n},{a},{b},{pick('1,0,0', '0,0,1', '0,1,0')}",
    "date,Team,Opponent,GF,GA": "{t:%Y-%m-%d},{a},{b},{x},{y}",
    "date,winner,loser,method": "{t:%Y-%m-%d},{w or a},{l or b},{'KO' if w else 'Draw (split)'}",
    "date,home,away,home_score,away_score,status": "{t},{a},{b},{x},{y},final\n{t},{c},{d},0,0,scheduled",
    "race_date,race_city,race_no,result,horse_name,horse_dam,horse_origin": (
        "!{t:%Y-%m-%d},{'Ayr' if n % 2 else 'Bath'},1,{pick(1, 2)},{a},Dam {a[:3]},Stud {a[:2]}\n"
        "{t:%Y-%m-%d},{'Ayr' if n % 2 else 'Bath'},1,{pick(2, 1)},{b},Dam {b[:3]},Stud {b[:2]}"
    ),
    "date,home,away,result": "{t:%Y-%m-%d},{a},{b},{pick(3, 1, 0)}",
    "date,white,black,white_result,black_result": (
        "{t:%Y-%m-%d},{a},{b},{pick('win', 'agreed', 'timeout' if n % 2 else 'resigned')},"
        "{pick('resigned', 'agreed', 'win')}"
    ),
    "date,bey_a,bey_b,score_a,score_b,rounds.1.winner": "!{t:%Y-%m-%d},{a},{b},{x},{y},{toss}",
    "date,team1,team2,winner,team1_total_points,team2_total_points": (
        "!{t:%Y-%m-%d},{a},{b},{pick(1, 2)},{pick(50, 40) if n % 11 else 45},{pick(40, 50) if n % 11 else 46}"
    ),
    "date,game,team,opp_score,score": "!{t:%Y-%m-%d},{n},{a},{y},{x}\n{t:%Y-%m-%d},{n},{b},{x},{y}",
    "partido,fecha,jugador,resultado": "{n},{t},{a},{pick('G', 'E', 'P')}\n{n},{t},{b},{pick('P', 'E', 'G')}",
    "Datum,Spieler,Gegner,Ergebnis": "{t:%d.%m.%Y},{a},{b},{pick('S', 'U', 'N')}",
    "Date,Home,Away,Score": "{t},{a}\xa0,{b},{x + 70}\xa0:\xa0{y + 70}",
    "Date,Winner,Loser,W1,L1,W2,L2": "!{t:%Y-%m-%d},{w},{l},6,{r % 5},7,{s % 7}",
    "date,home,away,home_score,away_score,Total Score Min,Total Score Max": "{t},{a},{b},{x},{y},{r}.5,{s}.5",
    "gameid,date,side,teamname,kills,result": (
        "!g{n},{t},Blue,{a},{r},{pick(1, 0)}\ng{n},{t},Red,{b},{s},{pick(0, 1)}"
    ),
    "time,team1name,team2name,team1wins,team2wins": "!{t},{a},{b},{x},{y}",
    "Date,Team,Score,Team.1,Score.1": "{t},{a},{x},{b},{y}",
    "date,red,blue,blue_points,red_points": "{t},{a},{b},{y},{x}",
    "date,p2_name,p1_name,p1_games,p2_games": "{t},{b},{a},{x},{y}",
    "date,radiant,dire,dire_score,radiant_score": "{t},{a},{b},{y},{x}",
    "date,name_a,name_b,won_b,won_a": "!{t},{a},{b},{y},{x}",
    "stamp,winner,loser": "!{t.timestamp():.0f},{w},{l}",
    "Date,Match,Score": "{t},{a} vs. {b},{x}-{y}",
    "Date,Fixture,Result": "{t},{a} - {b},{x}:{y}",
    "Date,Players,Winner": "{t},{a}+{b},{w or a + '+' + b}",
    "Date,Club,Opponent,GF,GA": "{t},{a},{b},{x},{y}\n{t},{b},{a},{y},{x}",
    "a_id,opp_id,a_age,opp_age,winner_id": "!{id(a)},{id(b)},{r},{s},{id(w)}",
    "First,Second,Winner": "!{id(a)},{id(b)},{id(w)}",
    "Date,Visitor,G,Home,G,Att.": "{t},{a},{x},{b},{y},{r}00",
    "date,team1,team2,winner,t1_wins_last_3,t2_wins_last_3": "!{t},{a},{b},{w},{r % 4},{s % 4}",
    "date,team1,team2,team1_won,score1,score2": "{t},{a},{b},{x > y},{x},{y}",
    "name,fight_id,win/loss,strikes": "{a},{n},{pick('W', 'D', 'L')},{r}\n{b},{n},{pick('L', 'D', 'W')},{s}",
    "date,home,away,home_sets,away_sets": "!{t},{a},{b},{pick(3, r % 3)},{pick(s % 3, 3)}\n{t},{c},{d},0,0",
    "date,winner,loser,result": "{t},{w or a},{l or b},{'1-0' if w else '1/2-1/2'}",
    "date,p1,p2,loser": "!{t:%Y-%m-%d},{a},{b},{l}",
    "date,fighter1,fighter2,loser": "!{t},{a},{b},{l}",
    "date,Team,Opponent,W/L": "!{t},{a},{b},{pick('W', 'L')}\n{t},{b},{a},{pick('L', 'W')}",
}
ASKED = {
    "id,team1,team2,team1_win_rate,team2_win_rate,target": "!{n},{a},{b},{r % 3 / 2},{s % 3 / 2},{pick(1, 0)}",
    "Siku,Kwanza,Pili,Mshindi": "!{t:%Y-%m-%d},{a},{b},{w}",
    "date,team1,team2,team1_kills,team2_kills": "{t},{a},{b},{x},{y}",
    "date,red,blue,red_wins,blue_wins": "{t},{a},{b},{r},{s}",
    "date,home,away,FT,ET": "{t},{a},{b},{x}-{y},{'' if w else f'{x + n % 2}-{y + 1}'}",
    "date,p1,p2,winner": "!{t:%Y-%m-%d},{a},{b},{pick(0, 1)}",
    "Score,Away,Home,Date": "{x}-{y},{b},{a},{t:%Y-%m-%d}",
    "date,home,away,score": "!{t:%Y-%m-%d},{a},{b},{hi}-{lo}",
    "date,home,away,score_x,score_z": "{t:%Y-%m-%d},{a},{b},{y},{x}",
    "date,team1,team2,toss_winner,team1_rank,team2_rank": "{t:%Y-%m-%d},{a},{b},{toss},{r},{s}",
    "date,winner,loser,score": "{t:%Y-%m-%d},{w or a},{l or b},{hi}-{lo}",
    "date,team1,team2,runs1,runs2,result": "!{t:%Y-%m-%d},{a},{b},{r},{s},{w} won by {r} runs",
    "date,game,player,strokes": "!{t:%Y-%m-%d},{n},{a},{70 - x}\n{t:%Y-%m-%d},{n},{b},{70 - y}",
    "date,game,player,position,points": "!{t:%Y-%m-%d},{n},{a},1,{x}\n{t:%Y-%m-%d},{n},{b},2,{y}",
    "WO,WD,LO,LD,Date": "!{w},{c},{l},{d},{t:%Y-%m-%d}",
    "date,game,team,points_against": "!{t:%Y-%m-%d},{n},{a},{y}\n{t:%Y-%m-%d},{n},{b},{x}",
    "date,team,opponent,result": "!{t:%Y-%m-%d},{a[:3].upper()},{b},{pick('W', 'L')}",
    "Dátum,Csapat 1,Csapat 2,Pont 1,Pont 2": "{t:%Y.%m.%d},{a},{b},{x},{y}",
    "date,player1,player2,seconds1,seconds2": "{t:%Y-%m-%d},{a},{b},{60 - x},{60 - y}",
    "date,player1,player2,score1,score2,par": "{t:%Y-%m-%d},{a},{b},{80 - x},{80 - y},72",
    "date,player,opponent,colour,result": "!{t:%Y-%m-%d},{a},{b},{['white', 'black'][n % 2]},{pick('1-0', '0-1')}",
    "date,Team,Opp,Tm,Other": "{t:%Y-%m-%d},{a},{b},{x},{y}",
    "date,kwanza,pili": "!{t:%Y-%m-%d},{l},{w}",
    "date,p1,p2,result": "!{t:%Y-%m-%d},{a},{b},{pick('kushoto', 'kulia')}",
}


def rows_of(header, template, **how):
    """The header and then each match's rows as cells, the delimiter, and the matches."""
    matches = list(season(draws=not template.startswith("!"), **how))
    delimiter = ";" if ";" in header else ","
    texts = [header, *(eval(f'f"""{template.lstrip("!")}"""', dict(match)) for match in matches)]
    return (
        [row for text in texts for row in csv.reader(io.StringIO(text), delimiter=delimiter)],
        delimiter,
        matches,
    )


def tallies_of(matches, template):
    expected = defaultdict(lambda: [0, 0, 0])
    for match in matches:
        for name, own, other in ((match["a"], match["x"], match["y"]), (match["b"], match["y"], match["x"])):
            expected[str(match["id"](name)) if "id(" in template else name][
                (own <= other) + (own < other)
            ] += 1
    return {name: tuple(tally) for name, tally in expected.items()}


def written(write, header, template):
    rows, delimiter, matches = rows_of(header, template)
    write("log.csv", "".join(delimiter.join(row) + "\n" for row in rows))
    return tallies_of(matches, template)


def with_irrelevant_columns(rows, chance):
    makers = {
        "attendance": lambda: chance.randint(100, 9000),
        "venue": lambda: chance.choice(NAMES),
        "referee": lambda: chance.choice(NAMES),
        "rained": lambda: chance.randint(0, 1),
        "weather": lambda: chance.choice(["sun", "rain", "fog"]),
        "updated_at": lambda: f"2021-03-{chance.randint(10, 28)}",
        "duration": lambda: f"{chance.randint(10, 59)}:{chance.randint(10, 59)}",
        "court": lambda: chance.randint(1, 2),
        "name": lambda: f"Cup {chance.randint(1, 5)}",
        "position": lambda: chance.randint(1, 20),
    }
    added = chance.sample(sorted(makers), 4)
    return [[*rows[0], *added], *([*row, *(str(makers[name]()) for name in added)] for row in rows[1:])]


def reordered(rows, chance):
    order = chance.sample(range(len(rows[0])), len(rows[0]))
    return [[row[index] for index in order] for row in rows]


def wins_by(config):
    rows = laddermill.rate("log.csv", config=config).leaderboard(min_games=0)
    return {row.player: (row.wins, row.draws, row.losses) for row in rows.itertuples()}


# In these, only the order of the columns says whose score is whose.
BY_POSITION = ("PTS,Home/Neutral,PTS", "Visitor,G,Home,G")


@pytest.mark.parametrize("change", ["irrelevant columns", "reordered", "cut", "flipped"])
@pytest.mark.parametrize("header", READ)
def test_a_change_of_form_gives_the_same_results_or_a_question(write, header, change):
    template, chance = READ[header], random.Random(f"{header} {change} {SEED}")
    rows, delimiter, matches = rows_of(header, template, is_flipped=change == "flipped")
    if change == "cut":
        rows, matches = rows[:51], matches[: 50 * len(matches) // (len(rows) - 1)]
    elif change == "irrelevant columns":
        rows = with_irrelevant_columns(rows, chance)
    elif change == "reordered" and not any(part in header for part in BY_POSITION):
        rows = reordered(rows, chance)
    write("log.csv", "".join(delimiter.join(row) + "\n" for row in rows))
    try:
        settings = laddermill.init("log.csv")
    except laddermill.DataError:
        assert change != "flipped" and not Path("laddermill.toml").exists()
    else:
        assert wins_by(settings) == tallies_of(matches, template), settings


@pytest.mark.parametrize("outcome", ["result", "score", "winner", "score_a,score_b"])
@pytest.mark.parametrize("players", ["player_a,player_b", "home,away", "white,black"])
def test_it_agrees_with_a_plain_run(write, players, outcome):
    cells = {"result": "{pick(1, 0.5, 0)}", "score": "{x}-{y}", "winner": "{w or 'draw'}"}
    template = "{t},{a},{b}," + cells.get(outcome, "{x},{y}") + ",{u[0]},{u[1]},{r},{s}"
    expected = written(write, f"date,{players},{outcome},deck_a,deck_b,kills_a,kills_b", template)
    assert wins_by(None) == wins_by(laddermill.init("log.csv")) == expected


@pytest.mark.parametrize("header", READ)
def test_read(cli, write, header):
    expected = written(write, header, READ[header])
    said = cli("init", "log.csv").stdout
    cli(*shlex.split(said.splitlines()[-1])[1:])
    assert tallies("ladder") == expected, Path("laddermill.toml").read_text()


@pytest.mark.parametrize("header", ASKED)
def test_asked(cli, write, header):
    written(write, header, ASKED[header])
    said = cli.error("init", "log.csv")
    assert "Who won" in said and (" beat " in said or "Tm" not in header)
    assert not Path("laddermill.toml").exists()
    commands = [line for line in said.splitlines() if line.startswith("laddermill init")]
    assert 1 <= len(commands) <= 3
    for command in commands:
        cli(*shlex.split(command)[1:], "--force", "--system", "elo")


def test_an_answer_on_a_terminal(cli, write, monkeypatch):
    header = "date,p1,p2,winner"
    expected = written(write, header, ASKED[header])
    true = {f'"{match["w"]}" beat "{match["l"]}"' for match in itertools.islice(season(False), 1)}
    monkeypatch.setattr(
        "laddermill.cli.asking.ask",
        lambda question, answers: next((a for a in answers if any(t in a for t in true)), answers[0]),
    )
    cli("init", "log.csv"), cli("update")
    assert tallies("ladder") == expected


def test_it_shows_sentences_and_overwrites_nothing(cli, write):
    write(
        "log.csv",
        "Day,Home,Away,FT\n"
        + "".join(f"2015-08-0{n},{a},{b},{n}-2\n" for n, (a, b) in enumerate(["AB", "BC", "CA"], 1)),
    )
    assert "2015-08-01: B beat A 2-1\n  2015-08-02: B drew with C 2-2" in cli("init", "log.csv").stdout
    assert "--force" in cli.error("init", "log.csv", status=2)
    assert laddermill.init("log.csv", force=True) == tomllib.loads(Path("laddermill.toml").read_text())


def test_what_only_the_whole_log_shows(cli, write, monkeypatch):
    monkeypatch.setattr("laddermill.configure.guess.sample.ROWS", 20)
    written(write, "id,Date,Home,Away,Score", "{n % 50},{t:%Y-%m-%d},{a},{b},{x}-{y}")
    with Path("log.csv").open("a") as log:
        log.write("1,2020-05-01,Carrow,Dunmore,postponed\n2,2020-05-01,Carrow,Carrow,1-0\n")
    assert (
        "90 added, 0 corrected, 0 removed, 0 duplicates, 1 unplayed, 1 rejected"
        in cli("init", "log.csv").stdout
    )


def test_it_names_what_it_leaves_out_and_keeps_leavers(cli, write):
    template = "!{t},{a},{b},{w if n % 9 else ''},{['go', 'chess'][n % 2]},{'' if n % 9 else l}"
    written(write, "date,p1,p2,winner,game,quitter", template)
    assert 'Left out: "game".' in cli("init", "log.csv").stdout
    cli("run", "log.csv", "--config", "laddermill.toml", "--out", "ladder")
    settings = laddermill.info("ladder")["settings"]
    assert (settings["system"], settings["log"]["columns"]["disconnected"]) == ("glicko2", "quitter")


def test_it_takes_the_system_that_evaluate_finds_best(cli, write):
    chance = random.Random(2)
    pairs = [sorted(chance.sample(NAMES, 2), reverse=chance.random() < 0.2) for _ in range(300)]
    days = (dt.date(2020, 1, 1) + dt.timedelta(number) for number in itertools.count())
    write("log.csv", "date,winner,loser\n" + "".join(f"{next(days)},{a},{b}\n" for a, b in pairs))
    said = cli("init", "log.csv").stdout
    best = laddermill.evaluate("log.csv").sort_values("log_loss").iloc[0]
    assert f"The system is {best.system}." in said and f"{best.log_loss:.4f}" in said


def test_offsets_raise_the_question_of_the_time_zone(cli, write):
    written(write, "date,winner,loser", "!{t:%Y-%m-%dT%H:%M:%S}+09:00,{w},{l}")
    assert "--set timezone=Asia/Tokyo" in cli.error("init", "log.csv")
    cli("init", "log.csv", "--force", "--set", "timezone=Asia/Tokyo")


def test_it_skips_no_rows_that_another_reading_loads(write):
    template = "!{t},{a},{b},{w if n % 40 else w.lower()[:4]},{x},{y}"
    expected = written(write, "date,home,away,winner,home_score,away_score", template)
    settings = laddermill.init("log.csv")
    assert "on_bad_rows" not in settings["log"] and wins_by(settings) == expected


def test_rows_that_repeat_an_id_are_one_match(write):
    row = "{n},{t},{a},{b},{x},{y},"
    expected = written(write, "idPartida,date,team_i,team_j,score_i,score_j,map", f"{row}a\n{row}b")
    assert wins_by(laddermill.init("log.csv")) == expected


def test_a_place_of_nought_is_none_and_another_ranking_is_no_place(write):
    rows = (
        f"2024-01-{race + 1:02},{race},{place if race or place < 4 else 0},{name},{5 - place}\n"
        for race in range(20)
        for place, name in enumerate(
            [*random.Random(race).sample(NAMES[1:], 3), NAMES[0]][:: -1 if race else 1], 1
        )
    )
    write("log.csv", "date,race,result,horse,tote_rank\n" + "".join(rows))
    assert wins_by(laddermill.init("log.csv"))[NAMES[0]] == (19, 0, 1)


def test_it_finds_the_table_of_a_database_or_asks(cli):
    def add(table, columns, rows):
        with contextlib.closing(sqlite3.connect("club.db")) as database, database:
            database.execute(f'create table "{table}" ({columns})')
            database.executemany(f'insert into "{table}" values (?, ?, ?)', rows)

    games = [("2024-01-05", "Ann", "Bob"), ("2024-01-06", "Bob", "Cy"), ("2024-01-07", "Ann", "Cy")]
    add("to come", "date, home, away", games)
    add("our games", "date, winner, loser", games)
    cli(*shlex.split(cli("init", "club.db").stdout.splitlines()[-1])[1:])
    assert tallies("ladder") == {"Ann": (2, 0, 0), "Bob": (1, 0, 1), "Cy": (0, 0, 2)}
    add("old games", "date, winner, loser", games)
    said = cli.error("init", "club.db", "--force")
    assert "our games" in said and "old games" in said and "to come" not in said


def test_points_that_nearly_always_agree_do_not_replace_the_winner(cli, write):
    template = "!{t},{a},{b},{pick(1, 2) if n else 0},{x if n != 9 else y},{y if n != 9 else x}"
    written(write, "date,team1,team2,winner,team1_total_points,team2_total_points", template)
    said = cli.error("init", "log.csv")
    assert '"0" is a draw' in said and '"0" has no result' in said


def test_rows_of_nobody_do_not_cost_their_match(write):
    row = "{n},{t},{a},{pick(1, 2)}\n{n},{t},{b},{pick(2, 1)}"
    expected = written(write, "race,date,driver,position", "!" + row)
    with Path("log.csv").open("a") as log:
        log.write("89,2019-12-11 15:00:00,nan,3\n" * 2)
    assert wins_by(laddermill.init("log.csv")) == expected
    with Path("log.csv").open("a") as log:
        log.write("89,2019-12-11 15:00:00,Late,\n")
    assert wins_by(laddermill.init("log.csv", force=True)) == expected


def test_a_winner_among_three_columns_of_players(write):
    written(write, "date,p1,p2,p3,winner", "!{t},{a},{b},{c},{w if n % 3 else c}")
    wins, _, losses = map(sum, zip(*wins_by(laddermill.init("log.csv")).values(), strict=True))
    assert (wins, losses) == (90, 180)


def test_partners_are_not_left_out(write):
    template = "!{t},{a},{c * (n % 3 == 0)},{b},{d * (n % 3 == 0)},{x},{y}"
    written(write, "date,player1,partner1,player2,partner2,score1,score2", template)
    assert sum(map(sum, wins_by(laddermill.init("log.csv")).values())) == 2 * 90 + 2 * 30


def test_dates_with_no_year_are_asked_about_and_the_advice_works(cli, write):
    write("log.csv", "when,winner,loser\n01 Jan,Ann,Bob\n02 Feb,Bob,Cy\n03 Mar,Cy,Ann\n")
    assert "log.first_year" in cli.error("init", "log.csv")
    cli("init", "log.csv", "--set", "log.date_format=%d %b", "--set", "log.first_year=2024"), cli("update")
    assert laddermill.load("ladder").as_of == dt.date(2024, 3, 3)


def test_it_asks_for_the_encoding(cli):
    Path("log.csv").write_bytes("date,winner,loser\n2024-01-05,Анна,Борис\n".encode("cp1251"))
    said = cli.error("init", "log.csv")
    assert "log.encoding" in said and "Анна" in said
    assert "Анна beat Борис" in cli("init", "log.csv", "--force", "--set", "log.encoding=cp1251").stdout


@pytest.mark.parametrize(
    ("header", "words"),
    [
        ("Team 1,Team 2", "1X2"),
        ("Challenger,Defender", "WDL"),
        ("Left,Right", "WDL"),
        ("boxer_a,boxer_b", ["BOXER A", "DRAW", "BOXER B"]),
    ],
)
def test_a_letter_that_a_header_begins_with_names_no_side(cli, write, header, words):
    pairs = ["Ann,Bob", "Cy,Ann", "Bob,Cy"]
    rows = (f"2024-01-{day + 1:02},{pairs[day % 3]},{words[day % 3]}\n" for day in range(12))
    cli("init", write("log.csv", f"date,{header},result\n" + "".join(rows)))
    cli("run", "log.csv", "--out", "ladder")
    assert tallies("ladder") == {"Ann": (4, 4, 0), "Bob": (0, 0, 8), "Cy": (4, 4, 0)}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("date,Home,Away,Home Conceded,Away Conceded", "{day},{a},{b},{low},{high}"),
        ("date,round_id,player,score,par", "{day},{n},{a},7{low},72\n{day},{n},{b},7{high},72"),
        ("date,round_id,player,score", "{day},{n},{a},-{high}\n{day},{n},{b},{low}"),
        ("date,round_id,player,score", "{day},{n},{a},7{low}\n{day},{n},{b},7{high}"),
        ("date,round_id,player,score", "{day},{n},{a},8{low}\n{day},{n},{b},9{high}\n{day},{n},Eve,10{low}"),
    ],
)
def test_where_the_lower_number_may_win_it_asks(cli, write, header, row):
    pairs = itertools.permutations(["Ann", "Bob", "Cy", "Dee"], 2)
    rows = (
        row.format(day=f"2024-01-{n:02}", n=n, a=a, b=b, low=n % 3, high=3 + n % 4)
        for n, (a, b) in enumerate(pairs, 1)
    )
    assert "Who won" in cli.error("init", write("log.csv", "\n".join([header, *rows, ""])))


@pytest.mark.parametrize(
    ("header", "row", "walkover"),
    [
        ("date,winner,loser,sets", "{w},{l},6-4 6-{n % 5}", "Carrow,Dunmore, W/O"),
        ("date,winner,loser,comment", "{w},{l},Completed", "Carrow,Dunmore,Walkover"),
        ("date,home,away,winner,score", "{a},{b},{w},{x}-{y}", "Carrow,Dunmore,Carrow,w.o."),
    ],
)
def test_a_walkover_is_no_win(write, header, row, walkover):
    expected = written(write, header, "!{t:%Y-%m-%d}," + row)
    with Path("log.csv").open("a") as log:
        log.write(f"2019-12-12,{walkover}\n")
    assert wins_by(laddermill.init("log.csv")) == expected


@pytest.mark.parametrize("every", [2, 50])
def test_matches_with_no_pool_are_asked_about(cli, write, every):
    written(write, "date,winner,loser,pool", f"!{{t}},{{w}},{{l}},{{'chess' if (n + 1) % {every} else ''}}")
    said = cli.error("init", "log.csv")
    assert "--set log.pool=default" in said and "on_bad_rows" not in said
    assert "90 added" in cli("init", "log.csv", "--force", "--set", "log.pool=default").stdout


@pytest.mark.parametrize("last", [40, 5001])
def test_a_few_contests_are_enough_to_compare_the_systems_on(cli, write, last):
    chance, lines = random.Random(0), ["match_id,played_at,player,rank"]
    for number, size in enumerate([40] * 11 + [last], 1):
        entrants = sorted(range(size), key=lambda player: player + chance.gauss(0, 10))
        lines += [f"{number},2024-{number:02}-01,p{player},{rank}" for rank, player in enumerate(entrants, 1)]
    said = cli("init", write("contests.csv", "\n".join(lines) + "\n")).stdout
    assert "log loss" in said and "too short" not in said
    assert cli.json("run", "contests.csv", "--out", "out")["matches"] == 12


@pytest.mark.parametrize("races", [8, 1])
def test_a_name_may_have_several_headers(cli, write, races):
    chance, lines = random.Random(0), ["Bib Number,Position,Surname,Name,Race,Year"]
    runners = list(itertools.product(NAMES, ["Ann", "Bob", "Cy", "Di", "Ed", "Flo"]))
    for race in range(races):
        for place, name in enumerate(chance.sample(runners, 40), 1):
            lines.append(f"{chance.randrange(99_999)},{place},{','.join(name)},Hill {race},2015")
    log = write("log.csv", "\n".join(lines) + "\n")
    cli("init", log)
    columns = tomllib.loads(Path("laddermill.toml").read_text())["log"]["columns"]
    assert (columns["player"], columns["rank"], columns["match_id"]) == ("Name", "Position", "Race")
    assert cli.json("run", log, "--config", "laddermill.toml", "--out", "out")["matches"] == races
    _, _, surname, name, *_ = lines[2].split(",")
    assert f"{name} {surname}" in cli("export", "out").stdout


@pytest.mark.parametrize(
    "day",
    [
        "Samedi 1er mars 2025",
        '"Samstag, den 1. März 2025"',
        '"sábado, 1 de marzo de 2025"',
        '"sexta-feira, 1 de março de 2025"',
        "mar 1 mar 2025",
        "za 1 mrt 2025",
        "Mar 1 2025",
    ],
)
def test_weekdays_in_other_languages(cli, write, day):
    cli("run", write("log.csv", f"date,winner,loser\n{day},Ann,Bob\n"), "--out", "out")
    assert "2025-03-01" in cli("export", "out").stdout


def test_no_row_above_the_wordiest_is_lost_in_a_log_with_no_header(write):
    expected = written(write, "", "{t:%Y-%m-%d},{a},{x},{b},{y},{'rain stopped play' * (n == 40)}")
    assert wins_by(laddermill.init("log.csv")) == expected


def test_json_arrays_are_rows(write):
    matches = list(season(draws=True))
    write(
        "log.json", json.dumps([[str(own["t"]), own["a"], own["x"], own["b"], own["y"]] for own in matches])
    )
    laddermill.init("log.json"), laddermill.update(config="laddermill.toml")
    assert tallies("ladder") == tallies_of(matches, "")


def test_a_season_that_has_only_begun(write):
    template = "{t},{a},{b},{f'{x}-{y}' if n < 15 else ''}"
    written(write, "date,home,away,score", template)
    assert wins_by(laddermill.init("log.csv")) == tallies_of(list(season(draws=True))[:15], template)


def test_a_race_may_take_four_columns_to_name(write):
    chance, rows, wins = random.Random(4), ["season,class,track,session,rider,position"], Counter()
    for race in itertools.product((2020, 2021), ("light", "heavy"), ("Ayr", "Bath"), ("sprint", "main")):
        field = chance.sample(NAMES, 6)
        rows += [",".join(map(str, (*race, name, place))) for place, name in enumerate(field, 1)]
        wins[field[0]] += 1
    write("log.csv", "\n".join([*rows, ""]))
    assert {name: own[0] for name, own in wins_by(laddermill.init("log.csv")).items() if own[0]} == wins


def test_rows_with_no_date_can_be_kept(cli, write):
    expected = written(write, "date,winner,loser", "!{t.date() if n % 4 else ''},{w},{l}")
    *_, command = (
        line for line in cli.error("init", "log.csv").splitlines() if line.startswith("laddermill")
    )
    cli(*shlex.split(command)[1:]), cli("update")
    assert tallies("ladder") == expected


def test_names_that_have_met_are_no_slip(cli, write):
    rows = [f"2024-01-{day:02},{name},Cork" for day in range(1, 8) for name in ("Derry", "Kerry")]
    cli.error("run", write("log.csv", "\n".join(["date,winner,loser", *rows, ""])), "--out", "out")
    cli(
        "run",
        write("log.csv", "\n".join(["date,winner,loser", *rows, "2024-01-09,Derry,Kerry", ""])),
        "--out",
        "out",
    )


def test_seasons_two_years_apart_are_no_slip(write):
    expected = written(write, "season,winner,loser", "!{2016 if n < 10 else 2018 + n // 50},{w},{l}")
    assert wins_by(laddermill.init("log.csv")) == expected


@pytest.mark.parametrize(
    ("header", "template", "columns"),
    [
        ("date,home,away,x,y", "{t},{a},{b},{y},{x}", {"score_a": "y", "score_b": "x"}),
        ("date,home,away,home_score,away_score", "{t},{a},{b},{x},{y}", {"score_a": "home_score"}),
        (
            "date,game,player,score",
            "!{t},{n},{a},{9 - x}\n{t},{n},{b},{9 - y}",
            {"player": "player", "rank": "score"},
        ),
    ],
)
def test_an_outcome_that_is_named_is_not_asked_about(write, header, template, columns):
    expected = written(write, header, template)
    assert wins_by(laddermill.init("log.csv", columns=columns)) == expected


def test_a_strange_word_beside_wins_and_losses_is_no_loss(cli, write):
    written(
        write,
        "date,game,player,result",
        "!{t},{n},{a},{pick('Win', 'Loss') if n % 9 else 'pending'}\n{t},{n},{b},{pick('Loss', 'Win') if n % 9 else 'pending'}",
    )
    assert "leaves out 10 matches" in cli.error("init", "log.csv")


def test_a_strange_word_among_places_is_asked_about(cli, write):
    written(
        write,
        "date,race,player,place",
        "!{t},{n},{a},{pick(1, 2) if n else 'first'}\n{t},{n},{b},{pick(2, 1)}",
    )
    assert 'takes "first" for the last place' in cli.error("init", "log.csv")


def test_a_goalless_draw_among_low_scores_counts(write):
    rows = [
        f"2024-01-{n + 1:02},{NAMES[n % 4]},{NAMES[4 + n % 3]},{['2,0', '3,1', '1,2'][n % 3]}"
        for n in range(24)
    ]
    write(
        "log.csv",
        "\n".join(["date,home,away,home_score,away_score", *rows, "2024-02-01,Carrow,Dunmore,0,0", ""]),
    )
    assert wins_by(laddermill.init("log.csv"))["Carrow"][1] == 1


def test_a_race_is_won_by_the_shortest_time(write):
    rows = (
        f"2024-01-05,1,{name},{time}"
        for name, time in (("Ann", "1:00:00.5"), ("Bob", "59:59"), ("Cy", "1:00:01"))
    )
    write("log.csv", "\n".join(["date,id,player,rank", *rows, ""]))
    board = laddermill.rate("log.csv", system="elo").leaderboard(min_games=0)
    assert list(board.player) == ["Bob", "Ann", "Cy"]


@pytest.mark.parametrize("name", ["log.json", "log.jsonl"])
def test_json_arrays_may_have_a_header(write, name):
    rows = [["date", "winner", "loser"], ["2024-01-01", "Ann", "Bob"], ["2024-01-02", "Ann", "Cy"]]
    write(name, json.dumps(rows) if name == "log.json" else "\n".join(map(json.dumps, rows)))
    assert laddermill.rate(name).leaderboard(min_games=0).wins.tolist() == [2, 0, 0]
