"""Names that are one player: the aliases file, and `log.ignore_case`."""

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import DataError
from laddermill.model.roster import without_case
from laddermill.model.settings import Settings
from laddermill.runtime.arrays import one_array
from laddermill.text import listed, quoted


class Aliases:
    def __init__(self, table: pa.Table | None, settings: Settings) -> None:
        self.ignore_case = bool(settings.log.ignore_case)
        self.spellings = pa.array([], pa.string()) if table is None else one_array(table["player"])
        targets: dict[str, str] = {}
        if table is not None:
            for alias, player in zip(
                *(self.fold(one_array(column)).to_pylist() for column in table.columns), strict=True
            ):
                if alias != player and targets.setdefault(alias, player) != player:
                    both = listed([targets[alias], player])
                    raise DataError(
                        f"{settings.aliases}: {quoted(alias)} is an alias of two players, {both}. Keep one."
                    )
        for alias in targets:
            chain = {alias: None}
            player = targets[alias]
            while player in targets:
                if player in chain:
                    raise DataError(
                        f"{settings.aliases}: the aliases {listed(chain)} form a circle. Remove one of them."
                    )
                chain[player], player = None, targets[player]
            # Pointing the whole chain at its end keeps later walks short.
            targets.update(dict.fromkeys(chain, player))
        self.names, self._players = (
            pa.array(list(targets), pa.string()),
            pa.array(list(targets.values()), pa.string()),
        )

    @property
    def change_nothing(self) -> bool:
        return not self.ignore_case and not len(self.names)

    def fold(self, names: pa.Array) -> pa.Array:
        return without_case(names) if self.ignore_case else names

    def true_names(self, names: pa.Array) -> pa.Array:
        """Strings that are equal where two names are one player."""
        names = self.fold(names)
        return (
            pc.coalesce(self._players.take(pc.index_in(names, self.names)), names)
            if len(self.names)
            else names
        )
