"""The ratings file: where players start, what is set or adjusted on a date, or a whole table of standings."""

from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from laddermill.base.errors import DataError
from laddermill.base.text import listed, quoted
from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.cells.times import TimeReader
from laddermill.ingest.cells.values import cleaned
from laddermill.ingest.side_tables import SideFile, SideTable, names_in
from laddermill.model.calendar import DAY, NEVER, Calendar
from laddermill.model.settings import Settings

_COUNTS = ("games", "wins", "draws", "losses", "disconnects", "bombs")
# Each column's value for a blank.
_BLANKS: dict[str, str | float | int] = {
    **dict.fromkeys(("player", "pool", "reason"), ""),
    **dict.fromkeys(("rating", "change", "deviation", "volatility", "peak_rating", *_COUNTS), np.nan),
    **dict.fromkeys(("at", "as_of", "last_played", "line"), NEVER),
}
# The others are stored only if the file has them, so that a release which adds one changes no ladder.
_ALWAYS = ("player", "pool", "rating", "deviation", "games", "at", "line")


def in_full(table: pa.Table, names: list[str] | None = None) -> pa.Table:
    """With all the columns, or with these, blank where the table lacks them."""
    return pa.table(
        {
            name: table[name] if name in table.column_names else pa.repeat(_BLANKS[name], len(table))
            for name in names or _BLANKS
        }
    )


def read_ratings(path: SideFile, settings: Settings) -> pa.Table:
    file = SideTable(path, settings, [name for name in _BLANKS if name != "line"], ["player"])
    if not file.columns.keys() & {"rating", "change"}:
        raise DataError(f'{path} needs one column "rating". Its headers: {listed(file.source.headers)}.')
    names = list(dict.fromkeys([*_ALWAYS, *file.columns]))
    calendar = Calendar(settings)
    times = TimeReader(settings.log, ZoneInfo(settings.timezone), assume_day_first=True)

    def convert(rows: Rows) -> pa.Table:
        columns = {"player": names_in(rows, "player"), "line": rows.lines}
        for name in (name for name in file.columns if name != "player"):
            if isinstance(_BLANKS[name], str):
                columns[name] = cleaned(rows.text(name))
            elif isinstance(_BLANKS[name], float):
                columns[name] = rows.numbers(name)
            else:
                columns[name] = rows.times(times, name, may_be_blank=True)
        every = {name: columns.get(name, np.full(len(rows), blank)) for name, blank in _BLANKS.items()}
        _check(rows, every)
        # Standings hold from the end of their day.
        at, is_standing = every["at"].copy(), every["as_of"] != NEVER
        for time in np.unique(every["as_of"][is_standing]).tolist():
            day = calendar.day_of(time)
            at[every["as_of"] == time] = calendar.end_of(day) if time == calendar.start_of(day) else time
        return in_full(pa.table(columns | {"at": at}), names)

    empty = in_full(pa.table({"line": np.zeros(0, np.int64)}), names)
    table = pa.concat_tables([empty, *file.converted(convert)]).combine_chunks()
    dates = times.evidence
    if dates.either and dates.day_first != dates.assumed_day_first:
        line, value = dates.either
        raise DataError(
            f"{path}, line {line}: {quoted(value)} could have the day or the month first. "
            "Write it like 2024-01-31, or set log.day_first."
        )
    return table


def _check(rows: Rows, column: dict[str, np.ndarray]) -> None:
    for name in filter(rows.has, _COUNTS):
        counts = column[name]
        is_bad = (counts < 0) | (counts > 1e9) | (counts > np.floor(counts))
        rows.reject(is_bad, name, Fault(f"is not a number of {name}."))
    has_rating, has_change = ~np.isnan(column["rating"]), ~np.isnan(column["change"])
    is_dated, is_standing = column["at"] != NEVER, column["as_of"] != NEVER
    # A day's standings may have games up to its end, in whatever zone they were written.
    latest = np.where(is_standing, column["as_of"] + 2 * DAY, column["at"])
    is_later = (is_dated | is_standing) & (column["last_played"] > latest)
    for which, name, cause, advice in (
        (
            has_change & has_rating,
            "change",
            "stands beside a rating.",
            "Give a rating or a change, not both.",
        ),
        (has_change & ~is_dated, "change", "has no time.", "Say under at when the change is made."),
        (is_standing & is_dated, "as_of", "stands beside a time under at.", "Give only one of the two."),
        (is_standing & ~has_rating, "as_of", "has no rating beside it.", "Give one, or delete the row."),
        (is_later, "last_played", "is after the row's own date.", "Mend one of the two."),
    ):
        if which.any():
            rows.reject(which, name, Fault(cause, advice))
