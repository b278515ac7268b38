"""What `run` and `update` share: their options, and the call of the job."""

from pathlib import Path
from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar

building_options = options.together(
    click.option("--out", required=True, type=options.PATH, metavar="DIR", help="The ladder's folder."),
    options.system,
    click.option(
        "--every", metavar="PERIOD", help="Snapshots by day, week, month, quarter, year or season, or none."
    ),
    options.settings,
    options.as_of,
    click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing."),
    click.option("--force", is_flag=True, help="Accept every kind of stop, and restore struck-out matches."),
    options.output,
    options.cluster,
)


def build(
    name: str, out: Path, form: str, to: options.To, workers: int | None, scheduler: str | None, **given: Any
) -> None:
    from laddermill.cli.views.build import show_build
    from laddermill.jobs.run import run
    from laddermill.jobs.update import update
    from laddermill.runtime.cluster import open_runtime
    from laddermill.store.folder import Folder

    request = options.request(**given, accept_all=given["force"], to=to)
    with open_runtime(workers, scheduler, progress_bar) as runtime:
        result = (run if name == "run" else update)(request, Folder(out), runtime)
    show_build(name, result, request.dry_run, out, form, to)
