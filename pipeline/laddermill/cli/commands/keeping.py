"""Looking after a ladder: `info`, `export`, `verify`, `rollback`, `forget` and `compile`."""

import shlex
from pathlib import Path

import click

import laddermill
from laddermill.base.errors import UsageError
from laddermill.base.text import counted, listed, quoted
from laddermill.cli import options
from laddermill.cli.console import say


@options.command
@options.ladder
@options.output
def info(folder: Path, form: str, to: options.To) -> None:
    """Say what a ladder holds, and where it came from.

    As JSON this is one object. As CSV, or in a file, it is the table of inputs.
    """
    from laddermill.cli.views.info import show_info

    if to is not None:
        options.open_ladder(folder, to)
    show_info(laddermill.info(folder), folder, form, to)


@options.command
@options.ladder
@options.output
def export(folder: Path, form: str, to: options.To) -> None:
    """Give the stored matches back as one clean log, in replay order."""
    from laddermill.api.keeping import exported
    from laddermill.cli.output import deliver

    deliver(exported(folder, to), "csv" if form == "table" else form, to)


@options.command
@options.ladder
@click.option(
    "--repair", is_flag=True, help="Rebuild whatever is derived: snapshots, the leaderboard, checkpoints."
)
def verify(folder: Path, repair: bool) -> None:
    """Check every file, and compare with a full replay."""
    if mended := laddermill.verify(folder, repair):
        say("\n".join(mended), aside=True)
        say("Rebuilt all derived files.")
    say(f"{folder} is sound.")


@options.command
@options.ladder
def rollback(folder: Path) -> None:
    """Undo the last run or update. Repeat it to go further back."""
    now = laddermill.rollback(folder)
    say(
        f"{folder} is back at version {now['version']}: {counted(now['matches'], 'match')}, as of "
        f"{now['as_of']}. {counted(now['steps_left'], 'earlier version')} left."
    )


@options.command
@options.ladder
@click.argument("players", nargs=-1, required=True, metavar="PLAYER...")
@click.option("--yes", is_flag=True, help="Do not ask first.")
def forget(folder: Path, players: tuple[str, ...], yes: bool) -> None:
    """Put a pseudonym in a player's place, for good.

    It reaches every file and version of the ladder, and all later logs. No rating changes.
    """

    def confirm(accounts: list[str]) -> None:
        say(f"This erases {listed(accounts)} from {folder}, and cannot be undone.", aside=True)
        try:
            click.confirm("Go on?", abort=True, err=True)
        except click.Abort:
            raise UsageError("Nothing was changed. To forget without being asked, give --yes.") from None

    pseudonyms = laddermill.forget(folder, players, confirm=None if yes else confirm)
    for player, pseudonym in pseudonyms.items():
        say(f"{quoted(player)} is now {pseudonym}.")
    view = options.open_ladder(folder, None)
    strangers = view.index.strangers(list(pseudonyms.values()))
    hiding = [f"--set leaderboard.hidden+={name}" for name in pseudonyms.values() if name not in strangers]
    if hiding:
        closed = view.schedule.closed_day
        since = f" after the closed days, which end on {closed}" if closed else ""
        say(f"Whoever had a rank and a page keeps them under the new name. To hide them{since}:")
        say(f"  laddermill update --out {shlex.quote(str(folder))} {' '.join(hiding)}")
    say("Your own logs, side files, reports and backups are as they were.")


@options.command
@click.option(
    "--system", "names", multiple=True, metavar="NAME", help="Only this system, which is quicker. Repeatable."
)
def compile(names: tuple[str, ...]) -> None:
    """Compile everything ahead of time, as an image's build step."""
    say(f"The compiled code is in {laddermill.compile(names)}.")
