"""A match that is rated for some sides is, to all that reads it, a match of those sides alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import laddermill
import reference
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.rating.disconnects import is_rated
from laddermill.rating.rules import UNFINISHED
from support import START, SYSTEMS, Match, assert_same, frame_of, long_frame, random_matches, seeds

# With no penalties, a match that is void for a player leaves no trace on their rating.
NO_BOMBS = {"unfinished": "finishers", "bombs": {"enabled": False}}
CONSTANTS = {"elo": {"margin": True}, "trueskill": {"average_teams": True}, "kalman": {"newcomer_pull": 0.5}}


def with_and_without_leavers(seed):
    matches = random_matches(seed, leaving=0.3)
    rest = [reference.finishers_match(match) if match.leavers else match for match in matches]
    return long_frame(matches), long_frame(filter(None, rest))


@pytest.mark.parametrize(
    ("system", "constants"),
    [
        *((system, CONSTANTS.get(system, {})) for system in SYSTEMS),
        *((system, {"period": "quarter"}) for system in ("elo", "glicko", "glicko2")),
    ],
)
@given(seed=seeds)
@settings(max_examples=4)
def test_the_history_of_finishers_is_that_of_their_own_match(system, constants, seed):
    config = NO_BOMBS | {"system": system, "rating": constants}
    found, expected = (
        laddermill.rate(log, config=config).history().drop(columns=["side", "leavers"])
        for log in with_and_without_leavers(seed)
    )
    assert_same(found.query("event != 'void'").astype(expected.dtypes), expected)


@given(seed=seeds)
@settings(max_examples=4)
def test_scores_hindsight_and_draws_are_those_of_their_own_match(seed):
    def answers(log):
        ladder = laddermill.rate(log, config=NO_BOMBS)
        return [
            laddermill.evaluate(
                log, systems=["portal-glicko", "hindsight"], config=NO_BOMBS, test_from="2024-05-01"
            ),
            ladder.hindsight(as_of="2024-12-31"),
            ladder.hindsight(static=True, until="2024-12-31"),
            ladder.predict(*log.player[:2], pool=log.pool[0], as_of="2024-12-31"),
        ]

    whole, rest = with_and_without_leavers(seed)
    # Both logs open with the same match, whose players are predicted.
    first = long_frame([Match("first", START, "x", (("Ann",), ("Bob",)), (1, 2), scores=(1, 0))])
    logs = (pd.concat([first, log], ignore_index=True) for log in (whole, rest))
    for found, expected in zip(*map(answers, logs), strict=True):
        pd.testing.assert_frame_equal(found, expected, atol=1e-3)


def test_annotate_does_not_know_who_will_leave():
    earlier = random_matches(3, 30, leaving=0, pools="x")
    race = Match("race", earlier[-1].time, "x", (("Ann",), ("Bob",), ("NA",)), (1, 2, 3), scores=(3, 2, 1))
    whole, cut_short = (
        laddermill.annotate(long_frame([*earlier, match]))
        for match in (race, replace(race, leavers=frozenset(["Bob"])))
    )
    assert_same(*(rows.filter(regex="_before|expected|^p_") for rows in (cut_short, whole)))
    assert (cut_short.rating_after != cut_short.rating_before)[-3:].tolist() == [True, False, True]


def test_history_in_words(cli):
    sides = (("Ann",), ("Bob", "Cy"), ("Di",))
    long_frame([Match("1", START, "x", sides, (2, 1, 3), frozenset(["Bob"]))]).to_csv("log.csv")
    cli("run", "log.csv", "--out", "out")
    ann, bob, cy = (cli("history", "out", name).stdout for name in ("Ann", "Bob", "Cy"))
    assert "Ann beat Di, expected result 50%: 5000 -> 5169 (+169). Bob disconnected, so only the" in ann
    assert "against Ann, Di. That one was free: the match is unrated for their side." in bob
    assert "against Ann, Di is unrated for their side, as Bob disconnected." in cy


@given(seed=seeds, wide=st.booleans(), unfinished=st.sampled_from(UNFINISHED), merges=st.booleans())
def test_is_rated_agrees_with_history(tmp_path_factory, seed, wide, unfinished, merges):
    config = NO_BOMBS | {"unfinished": unfinished}
    if merges:
        config["aliases"] = tmp_path_factory.mktemp("aliases") / "aliases.csv"
        config["aliases"].write_text("alias,player\n007,Ann\n")
    ladder = laddermill.rate(frame_of(random_matches(seed, 40, wide, leaving=0.5), wide), config=config)
    expected = ladder.history().groupby("match_id", sort=False).event.agg(lambda kinds: "rated" in set(kinds))
    batches = ladder._view.replay_input.batches(NEVER, FOREVER)
    found = np.concatenate([is_rated(matches, UNFINISHED.index(unfinished)) for matches in batches])
    assert found.tolist() == expected.tolist()
