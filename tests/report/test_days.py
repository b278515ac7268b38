"""Standings, seasons and movers of any day, in a real browser, against `leaderboard` and `diff`."""

import re

import numpy as np
import pandas as pd
import pytest

import laddermill
from laddermill.cli.output import shown
from laddermill.replay.cursor import ReplayInput
from laddermill.report import page as writing
from laddermill.report import plan
from laddermill.report.plan import Room
from report.test_in_browser import browser, visit  # noqa: F401

# ruff: noqa: F811
pytestmark = pytest.mark.browser
SEASONS = {"starts": {"Season 1": "2024-01-01", "Spring": "2024-02-11"}}


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    """Ratings that wander, so that the leaders of January are not those of April."""
    chance, count = np.random.default_rng(1), 2400
    a = chance.integers(0, 130, count)
    log = pd.DataFrame(
        {
            "date": pd.date_range("2024-01-05", periods=count, freq="h"),
            "winner": a,
            "loser": (a + chance.integers(1, 130, count)) % 130,
        }
    )
    folder = tmp_path_factory.mktemp("club")
    settings = {"seasons": SEASONS, "leaderboard": {"rank_by": "conservative", "caution": 2}}
    laddermill.run(log, folder, config=settings, system="glicko")
    return folder


def ranks(rows):
    return [(int(row["Rank"]), row["Player"]) for row in rows]


def board(cli, ladder, *options):
    return [(row["rank"], row["player"]) for row in cli.json("leaderboard", ladder, *options)]


def assert_movers(visitor, cli, ladder, start, end):
    diff = cli.json("diff", ladder, start, end)
    found = {row["Player"]: row["Change"] for title in ("Risers", "Fallers") for row in visitor.table(title)}
    assert found == {
        row["player"]: shown(row["rating_change"], 0, True) for row in diff if row["rating_change"]
    }


def test_any_day_and_season(visit, cli, club):
    visitor = visit(club, site=True)
    page = visitor.page
    assert "only" not in visitor.text
    page.get_by_label("Day", exact=True).fill("2024-03-14")
    with visitor.moving():
        page.get_by_role("button", name="Show", exact=True).click()
    rows, wanted = visitor.table("Standings"), cli.json("leaderboard", club, "--as-of", "2024-03-14")[:100]
    assert [(row["Player"], row["Conservative"]) for row in rows] == [
        (row["player"], shown(row["rating"] - 2 * row["deviation"], 0)) for row in wanted
    ]
    assert "the rating less 2 times" in visitor.text
    assert (
        page.get_by_role("link", name="Next").first.bounding_box()["y"]
        < page.locator("td").first.bounding_box()["y"]
    )

    for name, title in (("Season 1", "Season 1"), ("Spring", "Spring")):
        with visitor.moving():
            page.get_by_label("Standings of").select_option(label=title)
        assert page.locator("h2").first.inner_text().strip() == title
        assert [(row["Player"], int(row["Games"])) for row in visitor.table("Standings")] == [
            (row["player"], row["games"]) for row in cli.json("leaderboard", club, "--season", name)[:100]
        ]

    visitor.follow("Movers")
    for label in ("Any two days", "Spring"):
        with visitor.moving():
            page.get_by_label("Movers of").select_option(label=label)
    assert_movers(visitor, cli, club, "Season 1", "Spring")
    visitor.open("#/movers?from=Season+1&to=2024-03-14")
    assert_movers(visitor, cli, club, "Season 1", "2024-03-14")

    page.set_viewport_size({"width": 360, "height": 700})
    visitor.open("#/movers?from=2020-01-01&to=2024-01-05")
    new = {
        row["player"]: shown(row["rating_to"], 0)
        for row in cli.json("diff", club, "2020-01-01", "2024-01-05")
    }
    table = page.get_by_role("table", name="Newcomers")
    assert table.locator("th:visible").all_inner_texts() == ["Player", "Rating"]
    assert {row["Player"].split()[0]: row["Rating"].rstrip("?") for row in visitor.table("Newcomers")} == new


