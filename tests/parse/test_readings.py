"""Sides, sets, extra time, byes and marks: logs that could be read in a second, wrong way."""

import datetime as dt
import tempfile
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import laddermill
from laddermill import export
from laddermill.base.limits import Sizes
from support import TINY, working_with

pytestmark = pytest.mark.usefixtures("cli")  # For its working folder.
SETS = {"score_a": ["a1", "a2", "a3"], "score_b": ["b1", "b2", "b3"]}


def run(logs, config):
    folder = tempfile.mkdtemp(dir=".")
    laddermill.run(logs, folder, config=config)
    return folder


@pytest.fixture
def rate(write):
    def rate(*texts, config=(), **log):
        paths = [write(f"log{number}.csv", text) for number, text in enumerate(texts)]
        return run(paths, {"system": "elo", "log": log, **dict(config)})

    return rate


def records(ladder):
    """Each player with their wins, draws and losses."""
    rows = laddermill.load(ladder).leaderboard(min_games=0).sort_values("player").itertuples()
    return " ".join(f"{row.player}{row.wins}{row.draws}{row.losses}" for row in rows)


def on_one_day(header, *rows):
    return f"date,{header}\n" + "".join(f"2024-01-01,{row}\n" for row in rows)


def duels(header, *outcomes):
    return on_one_day(f"player_a,player_b,{header}", *(f"A,B,{outcome}" for outcome in outcomes))


def scores(ladder):
    return export(ladder)[["score_a", "score_b"]].to_numpy().tolist()


@pytest.mark.parametrize("typed", [False, True])
def test_a_blank_repeats_the_cell_above_also_across_chunks_and_before_rows_are_chosen(write, typed):
    log = write(
        "log.csv",
        "date,kind,winner,loser\n2024-01-01,cup,A,B\n"
        + ",,A,B\n" * 20
        + "2024-01-09,fun,B,A\n,,B,A\n,cup,B,C\n",
    )
    log = pd.read_csv(log, parse_dates=["date"], dtype={"kind": "category"}) if typed else log
    with working_with(TINY):
        ladder = run(log, {"log": {"fill_down": ["date", "kind"], "only": {"kind": "cup"}}})
    assert [time.day for time in export(ladder).played_at] == [1] * 21 + [9]


def test_most_sets_win_and_the_totals_are_the_scores(rate):
    header = "a1,b1,a2,b2,a3,b3"
    ladder = rate(duels(header, "11,9,0,11,11,9", "5,11,6,11", ",,,,,", "11,5,6,11,,"), columns=SETS)
    assert records(ladder) == "A111 B111"
    assert scores(ladder) == [[22, 29], [11, 22], [17, 16]]
    with pytest.raises(laddermill.DataError, match='column "b2": One score is missing'):
        rate(duels(header, "11,9,11,,,"), columns=SETS)


@pytest.mark.parametrize(
    ("header", "to", "columns"),
    [
        ("score_a,score_b,ea,eb", ",", {"extra_score_a": "ea", "extra_score_b": "eb"}),
        ("score,et", "-", {"extra_score": "et"}),
    ],
)
def test_the_score_after_extra_time_replaces_that_of_full_time(rate, header, to, columns):
    rows = [f"1{to}1,2{to}1", f"3{to}0,0{to}0", f"0{to}2,{to.strip('-')}"]
    assert scores(rate(duels(header, *rows), columns=columns)) == [[2, 1], [3, 0], [0, 2]]
    with pytest.raises(laddermill.DataError, match="lower than the score at full time"):
        rate(duels(header, f"2{to}2,1{to}0"), columns=columns)


def test_several_winners_and_losers_need_log_sides(rate):
    log = on_one_day("id,player,result", "1,A,w", "1,B,l", "1,C,w", "1,D,l", "2,E,d", "2,F,d")
    with pytest.raises(laddermill.DataError, match=r"log\.sides=result"):
        rate(log)
    assert records(rate(log, sides="result")) == "A100 B001 C100 D001 E010 F010"
    assert list(export(rate(log, sides="result")).team) == [1, 1, 2, 2, 1, 2]
    assert list(export(rate(log, sides="players")).team) == [1, 2, 3, 4, 1, 2]
    # One winner, or places, leave no doubt.
    rate(on_one_day("id,player,result", "1,A,w", "1,B,l", "1,C,l"))
    rate(on_one_day("id,player,result,rank", "1,A,w,1", "1,B,w,2", "1,C,l,3", "1,D,l,4"))


def test_a_repeated_score_is_refused_where_summing_changes_the_winner(rate):
    rows = ["1,A,x,9", "1,B,x,9", "1,C,y,11"]
    log = on_one_day("id,player,team,points", *rows)
    with pytest.raises(laddermill.DataError, match=r"team_score=points.*player_score=points"):
        rate(log, columns={"score": "points"})
    assert records(rate(log, columns={"team_score": "points"})) == "A001 B001 C100"
    assert records(rate(log, columns={"player_score": "points"})) == "A100 B100 C001"
    # Another match shows that the scores are the players' own.
    log = on_one_day("id,player,team,score", *rows, "2,A,x,1", "2,B,x,2", "2,C,y,0")
    assert records(rate(log)) == "A200 B200 C002"
    with pytest.raises(laddermill.DataError, match="not the score of all this player's teammates"):
        rate(log, columns={"team_score": "score"})


