"""A pandas DataFrame or an Arrow table. Its rows are numbered from 1."""

import datetime as dt
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.ingest.sources.source import NO_FLAWS, Chunk, without_views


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
