"""A Kalman filter that learns from the size of a win. Its state, idle growth and prediction are Glicko's."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from laddermill.base.compiling import inlined
from laddermill.model.settings import NotNegative, Number, Positive, Share
from laddermill.rating.seats import logistic, score, side_lead, total_sides
from laddermill.rating.state import Match, Record, declares
from laddermill.rating.system import System, Traits
from laddermill.rating.systems.glicko import attenuation, grown, step_all

# A pool's scale of scores follows about this many matches.
_MEMORY = 200
# Keeps the squares of absurd scores finite.
_WIDEST_MARGIN = 1e30


@inlined
def _learn_unit(pool: Record, weight: float, size: float, lead: float, spread: float) -> float:
    """Points of rating for each unit of `size`, such that margins miss their predictions by `spread`."""
    trust = min(pool.margins, 1.0)
    # A draw alone tells nothing of the unit.
    weight = weight if size else weight * trust
    if weight:
        miss = size - lead * math.sqrt(pool.margin_square * trust) / spread
        pool.margins = min(pool.margins, _MEMORY - 1) + weight
        pool.margin_square += (miss**2 - pool.margin_square) * weight / pool.margins
    return spread / math.sqrt(pool.margin_square) if pool.margin_square > 0 else 0.0


# The running mean of the squared miss, in units of the scores, and the weight of the matches behind it.
@declares(pool={"margin_square": "f8", "margins": "f8"})
class Kalman(NamedTuple):
    initial: Number = 1500.0
    max_deviation: Positive = 200.0
    variance_per_day: NotNegative = 25.0
    advantage: Number = 0.0
    unit: NotNegative = 0.0
    spread: Positive = 290.0
    power: Annotated[float, Meta(ge=0, le=3)] = 0.9
    win_bonus: Number = 30.0
    noise: Positive = 290.0
    newcomer_pull: Share = 0.0
    growth: Number = 0.0
    growth_games: Positive = 100.0
    handicap_points: Number = 1.0

    def traits(self) -> Traits:
        return Traits(
            self.initial,
            self.max_deviation,
            max_deviation=self.max_deviation,
            advantage=self.advantage,
            handicap_points=self.handicap_points,
            by_sides=True,
            newcomer_pull=self.newcomer_pull,
        )

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        return grown(deviation, self.variance_per_day * idle_days, self.max_deviation)

    def update(self, match: Match) -> None:
        if math.isnan(match.margin):
            step_all(match, self.advantage)
        else:
            _observe_margin(self, match)
        for index in range(match.count if self.growth else 0):
            # People improve with practice, by `growth` in all, and by half of it in `growth_games`.
            me = match.seats[index]
            me.new_rating += self.growth * self.growth_games / (self.growth_games + me.games + 0.5) ** 2

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        variance = sides[me.side].mean_variance + sides[other.side].mean_variance
        return logistic(attenuation(variance) * side_lead(me, other, sides, self.advantage))


@inlined
def _observe_margin(system: Kalman, match: Match) -> None:
    seats, count, sides = match.seats, match.count, match.sides
    total_sides(seats, count, 0.0, False, sides)
    # Seats are sorted by place, so side 0's may be anywhere.
    first = second = 0
    for index in range(count):
        first, second = (first, index) if seats[index].side else (index, second)
    lead = side_lead(seats[first], seats[second], sides, system.advantage)
    size = np.sign(match.margin) * min(abs(match.margin), _WIDEST_MARGIN) ** system.power
    unit = system.unit or _learn_unit(match.pool, match.weight, size, lead, system.spread)
    miss = unit * size + system.win_bonus * (2 * score(sides[0], sides[1]) - 1) - lead
    for index in range(count):
        me, rival = seats[index], sides[1 - seats[index].side]
        variance = me.deviation**2
        # Seen `weight` times, a match has that many times the precision.
        gain = variance / (variance + (rival.mean_variance + system.noise**2) / (match.weight * me.share))
        me.new_rating = me.rating + gain * miss * (1 - 2 * me.side)
        me.new_deviation = math.sqrt(variance * max(1 - gain, 1e-12))


SYSTEM = System(
    "kalman",
    "A Kalman filter that learns from the size of a win, whatever the scores count.",
    Kalman,
    search={
        "max_deviation": (30, 700),
        "variance_per_day": (0.5, 1000),
        "advantage": (-50, 250),
        "spread": (100, 600),
        "power": (0.4, 1.6),
        "win_bonus": (0, 200),
        "noise": (80, 1200),
        "newcomer_pull": (0, 1),
        "growth": (0, 1500),
    },
    revision=3,
)
