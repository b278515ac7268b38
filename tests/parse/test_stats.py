"""A player's own figure, as logs give it. An export shows what was stored."""

import random

import pandas as pd
import pytest

import laddermill

HEAD = "match_id,date,player,team,rank,kills,deaths\n"
ROWS = ["7,2024-01-03,A,x,1,12,3\n", "7,2024-01-03,C,y,2,-1.5,\n", "7,2024-01-03,B,x,1,,4\n"]
LONG = HEAD + "".join(ROWS)
WIDE = "match_id,date,player_a,player_b,result,x,y\n1,2024-01-01,A,B,1,5,\n2,2024-01-02,C,D,0,7,8\n"
pytestmark = pytest.mark.usefixtures("cli")


def named(**columns):
    return {"system": "elo"} | {f"log.columns.{name}": header for name, header in columns.items()}


BOTH, SIDES = named(stat="kills", stat_against="deaths"), named(stat_a="x", stat_b="y")


def exported(cli, folder="out"):
    cli("export", folder, "--to", f"{folder}.csv")
    return pd.read_csv(f"{folder}.csv")


def figures(cli, column="stat"):
    log = exported(cli)
    ends = [""] if "player" in log else ["_a", "_b"]
    pairs = (pair for end in ends for pair in zip(log[f"player{end}"], log[column + end], strict=True))
    return {player: value for player, value in pairs if pd.notna(value)}


def test_it_is_read_only_where_it_is_named(cli, write):
    laddermill.run(write("a.csv", LONG.replace("kills,deaths", "stat,stat_against")), "out")
    assert not {"stat", "stat_against"} & set(exported(cli))


def test_a_blank_is_unknown_and_a_match_may_span_files(cli, write):
    logs = [write("1.csv", HEAD + ROWS[0]), write("2.csv", HEAD + ROWS[1] + ROWS[2])]
    laddermill.run(logs, "out", overrides=BOTH)
    assert (figures(cli), figures(cli, "stat_against")) == ({"A": 12, "C": -1.5}, {"A": 3, "B": 4})


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"winner": "p", "loser": "r", "stat_a": "w", "stat_b": "y"}, {"A": 1, "C": 3}),
        (
            {"winner": ["p", "q"], "loser": ["r", "s"], "stat_a": ["w", "x"], "stat_b": "z"},
            {"A": 1, "B": 2, "C": 4, "D": 4},
        ),
        ({"places": ["r", "p", "q"], "stat": ["y", "w", "x"]}, {"A": 1, "B": 2, "C": 3}),
        ({"player": ["p", "q"], "rank": ["z", "y"], "stat": ["w", "x"]}, {"A": 1, "B": 2}),
    ],
)
def test_each_player_on_a_row_gets_their_own(cli, write, columns, expected):
    log = write("a.csv", "date,p,q,r,s,w,x,y,z\n2024-01-01,A,B,C,D,1,2,3,4\n")
    laddermill.run(log, "out", overrides=named(**columns))
    assert figures(cli) == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize(("cell", "value"), [('"-2,5"', -2.5), ("79.4%", 0.794), ('"79,4 %"', 0.794)])
def test_numbers_as_spreadsheets_save_them(cli, write, cell, value):
    laddermill.run(write("a.csv", WIDE.replace(",5,", f",{cell},")), "out", overrides=SIDES)
    assert figures(cli)["A"] == value


@pytest.mark.parametrize("cell", ["many", "inf", "1e999", "1e200", "%"])
@pytest.mark.parametrize(("log", "settings", "header"), [(LONG, BOTH, "kills"), (WIDE, SIDES, "x")])
def test_a_cell_that_is_no_number_is_a_bad_row(write, cell, log, settings, header):
    log = write("a.csv", log.replace(",12,", f",{cell},").replace(",5,", f",{cell},"))
    with pytest.raises(laddermill.DataError, match=f'a.csv, line 2, column "{header}": "{cell}" is not a'):
        laddermill.run(log, "out", overrides=settings)


