"""Stops of the kind `settings`: what a command would give up, or leave on a scale that has gone."""

import itertools
import shlex
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import UsageError
from laddermill.base.text import clean_name, listed, plain, quoted
from laddermill.io.settings_file import file_text
from laddermill.model.calendar import NEVER
from laddermill.model.overrides import amended_list, key_of, path_of, pool_of_key
from laddermill.model.pools import RATING_VALUES
from laddermill.model.settings import (
    PLAYER_LISTS,
    Given,
    Settings,
    as_names,
    flattened,
    overlay,
    without_constants,
)
from laddermill.parse.side_files import OF_POOL, SNAPSHOT_COLUMNS
from laddermill.rating.pace import ByPeriod
from laddermill.rating.rules import resolve
from laddermill.rating.state import POOL
from laddermill.rating.systems import find_plugin
from laddermill.replay.declared import COLUMNS, fields_of
from laddermill.replay.schedule import Rulebook, Schedule, as_key, scale_in
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader

# Where a value stands: its pool or None, the day of its change or "", and its key.
Where = tuple[str | None, str, str]
Overrides = Mapping[str, Any]
# The settings that are lists of tables, each with the keys that identify a table.
_LISTS_OF_TABLES = {"changes": ("from", "pool"), "sources": ("match",)}
_KEYS_NAMED = 8
# A pool's fields that only matches with this column make use of.
_LEARNED_FROM = {"margin_square": "score", "margins": "score", "stat_square": "stat", "stats": "stat"}
# The lines of settings that a message has room for, if it has no other stop.
_MOST_LINES = 10


def settings_stops(
    held: Version, new: Schedule, overrides: Overrides, lasting: Overrides | None, others: list[Stop]
) -> list[Stop]:
    """Stop if a command would drop a setting, lift a ban or reopen closed days without asking for that.

    `overrides` are this command's. `lasting` are all that stay in force, or None if the settings file is not
    replaced. `others` are further stops of this kind, which share the message and are returned too.
    """
    dropped = {} if lasting is None else _dropped(held.settings, new.given, [*held.overrides, *lasting])
    keys = [key for key, _ in flattened(dropped)]
    old, stops = Schedule.of(held), list(others)
    for key in PLAYER_LISTS:
        if key not in keys:
            stops += _list_stops(key, old, new, overrides, keys)
    if old.closed_until > new.closed_until and "closed" not in [*keys, *overrides]:
        cause = (
            f"The ladder is closed up to {old.closed_day}, and this command would reopen some of those days."
        )
        answer = (
            f"To keep them closed, give --set closed={old.closed_day} once. To reopen them, give the "
            "earlier day in that way."
        )
        stops.append(Stop("settings", cause, answer))
    if dropped:
        origins = {key: origin for key, origin in held.side_origins.items() if key in dropped}
        room = _MOST_LINES - 2 * len({stop.answer for stop in stops})
        stops.insert(0, _dropped_stop(dropped | origins, room))
    return stops


def scale_stops(held: VersionReader, new: Given, ratings: pa.Table | None) -> list[Stop]:
    """Stop if the system or scale changes while tiers or other values on the old scale stay as they are.

    `ratings` is the new version's ratings file.
    """
    old = held.version.settings
    now = dict(_scaled_values(new))
    left = [
        where
        for where, value in _scaled_values(old)
        if _stays(value, now.get(where)) and scale_in(old, where[0]) != scale_in(new, where[0])
    ]
    if scale_in(old) != scale_in(new) and ratings:
        rows = _rows_with_no_pool(held.table(held.version.ratings))
        if rows and rows <= _rows_with_no_pool(ratings):
            left.append((None, "", "ratings"))
    if not left:
        return []
    pool = left[0][0]
    whose = "The ladder" if pool is None else f"The pool {quoted(pool)}"
    names = [f"{_key(pool, key)} from {day}" if day else _key(pool, key) for pool, day, key in left]
    cause = (
        f"{whose} would go from {_scale_name(old, pool)} to {_scale_name(new, pool)}, but these are still on "
        f"the old scale: {listed(names, 8)}."
    )
    answer = "Give them new values in the same command."
    if not any(day for _, day, _ in left):
        resets = " ".join(f"--set {shlex.quote(plain(f'{name}='))}" for name in names)
        answer += f" Or do without them: {resets}"
    return [Stop("settings", cause, answer, accept_if="they suit the new scale too")]


