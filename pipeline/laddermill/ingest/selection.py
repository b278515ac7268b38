"""The rows that `log.only` and `log.skip` leave out."""

import numpy as np
import pyarrow.compute as pc

from laddermill.ingest.cells.values import as_text, cell_key, distinct
from laddermill.ingest.columns import Layout, indexes_of
from laddermill.ingest.sources.source import Chunk, Source
from laddermill.model.forgotten import Forgotten
from laddermill.model.settings import Log


class Selection:
    def __init__(self, source: Source, layout: Layout, log: Log, forgotten: Forgotten) -> None:
        self._forgotten = forgotten
        self._tests = [
            (
                index,
                {cell_key(str(value)) for value in (values if isinstance(values, list) else [values])},
                keeps,
            )
            for table, keeps in ((log.only, True), (log.skip, False))
            for header, values in table.items()
            for index in indexes_of(source.headers, header)
        ]
        self.indexes = [index for index, _, _ in self._tests]
        self._id_indexes = layout.columns["match_id"] if layout.kind == "long" else ()
        self._last_match: tuple[str | None, bool] = None, False
        # Matches. In a long log, one counts if all its rows are left out.
        self.skipped = 0

    def apply(self, chunk: Chunk) -> Chunk:
        if not self._tests:
            return chunk
        keep = np.ones(len(chunk.lines), bool)
        for index, wanted, keeps in self._tests:
            values, indexes = distinct(chunk.cells[index])
            keep &= (
                np.array(
                    [
                        not wanted.isdisjoint((cell_key(value), cell_key(self._forgotten.pseudonym(value))))
                        for value in values.to_pylist()
                    ]
                )[indexes]
                == keeps
            )
        self.skipped += self._whole_matches(chunk, keep) if self._id_indexes else int((~keep).sum())
        return Chunk(
            {index: cells.filter(keep) for index, cells in chunk.cells.items()},
            chunk.lines[keep],
            chunk.bytes_read,
            None if chunk.widths is None else chunk.widths[keep],
            None if chunk.overflow is None else chunk.overflow.filter(keep),
            chunk.tail,
        )

    def _whole_matches(self, chunk: Chunk, keep: np.ndarray) -> int:
        ids, match = distinct(
            pc.binary_join_element_wise(*(as_text(chunk.cells[i]) for i in self._id_indexes), "/")
        )
        is_kept = np.bincount(match, keep) > 0
        # The match that the last chunk ended in may go on here, and has been counted.
        last_id, was_kept = self._last_match
        goes_on = ids[0].as_py() == last_id
        is_kept[0] |= goes_on and was_kept
        self._last_match = ids[match[-1]].as_py(), bool(is_kept[match[-1]])
        return int((~is_kept).sum()) - (goes_on and not was_kept)
