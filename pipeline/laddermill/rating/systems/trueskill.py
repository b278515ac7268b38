"""TrueSkill (Herbrich, Minka and Graepel, 2006), with the defaults of the `trueskill` package.

The sides stand in a chain, by place. Each link says that the gap between two neighbours' performances was a
win or a draw, and evidence is passed along the chain until it settles.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from laddermill.model.settings import NotNegative, Number, Positive
from laddermill.rating.normal import cdf, evidence_on_gap, half_width
from laddermill.rating.seats import total_sides, weigh
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.runtime.compiling import inlined

# The package stops by the same two rules, so that it and we stop at the same point.
_MOST_PASSES, _SETTLED = 10, 1e-4


@inlined
def _belief(side: Record, evidence: np.ndarray) -> tuple[float, float]:
    """The mean and variance of a side's performance, given what one neighbour tells."""
    variance = 1 / (1 / side.deviation + evidence[0])
    return variance * (side.rating / side.deviation + evidence[1]), variance


@inlined
def _judge(upper: Record, lower: Record, margin_per_player: float) -> float:
    """Renew the evidence on the gap between two neighbours, and say how much it moved."""
    above, above_variance = _belief(upper, upper.from_above)
    below, below_variance = _belief(lower, lower.from_below)
    margin = margin_per_player * math.sqrt(upper.size + lower.size)
    precision, shift = evidence_on_gap(
        above - below, above_variance + below_variance, margin, upper.place == lower.place
    )
    moved = max(math.sqrt(abs(precision - upper.on_gap[0])), abs(shift - upper.on_gap[1]))
    upper.on_gap[0], upper.on_gap[1] = precision, shift
    return float(moved)


@inlined
def _tell(gap: np.ndarray, sign: int, belief: tuple[float, float], into: np.ndarray) -> None:
    """What a gap and the belief about one end of it tell of the other end, above (1) or below (-1)."""
    damping = 1 / (1 + gap[0] * belief[1])
    into[0], into[1] = gap[0] * damping, (gap[0] * belief[0] + sign * gap[1]) * damping


@inlined
def _settle(chain: np.ndarray, margin_per_player: float) -> None:
    last = len(chain) - 1
    for _ in range(_MOST_PASSES):
        moved = 0.0
        # Down the chain, and back up.
        for step in range(max(2 * last - 2, 1)):
            goes_down = step < last - 1
            link = step if goes_down else max(2 * last - 2 - step, 0)
            upper, lower = chain[link], chain[link + 1]
            moved = max(moved, _judge(upper, lower, margin_per_player))
            if goes_down:
                _tell(upper.on_gap, -1, _belief(upper, upper.from_above), lower.from_above)
            else:
                _tell(upper.on_gap, 1, _belief(lower, lower.from_below), upper.from_below)
        if last == 1 or moved <= _SETTLED:
            break
    _tell(chain[0].on_gap, 1, _belief(chain[1], chain[1].from_below), chain[0].from_below)
    upper = chain[last - 1]
    _tell(upper.on_gap, -1, _belief(upper, upper.from_above), chain[last].from_above)


class TrueSkill(NamedTuple):
    initial: Number = 25.0
    deviation: Positive = 25 / 3
    beta: Positive = 25 / 6
    tau: NotNegative = 25 / 300
    draw_probability: Annotated[float, Meta(ge=0, le=0.99)] = 0.1
    average_teams: bool = False

    def traits(self) -> Traits:
        return Traits(self.initial, self.deviation, average_teams=self.average_teams)

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        return deviation

    def update(self, match: Match) -> None:
        seats, count, sides = match.seats, match.count, match.sides
        number = total_sides(seats, count, self.tau**2 + self.beta**2, self.average_teams, sides)
        chain = sides[number : 2 * number]
        for index in range(number):
            # Tied sides stay in the log's order, as in the package.
            own, position = sides[index], 0
            for other in range(number):
                position += sides[other].place < own.place + (other < index)
            own.position = position
            for part in range(2):
                own.from_above[part] = own.from_below[part] = own.on_gap[part] = 0.0
            chain[position] = own
        _settle(chain, half_width(self.draw_probability) * self.beta)

        for index in range(count):
            me = seats[index]
            own = chain[sides[me.side].position]
            precision, shift = own.from_above[0] + own.from_below[0], own.from_above[1] + own.from_below[1]
            variance = me.deviation**2 + self.tau**2
            gain = own.scale * variance / (1 + precision * own.deviation)
            me.new_rating = me.rating + gain * (shift - precision * own.rating)
            me.new_deviation = math.sqrt(variance * (1 - gain * own.scale * precision))
            weigh(me, match.weight)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        own, rival = sides[me.side], sides[other.side]
        players = own.size * own.scale**2 + rival.size * rival.scale**2
        spread = math.sqrt(players * self.beta**2 + own.deviation + rival.deviation)
        return cdf((own.rating - rival.rating) / spread)


SYSTEM = System(
    "trueskill",
    "TrueSkill, for teams, ties and free-for-alls.",
    TrueSkill,
    search={"deviation": (1, 25), "beta": (0.5, 25), "tau": (0.005, 3), "draw_probability": (0.01, 0.6)},
)
