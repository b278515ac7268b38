"""Display names. They are labels only: namesakes stay apart, and no rating depends on one."""

import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.base.text import clean_name, counted, listed, nearest, quoted, storable
from laddermill.model.forgotten import are_pseudonyms
from laddermill.model.roster import first_of_each
from laddermill.replay.players import PlayerIndex


class Labels:
    def __init__(self, index: PlayerIndex, table: pa.Table | None) -> None:
        self._index = index
        # For each player, their name or null. None if the ladder has no names at all.
        self.names: pa.Array | None = None
        if table is not None:
            # Of several rows for one player, the last for their main account counts.
            table = table.take(np.arange(len(table))[::-1])
            players = one_array(table["player"])
            by_alias = index.index_of_names(players)
            rows = pc.coalesce(pc.index_in(index.names, players), pa.array(by_alias, mask=by_alias < 0))
            self.names = self._without_forgotten(one_array(table["name"]).take(rows))

    def _without_forgotten(self, names: pa.Array) -> pa.Array:
        """An alias may join an erased history to an account that has a name. It keeps its pseudonym."""
        index = self._index
        aliases = index.alias_names
        if not len(aliases):
            return names
        pseudonyms = aliases.filter(are_pseudonyms(aliases))
        joined = index.index_of_names(pseudonyms)
        names = pc.coalesce(pseudonyms.take(pa.array(joined, mask=joined < 0)), names)
        return pc.if_else(are_pseudonyms(index.names), None, names)

    @functools.cached_property
    def shown(self) -> pa.Array:
        """What people read: the name, with the player beside it if someone else has that name too."""
        players = self._index.names
        if self.names is None:
            return players
        names = pc.coalesce(self.names, players)
        first_bearer = players.take(first_of_each(names))
        is_shared = pc.is_in(names, names.filter(pc.not_equal(first_bearer, players)))
        return pc.if_else(
            pc.and_(is_shared, self.names.is_valid()),
            pc.binary_join_element_wise(names, " (", players, ")", ""),
            names,
        )

    def with_names(self, table: pa.Table, column: str = "player") -> pa.Table:
        """With a last column `name` beside `player`, or `name_a` beside `player_a`, if there are names."""
        if self.names is None:
            return table
        return table.append_column(
            column.replace("player", "name"), self.names.take(pc.index_in(table[column], self._index.names))
        )

    def player(self, text: str) -> str:
        """The player who is meant by a player or by a name that only one has."""
        if self.names is None or self._index.named([text]).any():
            return text
        typed = clean_name(storable(str(text)))
        fits = pc.or_kleene(pc.equal(self.names, typed), pc.equal(self.shown, typed))
        bearers = pc.unique(self._index.names.filter(fits)).to_pylist()
        if len(bearers) > 1:
            raise DataError(
                f"{counted(len(bearers), 'player')} are called {quoted(text)}. Give one of: "
                f"{listed(bearers, 10)}."
            )
        return str(bearers[0]) if bearers else text

    def find(self, text: str, pool: str | None) -> np.ndarray:
        """This player in each pool, or in the one given, as a mask."""
        candidates = self._index.in_pool(pool)
        found = self._index.named([self.player(text)]) & candidates
        if not found.any():
            where = "" if pool is None else f" in the pool {quoted(pool)}"
            close = nearest(str(text), self.shown.filter(candidates).to_pylist(), 5, cutoff=0.5)
            raise DataError(
                f"There is no player {quoted(text)}{where}."
                + (f" The nearest: {listed(close)}." if close else "")
            )
        return np.asarray(found)
