"""Who gains most from one opponent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_heads, run_starts, to_numpy
from laddermill.base.spool import Spooled, temporary_spool
from laddermill.base.workers import Runtime, read_ahead
from laddermill.model.calendar import Day
from laddermill.model.matches import Matches
from laddermill.queries.health import span_of
from laddermill.queries.history import pair_seats
from laddermill.queries.standings import check_top
from laddermill.rating.state import RATED
from laddermill.replay.view import LadderView

_PER_POOL = 1000
# A pair stands out if it has at least so many games, which are at least this share of one player's games,
# and so many times the share that choosing evenly among the pool's players would give.
_FEWEST_GAMES, _LEAST_SHARE, _TIMES_EVEN = 10, 0.5, 3
_PAIRS_AT_ONCE = 1 << 20
# In a larger match one opponent accounts for next to nothing, and its pairs are too many to list.
_MOST_PLAYERS = 50
_PAIR = np.dtype(
    [
        ("player", "i4"),
        ("opponent", "i4"),
        ("games", "i8"),
        *((name, "f8") for name in ("share", "points", "duel_share")),
    ]
)


@dataclass(frozen=True)
class Pairs:
    table: pa.Table
    # The pairs that stand out, whatever their points.
    close: pa.Table


def pairs(
    view: LadderView,
    pool: str | None,
    since: Day | None,
    until: Day | None,
    top: int | None,
    runtime: Runtime,
) -> Pairs:
    """Each pool's `top` pairs. A match's points are split evenly among the player's opponents in it."""
    check_top(top)
    first, last = span_of(view, since, until)
    end, pools = view.calendar.end_of(last), view.index.pool
    cursor = view.cursor(view.calendar.start_of(first) - 1, end, pool=pool)
    games, rows, waiting = np.zeros(len(view.index), np.int64), 0, []
    best, close = np.zeros(0, _PAIR), [np.zeros(0, _PAIR)]
    # There are about as many pairs as seats, so they are added up a part at a time.
    with temporary_spool(runtime) as spool:
        for matches, events in read_ahead(cursor.events_to(end)):
            np.add.at(games, matches.player[events["kind"] == RATED], 1)
            for table in _meetings(matches, events):
                waiting.append(spool.put(table))
                rows += len(table)
        parts = spool.partition(map(Spooled.collect, waiting), rows, runtime.sizes.working_rows)
        for found in runtime.threads.map(lambda part: _added_up(part, games), filter(None, parts)):
            close.append(found[(found["games"] >= _FEWEST_GAMES) & (found["duel_share"] >= _LEAST_SHARE)])
            best = _first_of_each_pool(best, found, pools, top or _PER_POOL)
    standing_out = np.concatenate(close)
    others = np.bincount(pools, games > 0)[pools[standing_out["player"]]] - 1
    has_choice = standing_out["duel_share"] * others >= _TIMES_EVEN
    return Pairs(_table(view, best), _table(view, standing_out[has_choice]))


def _meetings(matches: Matches, events: np.ndarray) -> Iterator[pa.Table]:
    """A row for each rated player and each of their opponents."""
    match = np.repeat(np.arange(len(matches)), matches.sizes)
    rated, points = np.flatnonzero(events["kind"] == RATED), events["rating_after"] - events["rating_before"]
    if matches.most_players > _MOST_PLAYERS:
        rated = rated[matches.sizes[match[rated]] <= _MOST_PLAYERS]
    step = _PAIRS_AT_ONCE // min(matches.most_players, _MOST_PLAYERS)
    for start in range(0, len(rated), step):
        seats = rated[start : start + step]
        if matches.are_duels:
            others, shared_by = seats ^ 1, np.ones(len(seats), np.int64)
        else:
            seats, others, _ = pair_seats(matches, seats, match[seats])
            is_opponent = (matches.side[seats] != matches.side[others]) & events["counts"][others]
            seats, others = seats[is_opponent], others[is_opponent]
            shared_by = np.bincount(seats - rated[start])[seats - rated[start]]
        keys = matches.player[seats].astype(np.uint64) << 32 | matches.player[others].astype(np.uint64)
        yield pa.table(
            {"key": keys, "points": points[seats] / shared_by, "opponents": shared_by.astype(np.int16)}
        )


def _added_up(meetings: pa.Table, games: np.ndarray) -> np.ndarray:
    keys = to_numpy(meetings["key"])
    order = np.argsort(keys)
    is_start, pair = run_starts(keys := keys[order]), np.empty_like(order)
    starts, pair[order] = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    found = np.empty(len(starts), _PAIR)
    found["player"], found["opponent"] = keys[starts] >> 32, keys[starts] & 0xFFFF_FFFF
    found["games"] = np.diff(starts, append=len(keys))
    found["share"] = found["games"] / games[found["player"]]
    # In the order of play, so that no digit depends on how the sort has ordered equal keys.
    found["points"] = np.bincount(pair, to_numpy(meetings["points"]))
    # Like the share, but one of twenty rivals in a race counts for a twentieth.
    found["duel_share"] = np.bincount(pair, 1 / to_numpy(meetings["opponents"])) / games[found["player"]]
    return found


def _first_of_each_pool(best: np.ndarray, found: np.ndarray, pools: np.ndarray, top: int) -> np.ndarray:
    # Once a pool's list is full, only what beats its last can enter, which spares sorting the rest.
    least = np.full(pools.max() + 1, np.inf)
    np.minimum.at(least, pools[best["player"]], best["points"])
    least[np.bincount(pools[best["player"]], minlength=len(least)) < top] = -np.inf
    rows = np.concatenate([best, found[found["points"] >= least[pools[found["player"]]]]])
    rows = rows[np.lexsort((rows["opponent"], rows["player"], -rows["points"], pools[rows["player"]]))]
    return np.asarray(rows[np.arange(len(rows)) - run_heads(run_starts(pools[rows["player"]])) < top])


def _table(view: LadderView, rows: np.ndarray) -> pa.Table:
    index, (players, opponents) = view.index, (rows[name].copy() for name in ("player", "opponent"))
    columns = {
        "pool": index.pools.take(index.pool[players]),
        "player": index.names.take(players),
        "opponent": index.names.take(opponents),
        **{name: rows[name].copy() for name in ("games", "share", "points")},
    }
    if view.labels.names is not None:
        columns |= {
            "name": view.labels.names.take(players),
            "opponent_name": view.labels.names.take(opponents),
        }
    by_name = [(name, "ascending") for name in ("pool", "player", "opponent")]
    return pa.table(columns).sort_by([("points", "descending"), *by_name])
