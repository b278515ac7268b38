"""Stops of the kind `settings`: what a ladder holds, and a command would give up without saying so."""

import datetime as dt
import itertools
import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import tomli_w

from laddermill.errors import UsageError
from laddermill.model.calendar import NEVER
from laddermill.model.settings import (
    PLAYER_LISTS,
    Given,
    Settings,
    as_names,
    flattened,
    nested,
    overlay,
    pool_of_key,
)
from laddermill.rating.rules import resolve
from laddermill.replay.schedule import Schedule
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Version
from laddermill.text import clean_name, listed, quoted

Overrides = Mapping[str, Any]
# With the keys that tell the tables of each apart.
_LISTS_OF_TABLES = {"changes": ("from", "pool"), "sources": ("match",)}


def settings_stops(held: Version, new: Schedule, overrides: Overrides, is_replaced: bool) -> list[Stop]:
    """`is_replaced` says that the settings come from a file or from the defaults, and not from the ladder."""
    dropped = _dropped(held.settings, new.given, overrides) if is_replaced else {}
    keys = [key for key, _ in flattened(dropped)]
    stops = []
    if keys:
        places = {key: place for key, place in held.side_places.items() if key in dropped}
        stops.append(
            Stop(
                "settings",
                f"The ladder has settings that this command would drop: {', '.join(keys)}.",
                "To keep them, add these to your settings file, with each key under the [table] that it has "
                "here:\n\n"
                f"{tomli_w.dumps(dropped | places)}\nTo reset one, say so: --set "
                f"{shlex.quote(f'{keys[0]}=')}",
            )
        )
    old = Schedule.of(held)
    for key in PLAYER_LISTS:
        if key not in keys:
            stops += _list_stops(key, old, new, overrides, keys)
    if old.closed_until > new.closed_until and "closed" not in [*keys, *overrides]:
        stops.append(
            Stop(
                "settings",
                f"The ladder is closed up to {old.closed_day}, and this command would reopen some of "
                "those days.",
                f'Write closed = "{old.closed_day}" in the settings file. To reopen them, say so with --set '
                "closed=DAY",
            )
        )
    return stops


def _single_settings(given: Given) -> Iterator[Given]:
    for key, value in given.items():
        if isinstance(value, Mapping):
            yield from ({key: inner} for inner in _single_settings(dict(value)))
        else:
            yield {key: value}


def _effect(given: Given) -> str:
    settings, rules = resolve(given)
    return repr((settings._replace(rating={}), rules))


def _dropped(old: Given, new: Given, overrides: Overrides) -> Given:
    """The old settings that the new ones lack, where that makes a difference."""
    old_system = old.get("system", Settings().system)
    said = [
        *(dict(flattened(nested(key, 0))).popitem()[0] for key in overrides),
        *(["rating"] if new.get("system", old_system) != old_system else []),
    ]
    # Constants are judged under their own system, which may be among what is dropped.
    present, new = dict(flattened(new)), {"system": old_system, **new}
    dropped: Given = {}
    for setting in _single_settings(old):
        ((key, value),) = flattened(setting)
        if any(f"{key}.".startswith(f"{reset}.") for reset in said):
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


def _matters(setting: Given, new: Given) -> bool:
    try:
        return _effect(overlay(new, setting)) != _effect(new)
    except UsageError:
        return True  # It goes with another that is dropped, as seasons.carry goes with the seasons.


def _lost_tables(old: list[Given], new: list[Given], known_by: tuple[str, ...]) -> list[Given]:
    def keys(table: Given) -> set[tuple[str, ...]]:
        return {(*(str(table.get(name)) for name in known_by), key) for key, _ in flattened(table)}

    kept = set().union(*map(keys, new))
    return [table for table in old if not keys(table) <= kept]


def _list_stops(
    key: str, old: Schedule, new: Schedule, overrides: Overrides, dropped: list[str]
) -> Iterator[Stop]:
    """Players who would be banned, or hidden, on fewer days or in fewer pools than the user may think."""

    def names_at(schedule: Schedule, pool: str | None, time: int) -> set[str]:
        listed_then = schedule.rulebook(pool).at(time).settings.players_under(key)
        return {clean_name(str(name)) for name in listed_then}

    asked = {pool_of_key(own): value for own, value in overrides.items()}
    settled = {pool for (pool, own), value in asked.items() if own in (key, "") and not value}
    settled |= {pool for pool, own in map(pool_of_key, dropped) if own == key}
    if None in settled:
        return
    taken_off = (value for (_, own), value in asked.items() if own == f"{key}-")
    said = {clean_name(str(name)) for value in taken_off for name in as_names(value)}
    # A dated list replaces the undated one, so a name that is added only to that stops counting there.
    has_same_changes = old.given.get("changes") == new.given.get("changes")
    added = names_at(new, None, NEVER) - names_at(old, None, NEVER) if has_same_changes else set()
    pools = [pool for pool in dict.fromkeys([*old.rulebooks, *new.rulebooks]) if pool not in settled]
    for pool, time in itertools.product(pools, sorted({era.start for era in (*old.eras, *new.eras)})):
        if lifted := sorted((names_at(old, pool, time) | added) - names_at(new, pool, time) - said):
            said.update(lifted)
            since = "" if time == NEVER else f" from {new.calendar.day_of(time)} on"
            where = "" if pool is None else f" in {quoted(pool)}"
            yield Stop(
                "settings",
                f"{listed(lifted)} would not be {key.removeprefix('leaderboard.')}{where}{since}.",
                "A list replaces the one before it, also in [[changes]] and [pools], so name everyone "
                "in each. "
                f"Or change all the lists at once, with --set {key}+=PLAYER or --set {key}-=PLAYER",
            )


def rewind_stops(held: Version, as_of: dt.date, today: dt.date) -> list[Stop]:
    """Today is no rewind, though a match from another time zone may have moved the ladder to tomorrow."""
    cause = f"The ladder is as of {held.as_of}, and this would take it and its tables back to {as_of}."
    answer = "Leave --as-of out. To look at an earlier day, use laddermill leaderboard --as-of."
    return [Stop("rewind", cause, answer)] if as_of < held.as_of and as_of != today else []
