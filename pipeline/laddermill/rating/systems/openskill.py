"""Weng and Lin's Plackett-Luce model (JMLR 12, 2011), with the defaults of the `openskill` package."""

import math
from typing import NamedTuple

import numpy as np

from laddermill.model.settings import NotNegative, Number, Positive
from laddermill.rating.seats import total_sides, weigh
from laddermill.rating.sorting import sort_seats
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.rating.systems.glicko import grown

# Keeps a hopeless side's strength above zero.
_LOWEST_EXPONENT = -700.0


class OpenSkill(NamedTuple):
    initial: Number = 25.0
    deviation: Positive = 25 / 3
    beta: Positive = 25 / 6
    tau: NotNegative = 25 / 300
    kappa: Positive = 0.0001
    average_teams: bool = False
    variance_per_day: NotNegative = 0.0

    def traits(self) -> Traits:
        return Traits(self.initial, self.deviation, average_teams=self.average_teams, by_sides=True)

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        # `tau` can take a deviation beyond a newcomer's, and idle time does not bring it back.
        return (
            max(deviation, grown(deviation, self.variance_per_day * idle_days, self.deviation))
            if self.variance_per_day
            else deviation
        )

    def update(self, match: Match) -> None:
        seats, count, sides = match.seats, match.count, match.sides
        number = total_sides(seats, count, self.tau**2, self.average_teams, sides)
        sort_seats(sides, number, match.room.keys)
        c_squared, best = 0.0, -math.inf
        for index in range(number):
            c_squared += sides[index].deviation + self.beta**2
            best = max(best, sides[index].rating)
        c = math.sqrt(c_squared)
        for index in range(number):
            sides[index].strength = math.exp(max(_LOWEST_EXPONENT, (sides[index].rating - best) / c))

        # A side's field is the strength of all sides placed no better. `tied` counts those in its place.
        for index in range(number):
            own = sides[index]
            own.field = own.tied = 0.0
            for other in range(number):
                if sides[other].place >= own.place:
                    own.field += sides[other].strength
                    own.tied += sides[other].place == own.place

        for index in range(number):
            own, expected, delta = sides[index], 0.0, 0.0
            for other in range(number):
                if sides[other].place <= own.place:
                    chance = own.strength / sides[other].field
                    expected += chance / sides[other].tied
                    delta += chance * (1 - chance) / sides[other].tied
            surprise, gamma = 1 / own.tied - expected, math.sqrt(own.deviation) / c
            for seat in range(count):
                me = seats[seat]
                if me.side == own.side:
                    variance = me.deviation**2 + self.tau**2
                    me.new_rating = me.rating + own.scale * variance / c * surprise
                    shrink = max(1 - own.scale**2 * variance / c_squared * gamma * delta, self.kappa)
                    me.new_deviation = math.sqrt(variance * shrink)
                    weigh(me, match.weight * me.share)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        own, rival = sides[me.side], sides[other.side]
        spread = math.sqrt(2 * self.beta**2 + own.deviation + rival.deviation)
        return 0.5 * math.erfc((rival.rating - own.rating) / (spread * math.sqrt(2)))


SYSTEM = System(
    "openskill",
    "Weng and Lin's Plackett-Luce model, built for teams and free-for-alls.",
    OpenSkill,
    search={"deviation": (1, 25), "beta": (0.5, 25), "tau": (0.005, 3)},
)
