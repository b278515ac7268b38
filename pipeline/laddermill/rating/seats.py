"""What systems need to know about the seats of a match."""

import math

import numpy as np

from laddermill.rating.state import Record
from laddermill.runtime.compiling import inlined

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
def _goes_before(a: Record, b: Record) -> bool:
    by_rating = (a.rating < b.rating) | (a.rating == b.rating) & (a.deviation < b.deviation)
    return bool((a.place < b.place) | (a.place == b.place) & by_rating)


@inlined
def sort_seats(seats: np.ndarray, count: int) -> None:
    """Order seats by their values alone, with the next `count` seats as working space.

    Sums over seats then round alike whatever the order of the rows, and alike for tied equals.
    """
    if count == 2:
        return
    # Each seat counts those that go before it, since a sort that branches would guess wrong half the time.
    copies = seats[count:]
    for index in range(count):
        me, position = seats[index], index
        for earlier in range(index):
            overtakes = _goes_before(me, copies[earlier])
            copies[earlier].position += overtakes
            position -= overtakes
        copies[index] = me
        copies[index].position = position
    for index in range(count):
        seats[copies[index].position] = copies[index]


@inlined
def total_sides(seats: np.ndarray, count: int, added_variance: float, sides: np.ndarray) -> int:
    """Fill `sides` with a record for each side, and say how many there are.

    A side's `rating` is the sum of its players', and its `deviation` holds their summed variance.
    """
    number = 2
    if count > 2:
        for index in range(count):
            number = max(number, seats[index].side + 1)
    for side in range(number):
        sides[side].rating = sides[side].deviation = 0.0
    for index in range(count):
        seat = seats[index]
        own = sides[seat.side]
        own.rating += seat.rating
        own.deviation += seat.deviation**2 + added_variance
        own.side, own.place = seat.side, seat.place
    return number
