"""The few rows of a long history that its plot needs."""

import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.plots.kinds import BARS

_LINES, _MOST_POOLS = 5, 4
_DRAWN = {"pool", "player", "name", "event", "played_at", "as_of", "peak_at", "group"}
_FIGURES = ("rating", "deviation")
_ROWS_AT_ONCE = 1 << 21


def last_rows(table: pa.Table) -> pa.Table:
    """Each player's last row, in the table's order."""
    numbered = table.select(["pool", "player"]).append_column("row", pa.array(np.arange(len(table))))
    rows = numbered.group_by(["pool", "player"]).aggregate([("row", "max")])["row_max"]
    return table.take(np.sort(rows.to_numpy()))


def leaders(last: pa.Table) -> pa.Table:
    """The players who get a line, given one pool's `last_rows`."""
    order, count = ["rating_after"], _LINES
    if "as_of" in last.column_names:
        # A table that ends with only a few players, as under `top`, has a line for each of them.
        at_end = pc.sum(pc.equal(last["as_of"], pc.max(last["as_of"]))).as_py()
        order, count = ["as_of", "rating"], at_end if at_end <= BARS else _LINES
    return last.sort_by([*((name, "descending") for name in order), ("player", "ascending")])[:count]


def split_pools(table: pa.Table, weight: str | None = None) -> list[tuple[str, pa.Table]]:
    """The rows of each of the largest few pools, by the sum of `weight` or else by their players."""
    measure = (weight, "sum") if weight else ("player", "count_distinct")
    sizes = table.group_by("pool").aggregate([measure])
    pools = sizes.sort_by([("_".join(measure), "descending"), ("pool", "ascending")])["pool"][:_MOST_POOLS]
    return [(pool.as_py(), table.filter(pc.equal(table["pool"], pool))) for pool in pools]


class Thinned:
    """Passes on tables that are in order of time, and keeps the rows that a plot of them needs.

    The leaders are only known at the end, so the rows wait on disk.
    """

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        self.tables = self._passing(tables)

    def _passing(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        last: list[pa.Table] = []
        with tempfile.TemporaryFile() as file:
            for table in tables:
                drawn = table.select([n for n in table.column_names if n in _DRAWN or n.startswith(_FIGURES)])
                if not last:
                    writer = pa.ipc.new_stream(file, drawn.schema)
                writer.write_table(drawn)
                last.append(drawn)
                if sum(map(len, last[1:])) > _ROWS_AT_ONCE:
                    last = [last_rows(pa.concat_tables(last))]
                yield table
            writer.close()
            file.seek(0)
            ends = last_rows(pa.concat_tables(last))
            names = [leaders(rows)["player"].to_pylist() for _, rows in split_pools(ends)]
            wanted = pc.field("player").isin(pa.array([name for own in names for name in own], pa.string()))
            lines = [pa.table(batch).filter(wanted) for batch in pa.ipc.open_stream(file)]
            self._rows = pa.concat_tables([ends.filter(~wanted), *lines])

    def rows(self) -> pa.Table:
        """All rows of the leaders, and the last of everyone else. They give the plot that all rows would."""
        for _ in self.tables:
            pass
        return self._rows
