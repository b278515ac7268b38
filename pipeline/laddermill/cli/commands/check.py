"""`laddermill check`."""

from typing import Any

from laddermill.cli import options
from laddermill.cli.console import progress_bar


@options.command
@options.logs
@options.system
@options.settings
@options.output
def check(form: str, to: options.To, **given: Any) -> None:
    """Say how logs would be read, and list every bad row.

    It writes no ladder. With --format or --to, it gives the bad rows as a table.
    """
    from laddermill.cli.views.check import show_check
    from laddermill.jobs.check import check
    from laddermill.runtime.workers import local_runtime

    with local_runtime(progress_bar) as runtime:
        checked = check(options.request(**given, to=to), runtime)
    show_check(checked, form, to)
