"""Matches of over two sides: places on the players' pages, and each event's own page."""

# ruff: noqa: F811
import json
import re

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.cli.output import shown
from laddermill.report import page as writing
from laddermill.report.plan import Room
from report.test_in_browser import ODD, browser, visit  # noqa: F401
from report.test_privacy import addresses, parts_of
from support import file_contents

COLUMNS = ["match_id", "date", "player", "rank"]


def race(match_id, date, players, ranks=None):
    ranks = ranks or range(1, len(players) + 1)
    return pd.DataFrame([(match_id, date, *row) for row in zip(players, ranks, strict=True)], columns=COLUMNS)


@pytest.fixture(scope="module")
def contests(tmp_path_factory):
    """Two fields of 1,250 on one day. In the second, players tie in sevens."""
    players, folder = [f"P{number:04}" for number in range(1250)], tmp_path_factory.mktemp("contests")
    shuffled = list(np.random.default_rng(1).permutation(players))
    log = [
        race("secret-1", "2024-03-01 10:00", players),
        race("secret-2", "2024-03-01 15:00", shuffled, [1 + row // 7 * 7 for row in range(1250)]),
    ]
    laddermill.run(pd.concat(log), folder / "out", system="kalman")
    return folder / "out", shuffled


@pytest.mark.browser
@pytest.mark.parametrize(("site", "width"), [(True, 360), (False, 744), (True, 1080)])
def test_a_players_row_leads_to_their_row_of_the_event(visit, contests, site, width):
    from axe_playwright_python.sync_playwright import Axe

    ladder, shuffled = contests
    visitor, name = visit(ladder, site=site, viewport={"width": width, "height": 700}), shuffled[1143]
    page, own = visitor.page, laddermill.load(ladder).history(name).iloc[-1]

    def assert_fits():
        violations = Axe().run(page, options={"resultTypes": ["violations"]}).response["violations"]
        assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert "W–D–L" not in page.text_content("main")

    assert "First places" in page.text_content("main")
    visitor.find(name)
    assert_fits()
    row, expected = visitor.table("Matches")[0], round(1 + 1249 * (1 - own.expected))
    told = f"Joint 1,142nd of 1,250, expected {expected:,}(st|nd|rd|th), performance {own.performance:,.0f}"
    assert re.fullmatch(told, row["Result"]) and row["Opponents"] == "1,249 others"
    with visitor.moving():
        page.get_by_role("link", name="Joint 1,142nd of 1,250").press("Enter")
    assert_fits()
    focused = page.locator("tr:focus")
    assert name in focused.inner_text() and 0 < focused.bounding_box()["y"] < 700
    assert "Event 2 on 2024-03-01" in visitor.text and "secret" not in page.url + page.content()
    rows = visitor.table("Places")
    wanted = sorted((1 + row // 7 * 7, player) for row, player in enumerate(shuffled))[1100:1200]
    assert [(row["Place"], row["Player"][:5]) for row in rows] == [(f"{a:,}", b) for a, b in wanted]
    [row] = (row for row in rows if row["Player"].startswith(name))
    before, after = (int(shown(float(each), 0)) for each in (own.rating_before, own.rating_after))
    assert (int(row["Rating"]), int(row["Change"])) == (after, after - before)
    if site:
        assert page.locator("script[src*='places-']").count() == 1
        assert b"secret" not in b"".join(file_contents("site").values())
    visitor.follow("First")
    assert visitor.table("Places")[0]["Place"] == "1"


@pytest.mark.browser
def test_teams_leavers_and_the_hidden_in_an_event(visit):
    log = race(1, "2024-01-01", [*ODD[:2], "Zed", "Ann", "Bob", "Cy", "Dee"], [1, 1, 2, 2, 3, 3, 4])
    log = log.assign(team=list("aabcdde"), disconnected=log.player == "Dee")
    config = {"leaderboard": {"hidden": ["Zed"]}, "unfinished": "finishers"}
    laddermill.run(log, "out", system="trueskill", config=config)
    visitor = visit("out")
    visitor.follow("Results")
    visitor.follow("Full table")
    rows = visitor.table("Places")
    assert [(row["Place"], row["Player"]) for row in rows] == [
        ("1", ODD[0]),
        ("with", ODD[1]),
        ("2", "Ann"),
        ("2", "a hidden player"),
        ("4", "Bob"),
        ("with", "Cy"),
        ("–", "Dee (disconnected)"),
    ]
    assert [rows[3][name] for name in ("Expected", "Rating", "Change")] == ["", "", ""]
    assert "Performance" not in rows[0] and "7 players, and 4 rated sides" in visitor.text
    for address in ("day=2024-01-01&n=2", "day=2024-01-01&n=-5", "day=2023-01-01", "day=x&n=y", ""):
        visitor.open(f"#/event?{address}")
        assert "No such event" in visitor.text


@pytest.mark.browser
def test_a_file_links_only_to_the_events_that_it_has_room_for(visit, monkeypatch):
    log = pd.concat(race(day, f"2024-01-0{day}", list("ABCD")) for day in range(1, 6))
    laddermill.run(log, "out", system="openskill")
    monkeypatch.setattr(writing, "ONE_FILE", Room(900, players=10, pages=10, match_rows=40, pools=5))
    visitor = visit("out")
    visitor.find("B")
    assert len(visitor.table("Matches")) == 5 and "no tables of events before 2024-01-04" in visitor.text
    links = visitor.page.locator("td.result a").evaluate_all("links => links.map(link => link.hash)")
    for address, day in zip(links, ("2024-01-05", "2024-01-04"), strict=True):
        visitor.open(address)
        assert day in visitor.text and len(visitor.table("Places")) == 4


@pytest.mark.browser
def test_an_address_outlasts_other_days_and_pools(visit):
    first = [race(n, f"2024-02-01 1{n}:00", list(names)) for n, names in enumerate(("ABC", "CAB"))]
    laddermill.run(log := pd.concat(first).assign(pool="karts"), "out", system="openskill")
    visitor = visit("out", site=True)
    visitor.follow("Results")
    visitor.follow("Full table")
    late = [race(7, "2024-01-01 09:00", list("BCA")).assign(pool="karts")]
    late += [race(8, "2024-02-01 09:00", list("WXYZ")).assign(pool="bikes")]
    laddermill.run(pd.concat([*late, log]), "later", system="openskill")
    (later := visit("later", site=True)).open("#" + visitor.page.url.partition("#")[2])
    assert [row["Player"] for row in later.table("Places")] == list("CAB")


@pytest.mark.parametrize("named", [False, True])
def test_an_events_table_tells_nothing_of_a_hidden_players_name(cli, write, named):
    def tables(hidden):
        players = sorted(["B", "D", "F", hidden])
        log = race(1, "2024-01-01", players, [1 + (each == "B") for each in players])
        config = {"leaderboard": {"hidden": [hidden]}}
        if named:
            config["names"] = write("names.csv", "player,name\nB,B\nD,D\nF,F\n")
        ladder = laddermill.rate(log, system="elo", config=config)
        part = parts_of(ladder)["places-0"]
        assert part["name"] == ["D", "F", None, "B"] and part["rating"][2] == part["change"][2] == 0
        text = json.dumps(part)
        for name, address in addresses(ladder).items():
            text = text.replace(address, name)
        return text

    assert tables("A") == tables("E") == tables("Z")


def test_a_row_of_a_large_event_names_only_teammates(cli):
    log = race(1, "2024-01-01", [f"P{n:02}" for n in range(60)], [20 - n // 3 for n in range(60)])
    parts = parts_of(laddermill.rate(log.assign(team=log["rank"]), system="openskill"))
    pages, people = parts["players-0"]["pages"], parts["players-0"]["people"]
    assert len(pages) == 60
    for page in pages:
        team = [f"P{int(page['name'][1:]) // 3 * 3 + n:02}" for n in range(3)]
        named = [people[str(code // 10)][1] for code in page["latest"]["others"]]
        assert sorted([*named, page["name"]]) == team and page["latest"]["unnamed"] == [57]
