"""Figures from the publications, and the check values in docs/rules.md."""

import datetime as dt
import math

import numpy as np
import pytest

import laddermill
from laddermill.model.matches import Matches
from laddermill.rating.loop import replay
from laddermill.rating.rules import resolve
from laddermill.rating.state import POOL, SEASON, SET_RATING, STATE, States
from support import START, board, duels

RISE_OF_NATIONS = {
    (1800, 3): [(1950, 1750), (1900, 1700), (1850, 1650)],
    (1800, 7): [(1875, 1775), (1850, 1750), (1825, 1725)],
    (1800, 19): [(1830, 1790), (1820, 1780), (1810, 1770)],
    (1800, 39): [(1819, 1794), (1812, 1788), (1806, 1781)],
    (2000, 39): [(2015, 1995), (2010, 1990), (2005, 1985)],
}


@pytest.mark.parametrize(("rating", "games"), RISE_OF_NATIONS)
def test_rise_of_nations_examples(write, rating, games):
    for gap, expected in zip((200, 0, -200), RISE_OF_NATIONS[rating, games], strict=True):
        ratings = write("r.csv", f"player,rating,games\nA,{rating},{games}\nB,{rating + gap},50\n")
        config = {"system": "ron-elo", "ratings": ratings}
        after = [board(duels((0, "A", "B", result)), config=config).rating["A"] for result in (1, 0)]
        assert tuple(math.floor(value + 0.5) for value in after) == expected


@pytest.mark.parametrize(
    ("as_printed", "winner", "loser"), [(False, 5169.197557, 4830.802443), (True, 5084.598779, 4915.401221)]
)
def test_two_newcomers(as_printed, winner, loser):
    history = laddermill.rate(
        duels((0, "A", "B", 1)), config={"rating": {"as_printed": as_printed}}
    ).history()
    assert list(history.rating_after) == pytest.approx([winner, loser], abs=1e-6)
    assert list(history.deviation_after) == pytest.approx([139.756857] * 2, abs=1e-6)


def test_the_printed_conversions_pin_a_winning_streak_to_the_centre():
    log = duels(*((0, "A", f"new {n}", 1) for n in range(201)))
    assert round(board(log, config={"rating": {"as_printed": True}}).rating["A"]) == 5004


def test_a_newcomer_leaves_once_a_day():
    history = laddermill.rate(duels(*((day, "A", "B", None, "A") for day in range(6)))).history("A")
    assert list(history.rating_after[:5]) == pytest.approx(
        [5000, 5000, 5000, 4610.440917, 4221.096737], abs=1e-6
    )
    assert list(history.bombs) == [10, 20, 30, 40, 50, 50]
    assert list(history.event) == ["void"] * 3 + ["penalty"] * 3


@pytest.mark.parametrize(("idle_days", "expected"), [(29, 7000), (30, 6800), (180, 6062.882)])
def test_decay(write, idle_days, expected):
    config = {"ratings": write("r.csv", "player,rating,at\nA,7000,2024-01-01\n")}
    found = board(duels((0, "B", "C", 1)), config=config, as_of=START + dt.timedelta(idle_days))
    assert found.rating["A"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("a", "b", "places", "a_after", "b_after"),
    [
        ((1500, 350, 0.06), (1500, 350, 0.06), (1, 2), (1662.21, 290.2305, 0.0599993), (1337.79, 290.2305)),
        ((1400, 79, 0.06), (1550, 110, 0.065), (1, 2), (1422.63, 77.4956), (1506.32, 105.8706)),
        ((1400, 79, 0.06), (1550, 110, 0.065), (1, 1), (1406.31, 77.4956), (1537.61, 105.8706)),
    ],
)
def test_lichess_glicko2(a, b, places, a_after, b_after):
    states = np.zeros(2, STATE)
    states["rating"], states["deviation"], states["volatility"] = zip(a, b, strict=True)
    match = Matches(
        time=np.zeros(1, np.int64),
        arrival=np.zeros(1, np.int64),
        flags=np.zeros(1, np.uint8),
        offsets=np.array([0, 2], np.int32),
        player=np.arange(2, dtype=np.int32),
        side=np.arange(2, dtype=np.int32),
        place=np.array(places, np.int32),
        left=np.zeros(2, np.uint8),
    )
    replay(
        resolve({"system": "glicko2"})[1],
        States(states, np.zeros(1, POOL)),
        match,
        np.array([(0, 1, 0)], SEASON),
        np.zeros(0, SET_RATING),
    )
    for state, expected in zip(states, (a_after, b_after), strict=True):
        found = state["rating"], state["deviation"], state["volatility"]
        for value, published, tolerance in zip(found, expected, (0.005, 0.00005, 1e-7), strict=False):
            assert value == pytest.approx(published, abs=tolerance)
