"""`evaluate` and `tune`: how well each system predicts a log, and the settings that do so best."""

import datetime as dt
import os
import re
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.disk import user_path
from laddermill.base.errors import DataError, UsageError, warn
from laddermill.base.spool import shared_spool, temporary_folder, temporary_spool
from laddermill.base.text import listed
from laddermill.base.workers import Runtime
from laddermill.io.buckets import in_bucket
from laddermill.io.locations import Location
from laddermill.io.settings_file import file_text, merge_settings
from laddermill.jobs.job import Request
from laddermill.jobs.refusals import (
    ignored_handicaps,
    pools_with_handicaps,
    stored_large_fields,
    takes_handicaps,
)
from laddermill.jobs.unstored import unstored_ladder
from laddermill.model.calendar import FOREVER, NEVER, Day
from laddermill.model.overrides import Layers
from laddermill.model.pools import ON_SCALE, fits
from laddermill.model.settings import FILE_KEYS, Given, Settings, flattened, overlay, without_constants
from laddermill.queries.fields import takes_large_fields, too_large
from laddermill.queries.scoring import (
    HINDSIGHT,
    Score,
    calibration_table,
    first_test_day,
    score_table,
    scorer_of,
)
from laddermill.queries.tuning import Target, search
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
        only = view.predicted_in(pool)
        unable = _unable_for_size(view, replayed, pool, are_named)
        names, replayed = ([name for name in each if name not in unable] for each in (names, replayed))
        _check_handicaps(view, replayed, pool, are_named)
        day = first_test_day(view, test_from, only)
        views = {name: view if name == HINDSIGHT else under_trial(view, {"system": name}) for name in names}
        scores = score_all(views, only, day, by_day, runtime)
    return Evaluation(day, score_table(scores, coin_flip=True), calibration_table(scores))


def _unable_for_size(view: LadderView, systems: list[str], pool: str | None, are_named: bool) -> list[str]:
    """The systems that some match is too large for. One that was asked for by name is refused."""
    unable = [system for system in systems if not takes_large_fields(system)]
    if not unable:
        return []
    for where, players, own in stored_large_fields(view, view.reader.version.segments):
        if pool is None or fits(pool, own):
            if are_named:
                raise DataError(f"{where}: {too_large(players, unable[0], own)}.")
            warn(f"A match of {players:,} players is too large for {listed(unable)}, which are left out.")
            return unable
    return []


def _check_handicaps(view: LadderView, systems: list[str], pool: str | None, are_named: bool) -> None:
    """A system that would ignore them is refused, unless it is only there because all are compared."""
    ignoring = [system for system in systems if not takes_handicaps(system)]
    if not ignoring:
        return
    pools = pools_with_handicaps(view, view.reader.version.segments)
    pools = [name for name in pools if pool is None or fits(pool, name)]
    if pools and are_named:
        raise UsageError(
            f"{ignored_handicaps(ignoring[0], pools[0])} To do without, give --set log.columns.handicap="
        )
    if pools:
        warn(f"These systems cannot use the handicaps, and are tested without them: {listed(ignoring)}.")


def under_trial(view: LadderView, trial: Given) -> LadderView:
    """The ladder under one system for all pools. Pools that have it anyway keep their constants."""
    return LadderView(view.reader, view.roster, Schedule(view.schedule.given, trial=trial))


def score_all(
    views: dict[str, LadderView], only: np.ndarray | None, day: dt.date, by_day: bool, runtime: Runtime
) -> dict[str, Score]:
    """`only` has the players whose pools are scored."""
    first = next(iter(views.values()))
    after, scores = first.calendar.start_of(day) - 1, {}

    def score_one(name: str) -> Score:
        return scorer_of(name)(replace(views[name].replay_input, only=only), after, FOREVER, by_day)

    with runtime.stage("Testing", len(views), "systems") as advance:
        for name, score in zip(views, runtime.threads.map(score_one, views), strict=True):
            scores[name] = score
            advance(1)
    if not any(score.matches for score in scores.values()):
        raise DataError(
            f"No match is rated from {day} on; the last is on {first.last_day}. Give an earlier --test-from."
        )
    return scores


_HEADING = "# Tuned on the matches before "


@dataclass(frozen=True)
class Tuning:
    test_from: dt.date
    scores: pa.Table
    settings: dict[str, Any]


