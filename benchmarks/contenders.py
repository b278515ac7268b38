"""Everything that is timed besides the `laddermill` command. Each runs in a process of its own.

Usage: contenders.py NAME ARGUMENT... Those that time only a part of their work print its seconds.
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path


def stopwatch(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def floor(log: str, out: str) -> None:
    import pyarrow.parquet as pq

    pq.write_table(pq.read_table(log), out)


def riix(log: str, system: str, mode: str, prefix: str, out: str) -> float:
    """From the file to Parquet, with daily rating periods. The time leaves out its imports."""
    import polars as pl
    from riix.models.glicko import Glicko
    from riix.models.glicko2 import Glicko2
    from riix.utils.data_utils import MatchupDataset

    def work() -> None:
        frame = pl.read_parquet(log, n_rows=int(prefix)).with_columns(pl.col("played_at").dt.date())
        data = MatchupDataset(
            frame, ["player_a", "player_b"], "result", "played_at", rating_period="1D", verbose=False
        )
        model = (Glicko if system == "glicko" else Glicko2)(data.competitors, update_method=mode)
        model.fit_dataset(data)
        pl.DataFrame(
            {"player": data.competitors, "rating": model.ratings if system == "glicko" else model.mus}
        ).write_parquet(out)

    return stopwatch(work)


def in_memory(log: str, system: str) -> float:
    import pandas as pd

    import laddermill

    frame = pd.read_parquet(log)

    def work(rows: pd.DataFrame) -> object:
        return laddermill.rate(rows, system=system, config={"snapshots": {"every": "none"}}).leaderboard()

    work(frame[:1000])  # Like the peers' imports, loading the compiled code is not timed.
    return stopwatch(lambda: work(frame))


def columns_of(log: str, *names: str) -> list[list]:
    import pyarrow.parquet as pq

    return [column.to_pandas().tolist() for column in pq.read_table(log, columns=list(names)).columns]


def evalica(log: str) -> float:
    from evalica import Winner, elo

    a, b, results = columns_of(log, "player_a", "player_b", "result")
    winners = [{1: Winner.X, 0.5: Winner.Draw, 0: Winner.Y}[result] for result in results]
    return stopwatch(lambda: elo(a, b, winners, initial=1500, k=32))


def dict_loop(log: str) -> float:
    columns = columns_of(log, "player_a", "player_b", "result")

    def work() -> object:
        ratings: dict[str, float] = {}
        for a, b, result in zip(*columns, strict=True):
            rating_a, rating_b = ratings.get(a, 1500.0), ratings.get(b, 1500.0)
            change = 32 * (result - 1 / (1 + 10 ** ((rating_b - rating_a) / 400)))
            ratings[a], ratings[b] = rating_a + change, rating_b - change
        return sorted(ratings.items(), key=lambda item: -item[1])

    return stopwatch(work)


def team_package(log: str, system: str, prefix: str) -> float:
    from openskill.models import PlackettLuce
    from trueskill import TrueSkill

    names, ranks = columns_of(log, "player", "rank")
    model = PlackettLuce() if system == "openskill" else TrueSkill()
    newcomer = model.rating if system == "openskill" else model.create_rating
    ratings = {name: newcomer() for name in set(names)}

    def work() -> None:
        for row in range(0, 10 * int(prefix), 10):
            players = [ratings[name] for name in names[row : row + 10]]
            winners, losers = model.rate([players[:5], players[5:]], ranks=[ranks[row], ranks[row + 5]])
            ratings.update(zip(names[row : row + 10], winners + losers, strict=True))

    return stopwatch(work)


def bradley_terry(log: str) -> float:
    from evalica import Winner, bradley_terry

    a, b, results = columns_of(log, "player_a", "player_b", "result")
    winners = [{1: Winner.X, 0.5: Winner.Draw, 0: Winner.Y}[result] for result in results]
    return stopwatch(lambda: bradley_terry(a, b, winners))


def kickscore(log: str, share: str) -> str:
    """The seconds to build its model and for one iteration, on the log's first matches, and how many
    iterations bring those within a point of their limit. A longer history takes no fewer.
    """
    import kickscore
    import numpy as np

    times, winners, losers = (
        column[: len(column) // int(share)] for column in columns_of(log, "date", "winner", "loser")
    )
    model, noise = kickscore.BinaryModel("probit"), 296

    def build() -> None:
        first = {}
        for day, winner, loser in zip(times, winners, losers, strict=True):
            day = day.toordinal()
            for player in {winner, loser} - first.keys():
                first[player] = day
                model.add_item(player, kickscore.kernel.Wiener(35 / noise**2, day, (180 / noise) ** 2))
            model.observe([winner], [loser], day)

    building, seconds, means = stopwatch(build), [], []
    while len(means) < 3 or noise * np.abs(means[-1] - means[-2]).max() > 0.002:
        seconds.append(stopwatch(lambda: model.fit(max_iter=1)))
        means.append(np.concatenate([item.scores[1] for item in model.item.values()]))
    needed = 1 + np.argmax([noise * np.abs(each - means[-1]).max() < 1 for each in means])
    return f"{building} {np.median(seconds)} {needed}"


def replay_alone(ladder: str, library: str) -> str:
    """The seconds of our loop and of the C loop on a ladder's matches. Their ratings must agree."""
    import ctypes

    import numpy as np

    from laddermill.model.matches import Matches
    from laddermill.rating.loop import replay
    from laddermill.replay.view import LadderView
    from laddermill.store.folder import Folder

    replay_input = LadderView(Folder(ladder).open()).replay_input
    matches = Matches.concat(list(replay_input.reader.matches()))
    scores = (matches.place[1::2] - matches.place[::2] + 1) / 2
    states = replay_input.first_states()
    players = np.zeros((len(states.players), 7))
    players[:, :3] = 5000, 150, 5000
    pointers = [
        ctypes.c_void_p(array.ctypes.data) for array in (matches.time, matches.player, scores, players)
    ]
    rules, tables = (
        replay_input.schedule.general.at(0).rules,
        (replay_input.schedule.general.seasons(0, 0), replay_input.set_ratings),
    )
    replay(rules, replay_input.first_states(), matches.slice(0, 1), *tables)
    ours = stopwatch(lambda: replay(rules, states, matches, *tables))
    theirs = stopwatch(lambda: ctypes.CDLL(library).replay(ctypes.c_int64(len(matches)), *pointers))
    np.testing.assert_allclose(states.players["rating"], players[:, 0], rtol=0, atol=1e-6)
    return f"{ours} {theirs}"


