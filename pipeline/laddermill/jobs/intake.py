"""The logs that have changed, parsed into new copies."""

import contextlib
from dataclasses import dataclass, replace

from laddermill.base.errors import DataError
from laddermill.io.buckets import Stamp
from laddermill.io.filters import source_of
from laddermill.io.listing import LogFile
from laddermill.io.locations import origin_path
from laddermill.jobs.job import Job
from laddermill.jobs.refusals import refuse_other_ids, refuse_unknown_home
from laddermill.jobs.scan import Scan
from laddermill.jobs.side_files import aliases_of
from laddermill.ledger.files import Copy, FedFile, may_have_pieces, with_partners
from laddermill.ledger.policy import follows_files
from laddermill.model.calendar import FOREVER
from laddermill.model.roster import Roster
from laddermill.model.settings import Given, Log, read_section, without
from laddermill.parse.feed import Feed, read_feed
from laddermill.parse.reader import ReadOptions
from laddermill.rating.rules import resolve
from laddermill.stops.columns import (
    header_stops,
    idle_source_stops,
    source_stops,
)
from laddermill.stops.gate import Stop
from laddermill.store.catalog import NOT_OF_READING, Input


@dataclass(frozen=True)
class Intake:
    # All the logs of the command. `feed` has those that had to be parsed.
    files: list[FedFile]
    feed: Feed
    copies: list[Copy]
    # The ladder's records of earlier copies, with their origins as they are now.
    inputs: tuple[Input, ...]
    log_settings: dict[str, Given]
    # The ladder's names, and then the new ones.
    roster: Roster
    has_new_names: bool
    stops: list[Stop]
    stamps: dict[str, Stamp]
    # The records of the files that the datasets of this command no longer hold.
    gone: list[Input]


def parse(job: Job, scanned: Scan) -> Intake:
    base, settings, files, gone = job.base.version, job.settings, scanned.files, scanned.gone
    how = ReadOptions(
        settings.log,
        settings.timezone,
        job.runtime.sizes,
        job.spool,
        all_bad_rows=job.command == "check",
        forgotten=job.forgotten,
        true_names=aliases_of(job).true_names if settings.aliases else None,
        latest=FOREVER if "dates" in job.request.accept else scanned.latest,
        including=tuple(job.schedule.includes),
    )
    refuse_other_ids(base, settings.log, files)
    roster = job.base.roster()
    known_names = len(roster)

    def with_other_pieces(spans: list[tuple[int, int]]) -> list[LogFile]:
        """The changed files, and the unchanged ones that may hold the rest of their matches."""
        nonlocal files
        files = list(map(scanned.fetcher.to_parse, with_partners(files, gone, spans)))
        return [fed.file for fed in files if fed.must_parse]

    changed = [fed.file for fed in files if fed.must_parse]
    widen = with_other_pieces if any(map(may_have_pieces, files)) else None
    feed = read_feed(changed, how, roster, base.day_first, job.runtime, widen)
    if job.is_new and feed.no_logs and not any(log.last_line for log in feed.logs):
        raise DataError(feed.no_logs[0].cause)
    refuse_unknown_home(job, feed, roster, scanned.inputs)
    no_logs = {other.file.origin for other in feed.no_logs}
    files = [fed for fed in files if fed.file.origin not in no_logs]

    copies = []
    for fed, log, codes in zip((fed for fed in files if fed.must_parse), feed.logs, feed.codes, strict=True):
        # Outside a dataset an empty file says nothing, so its previous copy stays the one to compare with.
        if log.last_line or not fed.earlier or fed.dataset:
            source = fed.file.source
            copy = Copy.parsed(fed, log, codes, scanned.settings_hashes[source.get("match")], job.number)
            copy = copy.noting(corrects=settings.log.under(source).corrections)
            copies.append(replace(copy, as_read_before=_as_read_before(job, fed, how, roster)))
    log_settings = dict(base.log_settings)
    for source in (*settings.sources, {}):
        given = job.schedule.given.get("log", {}) | without(source, ["match"])
        log_settings[scanned.settings_hashes[source.get("match")]] = given
    return Intake(
        files,
        feed,
        copies,
        scanned.inputs,
        log_settings,
        roster,
        has_new_names=job.is_new or len(roster) > known_names,
        stops=_stops(job, scanned, feed),
        stamps=scanned.fetcher.stamps,
        gone=gone,
    )


def _stops(job: Job, scanned: Scan, feed: Feed) -> list[Stop]:
    """The stops for headers that the settings name, and for sources whose globs miss."""
    settings, (before, _) = job.settings, resolve(job.base.version.settings)
    roster = job.held.table(job.held.version.roster) if job.held and feed.logs else None
    stops = header_stops(
        feed, settings.log, before, job.known_files, None if roster is None else roster["pool"]
    )
    if settings.sources:
        sources = ((copy.sha256, source_of(settings, origin_path(copy.origin))) for copy in scanned.inputs)
        by_hash = {sha256: source for sha256, source in sources if source}
        stops += source_stops(feed, settings, by_hash)
        stops += idle_source_stops(scanned.found, feed, settings, before, by_hash)
    return stops


def _as_read_before(job: Job, fed: FedFile, how: ReadOptions, roster: Roster) -> Copy | None:
    """A file parsed once more with its origin's old settings, which shows the stored rows that it stands for.

    A mirror needs none of that, and nor does a file that has only ever grown.
    """
    if not fed.earlier or follows_files(how.log):
        return None
    log = read_section(Log, job.base.version.log_settings[fed.earlier[-1].settings_hash], "log.")
    now = how.log.under(fed.file.source)
    log = log._replace(**{key: getattr(now, key) for key in NOT_OF_READING})
    has_only_grown = fed.keeps_its_bytes and all(copy.has_grown for copy in fed.earlier[1:])
    if log != now and not has_only_grown:
        # The old settings may not fit the file at all, as when a header was renamed.
        with contextlib.suppress(DataError):
            feed = read_feed(
                [replace(fed.file, source={})],
                replace(how, log=log, including=()),
                roster,
                job.base.version.day_first,
                job.runtime,
            )
            return Copy.parsed(fed, feed.logs[0], feed.codes[0], "", job.number)
    return None
