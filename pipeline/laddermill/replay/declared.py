"""The state that systems and paces declare, as a snapshot holds it and a ratings file gives it back.

A player's fields are further columns, as of their last event. A pool's are in the file's metadata, and a
ratings table has them in each row of that pool, under a prefix.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_starts
from laddermill.parse.side_files import OF_POOL, POOLS_KEY
from laddermill.rating.rules import Rules
from laddermill.rating.state import SET_RATING, STATE, States, declared_for_players, state_types
from laddermill.rating.terms import Terms
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.schedule import Rulebook

# These follow from the rest, or only say which cause a change had.
_LEFT_OUT = ("to_level", "decayed", "carried", "period_end", "period_number")
_PLAIN_NAMES = {
    "term": "form",
    "term_variance": "form_variance",
    "information": "period_information",
    "surprise": "period_surprise",
}
# Each player's field, and its column.
COLUMNS = {name: _PLAIN_NAMES.get(name, name) for name in declared_for_players() if name not in _LEFT_OUT}


def _is_used(field: str, rules: Rules) -> bool:
    """Whether these rules make use of a field that they declare."""
    pace = rules.pace
    if isinstance(pace, Terms) and ("term" in field or "drift" in field):
        # A linked pool's offset is its rating less that of the including pool.
        return not pace.has_offset and bool(
            pace.steady if "drift" in field else pace.form_deviation or pace.rust
        )
    if "margin" in field:
        return not getattr(rules.system, "unit", 0)
    return field not in _LEFT_OUT and field not in (STATE.names or ())


def fields_of(book: Rulebook, time: int) -> list[str]:
    """The further fields that a rulebook has used by this time. Those of the pool have their prefix."""
    used: list[str] = []
    for era in book.eras:
        player, pool = state_types([era.rules.system, era.rules.pace])
        names = [*(player.names or ()), *(OF_POOL + name for name in pool.names or ())]
        used += [name for name in names if era.start <= time and _is_used(name, era.rules)]
    return list(dict.fromkeys(used))


def further_fields(rows: np.ndarray) -> list[str]:
    """The fields that these set ratings have beside those of SET_RATING. NaN in one restores nothing."""
    return list((rows.dtype.names or ())[len(SET_RATING.descr) :])


def with_declared(
    table: pa.Table, players: np.ndarray, states: States, pool_rules: PoolRules, time: int
) -> pa.Table:
    """The standings of these players with their further columns, and with their pools' records."""
    # Only the pools so far count, so that a pool which comes later changes no snapshot.
    pools = np.arange(len(pool_rules.pools) if len(players) else 0)
    if len(pools) > 1:
        pools = np.flatnonzero(np.bincount(pool_rules.pool_of_player.take(players)))
    used = {book: fields_of(book, time) for book in {pool_rules.of_pool[pool] for pool in pools}}
    for field, column in COLUMNS.items():
        has_it = np.array([field in used.get(book, ()) for book in pool_rules.books])
        if has_it.any():
            values, is_used = states.players[field][players], has_it[pool_rules.book_of_player[players]]
            table = table.append_column(column, pa.array(values, mask=~is_used | np.isnan(values)))
    records = {
        pool_rules.pools[pool]: {
            name: states.pools[name][pool].item()
            for name in states.pools.dtype.names or ()
            if OF_POOL + name in used[pool_rules.of_pool[pool]]
        }
        for pool in pools
    }
    return table.replace_schema_metadata({POOLS_KEY: msgspec.json.encode(records, order="sorted")})


def moves_a_clock(set_ratings: np.ndarray, time: int) -> bool:
    """Whether an idle clock may by this time differ from what `last_played` says."""
    rows = set_ratings[: np.searchsorted(set_ratings["time"], time, side="right")]
    return bool((rows["idle_since"] > rows["last_played"]).any())


def restoring_runs(given: np.ndarray, levels: np.ndarray) -> Iterator[np.ndarray]:
    """The numbers of the set ratings that have state, in runs after each of which it is to be restored.

    A linked pool's offset is taken from the level, whose form must be back by then.
    """
    rows = np.flatnonzero(np.any([~np.isnan(given[name]) for name in further_fields(given)], axis=0))
    if len(rows):
        players = given["player"][rows]
        starts = run_starts(given["time"][rows], levels[players] != players)
        yield from np.split(rows, np.flatnonzero(starts)[1:])


def restore(states: States, given: np.ndarray) -> None:
    for name in further_fields(given):
        own = given[~np.isnan(given[name])]
        if name in COLUMNS:
            states.players[name][own["player"]] = own[name]
        else:
            states.pools[name.removeprefix(OF_POOL)][states.players["pool"][own["player"]]] = own[name]
