"""Building a stored ladder, and adding to it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from laddermill.api import public
from laddermill.api.answers import FOR_PEOPLE, Standings
from laddermill.api.arguments import Columns, Names, Output, Overrides, Place, working
from laddermill.base.errors import UsageError
from laddermill.io.filters import REJECTED
from laddermill.io.locations import locate
from laddermill.io.settings_file import Config, read_job
from laddermill.io.tables import Destination, save_tables
from laddermill.jobs import update as update_job
from laddermill.jobs.job import Command, Request
from laddermill.jobs.publish import BuildResult, Summary
from laddermill.model.calendar import Day
from laddermill.model.settings import JobTable, Period
from laddermill.parse.feed import Logs
from laddermill.stops.gate import accepted_kinds
from laddermill.store.folder import Folder

__all__ = ["Built", "Summary", "holds_ladder", "read_job", "request", "run", "update"]


@dataclass(frozen=True)
class Built:
    command: Command
    out: Path
    # The leaderboard's file or table, and the pages.
    outputs: list[Destination | str]
    dry_run: bool
    details: BuildResult

    def result(self) -> Summary:
        return self.details.summary

    @property
    def rejected_file(self) -> Path:
        return self.out / REJECTED

    def standings(self, top: int) -> Standings:
        ranked = self.details.board().leaderboard(also=FOR_PEOPLE)
        return Standings([ranked], Output(), self.details.view, top)


@public
def run(
    logs: Logs = (),
    out: Place = "",
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    every: Period | None = None,
    accept: Names = (),
    as_of: Day | None = None,
    force: bool = False,
    dry_run: bool = False,
    to: Place | None = None,
    table: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Built:
    """Build the ladder in `out` from these logs alone, replacing what it had.

    With neither, it does what the [job] of `config` says.
    """
    return _build("run", **locals())


@public
def update(
    logs: Logs = (),
    out: Place = "",
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    columns: Columns = None,
    query: str | None = None,
    every: Period | None = None,
    accept: Names = (),
    as_of: Day | None = None,
    force: bool = False,
    reread: bool = False,
    dry_run: bool = False,
    to: Place | None = None,
    table: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Built:
    """Merge logs into the ladder in `out`. `config` replaces its file's settings; `overrides` last.

    With neither `logs` nor `out`, it does what the [job] of `config` says.
    """
    return _build("update", **locals())


def _build(
    command: Command,
    logs: Logs,
    out: Place,
    to: Place | None,
    table: str | None,
    workers: int | None,
    scheduler: str | None,
    **given: Any,
) -> Built:
    job = JobTable()
    if logs is None or (isinstance(logs, list | tuple) and not logs):
        logs = ()
        if not out and given["config"] is not None:
            job = _whole_job(given["config"])
            logs, out = job.logs, job.out
            if to is None:
                to, table = job.to or None, job.table or None
        elif command == "run":
            raise UsageError("run needs a log.")
    if not out:
        raise TypeError(f"{command}() needs out=, the ladder's folder, or only a config= that has [job]")
    asked = request(logs, **given, to=Output.of(to, table).to, has_query=bool(given["query"]))
    folder = Folder(out)
    with working(workers, scheduler) as runtime:
        details = update_job.update(asked, folder, runtime, command)
    # A dry run leaves `to` alone as well, since that is what a game or a site reads.
    if asked.to is not None and not asked.dry_run:
        save_tables([details.board().leaderboard()], asked.to)
    pages = [page for page in (job.report, job.site) if page]
    if pages and not asked.dry_run:
        from laddermill.api.ladder import load

        load(out).report(job.report, title=job.title, site=job.site)
    return Built(command, Path(out), [*filter(None, [asked.to]), *pages], asked.dry_run, details)


def _whole_job(config: Config) -> JobTable:
    job = read_job(config)
    if not job.logs or not job.out:
        raise UsageError("Give a log and --out DIR, or put logs and out under [job] in the settings file.")
    # Before any work is done, and before a URL that may hold a password can be shown.
    for page in filter(None, (job.report, job.site)):
        Output(locate(page)).protect()
    return job


def holds_ladder(path: Place) -> bool:
    return bool(Folder(path).read_manifest().versions)


def request(
    logs: Logs,
    system: str | None,
    config: Config,
    overrides: Overrides,
    columns: Columns,
    query: str | None,
    accept: Names,
    *,
    every: Period | None = None,
    force: bool = False,
    **rest: Any,
) -> Request:
    """What a job is asked. `columns`, `every`, `query` and `system` are short for overrides, and win."""
    overrides = dict(overrides or {})
    for name, headers in (columns or {}).items():
        overrides[f"log.columns.{name}"] = list(headers) if isinstance(headers, tuple) else headers
    shorthands = {"snapshots.every": every, "log.query": query, "system": system}
    overrides |= {key: value for key, value in shorthands.items() if value}
    return Request(logs, config, overrides, force=force, accept=accepted_kinds(accept, force), **rest)
