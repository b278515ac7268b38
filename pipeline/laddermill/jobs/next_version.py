"""The parts of a job's next version that are not its matches: its settings, its records and its as-of day."""

import datetime as dt

from msgspec.structs import replace

from laddermill.base.errors import warn
from laddermill.base.text import counted
from laddermill.io.locations import origin_path
from laddermill.jobs.intake import Intake
from laddermill.jobs.job import Job
from laddermill.jobs.rejected import RejectedRows
from laddermill.jobs.side_files import SideFiles
from laddermill.ledger.changes import Refusals
from laddermill.ledger.engine import Plan, plan_of
from laddermill.ledger.policy import follows_files, has_datasets
from laddermill.ledger.renames import moved_inputs
from laddermill.ledger.rows import Context
from laddermill.model.calendar import Day
from laddermill.replay.schedule import Schedule, present_defaults
from laddermill.replay.view import LadderView
from laddermill.stops.columns import shapes_after
from laddermill.stops.values import counts_from_one
from laddermill.store.catalog import Version
from laddermill.store.migrate import upgraded
from laddermill.store.reader import VersionReader
from laddermill.version import __version__


def drafted(job: Job, intake: Intake, sides: SideFiles) -> LadderView:
    """The new version with all but its matches."""
    base, number = job.base.version, job.number
    version = replace(
        base,
        number=number,
        run_number=number if job.command == "run" else 0 if job.is_new else base.run_number,
        command=job.command,
        created=dt.datetime.now(dt.UTC).replace(microsecond=0),
        laddermill=__version__,
        settings=job.schedule.given,
        file_settings=job.layers.file,
        overrides=job.layers.overrides,
        ladder_path=job.ladder_path,
        defaults=present_defaults(job.settings.system, (era.settings.system for era in job.schedule.eras)),
        revisions=job.schedule.revisions,
        day_first=tuple(sorted(intake.feed.day_first)),
        counts_from_one=base.counts_from_one or counts_from_one(intake.feed),
        inputs=intake.inputs,
        roster=job.blobs.put("roster", intake.roster.to_arrow()) if intake.has_new_names else base.roster,
        side_origins=sides.origins,
        **sides.files,
    )
    return LadderView(VersionReader(version, job.blobs), intake.roster)


def planned(job: Job, intake: Intake, draft: LadderView) -> Plan:
    """What the logs would change in the draft's matches."""
    context = Context(
        draft.reader,
        intake.roster,
        draft.aliases.true_names,
        draft.replay_input.are_unrated,
        draft.replay_input.rates_all_finished,
        job.settings.log,
        draft.calendar,
        job.closed_until,
        job.spool,
        job.runtime,
        job.known_files,
    )
    reopens_days = job.closed_until < Schedule.of(job.base.version).closed_until
    anew = reopens_days or _must_resolve_anew(job, draft.reader.version)
    return plan_of(context, intake.files, intake.copies, intake.gone, anew)


def _must_resolve_anew(job: Job, version: Version) -> bool:
    """Whether the same assertions may now give other matches."""
    base, before = job.base.version, Schedule.of(job.base.version)
    old, new = (
        (bool(log.ignore_case), log.overlap is False, bool(log.overlap) and has_datasets(log))
        for log in (before.settings.log, job.settings.log)
    )
    can_pair = len(base.inputs) > 1 and not all(copy.has_ids for copy in base.inputs)
    return can_pair and (old != new or base.aliases != version.aliases)


def held_ladder(job: Job, intake: Intake, plan: Plan) -> VersionReader | None:
    """The ladder as it is, in today's format, and with the origins that its inputs have now."""
    if job.held is None:
        return None
    held = upgraded(job.held) if job.is_new else job.base
    logs = [fed.file for fed in intake.files]
    inputs = moved_inputs(held.version, job.ladder_path, logs) if job.is_new else plan.inputs_before
    return VersionReader(replace(held.version, inputs=inputs), held.blobs)


def with_records(
    view: LadderView, intake: Intake, sides: SideFiles, refusals: Refusals, rejected: RejectedRows
) -> LadderView:
    """The version with what the ladder notes of its inputs: rejected rows, shapes, stamps and settings."""
    version, reader = view.reader.version, view.reader
    if count := refusals.new + sum(map(len, sides.refusals)):
        closed = view.schedule.closed_day
        warn(f"Left out {counted(count, 'row')} that would change the closed days, up to {closed}.")
    replaced = []
    if follows_files(view.settings.log):
        replaced = [earlier.path for copy in intake.copies for earlier in copy.fed.earlier]
        replaced += [copy.path for copy in intake.gone]
    stored, file = reader.table(version.rejected), version.rejected
    rows = rejected.added_to(stored, [*refusals.tables, *sides.refusals], replaced)
    if not (stored and rows and rows.equals(stored)):
        file = reader.blobs.put("rejected", rows) if rows else None

    used = {copy.settings_hash for copy in version.inputs}
    origins = {origin_path(copy.origin) for copy in version.inputs}
    stamps = {url: stamp for url, stamp in version.stamps.items() if url in origins}
    version = replace(
        version,
        stamps=stamps | intake.stamps | sides.stamps,
        counts=replace(version.counts, rejected=refusals.new + rejected.count_unseen(stored, sides.refusals)),
        rejected=file,
        log_settings={key: log for key, log in intake.log_settings.items() if key in used},
        shapes=shapes_after(version.shapes, intake.feed),
    )
    return view.with_version(version)


def dated(view: LadderView, base: Version, asked: Day | None) -> LadderView:
    """The version with its as-of day: the one that is asked for, or else that of its last match."""
    given = base.as_of_given
    if asked is not None:
        as_of = given = view.day(asked)
    else:
        # The day never falls back into closed days, as it would if the only later match were removed.
        closed = view.schedule.closed_day if base.number else None
        as_of = max(filter(None, (view.last_day, given, closed and min(closed, base.as_of))))
        if waiting := int((view.replay_input.set_ratings["time"] > view.calendar.end_of(as_of)).sum()):
            warn(
                f"{counted(waiting, 'set rating')} dated after {as_of} will show once --as-of or a match "
                "reaches that day."
            )
    return view.with_version(replace(view.reader.version, as_of=as_of, as_of_given=given))
