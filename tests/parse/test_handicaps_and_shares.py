"""Handicaps and shares, as logs give them. An export shows what was stored."""

import pandas as pd
import pytest

import laddermill
from stopping import advised

WIDE = (
    "match_id,date,player_a,player_b,result,neutral,handicap\n1,2024-01-01,{},yes,{}\n2,2024-01-02,C,D,1,,\n"
)
HEAD = "match_id,date,player,team,rank,home,handicap,share\n"
ROWS = ["7,2024-01-03,A,x,1,no,2,0.5\n", "7,2024-01-03,B,x,1,no,2,\n", "7,2024-01-03,C,y,2,yes,2,1\n"]
LONG = HEAD + "".join(ROWS)
HANDICAP = {"system": "elo", "log.columns.handicap": "handicap"}
BOTH = HANDICAP | {"log.columns.share": "share", "log.columns.home": "home"}
pytestmark = pytest.mark.usefixtures("cli")


def exported(cli, folder="out"):
    cli("export", folder, "--to", f"{folder}.csv")
    return pd.read_csv(f"{folder}.csv")


def test_they_are_read_only_where_they_are_named(cli, write):
    laddermill.run([write("a.csv", WIDE.format("A,B,1", "x")), write("b.csv", LONG)], "out")
    assert not {"handicap", "share"} & set(exported(cli))


@pytest.mark.parametrize(
    ("row", "handicap", "corrected"), [("A,B,1", 3, 1), ("B,A,0", 2, 1), ("B,A,0", -2, 0)]
)
def test_a_handicap_belongs_to_its_side(write, row, handicap, corrected):
    laddermill.run(write("a.csv", WIDE.format("A,B,1", 2)), "out", overrides=HANDICAP)
    assert laddermill.update(write("a.csv", WIDE.format(row, handicap)), "out").corrected == corrected


def test_shares_that_change_places_are_a_correction(write):
    laddermill.run(write("a.csv", LONG), "out", overrides=BOTH)
    swapped = LONG.replace("2,\n", "2,0.5\n").replace("2,0.5\n", "2,\n", 1)
    assert laddermill.update(write("a.csv", swapped), "out").corrected == 1


def test_blank_columns_correct_nothing(write):
    log = write("a.csv", LONG.replace(",2,0.5", ",,").replace("no,2", "no,0").replace("yes,2", "yes,"))
    laddermill.run(log, "out", overrides={"system": "elo", "log.columns.home": "home"})
    assert laddermill.update(log, "out", overrides=BOTH).corrected == 0


def test_they_survive_part_files_and_an_export(cli, write):
    logs = [write("1.csv", HEAD + ROWS[0]), write("2.csv", HEAD + ROWS[1] + ROWS[2])]
    laddermill.run(
        [write("0.csv", WIDE.format("B,A,0", -4)), *logs], "out", overrides=BOTH, accept=["columns"]
    )
    first = exported(cli)
    assert list(zip(first.player, first.handicap, first.share, strict=True)) == [
        *[("B", -4, 1), ("A", -4, 1), ("C", 0, 1), ("D", 0, 1)],
        *[("C", 2, 1), ("A", 2, 0.5), ("B", 2, 1)],
    ]
    laddermill.run("out.csv", "again", system="elo")
    assert exported(cli, "again").equals(first)
    assert laddermill.update("out.csv", "out").duplicates == 3


GO = "date,pool,player_a,player_b,result,stones\n2024-01-05,go,A,B,1,6\n2024-01-06,fast,A,B,1,0\n"
STONES = "--column", "handicap=stones"


def test_a_handicap_is_refused_only_in_a_pool_that_has_one_and_cannot_use_it(cli, write):
    cli("run", write("go.csv", GO), "--out", "L", *STONES, "--set", "pools.go.system=elo")
    write("next.csv", GO + "2024-01-07,fast,A,B,0,2\n")
    message = cli.error("update", "next.csv", "--out", "L", status=2)
    assert '"portal-glicko" would ignore the handicaps of the pool "fast"' in message
    cli("update", "next.csv", "--out", "L", *advised(message, "pools"))
    assert laddermill.info("L")["matches"] == 3
    message = cli.error("update", "--out", "L", "--set", "pools.go.system=trueskill", status=2)
    assert '"go"' in message
    cli("run", "next.csv", "--out", "L", "--set", "pools.go.system=trueskill", *advised(message, "log"))
    assert "handicap" not in exported(cli, "L")


@pytest.mark.parametrize("words", [["annotate"], ["check"], ["tune", "--to", "t.toml"], ["evaluate"]])
def test_no_command_ignores_a_handicap(cli, write, words):
    message = cli.error(*words, write("go.csv", GO), *STONES, "--system", "trueskill", status=2)
    assert "would ignore the handicaps" in message


def test_evaluate_says_which_systems_ignore_handicaps(cli, write):
    write("go.csv", GO)
    assert '"trueskill"' in cli("evaluate", "go.csv", *STONES).stderr
    assert not cli("evaluate", "go.csv", *STONES, "--system", "trueskill", "--pool", "fast").stderr


def test_hindsight_refuses_handicaps_and_shares(cli, write):
    cli("run", write("go.csv", GO), "--out", "L", *STONES, "--system", "elo")
    for words in (["hindsight", "L"], ["hindsight", "L", "--static", "--pool", "go"]):
        assert 'handicaps of the pool "go"' in cli.error(*words, status=2)
    assert [row["player"] for row in cli.json("hindsight", "L", "--pool", "fast")] == ["A", "B"]
    shares = {"log.columns.share": "share"}
    with pytest.raises(laddermill.UsageError, match="ignore the shares"):
        laddermill.evaluate(write("a.csv", LONG), systems="hindsight", overrides=shares)
    assert len(laddermill.rate(write("a.csv", LONG.replace("0.5", "1")), overrides=shares).hindsight()) == 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.5", "45", 'line 2, column "share": "45" is not a share'),
        ("yes,2,1", "yes,2,0", 'line 4, column "share": "0" is the share of everyone'),
        ("yes,2", "yes,3", 'line 4, column "handicap": "3" is not the handicap'),
        ("yes", "no", "this match has none"),
        (ROWS[0], ROWS[0] + ROWS[0].replace("0.5", "0.2"), "twice"),
    ],
)
def test_bad_rows(write, old, new, message):
    log = write("a.csv", LONG.replace(old, new) + "".join(ROWS).replace("7,", "8,"))
    with pytest.raises(laddermill.DataError, match=message):
        laddermill.run(log, "out", overrides=BOTH)
    with pytest.warns(laddermill.LaddermillWarning, match="Left out 1 match"):
        assert laddermill.run(log, "out", overrides=BOTH | {"log.on_bad_rows": "skip"}).added == 1
