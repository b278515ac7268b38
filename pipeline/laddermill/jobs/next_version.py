"""The steps that make a job's next version: its draft, plan, records and day, and where replay starts."""

import datetime as dt

import pyarrow as pa
from msgspec.structs import replace

from laddermill.base.errors import UsageError, warn
from laddermill.base.text import counted, quoted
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
from laddermill.model.calendar import FOREVER, NEVER, Day
from laddermill.model.forgotten import are_pseudonyms
from laddermill.model.settings import flattened
from laddermill.replay.differences import (
    changed_formulas,
    in_words,
    renamed_from,
    settings_differ_from,
    shown_spellings,
)
from laddermill.replay.players import listed_under
from laddermill.replay.schedule import Schedule, present_defaults
from laddermill.replay.view import LadderView
from laddermill.stops.closed import closed_stops, formula_stops
from laddermill.stops.columns import shapes_after
from laddermill.stops.gate import Stop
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
        file_settings=job.resolved.layers.file,
        overrides=job.resolved.layers.overrides,
        ladder_path=job.ladder_path,
        defaults=present_defaults(job.settings.system, (era.settings.system for era in job.schedule.eras)),
        revisions=job.schedule.revisions,
        day_first=tuple(sorted(intake.feed.day_first)),
        counts_from_one=base.counts_from_one or counts_from_one(intake.feed),
        inputs=intake.inputs,
        roster=job.blobs.put("roster", intake.roster.to_arrow()) if intake.has_new_names else base.roster,
        side_origins=sides.origins,
        unsure_origins=(),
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


def invalidate(job: Job, view: LadderView) -> tuple[LadderView, list[Stop]]:
    """The version with its `changed_from`, and with the checkpoints that still hold."""
    view = _with_hiding_dated(job, _respelled(job, view))
    base, version, closed = job.base.version, view.reader.version, view.schedule.closed_day
    if closed and closed > view.as_of:
        raise UsageError(
            f'The setting "closed" cannot be {quoted(view.settings.closed)}, which ends after the as-of day, '
            f"{view.as_of}. Close an earlier day, or give a later --as-of."
        )
    if job.is_new:
        return view.with_version(replace(version, changed_from=NEVER)), []
    rated_from, ranked_from = settings_differ_from(job.base, view)
    if former := [key for key, _ in flattened(Schedule(version.settings, base.defaults).former)]:
        warn(
            f"This release or a plug-in has another default for {', '.join(former)}, so all matches are "
            "rated again."
        )
    if formulas := changed_formulas(base):
        warn(f"{in_words(formulas)}, so all matches have to be rated again.")
    stale_from = NEVER if formulas else min(version.changed_from, rated_from)
    valid = tuple(checkpoint for checkpoint in base.checkpoints if checkpoint.time < stale_from)
    view = view.with_version(replace(version, checkpoints=valid))
    if ranked_from > max(view.last_time or NEVER, view.calendar.end_of(max(base.as_of, version.as_of))):
        ranked_from = FOREVER  # No day that the ladder has reached is touched.
    changed_from, stops = min(version.changed_from, ranked_from), []
    if closed and changed_from <= job.closed_until:
        stops = closed_stops(_with_names_of(job.base, view), view, job.runtime)
        has_new_pool = view.schedule.includes.keys() - Schedule.of(base).includes.keys()
        changed_from = changed_from if stops or has_new_pool else job.closed_until + 1
    # A new name changes no figure, so it reaches closed days too.
    changed_from = min(changed_from, renamed_from(job.base, view))
    if formulas:
        changed_from = NEVER
        stops += (
            formula_stops(in_words(formulas), job.folder, view, job.runtime) if closed and job.folder else []
        )
    return view.with_version(replace(view.reader.version, changed_from=changed_from)), stops


def _respelled(job: Job, view: LadderView) -> LadderView:
    """The version showing each name as its matches now spell it. The roster also keeps mended spellings."""
    base, version = job.base.version, view.reader.version
    if (base.segments, base.settings) == (version.segments, version.settings):
        return view
    spellings = shown_spellings(view)
    if spellings == version.spellings:
        return view
    return LadderView(VersionReader(replace(version, spellings=spellings), view.reader.blobs), view.roster)


def _with_hiding_dated(job: Job, view: LadderView) -> LadderView:
    """A pseudonym that joins the hidden is hidden from the first open day, so that closed ranks stay."""
    names = pa.array(listed_under("leaderboard.hidden", view.schedule), pa.string())
    pseudonyms, after = names.filter(are_pseudonyms(names)).to_pylist(), {}
    if job.held and pseudonyms:
        held, until = job.held.version, view.schedule.closed_until
        after = {name: time for name, time in held.hidden_after.items() if name in pseudonyms}
        closed_eras = [era for era in Schedule.of(held).eras if era.start <= until]
        had = {name for era in closed_eras for name in era.settings.leaderboard.hidden}
        if until != NEVER:
            after |= {name: until for name in pseudonyms if name not in had}
    return view.with_version(replace(view.reader.version, hidden_after=after))


def _with_names_of(before: VersionReader, view: LadderView) -> VersionReader:
    """The old version under the new names. Aliases that would change closed figures were refused earlier."""
    old, new = before.version, view.reader.version
    aliases = new.aliases or old.aliases
    if (aliases, new.spellings) == (old.aliases, old.spellings):
        return before
    renamed = replace(old, aliases=aliases, spellings=new.spellings, roster=new.roster)
    return VersionReader(renamed, view.reader.blobs)
