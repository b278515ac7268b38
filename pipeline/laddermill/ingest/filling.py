"""`log.fill_down`: a blank cell repeats the one above it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.ingest.cells.faults import shown_as_text
from laddermill.ingest.columns import indexes_of
from laddermill.io.grid import ERROR
from laddermill.io.source import Chunk, Source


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
        above: dict[int, tuple[pa.Array, bool]] = {}
        for chunk in self._source.chunks(columns):
            cells = dict(chunk.cells)
            for index in self._indexes.intersection(columns) if len(chunk.lines) else ():
                is_flawed = np.isin(chunk.lines, self._source.flawed.get(index, ()))
                cells[index], is_flawed = _filled(
                    cells[index], is_flawed, *above.get(index, (cells[index][:1], False))
                )
                above[index] = cells[index][-1:], is_flawed[-1]
                if is_flawed.any():
                    known = self.flawed.get(index, chunk.lines[:0])
                    self._flawed[index] = np.union1d(known, chunk.lines[is_flawed])
            yield replace(chunk, cells=cells)


def _filled(
    cells: pa.Array, is_flawed: np.ndarray, above: pa.Array, is_flawed_above: bool
) -> tuple[pa.Array, np.ndarray]:
    """The cells, and which are now flawed: a formula's error is no better for being repeated."""
    if pa.types.is_dictionary(cells.type) or cells.type != above.type:
        cells, above = shown_as_text(cells), shown_as_text(above)
    cells, is_flawed = pa.concat_arrays([above, cells]), np.append(is_flawed_above, is_flawed)
    is_blank, is_error = pc.is_null(cells, nan_is_null=True), np.zeros(len(cells), bool)
    if cells.type in (pa.string(), pa.large_string()):
        trimmed = pc.utf8_trim_whitespace(cells).fill_null("")
        # A sheet that was saved as CSV has its errors as plain text.
        is_blank, is_error = pc.equal(trimmed, ""), to_numpy(pc.match_substring_regex(trimmed, ERROR))
    is_copy = to_numpy(is_blank) & ~is_flawed
    origins = np.maximum.accumulate(np.where(is_copy, 0, np.arange(len(cells))))[1:]
    return cells.take(origins), is_flawed[origins] | is_copy[1:] & is_error[origins]
