"""The report: its figures, and the page in a real browser."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import laddermill
from support import SAMPLE, SAMPLE_SETTINGS, START, SYSTEMS, duels

HOSTILE = [
    "</script><script>window.hit=1</script>",
    "<img src=x onerror=window.hit=1>",
    "<!--",
    "{{ 7 * 7 }}",
]


def figures_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', path.read_text("utf-8"))[1])


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_figures_are_the_ladders(tmp_path, system):
    ladder = laddermill.rate(
        SAMPLE,
        config=SAMPLE_SETTINGS,
        system=system,
        overrides={"bombs.enabled": True, "leaderboard.hidden": ["Eider"]},
    )
    ladder.report(tmp_path / "page.html")
    figures = figures_of(tmp_path / "page.html")
    players = {player["name"]: player for player in figures["pools"][0]["players"]}
    expected = ladder.leaderboard(pool="chess")
    assert list(players) == list(expected.player) and "Eider" not in players
    assert sum(figures["pools"][0]["histogram"]["counts"]) == len(expected)
    snapshots = ladder.snapshots().query("pool == 'chess' and player == 'Shrike'")
    assert players["Shrike"]["ratings"][:-1] == pytest.approx(
        list(snapshots.rating), abs=0.5 / 10 ** figures["decimals"]
    )
    assert (
        len(players["Shrike"]["events"]["marks"])
        == (ladder.history("Shrike", pool="chess").event == "penalty").sum()
        > 0
    )


def test_a_big_ladder_is_cut_to_fit(tmp_path):
    names = np.array([f"{n:05}" + "<" * 900 for n in range(3000)], object)
    log = pd.DataFrame(
        {"date": pd.date_range(START, periods=3000, freq="D"), "winner": names, "loser": np.roll(names, 1)}
    )
    laddermill.rate(log).report(tmp_path / "page.html")
    (pool,) = figures_of(tmp_path / "page.html")["pools"]
    assert (tmp_path / "page.html").stat().st_size < 10_000_000
    assert pool["ranked"] == 3000 > len(pool["players"]) > 100


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "Install Chromium, and put it on the PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a ladder's report. The test fails on any console error, and on any request but for the file."""
    trouble = []

    def show(ladder, width=1280, scheme="light", **options):
        path = tmp_path / "page.html"
        ladder.report(path, **options)
        page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
        page.goto(path.as_uri())
        return page

    yield show
    assert trouble == []


@pytest.fixture(scope="module")
def sample():
    return laddermill.rate(SAMPLE, config=SAMPLE_SETTINGS)


def names(page):
    return page.locator("#board td.name").all_inner_texts()


@pytest.mark.browser
class TestInBrowser:
    def test_search_sort_and_pools(self, show, sample):
        page, chess = show(sample), sample.leaderboard(pool="chess")
        assert names(page) == list(chess.player)
        page.get_by_role("button", name="Games").click()
        assert names(page) == list(chess.sort_values("games", ascending=False, kind="stable").player)
        page.get_by_role("button", name="Player", exact=True).click()
        assert names(page) == sorted(chess.player)
        page.get_by_role("searchbox").fill("dÚn")
        assert names(page) == ["Dunlin"]
        page.get_by_label("Pool").select_option(label="draughts")
        rating = sample.leaderboard(pool="draughts").set_index("player").rating["Dunlin"]
        assert page.locator("#board td.rating").inner_text() == f"{rating:.0f}"

    def test_a_player_opens_by_keyboard_with_band_decay_and_penalties(self, show, sample):
        page = show(sample)
        for name, mark in (("Shrike", "penalty"), ("Osprey", "decay")):
            page.locator("#board").get_by_role("button", name=name).press("Enter")
            assert page.get_by_role("dialog", name=name).is_visible()
            assert page.locator(f"#chart .{mark}").count() > 0 and page.locator("#chart .band").count() == 1
            page.locator("#chart").press("Home")
            assert page.locator("#readout").inner_text().startswith("2024-01")
            page.keyboard.press("Escape")

    def test_two_snapshots_compared(self, show, sample):
        page = show(sample)
        page.locator("#from").select_option(label="2024-03-31")
        page.locator("#to").select_option(label="2024-09-30")
        risers = sample.diff("2024-03-31", "2024-09-30", pool="chess").nlargest(3, "rating_change").player
        assert page.get_by_role("table", name="Risers").locator("td.name").all_inner_texts()[:3] == list(
            risers
        )

    def test_a_phone_in_the_dark(self, show, sample):
        page = show(sample, width=360, scheme="dark", top=10)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert "top 10 of 28" in page.locator("#scope").inner_text()
        backgrounds = []
        for _ in range(2):
            backgrounds.append(
                int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])
            )
            page.locator("#theme").click()
        assert backgrounds[0] < 50 and backgrounds[1] > 200

    def test_names_stay_text(self, show):
        log = duels(*((0, name, "Bob", 1) for name in HOSTILE)).assign(pool=HOSTILE[1])
        page = show(laddermill.rate(log, system="elo"), title=HOSTILE[0])
        page.locator("#board td.name button").first.click()
        assert set(names(page)) == {*HOSTILE, "Bob"} and page.title() == HOSTILE[0]
        assert page.evaluate("window.hit") is None

    def test_nobody_ranked(self, show):
        assert "No player is ranked" in show(laddermill.rate(duels((0, "A", "B", None, "A")))).inner_text(
            "body"
        )
