"""`tune`: the settings that predict a log best, written to a file."""

import datetime as dt
import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import tomli_w

from laddermill.errors import UsageError
from laddermill.jobs.evaluate import score_all, under_settings
from laddermill.jobs.rate import unstored_ladder
from laddermill.jobs.request import Request
from laddermill.model.calendar import Day
from laddermill.model.settings import FILE_KEYS, overlay
from laddermill.queries.scoring import HINDSIGHT, first_test_day, score_table
from laddermill.queries.tuning import search, section_of
from laddermill.runtime.spool import Spool, temporary_folder
from laddermill.runtime.workers import Runtime
from laddermill.tables import save


@dataclass(frozen=True)
class Tuning:
    test_from: dt.date
    scores: pa.Table
    settings: dict[str, Any]


def tune(
    request: Request,
    path: Path,
    test_from: Day | None,
    by_day: bool,
    trials: int,
    seed: int,
    runtime: Runtime,
) -> Tuning:
    if path.suffix.lower() != ".toml":
        raise UsageError(f"tune writes a settings file, so {path} should end in .toml.")
    is_hindsight = request.overrides.get("system") == HINDSIGHT
    if is_hindsight:
        # It stands beside the ladder's system, which stays as it is.
        request = replace(request, overrides={k: v for k, v in request.overrides.items() if k != "system"})
    with temporary_folder(path, runtime) as scratch:
        # A cluster's workers read the matches from disk, rather than get them with every trial.
        view = unstored_ladder(
            request, Spool(scratch, 0 if runtime.workers.remote else runtime.sizes.spool_bytes), runtime
        )
        day = first_test_day(view, test_from)
        system = HINDSIGHT if is_hindsight else view.settings.system
        (before,) = score_all({system: view}, day, by_day, runtime).values()
        best = search(system, view, day, by_day, trials, seed, runtime)
        given = {"system": view.settings.system, **view.reader.version.settings}
        given = overlay(given, {section_of(system): best})
        (after,) = score_all({system: under_settings(view, given)}, day, by_day, runtime).values()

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
