"""Parquet files. Their rows are numbered from 1."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from laddermill.base.errors import DataError
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.source import NO_FLAWS, Chunk, without_views

# Fewer bytes a value than this means few distinct values, which are cheaper and safer left as a dictionary.
_DICTIONARY_BYTES_PER_VALUE = 3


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
            # Spark and Hive write instants as INT96, with no zone. Arrow's writers say what they mean.
            is_foreign = not {b"ARROW:schema", b"pandas"} & set(parquet.metadata.metadata or ())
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