def read_headers(log: str, games: str) -> float:
    import chess.pgn

    with Path(log).open() as file:
        return stopwatch(lambda: all(chess.pgn.read_headers(file) for _ in range(int(games))))


def gate(ladder: str, *logs: str) -> str:
    """The seconds that a run spends at the gate, and in all. The ladder is left as it was."""
    import shutil
    from unittest import mock

    import laddermill
    from laddermill.jobs import update

    all_stops, spent, existed = update.all_stops, [], Path(ladder).exists()

    def timed(*arguments: object) -> object:
        start, stops = time.perf_counter(), list(all_stops(*arguments))
        spent.append(time.perf_counter() - start)
        return stops

    with mock.patch.object(update, "all_stops", timed):
        whole = stopwatch(lambda: laddermill.run(logs, ladder))
    (laddermill.rollback if existed else shutil.rmtree)(ladder)
    return f"{spent[0]} {whole}"


def change_a_row(log: str, out: str, change: str, share: str = "0.5") -> None:
    """In a CSV whose last column is the result: a row edited or deleted, or the last repeated."""
    lines = Path(log).read_text().splitlines(keepends=True)
    row = int(len(lines) * float(share))
    start, _, result = lines[row].rpartition(",")
    if change == "add":
        lines.append(lines[-1])
    else:
        lines[row] = f"{start},{int(float(result) != 1)}\n" if change == "edit" else ""
    Path(out).write_text("".join(lines))


def legacy(ladder: str, out: str) -> None:
    """A ladder's history, as another program would keep it."""
    import pyarrow.parquet as pq

    from laddermill.cli import main

    main(["history", ladder, "--to", out], standalone_mode=False)
    table = pq.read_table(out, columns=["match_id", "player", "rating_after"])
    ids = table["match_id"].cast("int64")
    pq.write_table(table.set_column(0, "match_id", ids).rename_columns({"rating_after": "rating"}), out)


def elo_mmr(log: str) -> float:
    """The rating step alone, from lists to the latest ratings. The log has a row for each entrant."""
    import pandas as pd
    from elo_mmr_py import Contest, rate_latest

    contests = []
    for (played_at, _), rows in pd.read_parquet(log).groupby(["played_at", "match_id"]):
        rows = rows.sort_values("rank")
        low, high = ((rows["rank"].rank(method=end).astype(int) - 1).tolist() for end in ("min", "max"))
        standings = list(zip(map(str, rows["player"]), low, high, strict=True))
        contests.append(Contest(standings, time_seconds=int(played_at.timestamp())))
    return stopwatch(lambda: rate_latest(contests, "mmr-fast"))


def cluster() -> None:
    """Two workers of one thread, on loopback. It prints their address, and ends with its input."""
    import os

    from distributed import LocalCluster

    # As docs/performance.md advises for a cluster's workers.
    os.environ.update(
        MALLOC_TRIM_THRESHOLD_="134217728",
        MALLOC_MMAP_THRESHOLD_="33554432",
        MALLOC_TOP_PAD_="67108864",
        MALLOC_ARENA_MAX="1",
    )
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        env={"LADDERMILL_THREADS": "1"},
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as running:
        print(running.scheduler_address, flush=True)
        sys.stdin.read()


def nights(ladder: str, *logs: str) -> None:
    import laddermill

    for log in logs:
        laddermill.update(log, ladder)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
