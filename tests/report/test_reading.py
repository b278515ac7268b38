"""What a reader meets in a real browser: old days, narrow screens, choices that hold, and failed loads."""

# ruff: noqa: F811
import functools
import os
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from laddermill.cli.output import shown
from laddermill.report import plan
from report.test_days import assert_movers, board, ranks
from report.test_events import race
from report.test_in_browser import Visitor, browser, visit  # noqa: F401
from report.test_pages_in_browser import PHONE, walk
from support import duels

pytestmark = pytest.mark.browser
DECAY = {"decay": {"enabled": True, "period_days": 30, "factor": 0.9}}
NAMES = ["Maximiliana Featherstone", "Bartholomew", "Anne-Sophie Delacroix", "Christopher O’Sullivan"]


def elo(*rows, as_of=None, **config):
    """A ladder in which a first win is worth 200 points."""
    config = {"system": "elo", "rating": {"k": 400}} | config
    laddermill.run(duels(*rows), "out", config=config, as_of=as_of)
    return "out"


@pytest.mark.parametrize("site", [False, True])
def test_days_without_a_match_do_not_crowd_out_those_with_one(visit, cli, monkeypatch, site):
    monkeypatch.setattr(plan, "_MOST_DAYS", 20)
    rows = [
        (day, *pair, 1)
        for day, pair in zip((3, 11, 13, 40, 200), ("AB", "CB", "BA", "AC", "AB"), strict=True)
    ]
    visitor = visit(elo(*rows), site=site)
    for start, end in (("2024-01-12", "2024-01-14"), ("2024-01-08", "2024-01-20")):
        visitor.open(f"#/movers?from={start}&to={end}")
        assert f"from {start} to {end}" in visitor.text
        diff = cli.json("diff", "out", start, end)
        assert [row["Change"] for row in visitor.table("Fallers")] == [
            shown(row["rating_change"], 0, True) for row in diff if (row["rating_change"] or 0) < 0
        ]
    assert "for 2024-01-20 are those of 2024-01-14. No match" in visitor.text
    visitor.open("#/standings?day=2024-01-29")
    assert ranks(visitor.table("Standings")) == board(cli, "out", "--as-of", "2024-01-29")


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    """Long names, and every column and cause: linked pools of duels and of events, ranked conservatively."""
    days = pd.date_range("2024-10-01", periods=30, freq="7D")
    log = pd.concat(
        race(n, day, (NAMES * 2)[n % 4 :][: 2 + n % 3]).assign(pool="karts" if n % 3 else "duels")
        for n, day in enumerate(days)
    )
    config = DECAY | {
        "system": "kalman",
        "seasons": {"starts": {"Autumn 2024/25": "2024-09-01", "2025": "2025-01-01"}, "carry": 0.7},
        "leaderboard": {"rank_by": "conservative", "tiers": {"Apprentice": 0, "Grandmaster": 1200}},
        "pools": {"overall": {"includes": "*"}},
    }
    laddermill.run(log, folder := tmp_path_factory.mktemp("wordy"), config=config, as_of="2025-06-10")
    return folder


@pytest.mark.parametrize("width", [360, 744, 1080])
def test_names_stay_whole(visit, wordy, width):
    visitor = visit(wordy, viewport={"width": width, "height": 700})
    broken = """() => [...document.querySelectorAll("td bdi")].flatMap(({ firstChild: text }) =>
      [...text.data.matchAll(/\\p{L}+/gu)].filter((word) => {
        const range = new Range();
        range.setStart(text, word.index), range.setEnd(text, word.index + word[0].length);
        return new Set([...range.getClientRects()].map(({ top }) => top)).size > 1;
      }).map(String))"""
    shows_one = "mark => mark.closest('table').innerText.includes('?')"
    too_wide = "all => all.filter(t => t.offsetWidth > t.parentNode.clientWidth).length"

    def assert_fits():
        assert visitor.page.evaluate(broken) == [], visitor.page.url
        marks = visitor.page.locator("section:has(table):has(.about-marks:visible)")
        assert all(each.locator(".provisional").first.evaluate(shows_one) for each in marks.all())
        assert visitor.page.locator("table").evaluate_all(too_wide) == 0
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= width

    for pool in ("overall", "karts"):
        for view in ("standings?", "movers?from=2024-11-01&", "seasons?", "search?", "results?"):
            visitor.open(f"#/{view}pool={pool}")
            assert_fits()
        for link in ("Full table", NAMES[0]):
            visitor.follow(link)
            assert_fits()


