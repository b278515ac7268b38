"""Looking after a stored ladder. A job is imported when it is needed, since that takes longer than `info`."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from laddermill.api import public
from laddermill.api.arguments import Names, Output, Place, as_list, working
from laddermill.api.tables import TableAnswer
from laddermill.base.errors import StoreError
from laddermill.io.settings_file import dotted_lines, value_text
from laddermill.queries.export import export as stored_matches
from laddermill.queries.info import describe
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.store.folder import Folder


@dataclass
class Info(TableAnswer):
    """The table lists the logs."""

    path: Place
    about: dict[str, Any]

    def result(self) -> dict[str, Any]:
        self.deliver(lambda answer: None)
        return self.about

    def settings_lines(self) -> list[str]:
        """As lines of a settings file, which work wherever that file lies."""
        return list(dotted_lines(self.about["settings"] | self.about["side_files"]))

    def override_lines(self) -> list[str]:
        """As `--set` takes them."""
        overrides = self.about["overrides"]
        return [f"{key}={'' if value is None else value_text(value)}" for key, value in overrides.items()]


@public
def info(path: Place, *, to: Place | None = None, table: str | None = None) -> Info:
    """What a ladder holds, its settings, its versions and its logs. `to` gets the list of logs."""
    output, folder = Output.of(to, table), Folder(path)
    if output.to:
        output.protect_ladder(folder.open().version)
    about = describe(folder)
    return Info([pa.Table.from_pylist(about["inputs"])], output, path, about)


@public
def export(path: Place, to: Place | None = None, *, table: str | None = None) -> TableAnswer:
    """The stored matches as one clean log. With `to` they are streamed there instead."""
    output, reader = Output.of(to, table), Folder(path).open()
    output.protect_ladder(reader.version)
    return TableAnswer(stored_matches(reader, Schedule.of(reader.version).settings.log.ignore_case), output)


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


@dataclass(frozen=True)
class Erased:
    path: Place
    pseudonyms: dict[str, str]

    def result(self) -> dict[str, str]:
        return self.pseudonyms

    def still_shown(self) -> tuple[list[str], dt.date | None]:
        """The pseudonyms that are players of the ladder, and its last closed day."""
        view = LadderView(Folder(self.path).open())
        strangers = view.index.strangers(list(self.pseudonyms.values()))
        return [name for name in self.pseudonyms.values() if name not in strangers], view.schedule.closed_day


@public
def forget(path: Place, players: Names, *, confirm: Callable[[list[str]], None] | None = None) -> Erased:
    """Replace these players by pseudonyms in a stored ladder, and return them. It cannot be undone.

    `confirm` is first called with the accounts that are meant, and may raise to stop it.
    """
    from laddermill.jobs import forget as forget_job

    with working() as runtime:
        return Erased(path, forget_job.forget(Folder(path), as_list(players), runtime, confirm))


def compile(systems: Names = ()) -> Path:
    """Compile every kernel ahead of time, for these systems or for all. Returns where they are kept."""
    from laddermill.jobs.compile import compile_kernels

    with working() as runtime:
        return compile_kernels(as_list(systems), runtime)
