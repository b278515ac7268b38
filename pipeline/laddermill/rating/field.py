"""A field of many sides in time that follows its size: the performance that a place implies, and each
side's expected score.

Both read from a curve that gives, for a strength, the log odds of beating a side drawn from the field. Each
side's `strength` and `mean_variance` must be filled. The idea of a performance is that of Elo-MMR (Ebtekar
and Liu, WWW 2021).
"""

import math

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.rating.seats import attenuation
from laddermill.rating.sorting import sort_sides
from laddermill.rating.state import CURVES, GROUPS, Room

# With this slope, the logistic curve is close to the normal distribution's.
_LIKE_NORMAL = 1.702
# The log odds between two points of a curve, and across all of it, which keeps a float from overflowing.
_STEP, _WIDEST = 0.4, 600
_CLOSEST = 1e-15


@inlined
def _log_odds(chance: float) -> float:
    return math.log(max(chance, _CLOSEST) / max(1 - chance, _CLOSEST))


@inlined
def _group(room: Room, number: int, by_size: bool) -> tuple[int, float, float]:
    """Sum the sorted sides up in groups. Returns how many there are, and the lowest and highest strength."""
    low, high, groups = math.inf, -math.inf, room.groups
    for side in range(number):
        low, high = min(low, room.sides[side].strength), max(high, room.sides[side].strength)
    for index in range(min(number, GROUPS)):
        groups[index].weight = groups[index].rating = groups[index].variance = 0.0
    per_point, total = (GROUPS - 1) / max(high - low, 1.0), 0.0
    for index in range(number):
        own = room.sides[room.keys[index].position]
        # Written so that a strength which is not a number stays within the groups too.
        band = (own.strength - low) * per_point
        group = groups[index if number <= GROUPS else int(band) if 0 <= band < GROUPS else 0]
        weight = own.size if by_size else 1.0
        group.weight, total = group.weight + weight, total + weight
        group.rating += weight * own.strength
        group.variance += weight * own.mean_variance
    count = 0
    for index in range(min(number, GROUPS)):
        group, kept = groups[index], groups[count]
        if group.weight:
            kept.rating, kept.variance = group.rating / group.weight, group.variance / group.weight
            kept.weight, count = group.weight / total, count + 1
    return count, low, high


@inlined
def _fill(curve: np.ndarray, groups: np.ndarray, start: float, step: float) -> None:
    for point in range(len(curve)):
        curve[point] = 0.0
    for group in groups:
        slope = min(group.slope, _WIDEST / (step * len(curve)))
        # The odds against fall by the same factor from each point to the next.
        against, factor = math.exp(slope * (group.rating - start)), math.exp(-slope * step)
        for point in range(len(curve)):
            curve[point] += group.weight / (1 + against)
            against *= factor
    for point in range(len(curve)):
        curve[point] = _log_odds(curve[point])


@inlined
def find_performances(room: Room, number: int, noise: float) -> None:
    """Put in each side's `field` the performance that would beat as much of the field as its place did."""
    sides, keys = room.sides, room.keys
    sort_sides(sides, number, keys)
    count, low, high = _group(room, number, False)
    flattest, steepest = math.inf, 0.0
    for group in room.groups[:count]:
        group.slope = _LIKE_NORMAL / math.sqrt(group.variance + noise**2)
        flattest, steepest = min(flattest, group.slope), max(steepest, group.slope)
    # This far beyond everyone, a performance beats more of the field than the winner's does.
    reach = math.log(2 * number) / flattest
    wanted = (high - low + 2 * reach) * steepest / _STEP + 2
    curve = room.curves[0, : int(wanted) if 2 <= wanted < CURVES[1] else CURVES[1]]
    start, step = low - reach, (high - low + 2 * reach) / (len(curve) - 1)
    _fill(curve, room.groups[:count], start, step)

    first, point = 0, len(curve) - 2
    while first < number:
        stop = first + 1
        while stop < number and keys[stop].place == keys[first].place:
            stop += 1
        # Tied sides take the mean of their places.
        target = _log_odds(1 - (first + stop) / (2 * number))
        while point and curve[point] > target:
            point -= 1
        between = (target - curve[point]) / max(curve[point + 1] - curve[point], _CLOSEST)
        for index in range(first, stop):
            sides[keys[index].position].field = start + step * (point + min(max(between, 0.0), 1.0))
        first = stop


@inlined
def _read(curve: np.ndarray, at: float) -> float:
    point = int(at) if 0 <= at < len(curve) - 1 else len(curve) - 2
    return float(curve[point] + (at - point) * (curve[point + 1] - curve[point]))


@inlined
def find_expected_scores(room: Room, number: int, slope: float) -> None:
    """Put in each side's `field` its mean expected score against the other sides' players. They are sorted.

    The log odds of one pair are `slope` times the lead, times Glicko's g of both variances. So there is a
    curve for each of a few variances.
    """
    sides, curves = room.sides, room.curves
    count, low, high = _group(room, number, True)
    least, most, total = math.inf, 0.0, 0.0
    for own in sides[:number]:
        least, most, total = min(least, own.mean_variance), max(most, own.mean_variance), total + own.size
    step, variance_step = max(high - low, 1.0) / (CURVES[1] - 1), max(most - least, 1.0) / (CURVES[0] - 1)
    for index in range(CURVES[0]):
        for group in room.groups[:count]:
            group.slope = slope * attenuation(group.variance + least + index * variance_step)
        _fill(curves[index], room.groups[:count], low, step)
    for own in sides[:number]:
        at, level = (own.strength - low) / step, (own.mean_variance - least) / variance_step
        index = int(level) if 0 <= level < CURVES[0] - 1 else CURVES[0] - 2
        below, above = _read(curves[index], at), _read(curves[index + 1], at)
        beaten = total / (1 + math.exp(-below - (level - index) * (above - below)))
        # The curve counts the side itself, as a draw.
        own.field = min(max((beaten - own.size / 2) / (total - own.size), 0.0), 1.0)
