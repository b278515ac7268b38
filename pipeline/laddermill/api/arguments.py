"""The arguments that many functions share, and the guard of where they write."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from laddermill.api import PROGRESS
from laddermill.base.workers import Runtime
from laddermill.io.locations import Location, is_database_url, is_url, locate
from laddermill.io.tables import Destination, destination
from laddermill.model.overrides import parse_override
from laddermill.model.settings import Log
from laddermill.plots import check_file
from laddermill.replay.schedule import Schedule
from laddermill.store.catalog import Version

if TYPE_CHECKING:
    from laddermill.parse.feed import Logs

Place = str | os.PathLike[str]
Overrides: TypeAlias = Mapping[str, Any] | None
Columns: TypeAlias = Mapping[str, str | Sequence[str]] | None
Names = str | Iterable[str]


def working(workers: int | None = None, scheduler: str | None = None) -> AbstractContextManager[Runtime]:
    from laddermill.base.cluster import open_runtime

    return open_runtime(workers, scheduler, PROGRESS.get(), preload=["laddermill.api.worker_start"])


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str | int) else list(names)


def parse_overrides(assignments: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """`overrides`, from the keys and texts of `--set`. A key that takes a list gathers all its values."""

    def items(value: Any) -> list[Any]:
        return value if isinstance(value, list) else [value]

    overrides: dict[str, Any] = {}
    for key, text in assignments:
        value, earlier = parse_override(key, text), overrides.get(key)
        takes_list = isinstance(value, list) or key.startswith(("log.only.", "log.skip.", "log.skip_rows."))
        joins = takes_list and value is not None and earlier is not None
        overrides[key] = items(earlier) + items(value) if joins else value
    return overrides


def files_of(logs: Logs) -> list[str]:
    """The files that these logs stand for. Frames, databases and standard input have none."""
    from laddermill.io.listing import find_files

    items = logs if isinstance(logs, list | tuple) else [logs]
    paths = [item for item in items if isinstance(item, str | os.PathLike) and not is_url(item)]
    return [file.label for path in paths if path != "-" for file in find_files(path)]


@dataclass(frozen=True)
class Output:
    """Where a table is written, and where it is drawn."""

    to: Destination | None = None
    plot: Location | None = None

    @classmethod
    def of(cls, to: Place | None, table: str | None, plot: Place | None = None) -> Output:
        """Refuses a name whose format is unknown, before any work is done."""
        place = None if to is None and table is None else destination(to or "", table)
        if plot is None:
            return cls(place)
        check_file(Path(plot))
        return cls(place, locate(plot))

    def protect(self, inputs: Sequence[Place] = (), log: Log | None = None) -> None:
        """Refuse to write over a log, a ladder's own file, or one of these files."""
        for place in filter(None, (self.to, self.plot)):
            from laddermill.jobs.outputs import protect

            protect(place, inputs, log)

    def protect_ladder(self, version: Version, fixtures: Logs = ()) -> None:
        """Refuse to write over anything that a ladder was made from, or over these fixtures."""
        if not (self.to or self.plot):
            return
        from laddermill.jobs.outputs import inputs_of_ladder, side_files_of

        settings = Schedule.of(version).settings
        places = [*inputs_of_ladder(version), *side_files_of(settings), *files_of(fixtures)]
        self.protect([place for place in places if not is_database_url(place)], settings.log)
