"""From the names that users write to accounts: aliases, `log.ignore_case` and display names."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.model.roster import not_among, without_case
from laddermill.model.settings import Settings

# An alias and its player.
Row = tuple[str, str]


class TwoPlayersError(DataError):
    """An alias stands for two different players."""


def final_names(rows: Iterable[Row]) -> dict[str, str]:
    """The player whom each alias stands for. Of a circle, that is the player of the row that closes it."""
    targets: dict[str, str] = {}

    def final(name: str) -> str:
        chain = []
        while name in targets:
            chain.append(name)
            name = targets[name]
        # Pointing the whole chain at its end keeps later walks short.
        targets.update(dict.fromkeys(chain, name))
        return name

    for alias, player in rows:
        if alias == player:
            continue
        if alias not in targets:
            if final(player) == alias:
                del targets[player]
            targets[alias] = player
        elif final(alias) != final(player):
            both = listed([final(alias), player])
            raise TwoPlayersError(f"{quoted(alias)} is an alias of two players, {both}. Keep one.")
    return {alias: final(alias) for alias in targets}


class Aliases:
    def __init__(self, table: pa.Table | None, settings: Settings) -> None:
        self.ignore_case = bool(settings.log.ignore_case)
        self.spellings = pa.array([], pa.string()) if table is None else one_array(table["player"])
        try:
            targets = {} if table is None else final_names(self.rows_of(table))
        except TwoPlayersError as error:
            raise DataError(f"{settings.aliases}: {error}") from None
        self.names = pa.array(list(targets), pa.string())
        self._players = pa.array(list(targets.values()), pa.string())

    @property
    def change_nothing(self) -> bool:
        return not self.ignore_case and not len(self.names)

    def fold(self, names: pa.Array) -> pa.Array:
        return without_case(names) if self.ignore_case else names

    def rows_of(self, table: pa.Table) -> list[Row]:
        aliases, players = (self.fold(one_array(table[name])).to_pylist() for name in ("alias", "player"))
        return list(zip(aliases, players, strict=True))

    def true_names(self, names: pa.Array) -> pa.Array:
        """Strings that are equal where two names are one player."""
        names = self.fold(names)
        return (
            pc.coalesce(self._players.take(pc.index_in(names, self.names)), names)
            if len(self.names)
            else names
        )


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
