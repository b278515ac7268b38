"""Seeded logs for the benchmarks: players of fixed skill, drawn evenly, over five years."""

import argparse
import contextlib
import sqlite3
import textwrap
import uuid
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

FIRST_SECOND = 1_577_836_800  # 2020-01-01
DAYS = 1827
CHUNK = 1 << 20
FORMS = (
    "plain",
    "dated",
    "worded",
    "uuid",
    "shuffled",
    "pools",
    "modes",
    "teams",
    "game",
    "contests",
    "field",
)


def names_of(players: int) -> pa.Array:
    return pa.array([f"player{number:06}" for number in range(players)])


def duels(matches: int, players: int, first: int, count: int, pools: int = 1) -> pa.Table:
    """Matches `first` to `first + count` of a log that has `matches` in five years, and then goes on."""
    skill = np.random.default_rng(0).normal(0, 1, players)
    chance = np.random.default_rng([1, first])
    span = DAYS * 86_400 / matches
    seconds = np.sort(chance.integers(int(first * span), int((first + count) * span), count)) + FIRST_SECOND
    size, pool = players // pools, chance.integers(0, pools, count)
    a = chance.integers(0, size, count)
    a, b = pool * size + a, pool * size + (a + chance.integers(1, size, count)) % size
    lead = skill[a] - skill[b] + chance.logistic(0, 1, count)
    names = names_of(players)
    table = pa.table(
        {
            "match_id": np.arange(first, first + count),
            "played_at": pa.array(seconds * 1_000_000, pa.timestamp("us", "UTC")),
            "player_a": names.take(a),
            "player_b": names.take(b),
            "result": np.where(np.abs(lead) < 0.25, 0.5, (lead > 0) * 1.0),
        }
    )
    return (
        table.append_column("pool", pa.array([f"pool{n}" for n in range(pools)]).take(pool))
        if pools > 1
        else table
    )


