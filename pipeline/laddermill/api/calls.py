"""What every call shares: its request, its runtime, and the guard of where it writes."""

import os
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from laddermill.api import PROGRESS
from laddermill.base.cluster import open_runtime
from laddermill.base.workers import Runtime
from laddermill.io.listing import find_files
from laddermill.io.settings_file import Config
from laddermill.io.tables import DatabaseTable, Destination, destination, save_tables
from laddermill.io.urls import is_database_url, is_url
from laddermill.jobs.job import Request
from laddermill.jobs.outputs import inputs_of_ladder, protect, side_files_of
from laddermill.parse.feed import Logs
from laddermill.replay.schedule import Schedule
from laddermill.stops.gate import accepted_kinds
from laddermill.store.catalog import Version

if TYPE_CHECKING:
    import pandas as pd

Place = str | os.PathLike[str]
Overrides: TypeAlias = Mapping[str, Any] | None
Names = str | Iterable[str]


def working(workers: int | None = None, scheduler: str | None = None) -> AbstractContextManager[Runtime]:
    return open_runtime(workers, scheduler, PROGRESS.get(), preload=["laddermill.api.worker_start"])


def request(
    logs: Logs,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    *,
    force: bool = False,
    **rest: Any,
) -> Request:
    overrides = {**(overrides or {}), **({"system": system} if system else {})}
    return Request(logs, config, overrides, force=force, accept=accepted_kinds(accept, force), **rest)


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str | int) else list(names)


def target(to: Place | DatabaseTable | None, table: str | None) -> Destination | None:
    if isinstance(to, DatabaseTable) or (to is None and table is None):
        return to
    return destination(to or "", table)


def files_of(logs: Logs) -> list[str]:
    """The files that these logs stand for. Frames, databases and standard input have none."""
    items = logs if isinstance(logs, list | tuple) else [logs]
    paths = [item for item in items if isinstance(item, str | os.PathLike) and not is_url(item)]
    return [file.label for path in paths if path != "-" for file in find_files(path)]


def protect_ladder(to: Destination | Path | None, version: Version, files: Iterable[Place] = ()) -> None:
    """Refuse to write over anything that a ladder was made from, or over one of these files."""
    settings = Schedule.of(version).settings
    places = [*inputs_of_ladder(version), *side_files_of(settings), *files]
    protect(to, [place for place in places if not is_database_url(place)], settings.log)


def frame_unless_saved(tables: Iterable[pa.Table], to: Destination | None) -> "pd.DataFrame | None":
    if to is None:
        return pa.concat_tables(tables).to_pandas()
    save_tables(tables, to)
    return None
