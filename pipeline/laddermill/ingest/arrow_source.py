"""Typed sources: Parquet files and tables in memory. Their rows are numbered from 1."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laddermill.arrays import one_array
from laddermill.errors import DataError
from laddermill.ingest.source import Chunk, Source

# Fewer bytes a value than this means few distinct values, which are cheaper and safer left as a dictionary.
_DICTIONARY_BYTES_PER_VALUE = 3


class ParquetSource:
    unit = "row"
    delimiter = ""

    def __init__(self, path: Path, batch_rows: int) -> None:
        self.label = str(path)
        self._path, self._batch_rows = path, batch_rows
        with self._open() as file:
            self.headers = list(file.schema_arrow.names)
            self._metadata = file.metadata

    @contextlib.contextmanager
    def _open(self, **options: Any) -> Iterator[pq.ParquetFile]:
        try:
            with pa.OSFile(bytes(self._path)) as raw:
                yield pq.ParquetFile(
                    raw, pre_buffer=False, buffer_size=1 << 20, page_checksum_verification=True, **options
                )
        except (OSError, pa.ArrowException, UnicodeError) as error:
            raise DataError(
                f"{self.label} is a Parquet file that is cut off or damaged. Export or download it again. "
                f"({str(error).strip()})"
            ) from None

    def _repetitive(self, names: list[str]) -> list[str]:
        sizes = dict.fromkeys(names, 0)
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            for column in map(group.column, range(group.num_columns)):
                if column.path_in_schema in sizes and column.physical_type == "BYTE_ARRAY":
                    sizes[column.path_in_schema] += column.total_compressed_size
        limit = _DICTIONARY_BYTES_PER_VALUE * self._metadata.num_rows
        return [name for name, size in sizes.items() if 0 < size < limit]

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        names = [self.headers[index] for index in columns]
        bytes_per_row = self._path.stat().st_size / max(self._metadata.num_rows, 1)
        row = 1
        with self._open(read_dictionary=self._repetitive(names)) as file:
            for batch in file.iter_batches(self._batch_rows, columns=names, use_threads=False):
                cells = {index: batch[batch.schema.names.index(self.headers[index])] for index in columns}
                yield Chunk(cells, np.arange(row, row + len(batch)), round(bytes_per_row * len(batch)))
                row += len(batch)


class FrameSource:
    """A pandas DataFrame or an Arrow table."""

    label = "the DataFrame"
    unit = "row"
    delimiter = ""

    def __init__(self, frame: Any, batch_rows: int) -> None:
        if not isinstance(frame, pa.Table) and any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._frame, self._batch_rows = frame, batch_rows
        self.headers = list(map(str, frame.column_names if isinstance(frame, pa.Table) else frame.columns))

    def _column(self, index: int) -> pa.Array | pa.ChunkedArray:
        if isinstance(self._frame, pa.Table):
            return self._frame.column(index)
        column = self._frame.iloc[:, index]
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
    piece = one_array(column[start:stop])
    # Casting a slice of pandas's strings costs as much as all the rows before it. Casting a copy does not.
    return pa.concat_arrays([piece]) if piece.offset and piece.type == pa.large_string() else piece


class PartitionedSource:
    """A file under folders such as `pool=blitz`, whose keys count as further columns."""

    def __init__(self, file: Source, keys: dict[str, str]) -> None:
        self.label, self.unit, self.delimiter = file.label, file.unit, file.delimiter
        self.headers = [*file.headers, *keys]
        self._file = file
        self._values = dict(enumerate(keys.values(), len(file.headers)))

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for chunk in self._file.chunks([index for index in columns if index not in self._values] or [0]):
            count = len(chunk.lines)
            constants = {
                index: pa.repeat(self._values[index], count) for index in columns if index in self._values
            }
            # A key is never missing from a row that is otherwise whole.
            widths = chunk.widths
            if widths is not None:
                widths = np.where(widths < len(self._file.headers), widths, len(self.headers))
            yield replace(chunk, cells=chunk.cells | constants, widths=widths)
