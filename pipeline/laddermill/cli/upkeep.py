"""The commands for looking after a ladder."""

from pathlib import Path

import click

from laddermill.cli import options
from laddermill.cli.console import progress_bar, say
from laddermill.errors import StoreError
from laddermill.text import counted

_INPUTS_SHOWN = 20


@options.command
@options.ladder
@options.output
def info(folder: Path, form: str, to: Path | None) -> None:
    """Say what a ladder holds, and where it came from.

    As JSON this is one object. As CSV, or in a file, it is the table of inputs.
    """
    import json

    import pyarrow as pa

    from laddermill.cli.output import deliver, show_rows, text
    from laddermill.jobs.describe import describe
    from laddermill.settings import flattened
    from laddermill.store.folder import Folder
    from laddermill.tables import to_json

    about = describe(Folder(folder))
    if form == "json" and to is None:
        say(to_json(about).decode())
    elif not deliver([pa.Table.from_pylist(about["inputs"])], form, to):
        holds = ", ".join(
            counted(about[key], noun)
            for key, noun in (("matches", "match"), ("players", "player"), ("pools", "pool"))
        )
        say(f"{folder}: {holds}, rated by {about['system']} as of {about['as_of']}.")
        say(
            f"Matches from {about['first_day']} to {about['last_day']}; "
            f"{counted(about['snapshots'], 'snapshot')}; format {about['format']}."
        )
        say("\nSettings", bold=True)
        settings = (
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in flattened(about["settings"])
        )
        say("\n".join(settings) or "The defaults.")
        say("\nVersions, newest first; rollback returns to the second")
        names = "created", "command", "laddermill", ">matches", ">added", ">corrected", ">removed"
        show_rows(about["versions"], {name.title(): text(name.lstrip(">")) for name in (">version", *names)})
        say(f"\nInputs, the last {min(len(about['inputs']), _INPUTS_SHOWN)} of {len(about['inputs']):,}")
        show_rows(
            about["inputs"][-_INPUTS_SHOWN:],
            {">Version": text("version"), "File": text("path"), "SHA-256": text("sha256")},
        )


@options.command
@options.ladder
@options.output
def export(folder: Path, form: str, to: Path | None) -> None:
    """Give the stored matches back as one clean log, in replay order."""
    from laddermill.analysis.export import export
    from laddermill.cli.output import deliver
    from laddermill.rating.rules import resolve
    from laddermill.store.folder import Folder

    archive = Folder(folder).open()
    settings, _ = resolve(archive.version.settings)
    deliver(export(archive, settings.log.ignore_case), "csv" if form == "table" else form, to)


@options.command
@options.ladder
@click.option(
    "--repair", is_flag=True, help="Rebuild whatever is derived: snapshots, the leaderboard, checkpoints."
)
def verify(folder: Path, repair: bool) -> None:
    """Check every file, and compare with a full replay."""
    from laddermill.jobs import upkeep
    from laddermill.store.folder import Folder
    from laddermill.workshop import local_workshop

    with local_workshop(progress_bar) as shop:
        problems = upkeep.verify(Folder(folder), shop)
        if problems and repair:
            say("\n".join(problems), aside=True)
            upkeep.repair(Folder(folder), shop)
            say("Rebuilt all derived files.")
            problems = upkeep.verify(Folder(folder), shop)
    if problems:
        remedy = "verify --repair rebuilds snapshots, the leaderboard, checkpoints and indexes."
        raise StoreError("\n".join([f"{folder} is damaged.", *problems, remedy]))
    say(f"{folder} is sound: all checksums match, and what is published equals a full replay.")


@options.command
@options.ladder
def rollback(folder: Path) -> None:
    """Undo the last run or update. Repeat it to go further back."""
    from laddermill.jobs.upkeep import rollback
    from laddermill.store.folder import Folder
    from laddermill.workshop import local_workshop

    with local_workshop(progress_bar) as shop:
        restored = rollback(Folder(folder), shop)
    version = restored.version
    say(
        f"{folder} is back at version {version.number}: {counted(version.matches, 'match')}, as of "
        f"{version.as_of}. {counted(restored.steps_left, 'earlier version')} left."
    )
