"""Write old/, as a club's former ladder might have left it: logs of two shapes, and its table of ratings.

Run it with `python data/make_old_ladder.py`. It rates the sample's chess by Elo, in whole points.
"""

import csv
from collections import Counter, defaultdict
from pathlib import Path

SCORES = {"1-0": 1, "1/2-1/2": 0.5, "0-1": 0}


def save(name: str, header: str, rows: list[tuple]) -> None:
    Path("old").mkdir(exist_ok=True)
    with Path("old", name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def main() -> None:
    with Path(__file__).with_name("sample.csv").open() as file:
        games = [row for row in csv.DictReader(file) if row["pool"] == "chess" and row["result"]]
    logs, ratings, played, table = defaultdict(list), defaultdict(lambda: 1500), Counter(), []
    for game in games:
        number, time, a, b = (game[name] for name in ("match_id", "played_at", "player_a", "player_b"))
        score = SCORES[game["result"]]
        logs[time[:4]].append((number, time, a, b, score if time < "2025" else game["result"]))
        change = round(25 * (score - 1 / (1 + 10 ** ((ratings[b] - ratings[a]) / 400))) * (1 + 1e-12))
        for player, own in ((a, change), (b, -change)):
            ratings[player] += own
            played[player] += 1
            table.append((number, player, ratings[player], played[player]))
    save("games-2024.csv", "nr when p1 p2 points", logs["2024"])
    save("games-2025.csv", "id date white black result", logs["2025"])
    save("ratings.csv", "match_id player rating games", table)


if __name__ == "__main__":
    main()
