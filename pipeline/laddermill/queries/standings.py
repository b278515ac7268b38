"""States on a day as the table that leaderboards and snapshots share."""

import datetime as dt
import functools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import UsageError
from laddermill.model.calendar import DAY, NEVER, Day
from laddermill.model.roster import gather
from laddermill.model.settings import Leaderboard, overlay, read_section
from laddermill.rating.ranking import ranks, state_columns
from laddermill.rating.rules import Rules
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import descending_keys, run_heads, run_starts, sort_order, to_numpy
from laddermill.text import counted

COUNTERS = ("games", "wins", "draws", "losses", "disconnects", "bombs")
TIMESTAMP = pa.timestamp("us", "UTC")
# Declaring what is never null makes Parquet much cheaper to write.
STANDINGS = pa.schema(
    [
        pa.field("as_of", pa.date32(), nullable=False),
        *(pa.field(name, pa.string(), nullable=False) for name in ("pool", "player")),
        pa.field("rank", pa.int32()),
        *(pa.field(name, pa.float64(), nullable=False) for name in ("rating", "peak_rating")),
        *(pa.field(name, pa.float64()) for name in ("deviation", "volatility")),
        *(pa.field(name, pa.int32(), nullable=False) for name in COUNTERS),
        pa.field("last_played", TIMESTAMP),
    ]
)


@dataclass(frozen=True)
class _Alphabetical:
    """Sort keys for names, worked out only for the rows that are asked for: those with tied ratings."""

    names: pa.Array
    players: np.ndarray

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return to_numpy(pc.rank(self.names.take(self.players[rows])))


def nullable(
    values: np.ndarray, missing: np.ndarray | None = None, kind: pa.DataType | None = None
) -> pa.Array:
    """With nulls where `missing` says, or else for NaN."""
    missing = np.isnan(values) if missing is None else missing
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind or pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def merit_of(rating: np.ndarray, deviation: np.ndarray, filters: Leaderboard, rules: Rules) -> np.ndarray:
    """What players are ranked by."""
    if filters.rank_by == "rating":
        return rating
    return np.asarray(rating - filters.caution * rules.traits.points_per_deviation * np.nan_to_num(deviation))


def filters_on(view: LadderView, day: dt.date, overrides: Mapping[str, Any]) -> Leaderboard:
    """That day's `[leaderboard]`, with `overrides` in its place where they are not None."""
    given = {key: value for key, value in overrides.items() if value is not None}
    return read_section(
        Leaderboard, overlay(view.era_on(day).settings.leaderboard._asdict(), given), "leaderboard."
    )


def unranked_because(
    view: LadderView,
    players: np.ndarray,
    day: dt.date,
    filters: Leaderboard,
    games: np.ndarray,
    deviation: np.ndarray,
    last_played: np.ndarray,
) -> Iterator[tuple[str, np.ndarray]]:
    """Each reason to have no rank, and which of these players it applies to."""
    era = view.schedule.index_at(view.calendar.end_of(day))
    if view.schedule.eras[era].settings.banned:
        yield "banned", view.banned[era, players]
    if filters.hidden:
        yield "hidden", view.index.named(filters.hidden)[players]
    yield f"fewer than {counted(filters.min_games, 'game')}", games < filters.min_games
    if filters.max_idle_days is not None:
        since = view.calendar.end_of(day) - round(filters.max_idle_days * DAY)
        yield f"no game in {filters.max_idle_days:g} days", last_played < max(since, NEVER + 1)
    if filters.max_deviation is not None:
        yield "rating too uncertain", deviation > filters.max_deviation


def ranked_players(
    view: LadderView, states: np.ndarray, day: dt.date, filters: Leaderboard | None = None
) -> tuple[np.ndarray, pa.Table]:
    """Every player so far: their numbers in the index, and their rows, in the same order."""
    _, settings, rules = view.era_on(day)
    index, filters = view.index, filters or settings.leaderboard
    idle = view.after_idle(states, day)
    players = np.flatnonzero(states["listed"])
    merit = merit_of(idle.rating, idle.deviation, filters, rules)
    players = players.take(
        sort_order(descending_keys(merit.take(players)), _Alphabetical(index.names, players))
    )
    if len(index.pools) > 1:
        pool_ranks = to_numpy(pc.rank(index.pools)).astype(np.min_scalar_type(len(index.pools)))
        players = players[np.argsort(pool_ranks[index.pool[players]], kind="stable")]
    pool = index.pool.take(players) if len(index.pools) > 1 else np.zeros(len(players), np.int32)
    (rating, peak, deviation, volatility), counters, last_played = state_columns(
        states, idle.rating, idle.deviation, players
    )

    reasons = unranked_because(view, players, day, filters, counters[0], deviation, last_played)
    eligible = ~functools.reduce(np.logical_or, (applies for _, applies in reasons))

    columns = [
        pa.array(np.full(len(players), np.datetime64(day).astype(np.int32))).view(pa.date32()),
        pa.repeat(index.pools[0], len(players)) if len(index.pools) == 1 else index.pools.take(pool),
        gather(index.names, players),
        nullable(ranks(pool, rating if merit is idle.rating else merit.take(players), eligible), ~eligible),
        rating,
        peak,
        nullable(deviation),
        # A system that declares no volatility may keep something else in its place.
        pa.nulls(len(players), pa.float64()) if math.isnan(rules.traits.volatility) else volatility,
        *counters,
        nullable(last_played, last_played == NEVER, TIMESTAMP),
    ]
    return players, pa.table(columns, schema=STANDINGS)


def snapshot(
    view: LadderView, states: np.ndarray, day: dt.date, filters: Leaderboard | None = None
) -> pa.Table:
    return ranked_players(view, states, day, filters)[1]


def standings_on(view: LadderView, as_of: Day | None = None) -> pa.Table:
    day = view.day(as_of)
    return snapshot(view, view.states_on(day), day)


def check_top(top: int | None) -> None:
    if top is not None and top < 1:
        raise UsageError(f"top cannot be {top}. Give 1 or more, or leave it out.")


def only_ranked(standings: pa.Table) -> pa.Table:
    return standings.filter(standings["rank"].is_valid()) if standings["rank"].null_count else standings


def as_leaderboard(view: LadderView, standings: pa.Table) -> pa.Table:
    return view.labels.with_names(only_ranked(standings))


def top_of_each_pool(standings: pa.Table, count: int) -> pa.Table:
    pools = to_numpy(standings["pool"].combine_chunks().dictionary_encode().indices)
    return standings.filter(np.arange(len(pools)) - run_heads(run_starts(pools)) < count)
