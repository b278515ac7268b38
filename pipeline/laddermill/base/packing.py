"""Tables of matches in fewer bytes, for the store and the spool."""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import narrowed, one_array, to_numpy

# Times are microseconds, and most logs count in seconds.
_SECOND = 1_000_000


def packed(table: pa.Table) -> pa.Table:
    for index, kind in enumerate(table.schema):
        column = one_array(table[index])
        if kind.type == pa.int64() and len(column) and not column.null_count:
            table = table.set_column(index, *_as_steps(kind.name, to_numpy(column)))
        elif pa.types.is_list(kind.type) and len(column):
            sizes = np.diff(to_numpy(column.offsets))
            if sizes.min() == sizes.max():
                seats = pa.FixedSizeListArray.from_arrays(column.flatten(), int(sizes[0]))
                table = table.set_column(index, kind.name, seats)
    return table


def _as_steps(name: str, values: np.ndarray) -> tuple[pa.Field, pa.Array]:
    """Times, arrivals and ids mostly rise in small steps."""
    steps, unit = np.zeros_like(values), 1
    np.subtract(values[1:], values[:-1], out=steps[1:])
    if name == "time" and ((seconds := steps // _SECOND) * _SECOND == steps).all():
        steps, unit = seconds, _SECOND
    column = pa.array(narrowed(steps))
    notes = {"encoding": "delta", "first": str(values[0]), "unit": str(unit)}
    return pa.field(name, column.type, metadata=notes), column


def unpacked(table: pa.Table) -> pa.Table:
    for index, kind in enumerate(table.schema):
        notes = kind.metadata or {}
        if notes.get(b"encoding") == b"delta":
            values = to_numpy(one_array(table[index])).astype(np.int64)
            if (unit := int(notes.get(b"unit", 1))) != 1:
                values *= unit
            values[:1] += int(notes.get(b"first", 0))
            table = table.set_column(index, kind.name, pa.array(np.cumsum(values, out=values)))
        elif pa.types.is_fixed_size_list(kind.type):
            seats = one_array(table[index]).flatten()
            offsets = np.arange(0, len(seats) + 1, kind.type.list_size, dtype=np.int32)
            table = table.set_column(index, kind.name, pa.ListArray.from_arrays(offsets, seats))
    return table
