"""`evaluate`: how well each system predicts a log."""

import datetime as dt
from dataclasses import dataclass, replace

import msgspec
import pyarrow as pa

from laddermill.errors import DataError
from laddermill.jobs.rate import unstored_ladder
from laddermill.jobs.request import Request
from laddermill.model.calendar import FOREVER, Day
from laddermill.model.settings import Given, Settings, merge_settings, without_constants
from laddermill.queries.scoring import (
    HINDSIGHT,
    Score,
    calibration_table,
    first_test_day,
    score_table,
    scorer_of,
)
from laddermill.rating.rules import defaults_of
from laddermill.rating.systems import SYSTEMS, find_system
from laddermill.replay.view import LadderView
from laddermill.runtime.spool import temporary_spool
from laddermill.runtime.workers import Runtime

# Settings that are on one system's scale, and so mean nothing to another.
OF_ONE_SYSTEM = {
    "ratings": None,
    "seasons": {"toward": None},
    "bombs": {"opponent_rating": None},
}


@dataclass(frozen=True)
class Evaluation:
    test_from: dt.date
    scores: pa.Table
    calibration: pa.Table


def evaluate(
    request: Request, names: list[str], test_from: Day | None, by_day: bool, runtime: Runtime
) -> Evaluation:
    names = [
        name if name == HINDSIGHT else find_system(name).name for name in dict.fromkeys(names or SYSTEMS)
    ]
    given = merge_settings(request.config, request.overrides)
    # Settings that name no system belong to the only one asked for, or else to the default.
    replayed = [name for name in names if name != HINDSIGHT]
    default = Settings().system
    # One rule for leavers holds for all, so that all are scored on the same matches.
    first = given.get("system", default if default in replayed or not replayed else replayed[0])
    given.setdefault("unfinished", defaults_of(str(first))["unfinished"])
    own = given.setdefault("system", replayed[0] if len(replayed) == 1 else default)
    with temporary_spool(runtime) as spool:
        view = unstored_ladder(replace(request, config=given, overrides={}), spool, runtime)
        day = first_test_day(view, test_from)
        others = without_constants(given, OF_ONE_SYSTEM)
        views = {
            name: view if name in (own, HINDSIGHT) else under_settings(view, others | {"system": name})
            for name in names
        }
        scores = score_all(views, day, by_day, runtime)
    return Evaluation(day, score_table(scores, coin_flip=True), calibration_table(scores))


def under_settings(view: LadderView, given: Given) -> LadderView:
    version = view.reader.version
    version = msgspec.structs.replace(
        version, settings=given, ratings=version.ratings if given.get("ratings") else None
    )
    return LadderView(replace(view.reader, version=version))


def score_all(views: dict[str, LadderView], day: dt.date, by_day: bool, runtime: Runtime) -> dict[str, Score]:
    first = next(iter(views.values()))
    after, scores = first.calendar.start_of(day) - 1, {}

    def score_one(name: str) -> Score:
        return scorer_of(name)(views[name].replay_input, views[name].index.pool, after, FOREVER, by_day)

    with runtime.stage("Scoring", len(views), "systems") as advance:
        for name, score in zip(views, runtime.threads.map(score_one, views), strict=True):
            scores[name] = score
            advance(1)
    if not any(score.matches for score in scores.values()):
        raise DataError(
            f"No match is rated from {day} on; the last is on {first.last_day}. Give an earlier --test-from."
        )
    return scores
