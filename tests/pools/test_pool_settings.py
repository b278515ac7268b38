"""Which setting holds for a pool, and what becomes of those that cannot."""

from functools import reduce

import pandas as pd
import pytest

import laddermill
from laddermill.model.settings import overlay
from laddermill.replay import schedule
from support import duels

LOG = pd.concat(duels((40, "Ann", "Bob", 1)).assign(pool=pool) for pool in ("chess/eu", "chess/us", "darts"))


def k(value, **more):
    return {"rating": {"k": value}, **more}


def dated(day, value, **more):
    return k(value, **more) | {"from": f"2024-01-{day:02}"}


def gains(ladder):
    """Between newcomers, Elo's winner gains half of k."""
    return [2 * (rating - 1500) for rating in ladder.leaderboard().query("player == 'Ann'").rating]


@pytest.fixture
def log(cli):
    LOG.to_csv("log.csv", index=False)
    return "log.csv"


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"pools": {"chess/*": k(20)}, "changes": [dated(5, 30)]}, [20, 20, 30]),
        ({"pools": {"chess/*": k(20), "*/us": k(30)}}, [20, 30, 10]),
        ({"pools": {"chess/us": k(30), "chess/*": k(20)}}, [20, 20, 10]),
        ({"pools": {"chess/us": k(30)}, "changes": [dated(5, 40, pool="chess/*")]}, [40, 40, 10]),
        ({"changes": [dated(9, 20, pool="*/eu"), dated(5, 30, pool="chess/*"), dated(20, 40)]}, [20, 30, 40]),
        ({"changes": [dated(5, 20, pool="*/eu"), dated(5, 30, pool="chess/*")]}, [30, 30, 10]),
    ],
)
def test_precedence(cli, config, expected):
    laddermill.run(LOG, "out", config=k(10, system="elo") | config)
    assert gains(laddermill.load("out")) == expected


def test_the_order_of_the_tables_is_a_setting(cli, log):
    tables = [("chess/*", k(20)), ("*/us", k(30))]
    for order, expected in ((tables, [20, 30, 10]), (tables[::-1], [20, 20, 10])):
        laddermill.update(log, "out", config=k(10, system="elo", pools=dict(order)))
        assert gains(laddermill.load("out")) == expected
        cli("verify", "out")


def test_another_system_takes_nothing_that_is_on_the_ladders_scale():
    config = {
        "rating": {"scale": 3000},
        "leaderboard": {"tiers": {"Any": 0}},
        "pools": {"darts": {"system": "elo"}},
    }
    darts = laddermill.rate(LOG, config=config).leaderboard(pool="darts")
    assert list(darts.rating) == [1516, 1484] and darts.tier.isna().all()


@pytest.mark.parametrize("name", ["Darts", "dart", "chess", "ches/*", "chess/ue"])
def test_a_table_that_nearly_fits_is_a_stop(cli, log, name):
    command = ["run", log, "--out", "out", "--set", f"pools.{name}.decay.factor=0.5"]
    assert "--accept names" in cli.error(*command)
    cli(*command, "--accept", "names")
    cli("update", "--out", "out")


def test_a_table_may_wait_for_its_pool(cli, log):
    cli("run", log, "--out", "out", "--set", "pools.draughts/*.system=elo")


def test_dropping_a_pools_settings_is_a_stop_whose_advice_works(cli, log, write):
    laddermill.run(log, "out", config=k(10, system="elo", pools={"chess/*": k(20)}))
    plain = 'system = "elo"\nrating.k = 10\n'
    update = ["update", "--out", "out", "--config"]
    message = cli.error(*update, write("plain.toml", plain))
    lines = message[message.index("[pools") : message.index("To reset")]
    cli(*update, write("kept.toml", plain + lines))
    assert gains(laddermill.load("out")) == [20, 20, 10]
    cli(*update, "plain.toml", "--set", message.split("--set ")[1].split()[0].strip("'"))
    assert gains(laddermill.load("out")) == [10, 10, 10]


def test_a_pools_settings_cannot_change_closed_days_but_by_the_advice(cli, log, write):
    base = 'system = "elo"\nclosed = "2024-02-10"\n'
    cli("run", log, "--out", "out", "--config", write("base.toml", base))
    message = cli.error("update", "--out", "out", "--set", "pools.chess/*.rating.k=20", status=2)
    lines = message[message.index("[[changes]]") :].split("\n\n")[0]
    assert "chess/*" in lines
    cli("update", "--out", "out", "--config", write("dated.toml", base + lines))
    laddermill.update(LOG.assign(played_at="2024-03-01", player_a="Cy", player_b="Dee"), "out")
    assert list(laddermill.load("out").leaderboard().query("player == 'Cy'").rating) == [1510, 1510, 1516]


@pytest.mark.parametrize(
    ("setting", "left"),
    [
        ("pools.darts.leaderboard.hidden=Bob", ["chess/eu", "chess/us"]),
        ("pools.darts.leaderboard.hidden+=Bob", ["chess/eu", "chess/us"]),
        ("pools.chess/*.leaderboard.hidden=Bob", ["darts"]),
        ("pools.darts.leaderboard.hidden=[]", ["chess/eu", "chess/us", "darts"]),
        ('changes=[{from="2024-01-02", pool="*/us", leaderboard.hidden=["Bob"]}]', ["chess/eu", "darts"]),
        ('changes=[{from="2024-01-02", leaderboard.hidden=["Bob"]}]', []),
    ],
)
def test_hidden_lists_add_up(cli, log, setting, left):
    cli("run", log, "--out", "out", "--set", "leaderboard.hidden=Ann", "--set", setting)
    board = pd.read_parquet("out/leaderboard.parquet")
    assert list(zip(board.pool, board.player, strict=True)) == [(pool, "Bob") for pool in left]


