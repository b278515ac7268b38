"""A pool with `includes` equals a ladder of those matches without pools, and changes no other pool."""

import json
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from support import SYSTEMS, assert_same, assert_same_ladder, long_frame, random_matches, working_with

ALL = "--set", "pools.overall.includes=*"
STEPS = {"decay": {"enabled": True}, "seasons": {"yearly": "06-01", "carry": 0.7}, "banned": ["NA"]}
CASES = {
    **{system: {"system": system} for system in SYSTEMS if system != "kalman"},
    "bombs": {"bombs": {"enabled": True}},
    "periods": {"system": "glicko2", "rating": {"period": "month"}, "unfinished": "forfeit"},
}
HEADER = "played_at,pool,player_a,player_b,result\n"
LOG = HEADER + "2024-01-05,grass,Ann,Bob,1\n2024-02-05,clay,Cy,Bob,1\n2024-03-05,clay,Cy,Ann,0\n"


def rows_in(table, pool):
    return comparable(table[table.pool == pool].drop(columns="pool"))


def comparable(table):
    """A column of counts with a null in any pool's rows is one of floats."""
    return table.astype(object).where(table.notna())


def games(pool="overall"):
    rows = laddermill.load("out").leaderboard(pool=pool, min_games=0)
    return dict(zip(rows.player, rows.games, strict=True))


@pytest.mark.parametrize("case", CASES)
def test_it_equals_a_ladder_without_pools_and_can_be_added_over_closed_days(cli, write, case):
    log = long_frame(random_matches(3, 90, pools=("a/x", "a/y", "b")))
    config = STEPS | CASES[case] | {"ratings": str(write("r.csv", "player,rating\nAnn,40\n"))}
    plain = laddermill.rate(log, config=config)
    laddermill.run(log, "out", config=config, overrides={"closed": "2024-09-30"})
    added = {"pools.overall.includes": "*", "pools.a.includes": "a/*"}
    laddermill.update(out="out", overrides=added)
    cli("verify", "out")
    laddermill.run(log, "again", config=config, overrides=added)
    assert_same_ladder("out", "again")

    ladder = laddermill.load("out")
    questions = [
        lambda each: each.leaderboard(plain.as_of, min_games=0),
        lambda each: each.history(),
        lambda each: each.diff("2024-04-01", "2024-12-01"),
        lambda each: each.leaderboard(plain.as_of, peak=True, min_games=0),
        lambda each: each.leaderboard(plain.as_of, season="2024", min_games=1),
        lambda each: each.predict("Ann", "Bob", plain.as_of),
        lambda each: each.health(pairs=True),
    ]
    alone = {
        pool: laddermill.rate(own.drop(columns="pool"), config=config)
        for pool, own in (("overall", log), ("a", log[log.pool != "b"]))
    }
    for ask in questions:
        found = ask(ladder)
        for pool, own in alone.items():
            assert_same(rows_in(found, pool), rows_in(ask(own), "default"))
        assert_same(comparable(found[~found.pool.isin(list(alone))]), comparable(ask(plain)))


def test_a_match_counts_once(cli, write):
    summary = cli.json("run", write("log.csv", LOG), "--out", "out", *ALL)
    info = cli.json("info", "out")
    assert (summary["matches"], summary["added"], summary["players"]) == (3, 3, 3)
    assert (info["matches"], info["players"], info["pools"]) == (3, 3, 3)
    assert "3 matches and 3 players" in cli("check", "log.csv", *ALL).stdout
    cli("export", "out", "--to", "again.csv")
    assert set(pd.read_csv("again.csv").pool) == {"grass", "clay"}
    cli("run", "again.csv", "--out", "again", *ALL)
    assert_same_ladder("again", "out")


