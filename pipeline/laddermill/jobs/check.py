"""`check`: read logs as a run would, and keep nothing."""

from dataclasses import dataclass
from pathlib import Path

from laddermill.errors import DataError
from laddermill.ingest.reader import ReadLog
from laddermill.jobs.build import temporary_folder
from laddermill.jobs.revise import Request, Revision
from laddermill.periods import Calendar
from laddermill.spool import Spool
from laddermill.store.archive import Archive
from laddermill.store.catalog import Version
from laddermill.store.vault import SpoolVault
from laddermill.workshop import Workshop


@dataclass(frozen=True)
class Checked:
    logs: list[ReadLog]
    calendar: Calendar
    # What a run would store, or else what would stop it.
    result: Version | DataError
    players: int = 0
    stopped_by_rows: bool = False


def check(request: Request, shop: Workshop) -> Checked:
    with temporary_folder(Path(), shop) as scratch:
        spool = Spool(scratch, shop.sizes.spool_bytes)
        revision = Revision(request, Archive(Version(), SpoolVault(spool)), spool, shop)
        feed = revision.read(all_bad_rows=True)
        calendar = Calendar(revision.settings)
        try:
            timeline = revision.absorb(feed)
            timeline.snapshot_days()
        except DataError as error:
            by_rows = revision.settings.log.on_bad_rows == "fail" and not any(
                log.wrong_column for log in feed.logs
            )
            return Checked(feed.logs, calendar, error, stopped_by_rows=by_rows)
        players = timeline.cast.count_persons(timeline.states_on(timeline.as_of)["listed"])
        return Checked(feed.logs, calendar, timeline.archive.version, players)
