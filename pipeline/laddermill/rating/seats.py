"""What systems need to know about the seats of a match."""

import math
from typing import Any

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.model.matches import HOME, Batch
from laddermill.rating.state import Match, Record, Room

LN10 = math.log(10)
Q = LN10 / 400
# A match of less weight moves nothing that a float could show, and Glicko-2 would divide by it.
LEAST_WEIGHT = 1e-15


@inlined
def logistic(lead: float) -> float:
    """The expected score of a player who is `lead` points ahead, on Elo's scale."""
    exponent = min(15.0, max(-15.0, lead * (-1 / 400)))
    return 1 / (1 + math.exp(LN10 * exponent))


@inlined
def attenuation(variance: float) -> float:
    """Glickman's g: how much a rating of this variance counts."""
    return 1 / math.sqrt(1 + (3 * Q * Q / math.pi**2) * variance)


@inlined
def lead(me: Record, other: Record, advantage: float) -> float:
    return float(
        me.rating - other.rating + advantage * (me.home - other.home) + (me.handicap - other.handicap)
    )


@inlined
def side_lead(me: Record, other: Record, sides: np.ndarray, advantage: float) -> float:
    """The lead of one side's mean rating over the other's. `sides` must be filled, and not averaged."""
    own, rival = sides[me.side], sides[other.side]
    gap = own.rating / own.size - rival.rating / rival.size
    return float(gap + advantage * (me.home - other.home) + (me.handicap - other.handicap))


@inlined
def bounded(value: float, low: float, high: float) -> float:
    """Clip the value to these bounds. NaN stays NaN."""
    return low if value < low else high if value > high else value


@inlined
def note_terms(seat: Record, batch: Batch, match: int, row: int, handicap_points: float) -> None:
    """What the log says of this seat, apart from the outcome."""
    seat.row, seat.side = row, batch.side[row]
    seat.home = 1.0 if batch.flags[match] & HOME and seat.side == 0 else 0.0
    seat.handicap = handicap_points * batch.handicap[match] if len(batch.handicap) and seat.side == 0 else 0.0
    seat.share = batch.share[row] if len(batch.share) else 1.0


@inlined
def score(me: Record, other: Record) -> float:
    # Arithmetic and no branch: a processor cannot predict who wins.
    return 0.5 * float(1 + int(me.place < other.place) - int(me.place > other.place))


@inlined
def total_sides(
    seats: np.ndarray, count: int, added_variance: float, average: bool, sides: np.ndarray
) -> int:
    """Fill `sides`, and say how many there are. With `average`, each is scaled to their mean size."""
    number = 2
    if count > 2:
        for index in range(count):
            number = max(number, seats[index].side + 1)
    for side in range(number):
        own = sides[side]
        own.rating = own.deviation = own.size = own.players = own.squared_shares = own.mean_variance = 0.0
        own.scale = 1.0
    shares = 0.0
    for index in range(count):
        seat = seats[index]
        own = sides[seat.side]
        own.rating += seat.share * seat.rating
        own.deviation += seat.share**2 * (seat.deviation**2 + added_variance)
        own.mean_variance += seat.share * seat.deviation**2
        own.size += seat.share
        own.squared_shares += seat.share**2
        own.players += 1
        shares += seat.share
        own.side, own.place = seat.side, seat.place
    for side in range(number):
        own = sides[side]
        own.mean_variance /= own.size
        if average:
            own.scale = shares / (number * own.size)
            own.rating *= own.scale
            own.deviation *= own.scale**2
    return number


@inlined
def pull_newcomers(seats: np.ndarray, count: int, pull: float, sides: np.ndarray) -> None:
    """Move each newcomer this share of the way to their opponents' mean."""
    number, ratings, shares = total_sides(seats, count, 0.0, False, sides), 0.0, 0.0
    for side in range(number):
        ratings, shares = ratings + sides[side].rating, shares + sides[side].size
    for index in range(count):
        me, own = seats[index], sides[seats[index].side]
        # Opponents who hardly took part tell nothing, and their shares are lost in rounding.
        if me.is_new and shares - own.size > 1e-9 * shares:
            others = sides[1 - me.side].rating if number == 2 else ratings - own.rating
            move = pull * (others / (shares - own.size) - me.rating)
            me.rating, me.lasting = me.rating + move, me.lasting + move


@inlined
def list_members(seats: np.ndarray, count: int, sides: np.ndarray, number: int) -> None:
    """Give each side the `position` of its first seat, and each seat that of its side's next, or -1."""
    for side in range(number):
        sides[side].position = -1
    for index in range(count - 1, -1, -1):
        own = sides[seats[index].side]
        seats[index].position, own.position = own.position, index


@inlined
def expected_between(system: Any, by_sides: bool, room: Room, side: int, other: int) -> float:
    """One side's expected score against another, after `total_sides` and `list_members`."""
    seats, own, rival = room.seats, room.sides[side], room.sides[other]
    if by_sides:
        return float(system.expected(seats[own.position], seats[rival.position], room.sides))
    total, mine = 0.0, own.position
    while mine >= 0:
        theirs = rival.position
        while theirs >= 0:
            share = seats[mine].share * seats[theirs].share
            total += share * system.expected(seats[mine], seats[theirs], room.sides)
            theirs = seats[theirs].position
        mine = seats[mine].position
    return float(total / (own.size * rival.size))


@inlined
def stat_of(match: Match, me: Record) -> float:
    """The player's own figure in this match, or NaN."""
    if not len(match.stat):
        return math.nan
    return float(match.stat[me.row] - (match.stat_against[me.row] if len(match.stat_against) else 0.0))


@inlined
def weigh(me: Record, weight: float) -> None:
    """Multiply the change of rating, and the gain in precision, by the match's weight."""
    if weight != 1:
        me.new_rating = me.rating + weight * (me.new_rating - me.rating)
        before, after = me.deviation**-2, me.new_deviation**-2
        # A loss of precision, which `tau` can cause, is not enlarged: it could take all there is.
        me.new_deviation = max(before + weight * (after - before), min(before, after)) ** -0.5
