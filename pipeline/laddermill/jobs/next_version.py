"""A job's next version before it is rated: its matches, its rejected rows and its as-of day."""

import datetime as dt
import shlex
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from laddermill.base.errors import DataError, UsageError, warn
from laddermill.base.text import counted, listed, plain, quoted
from laddermill.jobs.intake import Intake
from laddermill.jobs.job import Job
from laddermill.jobs.side_files import SideFiles, side_files
from laddermill.ledger.copies import Context
from laddermill.ledger.engine import Plan, carry_out, plan_of
from laddermill.ledger.files import moved_inputs
from laddermill.model.overrides import key_of
from laddermill.parse.faults import BAD_ROW_COLUMNS, MESSAGE_COLUMNS, NOT_YET
from laddermill.parse.feed import check_bad_rows, check_not_empty, failing_logs
from laddermill.parse.reader import ParsedLog
from laddermill.rating.systems import SYSTEMS, find_system
from laddermill.replay.schedule import Schedule, present_defaults
from laddermill.replay.view import LadderView
from laddermill.stops.columns import shapes_after
from laddermill.stops.gate import Stop, pass_gate
from laddermill.stops.loss import WHEN_WHOLE, Comparison
from laddermill.stops.matches import plan_stops
from laddermill.stops.values import counts_from_one
from laddermill.store.catalog import Segment, Version
from laddermill.store.migrate import upgraded
from laddermill.store.reader import VersionReader
from laddermill.version import __version__


def takes_handicaps(system: str) -> bool:
    return "handicap_points" in find_system(system).keys


def pools_with_handicaps(view: LadderView, segments: Iterable[Segment]) -> list[str]:
    has_one = np.zeros(len(view.pool_rules.pools), bool)
    for segment in segments:
        matches = view.reader.load(segment)
        if matches.handicap is not None:
            players = matches.player[matches.offsets[:-1][matches.handicap != 0]]
            if view.index.of_code is not None:
                players = view.index.of_code[players]
            has_one[view.index.pool[players]] = True
    return [view.pool_rules.pools[number] for number in np.flatnonzero(has_one)]


def refusal(system: str, pool: str) -> str:
    able = [name for name in SYSTEMS if takes_handicaps(name)]
    return (
        f"The system {quoted(system)} would ignore the handicaps of the pool {quoted(pool)}. Those that use "
        f"them are {listed(able)}."
    )


def refuse_ignored_handicaps(job: Job, intake: Intake, view: LadderView) -> None:
    """Matches are loaded only if they may have just come with handicaps, or a pool's system has changed."""
    systems = {pool: view.schedule.rulebook(pool).system for pool in view.pool_rules.pools}
    ignoring = {pool for pool, system in systems.items() if not takes_handicaps(system)}
    if not ignoring or job.request.compares_systems:
        return
    base, segments = job.base.version, view.reader.version.segments
    before = Schedule.of(base)
    if job.is_new or not any(takes_handicaps(before.rulebook(pool).system) for pool in ignoring):
        if not any("handicap" in log.layout.columns for log in intake.feed.logs):
            return
        known = {segment.file for segment in base.segments}
        segments = tuple(segment for segment in segments if segment.file not in known)
    if pools := [pool for pool in pools_with_handicaps(view, segments) if pool in ignoring]:
        key = "system" if len(systems) == 1 else key_of(("pools", pools[0], "system"))
        choice = shlex.quote(plain(f"{key}=glicko"))
        raise UsageError(
            f"{refusal(systems[pools[0]], pools[0])} Choose one, as with --set {choice}\n"
            "To do without handicaps, build the ladder from its logs with laddermill run and "
            "--set log.columns.handicap="
        )


