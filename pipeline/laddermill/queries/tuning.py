"""The search for the settings that predict best."""

import datetime as dt
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.errors import DataError, NoNumberError, UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import Runtime
from laddermill.model.calendar import NEVER
from laddermill.model.settings import Given, overlay
from laddermill.queries.scoring import HINDSIGHT, scorer_of
from laddermill.rating.systems import find_system
from laddermill.replay.cursor import ReplayInput
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView

_POPULATION_PER_SETTING = 5
# Evolution needs thousands of trials for more settings than this, and following the slope does not.
_MOST_TO_EVOLVE = 4
_NUDGE = 1e-5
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
    target: Target, replay_input: ReplayInput, until: int, by_day: bool, tried: Given
) -> float:
    """One trial. This is a task for threads or a cluster."""
    pool_rules = replay_input.pool_rules.under(Schedule(target.applied(replay_input.schedule.given, tried)))
    own = replace(replay_input, pool_rules=pool_rules, only=target.only)
    try:
        return scorer_of(target.name)(own, NEVER, until, by_day).log_loss
    except NoNumberError:
        return math.inf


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
    if name == HINDSIGHT:
        own: Any = view.settings.hindsight
        ranges = _HINDSIGHT_RANGES | (_SCORE_RANGES if own.scores else {})
    else:
        own, ranges = view.schedule.rulebook(target.pool).eras[0].rules.system, dict(find_system(name).search)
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
    loss = functools.partial(_training_loss, target, replay_input, until, by_day)
    current = {key: getattr(own, key) for key in axes}
    current_loss = loss(current)
    if math.isinf(current_loss):
        raise DataError(
            f"No match is rated before {test_from}, so there is nothing to tune on. Give a later --test-from."
        )

    def settings_at(point: Iterable[float], digits: int) -> dict[str, Any]:
        return {key: axes[key].value(position, digits) for key, position in zip(axes, point, strict=True)}

    evolves = len(axes) <= _MOST_TO_EVOLVE and name != HINDSIGHT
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
            found = _descend(run_trials, np.array([axes[key].position(current[key]) for key in axes]), trials)
    # Four digits are more than a log can tell apart, and they read well in the file.
    best = settings_at(found, 4)
    if (best_loss := loss(best)) >= current_loss:
        best, best_loss = current, current_loss
    # A setting that these matches say nothing about, such as an advantage in a long log, keeps its value.
    for key in axes:
        if (reverted := loss(best | {key: current[key]})) <= best_loss:
            best, best_loss = best | {key: current[key]}, reverted
    return best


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


def _descend(run_trials: _Trials, start: np.ndarray, trials: int) -> np.ndarray:
    from scipy.optimize import minimize

    def loss_and_slope(point: np.ndarray) -> tuple[float, np.ndarray]:
        nudges = np.where(point < 0.5, _NUDGE, -_NUDGE)
        here, *nearby = run_trials([point, *(point + np.diag(nudges))])
        return here, (np.array(nearby) - here) / nudges

    limit = {"maxfun": max(trials // (len(start) + 1), 1), "ftol": 1e-7}
    found = minimize(
        loss_and_slope, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start), options=limit
    )
    return np.asarray(found.x)
