"""What systems need to know about the seats of a match."""

import math

import numpy as np

from laddermill.compiled import inlined
from laddermill.rating.state import Record

LN10 = math.log(10)


@inlined
def logistic(lead: float) -> float:
    """The expected score of a player who is `lead` points ahead, on Elo's scale."""
    exponent = min(15.0, max(-15.0, lead * (-1 / 400)))
    return 1 / (1 + math.exp(LN10 * exponent))


@inlined
def lead(me: Record, other: Record, advantage: float) -> float:
    return float(me.rating - other.rating + advantage * (me.home - other.home))


@inlined
def score(me: Record, other: Record) -> float:
    # Arithmetic and no branch: a processor cannot predict who wins.
    return 0.5 * float(1 + int(me.place < other.place) - int(me.place > other.place))


@inlined
def _key(seat: Record) -> tuple[int, float, float, float, float]:
    return seat.place, seat.side_rating, seat.side_variance, seat.rating, seat.deviation


@inlined
def sort_seats(seats: np.ndarray, count: int) -> None:
    """Order seats by their values alone, using seats[count] as a spare.

    Sums over seats then round alike whatever the order of the rows, and alike for tied equals.
    """
    if count == 2:
        return
    for index in range(1, count):
        seats[count] = seats[index]
        gap = index
        while gap > 0 and _key(seats[count]) < _key(seats[gap - 1]):
            seats[gap] = seats[gap - 1]
            gap -= 1
        seats[gap] = seats[count]


@inlined
def total_sides(seats: np.ndarray, count: int, added_variance: float) -> None:
    """Give each seat its side's summed rating and variance, and mark one seat of each side."""
    for index in range(count):
        me = seats[index]
        rating, variance, first = 0.0, 0.0, index
        for other in range(count):
            if seats[other].side == me.side:
                rating += seats[other].rating
                variance += seats[other].deviation ** 2 + added_variance
                first = min(first, other)
        me.side_rating, me.side_variance, me.leads_side = rating, variance, first == index
