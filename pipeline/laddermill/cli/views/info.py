"""What `info` prints."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from laddermill.base.text import counted, plain
from laddermill.cli.console import say
from laddermill.cli.output import deliver, show_rows, text
from laddermill.io.settings_file import dotted_lines, value_text
from laddermill.io.tables import Destination, to_json

_INPUTS_SHOWN = 20


def show_info(about: dict[str, Any], folder: Path, form: str, to: Destination | None) -> None:
    if form == "json" and to is None:
        say(to_json(about).decode())
    elif not deliver([pa.Table.from_pylist(about["inputs"])], form, to):
        holds = ", ".join(
            counted(about[key], noun)
            for key, noun in (("matches", "match"), ("players", "player"), ("pools", "pool"))
        )
        say(f"{folder}: {holds}, rated by {' and '.join(about['systems'])} as of {about['as_of']}.")
        say(
            f"Matches from {about['first_day']} to {about['last_day']}; "
            f"{counted(about['snapshots'], 'snapshot')}; format {about['format']}."
        )
        say("\nSettings", bold=True)
        # As lines of a settings file, which work wherever that file lies.
        say("\n".join(map(plain, dotted_lines(about["settings"] | about["side_files"]))) or "The defaults.")
        if about["overrides"]:
            say("\nGiven with --set, on top of any settings file", bold=True)
        for key, value in about["overrides"].items():
            say(plain(f"{key}={'' if value is None else value_text(value)}"))
        say("\nVersions, newest first; rollback returns to the second")
        names = "created", "command", "laddermill", ">matches", ">added", ">corrected", ">removed"
        show_rows(about["versions"], {name.title(): text(name.lstrip(">")) for name in (">version", *names)})
        say(f"\nInputs, the last {min(len(about['inputs']), _INPUTS_SHOWN)} of {len(about['inputs']):,}")
        show_rows(
            about["inputs"][-_INPUTS_SHOWN:],
            {">Version": text("version"), "File": text("path"), "SHA-256": text("sha256")},
        )
