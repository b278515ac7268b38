"""Predictions from the values before each match, and how good they were."""

import math

import numpy as np

from laddermill.base.compiling import inlined, kernel, readonly
from laddermill.model.matches import IS_SET_RATING, Batch, Matches, as_batch
from laddermill.rating.disconnects import as_rated
from laddermill.rating.seats import note_terms, pull_newcomers, score, sort_seats, total_sides
from laddermill.rating.state import Record, Room, room_for
from laddermill.rating.system import Formulas, Traits

CLOSEST_TO_CERTAIN = 1e-6
# Sums over pairs of sides, in which each match weighs as one. There is a row for each band of the
# favourite's probability, from 0.5 to 1.
BANDS = 10
TALLY = np.dtype(
    [(name, "f8") for name in ("weight", "log_loss", "brier", "decisive", "correct", "predicted", "observed")]
)
# How one match went. All are NaN if it was not rated, and side 0's two figures also if it had more sides.
OUTCOME = np.dtype([(name, "f8") for name in ("log_loss", "expected", "scored")])


@inlined
def _seat(traits: Traits, batch: Batch, events: np.ndarray, match: int, room: Room) -> int:
    first, seats = batch.offsets[match], room.seats
    count: int = batch.offsets[match + 1] - first
    for index in range(count):
        seat, row = seats[index], first + index
        seat.rating, seat.deviation, seat.place = events[row].rating_before, events[row].deviation_before, 0
        seat.rating, seat.is_new = seat.rating + events[row].adjustment, events[row].is_new
        note_terms(seat, batch, match, row, traits.handicap_points)
    # Sorted before the places are known, so that not even the rounding of a prediction depends on them.
    sort_seats(seats, count)
    if traits.newcomer_pull:
        pull_newcomers(seats, count, traits.newcomer_pull)
    total_sides(seats, count, 0.0, traits.average_teams, room.sides)
    for index in range(count):
        seats[index].place = events[seats[index].row].place
    return count


def expectations(system: Formulas, matches: Matches, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each seat's score and expected score, as means over its opponents. NaN for a set rating."""
    means, room = np.full((2, len(events)), np.nan), room_for(matches.most_players)
    _expectations(system, system.traits(), as_batch(matches), readonly(events), room, means)
    return means[0], means[1]


@kernel
def _expectations(
    system: Formulas, traits: Traits, batch: Batch, events: np.ndarray, room: Room, means: np.ndarray
) -> None:
    seats = room.seats
    for match in range(len(batch.time)):
        if batch.flags[match] & IS_SET_RATING:
            continue
        count = _seat(traits, batch, events, match, room)
        for index in range(count):
            me, scored, expected, opponents = seats[index], 0.0, 0.0, 0.0
            for other in range(count):
                if seats[other].side != me.side:
                    share = seats[other].share
                    scored += share * score(me, seats[other])
                    expected += share * system.expected(me, seats[other], room.sides)
                    opponents += share
            means[0, me.row], means[1, me.row] = scored / opponents, expected / opponents


def tally(system: Formulas, matches: Matches, events: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Add the rated ones among these watched matches to `totals`, and give each match's `OUTCOME`."""
    matches, events = as_rated(matches, events)
    room, outcomes = room_for(matches.most_players), np.full(3 * len(matches), np.nan).view(OUTCOME)
    against = np.zeros((len(room.sides), 3))
    _tally(system, system.traits(), as_batch(matches), readonly(events), room, against, totals, outcomes)
    return outcomes


@kernel
def _tally(
    system: Formulas,
    traits: Traits,
    batch: Batch,
    events: np.ndarray,
    room: Room,
    against: np.ndarray,
    totals: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    seats = room.seats
    for match in range(len(batch.time)):
        if not events[batch.offsets[match]].counts:
            continue
        outcome = outcomes[match]
        outcome.log_loss = 0.0
        count = _seat(traits, batch, events, match, room)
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
                            share = seats[index].share * rival.share
                            against[rival.side, 0] += share * system.expected(seats[index], rival, room.sides)
                            against[rival.side, 1] += share
                            against[rival.side, 2] = score(seats[index], rival)
            for other in range(side + 1, sides):
                expected, scored = against[other, 0] / against[other, 1], against[other, 2]
                outcome.log_loss += _count(totals, expected, scored, 2 / (sides * (sides - 1)))
                if sides == 2:
                    outcome.expected, outcome.scored = expected, scored


@inlined
def _count(totals: np.ndarray, expected: float, scored: float, weight: float) -> float:
    """Returns the pair's share of the log loss."""
    if expected < 0.5:
        expected, scored = 1 - expected, 1 - scored
    expected = min(expected, 1 - CLOSEST_TO_CERTAIN)
    band = totals[min(BANDS - 1, max(0, int((expected - 0.5) * 2 * BANDS)))]
    band.weight += weight
    loss = -weight * (scored * math.log(expected) + (1 - scored) * math.log(1 - expected))
    band.log_loss += loss
    band.brier += weight * (expected - scored) ** 2
    band.predicted += weight * expected
    # With no favourite, the side that happens to be listed first must earn nothing by it.
    band.observed += weight * (0.5 if expected == 0.5 else scored)
    if scored != 0.5:
        band.decisive += weight
        band.correct += weight * (0.5 if expected == 0.5 else scored)
    return loss


# What was known of a player when they first played on `day`. In a linked pool, it is their offset alone.
MORNING = np.dtype([("day", "i8"), ("mean", "f8"), ("variance", "f8"), ("is_new", "?")], align=True)


@inlined
def _morning(known: Record, day: int, mean: float, variance: float, is_new: bool) -> Record:
    if known.day != day:
        known.day, known.mean, known.variance, known.is_new = day, mean, variance, is_new
    return known


@kernel
def hold_mornings(
    batch: Batch, days: np.ndarray, levels: np.ndarray, mornings: np.ndarray, events: np.ndarray
) -> None:
    """Replace the values before each match by those before each player's first match of that day."""
    for match in range(len(days)):
        for row in range(batch.offsets[match], batch.offsets[match + 1]):
            player, event, day = batch.player[row], events[row], days[match]
            mean, variance = (
                event.rating_before + event.adjustment - event.offset,
                event.deviation_before**2 - event.offset_variance,
            )
            level = _morning(mornings[levels[player]], day, mean, variance, event.is_new)
            mean, variance, event.is_new = level.mean, level.variance, level.is_new
            if levels[player] != player:
                own = _morning(mornings[player], day, event.offset, event.offset_variance, False)
                mean, variance = mean + own.mean, variance + own.variance
            event.rating_before, event.adjustment, event.deviation_before = mean, 0.0, math.sqrt(variance)
