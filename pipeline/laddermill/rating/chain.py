"""What the places of a match imply for its sides' performances, in the TrueSkill models.

The sides stand in a chain, by place. Each link says that the gap between two neighbours was a win or a draw,
and evidence is passed along the chain until it converges. A side's `rating` and `deviation` are the mean and
the variance of its performance.
"""

import math

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.rating.state import Record

_ROOT_2 = math.sqrt(2)
# Below this the cumulative distribution is about to underflow, and a series takes over.
_FAR_TAIL = -30.0
_NARROWEST_MARGIN = 1e-3


@inlined
def cdf(x: float) -> float:
    return 0.5 * math.erfc(x * (-1 / _ROOT_2))


@inlined
def pdf(x: float) -> float:
    return math.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


@inlined
def half_width(probability: float) -> float:
    """How far on both sides of zero the interval of this probability reaches, by Newton's method."""
    x, step = 0.0, 1.0
    while step > 1e-8:
        step = (probability - math.erf(x / _ROOT_2)) / (2 * pdf(x))
        x += step
    return x


@inlined
def truncation(lead: float, margin: float, is_draw: bool) -> tuple[float, float, float]:
    """What it tells that a gap of mean `lead` and variance 1 was above `margin` or, in a draw, within it.

    Returns `v` and `w` of Herbrich, Minka and Graepel, and how a wider margin changes the log likelihood:
    the fall for a win, and the rise times the margin for a draw.
    """
    margin = max(margin, _NARROWEST_MARGIN) if is_draw else margin
    x = margin - abs(lead) if is_draw else lead - margin
    if x < _FAR_TAIL:
        v, w = -x - 1 / x + 2 / x**3, 1 - 1 / x**2
        widening = margin * v / math.tanh(margin * v) if is_draw else v
    elif is_draw:
        far = x - 2 * margin
        chance, at_near, at_far = cdf(x) - cdf(far), pdf(x), pdf(far)
        v = (at_near - at_far) / chance
        w = v * v + (x * at_near - far * at_far) / chance
        widening = margin * (at_near + at_far) / chance
    else:
        v = widening = pdf(x) / cdf(x)
        w = v * (v + x)
    return -v if is_draw and lead > 0 else v, w, widening


@inlined
def _evidence_on_gap(mean: float, variance: float, margin: float, is_draw: bool) -> tuple[float, float]:
    """The normal factor with the same effect as `truncation`: its precision, and that times its mean."""
    per_deviation = 1 / math.sqrt(variance)
    v, w, _ = truncation(mean * per_deviation, margin * per_deviation, is_draw)
    gain = per_deviation / max(1 - w, 1e-12)
    precision = w * gain * per_deviation
    return precision, precision * mean + v * gain


# The `trueskill` package stops by the same two rules, so that it and we stop at the same point.
_MOST_PASSES, _SETTLED = 10, 1e-4


@inlined
def _belief(side: Record, evidence: np.ndarray) -> tuple[float, float]:
    """The mean and variance of a side's performance, given the evidence from one neighbour."""
    variance = 1 / (1 / side.deviation + evidence[0])
    return variance * (side.rating / side.deviation + evidence[1]), variance


@inlined
def gap_between(upper: Record, lower: Record) -> tuple[float, float]:
    """The mean and variance of the gap between two neighbours, from all evidence but their own link."""
    above, above_variance = _belief(upper, upper.from_above)
    below, below_variance = _belief(lower, lower.from_below)
    return above - below, above_variance + below_variance


@inlined
def _update_gap(upper: Record, lower: Record) -> float:
    """Renew the evidence on the gap between two neighbours, and say how much it moved."""
    mean, variance = gap_between(upper, lower)
    margin = math.sqrt(upper.squared_margin + lower.squared_margin)
    precision, shift = _evidence_on_gap(mean, variance, margin, upper.place == lower.place)
    moved = max(math.sqrt(abs(precision - upper.on_gap[0])), abs(shift - upper.on_gap[1]))
    upper.on_gap[0], upper.on_gap[1] = precision, shift
    return float(moved)


@inlined
def _pass_on(gap: np.ndarray, sign: int, belief: tuple[float, float], into: np.ndarray) -> None:
    """Pass a gap's evidence, with the belief about one end, to its other end: above (1) or below (-1)."""
    damping = 1 / (1 + gap[0] * belief[1])
    into[0], into[1] = gap[0] * damping, (gap[0] * belief[0] + sign * gap[1]) * damping


@inlined
def _rank(sides: np.ndarray, room: np.ndarray) -> None:
    """Set each side's `position` by its place. Tied sides stay in the log's order, as in the package.

    A merge sort of the sides' indexes, which go back and forth between two fields of `room`.
    """
    number, width = len(room), 1
    for index in range(number):
        room[index].position = index
    while width < number:
        for at in range(number):
            room[at].side = room[at].position
        for start in range(0, number, 2 * width):
            middle, stop = min(start + width, number), min(start + 2 * width, number)
            left, right = start, middle
            for at in range(start, stop):
                is_left = right == stop or (
                    left < middle and sides[room[left].side].place <= sides[room[right].side].place
                )
                room[at].position = room[left if is_left else right].side
                left, right = left + is_left, right + (not is_left)
        width *= 2
    for at in range(number):
        sides[room[at].position].position = at


@inlined
def settle_chain(sides: np.ndarray, chain: np.ndarray) -> None:
    """Fill `chain` with copies of the sides in order of place, and their evidence. `position` says where."""
    number, last = len(chain), len(chain) - 1
    _rank(sides, chain)
    for index in range(number):
        own = sides[index]
        for part in range(2):
            own.from_above[part] = own.from_below[part] = own.on_gap[part] = 0.0
        chain[own.position] = own
    for _ in range(_MOST_PASSES):
        moved = 0.0
        # Down the chain, and back up.
        for step in range(max(2 * last - 2, 1)):
            goes_down = step < last - 1
            link = step if goes_down else max(2 * last - 2 - step, 0)
            upper, lower = chain[link], chain[link + 1]
            moved = max(moved, _update_gap(upper, lower))
            if goes_down:
                _pass_on(upper.on_gap, -1, _belief(upper, upper.from_above), lower.from_above)
            else:
                _pass_on(upper.on_gap, 1, _belief(lower, lower.from_below), upper.from_below)
        if last == 1 or moved <= _SETTLED:
            break
    _pass_on(chain[0].on_gap, 1, _belief(chain[1], chain[1].from_below), chain[0].from_below)
    upper = chain[last - 1]
    _pass_on(upper.on_gap, -1, _belief(upper, upper.from_above), chain[last].from_above)


@inlined
def evidence_on(side: Record) -> tuple[float, float]:
    """The evidence on a side from both its neighbours: a precision, and that times a mean."""
    return side.from_above[0] + side.from_below[0], side.from_above[1] + side.from_below[1]
