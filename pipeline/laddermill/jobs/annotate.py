"""`annotate`: a log's own rows, each with what was known and expected before it."""

from collections.abc import Generator

import pyarrow as pa

from laddermill.base.spool import temporary_spool
from laddermill.base.workers import Runtime, read_ahead
from laddermill.jobs.intake import logs_of, read
from laddermill.jobs.job import unstored_job
from laddermill.jobs.request import Request
from laddermill.jobs.update import next_version
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.queries.annotated import Annotations, numbered
from laddermill.queries.predictions import seat_figures
from laddermill.rating.draws import DrawRates


def annotate(request: Request, runtime: Runtime) -> Generator[pa.Table, None, None]:
    """The logs are read twice: to be rated, and to be given back."""
    with temporary_spool(runtime) as spool:
        job = unstored_job(request, spool, runtime)
        intake = read(job, numbered(logs_of(job)))
        annotated = Annotations(intake.feed.logs, spool, runtime.sizes, has_after=True)
        view = next_version(job, intake)
        cursor, draws = view.cursor(NEVER, FOREVER), DrawRates(len(view.index.pools))
        played = cursor.parts_to(FOREVER, lambda m: m.arrival >= 0)
        with runtime.stage("Rating", view.reader.version.matches, "matches") as advance:
            for rules, matches, events in read_ahead(played):
                annotated.add(matches, seat_figures(rules.system, matches, events, view.index.pool, draws))
                advance(len(matches))
        yield from read_ahead(annotated.tables(intake.feed.files, job.settings.log))
