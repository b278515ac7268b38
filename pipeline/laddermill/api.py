"""The Python API. docs/python.md is its manual."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from laddermill.doubts import accepted_kinds
from laddermill.ingest.feed import Logs
from laddermill.jobs import annotate as annotate_job
from laddermill.jobs import compile as compile_job
from laddermill.jobs import evaluate as evaluate_job
from laddermill.jobs import forget as forget_job
from laddermill.jobs import init as init_job
from laddermill.jobs import rate as rate_job
from laddermill.jobs import run as run_job
from laddermill.jobs import tune as tune_job
from laddermill.jobs import update as update_job
from laddermill.jobs.request import Request
from laddermill.jobs.summary import Summary
from laddermill.ladder import Ladder
from laddermill.model.calendar import Day
from laddermill.model.settings import Config
from laddermill.queries.diff import diff_apart, with_games
from laddermill.replay.view import LadderView
from laddermill.runtime.cluster import open_runtime
from laddermill.store.folder import Folder
from laddermill.tables import destination, save_tables

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "Ladder",
    "Summary",
    "annotate",
    "compile",
    "diff",
    "evaluate",
    "forget",
    "init",
    "load",
    "rate",
    "run",
    "tune",
    "update",
    "write",
]

Place = str | os.PathLike[str]
Overrides = Mapping[str, Any] | None


def _request(
    logs: Logs,
    system: str | None,
    config: Config,
    overrides: Overrides,
    accept: str | Iterable[str],
    **rest: Any,
) -> Request:
    return Request(
        logs,
        config,
        {**(overrides or {}), **({"system": system} if system else {})},
        accept=accepted_kinds(accept),
        **rest,
    )


def init(
    logs: Logs,
    to: Place = "laddermill.toml",
    *,
    system: str | None = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    force: bool = False,
) -> dict[str, Any]:
    """Work out how to read logs, write the settings to the file `to`, and return them.

    Where it cannot tell, it raises DataError, with the question in the file.
    """
    with open_runtime() as runtime:
        request = _request(logs, system, None, overrides, accept, force=force)
        return init_job.init(request, Path(to), runtime, init_job.Dialogue())[0]


def rate(
    logs: Logs,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    as_of: Day | None = None,
) -> Ladder:
    """Rate logs in memory, and write nothing.

    `logs` is a DataFrame, an Arrow table, a file, a folder or a glob, or a list of these. `config` is a
    settings file or a dict of the same shape, and `overrides` has dotted keys, as `--set` does.
    """
    with open_runtime() as runtime:
        return Ladder(rate_job.rate(_request(logs, system, config, overrides, accept, as_of=as_of), runtime))


def run(
    logs: Logs,
    out: Place,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    as_of: Day | None = None,
    force: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Build the ladder in `out` from these logs alone, in place of what it held."""
    request = _request(
        logs,
        system,
        config,
        overrides,
        accepted_kinds(accept, force),
        as_of=as_of,
        force=force,
        dry_run=dry_run,
    )
    with open_runtime(workers, scheduler) as runtime:
        return run_job.run(request, Folder(out), runtime).summary


def update(
    logs: Logs = (),
    out: Place = "",
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    as_of: Day | None = None,
    force: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Merge logs into the ladder in `out`. `config` replaces its stored settings; `overrides` amend them."""
    if not out:
        raise TypeError("update() needs out=, the ladder's folder")
    request = _request(
        () if logs is None else logs,
        system,
        config,
        overrides,
        accepted_kinds(accept, force),
        as_of=as_of,
        force=force,
        dry_run=dry_run,
    )
    with open_runtime(workers, scheduler) as runtime:
        return update_job.update(request, Folder(out), runtime).summary


def forget(path: Place, players: str | Iterable[str]) -> dict[str, str]:
    """Put pseudonyms in these players' place in a stored ladder, and return them. It cannot be undone."""
    with open_runtime() as runtime:
        return forget_job.forget(
            Folder(path), list(players) if not isinstance(players, str | int) else [players], runtime
        )


def write(frame: pd.DataFrame, to: Place, *, table: str | None = None) -> None:
    """Write a table as `--to` does: to a file, or in place of the rows of a database's `table`."""
    rows = pa.Table.from_pandas(frame, preserve_index=False)
    kinds = [pa.string() if kind in (pa.large_string(), pa.null()) else kind for kind in rows.schema.types]
    save_tables([rows.cast(pa.schema(zip(rows.column_names, kinds, strict=True)))], destination(to, table))


def load(path: Place) -> Ladder:
    """Open a stored ladder as it is now. Later updates do not change the object."""
    return Ladder(LadderView(Folder(path).open()))


def diff(
    a: Ladder | Place, b: Ladder | Place, *, as_of: Day | None = None, min_games: int | None = None
) -> pd.DataFrame:
    """Compare two ladders, or two snapshot files. For two days of one ladder, use `Ladder.diff`."""
    sides = (side._view if isinstance(side, Ladder) else Path(side) for side in (a, b))
    return with_games(diff_apart(*sides, as_of=as_of), min_games).to_pandas()


def annotate(
    logs: Logs,
    to: Place | None = None,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    table: str | None = None,
) -> pd.DataFrame | None:
    """The logs' own rows, with ratings and predictions. With `to` they are streamed there instead."""
    with open_runtime() as runtime:
        tables = annotate_job.annotate(_request(logs, system, config, overrides, accept), runtime)
        if to is None:
            return pa.concat_tables(tables).to_pandas()
        save_tables(tables, destination(to, table))
    return None


def evaluate(
    logs: Logs,
    *,
    systems: Iterable[str] = (),
    config: Config = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    test_from: Day | None = None,
    calibration: bool = False,
    by_day: bool = False,
) -> pd.DataFrame:
    """How well each system (by default, all) predicts the matches from `test_from` on."""
    names = [systems] if isinstance(systems, str) else list(systems)
    with open_runtime() as runtime:
        result = evaluate_job.evaluate(
            _request(logs, None, config, overrides, accept), names, test_from, by_day, runtime
        )
    return (result.calibration if calibration else result.scores).to_pandas()


def tune(
    logs: Logs,
    to: Place,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: str | Iterable[str] = (),
    test_from: Day | None = None,
    by_day: bool = False,
    trials: int = 400,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Search a system's settings, write them to the file `to`, and return the scores before and after."""
    with open_runtime(workers, scheduler) as runtime:
        result = tune_job.tune(
            _request(logs, system, config, overrides, accept),
            Path(to),
            test_from,
            by_day,
            trials,
            seed,
            runtime,
        )
    return result.scores.to_pandas()


def compile(systems: Iterable[str] = ()) -> Path:
    """Compile every kernel ahead of time, for these systems or for all. Returns where they are kept."""
    with open_runtime() as runtime:
        return compile_job.compile_kernels([systems] if isinstance(systems, str) else list(systems), runtime)
