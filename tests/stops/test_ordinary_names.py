"""The names of an ordinary night raise no stop: gamer tags, renames, and the public logs."""

import datetime as dt
import random
import re
import tomllib
from collections import Counter

import pandas as pd
import pytest

import laddermill
from laddermill.model.roster import is_slip
from laddermill.stops.names import pairs_among
from laddermill.store.folder import Folder

WORDS = ["wolf", "fox", "pro", "dark", "tiger", "ace", "ninja", "cat", "king", "shadow", "ghost", "lisa"]
FORMS = (
    "{}{}",
    "{}_{}",
    "{}.{}",
    "{} {}",
    "xX{}{}Xx",
    "[R&B]{}{}",
    "{}+{}",
    "{}/{}",
    "{} and {}",
    "{}\u200b{}",
)
FIRST_NIGHT = dt.date(2024, 1, 1)


def tags(count, rng):
    """Distinct tags, many of which differ only in case, a letter or punctuation."""
    found = {}
    while len(found) < count:
        tag = rng.choice(FORMS).format(rng.choice(WORDS), rng.choice(WORDS))
        tag = rng.choice([tag, tag.title(), tag.upper()]) + rng.choice(
            ["", ".", "s", str(rng.randrange(100))]
        )
        found[tag] = None
    return list(found)


class Game:
    """Each night brings new accounts, and renames, a third of which go back to an earlier name."""

    def __init__(self, accounts, nights):
        self.rng = random.Random(1)
        self.free, self.per_night = tags(accounts + 30 * nights, self.rng), accounts // nights
        self.names, self.renames, self.games = [], [], Counter()

    def rename(self, count):
        for names in self.rng.sample(self.names, count if self.names else 0):
            names.append(self.free.pop())
            self.renames.append(names[-2:])
            if self.rng.random() < 1 / 3:
                names.append(names[-2])
                self.renames.append(names[-2:])
        pd.DataFrame(self.renames, columns=["alias", "player"]).to_csv("aliases.csv", index=False)

    def play(self, night):
        known = len(self.names)
        self.names += [[self.free.pop()] for _ in range(self.per_night)]
        accounts = [*range(known, len(self.names)), *self.rng.sample(range(known), min(known, 200))]
        self.games.update(accounts)
        players = [self.names[account][-1] for account in accounts]
        day = FIRST_NIGHT + dt.timedelta(night)
        return pd.DataFrame({"played_at": day, "winner": players[::2], "loser": players[1::2]})


def play_nights(accounts, nights, renames, closes):
    game, stops, overrides = Game(accounts, nights), [], {"aliases": "aliases.csv"} if renames else {}
    for night in range(nights):
        game.rename(renames)
        log = game.play(night)
        if closes and night == nights // 3:
            overrides = {"closed": str(FIRST_NIGHT + dt.timedelta(night - 1))}
        try:
            summary = laddermill.update(log, "L", overrides=overrides)
        except laddermill.DataError as error:
            stops.append(str(error))
            key, value = re.search(r"--set (\S+)=(\w+)", str(error)).groups()
            summary = laddermill.update(
                log, "L", overrides=overrides | {key: tomllib.loads(f"v={value}")["v"]}
            )
        overrides = {}
        assert summary.rejected == 0
    assert len(stops) == 1 and len(stops[0].splitlines()) <= 20
    games = laddermill.load("L").leaderboard().set_index("player").games.to_dict()
    assert games == {names[-1]: game.games[account] for account, names in enumerate(game.names)}


@pytest.mark.parametrize(("renames", "closes"), [(0, False), (30, False), (30, True)])
def test_a_week_of_a_game_stops_once(cli, renames, closes):
    play_nights(3_000, 6, renames, closes)


@pytest.mark.slow
@pytest.mark.parametrize(("renames", "closes"), [(0, False), (30, True)])
def test_sixty_nights_of_sixty_thousand_tags_stop_once(cli, renames, closes):
    play_nights(60_000, 60, renames, closes)


@pytest.mark.parametrize(
    ("log", "config"),
    [
        ("internationals/results.csv", None),
        ("england/*.csv", "england/settings.toml"),
        ("nfl/nfl_games.csv", "nfl/settings.toml"),
        ("formula1/races.csv", None),
        ("atp-tour/matches.parquet", None),
        ("cwl/games.parquet", None),
        ("tennis/atp_matches_2023.csv", "tennis/singles.toml"),
        ("tennis/atp_matches_doubles_2019.csv", "tennis/doubles.toml"),
    ],
)
def test_no_prefix_of_a_public_log_has_a_slip(cli, shared, log, config):
    """Counts only grow, so the longest prefix with under a hundred players has the slips of all."""
    options = ["--config", shared / "real" / config] if config else []
    cli("run", shared / "real" / log, *options, "--every", "year", "--out", "L")
    reader = Folder("L").open()
    names, games = reader.roster().names.strings.to_pylist(), Counter()
    for code in (code for matches in reader.matches() for code in matches.player.tolist()):
        if len(games) == 99 and names[code] not in games:
            break
        games[names[code]] += 1
    regulars = [name for name, count in games.items() if count >= 5]
    assert len(games) > 20
    assert [
        pair for separator in ("/", "&", "+", " and ", ",") for pair in pairs_among(list(games), separator)
    ] == []
    assert [
        (name, meant) for name in games for meant in regulars if name != meant and is_slip(name, meant)
    ] == []
