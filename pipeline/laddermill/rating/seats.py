"""What systems need to know about the seats of a match."""

import math

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.model.matches import HOME, Batch
from laddermill.rating.state import Match, Record

LN10 = math.log(10)
# A match of less weight moves nothing that a float could show, and Glicko-2 would divide by it.
LEAST_WEIGHT = 1e-15


@inlined
def logistic(lead: float) -> float:
    """The expected score of a player who is `lead` points ahead, on Elo's scale."""
    exponent = min(15.0, max(-15.0, lead * (-1 / 400)))
    return 1 / (1 + math.exp(LN10 * exponent))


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
def pull_newcomers(seats: np.ndarray, count: int, pull: float) -> None:
    """Move each newcomer this share of the way to their opponents' mean. `attenuation` is working space."""
    for index in range(count):
        me, total, opponents = seats[index], 0.0, 0.0
        me.attenuation = 0.0
        if me.is_new:
            for other in range(count):
                if seats[other].side != me.side:
                    share = seats[other].share
                    total += share * seats[other].rating - share * me.rating
                    opponents += share
            me.attenuation = pull * total / opponents
    for index in range(count):
        seats[index].rating += seats[index].attenuation
        seats[index].lasting += seats[index].attenuation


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
