"""The page in a real browser, against what the commands print."""

import contextlib
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.cli.output import shown
from laddermill.report import page as writing
from laddermill.report.plan import Room
from support import SAMPLE, SAMPLE_SETTINGS, START, duels, long_frame, random_matches

pytestmark = pytest.mark.browser
ODD = [
    "</script><script>window.hit=1</script>",
    "<img src=x onerror=window.hit=1>",
    "<!--",
    "{{ 7 * 7 }}",
    "a&b=c#d",
    "__proto__",
]
# Playwright drives an ordinary Firefox over WebDriver BiDi, which is what this channel stands for.
BROWSERS = {
    "chromium": (("chromium", "chromium-browser", "google-chrome"), None),
    "firefox": (("firefox-esr", "firefox"), "moz-firefox"),
}


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    name = os.environ.get("TEST_BROWSER", "chromium")
    programs, channel = BROWSERS[name]
    path = next(filter(None, map(shutil.which, programs)), None)
    assert path, f"Install {name}, and put it on the PATH."
    with sync_playwright() as playwright:
        yield playwright[name].launch(executable_path=path, channel=channel)


class Visitor:
    def __init__(self, page, url):
        self.page, self.url = page, url

    def settle(self):
        self.page.wait_for_function("document.getElementById('main').dataset.address === location.hash")

    @contextlib.contextmanager
    def moving(self):
        before = self.page.url
        yield
        self.page.wait_for_function("before => location.href !== before", arg=before)
        self.settle()

    def open(self, address=""):
        self.page.goto(self.url + address)
        self.settle()

    def search(self, text):
        with self.moving():
            self.page.fill("#search", text)

    def find(self, name):
        self.search(name)
        with self.moving():
            self.page.press("#search", "Enter")

    def follow(self, name):
        with self.moving():
            self.page.get_by_role("link", name=name, exact=True).first.click()

    def table(self, label):
        """All its rows, as dicts by heading."""
        table = self.page.get_by_role("table", name=label, exact=True)
        more = table.locator("xpath=following-sibling::button")
        while more.is_visible():
            rows = table.locator("tr").count()
            more.click()
            table.locator("tr").nth(rows).wait_for()
        head, *rows = table.evaluate(
            "t => [...t.rows].map(r => [...r.cells].map(c => c.innerText.trim().replaceAll('−', '-')))"
        )
        rows = [dict(zip(head, row, strict=True)) for row in rows]
        if label in ("Standings", "Risers", "Fallers", "Newcomers"):  # A tier stands beside the name.
            tiers = table.evaluate(
                "t => [...t.tBodies[0].rows].map(r => r.querySelector('.tier')?.innerText)"
            )
            for row, tier in zip(rows, tiers, strict=True):
                row |= {"Player": row["Player"].removesuffix(f" {tier}"), "Tier": tier}
        return rows

    @property
    def text(self):
        return self.page.inner_text("main")


@pytest.fixture
def visit(browser, cli):
    """Reports on a ladder and opens it. The test fails on any console error, and on any request outside."""
    trouble, pages = [], []

    def visit(ladder, *options, site=False, **device):
        cli("report", ladder, *(("--site", "site") if site else ("--to", "page.html")), *options)
        url = Path("site/index.html" if site else "page.html").resolve().as_uri()
        # The visitor's own zone must not matter.
        page = browser.new_page(
            **{"viewport": {"width": 1280, "height": 800}, "timezone_id": "Pacific/Auckland"} | device
        )
        page.set_default_timeout(20_000)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on(
            "request",
            lambda request: (
                request.url.startswith(url.removesuffix("index.html")) or trouble.append(request.url)
            ),
        )
        pages.append(page)
        visitor = Visitor(page, url)
        visitor.open()
        return visitor

    yield visit
    for page in pages:
        page.close()
    assert trouble == []


def printed_board(cli, ladder, pool, *options):
    """Its rows, with the page's headings."""
    text = cli("leaderboard", ladder, "--pool", pool, "--top", 99, *options).stdout
    _, head, *lines = (line for line in text.splitlines() if line and "is provisional" not in line)
    rows = []
    for line in lines:
        cells, names = (re.split(r"\s{2,}", each.strip().replace("? ", "?  ")) for each in (line, head))
        names = [name for name in names if name != "Tier" or len(cells) == len(names)]
        row = dict(zip(names, cells, strict=True))
        rows.append(row | {"±": row.get("± Points", row.get("Deviation"))})
    return rows


