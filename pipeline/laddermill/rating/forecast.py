"""Predictions from the values before each match, and how good they were."""

import math
from typing import Any

import numpy as np

from laddermill.base.compiling import inlined, kernel, readonly
from laddermill.model.matches import IS_SET_RATING, Batch, Matches, as_batch
from laddermill.rating.disconnects import as_rated
from laddermill.rating.seats import (
    expected_between,
    list_members,
    note_terms,
    pull_newcomers,
    score,
    total_sides,
)
from laddermill.rating.sorting import sort_seats, sort_sides
from laddermill.rating.state import GROUPS, Record, Room, room_for
from laddermill.rating.system import Formulas, Traits

CLOSEST_TO_CERTAIN = 1e-6
# Sums over pairs of sides, in which each match weighs as one. There is a row for each band of the
# favourite's probability, from 0.5 to 1.
BANDS = 10
TALLY = np.dtype(
    [(name, "f8") for name in ("weight", "log_loss", "brier", "decisive", "correct", "predicted", "observed")]
)
# A large field is scored on this many pairs of sides, and two more for each side.
_SAMPLE = 2000
_GOLDEN = (math.sqrt(5) - 1) / 2
# How one match went. All are NaN if it was not rated, and side 0's two figures also if it had more sides.
OUTCOME = np.dtype([(name, "f8") for name in ("log_loss", "expected", "scored")])


@inlined
def _seat(traits: Traits, batch: Batch, events: np.ndarray, match: int, room: Room) -> tuple[int, int]:
    """Fill the seats and the sides as they were before the match, and say how many there are of each."""
    first, seats = batch.offsets[match], room.seats
    count: int = batch.offsets[match + 1] - first
    for index in range(count):
        seat, event = seats[index], events[first + index]
        seat.rating, seat.deviation = event.rating_before + event.adjustment, event.deviation_before
        seat.is_new, seat.place = event.is_new, 0
        note_terms(seat, batch, match, first + index, traits.handicap_points)
    if count <= GROUPS:
        # Sorted before the places are known, so that not even the rounding of a prediction depends on them.
        sort_seats(seats, count, room.keys)
    for index in range(count):
        seats[index].place = events[seats[index].row].place
    if traits.newcomer_pull:
        pull_newcomers(seats, count, traits.newcomer_pull, room.sides)
    number = total_sides(seats, count, 0.0, traits.average_teams, room.sides)
    list_members(seats, count, room.sides, number)
    return count, number


def expectations(system: Formulas, matches: Matches, events: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each seat's score and expected score, as means over its opponents. NaN for a set rating."""
    means, most = np.full((2, len(events)), np.nan), matches.most_players
    arguments = system, system.traits(), as_batch(matches), readonly(events), room_for(most), means
    has_fields = most > GROUPS and hasattr(system, "expect_field")
    _expectations(*arguments, GROUPS if has_fields else most)
    if has_fields:
        _expectations_in_fields(*arguments)
    return means[0], means[1]


@kernel
def _expectations(
    system: Formulas,
    traits: Traits,
    batch: Batch,
    events: np.ndarray,
    room: Room,
    means: np.ndarray,
    most_sides: int,
) -> None:
    seats, sides = room.seats, room.sides
    for match in range(len(batch.time)):
        if batch.flags[match] & IS_SET_RATING or batch.side[batch.offsets[match + 1] - 1] >= most_sides:
            continue
        count, number = _seat(traits, batch, events, match, room)
        for me in seats[:count]:
            scored, expected, opponents = 0.0, 0.0, 0.0
            # Where only the sides matter, one seat stands for each.
            for index in range(number if traits.by_sides else count):
                other = seats[sides[index].position if traits.by_sides else index]
                if other.side != me.side:
                    share = sides[index].size if traits.by_sides else other.share
                    scored += share * score(me, other)
                    expected += share * system.expected(me, other, sides)
                    opponents += share
            means[0, me.row], means[1, me.row] = scored / opponents, expected / opponents


@kernel
def _expectations_in_fields(
    system: Any, traits: Traits, batch: Batch, events: np.ndarray, room: Room, means: np.ndarray
) -> None:
    sides, keys = room.sides, room.keys
    for match in range(len(batch.time)):
        if batch.side[batch.offsets[match + 1] - 1] < GROUPS:
            continue
        count, number = _seat(traits, batch, events, match, room)
        sort_sides(sides, number, keys)
        system.expect_field(room, count, number)
        # From the last place up, each side's `tied` becomes the players that it beat, and half of its equals.
        behind, stop = 0.0, number
        while stop:
            first, equals = stop, 0.0
            while first and keys[first - 1].place == keys[stop - 1].place:
                first, equals = first - 1, equals + sides[keys[first - 1].position].size
            for key in keys[first:stop]:
                sides[key.position].tied = behind + (equals - sides[key.position].size) / 2
            behind, stop = behind + equals, first
        for me in room.seats[:count]:
            own = sides[me.side]
            means[0, me.row], means[1, me.row] = own.tied / (behind - own.size), own.field


def tally(system: Formulas, matches: Matches, events: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Add the rated ones among these watched matches to `totals`, and give each match's `OUTCOME`."""
    matches, events = as_rated(matches, events)
    room, outcomes = room_for(matches.most_players), np.full(3 * len(matches), np.nan).view(OUTCOME)
    _tally(system, system.traits(), as_batch(matches), readonly(events), room, totals, outcomes)
    return outcomes


@kernel
def _tally(
    system: Formulas,
    traits: Traits,
    batch: Batch,
    events: np.ndarray,
    room: Room,
    totals: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    sides, keys = room.sides, room.keys
    for match in range(len(batch.time)):
        if not events[batch.offsets[match]].counts:
            continue
        outcome, (_, number) = outcomes[match], _seat(traits, batch, events, match, room)
        outcome.log_loss = 0.0
        is_sample = number > GROUPS
        pairs = _SAMPLE + 2 * number if is_sample else number * (number - 1) // 2
        if is_sample:
            sort_sides(sides, number, keys)
        side = other = 0
        for pair in range(pairs):
            if is_sample:
                # The sides take turns, and the golden ratio spreads the opponents evenly over the field.
                turn = pair * number // pairs
                side = keys[turn].position
                other = keys[(turn + 1 + int(pair * _GOLDEN % 1 * (number - 1))) % number].position
            else:
                side, other = (side, other + 1) if other + 1 < number else (side + 1, side + 2)
            expected = expected_between(system, traits.by_sides, room, side, other)
            scored = score(sides[side], sides[other])
            outcome.log_loss += _count(totals, expected, scored, 1 / pairs)
            if number == 2:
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
