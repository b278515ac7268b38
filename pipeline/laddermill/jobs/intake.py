"""A job's logs found and fetched, and those that have changed parsed."""

import contextlib
import datetime as dt
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from msgspec import structs

from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import quoted
from laddermill.io.buckets import Stamp
from laddermill.io.filters import source_of
from laddermill.io.listing import LogFile, fetched
from laddermill.io.locations import origin_path, plain_origin
from laddermill.io.tables import DatabaseTable
from laddermill.jobs.job import Job
from laddermill.jobs.outputs import inputs_of_ladder, protect
from laddermill.jobs.side_files import aliases_of, side_origins
from laddermill.ledger.files import Copy, FedFile, distinct, may_have_pieces, recognise, with_partners
from laddermill.ledger.policy import follows_files, has_datasets
from laddermill.ledger.renames import follow_datasets, moved_inputs
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import HOME
from laddermill.model.roster import Roster
from laddermill.model.settings import Given, Log, Settings, as_names, read_section, without
from laddermill.parse.feed import Feed, find_logs, logs_in, read_feed
from laddermill.parse.reader import ReadOptions
from laddermill.rating.rules import resolve
from laddermill.replay.schedule import Rulebook, Schedule
from laddermill.stops.columns import (
    check_home_is_named,
    header_stops,
    idle_source_stops,
    no_home,
    source_stops,
)
from laddermill.stops.gate import Stop
from laddermill.store.blobs import checksum
from laddermill.store.catalog import NOT_OF_READING, Input, sources_of
from laddermill.store.migrate import with_origins


class Fetcher:
    def __init__(self, job: Job, settings_hash_of: Callable[[LogFile], str]) -> None:
        self._job, self._settings_hash_of = job, settings_hash_of
        self._scratch = job.folder.blobs.scratch if job.folder and job.writer else None
        # Of all the objects that were listed, even those that turned out to be no logs.
        self.stamps: dict[str, Stamp] = {}

    def changed(self, files: list[LogFile]) -> Iterator[LogFile]:
        """Those that have changed come fetched. Each other one stands for the logs that it gave before."""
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
        doubtful = [file for file in files if not file.content.is_as(known(file))]
        doubtful.sort(key=lambda file: file.content.written)
        done = {}
        with self._job.runtime.stage("Fetching", sum(file.size for file in doubtful), "bytes") as advance:
            for file in self._job.runtime.threads.map(
                lambda f: fetched(f, known(f), self._scratch), doubtful
            ):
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


def settings_hash_of(log: Log) -> str:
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
                f"{file.label} has no such "
                "place. Save it to a file, and feed that."
            )
    return found


def read(job: Job, found: list[LogFile] | None = None) -> Intake:
    base, settings, runtime, request = job.base.version, job.settings, job.runtime, job.request
    before, _ = resolve(base.settings)
    if not job.is_new:
        _check_readable_as_before(job, before)
    if request.as_of is not None:
        # A slip shows before the logs are read.
        job.schedule.calendar.resolve(request.as_of, dt.date.today())
    held = job.held.version if job.held else base
    # A later match that the ladder holds was accepted, and stays when its file is read again.
    latest = max(job.latest, held.segments[-1].extent.last_time if held.segments else NEVER)
    digests = {own.get("match"): settings_hash_of(settings.log.under(own)) for own in ({}, *settings.sources)}

    def hash_for(file: LogFile) -> str:
        return digests[file.source.get("match")]

    fetcher, is_dataset = Fetcher(job, hash_for), has_datasets(settings.log)
    found = logs_of(job, fetcher) if found is None else found
    logs = distinct(found)
    inputs = moved_inputs(with_origins(base, logs), job.ladder_path, logs)
    inputs, gone = follow_datasets(inputs, logs, hash_for) if is_dataset else (inputs, [])
    reread = request.reread or request.force
    files = recognise(logs, inputs, hash_for, reread, latest, runtime.threads, is_dataset)
    files = list(map(fetcher.to_parse, files))
    how = ReadOptions(
        settings.log,
        settings.timezone,
        runtime.sizes,
        job.spool,
        all_bad_rows=job.command == "check",
        forgotten=job.forgotten,
        true_names=aliases_of(job).true_names if settings.aliases else None,
        latest=FOREVER if "dates" in request.accept else latest,
    )
    _check_ids_stay(job, files)
    roster = job.base.roster()
    known = len(roster)

    def widened(spans: list[tuple[int, int]]) -> list[LogFile]:
        nonlocal files
        files = list(map(fetcher.to_parse, with_partners(files, gone, spans)))
        return [fed.file for fed in files if fed.must_parse]

    changed = [fed.file for fed in files if fed.must_parse]
    has_partners = any(map(may_have_pieces, files))
    feed = read_feed(changed, how, roster, base.day_first, runtime, widened if has_partners else None)
    if job.is_new and feed.no_logs and not any(log.last_line for log in feed.logs):
        raise DataError(feed.no_logs[0].cause)
    if _has_advantage(job.schedule):
        had_it = job.held is not None and _has_advantage(Schedule.of(held))
        books = map(job.schedule.rulebook, roster.pools.strings.to_pylist())
        needs_home = np.array([_has_advantage(book) for book in books], bool)[roster.names.tags]
        check_home_is_named(feed, settings.log, job.known_files if had_it else (), needs_home)
        if not had_it:
            _check_held_have_home(
                job, needs_home, inputs, {fed.file.origin for fed in files if fed.must_parse}
            )
    others = {other.file.origin for other in feed.no_logs}
    files = [fed for fed in files if fed.file.origin not in others]

    log_settings = dict(base.log_settings)
    copies = []
    for fed, log, codes in zip((fed for fed in files if fed.must_parse), feed.logs, feed.codes, strict=True):
        # Outside a dataset an empty file says nothing, so its previous copy stays the one to compare with.
        if log.last_line or not fed.earlier or fed.dataset:
            copy = Copy.parsed(fed, log, codes, hash_for(fed.file), job.number)
            copy = copy.noting(corrects=settings.log.under(fed.file.source).corrections)
            copies.append(replace(copy, as_read_before=_as_read_before(job, fed, log_settings, how, roster)))
    for own in (*settings.sources, {}):
        log_settings[digests[own.get("match")]] = job.schedule.given.get("log", {}) | without(own, ["match"])
    pools = job.held.blobs.get(held.roster)["pool"] if job.held and held.roster and feed.logs else None
    stops = header_stops(feed, settings.log, before, job.known_files, pools)
    if settings.sources:
        taken = _sources_by_hash(inputs, settings)
        stops += source_stops(feed, settings, taken)
        stops += idle_source_stops(found, feed, settings, before, taken)
    has_new_names = job.is_new or len(roster) > known
    return Intake(
        files, feed, copies, inputs, log_settings, roster, has_new_names, stops, fetcher.stamps, gone
    )


