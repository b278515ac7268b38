"""A user's own formula as a system, which the one replay loop is compiled for like any other."""

import math
from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.model.settings import Number
from laddermill.rating.seats import lead, logistic, score, total_sides
from laddermill.rating.state import Match, Record
from laddermill.rating.system import Traits

Formula = Callable[[Any, Any, Any, Any], float]
# Keys of [rating] that every such system has.
USUAL_KEYS = {"initial": 1500.0}
_KINDS: dict[type, Any] = {bool: bool, int: Number, float: Number}


class Them(NamedTuple):
    rating: float
    games: float
    size: float


class Game(NamedTuple):
    score: float
    margin: float
    weight: float


@inlined
def _tell(match: Match, me: Record) -> tuple[Them, Game]:
    """Fill `match.player`, and say who it played, and how that went. `match.sides` is filled."""
    rating, games, scored, shares, size = 0.0, 0.0, 0.0, 0.0, 0.0
    for index in range(match.count):
        other = match.seats[index]
        if other.side != me.side:
            rating, games = rating + other.share * other.rating, games + other.share * other.games
            scored, shares, size = scored + other.share * score(me, other), shares + other.share, size + 1
    told, side = match.player[0], match.sides[me.side]
    told.rating, told.games, told.peak_rating = me.rating, me.games, me.peak
    told.idle_days, told.home = me.idle_days, me.home
    told.side_rating, told.side_size = side.rating / side.size, side.players
    told.memory = 0.0 if math.isnan(me.volatility) else me.volatility
    margin = -match.margin if me.side else match.margin
    return Them(rating / shares, games / shares, size), Game(scored / shares, margin, match.weight * me.share)


def formulas_of(formula: Formula | None, defaults: Mapping[str, Any], name: str) -> type[Any]:
    """The NamedTuple of a system. With no formula, it can do all but update."""
    if name in globals():
        return globals()[name]  # type: ignore[no-any-return]

    def traits(self: Any) -> Traits:
        return Traits(self.initial, advantage=getattr(self, "advantage", 0.0))

    def deviation_after_idle(self: Any, deviation: float, volatility: float, idle_days: float) -> float:
        return deviation

    def update(self: Any, match: Match) -> None:
        total_sides(match.seats, match.count, 0.0, False, match.sides)
        for index in range(match.count):
            me = match.seats[index]
            them, game = _tell(match, me)
            me.new_rating = formula(match.player[0], them, game, self)  # type: ignore[misc]
            me.new_volatility = match.player[0].memory

    def expected(self: Any, me: Record, other: Record, sides: np.ndarray) -> float:
        return logistic(me.rating - other.rating)

    def expected_at_home(self: Any, me: Record, other: Record, sides: np.ndarray) -> float:
        return logistic(lead(me, other, self.advantage))

    values = [value if isinstance(value, bool) else float(value) for value in defaults.values()]
    make: Any = namedtuple
    kind = make(name, defaults, defaults=values, module=__name__)
    kind.__annotations__ = {key: _KINDS[type(value)] for key, value in zip(defaults, values, strict=True)}
    kind.traits, kind.deviation_after_idle, kind.update = traits, deviation_after_idle, update
    kind.expected = expected_at_home if "advantage" in defaults else expected
    # A kernel on disk names its types, and has to find this one again in the next process.
    globals()[name] = kind
    return kind  # type: ignore[no-any-return]
