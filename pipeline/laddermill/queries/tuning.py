"""The search for the settings that predict best, by SciPy's differential evolution."""

import datetime as dt
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from laddermill.errors import DataError
from laddermill.model.calendar import NEVER
from laddermill.model.settings import Given, overlay
from laddermill.queries.scoring import score_replay
from laddermill.rating.systems import find_system
from laddermill.replay.input import ReplayInput
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.runtime.workers import Runtime

_POPULATION_PER_SETTING = 5


@dataclass(frozen=True)
class _Axis:
    """One setting's range as 0 to 1. A range of positive numbers is searched by ratio."""

    low: float
    high: float

    def value(self, position: float) -> float | bool:
        if isinstance(self.low, bool):
            return bool(position > 0.5)
        value = (
            self.low * (self.high / self.low) ** position
            if self.low > 0
            else self.low + (self.high - self.low) * position
        )
        # Four digits are more than a log can tell apart, and they read well in the file.
        return float(min(max(float(f"{value:.4g}"), self.low), self.high))


def training_loss(replay_input: ReplayInput, given: Given, until: int, rating: dict[str, Any]) -> float:
    """One trial. This is a task for threads or a cluster."""
    schedule = Schedule(overlay(given, {"rating": rating}))
    return score_replay(replace(replay_input, schedule=schedule), NEVER, until).log_loss


def search(view: LadderView, test_from: dt.date, trials: int, seed: int, runtime: Runtime) -> dict[str, Any]:
    """The best settings for the matches before `test_from`. No later match is loaded."""
    from scipy.optimize import differential_evolution

    replay_input, until = view.replay_input, view.calendar.start_of(test_from) - 1
    axes = {key: _Axis(*bounds) for key, bounds in find_system(view.settings.system).search.items()}
    if "max_deviation" in axes:
        # The ratings file has to stay valid under whatever is found.
        low = float(
            np.nanmax(
                [
                    axes["max_deviation"].low,
                    *replay_input.starts["deviation"],
                    *replay_input.set_ratings["deviation"],
                ]
            )
        )
        axes["max_deviation"] = _Axis(low, max(low, axes["max_deviation"].high))
    loss = functools.partial(training_loss, replay_input, view.reader.version.settings, until)
    current = {key: getattr(view.rules.system, key) for key in axes}
    current_loss = loss(current)
    if math.isinf(current_loss):
        raise DataError(
            f"No match is rated before {test_from}, so there is nothing to tune on. Give a later --test-from."
        )

    def settings_at(point: Iterable[float]) -> dict[str, Any]:
        return {key: axis.value(position) for (key, axis), position in zip(axes.items(), point, strict=True)}

    population = _POPULATION_PER_SETTING * len(axes)
    generations = max(trials // population, 1)
    with runtime.stage("Tuning", generations * population, "trials") as advance:

        def run_trials(_: Callable[..., float], points: Iterable[np.ndarray]) -> list[float]:
            losses = []
            for result in runtime.workers.map(loss, map(settings_at, points)):
                losses.append(result)
                advance(1)
            return losses

        found = differential_evolution(
            lambda point: loss(settings_at(point)),
            [(0, 1)] * len(axes),
            popsize=_POPULATION_PER_SETTING,
            maxiter=generations - 1,
            tol=1e-6,
            rng=seed,
            polish=False,
            # A whole generation at a time, so that the number of workers cannot change the result.
            updating="deferred",
            workers=run_trials,
        )
    best, best_loss = (
        (settings_at(found.x), found.fun) if found.fun < current_loss else (current, current_loss)
    )
    # A setting that these matches say nothing about, such as an advantage in a long log, keeps its value.
    for key in axes:
        if (reverted := loss(best | {key: current[key]})) <= best_loss:
            best, best_loss = best | {key: current[key]}, reverted
    return best
