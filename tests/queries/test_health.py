"""`health` against pandas on `history` and the snapshots, and its words on ladders with planted faults."""

import random

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import SAMPLE, SAMPLE_SETTINGS

CAUSES = ["from_play", "from_decay", "from_carry", "from_penalties", "from_set"]


def team_log(folder):
    """Duels, teams and three sides in two pools, with leavers, a quiet month and a set rating."""
    chance, rows = random.Random(5), []
    for number in range(400):
        day = pd.Timestamp("2024-01-03") + pd.Timedelta(days=number // 3 + 45 * (number > 200))
        sides, size = chance.choice([(2, 1), (2, 2), (3, 1)])
        players = chance.sample(range(8 + number // 40), sides * size)
        ranks = [chance.random() - sum(players[side::sides]) / size for side in range(sides)]
        pool = chance.choice("ab")
        for seat, player in enumerate(players):
            has_left = player == 1 and chance.random() < 0.6
            rows.append((number, day, pool, f"p{player}", seat % sides, ranks[seat % sides], has_left))
    (folder / "ratings.csv").write_text("player,pool,change,at\np2,a,300,2024-03-05\n")
    log = pd.DataFrame(rows, columns=["match_id", "date", "pool", "player", "team", "rank", "disconnected"])
    log["rank"] = log.groupby("match_id")["rank"].rank(method="dense")
    return log, {"ratings": str(folder / "ratings.csv"), "rating": {"max_deviation": 400}}


@pytest.fixture(scope="module", params=["sample", "teams"])
def rated(request, tmp_path_factory):
    is_sample = request.param == "sample"
    log, config = (SAMPLE, SAMPLE_SETTINGS) if is_sample else team_log(tmp_path_factory.mktemp("health"))
    return laddermill.rate(log, config=config), log, config


def test_each_column_against_pandas(rated):
    ladder, log, config = rated
    table, history = ladder.health(), ladder.history()
    ends = sorted(set(table.as_of))
    zone = "Europe/London" if log is SAMPLE else "UTC"
    history["as_of"] = np.array(ends)[np.searchsorted(ends, history.played_at.dt.tz_convert(zone).dt.date)]
    assert ends[-1] == ladder.as_of and len(table) == len(ends) * history.pool.nunique()
    for pool, rows in table.groupby("pool"):
        own, before, previous = history[history.pool == pool], set(), "2000-01-01"
        for row in rows.itertuples():
            seats = own[(own.as_of == row.as_of) & (own.event != "set")]
            matches, active = seats.groupby("match_id"), set(seats.player)
            standings = ladder.leaderboard(row.as_of, pool=pool, min_games=0)
            ratings = standings.rating[standings.player.isin(active)]
            played = seats[seats.event == "rated"]
            of_two = played[played.groupby("match_id").side.transform("nunique") == 2]
            side_a = of_two[of_two.side == of_two.groupby("match_id").side.transform("min")]
            expected = {
                "matches": matches.ngroups,
                "active": len(active),
                "newcomers": len(active - set(own.player[own.as_of < row.as_of])),
                "returning": len(active & before) / len(before) if before else np.nan,
                "mean_rating": ratings.mean(),
                "spread": ratings.std(),
                **{f"p{n}": ratings.quantile(n / 100) for n in (10, 50, 90, 99)},
                **ladder.diff(previous, row.as_of, pool=pool)[CAUSES].sum(),
                "unrated_share": (matches.event.agg(lambda events: "rated" not in set(events))).mean(),
                "disconnect_share": matches.leavers.first().notna().mean(),
                "side_a_surprise": (side_a.score - side_a.expected).groupby(side_a.match_id).mean().mean(),
            }
            # Where only some sides are rated, history has their chances against each other alone.
            whole = seats[seats.leavers.isna()]
            highest = whole.groupby(["match_id", "side"]).expected.mean().groupby("match_id").max()
            lopsided, unknown = (highest > 0.9).sum(), matches.ngroups - len(highest)
            assert (
                not row.matches or lopsided <= round(row.lopsided_share * row.matches) <= lopsided + unknown
            )
            if row.matches and not unknown:
                assert row.favourite_expected == pytest.approx(highest.mean())
            assert {name: getattr(row, name) for name in expected} == pytest.approx(
                expected, abs=1e-6, nan_ok=True
            )
            before, previous = active, row.as_of

    last = table.iloc[-1]
    system = "ron-elo" if log is SAMPLE else "portal-glicko"
    scores = laddermill.evaluate(
        log, config=config, systems=system, pool=last.pool, test_from=last.as_of.replace(day=1)
    )
    assert last.log_loss == pytest.approx(scores.log_loss[0])
    assert table.lopsided_share.max() > 0


def test_a_span_or_a_pool_gives_the_same_rows(rated):
    ladder = rated[0]
    table = ladder.health()
    pool, ends = table.pool[0], sorted(set(table.as_of))
    part = ladder.health(pool=pool, since=ends[3].replace(day=9), until=ends[4])
    pd.testing.assert_frame_equal(part, table[3:5].reset_index(drop=True), atol=1e-6)
    with pytest.raises(laddermill.DataError, match="no days"):
        ladder.health(since="2030-01-01")


def test_pairs_against_pandas(rated):
    ladder = rated[0]
    rows = (
        ladder.history(since="2024-02-01")
        .query("event == 'rated'")
        .assign(opponent=lambda t: t.opponents.str.split(", "))
    )
    rows["points"] = (rows.rating_after - rows.rating_before) / rows.opponent.str.len()
    rows["all_games"] = rows.groupby(["pool", "player"]).player.transform("size")
    pairs = rows.explode("opponent").groupby(["pool", "player", "opponent"])
    expected = pd.DataFrame(
        {"games": pairs.size(), "share": pairs.size() / pairs.all_games.first(), "points": pairs.points.sum()}
    )
    table = ladder.health(pairs=True, since="2024-02-01")
    assert table.points.is_monotonic_decreasing
    found = table.set_index(["pool", "player", "opponent"]).sort_index()
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_index_type=False)
    top = ladder.health(pairs=True, since="2024-02-01", top=3)
    assert sorted(top.points) == pytest.approx(sorted(table.groupby("pool").head(3).points))


def simulated(seed, advantage=0, trades=0):
    chance = np.random.default_rng(seed)
    skill, count = chance.normal(0, 120, 200), 12_000
    a = chance.integers(0, 200, count)
    b = (a + chance.integers(1, 200, count)) % 200
    wins = chance.random(count) < 1 / (1 + 10 ** ((skill[b] - skill[a] - advantage) / 400))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(count) * 360 // count, "D")
    log = pd.DataFrame({"date": days, "player_a": a, "player_b": b, "result": 1 * wins})
    traded = log[:: count // 40][:trades].assign(player_a=900, player_b=901, result=np.arange(trades) % 2)
    return pd.concat([log, traded])


@pytest.fixture
def said(cli):
    def run(log, *settings, options=()):
        log.to_csv("log.csv", index=False)
        cli(
            "run",
            "log.csv",
            "--out",
            "L",
            "--system",
            "elo",
            "--force",
            *(f"--set={own}" for own in settings),
        )
        return cli("health", "L", *options).stdout

    return run


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_ladder_raises_nothing(said, cli, seed):
    assert said(simulated(seed)).endswith("Nothing stands out.\n")
    assert cli("health", "L", "--pairs").stdout.endswith("Nothing stands out.\n")


def test_planted_inflation(said):
    # A floor gives back what the weakest lose, and a ceiling keeps what the best would win.
    text = said(simulated(1), "rating.floor=1450", "rating.k=40")
    means = laddermill.load("L").health().mean_rating
    assert (
        f"Ratings inflate: the mean of the active players was {means[:4].mean():.0f} up to 2024-04-30" in text
    )
    assert "were added by play" in text and "advantage" not in text
    assert "Ratings deflate" in said(simulated(1), "rating.floor=", "rating.ceiling=1550")


def test_an_advantage_is_named_until_it_is_set(said):
    log = simulated(2, advantage=60)
    text = said(log)
    assert f"it got {log.result.mean():.1%}" in text and "rating.advantage is not set" in text
    assert "inflate" not in text and "Nothing stands out" in said(log, "rating.advantage=60")
    text = said(log, "changes=[{from = 2024-07-01, rating.advantage = 60}]")
    assert text.endswith("Nothing stands out.\n")
    first, second = np.where(log.result, [log.player_a, log.player_b], [log.player_b, log.player_a])
    assert "Nothing stands out" in said(log.assign(player_a=first, player_b=second, result=1))


def test_the_first_side_of_a_long_log_with_nobody_at_home(said):
    wide = simulated(2, advantage=100).rename_axis("match_id").reset_index()
    seats = [
        wide.assign(player=wide.player_a, team="blue", rank=2 - wide.result),
        wide.assign(player=wide.player_b, team="red", rank=1 + wide.result),
    ]
    log = pd.concat(seats).sort_values(["match_id", "team"])[["match_id", "date", "player", "team", "rank"]]
    text = said(log)
    assert f"it got {wide.result.mean():.1%}" in text and "12,000 matches with nobody at home" in text
    # Winners are listed first, and a third of the matches are drawn.
    log = log.sort_values(["match_id", "rank"]).drop(columns="team")
    assert "advantage" not in said(log.assign(rank=log["rank"].where(log.match_id % 3 > 0, 1)))


def test_inflation_in_a_club_of_three_is_put_down_to_play(cli):
    days = pd.date_range("2024-01-01", periods=360)
    log = pd.DataFrame({"date": days, "winner": list("abc") * 120, "loser": list("bca") * 120})
    laddermill.run(log, "L", config={"system": "kalman", "rating": {"growth": 500}})
    text = cli("health", "L").stdout
    assert "Ratings inflate" in text and "were added by play" in text


def test_penalties_that_outweigh_the_spread(cli, shared):
    cli("run", shared / "real/formula1/races.csv", "--set", "bombs.enabled=true", "--out", "L")
    rows = laddermill.load("L").history().query("event == 'penalty'")
    taken = (rows.rating_before - rows.rating_after).sum()
    assert f"Penalties weigh on the ratings: they took {taken:,.0f} points" in cli("health", "L").stdout


def test_rivals_in_every_race_are_no_pair(said):
    rows = [(race, "2024-01-01", f"d{n}", (n + race) % 12 + 1) for race in range(20) for n in range(12)]
    log = pd.DataFrame(rows, columns=["match_id", "date", "player", "rank"])
    assert said(log, options=["--pairs"]).endswith("Nothing stands out.\n")


def test_a_pair_that_trades_wins(said):
    close = said(simulated(3, trades=30), options=["--pairs"]).partition("against one opponent")[2]
    assert sorted(line.split()[:4] for line in close.splitlines()[2:]) == [
        ["900", "901", "30", "100%"],
        ["901", "900", "30", "100%"],
    ]