def tune(
    request: Request,
    path: Location,
    pool: str | None,
    test_from: Day | None,
    by_day: bool,
    trials: int,
    seed: int,
    runtime: Runtime,
) -> Tuning:
    if path.suffix.lower() != ".toml":
        raise UsageError(f"tune writes a settings file, so {path} should end in .toml.")
    _settings_in(path)
    asked = request.overrides.get("system")
    if asked == HINDSIGHT or (asked and pool is not None):
        # It stands beside the ladder's system, which stays as it is.
        given = merge_settings(request.config, {k: v for k, v in request.overrides.items() if k != "system"})
        if asked != HINDSIGHT:
            given = Layers(given).after(None, {f'pools."{pool}".system': asked}).merged()
        request = replace(request, config=given, overrides={})
    elif asked and (file := merge_settings(request.config)).get("system", asked) != asked:
        # What the file has on the scale of its own system is not for this one.
        request = replace(request, config=without_constants(file, ON_SCALE))
    with temporary_folder(path if isinstance(path, Path) else Path(), runtime) as scratch:
        # A cluster's workers read the matches from disk, rather than get them with every trial.
        view = unstored_ladder(
            request, shared_spool(scratch, runtime.workers, runtime.sizes.spool_bytes), runtime
        )
        target = _target(view, pool, asked == HINDSIGHT)
        day, system = first_test_day(view, test_from, target.only), target.name
        given = {"system": view.settings.system, **view.reader.version.settings}
        _for_file(path, target.applied(given, {}), target)  # Refused before the search, if at all.
        (before,) = score_all({system: view}, target.only, day, by_day, runtime).values()
        best = search(target, view, day, by_day, trials, seed, runtime)
        given = target.applied(given, best)
        tuned = LadderView(view.reader, view.roster, Schedule(given))
        (after,) = score_all({system: tuned}, target.only, day, by_day, runtime).values()

    written = _for_file(path, given, target)
    heading = (
        f"{_HEADING}{day}. Log loss from then on: {before.log_loss:.4f} before, {after.log_loss:.4f} after.\n"
    )
    text = file_text(written, re.sub(rf"\A{_HEADING}\d.*\n", "", _text_of(path)))
    path.write_whole(lambda sink: sink.write((heading + text).encode()))
    return Tuning(
        day, score_table({f"{system}, before": before, f"{system}, tuned": after}, coin_flip=False), best
    )


def _target(view: LadderView, pool: str | None, is_hindsight: bool) -> Target:
    """Pools that have another system than the one that is tuned play no part."""
    only = view.predicted_in(pool)
    if is_hindsight:
        return Target(HINDSIGHT, None, only)
    system = view.schedule.rulebook(pool).system
    has_it = view.pool_rules.values(NEVER, lambda era: era.settings.system == system)
    if not has_it.all():
        only = np.broadcast_to(has_it, len(view.index)) & (True if only is None else only)
        if not only.any():
            raise UsageError(f"None of these pools is rated by {system}. Say which to tune, with --pool.")
    return Target(system, pool, only)


def _text_of(path: Location) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def _settings_in(path: Location) -> Given | None:
    """The settings of the file that is to be replaced, with its paths as they are written."""
    if not path.exists():
        return None
    try:
        Schedule(merge_settings(path))
    except UsageError as error:
        raise UsageError(
            f"{path} is not a valid settings file, so tune does not replace it. Mend it, or write "
            f"somewhere else. {error}"
        ) from None
    return tomllib.loads(_text_of(path))


def _for_file(path: Location, given: Given, target: Target) -> Given:
    """A file that exists keeps all but what is tuned, and gains the given keys that it lacks."""
    # Paths in a settings file are relative to it, unless it lies in a bucket.
    given = given | {
        key: str(user_path(given[key]).resolve())
        if in_bucket(path)
        else os.path.relpath(user_path(given[key]).resolve(), user_path(path).parent.resolve())
        for key in FILE_KEYS
        if given.get(key) and not in_bucket(given[key])
    }
    held = _settings_in(path)
    if held is None:
        return given
    if target.name == HINDSIGHT:
        written = overlay(_without_system(given, None), {key: held[key] for key in held if key != HINDSIGHT})
    else:
        kept = _without_system(held, target.pool)
        if target.pool is not None:
            # The rest of the file stays as it is, whatever system this command had for the other pools.
            given = _without_system(given, None)
        written = overlay(overlay(kept, given), kept)
        if "changes" in kept:
            written["changes"] = _changes(overlay({}, kept)["changes"], given, target.pool)
    try:
        Schedule(merge_settings(written))
    except UsageError as error:
        raise UsageError(
            f"The keys that {path} keeps do not go with this command's settings. Give that file as "
            f"--config too, or write somewhere else. {error}"
        ) from None
    return written


def _without_system(given: Given, pool: str | None) -> Given:
    # Tiers and limits on the deviation are the user's choice, which tuning does not touch.
    keys = ["system", *(key for key in ON_SCALE if not key.startswith("leaderboard."))]
    return without_constants(given, keys, pool)


def _changes(kept: list[Given], given: Given, pool: str | None) -> list[Given]:
    """The dated changes that the file keeps, and the given ones of what is on the system's scale."""
    own = given.get("changes", [])
    rest = _without_system(given, pool).get("changes", [])
    if rest == kept:
        return list(own)
    on_scale = []
    for change, others in zip(own, rest, strict=True):
        dropped = {key: None for key, _ in flattened(others) if key not in ("from", "pool")}
        on_scale.append(merge_settings(change, dropped))
    return [change for change in (*kept, *on_scale) if dict(flattened(change)).keys() - {"from", "pool"}]
