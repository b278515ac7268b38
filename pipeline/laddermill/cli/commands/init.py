"""`laddermill init`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say
from laddermill.text import plain

if TYPE_CHECKING:
    from laddermill.guess.reading import Question


def _ask(question: "Question") -> str | None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    answers = [*question.answers, None]
    say(question.text, bold=True)
    for number, answer in enumerate(answers, 1):
        say(f"  {number}. {answer or 'None of these.'}")
    return answers[int(click.prompt("Which", type=click.IntRange(1, len(answers)))) - 1]


@options.command
@options.logs
@click.option(
    "--to",
    type=options.PATH,
    default="laddermill.toml",
    show_default=True,
    metavar="FILE.toml",
    help="The settings file to write.",
)
@click.option("--force", is_flag=True, help="Replace that file if it is there.")
@options.system
@options.settings
def init(to: Path, **given: Any) -> None:
    """Work out how to read a log, and write the settings for run.

    It judges columns by their values as well as their headers, and asks where it cannot tell who won.
    """
    from laddermill.cli.views.check import show_what_a_run_would_hold
    from laddermill.jobs.init import Dialogue, init
    from laddermill.runtime.databases import Database, is_url
    from laddermill.runtime.workers import local_runtime

    def show(sentences: list[str]) -> None:
        say("\n".join(["It reads like this:", *(f"  {plain(sentence)}" for sentence in sentences)]))

    with local_runtime(progress_bar) as runtime:
        _, checked = init(options.request(**given), to, runtime, Dialogue(show, _ask))
    show_what_a_run_would_hold(checked)
    logs = [Database(log).label if is_url(log) else log for log in given["logs"]]
    say(
        f"Wrote {to}. Next:\n  "
        f"{shlex.join(['laddermill', 'run', *logs, '--config', str(to), '--out', 'ladder'])}"
    )
