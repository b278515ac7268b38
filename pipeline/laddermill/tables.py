"""Tables written as CSV, JSON or Parquet, a batch at a time."""

import itertools
import json
import os
import shutil
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from laddermill.errors import UsageError
from laddermill.runtime.disk import replacing
from laddermill.text import FORMULAS, UNPRINTABLE, listed

Sink = IO[bytes]
_JSON_ROWS = 10_000


def write_csv(tables: Iterable[pa.Table], sink: Sink) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which marks it as text."""

    def as_text(strings: pa.Array) -> pa.Array:
        for cell_start, formula in FORMULAS:
            strings = pc.replace_substring_regex(strings, f"({cell_start})({formula})", r"\1'\2")
        return strings

    for number, table in enumerate(tables):
        columns = [as_text(column) if column.type == pa.string() else column for column in table.columns]
        safe = pa.table(columns, as_text(pa.array(table.column_names)).to_pylist())
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(safe, buffer, pyarrow.csv.WriteOptions(include_header=number == 0))
        sink.write(buffer.getvalue())


def to_json(value: object) -> bytes:
    """Exact, with nothing in it that a terminal would obey."""
    text = msgspec.json.encode(value).decode()
    return UNPRINTABLE.sub(lambda found: json.dumps(found[0])[1:-1].replace("\x7f", r"\u007f"), text).encode()


def write_json(tables: Iterable[pa.Table], sink: Sink) -> None:
    sink.write(b"[")
    batches = (batch for table in tables for batch in table.to_batches(_JSON_ROWS) if len(batch))
    for number, batch in enumerate(batches):
        sink.write(b"," * (number > 0) + to_json(batch.to_pylist())[1:-1])
    sink.write(b"]\n")


def write_parquet(tables: Iterable[pa.Table], sink: Sink) -> None:
    rest = iter(tables)
    first = next(rest)
    # Ratings never repeat, so a dictionary or compression on them only costs time.
    floats = {field.name for field in first.schema if pa.types.is_floating(field.type)}
    packed = {name: "none" if name in floats else "snappy" for name in first.column_names}
    repeating = [
        name for name in first.column_names if name in ("pool", "event", "status", "bombs", "score", "result")
    ]
    with pq.ParquetWriter(sink, first.schema, use_dictionary=repeating, compression=packed) as writer:
        for table in itertools.chain([first], rest):
            writer.write_table(table)


WRITERS: dict[str, Callable[[Iterable[pa.Table], Sink], None]] = {
    ".csv": write_csv,
    ".json": write_json,
    ".parquet": write_parquet,
}


def check_ending(path: Path) -> None:
    if path.suffix.lower() not in WRITERS:
        raise UsageError(f"Cannot tell the format of {path}. End its name in one of {listed(WRITERS)}.")


def save_tables(tables: Iterable[pa.Table], path: Path) -> None:
    """Write one or more tables of one schema to a file, in the format that its name says."""
    check_ending(path)
    save(path, lambda sink: WRITERS[path.suffix.lower()](tables, sink))


def save(path: Path, write: Callable[[Sink], object]) -> None:
    """Replace a file whole, or not at all. A link stays a link, and the file keeps its permissions."""
    try:
        path = Path(os.path.realpath(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as sink:
            if path.exists():
                shutil.copymode(path, sink.name)
            write(sink)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from None
