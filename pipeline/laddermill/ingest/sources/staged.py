"""A source whose columns are only known once all of it is read, so that it waits in the spool."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.base import limits
from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.spool import Spool
from laddermill.base.text import storable
from laddermill.ingest.sources.source import Chunk


class StagedSource:
    is_text, delimiter = False, ""

    def __init__(
        self, label: str, unit: str, tables: Iterable[tuple[pa.Table, np.ndarray]], spool: Spool
    ) -> None:
        """Each table comes with the numbers of its rows. Tables may differ in their columns."""
        self.label, self.unit = label, unit
        headers: dict[str, None] = {}
        self._parts = []
        for table, lines in tables:
            headers |= dict.fromkeys(table.column_names)
            if len(headers) > limits.COLUMNS:
                raise DataError(f"{label} has more fields than the limit of {limits.COLUMNS:,}.")
            self._parts.append((spool.put(table), spool.put(pa.table({"line": lines}))))
        self.headers = list(headers)
        self.flawed: dict[int, np.ndarray] = {}

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        for spooled, lines in self._parts:
            table = spooled.load()
            found = {name: one_array(table[name]) for name in table.column_names}
            cells = {index: found.get(self.headers[index], pa.nulls(len(table))) for index in columns}
            yield Chunk(cells, to_numpy(one_array(lines.load()["line"])), 0)


def column_of(values: Sequence[Any], decimal: str | None) -> pa.Array:
    """Python values as a column: as they are if they are of one kind, and otherwise as their text."""

    def text_of(value: Any) -> str:
        if isinstance(value, float):
            # Written so that it is read back as the same number, and 7.0 as the same player as 7.
            is_whole = value.is_integer() and abs(value) <= 2**53
            return str(int(value)) if is_whole else str(value).replace(".", decimal or ".")
        return str(value).lower() if isinstance(value, bool) else storable(str(value))

    with contextlib.suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(values, from_pandas=False)
    return pa.array([None if value is None else text_of(value) for value in values], pa.string())