@pytest.mark.parametrize("site", [False, True])
def test_standings_are_those_of_leaderboard(visit, cli, sample, site):
    visitor = visit(sample, site=site)
    for address, options in (
        ("", ()),
        ("&day=2024-07-17", ("--as-of", "2024-07-17")),
        ("&season=2024", ("--season", "2024")),
    ):
        visitor.open(f"#/standings?pool=darts{address}")
        rows = printed_board(cli, sample, "darts", *options)
        assert [
            [row[name] for name in ("Rank", "Player", "Rating", "±", "Games")]
            for row in visitor.table("Standings")
        ] == [[row[name] for name in ("Rank", "Player", "Rating", "±", "Games")] for row in rows]
    visitor.follow("Seasons")
    assert visitor.table("Seasons")[-1]["First"] == f"{rows[0]['Player']} {rows[0]['Rating']}"


def assert_movers(visitor, cli, ladder, start, end, pool, places=0, hidden=None):
    visitor.open(f"#/movers?pool={pool}&from={start}&to={end}")
    diff = [row for row in cli.json("diff", ladder, start, end, "--pool", pool) if row["player"] != hidden]
    kinds = {
        "Risers": [row for row in diff if (row["rating_change"] or 0) > 0],
        "Fallers": [row for row in diff if (row["rating_change"] or 0) < 0],
        "Newcomers": [row for row in diff if row["status"] == "new"],
    }
    for title, rows in kinds.items():
        found = {row["Player"]: row for row in visitor.table(title)}
        assert len(found) == len(rows) > 0
        for row in rows:
            own = found[row["player"]]
            assert (own.get("Change", ""), own["Games"]) == (
                shown(row["rating_change"], places, True),
                f"{row['games']:,}",
            )
            for cause in ("play", "decay", "carry", "penalties", "set"):
                assert own.get(cause.title(), shown(0, places, True)) == shown(
                    row[f"from_{cause}"], places, True
                )


def test_movers_are_those_of_diff_even_below_the_top(visit, cli, sample):
    visitor = visit(sample, "--top", 10)
    assert "the top 10 of 28" in visitor.text
    assert_movers(visitor, cli, sample, "2024-08-13", "2025-10-29", "chess")


def assert_history(visitor, cli, ladder, player, pool):
    lines = cli("history", ladder, player, "--pool", pool).stdout.splitlines()[:-1]
    visitor.open(f"#/standings?pool={pool}")
    visitor.find(player)
    rows = visitor.table("Matches")[::-1]
    idle = [line for line in lines if "decayed while" in line or "was carried" in line]
    events = [line for line in lines if line not in idle]
    assert len(rows) == len(events) > 0
    for row, line in zip(rows, events, strict=True):
        assert line.startswith(row["Date"] + " ")
        assert ("unrated" in line) == (row["Result"] == "Unrated")
        assert ("disconnected" in line) == ("disconnected" in row["Opponents"])
        assert row["Result"] == "Unrated" or f"{row['Rating'].replace('→', '->')} ({row['Change']})" in line
        assert not row["Expected"] or f"expected result {row['Expected']}" in line
        if ", expected" in row["Result"]:  # For an event, `history` gives the place and no opponents.
            assert row["Result"].replace("Joint", "joint") in line
        else:
            assert "…" in line or row["Opponents"].partition("\n")[0] in line
    told = [move for row in rows for move in re.findall(r"[\d.]+ → [\d.]+ \(.*?\)", row["Opponents"])]
    moves = [line.rpartition(": ")[2][:-1].replace("->", "→") for line in idle]
    assert told == [move for move in moves if not re.search(r"\(0[.0]*\)", move)]


