"""The rows of rejected.csv: those that were left out before, and those of this command."""

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.jobs.intake import Intake
from laddermill.jobs.job import Job
from laddermill.parse.faults import BAD_ROW_COLUMNS, NOT_YET
from laddermill.parse.reader import ParsedLog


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
    rows = log.bad_rows.drop_columns(["advice", "fault_kind"])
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
