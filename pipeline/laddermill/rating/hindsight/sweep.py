"""One pass of expectation propagation over matches, forward or back in time.

A player's seats form a chain, with drift between those of different days. A pass carries what each player's
past (or future) tells, leaves it at each seat for the opposite pass, and renews what the match itself tells.
So all but the players' own records are read in order.

Strengths are counted from `initial`, in units of NOISE. Evidence is a `precision`, and a `shift`, which is
that times a mean.
"""

import math
from typing import NamedTuple

import numpy as np

from laddermill.base.compiling import inlined, kernel, prefetch
from laddermill.model.calendar import NEVER
from laddermill.model.matches import HOME, Batch
from laddermill.rating.chain import evidence_on, evidence_on_gap, gap_between, margin_slope, settle_chain
from laddermill.rating.state import Record

# The deviation of the difference of two performances. This one puts strengths on Elo's scale.
NOISE = 296.0
FORWARD, BACK = 0, 1
_LOOKAHEAD = 16

# A player has two: what their past tells as of `day`, and what their future does.
CARRIED = np.dtype([("precision", "f8"), ("shift", "f8"), ("day", "i8")])
# A seat: what its match tells, what the last pass brought to it, and the estimate from everything.
LINK = np.dtype(
    [
        (name, "f8")
        for name in ("precision", "shift", "brought_precision", "brought_shift", "mean", "variance")
    ]
)
# A pool's draw margin, and the sums of `margin_slope` over its draws and its wins.
DRAWS = np.dtype([("margin", "f8"), ("draws", "f8"), ("wins", "f8")])


class Graph(NamedTuple):
    batch: Batch
    day: np.ndarray
    pool: np.ndarray
    # Side 0's lead in performance where the score tells it, or else NaN. Empty if scores are not used.
    observed: np.ndarray
    drift: float
    advantage: float
    carried: np.ndarray
    links: np.ndarray
    draws: np.ndarray
    sides: np.ndarray


@kernel
def sweep(graph: Graph, start: int, stop: int, way: int, renews: bool, fits_margin: bool) -> None:
    offsets = graph.batch.offsets
    for step in range(stop - start):
        match = stop - 1 - step if way == BACK else start + step
        first, count = offsets[match], offsets[match + 1] - offsets[match]
        if count == 2:
            # The same call with a constant count, for the compiler to unroll.
            _visit(graph, match, first, 2, way, renews, fits_margin)
        else:
            _visit(graph, match, first, count, way, renews, fits_margin)


@inlined
def _visit(
    graph: Graph, match: int, first: int, count: int, way: int, renews: bool, fits_margin: bool
) -> None:
    batch, day = graph.batch, graph.day[match]
    weight = batch.weight[match] if len(batch.weight) else 1.0
    # A weight above 1 is so many copies of the match. One is renewed, and the others stay.
    staying = 1.0 if not renews else 1 - 1 / weight if weight > 1 else 0.0
    for seat in range(count):
        row = first + seat
        soon = max(row - _LOOKAHEAD, 0) if way == BACK else min(row + _LOOKAHEAD, len(graph.links) - 1)
        prefetch(graph.carried, 2 * batch.player[soon])
        prefetch(graph.carried, 2 * batch.player[soon] + 1)
        link, player = graph.links[row], batch.player[row]
        own, other = graph.carried[2 * player + way], graph.carried[2 * player + 1 - way]
        if own.day != NEVER:
            kept = 1 / (1 + own.precision * graph.drift * abs(day - own.day))
            own.precision, own.shift = own.precision * kept, own.shift * kept
        other.precision, other.shift, other.day = link.brought_precision, link.brought_shift, day
        link.brought_precision, link.brought_shift, own.day = own.precision, own.shift, day
        link.precision, link.shift = link.precision * staying, link.shift * staying
        link.variance = 1 / (own.precision + other.precision + link.precision)
        link.mean = (own.shift + other.shift + link.shift) * link.variance
    if renews:
        _renew(graph, match, first, count, min(weight, 1.0), weight * fits_margin)
    for seat in range(count):
        own, link = graph.carried[2 * batch.player[first + seat] + way], graph.links[first + seat]
        own.precision, own.shift = own.precision + link.precision, own.shift + link.shift


