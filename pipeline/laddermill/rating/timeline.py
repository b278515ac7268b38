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
from laddermill.rating.acceleration import Acceleration
from laddermill.rating.chain import cdf, evidence_on, gap_between, settle_chain, truncation
from laddermill.rating.state import Record, room_for
from laddermill.rating.system import Traits

# The deviation of the difference of two performances. This one puts strengths on Elo's scale.
NOISE = 296.0
FORWARD, BACK = 0, 1
_LOOKAHEAD = 16

# Each player has two of these records: the evidence from their past as of `day`, and from their future.
CARRIED = np.dtype([("precision", "f8"), ("shift", "f8"), ("day", "i8")])
# A seat: what its match tells, and what the last pass brought to it.
LINK = np.dtype([(name, "f8") for name in ("precision", "shift", "brought_precision", "brought_shift")])
# A pool's draw margin, and how a wider one would raise the log likelihood of its draws (times the margin)
# and lower that of its wins. The likeliest margin is the first sum over the second.
# A renewal takes `level` off all that the pass before it brought.
DRAWS = np.dtype([("margin", "f8"), ("draws", "f8"), ("wins", "f8"), ("level", "f8")])


class Graph(NamedTuple):
    batch: Batch
    day: np.ndarray
    pool_of_player: np.ndarray
    # Side 0's lead in performance where the score tells it, or else NaN. Empty if scores are not used.
    observed: np.ndarray
    drift: float
    advantage: float
    carried: np.ndarray
    links: np.ndarray
    # For each seat, its mean in the last forward renewal, and how far renewals have moved its link's shift.
    means: np.ndarray
    steps: np.ndarray
    draws: np.ndarray
    seats: np.ndarray
    sides: np.ndarray


@kernel
def sweep(graph: Graph, start: int, stop: int, way: int, renews: bool, fits_margin: bool) -> float:
    """Make one pass. A forward renewal says how far any mean has moved since the last one."""
    offsets, moved = graph.batch.offsets, 0.0
    for step in range(stop - start):
        match = stop - 1 - step if way == BACK else start + step
        first, count = offsets[match], offsets[match + 1] - offsets[match]
        if count == 2:
            # The same call with a constant count, for the compiler to unroll.
            move = _visit(graph, match, first, 2, way, renews, fits_margin)
        else:
            move = _visit(graph, match, first, count, way, renews, fits_margin)
        moved = np.maximum(moved, move)
    return moved


@inlined
def _visit(
    graph: Graph, match: int, first: int, count: int, way: int, renews: bool, fits_margin: bool
) -> float:
    batch, day, moved = graph.batch, graph.day[match], 0.0
    level = graph.draws[graph.pool_of_player[batch.player[first]]].level if renews else 0.0
    for seat in range(count):
        row = first + seat
        soon = max(row - _LOOKAHEAD, 0) if way == BACK else min(row + _LOOKAHEAD, len(graph.links) - 1)
        prefetch(graph.carried, 2 * batch.player[soon])
        prefetch(graph.carried, 2 * batch.player[soon] + 1)
        link, player = graph.links[row], batch.player[row]
        own, other = graph.carried[2 * player + way], graph.carried[2 * player + 1 - way]
        kept = 1.0 if own.day == NEVER else 1 / (1 + own.precision * graph.drift * abs(day - own.day))
        precision, shift, me = own.precision * kept, own.shift * kept, graph.seats[seat]
        other.precision, other.day = link.brought_precision, day
        other.shift = link.brought_shift - level * link.brought_precision
        me.rating, me.deviation = shift + other.shift, precision + other.precision
        own.precision, own.shift, own.day = precision, shift, day
        link.brought_precision, link.brought_shift = precision, shift
    if renews:
        _renew(graph, match, first, count, fits_margin)
    for seat in range(count):
        row = first + seat
        own, link = graph.carried[2 * batch.player[row] + way], graph.links[row]
        own.precision, own.shift = own.precision + link.precision, own.shift + link.shift
        if renews and way == FORWARD:
            other = graph.carried[2 * batch.player[row] + BACK]
            mean = (own.shift + other.shift) / (own.precision + other.precision)
            moved, graph.means[row] = np.maximum(moved, abs(mean - graph.means[row])), mean
    return moved