def test_a_day_that_is_not_there_is_announced(visit, cli, club, monkeypatch):
    monkeypatch.setattr(plan, "_DAILY_ROWS", 130 * 10)
    monkeypatch.setattr(plan, "_FEW_PLAYERS", 100)
    visitor = visit(club, site=True)
    assert "has every day from 2024-04-08 on, and only some days before that" in visitor.text
    visitor.page.get_by_label("Day", exact=True).fill("2024-03-25")
    assert "The nearest day is 2024-03-31" in visitor.page.inner_text("#nearest")
    visitor.open("#/standings?day=2024-03-25")
    assert "no standings for 2024-03-25" in visitor.text
    assert ranks(visitor.table("Standings")) == board(cli, club, "--as-of", "2024-03-31")[:100]


def test_a_small_file_has_no_holes_in_its_ranks(visit, cli, club, monkeypatch):
    monkeypatch.setattr(
        writing, "ONE_FILE", Room(standings_rows=600, players=40, pages=5, match_rows=50, pools=5)
    )
    visitor = visit(club)
    for day in ("2024-01-31", "2024-04-13"):
        visitor.open(f"#/standings?day={day}")
        last = int(re.search(r"whole down to rank (\d+)", visitor.text)[1])
        assert last >= 8 and ranks(visitor.table("Standings")) == board(cli, club, "--as-of", day)[:last]
    visitor.open("#/movers?from=2024-01-31&to=2024-02-29")
    assert "Risers" in visitor.text and "Newcomers" not in visitor.text


def test_shared_titles_and_hidden_winners(visit):
    games = [("2023-03-01", "Ann", "Bo"), ("2023-03-01", "Cy", "Dee")]
    games += [("2024-03-01", "Zuleika", "Fay"), ("2025-03-01", "Ann", "Bo")]
    log = pd.DataFrame(games, columns=["date", "winner", "loser"])
    settings = {
        "seasons": {"yearly": "01-01"},
        "leaderboard": {"min_games": 1},
        "changes": [{"from": "2025-02-01", "leaderboard": {"hidden": ["Zuleika"]}}],
    }
    laddermill.run(
        pd.concat([log.assign(pool="go"), log.assign(pool="pool")]), "out", config=settings, system="elo"
    )
    visitor = visit("out")
    visitor.open("#/seasons?pool=go")
    assert visitor.page.inner_text("h2") == "Seasons in go"
    _, hidden, shared = visitor.table("Seasons")
    assert re.findall(r"[A-Z]\w+", shared["First"]) == ["Ann", "Cy"] and shared["Second"] == ""
    assert hidden["First"] == "a hidden player" and hidden["Second"].startswith("Fay")
    visitor.open("#/standings?pool=go&season=2024")
    assert "1 hidden player" in visitor.text and "Zuleika" not in visitor.page.content()


def test_a_report_replays_from_the_start_once(cli, sample, monkeypatch):
    firsts, play = [], ReplayInput.play
    monkeypatch.setattr(
        ReplayInput,
        "play",
        lambda own, states, matches, *rest: (
            firsts.append(matches.time[0]) or play(own, states, matches, *rest)
        ),
    )
    cli("report", sample, "--to", "page.html")
    assert firsts.count(min(firsts)) == 1


def test_a_players_page_shows_the_value_that_ranks(visit, cli, club):
    leader = cli.json("leaderboard", club)[0]
    visitor = visit(club, site=True)
    visitor.page.get_by_role("link", name=leader["player"], exact=True).first.click()
    fact = visitor.page.locator(".facts div", has_text="Conservative").locator("dd")
    assert fact.text_content() == shown(leader["rating"] - 2 * leader["deviation"], 0)


def test_movers_count_the_games_that_were_played(visit, tmp_path):
    (tmp_path / "ratings.csv").write_text("player,rating,games,at\nCy,1500,55,\nBob,1500,0,2024-01-10\n")
    days = ["2024-01-01", "2024-01-02", "2024-01-20"]
    log = pd.DataFrame({"date": days, "winner": ["Ann", "Ann", "Cy"], "loser": "Bob"})
    laddermill.run(log, tmp_path / "out", config={"ratings": tmp_path / "ratings.csv"}, system="elo")
    visitor = visit(tmp_path / "out", site=True)
    visitor.open("#/movers?from=2024-01-02&to=2024-01-20")
    rows = [*visitor.table("Newcomers"), *visitor.table("Risers")]
    assert {row["Player"]: row["Games"] for row in rows} == {"Cy": "1", "Bob": "1"}
