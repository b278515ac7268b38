"""The search for the settings that predict best."""

import datetime as dt
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.base.errors import DataError, NoNumberError, UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import Runtime
from laddermill.model.calendar import NEVER
from laddermill.model.matches import HOME
from laddermill.model.pools import may_be_linked
from laddermill.model.settings import Given, overlay
from laddermill.queries.scoring import HINDSIGHT, scorer_of
from laddermill.rating.systems import find_system
from laddermill.replay.cursor import ReplayInput, are_real
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView

_POPULATION_PER_SETTING = 5
# Evolution needs thousands of trials for more settings than this, and following the slope does not.
_MOST_TO_EVOLVE = 4
_NUDGE = 1e-5
# With many settings, moving one across its whole range has to gain this much log loss, summed over the
# matches. That keeps a short log from being fitted too closely.
_PENALTY = 3.0
# Ratings start from nothing, so the first matches are unlike those to come. This share of them is then rated
# but not scored, as long as so many are left.
_WARM_UP, _LEAST_SCORED = 0.25, 10_000
# At the end of its range a setting may have no slope, as a deviation has none at 0.
_MARGIN = 0.1
_HINDSIGHT_RANGES: dict[str, tuple[float, float]] = {
    "deviation": (30, 1000),
    "variance_per_day": (0.1, 1000),
    "advantage": (-50, 250),
}
_SCORE_RANGES = {"spread": (100, 800), "power": (0.4, 1.6), "win_bonus": (0, 200)}
# Gives the loss at each of some points. They are tried side by side.
_Trials = Callable[[Iterable[np.ndarray]], list[float]]


