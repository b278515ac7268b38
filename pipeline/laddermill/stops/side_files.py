"""Stops about the side files: where they are, and aliases that would change closed days."""

import datetime as dt
from collections.abc import Iterator

import pyarrow as pa

from laddermill.base.text import quoted
from laddermill.stops.gate import Stop


def _naming(key: str) -> str:
    return f"Name the right one, with --set {key}=FILE"


def gone_stop(key: str, place: object) -> Stop:
    """For a ladder of an earlier release, which noted only the path as it was typed."""
    cause = f"{place} is not there, and the ladder does not say from which folder it was named."
    return Stop("settings", cause, _naming(key), f"{key} is gone")


def other_file_stop(key: str, place: object) -> Stop:
    cause = f"{place} differs from the ladder's {key}, and may be another file of that name."
    return Stop("settings", cause, _naming(key))


def closed_alias_stops(
    label: str, added: pa.Table, removed: pa.Table, closed: dt.date | None
) -> Iterator[Stop]:
    """For the rows that would join two players of the closed days, or split one."""
    answer = (
        "To keep those days, give --accept names, which leaves the change out and lists it in rejected.csv. "
        "To rewrite them instead, reopen them with --set closed="
    )
    for what, rows in (("adding", added), ("removing", removed)):
        for row in rows.to_pylist():
            where = label if row["line"] is None else f"{label}, line {row['line']}"
            cause = (
                f"{where}: {what} {quoted(row['alias'])} as an alias of {quoted(row['player'])} would change "
                f"the figures up to {closed}, which are closed."
            )
            subject = f"{what} alias {row['alias']}\n{row['player']}"
            yield Stop("names", cause, answer, subject, "the closed days are to stay as they are")