@inlined
def _renew(graph: Graph, match: int, first: int, count: int, fits_margin: bool) -> None:
    """Replace what the match tells in its links. `seats` come with the shift and precision from all else."""
    batch, sides, draws = (
        graph.batch,
        graph.sides,
        graph.draws[graph.pool_of_player[graph.batch.player[first]]],
    )
    weight = batch.weight[match] if len(batch.weight) else 1.0
    # A weight above 1 is so many copies of the match. One is renewed, and the others stay.
    staying, fitting_weight = 1 - 1 / weight if weight > 1 else 0.0, weight * fits_margin
    number = 2 if count == 2 else batch.side[first + count - 1] + 1
    for side in range(number):
        sides[side].rating = sides[side].deviation = sides[side].size = 0.0
    for seat in range(count):
        me, link = graph.seats[seat], graph.links[first + seat]
        # From here on, these are a mean and a variance.
        me.deviation = 1 / (me.deviation + link.precision * staying)
        me.rating = (me.rating + link.shift * staying) * me.deviation
        own = sides[seat if count == 2 else batch.side[first + seat]]
        own.rating, own.deviation = own.rating + me.rating, own.deviation + me.deviation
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
        me, link = graph.seats[seat], graph.links[first + seat]
        own = sides[seat if count == 2 else batch.side[first + seat]]
        # The side's evidence is now the slope and the curvature of the log likelihood in its mean.
        curvature, slope = own.on_gap[0] * own.scale**2, own.on_gap[1] * own.scale
        gain = min(weight, 1.0) / (1 - curvature * me.deviation)
        shift = link.shift * staying + (slope + curvature * me.rating) * gain
        graph.steps[first + seat] += shift - link.shift
        link.precision, link.shift = link.precision * staying + curvature * gain, shift


@inlined
def _evidence_of_two(sides: np.ndarray, draws: Record, observed: float, fitting_weight: float) -> None:
    one, other = sides[0], sides[1]
    lead, variance = one.rating - other.rating, one.deviation + other.deviation
    sign, is_draw = -1.0 if one.place > other.place else 1.0, one.place == other.place
    curvature = slope = 0.0
    if math.isnan(observed) or fitting_weight:
        curvature, slope = _weigh_gap(draws, sign * lead, variance, is_draw, fitting_weight)
        slope *= sign
    if not math.isnan(observed):
        curvature, slope = 1 / variance, (observed - lead) / variance
    one.on_gap[0], one.on_gap[1], other.on_gap[0], other.on_gap[1] = curvature, slope, curvature, -slope


@inlined
def _evidence_of_many(sides: np.ndarray, number: int, draws: Record, fitting_weight: float) -> None:
    chain = sides[number : 2 * number]
    settle_chain(sides, chain)
    for link in range(number - 1):
        if fitting_weight:
            mean, variance = gap_between(chain[link], chain[link + 1])
            _weigh_gap(draws, mean, variance, chain[link].place == chain[link + 1].place, fitting_weight)
    for side in range(number):
        own = sides[side]
        precision, shift = evidence_on(chain[own.position])
        damping = 1 / (1 + precision * own.deviation)
        own.on_gap[0], own.on_gap[1] = precision * damping, (shift - precision * own.rating) * damping


@inlined
def _weigh_gap(
    draws: Record, mean: float, variance: float, is_draw: bool, weight: float
) -> tuple[float, float]:
    """The curvature and the slope of a gap's log likelihood. It counts for the margin with this weight."""
    per_deviation = 1 / math.sqrt(variance)
    v, w, widening = truncation(mean * per_deviation, draws.margin * per_deviation, is_draw)
    if is_draw:
        draws.draws += weight * widening
    else:
        draws.wins += weight * widening * per_deviation
    return w * per_deviation**2, v * per_deviation


