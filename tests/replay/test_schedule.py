"""Rules from a date, against the plain reference with its rules switched by hand."""

import datetime as dt

import pytest
from hypothesis import given
from hypothesis import strategies as st

import laddermill
import reference
from laddermill.base.limits import Sizes
from support import (
    SAMPLE,
    SAMPLE_SETTINGS,
    board,
    days,
    duels,
    file_contents,
    long_frame,
    random_matches,
    seeds,
    working_with,
)

DAY_OF_CHANGE = dt.datetime(2024, 7, 1, tzinfo=dt.UTC)
BEFORE = {
    "decay": {"enabled": True},
    "bombs": {"enabled": True},
    "seasons": {"yearly": "05-01", "carry": 0.5},
}
CHANGE = {
    "unfinished": "forfeit",
    "decay": {"factor": 0.6},
    "bombs": {"threshold": 5},
    "seasons": {"carry": 0.9},
}


@given(seed=seeds, system=st.sampled_from(["portal-glicko", "elo", "glicko2"]), day=days)
def test_a_match_and_a_table_follow_the_rules_of_their_own_time(seed, system, day):
    matches, end = random_matches(seed), dt.datetime.combine(day, dt.time.max, dt.UTC)
    model = reference.Reference({"system": system, **BEFORE})

    def switch_rules(time):
        if time >= DAY_OF_CHANGE:
            model.unfinished, model.decay["factor"], model.bombs["threshold"] = "forfeit", 0.6, 5
        # The carry is that of the season's first day, and the first season to begin after the change is 2025.
        model.seasons = {"yearly": "05-01", "carry": 0.9 if model.season(time) >= 2025 else 0.5}

    for match in matches:
        if match.time <= end and not (
            match.time >= DAY_OF_CHANGE and any("Ann" in side for side in match.sides)
        ):
            switch_rules(match.time)
            model.play(match)
    switch_rules(end)
    expected = {
        key: model.seen(player, end).rating
        for key, player in model.players.items()
        if key[1] != "Ann" or end < DAY_OF_CHANGE
    }
    config = {
        "system": system,
        **BEFORE,
        "changes": [{"from": DAY_OF_CHANGE.date(), "banned": ["Ann"], **CHANGE}],
    }
    with working_with():
        found = laddermill.rate(long_frame(matches), config=config).leaderboard(day, min_games=0)
    assert found.set_index(["pool", "player"]).rating.to_dict() == pytest.approx(expected, abs=1e-3)


def test_a_change_replays_from_its_day_and_rewrites_nothing_before(cli):
    with working_with(Sizes(segment_matches=500, checkpoint_matches_per_player=0)):
        cli("run", SAMPLE, "--config", SAMPLE_SETTINGS, "--out", "out")
        before = file_contents("out/snapshots")
        summary = laddermill.update(
            out="out", overrides={"changes": [{"from": 2025, "seasons": {"carry": 0.1}}]}
        )
    assert summary.changed_from == dt.date(2025, 1, 1) and summary.replayed < 0.7 * summary.matches
    after = file_contents("out/snapshots")
    assert all((after[path] == data) == (path.name < "2025") for path, data in before.items())
    cli("verify", "out")


def test_newcomers_start_by_the_rules_of_their_day():
    config = {"system": "elo", "changes": [{"from": "2024-01-05", "rating": {"initial": 1000}}]}
    assert list(board(duels((0, "A", "B", 0.5), (9, "C", "D", 0.5)), config=config).rating) == [
        1500,
        1500,
        1000,
        1000,
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"from": "2024-02-01", "system": "elo"}, "cannot change on a date"),
        ({"from": "2024-02-01", "rating": {"scale": 3000}}, "cannot change on a date"),
        ({"from": "2024-02-01", "decay": {"factor": 7}}, "In the change from 2024-02-01"),
        ({"from": "today", "unfinished": "void"}, "moves"),
        ({"unfinished": "void"}, "needs a season or a day"),
    ],
)
def test_a_bad_change(change, words):
    with pytest.raises(laddermill.UsageError, match=words):
        laddermill.rate(duels((0, "A", "B", 1)), config={"changes": [change]})
