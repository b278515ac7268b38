"""TrueSkill (Herbrich, Minka and Graepel, 2006), with the defaults of the `trueskill` package."""

import math
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from laddermill.model.settings import NotNegative, Number, Positive
from laddermill.rating.chain import cdf, evidence_on, half_width, settle_chain
from laddermill.rating.seats import total_sides, weigh
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.rating.systems.glicko import grown


class TrueSkill(NamedTuple):
    initial: Number = 25.0
    deviation: Positive = 25 / 3
    beta: Positive = 25 / 6
    tau: NotNegative = 25 / 300
    draw_probability: Annotated[float, Meta(ge=0, le=0.99)] = 0.1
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
        number = total_sides(seats, count, self.tau**2 + self.beta**2, self.average_teams, sides)
        margin = half_width(self.draw_probability) * self.beta
        for index in range(number):
            sides[index].squared_margin = sides[index].players * margin**2
        chain = sides[number : 2 * number]
        settle_chain(sides, chain)

        for index in range(count):
            me = seats[index]
            own = chain[sides[me.side].position]
            precision, shift = evidence_on(own)
            variance = me.deviation**2 + self.tau**2
            scale = own.scale * me.share
            gain = scale * variance / (1 + precision * own.deviation)
            me.new_rating = me.rating + gain * (shift - precision * own.rating)
            me.new_deviation = math.sqrt(variance * (1 - gain * scale * precision))
            weigh(me, match.weight)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        own, rival = sides[me.side], sides[other.side]
        players = own.squared_shares * own.scale**2 + rival.squared_shares * rival.scale**2
        spread = math.sqrt(players * self.beta**2 + own.deviation + rival.deviation)
        return cdf((own.rating - rival.rating) / spread)


SYSTEM = System(
    "trueskill",
    "TrueSkill, for teams, ties and free-for-alls.",
    TrueSkill,
    search={"deviation": (1, 25), "beta": (0.5, 25), "tau": (0.005, 3), "draw_probability": (0.01, 0.6)},
)
