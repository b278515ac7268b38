"""The files of set ratings and of aliases, which are read like logs."""

from collections.abc import Callable, Iterator
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import DataError
from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.cells.times import TimeReader
from laddermill.ingest.cells.values import cleaned
from laddermill.ingest.side_tables import SideTable, names_in
from laddermill.ingest.sources.grid import ERROR
from laddermill.model.calendar import NEVER
from laddermill.model.settings import Settings
from laddermill.runtime.arrays import to_numpy
from laddermill.text import quoted

ALIASES = pa.schema({"alias": pa.string(), "player": pa.string()})
# A blank pool is "", a blank number NaN, and a blank time NEVER.
RATINGS = pa.schema(
    {
        "player": pa.string(),
        "pool": pa.string(),
        **dict.fromkeys(("rating", "deviation", "games"), pa.float64()),
        **dict.fromkeys(("at", "line"), pa.int64()),
    }
)
NAMES = pa.schema({"player": pa.string(), "name": pa.string()})


def _read(
    path: Path,
    settings: Settings,
    schema: pa.Schema,
    needed: tuple[str, ...],
    convert: Callable[[Rows], Iterator[object]],
) -> pa.Table:
    table = SideTable(path, settings, [name for name in schema.names if name != "line"], needed)
    chunks = table.converted(lambda rows: pa.table(list(convert(rows)), schema=schema))
    return pa.concat_tables([schema.empty_table(), *chunks]).combine_chunks()


def read_aliases(path: Path, settings: Settings) -> pa.Table:
    def convert(rows: Rows) -> Iterator[object]:
        yield names_in(rows, "alias")
        players = names_in(rows, "player")
        # Also in CSV, or all whose lookups failed would be merged.
        fault = Fault("is a formula's error, and no player.", "Mend the cell, or delete the row.")
        rows.reject(to_numpy(pc.match_substring_regex(players, ERROR)), "player", fault)
        yield players

    return _read(path, settings, ALIASES, ("alias", "player"), convert)


def read_names(path: Path, settings: Settings) -> pa.Table:
    table = _read(
        path,
        settings,
        NAMES,
        ("player", "name"),
        lambda rows: iter([names_in(rows, "player"), cleaned(rows.text("name"))]),
    )
    return table.filter(pc.invert(pc.match_substring_regex(table["name"], f"^$|{ERROR}")))


def read_ratings(path: Path, settings: Settings) -> pa.Table:
    times = TimeReader(settings.log, ZoneInfo(settings.timezone), assume_day_first=True)

    def convert(rows: Rows) -> Iterator[object]:
        yield names_in(rows, "player")
        yield cleaned(rows.text("pool")) if rows.has("pool") else pa.repeat("", len(rows))
        yield rows.numbers("rating")
        yield rows.numbers("deviation")
        games = rows.numbers("games")
        rows.reject(
            (games < 0) | (games > 1e9) | (games > np.floor(games)),
            "games",
            Fault("is not a number of games."),
        )
        yield games
        yield rows.times(times, "at", may_be_blank=True) if rows.has("at") else np.full(len(rows), NEVER)
        yield rows.lines

    table = _read(path, settings, RATINGS, ("player", "rating"), convert)
    dates = times.evidence
    if dates.either and dates.day_first != dates.assumed_day_first:
        line, value = dates.either
        raise DataError(
            f"{path}, line {line}: {quoted(value)} could have the day or the month first. "
            "Write it like 2024-01-31, or set log.day_first."
        )
    return table
