"""Which objects of a bucket a job fetches: those that differ from what the ladder has noted of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from msgspec import structs

from laddermill.io.buckets import BucketPath, Stamp
from laddermill.io.listing import LogFile
from laddermill.io.objects import fetched
from laddermill.jobs.job import Job
from laddermill.ledger.files import FedFile
from laddermill.parse.feed import logs_in
from laddermill.store.catalog import Input, plain_place


class Fetcher:
    def __init__(self, job: Job, reading_of: Callable[[LogFile], str]) -> None:
        self._job, self._reading_of = job, reading_of
        self._scratch = job.folder.blobs.scratch if job.folder and job.writer else None
        # Of all the objects that were listed, even those that turned out to be no logs.
        self.stamps: dict[str, Stamp] = {}

    def changed(self, files: list[LogFile]) -> Iterator[LogFile]:
        """Those that have changed come fetched. Each other one stands for the logs that it gave before."""
        base, request = self._job.base.version, self._job.request
        copies: dict[str, dict[str, Input]] = defaultdict(dict)
        for copy in base.inputs:
            copies[copy.place.partition("\n")[0]][copy.place] = copy

        def known(file: LogFile) -> Stamp | None:
            stamp = base.stamps.get(file.place)
            # What was passed over in a folder is an error if it is named singly.
            if file.named_singly and (request.reread or request.force or not copies[file.place]):
                return None
            return stamp if stamp and stamp.reading == self._reading_of(file) else None

        # The oldest go first, so that the second in which the newest were written has time to pass.
        doubtful = [file for file in files if not file.content.is_as(known(file))]
        doubtful.sort(key=lambda file: file.content.written)
        done = {}
        with self._job.runtime.stage("Fetching", sum(file.size for file in doubtful), "bytes") as advance:
            for file in self._job.runtime.threads.map(
                lambda f: fetched(f, known(f), self._scratch), doubtful
            ):
                done[file.place] = file
                advance(file.size)
        for file in files:
            file = done.get(file.place) or fetched(file, known(file))
            assert file.stamp
            stamp = self.stamps[file.place] = structs.replace(file.stamp, reading=self._reading_of(file))
            if not isinstance(file.content, BucketPath):
                yield file
                continue
            for copy in copies[file.place].values():
                if (copy.sha256, copy.reading) == (stamp.sha256, stamp.reading):
                    yield replace(file, place=copy.place, size=copy.size or file.size)

    def to_parse(self, fed: FedFile) -> FedFile:
        """An unchanged object may have to be read all the same, as when a changed one has half of a match."""
        if not fed.must_parse or not isinstance(fed.file.content, BucketPath):
            return fed
        job, file = self._job, fetched(replace(fed.file, place=fed.file.label), None, self._scratch)
        sheets = logs_in(file, job.settings.log.under(file.source), job.spool)
        sheet = next((own.sheet for own in sheets if plain_place(own.place) == fed.file.place), None)
        return replace(fed, file=replace(file, place=fed.file.place, sheet=sheet))
