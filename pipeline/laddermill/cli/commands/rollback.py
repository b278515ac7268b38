"""`laddermill rollback`."""

from pathlib import Path

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say
from laddermill.text import counted


@options.command
@options.ladder
def rollback(folder: Path) -> None:
    """Undo the last run or update. Repeat it to go further back."""
    from laddermill.jobs.rollback import rollback
    from laddermill.runtime.workers import local_runtime
    from laddermill.store.folder import Folder

    with local_runtime(progress_bar) as runtime:
        restored = rollback(Folder(folder), runtime)
    version = restored.version
    say(
        f"{folder} is back at version {version.number}: {counted(version.matches, 'match')}, as of "
        f"{version.as_of}. {counted(restored.steps_left, 'earlier version')} left."
    )
