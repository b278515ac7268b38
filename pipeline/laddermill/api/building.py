"""Building a stored ladder, and adding to it."""

from typing import Any

from laddermill.api.calls import Names, Overrides, Place, request, target, working
from laddermill.io.settings_file import Config
from laddermill.io.tables import save_tables
from laddermill.jobs import update as update_job
from laddermill.jobs.job import Command, Request
from laddermill.jobs.publish import BuildResult as BuildResult
from laddermill.jobs.publish import Summary
from laddermill.model.calendar import Day
from laddermill.parse.feed import Logs
from laddermill.store.folder import Folder


def run(
    logs: Logs,
    out: Place,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    as_of: Day | None = None,
    force: bool = False,
    dry_run: bool = False,
    to: Place | None = None,
    table: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Build the ladder in `out` from these logs alone, in place of what it held."""
    return _summary("run", **locals())


def update(
    logs: Logs = (),
    out: Place = "",
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    as_of: Day | None = None,
    force: bool = False,
    reread: bool = False,
    dry_run: bool = False,
    to: Place | None = None,
    table: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Summary:
    """Merge logs into the ladder in `out`. `config` replaces its file's settings; `overrides` last."""
    if not out:
        raise TypeError("update() needs out=, the ladder's folder")
    logs = () if logs is None else logs
    return _summary("update", **locals())


def _summary(
    command: Command,
    out: Place,
    to: Place | None,
    table: str | None,
    workers: int | None,
    scheduler: str | None,
    **given: Any,
) -> Summary:
    return build(command, request(**given, to=target(to, table)), out, workers, scheduler).summary


def build(
    command: Command, asked: Request, out: Place, workers: int | None, scheduler: str | None
) -> BuildResult:
    folder = Folder(out)
    with working(workers, scheduler) as runtime:
        result = update_job.update(asked, folder, runtime, command)
    # A dry run leaves `to` alone as well, since that is what a game or a site reads.
    if asked.to is not None and not asked.dry_run:
        save_tables([result.board().leaderboard()], asked.to)
    return result
