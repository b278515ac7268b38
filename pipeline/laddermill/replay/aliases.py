"""Names that are one player: the aliases file, and `log.ignore_case`."""

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.model.roster import without_case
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
