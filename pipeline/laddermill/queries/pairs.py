"""Who gains most from one opponent, and who plays most with one teammate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_heads, run_starts, to_numpy
from laddermill.base.spool import Spooled, temporary_spool
from laddermill.base.workers import Runtime
from laddermill.model.calendar import Day
from laddermill.model.matches import Matches
from laddermill.queries.health import events_in
from laddermill.queries.history import pair_seats, seat_scores
from laddermill.queries.standings import check_top, top_of_each_pool
from laddermill.rating.state import RATED
from laddermill.replay.view import LadderView

_PER_POOL = 1000
# A pair stands out if it has at least so many games, which are at least this share of one player's games,
# and so many times the share that choosing evenly among the pool's players would give.
_FEWEST_GAMES, _LEAST_SHARE, _TIMES_EVEN = 10, 0.5, 3
_PAIRS_AT_ONCE = 1 << 20
# In a larger match or side one player accounts for next to nothing, and its pairs are too many to list.
_MOST_PLAYERS = 50
_PAIR = np.dtype(
    [
        ("player", "i4"),
        ("other", "i4"),
        ("games", "i8"),
        *((name, "f8") for name in ("share", "total", "duel_share")),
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
    pools, games = view.index.pool, np.zeros(len(view.index), np.int64)
    best, close = np.zeros(0, _PAIR), [np.zeros(0, _PAIR)]
    for found in _all_pairs(events_in(view, pool, since, until), _as_opponents, games, runtime):
        close.append(found[(found["games"] >= _FEWEST_GAMES) & (found["duel_share"] >= _LEAST_SHARE)])
        best = _first_of_each_pool(best, found, pools, top or _PER_POOL)
    standing_out = np.concatenate(close)
    others = np.bincount(pools, games > 0)[pools[standing_out["player"]]] - 1
    has_choice = standing_out["duel_share"] * others >= _TIMES_EVEN
    order = [("points", "descending"), *((name, "ascending") for name in ("pool", "player", "opponent"))]
    tables = (_table(view, rows, "opponent", "points") for rows in (best, standing_out[has_choice]))
    return Pairs(*(table.sort_by(order) for table in tables))


def teammates(
    view: LadderView,
    pool: str | None,
    since: Day | None,
    until: Day | None,
    top: int | None,
    runtime: Runtime,
) -> pa.Table:
    """Each player's frequent teammates, with the mean score less the expected one in their games together."""
    check_top(top)
    games, frequent = np.zeros(len(view.index), np.int64), [np.zeros(0, _PAIR)]
    for found in _all_pairs(
        events_in(view, pool, since, until), partial(_as_teammates, view), games, runtime
    ):
        frequent.append(found[found["games"] >= _FEWEST_GAMES])
    rows = np.concatenate(frequent)
    rows["total"] /= rows["games"]
    return ranked(_table(view, rows, "teammate", "surprise"), ["share", "games"], ["player", "teammate"], top)


def ranked(table: pa.Table, figures: list[str], names: list[str], top: int | None) -> pa.Table:
    """Each pool's `top` rows, or all, with the largest `figures` first and ties in the order of `names`."""
    order = [*((name, "descending") for name in figures), *((name, "ascending") for name in ("pool", *names))]
    if top and len(table):
        table = top_of_each_pool(table.sort_by([("pool", "ascending"), *order]), top)
    return table.sort_by(order)


def _all_pairs(
    played: Iterator[tuple[Matches, np.ndarray]],
    meetings: Callable[[Matches, np.ndarray], Iterator[pa.Table]],
    games: np.ndarray,
    runtime: Runtime,
) -> Iterator[np.ndarray]:
    """Yield the sums of the pairs' meetings, each pair once, and count each player's `games`."""
    rows, waiting = 0, []
    # There are about as many pairs as seats, so they are added up a part at a time.
    with temporary_spool(runtime) as spool:
        for matches, events in played:
            np.add.at(games, matches.player[events["kind"] == RATED], 1)
            for table in meetings(matches, events):
                waiting.append(spool.put(table))
                rows += len(table)
        parts = spool.partition(map(Spooled.collect, waiting), rows, runtime.sizes.working_rows)
        yield from runtime.threads.map(lambda part: _added_up(part, games), filter(None, parts))


