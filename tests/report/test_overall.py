"""The report of a ladder with a pool that includes the others, linked or not."""

# ruff: noqa: F811
import datetime as dt
import re

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.cli.output import shown
from report.test_in_browser import browser, visit  # noqa: F401
from report.test_pages_in_browser import walk
from report.test_privacy import parts_of
from support import duels, long_frame, random_matches

LOG = long_frame(random_matches(4, 90))
AS_OF = LOG.played_at.max().date() + dt.timedelta(100)
KINDS = {
    "apart": {"system": "glicko"},
    "linked": {"system": "kalman"},
    "with a form": {"system": "kalman", "rating": {"form_deviation": 80, "rust": 40, "sharpness": 1.3}},
}


def settings(kind, **pools):
    return KINDS[kind] | {
        "decay": {"enabled": True, "period_days": 20},
        "bombs": {"enabled": True},
        "seasons": {"yearly": "06-01", "carry": 0.7},
        "leaderboard": {"min_games": 0, "columns": ["decays_at", "decays_to"]},
        "pools": {"z_all": {"includes": "*"}, **pools},
    }


def pages_of(parts):
    pools = {pool["number"]: pool["name"] for pool in parts["ladder"]["pools"]}
    shards = (part["pages"] for name, part in parts.items() if name.startswith("players-"))
    return pools, {(pools[page["pool"]], page["name"]): page for pages in shards for page in pages}


