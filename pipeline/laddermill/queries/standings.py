"""States on a day as the ranked table that leaderboards and snapshots share."""

import datetime as dt
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import descending_keys, one_array, run_heads, run_starts, sort_order, to_numpy
from laddermill.base.compiling import kernel, prefetch, readonly
from laddermill.base.errors import UsageError
from laddermill.base.text import counted
from laddermill.model.calendar import DAY, NEVER, Day
from laddermill.model.roster import gather
from laddermill.model.settings import Leaderboard, overlay, read_section
from laddermill.rating.state import COUNTERS, States
from laddermill.replay.declared import moves_a_clock, with_declared
from laddermill.replay.pool_rules import ALL, Rows
from laddermill.replay.schedule import Era
from laddermill.replay.view import LadderView

_LOOKAHEAD = 24


# Copies these players' states into columns. `rows` says where each player is in `rating` and `deviation`.
@kernel
def _state_columns(
    states: np.ndarray,
    players: np.ndarray,
    rating: np.ndarray,
    deviation: np.ndarray,
    rows: np.ndarray,
    figures: np.ndarray,
    counters: np.ndarray,
    last_played: np.ndarray,
) -> None:
    for row in range(len(players)):
        later = min(row + _LOOKAHEAD, len(players) - 1)
        prefetch(states, players[later])
        prefetch(rating, rows[later])
        prefetch(deviation, rows[later])
        state = states[players[row]]
        figures[0, row], figures[1, row] = rating[rows[row]], state.peak
        figures[2, row], figures[3, row] = deviation[rows[row]], state.volatility
        counters[0, row], counters[1, row], counters[2, row] = state.games, state.wins, state.draws
        counters[3, row], counters[4, row], counters[5, row] = state.losses, state.disconnects, state.bombs
        last_played[row] = state.last_played


def ranks(pool: np.ndarray, rating: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """1, 2, 2, 4 among the eligible rows of each pool. Rows are sorted by pool, then by rating downward."""
    result = np.zeros(len(pool), np.int32)
    _ranks(pool, rating, eligible, result)
    return result


@kernel
def _ranks(pool: np.ndarray, rating: np.ndarray, eligible: np.ndarray, result: np.ndarray) -> None:
    above, count = -1, 0
    for row in range(len(pool)):
        if eligible[row]:
            count = count + 1 if above >= 0 and pool[above] == pool[row] else 1
            result[row] = result[above] if count > 1 and rating[above] == rating[row] else count
            above = row


_FEW = 256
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
_CODED = STANDINGS.set(1, STANDINGS.field("pool").with_type(pa.dictionary(pa.int32(), pa.string())))

# Players' numbers in the index, and their rows in the same order.
Ranked = tuple[np.ndarray, pa.Table]
# Who is ranked in a pool, from its settings of the day.
Filters = Callable[[Era], Leaderboard]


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
    """An Arrow array of these values, with nulls where `missing` is set, or else for NaN."""
    missing = np.isnan(values) if missing is None else missing
    valid = pa.py_buffer(np.packbits(~missing, bitorder="little")) if missing.any() else None
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(kind or pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def merit_of(
    view: LadderView, time: int, rating: np.ndarray, deviation: np.ndarray, players: Rows = ALL
) -> np.ndarray:
    """What these players are ranked by."""

    def points_off(era: Era) -> float:
        own = era.settings.leaderboard
        return own.caution * era.rules.traits.points_per_deviation if own.rank_by == "conservative" else 0.0

    caution = view.pool_rules.values(time, points_off, players)
    return np.asarray(rating - caution * np.nan_to_num(deviation)) if caution.any() else rating


def own_filters(era: Era) -> Leaderboard:
    return era.settings.leaderboard


def filters_with(overrides: Mapping[str, Any], **fixed: Any) -> Filters:
    """Each pool's `[leaderboard]`, with the `overrides` that are not None. `hidden` adds to the list."""
    given = overlay({}, overrides)
    checked = read_section(Leaderboard, given, "leaderboard.")
    changes = {key: getattr(checked, key) for key in given} | fixed

    def filters(era: Era) -> Leaderboard:
        own = own_filters(era)
        return own._replace(**changes)._replace(hidden=(*own.hidden, *checked.hidden))

    return filters


def unranked_because(
    view: LadderView,
    players: np.ndarray,
    day: dt.date,
    filters: Filters,
    games: np.ndarray,
    deviation: np.ndarray,
    last_played: np.ndarray,
) -> dict[str, np.ndarray]:
    """Each reason to have no rank, and which of these players it applies to."""
    now, general = view.calendar.end_of(day), view.schedule.general
    reasons: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(players), bool))
    if general.at(now).settings.banned:
        reasons["banned"] = view.banned[general.index_at(now), players]
    named = functools.cache(view.index.named)
    first, *others = (filters(book.at(now)) for book in view.pool_rules.books)
    groups: list[tuple[Leaderboard, Rows]] = [(first, ALL)]
    if any(own != first for own in others):
        groups = [(filters(book.at(now)), rows) for book, rows in view.pool_rules.groups(players)]
    for own, rows in groups:
        if own.hidden:
            reasons["hidden"][rows] = named(view.hidden_among(own.hidden, day))[players[rows]]
    for own, rows in groups:
        reasons[f"fewer than {counted(own.min_games, 'game')}"][rows] = games[rows] < own.min_games
        if own.max_idle_days is not None:
            since = max(now - round(own.max_idle_days * DAY), NEVER + 1)
            reasons[f"no game in {own.max_idle_days:g} days"][rows] = last_played[rows] < since
        if own.max_deviation is not None:
            reasons["rating too uncertain"][rows] = deviation[rows] > own.max_deviation
    return dict(reasons)


