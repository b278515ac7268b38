"""`health --teammates` and `--newcomers` against pandas on `history`, and on simulated games."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill

PLAYERS, STRONG = 600, [f"p{n}" for n in range(590, 600)]
BOOSTED = {(f"p{n}", f"p{n + 1}") for n in range(0, 10, 2)}


def game(seed, sides=2, size=3, draw=0.0, planted=False):
    """Each player has about 30 games. The last hundred join halfway through."""
    chance, rows = np.random.default_rng(seed), []
    skill, count = chance.normal(0, 1, PLAYERS), 30 * PLAYERS // (sides * size)
    if planted:
        skill[-len(STRONG) :], skill[1:10:2] = 4, 2.5
    for match in range(count):
        players = chance.choice(PLAYERS - 100 * (match < count // 2), sides * size, replace=False)
        if planted and match % 10 == 0 and players.min() >= 10:
            players[:2] = 2 * chance.integers(5) + np.arange(2)
        shown = skill[players] + chance.normal(0, 2, len(players))
        totals = shown.reshape(sides, size).sum(axis=1)
        ranks = (-totals).argsort().argsort() * (np.ptp(totals) > draw) + 1
        day = np.datetime64("2024-01-01") + match * 300 // count
        for seat, player in enumerate(players):
            rows.append((match, day, f"p{player}", seat // size, ranks[seat // size], 20 + 2 * shown[seat]))
    return pd.DataFrame(rows, columns=["match_id", "date", "player", "team", "rank", "kills"])


def rate(log, system="kalman", stat=False, **more):
    columns = {"stat": "kills"} if stat else {}
    return laddermill.rate(log, config={"system": system, "log": {"columns": columns}, **more})


@pytest.fixture(scope="module")
def planted():
    return game(1, planted=True)


@pytest.mark.parametrize("shape", [{}, {"size": 1, "draw": 2.0}, {"sides": 12, "size": 1}])
def test_z_is_standard_normal_for_ordinary_newcomers(shape):
    log = game(2, **shape)
    for system in ("kalman", "elo"):
        for stat in (False, True):
            z = rate(log, system, stat).health(newcomers=True).z
            assert len(z) == PLAYERS and abs(z.mean()) < 0.15 and 0.85 < z.std() < 1.12
            assert 0.015 < (z.abs() > 2).mean() < 0.07


def test_strong_newcomers_are_found_and_better_with_a_stat(planted):
    plain, with_stat = (rate(planted, stat=stat).health(newcomers=True) for stat in (False, True))
    assert plain.player[:60].isin(STRONG).sum() >= 6 and with_stat.player[:20].isin(STRONG).sum() >= 9
    assert with_stat.z[with_stat.player.isin(STRONG)].mean() > plain.z[plain.player.isin(STRONG)].mean() + 0.5


def test_boosted_pairs_are_found(planted):
    table = rate(planted).health(teammates=True)
    assert {tuple(sorted(pair)) for pair in zip(table.player, table.teammate, strict=True)} == BOOSTED
    assert rate(game(1)).health(teammates=True).empty


def test_both_lists_against_pandas(planted, write):
    ratings = write("ratings.csv", "player,rating,games\np599,1500,3\np598,1600,0\n")
    ladder, days = rate(planted, ratings=ratings), {"since": "2024-03-01", "until": "2024-09-30"}
    rows = ladder.history(**days).query("event == 'rated'")
    old = {*ladder.history(until="2024-02-29").query("event == 'rated'").player, "p599"}
    first = rows[~rows.player.isin(old)].groupby("player").head(15).groupby("player")
    expected = first.agg(games=("score", "size"), score=("score", "mean"), expected=("expected", "mean"))
    table = ladder.health(newcomers=True, **days)
    assert list(table) == ["pool", "player", "games", "score", "expected", "z"] and "p598" in set(
        table.player
    )
    assert table.z.is_monotonic_decreasing
    assert set(table.z) < set(ladder.health(newcomers=True, until=days["until"]).z)
    assert table[:3].equals(ladder.health(newcomers=True, top=3, **days))
    pd.testing.assert_frame_equal(table.set_index("player").sort_index()[list(expected)], expected)

    mates = rows[["match_id", "side", "player"]].rename(columns={"player": "teammate"})
    both = rows.assign(surprise=rows.score - rows.expected).merge(mates).query("player != teammate")
    expected = both.groupby(["player", "teammate"]).surprise.agg(games="size", surprise="mean")
    expected.insert(1, "share", expected.games.div(rows.groupby("player").size(), level="player"))
    table = ladder.health(teammates=True, **days)
    assert table.share.is_monotonic_decreasing
    assert table[:3].equals(ladder.health(teammates=True, top=3, **days))
    found = table.drop(columns="pool").set_index(["player", "teammate"]).sort_index()
    pd.testing.assert_frame_equal(found, expected.query("games >= 10"))


@pytest.mark.parametrize(("size", "pairs"), [(2, 120), (60, 0)])
def test_a_large_field_has_teammates_but_a_large_side_has_none(size, pairs):
    rows = [
        (match, "2024-01-01", f"p{n}", n // size, n // size + 1) for match in range(10) for n in range(120)
    ]
    log = pd.DataFrame(rows, columns=["match_id", "date", "player", "team", "rank"])
    assert len(rate(log).health(teammates=True)) == pairs


def test_the_terminal_and_the_plots_name_players_and_claim_no_proof(cli, write, planted):
    planted.to_csv("log.csv", index=False)
    write("names.csv", "player,name\n" + "".join(f"p{n},Name {n}\n" for n in range(PLAYERS)))
    cli("run", "log.csv", "--out", "L", "--system", "elo", "--set", "names=names.csv")
    for option in ("--teammates", "--newcomers"):
        printed = cli("health", "L", option, "--plot", "plot.svg").stdout
        for text in (printed, Path("plot.svg").read_text(encoding="utf-8")):
            assert "Name " in text and "for a moderator to review, and no proof" in text
        assert "no --every" in cli.error("health", "L", option, "--every", "week", status=2)
        assert "one at a time" in cli.error("health", "L", option, "--pairs", status=2)
        assert "in these days" in cli("health", "L", option, "--from", "2024-10-26", "--top", 1).stdout
