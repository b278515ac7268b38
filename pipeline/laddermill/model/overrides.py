"""Overrides, as `--set` gives them: their dotted keys, and the layer that they form over a settings file."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from laddermill.base.text import clean_name
from laddermill.model.pools import system_in
from laddermill.model.settings import (
    FILE_KEYS,
    PLAYER_LISTS,
    Given,
    Settings,
    as_builtins,
    as_names,
    flattened,
    overlay,
    read_section,
    without_constants,
)

Overrides = dict[str, Any]

_POOL_KEY = re.compile(
    rf"""pools\.("[^"]*"|'[^']*'|.+?)(?:\.((?:includes|{"|".join(Settings._fields)})\b.*))?""", re.S
)
_AMENDABLE = (*PLAYER_LISTS, "includes")


def pool_of_key(key: str) -> tuple[str | None, str]:
    """`pools.chess.decay.factor` as chess and decay.factor. A pool's name may hold dots."""
    found = _POOL_KEY.fullmatch(key.strip())
    return (found[1].strip("\"'"), found[2] or "") if found else (None, key)


def key_parts(key: str) -> list[str]:
    """The log's own words may hold dots, as in log.results.0.5."""
    depth = 3 if key.startswith(("log.weights.", "log.leavers.")) else 2
    return [part.strip().strip('"') for part in key.split(".", depth)]


def path_of(key: str) -> tuple[str, ...]:
    pool, key = pool_of_key(key)
    parts = key_parts(key)
    return tuple(parts if pool is None else ["pools", pool, *filter(None, parts)])


def _nested(key: str, value: Any) -> Given:
    for part in reversed(path_of(key)):
        value = {part: value}
    return dict(value)


def key_of(path: tuple[str, ...]) -> str:
    """The one spelling of a dotted key that a ladder stores."""
    if path[0] == "pools" and len(path) > 1 and not re.fullmatch(r"[\w-]+", path[1]):
        quote = "'" if '"' in path[1] else '"'
        path = "pools", f"{quote}{path[1]}{quote}", *path[2:]
    return ".".join(path)


def amended_list(key: str) -> str | None:
    """The list that a key such as `banned+` adds to or takes from."""
    name = pool_of_key(key)[1][:-1].strip()
    return name if key.endswith(("+", "-")) and name in _AMENDABLE else None


def parse_override(key: str, text: str) -> Any:
    """The value of `--set key=text`: TOML, where text needs no quotes and a list of one no brackets."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if key.startswith("log.columns.") or key in FILE_KEYS:
        return value if isinstance(value, str | list) else text
    if not text:
        return [] if key.endswith(("+", "-")) else None  # None is back to the default.
    if key in ("log.sheet", "log.query", "log.team_separator", "log.pool", "log.id_prefix"):
        return value if isinstance(value, str) else text
    lists = (*_AMENDABLE, "log.fill_down", "leaderboard.columns")
    if pool_of_key(key)[1].rstrip("+- ") in lists and not isinstance(value, list):
        return [value if isinstance(value, str) else text]
    return value


def with_overrides(given: Mapping[str, Any], overrides: Mapping[str, Any] | None = None) -> Given:
    """A copy of the settings, with dotted overrides laid over it."""
    result = overlay({}, given)
    _check_shape(result)

    def turn(key: str) -> int:
        """Lists are amended last, and a pool's after that for all pools."""
        if not amended_list(key):
            return 0
        return 1 if pool_of_key(key)[0] is None else 2

    for key, value in sorted((overrides or {}).items(), key=lambda pair: turn(pair[0])):
        if name := amended_list(key):
            result = _with_list_changed(result, pool_of_key(key)[0], name, as_names(value), key.endswith("+"))
        else:
            result = overlay(result, _nested(key, value))
            _check_shape(result)
    return result


def _check_shape(given: Given) -> None:
    """Overrides reach into these tables before the settings as a whole are checked."""
    read_section(Settings, {key: given[key] for key in ("pools", "changes") if key in given})


def _with_list_changed(given: Given, pool: str | None, key: str, names: list[Any], adds: bool) -> Given:
    """Names added to a list, or taken off it, also in the changes and pools."""
    spellings = {clean_name(str(name)) for name in names}

    def changed(table: Given) -> Given:
        listed_now = as_names(dict(flattened(table)).get(key, []))
        known = {clean_name(str(name)) for name in listed_now}
        value: Any = [name for name in listed_now if adds or clean_name(str(name)) not in spellings]
        value += [name for name in names if adds and clean_name(str(name)) not in known]
        return overlay(table, _nested(key, value))

    def where_listed(table: Any) -> Any:
        is_listed = isinstance(table, dict) and key in dict(flattened(table))
        return changed(table) if is_listed and pool in (None, table.get("pool")) else table

    # Hidden lists add up, so no other list undoes an addition to one.
    if key == "banned" or not adds:
        if "changes" in given:
            given = given | {"changes": list(map(where_listed, given["changes"]))}
        if "pools" in given and pool is None:
            given = given | {"pools": {name: where_listed(table) for name, table in given["pools"].items()}}
    if pool is None:
        return changed(given)
    return overlay(given, {"pools": {pool: changed(given.get("pools", {}).get(pool, {}))}})


