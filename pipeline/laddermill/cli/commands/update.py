"""`laddermill update`."""

from typing import Any

import click

from laddermill.cli import options
from laddermill.cli.building import build, building_options


@options.command
@click.argument("logs", nargs=-1, metavar="[LOG...]")
@building_options
def update(**given: Any) -> None:
    """Merge new, late, corrected and voided matches into a ladder.

    The result always equals a full rebuild. With no log, it moves --as-of or re-rates under changed settings.
    --config replaces the stored settings, and --set amends them.
    """
    build("update", **given)