def store_rejected(job: Job, intake: Intake, refusals: list[pa.Table]) -> str | None:
    stored = job.base.table(job.base.version.rejected)
    new = [_bad_rows(job, log) for log in intake.feed.logs if len(log.bad_rows)]
    new += [job.forgotten.in_rejected(rows) for rows in refusals if len(rows)]
    if stored is None and not new:
        return None
    old = stored or new[0][:0]
    if job.settings.log.is_mirrored:
        replaced = [earlier.path for copy in intake.copies for earlier in copy.fed.earlier]
        replaced += [copy.path for copy in intake.gone]
        old = old.filter(pc.invert(pc.is_in(old["file"], pa.array(replaced, pa.string()))))
    # Earlier releases kept every column, also those that may hold personal data.
    read = {name for log in intake.feed.logs for name in log.bad_rows.column_names}
    unread = {header for log in intake.feed.logs for header in log.headers} - read
    old = old.drop_columns([name for name in old.column_names if name in unread])
    table = pa.concat_tables(
        [old, *filter(len, (_unseen(rows, old) for rows in new))], promote_options="default"
    )
    if stored and table.equals(stored):
        return job.base.version.rejected
    return job.blobs.put("rejected", table) if len(table) else None


def count_rejected(job: Job, intake: Intake, refusals: list[pa.Table]) -> int:
    """The bad matches, and the refused rows of side files, that an earlier update has not counted."""
    seen = job.base.table(job.base.version.rejected)
    of_side_files = (_unseen(job.forgotten.in_rejected(rows), seen) for rows in refusals)
    return _count_bad(job, intake, seen, with_waiting=True) + sum(map(len, of_side_files))


def count_newly_bad(job: Job, intake: Intake) -> int:
    """The bad matches that the ladder has not met before. A fixture that waits for its day is not one."""
    has_any = any(len(log.bad_rows) for log in intake.feed.logs)
    seen = job.held.table(job.held.version.rejected) if job.held and has_any else None
    return _count_bad(job, intake, seen, with_waiting=False)


def _count_bad(job: Job, intake: Intake, seen: pa.Table | None, with_waiting: bool) -> int:
    count = 0.0
    for log in (log for log in intake.feed.logs if len(log.bad_rows)):
        rows = _unseen(_bad_rows(job, log), seen)
        if not with_waiting:
            rows = rows.filter(pc.not_equal(rows["cause"], NOT_YET.cause))
        # A match of a long log has several rows.
        count += len(rows) * log.rejected / len(log.bad_rows)
    return round(count)


def _bad_rows(job: Job, log: ParsedLog) -> pa.Table:
    rows = log.bad_rows.drop_columns(list(MESSAGE_COLUMNS))
    # A cell past the header's end is in no column that is read.
    values = pc.if_else(pc.equal(rows["column"], ""), "", rows["value"])
    return job.forgotten.in_rejected(rows.set_column(BAD_ROW_COLUMNS.index("value"), "value", values))


def _unseen(rows: pa.Table, seen: pa.Table | None) -> pa.Table:
    """The rows that are not among the others, in any file."""
    names = [name for name in rows.column_names if name not in ("file", "line", "value")]
    if seen is None or not set(names) <= set(seen.column_names):
        return rows
    own, others = (
        pc.binary_join_element_wise(*table.select(names).columns, "\0", null_handling="replace")
        for table in (rows, seen)
    )
    return rows.filter(pc.invert(pc.is_in(own, others)))


