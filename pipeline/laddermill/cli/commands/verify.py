"""`laddermill verify`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say
from laddermill.errors import StoreError


@options.command
@options.ladder
@click.option(
    "--repair", is_flag=True, help="Rebuild whatever is derived: snapshots, the leaderboard, checkpoints."
)
def verify(folder: Path, repair: bool) -> None:
    """Check every file, and compare with a full replay."""
    from laddermill.jobs.repair import repair as rebuild
    from laddermill.jobs.verify import verify
    from laddermill.runtime.workers import local_runtime
    from laddermill.store.folder import Folder

    with local_runtime(progress_bar) as runtime:
        problems = verify(Folder(folder), runtime)
        if problems and repair:
            say("\n".join(problems), aside=True)
            rebuild(Folder(folder), runtime)
            say("Rebuilt all derived files.")
            problems = verify(Folder(folder), runtime)
    if problems:
        remedy = "verify --repair rebuilds snapshots, the leaderboard, checkpoints and indexes."
        raise StoreError("\n".join([f"{folder} is damaged.", *problems, remedy]))
    say(f"{folder} is sound: all checksums match, and what is published equals a full replay.")