def test_coming_decay_is_told_apart_from_the_carry(visit):
    seasons = {"yearly": "01-20", "carry": 0.5}
    visitor = visit(elo((0, "Ann", "Bob", 1), seasons=seasons, **DECAY))
    visitor.find("Ann")
    assert "will be 1590. That is −10 from decay, and −100 from the carry" in visitor.text


def test_a_decay_of_nothing_is_not_announced(visit):
    visitor = visit(elo((0, "Ann", "Bob", 1), rating={"k": 4}, **DECAY))
    visitor.find("Ann")
    assert "1502" in visitor.text and "next decay" not in visitor.text


def test_a_chart_has_the_first_move_and_names_each_fall(visit):
    visitor = visit(elo((0, "Ann", "Bob", 1), as_of="2024-04-10", **DECAY))
    visitor.find("Ann")
    page, stops = visitor.page, walk(visitor).drop_duplicates("rating").set_index("rating")
    start = page.locator("#chart polyline").get_attribute("points").split()[0]
    per_point = (stops.y["1680"] - stops.y["1700"]) / 20
    assert float(start.split(",")[1]) == pytest.approx(stops.y["1700"] + 200 * per_point, abs=0.1)

    visitor.open("#" + page.url.partition("#")[2] + "&from=2024-02-10&to=2024-03-10")
    marked = walk(visitor).query("marks.str.len() > 0")
    assert set(marked.text) == {"2024-03-01: 1662 Decay while away: 1680 → 1662 (-18)."}
    assert page.inner_text(".legend") == "Decay"
    visitor.follow("Compare with…")
    visitor.find("Bob")
    assert "A mark" not in visitor.text and page.locator("#chart .mark").count() == 0


def test_a_chosen_day_or_season_holds(visit, cli, sample):
    visitor = visit(sample)
    for choice, options, said in (
        ("day=2024-07-17", ("--as-of", "2024-07-17"), "from 2024-06-30 to 2024-07-17"),
        ("season=2024", ("--season", "2024"), "to 2024-12-31"),
    ):
        rows = cli.json("leaderboard", sample, "--pool", "chess", *options)
        visitor.open(f"#/standings?pool=chess&sort=change&{choice}")
        wanted = [(row["rank"], row["player"]) for row in rows]
        assert ranks(visitor.table("Standings")) == wanted
        assert visitor.page.inner_text("th[aria-sort]") == "Rank"
        visitor.search(rows[2]["player"])
        found = visitor.table("Players found")[0]
        assert (found["Standing"], found["Rating"].rstrip("?")) == ("Rank 3", shown(rows[2]["rating"], 0))
        visitor.follow("Movers")
        assert said in visitor.page.inner_text("h2")
        visitor.follow("Standings")
        assert ranks(visitor.table("Standings")) == wanted


def test_movers_run_back_in_time_as_diff_does(visit, cli):
    visitor = visit(elo((0, "Ann", "Bob", 1), (2, "Ann", "Bob", 1), (2, "Cy", "Dee", 1)))
    visitor.open("#/movers?from=2024-01-03&to=2024-01-01")
    assert_movers(visitor, cli, "out", "2024-01-03", "2024-01-01")
    assert [row["Player"] for row in visitor.table("Not yet there")] == ["Cy", "Dee"]
    assert "From is later than To" in visitor.text


