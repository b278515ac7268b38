"""Made-up logs, and ways to compare what comes of them."""

import contextlib
import datetime as dt
import os
import random
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import pandas as pd
import pyarrow.parquet as pq
from hypothesis import strategies as st

import laddermill
from laddermill.base.limits import Sizes
from laddermill.rating import systems

ROOT = Path(__file__).resolve().parents[1]
SAMPLE, SAMPLE_SETTINGS = ROOT / "data" / "sample.csv", ROOT / "data" / "sample.toml"
SYSTEMS = list(systems.SYSTEMS)
# The slowest simulations run at their full length only on request.
IS_LONG = bool(os.environ.get("LONG_TESTS"))
NAMES = [
    "Ann",
    "Bob",
    "007",
    "NA",
    "Zoë",
    "李雷",
    "Li, Lei",
    "=1+1",
    "a name that is longer than sixteen bytes",
]
START = dt.datetime(2024, 1, 1, tzinfo=dt.UTC)
HEADER = "played_at,player_a,player_b,result\n"
PASSWORD = "hunter2hunter2"
TINY = Sizes(
    batch_rows=7,
    csv_block_characters=200,
    segment_matches=5,
    working_rows=16,
    spool_bytes=2000,
    window_bytes=3000,
    checkpoint_matches_per_player=0,
)
seeds = st.integers(0, 2**32)


@dataclass(frozen=True)
class Match:
    id: str
    time: dt.datetime
    pool: str
    sides: tuple[tuple[str, ...], ...]
    places: tuple[int | None, ...]
    leavers: frozenset[str] = frozenset()
    scores: tuple[int, ...] | None = None
    home: bool = False
    weight: float = 1.0


def random_matches(seed, count=60, wide=False, leaving=0.15, pools=("x", "y"), ties_in_time=True):
    chance = random.Random(seed)
    matches, time = [], START
    for number in range(count):
        gaps = [0.001, 0.3, 1, 2.5, 30, 45] + [0, 0] * ties_in_time
        time += dt.timedelta(seconds=round(chance.choice(gaps) * 86400))
        sizes = [1, 1] if wide else chance.choice([[1, 1], [2, 2], [1, 3], [1, 1, 1, 1], [2, 1, 2]])
        names = iter(chance.sample(NAMES, sum(sizes)))
        sides = tuple(tuple(next(names) for _ in range(size)) for size in sizes)
        scores = tuple(chance.randint(0, 3) for _ in sides)
        places = tuple(1 + sum(other > score for other in scores) for score in scores)
        # One habitual leaver, so that bombs go off.
        leavers = frozenset(
            n for side in sides for n in side if chance.random() < leaving * (4 if n == "Bob" else 0.3)
        )
        if leavers and chance.random() < 0.4:
            places, scores = (None,) * len(sides), None
        elif leavers and not wide and chance.random() < 0.5:
            places = tuple(
                None if leavers & set(side) else place for side, place in zip(sides, places, strict=True)
            )
            scores = None
        home = wide and chance.random() < 0.7
        matches.append(Match(f"m{number}", time, chance.choice(pools), sides, places, leavers, scores, home))
    # A long log begins earlier, since matches in the future are a stop.
    excess = dt.timedelta(max(0, (time - START).days - 900))
    return [replace(match, time=match.time - excess) for match in matches]


def wide_frame(matches):
    return pd.DataFrame(
        {
            "match_id": m.id,
            "played_at": m.time,
            "pool": m.pool,
            "player_a": m.sides[0][0],
            "player_b": m.sides[1][0],
            "score_a": m.scores[0] if m.scores else None,
            "score_b": m.scores[1] if m.scores else None,
            "neutral": not m.home,
            "disconnected_a": m.sides[0][0] in m.leavers,
            "disconnected_b": m.sides[1][0] in m.leavers,
        }
        for m in matches
    )


def long_frame(matches):
    return pd.DataFrame(
        {
            "match_id": m.id,
            "played_at": m.time,
            "pool": m.pool,
            "player": name,
            "team": f"team {side}",
            "rank": m.places[side],
            "score": (m.scores[side] if index == 0 else 0) if m.scores else None,
            "disconnected": name in m.leavers,
        }
        for m in matches
        for side, team in enumerate(m.sides)
        for index, name in enumerate(team)
    )


def frame_of(matches, wide):
    return (wide_frame if wide else long_frame)(matches)


def duels(*rows):
    """A log from (day, player_a, player_b, result) and perhaps a leaver, with days counted from START."""
    columns = ["played_at", "player_a", "player_b", "result", "disconnected"]
    return pd.DataFrame([(START + dt.timedelta(day), *rest, "")[:5] for day, *rest in rows], columns=columns)


def board(logs, **options):
    """Everyone's row by name."""
    return laddermill.rate(logs, **options).leaderboard(min_games=0).set_index("player")


def published(folder):
    folder = Path(folder)
    paths = [folder / "leaderboard.parquet", *sorted((folder / "snapshots").iterdir())]
    return {path.name: pq.ParquetFile(path).read() for path in paths}


def assert_same_ladder(folder, expected):
    found, expected = published(folder), expected if isinstance(expected, dict) else published(expected)
    assert list(found) == list(expected)
    for name, table in expected.items():
        assert found[name].equals(table), name


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found.reset_index(drop=True), expected.reset_index(drop=True), check_exact=True
    )


def file_contents(folder):
    return {
        path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != "lock"
    }


@contextlib.contextmanager
def working_with(sizes=TINY, threads=2):
    with (
        mock.patch("laddermill.base.workers.Sizes", lambda: sizes),
        mock.patch.dict(os.environ, LADDERMILL_THREADS=str(threads)),
    ):
        yield


def command(*arguments):
    return [sys.executable, "-m", "laddermill", *map(str, arguments)]


def python(code, **options):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, **options
    ).stdout


days = st.integers(-5, 600).map(lambda count: START.date() + dt.timedelta(count))

WITH_IDS = "match_id,played_at,player_a,player_b,result,void\n"
FIRST = WITH_IDS + "1,2024-01-05,Ann,Bob,1,\n2,2024-02-05,Cy,Bob,1,\n3,2024-03-05,Cy,Ann,0,\n"


def counts(summary):
    return {
        key: value for key, value in summary.items() if value and key not in ("players", "as_of", "replayed")
    }


def tallies(folder):
    """Everyone's wins, draws and losses."""
    rows = laddermill.load(folder).leaderboard(min_games=0)
    return {row.player: (row.wins, row.draws, row.losses) for row in rows.itertuples()}


def wrecks_of(how, *arguments):
    Path("wrecks").mkdir()
    driver = [
        sys.executable,
        ROOT / "tests" / "crash_driver.py",
        how,
        "old",
        Path("wrecks").absolute(),
    ]
    done = subprocess.run([*driver, *arguments], capture_output=True, text=True, check=True)
    assert "Traceback" not in done.stderr
    wrecks = [path for path in Path("wrecks").iterdir() if path.name != "work"]
    assert len(wrecks) >= 10
    return wrecks
