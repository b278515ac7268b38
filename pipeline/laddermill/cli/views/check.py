"""What `check` prints."""

from laddermill.api.checking import CheckResult
from laddermill.base.errors import DataError, StopError
from laddermill.base.text import counted, listed, plain
from laddermill.cli.console import say
from laddermill.cli.output import deliver, show_rows, text
from laddermill.cli.views.build import counts_in_words
from laddermill.io.tables import Destination
from laddermill.model.calendar import Calendar
from laddermill.parse.feed import bad_rows_message
from laddermill.parse.reader import ParsedLog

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