def test_run_prints_the_including_pool_first(cli, write):
    rows = "".join(f"2024-01-05,{pool},Ann,Bob,1\n" for pool in "abcde")
    said = cli(
        "run", write("log.csv", HEADER + rows), "--out", "out", *ALL, "--set", "leaderboard.min_games=0"
    )
    assert said.stdout.startswith("Top 2 of 2 in overall") and "shows the other pool." in said.stdout


@pytest.mark.parametrize(
    ("name", "content", "options", "words"),
    [
        ("log.csv", LOG.replace("grass", "overall"), (), 'log.csv, line 2, column "pool": "overall" puts'),
        (
            "log.csv",
            "match_id,played_at,pool,player,rank\n1,2024-01-05,overall,Ann,1\n1,2024-01-05,overall,Bob,2\n",
            (),
            'line 3, column "pool": "overall" puts',
        ),
        (
            "log.csv",
            LOG.replace("grass", ""),
            ("--set", "log.pool=overall"),
            'line 2, column "pool": "" puts',
        ),
        (
            "log.csv",
            "date,winner,loser\n2024-01-05,A,B\n",
            ("--set", "log.pool=overall"),
            "line 2: By log.pool",
        ),
        ("pool=overall/a.csv", "date,winner,loser\n2024-01-05,A,B\n", (), 'line 2, column "pool": "overall"'),
    ],
)
def test_a_row_in_it_is_bad(cli, write, name, content, options, words):
    write(f"logs/{name}", content)
    said = cli.error("run", "logs", "--out", "out", *ALL, *options)
    assert words in said and "which has includes" in said and "was played in" in said


def test_such_a_row_can_be_skipped_and_a_fixture_may_be_in_it(cli, write):
    write("log.csv", LOG + "2024-03-06,overall,Dee,Ann,1\n")
    assert cli.json("run", "log.csv", "--out", "out", *ALL, "--set", "log.on_bad_rows=skip")["rejected"] == 1
    assert games() == {"Ann": 2, "Bob": 2, "Cy": 2}
    ladder = laddermill.load("out")
    found = ladder.predict_fixtures(write("next.csv", "pool,player_a,player_b\noverall,Ann,Bob\n"))
    assert found.expected[0] == pytest.approx(ladder.predict("Ann", "Bob", pool="overall").expected[0])


def test_a_pool_with_stored_matches_cannot_include(cli, write):
    cli("run", write("log.csv", LOG), "--out", "out")
    said = cli.error("update", "--out", "out", "--set", "pools.clay.includes=grass", status=2)
    assert '"clay" has matches of its own' in said
    cli("verify", "out")


def test_includes_that_fit_nothing_stop_only_if_they_look_misspelled(cli, write):
    write("log.csv", LOG)
    said = cli.error("run", "log.csv", "--out", "out", "--set", "pools.overall.includes=gras")
    assert '"overall" includes "gras", which would leave out the pool "grass"' in said
    # Nor is the pool's own name a slip for clay.
    cli("run", "log.csv", "--out", "out", "--set", "pools.clays.includes=carpet")
    write("next.csv", HEADER + "2024-04-01,Carpet,Ann,Bob,1\n")
    assert 'leave out the pool "Carpet"' in cli.error("update", "next.csv", "--out", "out")


def test_includes_can_be_amended(cli, write):
    config = write("own.toml", '[pools.overall]\nincludes = "grass"\n')
    cli("run", write("log.csv", LOG), "--out", "out", "--config", config)
    assert games() == {"Ann": 1, "Bob": 1}
    cli("update", "--out", "out", "--set", "pools.overall.includes+=clay")
    assert games() == {"Ann": 2, "Bob": 2, "Cy": 2}
    cli("update", "--out", "out", "--set", "pools.overall.includes-=grass")
    assert games() == {"Ann": 1, "Bob": 1, "Cy": 2}
    cli("verify", "out")


