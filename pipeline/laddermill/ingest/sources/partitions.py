"""Hive partitions: folders whose names, such as `pool=blitz`, are columns of the files in them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from laddermill.ingest.sources.source import Chunk, Source


class PartitionedSource:
    """A file under folders such as `pool=blitz`, whose keys count as further columns."""

    def __init__(self, file: Source, keys: dict[str, str]) -> None:
        self.label, self.unit, self.delimiter = file.label, file.unit, file.delimiter
        self.is_text, self.flawed = file.is_text, file.flawed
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
