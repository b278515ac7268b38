"""Who is who: from the names that logs gave to the players that are rated, and the names shown for them."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.text import clean_name, counted, listed, nearest, quoted, storable
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.forgotten import are_pseudonyms
from laddermill.model.pools import fits
from laddermill.model.roster import Roster, first_of_each, not_among, without_case
from laddermill.model.settings import Settings
from laddermill.replay.schedule import Schedule
from laddermill.store.reader import VersionReader

# An alias and its player.
Row = tuple[str, str]


class TwoPlayersError(DataError):
    """An alias stands for two different players."""


def final_names(rows: Iterable[Row]) -> dict[str, str]:
    """The player whom each alias stands for. In a cycle, the row that closes it names the player."""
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
        """A key for each name. Two names have equal keys if they are one player."""
        names = self.fold(names)
        if not len(self.names):
            return names
        return pc.coalesce(self._players.take(pc.index_in(names, self.names)), names)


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
        """For each of these names that is a display name and no id, an account of each player who has it."""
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
        """The numbers of the masked rows, less those that a later row for the same account replaces."""
        rows = pc.indices_nonzero(pc.is_in(self._accounts, self._accounts.filter(among))).to_numpy()
        last = dict(zip(self._accounts.take(rows).to_pylist(), rows.tolist(), strict=True))
        return np.intersect1d(
            np.array(list(last.values()), int), pc.indices_nonzero(among).to_numpy().astype(int)
        )


def _typed_names(names: Sequence[str | int]) -> pa.Array:
    return pa.array([clean_name(str(name).encode(errors="replace").decode()) for name in names], pa.string())


def listed_under(key: str, schedule: Schedule) -> list[str]:
    """Everyone in the list `key` of PLAYER_LISTS, in any pool and on any day."""
    return sorted(
        {clean_name(str(name)) for era in schedule.eras for name in era.settings.players_under(key)}
    )


def players_with_matches(reader: VersionReader, until: int = FOREVER) -> pa.Table:
    """The roster's rows that are in a match. A roster also has names from corrected or refused rows."""
    roster = reader.roster()
    has_played = np.zeros(len(roster), bool)
    for matches in reader.matches(until=until, with_ids=False):
        has_played[matches.player] = True
        if has_played.all():
            break
    return roster.to_arrow().filter(has_played)


def _add_with_copies(players: Roster, named: pa.Table, schedule: Schedule) -> tuple[np.ndarray, np.ndarray]:
    """Add each row, and right after it the same name in the pools that include its pool.

    Returns the rows' numbers, and `PlayerIndex.copies`.
    """
    coded = one_array(named["pool"]).dictionary_encode()
    of_pool = [[pool, *schedule.including(pool)] for pool in coded.dictionary.to_pylist()]
    pools = pa.array(of_pool, pa.list_(pa.string())).take(coded.indices)
    names = one_array(named["player"]).take(pc.list_parent_indices(pools))
    numbers, offsets = (
        players.add(pa.table({"pool": pools.flatten(), "player": names})),
        to_numpy(pools.offsets),
    )
    copies = np.full((max(map(len, of_pool), default=1) - 1, len(players)), -1, np.int32)
    for depth, copy in enumerate(copies, 1):
        starts = offsets[:-1][np.diff(offsets) > depth]
        copy[numbers[starts]] = numbers[starts + depth]
    return numbers[offsets[:-1]], copies