def test_an_advantage_in_a_long_log_needs_home(rate):
    log = on_one_day("id,player,result,at", "1,A,l,Away", "1,B,w,Home")
    config = {"rating": {"advantage": 400, "k": 22}}
    with pytest.raises(laddermill.DataError, match=r"rating\.advantage is set, but .* which side has it"):
        rate(log, config=config)
    # 400 points make odds of 10 to 1.
    for home, gain in (("at", 2), ("", 11)):
        ladder = rate(log, config=config, columns={"home": home})
        assert laddermill.load(ladder).leaderboard().rating.max() == pytest.approx(1500 + gain)
    with pytest.raises(laddermill.DataError, match="second side at home"):
        rate(log.replace("Away", "yes"), columns={"home": "at"})


@pytest.mark.parametrize("sizes", [Sizes(), TINY])
@pytest.mark.parametrize("choice", [{"skip": {"kind": "bot"}}, {"only": {"kind": "human"}}])
def test_a_match_is_skipped_whole_with_its_bad_rows_wherever_they_are(rate, sizes, choice):
    header = "id,player,team,result,kind"
    sound = [f"{n},{seat},human" for n in range(2, 7) for seat in ("A,x,w", "B,y,l")]
    first, last = ["1,A,x,w,human", "1,C,y,l,human"], ["1,D,y,l,bot", "1,E,x,what,human"]
    with working_with(sizes):
        assert records(rate(on_one_day(header, *first, *sound, *last), **choice)) == "A500 B005"
        parts = on_one_day(header, *sound, *first), on_one_day(header, *last)
        assert records(rate(*parts, **choice)) == "A500 B005"


def test_skip_rows_leaves_the_match(rate):
    log = on_one_day("id,player,team,result", "1,A,x,w", "1,BAN,x,w", "1,,y,l", "1,B,y,l")
    assert records(rate(log, skip_rows={"player": ["BAN", ""]})) == "A100 B001"
    with pytest.raises(laddermill.DataError, match=r"log\.skip_rows"):
        rate(log, skip={"player": ["BAN", ""]})


@pytest.mark.parametrize("header", ["score", "Match Score"])
def test_a_bye_is_unplayed_though_it_has_a_winner(rate, header):
    log = duels(f"{header},winner", "6-0,A", "Bye,B") + "2024-01-01,C,,BYE,C\n"
    assert records(rate(log)) == "A100 B001"


def test_minus_one_is_a_disqualification_unless_scores_can_be_negative(rate):
    log = duels("score_a,score_b", "2,1", "-1,0")
    assert records(rate(log)) == "A100 B001"
    assert records(rate(log, results={"-1": -1})) == "A101 B101"
    assert records(rate(log + "2024-01-01,A,B,3,-2\n")) == "A201 B102"
    assert records(rate(log + "2024-01-01,A,B,-1,2\n", results={"-1": "unplayed"})) == "A100 B001"


@pytest.mark.parametrize("columns", [{}, {"player_a": "black", "player_b": "white"}])
def test_go_results_go_by_the_colours_of_the_headers(rate, columns):
    results = ["B+R", "B+0.5", "black", "W+T", "Jigo", "W+F"]
    log = on_one_day("black,white,result", *(f"B,W,{result}" for result in results))
    assert records(rate(log, columns=columns)) == "B311 W113"
    with pytest.raises(laddermill.DataError, match="is not a result"):
        rate(duels("result", "B+R"))


def test_home_and_neutral_are_words(rate):
    ladder = rate(duels("result,location", "1,Home", "1,Neutral"), columns={"neutral": "location"})
    assert list(export(ladder).neutral) == [False, True]


@pytest.mark.parametrize("log", [{}, {"skip": {"Black": "?"}}])
def test_byes_and_double_forfeits_in_pgn_are_no_games(write, log):
    games = [("B", "1/2-1/2"), ("?", "1-0"), ("B", "0-0")]
    text = "".join(
        f'[Date "2024.01.01"]\n[White "A"]\n[Black "{b}"]\n[Result "{r}"]\n\n{r}\n\n' for b, r in games
    )
    summary = laddermill.run(write("log.pgn", text), "out", config={"log": log})
    assert (summary.matches, summary.unplayed, summary.skipped) == (1, 2 - len(log), len(log))


def test_a_winner_may_be_spelled_by_an_alias(rate, write):
    config = {"aliases": str(write("aliases.csv", "alias,player\nAy,A\nB,Bee\n"))}
    assert records(rate(duels("winner", "Ay", "Ay", "Bee"), config=config)) == "A201 Bee102"


