"""`laddermill export`."""

from pathlib import Path

from laddermill.cli import options


@options.command
@options.ladder
@options.output
def export(folder: Path, form: str, to: options.To) -> None:
    """Give the stored matches back as one clean log, in replay order."""
    from laddermill.cli.output import deliver
    from laddermill.queries.export import export
    from laddermill.rating.rules import resolve
    from laddermill.store.folder import Folder

    reader = Folder(folder).open()
    settings, _ = resolve(reader.version.settings)
    deliver(export(reader, settings.log.ignore_case), "csv" if form == "table" else form, to)
