"""`annotate`, `predict --fixtures`, chances of a draw, and scoring by day."""

import csv
import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
from support import HEADER, assert_same, duels, frame_of, random_matches, seeds, working_with

BEFORE = ["expected", "p_a", "p_draw", "p_b"]


@given(seed=seeds, wide=st.booleans())
@settings(max_examples=10)
def test_every_row_comes_back_in_its_place_with_the_figures_of_history(seed, wide):
    log = frame_of(random_matches(seed, wide=wide), wide).sample(frac=1, random_state=1)
    with working_with():
        found = laddermill.annotate(log, system="glicko")
    assert found.match_id.tolist() == log.match_id.tolist() and list(found)[: log.shape[1]] == list(log)
    history = laddermill.rate(log, system="glicko").history().set_index(["match_id", "player"])
    for side in ("_a", "_b") if wide else ("",):
        rows = history.loc[list(zip(found.match_id, found[f"player{side}"], strict=True))]
        for what, when in (("rating", "before"), ("deviation", "before"), ("rating", "after")):
            assert found[f"{what}{side}_{when}"].tolist() == rows[f"{what}_{when}"].tolist()
        assert side == "_b" or found.expected.tolist() == rows.expected.tolist()


@pytest.mark.parametrize("system", ["kalman", "trueskill", "glicko"])
@given(seed=seeds, wide=st.booleans(), cut=st.integers(1, 59))
@settings(max_examples=8)
def test_no_prediction_knows_its_own_match_or_a_later_one(system, seed, wide, cut):
    matches = random_matches(seed, wide=wide, leaving=0)
    whole, part = frame_of(matches, wide), frame_of(matches[: cut + 1], wide)
    outcomes = ["score_a", "score_b"] if wide else ["rank", "score"]
    part[outcomes] = part[outcomes].astype(float).mask(part.match_id == f"m{cut}", axis=0)
    whole, part = (
        laddermill.annotate(log, system=system).filter(regex="_before|expected|^p_") for log in (whole, part)
    )
    assert_same(part, whole[: len(part)])
    assert part.expected.notna().all()


def test_chances_and_their_log_loss_follow_the_rule():
    rows = laddermill.annotate(frame_of(random_matches(5, 300, wide=True, leaving=0), True), system="elo")
    exposure, drawn = 4 * rows.expected * (1 - rows.expected), 1.0 * (rows.score_a == rows.score_b)
    earlier = [each.groupby(rows.pool).cumsum() - each for each in (drawn, exposure)]
    assert np.allclose(rows.p_draw, (earlier[0] / earlier[1]).fillna(0).clip(upper=0.5) * exposure)
    assert np.allclose(rows.p_a + rows.p_draw / 2, rows.expected) and np.allclose(
        rows[BEFORE[1:]].sum(axis=1), 1
    )
    came = np.select([rows.score_a > rows.score_b, drawn == 1], [rows.p_a, rows.p_draw], rows.p_b)
    scores = laddermill.evaluate(rows.iloc[:, :10], systems="elo", test_from="2025-01-01")
    assert scores.log_loss_3[0] == pytest.approx(-np.log(came[rows.played_at >= "2025-01-01"]).mean())


def test_the_error_of_a_lead_is_that_of_a_paired_test():
    log = frame_of(random_matches(5, 300, wide=True, leaving=0), True)
    scored = (np.sign(log.score_a - log.score_b) + 1) / 2
    one, other = (laddermill.annotate(log, system=name).expected for name in ("elo", "glicko"))
    gaps = scored * np.log(one / other) + (1 - scored) * np.log((1 - one) / (1 - other))
    scores = laddermill.evaluate(log, systems=["elo", "glicko"], test_from="2000-01-01")
    assert (scores.behind.max(), scores.behind_error.max()) == pytest.approx((abs(gaps.mean()), gaps.sem()))


def test_by_day_no_match_is_predicted_from_its_own_day():
    log = duels((0, "A", "B", 1), (1, "A", "B", 1), (1.1, "A", "B", 1), (1.2, "B", "A", 0))
    with working_with():
        scores = laddermill.evaluate(log, systems="elo", test_from="2024-01-02", by_day=True)
    assert scores.log_loss[0] == pytest.approx(np.log(1 + 10 ** (-32 / 400)))


