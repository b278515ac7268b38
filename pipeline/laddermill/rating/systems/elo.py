"""Elo, with a home advantage and FiveThirtyEight's multiplier for the margin of victory."""

import math
from typing import NamedTuple

import numpy as np

from laddermill.model.settings import NotNegative, Number
from laddermill.rating.seats import lead, logistic, score
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.runtime.compiling import inlined


@inlined
def margin_multiplier(seats: np.ndarray, count: int, score_gap: float, advantage: float) -> float:
    """Wide wins count for more, and a favourite's for less. There are two sides."""
    best = min(seats[0].place, seats[count - 1].place)
    winners, winners_rating, losers, losers_rating = 0, 0.0, 0, 0.0
    for index in range(count):
        rating = seats[index].rating + advantage * seats[index].home
        if seats[index].place == best:
            winners, winners_rating = winners + 1, winners_rating + rating
        else:
            losers, losers_rating = losers + 1, losers_rating + rating
    if losers == 0:
        return 2.2 * math.log(2)
    winners_lead = winners_rating / winners - losers_rating / losers
    return math.log(max(score_gap, 1) + 1) * 2.2 / max(0.2, 2.2 + 0.001 * winners_lead)


class Elo(NamedTuple):
    initial: Number = 1500.0
    k: NotNegative = 32.0
    advantage: Number = 0.0
    margin: bool = False

    def traits(self) -> Traits:
        return Traits(self.initial, advantage=self.advantage)

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        return deviation

    def update(self, match: Match) -> None:
        seats, count = match.seats, match.count
        k = self.k * match.weight
        if self.margin and not math.isnan(match.margin):
            k *= margin_multiplier(seats, count, abs(match.margin), self.advantage)
        for index in range(count):
            me, surprise, opponents = seats[index], 0.0, 0
            for other in range(count):
                if seats[other].side != me.side:
                    surprise += score(me, seats[other]) - logistic(lead(me, seats[other], self.advantage))
                    opponents += 1
            me.surprise += k * surprise / opponents
            me.new_rating = me.rating + me.surprise

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        return logistic(lead(me, other, self.advantage))


SYSTEM = System(
    "elo",
    "Elo, with an optional home advantage and margin of victory.",
    Elo,
    search={"k": (1, 200), "advantage": (-50, 250), "margin": (False, True)},
    by_period=Elo,
)
