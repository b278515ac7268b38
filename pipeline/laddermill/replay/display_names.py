"""From display names to accounts, for the places where a user names a player."""

from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array
from laddermill.model.spellings import not_among
from laddermill.replay.aliases import Aliases


class DisplayNames:
    def __init__(self, table: pa.Table, ids: pa.Array, aliases: Aliases) -> None:
        """`table` has the names file's rows, and `ids` the players of the logs."""
        self._table, self._aliases = table, aliases
        self._accounts = one_array(table["player"])
        self._ids = aliases.fold(pa.concat_arrays([ids, self._accounts]))

    def are_strangers(self, names: pa.Array) -> pa.Array:
        """For each name, whether it is no account's id."""
        return not_among(self._aliases.fold(names), self._ids)

    def bearers(self, names: pa.Array) -> dict[str, list[str]]:
        """For each display name among these that is no id, an account of each player who has it."""
        strangers = names.filter(self.are_strangers(names))
        if not len(strangers):
            return {}
        labels = one_array(self._table["name"])
        found: dict[str, dict[str, str]] = defaultdict(dict)
        # Tables show namesakes with their accounts, as in "Ann (17)".
        for typed in (labels, pc.binary_join_element_wise(labels, " (", self._accounts, ")", "")):
            rows = self._last_rows(pc.is_in(typed, strangers))
            accounts = self._accounts.take(rows)
            columns = typed.take(rows), self._aliases.true_names(accounts), accounts
            for name, player, account in zip(*(column.to_pylist() for column in columns), strict=True):
                found[name].setdefault(player, account)
        return {name: list(players.values()) for name, players in found.items()}

    def _last_rows(self, among: pa.Array) -> np.ndarray:
        """The numbers of these rows, without those that a later row for the same account replaces."""
        rows = pc.indices_nonzero(pc.is_in(self._accounts, self._accounts.filter(among))).to_numpy()
        last = dict(zip(self._accounts.take(rows).to_pylist(), rows.tolist(), strict=True))
        return np.intersect1d(
            np.array(list(last.values()), int), pc.indices_nonzero(among).to_numpy().astype(int)
        )