def _sources_by_hash(inputs: tuple[Input, ...], settings: Settings) -> dict[str, Given]:
    return {copy.sha256: own for copy in inputs if (own := source_of(settings, origin_path(copy.origin)))}


def _check_ids_stay(job: Job, files: list[FedFile]) -> None:
    """Under other ids, a file's matches would all count twice."""

    def form(log: Log) -> tuple[str, int]:
        return log.id_prefix, max(len(as_names(log.columns.get("match_id", ""))), 1)

    log_settings, log = job.base.version.log_settings, job.settings.log
    for fed in () if follows_files(log) else files:
        if fed.must_parse and fed.earlier and fed.earlier[-1].has_ids:
            old = read_section(Log, log_settings[fed.earlier[-1].settings_hash], "log.")
            if form(old) != form(log.under(fed.file.source)):
                raise UsageError(
                    f"{fed.file.label} was read with another id_prefix or match_id, so its matches would all "
                    "come again under new ids. Build the ladder from all its logs with laddermill run, and "
                    "these settings."
                )


def _has_advantage(rules: Schedule | Rulebook) -> bool:
    return any(era.rules.traits.advantage for era in rules.eras)


def _check_held_have_home(
    job: Job, needs_home: np.ndarray, inputs: tuple[Input, ...], parsed: set[str]
) -> None:
    """A new advantage is refused for the long logs that are not read now, as a run would refuse it."""
    if job.settings.log.columns.get("home") in ("", []):
        return
    log_settings = job.base.version.log_settings
    unsaid = [
        copy
        for copy in {copy.origin or copy.arrival_base: copy for copy in inputs}.values()
        if copy.is_long
        and copy.rows
        and not (copy.origin and copy.origin in parsed)
        and "home" not in log_settings.get(copy.settings_hash, {}).get("columns", {})
    ]
    # An export says who is at home without a setting.
    bases = np.array([copy.arrival_base for copy in inputs])
    in_need: set[str | int] = set()
    with_home: set[str | int] = set()
    for matches in job.base.matches(with_ids=False) if unsaid else ():
        needs_it = needs_home[matches.player[matches.offsets[:-1]]]
        for origins, which in ((in_need, needs_it), (with_home, matches.flags & HOME > 0)):
            found = sources_of(bases, matches.arrival[which])
            origins.update(inputs[n].origin or inputs[n].arrival_base for n in np.unique(found).tolist())
    for copy in unsaid:
        if (copy.origin or copy.arrival_base) in in_need - with_home:
            raise no_home(copy.path, is_held=True)


def _as_read_before(
    job: Job, fed: FedFile, log_settings: dict[str, Given], how: ReadOptions, roster: Roster
) -> Copy | None:
    """A file parsed once more with its origin's old settings, which shows the stored rows that it stands for.

    A mirror needs none of that, and nor does a file that has only ever grown.
    """
    if not fed.earlier or follows_files(how.log):
        return None
    log = read_section(Log, log_settings[fed.earlier[-1].settings_hash], "log.")
    now = how.log.under(fed.file.source)
    log = log._replace(**{key: getattr(now, key) for key in NOT_OF_READING})
    has_only_grown = fed.keeps_its_bytes and all(copy.has_grown for copy in fed.earlier[1:])
    if log != now and not has_only_grown:
        # The old settings may not fit the file at all, as when a header was renamed.
        with contextlib.suppress(DataError):
            feed = read_feed(
                [replace(fed.file, source={})],
                replace(how, log=log),
                roster,
                job.base.version.day_first,
                job.runtime,
            )
            return Copy.parsed(fed, feed.logs[0], feed.codes[0], "", job.number)
    return None


def _check_readable_as_before(job: Job, before: Settings) -> None:
    """Refuse the changes of settings that stored matches cannot follow."""
    settings = job.settings
    if settings.timezone != before.timezone:
        raise UsageError(
            f"The ladder's timezone is {quoted(before.timezone)}, and its matches were read in it. To change "
            f"it to {quoted(settings.timezone)}, rebuild from the logs with laddermill run."
        )
    old, new = (each.log.columns.get("match_id", "") for each in (before, settings))
    parts = {1 if isinstance(headers, str) else max(len(headers), 1) for headers in (old, new)}
    if len(parts) > 1 and any(s.extent.without_id < s.extent.count for s in job.base.version.segments):
        raise UsageError(
            "The ladder's ids were made of other headers than log.columns.match_id now names, so its matches "
            "would all come again under new ids. Build it from all its logs with laddermill run, and these "
            "settings."
        )
