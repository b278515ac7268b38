"""Histories, as tables and in words."""

import random
import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

import laddermill
import reference
from laddermill.base.limits import Sizes
from support import (
    SYSTEMS,
    assert_same,
    duels,
    long_frame,
    random_matches,
    seeds,
    working_with,
)


@given(seed=seeds, system=st.sampled_from(SYSTEMS))
def test_each_history_row_follows_from_the_one_before(every_step, seed, system):
    with working_with():
        ladder = laddermill.rate(long_frame(random_matches(seed)), system=system, config=every_step)
    history, stored = ladder.history(), {}
    for row in history.itertuples():
        if row.event == "void":
            assert (row.rating_after, row.decay_change, row.carry_change) == (row.rating_before, 0, 0)
        else:
            last = stored.get((row.pool, row.player), reference.Reference({"system": system}).centre)
            assert row.rating_before == pytest.approx(last + row.decay_change + row.carry_change, abs=1e-9)
            stored[row.pool, row.player] = row.rating_after
    assert history.played_at.is_monotonic_increasing
    # pandas makes floats of whole numbers where one of them is missing.
    assert_same(ladder.history("Ann").astype(history.dtypes), history[history.player == "Ann"])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"system": "glicko2", "rating": {"period": "month"}},
        {"system": "kalman"},
        {"pools": {"all": {"includes": ["x", "y"]}}},
        {"banned": ["p3"], "changes": [{"from": "2024-02-15", "decay": {"enabled": True, "period_days": 2}}]},
    ],
)
def test_a_player_among_many_has_the_rows_of_a_full_replay(settings):
    chance = random.Random(0)
    log = duels(
        *((n // 3, *(f"p{own}" for own in chance.sample(range(60), 2)), n % 3 / 2) for n in range(300))
    ).assign(pool=chance.choices("xy", k=300))
    with working_with(Sizes(segment_matches=20, checkpoint_matches_per_player=1)):
        ladder = laddermill.rate(log, config=settings)
    for days in ({}, {"since": "2024-01-20", "until": "2024-03-20"}):
        everyone = ladder.history(**days)
        for player in ("p0", "p1", "p2"):
            own = ladder.history(player, **days).astype(everyone.dtypes)
            assert_same(own, everyone[everyone.player == player])


def test_history_in_words(cli):
    duels((0, "Ann", "Bob", 1), *((61 + day, "Ann", "Bob", None, "Ann") for day in range(4))).to_csv(
        "log.csv"
    )
    cli("run", "log.csv", "--out", "out")
    lines = cli("history", "out", "Ann").stdout.splitlines()
    assert "Ann beat Bob, expected result 50%: 5000 -> 5169 (+169)" in lines[0]
    assert all("free" in line for line in lines[1:4])
    assert "decayed while they were away: 5169 -> 5137 (-32)" in lines[4] and "penalty" in lines[5]
    assert '"Ann"' in cli.error("history", "out", "anne")


def test_everyones_history_streams_to_parquet(cli, sample):
    cli("history", sample, "--from", "2025", "--until", "2025-01-31", "--to", "features.parquet")
    everything = laddermill.load(sample).history()
    assert_same(
        pd.read_parquet("features.parquet"),
        everything[everything.played_at.dt.strftime("%Y-%m") == "2025-01"],
    )


PLACES = ["place", "sides", "expected_place", "performance"]


def race(ranks, match="race", day="2024-01-01", **columns):
    players = [f"p{number}" for number in range(len(ranks))]
    return pd.DataFrame({"match_id": match, "played_at": day, "player": players, "rank": ranks, **columns})


def names_in_words(names):
    return ", ".join(names[:50]) + (f" and {len(names) - 50:,} more" if len(names) > 50 else "")


@pytest.mark.parametrize("unfinished", ["void", "result", "forfeit", "finishers"])
@pytest.mark.parametrize("size", [3, 51, 52, 190])
def test_places_and_opponents_are_those_of_a_plain_count(size, unfinished):
    chance = random.Random(size)
    teams = sorted([0, 1, 2] + [chance.randrange(size) for _ in range(size - 3)])
    logs = []
    for number, leaving in enumerate([0, 0, 0.05, 0.4]):
        ranks = {team: chance.randint(1, size // 2 + 1) for team in teams}
        left = [team > 1 and chance.random() < leaving for team in teams]
        logs.append(race([ranks[team] for team in teams], f"m{number}", team=teams, disconnected=left))
    history = laddermill.rate(pd.concat(logs), system="elo", overrides={"unfinished": unfinished}).history()
    assert list(history.columns[-4:]) == PLACES and history.performance.isna().all()
    for log in logs:
        rows = history[history.match_id == log.match_id[0]].set_index("player")
        seats = log.set_index("player").loc[rows.index]
        broken = set(seats.team[seats.disconnected])
        rated = dict(zip(seats.team, seats["rank"], strict=True))
        if unfinished == "forfeit":
            rated |= dict.fromkeys(broken, 10**6)
        elif broken and unfinished != "result":
            rated = {team: rated[team] for team in rated if team not in broken and unfinished != "void"}
        for row, team in zip(rows.itertuples(), seats.team, strict=True):
            others = rows[(seats.team != team) & (seats.team.isin(rated) | (team not in rated))]
            assert row.opponents == names_in_words(list(others.index))
            assert row.opponent_rating == pytest.approx(others.rating_before.mean(), abs=1e-9)
            assert not broken or row.leavers == names_in_words(list(seats.index[seats.disconnected]))
            if team in rated:
                ahead = sum(rank < rated[team] for rank in rated.values())
                assert (row.place, row.sides) == (ahead + 1, len(rated))
                assert row.expected_place == pytest.approx(len(rated) - (len(rated) - 1) * row.expected)
            else:
                assert pd.isna([row.place, row.sides, row.expected_place]).all()


def test_the_columns_of_places_belong_to_the_whole_ladder():
    log = pd.concat([race([1, 2], "duel"), race([2, 3, 1], day="2024-02-01")])
    ladder = laddermill.rate(log)
    assert ladder.history(until="2024-01-31")[["place", "sides"]].to_numpy().tolist() == [[1, 2], [2, 2]]
    assert list(ladder.history(since="2030-01-01").columns) == list(ladder.history().columns)
    assert not set(PLACES) & set(laddermill.rate(log[:2]).history().columns)


def test_segments_of_earlier_releases_are_searched_for_fields():
    view = laddermill.rate(race([2, 3, 1]))._view
    version = view.reader.version
    segments = tuple(structs.replace(segment, fields=None) for segment in version.segments)
    old = laddermill.Ladder(view.with_version(structs.replace(version, segments=segments)))
    assert list(old.history().place) == [2, 3, 1]


def test_one_match_by_place(cli, write):
    log = pd.concat([race([1, 2, 3], 6, pool="x"), race([3, 1, 2], 7, pool="x"), race([1, 2], 8, pool="y")])
    log.to_csv("log.csv", index=False)
    write("laddermill.toml", '[pools.all]\nincludes = ["x", "y"]\n')
    cli("run", "log.csv", "--out", "out")
    ladder = laddermill.load("out")
    rows, everything = ladder.history(match=7), ladder.history()
    assert list(rows.pool) == ["x"] * 3 + ["all"] * 3 and list(rows.player) == ["p1", "p2", "p0"] * 2
    expected = everything[(everything.match_id == "7") & (everything.pool == "all")].sort_values("place")
    assert_same(ladder.history(match="7", pool="all"), expected)
    assert list(ladder.history("p2", match=7).place) == [2, 2]
    assert ladder.history(match=7, pool="y").empty and ladder.history(match=7, since="2025-01-01").empty
    lines = cli("history", "out", "--match", "6", "--pool", "x").stdout.splitlines()
    assert lines[0] == "Match 6 in x, 2024-01-01: 3 sides rated"
    assert lines[1].split() == ["Place", "Player", "Expected", "Before", "After", "Change"]
    assert lines[3].split() == ["2nd", "p1", "2nd", "5000", "5000", "0"]
    assert "no row" in cli("history", "out", "--match", "6", "--pool", "y").stdout
    assert 'no match with the id "9"' in cli.error("history", "out", "--match", "9")


def test_the_terminal_speaks_of_places(cli):
    logs = race([1, 1, *range(3, 1002)], pool="open"), race([1, 2], "duel", pool="duels")
    pd.concat(logs).to_csv("log.csv", index=False)
    shown = cli("run", "log.csv", "--out", "out", "--system", "kalman", "--set", "leaderboard.min_games=0")
    duel_table, field_table = shown.stdout.split("\n\n")[:2]
    assert "Losses" in duel_table and "Losses" not in field_table
    assert re.search(r"Events  First places.*\n.* p0 .* 1 +1  2024", field_table)
    assert "Events" in cli("diff", "out", "2023-12-31", "2024-01-01", "--pool", "open").stdout
    logs[0].assign(match_id="again").to_csv("again.csv", index=False)
    assert "Events" in cli("update", "again.csv", "--out", "out", "--dry-run").stdout
    lines = cli("history", "out", "--pool", "open").stdout.splitlines()
    assert re.search(r"p0 came joint 1st of 1,001, expected 501st, performance \d,\d\d\d: ", lines[0])
    for place in ("3rd", "11th", "12th", "13th", "21st", "22nd", "111th", "1,001st"):
        assert f" came {place} of " in lines[int(place[:-2].replace(",", "")) - 1]