def test_a_player_is_unhidden_in_every_list(cli, log):
    cli("run", log, "--out", "out", "--set", "leaderboard.hidden=Ann")
    cli("update", "--out", "out", "--set", "pools.darts.leaderboard.hidden+=Ann")
    cli("update", "--out", "out", "--set", "leaderboard.hidden-=Ann")
    assert len(pd.read_parquet("out/leaderboard.parquet")) == 6


ON_3000 = {
    "rating": {"scale": 3000},
    "leaderboard": {"tiers": {"Pawn": 0, "Queen": 1700}},
    "seasons": {"yearly": "03-01", "carry": 0, "toward": 1000},
    "bombs": {"opponent_rating": 900},
}


@pytest.mark.parametrize("table", ["darts", "d*"])
def test_a_pool_on_another_scale_inherits_no_rating(write, table):
    start = write("r.csv", "player,rating\nAnn,1800\n")
    config = ON_3000 | {"ratings": start, "pools": {table: {"rating": {"scale": 10000}}}}
    ladder = laddermill.rate(LOG, config=config, as_of="2024-03-01")
    assert list(ladder.history("Ann").groupby("pool").rating_before.first()) == [1800, 1800, 5000]
    board = ladder.leaderboard().query("player == 'Ann'").fillna({"tier": ""})
    assert (list(board.rating), list(board.tier)) == ([1000, 1000, 5000], ["Pawn", "Pawn", ""])


def test_a_pool_on_another_scale_has_the_default_penalty():
    log = LOG[LOG.pool == "darts"].assign(disconnected="Bob")
    bombs = {"threshold": 0, "per_disconnect": 50}
    log = pd.concat([log, log.assign(played_at=log.played_at + pd.Timedelta(days=1))])
    config = {"rating": {"scale": 3000}, "bombs": bombs | {"opponent_rating": 2900}}
    own = laddermill.rate(log, config=config | {"pools": {"darts": {"rating": {"scale": 10000}}}})
    assert list(own.leaderboard().rating) == list(
        laddermill.rate(log, config={"bombs": bombs}).leaderboard().rating
    )


def test_a_pool_that_names_the_same_scale_inherits():
    config = {"leaderboard": {"tiers": {"Any": 0}}, "pools": {"darts": {"rating": {"scale": 10000}}}}
    assert set(laddermill.rate(LOG, config=config).leaderboard().tier) == {"Any"}


@pytest.mark.parametrize(
    "text",
    [
        "pools = 3",
        "pools = [1]",
        "pools.darts = 3",
        "pools.darts.system = 3",
        "pools.darts.system = [1]",
        'pools."d*" = { system = "nothing", rating.k = 3 }',
        "pools.darts.rating = 3",
        "pools.darts.seasons = 3",
        "pools.darts.leaderboard = 3",
        'pools.darts.banned = ["Ann"]',
        "pools.darts.pools.x.decay.factor = 0.5",
        "changes = 3",
        "changes = [3]",
        'changes = [{ from = "2024-01-01", pool = ["darts"], decay.factor = 0.5 }]',
        'changes = [{ from = "2024-01-01", pool = true, decay.factor = 0.5 }]',
        'changes = [{ from = "2024-01-01", pool = "", decay.factor = 0.5 }]',
        'changes = [{ from = "2024-01-01", pool = "darts", banned = ["Ann"] }]',
        "leaderboard.tiers = 3",
        'leaderboard.tiers = { Gold = "high" }',
        "leaderboard.tiers = { Gold = nan }",
        "leaderboard.tiers = { Gold = 1, Silver = 1 }",
        'leaderboard.columns = ["tier"]',
        "leaderboard.movement_days = 0",
    ],
)
def test_bad_settings_are_refused_in_words(cli, log, write, text):
    config = ["--config", write("bad.toml", text)]
    cli.error("run", log, "--out", "out", *config, status=2)
    cli.error(
        "run", log, "--out", "out", *config, "--set", "pools.chess/eu.leaderboard.hidden+=Ann", status=2
    )
    cli.error("tune", log, "--to", "t.toml", *config, "--pool", "chess/eu", "--system", "elo", status=2)


def test_an_older_ladder_whose_pool_unhid_a_player_is_replayed(cli, log, monkeypatch):
    config = {"leaderboard": {"hidden": ["Ann"]}, "pools": {"darts": {"leaderboard": {"hidden": ["Bob"]}}}}

    def ranked_in_snapshot():
        return set(pd.read_parquet("L/snapshots/2024-02-29.parquet").dropna(subset="rank").player)

    # Earlier releases let a pool's list replace that for all pools, and noted no revision for it.
    with monkeypatch.context() as earlier:
        earlier.setattr(
            schedule, "settings_at", lambda layers, _: reduce(overlay, (own.given for own in layers))
        )
        earlier.setattr(schedule.Schedule, "_inherits_otherwise", lambda *_: False)
        laddermill.run(log, "L", config=config, as_of="2024-03-05")
    assert ranked_in_snapshot() == {"Ann", "Bob"}
    assert "which hidden players" in cli("update", "--out", "L", "--as-of", "2024-03-05").stderr
    assert ranked_in_snapshot() == {"Bob"}
    assert cli.json("update", "--out", "L", "--as-of", "2024-03-05")["replayed"] == 0
