"""Glickman's Glicko-2, game by game as Lichess runs it: idle time takes the place of the paper's step 6."""

import math
from typing import NamedTuple

from laddermill.model.settings import NotNegative, Number, Positive
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.rating.systems.glicko import Q, evidence, prediction, step
from laddermill.runtime.compiling import inlined

# The paper's mu and phi are the rating and deviation times Q, which is 1 / 173.7178.
_TOLERANCE = 1e-6
_MOST_STEPS = 100


@inlined
def _slope(x: float, start: float, excess: float, spread: float, tau: float) -> float:
    """The paper's f(x), with `spread` for phi² + v and `excess` for delta² less that."""
    grown = math.exp(x)
    return grown * (excess - grown) / (2 * (spread + grown) ** 2) - (x - start) / tau**2


@inlined
def new_volatility(me: Record, information: float, surprise: float, tau: float) -> float:
    """The paper's step 5: the root of f, by the Illinois method."""
    spread = (Q * me.deviation) ** 2 + 1 / information
    excess = (surprise / information) ** 2 - spread
    start = a = 2 * math.log(me.volatility)
    b = math.log(excess) if excess > 0 else start - tau
    f_a, f_b = _slope(a, start, excess, spread, tau), _slope(b, start, excess, spread, tau)
    for _ in range(_MOST_STEPS):
        if excess > 0 or f_b >= 0:
            break
        b -= tau
        f_b = _slope(b, start, excess, spread, tau)
    for _ in range(_MOST_STEPS):
        if abs(b - a) <= _TOLERANCE or f_a == f_b:
            break
        c = a + (a - b) * f_a / (f_b - f_a)
        f_c = _slope(c, start, excess, spread, tau)
        a, f_a = (b, f_b) if f_c * f_b <= 0 else (a, f_a / 2)
        b, f_b = c, f_c
    return math.exp(a / 2)


class Glicko2(NamedTuple):
    initial: Number = 1500.0
    max_deviation: Positive = 350.0
    volatility: Positive = 0.06
    max_volatility: Positive = 0.1
    tau: Positive = 0.75
    periods_per_day: NotNegative = 0.21436
    advantage: Number = 0.0

    def traits(self) -> Traits:
        volatility = min(self.volatility, self.max_volatility)
        return Traits(
            self.initial, self.max_deviation, volatility, self.max_deviation, advantage=self.advantage
        )

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        growth = (volatility / Q) ** 2 * idle_days * self.periods_per_day
        return min(self.max_deviation, math.sqrt(deviation**2 + growth))

    def update(self, match: Match) -> None:
        seats, count = match.seats, match.count
        for index in range(count):
            me = seats[index]
            information, surprise = evidence(seats, count, me, 1.0, self.advantage)
            me.new_volatility = min(self.max_volatility, new_volatility(me, information, surprise, self.tau))
            change, me.new_deviation = step(me, information, surprise)
            me.new_rating = me.rating + change

    def expected(self, me: Record, other: Record) -> float:
        return prediction(me, other, 1.0, self.advantage)


SYSTEM = System(
    "glicko2",
    "Glicko-2, game by game, as Lichess runs it.",
    Glicko2,
    search={
        "max_deviation": (30, 700),
        "periods_per_day": (0.001, 10),
        "tau": (0.2, 1.5),
        "advantage": (-50, 250),
    },
)
