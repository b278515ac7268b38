"""Write arena.csv beside this file: half a year of a made-up team game with three modes.

Run it with `python data/make_arena.py`. The seed is fixed, so the file comes out the same.
"""

import csv
import datetime as dt
import random
from collections.abc import Iterator
from pathlib import Path

PLAYERS = "Badger Ermine Ferret Fox Hare Lynx Marten Mink Otter Polecat Sable Stoat Vole Weasel"
# The size of a team in each mode, and how often the mode is played.
MODES = {"duel": (1, 3), "doubles": (2, 5), "siege": (3, 1)}


def skills(players: list[str], chance: random.Random) -> dict[str, dict[str, float]]:
    """Draw each player's true skill in each mode, around a level that the modes share."""
    level = {name: chance.gauss(0, 140) for name in players}
    return {mode: {name: own + chance.gauss(0, 70) for name, own in level.items()} for mode in MODES}


def play(skill: dict[str, float], size: int, chance: random.Random) -> Iterator[tuple[str, str, bool, int]]:
    """Play a match of two random teams. Yield each player, their team, whether it won, and their kills."""
    names = chance.sample(list(skill), 2 * size)
    shown = [skill[name] + chance.gauss(0, 200) for name in names]
    red_won = sum(shown[:size]) > sum(shown[size:])
    for index, (name, own) in enumerate(zip(names, shown, strict=True)):
        team, has_won = ("red", red_won) if index < size else ("blue", not red_won)
        yield name, team, has_won, max(round(12 + (own - sum(shown) / len(shown)) / 50), 0)


def main() -> None:
    chance = random.Random(5)
    skill = skills(PLAYERS.split(), chance)
    with Path(__file__).with_name("arena.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("match_id", "played_at", "mode", "player", "team", "place", "kills"))
        for number in range(1, 181):
            day = dt.date(2025, 1, 1) + dt.timedelta(number)
            mode = chance.choices(list(MODES), [often for _, often in MODES.values()])[0]
            for name, team, has_won, kills in play(skill[mode], MODES[mode][0], chance):
                writer.writerow((number, day, mode, name, team, 1 if has_won else 2, kills))


if __name__ == "__main__":
    main()
