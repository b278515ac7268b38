"""`evaluate` and `tune`: letting a log decide between systems and settings."""

import datetime as dt
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import tomli_w

from laddermill.analysis.evaluate import Score, calibration_table, first_test_day, score_script, score_table
from laddermill.analysis.timeline import Timeline
from laddermill.analysis.tune import search
from laddermill.errors import DataError, UsageError, warn
from laddermill.jobs.build import absorb_unstored, temporary_folder
from laddermill.jobs.revise import Request
from laddermill.periods import FOREVER, Day
from laddermill.rating.systems import SYSTEMS, find_system
from laddermill.settings import FILE_KEYS, Given, Settings, gather, overlay
from laddermill.spool import Spool
from laddermill.tables import save
from laddermill.workshop import Workshop

# Settings that are on one system's scale, and so mean nothing to another.
_OF_ONE_SYSTEM = {
    "rating": None,
    "ratings": None,
    "seasons": {"toward": None},
    "bombs": {"opponent_rating": None},
}


@dataclass(frozen=True)
class Evaluation:
    test_from: dt.date
    scores: pa.Table
    calibration: pa.Table


@dataclass(frozen=True)
class Tuning:
    test_from: dt.date
    scores: pa.Table
    settings: dict[str, Any]


def evaluate(request: Request, names: list[str], test_from: Day | None, shop: Workshop) -> Evaluation:
    names = [find_system(name).name for name in dict.fromkeys(names or SYSTEMS)]
    given = gather(request.config, request.overrides)
    # Settings that name no system belong to the only one asked for, or else to the default.
    own = given.setdefault("system", names[0] if len(names) == 1 else Settings().system)
    with temporary_folder(Path(), shop) as scratch:
        spool = Spool(scratch, shop.sizes.spool_bytes)
        timeline = absorb_unstored(Request(request.logs, given), spool, shop)
        day = first_test_day(timeline, test_from)
        others = overlay(given, _OF_ONE_SYSTEM)
        timelines = [
            timeline if name == own else _under(timeline, others | {"system": name}) for name in names
        ]
        scores = dict(zip(names, _score_all(timelines, day, shop), strict=True))
    if len({score.matches for score in scores.values()}) > 1:
        warn(
            "The systems rate different matches, as they differ on leavers. To compare like with like: "
            "--set unfinished=result"
        )
    return Evaluation(day, score_table(scores, coin_flip=True), calibration_table(scores))


def _under(timeline: Timeline, given: Given) -> Timeline:
    version = timeline.archive.version
    version = msgspec.structs.replace(
        version, settings=given, ratings=version.ratings if given.get("ratings") else None
    )
    return Timeline(replace(timeline.archive, version=version))


def _score_all(timelines: list[Timeline], day: dt.date, shop: Workshop) -> list[Score]:
    after = timelines[0].calendar.start_of(day) - 1
    scores = []
    with shop.stage("Scoring", len(timelines), "systems") as advance:
        for score in shop.threads.map(
            lambda timeline: score_script(timeline.script, after, FOREVER), timelines
        ):
            scores.append(score)
            advance(1)
    if not any(score.matches for score in scores):
        raise DataError(
            f"No match is rated from {day} on; the last is on {timelines[0].last_day}. Give an earlier "
            "--test-from."
        )
    return scores


def tune(
    request: Request, path: Path, test_from: Day | None, trials: int, seed: int, shop: Workshop
) -> Tuning:
    if path.suffix.lower() != ".toml":
        raise UsageError(f"tune writes a settings file, so {path} should end in .toml.")
    with temporary_folder(path, shop) as scratch:
        # A cluster's workers read the matches from disk, rather than get them with every trial.
        timeline = absorb_unstored(
            request, Spool(scratch, 0 if shop.workers.remote else shop.sizes.spool_bytes), shop
        )
        day = first_test_day(timeline, test_from)
        (before,) = _score_all([timeline], day, shop)
        best = search(timeline, day, trials, seed, shop)
        system = timeline.settings.system
        given = overlay({"system": system, **timeline.archive.version.settings}, {"rating": best})
        (after,) = _score_all([_under(timeline, given)], day, shop)

    # Paths in a settings file are relative to it.
    given |= {
        key: os.path.relpath(Path(given[key]).resolve(), path.resolve().parent)
        for key in FILE_KEYS
        if given.get(key)
    }
    heading = (
        f"# Tuned on the matches before {day}. "
        f"Log loss from then on: {before.log_loss:.4f} before, {after.log_loss:.4f} after.\n"
    )
    save(path, lambda sink: sink.write((heading + tomli_w.dumps(given)).encode()))
    return Tuning(
        day, score_table({f"{system}, before": before, f"{system}, tuned": after}, coin_flip=False), best
    )
