"""The rows of the ratings file as starting values, and as ratings that are set on a date."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import DataError
from laddermill.model.calendar import NEVER
from laddermill.model.roster import DEFAULT_POOL
from laddermill.rating.rules import Rules
from laddermill.rating.state import SET_RATING
from laddermill.replay.players import PlayerIndex
from laddermill.runtime.arrays import one_array, run_starts, to_numpy
from laddermill.text import listed, quoted


def split_set_ratings(
    table: pa.Table | None, label: str, index: PlayerIndex, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    """The starting values, and the dated ratings in order of time."""
    if not table:
        return np.zeros(0, SET_RATING), np.zeros(0, SET_RATING)
    column = {name: one_array(table[name]) for name in table.column_names}
    rows = np.zeros(len(table), SET_RATING)
    rows["time"], rows["rating"] = to_numpy(column["at"]), to_numpy(column["rating"])
    rows["games"] = np.nan_to_num(to_numpy(column["games"]), nan=-1)
    # A system with no deviation has no use for one.
    rows["deviation"] = np.nan if np.isnan(rules.traits.deviation) else to_numpy(column["deviation"])

    def refuse(which: np.ndarray, name: str, cause: str) -> None:
        for row in np.flatnonzero(which)[:1]:
            value = quoted(column[name][row].as_py())
            raise DataError(f"{label}, line {column['line'][row]}, column {quoted(name)}: {value} {cause}")

    low, high = rules.traits.rating_range
    refuse(
        (rows["rating"] < low) | (rows["rating"] > high),
        "rating",
        f"is off the scale, which is {low:g} to {high:g}.",
    )
    most = rules.traits.max_deviation
    refuse(
        (rows["deviation"] <= 0) | (rows["deviation"] > most),
        "deviation",
        f"must be above 0, and at most {most:g}.",
    )
    dated, anywhere = rows["time"] != NEVER, to_numpy(pc.equal(column["pool"], ""))
    pools = index.pools.take(
        np.unique(index.pool if index.of_code is None else index.pool[index.of_code])
    ).to_pylist()
    if DEFAULT_POOL not in pools:
        refuse(
            dated & anywhere,
            "player",
            f"has a dated rating but no pool. Add one of {listed(pools)} under pool.",
        )

    set_ratings = rows[dated]
    set_ratings["player"] = index.of_set_rating

    # Names stand for their first row, so that a pool and a name make one number.
    name_of_row, name_of_player = index.same_as(column["player"]), index.index_of_names(column["player"])
    pool_of_row = to_numpy(pc.index_in(column["pool"], index.pools).fill_null(-1)).astype(np.int64)
    starting = np.flatnonzero(~dated & (anywhere | (pool_of_row >= 0)))
    keys = (pool_of_row[starting] + 1) * len(rows) + name_of_row[starting]
    order = np.argsort(keys, kind="stable")
    values = [
        np.nan_to_num(rows[name][starting[order]], nan=np.inf) for name in ("rating", "deviation", "games")
    ]
    contradicts = np.isin(
        np.arange(len(rows)), starting[order][run_starts(*values) & ~run_starts(keys[order])]
    )
    refuse(
        contradicts,
        "player",
        "has another starting rating further up. Keep one, or give this one a date under at.",
    )

    # A row for the player's own pool goes before one for any pool.
    own, general = (
        pc.index_in(pa.array(pool * len(rows) + name_of_player), pa.array(keys))
        for pool in (index.pool.astype(np.int64) + 1, np.int64(0))
    )
    chosen = to_numpy(pc.coalesce(own, general).fill_null(-1))
    players = np.flatnonzero((chosen >= 0) & (name_of_player >= 0))
    starts = rows[starting[chosen[players]]]
    starts["player"] = players
    return starts, set_ratings[np.argsort(set_ratings["time"], kind="stable")]
