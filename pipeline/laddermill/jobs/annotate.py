"""`annotate`: a log's own rows, each with what was known and expected before it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from laddermill.ingest.feed import find_logs
from laddermill.jobs.request import Request
from laddermill.jobs.revise import Revision
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.settings import merge_settings
from laddermill.queries.annotated import Annotations, numbered
from laddermill.queries.predictions import seat_figures
from laddermill.rating.draws import DrawRates
from laddermill.rating.rules import resolve
from laddermill.runtime.spool import Spool, temporary_folder
from laddermill.runtime.workers import Runtime, read_ahead
from laddermill.store.blobs import SpoolBlobStore
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader


def annotate(request: Request, runtime: Runtime) -> Iterator[pa.Table]:
    """The logs are read twice: to be rated, and to be given back."""
    with temporary_folder(Path(), runtime) as scratch:
        spool = Spool(scratch, runtime.sizes.spool_bytes)
        settings, _ = resolve(merge_settings(request.config, request.overrides))
        files = numbered(find_logs(request.logs, settings, spool))
        empty = VersionReader(Version(), SpoolBlobStore(spool))
        revision = Revision(replace(request, logs=files), empty, spool, runtime)
        intake = revision.read()
        annotated = Annotations(intake.feed.logs, spool, runtime.sizes, has_after=True)
        view = revision.next_version(intake)

        cursor, draws = view.cursor(NEVER, FOREVER), DrawRates(len(view.index.pools))
        played = (
            (*batch, cursor.rules.system) for batch in cursor.events_to(FOREVER, lambda m: m.arrival >= 0)
        )
        with runtime.stage("Rating", view.reader.version.matches, "matches") as advance:
            for matches, events, system in read_ahead(played):
                annotated.add(matches, seat_figures(system, matches, events, view.index.pool, draws))
                advance(len(matches))
        yield from read_ahead(annotated.tables(files, settings.log))
