"""Building a stored ladder, and adding to it."""

from laddermill.api.calls import Names, Overrides, Place, request, target, working
from laddermill.ingest.feed import Logs
from laddermill.jobs import run as run_job
from laddermill.jobs import update as update_job
from laddermill.jobs.build import BuildResult as BuildResult
from laddermill.jobs.request import Request
from laddermill.jobs.summary import Summary
from laddermill.model.calendar import Day
from laddermill.model.settings import Config
from laddermill.store.folder import Folder
from laddermill.tables import save_tables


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
    asked = request(
        logs,
        system,
        config,
        overrides,
        accept,
        as_of=as_of,
        force=force,
        dry_run=dry_run,
        to=target(to, table),
    )
    return build("run", asked, out, workers, scheduler).summary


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
    """Merge logs into the ladder in `out`. `config` replaces its stored settings; `overrides` amend them."""
    if not out:
        raise TypeError("update() needs out=, the ladder's folder")
    logs = () if logs is None else logs
    asked = request(
        logs,
        system,
        config,
        overrides,
        accept,
        as_of=as_of,
        force=force,
        reread=reread,
        dry_run=dry_run,
        to=target(to, table),
    )
    return build("update", asked, out, workers, scheduler).summary


def build(
    command: str, asked: Request, out: Place, workers: int | None, scheduler: str | None
) -> BuildResult:
    job, folder = run_job.run if command == "run" else update_job.update, Folder(out)
    with working(workers, scheduler) as runtime:
        result = job(asked, folder, runtime)
    # A dry run leaves `to` alone as well, since that is what a game or a site reads.
    if asked.to is not None and not asked.dry_run:
        save_tables([result.leaderboard()], asked.to)
    return result
