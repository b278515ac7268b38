"""The results and the players' pages in a real browser, against `export`, `history` and the standings."""

# ruff: noqa: F811
import datetime as dt
import itertools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import laddermill
from laddermill.base.limits import Sizes
from laddermill.cli.output import shown
from laddermill.model.calendar import NEVER
from laddermill.queries.standings import snapshot
from report.test_in_browser import browser, visit  # noqa: F401
from support import START, duels, long_frame, random_matches, working_with

pytestmark = pytest.mark.browser
PHONE = {"viewport": {"width": 360, "height": 700}, "has_touch": True}
DECIMALS = {"x": 0, "y": 2, "z": 0}
# What the chart says at each press of the right arrow, where its dot is, and which marks lie there.
WALK = """chart => {
  const press = (key) => chart.dispatchEvent(new KeyboardEvent("keydown", { key }));
  const [dot, stops] = [chart.querySelector(".dot"), []];
  for (press("Home"); stops.length < 5000; press("ArrowRight")) {
    const [x, y] = ["cx", "cy"].map((name) => dot.getAttribute(name));
    const text = document.getElementById("readout").textContent.replaceAll("−", "-");
    if (stops.at(-1)?.text === text && stops.at(-2)?.text === text && stops.at(-3)?.text === text) break;
    const marks = [...chart.querySelectorAll(`.mark[transform="translate(${x},${y})"]`)];
    stops.push({ text, x: +x, y: +y, marks: marks.map((mark) => mark.classList[1]) });
  }
  return stops;
}"""


def walk(visitor):
    visitor.page.locator("#chart .dot").wait_for()
    stops = pd.DataFrame(visitor.page.locator("#chart").evaluate(WALK))
    stops[["day", "rating"]] = stops.text.str.extract(r"^(\S+): (?:[^\d-]*)(-?[\d.]+)")
    return stops


def point_at(visitor, stop):
    box = visitor.page.locator("#chart").bounding_box()
    visitor.page.mouse.move(box["x"] + stop.x, box["y"] + stop.y)
    return visitor.page.text_content("#readout").replace("−", "-")


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    """Teams, races, leavers, set ratings, a dated change, three systems, segments, and a long silence."""
    folder = tmp_path_factory.mktemp("club")
    log = long_frame(random_matches(3, 150, pools="xyz"))
    days = pd.date_range(log.played_at.min(), log.played_at.max(), periods=14).strftime("%Y-%m-%d")
    ratings = pd.DataFrame({"player": "Ann", "pool": ["x", "z"] * 7, "rating": 5800, "at": days})
    ratings.assign(rating=[5800, 1900] * 7).to_csv(folder / "ratings.csv", index=False)
    config = {
        "ratings": folder / "ratings.csv",
        "timezone": "Europe/London",
        "decay": {"enabled": True},
        "bombs": {"enabled": True},
        "seasons": {"yearly": "06-01", "carry": 0.7},
        "snapshots": {"every": "year"},
        "pools": {
            "y": {"system": "openskill", "unfinished": "forfeit"},
            "z": {"system": "glicko2", "rating": {"period": "week"}},
        },
        "changes": [{"from": days[6], "decay": {"period_days": 17.5, "factor": 0.8}}],
    }
    as_of = log.played_at.max().date() + dt.timedelta(420)
    with working_with(Sizes(segment_matches=40)):
        laddermill.run(log, folder / "out", config=config, as_of=as_of)
    return folder / "out"


@pytest.fixture(scope="module")
def daily(club):
    """The standings of every day, though the ladder keeps only those of each year."""
    view = laddermill.load(club)._view
    cursor = view.cursor(NEVER, view.calendar.end_of(view.as_of))
    days = pd.date_range(view.first_day, view.as_of).date
    tables = [snapshot(view, cursor.skip_to(view.calendar.end_of(day)), day) for day in days]
    return pa.concat_tables(tables).to_pandas()


