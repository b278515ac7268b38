"""A Kalman filter that learns from the size of a win, a place in a field, and a player's own figure."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from laddermill.base.compiling import inlined
from laddermill.model.settings import NotNegative, Number, Positive, Share
from laddermill.rating.field import find_expected_scores, find_performances
from laddermill.rating.seats import (
    Q,
    attenuation,
    bounded,
    list_members,
    logistic,
    score,
    side_lead,
    stat_of,
    total_sides,
)
from laddermill.rating.state import (
    MARGIN,
    OWN_FIGURE,
    PERFORMANCE,
    PRACTICE,
    Match,
    Record,
    Room,
    declares,
    note_part,
)
from laddermill.rating.system import Role, System, Traits
from laddermill.rating.systems.glicko import grown, step, step_all
from laddermill.rating.terms import Terms

# A pool's scales, of scores and of players' own figures, follow about this many matches.
_MEMORY = 200
# Keeps the squares of absurd scores finite.
_WIDEST_MARGIN = 1e30
# Once the scale is known from so many matches, a figure counts as at most so many standard deviations.
_SETTLED, _WIDEST_STAT = 20, 5
# The degrees of freedom of a performance in a field.
_TAIL = 20
# Up to this many players in two sides with no scores, each is compared with each opponent.
_MOST_PAIRED = 500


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
    field_noise: Positive = 160.0
    field_variance: NotNegative = 100.0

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
        number = total_sides(seats, count, 0.0, False, match.sides)
        if number > 2:
            _observe_places(self, match, number)
        else:
            if self.size_bonus:
                for index in range(count):
                    seats[index].handicap += self.size_bonus * match.sides[seats[index].side].size
            if not math.isnan(match.margin):
                _observe_margin(self, match)
            elif count <= _MOST_PAIRED:
                step_all(match, self.advantage)
            else:
                _step_by_sides(self, match)
        if len(match.stat):
            _observe_stats(self, match)
        if self.growth:
            for index in range(count):
                # People improve with practice, by `growth` in all, and by half of it in `growth_games`.
                me = seats[index]
                practice = self.growth * self.growth_games / (self.growth_games + me.games + 0.5) ** 2
                me.new_rating, me.lasting = me.new_rating + practice, me.lasting + practice
                note_part(me, PRACTICE, practice)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        own, rival = sides[me.side], sides[other.side]
        lead = side_lead(me, other, sides, self.advantage) + self.size_bonus * (own.size - rival.size)
        return logistic(attenuation(own.mean_variance + rival.mean_variance) * (self.sharpness * lead))

    def expect_field(self, room: Room, count: int, number: int) -> None:
        _note_strengths(self, room.seats, count, room.sides)
        find_expected_scores(room, number, Q * self.sharpness)


@inlined
def _note_strengths(system: Kalman, seats: np.ndarray, count: int, sides: np.ndarray) -> None:
    for me in seats[:count]:
        own = sides[me.side]
        own.strength = own.rating / own.size + system.advantage * me.home + me.handicap
        own.strength += system.size_bonus * own.size


@inlined
def _observe_places(system: Kalman, match: Match, number: int) -> None:
    _note_strengths(system, match.seats, match.count, match.sides)
    find_performances(match.room, number, system.field_noise)
    for me in match.seats[: match.count]:
        own, variance, weight = match.sides[me.side], me.deviation**2, match.weight * me.share
        miss = own.field - own.strength
        # As under Student's t, one very bad or good day counts for less.
        surprise = miss**2 / (own.mean_variance + system.field_noise**2)
        gain = variance / (variance + system.field_noise**2 * (_TAIL + surprise) / (_TAIL + 1) / weight)
        # People change from one event to the next, and most of all after their first few.
        change = system.field_variance * min(weight, 1.0) * (1 + 100 / (me.games + 1) ** 2)
        me.new_rating, me.performance = me.rating + gain * miss, own.rating / own.size + miss
        note_part(me, PERFORMANCE, miss)
        me.new_deviation = math.sqrt(min(variance * max(1 - gain, 1e-12) + change, variance))


@inlined
def _step_by_sides(system: Kalman, match: Match) -> None:
    """Glicko's step for each player, against the other side's mean."""
    list_members(match.seats, match.count, match.sides, 2)
    for me in match.seats[: match.count]:
        rival = match.sides[1 - me.side]
        other, g, weight = (
            match.seats[rival.position],
            attenuation(rival.mean_variance),
            match.weight * me.share,
        )
        expected = logistic(g * side_lead(me, other, match.sides, system.advantage))
        me.information = weight * g * g * expected * (1 - expected)
        me.surprise = weight * g * (score(me, other) - expected)
        change, me.new_deviation = step(me, me.deviation**2)
        me.new_rating = me.rating + change


@inlined
def _expected_margin(system: Kalman, lead: float, unit: float, outcome: float, margin: float) -> float:
    """The margin that would have been no surprise. `outcome` is 1, 0 or -1."""
    if not (unit and system.power):
        return math.nan
    points = lead - system.win_bonus * outcome
    if points * outcome <= 0 <= margin * outcome:
        # Such a margin would have come with another result, and so with another bonus.
        points = np.sign(lead) * max(abs(lead) - system.win_bonus, 0.0)
    return float(np.sign(points) * abs(points / unit) ** (1 / system.power))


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
    outcome = 2 * score(sides[0], sides[1]) - 1
    miss = unit * size + system.win_bonus * outcome - lead
    expected = _expected_margin(system, lead, unit, outcome, match.margin)
    for index in range(count):
        me, rival = seats[index], sides[1 - seats[index].side]
        variance = me.deviation**2
        # Seen `weight` times, a match has that many times the precision.
        gain = variance / (variance + (rival.mean_variance + system.noise**2) / (match.weight * me.share))
        way = 1 - 2 * me.side
        me.new_rating, me.expected_margin = me.rating + gain * miss * way, expected * way
        note_part(me, MARGIN, miss * way)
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
            miss = points * bounded(stat - mean, -widest, widest) - lead
            me.new_rating += gain * miss
            note_part(me, OWN_FIGURE, miss)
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
        "field_noise": (50, 500),
        "field_variance": (10, 2000),
    },
    pace=_pace,
    takes_large_fields=True,
    links=True,
    needs={
        "scores": ("spread", "power", "win_bonus", "noise"),
        "a learned unit": ("spread",),
        "uneven sides": ("size_bonus",),
        "fields": ("field_noise", "field_variance"),
        "links": ("pool_deviation",),
        "stat": ("stat_points", "stat_noise"),
    },
    revision=4,
)