@pytest.mark.parametrize(
    ("player", "mark"), [("Shrike", "penalty"), ("Osprey", "decay"), ("Kestrel", "carry")]
)
def test_a_players_matches_are_those_of_history(visit, cli, sample, player, mark):
    visitor = visit(sample)
    assert_history(visitor, cli, sample, player, "chess")
    assert visitor.page.locator(f"#chart .{mark}").count() > 0
    history = laddermill.load(sample).history(player, pool="chess").query("event == 'rated'")
    rival = visitor.table("Most frequent opponents")[0]
    scores = history.score[history.opponents == rival["Opponent"]]
    assert len(scores) == history.opponents.value_counts().max()
    assert rival["W–D–L"] == "–".join(str((scores == score).sum()) for score in (1, 0.5, 0))


def test_teams_with_bare_dates_in_summer_time_and_a_day_that_is_not_the_last(visit, cli):
    log = long_frame(random_matches(2, 150, pools="xy"))
    log["played_at"] = log.played_at.dt.strftime("%Y-%m-%d")
    config = {
        "system": "trueskill",
        "timezone": "Europe/London",
        "unfinished": "forfeit",
        "decay": {"enabled": True},
    }
    laddermill.run(log, "out", config=config, as_of="2026-07-31")
    visitor = visit("out", site=True)
    assert f"{log.match_id[log.played_at <= '2026-07-31'].nunique()} matches" in visitor.page.inner_text(
        "#about"
    )
    assert_history(visitor, cli, "out", "Li, Lei", "x")
    visitor.follow("Results")
    history = laddermill.load("out").history(pool="x")
    last = history[history.match_id == history.match_id.iloc[-1]]
    results = visitor.table("Latest results")
    assert len(results) == history.match_id.nunique()
    assert results[0]["Date"] == f"{last.played_at.iloc[0].tz_convert('Europe/London'):%Y-%m-%d}"
    assert all(name in visitor.page.locator("td.name").first.text_content() for name in last.player)


@pytest.mark.parametrize("system", ["portal-glicko", "trueskill", "elo"])
def test_two_players_side_by_side(visit, cli, system):
    laddermill.run(
        SAMPLE, "out", config=SAMPLE_SETTINGS, system=system, overrides={"snapshots.every": "year"}
    )
    visitor = visit("out")
    visitor.find("Bittern")
    visitor.follow("Compare with…")
    visitor.find("Goshawk")
    (odds,) = cli.json("predict", "out", "Bittern", "Goshawk", "--pool", "chess", "--neutral")
    assert visitor.page.locator("#odds dd").all_inner_texts() == [
        f"{odds[name]:.0%}" for name in ("p_a", "p_draw", "p_b")
    ]
    scores = (
        laddermill.load("out")
        .history("Bittern", pool="chess")
        .query("opponents == 'Goshawk' and event == 'rated'")
        .score
    )
    assert visitor.page.locator("#record dd").all_inner_texts() == [
        str((scores == s).sum()) for s in (1, 0.5, 0)
    ]
    assert visitor.page.locator("#chart polyline").count() == 2


