"""Write the log of `laddermill sample club`: a made-up table tennis club, as its secretary would type it."""

import datetime as dt
import random
from pathlib import Path

NAMES = [
    "Priya",
    "Tom",
    "Mei",
    "Jonas",
    "Amara",
    "Carlos",
    "Hannah",
    "Yusuf",
    "Ingrid",
    "Dev",
    "Rosa",
    "Kofi",
]
FIRST_EVENING = dt.date(2025, 1, 14)
WEEKS = 22
SETS_TO_WIN = 3


def play(rng: random.Random, lead: float) -> str:
    """The score in sets, when the first player is stronger by `lead` Elo points."""
    sets = [0, 0]
    while max(sets) < SETS_TO_WIN:
        first_wins = rng.random() < 1 / (1 + 10 ** (-lead / 400))
        sets[0 if first_wins else 1] += 1
    return f"{sets[0]}-{sets[1]}"


def main() -> None:
    rng = random.Random(1)
    strength = {name: -22 * position for position, name in enumerate(NAMES)}
    lines = ["Date,Player 1,Player 2,Score,Notes"]
    for week in range(WEEKS):
        day = FIRST_EVENING + dt.timedelta(weeks=week)
        present = rng.sample(NAMES, 10)
        for first, second in zip(present[::2], present[1::2], strict=True):
            score = play(rng, strength[first] - strength[second])
            note = "close one" if "2" in score and rng.random() < 0.2 else ""
            lines.append(f"{day:%d/%m/%Y},{first},{second},{score},{note}")
    path = Path(__file__).parent.parent / "pipeline" / "laddermill" / "samples" / "club.csv"
    path.write_text("\n".join(lines) + "\n", "utf-8", newline="\n")


if __name__ == "__main__":
    main()