@dataclass(frozen=True)
class Layers:
    # With the side files' paths as they are written, so that it is the same however the file is named.
    file: Given = field(default_factory=dict)
    # By dotted keys, in the order in which they apply. None resets a key, and "banned+" amends a list.
    overrides: Overrides = field(default_factory=dict)

    def merged(self) -> Given:
        file = with_overrides(self.file)
        for pool in _pools_with_systems(self):
            # A new system has reset the constants, and that goes for the dated ones too.
            if _key_in(pool, "system") in self.overrides and self._resets(_key_in(pool, "rating")):
                file = without_constants(file, ["rating"], pool)
        return with_overrides(file, self.overrides)

    def _resets(self, key: str) -> bool:
        return key in self.overrides and self.overrides[key] is None

    def after(self, file: Given | None, overrides: Mapping[str, Any]) -> "Layers":
        """The layers that a command leaves. A `file` of None keeps the first layer."""
        asked = dict(pair for key, value in overrides.items() for pair in _single_keys(key, value))
        kept = self if file is None else self._under(file)
        before, wanted = self.merged(), kept._with(asked).merged()
        for pool in _pools_with_systems(kept._with(asked), self):
            if system_in(before, pool) != system_in(wanted, pool):
                kept = kept._without_constants(pool, system_in(wanted, pool), also_of_file=file is None)
        return kept._with(asked)

    def _under(self, file: Given) -> "Layers":
        """The layers with another file, which wins back the keys that it has changed."""
        with_overrides(file)  # Refuses tables of the wrong shape.

        def lasts(key: str, value: Any) -> bool:
            if amended_list(key):
                return True
            now = _value_in(file, key)
            if now is None:
                return value is not None  # A reset has nothing left to do.
            pool, name = pool_of_key(key)
            if name == "rating" and self._replaces_system(file, pool):
                return True  # However the file's constants change, they are for its own system.
            return bool(now == _value_in(self.file, key))

        return Layers(file, {key: value for key, value in self.overrides.items() if lasts(key, value)})

    def _replaces_system(self, file: Given, pool: str | None) -> bool:
        """Whether the second layer goes on naming another system than the one that `file` names."""
        key = _key_in(pool, "system")
        own = _value_in(file, key)
        return own is not None and own == _value_in(self.file, key) and self.overrides.get(key, own) != own

    def _with(self, asked: Overrides) -> "Layers":
        overrides = dict(self.overrides)
        for key, value in sorted(asked.items(), key=lambda pair: bool(amended_list(pair[0]))):
            if amended_list(key):
                overrides = _amended(overrides, key, value)
            elif isinstance(value, Mapping):
                earlier = overrides.get(key)
                overrides[key] = {**earlier, **value} if isinstance(earlier, Mapping) else value
            else:
                overrides = {own: old for own, old in overrides.items() if own == key or not _is_in(own, key)}
                overrides[key] = value
        return Layers(self.file, overrides)

    def _without_constants(self, pool: str | None, system: str, also_of_file: bool) -> "Layers":
        """Drop the constants of the system that this pool, or the whole ladder, is leaving for `system`."""
        rating = _key_in(pool, "rating")
        overrides = {key: value for key, value in self.overrides.items() if not _is_in(key, rating)}
        if overrides.get("changes"):
            dated = without_constants({"changes": overrides["changes"]}, ["rating"], pool)
            overrides["changes"] = dated["changes"]
        is_files_own = _value_in(self.file, _key_in(pool, "system")) == system
        if also_of_file and not is_files_own and _value_in(self.file, rating) is not None:
            overrides[rating] = None
        return Layers(self.file, overrides)


def _pools_with_systems(*all_layers: Layers) -> list[str | None]:
    """None, for the whole ladder, and the tables of [pools] that name a system."""
    pools: list[str | None] = [None]
    for layers in all_layers:
        pools += [name for name, table in layers.file.get("pools", {}).items() if "system" in table]
        pools += [pool for pool, key in map(pool_of_key, layers.overrides) if key == "system"]
    return list(dict.fromkeys(pools))


def _key_in(pool: str | None, key: str) -> str:
    return key_of((key,) if pool is None else ("pools", pool, key))


def _is_in(key: str, table: str) -> bool:
    """Whether a key is that one, lies within it, or amends it."""
    path = path_of(key[:-1] if amended_list(key) else key)
    return path[: len(path_of(table))] == path_of(table)


def _single_keys(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    """An override with its key in the stored spelling. A table is taken apart, if its keys can be dotted."""
    if amended_list(key):
        yield key_of(path_of(key[:-1])) + key[-1], as_builtins(as_names(value))
        return
    path = path_of(key)
    if isinstance(value, Mapping) and all(_can_be_dotted((*path, str(name))) for name in value):
        for name, item in value.items():
            yield from _single_keys(key_of((*path, str(name))), item)
    else:
        yield key_of(path), as_builtins(value)


def _can_be_dotted(path: tuple[str, ...]) -> bool:
    key = key_of(path)
    return path_of(key) == path and not amended_list(key)


def _value_in(file: Given, key: str) -> Any:
    """What a file has under a key, as the store would give it back. Under `rating` also what is dated."""
    value: Any = file
    for part in path_of(key):
        value = value.get(part) if isinstance(value, Mapping) else None
    pool, name = pool_of_key(key)
    if name == "rating":
        changes = file.get("changes", ())
        if dated := [own["rating"] for own in changes if "rating" in own and own.get("pool") == pool]:
            value = [value, *dated]
    return msgspec.json.decode(msgspec.json.encode(value))


def _amended(overrides: Overrides, key: str, names: list[Any]) -> Overrides:
    """A player's latest amendment replaces the earlier ones: for that pool or, with no pool, for all."""
    pool, spellings = pool_of_key(key)[0], {clean_name(str(name)) for name in names}
    amended = dict(overrides)
    for own, earlier in overrides.items():
        if own != key and amended_list(own) == amended_list(key) and pool in (None, pool_of_key(own)[0]):
            amended[own] = [name for name in earlier if clean_name(str(name)) not in spellings]
    by_spelling = {clean_name(str(name)): name for name in [*overrides.get(key, []), *names]}
    amended[key] = list(by_spelling.values())
    return {own: value for own, value in amended.items() if value or not amended_list(own)}
