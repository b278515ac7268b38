"""A list of names, such as the draw of a bracket, as players of one pool."""

import datetime as dt
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import listed, quoted
from laddermill.model.calendar import Day
from laddermill.parse.side_files import read_players
from laddermill.queries.annotate import with_accounts
from laddermill.replay.view import LadderView


@dataclass(frozen=True)
class Entrants:
    # The ladder, with any of them who are new to the pool among its players.
    view: LadderView
    day: dt.date
    label: str
    # For each row. `players` has the other rows.
    is_bye: np.ndarray
    players: np.ndarray
    # Where each name stands that the ladder does not know.
    newcomers: dict[str, str]


def read_entrants(
    view: LadderView, origin: Any, as_of: Day | None, pool: str | None, has_byes: bool
) -> Entrants:
    label, table = read_players(origin, view.settings)
    is_bye = to_numpy(pc.equal(pc.utf8_upper(one_array(table["player"])), "BYE")) & has_byes
    table = table.filter(~is_bye)
    if len(table) < 2:
        raise DataError(f"{label} needs two players or more, under the header player.")

    def where(row: int) -> str:
        return f"{label}, line {table['line'][row]}"

    typed = one_array(table["player"])
    accounts, shared = with_accounts(view, pa.table({"pool": pa.nulls(len(table)), "player": typed}))
    if shared:
        name, bearers = next(iter(shared.items()))
        cause = f"{quoted(name)} is the name of the players {listed(bearers, 5)}"
        raise DataError(f"{where(pc.index(typed, name).as_py())}: {cause}. Give the account's id.")
    names = one_array(accounts["player"])
    firsts = view.index.same_as(names)
    if len(again := np.flatnonzero(firsts != np.arange(len(names)))):
        name, earlier = quoted(typed[again[0]].as_py()), table["line"][firsts[again[0]]]
        raise DataError(f"{where(again[0])}: {name} is on line {earlier} too. Give each player once.")
    roster, known = view.reader.roster(), len(view.index)
    codes = roster.add(
        pa.table({"pool": pa.repeat(_pool_of(view, names, pool), len(names)), "player": names})
    )
    view = view if len(roster) == len(view.roster) else LadderView(view.reader, roster)
    players = codes if view.index.of_code is None else view.index.of_code[codes]
    # Whoever is known in one linked pool is no newcomer in another.
    new = np.flatnonzero(view.pool_rules.levels[players] >= known).tolist()
    return Entrants(
        view, view.day(as_of), label, is_bye, players, {typed[row].as_py(): where(row) for row in new}
    )


def _pool_of(view: LadderView, names: pa.Array, pool: str | None) -> str:
    """The pool that is asked for, or else the only one that any of these players are in."""
    index = view.index
    chosen = index.in_pool(pool) if pool is not None else view.predicted_in(None)
    chosen = np.ones(len(index), bool) if chosen is None else chosen
    theirs = chosen & (index.index_of_names(names) >= 0)
    pools = index.pools.take(np.unique(index.pool[theirs if theirs.any() else chosen])).to_pylist()
    if len(pools) > 1:
        raise UsageError(f"These players could be of the pools {listed(pools)}. Choose one with --pool.")
    return str(pools[0])