@kernel
def note_peaks(
    player: np.ndarray,
    means: np.ndarray,
    start: int,
    stop: int,
    games_to_go: np.ndarray,
    best: np.ndarray,
) -> None:
    """Keep in `best` the seat at which each player was strongest, once they had played enough."""
    for row in range(start, stop):
        own = player[row]
        games_to_go[own] -= 1
        if games_to_go[own] <= 0 and (best[own] < 0 or means[row] > means[best[own]]):
            best[own] = row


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
        seats, room = len(matches.player), room_for(matches.most_players)
        self._folds = math.ceil(seats / _SMALL_LOG)
        carried, draws = np.zeros(2 * len(pool_of_player), CARRIED), np.zeros(pool_of_player.max() + 1, DRAWS)
        draws["margin"] = (settings.draw_margin or 0) / NOISE
        # Among duels with no draw, the margin is known to be 0.
        may_tie = matches.most_players > 2 or bool((matches.place[::2] == matches.place[1::2]).any())
        self._must_fit_margin = settings.draw_margin is None and may_tie
        self.graph = Graph(
            as_batch(matches),
            readonly(day.astype(np.int32)),
            pool_of_player.astype(np.int32),
            _observed(matches, pool_of_player, settings, knows_later) if settings.scores else np.zeros(0),
            settings.variance_per_day / NOISE**2,
            settings.advantage / NOISE,
            carried,
            np.zeros(seats, LINK),
            np.zeros(seats, np.float32),
            np.zeros(seats + -seats % self._folds, np.float32),
            draws,
            room.seats,
            room.sides,
        )
        self._rewind()

    def _rewind(self) -> None:
        """Take every player back to before their first match."""
        self.graph.carried[:] = 0.0, 0.0, NEVER
        self.graph.carried["precision"][FORWARD::2] = (NOISE / self.settings.deviation) ** 2

    def carry(self, way: int, start: int = 0, stop: int | None = None) -> None:
        """Make a pass that renews no match's evidence, and so makes what it brings to each link exact."""
        sweep(self.graph, start, len(self.matches) if stop is None else stop, way, False, False)

    def renew(self, way: int, start: int, stop: int, fits_margin: bool = False) -> float:
        fits_margin = fits_margin and self._must_fit_margin
        moved = sweep(self.graph, start, stop, way, True, fits_margin)
        if fits_margin:
            draws = self.graph.draws
            fitted = np.minimum(draws["draws"] / np.maximum(draws["wins"], 1e-9), _WIDEST_MARGIN)
            # Where most matches are drawn, a full step overshoots, and the margin swings between two values.
            step = (fitted - draws["margin"]) / np.where(draws["margin"] > 0, 2, 1)
            draws["margin"] += step
            moved = max(moved, float(np.abs(step).max()))
        return NOISE * moved

    def solve(self) -> Iterator[float]:
        """Revise everything, round after round. Yields how far ratings moved in the last few, at most.

        The level of a whole era is held only by who came and went, and would take thousands of plain rounds.
        """
        links, steps, draws, count = self.graph.links, self.graph.steps, self.graph.draws, len(self.matches)
        rounds, memory = (3000, 20) if len(links) < _SMALL_LOG else (300, 5)
        acceleration, moves = Acceleration(self._folds, len(steps) // self._folds, memory), []
        # The pulls on a match's players cancel only roughly in a field, or with a weight below 1.
        pulls_cancel = self.matches.side.max() == 1 and self.graph.batch.weight.min(initial=1) == 1
        self.renew(FORWARD, 0, count, fits_margin=True)
        for _ in range(rounds):
            steps[:] = draws["draws"] = draws["wins"] = 0
            self.renew(BACK, 0, count, fits_margin=True)
            draws["draws"] = draws["wins"] = 0
            draws["level"] = self._levels() if pulls_cancel else 0
            moves.append(self.renew(FORWARD, 0, count, fits_margin=True))
            draws["level"] = 0
            yield (moved := max(moves[-_SETTLED_ROUNDS:]))
            if moved < SETTLED_POINTS:
                return
            acceleration.correct(steps)
            links["shift"] += steps[: len(links)]
            # The next pass needs what the corrected past tells, and starts where there is no future.
            self._rewind()
            self.carry(FORWARD)
            self.graph.carried[BACK::2] = 0.0, 0.0, NEVER

    def _levels(self) -> np.ndarray:
        """After a pass back, how much too high each pool stands as a whole.

        Where the pulls on each match's players cancel, a pool's players begin at `initial` on average.
        """
        past, future = self.graph.carried[FORWARD::2], self.graph.carried[BACK::2]
        pool, precision = self.graph.pool_of_player, past["precision"] + future["precision"]
        known = np.bincount(pool, future["precision"] / precision)
        return np.bincount(pool, future["shift"] / precision) / np.maximum(known, 1)

    def at_seats(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the precision at every seat, from all matches."""
        links = self.graph.links
        self.carry(BACK)
        shift, precision = (
            links["shift"] + links["brought_shift"],
            links["precision"] + links["brought_precision"],
        )
        self.carry(FORWARD)
        shift += links["brought_shift"]
        precision += links["brought_precision"]
        return np.divide(shift, precision, out=shift), precision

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


def _observed(
    matches: Matches, pool_of_player: np.ndarray, settings: Hindsight, knows_later: bool
) -> np.ndarray:
    """Score differences as leads in performance, scaled to `spread` by each pool's root mean square."""
    if matches.score is None:
        return np.zeros(0)
    first, last = matches.offsets[:-1], matches.offsets[1:] - 1
    margin = np.where(matches.side[last] == 1, matches.score[first] - matches.score[last], np.nan)
    size = np.sign(margin) * np.minimum(np.abs(margin), 1e30) ** settings.power
    square, pool = np.empty(len(size)), pool_of_player[matches.player[first]]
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
