"""The files of set ratings and of aliases, which are read like logs."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import DataError
from laddermill.ingest.cells.faults import Fault, Faults, explain_bad_rows
from laddermill.ingest.cells.flaws import without_flaws
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.cells.times import TimeReader
from laddermill.ingest.cells.values import cleaned
from laddermill.ingest.columns import squeezed
from laddermill.ingest.reader import SHOWN_BAD_ROWS, damage_reported
from laddermill.ingest.sources.files import hive_keys, log_files
from laddermill.ingest.sources.formats import open_source
from laddermill.ingest.sources.grid import ERROR
from laddermill.limits import Sizes
from laddermill.model.calendar import NEVER
from laddermill.model.settings import Settings
from laddermill.runtime.arrays import to_numpy
from laddermill.runtime.spool import Spool
from laddermill.text import listed, quoted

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
_SYNONYMS = {"name": "player", "playername": "player", "date": "at", "rd": "deviation"}


def _read(
    path: Path,
    settings: Settings,
    schema: pa.Schema,
    needed: tuple[str, ...],
    convert: Callable[[Rows], Iterator[object]],
) -> pa.Table:
    def meanings(headers: list[str]) -> list[str]:
        return [
            word if word in schema.names else _SYNONYMS.get(word, word) for word in map(squeezed, headers)
        ]

    wanted = set(schema.names) - {"line"}
    (file,) = log_files([path])
    file = replace(file, keys=hive_keys(path.parent))
    # A side file has a header and one list of rows, whatever the logs have.
    log = settings.log._replace(header=True, records=None, unfold=None)
    source = open_source(file, log, Sizes(), Spool(None), lambda row: len(wanted.intersection(meanings(row))))
    found = meanings(source.headers)
    for name in schema.names:
        if found.count(name) > 1 or (name in needed and name not in found):
            raise DataError(f"{path} needs one column {quoted(name)}. Its headers: {listed(source.headers)}.")
    columns = {name: (found.index(name),) for name in schema.names if name in found and name in wanted}
    faults, tables = Faults(), [schema.empty_table()]
    with damage_reported(source.label):
        indexes = [index for (index,) in columns.values()]
        for chunk in source.chunks(indexes):
            rows = Rows(source, chunk, columns, settings.log, faults)
            rows.reject_overflow()
            without_flaws(rows, [index for name, (index,) in columns.items() if name != "name"])
            if len(rows):
                tables.append(pa.table(list(convert(rows)), schema=schema))
        if faults.count():
            problems = explain_bad_rows(faults.table(source, indexes, most=SHOWN_BAD_ROWS), source.unit)
            raise DataError("\n".join(f"{problem} {advice}".strip() for problem, advice in problems))
    return pa.concat_tables(tables).combine_chunks()


def _names(rows: Rows, column: str) -> pa.Array:
    names = cleaned(rows.text(column))
    rows.reject(to_numpy(pc.equal(names, "")), column, Fault("The name is missing."))
    return names


def read_aliases(path: Path, settings: Settings) -> pa.Table:
    def convert(rows: Rows) -> Iterator[object]:
        yield _names(rows, "alias")
        players = _names(rows, "player")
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
        lambda rows: iter([_names(rows, "player"), cleaned(rows.text("name"))]),
    )
    return table.filter(pc.invert(pc.match_substring_regex(table["name"], f"^$|{ERROR}")))


def read_ratings(path: Path, settings: Settings) -> pa.Table:
    times = TimeReader(settings.log, ZoneInfo(settings.timezone), assume_day_first=True)

    def convert(rows: Rows) -> Iterator[object]:
        yield _names(rows, "player")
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