def ranked_players(
    view: LadderView, states: np.ndarray, day: dt.date, filters: Filters = own_filters
) -> Ranked:
    """The standings of every player so far, with or without a rank."""
    players, table = _ranked(view, states, day, filters)
    pool = one_array(table["pool"])
    return players, table.set_column(1, STANDINGS.field("pool"), pool.dictionary_decode())


def _ranked(view: LadderView, states: np.ndarray, day: dt.date, filters: Filters) -> Ranked:
    """`ranked_players`, with `pool` as a dictionary column."""
    index, now, is_listed = view.index, view.calendar.end_of(day), states["listed"].copy()
    listed = np.flatnonzero(is_listed)
    _, rating, deviation, _ = view.after_idle(states, day, listed)
    merit = merit_of(view, now, rating, deviation, listed)
    keys = descending_keys(merit)
    if len(listed) > _FEW and not (merit[:: len(listed) // 64] % 1).any():
        # Whole ratings nearly all tie, so it pays to sort the names once. The sort by rating is stable.
        by_name = (np.cumsum(is_listed) - 1).take(index.by_name[is_listed.take(index.by_name)])
        order = by_name.take(sort_order(keys.take(by_name)))
    else:
        order = sort_order(keys, _Alphabetical(index.names, listed))
    pools, pool = index.pools, np.zeros(len(listed), np.int32)
    if len(pools) > 1:
        pool_ranks = to_numpy(pc.rank(pools)).astype(np.min_scalar_type(len(pools))).take(index.pool[listed])
        order = order.take(np.argsort(pool_ranks.take(order), kind="stable"))
        sizes = np.bincount(pool_ranks, minlength=len(pools) + 1)[1:]
        pools = pools.sort().filter(sizes > 0)
        pool = np.repeat(np.arange(len(pools), dtype=np.int32), sizes[sizes > 0])
    players, is_rating = listed.take(order), merit is rating
    figures, counters = np.empty((4, len(players))), np.empty((len(COUNTERS), len(players)), np.int32)
    last_played = np.empty(len(players), np.int64)
    _state_columns(readonly(states), players, rating, deviation, order, figures, counters, last_played)
    rating, peak, deviation, volatility = figures

    reasons = unranked_because(view, players, day, filters, counters[0], deviation, last_played)
    eligible = ~functools.reduce(np.logical_or, reasons.values(), np.zeros(len(players), bool))

    columns = [
        pa.array(np.full(len(players), np.datetime64(day).astype(np.int32))).view(pa.date32()),
        pa.DictionaryArray.from_arrays(pool, pools, safe=False),
        gather(index.names, players),
        nullable(ranks(pool, rating if is_rating else merit.take(order), eligible), ~eligible),
        rating,
        peak,
        nullable(deviation),
        nullable(volatility),
        *counters,
        nullable(last_played, last_played == NEVER, TIMESTAMP),
    ]
    return players, pa.table(columns, schema=_CODED)


def with_tiers(view: LadderView, day: dt.date, players: np.ndarray, table: pa.Table) -> pa.Table:
    """Append a column `tier`, if any pool has tiers on that day."""
    now = view.calendar.end_of(day)
    if not view.schedule.has_tiers(now):
        return table
    merit = merit_of(view, now, to_numpy(table["rating"]), to_numpy(table["deviation"]), players)
    names: list[str] = []
    numbers = np.full(len(players), -1, np.int32)
    for book, rows in view.pool_rules.groups(players):
        tiers = sorted(own_filters(book.at(now)).tiers.items(), key=lambda tier: tier[1])
        reached = np.searchsorted([floor for _, floor in tiers], merit[rows], side="right")
        numbers[rows] = np.where(reached > 0, len(names) + reached - 1, -1)
        names += [name for name, _ in tiers]
    has_none = (numbers < 0) | to_numpy(table["rank"].is_null())
    return table.append_column("tier", pa.array(names, pa.string()).take(nullable(numbers, has_none)))


def snapshot(view: LadderView, states: np.ndarray, day: dt.date) -> pa.Table:
    """The standings with tiers."""
    return with_tiers(view, day, *ranked_players(view, states, day))


def with_state(view: LadderView, states: States, day: dt.date, ranked: Ranked | None = None) -> pa.Table:
    """A snapshot with all that a ladder needs to go on from it.

    Unless the `ranked` players are given, `pool` is a dictionary column, for writing a file.
    """
    players, table = ranked or _ranked(view, states.players, day, own_filters)
    now, set_ratings = view.calendar.end_of(day), view.replay_input.set_ratings
    table = with_declared(with_tiers(view, day, players, table), players, states, view.pool_rules, now)
    if moves_a_clock(set_ratings, now) or (view.ratings and "idle_since" in view.ratings.column_names):
        since = states.players["idle_since"][players]
        table = table.append_column("idle_since", nullable(since, since == NEVER, TIMESTAMP))
    return table


def standings_on(view: LadderView, as_of: Day | None = None) -> pa.Table:
    day = view.day(as_of)
    return snapshot(view, view.states_on(day), day)


def check_top(top: int | None, name: str = "top") -> None:
    if top is not None and (not isinstance(top, Real) or top % 1 or top < 1):
        raise UsageError(f"{name} cannot be {top}. Give 1 or more, as a whole number, or leave it out.")


def only_ranked(standings: pa.Table) -> pa.Table:
    return standings.filter(standings["rank"].is_valid()) if standings["rank"].null_count else standings


def pool_by_pool(table: pa.Table) -> Iterator[pa.Table]:
    """Split a table that is sorted by pool."""
    starts = np.flatnonzero(run_starts(to_numpy(one_array(table["pool"]).dictionary_encode().indices)))
    return (table[start:stop] for start, stop in itertools.pairwise([*starts, len(table)]))


def top_of_each_pool(standings: pa.Table, count: int) -> pa.Table:
    pools = to_numpy(standings["pool"].combine_chunks().dictionary_encode().indices)
    return standings.filter(np.arange(len(pools)) - run_heads(run_starts(pools)) < count)
