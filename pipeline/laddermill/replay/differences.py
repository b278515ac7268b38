"""What differs between the settings or the names of two versions of a ladder, and from when on."""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.text import clean_name, listed
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.roster import DEFAULT_POOL, lookalikes, without_case
from laddermill.model.settings import FILE_KEYS, PLAYER_LISTS, Leaderboard, flattened
from laddermill.rating.systems import find_plugin
from laddermill.replay.players import Aliases, Row, TwoPlayersError, final_names, players_with_matches
from laddermill.replay.schedule import Era, Schedule, as_key
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader

# Processors round `exp` and `log` differently in the last bit, and a ladder may have been moved.
_TOLERANCE = 1e-7


def rows_among(rows: pa.Table, others: pa.Table) -> pa.Array:
    """For each row, whether `others` has a row with the same values, column by column.

    Cells are compared as text, so that NaN equals NaN, and null equals the empty string.
    """

    def keys(table: pa.Table) -> pa.ChunkedArray:
        columns = (column.cast(pa.string()) for column in table.columns)
        return pc.binary_join_element_wise(*columns, "\0", null_handling="replace")

    return one_array(pc.is_in(keys(rows), keys(others)))


def changed_settings(before: Version, after: Version) -> list[str]:
    old, new = (dict(flattened(version.settings)) for version in (before, after))
    changed = {
        key for key in old.keys() | new.keys() if key not in FILE_KEYS and old.get(key) != new.get(key)
    }
    was, now = (list(version.settings.get("pools", ())) for version in (before, after))
    # The later of two tables wins, so their order is a setting too.
    if sorted(was) == sorted(now) and was != now:
        changed.add("pools")
    return sorted(changed | {key for key in FILE_KEYS if getattr(before, key) != getattr(after, key)})


def changes_anything(before: Version, after: Version) -> bool:
    """Whether the change is one that `rollback` should be able to undo."""
    stored = ("voids", "waiting", "rejected", "names", "as_of", "day_first")
    return (
        after.changed_from != FOREVER
        or [segment.file for segment in before.segments] != [segment.file for segment in after.segments]
        or any(getattr(before, name) != getattr(after, name) for name in stored)
        or bool(changed_settings(before, after))
    )


def changed_formulas(version: Version) -> list[str]:
    """The systems and steps that have changed since the version was rated: in a release, or in a plug-in."""
    revisions = Schedule.of(version).revisions
    # A plug-in that is not loaded has the revision 0.
    return [part for part, own in revisions.items() if own and version.revisions.get(part, 1) != own]


def in_words(parts: list[str]) -> str:
    """The start of a sentence about these `changed_formulas`."""
    plugins = [part for part in parts if find_plugin(part)]
    if plugins:
        return f"The plug-in of {listed(plugins)} has changed"
    if parts == ["pools"]:
        return "This release has corrected which hidden players, tiers and ratings a pool inherits"
    return "This release has corrected a formula"


def ranking_of(era: Era) -> Leaderboard:
    """The leaderboard's settings, without those that only add columns and so change no snapshot."""
    return era.settings.leaderboard._replace(columns=(), movement_days=1, provisional_games=None)


def _rating_basis(era: Era) -> tuple[Any, ...]:
    settings, rules = era.settings, era.rules
    steps = rules.system, rules.decay, rules.bombs, rules.unfinished, rules.teammates_loss, rules.pace
    return settings.system, steps, set(settings.banned), bool(settings.log.ignore_case)


def settings_differ_from(before: VersionReader, after: LadderView) -> tuple[int, int]:
    """The times from which the same matches give other ratings, and other ranks. FOREVER stands for never."""
    version, old, new = after.reader.version, Schedule.of(before.version), after.schedule
    if (before.version.ratings, before.version.aliases) != (version.ratings, version.aliases):
        return NEVER, NEVER
    # These decide how players are numbered, and so whether a checkpoint can be read.
    if as_key([old.includes, old.pool_of_general_ratings]) != as_key(
        [new.includes, new.pool_of_general_ratings]
    ):
        return NEVER, NEVER
    if as_key(old.given) == as_key(new.given) and not old.former:
        return FOREVER, FOREVER
    # A pool that is new has no past that other settings could change.
    pools = LadderView(before).pool_rules.pools if old.names or new.names else [""]
    times = [time for s in version.segments for time in (s.extent.first_time, s.extent.last_time)]
    times += after.replay_input.set_ratings["time"].tolist()
    last = max(*times, *(after.calendar.end_of(each.as_of) for each in (before.version, version)))
    ratings, ranks = [], []
    for was, now in {(old.rulebook(pool), new.rulebook(pool)) for pool in pools}:
        starts = {era.start for era in (*was.eras, *now.eras)}
        ratings += [start for start in starts if _rating_basis(was.at(start)) != _rating_basis(now.at(start))]
        ranks += [start for start in starts if ranking_of(was.at(start)) != ranking_of(now.at(start))]
        if version.ratings and was.takes_general_ratings != now.takes_general_ratings:
            ratings.append(NEVER)
        # A season matters if it carries ratings, and something came before it.
        if times:
            carried = [
                {s for s in each.seasons(min(times), last).tolist()[1:] if s[1] != 1} for each in (was, now)
            ]
            ratings += [start for start, _, _ in carried[0] ^ carried[1]]
    starts = {era.start for era in (*old.eras, *new.eras)}
    ranks += [start for start in starts if old.has_tiers(start) != new.has_tiers(start)]
    return min(ratings, default=FOREVER), min(ratings + ranks, default=FOREVER)