def snapshot_stops(held: VersionReader | None, view: LadderView) -> Iterator[Stop]:
    """Stop if a new or changed ratings file is a snapshot that lacks state which the system needs."""
    table, lacking = view.ratings, set()
    is_known = held and held.version.ratings == view.reader.version.ratings
    if is_known or not table or not SNAPSHOT_COLUMNS.issubset(table.column_names):
        return
    rows = view.replay_input.set_ratings
    rows = rows[to_numpy(table["as_of"])[rows["row"]] != NEVER]
    for book, own in view.pool_rules.groups(rows["player"]):
        for field in fields_of(book, int(rows["time"][own].max(initial=NEVER))):
            column = COLUMNS.get(field, field)
            if column not in table.column_names and _is_needed(field, book, rows[own], view):
                lacking.add(column)
    if lacking:
        names = listed(sorted(name.removeprefix(OF_POOL) for name in lacking), _KEYS_NAMED)
        yield Stop(
            "settings",
            f"{plain(view.settings.ratings)} is a snapshot that lacks state which the system needs: {names}.",
            "To go on exactly as its ladder would have, update that ladder with this release, and give its "
            "snapshot as the Parquet file that it wrote.",
            tuple(f"snapshot without {name}" for name in sorted(lacking)),
            "that state may start afresh",
        )


def _is_needed(field: str, book: Rulebook, rows: np.ndarray, view: LadderView) -> bool:
    """Whether later ratings depend on a field that these rows of a snapshot lack."""
    if field == "memory":
        plugin = find_plugin(book.system)
        return bool(plugin and plugin.mentions(field))
    if isinstance(book.eras[0].rules.pace, ByPeriod) and field in COLUMNS:
        return bool((rows["period_end"] > rows["time"] + 1).any())
    if column := _LEARNED_FROM.get(field.removeprefix(OF_POOL)):
        figures = (getattr(matches, column) for matches in view.reader.matches(with_ids=False))
        return any(own is not None and not np.isnan(own).all() for own in figures)
    return field.removeprefix(OF_POOL) not in (POOL.names or ())  # The draw rate moves no rating.


def other_file_stop(key: str, origin: object) -> Stop:
    """Stop for a side file that was found by its name alone, and differs from the ladder's copy."""
    cause = f"{origin} differs from the ladder's {key}, and may be another file of that name."
    return Stop("settings", cause, f"Name the right one, with --set {key}=FILE")


def some_keys(keys: list[str]) -> str:
    rest = f" and {len(keys) - _KEYS_NAMED:,} more" if len(keys) > _KEYS_NAMED else ""
    return plain(", ".join(keys[:_KEYS_NAMED])) + rest


def _dropped(old: Given, new: Given, overrides: Iterable[str]) -> Given:
    """The old settings that the new ones lack, where that makes a difference and no override says so."""
    old_system = old.get("system", Settings().system)
    overridden = [".".join(path_of(key[:-1] if amended_list(key) else key)) for key in overrides]
    if new.get("system", old_system) != old_system:
        old = without_constants(old, ["rating"])
    # Constants are judged under their own system, which may be among what is dropped.
    present, new = dict(flattened(new)), {"system": old_system, **new}
    dropped: Given = {}
    for setting in _single_settings(old):
        ((key, value),) = flattened(setting)
        if any(f"{key}.".startswith(f"{reset}.") for reset in overridden):
            continue
        if key in _LISTS_OF_TABLES:
            if lost := _lost_tables(value, present.get(key, []), _LISTS_OF_TABLES[key]):
                dropped[key] = lost
        elif key == "system":
            if key not in present and value != Settings().system:
                dropped[key] = value
        elif key not in present and _matters(setting, new):
            dropped = overlay(dropped, setting)
    return dropped


def _single_settings(given: Given) -> Iterator[Given]:
    for key, value in given.items():
        if isinstance(value, Mapping):
            yield from ({key: inner} for inner in _single_settings(dict(value)))
        else:
            yield {key: value}


def _matters(setting: Given, new: Given) -> bool:
    try:
        return _effect(overlay(new, setting)) != _effect(new)
    except UsageError:
        return True  # It is invalid without another dropped one, as seasons.carry is without the seasons.


def _effect(given: Given) -> Hashable:
    """What the settings come to, with defaults filled in, in a form that can be compared."""
    settings, rules = resolve(given)
    return as_key((settings._replace(rating={}), rules))


def _lost_tables(old: list[Given], new: list[Given], known_by: tuple[str, ...]) -> list[Given]:
    def keys(table: Given) -> set[tuple[str, ...]]:
        return {(*(str(table.get(name)) for name in known_by), key) for key, _ in flattened(table)}

    kept = set().union(*map(keys, new))
    return [table for table in old if not keys(table) <= kept]


