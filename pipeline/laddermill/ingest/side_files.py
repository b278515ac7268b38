"""The files of aliases and of display names, which are read like logs. Each row comes with its `line`."""

from collections.abc import Callable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.cells.values import cleaned
from laddermill.ingest.side_tables import SideFile, SideTable, names_in
from laddermill.io.grid import ERROR
from laddermill.model.settings import Settings

ALIASES = pa.schema({"alias": pa.string(), "player": pa.string()})
NAMES = pa.schema({"player": pa.string(), "name": pa.string()})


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
        yield names_in(rows, "alias")
        players = names_in(rows, "player")
        # Also in CSV, or all whose lookups failed would be merged.
        fault = Fault("is a formula's error, and no player.", "Mend the cell, or delete the row.")
        rows.reject(to_numpy(pc.match_substring_regex(players, ERROR)), "player", fault)
        yield players

    return _read(path, settings, ALIASES, convert)


def read_names(path: SideFile, settings: Settings) -> pa.Table:
    table = _read(
        path,
        settings,
        NAMES,
        lambda rows: iter([names_in(rows, "player"), cleaned(rows.text("name"))]),
    )
    return table.filter(pc.invert(pc.match_substring_regex(table["name"], f"^$|{ERROR}")))
