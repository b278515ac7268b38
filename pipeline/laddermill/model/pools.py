"""The settings that hold for one pool: those for all pools, and above them each table that fits its name."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from laddermill.errors import UsageError
from laddermill.model.settings import Given, Settings, flattened, overlay, without
from laddermill.text import clean_name, nearest, quoted

# Settings that are on one system's scale, and so mean nothing to another.
ON_SCALE = (
    "rating",
    "ratings",
    "seasons.toward",
    "bombs.opponent_rating",
    "leaderboard.max_deviation",
    "leaderboard.tiers",
)
_OF_A_POOL = (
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
                f"{quoted(key)} cannot be set for the pool {quoted(pattern)} alone. A pool may set system, "
                "unfinished, teammates_loss, seasons.carry, seasons.toward, and keys of rating, decay, "
                "bombs and leaderboard."
            )


def system_of(layers: Sequence[Layer]) -> str:
    named = [layer.given["system"] for layer in layers if "system" in layer.given]
    return str(named[-1]) if named else Settings().system


def on_one_scale(layers: Sequence[Layer]) -> list[Layer]:
    """The layers that fit a pool, less what they set on the scale of another system than the pool's."""
    system = system_of(layers)
    source = next((layer.pools for layer in reversed(layers) if "system" in layer.given), None)

    def covers(wider: str | None, pools: str | None) -> bool:
        return wider is None or (pools is not None and fits(wider, pools))

    def is_of_another(layer: Layer) -> bool:
        if "system" in layer.given:
            return bool(layer.given["system"] != system)
        above = [own for own in layers if covers(own.pools, layer.pools)]
        return covers(layer.pools, source) and system_of(above) != system

    return [
        layer._replace(given=without(layer.given, ON_SCALE)) if is_of_another(layer) else layer
        for layer in layers
    ]


def settings_at(layers: Sequence[Layer], time: int) -> Given:
    """Later layers win. Tiers are replaced as a whole, as a list is."""
    given: Given = {}
    for layer in layers:
        if layer.start <= time:
            if isinstance(table := layer.given.get("leaderboard"), dict) and "tiers" in table:
                given = without(given, ["leaderboard.tiers"])
            given = overlay(given, layer.given)
    return given
