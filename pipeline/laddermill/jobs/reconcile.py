"""The second stage of a job: the next version's matches and its as-of day. Rating comes after."""

import datetime as dt

from msgspec.structs import replace

from laddermill.doubts import Doubt
from laddermill.errors import DataError, warn
from laddermill.ingest.feed import check_bad_rows, check_not_empty
from laddermill.jobs.intake import Intake, reading_of
from laddermill.jobs.job import Job
from laddermill.jobs.rejected import store_rejected
from laddermill.jobs.side_files import SideFiles, side_files
from laddermill.rating.revisions import revisions_of
from laddermill.rating.rules import resolve
from laddermill.reconcile.additions import take_additions
from laddermill.reconcile.incoming import Copy
from laddermill.reconcile.mirror import take_mirrored
from laddermill.reconcile.reconciliation import Comparer
from laddermill.reconcile.take import pair_again
from laddermill.replay.schedule import present_defaults
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader
from laddermill.text import counted
from laddermill.version import __version__


def reconcile(job: Job, intake: Intake) -> tuple[LadderView, list[Doubt]]:
    check_bad_rows(intake.feed, job.settings)
    check_not_empty(intake.feed, job.is_new)
    sides = side_files(job)
    view = LadderView(VersionReader(_begun(job, intake, sides), job.blobs), intake.roster)
    comparer = Comparer(
        intake.roster,
        view.aliases.true_names,
        job.settings,
        job.request.force,
        job.spool,
        job.runtime,
        view.replay_input.are_unrated,
        job.closed_until,
    )
    version = _with_matches(job, intake, view.reader, comparer)
    refusals = [*comparer.refusals, *sides.refusals]
    version.counts.rejected += sum(map(len, sides.refusals))
    if count := sum(map(len, refusals)):
        warn(
            f"Left out {counted(count, 'row')} that would change the closed days, up to "
            f"{job.schedule.closed_day}."
        )
    view = view.with_version(replace(version, rejected=store_rejected(job, intake, refusals)))
    return _dated(job, view), comparer.doubts + sides.doubts


def _begun(job: Job, intake: Intake, sides: SideFiles) -> Version:
    """The new version with all but its matches."""
    base, number = job.base.version, job.writer.next_number if job.writer else 1
    return replace(
        base,
        number=number,
        built_by_run=number if job.command == "run" else 0 if job.is_new else base.run_number,
        command=job.command,
        created=dt.datetime.now(dt.UTC).replace(microsecond=0),
        laddermill=__version__,
        settings=job.schedule.given,
        home=job.home,
        defaults=present_defaults(job.schedule.given),
        revisions=revisions_of(job.settings),
        day_first=tuple(sorted(intake.feed.day_first)),
        inputs=intake.inputs,
        roster=job.blobs.put("roster", intake.roster.to_arrow()) if intake.has_new_names else base.roster,
        side_places=sides.places,
        names_place="",
        **sides.files,
    )


def _with_matches(job: Job, intake: Intake, reader: VersionReader, comparer: Comparer) -> Version:
    base, settings = job.base.version, job.settings
    ignored_case = bool(resolve(base.settings)[0].log.ignore_case)
    if (reader.version.aliases, bool(settings.log.ignore_case)) != (base.aliases, ignored_case):
        reader = pair_again(reader, comparer)
    repaired = reader.version.matches - base.matches

    parsed, reading = zip(intake.feed.logs, intake.feed.codes, strict=True), reading_of(settings.log)
    fed = [
        (file, Copy.parsed(file.file, *next(parsed), reading, reader.blobs) if file.must_parse else None)
        for file in intake.files
    ]
    # An empty file says nothing, so its previous copy stays the one to compare the next with.
    fed = [(file, copy) for file, copy in fed if not (copy and file.earlier and not copy.record.last_line)]
    if settings.log.mode == "mirror" and not job.is_new:
        version = take_mirrored(reader, fed, comparer).version
    else:
        version = take_additions(reader, [(file, copy) for file, copy in fed if copy], comparer).version
    if job.is_new and not version.segments:
        raise DataError("Every match in the logs is void, so there is nothing to rate.")

    counts = version.counts
    counts.added, counts.removed = counts.added + max(repaired, 0), counts.removed - min(repaired, 0)
    for file, copy in fed:
        record = copy.record if copy else intake.inputs[file.earlier[-1]]
        counts.duplicates += record.duplicates + (0 if copy else record.rows)
        counts.unplayed += record.unplayed
        counts.rejected += record.rejected
        counts.skipped += record.skipped
    return version


def _dated(job: Job, view: LadderView) -> LadderView:
    given = job.base.version.as_of_given
    if job.request.as_of is not None:
        as_of = given = view.day(job.request.as_of)
    else:
        as_of = max(view.last_day, given or view.last_day)
        if waiting := int((view.replay_input.set_ratings["time"] > view.calendar.end_of(as_of)).sum()):
            warn(
                f"{counted(waiting, 'set rating')} dated after {as_of} will show once --as-of or a match "
                "reaches that day."
            )
    return view.with_version(replace(view.reader.version, as_of=as_of, as_of_given=given))
