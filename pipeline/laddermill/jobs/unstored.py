"""The commands that build a ladder and store nothing: `rate`, `check`, `annotate` and `evaluate --by`."""

import contextlib
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.errors import DataError
from laddermill.base.spool import Spool, temporary_spool
from laddermill.base.workers import Runtime, read_ahead
from laddermill.jobs.job import Request, unstored_job
from laddermill.jobs.publish import derive
from laddermill.jobs.scan import logs_of
from laddermill.jobs.update import next_version
from laddermill.model.calendar import FOREVER, NEVER, Calendar, Day
from laddermill.parse.feed import Feed, failing_logs
from laddermill.parse.reader import ParsedLog
from laddermill.queries.annotate import Annotations, first_rows, numbered
from laddermill.queries.balance import Balance, check_headers
from laddermill.queries.history import examples
from laddermill.queries.predict import seat_figures
from laddermill.rating.draws import DrawRates
from laddermill.replay.cursor import Cursor, are_real
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version


def rate(request: Request, runtime: Runtime) -> LadderView:
    view = unstored_ladder(request, Spool(None), runtime)
    return view.with_version(derive(view, runtime, {}, None).version)


def unstored_ladder(request: Request, spool: Spool, runtime: Runtime) -> LadderView:
    """The logs' matches in a spool, ready to be replayed."""
    return next_version(unstored_job(request, spool, runtime))


@dataclass(frozen=True)
class Checked:
    logs: list[ParsedLog]
    calendar: Calendar
    # What a run would store, or else what would stop it.
    result: Version | DataError
    players: int = 0
    stopped_by_rows: bool = False
    # A few matches as sentences, and what `look` made of the ladder.
    examples: list[str] = field(default_factory=list)
    seen: Any = None


def check(
    request: Request, runtime: Runtime, look: Callable[[LadderView], Any] = lambda view: None
) -> Checked:
    """`look` is shown the ladder, which is gone when this returns."""
    with temporary_spool(runtime) as spool:
        job = unstored_job(request, spool, runtime, "check")
        parsed: list[Feed] = []
        try:
            view = next_version(job, on_parsed=parsed.append)
            view.snapshot_days()
        except DataError as error:
            if not parsed:
                raise
            (feed,) = parsed
            is_strict = bool(failing_logs(feed, job.settings))
            by_rows = is_strict and not any(log.wrong_column for log in feed.logs)
            return Checked(feed.logs, job.schedule.calendar, error, stopped_by_rows=by_rows)
        if request.compares_systems:
            # No system is chosen yet, and the default one may be far too slow for these matches.
            is_listed = np.zeros(len(view.index), bool)
            for matches in view.replay_input.batches(NEVER, FOREVER):
                is_listed[matches.player] = True
        else:
            is_listed = view.states_on(view.as_of)["listed"]
        players = view.index.count_persons(is_listed)
        return Checked(
            parsed[0].logs,
            view.calendar,
            view.reader.version,
            players,
            examples=examples(view),
            seen=look(view),
        )


def annotate(request: Request, runtime: Runtime) -> Generator[pa.Table, None, None]:
    """The logs are read twice: to be rated, and to be given back, each row as soon as it is rated."""
    with temporary_spool(runtime) as spool:
        job = unstored_job(request, spool, runtime)
        parsed: list[Feed] = []
        view = next_version(job, numbered(logs_of(job)), parsed.append)
        (feed,) = parsed
        annotated = Annotations(feed.logs, spool, runtime.sizes, has_after=True)
        with contextlib.closing(_adding_figures(view, annotated, runtime)) as adding:
            tables = read_ahead(annotated.tables(feed.files, job.settings.log, adding), depth=1)
            yield from (table for table in tables if len(table))


def _adding_figures(
    view: LadderView, annotated: Annotations, runtime: Runtime
) -> Generator[float, None, None]:
    """Replay a batch at each step, and yield the first row that may not have its figures yet."""
    own_pools = replace(view.replay_input, only=view.predicted_in(None))
    cursor = Cursor(own_pools, own_pools.first_states(), NEVER, FOREVER)
    draws, firsts = DrawRates(cursor.pools), first_rows(view.reader, runtime.threads)
    with runtime.stage("Rating", view.reader.version.matches, "matches") as advance:
        for rules, matches, events in read_ahead(cursor.parts_to(FOREVER, are_real), depth=1):
            annotated.add(matches, seat_figures(rules.system, matches, events, view.index.pool, draws))
            advance(len(matches))
            yield min(row for time, row in firsts if time >= matches.time[0])


def balance(
    request: Request,
    headers: list[str],
    pool: str | None,
    since: Day | None,
    until: Day | None,
    runtime: Runtime,
) -> pa.Table:
    """The logs are read twice: to be rated, and for the values under these headers."""
    parsed: list[Feed] = []

    def check_feed(feed: Feed) -> None:
        check_headers(feed.logs, headers)
        parsed.append(feed)

    with temporary_spool(runtime) as spool:
        job = unstored_job(request, spool, runtime)
        view = next_version(job, numbered(logs_of(job)), check_feed)
        (feed,) = parsed
        sums = Balance(feed.logs, spool, runtime.sizes, headers)
        after = view.time_before(since)
        end = FOREVER if until is None else view.calendar.end_of(view.day(until))
        own_pools = replace(view.replay_input, only=view.predicted_in(pool))
        with runtime.stage("Rating", view.reader.count(NEVER, end), "matches") as advance:
            cursor = Cursor(own_pools, own_pools.first_states(), NEVER, end, advance)
            cursor.skip_to(after)
            for rules, matches, events in read_ahead(cursor.parts_to(end, are_real)):
                sums.add(rules.system, matches, events)
        if not sums.matches:
            raise DataError(
                f"No match is rated in these days and pools. The logs run from {view.first_day} to "
                f"{view.last_day}. Look at --test-from, --until and --pool."
            )
        return sums.table(feed.files, job.settings.log)
