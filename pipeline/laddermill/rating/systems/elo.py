"""Elo, with a home advantage, FiveThirtyEight's multiplier for the margin of victory, and house rules."""

import math
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.base.errors import UsageError
from laddermill.model.settings import NotNegative, Number, Positive, read_section
from laddermill.rating.seats import bounded, lead, logistic, score, side_lead, total_sides
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits

Rounding = Literal["none", "nearest", "half_up", "down", "toward_zero"]
_NONE, _NEAREST, _HALF_UP, _DOWN, _TOWARD_ZERO = range(5)
# A change that is whole, or a half, on paper may be this much off in a float.
_SLACK = 1e-9
# The rules are padded to this number, so that the loop is compiled once for any.
_MOST_K_RULES = 12


class KRule(NamedTuple):
    k: NotNegative = math.inf
    games_below: Number = math.inf
    rating_below: Number = math.inf
    peak_below: Number = math.inf


@inlined
def margin_multiplier(seats: np.ndarray, count: int, score_gap: float, advantage: float) -> float:
    """Wide wins count for more, and a favourite's for less. There are two sides."""
    best = min(seats[0].place, seats[count - 1].place)
    winners, winners_rating, losers, losers_rating = 0.0, 0.0, 0.0, 0.0
    for index in range(count):
        seat = seats[index]
        rating = seat.share * (seat.rating + advantage * seat.home + seat.handicap)
        if seat.place == best:
            winners, winners_rating = winners + seat.share, winners_rating + rating
        else:
            losers, losers_rating = losers + seat.share, losers_rating + rating
    if losers == 0:
        return 2.2 * math.log(2)
    winners_lead = winners_rating / winners - losers_rating / losers
    return math.log(max(score_gap, 1) + 1) * 2.2 / max(0.2, 2.2 + 0.001 * winners_lead)


@inlined
def k_of(k: float, rules: Any, me: Record) -> float:
    for rule in rules:
        if rule.k == math.inf:
            break
        if (
            me.opening_games < rule.games_below
            and me.rating < rule.rating_below
            and me.peak < rule.peak_below
        ):
            return float(rule.k)
    return k


@inlined
def made_whole(change: float, rounding: Any) -> float:
    if rounding == _NONE:
        return change
    half = 0.5 if rounding in (_NEAREST, _HALF_UP) else 0.0
    if rounding in (_HALF_UP, _DOWN):
        return float(np.floor(change + half + _SLACK))
    return math.copysign(np.floor(abs(change) + half + _SLACK), change)


@inlined
def expectation(system: Any, me: Record, other: Record, sides: np.ndarray) -> float:
    gap = side_lead(me, other, sides, system.advantage) if system.teams else lead(me, other, system.advantage)
    return logistic(min(system.max_gap, max(-system.max_gap, gap)) * (400 / system.divisor))


class Elo(NamedTuple):
    initial: Number = 1500.0
    k: NotNegative = 32.0
    advantage: Number = 0.0
    margin: bool = False
    handicap_points: Number = 1.0
    k_rules: tuple[Any, ...] = ()
    max_gap: NotNegative = math.inf
    divisor: Positive = 400.0
    max_change: NotNegative = math.inf
    min_change: NotNegative = 0.0
    round: Rounding = "none"
    floor: Number = -math.inf
    ceiling: Number = math.inf
    teams: Literal["pairs", "mean"] = "pairs"

    def traits(self) -> Traits:
        return Traits(self.initial, advantage=self.advantage, handicap_points=self.handicap_points)

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        return deviation

    def update(self, match: Match) -> None:
        seats, count, multiplier = match.seats, match.count, 1.0
        if self.margin and not math.isnan(match.margin):
            multiplier = margin_multiplier(seats, count, abs(match.margin), self.advantage)
        if self.teams:
            total_sides(seats, count, 0.0, False, match.sides)
        for index in range(count):
            me, surprise, scored, opponents = seats[index], 0.0, 0.0, 0.0
            for seat in range(count):
                other = seats[seat]
                if other.side != me.side:
                    surprise += other.share * (score(me, other) - expectation(self, me, other, match.sides))
                    scored += other.share * score(me, other)
                    opponents += other.share
            k = k_of(self.k, self.k_rules, me) * (match.weight * me.share) * multiplier
            # Under rating periods this is the period's sum.
            me.surprise += k * surprise / opponents
            change = bounded(me.surprise, -self.max_change, self.max_change)
            if self.min_change and scored == opponents:
                change = max(change, self.min_change)
            elif self.min_change and scored == 0:
                change = min(change, -self.min_change)
            me.new_rating = bounded(me.rating + made_whole(change, self.round), self.floor, self.ceiling)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        return expectation(self, me, other, sides)


def as_numbers(elo: Elo, has_periods: bool) -> Elo:
    rules = [read_section(KRule, rule, "rating.k_rules.") for rule in elo.k_rules]
    problems = {
        f"rating.k_rules has over {_MOST_K_RULES} rows, which is the limit.": len(rules) > _MOST_K_RULES,
        "Each row of rating.k_rules needs a k, as in {games_below = 30, k = 40}.": any(
            rule.k == math.inf for rule in rules
        ),
        "rating.floor is above rating.ceiling.": elo.floor > elo.ceiling,
        "rating.min_change is above rating.max_change.": elo.min_change > elo.max_change,
        "rating.min_change is for one win or loss, so it does not go with rating.period.": (
            has_periods and elo.min_change
        ),
    }
    for problem in filter(problems.get, problems):
        raise UsageError(problem)
    numbers: dict[str, Any] = {
        "k_rules": (*rules, *[KRule()] * (_MOST_K_RULES - len(rules))),
        "round": get_args(Rounding).index(elo.round),
        "teams": elo.teams == "mean",
    }
    return elo._replace(**numbers)


SYSTEM = System(
    "elo",
    "Elo, with an optional home advantage, margin of victory and house rules.",
    Elo,
    search={"k": (1, 200), "advantage": (-50, 250), "margin": (False, True)},
    needs={"scores": ("margin",)},
    by_period=Elo,
    prepare=as_numbers,
)