@pytest.mark.parametrize("kind", KINDS)
def test_pages_agree_with_the_log_history_and_the_standings(cli, write, kind):
    days = (AS_OF - dt.timedelta(back) for back in (350, 250, 70))
    rows = "".join(map("Ann,{},1800,{}\n".format, ("x", "z_all", "y"), days))
    ratings = write("ratings.csv", "player,pool,rating,at\n" + rows)
    ladder = laddermill.rate(LOG, config=settings(kind) | {"ratings": ratings}, as_of=AS_OF)
    parts, history = parts_of(ladder), ladder.history()
    pools, pages = pages_of(parts)
    assert parts["ladder"]["matches"] == 90 and list(pools.values()) == ["z_all", "x", "y"]
    pool_of_match, stepped = dict(zip(LOG.match_id, LOG.pool, strict=True)), set()
    board = ladder.leaderboard().set_index(["pool", "player"])
    for (pool, name), told in history.groupby(["pool", "player"]):
        page = pages[pool, name]
        rows = pd.DataFrame(
            {key: own for key, own in page["latest"].items() if key not in ("others", "away")}
        )
        rows = rows.reindex(columns=["other_pools", "decay", "carry", "played_in", "steps"], fill_value=0)
        wanted = told.reindex(columns=["other_pools_change", "decay_change", "carry_change"], fill_value=0)
        assert np.abs(rows.iloc[:, :3].to_numpy() - wanted.to_numpy()).max() < 1
        played_in = [pool_of_match.get(each) if pool == "z_all" else None for each in told.match_id]
        assert [pools.get(number - 1) for number in rows.played_in] == played_in
        since = page["other_pools"] + page["decay"] + page["carry"]
        stored = round(told.rating_after[told.event != "void"].iloc[-1])
        assert stored + since == page["rating"] == round(board.rating[pool, name])
        at, to = board.loc[(pool, name), ["decays_at", "decays_to"]]
        assert page["next_decay"] == ([0, 0] if pd.isna(at) else [at.timestamp() // 60, round(to)])
        if rows.steps.any():
            stepped.add(pool)
            # The last step of an absence leaves the rating that the next match begins with.
            last = np.array(page["latest"]["away"][1::3])[rows.steps.cumsum()[rows.steps > 0] - 1]
            following = np.append(told.rating_before[1:], board.rating[pool, name])[rows.steps > 0]
            assert np.abs(last - following).max() <= 0.5
    assert stepped == {"apart": {"x", "y", "z_all"}, "linked": {"z_all"}, "with a form": set()}[kind]


def test_the_odds_on_a_steady_scale_are_those_of_predict(cli):
    """Newcomers keep losing and leaving, so the scale drifts, and Ann has been away for most of that."""
    rows = [(0, "Ann", "Bob", 1), *((day, "Bob", f"p{day}", 1) for day in range(1, 80))]
    config = {"system": "kalman", "rating": {"steady": True, "growth": 1500, "growth_games": 5}}
    ladder = laddermill.rate(
        duels(*rows).assign(pool="x"), config=config | {"pools": {"all": {"includes": "*"}}}
    )
    _, pages = pages_of(parts_of(ladder))
    for row in ladder.predict("Ann", "Bob", neutral=True).itertuples():
        (a, first), (b, second) = (pages[row.pool, name]["exact"] for name in ("Ann", "Bob"))
        assert abs(a - b - (row.rating_a - row.rating_b)) > 20
        attenuation = (1 + 3 * (np.log(10) / 400 * np.hypot(first, second) / np.pi) ** 2) ** -0.5
        assert 1 / (1 + 10 ** (attenuation * (b - a) / 400)) == pytest.approx(row.expected, rel=1e-4)


@pytest.mark.parametrize("kind", ["apart", "linked"])
def test_whoever_is_hidden_in_an_included_pool_is_not_in_the_including_one(cli, kind):
    hidden = {"leaderboard": {"hidden": ["Ann"]}}
    log = LOG[~LOG.match_id.isin(LOG.match_id[(LOG.player == "Ann") & (LOG.pool == "y")])]
    text = str(parts_of(laddermill.rate(log, config=settings(kind, x=hidden))))
    assert "Bob" in text and "Ann" not in text


@pytest.mark.browser
def test_linked_pools_in_a_browser(visit, cli):
    laddermill.run(LOG, "out", config=settings("with a form"), as_of=AS_OF)
    visitor, ladder = visit("out", site=True), laddermill.load("out")
    assert "Standings in z_all" in visitor.text and "90 matches" in visitor.page.inner_text("#about")
    visitor.follow("Results")
    visitor.table("Latest results")
    played_in = visitor.page.locator(".played-in bdi").all_text_contents()[::-1]
    assert played_in == list(LOG.drop_duplicates("match_id").pool)

    start = AS_OF - dt.timedelta(300)
    visitor.open(f"#/movers?pool=x&from={start}&to={AS_OF}")
    movers = [row for title in ("Risers", "Fallers") for row in visitor.table(title)]
    diff = {row["player"]: row for row in cli.json("diff", "out", start, AS_OF, "--pool", "x")}
    for row in movers:
        assert row["Other pools"] == shown(diff[row["Player"]]["from_other_pools"], 0, True)
        causes = [int(row.get(name, 0)) for name in ("Play", "Decay", "Carry", "Penalties", "Other pools")]
        assert abs(sum(causes) - int(row["Change"])) <= 2
    assert len(movers) > 3

    ids = {}
    for name in ("Ann", "Bob"):
        visitor.open("#/standings?pool=x")
        visitor.find(name)
        ids[name] = re.search("id=([^&]+)", visitor.page.url)[1]
    stops, told = walk(visitor), ladder.history("Bob", pool="x")
    after = told.rating_before - told.carry_change - told.decay_change
    before = after - told.other_pools_change
    moves = [(f"{a:.0f}", f"{b:.0f}") for a, b in zip(before, after, strict=True) if round(a) != round(b)]
    found = stops.text.str.extract(r"^\S+ \d+ From other pools: (\d+) → (\d+)").dropna()
    assert list(found.itertuples(index=False, name=None))[: len(moves)] == moves != []
    assert "also move between" in visitor.text and "Fading form or decay since the last match" in visitor.text

    for row in ladder.predict("Ann", "Bob", neutral=True).itertuples():
        visitor.open(f"#/compare?pool={row.pool}&a={ids['Ann']}&b={ids['Bob']}")
        odds = [int(text.strip("<>%")) for text in visitor.page.locator("#odds dd").all_text_contents()]
        assert odds == pytest.approx([100 * row.p_a, 100 * row.p_draw, 100 * row.p_b], abs=1)
