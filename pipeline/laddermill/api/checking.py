"""A trial of logs: their bad rows, and what a run would hold."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.api.calls import Names, Overrides, Place, request, target, working
from laddermill.base.errors import DataError
from laddermill.io.settings_file import Config
from laddermill.io.tables import save_tables
from laddermill.jobs import unstored
from laddermill.parse.faults import BAD_ROW_COLUMNS, SAME_MATCH
from laddermill.parse.feed import Logs

if TYPE_CHECKING:
    import pandas as pd


class CheckResult:
    """`error` is what would stop a run, or None. `counts` is what a run would hold, and else empty."""

    def __init__(self, checked: unstored.Checked) -> None:
        self._checked = checked
        rows = pa.concat_tables([log.bad_rows.select(BAD_ROW_COLUMNS) for log in checked.logs])
        self._bad_rows = rows.filter(pc.not_equal(rows["cause"], SAME_MATCH.cause))
        self.error: DataError | None = None
        self.counts: dict[str, int] = {}
        if isinstance(checked.result, DataError):
            self.error = checked.result
        else:
            holds = {"matches": checked.result.matches, "players": checked.players}
            self.counts = holds | msgspec.structs.asdict(checked.result.counts)

    def __repr__(self) -> str:
        return f"<CheckResult: {len(self._bad_rows):,} bad rows, {self.error or self.counts!r}>"

    @property
    def bad_rows(self) -> pd.DataFrame:
        return self._bad_rows.to_pandas()


def check(
    logs: Logs,
    *,
    system: str | None = None,
    config: Config = None,
    overrides: Overrides = None,
    accept: Names = (),
    to: Place | None = None,
    table: str | None = None,
    strict: bool = True,
) -> CheckResult:
    """Read logs as a run would, and keep nothing. `to` gets the bad rows.

    It raises what would stop a run. Without `strict` that is the result's `error`, if the logs can be read.
    """
    asked = request(logs, system, config, overrides, accept, to=target(to, table))
    with working() as runtime:
        result = CheckResult(unstored.check(asked, runtime))
    if asked.to is not None:
        save_tables([result._bad_rows], asked.to)
    if strict and result.error:
        raise result.error
    return result
