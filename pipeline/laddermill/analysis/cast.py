"""Who is who: from the names that logs gave to the players that are rated, one for each pool."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.arrays import one_array, to_numpy
from laddermill.errors import DataError
from laddermill.periods import NEVER
from laddermill.roster import DEFAULT_POOL, Roster, first_of_each, without_case
from laddermill.settings import Settings
from laddermill.text import clean_name, listed, nearest, quoted


class Aliases:
    def __init__(self, table: pa.Table | None, settings: Settings) -> None:
        self.ignore_case = settings.log.ignore_case
        self.spellings = pa.array([], pa.string()) if table is None else one_array(table["player"])
        targets: dict[str, str] = {}
        if table is not None:
            for alias, player in zip(
                *(self._fold(one_array(column)).to_pylist() for column in table.columns), strict=True
            ):
                if alias != player and targets.setdefault(alias, player) != player:
                    both = listed([targets[alias], player])
                    raise DataError(
                        f"{settings.aliases}: {quoted(alias)} is an alias of two players, {both}. Keep one."
                    )
        for alias in targets:
            chain = [alias]
            while chain[-1] in targets:
                if targets[chain[-1]] in chain:
                    raise DataError(
                        f"{settings.aliases}: the aliases {listed(chain)} form a circle. Remove one of them."
                    )
                chain.append(targets[chain[-1]])
            targets[alias] = chain[-1]
        self._aliases, self._players = (
            pa.array(list(targets), pa.string()),
            pa.array(list(targets.values()), pa.string()),
        )

    @property
    def change_nothing(self) -> bool:
        return not self.ignore_case and not len(self._aliases)

    def _fold(self, names: pa.Array) -> pa.Array:
        return without_case(names) if self.ignore_case else names

    def true_names(self, names: pa.Array) -> pa.Array:
        """Strings that are equal where two names are one player."""
        names = self._fold(names)
        return (
            pc.coalesce(self._players.take(pc.index_in(names, self._aliases)), names)
            if len(self._aliases)
            else names
        )


def _typed_names(names: Sequence[str | int]) -> pa.Array:
    return pa.array([clean_name(str(name).encode(errors="replace").decode()) for name in names], pa.string())


class Cast:
    """Players are numbered so that, under the same settings, a longer roster only adds numbers."""

    def __init__(self, roster: Roster, ratings: pa.Table | None, aliases: Aliases) -> None:
        self._aliases = aliases
        # The player of each code in the roster, or None if they are the same; and of each dated set rating.
        self.of_code: np.ndarray | None = None
        self.of_correction = np.zeros(0, np.int32)
        corrections = None if ratings is None else ratings.filter(pc.not_equal(ratings["at"], NEVER))
        players = roster
        if corrections or not aliases.change_nothing:
            named = roster.to_arrow()
            if corrections:
                pools = pc.if_else(pc.equal(corrections["pool"], ""), DEFAULT_POOL, corrections["pool"])
                named = pa.concat_tables([pa.table({"pool": pools, "player": corrections["player"]}), named])
            spellings = one_array(named["player"])
            players = Roster()
            numbers = players.add(named.set_column(1, "player", aliases.true_names(spellings)))
            self.of_correction, self.of_code = np.split(numbers, [len(named) - len(roster)])
        self._true_names = self.names = players.names.strings
        self.pool, self.pools = players.names.tags, players.pools.strings
        if players is not roster and aliases.ignore_case:
            spellings = pa.concat_arrays([aliases.spellings, spellings])
            self.names = spellings.take(pc.index_in(self.names, without_case(spellings)))

    def __len__(self) -> int:
        return len(self.pool)

    def index_of_names(self, names: pa.Array) -> np.ndarray:
        """For each player, which of these names is theirs, or -1."""
        return to_numpy(pc.index_in(self._true_names, self._aliases.true_names(names)).fill_null(-1))

    def same_as(self, names: pa.Array) -> np.ndarray:
        """For each of these names, the first of them that is the same player."""
        return first_of_each(self._aliases.true_names(names))

    def named(self, names: Sequence[str | int]) -> np.ndarray:
        """For each player, whether one of these names is theirs."""
        return self.index_of_names(_typed_names(names)) >= 0 if names else np.zeros(len(self), bool)

    def strangers(self, names: Sequence[str | int]) -> list[str]:
        if not names:
            return []
        typed = _typed_names(names)
        return list(
            typed.filter(pc.invert(pc.is_in(self._aliases.true_names(typed), self._true_names))).to_pylist()
        )

    def in_pool(self, pool: str | None) -> np.ndarray:
        if pool is None:
            return np.ones(len(self), bool)
        pools = self.pools.to_pylist()
        if clean_name(str(pool)) not in pools:
            raise DataError(
                f"There is no pool {quoted(pool)}. The nearest: {listed(nearest(str(pool), pools, 5))}."
            )
        return np.asarray(self.pool == pools.index(clean_name(str(pool))))

    def find(self, name: str, pool: str | None) -> np.ndarray:
        """This player in each pool, or in the one given, as a mask."""
        candidates = self.in_pool(pool)
        found = self.named([name]) & candidates
        if not found.any():
            where = "" if pool is None else f" in the pool {quoted(pool)}"
            close = nearest(str(name), self.names.filter(candidates).to_pylist(), 5, cutoff=0.5)
            raise DataError(
                f"There is no player {quoted(name)}{where}."
                + (f" The nearest: {listed(close)}." if close else "")
            )
        return np.asarray(found)

    def count_persons(self, among: np.ndarray) -> int:
        return int(
            np.count_nonzero(among)
            if len(self.pools) == 1
            else pc.count_distinct(self.names.filter(among)).as_py()
        )
