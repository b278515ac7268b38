"""The settings that hold for one pool: those for all pools, and above them each table that fits its name."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from laddermill.base.errors import UsageError
from laddermill.base.text import clean_name, nearest, quoted
from laddermill.model.settings import Given, Settings, as_names, flattened, overlay, without

# Ratings, which mean nothing under another system or another `rating.scale`.
RATING_VALUES = ("seasons.toward", "bombs.opponent_rating", "leaderboard.tiers")
# All that means nothing to another system. Deviations do not depend on `rating.scale`.
ON_SCALE = ("rating", "ratings", "leaderboard.max_deviation", *RATING_VALUES)
_OF_A_POOL = (
    "includes",
    "system",
    "unfinished",
    "teammates_loss",
    "rating",
    "decay",
    "bombs",
    "leaderboard",
    "seasons.carry",
    "seasons.toward",
)
# All else is the same in every pool of a link.
_OF_A_LINKED_POOL = (
    *(f"rating.{key}" for key in ("unit", "spread", "power", "win_bonus", "advantage", "pool_deviation")),
    *("system", "unfinished", "teammates_loss", "bombs", "leaderboard"),
)


class Layer(NamedTuple):
    """Settings that hold from `start` on, for the pools that fit a name or a pattern, or for all."""

    start: int
    pools: str | None
    given: Given


@functools.cache
def _expression(pattern: str) -> re.Pattern[str]:
    # Each star takes the first fit and keeps it, or many stars would take exponential time.
    first, *rest = map(re.escape, clean_name(pattern).split("*"))
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])
    return re.compile(first + middle + "".join(f".*{last}" for last in rest[-1:]), re.S)


def fits(pattern: str, pool: str) -> bool:
    """A `*` stands for any text, and every other sign for itself."""
    return bool(_expression(pattern).fullmatch(pool))


def overlap(one: str, other: str) -> bool:
    """Whether some pool's name could fit both of these names or patterns."""
    if "*" not in one or "*" not in other:
        return fits(one, clean_name(other)) or fits(other, clean_name(one))
    (head, *_, tail), (start, *_, end) = (clean_name(each).split("*") for each in (one, other))
    return (head.startswith(start) or start.startswith(head)) and (tail.endswith(end) or end.endswith(tail))


def includes_of(tables: Mapping[str, Given]) -> dict[str, tuple[str, ...]]:
    """The pools that include others, each with its names and patterns."""
    found = {}
    for name, table in tables.items():
        if "includes" not in table:
            continue
        patterns = as_names(table["includes"])
        if not patterns or any(type(each) not in (str, int) or not str(each).strip() for each in patterns):
            raise UsageError(
                f"In the pool {quoted(name)}: includes cannot be {quoted(table['includes'])}. Give a pool's "
                'name, a pattern such as "chess/*", or a list of them.'
            )
        if "*" in name:
            raise UsageError(f"{quoted(name)} has includes, so it is a pool, and its name cannot have a *.")
        found[clean_name(name)] = tuple(clean_name(str(each)) for each in patterns)
    for name, included in found.items():
        if other := next((each for each in included if each in found), None):
            raise UsageError(
                f"The pool {quoted(name)} cannot include {quoted(other)}, which has includes itself. Name "
                "the pools that the matches are played in."
            )
    return found


def may_be_linked(key: str) -> bool:
    return f"{key}.".startswith(tuple(f"{own}." for own in _OF_A_LINKED_POOL))


def nearly_fitting(pattern: str, pools: Sequence[str], among: Sequence[str]) -> str | None:
    """One of `among` that the pattern misses only by its case or, if it fits no pool at all, by a slip."""
    missed = [pool for pool in among if not fits(pattern, pool)]
    if by_case := [pool for pool in missed if fits(pattern.casefold(), pool.casefold())]:
        return by_case[0]
    if not missed or any(fits(pattern, pool) for pool in pools):
        return None
    # "chess" is near "chess/eu", and so is "ches/*". But "9ball" is not near "8ball".
    stem = pattern.replace("*", "").strip("/")
    parts = {part: pool for pool in missed for part in (*pool.split("/"), pool)}
    alike = [part for part in parts if re.findall(r"\d+", part) == re.findall(r"\d+", stem)]
    return next((parts[part] for part in nearest(stem, alike, cutoff=0.8)), None)


