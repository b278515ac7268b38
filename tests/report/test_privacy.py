"""With display names, a report tells nothing of the accounts, and it never does of hidden players."""

import base64
import hashlib
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import laddermill
from laddermill.report import page as writing
from laddermill.report.plan import Room
from support import duels, file_contents

ACCOUNTS = [f"{name}@example.org" for name in ("ann", "bob", "bob2", "cy", "cy2", "dee")]
NAMES = "player,name\n" + "".join(map("{},{}\n".format, ACCOUNTS, ["Ann", "Bob", "Bob", "Cy", "Cy"]))
LOG = duels(*((day, ACCOUNTS[day - 1], ACCOUNTS[day], 1) for day in range(6)))
LOG = LOG.assign(match_id=[f"{account}/1" for account in ACCOUNTS])


def parts_of(ladder, **options):
    ladder.report("page.html", **options)
    found = re.findall(
        r'id="part-(.*?)" type="application/json">(.*?)</script>', Path("page.html").read_text()
    )
    return {name: json.loads(text) for name, text in found}


def stored(config):
    laddermill.run(LOG, "out", config=config)
    return laddermill.load("out")


def addresses(ladder):
    search = parts_of(ladder)["search"]
    return dict(zip(search["name"], search["id"], strict=True))


def plain_hash(account):
    return base64.urlsafe_b64encode(hashlib.sha256(account.encode()).digest())[:10].decode()


@pytest.fixture
def config(cli, write, monkeypatch):
    monkeypatch.delenv("LADDERMILL_SITE_KEY", raising=False)
    return {"names": write("names.csv", NAMES), "leaderboard": {"hidden": [ACCOUNTS[4]]}}


@pytest.mark.parametrize("page", [{"site": "site"}, {"to": "site/index.html"}])
def test_no_account_is_in_a_report_or_left_from_an_earlier_site(config, page):
    laddermill.rate(LOG).report(site="site")
    assert plain_hash(ACCOUNTS[0]).encode() in b"".join(file_contents("site").values())
    ladder = stored(config)
    ladder.report(**page)
    written = str(file_contents("site"))
    assert "example.org" not in written and not any(plain_hash(each) in written for each in ACCOUNTS)
    # Cy's namesake is hidden, and a tag would give that away.
    names = sorted(re.sub("#[a-z]{4}$", "#", name) for name in addresses(ladder))
    assert names == ["Ann", "Bob #", "Bob #", "Cy", "Player #"]


def test_addresses_follow_the_secret(cli, config, monkeypatch):
    first = addresses(stored(config))
    laddermill.run(LOG, "out", config=config, system="elo")
    assert addresses(laddermill.load("out")) == first
    cli("rollback", "out")
    assert addresses(laddermill.load("out")) == first
    shutil.rmtree("out")
    others = [stored(config), *(laddermill.rate(LOG, config=config) for _ in "ab")]
    assert len({first["Ann"], *(addresses(ladder)["Ann"] for ladder in others)}) == 4
    assert addresses(others[1]) == addresses(others[1])
    monkeypatch.setenv("LADDERMILL_SITE_KEY", "a long random text")
    assert addresses(others[0]) == addresses(others[1]) == addresses(others[2])


def test_without_names_shared_addresses_keep_working(config):
    assert addresses(stored(None)) == {account: plain_hash(account) for account in ACCOUNTS}


def test_tags_that_collide_are_made_longer(config):
    log = duels(*((0, f"a{number}", f"b{number}", 1) for number in range(1000)))
    assert len(addresses(laddermill.rate(log, config=config | {"leaderboard": {}}))) == 2000


@pytest.mark.parametrize("top", [None, 2])
def test_no_order_depends_on_the_accounts(cli, write, top):
    """Two pairs draw, twice, in a log that is sorted by account. So everything is tied."""

    def page(accounts):
        team = dict(zip(accounts, "xxyy", strict=True))
        rows = [(day, f"2024-0{day}-05", each, team[each], 1) for day in (1, 2) for each in sorted(accounts)]
        log = pd.DataFrame(rows, columns=["match_id", "date", "player", "team", "rank"])
        names = write("names.csv", "player,name\n" + "".join(map("{},{}\n".format, accounts, "ABCD")))
        ladder = laddermill.rate(
            log, system="trueskill", config={"names": names, "seasons": {"yearly": "01-01"}}
        )
        text = json.dumps(parts_of(ladder, top=top))
        for name, address in addresses(ladder).items():
            text = text.replace(address, name)
        return text

    assert page("pqrs") == page("srqp")


def test_the_odds_do_not_span_a_hidden_players_rating(cli):
    log = duels((0, "Hidden", "Ann", 1), (0, "Bob", "Cy", 0.5))
    ladder = laddermill.rate(log, system="elo", config={"leaderboard": {"hidden": ["Hidden"]}})
    ratings = ladder.leaderboard().rating
    assert parts_of(ladder)["odds-0"]["leads"][-1] == pytest.approx(ratings.max() - ratings.min() + 1)


def test_a_player_hidden_in_one_pool_is_not_given_away_there_as_a_big_mover(cli, monkeypatch):
    """There is room for few, and Zed, who is last in both pools, has fallen furthest."""
    rows = [(0, f"p{n}", f"q{n}", 1) for n in range(20)] + [(0, "p0", "Zed", 1)]
    log = duels(*rows, *((40, f"q{n}", "Zed", 1) for n in range(5)))
    log = pd.concat([log.assign(pool=pool) for pool in ("open", "secret")])
    monkeypatch.setattr(
        writing, "ONE_FILE", Room(standings_rows=900, players=10, pages=10, match_rows=500, pools=5)
    )
    config = {"pools": {"secret": {"leaderboard": {"hidden": ["Zed"]}}}}
    parts = parts_of(laddermill.rate(log, system="elo", config=config))
    pools = {pool["number"]: pool["name"] for pool in parts["ladder"]["pools"]}
    found = zip(parts["search"]["name"], parts["search"]["pool"], strict=True)
    assert [pools[pool] for name, pool in found if name == "Zed"] == ["open"]
