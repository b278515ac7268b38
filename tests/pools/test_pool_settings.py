"""Which setting holds for a pool, and what becomes of those that cannot."""

import pandas as pd
import pytest

import laddermill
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


def test_hiding_in_one_pool_keeps_those_hidden_in_all(cli, log):
    cli("run", log, "--out", "out", "--set", "leaderboard.hidden=Ann")
    assert "Ann" in cli.error("update", "--out", "out", "--set", "pools.darts.leaderboard.hidden=Bob")
    cli("update", "--out", "out", "--set", "pools.darts.leaderboard.hidden+=Bob")
    assert list(laddermill.load("out").leaderboard().pool) == ["chess/eu", "chess/us"]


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
