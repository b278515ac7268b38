"""Predictions from the values before each match, and how good they were."""

import math

import numpy as np

from laddermill.model.matches import HOME, IS_SET_RATING, SELF_PLAY, Batch, Matches, as_batch
from laddermill.rating.loop import seats_for
from laddermill.rating.seats import score, sort_seats, total_sides
from laddermill.rating.state import RATED
from laddermill.rating.system import Formulas
from laddermill.runtime.compiling import inlined, kernel, readonly

CLOSEST_TO_CERTAIN = 1e-6
# Sums over pairs of sides, in which each match weighs as one. There is a row for each band of the
# favourite's probability, from 0.5 to 1.
BANDS = 10
TALLY = np.dtype(
    [(name, "f8") for name in ("weight", "log_loss", "brier", "decisive", "correct", "predicted", "observed")]
)


@inlined
def _seat(batch: Batch, events: np.ndarray, match: int, seats: np.ndarray) -> int:
    first = batch.offsets[match]
    count: int = batch.offsets[match + 1] - first
    for index in range(count):
        seat, row = seats[index], first + index
        seat.rating, seat.deviation, seat.place = events[row].rating_before, events[row].deviation_before, 0
        seat.row, seat.side = row, batch.side[row]
        seat.home = 1.0 if batch.flags[match] & HOME and seat.side == 0 else 0.0
    # Sorted before the places are known, so that not even the rounding of a prediction depends on them.
    sort_seats(seats, count)
    sides = seats[count:]
    total_sides(seats, count, 0.0, sides)
    for index in range(count):
        seat = seats[index]
        seat.side_rating, seat.side_variance = sides[seat.side].rating, sides[seat.side].deviation
        seat.place = events[seat.row].place
    return count


def expectations(system: Formulas, matches: Matches, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each seat's score and expected score, as means over its opponents. NaN for a set rating."""
    means = np.full((2, len(events)), np.nan)
    _expectations(system, as_batch(matches), readonly(events), seats_for(matches), means)
    return means[0], means[1]


@kernel
def _expectations(
    system: Formulas, batch: Batch, events: np.ndarray, seats: np.ndarray, means: np.ndarray
) -> None:
    for match in range(len(batch.time)):
        if batch.flags[match] & IS_SET_RATING:
            continue
        count = _seat(batch, events, match, seats)
        for index in range(count):
            me, scored, expected, opponents = seats[index], 0.0, 0.0, 0
            for other in range(count):
                if seats[other].side != me.side:
                    scored += score(me, seats[other])
                    expected += system.expected(me, seats[other])
                    opponents += 1
            means[0, me.row], means[1, me.row] = scored / opponents, expected / opponents


def tally(system: Formulas, matches: Matches, events: np.ndarray, totals: np.ndarray) -> int:
    """Add the rated ones among these watched matches to `totals`, and say how many they were."""
    seats = seats_for(matches)
    return _tally(system, as_batch(matches), readonly(events), seats, np.zeros((len(seats), 3)), totals)


@kernel
def _tally(
    system: Formulas,
    batch: Batch,
    events: np.ndarray,
    seats: np.ndarray,
    against: np.ndarray,
    totals: np.ndarray,
) -> int:
    matches = 0
    for match in range(len(batch.time)):
        rated = False
        for row in range(batch.offsets[match], batch.offsets[match + 1]):
            rated |= events[row].kind == RATED
        if not rated or batch.flags[match] & SELF_PLAY:
            continue
        matches += 1
        count = _seat(batch, events, match, seats)
        sides = batch.side[batch.offsets[match + 1] - 1] + 1
        for side in range(sides - 1):
            # Against each later side: the summed expectations, the number of pairs of players, the score.
            for other in range(sides):
                against[other, 0] = against[other, 1] = 0.0
            for index in range(count):
                if seats[index].side == side:
                    for other in range(count):
                        rival = seats[other]
                        if rival.side > side:
                            against[rival.side, 0] += system.expected(seats[index], rival)
                            against[rival.side, 1] += 1
                            against[rival.side, 2] = score(seats[index], rival)
            for other in range(side + 1, sides):
                _count(
                    totals,
                    against[other, 0] / against[other, 1],
                    against[other, 2],
                    2 / (sides * (sides - 1)),
                )
    return matches


@inlined
def _count(totals: np.ndarray, expected: float, scored: float, weight: float) -> None:
    if expected < 0.5:
        expected, scored = 1 - expected, 1 - scored
    expected = min(expected, 1 - CLOSEST_TO_CERTAIN)
    band = totals[min(BANDS - 1, max(0, int((expected - 0.5) * 2 * BANDS)))]
    band.weight += weight
    band.log_loss -= weight * (scored * math.log(expected) + (1 - scored) * math.log(1 - expected))
    band.brier += weight * (expected - scored) ** 2
    band.predicted += weight * expected
    # With no favourite, the side that happens to be listed first must earn nothing by it.
    band.observed += weight * (0.5 if expected == 0.5 else scored)
    if scored != 0.5:
        band.decisive += weight
        band.correct += weight * (0.5 if expected == 0.5 else scored)
