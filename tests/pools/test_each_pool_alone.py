"""A pool equals a ladder of its matches alone with its settings."""

import datetime as dt
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import tomlkit

import laddermill
from support import assert_same, assert_same_ladder, long_frame, random_matches, working_with

DAY = dt.date(2026, 7, 1)
SHARED = {"seasons": {"yearly": "06-01", "carry": 0.7}, "decay": {"enabled": True}, "banned": ["NA"]}
SLOWER = {"from": "2024-09-01", "decay": {"factor": 0.95}}
STRICTER = {"from": "2024-05-10", "rating": {"k": 50, "initial": 1400}, "unfinished": "void"}
OWN = {
    "pool/eu": {},
    "chess/eu": {"rating": {"scale": 3000}, "leaderboard": {"min_games": 4}, "decay": {"factor": 0.5}},
    "ron/eu": {"system": "ron-elo", "bombs": {"enabled": True}, "leaderboard": {"hidden": ["Zoë"]}},
    "go/eu": {"system": "glicko2", "rating": {"period": "month"}, "unfinished": "forfeit"},
    "darts/eu": {"system": "elo"},
}
MIXED = SHARED | {
    "log": {"columns": {"pool": ["game", "region"]}},
    "pools": {pool.replace("eu", "*"): own for pool, own in OWN.items() if own},
    "changes": [SLOWER, STRICTER | {"pool": "darts/eu"}],
}
# Written out, so that nothing here depends on how tables are laid over each other.
ALONE = {pool: SHARED | own | {"changes": [SLOWER]} for pool, own in OWN.items()}
ALONE["chess/eu"] |= {"decay": {"enabled": True, "factor": 0.5}, "changes": []}
ALONE["darts/eu"] |= {"changes": [SLOWER, STRICTER]}


def portal_log(seed):
    log = long_frame(random_matches(seed, 150, pools=list(OWN)))
    return log.assign(game=log.pool.str.removesuffix("/eu"), region="eu")


def ratings_file(pools):
    rows = "".join(
        f"Ann,{pool},1800,2024-03-01\nBob,{pool},1300,\nZoë,{pool},,2024-08-01\n" for pool in pools
    )
    path = Path(f"ratings of {len(pools)}.csv")
    path.write_text(f"player,pool,rating,at\n{rows}", encoding="utf-8")
    return {"ratings": str(path)}


def alone(log, pool):
    return laddermill.rate(log[log.pool == pool], config=ALONE[pool] | ratings_file([pool]))


def assert_same_rows(found, pool, expected):
    found = found[found.pool == pool]
    assert len(expected)
    # A column of counts with a null in any pool's rows is one of floats.
    assert_same(found.astype(object).where(found.notna()), expected.astype(object).where(expected.notna()))


@pytest.fixture
def log(cli):
    """Its ladder is in `out`."""
    log = portal_log(1)
    log.drop(columns="pool").to_parquet("log.parquet")
    Path("portal.toml").write_text(tomlkit.dumps(MIXED | ratings_file(OWN)), encoding="utf-8")
    laddermill.run("log.parquet", "out", config="portal.toml", as_of=DAY)
    return log