@pytest.mark.parametrize(
    ("log", "settings", "message"),
    [
        (LONG, named(stat_against="deaths"), "needs log.columns.stat "),
        (WIDE, named(stat_a="x"), "needs log.columns.stat_b"),
        (WIDE, named(stat="x"), "takes stat_a and stat_b"),
        (WIDE, SIDES | named(stat="kills", stat_against="y"), "as stat_against, which this log cannot use"),
        (WIDE, named(stat_a=["x", "y"], stat_b="y"), "stat_a has 2 headers, and player_a has 1"),
        (LONG, named(stat=["kills", "deaths"]), "stat has 2 headers"),
    ],
)
def test_columns_that_do_not_fit_the_log(write, log, settings, message):
    with pytest.raises((laddermill.DataError, laddermill.UsageError), match=message):
        laddermill.run(write("a.csv", log), "out", overrides=settings)


@pytest.mark.parametrize("mode", ["additions", "mirror"])
@pytest.mark.parametrize(("row", "corrected"), [("C,D,0,7,9", 1), ("D,C,1,7,8", 1), ("D,C,1,8,7", 0)])
def test_a_changed_figure_is_a_correction(write, mode, row, corrected):
    neutral = WIDE.replace("\n", ",yes\n").replace("y,yes", "y,neutral")
    laddermill.run(write("a.csv", neutral), "out", overrides=SIDES | {"log.mode": mode})
    summary = laddermill.update(write("a.csv", neutral.replace("C,D,0,7,8", row)), "out")
    assert (summary.added, summary.corrected) == (0, corrected)


def test_blank_columns_correct_nothing(write):
    log = write("a.csv", HEAD + "7,2024-01-03,A,x,1,,\n7,2024-01-03,B,y,2,,\n")
    laddermill.run(log, "out", system="elo")
    assert laddermill.update(log, "out", overrides=BOTH).corrected == 0


def test_a_match_that_is_pasted_twice_has_the_same_figures(write):
    assert laddermill.run(write("a.csv", LONG + "".join(ROWS)), "out", overrides=BOTH).duplicates == 1
    with pytest.raises(laddermill.DataError, match="twice"):
        laddermill.run(write("b.csv", LONG + "".join(ROWS).replace("12", "13")), "other", overrides=BOTH)


def test_a_log_that_lacks_the_column_stops_but_fixtures_need_none(cli, write):
    laddermill.run(write("a.csv", WIDE), "out", overrides=SIDES)
    write("b.csv", "match_id,date,player_a,player_b,result,x,why\n3,2024-01-03,A,C,1,5,6\n")
    assert "with no stat_b" in cli.error("update", "b.csv", "--out", "out")
    for text in ("player_a,player_b\nA,C\n", "player_a,player_b,x,y\nA,C,?,?\n"):
        assert len(cli.json("predict", "out", "--fixtures", write("next.csv", text))) == 1


@pytest.mark.parametrize(("size", "settings"), [(2, named(stat="kills")), (2, BOTH), (5, BOTH)])
def test_an_export_reads_back_as_the_same_ladder(cli, write, size, settings):
    chance, rows, expected = random.Random(size), [], {}
    for match in range(20):
        for seat in range(size):
            player, kills, deaths = f"p{match}-{seat}", chance.uniform(-1e3, 1e3), chance.choice(["", 0, 3])
            if chance.random() < 0.8:
                expected[player] = kills
            rows.append(f"{match},2024-01-01,{player},{seat % 2},{seat % 2 + 1},")
            rows[-1] += f"{expected.get(player, '')},{deaths}\n"
    chance.shuffle(rows)
    laddermill.run(write("a.csv", HEAD + "".join(rows)), "out", overrides=settings)
    assert figures(cli) == pytest.approx(expected, rel=1e-14)
    laddermill.run("out.csv", "again", system="elo")
    assert exported(cli, "again").equals(exported(cli))
    assert laddermill.update("out.csv", "out").duplicates == 20
