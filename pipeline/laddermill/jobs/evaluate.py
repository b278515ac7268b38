"""`evaluate`: how well each system predicts a log."""

import datetime as dt
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from laddermill.base.errors import DataError, UsageError, warn
from laddermill.base.spool import temporary_spool
from laddermill.base.text import listed
from laddermill.base.workers import Runtime
from laddermill.jobs.handicaps import pools_with_handicaps, refusal, takes_handicaps
from laddermill.jobs.rate import unstored_ladder
from laddermill.jobs.request import Request
from laddermill.model.calendar import FOREVER, Day
from laddermill.model.pools import fits
from laddermill.model.settings import Given, Settings, merge_settings
from laddermill.queries.scoring import (
    HINDSIGHT,
    Score,
    calibration_table,
    first_test_day,
    score_table,
    scorer_of,
)
from laddermill.rating.rules import defaults_of
from laddermill.rating.systems import all_systems, find_system
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView


@dataclass(frozen=True)
class Evaluation:
    test_from: dt.date
    scores: pa.Table
    calibration: pa.Table


def evaluate(
    request: Request,
    names: list[str],
    pool: str | None,
    test_from: Day | None,
    by_day: bool,
    runtime: Runtime,
) -> Evaluation:
    are_named = bool(names)
    names = [
        name if name == HINDSIGHT else find_system(name).name
        for name in dict.fromkeys(names or all_systems())
    ]
    given = merge_settings(request.config, request.overrides)
    replayed = [name for name in names if name != HINDSIGHT]
    if "system" not in given and "pools" not in given and replayed and Settings().system not in replayed:
        # Settings that name no system belong to the only one asked for. The first gives the rule for leavers.
        given.setdefault("unfinished", defaults_of(replayed[0])["unfinished"])
        given |= {"system": replayed[0]} if len(replayed) == 1 else {}
    with temporary_spool(runtime) as spool:
        view = unstored_ladder(
            replace(request, config=given, overrides={}, compares_systems=True), spool, runtime
        )
        only = None if pool is None else view.index.in_pools(pool)
        _check_handicaps(view, replayed, pool, are_named)
        day = first_test_day(view, test_from, only)
        views = {name: view if name == HINDSIGHT else under_trial(view, {"system": name}) for name in names}
        scores = score_all(views, only, day, by_day, runtime)
    return Evaluation(day, score_table(scores, coin_flip=True), calibration_table(scores))


def _check_handicaps(view: LadderView, systems: list[str], pool: str | None, are_named: bool) -> None:
    """A system that would ignore them is refused, unless it is only there because all are compared."""
    ignoring = [system for system in systems if not takes_handicaps(system)]
    if not ignoring:
        return
    pools = pools_with_handicaps(view, view.reader.version.segments)
    pools = [name for name in pools if pool is None or fits(pool, name)]
    if pools and are_named:
        raise UsageError(f"{refusal(ignoring[0], pools[0])} To do without, give --set log.columns.handicap=")
    if pools:
        warn(f"These systems cannot use the handicaps, and are scored without them: {listed(ignoring)}.")


def under_trial(view: LadderView, trial: Given) -> LadderView:
    """With one system for all pools. Those that have it anyway keep their constants."""
    return LadderView(view.reader, view.roster, Schedule(view.schedule.given, trial=trial))


def score_all(
    views: dict[str, LadderView], only: np.ndarray | None, day: dt.date, by_day: bool, runtime: Runtime
) -> dict[str, Score]:
    """`only` has the players whose pools are scored."""
    first = next(iter(views.values()))
    after, scores = first.calendar.start_of(day) - 1, {}

    def score_one(name: str) -> Score:
        return scorer_of(name)(replace(views[name].replay_input, only=only), after, FOREVER, by_day)

    with runtime.stage("Scoring", len(views), "systems") as advance:
        for name, score in zip(views, runtime.threads.map(score_one, views), strict=True):
            scores[name] = score
            advance(1)
    if not any(score.matches for score in scores.values()):
        raise DataError(
            f"No match is rated from {day} on; the last is on {first.last_day}. Give an earlier --test-from."
        )
    return scores