def _dropped_stop(dropped: Given, room: int) -> Stop:
    keys = [key for key, _ in flattened(dropped)]
    lines = list(filter(None, file_text(dropped).split("\n")))
    if len(lines) <= room:
        keep = "add these to your settings file, with each key under the [table] that it has here:"
        keep = "\n".join([keep, "", *lines, "", ""])
    else:
        keep = "copy them into your settings file from the list that laddermill info prints. "
    return Stop(
        "settings",
        f"The ladder has settings that this command would drop: {some_keys(keys)}.",
        f"To keep them, {keep}To reset one, say so: --set {shlex.quote(plain(f'{keys[0]}='))}",
    )


def _list_stops(
    key: str, old: Schedule, new: Schedule, overrides: Overrides, dropped: list[str]
) -> Iterator[Stop]:
    """Stop for players who would no longer be banned, or hidden, on some days or in some pools."""

    def names_at(schedule: Schedule, pool: str | None, time: int) -> set[str]:
        listed_then = schedule.rulebook(pool).at(time).settings.players_under(key)
        return {clean_name(str(name)) for name in listed_then}

    def passed_up(pool: str | None, time: int) -> set[str]:
        """Those that an including pool has from other pools, in which they are checked."""
        if pool not in old.includes:
            return set()
        lists = (names_at(old, own, time) for own in old.rulebooks if own not in old.includes)
        return set().union(*lists) - names_at(old, None, time)

    state = key.removeprefix("leaderboard.")
    asked = {pool_of_key(own): value for own, value in overrides.items()}
    settled = {pool for (pool, own), value in asked.items() if own in (key, "") and not value}
    settled |= {pool for pool, own in map(pool_of_key, dropped) if own == key}
    if None in settled:
        return
    taken_off = (value for (_, own), value in asked.items() if own == f"{key}-")
    excepted = {clean_name(str(name)) for value in taken_off for name in as_names(value)}
    # A dated list of bans replaces the undated one, so a name that is added only there stops counting.
    has_same_changes = old.given.get("changes") == new.given.get("changes")
    added = names_at(new, None, NEVER) - names_at(old, None, NEVER) if has_same_changes else set()
    pools = [pool for pool in dict.fromkeys([*old.rulebooks, *new.rulebooks]) if pool not in settled]
    for pool, time in itertools.product(pools, sorted({era.start for era in (*old.eras, *new.eras)})):
        had = (names_at(old, pool, time) - passed_up(pool, time)) | added
        if lifted := sorted(had - names_at(new, pool, time) - excepted):
            excepted.update(lifted)
            since = "" if time == NEVER else f" from {new.calendar.day_of(time)} on"
            where = "" if pool is None else f" in {quoted(pool)}"
            yield Stop(
                "settings",
                f"{listed(lifted, _KEYS_NAMED)} would not be {state}{where}{since}.",
                f"To keep a player {state}, give --set {key}+=PLAYER once. To end "
                f"that, give --set {key}-=PLAYER instead.",
            )


def _scaled_values(given: Given) -> Iterator[tuple[Where, Any]]:
    """Each setting whose value is on the rating scale, with where it stands."""
    tables: list[tuple[Any, str, Given]] = [(None, "", given)]
    tables += [(pool, "", table) for pool, table in given.get("pools", {}).items()]
    tables += [(change.get("pool"), str(change.get("from")), change) for change in given.get("changes", ())]
    for pool, day, table in tables:
        for key in RATING_VALUES:
            section, name = key.split(".")
            value = table[section].get(name) if isinstance(table.get(section), Mapping) else None
            # An opponent rated 0 is the default on every scale.
            if value not in (None, {}) and (key, value) != ("bombs.opponent_rating", 0):
                yield (None if pool is None else str(pool), day, key), value


def _stays(old: Any, new: Any) -> bool:
    """Whether a value is unchanged. For tiers one is enough, unless it begins at 0, which suits any scale."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        return any(start != 0 and new.get(name) == start for name, start in old.items())
    return bool(old == new)


def _rows_with_no_pool(ratings: pa.Table | None) -> set[tuple[Any, ...]]:
    """The player, the time and the points of each row that has points."""
    if not ratings:
        return set()
    rows = ratings.filter(pc.equal(ratings["pool"], ""))
    found: set[tuple[Any, ...]] = set()
    for name in {"rating", "change"} & set(rows.column_names):
        given = rows.filter(pc.is_finite(rows[name]))
        found.update(zip(*(given[column].to_pylist() for column in ("player", "at", name)), strict=True))
    return found


def _key(pool: str | None, key: str) -> str:
    return key if pool is None else key_of(("pools", pool, key))


def _scale_name(given: Given, pool: str | None) -> str:
    system, scale = scale_in(given, pool)
    return system if scale is None else f"{system} on a scale of {str(scale).removesuffix('.0')}"
