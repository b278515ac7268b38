"""The `laddermill` command.

Each command is its options, one call of the API, and a view of the answer. It imports its view when it runs,
so that `--help` is instant.
"""

import os
import sys
import warnings
from typing import Any

import click

from laddermill.base.errors import LaddermillError, LaddermillWarning
from laddermill.cli import ladder_commands, log_commands
from laddermill.cli.output import show_error, show_warning
from laddermill.version import __version__

_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", LaddermillWarning)
                warnings.showwarning = show_warning
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()
        except LaddermillError as error:
            show_error(str(error))
            ctx.exit(error.exit_status)
        except BrokenPipeError:
            # The reader has seen enough, as `head` does. Python would complain when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            show_error(str(error))
            ctx.exit(1)
        except KeyboardInterrupt:
            show_error("Interrupted. A ladder is never left half changed.")
            ctx.exit(_INTERRUPTED)


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="laddermill")
def main() -> None:
    """Turn match logs into ratings, snapshots and leaderboards.

    Start with: laddermill init matches.csv

    For a log to try it on: laddermill sample club
    """


# The help lists them in the order in which they are written.
for _module in (log_commands, ladder_commands):
    for _command in vars(_module).values():
        if isinstance(_command, click.Command):
            main.add_command(_command)
