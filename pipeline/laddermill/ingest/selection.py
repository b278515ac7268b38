"""The rows that `log.only`, `log.skip` and `log.skip_rows` leave out."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.ingest.cells.values import cell_key, distinct
from laddermill.ingest.columns import Layout, indexes_of
from laddermill.io.pgn import PgnSource
from laddermill.io.source import Chunk, Source
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import Log, as_names

# The index of a header, whether a cell under it has one of the values, and whether rows with one stay.
_Test = tuple[int, Callable[[str, bool], bool], bool]


class Selection:
    def __init__(
        self,
        source: Source,
        layout: Layout,
        log: Log,
        forgotten: Forgotten,
        note_skipped: Callable[[Chunk], None],
    ) -> None:
        """`note_skipped` is shown the ids of the matches that are left out, where each is one row."""

        def tests(table: Mapping[str, Any], keeps: bool) -> list[_Test]:
            found = []
            for header, values in table.items():
                keys = {cell_key(str(value)): True for value in as_names(values)}
                if "?" in keys and source.unit == PgnSource.unit:
                    keys[""] = True  # That is how PGN writes a blank.
                find = forgotten.finder(keys, cell_key)
                found += [(index, find, keeps) for index in indexes_of(source.headers, header)]
            return found

        self._of_rows = tests(log.skip_rows, False)
        self._of_matches = tests(log.only, True) + tests(log.skip, False)
        self.indexes = [index for index, _, _ in self._of_rows + self._of_matches]
        self._source, self._note_skipped = source, note_skipped
        self._id_indexes = layout.columns.get("match_id", ())
        self._is_long = layout.kind == "long"
        self._naming = {
            index for name in ("match_id", "pool", "player", "team") for index in layout.columns.get(name, ())
        }
        # Matches of one row each. Those of a long log are counted when their rows have been gathered.
        self.skipped = 0

    def apply(self, chunk: Chunk) -> tuple[Chunk, np.ndarray]:
        """The rows to read, and in a long log those of them that take their whole match out."""
        if not self._is_long:
            count, chunk = len(chunk.lines), self._passing(chunk, self._of_rows)
            if (fails := self._fail(chunk, self._of_matches)).any():
                self._note_skipped(_only(chunk, fails, self._id_indexes))
                chunk = _only(chunk, ~fails, chunk.cells)
            self.skipped += count - len(chunk.lines)
            return chunk, np.zeros(len(chunk.lines), bool)
        chunk = self._passing(chunk, self._of_rows)
        if not (fails := self._fail(chunk, self._of_matches)).any():
            return chunk, fails
        # Such a row only says which match it is of. Its dates and words are no evidence about the others.
        blanking = pa.array(np.arange(len(fails)), mask=fails)
        cells = {i: array if i in self._naming else array.take(blanking) for i, array in chunk.cells.items()}
        return replace(chunk, cells=cells), fails

    def _fail(self, chunk: Chunk, tests: list[_Test]) -> np.ndarray:
        fails = np.zeros(len(chunk.lines), bool)
        for index, find, keeps in tests:
            values, indexes = distinct(chunk.cells[index])
            is_listed = np.array([find(value, False) for value in values.to_pylist()], bool)[indexes]
            if keeps and index in self._source.flawed:
                # A formula's error may stand for a value that is wanted, so its row stays, to be a bad row.
                is_listed |= np.isin(chunk.lines, self._source.flawed[index])
            fails |= is_listed != keeps
        return fails

    def _passing(self, chunk: Chunk, tests: list[_Test]) -> Chunk:
        if not tests:
            return chunk
        return _only(chunk, ~self._fail(chunk, tests), chunk.cells)


def _only(chunk: Chunk, keep: np.ndarray, indexes: Iterable[int]) -> Chunk:
    return replace(
        chunk,
        cells={index: chunk.cells[index].filter(keep) for index in indexes},
        lines=chunk.lines[keep],
        widths=None if chunk.widths is None else chunk.widths[keep],
        overflow=None if chunk.overflow is None else chunk.overflow.filter(keep),
    )
