"""Every check of a job's new version, each handed what it looks at."""

import functools
from collections.abc import Iterator

import pyarrow as pa
from msgspec.structs import replace

from laddermill.jobs.intake import Intake
from laddermill.jobs.job import Job
from laddermill.jobs.rejected import RejectedRows
from laddermill.jobs.side_files import side_table, where_named
from laddermill.ledger.diff import run_counts
from laddermill.parse.reader import line_of_player, open_log
from laddermill.replay.view import LadderView
from laddermill.stops.columns import shape_stops, unread_sheet_stops
from laddermill.stops.dates import date_stops, rewind_stops
from laddermill.stops.gate import Stop
from laddermill.stops.loss import Comparison, side_file_stops
from laddermill.stops.matches import version_stops
from laddermill.stops.misses import miss_stops
from laddermill.stops.names import RosterDiff, name_stops
from laddermill.stops.rebuild import first_update_stops
from laddermill.stops.settings import scale_stops, settings_stops, snapshot_stops
from laddermill.stops.values import check_stops, place_stops, weight_stops
from laddermill.store.catalog import Counts


def settings_stops_of(job: Job, ratings: pa.Table | None) -> list[Stop]:
    """`ratings` is the new version's ratings file."""
    if not job.held:
        return []
    held = replace(job.held.version, settings=job.resolved.as_stored(job.held.version.settings))
    stops = scale_stops(job.held, job.resolved.given, ratings)
    lasting = job.resolved.layers.overrides if job.resolved.replaces_file else None
    return settings_stops(held, job.schedule, job.resolved.overrides, lasting, stops)


def counts_of(job: Job, view: LadderView) -> Counts:
    """What the job changes. For a run, that is against the ladder that it replaces."""
    if job.command == "run" and job.held:
        return run_counts(
            job.held, view.reader, view.roster, view.replay_input.are_unrated, job.spool, job.runtime.sizes
        )
    return view.reader.version.counts


def all_stops(job: Job, intake: Intake, view: LadderView, versions: Comparison | None) -> Iterator[Stop]:
    """The stops that show in the finished version. `versions` is None if there is no ladder yet."""
    held, request = job.held, job.request
    yield from intake.stops
    yield from shape_stops(intake.feed, job.settings.log, intake.roster, versions, job.known_files)
    if versions:
        files = [fed.file for fed in intake.files]
        yield from unread_sheet_stops(files, intake.feed, job.settings.log, versions.old.inputs)
        yield from version_stops(versions, job.runtime)
        yield from side_file_stops(versions, functools.partial(side_table, job))
    yield from settings_stops_of(job, view.ratings)
    if not request.compares_systems:
        yield from snapshot_stops(held, view)
    yield from place_stops(intake.feed, view.settings.log, view.reader.version.counts_from_one)
    roster_diff = RosterDiff(held, view)
    yield from name_stops(roster_diff, intake.feed, functools.partial(_where_named, job, intake, view))
    yield from miss_stops(roster_diff, functools.partial(where_named, job), job.resolved.accounts.shared)
    if view.reader.version.segments != job.base.version.segments:
        where = functools.partial(_where, intake, view)
        yield from date_stops(held, view, job.latest, where)
        yield from weight_stops(held, view.reader, intake.feed, view.settings.log, where)
    if job.command == "update" and held and request.as_of is not None:
        yield from rewind_stops(held.version, view.as_of, view.day("today"))
    if job.command == "update" and not held and job.folder and request.to:
        yield from first_update_stops(job.folder.path, request.to)
    if job.command != "rate":
        yield from _limit_stops(job, intake, view)


def _limit_stops(job: Job, intake: Intake, view: LadderView) -> Iterator[Stop]:
    """The stops for the limits under `[checks]`."""
    held, counts, bad = job.held, view.reader.version.counts, 0
    if any(len(log.bad_rows) for log in intake.feed.logs):
        seen = held.table(held.version.rejected) if held else None
        bad = RejectedRows(intake.feed.logs, job.forgotten).count_matches(seen, with_waiting=False)
    # For a run, this reads both ladders whole.
    changes = counts_of(job, view) if bad or view.settings.checks.max_removed is not None else counts
    sound = _count_newly_sound(job, intake, changes) if bad else 0
    yield from check_stops(held, view, replace(counts, removed=changes.removed), bad, sound)


def _count_newly_sound(job: Job, intake: Intake, counts: Counts) -> int:
    """The sound matches that their origins have not given before."""
    known = {copy.origin for copy in job.held.version.inputs} - {""} if job.held else set()
    fed = zip(intake.feed.files, intake.feed.logs, strict=True)
    known.update(file.file.origin for file in intake.files if file.earlier)
    return max(
        counts.added + counts.corrected, sum(log.matches for file, log in fed if file.origin not in known)
    )


def _where(intake: Intake, view: LadderView, arrival: int) -> str:
    copy = view.reader.version.input_of(arrival)
    unit = next((log.unit for log in intake.feed.logs if log.label == copy.path), "line")
    return f"{copy.path}, {unit} {arrival - copy.arrival_base}"


def _where_named(job: Job, intake: Intake, view: LadderView, arrival: int, name: str) -> str:
    """Where a match names this player. In a long log, that may be a later row than the match's first."""
    copy = view.reader.version.input_of(arrival)
    for file, log in zip(intake.feed.files, intake.feed.logs, strict=True):
        if log.label == copy.path and log.layout.kind == "long":
            source, _ = open_log(file, job.settings.log, job.runtime.sizes, job.spool)
            line = line_of_player(source, log.layout.columns["player"][0], name, arrival - copy.arrival_base)
            return _where(intake, view, copy.arrival_base + line)
    return _where(intake, view, arrival)