@pytest.mark.parametrize("late", [0, 40, 118])
def test_a_row_waits_for_a_match_that_is_rated_much_later(late):
    log = duels(*((day // 8, "Ann", "Bob", day % 3 / 2) for day in range(120))).assign(pool=list("xxy") * 40)
    log.loc[late, "played_at"] = log.played_at.max() + pd.Timedelta(days=1)
    config = {"pools": {"y": {"decay": {"factor": 0.5}}}}
    with working_with():
        annotated = laddermill.annotate(log, config=config)
    history = laddermill.rate(log, config=config).history("Ann")
    in_order = annotated.sort_values("played_at", kind="stable")
    assert list(in_order.rating_a_after) == list(history.rating_after)


def test_cells_come_back_as_they_were_typed_and_rows_that_do_not_count_stay_empty(cli, write):
    head = "id,date,player_a,player_b,result,note,note,expected\n"
    write(
        "a.csv",
        head + "1,2024-01-01,007,Bob,1,-3,=1+1,x\n\n2,2024-01-02,007,Bob,1,,,\n3,2024-01-03,007,Bob,,,,\n",
    )
    write(
        "b.csv",
        "id,date,player_a,player_b,result\n2,2024-01-02,007,Bob,0\n4,TBD,007,Bob,\n3,2024-01-04,Cy,Di,1\n",
    )
    cli("annotate", "a.csv", "b.csv", "--system", "elo", "--to", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [rows[0][name] for name in ("player_a", "note", "note#2", "expected_given")] == [
        "007",
        "-3",
        "'=1+1",
        "x",
    ]
    assert [bool(row["expected"]) for row in rows] == [True, False, True, True, False, True]
    assert [bool(row["rating_a_after"]) for row in rows] == [True, False, False, True, False, True]
    assert rows[2]["rating_a_before"] == rows[3]["rating_a_after"]


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize("system", ["kalman", "trueskill"])
def test_fixtures_are_predicted_as_unplayed_rows_of_the_log_would_be(wide, system):
    matches = random_matches(7, wide=wide, leaving=0)
    played, coming = frame_of(matches[:50], wide), frame_of(matches[50:], wide).replace("Ann", "Newcomer")
    coming = coming.drop(columns=["score_a", "score_b"] if wide else ["rank", "score"])
    coming["played_at"] += dt.timedelta(1)
    config = {"system": system, "seasons": {"yearly": "01-01", "carry": 0.5}}
    with pytest.warns(laddermill.LaddermillWarning, match="Newcomer"):
        found = laddermill.rate(played, config=config).predict_fixtures(coming)
    expected = laddermill.annotate(pd.concat([played, coming]), config=config)[len(played) :]
    assert_same(
        found.filter(regex="_before|_after|expected|^p_"), expected.filter(regex="_before|expected|^p_")
    )


def test_fixtures_with_no_date_are_what_predict_gives(cli, write, sample):
    write("next.csv", "home,away\nKestrel,Osprey\n")
    assert "--pool" in cli.error("predict", sample, "--fixtures", "next.csv", status=2)
    (row,) = cli.json("predict", sample, "--fixtures", "next.csv", "--pool", "chess")
    (pair,) = cli.json("predict", sample, "Kestrel", "Osprey", "--pool", "chess")
    assert [row[name] for name in BEFORE] == [pair[name] for name in BEFORE] and row["p_draw"] > 0
    assert "Kestrel" in cli("predict", sample, "--fixtures", "next.csv", "--pool", "chess").stdout


def test_logs_that_make_no_one_table_are_refused(cli, write):
    write("long.csv", "id,date,player,rank\n1,2024-01-01,A,1\n1,2024-01-01,B,2\n")
    write("wide.csv", HEADER + "2024-01-01,A,B,1\n")
    assert "one table" in cli.error("annotate", "long.csv", "wide.csv")
    places = ("--column", "places=player_a", "--column", "places=player_b")
    assert "many players" in cli.error("annotate", "wide.csv", *places)