class PlayerIndex:
    """Players are numbered so that, under the same settings, a longer roster only adds numbers."""

    def __init__(
        self,
        roster: Roster,
        ratings: pa.Table | None,
        aliases: Aliases,
        schedule: Schedule,
        shown: Sequence[int] = (),
    ) -> None:
        """`shown` are the codes whose spelling is shown in place of the roster's first one."""
        self._aliases, self.alias_names = aliases, aliases.names
        # The player of each code in the roster. None if codes and players are numbered alike.
        self.of_code: np.ndarray | None = None
        # The player of each dated row of the ratings file.
        self.of_set_rating = np.zeros(0, np.int32)
        # In rows: each player's numbers in the pools that include theirs, and then -1.
        self.copies = np.zeros((0, 0), np.int32)
        set_ratings = None if ratings is None else ratings.filter(pc.not_equal(ratings["at"], NEVER))
        players = roster
        if set_ratings or schedule.includes or not aliases.change_nothing:
            named = roster.to_arrow()
            if set_ratings:
                pools = pc.if_else(
                    pc.equal(set_ratings["pool"], ""), schedule.pool_of_general_ratings, set_ratings["pool"]
                )
                named = pa.concat_tables([pa.table({"pool": pools, "player": set_ratings["player"]}), named])
            spellings = one_array(named["player"])
            players = Roster()
            named = named.set_column(1, "player", aliases.true_names(spellings))
            if schedule.includes:
                numbers, self.copies = _add_with_copies(players, named, schedule)
            else:
                numbers = players.add(named)
            self.of_set_rating, self.of_code = np.split(numbers, [len(named) - len(roster)])
        # `names` are the keys that tables have under `player`. What people read is in `Labels`.
        self._true_names = self.names = players.names.strings
        self.pool, self.pools = players.names.tags, players.pools.strings
        if players is not roster and aliases.ignore_case:
            dated, played = spellings[: len(self.of_set_rating)], spellings[len(self.of_set_rating) :]
            spellings = pa.concat_arrays(
                [aliases.spellings, dated, played.take(np.array(shown, int)), played]
            )
            self.names = spellings.take(pc.index_in(self.names, without_case(spellings)))

    def __len__(self) -> int:
        return len(self.pool)

    @property
    def names_of_codes(self) -> pa.Array:
        """For each code of the roster, the name of its player."""
        return self.names if self.of_code is None else self.names.take(self.of_code)

    def table(self, players: np.ndarray | None = None) -> pa.Table:
        """The `pool` and the `player` of these players, or else of all."""
        if players is None:
            return pa.table({"pool": self.pools.take(self.pool), "player": self.names})
        return pa.table({"pool": self.pools.take(self.pool[players]), "player": self.names.take(players)})

    @functools.cached_property
    def by_name(self) -> np.ndarray:
        return to_numpy(pc.sort_indices(self.names)).astype(np.int64)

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

    def in_pools(self, pattern: str) -> np.ndarray:
        """Like `in_pool`, for a name or a pattern."""
        fitting = np.array([fits(pattern, pool) for pool in self.pools.to_pylist()])
        return fitting[self.pool] if fitting.any() else self.in_pool(pattern)

    def count_persons(self, among: np.ndarray) -> int:
        """How many different people these players are. Someone in several pools counts once."""
        if len(self.pools) == 1:
            return int(np.count_nonzero(among))
        return int(pc.count_distinct(self.names.filter(among)).as_py())


class Labels:
    """The display names of an index's players."""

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
        """Put the pseudonym in place of the name of an account that is an erased player's alias."""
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
        """Append `name` for the column `player`, or `name_a` for `player_a`, if the ladder has names."""
        if self.names is None:
            return table
        return table.append_column(
            column.replace("player", "name"), self.names.take(pc.index_in(table[column], self._index.names))
        )

    def player(self, text: str) -> str:
        """The player that `text` means: an id, or a display name that only one player has."""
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
        """A mask of the player that `text` means, in every pool or in the one given."""
        candidates = self._index.in_pool(pool)
        found = self._index.named([self.player(text)]) & candidates
        if not found.any():
            where = "" if pool is None else f" in the pool {quoted(pool)}"
            close = nearest(str(text), self.shown.filter(candidates).to_pylist(), 5, cutoff=0.5)
            hint = f" The nearest: {listed(close)}." if close else ""
            raise DataError(f"There is no player {quoted(text)}{where}.{hint}")
        return np.asarray(found)
