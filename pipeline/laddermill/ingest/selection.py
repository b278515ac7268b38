"""The rows that `log.only` and `log.skip` leave out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.ingest.cells.values import as_text, cell_key, distinct
from laddermill.ingest.columns import Layout, indexes_of
from laddermill.ingest.sources.source import Chunk, Source
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import Log, as_names
from laddermill.runtime.arrays import run_starts, to_numpy
from laddermill.runtime.hashing import id_keys
from laddermill.runtime.spool import Spool, Spooled


class Selection:
    def __init__(self, source: Source, layout: Layout, log: Log, forgotten: Forgotten, spool: Spool) -> None:
        self._spool = spool
        self._tests = [
            (
                index,
                forgotten.finder({cell_key(str(value)): True for value in as_names(values)}, cell_key),
                keeps,
            )
            for table, keeps in ((log.only, True), (log.skip, False))
            for header, values in table.items()
            for index in indexes_of(source.headers, header)
        ]
        self.indexes = [index for index, _, _ in self._tests]
        self._id_indexes = layout.columns["match_id"] if layout.kind == "long" else ()
        self._rows_left_out = 0
        # In a long log, the ids of each chunk, and whether a row of each is kept.
        self._ids: list[Spooled] = []
        self._id_count = 0

    def apply(self, chunk: Chunk) -> Chunk:
        if not self._tests:
            return chunk
        keep = np.ones(len(chunk.lines), bool)
        for index, find, keeps in self._tests:
            values, indexes = distinct(chunk.cells[index])
            keep &= np.array([find(value, False) for value in values.to_pylist()])[indexes] == keeps
        self._rows_left_out += int((~keep).sum())
        if self._id_indexes:
            ids, match = distinct(
                pc.binary_join_element_wise(*(as_text(chunk.cells[i]) for i in self._id_indexes), "/")
            )
            table = pa.table({"key": id_keys(ids)[0], "is_kept": np.bincount(match, keep) > 0})
            self._ids.append(self._spool.put(table))
            self._id_count += len(ids)
        return Chunk(
            {index: cells.filter(keep) for index, cells in chunk.cells.items()},
            chunk.lines[keep],
            chunk.bytes_read,
            None if chunk.widths is None else chunk.widths[keep],
            None if chunk.overflow is None else chunk.overflow.filter(keep),
            chunk.tail,
        )

    def count_skipped(self, rows_each: int) -> int:
        """Matches. In a long log, one counts if all its rows are left out, wherever they are."""
        if not self._id_indexes or not self._rows_left_out:
            return self._rows_left_out
        count = 0
        for table in self._spool.partition(map(Spooled.collect, self._ids), self._id_count, 4 * rows_each):
            keys, is_kept = to_numpy(table["key"]), to_numpy(table["is_kept"])
            count += _count_distinct(keys) - _count_distinct(keys[is_kept])
        return count


def _count_distinct(keys: np.ndarray) -> int:
    return int(run_starts(np.sort(keys)).sum())
