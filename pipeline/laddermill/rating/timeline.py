"""TrueSkill Through Time (Dangauthier and others, 2007): every player's strength on every day.

It is solved by passes of expectation propagation over the matches, forward and back in time.

A player's seats form a chain, with drift between those of different days. A pass carries what each player's
past (or future) tells, leaves it at each seat for the opposite pass, and renews what the match itself tells.
So all but the players' own records are read in order.

Strengths are counted from `initial`, in units of NOISE. Evidence is a `precision`, and a `shift`, which is
that times a mean.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.base.compiling import inlined, kernel, prefetch, readonly
from laddermill.model.calendar import NEVER
from laddermill.model.matches import HOME, Batch, Matches, as_batch
from laddermill.model.settings import Hindsight
from laddermill.rating.chain import cdf, evidence_on, evidence_on_gap, gap_between, margin_slope, settle_chain
from laddermill.rating.state import Record, room_for
from laddermill.rating.system import Traits

# The deviation of the difference of two performances. This one puts strengths on Elo's scale.
NOISE = 296.0
FORWARD, BACK = 0, 1
_LOOKAHEAD = 16

# Each player has two of these records: the evidence from their past as of `day`, and from their future.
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
        _evidence_of_two(
            sides, draws, graph.observed[match] if len(graph.observed) else math.nan, fitting_weight
        )
    else:
        _evidence_of_many(sides, number, draws, fitting_weight)
    for seat in range(count):
        own, link = sides[batch.side[first + seat]], graph.links[first + seat]
        # The side's evidence is now the slope and the curvature of the log likelihood in its mean.
        curvature, slope = own.on_gap[0] * own.scale**2, own.on_gap[1] * own.scale
        gain = share / (1 - curvature * link.variance)
        link.precision += curvature * gain
        link.shift += (slope + curvature * link.mean) * gain


@inlined
def _evidence_of_two(sides: np.ndarray, draws: Record, observed: float, fitting_weight: float) -> None:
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
def _evidence_of_many(sides: np.ndarray, number: int, draws: Record, fitting_weight: float) -> None:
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


class _Acceleration:
    """Anderson acceleration: blends the last few results so that the steps to them would cancel."""

    def __init__(self, size: int, memory: int) -> None:
        # Differences from one iteration to the next. They need few digits, and are most of the memory.
        self._results, self._steps = np.zeros((2, memory, size), np.float32)
        self._products = np.zeros((memory, memory))
        self._last_step, self._last_correction = np.zeros((2, size), np.float32)
        self._count = -1

    def correction(self, step: np.ndarray) -> np.ndarray:
        """What to add to a result that lies `step` away from where its iteration began."""
        step, memory = step.astype(np.float32), len(self._steps)
        if self._count >= 0:
            slot, used = self._count % memory, min(self._count + 1, memory)
            np.add(self._last_correction, step, out=self._results[slot])
            np.subtract(step, self._last_step, out=self._steps[slot])
            self._products[slot, :used] = self._products[:used, slot] = self._steps[:used] @ self._steps[slot]
            # Late differences are far smaller than early ones, so each is scaled to a length of 1.
            lengths = np.sqrt(self._products.diagonal()[:used]) + 1e-30
            cosines = self._products[:used, :used] / np.outer(lengths, lengths)
            shares = np.linalg.lstsq(cosines, self._steps[:used] @ step / lengths, rcond=1e-6)[0] / lengths
            self._last_correction = -shares.astype(np.float32) @ self._results[:used]
        self._count, self._last_step = self._count + 1, step
        return self._last_correction


# With nothing but draws, the likeliest margin has no end.
_WIDEST_MARGIN = 3.0
# The solver has converged when no rating has moved by so many points for some rounds on end.
SETTLED_POINTS, _SETTLED_ROUNDS = 0.01, 3
# A log of fewer seats can afford more rounds, and an acceleration that remembers more of them.
_SMALL_LOG = 300_000
# Before each day's predictions, at least so many days are revised, and now and then twice or four times that.
_DAYS_REVISED = 8


class Timeline:
    """Solves the model. Between calls, the last pass was forward, over all the matches taken so far."""

    def __init__(
        self,
        matches: Matches,
        day: np.ndarray,
        pool_of_player: np.ndarray,
        settings: Hindsight,
        knows_later: bool = True,
    ) -> None:
        self.matches, self.settings = matches, settings
        pool = pool_of_player[matches.player[matches.offsets[:-1]]].astype(np.int32)
        carried, draws = np.zeros(2 * len(pool_of_player), CARRIED), np.zeros(pool_of_player.max() + 1, DRAWS)
        carried["precision"][FORWARD::2], carried["day"] = (NOISE / settings.deviation) ** 2, NEVER
        draws["margin"] = (settings.draw_margin or 0) / NOISE
        # Among duels with no draw, the margin is known to be 0.
        may_tie = matches.most_players > 2 or bool((matches.place[::2] == matches.place[1::2]).any())
        self._must_fit_margin = settings.draw_margin is None and may_tie
        self.graph = Graph(
            as_batch(matches),
            readonly(day),
            pool,
            _observed(matches, pool, settings, knows_later) if settings.scores else np.zeros(0),
            settings.variance_per_day / NOISE**2,
            settings.advantage / NOISE,
            carried,
            np.zeros(len(matches.player), LINK),
            draws,
            room_for(matches.most_players).sides,
        )

    def carry(self, way: int, start: int = 0, stop: int | None = None) -> None:
        """Make a pass that renews no match's evidence, and so makes each link's estimate exact."""
        sweep(self.graph, start, len(self.matches) if stop is None else stop, way, False, False)

    def renew(self, way: int, start: int, stop: int, fits_margin: bool = False) -> None:
        fits_margin = fits_margin and self._must_fit_margin
        sweep(self.graph, start, stop, way, True, fits_margin)
        if fits_margin:
            draws = self.graph.draws
            draws["margin"] = np.minimum(draws["draws"] / np.maximum(draws["wins"], 1e-9), _WIDEST_MARGIN)

    def solve(self) -> Iterator[float]:
        """Revise everything, round after round. Yields how far ratings moved in the last few, at most.

        The level of a whole era is held only by who came and went, and would take thousands of plain rounds.
        """
        links, draws, count = self.graph.links, self.graph.draws, len(self.matches)
        rounds, memory = (3000, 20) if len(links) < _SMALL_LOG else (300, 5)
        acceleration, moves = _Acceleration(len(links), memory), []
        self.renew(FORWARD, 0, count, fits_margin=True)
        for _ in range(rounds):
            shifts, means = links["shift"].copy(), links["mean"].astype(np.float32)
            self.renew(BACK, 0, count)
            draws["draws"] = draws["wins"] = 0
            self.renew(FORWARD, 0, count, fits_margin=True)
            links["shift"] += acceleration.correction(np.subtract(links["shift"], shifts, out=shifts))
            self.carry(BACK)
            self.carry(FORWARD)
            moves.append(NOISE * float(np.abs(np.subtract(links["mean"], means, out=means), out=means).max()))
            yield (moved := max(moves[-_SETTLED_ROUNDS:]))
            if moved < SETTLED_POINTS:
                return

    def day_by_day(self) -> Iterator[tuple[int, int]]:
        """Yields the matches of each day, as a start and a stop, when only earlier days have been taken."""
        bounds = [*np.flatnonzero(run_starts(self.graph.day)).tolist(), len(self.matches)]
        for number, (start, stop) in enumerate(itertools.pairwise(bounds), 1):
            yield start, stop
            self.renew(FORWARD, start, stop, fits_margin=True)
            # Every second day reaches twice as far back, every fourth four times, and so on.
            reach = bounds[max(number - _DAYS_REVISED * (number & -number), 0)]
            self.renew(BACK, reach, stop)
            self.renew(FORWARD, reach, stop)

    def estimates(self, players: np.ndarray, day: int) -> tuple[np.ndarray, np.ndarray]:
        """Ratings and variances on a day that lies between the matches just passed forward and the next."""
        past, future = self.graph.carried[2 * players + FORWARD], self.graph.carried[2 * players + BACK]
        drift = self.graph.drift * (day - np.where(past["day"] == NEVER, day, past["day"]))
        # Both are as of the player's last match. The past is further from this day, and the future nearer.
        kept, regained = 1 / (1 + past["precision"] * drift), 1 / (1 - future["precision"] * drift)
        variance = 1 / (past["precision"] * kept + future["precision"] * regained)
        mean = (past["shift"] * kept + future["shift"] * regained) * variance
        return self.settings.initial + NOISE * mean, NOISE**2 * variance


def _observed(matches: Matches, pool: np.ndarray, settings: Hindsight, knows_later: bool) -> np.ndarray:
    """Score differences as leads in performance, scaled to `spread` by each pool's root mean square."""
    if matches.score is None:
        return np.zeros(0)
    first, last = matches.offsets[:-1], matches.offsets[1:] - 1
    margin = np.where(matches.side[last] == 1, matches.score[first] - matches.score[last], np.nan)
    size = np.sign(margin) * np.minimum(np.abs(margin), 1e30) ** settings.power
    square = np.empty(len(size))
    order = np.argsort(pool, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(pool[order])) + 1):
        so_far = np.nancumsum(size[rows] ** 2) / np.maximum(np.cumsum(~np.isnan(size[rows])), 1)
        square[rows] = so_far[-1] if knows_later else so_far
    bonus = settings.win_bonus * np.sign(matches.place[last] - matches.place[first])
    return np.asarray((settings.spread * size / np.sqrt(np.maximum(square, 1e-300)) + bonus) / NOISE)


class Predictor(NamedTuple):
    """The part of a system that scoring needs."""

    advantage: float

    def traits(self) -> Traits:
        return Traits(0.0)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        own, rival = sides[me.side], sides[other.side]
        lead = own.rating / own.size - rival.rating / rival.size + self.advantage * (me.home - other.home)
        return cdf(lead / math.sqrt(NOISE**2 + own.deviation / own.size**2 + rival.deviation / rival.size**2))
