"""A ladder's two layers of settings, those of its file and those given with `--set`, and their TOML."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from laddermill.base.text import clean_name
from laddermill.model.pools import system_in
from laddermill.model.settings import (
    Given,
    amended_list,
    as_builtins,
    as_names,
    merge_settings,
    path_of,
    pool_of_key,
    without_constants,
)

# Strings are matched too, since a # within one begins no comment.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)''', re.S
)


def key_text(*path: str) -> str:
    import tomlkit

    return ".".join(tomlkit.key(str(part)).as_string() for part in path)


def value_text(value: Any) -> str:
    """A value on one line, with any tables inline."""
    import tomlkit

    array = tomlkit.array()
    array.append(value)
    return array.as_string()[1:-1]


def dotted_lines(given: Mapping[str, Any], *path: str) -> Iterator[str]:
    """A line for each setting, and no headings."""
    for key, value in given.items():
        if isinstance(value, Mapping) and value:
            yield from dotted_lines(value, *path, key)
        else:
            yield f"{key_text(*path, key)} = {value_text(value)}"


def file_text(given: Mapping[str, Any], before: str = "") -> str:
    """A file of these settings, with the layout and all the comments of the text `before`."""
    import tomlkit

    document = tomlkit.parse(before.rstrip("\n") + "\n")
    _edit(document, document.unwrap(), given)
    text = document.as_string()
    # A comment whose key has gone moves to the end.
    lost = _comments(before) - _comments(text)
    return "\n".join([text.strip("\n"), *lost.elements(), ""])


def _edit(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    import tomlkit
    from tomlkit.items import AoT

    for key, value in new.items():
        was = old.get(key)
        if isinstance(value, Mapping) and isinstance(was, Mapping):
            _edit(table[key], was, value)
        elif msgspec.to_builtins(was) != msgspec.to_builtins(value):
            # Among dotted keys, tomlkit would put a heading that takes in the lines below it.
            is_last = isinstance(table, tomlkit.TOMLDocument) and was is None
            may_have_heading = is_last or isinstance(table.get(key), AoT)
            table[key] = value if may_have_heading else tomlkit.value(value_text(value))
    for key in old.keys() - new.keys():
        del table[key]


def _comments(text: str) -> Counter[str]:
    return Counter(comment.rstrip() for comment in _STRING_OR_COMMENT.findall(text) if comment)


Overrides = dict[str, Any]


@dataclass(frozen=True)
class Layers:
    # With the side files' paths as they are written, so that it is the same however the file is named.
    file: Given = field(default_factory=dict)
    # By dotted keys, in the order in which they apply. None resets a key, and "banned+" amends a list.
    overrides: Overrides = field(default_factory=dict)

    def merged(self) -> Given:
        file = merge_settings(self.file)
        for pool in _pools_with_systems(self):
            # A new system has reset the constants, and that goes for the dated ones too.
            if _key_in(pool, "system") in self.overrides and self._resets(_key_in(pool, "rating")):
                file = without_constants(file, ["rating"], pool)
        return merge_settings(file, self.overrides)

    def _resets(self, key: str) -> bool:
        return key in self.overrides and self.overrides[key] is None

    def after(self, file: Given | None, overrides: Mapping[str, Any]) -> "Layers":
        """The layers that a command leaves. A `file` of None keeps the first layer."""
        said = dict(pair for key, value in overrides.items() for pair in _single_keys(key, value))
        kept = self if file is None else self._under(file)
        before, wanted = self.merged(), kept._with(said).merged()
        for pool in _pools_with_systems(kept._with(said), self):
            if system_in(before, pool) != system_in(wanted, pool):
                kept = kept._without_constants(pool, system_in(wanted, pool), also_of_file=file is None)
        return kept._with(said)

    def _under(self, file: Given) -> "Layers":
        """With another file, which wins back the keys that it has changed."""
        merge_settings(file)  # Refuses tables of the wrong shape.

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

    def _with(self, said: Overrides) -> "Layers":
        overrides = dict(self.overrides)
        for key, value in sorted(said.items(), key=lambda pair: bool(amended_list(pair[0]))):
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
        """Less the constants of the system that this pool, or the whole ladder, is leaving for `system`."""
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


def key_of(path: tuple[str, ...]) -> str:
    """The one spelling of a dotted key that a ladder stores."""
    if path[0] == "pools" and len(path) > 1 and not re.fullmatch(r"[\w-]+", path[1]):
        quote = "'" if '"' in path[1] else '"'
        path = "pools", f"{quote}{path[1]}{quote}", *path[2:]
    return ".".join(path)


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
    """The latest word on a player replaces the earlier ones: for that pool or, with no pool, for all."""
    pool, spellings = pool_of_key(key)[0], {clean_name(str(name)) for name in names}
    amended = dict(overrides)
    for own, earlier in overrides.items():
        if own != key and amended_list(own) == amended_list(key) and pool in (None, pool_of_key(own)[0]):
            amended[own] = [name for name in earlier if clean_name(str(name)) not in spellings]
    by_spelling = {clean_name(str(name)): name for name in [*overrides.get(key, []), *names]}
    amended[key] = list(by_spelling.values())
    return {own: value for own, value in amended.items() if value or not amended_list(own)}