def test_a_handicap_that_its_system_ignores_is_refused(cli, write):
    write("log.csv", HEADER.replace("\n", ",handicap\n") + "2024-01-05,go,Ann,Bob,1,2\n")
    own = "--out", "out", "--system", "trueskill", "--set", "pools.go.system=glicko"
    own += "--set", "log.columns.handicap=handicap"
    assert 'handicaps of the pool "overall"' in cli.error("run", "log.csv", *own, *ALL, status=2)
    cli("run", "log.csv", *own)
    assert 'handicaps of the pool "overall"' in cli.error("update", "--out", "out", *ALL, status=2)


@pytest.mark.parametrize("system", ["elo", "kalman"])
def test_aliases_names_bans_hiding_and_forgetting_reach_it(cli, write, system):
    write("log.csv", LOG + "2024-03-06,grass,Annie,Cy,1\n2024-03-07,grass,Dee,Cy,1\n")
    config = {
        "system": system,
        "aliases": str(write("aliases.csv", "alias,player\nAnnie,Ann\n")),
        "names": str(write("names.csv", "player,name\nBob,The Builder\n")),
        "banned": ["Dee"],
        "pools": {"overall": {"includes": "*"}, "clay": {"leaderboard": {"hidden": ["The Builder"]}}},
    }
    with working_with():
        laddermill.run("log.csv", "out", config=config)
    assert games() == {"Ann": 3, "Cy": 3} and "Bob" in games("grass")
    before = laddermill.load("out").leaderboard(min_games=0)
    laddermill.forget("out", "Cy")
    assert "Cy" not in games() and "Cy" not in json.dumps(laddermill.info("out"), default=str)
    assert_same(
        *(each[["pool", "rating"]] for each in (laddermill.load("out").leaderboard(min_games=0), before))
    )
    cli("verify", "out")


@pytest.mark.parametrize(
    "setting", ["clay.leaderboard.hidden=", "clay.leaderboard.hidden-=Bob", "overall.includes-=clay"]
)
def test_hiding_ends_with_that_in_the_included_pool(cli, write, setting):
    own = '[pools.overall]\nincludes = ["grass", "clay"]\n[pools.clay.leaderboard]\nhidden = ["Bob"]\n'
    cli("run", write("log.csv", LOG), "--out", "out", "--config", write("own.toml", own))
    assert "Bob" not in games()
    cli("update", "--out", "out", "--set", f"pools.{setting}")
    assert "Bob" in games()


def test_dropping_it_stops_unless_that_is_asked_for(cli, write):
    own = write("own.toml", '[pools.overall]\nincludes = "*"\n[pools.clay.leaderboard]\nhidden = ["Bob"]\n')
    cli("run", write("log.csv", LOG), "--out", "out", "--config", own)
    own.write_text('[pools.clay.leaderboard]\nhidden = ["Bob"]\n')
    assert "drop: pools.overall.includes" in cli.error("update", "--out", "out", "--config", own)
    cli("update", "--out", "out", "--config", own, "--set", "pools.overall.includes=")
    cli("run", "log.csv", "--out", "again", "--config", own)
    assert_same_ladder("out", "again")


def test_a_slip_in_a_name_is_told_once(cli, write):
    write("log.csv", LOG + "2024-03-06,clay,ann,Cy,1\n")
    plain = cli.error("run", "log.csv", "--out", "out")
    assert cli.error("run", "log.csv", "--out", "out", *ALL) == plain
    assert not Path("out/leaderboard.parquet").exists()


def test_history_tells_of_bombs_only_in_the_linked_pool_that_counts_them(cli, write):
    write("log.csv", "date,pool,winner,loser,disconnected\n2024-01-05,duel,Ann,Bob,Bob\n")
    settings = (*ALL, "--set", "bombs.enabled=true")
    cli("run", "log.csv", "--out", "out", "--system", "kalman", *settings)
    assert "Bombs now 10" in cli("history", "out", "Bob", "--pool", "duel").stdout
    assert "Bombs now" not in cli("history", "out", "Bob", "--pool", "overall").stdout
