"""Which changes to the aliases leave the figures of closed days as they are."""

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.base.arrays import one_array
from laddermill.base.text import clean_name
from laddermill.model.calendar import NEVER
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import PLAYER_LISTS
from laddermill.replay.names import Aliases, Row, TwoPlayersError, final_names
from laddermill.replay.players import players_with_matches
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.store.reader import VersionReader

_ANY_POOL = ""


class ClosedNames:
    """What each name brings to the closed days: matches, rows of the ratings file, bans and hiding."""

    def __init__(self, reader: VersionReader, until: int, aliases: Aliases) -> None:
        self._reader, self._until, self._aliases = reader, until, aliases
        self._plays: dict[str, set[str]] = defaultdict(set)
        # For each name and pool, what it would pass on to a player whom it is joined with.
        self._brings: dict[tuple[str, str], set[Hashable]] = defaultdict(set)

    def _gather(self, names: pa.Array) -> None:
        def among(table: pa.Table) -> list[tuple[str, str]]:
            players = self._aliases.fold(one_array(table["player"]))
            own = pc.is_in(players, names)
            return list(
                zip(players.filter(own).to_pylist(), table["pool"].filter(own).to_pylist(), strict=True)
            )

        plays = among(players_with_matches(self._reader, self._until))
        if ratings := self._reader.table(self._reader.version.ratings):
            is_dated = pc.not_equal(ratings["at"], NEVER)
            dated = ratings.filter(pc.and_(is_dated, pc.less_equal(ratings["at"], self._until)))
            plays += [(name, pool or DEFAULT_POOL) for name, pool in among(dated)]
            for name, pool in among(ratings.filter(pc.invert(is_dated))):
                self._brings[name, pool].add(("start", name))
        for name, pool in plays:
            self._plays[name].add(pool)
            self._brings[name, pool].add(name)
        eras = [era for era in Schedule.of(self._reader.version).eras if era.start <= self._until]
        for number, era in enumerate(eras):
            for key in PLAYER_LISTS:
                listed = [clean_name(str(name)) for name in era.settings.players_under(key)]
                for name in self._aliases.fold(pa.array(listed, pa.string())).to_pylist():
                    self._brings[name, _ANY_POOL].add((key, number))

    def _effect(self, rows: list[Row], names: set[str]) -> dict[tuple[str, str], set[Hashable]] | None:
        """For each name and each pool that it played in, all that counts for it under these aliases."""
        try:
            targets = final_names(rows)
        except TwoPlayersError:
            return None
        joined = defaultdict(list)
        for name in names:
            joined[targets.get(name, name)].append(name)
        effect: dict[tuple[str, str], set[Hashable]] = {}
        for own in joined.values():
            for pool in set().union(*(self._plays[name] for name in own)):
                brought = set().union(*(self._brings[name, p] for name in own for p in (pool, _ANY_POOL)))
                effect |= {(name, pool): brought for name in own if pool in self._plays[name]}
        return effect

    def allowed_aliases(self, old: pa.Table, new: pa.Table) -> tuple[pa.Table, pa.Table, pa.Table]:
        """The aliases to store, the rows of `new` that cannot be added, and those of `old` that cannot go."""
        was, now = self._aliases.rows_of(old), self._aliases.rows_of(new)
        rows = was + now
        groups = _changed_groups(rows, len(was))
        self._gather(pa.array({name for group in groups for n in group for name in rows[n]}, pa.string()))
        is_kept = np.arange(len(rows)) >= len(was)
        refused: list[int] = []
        for group in groups:
            if (kept := self._kept_of(group, rows, len(was))) is not None:
                is_kept[group] = np.isin(group, kept)
                stored, given = {rows[n] for n in kept}, {rows[n] for n in group if n >= len(was)}
                refused += [n for n in group if (rows[n] in stored) != (rows[n] in given)]
        both = pa.concat_tables([old, new], promote_options="default")
        numbers = np.sort(np.array(refused, int))
        added, removed = both.take(numbers[numbers >= len(was)]), both.take(numbers[numbers < len(was)])
        kept_rows = [rows[n] for n in np.flatnonzero(is_kept)]
        # A refusal moves rows, and the night after it must not take that for a change.
        is_same = refused and sorted(kept_rows) == sorted(was) and final_names(kept_rows) == final_names(was)
        return old if is_same else both.filter(is_kept), added, removed

    def _kept_of(self, group: list[int], rows: list[Row], first_new: int) -> list[int] | None:
        """The group's rows after each harmless change. None if its new rows can all replace the old."""
        names = {name for n in group for name in rows[n]}
        old, new = [n for n in group if n < first_new], [n for n in group if n >= first_new]
        wanted = self._effect([rows[n] for n in old], names)

        def is_harmless(numbers: list[int]) -> bool:
            return self._effect([rows[n] for n in numbers], names) == wanted

        if is_harmless(new):
            return None
        kept, had, has = old, [rows[n] for n in old], {rows[n] for n in new}
        for n in new:
            if rows[n] in had:
                had.remove(rows[n])  # One who renames back and forth has a row several times.
            elif is_harmless([*kept, n]):
                kept = [*kept, n]
        for n in old:
            rest = [other for other in kept if other != n]
            if rows[n] not in has and is_harmless(rest):
                kept = rest
        return kept


def _changed_groups(rows: list[Row], first_new: int) -> list[list[int]]:
    """The numbers of the old and new rows that are linked by their names, where the two differ."""
    parents: dict[str, str] = {}

    def root(name: str) -> str:
        while (parent := parents.setdefault(name, name)) != name:
            parents[name] = parents[parent]
            name = parent
        return name

    for alias, player in rows:
        parents[root(alias)] = root(player)
    groups = defaultdict(list)
    for number, (alias, _) in enumerate(rows):
        groups[root(alias)].append(number)
    return [
        group
        for group in groups.values()
        if [rows[n] for n in group if n < first_new] != [rows[n] for n in group if n >= first_new]
    ]


def with_renames(held: VersionReader, view: LadderView) -> VersionReader:
    """The version that a run replaces, under the run's aliases if they change no closed figure."""
    until, aliases = Schedule.of(held.version).closed_until, view.reader.version.aliases
    if until == NEVER or aliases is None or aliases == held.version.aliases:
        return held
    new = view.reader.blobs.get(aliases)
    closed = ClosedNames(held, until, view.aliases)
    _, added, removed = closed.allowed_aliases(held.table(held.version.aliases) or new[:0], new)
    if len(added) or len(removed):
        return held
    return VersionReader(replace(held.version, aliases=aliases, checkpoints=()), view.reader.blobs)
