"""Why a winner fell or a loser rose, the largest events, and opponents' names."""

import re
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.queries.reasons import reasons_against_result
from laddermill.rating.plugins import PLUGINS
from support import assert_same, duels, long_frame, random_matches, working_with

KALMAN = {"unit": 100, "power": 1, "win_bonus": 30}


def lines(cli, log, system, ratings=None, **constants):
    """Everyone's lines by the name that they start with, the last for each."""
    config = {"system": system, "rating": constants}
    if ratings:
        Path("ratings.csv").write_text("player,rating,games\n" + "\n".join(ratings.split()) + "\n")
        config["ratings"] = "ratings.csv"
    if "stat_a" in log:
        config["log"] = {"columns": {"stat_a": "stat_a", "stat_b": "stat_b"}}
    log.to_csv("log.csv", index=False)
    laddermill.run("log.csv", "out", config=config)
    return {line.split("  ")[1].split()[0]: line for line in cli("history", "out").stdout.splitlines()}


def won(score_a, score_b, **more):
    return duels((0, "Ann", "Bob", 1)).assign(score_a=score_a, score_b=score_b, **more)


def test_a_narrow_win_gives_the_score_and_the_margin_at_which_the_rating_stays(cli):
    found = lines(cli, won(2, 1), "kalman", "Ann,1830,50 Bob,1500,50", **KALMAN)
    # The lead of 330, less the bonus of 30, is three goals of 100 points.
    assert re.search(r"beat Bob 2-1, expected result \d+% with a margin of \+3.00: ", found["Ann"])
    assert "It fell because the margin was worse than expected." in found["Ann"]
    assert "lost to Ann 1-2" in found["Bob"] and "margin of -3.00" in found["Bob"]
    assert "It rose because the margin was better than expected." in found["Bob"]


def test_the_expected_margin_moves_nothing_and_needs_no_reason(cli):
    found = lines(cli, won(4, 1), "kalman", "Ann,1830,50 Bob,1500,50", **KALMAN)
    assert "1830 -> 1830" in found["Ann"] and "because" not in found["Ann"] + found["Bob"]


@pytest.mark.parametrize(
    ("log", "system", "ratings", "constants", "player", "reason"),
    [
        (won(1, 0, stat_a=0, stat_b=9), "kalman", "", KALMAN | {"stat_points": 2000}, "Ann", "own stat"),
        (won(1, 0), "kalman", "Ann,2500,50", KALMAN | {"newcomer_pull": 1}, "Bob", "pulled up"),
        (won(1, 0), "kalman", "", KALMAN | {"growth": 1500, "growth_games": 5}, "Bob", "practice"),
        (won(1, 0), "ron-elo", "Ann,2500,2 Bob,1000,50", {}, "Ann", "provisional"),
        (won(1, 0), "portal-glicko", "Ann,9000,50", {"as_printed": True}, "Ann", "as printed"),
        (won(1, 0), "elo", "Ann,2500,50", {"ceiling": 2000}, "Ann", "ceiling"),
        (won(1, 0), "elo", "Bob,500,50", {"floor": 1000}, "Bob", "floor"),
        (
            duels((0, "Ann", "Bob", 1), (0.01, "Ann", "Cy", 1)),
            "glicko",
            "Ann,1500,50 Bob,2700,50 Cy,1000,50",
            {"period": "year"},
            "Ann",
            "rating period",
        ),
    ],
)
def test_the_one_reason_that_holds_is_named(cli, log, system, ratings, constants, player, reason):
    line = lines(cli, log, system, ratings, **constants)[player]
    assert reason in line.split(" because ")[1] and ", and " not in line


def test_the_winner_of_a_field_may_perform_below_their_rating(cli):
    log = pd.DataFrame({"match_id": 1, "played_at": "2024-01-01", "player": list("ABC"), "rank": [1, 2, 3]})
    line = lines(cli, log, "kalman", "A,3500,50")["A"]
    assert "came 1st" in line and "It fell because they performed below their rating." in line
    assert "they performed below their rating" in cli("history", "out", "--match", "1").stdout


def test_a_users_formula_is_named():
    era = SimpleNamespace(settings=SimpleNamespace(system="mine"))
    with mock.patch.dict(PLUGINS, mine=None):
        found = reasons_against_result(era, {"score": 1, "rating_before": 10, "rating_after": 9})
    assert found == ["the formula mine gives that"]


def test_no_winner_falls_and_no_loser_rises_without_a_reason(cli):
    matches = random_matches(3, count=400, leaving=0, pools=("x",))
    constants = {"steady": True, "growth": 900, "growth_games": 8, "newcomer_pull": 0.5, "form_deviation": 80}
    long_frame(matches).to_csv("log.csv", index=False)
    laddermill.run("log.csv", "out", config={"system": "kalman", "rating": constants})
    rows = laddermill.load("out").history()
    printed = [line for line in cli("history", "out").stdout.splitlines() if "[match" in line]
    change = rows.rating_after.round() - rows.rating_before.round()
    against = ((rows.score == 1) & (change < 0)) | ((rows.score == 0) & (change > 0))
    assert against.any() and [" because " in line for line in printed] == against.tolist()


@pytest.mark.parametrize("count", [1, 7, 10_000])
def test_largest_keeps_the_events_that_moved_most(count):
    with working_with():
        ladder = laddermill.rate(long_frame(random_matches(5)), system="elo")
        rows, largest = ladder.history(), ladder.history(largest=count)
    order = np.argsort(-(rows.rating_after - rows.rating_before).abs().to_numpy(), kind="stable")
    assert_same(largest.astype(rows.dtypes), rows.iloc[order[:count]])


def test_largest_in_words_and_bad_counts(cli, sample):
    assert len(cli("history", sample, "--largest", "3").stdout.splitlines()) == 3
    assert "largest cannot be 0" in cli.error("history", sample, "--largest", "0", status=2)
    assert "within cannot be -1" in cli.error(
        "diff", sample, "2025-01-31", "2025-06-30", "--within", "-1", status=2
    )
    assert "Leave out largest" in cli.error(
        "history", sample, "--largest", "3", "--plot", "plot.png", status=2
    )


def test_opponent_names_come_with_names_only(write):
    log = duels((0, "u1", "u2", 1))
    assert "opponent_names" not in laddermill.rate(log).history()
    ladder = laddermill.rate(log, config={"names": write("names.csv", "player,name\nu1,Ann\n")})
    rows = ladder.history()
    assert rows.opponents.tolist() == ["u2", "u1"] and rows.iloc[:, -1].tolist() == ["u2", "Ann"]
    assert list(ladder.history(until="2001-01-01").columns) == list(rows.columns)
