"""rejected.csv: the rows that earlier commands left out, and those of this one."""

from collections.abc import Collection
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.forgotten import Forgotten
from laddermill.parse.faults import BAD_ROW_COLUMNS, MESSAGE_COLUMNS, NOT_YET
from laddermill.parse.reader import ParsedLog
from laddermill.replay.differences import rows_among


@dataclass(frozen=True)
class RejectedRows:
    """The bad rows of a command's logs, with pseudonyms for the forgotten."""

    logs: list[ParsedLog]
    forgotten: Forgotten

    def added_to(
        self, stored: pa.Table | None, refusals: list[pa.Table], replaced_paths: Collection[str]
    ) -> pa.Table | None:
        """The next rejected.csv. The stored rows of the files that were replaced are dropped."""
        new = [self._of(log) for log in self.logs if len(log.bad_rows)]
        new += [self.forgotten.in_rejected(rows) for rows in refusals if len(rows)]
        if stored is None and not new:
            return None
        old = stored or new[0][:0]
        old = old.filter(pc.invert(pc.is_in(old["file"], pa.array(replaced_paths, pa.string()))))
        # A column that is not read may hold personal data.
        read = {name for log in self.logs for name in log.bad_rows.column_names}
        unread = {header for log in self.logs for header in log.headers} - read
        old = old.drop_columns([name for name in old.column_names if name in unread])
        unseen = filter(len, (_unseen(rows, old) for rows in new))
        return pa.concat_tables([old, *unseen], promote_options="default")

    def count_unseen(self, seen: pa.Table | None, refusals: list[pa.Table]) -> int:
        """The bad matches, and the refused rows of side files, that an earlier command has not counted."""
        of_side_files = (_unseen(self.forgotten.in_rejected(rows), seen) for rows in refusals)
        return self.count_matches(seen, with_waiting=True) + sum(map(len, of_side_files))

    def count_matches(self, seen: pa.Table | None, with_waiting: bool) -> int:
        """The bad matches that are not among the rows seen. A match that is dated in the future waits."""
        count = 0.0
        for log in self.logs:
            if not len(log.bad_rows):
                continue
            rows = _unseen(self._of(log), seen)
            if not with_waiting:
                rows = rows.filter(pc.not_equal(rows["cause"], NOT_YET.cause))
            # A match of a long log has several rows.
            count += len(rows) * log.rejected / len(log.bad_rows)
        return round(count)

    def _of(self, log: ParsedLog) -> pa.Table:
        rows = log.bad_rows.drop_columns(list(MESSAGE_COLUMNS))
        # A cell past the header's end is in no column that is read.
        values = pc.if_else(pc.equal(rows["column"], ""), "", rows["value"])
        return self.forgotten.in_rejected(rows.set_column(BAD_ROW_COLUMNS.index("value"), "value", values))


def _unseen(rows: pa.Table, seen: pa.Table | None) -> pa.Table:
    """The rows that are not among the others, in any file."""
    names = [name for name in rows.column_names if name not in ("file", "line", "value")]
    if seen is None or not set(names) <= set(seen.column_names):
        return rows
    return rows.filter(pc.invert(rows_among(rows.select(names), seen.select(names))))
