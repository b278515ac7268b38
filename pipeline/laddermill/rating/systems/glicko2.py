"""Glickman's Glicko-2. Game by game, idle time takes the place of the paper's step 6."""

import math
from typing import NamedTuple

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.model.settings import NotNegative, Number, Positive
from laddermill.rating.seats import Q
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.rating.systems.glicko import (
    add_evidence,
    attenuate,
    grown,
    hold_within_limits,
    prediction,
    step,
    with_deviations_checked,
)

# The paper's mu and phi are the rating and deviation times Q, which is 1 / 173.7178.
_TOLERANCE = 1e-6
_MOST_STEPS = 100


@inlined
def _slope(x: float, start: float, excess: float, spread: float, tau: float) -> float:
    """The paper's f(x), with `spread` for phi² + v and `excess` for delta² less that."""
    growth = math.exp(x)
    return growth * (excess - growth) / (2 * (spread + growth) ** 2) - (x - start) / tau**2


@inlined
def new_volatility(me: Record, tau: float) -> float:
    """The paper's step 5: the root of f, by the Illinois method."""
    spread = (Q * me.deviation) ** 2 + 1 / me.information
    excess = (me.surprise / me.information) ** 2 - spread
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
    handicap_points: Number = 1.0
    min_deviation: NotNegative = 0.0
    max_change: NotNegative = math.inf
    floor: Number = -math.inf

    def traits(self) -> Traits:
        volatility = min(self.volatility, self.max_volatility)
        return Traits(
            self.initial,
            self.max_deviation,
            volatility,
            self.max_deviation,
            advantage=self.advantage,
            handicap_points=self.handicap_points,
        )

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        growth = (volatility / Q) ** 2 * idle_days * self.periods_per_day
        return grown(deviation, growth, self.max_deviation)

    def update(self, match: Match) -> None:
        _update(self, match, 0)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        return prediction(me, other, 1.0, self.advantage)


class Glicko2ByPeriod(Glicko2):
    """As in the paper, the deviation grows by the volatility once in each period, played or not."""

    __slots__ = ()

    def traits(self) -> Traits:
        return Glicko2.traits(self)._replace(counts_periods=True)

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        return grown(deviation, (volatility / Q) ** 2 * idle_days, self.max_deviation)

    def update(self, match: Match) -> None:
        _update(self, match, 1)


@inlined
def _update(system: Glicko2, match: Match, periods: int) -> None:
    attenuate(match)
    for index in range(match.count):
        me = match.seats[index]
        add_evidence(match, me, 1.0, system.advantage)
        me.new_volatility = min(system.max_volatility, new_volatility(me, system.tau))
        change, deviation = step(me, me.deviation**2 + periods * (me.new_volatility / Q) ** 2)
        me.new_rating, me.new_deviation = me.rating + change, min(deviation, system.max_deviation)
    hold_within_limits(system, match)


SYSTEM = System(
    "glicko2",
    "Glicko-2, game by game or in rating periods.",
    Glicko2,
    search={
        "max_deviation": (30, 700),
        "periods_per_day": (0.001, 10),
        "tau": (0.2, 1.5),
        "advantage": (-50, 250),
    },
    by_period=Glicko2ByPeriod,
    prepare=with_deviations_checked,
)
