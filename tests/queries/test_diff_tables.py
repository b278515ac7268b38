"""A ladder against another program's table. That program is the plain Elo below."""

import datetime as dt
import random

import pandas as pd
import pytest
from scipy.stats import spearmanr

import laddermill
from laddermill.queries.diff import comparison

CONFIG = {"system": "elo"}
DAY = "2024-01-11"


def matches(players=30):
    chance = random.Random(1)
    days = (str(dt.date(2024, 1, 1) + dt.timedelta(n // 10)) for n in range(200))
    rows = [(n, day, *chance.sample(range(players), 2), chance.randint(0, 1)) for n, day in enumerate(days)]
    log = pd.DataFrame(rows, columns=["match_id", "played_at", "player_a", "player_b", "result"])
    return log.assign(player_a="p" + log.player_a.astype(str), player_b="p" + log.player_b.astype(str))


LOG = matches()
LOST = LOG[LOG.played_at != DAY]
WRONG = LOG.assign(result=LOG.result.where(LOG.match_id != 77, 1 - LOG.result))


def legacy(log, rounded=float):
    ratings, games, rows = {}, {}, []
    for number, _, a, b, result in log.itertuples(index=False):
        change = rounded(
            32 * (result - 1 / (1 + 10 ** ((ratings.get(b, 1500) - ratings.get(a, 1500)) / 400)))
        )
        for player, own in ((a, change), (b, -change)):
            ratings[player], games[player] = ratings.get(player, 1500) + own, games.get(player, 0) + 1
            rows.append((number, player, ratings[player], games[player]))
    return pd.DataFrame(rows, columns=["match_id", "player", "rating", "games"])


def final(table):
    return table.groupby("player").last().drop(columns="match_id").reset_index()


@pytest.fixture
def told(cli):
    def told(table, log=LOG, *options, status=0):
        laddermill.run(log, "out", config=CONFIG)
        table.to_csv("old.csv", index=False)
        return cli("diff", "old.csv", "out", *options, status=status).stdout

    return told


def test_a_faithful_table_is_the_same(told, cli):
    assert "agree after every match" in told(legacy(LOG), LOG, "--exit-code")
    table = final(legacy(LOG)).round(1).rename(columns={"player": "Name"})
    assert "30 same" in told(table, LOG, "--exit-code", "--tolerance", "0.05")
    assert {row["rank_from"] for row in cli.json("diff", "old.csv", "out")} == {None}
    cli("diff", "old.csv", "out", "--exit-code", status=1)


@pytest.mark.parametrize(
    ("table", "log", "words"),
    [
        (legacy(LOST), LOG, ["at match 100.", DAY, "The table lacks this match"]),
        (legacy(LOG), LOST, ["at match 100.", "the ladder does not", f"none on {DAY}"]),
        (legacy(LOG, round), LOG, ["rounding"]),
        (legacy(WRONG), LOG, ["at match 77.", "another result", LOG.player_a[77], "Expected"]),
        (final(legacy(LOST)), LOG, ["other games", f"On {DAY}", "and 0 others"]),
    ],
)
def test_the_text_leads_to_the_cause(told, table, log, words):
    text = told(table, log)
    assert all(word in text for word in words), text


@pytest.mark.parametrize(
    "arrange", [lambda t: t, lambda t: t[::-1], lambda t: t.sample(frac=1, random_state=1)]
)
def test_first_matches_in_any_order_of_rows(monkeypatch, arrange):
    monkeypatch.setattr(comparison, "_ROWS_AT_ONCE", 300)
    right, wrong = legacy(LOG), legacy(WRONG)
    firsts = wrong[(wrong.rating - right.rating).abs() > 1e-6].groupby("player").match_id.first().astype(str)
    for other in (laddermill.rate(LOG, config=CONFIG), right):
        diff = laddermill.diff(other, arrange(wrong)).set_index("player")
        assert diff.first_match.dropna().to_dict() == firsts.to_dict()
        assert diff.rating_to.to_dict() == final(wrong).set_index("player").rating.to_dict()


def test_a_table_that_starts_late_or_is_empty():
    ladder = laddermill.rate(LOG, config=CONFIG)
    assert laddermill.diff(legacy(LOG)[200:], ladder).first_match.isna().all()
    for empty in (legacy(LOG)[:0], final(legacy(LOG))[:0]):
        assert set(laddermill.diff(empty, ladder).status) == {"new"}


def test_names_and_pools(write):
    aliases = write("aliases.csv", "alias,player\nOld,p1\n")
    config = {**CONFIG, "aliases": str(aliases), "log": {"ignore_case": True}}
    ladder, table = laddermill.rate(LOG.assign(pool="go"), config=config), legacy(LOG)
    table["player"] = table.player.replace("p1", "old").str.upper()
    for side in (table, final(table)):
        assert set(laddermill.diff(side, ladder).status) == {"same"}
    both = pd.DataFrame({"player": ["Old", "p1"], "rating": [1, 2]})
    assert laddermill.diff(both, ladder).set_index("player").status[["Old", "p1"]].tolist() == [
        "gone",
        "changed",
    ]
    two = laddermill.rate(LOG.assign(pool=LOG.match_id % 2), config=CONFIG)
    with pytest.raises(laddermill.DataError, match="--pool"):
        laddermill.diff(both, two)
    assert set(laddermill.diff(both, two, pool="1").pool) == {"1"}


@pytest.mark.parametrize(
    ("rows", "words"),
    [("A,1\nA,2", "twice"), ("A,high", "line 2"), ("A,inf", "not a number"), (",1", "missing")],
)
def test_bad_tables(cli, write, rows, words):
    write("old.csv", f"player,rating\n{rows}\n")
    assert words in cli.error("diff", "old.csv", "old.csv")
    assert "Cannot read odl.csv" in cli.error("diff", "odl.csv", "old.csv", status=2)


def test_the_summary_and_the_order_by_places():
    chance = random.Random(2)
    a, b = (
        pd.Series({f"p{n}": n + chance.randint(0, 40) for n in own}) for own in (range(300), range(20, 310))
    )
    tables = [side.rename_axis("player").reset_index(name="rating") for side in (a, b)]
    (row,) = laddermill.diff(*tables, summary=True, tolerance=3).to_dict("records")
    change, places = (b - a).dropna(), [side.rank(method="min", ascending=False) for side in (a, b)]
    was, now = (set(own.sort_index().sort_values(kind="stable").index[:100]) for own in places)
    assert row == pytest.approx(
        {
            "pool": "default",
            "players": 310,
            "same": (change.abs() <= 3).sum(),
            "changed": (change.abs() > 3).sum(),
            "new": 10,
            "gone": 20,
            "mean_change": change.mean(),
            "largest_change": change.abs().max(),
            "rank_correlation": spearmanr(a[change.index], b[change.index]).statistic,
            "top_kept": len(was & now) / len(was),
        }
    )
    moved = (places[0] - places[1]).abs()[laddermill.diff(*tables, sort="rank").player]
    assert moved[:280].is_monotonic_decreasing


def test_a_dry_run_gives_the_summary(cli):
    laddermill.run(LOST, "out", config=CONFIG), laddermill.run(LOG, "whole", config=CONFIG)
    LOG[LOG.played_at == DAY].to_csv("late.csv", index=False)
    update = "update", "late.csv", "--out", "out", "--dry-run"
    assert cli.json(*update)["pools"] == cli.json("diff", "out", "whole", "--summary")
    assert cli("diff", "out", "whole", "--summary").stdout in cli(*update).stdout


def test_scales_with_no_change_get_no_block(cli):
    log, config = LOG.assign(pool=LOG.match_id % 2), {**CONFIG, "pools": {"0": {"system": "glicko"}}}
    laddermill.run(log, "a", config=config), laddermill.run(log[log.match_id != 1], "b", config=config)
    assert (
        cli("diff", "a", "a").stdout.count("Players:") == cli("diff", "a", "b").stdout.count("Players:") == 1
    )
