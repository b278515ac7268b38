"""What `run` and `update` print."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from laddermill.api.building import BuildResult
from laddermill.base.text import counted, plain
from laddermill.cli.console import say
from laddermill.cli.output import deliver
from laddermill.cli.views.diff import show_changes, show_summary
from laddermill.cli.views.leaderboard import FOR_READING, show_leaderboard
from laddermill.io.tables import Destination, to_json
from laddermill.store.folder import REJECTED

_TOP = 10
_VALUE_LENGTH = 80
_COUNTS = ("added", "corrected", "removed", "duplicates", "unplayed", "rejected")


def counts_in_words(counts: Mapping[str, Any]) -> str:
    names = [*_COUNTS, *(name for name in ("skipped", "unrated") if counts.get(name))]
    return ", ".join(f"{counts[name]:,} {name}" for name in names)


def _overrides_in_words(overrides: Mapping[str, Any]) -> str:
    """As `--set` takes them, with long values cut short."""

    def text(value: Any) -> str:
        whole = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
        whole = "" if value is None else " ".join(whole.split())
        return whole if len(whole) <= _VALUE_LENGTH else f"{whole[:_VALUE_LENGTH]}…"

    return ", ".join(f"{key}={text(value)}" for key, value in overrides.items())


def show_build(
    command: str, result: BuildResult, dry_run: bool, out: Path, form: str, to: Destination | None
) -> None:
    summary, for_people = result.summary, form == "table"
    if to is not None:
        say(f"A dry run does not write {to}." if dry_run else f"Wrote {to}.", aside=True)
    if form == "json":
        say(
            to_json(
                {**summary, **({"movers": summary.movers, "pools": summary.pools} if dry_run else {})}
            ).decode()
        )
    elif form == "csv":
        deliver([pa.Table.from_pylist([dict(summary)])], form, None)
    elif dry_run:
        if summary.movers:
            show_changes("Would move most", pa.Table.from_pylist(summary.movers))
        if summary.pools:
            show_summary(summary.pools)
            say()
    elif command == "run":
        ranked = result.board().leaderboard(also=FOR_READING)
        show_leaderboard(ranked, _TOP, result.view.calendar.zone, all_pools=False)
        say()

    if for_people:
        holds = f"{counted(summary.matches, 'match')} and {counted(summary.players, 'player')}"
        say(f"{out} {'would hold' if dry_run else 'holds'} {holds}, as of {summary.as_of}.")
        say(f"{counts_in_words(summary)}; {summary.replayed:,} replayed.")
    if summary.new_players and (for_people or command == "update"):
        say(f"New players: {', '.join(map(plain, summary.new_players))}", aside=not for_people)
    if summary.overrides and for_people:
        say(plain(f"Set by commands: {_overrides_in_words(summary.overrides)}"))
    notes = []
    if result.changed_settings:
        notes.append(f"Settings changed: {', '.join(result.changed_settings)}.")
    if command == "update" and summary.changed_from:
        notes.append(f"Standings {'would change' if dry_run else 'changed'} from {summary.changed_from} on.")
    if (for_people or command == "update") and (result.snapshots_written or result.snapshots_removed):
        removed = f", {result.snapshots_removed:,} removed" if result.snapshots_removed else ""
        notes.append(f"{counted(result.snapshots_written, 'snapshot')} written{removed}.")
    if summary.rejected and not dry_run:
        notes.append(f"The rejected rows are in {out / REJECTED}.")
    if for_people and (dry_run or result.is_unchanged):
        notes.append("This was a dry run: nothing was changed." if dry_run else "Nothing changed.")
    if notes:
        say(" ".join(notes), aside=not for_people)
