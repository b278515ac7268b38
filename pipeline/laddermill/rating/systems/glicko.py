"""Glickman's Glicko. The other Glicko systems build on these formulas."""

import math
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.base.errors import UsageError
from laddermill.model.settings import NotNegative, Number, Positive
from laddermill.rating.seats import Q, attenuation, bounded, lead, logistic, score
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits


@inlined
def grown(deviation: float, variance: float, most: float) -> float:
    return min(most, math.sqrt(deviation**2 + variance))


@inlined
def attenuate(match: Match) -> None:
    """Work out each seat's g once, and not for each of its opponents."""
    for index in range(match.count):
        match.seats[index].attenuation = attenuation(match.seats[index].deviation ** 2)


@inlined
def add_evidence(match: Match, me: Record, stretch: float, advantage: float) -> None:
    """Add the means over the opponents of g²E(1 - E) and g(S - E). `stretch` rescales rating differences."""
    information, surprise, opponents = 0.0, 0.0, 0.0
    for index in range(match.count):
        other = match.seats[index]
        if other.side != me.side:
            g = other.attenuation
            expected = logistic(g * stretch * lead(me, other, advantage))
            information += other.share * (g * g * expected * (1 - expected))
            surprise += other.share * (g * (score(me, other) - expected))
            opponents += other.share
    if opponents != 1:
        information, surprise = information / opponents, surprise / opponents
    me.information += match.weight * me.share * information
    me.surprise += match.weight * me.share * surprise


@inlined
def step(me: Record, variance: float) -> tuple[float, float]:
    """The change of rating, q/P × surprise, and the new deviation, sqrt(1/P)."""
    variance = variance / (1 + variance * (Q * Q) * me.information)
    return Q * variance * me.surprise, math.sqrt(variance)


@inlined
def step_all(match: Match, advantage: float) -> None:
    attenuate(match)
    for index in range(match.count):
        me = match.seats[index]
        add_evidence(match, me, 1.0, advantage)
        change, me.new_deviation = step(me, me.deviation**2)
        me.new_rating = me.rating + change


@inlined
def hold_within_limits(system: Any, match: Match) -> None:
    for index in range(match.count):
        me = match.seats[index]
        held = bounded(me.new_rating, me.rating - system.max_change, me.rating + system.max_change)
        me.new_rating = bounded(held, system.floor, math.inf)
        me.new_deviation = bounded(me.new_deviation, system.min_deviation, math.inf)


def with_deviations_checked(system: Any, has_periods: bool) -> Any:
    if system.min_deviation > system.max_deviation:
        raise UsageError("rating.min_deviation is above rating.max_deviation.")
    return system


@inlined
def prediction(me: Record, other: Record, stretch: float, advantage: float) -> float:
    return logistic(attenuation(me.deviation**2 + other.deviation**2) * stretch * lead(me, other, advantage))


class Glicko(NamedTuple):
    initial: Number = 1500.0
    max_deviation: Positive = 350.0
    variance_per_day: NotNegative = 63.2
    whole_days: bool = False
    advantage: Number = 0.0
    handicap_points: Number = 1.0
    min_deviation: NotNegative = 0.0
    max_change: NotNegative = math.inf
    floor: Number = -math.inf

    def traits(self) -> Traits:
        return Traits(
            self.initial,
            self.max_deviation,
            max_deviation=self.max_deviation,
            advantage=self.advantage,
            handicap_points=self.handicap_points,
        )

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        days = np.floor(idle_days) if self.whole_days else idle_days
        return grown(deviation, self.variance_per_day * days, self.max_deviation)

    def update(self, match: Match) -> None:
        step_all(match, self.advantage)
        hold_within_limits(self, match)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        return prediction(me, other, 1.0, self.advantage)


SYSTEM = System(
    "glicko",
    "Glickman's Glicko, match by match or in rating periods.",
    Glicko,
    search={"max_deviation": (30, 700), "variance_per_day": (0.1, 1000), "advantage": (-50, 250)},
    by_period=Glicko,
    prepare=with_deviations_checked,
)
