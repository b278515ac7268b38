"""Tables written as CSV, JSON or Parquet, a batch at a time."""

import itertools
import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from laddermill.base.arrays import as_strings, decoded, json_of
from laddermill.base.errors import UsageError
from laddermill.base.text import FORMULAS, UNPRINTABLE, listed, quoted
from laddermill.base.workers import local_runtime
from laddermill.io.databases import Database
from laddermill.io.locations import Location, is_database_url, locate

Sink = IO[bytes]
_JSON_ROWS = 10_000
# Marks a field whose text is the user's own cells. A -3 in it is a number, and has to stay one.
AS_TYPED = {b"laddermill": b"as typed"}


def write_csv(tables: Iterable[pa.Table], sink: Sink) -> None:
    with local_runtime() as runtime:
        for text in runtime.threads.map(lambda pair: _as_csv(*pair), enumerate(tables)):
            sink.write(text)


def _as_csv(number: int, table: pa.Table) -> pa.Buffer:
    columns = [
        _for_csv(decoded(column), field.metadata == AS_TYPED)
        for field, column in zip(table.schema, table.columns, strict=True)
    ]
    safe = pa.table(columns, _as_text(pa.array(table.column_names), False).to_pylist())
    buffer = pa.BufferOutputStream()
    pyarrow.csv.write_csv(safe, buffer, pyarrow.csv.WriteOptions(include_header=number == 0))
    return buffer.getvalue()


def _for_csv(column: pa.Array, has_numbers: bool) -> pa.Array:
    kind = column.type
    if pa.types.is_primitive(kind) or pa.types.is_decimal(kind):
        return column
    return _as_text(as_strings(column), has_numbers)


def _as_text(strings: pa.Array, has_numbers: bool) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text."""
    safe = strings
    for cell_start, formula in FORMULAS:
        if pc.any(pc.match_substring_regex(safe, f"{cell_start}{formula}")).as_py():
            safe = pc.replace_substring_regex(safe, f"({cell_start})({formula})", r"\1'\2")
    if has_numbers and safe is not strings:
        return pc.if_else(
            pc.match_substring_regex(strings, r"^[+-]([\d.,]+([eE][+-]?\d+)?)?$"), strings, safe
        )
    return safe


def to_json(value: object) -> bytes:
    """JSON with exact numbers, and with an escape for each character that a terminal would obey."""
    text = json_of(value)
    return UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text).encode()


def _write_json(tables: Iterable[pa.Table], sink: Sink) -> None:
    sink.write(b"[")
    batches = (batch for table in tables for batch in table.to_batches(_JSON_ROWS) if len(batch))
    for number, batch in enumerate(batches):
        if number:
            sink.write(b",")
        sink.write(to_json(batch.to_pylist())[1:-1])
    sink.write(b"]\n")


def _write_parquet(tables: Iterable[pa.Table], sink: Sink) -> None:
    rest = iter(tables)
    first = next(rest)
    # Ratings never repeat, so a dictionary or compression on them only costs time.
    floats = {field.name for field in first.schema if pa.types.is_floating(field.type)}
    packed = {name: "none" if name in floats else "snappy" for name in first.column_names}
    # In a large match, each row's opponents are nearly those of the row before, which snappy cannot see.
    packed |= {"opponents": "zstd"}
    repeating = [
        name for name in first.column_names if name in ("pool", "event", "status", "bombs", "score", "result")
    ]
    with pq.ParquetWriter(sink, first.schema, use_dictionary=repeating, compression=packed) as writer:
        for table in itertools.chain([first], rest):
            writer.write_table(table)


WRITERS: dict[str, Callable[[Iterable[pa.Table], Sink], None]] = {
    ".csv": write_csv,
    ".json": _write_json,
    ".parquet": _write_parquet,
}


@dataclass(frozen=True)
class DatabaseTable:
    database: Database
    name: str

    def has_rows(self) -> bool:
        return self.database.has_rows(self.name)

    def __str__(self) -> str:
        return f"the table {quoted(self.name)} of {self.database.label}"


Destination = Location | DatabaseTable


def destination(to: str | os.PathLike[str], table: str | None) -> Destination:
    database = Database(os.fspath(to)) if is_database_url(to) else None
    if database and table:
        return DatabaseTable(database, table)
    if database or table:
        raise UsageError("A database's URL after --to and --table NAME go together.")
    location = locate(to)
    if location.suffix.lower() not in WRITERS:
        raise UsageError(f"Cannot tell the format of {to}. End its name in one of {listed(WRITERS)}.")
    return location


def save_tables(tables: Iterable[pa.Table], to: Destination) -> None:
    """Write one or more tables of one schema to a database, or to a file in the format that its name says."""
    if isinstance(to, DatabaseTable):
        to.database.replace_rows(to.name, tables)
    else:
        to.write_whole(lambda sink: WRITERS[to.suffix.lower()](tables, sink))
