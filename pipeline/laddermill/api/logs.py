"""Questions about logs, for which no ladder is stored."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import pyarrow as pa

from laddermill.api.calls import (
    Names,
    Overrides,
    Place,
    as_list,
    files_of,
    frame_unless_saved,
    request,
    target,
    working,
)
from laddermill.api.checking import CheckResult
from laddermill.api.ladder import Ladder
from laddermill.configure import init as init_job
from laddermill.configure.interview import Dialogue as Dialogue
from laddermill.io.locations import locate
from laddermill.io.settings_file import Config
from laddermill.jobs import tuning, unstored
from laddermill.jobs.job import Request
from laddermill.jobs.outputs import protect
from laddermill.model.calendar import Day
from laddermill.parse.feed import Logs

if TYPE_CHECKING:
    import pandas as pd


def init(
    logs: Logs,
    to: Place = "laddermill.toml",
    *,
    system: str | None = None,
    overrides: Overrides = None,
    accept: Names = (),
    force: bool = False,
) -> dict[str, Any]:
    """Work out how to read logs, write the settings to the file `to`, and return them.

    Where it cannot tell, it raises DataError, with the question in the file.
    """
    return guessed(request(logs, system, None, overrides, accept), to, force, Dialogue())[0]


def guessed(asked: Request, to: Place, force: bool, dialogue: Dialogue) -> tuple[dict[str, Any], CheckResult]:
    """Here `force` only replaces the file, and accepts no stop."""
    path = locate(to)
    protect(path, files_of(asked.logs))
    with working() as runtime:
        given, checked = init_job.init(replace(asked, force=force), path, runtime, dialogue)
    return given, CheckResult(checked)


def rate(
    logs: Logs,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    as_of: Day | None = None,
) -> Ladder:
    """Rate logs in memory, and write nothing.

    `logs` is a DataFrame, an Arrow table, a file, a folder or a glob, or a list of these. `config` is a
    settings file or a dict of the same shape, and `overrides` has dotted keys, as `--set` does.
    """
    with working() as runtime:
        return Ladder(unstored.rate(request(logs, system, config, overrides, accept, as_of=as_of), runtime))


def annotate(
    logs: Logs,
    to: Place | None = None,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    table: str | None = None,
) -> pd.DataFrame | None:
    """The logs' own rows, with ratings and predictions. With `to` they are streamed there instead."""
    asked = request(logs, system, config, overrides, accept, to=target(to, table))
    with annotated(asked) as tables:
        frame = frame_unless_saved(tables, asked.to)
    if frame is None or not hasattr(logs, "iloc"):
        return frame
    index: pd.Index = cast("pd.DataFrame", logs).index
    # An index with names is read like the first columns, and goes back to being the index.
    return frame.iloc[:, index.nlevels if any(index.names) else 0 :].set_axis(index)


@contextlib.contextmanager
def annotated(asked: Request) -> Iterator[Iterator[pa.Table]]:
    with working() as runtime, contextlib.closing(unstored.annotate(asked, runtime)) as tables:
        yield tables


def evaluate(
    logs: Logs,
    *,
    systems: Names = (),
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    pool: str | None = None,
    test_from: Day | None = None,
    calibration: bool = False,
    by_day: bool = False,
) -> pd.DataFrame:
    """How well each system (by default, all) predicts the matches from `test_from` on."""
    result = evaluated(request(logs, None, config, overrides, accept), systems, pool, test_from, by_day)
    return (result.calibration if calibration else result.scores).to_pandas()


def evaluated(
    asked: Request, systems: Names, pool: str | None, test_from: Day | None, by_day: bool
) -> tuning.Evaluation:
    with working() as runtime:
        return tuning.evaluate(asked, as_list(systems), pool, test_from, by_day, runtime)


def tune(
    logs: Logs,
    to: Place,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    pool: str | None = None,
    test_from: Day | None = None,
    by_day: bool = False,
    trials: int = 400,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Search a system's settings, write them to the file `to`, and return the scores before and after."""
    asked = request(logs, system, config, overrides, accept)
    return tuned(asked, to, pool, test_from, by_day, trials, seed, workers, scheduler).scores.to_pandas()


def tuned(
    asked: Request,
    to: Place,
    pool: str | None,
    test_from: Day | None,
    by_day: bool,
    trials: int,
    seed: int,
    workers: int | None,
    scheduler: str | None,
) -> tuning.Tuning:
    with working(workers, scheduler) as runtime:
        return tuning.tune(asked, locate(to), pool, test_from, by_day, trials, seed, runtime)