def test_every_result_is_a_match_of_export(visit, cli, club):
    visitor = visit(club, site=True)
    cli("export", club, "--to", "log.parquet")
    log, history = pd.read_parquet("log.parquet"), laddermill.load(club).history()
    for pool, places in DECIMALS.items():
        visitor.open(f"#/results?pool={pool}")
        visitor.table("Latest results")
        cells = visitor.page.locator("td.name").all_text_contents()[::-1]
        matches = log[log.pool == pool].groupby("match_id", sort=False)
        assert len(cells) == len(matches) > 20
        for text, (number, match) in zip(cells, matches, strict=True):
            text, told = text.replace("−", "-"), history[history.match_id == number].set_index("player")
            assert {name for name in set(log.player) if name in text} == set(match.player)
            for name, row in told[told.event != "void"].iterrows():
                change = float(shown(row.rating_after, places)) - float(shown(row.rating_before, places))
                assert re.search(
                    rf"{re.escape(name)}( \(disconnected\))? {re.escape(shown(change, places, True))}", text
                )
            # Further on, "Unrated:" marks one side of a match that is rated.
            is_unrated = bool(re.search("^Unrated: |Unrated(?!:)", text))
            assert is_unrated == (told.event != "rated").all()
            if match.disconnected.any():
                assert ("Forfeit" in text) == (pool == "y" and match.team.max() == 2 and not is_unrated)
                continue
            firsts = match.drop_duplicates("team").sort_values("rank", kind="stable")
            if len(firsts) > 2:
                for place, name in zip(firsts["rank"].rank(method="min"), firsts.player, strict=True):
                    assert f"{place:.0f}. {name}" in text
            else:
                left, _ = text.split(" drew with " if firsts["rank"].nunique() == 1 else " beat ")
                assert left.startswith(firsts.player.iloc[0])


@pytest.mark.parametrize("pool", DECIMALS)
def test_a_chart_is_history_and_the_standings(visit, cli, club, daily, pool):
    visitor, ladder, places = visit(club, site=pool == "y"), laddermill.load(club), DECIMALS[pool]
    kinds = {"[Dd]ecay": "decay", "new season": "carry", "took the penalty": "penalty", "by hand": "set"}
    seen, charts = set(), {}
    for name in ("Ann", "Bob"):
        visitor.open(f"#/standings?pool={pool}")
        visitor.find(name)
        stops = charts[name] = walk(visitor)
        lines = cli("history", club, name, "--pool", pool).stdout.splitlines()
        wanted = [
            (line[:10], kind, *move)
            for line in lines
            for part in re.split(r"(?= Carried into)", line)
            for words, kind in kinds.items()
            if re.search(words, part)
            for move in re.findall(r"(\S+) -> (\S+) \((\S+)\)", part)
            if kind in ("set", "penalty") or move[0] != move[1]
        ]
        assert visitor.page.locator("#chart .mark").count() == len(wanted)
        rest = stops.itertuples()
        for day, kind, before, after, change in wanted:
            figures = f"{before} → {after} ({change})" if kind in ("decay", "carry") else f"{change}."
            assert any(
                (stop.day, stop.rating) == (day, after) and kind in stop.marks and figures in stop.text
                for stop in rest
            ), (name, day, kind)
            seen.add(kind)
        # Each stop is drawn where its text says.
        days = pd.to_datetime(stops.day).map(pd.Timestamp.toordinal)
        for values, pixels, most in ((stops.rating.astype(float), stops.y, 0.01), (days, stops.x, 1.5)):
            assert np.abs(np.polyval(np.polyfit(values, pixels, 1), values) - pixels).max() < most
        begun = stops.day[stops.text.str.contains("A new season began")].str[5:]
        assert len(begun) and begun.between("06-01", "06-07" if pool == "z" else "06-01").all()
        visitor.table("Matches")
        bombs = r"(?:That one was free.*?)?Bombs now .*? costs points"
        told = visitor.page.locator("td .cause").all_text_contents()[::-1]
        found, printed = (
            [
                (text.startswith("That"), text[text.index("Bombs") :])
                for text in re.findall(bombs, "\n".join(each))
            ]
            for each in (told, lines)
        )
        assert found == printed and (found or name == "Ann") and "This player" not in visitor.text
    assert seen >= {"decay", "carry", "penalty"}

    for name, stops in charts.items():
        line = stops.groupby("day").rating.last()
        board = daily[(daily.pool == pool) & (daily.player == name)]
        wanted = {
            str(day): shown(rating, places) for day, rating in zip(board.as_of, board.rating, strict=True)
        }
        assert line.reindex(wanted).ffill().to_dict() == wanted and line.index[-1] == str(ladder.as_of)


def test_a_page_says_when_decay_comes(visit):
    laddermill.run(duels((0, "Ann", "Bob", 1)), "out", system="elo", config={"decay": {"enabled": True}})
    rating = float(laddermill.load("out").leaderboard(as_of="2024-01-31").rating.iloc[0])
    visitor = visit("out")
    visitor.find("Ann")
    assert f"next decay is on 2024-01-31, when the rating will be {shown(rating, 0)}." in visitor.text