# Each pool's system and decimals.
POOLS = {
    "chess": ("portal-glicko", 0),
    "darts": ("portal-glicko", 0),
    "ron": ("ron-elo", 0),
    "skill": ("openskill", 2),
}


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    """The same matches in each pool. Players join one by one, so the last have few games."""
    chance, count = np.random.default_rng(1), 130
    pairs = np.array([chance.choice(4 + number // 11, 2, replace=False) for number in range(count)])
    log = pd.DataFrame(
        {
            "date": pd.date_range("2024-10-01", periods=count, freq="D"),
            "player_a": [f"P{number:02}" for number in pairs[:, 0]],
            "player_b": [f"P{number:02}" for number in pairs[:, 1]],
            "result": chance.choice([1, 0.5, 0], count, p=[0.45, 0.1, 0.45]),
        }
    )
    pools = {
        "chess": {
            "rating": {"scale": 3000},
            "leaderboard": {"tiers": {ODD[1]: 1400, "Gold": 1520}, "min_games": 4},
        },
        "darts": {"leaderboard": {"hidden": ["P02"], "provisional_games": 6}},
        "ron": {"system": "ron-elo"},
        "skill": {"system": "openskill", "leaderboard": {"tiers": {"Low": 0, "High": 25}}},
    }
    config = {
        "pools": pools,
        "seasons": {"yearly": "01-01"},
        "changes": [{"from": "2025", "pool": "skill", "leaderboard": {"provisional_games": 20}}],
    }
    folder = tmp_path_factory.mktemp("portal")
    laddermill.run(pd.concat([log.assign(pool=pool) for pool in POOLS]), folder, config=config)
    return folder


@pytest.mark.parametrize(("pool", "site"), list(zip(POOLS, [False, True, False, True], strict=True)))
def test_each_pool_is_shown_by_its_own_rules(visit, cli, portal, pool, site):
    visitor, (system, places) = visit(portal, site=site), POOLS[pool]
    boards = {}
    for address, options in (
        ("&day=2024-12-10", ("--as-of", "2024-12-10")),
        ("&season=2025", ("--season", "2025")),
        ("", ()),
    ):
        visitor.open(f"#/standings?pool={pool}{address}")
        rows = boards[address] = printed_board(cli, portal, pool, *options)
        found, wanted = (
            [[row.get(name) or "" for name in ("Rank", "Player", "Tier", "Rating", "±")] for row in table]
            for table in (visitor.table("Standings"), rows)
        )
        assert found == wanted and "? is provisional" in visitor.text
        assert {row["Rating"].endswith("?") for row in rows} == {True, False}
    assert visitor.page.inner_text("#about").endswith(f"{system} in {pool}")
    assert any(row.get("Tier") for row in rows) == (pool in ("chess", "skill"))
    first = boards["&season=2025"][0]
    assert visitor.table("Seasons")[0]["First"] == f"{first['Player']} {first['Rating']}"

    assert_movers(
        visitor, cli, portal, "2024-12-10", "2025-02-07", pool, places, "P02" if pool == "darts" else None
    )
    today = {row["Player"]: row["Rating"] for row in rows}
    for row in visitor.table("Risers"):
        assert row["Player"] not in today or row["Rating"].endswith(f"→ {today[row['Player']]}")

    new = next(row for row in rows if row["Rating"].endswith("?"))
    old = next(row for row in rows if not row["Rating"].endswith("?"))
    assert_history(visitor, cli, portal, new["Player"], pool)
    facts = dict(zip(*(visitor.page.locator(tag).all_inner_texts() for tag in ("dt", "dd")), strict=True))
    assert facts["Rating"] == " ± ".join(filter(None, (new["Rating"], new["±"])))
    assert facts.get("Tier") == new.get("Tier") and "? is provisional" in visitor.text
    visitor.follow("Compare with…")
    visitor.find(old["Player"])
    (odds,) = cli.json("predict", portal, new["Player"], old["Player"], "--pool", pool, "--neutral")
    assert visitor.page.locator("#odds dd").all_inner_texts() == [
        f"{odds[name]:.0%}" for name in ("p_a", "p_draw", "p_b")
    ]
    assert visitor.page.evaluate("window.hit") is None


def test_who_is_hidden_or_unranked_goes_by_the_pool(visit, portal):
    visitor = visit(portal)
    visitor.search("P02")
    assert [row["Pool"] for row in visitor.table("Players found")] == ["chess", "ron", "skill"]
    visitor.follow("P02")
    assert "Also in ron, skill." in visitor.text
    for view in ("standings", "movers", "results"):
        visitor.open(f"#/{view}?pool=darts")
        assert "P02" not in visitor.text
    assert "a hidden player" in visitor.text
    visitor.search("P14")
    standings = {row["Pool"]: row["Standing"] for row in visitor.table("Players found")}
    assert standings["chess"] == "Unranked: fewer than 4 games" and standings["darts"].startswith("Rank")
    visitor.open("#/standings?pool=darts")
    assert "fewer than 6 games" in visitor.text


def test_the_address_holds_the_view(visit, sample):
    visitor, seen = visit(sample), []
    page = visitor.page
    for step in (
        lambda: page.get_by_label("Pool").select_option(label="darts"),
        lambda: page.get_by_label("Standings of").select_option(label="Season 2024"),
        lambda: page.get_by_role("link", name="Games").click(),
        lambda: page.get_by_role("link", name="Puffin").first.click(),
        lambda: page.get_by_role("link", name="3 months").click(),
        lambda: page.locator("#chart").drag_to(
            page.locator("#chart"), source_position={"x": 200, "y": 50}, target_position={"x": 600, "y": 50}
        ),
    ):
        with visitor.moving():
            step()
        seen.append(page.locator("table").first.inner_text())
    assert len(set(seen)) == len(seen)
    page.reload()
    for table in reversed(seen):
        visitor.settle()
        assert (
            page.locator("table").first.inner_text() == table
            and page.locator("#pool :checked").inner_text() == "darts"
        )
        page.go_back()


def test_search_finds_anyone_and_says_where_and_why(visit, write):
    log = duels(
        *[(0, "O’Brien", "Søren", 1)] * 2,
        (0, "Søren", "7", 1),
        (0, "Hidden", "Søren", 1),
        (0, "José", "Li", 1),
    ).assign(pool=list("aaaab"))
    config = {
        "leaderboard": {"min_games": 2, "hidden": ["Hidden"]},
        "names": write("n.csv", "player,name\n7,Seven\nO’Brien,O’Brien\nSøren,Søren\nJosé,José\n"),
    }
    laddermill.run(
        log,
        "out",
        config=config | {"seasons": {"starts": {"one": "2024-01-01", "two": "2024-02-01"}}, "closed": "one"},
        as_of="2024-03-01",
    )
    visitor = visit("out")
    assert "Closed" in visitor.table("Seasons")[-1]["Season"]
    for typed, row in (
        ("o'brien", ["O’Brien", "a", "Rank 1"]),
        ("soren", ["Søren", "a", "Rank 2"]),
        ("sev", ["Seven", "a", "Unranked: fewer than 2 games"]),
        ("JOSE", ["José", "b", "Unranked: fewer than 2 games"]),
    ):
        visitor.search(typed)
        (found,) = visitor.table("Players found")
        assert [found["Player"], found["Pool"], found["Standing"]] == row
        assert visitor.page.locator("td.standing").bounding_box()["width"] > 70
    visitor.search("hid")
    assert "0 found" in visitor.text
    visitor.find("soren")
    assert visitor.table("Matches")[0]["Opponents"] == "a hidden player"


def test_with_display_names_a_team_is_listed_by_name(visit, write):
    rows = [("u1", "x", 2, 3), ("u2", "x", 2, 0), ("u3", "y", 1, 4), ("u4", "y", 1, 1)]
    log = pd.DataFrame(rows, columns=["player", "team", "rank", "score"]).assign(
        match_id=1, date="2024-01-05"
    )
    names = write("n.csv", "player,name\nu1,Bob\nu2,Ann\nu3,Zed\n")
    laddermill.run(log, "out", system="trueskill", config={"names": names})
    visitor = visit("out", site=True)
    visitor.follow("Results")
    (row,) = visitor.table("Latest results")
    assert re.fullmatch(r"Player #\w{4} \+\S+, Zed \+\S+ beat Ann -\S+, Bob -\S+ 5–3", row["Result"])
    visitor.follow("Bob")
    (row,) = visitor.table("Matches")
    assert re.fullmatch(r"Player #\w{4}, Zed\s+With Ann.", row["Opponents"]) and row["Result"] == "Lost 3–5"


@pytest.mark.parametrize("site", [False, True])
def test_names_stay_text(visit, site):
    log = duels(*((0, name, "Bob", 1) for name in ODD), (0, "A", "B", 1)).assign(
        pool=[ODD[1]] * len(ODD) + ["z"]
    )
    laddermill.run(log, "out", system="elo", config={"seasons": {"starts": {ODD[4]: "2024-01-01"}}})
    visitor = visit("out", "--title", ODD[0], site=site)
    assert {row["Player"] for row in visitor.table("Standings")} == {*ODD, "Bob"}
    visitor.follow(ODD[4])
    for name in ODD:
        visitor.find(name)
        assert visitor.page.title() == f"{name} · {ODD[0]}"
    assert visitor.page.evaluate("window.hit") is None


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 320)])
def test_every_view_fits_and_is_accessible(visit, sample, scheme, width):
    from axe_playwright_python.sync_playwright import Axe

    visitor = visit(sample, color_scheme=scheme, viewport={"width": width, "height": 700}, has_touch=True)
    steps = [
        (visitor.follow, name)
        for name in ("Results", "Movers", "Seasons", "Standings", "Garganey", "Compare with…")
    ]
    for step, name in [*steps, (visitor.find, "Shrike")]:
        step(name)
        violations = Axe().run(visitor.page).response["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == [], name
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= width
        lines = "links => links.map(link => link.getClientRects().length)"
        assert set(visitor.page.locator("td.name bdi:visible").evaluate_all(lines)) <= {1}
    visitor.page.locator("#chart").tap(position={"x": 50, "y": 80})
    assert visitor.page.inner_text("#readout").startswith("2024-0")


def test_by_keyboard(visit, sample):
    visitor = visit(sample)
    page = visitor.page
    page.keyboard.press("Tab"), page.keyboard.press("Tab")
    with visitor.moving():
        page.keyboard.type("kestr")
    visitor.settle()
    with visitor.moving():
        page.keyboard.press("Enter")
    assert page.locator(":focus").inner_text().startswith("Kestrel")
    page.locator("#chart").focus()
    scrolled = page.evaluate("scrollY")
    for key, start in (("Home", "2024-01"), ("ArrowRight", "2024-01"), ("End", "2025-12-19")):
        page.keyboard.press(key)
        assert page.inner_text("#readout").startswith(start)
    page.wait_for_timeout(300)
    assert page.evaluate("scrollY") == scrolled
    rows = page.get_by_role("table", name="Matches").locator("tbody tr")
    before = rows.count()
    page.get_by_role("button", name="Show more").press("Enter")
    page.keyboard.press("Tab")
    assert rows.nth(before).locator("a:focus").count() == 1


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Player 0 is in a third of the matches."""
    chance, count = np.random.default_rng(0), 24_000
    a = chance.integers(0, 2500, count) * (chance.random(count) > 0.33)
    log = pd.DataFrame(
        {
            "date": pd.date_range(START, periods=count, freq="10min"),
            "winner": a,
            "loser": (a + chance.integers(1, 2500, count)) % 2500,
        }
    )
    folder = tmp_path_factory.mktemp("crowd")
    laddermill.run(log, folder, system="glicko")
    return folder


def test_a_site_has_everyone_and_loads_only_what_is_opened(visit, cli, crowd):
    visitor = visit(crowd, site=True)
    board = cli.json("leaderboard", crowd)
    visitor.open("#/standings?page=11")
    assert [row["Player"] for row in visitor.table("Standings")] == [
        row["player"] for row in board[1000:1100]
    ]
    assert_history(visitor, cli, crowd, board[-1]["player"], "default")
    assert_movers(visitor, cli, crowd, "2024-01-31", "2024-02-29", "default")
    visitor.find("0")
    visitor.page.reload()
    visitor.settle()
    loaded = visitor.page.locator("script[src]").evaluate_all(
        "all => all.map(each => each.getAttribute('src'))"
    )
    assert sum(Path("site", name).stat().st_size for name in ["index.html", *loaded]) < 500_000
    assert "Zoom in" in visitor.text and len(visitor.table("Matches")) == board[0]["games"]


def test_the_single_file_says_what_it_leaves_out(visit, cli, crowd, monkeypatch):
    monkeypatch.setattr(
        writing, "ONE_FILE", Room(standings_rows=900, players=300, pages=50, match_rows=500, pools=5)
    )
    visitor = visit(crowd)
    assert re.search(r"room for \d+ of 2,\d+ ranked", visitor.text) and re.search(
        r"leaves out \d snapshots", visitor.text
    )
    visitor.follow("Movers")
    diff = laddermill.load(crowd).diff("2024-05-31", "2024-06-15")
    assert (
        "not complete" in visitor.text
        and visitor.table("Fallers")[0]["Player"] == diff.player[diff.rating_change.idxmin()]
    )
    visitor.find("0")
    assert "leaves out the first" in visitor.text and "only the later matches" in visitor.text


def test_nobody_ranked(visit):
    laddermill.run(duels((0, "A", "B", None, "A")), "out")
    assert "No player is ranked" in visit("out").text
    laddermill.run(duels((9, "A", "B", 1)), "out", as_of="2024-01-01", force=True)
    assert "No player is ranked" in visit("out").text


def test_back_returns_to_the_same_rows_place_and_focus(visit, sample):
    visitor = visit(sample, site=True)
    page = visitor.page
    visitor.find("Kestrel")
    table = page.get_by_role("table", name="Matches", exact=True)
    table.locator("xpath=following-sibling::button").click()
    link = table.locator("tbody tr").nth(70).get_by_role("link").first
    link.scroll_into_view_if_needed()
    state = "() => [scrollY, document.querySelectorAll('tr').length]"
    before = page.evaluate(state)
    with visitor.moving():
        link.press("Enter")
    with visitor.moving():
        page.go_back()
    assert page.evaluate(state) == before and before[0] > 0
    assert link.evaluate("link => link === document.activeElement")


def test_old_addresses_lead_to_the_player_and_unknown_pools_are_named(visit, cli, write):
    header = "date,pool,winner,loser\n"
    cli("run", write("log.csv", header + "2024-01-01,go,Annie,Bob\n"), "--out", "out")
    visitor = visit("out")
    visitor.find("Annie")
    alone = visitor.page.url.partition(".html")[2]
    more = header + "2024-01-02,chess,Ann,Bob\n2024-01-02,chess,Cy,Bob\n"
    aliases = write("aliases.csv", "alias,player\nAnnie,Ann\n")
    cli("update", write("more.csv", more), "--out", "out", "--set", f"aliases={aliases}")
    visitor = visit("out")
    assert visitor.page.locator("#pool option:checked").inner_text() == "chess"
    visitor.open(alone)
    assert visitor.page.inner_text("h2").startswith("Ann ")
    assert visitor.page.locator("#pool option:checked").inner_text() == "go"
    visitor.open("#/standings?pool=poker")
    assert "There is no pool poker here. This is chess." in visitor.text


def test_search_gives_ratings_and_ignores_what_cannot_be_seen(visit, cli, write):
    cli("run", write("log.csv", "date,winner,loser\n2024-01-01,علی\u200cرضا,Bob\n"), "--out", "out")
    visitor = visit("out")
    visitor.search("علیرضا")
    assert [row["Rating"] for row in visitor.table("Players found")] == ["5169?"]


def test_the_theme_is_kept(visit, sample):
    visitor = visit(sample, color_scheme="light")
    visitor.page.click("#theme")
    visitor.page.reload()
    assert visitor.page.evaluate("document.documentElement.style.colorScheme") == "dark"


def test_a_slow_or_broken_network(browser, cli, sample):
    cli("report", sample, "--site", "site")
    page, held = browser.new_page(), []
    page.route("**/ladder.js", lambda route: held.append(route))
    page.goto(Path("site/index.html").resolve().as_uri(), wait_until="commit")
    page.get_by_text("Loading…").wait_for()
    page.fill("#search", "Kest")
    held[0].abort()
    page.unroute("**/ladder.js")
    page.get_by_role("button", name="Try again").click()
    page.get_by_role("table", name="Players found").get_by_text("Kestrel").first.wait_for()
    assert page.input_value("#search") == "Kest" and page.get_by_text("Loading…").is_hidden()
    page.close()


def test_long_names_do_not_widen_a_phone(visit, cli, write):
    long = "W" * 70
    log = (
        f"date,pool,winner,loser\n2024-01-01,{long},{long},B\n2025-01-01,{long},{long},B\n2024-01-01,x,C,D\n"
    )
    cli("run", write("log.csv", log), "--out", "out", "--set", f"seasons.starts={{{long} = 2024-01-01}}")
    visitor = visit("out", viewport={"width": 360, "height": 700})
    for view in ("standings", "seasons", "results", "movers", "search"):
        visitor.open(f"#/{view}?pool={long}")
        assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 360, view
    visitor.find(long)
    assert visitor.page.evaluate("document.documentElement.scrollWidth") <= 360
