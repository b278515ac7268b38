"""`laddermill forget`."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say
from laddermill.errors import UsageError
from laddermill.text import listed, quoted


@options.command
@options.ladder
@click.argument("players", nargs=-1, required=True, metavar="PLAYER...")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(folder: Path, players: tuple[str, ...], yes: bool) -> None:
    """Put a pseudonym in a player's place, for good.

    It reaches every file and version of the ladder, and all later logs. No rating changes.
    """
    from laddermill.jobs.forget import forget
    from laddermill.runtime.workers import local_runtime
    from laddermill.store.folder import Folder

    def confirm(accounts: list[str]) -> None:
        say(f"This erases {listed(accounts)} from {folder}, and cannot be undone.", aside=True)
        try:
            click.confirm("Go on?", abort=True, err=True)
        except click.Abort:
            raise UsageError("Nothing was changed. To forget without being asked, give --yes.") from None

    with local_runtime(progress_bar) as runtime:
        pseudonyms = forget(Folder(folder), players, runtime, None if yes else confirm)
    for player, pseudonym in pseudonyms.items():
        say(f"{quoted(player)} is now {pseudonym}.")
    say("Your own logs, side files, reports and backups are as they were.")
