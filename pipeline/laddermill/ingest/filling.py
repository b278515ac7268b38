"""`log.fill_down`: a blank cell repeats the one above it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.ingest.cells.faults import shown_as_text
from laddermill.ingest.columns import indexes_of
from laddermill.ingest.sources.source import Chunk, Source
from laddermill.runtime.arrays import to_numpy


class FilledDown:
    """A source whose blanks under these headers are filled."""

    def __init__(self, source: Source, headers: Sequence[str]) -> None:
        self.label, self.unit, self.headers = source.label, source.unit, source.headers
        self.is_text, self.delimiter = source.is_text, source.delimiter
        self._source = source
        self._indexes = {index for header in headers for index in indexes_of(source.headers, header)}
        self._flawed: dict[int, np.ndarray] = {}

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        return {**self._source.flawed, **self._flawed}

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        above: dict[int, pa.Array] = {}
        line_above = 0
        for chunk in self._source.chunks(columns):
            cells = dict(chunk.cells)
            if len(chunk.lines):
                lines, line_above = np.append(line_above, chunk.lines), chunk.lines[-1]
                for index in self._indexes.intersection(columns):
                    cells[index], origins = _filled(cells[index], above.get(index, cells[index][:1]))
                    above[index] = cells[index][-1:]
                    if index in self._source.flawed:
                        # A formula's error is no better for being repeated.
                        known = np.union1d(self.flawed[index], self._source.flawed[index])
                        self._flawed[index] = np.union1d(known, chunk.lines[np.isin(lines[origins], known)])
            yield replace(chunk, cells=cells)


def _filled(cells: pa.Array, above: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """With the row that each cell is from, where the one above the first is 0."""
    if pa.types.is_dictionary(cells.type) or cells.type != above.type:
        cells, above = shown_as_text(cells), shown_as_text(above)
    cells = pa.concat_arrays([above, cells])
    is_blank = pc.is_null(cells, nan_is_null=True)
    if cells.type in (pa.string(), pa.large_string()):
        is_blank = pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
    origins = np.maximum.accumulate(np.where(to_numpy(is_blank), 0, np.arange(len(cells))))[1:]
    return cells.take(origins), origins
