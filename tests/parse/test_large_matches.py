"""The sides and places of a long log's large matches, against plain Python."""

import random

import pandas as pd
import pytest

import laddermill


@pytest.mark.parametrize("seed", range(4))
def test_teams_and_places_of_a_shuffled_field(cli, seed):
    chance = random.Random(seed)
    points = {team: chance.randrange(-20, 20) for team in range(60)}
    team_of = {f"p{number}": chance.randrange(60) for number in range(200)}
    rows = [(1, "2024-01-01", player, team, points[team]) for player, team in team_of.items()] * (
        1 + seed % 2
    )
    chance.shuffle(rows)
    log = pd.DataFrame(rows, columns=["match_id", "date", "player", "team", "team_score"])
    assert laddermill.run(log, "out", system="elo").duplicates == seed % 2

    cli("export", "out", "--to", "out.csv")
    found = pd.read_csv("out.csv")
    ranking = sorted({points[team] for team in team_of.values()}, reverse=True)
    assert dict(zip(found.player, found["rank"], strict=True)) == {
        player: 1 + ranking.index(points[team]) for player, team in team_of.items()
    }
    sides = {frozenset(side.player) for _, side in found.groupby("team")}
    assert sides == {frozenset(side.player) for _, side in log.groupby("team")}
