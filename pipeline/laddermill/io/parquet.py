"""Tables that have types: Parquet files, DataFrames and Arrow tables. Their rows are numbered from 1."""

import contextlib
import datetime as dt
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.io.listing import LogFile
from laddermill.io.source import NO_FLAWS, Chunk, without_views

# Fewer bytes a value than this means few distinct values, which are cheaper and safer left as a dictionary.
_DICTIONARY_BYTES_PER_VALUE = 3


def as_frame(table: Any) -> Any:
    """A stream is read whole, since it may not be there to read a second time."""
    if isinstance(table, pa.Table) or hasattr(table, "iloc"):
        return table
    try:
        return pa.RecordBatchReader.from_stream(table).read_all()
    except (pa.ArrowException, OSError) as error:
        raise DataError(f"Cannot read the {type(table).__name__} as a table: {error}") from None


class FrameSource:
    label = "the DataFrame"
    unit = "row"
    is_text, delimiter = False, ""
    flawed = NO_FLAWS

    def __init__(self, frame: Any, batch_rows: int) -> None:
        if not isinstance(frame, pa.Table) and any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame, self._batch_rows = frame, batch_rows
        self.headers = list(map(str, frame.column_names if isinstance(frame, pa.Table) else frame.columns))

    def _column(self, index: int) -> pa.Array | pa.ChunkedArray:
        if isinstance(self._frame, pa.Table):
            return self._frame.column(index)
        column = self._frame.iloc[:, index]
        # Arrow would give dates, local times and times with a zone all the type of the first.
        if column.dtype == object and any(issubclass(kind, dt.datetime) for kind in set(map(type, column))):
            column = column.astype("string")
        try:
            return pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            # A column of mixed Python objects, such as 7 and "Ann", is read as its text.
            return pa.array(column.astype("string"), from_pandas=True)

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        whole = {index: self._column(index) for index in columns}
        for start in range(0, len(self._frame), self._batch_rows):
            stop = min(start + self._batch_rows, len(self._frame))
            cells = {index: _piece(column, start, stop) for index, column in whole.items()}
            yield Chunk(cells, np.arange(start + 1, stop + 1), 0)


def _piece(column: pa.Array | pa.ChunkedArray, start: int, stop: int) -> pa.Array:
    piece = without_views(one_array(column[start:stop]))
    # Casting a slice of pandas's strings costs as much as all the rows before it. Casting a copy does not.
    return pa.concat_arrays([piece]) if piece.offset and piece.type == pa.large_string() else piece


class ParquetSource:
    unit = "row"
    is_text, delimiter = False, ""
    flawed = NO_FLAWS

    def __init__(self, file: LogFile, batch_rows: int) -> None:
        self.label = file.label
        self._path, self._batch_rows = file.content, batch_rows
        with self._open() as parquet:
            self.headers = list(parquet.schema_arrow.names)
            self._metadata = parquet.metadata
            self.key_values: dict[bytes, bytes] = parquet.metadata.metadata or {}
            # Spark and Hive write instants as INT96, with no zone. Arrow's writers say what they mean.
            is_foreign = not {b"ARROW:schema", b"pandas"} & set(self.key_values)
            self._in_utc = {c.path for c in parquet.schema if c.physical_type == "INT96" and is_foreign}

    @contextlib.contextmanager
    def _open(self, **options: Any) -> Iterator[pq.ParquetFile]:
        try:
            with pa.OSFile(bytes(self._path)) as raw:
                yield pq.ParquetFile(
                    raw,
                    pre_buffer=False,
                    buffer_size=1 << 20,
                    page_checksum_verification=True,
                    coerce_int96_timestamp_unit="us",
                    **options,
                )
        except (OSError, pa.ArrowException, UnicodeError) as error:
            raise DataError(
                f"{self.label} is a Parquet file that is cut off or damaged. Export or download it again. "
                f"({str(error).strip()})"
            ) from None

    def _repetitive(self, names: list[str]) -> list[str]:
        sizes: dict[str, float] = dict.fromkeys(names, 0)
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                if column.path_in_schema in sizes and column.physical_type == "BYTE_ARRAY":
                    # pyarrow cannot read the delta encodings into a dictionary.
                    can_stay = not any("DELTA" in encoding for encoding in column.encodings)
                    sizes[column.path_in_schema] += column.total_compressed_size if can_stay else math.inf
        limit = _DICTIONARY_BYTES_PER_VALUE * self._metadata.num_rows
        return [name for name, size in sizes.items() if 0 < size < limit]

    def _column(self, batch: pa.RecordBatch, name: str) -> pa.Array:
        column = without_views(batch[batch.schema.names.index(name)])
        return column.view(pa.timestamp("us", "UTC")) if name in self._in_utc else column

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        names = [self.headers[index] for index in columns]
        bytes_per_row = self._path.stat().st_size / max(self._metadata.num_rows, 1)
        row = 1
        with self._open(read_dictionary=self._repetitive(names)) as file:
            for batch in file.iter_batches(self._batch_rows, columns=names, use_threads=False):
                cells = {index: self._column(batch, self.headers[index]) for index in columns}
                yield Chunk(cells, np.arange(row, row + len(batch)), round(bytes_per_row * len(batch)))
                row += len(batch)