def agree(found: pa.Table, expected: pa.Table) -> bool:
    """Whether a stored table is the one that a replay gives, here or on another machine."""

    def same(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
        if not pa.types.is_floating(a.type):
            return bool(a.equals(b))
        return np.allclose(
            to_numpy(one_array(a)), to_numpy(one_array(b)), rtol=0, atol=_TOLERANCE, equal_nan=True
        )

    return bool(found.shape == expected.shape) and all(map(same, found.columns, expected.columns))


def shown_spellings(view: LadderView) -> tuple[int, ...]:
    """`Version.spellings`: where names differ only in case, the code of the first to arrive in a match."""
    if not view.aliases.ignore_case:
        return ()
    names = view.roster.names.strings
    groups = lookalikes(names, without_case(names))
    if not groups:
        return ()
    arrivals = first_arrivals(view.reader, np.concatenate(groups), len(names))
    firsts = ((codes[0], codes[np.argmin(arrivals[codes])]) for codes in groups)
    return tuple(int(shown) for first, shown in firsts if shown != first)


def first_arrivals(reader: VersionReader, codes: np.ndarray, size: int) -> np.ndarray:
    """The arrival of each wanted code's first match, in an array of `size`. The rest is FOREVER."""
    is_wanted, arrivals = np.zeros(size, bool), np.full(size, FOREVER)
    is_wanted[codes] = True
    for matches in reader.matches(with_ids=False):
        seats = np.flatnonzero(is_wanted.take(matches.player))
        rows = np.searchsorted(matches.offsets, seats, side="right") - 1
        np.minimum.at(arrivals, matches.player[seats], matches.arrival[rows])
    return arrivals


def renamed_from(before: VersionReader, view: LadderView) -> int:
    """The time from which the standings have someone under another name, or FOREVER."""
    version = view.reader.version
    if (before.version.aliases, before.version.spellings) == (version.aliases, version.spellings):
        return FOREVER
    old = LadderView(before)
    was, now = (each.index.names_of_codes[: len(old.roster)] for each in (old, view))
    is_renamed = to_numpy(pc.not_equal(was, now))
    set_ratings = old.replay_input.set_ratings
    is_gone = pc.invert(pc.is_in(old.index.names.take(set_ratings["player"].copy()), view.index.names))
    time = int(set_ratings["time"][to_numpy(is_gone)].min(initial=FOREVER))
    if is_renamed.any():
        for matches in before.matches(until=time, with_ids=False):
            if len(times := matches.time[matches.any_seat(is_renamed.take(matches.player))]):
                return int(times[0])
    return time


_ANY_POOL = ""


class ClosedNames:
    """Tells which changes to the aliases leave the figures of closed days as they are.

    A name bears on closed days through its matches, its rows of the ratings file, and being banned or hidden.
    """

    def __init__(self, reader: VersionReader, until: int, aliases: Aliases) -> None:
        self._reader, self._until, self._aliases = reader, until, aliases
        self._plays: dict[str, set[str]] = defaultdict(set)
        # For each name and pool, what a player would inherit if an alias joined the name to them.
        self._inheritance: dict[tuple[str, str], set[Hashable]] = defaultdict(set)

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
                self._inheritance[name, pool].add(("start", name))
        for name, pool in plays:
            self._plays[name].add(pool)
            self._inheritance[name, pool].add(name)
        eras = [era for era in Schedule.of(self._reader.version).eras if era.start <= self._until]
        for number, era in enumerate(eras):
            for key in PLAYER_LISTS:
                listed = [clean_name(str(name)) for name in era.settings.players_under(key)]
                for name in self._aliases.fold(pa.array(listed, pa.string())).to_pylist():
                    self._inheritance[name, _ANY_POOL].add((key, number))

    def _effect(self, rows: list[Row], names: set[str]) -> dict[tuple[str, str], set[Hashable]] | None:
        """What each name inherits in each of its pools under these aliases. None if they are invalid."""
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
                inherited = set().union(
                    *(self._inheritance[name, p] for name in own for p in (pool, _ANY_POOL))
                )
                effect |= {(name, pool): inherited for name in own if pool in self._plays[name]}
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
        # Refusing a change reorders the rows, and the next update must not see that as a change.
        is_same = refused and sorted(kept_rows) == sorted(was) and final_names(kept_rows) == final_names(was)
        return old if is_same else both.filter(is_kept), added, removed

    def _kept_of(self, group: list[int], rows: list[Row], first_new: int) -> list[int] | None:
        """The group's rows to keep, with only its harmless changes applied. None if all are harmless."""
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
                had.remove(rows[n])  # Renaming back and forth repeats a row.
            elif is_harmless([*kept, n]):
                kept = [*kept, n]
        for n in old:
            rest = [other for other in kept if other != n]
            if rows[n] not in has and is_harmless(rest):
                kept = rest
        return kept


def _changed_groups(rows: list[Row], first_new: int) -> list[list[int]]:
    """Group the row numbers by connected names, and return the groups whose old and new rows differ."""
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