def test_pointing_tells_a_days_matches_apart_and_gives_both_ratings(visit):
    rows = [(0, "Ann", name, 1) for name in ("Bob", "Cy", "Bob", "Dee")] + [(40, "Cy", "Eve", 1)]
    laddermill.run(duels(*rows), "out", system="elo")
    history = laddermill.load("out").history()
    visitor = visit("out")
    visitor.find("Ann")
    stops = walk(visitor)
    for stop, row in zip(stops.itertuples(), history[history.player == "Ann"].itertuples(), strict=False):
        assert f"{shown(row.rating_after, 0)} Won against {row.opponents}," in point_at(visitor, stop)
    visitor.follow("Compare with…")
    visitor.find("Bob")
    ann, bob = (
        history[history.player == name].rating_after.map(lambda r: shown(r, 0)) for name in ("Ann", "Bob")
    )
    stops = walk(visitor)
    for own, theirs in ((0, 0), (2, 1), (3, 1)):
        assert f"Ann {ann.iloc[own]} · Bob {bob.iloc[theirs]}" in point_at(visitor, stops.iloc[own])


def test_a_comparison_follows_its_span_and_tells_of_partners_and_strangers(visit):
    games = [("AB", "CD"), ("AB", "CD"), ("CD", "AB"), ("A", "C"), ("E", "F")]
    log = pd.DataFrame(
        {"match_id": day, "date": START + dt.timedelta(day), "player": name, "team": rank, "rank": rank}
        for day, sides in enumerate(games)
        for rank, side in enumerate(sides, 1)
        for name in side
    )
    laddermill.run(log, "out", system="trueskill")
    visitor = visit("out")

    def compare(a, b):
        visitor.find(a), visitor.follow("Compare with…"), visitor.find(b)

    compare("A", "B")
    assert "2–0–1" in visitor.page.inner_text("#together") and len(visitor.table("Their matches")) == 3
    compare("A", "E")
    assert "no rated match against each other" in visitor.text and "same side" not in visitor.text
    compare("A", "C")
    assert visitor.page.locator("#record dd").all_inner_texts() == ["3", "0", "1"]
    visitor.open("#" + visitor.page.url.partition("#")[2] + "&from=2024-01-02&to=2024-01-03")
    assert visitor.page.locator("#record dd").all_inner_texts() == ["1", "0", "1"]
    assert [row["Date"] for row in visitor.table("Their matches")] == ["2024-01-03", "2024-01-02"]
    for shares, wanted in (
        ([0.334, 0.333, 0.333], ["34%", "33%", "33%"]),
        ([0.998, 0.001, 0.001], [">99%", "<1%", "<1%"]),
        ([0.5, 0, 0.5], ["50%", "0%", "50%"]),
    ):
        assert visitor.page.evaluate("shares => percents(shares)", shares) == wanted


def test_a_large_race_has_its_winner_and_places_and_no_head_to_head(visit):
    rows = [(1, "2024-01-01", f"P{n:02}", 60 - n) for n in range(60)]
    rows += [(2, "2024-01-02", f"P{n:02}", rank) for n, rank in enumerate((1, 1, 3))]
    laddermill.run(
        pd.DataFrame(rows, columns=["match_id", "date", "player", "rank"]), "out", system="openskill"
    )
    visitor = visit("out")
    visitor.follow("Results")
    race = visitor.table("Latest results")[1]["Result"]
    assert race.startswith("1. P59") and "20 players not listed" in race
    visitor.find("P02")
    assert [row["Result"].split(",")[0] for row in visitor.table("Matches")] == ["3rd of 3", "58th of 60"]
    assert [list(row.values()) for row in visitor.table("Most frequent opponents")] == [
        ["P00", "0–0–1"],
        ["P01", "0–0–1"],
    ]
    assert "more than 40 players are not counted" in visitor.text


def test_a_long_chart_on_a_phone_and_by_keyboard(visit):
    log = duels(*((-4 * day, "Ann", "Bob", day % 2) for day in range(1100)))
    laddermill.run(log, "out", system="elo")
    visitor = visit("out", **PHONE)
    visitor.find("Ann")
    page, address = visitor.page, "#" + visitor.page.url.partition("#")[2]
    expected = laddermill.load("out").history("Ann").expected.iloc[-1]
    assert f"Expected {expected:.0%}" in page.locator("td.when").first.inner_text()
    page.locator("#chart .dot").wait_for()
    page.locator("#chart").press("Home")
    for key, year in (*[("PageDown", None)] * 4, ("PageDown", "2018"), ("PageUp", "2016")):
        page.keyboard.press(key)
        assert page.inner_text("#readout").startswith(year or "20")
    for days in (6, 25, 70, 100, 200, 400, 700, 1200, 2500, 4300):
        visitor.open(f"{address}&from={(START - dt.timedelta(days)).date()}")
        page.locator("#chart .dot").wait_for()
        boxes = [label.bounding_box() for label in page.locator("#chart text[text-anchor=middle]").all()]
        assert len(boxes) >= 2, days
        assert all(a["x"] + a["width"] < b["x"] for a, b in itertools.pairwise(boxes)), days