def reconcile(job: Job, intake: Intake) -> tuple[LadderView, Comparison | None, list[Stop]]:
    """The new version, its comparison with the ladder as it is, and the stops that its rows have shown."""
    # A last line may be bad because the file is cut short. That is a stop, and the better explanation.
    may_be_cut = job.held and any(log.tail and log.matches and log.bad_row_count for log in intake.feed.logs)
    if not may_be_cut:
        check_bad_rows(intake.feed, job.settings)
    check_not_empty(intake.feed, job.is_new)
    sides = side_files(job)
    view = LadderView(VersionReader(_begun(job, intake, sides), job.blobs), intake.roster)
    context = Context(
        view.reader,
        intake.roster,
        view.aliases.true_names,
        view.replay_input.are_unrated,
        view.replay_input.rates_all_finished,
        job.settings.log,
        view.calendar,
        job.closed_until,
        job.spool,
        job.runtime,
        job.known_files,
    )
    was_closed_until = Schedule.of(job.base.version).closed_until
    anew = job.closed_until < was_closed_until or _must_resolve_anew(job, view.reader.version)
    with job.runtime.stage("Looking for duplicates", 0, ""):
        plan = plan_of(context, intake.files, intake.copies, intake.gone, anew)
        held = _held(job, intake, plan)
        stops = [*plan_stops(plan, held or job.base, was_closed_until), *sides.stops]
    if may_be_cut:
        if failing_logs(intake.feed, job.settings):
            pass_gate([stop for stop in stops if stop.answer == WHEN_WHOLE], job.request.accept)
        check_bad_rows(intake.feed, job.settings)
    version = carry_out(plan)
    if job.is_new and not version.segments:
        raise DataError("Every match in the logs is void, so there is nothing to rate.")
    refuse_ignored_handicaps(job, intake, view.with_version(version))
    if count := plan.refusals.new + sum(map(len, sides.refusals)):
        warn(
            f"Left out {counted(count, 'row')} that would change the closed days, up to "
            f"{job.schedule.closed_day}."
        )
    used = {copy.settings_hash for copy in version.inputs}
    origins = {copy.origin.partition("\n")[0] for copy in version.inputs}
    stamps = {url: stamp for url, stamp in version.stamps.items() if url in origins}
    version = replace(
        version,
        stamps=stamps | intake.stamps | sides.stamps,
        counts=replace(
            version.counts, rejected=plan.refusals.new + count_rejected(job, intake, sides.refusals)
        ),
        rejected=store_rejected(job, intake, [*plan.refusals.tables, *sides.refusals]),
        log_settings={key: log for key, log in intake.log_settings.items() if key in used},
        shapes=shapes_after(version.shapes, intake.feed),
    )
    view, both = _dated(job, view.with_version(version)), None
    if held:
        records = (copy.record for copy in plan.assertions.copies.values())
        mirrored = [record.origin for record in records if record.is_mirrored and not record.dataset]
        both = Comparison(held, view, None if job.is_new else plan.changed_times, mirrored)
    return view, both, stops


def _held(job: Job, intake: Intake, plan: Plan) -> VersionReader | None:
    """The ladder as it is, in today's format, and with the origins that its inputs have now."""
    if job.held is None:
        return None
    held = upgraded(job.held) if job.is_new else job.base
    origins = {origin for fed in intake.files for origin in (fed.file.origin, fed.file.found_in)}
    inputs = moved_inputs(held.version, job.ladder_path, origins) if job.is_new else plan.inputs_before
    return VersionReader(replace(held.version, inputs=inputs), held.blobs)


def _must_resolve_anew(job: Job, version: Version) -> bool:
    """Whether the same assertions may now give other matches."""
    base, before = job.base.version, Schedule.of(job.base.version)
    old, new = (
        (bool(log.ignore_case), log.overlap is False, bool(log.overlap) and log.mode == "dataset")
        for log in (before.settings.log, job.settings.log)
    )
    can_pair = len(base.inputs) > 1 and not all(copy.has_ids for copy in base.inputs)
    return can_pair and (old != new or base.aliases != version.aliases)


def _begun(job: Job, intake: Intake, sides: SideFiles) -> Version:
    """The new version with all but its matches."""
    base, number = job.base.version, job.number
    return replace(
        base,
        number=number,
        built_by_run=number if job.command == "run" else 0 if job.is_new else base.run_number,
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
        names_origin="",
        **sides.files,
    )


def _dated(job: Job, view: LadderView) -> LadderView:
    given = job.base.version.as_of_given
    if job.request.as_of is not None:
        as_of = given = view.day(job.request.as_of)
    else:
        # The day never falls back into closed days, as it would if the only later match were removed.
        closed = None if job.is_new else view.schedule.closed_day
        as_of = max(filter(None, (view.last_day, given, closed and min(closed, job.base.version.as_of))))
        if waiting := int((view.replay_input.set_ratings["time"] > view.calendar.end_of(as_of)).sum()):
            warn(
                f"{counted(waiting, 'set rating')} dated after {as_of} will show once --as-of or a match "
                "reaches that day."
            )
    return view.with_version(replace(view.reader.version, as_of=as_of, as_of_given=given))
