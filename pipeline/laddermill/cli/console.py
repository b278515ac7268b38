"""Words on the terminal. All of it passes through `plain`, since any message may hold users' text."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import click

from laddermill.base.text import plain
from laddermill.base.workers import Advance, ignore


def say(text: str = "", aside: bool = False, **style: Any) -> None:
    """Print to stdout, or as an aside to stderr."""
    stream = sys.stderr if aside else sys.stdout
    safe = "\n".join(map(plain, text.split("\n")))
    encoding = getattr(stream, "encoding", None) or "utf-8"
    safe = safe.encode(encoding, "backslashreplace").decode(encoding)
    click.echo(click.style(safe, **style) if style else safe, file=stream)


def show_error(message: str) -> None:
    say(f"Error: {message}", aside=True, fg="red")


def show_warning(message: Warning | str, *details: Any, **more: Any) -> None:
    say(f"Warning: {message}", aside=True, fg="yellow")


@contextlib.contextmanager
def progress_bar(name: str, total: int, unit: str) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield ignore
        return
    from rich import progress
    from rich.console import Console
    from rich.text import Text

    class Rate(progress.ProgressColumn):
        def render(self, task: progress.Task) -> Text:
            if not task.speed:
                return Text()
            return Text(f"{task.speed / 1e6:,.0f} MB/s" if unit == "bytes" else f"{task.speed:,.0f} {unit}/s")

    columns = (
        "{task.description}",
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        Rate(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(name, total=total or None)
        yield lambda amount: bar.advance(task, amount)
