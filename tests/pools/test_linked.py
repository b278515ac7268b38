"""Pools that `kalman` links, in every command."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import assert_same, assert_same_ladder, long_frame, random_matches, working_with

CAUSES = ["from_play", "from_decay", "from_carry", "from_penalties", "from_set", "from_other_pools"]
RATINGS = """player,pool,rating,at
Ann,,1800,2024-03-01
Bob,a,1300,2024-05-01
Zoë,a/x,1700,2024-08-01
007,,1400,
"""
LOG = "played_at,pool,player_a,player_b,result\n2024-01-05,grass,Ann,Bob,1\n2024-02-05,clay,Ann,Bob,1\n"
LINK = "--system", "kalman", "--set", "pools.overall.includes=*"


def linked_log(seed):
    log = long_frame(random_matches(seed, 120, pools=("a/x", "a/y", "b/x", "b/y", "c")))
    # This player keeps to one pool.
    log.loc[(log.player == "=1+1") & (log.pool != "a/x"), "player"] = "Other"
    return log.assign(kills=np.random.default_rng(seed).integers(0, 20, len(log)))


def settings(links=("a", "b")):
    # With several links, a dated row has to name its pool.
    rows = RATINGS if len(links) == 1 else RATINGS.replace("Ann,", "Ann,b")
    Path("ratings.csv").write_text(rows, encoding="utf-8")
    return {
        "system": "kalman",
        "ratings": "ratings.csv",
        "log": {"columns": {"stat": "kills"}},
        "rating": {"form_deviation": 60, "rust": 30, "steady": True, "stat_points": 50},
        "decay": {"enabled": True},
        "seasons": {"yearly": "06-01", "carry": 0.7},
        "pools": {name: {"includes": f"{name}/*"} for name in links},
        "changes": [
            {"from": "2024-07-01", "rating": {"form_days": 20}},
            {"from": "2024-10-01", "pool": "a/y", "rating": {"pool_deviation": 40}, "unfinished": "forfeit"},
        ],
    }


@pytest.fixture
def ladder(cli):
    laddermill.run(linked_log(1), "out", config=settings(["a"]))
    return laddermill.load("out")


def nights_of(log):
    """Three nights. The last corrects an early match, and brings one from long ago."""
    number = log.match_id.str[1:].astype(int)
    first = log[(number < 60) & (number != 30)]
    wrong = first.assign(kills=first.kills.mask(first.match_id == "m20", 3))
    return wrong, log[number.between(60, 100)], log[(number > 100) | number.isin([20, 30])]


@pytest.mark.parametrize(("seed", "links"), [(0, "a"), (1, "ab"), (2, "ab")])
def test_updates_and_corrections_equal_a_rebuild(cli, seed, links):
    log, config = linked_log(seed), settings(links)
    # Rows of one time would be ordered by their arrival.
    log["played_at"] += pd.to_timedelta(log.match_id.str[1:].astype(int), "s")
    laddermill.run(log, "expected", config=config)
    first, *later = nights_of(log)
    with working_with(threads=4):
        laddermill.run(first, "out", config=config)
        for night in later:
            laddermill.update(night, "out")
    assert_same_ladder("out", "expected")
    cli("verify", "out")


@pytest.mark.slow
def test_a_cluster_gives_the_same_ladder(cli):
    distributed = pytest.importorskip("distributed")
    log, config = linked_log(1), settings()
    laddermill.run(log, "expected", config=config)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster,
        working_with(),
    ):
        laddermill.run(log, "out", config=config, scheduler=cluster.scheduler_address)
    assert_same_ladder("out", "expected")


def test_the_causes_add_up(ladder):
    history = ladder.history().query("event != 'void'")
    last = history.groupby(["pool", "player"]).rating_after.shift()
    between = history.other_pools_change + history.decay_change + history.carry_change
    assert (last + between - history.rating_before).abs().max() < 1e-8
    assert history.other_pools_change.abs().max() > 10

    diff = ladder.diff("2024-03-31", "2024-12-31")
    known = diff[diff.status != "new"]
    assert (known[CAUSES].sum(axis=1) - known.rating_change).abs().max() < 1e-8
    assert diff.columns[-1] == "from_other_pools"
    alone = diff[(diff.player == "=1+1") | ~diff.pool.isin(["a/x", "a/y"])].query("pool != 'a'")
    assert "=1+1" in set(alone.player) and alone.from_other_pools.abs().max() < 1e-8

    health = ladder.health(since="2024-04-01", until="2024-12-31")
    pd.testing.assert_frame_equal(*(rows.groupby("pool")[CAUSES].sum() for rows in (health, diff)), atol=1e-7)


@pytest.mark.parametrize("pool", ["a", "a/x"])
def test_the_sentences_of_a_history_form_a_chain(cli, ladder, pool):
    said = cli("history", "out", "Ann", "--pool", pool).stdout
    moves = re.findall(r"(\d+) -> (\d+) \(", said)
    assert [before for before, _ in moves[1:]] == [after for _, after in moves[:-1]]
    assert f"stands at {moves[-1][1]}." in said and "fading form" in said
    assert not re.search(r"(decay|pools|season): (\d+) -> \2 ", said)
    assert pool == "a" or "results in other pools" in said


def test_diff_and_health_show_the_other_pools(cli, ladder):
    said = cli("diff", "out", "2024-03-31", "2024-12-31", "--pool", "a/x", "--plot", "diff.svg").stdout
    assert "Other pools" in said
    assert ", other pools " in cli("health", "out", "--pool", "a/x", "--plot", "health.svg").stdout
    assert all("other pools" in Path(name).read_text(encoding="utf-8") for name in ("diff.svg", "health.svg"))


def test_it_agrees_with_its_own_history(cli, ladder):
    rows = ladder.history().query("event != 'set'").rename(columns={"rating_after": "rating"})
    rows = rows[["match_id", "pool", "player", "rating"]]
    rows.to_csv("history.csv", index=False)
    assert "agree after every match" in cli("diff", "out", "history.csv").stdout
    wrong = rows[rows.pool == "a"].index[40]
    rows.assign(rating=rows.rating + (rows.index == wrong)).to_csv("history.csv", index=False)
    said = cli("diff", "out", "history.csv").stdout
    assert f"at match {rows.match_id[wrong]}." in said and "played in a on" in said
    assert set(laddermill.diff("out", ladder).status) == {"same"}


def test_a_match_is_predicted_once_in_its_own_pool(ladder):
    log, config = linked_log(1), settings(["a"])
    annotated = laddermill.annotate(log, config=config)
    assert len(annotated) == len(log)
    both = annotated.merge(ladder.history(), on=["match_id", "pool", "player"]).query("event == 'rated'")
    assert (both.rating_before_x - both.rating_before_y).abs().max() < 1e-9
    options = {"systems": ["kalman", "elo"], "test_from": "2024-06-01"}
    unlinked = config | {"pools": {}, "changes": config["changes"][1:], "ratings": None}
    counts = (laddermill.evaluate(log, config=each, **options).matches for each in (config, unlinked))
    assert list(next(counts)) == list(next(counts))


def test_questions_to_the_including_pool(ladder):
    played = linked_log(1).query("pool in ('a/x', 'a/y')")
    questions = [
        lambda **pool: ladder.leaderboard(peak=True, min_games=0, **pool),
        lambda **pool: ladder.leaderboard(season="2024", min_games=1, **pool),
        lambda **pool: ladder.health(pairs=True, **pool),
        lambda **pool: ladder.health(**pool),
        lambda **pool: ladder.history(**pool),
        lambda **pool: ladder.predict("Ann", "Bob", **pool),
    ]
    for ask in questions:
        for pool in ("a", "a/x"):
            found = ask(pool=pool)
            assert len(found)
            pd.testing.assert_frame_equal(
                found, ask().query("pool == @pool").reset_index(drop=True), check_dtype=False
            )
    assert ladder.health(pool="a").matches.sum() == played.match_id.nunique()
    finished = played[~played.match_id.isin(played.match_id[played.disconnected])]
    config = {"system": "kalman", "pools": {"a": {"includes": "*"}}}
    found = laddermill.rate(finished, config=config).hindsight(pool="a", min_games=0)
    expected = laddermill.rate(finished.assign(pool="a"), system="kalman").hindsight(min_games=0)
    assert_same(found.round(3), expected.round(3))


def test_a_link_over_closed_days_is_refused(cli, write):
    cli("run", write("log.csv", LOG), "--out", "out", "--system", "kalman", "--set", "closed=2024-02-05")
    assert "closed" in cli.error("update", "--out", "out", *LINK, status=2)
    cli("verify", "out")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("pools.clay.system=elo", "needs that system too"),
        ("pools.slow.includes=clay", "linked only once"),
        ("pools.clay.rating.form_days=9", '"rating.form_days" is the same in all pools'),
        ("pools.clay.decay.enabled=true", '"decay.enabled" is the same in all pools'),
        ("pools.top.includes=overall", "which has includes itself"),
        ("pools.a*.includes=clay", "cannot have a *"),
        ("pools.top.includes=[]", "includes cannot be"),
    ],
)
def test_refusals(cli, write, setting, words):
    assert words in cli.error("run", write("log.csv", LOG), "--out", "out", *LINK, "--set", setting, status=2)