@inlined
def _renew(graph: Graph, match: int, first: int, count: int, share: float, fitting_weight: float) -> None:
    """Add what the match tells to its links, whose `mean` and `variance` are those from all else."""
    batch, sides, draws = graph.batch, graph.sides, graph.draws[graph.pool[match]]
    number = 2 if count == 2 else batch.side[first + count - 1] + 1
    for side in range(number):
        sides[side].rating = sides[side].deviation = sides[side].size = 0.0
    for seat in range(count):
        own, link = sides[seat if count == 2 else batch.side[first + seat]], graph.links[first + seat]
        own.rating, own.deviation = own.rating + link.mean, own.deviation + link.variance
        own.size, own.place = own.size + 1, batch.place[first + seat]
    for side in range(number):
        own = sides[side]
        own.scale = 1.0 if count == 2 else 1 / own.size
        own.rating, own.deviation = own.rating * own.scale, own.deviation * own.scale**2 + 0.5
        own.squared_margin = draws.margin**2 / 2
    sides[0].rating += graph.advantage if batch.flags[match] & HOME else 0.0

    if number == 2:
        _judge_two(sides, draws, graph.observed[match] if len(graph.observed) else math.nan, fitting_weight)
    else:
        _judge_many(sides, number, draws, fitting_weight)
    for seat in range(count):
        own, link = sides[batch.side[first + seat]], graph.links[first + seat]
        # The side's evidence is now the slope and the curvature of the log likelihood in its mean.
        curvature, slope = own.on_gap[0] * own.scale**2, own.on_gap[1] * own.scale
        gain = share / (1 - curvature * link.variance)
        link.precision += curvature * gain
        link.shift += (slope + curvature * link.mean) * gain


@inlined
def _judge_two(sides: np.ndarray, draws: Record, observed: float, fitting_weight: float) -> None:
    one, other = sides[0], sides[1]
    lead, variance = one.rating - other.rating, one.deviation + other.deviation
    sign, is_draw = -1.0 if one.place > other.place else 1.0, one.place == other.place
    if math.isnan(observed):
        precision, shift = evidence_on_gap(sign * lead, variance, draws.margin, is_draw)
        damping = 1 / (1 + precision * variance)
        curvature, slope = precision * damping, (sign * shift - precision * lead) * damping
    else:
        curvature, slope = 1 / variance, (observed - lead) / variance
    one.on_gap[0], one.on_gap[1], other.on_gap[0], other.on_gap[1] = curvature, slope, curvature, -slope
    _count_for_margin(draws, sign * lead, variance, is_draw, fitting_weight)


@inlined
def _judge_many(sides: np.ndarray, number: int, draws: Record, fitting_weight: float) -> None:
    chain = sides[number : 2 * number]
    settle_chain(sides, chain)
    for link in range(number - 1):
        mean, variance = gap_between(chain[link], chain[link + 1])
        _count_for_margin(draws, mean, variance, chain[link].place == chain[link + 1].place, fitting_weight)
    for side in range(number):
        own = sides[side]
        precision, shift = evidence_on(chain[own.position])
        damping = 1 / (1 + precision * own.deviation)
        own.on_gap[0], own.on_gap[1] = precision * damping, (shift - precision * own.rating) * damping


@inlined
def _count_for_margin(draws: Record, mean: float, variance: float, is_draw: bool, weight: float) -> None:
    if weight:
        slope = weight * margin_slope(mean, variance, draws.margin, is_draw)
        draws.draws += slope if is_draw else 0.0
        draws.wins += 0.0 if is_draw else slope


@kernel
def note_peaks(
    player: np.ndarray,
    links: np.ndarray,
    start: int,
    stop: int,
    games_to_go: np.ndarray,
    best: np.ndarray,
) -> None:
    """Keep in `best` the seat at which each player was strongest, once they had played enough."""
    for row in range(start, stop):
        own = player[row]
        games_to_go[own] -= 1
        if games_to_go[own] <= 0 and (best[own] < 0 or links[row].mean > links[best[own]].mean):
            best[own] = row
