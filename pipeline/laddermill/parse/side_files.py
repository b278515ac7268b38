"""Tables that are no logs, in any format that a log may have: ratings, aliases and display names."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import listed, quoted
from laddermill.io.formats import open_source
from laddermill.io.listing import LogFile, hive_keys, require_file
from laddermill.io.locations import Location, locate
from laddermill.io.parquet import FrameSource, ParquetSource, as_frame
from laddermill.io.source import Source
from laddermill.io.workbook import ERROR
from laddermill.model.calendar import DAY, NEVER, Calendar
from laddermill.model.settings import Settings
from laddermill.parse.columns import squeezed
from laddermill.parse.faults import Fault, Faults, RowFault, explain_bad_rows
from laddermill.parse.reader import SHOWN_BAD_ROWS, damage_reported
from laddermill.parse.rows import Rows
from laddermill.parse.times import TimeReader
from laddermill.parse.values import cleaned

SideFile = Location | LogFile
Converted = TypeVar("Converted")
_SYNONYMS = {"name": "player", "playername": "player", "date": "at", "rd": "deviation"}


class SideTable:
    """A side file, opened from a path or a frame. Of the `wanted` columns, it must have the `needed`."""

    def __init__(
        self, origin: Any, settings: Settings, wanted: Collection[str], needed: Collection[str]
    ) -> None:
        words = {squeezed(name): name for name in wanted}

        def meanings(headers: list[str]) -> list[str]:
            own = list(map(squeezed, headers))
            # A leaderboard has `name` beside `player`, so a synonym only stands in for what is missing.
            known = {word: name for word, name in _SYNONYMS.items() if name not in own} | words
            return [known.get(word, word) for word in own]

        if isinstance(origin, os.PathLike):
            location = locate(origin)
            file = replace(require_file(location), keys=hive_keys(location.parent))
        elif isinstance(origin, LogFile):
            file = origin
        else:
            file = LogFile(FrameSource.label, as_frame(origin))
        self._file = file  # A download lasts as long as this does.
        # A side file has a header and one list of rows, whatever [log] says of the logs.
        self._log = log = settings.log._replace(header=True, records=None, unfold=None)
        self.source = source = open_source(
            file, log, Sizes(), Spool(None), lambda row: len(set(wanted).intersection(meanings(row)))
        )
        found = meanings(source.headers)
        for name in wanted:
            if found.count(name) > 1 or (name in needed and name not in found):
                raise DataError(
                    f"{source.label} needs one column {quoted(name)}. Its headers: {listed(source.headers)}."
                )
        self.columns = {name: (found.index(name),) for name in wanted if name in found}

    def converted(self, convert: Callable[[Rows], Converted]) -> Iterator[Converted]:
        """`convert` applied to each chunk. The rows that it rejects are reported together, after the last."""
        source, faults = self.source, Faults()
        indexes = [index for (index,) in self.columns.values()]
        with damage_reported(source.label):
            for chunk in source.chunks(indexes):
                rows = Rows(source, chunk, self.columns, self._log, faults)
                # Our own standings in CSV have an apostrophe before a name such as -Ace-, as an export has.
                rows.is_export |= {"as_of", "rank", "pool"}.issubset(source.headers)
                rows.reject_overflow()
                rows.reject_flawed(index for name, (index,) in self.columns.items() if name != "name")
                if len(rows):
                    yield convert(rows)
            if faults.count():
                problems = explain_bad_rows(faults.table(source, indexes, most=SHOWN_BAD_ROWS), source.unit)
                raise DataError("\n".join(f"{problem} {advice}".strip() for problem, advice in problems))


def _names_in(rows: Rows, column: str) -> pa.Array:
    names = cleaned(rows.text(column))
    rows.reject(to_numpy(pc.equal(names, "")), column, RowFault("The name is missing."))
    return names


ALIASES = pa.schema({"alias": pa.string(), "player": pa.string()})
_NAMES = pa.schema({"player": pa.string(), "name": pa.string()})


def _read(
    path: SideFile,
    settings: Settings,
    schema: pa.Schema,
    convert: Callable[[Rows], Iterator[object]],
) -> pa.Table:
    table = SideTable(path, settings, schema.names, schema.names)
    schema = schema.append(pa.field("line", pa.int64()))
    chunks = table.converted(lambda rows: pa.table([*convert(rows), rows.lines], schema=schema))
    return pa.concat_tables([schema.empty_table(), *chunks]).combine_chunks()


def read_aliases(path: SideFile, settings: Settings) -> pa.Table:
    def convert(rows: Rows) -> Iterator[object]:
        yield _names_in(rows, "alias")
        players = _names_in(rows, "player")
        # A CSV has errors as plain text. Taken for a name, one would merge all whose lookups failed.
        fault = Fault("is a formula's error, and no player.", "Mend the cell, or delete the row.")
        rows.reject(to_numpy(pc.match_substring_regex(players, ERROR)), "player", fault)
        yield players

    return _read(path, settings, ALIASES, convert)


def read_players(origin: Any, settings: Settings) -> tuple[str, pa.Table]:
    """A list of players, with its label for messages."""
    file = SideTable(origin, settings, ["player"], ["player"])
    chunks = file.converted(lambda rows: pa.table({"player": _names_in(rows, "player"), "line": rows.lines}))
    return file.source.label, pa.concat_tables(list(chunks) or [_NAMES.empty_table()])


def read_names(path: SideFile, settings: Settings) -> pa.Table:
    table = _read(
        path,
        settings,
        _NAMES,
        lambda rows: iter([_names_in(rows, "player"), cleaned(rows.text("name"))]),
    )
    return table.filter(pc.invert(pc.match_substring_regex(table["name"], f"^$|{ERROR}")))


_COUNTS = ("games", "wins", "draws", "losses", "disconnects", "bombs")
# Each column's value for a blank.
_BLANKS: dict[str, str | float | int] = {
    **dict.fromkeys(("player", "pool", "reason"), ""),
    **dict.fromkeys(("rating", "change", "deviation", "volatility", "peak_rating", *_COUNTS), np.nan),
    **dict.fromkeys(("at", "as_of", "last_played", "line"), NEVER),
}
# The columns that are always stored. Others are stored only if the file has them, so that a release which
# adds a column changes no ladder.
_ALWAYS = ("player", "pool", "rating", "deviation", "games", "at", "line")
# A table with these columns is a snapshot. Only a snapshot's further columns and metadata are read.
SNAPSHOT_COLUMNS = frozenset(_BLANKS) - {"reason", "change", "at", "line"}
POOLS_KEY, OF_POOL = b"laddermill.pools", "pool_"


def _blank(name: str) -> str | float | int:
    return _BLANKS.get(name, NEVER if name == "idle_since" else np.nan)


def in_full(table: pa.Table, names: list[str] | None = None) -> pa.Table:
    """A table of ratings with the columns `names`, or with all, blank where it lacks them."""
    return pa.table(
        {
            name: table[name] if name in table.column_names else pa.repeat(_blank(name), len(table))
            for name in names or _BLANKS
        }
    )


def read_ratings(path: SideFile, settings: Settings, further: Collection[str] = ()) -> pa.Table:
    """`further` are the columns in which a snapshot may have state."""
    file = SideTable(path, settings, [name for name in (*_BLANKS, *further) if name != "line"], ["player"])
    if not (is_snapshot := SNAPSHOT_COLUMNS.issubset(file.columns)):
        file.columns = {name: index for name, index in file.columns.items() if name in _BLANKS}
    if not file.columns.keys() & {"rating", "change"}:
        raise DataError(f'{path} needs one column "rating". Its headers: {listed(file.source.headers)}.')
    names = list(dict.fromkeys([*_ALWAYS, *file.columns]))
    calendar = Calendar(settings)
    times = TimeReader(settings.log, ZoneInfo(settings.timezone), assume_day_first=True)

    def convert(rows: Rows) -> pa.Table:
        columns = {"player": _names_in(rows, "player"), "line": rows.lines}
        for name in (name for name in file.columns if name != "player"):
            if isinstance(_blank(name), str):
                columns[name] = cleaned(rows.text(name))
            elif isinstance(_blank(name), float):
                columns[name] = rows.numbers(name)
            else:
                columns[name] = rows.times(times, name, may_be_blank=True)
        every = {name: columns.get(name, np.full(len(rows), blank)) for name, blank in _BLANKS.items()}
        _check(rows, columns | every)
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
    return _with_pools_records(table, file.source) if is_snapshot else table


def _with_pools_records(table: pa.Table, source: Source) -> pa.Table:
    """Give each row the record of its pool, so that it stays with the rows however they are filtered."""
    text = source.key_values.get(POOLS_KEY) if isinstance(source, ParquetSource) else None
    try:
        records = msgspec.json.decode(text or "{}", type=dict[str, dict[str, float]])
    except (msgspec.DecodeError, UnicodeError):
        raise DataError(f"{source.label} has damaged metadata. Copy the snapshot again.") from None
    pools = pc.index_in(table["pool"], pa.array(list(records), pa.string()))
    for name in sorted(set().union(*records.values())):
        values = pa.array([record.get(name) for record in records.values()], pa.float64())
        table = table.append_column(OF_POOL + name, values.take(pools).fill_null(np.nan))
    return table.combine_chunks()


def _check(rows: Rows, column: dict[str, np.ndarray]) -> None:
    for name in filter(rows.has, ("form_variance", "opening_deviation", "period_information")):
        rows.reject(column[name] < 0, name, Fault("cannot be negative."))
    for name in filter(rows.has, (*_COUNTS, "opening_games")):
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