def teams(matches: int, players: int) -> pa.Table:
    """Five against five, with a row for each player."""
    chance = np.random.default_rng(2)
    steps = chance.integers(1, players // 10, (matches, 10))
    seats = (chance.integers(0, players, (matches, 1)) + steps.cumsum(axis=1)) % players
    team = np.tile(np.repeat([0, 1], 5), matches)
    seconds = np.sort(chance.integers(0, DAYS * 86_400, matches)) + FIRST_SECOND
    return pa.table(
        {
            "match_id": np.repeat(np.arange(matches), 10),
            "played_at": pa.array(np.repeat(seconds, 10), pa.timestamp("s", "UTC")),
            "player": names_of(players).take(seats.ravel()),
            "team": team,
            "rank": 1 + (team == np.repeat(chance.integers(0, 2, matches), 10)),
        }
    )


def uuids(count: int, seed: int) -> pa.Array:
    noise = np.random.default_rng([4, seed]).bytes(16 * count)
    return pa.array([str(uuid.UUID(bytes=noise[n : n + 16])) for n in range(0, len(noise), 16)])


def game(matches: int, players: int) -> pa.Table:
    """The same as a server writes it: UUIDs, 17-digit accounts, and each match listed when it ends."""
    table, chance = teams(matches, players), np.random.default_rng(5)
    ends = table["played_at"].cast(pa.int64()).to_numpy()[::10] + chance.integers(0, 2400, matches)
    accounts = 76_561_198_000_000_000 + chance.choice(10**9, players, replace=False)
    table = table.set_column(0, "match_id", uuids(matches, 0).take(table["match_id"]))
    table = table.set_column(
        2, "player", pa.array(accounts).take(pc.index_in(table["player"], names_of(players)))
    )
    return table.take((10 * np.argsort(ends)[:, None] + np.arange(10)).ravel())


def contests(sizes: np.ndarray, players: int) -> pa.Table:
    """A contest of each size, with a row for each entrant, by place."""
    chance = np.random.default_rng(6)
    skill, fields = chance.normal(0, 1, players), []
    for size in sizes:
        entrants = chance.choice(players, size, replace=False)
        fields.append(entrants[np.argsort(chance.normal(-skill[entrants], 0.7))])
    seconds = np.linspace(0, DAYS * 86_400, len(sizes), endpoint=False).astype(int) + FIRST_SECOND
    return pa.table(
        {
            "match_id": np.repeat(np.arange(len(sizes)), sizes),
            "played_at": pa.array(np.repeat(seconds, sizes), pa.timestamp("s", "UTC")),
            "player": np.concatenate(fields),
            "rank": np.concatenate([1 + np.arange(size) for size in sizes]),
        }
    )


def chunks(matches: int, players: int, form: str) -> Iterator[pa.Table]:
    if form in ("contests", "field"):
        # Contests grow to a twentieth of the players, as those of Codeforces did. A field has them all.
        growing = np.geomspace(players / 2000, players / 20, matches).astype(int) + 3
        yield contests(growing if form == "contests" else np.full(matches, players), players)
        return
    if form in ("teams", "game"):
        yield (teams if form == "teams" else game)(matches, players)
        return
    if form == "shuffled":
        yield pa.concat_tables(chunks(matches, players, "plain")).take(
            np.random.default_rng(3).permutation(matches)
        )
        return
    for first in range(0, matches, CHUNK):
        table = duels(
            matches, players, first, min(CHUNK, matches - first), {"pools": 1000, "modes": 8}.get(form, 1)
        )
        if form == "uuid":
            table = table.set_column(0, "match_id", uuids(len(table), first))
        if form in ("dated", "worded"):
            table = table.set_column(
                1, "played_at", pc.strftime(table["played_at"], "%Y-%m-%d" if form == "dated" else "%d.%m.%Y")
            )
        if form == "worded":
            table = table.set_column(
                4,
                "result",
                pa.array(["loss", "draw", "win"]).take(pc.multiply(table["result"], 2).cast("int8")),
            )
        yield table


def write(path: Path, tables: Iterator[pa.Table]) -> None:
    writer = None
    for table in tables:
        if path.suffix == ".csv":
            if pa.types.is_timestamp(table["played_at"].type):
                table = table.set_column(1, "played_at", table["played_at"].cast(pa.timestamp("s")))
            writer = writer or pyarrow.csv.CSVWriter(
                path, table.schema, write_options=pyarrow.csv.WriteOptions(quoting_style="none")
            )
        else:
            writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    writer.close()


def write_other(path: Path, table: pa.Table) -> None:
    """JSON Lines, SQLite, or PGN with the tags and the moves of an online game."""
    frame = table.to_pandas()
    frame["played_at"] = frame.played_at.dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    if path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    elif path.suffix == ".db":
        with contextlib.closing(sqlite3.connect(path)) as connection:
            frame.to_sql("matches", connection, index=False)
    else:
        moves = textwrap.fill(" ".join(f"{n}. Nf3 Nf6 {n + 1}. Ng1 Ng8" for n in range(1, 40, 2)), 80)
        with path.open("w") as file:
            for row in frame.itertuples():
                result = {1: "1-0", 0.5: "1/2-1/2", 0: "0-1"}[row.result]
                tags = {
                    "Event": "Rated Blitz game",
                    "Site": f"game/{row.match_id}",
                    "White": row.player_a,
                    "Black": row.player_b,
                    "Result": result,
                    "UTCDate": row.played_at[:10].replace("-", "."),
                    "UTCTime": row.played_at[11:19],
                    "WhiteElo": 1500,
                    "BlackElo": 1500,
                    "ECO": "A05",
                    "Opening": "Zukertort Opening",
                    "TimeControl": "300+0",
                    "Termination": "Normal",
                }
                file.write(
                    "".join(f'[{tag} "{value}"]\n' for tag, value in tags.items()) + f"\n{moves} {result}\n\n"
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a .csv, .parquet, .jsonl, .db or .pgn file")
    parser.add_argument("matches", type=int)
    parser.add_argument("players", type=int)
    parser.add_argument(
        "form",
        choices=[*FORMS, "night", "nights", "exports", "exports-without-ids", "sheets", "parts"],
        help="night, nights: a folder of 1 or 365 days after the five years; exports: one of the "
        "first 1,001; sheets: 3,000 CSV files without ids; parts: 24 files of 8 pools",
    )
    given = parser.parse_args()
    if given.form == "sheets":
        table, rows = duels(given.matches, given.players, 0, given.matches), given.matches // 3000
        given.path.mkdir()
        for number in range(3000):
            sheet = table.slice(number * rows, rows).drop_columns("match_id")
            pyarrow.csv.write_csv(sheet, given.path / f"{number:04}.csv")
    elif given.form == "parts":
        given.path.mkdir()
        rows = given.matches // 24
        for number in range(24):
            table = duels(given.matches, given.players, number * rows, rows, pools=8)
            pq.write_table(table, given.path / f"{number:02}.parquet")
    elif given.form not in FORMS:
        daily = given.matches // DAYS
        first, days = {"night": (given.matches, 1), "nights": (given.matches, 365)}.get(given.form, (0, 1001))
        table = duels(given.matches, given.players, first, days * daily)
        table = table.drop_columns("match_id") if given.form == "exports-without-ids" else table
        given.path.mkdir()
        for day in range(days):
            pq.write_table(table.slice(day * daily, daily), given.path / f"{day:04}.parquet")
    elif given.path.suffix in (".jsonl", ".db", ".pgn"):
        write_other(given.path, pa.concat_tables(chunks(given.matches, given.players, given.form)))
    else:
        write(given.path, chunks(given.matches, given.players, given.form))


if __name__ == "__main__":
    main()
