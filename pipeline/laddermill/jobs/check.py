"""`check`: read logs as a run would, and keep nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from laddermill.base.errors import DataError
from laddermill.base.spool import temporary_spool
from laddermill.base.workers import Runtime
from laddermill.jobs.intake import read
from laddermill.jobs.job import unstored_job
from laddermill.jobs.request import Request
from laddermill.jobs.update import next_version
from laddermill.model.calendar import Calendar
from laddermill.parse.feed import failing_logs
from laddermill.parse.reader import ParsedLog
from laddermill.queries.examples import examples
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version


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
        intake = read(job)
        feed, calendar = intake.feed, job.schedule.calendar
        try:
            view = next_version(job, intake)
            view.snapshot_days()
        except DataError as error:
            is_strict = bool(failing_logs(feed, job.settings))
            by_rows = is_strict and not any(log.wrong_column for log in feed.logs)
            return Checked(feed.logs, calendar, error, stopped_by_rows=by_rows)
        players = view.index.count_persons(view.states_on(view.as_of)["listed"])
        return Checked(
            feed.logs, calendar, view.reader.version, players, examples=examples(view), seen=look(view)
        )
