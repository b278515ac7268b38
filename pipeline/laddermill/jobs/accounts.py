"""Accounts in place of the display names in a command's settings and side files.

A name is resolved when its row or setting is first seen. The ladder stores the account under a hash of where
the name stood, so the same file means the same player after a rename. `+=` and `-=` mean whoever has the name
now. A name that nobody has yet waits for a new account that arrives with it.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array
from laddermill.base.hashing import id_keys
from laddermill.base.text import clean_name, storable
from laddermill.model.forgotten import Forgotten, are_pseudonyms
from laddermill.model.roster import not_among
from laddermill.model.settings import PLAYER_LISTS, Given, as_names, flattened
from laddermill.replay.players import DisplayNames, listed_under
from laddermill.replay.schedule import Schedule
from laddermill.store.reader import VersionReader

_STORED = pa.schema({"key": pa.string(), "mark": pa.uint64(), "player": pa.string()})
_LISTS = {key.rpartition(".")[2]: key for key in PLAYER_LISTS}
# For each side file, its columns of players, and the columns that tell one row from another.
_ROWS = {
    "ratings": (["player"], ["player", "pool", "at"]),
    "aliases": (["alias", "player"], ["alias", "player"]),
}


def _marks(*parts: str | pa.Array) -> pa.Array:
    return pa.array(id_keys(pc.binary_join_element_wise(*parts, "\n"))[0])


class Accounts:
    def __init__(self, held: VersionReader | None, forgotten: Forgotten, names: DisplayNames | None) -> None:
        """Without `names`, only what the ladder has resolved before is known."""
        self._held, self._forgotten, self._names = held, forgotten, names
        stored = self._of_held("accounts")
        self._stored = _STORED.empty_table() if stored is None else stored
        # By the key of a setting or side file, each name that several players have, with their accounts.
        self.shared: dict[tuple[str, str], list[str]] = {}

    def _of_held(self, key: str) -> pa.Table | None:
        return self._held.table(getattr(self._held.version, key)) if self._held else None

    @functools.cached_property
    def _has_past(self) -> bool:
        """Whether the ladder has looked its names up before."""
        return self._held is not None and self._held.version.accounts is not None

    def _resolved(self, key: str, names: pa.Array, marks: pa.Array, is_old: pa.Array) -> pa.Array:
        """`is_old` says which of the names the ladder holds as they are, since nobody had them then."""
        known = pc.if_else(is_old, None, self._remembered(marks))
        is_open = known.is_null()
        found = self._looked_up(key, names.filter(is_open), is_old.filter(is_open))
        self._remember(key, marks.filter(is_open), found)
        return pc.coalesce(pc.replace_with_mask(known, is_open, found), names)

    def _remembered(self, marks: pa.Array) -> pa.Array:
        return one_array(self._stored["player"]).take(pc.index_in(marks, one_array(self._stored["mark"])))

    def _remember(self, key: str, marks: pa.Array, accounts: pa.Array) -> None:
        rows = pa.table([pa.repeat(key, len(marks)), marks, accounts], schema=_STORED).drop_null()
        others = self._stored.filter(pc.invert(pc.is_in(self._stored["mark"], rows["mark"])))
        self._stored = pa.concat_tables([others, rows])

    def _looked_up(self, key: str, names: pa.Array, is_old: pa.Array) -> pa.Array:
        """The account of each name that is one player's display name, and otherwise null."""
        bearers = self._names.bearers(names) if self._names else {}
        bearers = {name: own for name, own in bearers.items() if self._forgotten.pseudonym(name) == name}
        first_seen = set(names.filter(pc.invert(is_old)).to_pylist()) if bearers else set()
        self.shared |= {(key, n): own for n, own in bearers.items() if len(own) > 1 and n in first_seen}
        sole = {name: own[0] for name, own in bearers.items() if len(own) == 1}
        accounts = pa.array(sole.values(), pa.string()).take(pc.index_in(names, pa.array(sole, pa.string())))
        if sole and (earlier := self._of_held("names")) is not None:
            # An old row may wait for a newcomer, but nobody takes it over by changing their name.
            is_newcomer = not_among(accounts, one_array(earlier["player"]))
            is_newcomer = pc.and_not(is_newcomer, are_pseudonyms(accounts))
            accounts = pc.if_else(pc.and_not(is_old, is_newcomer), None, accounts)
        return accounts

    def in_table(self, key: str, table: pa.Table) -> pa.Table:
        if key not in _ROWS or not len(table) or not (self._names or len(self._stored)):
            return table
        columns, known_by = _ROWS[key]
        held = self._of_held(key) if self._has_past else None

        def marks_of(rows: pa.Table, column: str) -> pa.Array:
            return _marks(key, column, *(one_array(rows[name]).cast(pa.string()) for name in known_by))

        resolved = {}
        for column in columns:
            marks = marks_of(table, column)
            is_old = pc.is_in(marks, marks_of(held, column) if held else marks[:0])
            resolved[column] = self._resolved(key, one_array(table[column]), marks, is_old)
        for column, accounts in resolved.items():
            if key == "aliases":
                # The row gives an account a new id, which it has been showing as its display name.
                accounts = pc.if_else(pc.equal(*resolved.values()), table[column], accounts)
            table = table.set_column(table.column_names.index(column), column, accounts)
        return table

    def in_settings(self, given: Any, key: str = "") -> Any:
        """The settings with accounts in their lists of players, wherever those stand."""
        if isinstance(given, Mapping):
            return {name: self.in_settings(value, name) for name, value in given.items()}
        if key in _LISTS:
            return self._in_list(given, functools.partial(self._listed, _LISTS[key]))
        if key == "changes" and isinstance(given, list | tuple):
            return [self.in_settings(change) for change in given]
        return given

    def in_overrides(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        resolved: dict[str, Any] = {}
        for key, value in overrides.items():
            name = key.rpartition(".")[2].strip('+- "')
            if key.startswith("log."):
                resolved[key] = value
            elif name in _LISTS and key.endswith(("+", "-")):
                resolved[key] = self._in_list(value, functools.partial(self._amending, _LISTS[name]))
            else:
                resolved[key] = self.in_settings(value, name)
        return resolved

    def _in_list(self, given: Any, resolve: Callable[[pa.Array], pa.Array]) -> Any:
        """A name that stands for itself stays as it was typed, also if it is a number."""
        typed = as_names(given)
        if not typed or not (self._names or len(self._stored)):
            return given
        if not all(isinstance(name, str | int) for name in typed):
            return given
        names = [clean_name(storable(str(name))) for name in typed]
        accounts = resolve(pa.array(names, pa.string())).to_pylist()
        if accounts == names:
            return given
        return [own if new == name else new for own, name, new in zip(typed, names, accounts, strict=True)]

    @functools.cached_property
    def _held_lists(self) -> dict[str, pa.Array]:
        schedule = Schedule.of(self._held.version) if self._held and self._has_past else Schedule({})
        return {key: pa.array(listed_under(key, schedule), pa.string()) for key in PLAYER_LISTS}

    def _listed(self, key: str, names: pa.Array) -> pa.Array:
        return self._resolved(key, names, _marks(key, names), pc.is_in(names, self._held_lists[key]))

    def _amending(self, key: str, names: pa.Array) -> pa.Array:
        """`+=` and `-=` mean whoever has the name now, or else whoever had it when it was listed."""
        is_listed = pc.is_in(names, self._held_lists[key])
        marks, found = _marks(f"{key}+", names), self._looked_up(key, names, is_listed)
        self._remember(key, marks, found)
        # An id means itself, and a name that several players have now has to be asked about.
        is_shared = pa.array([(key, name) in self.shared for name in names.to_pylist()], pa.bool_())
        is_former = pc.invert(pc.or_(is_listed, is_shared))
        if self._names:
            is_former = pc.and_(is_former, self._names.are_strangers(names))
        former = pc.coalesce(self._remembered(marks), self._remembered(_marks(key, names)))
        return pc.coalesce(found, pc.if_else(is_former, former, None), names)

    def to_store(
        self, schedule: Schedule, tables: Mapping[str, pa.Table | None], file: Given
    ) -> pa.Table | None:
        """What was resolved, as long as the account is still in the list or side file that named it."""
        if not self._names and not len(self._stored):
            return None
        named = {}
        for key in PLAYER_LISTS:
            # The file still names those whom a command has taken off its list.
            of_file = [str(name) for name in as_names(dict(flattened(file)).get(key, []))]
            named[key] = pa.array([*listed_under(key, schedule), *of_file], pa.string())
        for key, (columns, _) in _ROWS.items():
            if (table := tables[key]) is not None:
                named[key] = pa.concat_arrays([one_array(table[column]) for column in columns])
        stored = self._forgotten.in_table(self._stored)
        in_use = [
            stored.filter(pc.and_(pc.equal(stored["key"], key), pc.is_in(stored["player"], accounts)))
            for key, accounts in named.items()
        ]
        return pa.concat_tables(in_use).combine_chunks()
