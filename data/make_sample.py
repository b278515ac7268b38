"""Write sample.csv beside this file: two seasons of a made-up games portal.

Run it with `python data/make_sample.py`. The seed is fixed, so the file comes out the same.
"""

import csv
import datetime as dt
import random
from pathlib import Path

HANDLES = """
    Avocet Bittern Bunting Chough Curlew Dipper Dunlin Eider Fulmar Gannet Garganey Godwit Goshawk Harrier
    Hoopoe Jackdaw Kestrel Lapwing Linnet Merlin Nightjar Osprey Petrel Plover Puffin Redstart Shrike Siskin
"""
POOLS = ("chess", "darts", "ron")
FIRST_DAY, LAST_DAY = dt.date(2024, 1, 8), dt.date(2025, 12, 19)
# Who is away, and when: a strong player's long break shows decay, and late joiners show as newcomers.
AWAY = {
    "Osprey": (dt.date(2025, 2, 1), dt.date(2025, 8, 1)),
    "Merlin": (dt.date(2025, 7, 1), LAST_DAY),
    "Hoopoe": (FIRST_DAY, dt.date(2025, 3, 1)),
    "Siskin": (FIRST_DAY, dt.date(2025, 9, 1)),
}
STRONG = ("Osprey", "Merlin", "Hoopoe")
# Shrike's line is bad all through the autumn of 2025, which sets off bombs.
BAD_LINE = ("Shrike", dt.date(2025, 9, 15), dt.date(2025, 11, 1))


def leaves(player: str, day: dt.date, chance: random.Random) -> bool:
    unlucky, since, until = BAD_LINE
    return chance.random() < (0.7 if player == unlucky and since <= day <= until else 0.006)


def main() -> None:
    chance = random.Random(11)
    players = HANDLES.split()
    at_chess, at_others = (
        {name: chance.gauss(0, 110) + 220 * (name in STRONG) for name in players} for _ in range(2)
    )
    rows = []
    for day in (FIRST_DAY + dt.timedelta(n) for n in range((LAST_DAY - FIRST_DAY).days + 1)):
        present = [name for name in players if name not in AWAY or not AWAY[name][0] <= day <= AWAY[name][1]]
        for minute in sorted(chance.sample(range(18 * 60, 22 * 60), 12 if day.weekday() in (0, 2, 4) else 0)):
            pool = chance.choices(POOLS, (4, 1, 1))[0]
            skill = at_chess if pool == "chess" else at_others
            a, b = chance.sample(present, 2)
            lead = skill[a] - skill[b] + chance.gauss(0, 260)
            result = "1/2-1/2" if abs(lead) < 45 else "1-0" if lead > 0 else "0-1"
            leaver = next((name for name in (a, b) if leaves(name, day, chance)), "")
            played_at = f"{day} {minute // 60}:{minute % 60:02}"
            rows.append((len(rows) + 1, played_at, pool, a, b, "" if leaver else result, leaver))
    with Path(__file__).with_name("sample.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("match_id", "played_at", "pool", "player_a", "player_b", "result", "disconnected"))
        writer.writerows(rows)


if __name__ == "__main__":
    main()
