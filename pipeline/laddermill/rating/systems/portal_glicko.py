"""An online game portal's Glicko: shown on 0 to `scale`, and computed on 0 to 3000."""

from typing import NamedTuple

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.model.settings import NotNegative, Positive
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits
from laddermill.rating.systems.glicko import (
    add_evidence,
    attenuate,
    grown,
    prediction,
    step,
    with_deviations_checked,
)


@inlined
def conversions(scale: float, as_printed: bool) -> tuple[float, float]:
    """What a distance from the centre is multiplied by, into the internal scale and back out of it."""
    centre = scale / 2
    if as_printed:
        return 1500 / scale, centre / 3000
    return 1500 / centre, centre / 1500


class PortalGlicko(NamedTuple):
    scale: Positive = 10000.0
    max_deviation: Positive = 150.0
    variance_per_day: NotNegative = 63.2
    whole_days: bool = False
    as_printed: bool = False
    min_deviation: NotNegative = 0.0

    def traits(self) -> Traits:
        return Traits(
            self.scale / 2,
            self.max_deviation,
            max_deviation=self.max_deviation,
            rating_range=(0.0, self.scale),
            points_per_deviation=self.scale / 3000,  # Deviations stay on the internal scale.
        )

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        days = np.floor(idle_days) if self.whole_days else idle_days
        return grown(deviation, self.variance_per_day * days, self.max_deviation)

    def update(self, match: Match) -> None:
        seats, count = match.seats, match.count
        centre = self.scale / 2
        inward, outward = conversions(self.scale, self.as_printed)
        attenuate(match)
        for index in range(count):
            me = seats[index]
            add_evidence(match, me, inward, 0.0)
            change, deviation = step(me, me.deviation**2)
            me.new_deviation = max(deviation, self.min_deviation)
            internal_lead = (me.rating - centre) * inward + change
            me.new_rating = min(self.scale, max(0.0, centre + internal_lead * outward))

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        return prediction(me, other, conversions(self.scale, self.as_printed)[0], 0.0)


SYSTEM = System(
    "portal-glicko",
    "A game portal's Glicko on a scale of 0 to 10000, with decay and disconnect bombs.",
    PortalGlicko,
    search={"max_deviation": (30, 700), "variance_per_day": (0.1, 1000)},
    presets={"unfinished": "finishers", "decay": {"enabled": True}, "bombs": {"enabled": True}},
    prepare=with_deviations_checked,
)