def _seat_pairs(groups: Matches, events: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each rated seat with each other one that counts in its group, a bounded number at a time."""
    group, rated = np.repeat(np.arange(len(groups.sizes)), groups.sizes), events["kind"] == RATED
    wanted = np.flatnonzero(rated & (groups.sizes <= _MOST_PLAYERS)[group])
    step = _PAIRS_AT_ONCE // min(groups.sizes.max(), _MOST_PLAYERS)
    for start in range(0, len(wanted), step):
        seats = wanted[start : start + step]
        seats, others, _ = pair_seats(groups, seats, group[seats])
        is_pair = (seats != others) & events["counts"][others]
        yield seats[is_pair], others[is_pair]


def _as_opponents(matches: Matches, events: np.ndarray) -> Iterator[pa.Table]:
    points = events["rating_after"] - events["rating_before"]
    if matches.are_duels:
        seats = np.flatnonzero(events["kind"] == RATED)
        yield _meetings(matches, seats, seats ^ 1, points[seats], np.ones(len(seats)))
        return
    for seats, others in _seat_pairs(matches, events):
        is_opponent = matches.side[seats] != matches.side[others]
        seats, others = seats[is_opponent], others[is_opponent]
        shared_by = np.bincount(seats)[seats]
        yield _meetings(matches, seats, others, points[seats] / shared_by, shared_by)


def _as_teammates(view: LadderView, matches: Matches, events: np.ndarray) -> Iterator[pa.Table]:
    if matches.are_duels:
        return
    scores, expected = seat_scores(view, matches, events)
    heads = np.flatnonzero(run_starts(np.repeat(np.arange(len(matches)), matches.sizes), matches.side))
    # Seats are paired within their sides, so that a large field of small teams costs no more than its teams.
    sides = replace(matches, offsets=np.append(heads, len(events)))
    for seats, others in _seat_pairs(sides, events):
        yield _meetings(matches, seats, others, scores[seats] - expected[seats], np.ones(len(seats)))


def _meetings(
    matches: Matches, seats: np.ndarray, others: np.ndarray, values: np.ndarray, shared_by: np.ndarray
) -> pa.Table:
    keys = matches.player[seats].astype(np.uint64) << 32 | matches.player[others].astype(np.uint64)
    return pa.table({"key": keys, "value": values, "shared_by": shared_by.astype(np.int16)})


def _added_up(meetings: pa.Table, games: np.ndarray) -> np.ndarray:
    keys = to_numpy(meetings["key"])
    order = np.argsort(keys)
    is_start, pair = run_starts(keys := keys[order]), np.empty_like(order)
    starts, pair[order] = np.flatnonzero(is_start), np.cumsum(is_start) - 1
    found = np.empty(len(starts), _PAIR)
    found["player"], found["other"] = keys[starts] >> 32, keys[starts] & 0xFFFF_FFFF
    found["games"] = np.diff(starts, append=len(keys))
    found["share"] = found["games"] / games[found["player"]]
    # In the order of play, so that no digit depends on how the sort has ordered equal keys.
    found["total"] = np.bincount(pair, to_numpy(meetings["value"]))
    # Like the share, but one of twenty rivals in a race counts for a twentieth.
    found["duel_share"] = np.bincount(pair, 1 / to_numpy(meetings["shared_by"])) / games[found["player"]]
    return found


def _first_of_each_pool(best: np.ndarray, found: np.ndarray, pools: np.ndarray, top: int) -> np.ndarray:
    # Once a pool's list is full, only what beats its last can enter, which spares sorting the rest.
    least = np.full(pools.max() + 1, np.inf)
    np.minimum.at(least, pools[best["player"]], best["total"])
    least[np.bincount(pools[best["player"]], minlength=len(least)) < top] = -np.inf
    rows = np.concatenate([best, found[found["total"] >= least[pools[found["player"]]]]])
    rows = rows[np.lexsort((rows["other"], rows["player"], -rows["total"], pools[rows["player"]]))]
    return np.asarray(rows[np.arange(len(rows)) - run_heads(run_starts(pools[rows["player"]])) < top])


def _table(view: LadderView, rows: np.ndarray, other: str, total: str) -> pa.Table:
    """`other` and `total` are what those two columns are called."""
    index, (players, others) = view.index, (rows[name].copy() for name in ("player", "other"))
    columns = {
        "pool": index.pools.take(index.pool[players]),
        "player": index.names.take(players),
        other: index.names.take(others),
        **{name: rows[name].copy() for name in ("games", "share")},
        total: rows["total"].copy(),
    }
    if (names := view.labels.names) is not None:
        columns |= {"name": names.take(players), f"{other}_name": names.take(others)}
    return pa.table(columns)
