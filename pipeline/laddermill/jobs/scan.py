"""A job's logs found and fetched, and compared with the ladder's records to see which have changed."""

import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import structs

from laddermill.base.errors import UsageError
from laddermill.io.buckets import Stamp
from laddermill.io.listing import LogFile, fetched
from laddermill.io.locations import origin_path, plain_origin
from laddermill.io.tables import DatabaseTable
from laddermill.jobs.job import Job
from laddermill.jobs.outputs import inputs_of_ladder, protect
from laddermill.jobs.refusals import refuse_changed_basics
from laddermill.jobs.side_files import side_origins
from laddermill.ledger.files import FedFile, distinct, recognise
from laddermill.ledger.policy import follows_files, has_datasets
from laddermill.ledger.renames import follow_datasets, moved_inputs
from laddermill.model.calendar import NEVER
from laddermill.model.settings import Log
from laddermill.parse.feed import find_logs, logs_in
from laddermill.store.blobs import checksum
from laddermill.store.catalog import Input
from laddermill.store.migrate import with_origins


class Fetcher:
    """Downloads the objects of a bucket that differ from what the ladder has noted of them."""

    def __init__(self, job: Job, settings_hash_of: Callable[[LogFile], str]) -> None:
        self._job, self._settings_hash_of = job, settings_hash_of
        self._scratch = job.folder.blobs.scratch if job.folder and job.writer else None
        # The stamps of all the objects that were listed, even those that turned out to be no logs.
        self.stamps: dict[str, Stamp] = {}

    def changed(self, files: list[LogFile]) -> Iterator[LogFile]:
        """The changed objects, fetched. An unchanged one stands for the logs that it gave before."""
        base, request = self._job.base.version, self._job.request
        copies: dict[str, dict[str, Input]] = defaultdict(dict)
        for copy in base.inputs:
            copies[origin_path(copy.origin)][copy.origin] = copy

        def known(file: LogFile) -> Stamp | None:
            stamp = base.stamps.get(file.origin)
            # What was passed over in a folder is an error if it is named singly.
            if file.named_singly and (request.reread or request.force or not copies[file.origin]):
                return None
            return stamp if stamp and stamp.settings_hash == self._settings_hash_of(file) else None

        # The oldest go first, so that the second in which the newest were written has time to pass.
        unsure = [file for file in files if not file.content.is_as(known(file))]
        unsure.sort(key=lambda file: file.content.written)
        done = {}
        with self._job.runtime.stage("Fetching", sum(file.size for file in unsure), "bytes") as advance:
            for file in self._job.runtime.threads.map(lambda f: fetched(f, known(f), self._scratch), unsure):
                done[file.origin] = file
                advance(file.size)
        for file in files:
            file = done.get(file.origin) or fetched(file, known(file))
            assert file.stamp
            stamp = self.stamps[file.origin] = structs.replace(
                file.stamp, settings_hash=self._settings_hash_of(file)
            )
            if not file.is_unfetched:
                yield file
                continue
            for copy in copies[file.origin].values():
                if (copy.sha256, copy.settings_hash) == (stamp.sha256, stamp.settings_hash):
                    yield replace(file, origin=copy.origin, size=copy.size or file.size)

    def to_parse(self, fed: FedFile) -> FedFile:
        """An unchanged object may have to be read all the same, as when a changed one has half of a match."""
        if not fed.must_parse or not fed.file.is_unfetched:
            return fed
        job, file = self._job, fetched(replace(fed.file, origin=fed.file.label), None, self._scratch)
        sheets = logs_in(file, job.settings.log.under(file.source), job.spool)
        sheet = next((own.sheet for own in sheets if plain_origin(own.origin) == fed.file.origin), None)
        return replace(fed, file=replace(file, origin=fed.file.origin, sheet=sheet))


@dataclass(frozen=True)
class Scan:
    # The logs as they were found, and each distinct one with the ladder's records of its earlier copies.
    found: list[LogFile]
    files: list[FedFile]
    # All the ladder's records, with their origins as they are now, and those that have left their dataset.
    inputs: tuple[Input, ...]
    gone: list[Input]
    # The time after which a finished match lies in the future.
    latest: int
    # The hash of the [log] settings of each source, by its glob. None stands for all other files.
    settings_hashes: dict[str | None, str]
    fetcher: Fetcher


def scan(job: Job, found: list[LogFile] | None = None) -> Scan:
    """`found` are logs to take in place of the request's own."""
    base, settings, request = job.base.version, job.settings, job.request
    if not job.is_new:
        refuse_changed_basics(base, settings)
    if request.as_of is not None:
        # A slip shows before the logs are read.
        job.schedule.calendar.resolve(request.as_of, dt.date.today())
    segments = job.held.version.segments if job.held else ()
    # A later match that the ladder holds was accepted, and stays when its file is read again.
    latest = max(job.latest, segments[-1].extent.last_time if segments else NEVER)
    hashes = {own.get("match"): _settings_hash(settings.log.under(own)) for own in ({}, *settings.sources)}

    def hash_for(file: LogFile) -> str:
        return hashes[file.source.get("match")]

    fetcher, is_dataset = Fetcher(job, hash_for), has_datasets(settings.log)
    found = logs_of(job, fetcher) if found is None else found
    logs = distinct(found)
    inputs = moved_inputs(with_origins(base, logs), job.ladder_path, logs)
    inputs, gone = follow_datasets(inputs, logs, hash_for) if is_dataset else (inputs, [])
    reread = request.reread or request.force
    files = recognise(logs, inputs, hash_for, reread, latest, job.runtime.threads, is_dataset)
    return Scan(found, list(map(fetcher.to_parse, files)), inputs, gone, latest, hashes, fetcher)


def _settings_hash(log: Log) -> str:
    """A digest of how logs are read. It leaves out defaults, so that a new setting does not change it."""
    given = {key: value for key, value in log._asdict().items() if value != getattr(Log(), key)}
    return checksum(msgspec.json.encode(given, order="sorted"))[:16]


def logs_of(job: Job, fetcher: Fetcher | None = None) -> list[LogFile]:
    """The command's logs. Its side files and its own output are passed over in a folder."""
    to, sides = job.request.to, list(side_origins(job).values())
    own = to.database.file if isinstance(to, DatabaseTable) else to
    fetcher = fetcher or Fetcher(job, lambda file: "")
    found = find_logs(
        job.request.logs, job.settings, job.spool, [*sides, *filter(None, [own])], fetcher.changed
    )
    if to and not isinstance(to, DatabaseTable):
        named = [
            file.label if file.stamp else file.content
            for file in found
            if file.stamp or isinstance(file.content, Path)
        ]
        protect(
            to, [*named, *sides, *(inputs_of_ladder(job.held.version) if job.held else ())], job.settings.log
        )
    if job.is_new and not found:
        raise UsageError("There is no ladder yet, and no log to build one from. Name a log.")
    for file in found:
        if job.folder and follows_files(job.settings.log) and not file.origin:
            raise UsageError(
                f'Under log.mode = "{job.settings.log.mode}", a log is known by where it is, and '
                f"{file.label} is not in a file. Save it to a file, and give that."
            )
    return found
