"""Write the made-up logs of the guides to a game, a sport and contests, which the package ships.

Run it with `python data/make_guide_samples.py`. The seed is fixed, so the files come out the same.
"""

import csv
import datetime as dt
import random
from collections.abc import Iterator
from pathlib import Path

from make_arena import MODES, PLAYERS, play, skills
from make_sample import HANDLES

FOLDER = Path(__file__).parents[1] / "pipeline" / "laddermill" / "samples"
TEAMS = """
    Ashford Brookvale Castleton Dunmore Eastwick Fairhaven
    Glenrock Highcliff Ironbridge Kingsmead Lakeside Millbrook
"""
# The last season stops halfway, and its remaining matches are listed without goals.
LAST_PLAYED = dt.date(2025, 10, 25)

Row = tuple[object, ...]


def game(chance: random.Random) -> Iterator[Row]:
    """Yield three months of a team game, in which Stoat often leaves and others seldom do."""
    yield "match_id", "played_at", "mode", "player", "team", "result", "kills", "disconnected"
    skill = skills(PLAYERS.split() + HANDLES.split()[:10], chance)
    for number in range(540):
        played_at = f"{dt.date(2025, 4, 1) + dt.timedelta(number // 6)} {17 + number % 6}:00"
        mode = chance.choice(list(MODES))
        for name, team, has_won, kills in play(skill[mode], MODES[mode][0], chance):
            has_left = not has_won and chance.random() < (0.5 if name == "Stoat" else 0.01)
            result = "win" if has_won else "loss"
            yield number + 1, played_at, mode, name, team, result, kills, "yes" if has_left else "no"


def rounds(teams: list[str]) -> Iterator[list[tuple[str, str]]]:
    """Yield the rounds of a season, in which each team meets every other at home and away."""
    for number in range(2 * (len(teams) - 1)):
        turn = number % (len(teams) - 1)
        circle = teams[:1] + teams[1 + turn :] + teams[1 : 1 + turn]
        pairs = [(circle[index], circle[-1 - index]) for index in range(len(teams) // 2)]
        yield [(b, a) if number % 2 else (a, b) for a, b in pairs]


def sport(chance: random.Random) -> Iterator[Row]:
    """Yield ten seasons of a football league with a home advantage."""
    yield "date", "home_team", "away_team", "home_goals", "away_goals"
    strength = {team: chance.gauss(0, 0.3) for team in TEAMS.split()}
    for year in range(2016, 2026):
        strength = {team: 0.9 * old + chance.gauss(0, 0.13) for team, old in strength.items()}
        for week, pairs in enumerate(rounds(chance.sample(list(strength), len(strength)))):
            day = dt.date(year, 8, 16) + dt.timedelta(weeks=week)
            for home, away in pairs:
                lead = strength[home] - strength[away] + 0.25
                # Each side has 30 chances, and the stronger takes more of them.
                goals = [sum(chance.random() < 0.045 * 2**own for _ in range(30)) for own in (lead, -lead)]
                yield day, home, away, *(goals if day <= LAST_PLAYED else ("", ""))


def contests(chance: random.Random) -> Iterator[Row]:
    """Yield 24 contests, each entered by about half of 280 people."""
    yield "contest", "date", "player", "place"
    skill = {f"{handle}{digit}": chance.gauss(0, 250) for handle in HANDLES.split() for digit in range(10)}
    for number in range(24):
        day = dt.date(2025, 1, 11) + dt.timedelta(weeks=2 * number)
        shown = {name: own + chance.gauss(0, 160) for name, own in skill.items() if chance.random() < 0.5}
        for place, name in enumerate(sorted(shown, key=shown.__getitem__, reverse=True), 1):
            yield f"Round {number + 1}", day, name, place


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    for rows in (game, sport, contests):
        with (FOLDER / f"{rows.__name__}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(rows(random.Random(3)))


if __name__ == "__main__":
    main()
