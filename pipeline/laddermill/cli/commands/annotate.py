"""`laddermill annotate`."""

from typing import Any

from laddermill.cli import options
from laddermill.cli.console import progress_bar


@options.command
@options.logs
@options.system
@options.settings
@options.output
def annotate(form: str, to: options.To, **given: Any) -> None:
    """Give a log back, with ratings and predictions beside each row."""
    from laddermill.cli.output import deliver
    from laddermill.jobs.annotate import annotate
    from laddermill.runtime.workers import local_runtime

    with local_runtime(progress_bar) as runtime:
        deliver(annotate(options.request(**given, to=to), runtime), "csv" if form == "table" else form, to)
