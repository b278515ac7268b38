"""Stops of the kind `settings`: ratings in the settings that would be left on a scale which has gone."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import listed, plain, quoted
from laddermill.model.layers import key_of
from laddermill.model.pools import RATING_VALUES
from laddermill.model.settings import Given
from laddermill.replay.schedule import scale_in
from laddermill.stops.gate import Stop
from laddermill.store.reader import VersionReader

# Where a value stands: its pool or None, the day of its change or "", and its key.
Where = tuple[str | None, str, str]


def scale_stops(held: VersionReader, new: Given, ratings: pa.Table | None) -> list[Stop]:
    """`ratings` is the new version's ratings file."""
    old = held.version.settings
    now = dict(_values(new))
    left = [
        where
        for where, value in _values(old)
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
        f"{whose} would go from {_in_words(old, pool)} to {_in_words(new, pool)}, but these are still on the "
        f"old scale: {listed(names, 8)}."
    )
    answer = "Give them new values in the same command."
    if not any(day for _, day, _ in left):
        resets = " ".join(f"--set {shlex.quote(plain(f'{name}='))}" for name in names)
        answer += f" Or do without them: {resets}"
    return [Stop("settings", cause, answer, accept_if="they suit the new scale too")]


def _values(given: Given) -> Iterator[tuple[Where, Any]]:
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
    """One tier that stays is enough, unless it begins at 0, as the lowest may on any scale."""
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


def _in_words(given: Given, pool: str | None) -> str:
    system, scale = scale_in(given, pool)
    return system if scale is None else f"{system} on a scale of {str(scale).removesuffix('.0')}"
