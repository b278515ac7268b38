"""A Kalman filter that learns from the size of a win and from a player's own figure."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from laddermill.base.compiling import inlined
from laddermill.model.settings import NotNegative, Number, Positive, Share
from laddermill.rating.seats import bounded, logistic, score, side_lead, stat_of, total_sides
from laddermill.rating.state import Match, Record, declares
from laddermill.rating.system import Role, System, Traits
from laddermill.rating.systems.glicko import attenuation, grown, step_all
from laddermill.rating.terms import Terms

# A pool's scales, of scores and of players' own figures, follow about this many matches.
_MEMORY = 200
# Keeps the squares of absurd scores finite.
_WIDEST_MARGIN = 1e30
# Once the scale is known from so many matches, a figure counts as at most so many standard deviations.
_SETTLED, _WIDEST_STAT = 20, 5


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


# Running means of the squared miss in units of the scores, and of the squared figures, each with the weight
# of the matches behind it.
@declares(pool={"margin_square": "f8", "margins": "f8", "stat_square": "f8", "stats": "f8"})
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
    steady: bool = False
    handicap_points: Number = 1.0
    size_bonus: Number = 0.0
    sharpness: Positive = 1.0
    form_deviation: NotNegative = 0.0
    form_days: Positive = 60.0
    rust: Number = 0.0
    pool_deviation: NotNegative = 75.0
    stat_points: Number = 220.0
    stat_noise: Positive = 400.0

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
        seats, count = match.seats, match.count
        total_sides(seats, count, 0.0, False, match.sides)
        if self.size_bonus:
            for index in range(count):
                seats[index].handicap += self.size_bonus * match.sides[seats[index].side].size
        if math.isnan(match.margin):
            step_all(match, self.advantage)
        else:
            _observe_margin(self, match)
        if len(match.stat):
            _observe_stats(self, match)
        if self.growth:
            for index in range(count):
                # People improve with practice, by `growth` in all, and by half of it in `growth_games`.
                me = seats[index]
                practice = self.growth * self.growth_games / (self.growth_games + me.games + 0.5) ** 2
                me.new_rating, me.lasting = me.new_rating + practice, me.lasting + practice

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        own, rival = sides[me.side], sides[other.side]
        lead = side_lead(me, other, sides, self.advantage) + self.size_bonus * (own.size - rival.size)
        return logistic(attenuation(own.mean_variance + rival.mean_variance) * (self.sharpness * lead))


@inlined
def _observe_margin(system: Kalman, match: Match) -> None:
    seats, count, sides = match.seats, match.count, match.sides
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


@inlined
def _observe_stats(system: Kalman, match: Match) -> None:
    """A player's figure less the match's mean is a second observation, of their strength less its mean."""
    seats, pool = match.seats, match.pool
    known = mean = strength = square = 0.0
    figures, low, high = 0, math.inf, -math.inf
    for index in range(match.count):
        me, stat = seats[index], stat_of(match, seats[index])
        if me.share and not math.isnan(stat):
            known, mean = known + me.share, mean + me.share * stat
            strength += me.share * (me.new_rating + system.advantage * me.home)
            figures, low, high = figures + 1, min(low, stat), max(high, stat)
    # One figure has nothing to be compared with, and equal ones alone tell nothing of the scale.
    if figures < 2 or (low == high and not pool.stats):
        return
    mean, strength = mean / known, strength / known
    widest = _WIDEST_STAT * math.sqrt(pool.stat_square) if pool.stats >= _SETTLED else math.inf
    for index in range(match.count):
        me, stat = seats[index], stat_of(match, seats[index])
        if me.share and not math.isnan(stat):
            square += me.share * bounded(stat - mean, -widest, widest) ** 2
    pool.stats = min(pool.stats, _MEMORY - 1) + match.weight
    pool.stat_square += (square / known - pool.stat_square) * match.weight / pool.stats
    points = system.stat_points / max(math.sqrt(pool.stat_square), 1e-100)
    for index in range(match.count):
        me, stat = seats[index], stat_of(match, seats[index])
        if me.share and not math.isnan(stat):
            lead = me.new_rating + system.advantage * me.home - strength
            variance = me.new_deviation**2
            gain = variance / (variance + system.stat_noise**2 / (match.weight * me.share))
            me.new_rating += gain * (points * bounded(stat - mean, -widest, widest) - lead)
            me.new_deviation = math.sqrt(variance * max(1 - gain, 1e-12))


def _pace(system: Kalman, role: Role) -> Terms | None:
    if role == "none" and not (system.form_deviation or system.rust or system.steady):
        return None
    own = (system.form_deviation, system.form_days, system.rust, system.steady)
    offset = (True, system.pool_deviation) if role == "linked" else ()
    return Terms(system.max_deviation, system.variance_per_day, *own, *offset)


SYSTEM = System(
    "kalman",
    "A Kalman filter that learns from the size of a win, from players' own figures and across pools.",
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
        "growth_games": (5, 500),
        "size_bonus": (0, 300),
        "sharpness": (1, 2),
        "form_deviation": (0, 200),
        "form_days": (5, 700),
        "rust": (0, 200),
        "pool_deviation": (5, 200),
        "stat_points": (0, 600),
        "stat_noise": (100, 2000),
    },
    pace=_pace,
    takes_large_fields=True,
    links=True,
    needs={
        "scores": ("spread", "power", "win_bonus", "noise"),
        "a learned unit": ("spread",),
        "uneven sides": ("size_bonus",),
        "links": ("pool_deviation",),
        "stat": ("stat_points", "stat_noise"),
    },
    revision=3,
)