def check_table(pattern: str, table: Given) -> None:
    for key, _ in flattened(table):
        if not f"{key}.".startswith(tuple(f"{own}." for own in _OF_A_POOL)):
            raise UsageError(
                f"{quoted(key)} cannot be set for the pool {quoted(pattern)} alone. A pool may set "
                "includes, system, unfinished, teammates_loss, seasons.carry, seasons.toward, and keys of "
                "rating, decay, bombs and leaderboard."
            )


def _own(layer: Layer, key: str) -> Any:
    """A layer's value for a key that is a name, or a table and a name."""
    table, _, name = key.partition(".")
    value = layer.given.get(table)
    if not name:
        return value
    return value.get(name) if isinstance(value, dict) else None


def _last(layers: Sequence[Layer], key: str, default: Any) -> Any:
    return next((own for layer in reversed(layers) if (own := _own(layer, key)) is not None), default)


def system_of(layers: Sequence[Layer]) -> str:
    return str(_last(layers, "system", Settings().system))


def scale_of(layers: Sequence[Layer], default: float | None) -> Any:
    return _last(layers, "rating.scale", default)


def undated_layers(given: Given, pool: str | None) -> list[Layer]:
    """The tables that settle a pool's system and scale, which no change may set."""
    layers = [Layer(0, None, without(given, ["pools", "changes"]))]
    tables = given.get("pools", {}).items()
    return layers + [Layer(0, name, table) for name, table in tables if pool is not None and fits(name, pool)]


def system_in(given: Given, pool: str | None) -> str:
    return system_of(undated_layers(given, pool))


def on_one_scale(layers: Sequence[Layer], default_scale: float | None) -> list[Layer]:
    """The layers that fit a pool, less what they set for another system or scale than the pool's."""
    layers = _without_foreign(layers, "system", Settings().system, ON_SCALE)
    return _without_foreign(layers, "rating.scale", default_scale, RATING_VALUES)


def _without_foreign(layers: Sequence[Layer], key: str, default: Any, bound: Sequence[str]) -> list[Layer]:
    """The `bound` keys are dropped from layers that were written for another value of `key` than the last."""
    value = _last(layers, key, default)
    source = next((layer.pools for layer in reversed(layers) if _own(layer, key) is not None), None)

    def covers(wider: str | None, pools: str | None) -> bool:
        return wider is None or (pools is not None and fits(wider, pools))

    def is_foreign(layer: Layer) -> bool:
        if (own := _own(layer, key)) is not None:
            return bool(own != value)
        above = [other for other in layers if covers(other.pools, layer.pools)]
        return covers(layer.pools, source) and _last(above, key, default) != value

    return [
        layer._replace(given=without(layer.given, bound)) if is_foreign(layer) else layer for layer in layers
    ]


def settings_at(layers: Sequence[Layer], time: int) -> Given:
    """Later layers win. Tiers are replaced as a whole, as a list is, but the lists of the hidden add up."""
    given: Given = {}
    for layer in layers:
        if layer.start > time:
            continue
        if isinstance(table := layer.given.get("leaderboard"), dict) and "tiers" in table:
            given = without(given, ["leaderboard.tiers"])
        lists = [_own(each, "leaderboard.hidden") for each in (layer._replace(given=given), layer)]
        given = overlay(given, layer.given)
        if all(isinstance(names, list | tuple) for names in lists):
            earlier, own = map(as_names, lists)
            given["leaderboard"]["hidden"] = earlier + [name for name in own if name not in earlier]
    return given
