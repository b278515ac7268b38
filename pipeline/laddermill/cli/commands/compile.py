"""`laddermill compile`."""

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say


@options.command
@click.option(
    "--system", "names", multiple=True, metavar="NAME", help="Only this system, which is quicker. Repeatable."
)
def compile(names: tuple[str, ...]) -> None:
    """Compile everything ahead of time, as an image's build step."""
    from laddermill.jobs.compile import compile_kernels
    from laddermill.runtime.workers import local_runtime

    with local_runtime(progress_bar) as runtime:
        say(f"The compiled code is in {compile_kernels(names, runtime)}.")
