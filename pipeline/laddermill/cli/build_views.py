"""What `run`, `update` and `check` print."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.analysis.standings import only_ranked
from laddermill.cli.console import say
from laddermill.cli.diff_views import show_changes
from laddermill.cli.output import deliver, show_leaderboard, show_rows, text
from laddermill.errors import DataError
from laddermill.ingest.faults import BAD_ROW_COLUMNS, COMPANION
from laddermill.ingest.feed import bad_rows_message
from laddermill.ingest.reader import ReadLog
from laddermill.jobs.build import Outcome
from laddermill.jobs.check import Checked
from laddermill.periods import Calendar
from laddermill.store.folder import REJECTED
from laddermill.tables import to_json
from laddermill.text import counted, listed, plain

_TOP = 10
_COUNTS = ("added", "corrected", "removed", "duplicates", "unplayed", "rejected")
_LAYOUTS = {
    "wide": "a row for each match",
    "winner-loser": "a row for each match, winner first",
    "long": "a row for each player in a match",
    "voids": "ids of void matches",
}


def _counts(source: object) -> str:
    return ", ".join(f"{getattr(source, name):,} {name}" for name in _COUNTS)


def show_outcome(
    command: str, outcome: Outcome, dry_run: bool, out: Path, form: str, to: Path | None
) -> None:
    summary, for_people = outcome.summary, form == "table"
    if to is not None:
        deliver([only_ranked(outcome.standings())], form, to)
    if form == "json":
        say(to_json({**summary, **({"movers": summary.movers} if dry_run else {})}).decode())
    elif form == "csv":
        deliver([pa.Table.from_pylist([dict(summary)])], form, None)
    elif dry_run:
        if summary.movers:
            show_changes("Would move most", pa.Table.from_pylist(summary.movers))
    elif command == "run":
        show_leaderboard(only_ranked(outcome.standings()), _TOP, outcome.zone, all_pools=False)
        say()

    if for_people:
        holds = f"{counted(summary.matches, 'match')} and {counted(summary.players, 'player')}"
        say(f"{out} {'would hold' if dry_run else 'holds'} {holds}, as of {summary.as_of}.")
        say(f"{_counts(summary)}; {summary.replayed:,} replayed.")
    notes = []
    if outcome.changed_settings:
        notes.append(f"Settings changed: {', '.join(outcome.changed_settings)}.")
    if command == "update" and summary.changed_from:
        notes.append(f"Standings {'would change' if dry_run else 'changed'} from {summary.changed_from} on.")
    if (for_people or command == "update") and (outcome.snapshots_written or outcome.snapshots_removed):
        removed = f", {outcome.snapshots_removed:,} removed" if outcome.snapshots_removed else ""
        notes.append(f"{counted(outcome.snapshots_written, 'snapshot')} written{removed}.")
    if summary.rejected and not dry_run:
        notes.append(f"The rejected rows are in {out / REJECTED}.")
    if for_people and (dry_run or outcome.is_unchanged):
        notes.append("This was a dry run: nothing was changed." if dry_run else "Nothing changed.")
    if notes:
        say(" ".join(notes), aside=not for_people)


def show_check(checked: Checked, form: str, to: Path | None) -> None:
    bad_rows = pa.concat_tables([log.bad_rows.select(BAD_ROW_COLUMNS) for log in checked.logs])
    bad_rows = bad_rows.filter(pc.not_equal(bad_rows["cause"], COMPANION.cause))
    if not deliver([bad_rows], form, to):
        for log in checked.logs:
            _show_reading(log, checked.calendar)
        if len(bad_rows):
            say(bad_rows_message(checked.logs, most=None))
        if not isinstance(checked.result, DataError):
            holds = f"{counted(checked.result.matches, 'match')} and {counted(checked.players, 'player')}"
            say(f"A run would hold {holds}: {_counts(checked.result.counts)}.")
    if isinstance(checked.result, DataError):
        if len(bad_rows) and checked.stopped_by_rows:
            raise DataError(
                "A run would stop at these bad rows. Mend them, or give --set log.on_bad_rows=skip"
            )
        raise checked.result


def _show_reading(log: ReadLog, calendar: Calendar) -> None:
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
        f"{counted(log.matches, 'match')}, {len(log.voids):,} void, {log.unplayed:,} unplayed, "
        f"{log.rejected:,} with bad rows\n"
    )
