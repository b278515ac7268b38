"""What `run`, `update` and `check` print."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from laddermill.api.building import BuildResult
from laddermill.api.checking import CheckResult
from laddermill.base.errors import DataError, StopError
from laddermill.base.text import counted, listed, plain
from laddermill.cli.console import say
from laddermill.cli.output import deliver, show_rows, text
from laddermill.cli.views.diff import show_changes, show_summary
from laddermill.cli.views.leaderboard import FOR_READING, show_leaderboard
from laddermill.io.filters import REJECTED
from laddermill.io.tables import Destination, to_json
from laddermill.model.calendar import Calendar
from laddermill.parse.feed import bad_rows_message
from laddermill.parse.reader import ParsedLog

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


_LAYOUTS = {
    "wide": "a row for each match",
    "winner-loser": "a row for each match, winner first",
    "long": "a row for each player in a match",
    "many": "a row for each match of many players",
    "places": "a row for each match, in order of finish",
    "empty": "empty",
    "voids": "ids of void matches",
}


def show_check(result: CheckResult, form: str, to: Destination | None) -> None:
    """It ends by raising what would stop a run."""
    checked, bad_rows = result._checked, result._bad_rows
    if to is not None:
        say(f"Wrote {to}.", aside=True)
    elif not deliver([bad_rows], form, None):
        for log in checked.logs:
            _show_how_read(log, checked.calendar)
        if len(bad_rows):
            say(bad_rows_message(checked.logs, most=None))
        show_what_a_run_would_hold(result)
    if len(bad_rows) and checked.stopped_by_rows and not isinstance(result.error, StopError):
        # The error itself would list them again.
        raise DataError("A run would stop at these bad rows. Mend them, or give --set log.on_bad_rows=skip")
    if result.error:
        raise result.error


def show_what_a_run_would_hold(result: CheckResult) -> None:
    if counts := result.counts:
        holds = f"{counted(counts['matches'], 'match')} and {counted(counts['players'], 'player')}"
        say(f"A run would hold {holds}: {counts_in_words(counts)}.")


def _show_how_read(log: ParsedLog, calendar: Calendar) -> None:
    say(f"{plain(log.label)}: {_LAYOUTS[log.layout.kind]}")
    rows = [
        {"name": name, "headers": listed(log.headers[i] for i in indexes)}
        for name, indexes in log.layout.columns.items()
    ]
    show_rows(rows, {"Column": text("name"), "Header": text("headers")})
    if ignored := [
        header for index, header in enumerate(log.headers) if index not in log.layout.indexes and header
    ]:
        say(f"Ignored: {listed(ignored, 12)}")
    if log.batches:
        order = "day first" if log.dates.assumed_day_first else "month first"
        if log.dates.day_first is not None:
            order = "day first" if log.dates.day_first else "month first"
        forms = ", ".join(order if form == "day and month" else form for form in log.dates.forms)
        first, last = (
            min(extent.first_time for extent, _ in log.batches),
            max(extent.last_time for extent, _ in log.batches),
        )
        say(f"Dates: {forms}; from {calendar.day_of(first)} to {calendar.day_of(last)} ({calendar.zone.key})")
    say(
        f"{counted(log.matches, 'match')}, {len(log.strikes):,} void, {log.unplayed:,} unplayed, "
        f"{log.rejected:,} with bad rows\n"
    )
