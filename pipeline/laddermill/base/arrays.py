"""Whole-column helpers that several stages share."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def to_numpy(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    result: np.ndarray = array.to_numpy(zero_copy_only=False)
    return result


def one_array(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.Array):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def offsets_of(counts: np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(counts) + 1, np.int32)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The ranges of these starts and lengths, end to end."""
    offsets = offsets_of(counts)
    result: np.ndarray = np.repeat(starts - offsets[:-1], counts) + np.arange(offsets[-1])
    return result


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """True at each row whose keys differ from those of the row before."""
    starts = np.zeros(len(keys[0]), bool)
    starts[:1] = True
    for key in keys:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def run_heads(starts: np.ndarray) -> np.ndarray:
    """For each row, the index of the row that starts its run."""
    result: np.ndarray = np.maximum.accumulate(np.where(starts, np.arange(len(starts)), 0))
    return result


def narrowed(values: np.ndarray) -> np.ndarray:
    """Integers in the smallest type that holds them, to keep and not to add up. Floats stay as they are."""
    if values.dtype.kind != "i":
        return values
    return values.astype(np.min_scalar_type(min(values.min(initial=0), ~values.max(initial=0))))


def descending_keys(values: np.ndarray) -> np.ndarray:
    """Integers that rise as these floats fall."""
    bits = (values + 0.0).view(np.int64)  # Adding zero turns -0.0 into 0.0.
    np.bitwise_xor(bits, 2**63 - 1, out=bits, where=bits < 0)
    return np.asarray(np.invert(bits, out=bits))


def sort_order(first: np.ndarray, *tiebreaks: Any) -> np.ndarray:
    """Like `lexsort` with the keys in reading order, for a first key of 64-bit integers.

    Sorting values is several times faster than sorting indexes, so each row's index is packed into the low
    bits of its first key. Only rows that tie in the remaining bits are compared in full.
    """
    if not len(first):
        return np.zeros(0, np.int64)
    index_bits = len(first).bit_length()
    packed = (first - first.min()).view(np.uint64)
    packed <<= min(index_bits, 64 - int(packed.max()).bit_length())
    index_mask = np.uint64((1 << index_bits) - 1)
    packed &= ~index_mask
    packed |= np.arange(len(first), dtype=np.uint64)
    packed.sort()
    order: np.ndarray = (packed & index_mask).view(np.int64)
    packed >>= index_bits
    starts = run_starts(packed)
    tied = np.flatnonzero(~(starts & np.append(starts[1:], True)))
    rows = order[tied]
    order[tied] = rows[np.lexsort([key[rows] for key in (*reversed(tiebreaks), first)])]
    return order


def to_table(records: np.ndarray) -> pa.Table:
    return pa.table({name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()})


def to_records(table: pa.Table, dtype: np.dtype) -> np.ndarray:
    records = np.zeros(table.num_rows, dtype)
    for name in dtype.names or ():
        records[name] = to_numpy(one_array(table[name]))
    return records


def among(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Whether each value is in the sorted array `ordered`."""
    if not len(ordered):
        return np.zeros(len(values), bool)
    return np.asarray(ordered[np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)] == values)


def any_between(ordered: np.ndarray, low: int, high: int) -> bool:
    return bool(np.searchsorted(ordered, low) < np.searchsorted(ordered, high, side="right"))


def nth_of_each(hashes: np.ndarray, *others: np.ndarray) -> np.ndarray:
    """For each row, how many rows before it have the same values in all of these."""
    order = sort_order(hashes.view(np.int64) >> 1, hashes, *others)
    nth = np.empty(len(hashes), np.uint64)
    nth[order] = np.arange(len(hashes)) - run_heads(run_starts(*(key[order] for key in (hashes, *others))))
    return nth


def find(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each value, its index among the others, or -1."""
    return to_numpy(pc.index_in(pa.array(values), pa.array(others)).fill_null(-1))


def is_in(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """NumPy's `isin` for integers of one type, and several times as fast."""
    return to_numpy(pc.is_in(pa.array(values), pa.array(others)))


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """The result of NumPy's `unique`, which on millions of integers takes twenty times as long."""
    ordered = np.sort(values)
    return np.asarray(ordered[run_starts(ordered)])


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column in one piece, with a plain value for each row. Only a UUID keeps its extension type."""
    if isinstance(column, pa.ChunkedArray):
        return decoded(column.combine_chunks())
    if pa.types.is_dictionary(column.type):
        values = decoded(column.dictionary)
        return values.take(column.indices)
    if pa.types.is_run_end_encoded(column.type):
        return decoded(pc.run_end_decode(column))
    if isinstance(column, pa.ExtensionArray) and column.type != pa.uuid():
        return decoded(column.storage)
    if column.type in (pa.string_view(), pa.binary_view()):
        return column.cast(pa.large_string() if column.type == pa.string_view() else pa.large_binary())
    return column


def is_bytes(kind: pa.DataType) -> bool:
    return kind in (pa.binary(), pa.large_binary()) or bool(pa.types.is_fixed_size_binary(kind))


def as_strings(column: pa.Array) -> pa.Array:
    """A `decoded` column as text. Lists and structs become JSON, and bytes that are not UTF-8 hex."""
    try:
        if column.type != pa.uuid():
            return column if column.type == pa.string() else column.cast(pa.large_string())
    except pa.ArrowException:
        pass
    return pa.array([None if value is None else _text(value) for value in column.to_pylist()], pa.string())


def as_hex(value: bytes) -> str:
    """Bytes in the form in which PostgreSQL writes them."""
    return f"\\x{value.hex()}"


def json_of(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=_for_json).decode()


def _for_json(value: Any) -> str:
    """Times in nanoseconds come as the types of pandas."""
    return str(value.isoformat() if hasattr(value, "isoformat") else value)


def _text(value: object) -> str:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            return as_hex(value)
    return json_of(value) if isinstance(value, list | dict) else str(value)
