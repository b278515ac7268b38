"""Looking after a stored ladder. A job is imported when it is needed, since that takes longer than `info`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from laddermill.api.calls import Names, Place, as_list, frame_unless_saved, protect_ladder, target, working
from laddermill.base.errors import StoreError
from laddermill.io.tables import Destination
from laddermill.queries import info as info_job
from laddermill.queries.export import export as stored_matches
from laddermill.replay.schedule import Schedule
from laddermill.store.folder import Folder

if TYPE_CHECKING:
    import pandas as pd


def info(path: Place) -> dict[str, Any]:
    """What a ladder holds, its settings, its versions and its input files."""
    return info_job.info(Folder(path))


def export(path: Place, to: Place | None = None, *, table: str | None = None) -> pd.DataFrame | None:
    """The stored matches as one clean log. With `to` they are streamed there instead."""
    place = target(to, table)
    return frame_unless_saved(exported(path, place), place)


def exported(path: Place, to: Destination | None) -> Iterator[pa.Table]:
    reader = Folder(path).open()
    protect_ladder(to, reader.version)
    return stored_matches(reader, Schedule.of(reader.version).settings.log.ignore_case)


def verify(path: Place, repair: bool = False) -> list[str]:
    """Raise StoreError if a ladder is damaged. With `repair`, mend what can be, and return what was wrong."""
    from laddermill.jobs import upkeep

    folder, mended = Folder(path), []
    with working() as runtime:
        problems = upkeep.verify(folder, runtime)
        if problems and repair:
            upkeep.repair(folder, runtime)
            mended, problems = problems, upkeep.verify(folder, runtime)
    if problems:
        remedy = "verify --repair rebuilds snapshots, the leaderboard, checkpoints and indexes."
        raise StoreError("\n".join([f"{path} is damaged.", *problems, remedy]))
    return mended


def rollback(path: Place) -> dict[str, Any]:
    """Undo the last run or update, and say what the ladder now holds."""
    from laddermill.jobs import upkeep

    with working() as runtime:
        restored = upkeep.rollback(Folder(path), runtime)
    holds = {key: getattr(restored.version, key) for key in ("matches", "players", "as_of")}
    return {"version": restored.version.number, **holds, "steps_left": restored.steps_left}


def forget(
    path: Place, players: Names, *, confirm: Callable[[list[str]], None] | None = None
) -> dict[str, str]:
    """Put pseudonyms in these players' place in a stored ladder, and return them. It cannot be undone.

    `confirm` is first called with the accounts that are meant, and may raise to stop it.
    """
    from laddermill.jobs import forget as forget_job

    with working() as runtime:
        return forget_job.forget(Folder(path), as_list(players), runtime, confirm)


def compile(systems: Names = ()) -> Path:
    """Compile every kernel ahead of time, for these systems or for all. Returns where they are kept."""
    from laddermill.jobs.compile import compile_kernels

    with working() as runtime:
        return compile_kernels(as_list(systems), runtime)