@pytest.mark.parametrize("seed", range(3))
def test_through_updates_and_closed_days(cli, seed):
    log, config = portal_log(seed), MIXED | ratings_file(OWN)
    fed = log.drop(columns="pool")
    # The pool with rating periods comes late, and so do matches from before the ladder's day.
    night = (fed.match_id.str[1:].astype(int) // 50).mask(fed.game == "go", 1 + (fed.index > len(fed) / 2))
    night = night.groupby(fed.match_id).transform("first")
    with working_with():
        laddermill.run(fed[night == 0], "out", config=config)
        laddermill.update(fed[night == 1], "out")
        closed = fed.played_at[night == 2].min().date() - dt.timedelta(1)
        laddermill.update(out="out", overrides={"closed": str(closed)})
        laddermill.update(fed[night == 2], "out", as_of=DAY)
    cli("verify", "out")
    ladder = laddermill.load("out")
    for pool in OWN:
        own = alone(log, pool)
        for day in ("2024-10-15", DAY):
            assert_same_rows(ladder.leaderboard(day, min_games=0), pool, own.leaderboard(day, min_games=0))
        assert_same_rows(pd.read_parquet("out/leaderboard.parquet"), pool, own.leaderboard(DAY))


def test_every_question_has_the_answer_of_the_pool_alone(log):
    questions = [
        lambda ladder: ladder.history(until=DAY),
        lambda ladder: ladder.diff("2024-04-01", "2025-07-01"),
        lambda ladder: ladder.predict("Ann", "Bob", DAY),
        lambda ladder: ladder.leaderboard(DAY, peak=True),
        lambda ladder: ladder.leaderboard(DAY, season="2024", min_games=1),
        lambda ladder: ladder.hindsight(DAY),
    ]
    answers = [ask(laddermill.load("out")) for ask in questions]
    annotated = laddermill.annotate("log.parquet", config="portal.toml").assign(pool=log.pool)
    for pool in OWN:
        own = alone(log, pool)
        for ask, found in zip(questions[:-1], answers, strict=False):
            assert_same_rows(found, pool, ask(own))
        # Hindsight iterates until all pools have settled.
        found, expected = answers[-1].query("pool == @pool"), questions[-1](own)
        assert dict(zip(found.player, found.rating, strict=True)) == pytest.approx(
            dict(zip(expected.player, expected.rating, strict=True)), abs=0.5
        )
        expected = laddermill.annotate(log[log.pool == pool], config=ALONE[pool] | ratings_file([pool]))
        assert_same_rows(annotated[expected.columns], pool, expected)


def test_one_pools_settings_change_no_row_of_another(cli, log):
    before = laddermill.load("out").snapshots()
    cli("update", "--out", "out", "--as-of", DAY, "--set", "pools.darts/*.rating.k=8")
    cli("update", "--out", "out", "--as-of", DAY, "--set", 'pools."go/*".system=elo')
    after = laddermill.load("out").snapshots()
    for pool in OWN:
        was, now = (each[each.pool == pool].reset_index(drop=True) for each in (before, after))
        # The columns of another pool's rating periods are null here, and go with that setting.
        was, now = (each.dropna(axis="columns", how="all") for each in (was, now))
        assert was.equals(now) == (pool not in ("darts/eu", "go/eu"))
    cli("verify", "out")


def test_an_export_gives_the_same_ladder(cli, log):
    cli("export", "out", "--to", "again.csv")
    config = MIXED | ratings_file(OWN)
    laddermill.run("again.csv", "again", config=config, as_of=DAY)
    assert_same_ladder("again", "out")


def test_a_forgotten_player_stays_hidden_in_their_pool(cli, log):
    before = laddermill.load("out").leaderboard(min_games=0)
    laddermill.forget("out", "Zoë")
    assert "Zo" not in str(laddermill.info("out"))
    assert_same(
        *(each[["pool", "rating"]] for each in (laddermill.load("out").leaderboard(min_games=0), before))
    )


@pytest.mark.parametrize(("pool", "day"), [("chess/eu", "2024-10-01"), ("darts/eu", None)])
def test_a_pool_is_evaluated_and_tuned_as_if_alone(log, pool, day):
    own, config = log[log.pool == pool], ALONE[pool] | ratings_file([pool])
    systems, pattern = ["portal-glicko", "elo"], pool.replace("eu", "*")
    found = laddermill.evaluate(
        "log.parquet", systems=systems, config="portal.toml", pool=pool, test_from=day
    )
    pd.testing.assert_frame_equal(
        found, laddermill.evaluate(own, systems=systems, config=config, test_from=day)
    )

    laddermill.tune(own, to="alone.toml", config=config, trials=6, test_from=day)
    before = tomllib.loads(Path("portal.toml").read_text(encoding="utf-8"))
    laddermill.tune(
        "log.parquet", to="portal.toml", config="portal.toml", pool=pattern, trials=6, test_from=day
    )
    tuned, after = (tomllib.loads(Path(f).read_text(encoding="utf-8")) for f in ("alone.toml", "portal.toml"))
    before["pools"][pattern] |= {key: tuned[key] for key in ("system", "rating")}
    assert after == before