@dataclass(frozen=True)
class _Axis:
    """One setting's range as 0 to 1. A range of positive numbers is searched by ratio."""

    low: float
    high: float

    def value(self, position: float, digits: int) -> float | bool:
        if isinstance(self.low, bool):
            return bool(position > 0.5)
        if self.low > 0:
            value = self.low * (self.high / self.low) ** position
        else:
            value = self.low + (self.high - self.low) * position
        return float(min(max(float(f"{value:.{digits}g}"), self.low), self.high))

    def position(self, value: float) -> float:
        if value <= self.low or value >= self.high:
            return float(value > self.low)
        if self.low > 0:
            return math.log(value / self.low, self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class Target(NamedTuple):
    """What is tuned: a system or hindsight, in the table of a pool or in the settings for all."""

    name: str
    pool: str | None
    # A mask of the players whose pools are tuned. None stands for all.
    only: np.ndarray | None

    def applied(self, given: Given, tried: Given) -> Given:
        if self.name == HINDSIGHT:
            return overlay(given, {HINDSIGHT: tried})
        own = {"system": self.name, "rating": tried}
        return overlay(given, own if self.pool is None else {"pools": {self.pool: own}})


def _training_loss(
    target: Target, replay_input: ReplayInput, after: int, until: int, by_day: bool, tried: Given
) -> float:
    """One trial. This is a task for threads or a cluster."""
    pool_rules = replay_input.pool_rules.under(Schedule(target.applied(replay_input.schedule.given, tried)))
    own = replace(replay_input, pool_rules=pool_rules, only=target.only)
    try:
        return scorer_of(target.name)(own, after, until, by_day).log_loss
    except NoNumberError:
        return math.inf


def _survey(replay_input: ReplayInput, until: int) -> tuple[set[str], np.ndarray, float]:
    """The matches' features that settings depend on, their times, and how many duels they are worth."""
    features, times, duels = set(), [np.zeros(0, np.int64)], 0.0
    for batch in map(replay_input.with_copies, replay_input.batches(NEVER, until)):
        if not (matches := batch.filter(are_real(batch) & replay_input.are_wanted(batch))):
            continue
        match = np.repeat(np.arange(len(matches)), matches.sizes)
        firsts = np.flatnonzero(run_starts(match, matches.side))
        sizes = np.add.reduceat(matches.filled("share"), firsts)
        lasts = matches.offsets[1:] - 1
        has = {
            "home": (matches.flags & HOME).any(),
            "scores": (~np.isnan(matches.filled("score")[lasts]) & (matches.side[lasts] == 1)).any(),
            "fields": matches.side.max() > 1,
            "stat": not np.isnan(matches.filled("stat")).all(),
            "uneven sides": (run_starts(sizes) & ~run_starts(match[firsts])).any(),
            "links": (replay_input.pool_rules.levels[matches.player] != matches.player).any(),
        }
        features |= {name for name, is_there in has.items() if is_there}
        times.append(matches.time)
        # A field tells about as much as half as many duels as it has sides.
        duels += len(firsts) / 2
    return features, np.concatenate(times), duels


def _usable(
    target: Target, view: LadderView, features: set[str]
) -> tuple[Any, dict[str, tuple[float, float]]]:
    """The settings as they are, and the ranges of those that these matches can say something about."""
    needs: dict[str, tuple[str, ...]] = {"home": ("advantage",)}
    if target.name == HINDSIGHT:
        own: Any = view.settings.hindsight
        ranges = _HINDSIGHT_RANGES | (_SCORE_RANGES if own.scores else {})
    else:
        book, system = view.schedule.rulebook(target.pool), find_system(target.name)
        own, ranges, needs = book.eras[0].rules.system, dict(system.search), needs | dict(system.needs)
        if book.role == "linked":
            ranges = {key: ends for key, ends in ranges.items() if may_be_linked(f"rating.{key}")}
        if not getattr(own, "unit", 0):
            features = features | {"a learned unit"}
        if view.ratings and not getattr(own, "steady", True):
            # Practice needs a steady scale, which would pull the given ratings toward `initial`.
            needs["no given ratings"] = ("growth", "growth_games")
    unused = {key for feature, keys in needs.items() if feature not in features for key in keys}
    return own, {key: ends for key, ends in ranges.items() if key not in unused} or ranges


def search(
    target: Target,
    view: LadderView,
    test_from: dt.date,
    by_day: bool,
    trials: int,
    seed: int,
    runtime: Runtime,
) -> dict[str, Any]:
    """The best settings for the matches before `test_from`. No later match is loaded."""
    name, replay_input, until = target.name, view.replay_input, view.calendar.start_of(test_from) - 1
    features, times, duels = _survey(replace(replay_input, only=target.only), until)
    own, ranges = _usable(target, view, features)
    if not ranges:
        raise UsageError(
            f"The system {quoted(name)} does not say what to try. Give it a search, such as "
            f'search={{"k": (8, 64)}}.'
        )
    axes = {key: _Axis(*bounds) for key, bounds in ranges.items()}
    if "max_deviation" in axes:
        # The ratings file and `min_deviation` have to stay valid under whatever is found.
        axis = axes["max_deviation"]
        floors = [getattr(era.rules.system, "min_deviation", 0) for era in view.schedule.eras]
        given = [*replay_input.starts["deviation"], *replay_input.set_ratings["deviation"]]
        low = float(np.nanmax([axis.low, *floors, *given]))
        axes["max_deviation"] = _Axis(low, max(low, axis.high))
    evolves = len(axes) <= _MOST_TO_EVOLVE and name != HINDSIGHT
    skipped = 0 if evolves else int(len(times) * min(_WARM_UP, max(1 - _LEAST_SCORED / max(duels, 1), 0)))
    after = int(times[skipped]) - 1 if skipped else NEVER
    loss = functools.partial(_training_loss, target, replay_input, after, until, by_day)
    current = {key: getattr(own, key) for key in axes}
    # Practice adds points, so ratings of different years are comparable only on a steady scale.
    is_unset = "steady" not in view.schedule.rulebook(target.pool).eras[0].settings.rating
    fixed = {"steady": True} if "growth" in axes and hasattr(own, "steady") and is_unset else {}
    current_loss = loss(current)
    if math.isinf(current_loss):
        raise DataError(
            f"No match is rated before {test_from}, so there is nothing to tune on. Give a later --test-from."
        )

    def settings_at(point: Iterable[float], digits: int) -> dict[str, Any]:
        return {key: axes[key].value(at, digits) for key, at in zip(axes, point, strict=True)} | fixed

    with runtime.stage("Tuning", trials, "trials") as advance:

        def run_trials(points: Iterable[np.ndarray]) -> list[float]:
            losses = []
            for result in runtime.workers.map(loss, (settings_at(p, 4 if evolves else 17) for p in points)):
                losses.append(result)
                advance(1)
            return losses

        if evolves:
            found = _evolve(run_trials, len(axes), trials, seed)
        else:
            start = np.clip([axes[key].position(current[key]) for key in axes], _MARGIN, 1 - _MARGIN)
            found = _descend(run_trials, start, _PENALTY / duels, trials)
    # Four digits are more than a log can tell apart, and they read well in the file.
    best = settings_at(found, 4)
    if (best_loss := loss(best)) >= current_loss:
        best, best_loss = current, current_loss
    # A setting that makes no difference keeps its value.
    for key in axes:
        if (reverted := loss(best | {key: current[key]})) <= best_loss:
            best, best_loss = best | {key: current[key]}, reverted
    return best if best.get("growth") else {key: best[key] for key in axes}


def _evolve(run_trials: _Trials, dimensions: int, trials: int, seed: int) -> np.ndarray:
    from scipy.optimize import differential_evolution

    found = differential_evolution(
        lambda point: run_trials([point])[0],
        [(0, 1)] * dimensions,
        popsize=_POPULATION_PER_SETTING,
        maxiter=max(trials // (_POPULATION_PER_SETTING * dimensions), 1) - 1,
        tol=1e-6,
        rng=seed,
        polish=False,
        # A whole generation at a time, so that the number of workers cannot change the result.
        updating="deferred",
        workers=lambda _, points: run_trials(points),
    )
    return np.asarray(found.x)


def _descend(run_trials: _Trials, start: np.ndarray, penalty: float, trials: int) -> np.ndarray:
    from scipy.optimize import minimize

    def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        nudges = np.where(point < 0.5, _NUDGE, -_NUDGE)
        here, *nearby = run_trials([point, *(point + np.diag(nudges))])
        away = point - start
        return here + penalty * away @ away, (np.array(nearby) - here) / nudges + 2 * penalty * away

    limit = {"maxfun": max(trials // (len(start) + 1), 1), "ftol": 1e-7}
    found = minimize(
        loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start), options=limit
    )
    return np.asarray(found.x)