@pytest.fixture
def hosted(browser, cli):
    """A site on a web server, open at its standings. Ann has matches enough for several parts."""
    elo(*((day // 200, "Ann", "Bob", day % 2) for day in range(3100)))
    cli("report", "out", "--site", "site")
    # HTTP gives times in whole seconds, so a build within the same second would pass for this one.
    built = Path("site/index.html").stat().st_mtime - 5
    os.utime("site/index.html", (built, built))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=Path("site").resolve())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, browser.new_page() as page:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        page.clock.install()
        visitor = Visitor(page, f"http://127.0.0.1:{server.server_port}/")
        visitor.open()
        yield visitor
        server.shutdown()


@pytest.mark.parametrize("is_idle", [False, True])
def test_an_open_tab_offers_the_new_build(hosted, cli, is_idle):
    laddermill.update(duels((20, "Cy", "Dee", 1)), "out")
    cli("report", "out", "--site", "site")
    page = hosted.page
    if is_idle:
        page.clock.fast_forward("08:00:00")
        page.evaluate("document.dispatchEvent(new Event('visibilitychange', { bubbles: true }))")
    else:
        page.get_by_role("link", name="Results").click()
        page.get_by_text("This is gone").wait_for()
        assert "Try again" not in hosted.text
    page.get_by_role("button", name="Show the new figures").click()
    page.get_by_role("table").get_by_text("Cy").wait_for()
    assert page.locator("#updated").is_hidden()


def test_a_failed_show_more_keeps_the_place_and_loses_no_match(hosted):
    page, parts = hosted.page, {path: path.read_bytes() for path in Path("site").glob("*/matches-*-0.js")}
    hosted.find("Ann")
    page.evaluate(
        "[...parts.keys()].filter((name) => /^matches-.*-0$/.test(name)).map((name) => parts.delete(name))"
    )
    for path in parts:
        path.unlink()
    table = page.get_by_role("table", name="Matches", exact=True)
    table.evaluate("table => table.showUpTo(1100).then(() => null)")
    page.get_by_role("button", name="Show more").click()
    page.get_by_text("could not be loaded").wait_for()
    assert table.locator("tbody tr").count() == 1100 and page.evaluate("scrollY") > 10_000
    for path, content in parts.items():
        path.write_bytes(content)
    page.get_by_text("Try again").click()
    page.get_by_text("could not be loaded").wait_for(state="detached")
    page.locator("#loading").wait_for(state="hidden")
    assert table.locator("tbody tr").count() == 3100


def test_a_request_that_hangs_is_given_up(hosted):
    page, held = hosted.page, []
    page.route(re.compile("/(results-0|search).js"), lambda route: held.append(route))
    page.get_by_role("link", name="Results").click()
    page.locator("#loading").wait_for()
    hosted.follow("Movers")
    assert page.locator("#loading").is_hidden()
    page.clock.fast_forward("01:00")
    assert "Movers from" in hosted.text
    page.fill("#search", "Ann")
    page.locator("#loading").wait_for()
    page.clock.fast_forward("01:00")
    page.get_by_role("button", name="Try again").wait_for()
    assert page.locator("#loading").is_hidden()
    for route in held:
        route.abort()


def test_nobody_is_compared_with_themselves(visit, write):
    visitor = visit(elo((0, "Bobby", "Bob", 1), (1, "Bob", "Ann", 1)))
    visitor.find("Bobby"), visitor.follow("Compare with…"), visitor.find("Bob")
    assert visitor.page.inner_text("h2") == "Bobby and Bob"
    aliases = write("aliases.csv", "alias,player\nBobby,Bob\n")
    laddermill.update(duels((2, "Bob", "Ann", 1)), "out", overrides={"aliases": str(aliases)})
    (later := visit("out")).open("#" + visitor.page.url.partition("#")[2])
    assert later.page.inner_text("h2") == "Bob Rank 1"


def test_movers_have_tiers_and_a_lone_cause_is_the_whole_change(visit):
    # Ann's lead of 4.2 decays by 0.4, which is too little to show, and she then loses 4.3 by play.
    rows = (0, "Ann", "Bob", 1), (31, "Bob", "Ann", 1)
    tiers = {"tiers": {"Low": 0, "High": 1500}}
    visitor = visit(elo(*rows, rating={"k": 8.4}, leaderboard=tiers, **DECAY))
    visitor.open("#/movers?from=2024-01-01&to=2024-02-01")
    (row,) = visitor.table("Fallers")
    assert (row["Change"], row["Play"], row["Tier"]) == ("-5", "-5", "High → Low")


def test_seasons_names_and_controls_on_a_phone(visit, wordy):
    visitor = visit(wordy, viewport=PHONE["viewport"])
    assert visitor.page.locator("#when option").all_inner_texts()[1:] == ["Season 2025", "Autumn 2024/25"]
    controls = visitor.page.locator(":is(button, select, input, .button, #views a):visible")
    for step in (lambda: None, lambda: visitor.find(NAMES[0])):
        step()
        assert min(controls.evaluate_all("all => all.map(each => each.offsetHeight)")) >= 44
