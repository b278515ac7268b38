"""`tune`: the settings that predict a log best, written to a file."""

import datetime as dt
import os
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import tomli_w

from laddermill.errors import UsageError
from laddermill.jobs.evaluate import OF_ONE_SYSTEM, score_all, under_settings
from laddermill.jobs.rate import unstored_ladder
from laddermill.jobs.request import Request
from laddermill.model.calendar import Day
from laddermill.model.settings import FILE_KEYS, Given, flattened, merge_settings, overlay, without_constants
from laddermill.queries.scoring import HINDSIGHT, first_test_day, score_table
from laddermill.queries.tuning import search, section_of
from laddermill.replay.schedule import Schedule
from laddermill.runtime.disk import user_path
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
    _settings_in(path)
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
        given = {"system": view.settings.system, **view.reader.version.settings}
        _for_file(path, given, is_hindsight)  # What cannot be written is refused before the search.
        (before,) = score_all({system: view}, day, by_day, runtime).values()
        best = search(system, view, day, by_day, trials, seed, runtime)
        given = overlay(given, {section_of(system): best})
        (after,) = score_all({system: under_settings(view, given)}, day, by_day, runtime).values()

    written = _for_file(path, given, is_hindsight)
    heading = (
        f"# Tuned on the matches before {day}. "
        f"Log loss from then on: {before.log_loss:.4f} before, {after.log_loss:.4f} after.\n"
    )
    save(path, lambda sink: sink.write((heading + tomli_w.dumps(written)).encode()))
    return Tuning(
        day, score_table({f"{system}, before": before, f"{system}, tuned": after}, coin_flip=False), best
    )


def _settings_in(path: Path) -> Given | None:
    """Those of the file that is to be replaced, with its paths as they are written."""
    path = user_path(path)
    if not path.exists():
        return None
    try:
        Schedule(merge_settings(path))
    except UsageError as error:
        raise UsageError(
            f"{path} is not a valid settings file, so tune does not replace it. Mend it, or write "
            f"somewhere else. {error}"
        ) from None
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _for_file(path: Path, given: Given, is_hindsight: bool) -> Given:
    """A file that exists keeps all but what is tuned, and gains the given keys that it lacks."""
    # Paths in a settings file are relative to it.
    given = given | {
        key: os.path.relpath(user_path(given[key]).resolve(), user_path(path).parent.resolve())
        for key in FILE_KEYS
        if given.get(key)
    }
    held = _settings_in(path)
    if held is None:
        return given
    if is_hindsight:
        written = overlay(_without_system(given), {key: held[key] for key in held if key != HINDSIGHT})
    else:
        kept = _without_system(held)
        written = overlay(given, kept)
        if "changes" in kept:
            written["changes"] = _changes(overlay({}, kept)["changes"], given)
    try:
        Schedule(written)
    except UsageError as error:
        raise UsageError(
            f"The keys that {path} keeps do not go with this command's settings. Give that file as "
            f"--config too, or write somewhere else. {error}"
        ) from None
    return written


def _without_system(given: Given) -> Given:
    return overlay(without_constants(given, OF_ONE_SYSTEM), {"system": None})


def _changes(kept: list[Given], given: Given) -> list[Given]:
    """The dated changes that the file keeps, and the given ones of what is on the system's scale."""
    own = given.get("changes", [])
    rest = _without_system(given).get("changes", [])
    if rest == kept:
        return list(own)
    on_scale = []
    for change, others in zip(own, rest, strict=True):
        dropped = {key: None for key, _ in flattened(others) if key != "from"}
        on_scale.append(merge_settings(change, dropped))
    return [change for change in (*kept, *on_scale) if len(dict(flattened(change))) > 1]