def test_a_date_with_no_year_gets_none_but_the_one_given(rate):
    log = "date,winner,loser\n29-02,A,B\n"
    ladder = rate(log, date_format="%d-%m", first_year=2024)
    assert export(ladder).played_at[0] == pd.Timestamp("2024-02-29 00:00Z")
    with pytest.raises(laddermill.DataError, match="which has no year"):
        rate(log, date_format="%d-%m")
    for form in ({}, {"date_format": "mixed"}):
        with pytest.raises(laddermill.DataError, match="has no year"):
            rate(log, **form)


@pytest.mark.parametrize(
    "date",
    [
        "2024-03-31T00:00:00+02:00",
        "2024-03-31+02:00",
        dt.datetime(2024, 3, 31, tzinfo=dt.timezone(dt.timedelta(hours=2))),
        # Summer time began two hours later.
        dt.datetime(2024, 3, 31, tzinfo=ZoneInfo("Europe/Berlin")),
    ],
)
def test_a_time_of_day_is_in_the_zone_of_its_date(date):
    log = pd.DataFrame({"day": [date], "at": "18:30", "winner": "A", "loser": "B"})
    ladder = run(log, {"log": {"columns": {"played_at": ["day", "at"]}}})
    assert export(ladder).played_at[0] == pd.Timestamp("2024-03-31 16:30Z")


def test_the_limits_of_years_and_of_title_rows_are_named(rate):
    with pytest.raises(laddermill.DataError, match="1700 to 9000"):
        rate("date,winner,loser\n9001-01-01,A,B\n")
    with pytest.raises(laddermill.DataError, match=r"(?s)has no column for .*limit is 100 rows"):
        rate("title\n" * 101 + duels("result", 1))


def test_a_free_for_all_has_no_chances_to_win(write):
    log = on_one_day("id,player,rank", "1,A,1", "1,B,2", "1,C,3", "2,D,1", "2,E,2")
    rows = laddermill.annotate(write("log.csv", log), system="elo")
    assert list(rows.expected) == [0.5] * 5
    assert rows[["p_a", "p_draw", "p_b"]].isna().sum(axis=1).tolist() == [3, 3, 3, 0, 0]


@pytest.mark.parametrize("index", [None, "date", ["date", "winner"]])
def test_annotate_keeps_the_index_of_a_frame(index):
    log = pd.DataFrame({"date": ["2024-01-02", "2024-01-01"], "winner": "A", "loser": "B"}, index=[7, 3])
    log = log.set_index(index) if index else log
    rows = laddermill.annotate(log, system="elo")
    assert rows.index.equals(log.index) and list(rows)[: log.shape[1] + 1] == [*log, "rating_a_before"]
    assert list(rows.rating_a_before) == [1516, 1500]


@pytest.mark.parametrize("minutes", ["45:00", "45 min", dt.timedelta(minutes=45)])
def test_a_length_of_time_is_no_weight(minutes):
    log = pd.DataFrame({"date": ["2024-01-01"], "winner": "A", "loser": "B", "minutes": minutes})
    with pytest.raises(laddermill.DataError, match=r"(?s)length of time.*divide"):
        laddermill.rate(log, overrides={"log.columns.weight": "minutes"})


def test_a_table_of_the_wrong_kind_is_not_called_damaged():
    log = pd.DataFrame({"date": ["2024-01-01"], "winner": "A", "loser": "B"})
    with pytest.raises(laddermill.UsageError, match="table in memory"):
        laddermill.rate(log, overrides={"ratings": log})
    log.to_parquet("log.parquet")
    with pytest.raises(laddermill.DataError, match='needs one column "player"'):
        laddermill.diff("log.parquet", "log.parquet")


def test_a_result_may_have_an_exponent(rate):
    assert (
        records(rate(duels("result", "1e0", "5e-1", "0.000000000000000000e+00", '"1,00E+00"'))) == "A211 B112"
    )
    assert records(rate(on_one_day("id,player,result", "1,A,1e0", "1,B,0e0"))) == "A100 B001"
    with pytest.raises(laddermill.DataError, match="not a result"):
        rate(duels("result", "1e1"))


def test_an_update_refuses_an_advantage_for_the_long_logs_that_it_holds(rate, write):
    log = on_one_day("id,player,result,at", "1,A,l,Away", "1,B,w,Home")

    def best(ladder, logs=(), **home):
        settings = {f"log.columns.{name}": header for name, header in home.items()}
        laddermill.update(logs, ladder, overrides={"rating.advantage": 400, "rating.k": 22, **settings})
        return round(laddermill.load(ladder).leaderboard().rating.max(), 6)

    ladder = rate(log)
    for logs, home in (((), {}), ("log0.csv", {}), ((), {"home": "at"})):
        with pytest.raises(laddermill.DataError, match=r"rating\.advantage is set, but .* which side has it"):
            best(ladder, logs, **home)
    # 400 points make odds of 10 to 1.
    assert best(ladder, "log0.csv", home="at") == 1502
    assert best(rate(log), home="") == 1511
    assert best(rate(log, columns={"home": "at"})) == 1502
    assert best(rate(on_one_day("id,player,result,has_advantage", "1,A,l,no", "1,B,w,yes"))) == 1502
