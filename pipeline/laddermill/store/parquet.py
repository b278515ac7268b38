"""Snapshots and the leaderboard as Parquet, in row groups that are encoded apart and then joined.

pyarrow cannot join row groups without encoding them again, which a cluster's calling process has no time
for. It also copies each value several times, where most of these columns can be written as they lie in
memory. Only the encodings that every reader knows are used. Fields are numbered as in `parquet.thrift`.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.compiling import kernel, readonly, store_word
from laddermill.base.disk import Parts
from laddermill.base.hashing import string_buffers, word_at
from laddermill.base.thrift import Long, Struct, Value, compact, varint
from laddermill.version import __version__

_MAGIC = b"PAR1"
_REPEATING = ("pool", "tier")
# Each column of a row group is one page, and so many of the longest names still fit in one.
_GROUP_ROWS = 1 << 18
# The longest run of whole bytes whose header is one byte.
_RUN = 56
_PLAIN, _RLE, _RLE_DICTIONARY = 0, 3, 8
_DATA_PAGE, _DICTIONARY_PAGE = 0, 2
# Each type's physical type, and its annotations for old readers and for new ones.
_TYPES: dict[pa.DataType, tuple[int, Struct]] = {
    pa.bool_(): (0, {}),
    pa.int32(): (1, {}),
    pa.date32(): (1, {6: 6, 10: {6: {}}}),
    pa.timestamp("us", "UTC"): (2, {6: 10, 10: {8: {1: True, 2: {2: {}}}}}),
    pa.float64(): (5, {}),
    pa.string(): (6, {6: 0, 10: {1: {}}}),
}


class _Chunk(NamedTuple):
    """A column of a row group."""

    size: int
    dictionary_size: int
    statistics: Struct


@dataclass(frozen=True)
class RowGroup:
    """What the footer says of it."""

    rows: int
    chunks: list[_Chunk]


@dataclass(frozen=True)
class Encoded:
    """Consecutive rows of a table."""

    schema: pa.Schema
    groups: list[RowGroup]
    data: Parts


def encode(table: pa.Table) -> Encoded:
    """A column of Arrow's dictionary type is read back as its values."""
    for index, field in enumerate(table.schema):
        if field.name in _REPEATING and field.type == pa.string():
            coded = one_array(table[index]).dictionary_encode()
            table = table.set_column(index, field.with_type(coded.type), coded)
    groups: list[RowGroup] = []
    data: Parts = []
    for start in range(0, len(table), _GROUP_ROWS):
        rows = table[start : start + _GROUP_ROWS]
        columns = [_column(one_array(rows[field.name]), field.nullable) for field in table.schema]
        groups.append(RowGroup(len(rows), [chunk for chunk, _ in columns]))
        data += itertools.chain.from_iterable(pages for _, pages in columns)
    return Encoded(table.schema, groups, data)


def whole_file(pieces: Sequence[Encoded], metadata: Mapping[str, str]) -> Parts:
    """One or more pieces of the same schema, in the order of their rows."""
    fields = [(field, *_TYPES[getattr(field.type, "value_type", field.type)]) for field in pieces[0].schema]
    schema: list[Value] = [{4: b"schema", 5: len(fields)}]
    schema += [{1: kind, 3: int(f.nullable), 4: f.name.encode(), **notes} for f, kind, notes in fields]
    groups: list[Value] = []
    offset, rows = len(_MAGIC), 0
    for group in (group for piece in pieces for group in piece.groups):
        columns: list[Value] = []
        for (field, kind, _), (size, dictionary_size, statistics) in zip(fields, group.chunks, strict=True):
            encodings: list[Value] = [_PLAIN, _RLE, *[_RLE_DICTIONARY] * (dictionary_size > 0)]
            column: Struct = {1: kind, 2: encodings, 3: [field.name.encode()], 4: 0, 5: Long(group.rows)}
            column |= {6: Long(size), 7: Long(size), 9: Long(offset + dictionary_size)}
            column |= {11: Long(offset)} if dictionary_size else {}
            columns.append({2: Long(0), 3: column | {12: statistics}})
            offset += size
        groups.append({1: columns, 2: Long(sum(chunk.size for chunk in group.chunks)), 3: Long(group.rows)})
        rows += group.rows
    footer = compact(
        {
            1: 1,
            2: schema,
            3: Long(rows),
            4: groups,
            5: [{1: key.encode(), 2: value.encode()} for key, value in metadata.items()],
            6: f"laddermill version {__version__}".encode(),
            7: [{1: {}} for _ in fields],
        }
    )
    data = (part for piece in pieces for part in piece.data)
    return [_MAGIC, *data, footer, len(footer).to_bytes(4, "little"), _MAGIC]


def _column(column: pa.Array, is_nullable: bool) -> tuple[_Chunk, Parts]:
    values = column.drop_null() if column.null_count else column
    statistics: Struct = {3: Long(column.null_count)}
    data: Parts = []
    if is_nullable:
        if 0 < len(values) < len(column):
            levels = bytes(_runs(to_numpy(column.is_valid()).astype(np.int32), 0, 1))
        else:
            levels = varint(len(column) << 1) + bytes([len(values) > 0])
        data = [len(levels).to_bytes(4, "little"), levels]

    dictionary = None
    if pa.types.is_dictionary(values.type):
        dictionary, numbers, low = values.dictionary, to_numpy(values.indices), 0
    elif len(values) and values.type in (pa.int32(), pa.date32()):
        numbers = to_numpy(values.view(pa.int32()))
        low, high = int(numbers.min()), int(numbers.max())
        # By these, a query on all the snapshots passes over those of other days.
        statistics |= {5: np.int32(high).tobytes(), 6: np.int32(low).tobytes()}
        if high - low <= len(values) // 4:
            # All numbers from the lowest to the highest, so that none has to be looked up.
            dictionary = pa.array(np.arange(low, high + 1).astype(np.int32))
    pages: Parts = []
    if dictionary is None or not len(values):
        data.append(_plain(values) if len(values) else b"")
    else:
        pages = _page(_DICTIONARY_PAGE, {7: {1: len(dictionary), 2: _PLAIN}}, [_plain(dictionary)])
        width = max((len(dictionary) - 1).bit_length(), 1)
        data += [bytes([width]), _runs(numbers, low, width)]
    dictionary_size = sum(map(len, pages))
    header: Struct = {1: len(column), 2: _RLE_DICTIONARY if pages else _PLAIN, 3: _RLE, 4: _RLE}
    pages += _page(_DATA_PAGE, {5: header}, data)
    return _Chunk(sum(map(len, pages)), dictionary_size, statistics), pages


def _page(kind: int, header: Struct, data: Parts) -> Parts:
    size = sum(map(len, data))
    return [compact({1: kind, 2: size, 3: size, **header}), *data]


def _plain(values: pa.Array) -> memoryview:
    if values.type == pa.bool_():
        return np.packbits(to_numpy(values), bitorder="little").data
    if values.type == pa.string():
        offsets, text = string_buffers(values)
        out = np.empty(int(offsets[-1] - offsets[0]) + 4 * len(values) + 8, np.uint8)
        _with_lengths(offsets, text, out)
        return out[:-8].data
    size = values.type.byte_width
    return np.frombuffer(values.buffers()[1], np.uint8, size * len(values), size * values.offset).data


@kernel
def _with_lengths(offsets: np.ndarray, text: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        shift = 4 * (row + 1) - offsets[0]
        store_word(out, start + shift - 4, np.uint64(stop - start))
        for position in range(start, stop, 8):
            store_word(out, position + shift, word_at(text, position, stop))


def _runs(numbers: np.ndarray, low: int, width: int) -> memoryview:
    """Parquet's hybrid of repeats and packed bits, for how far each number is above `low`."""
    out = np.empty((len(numbers) // _RUN + 1) * (1 + width * _RUN // 8) + 8, np.uint8)
    return out[: _write_runs(readonly(numbers), low, width, out)].data


@kernel
def _write_runs(numbers: np.ndarray, low: int, width: int, out: np.ndarray) -> int:
    end = 0
    for start in range(0, len(numbers), _RUN):
        run = numbers[start : start + _RUN]
        differences = 0
        for index in range(len(run)):
            differences |= run[index] ^ run[0]
        if not differences:
            store_word(out, end, np.uint64(len(run) << 1 | (run[0] - low) << 8))
            end += 1 + (width + 7) // 8
            continue
        eights = (len(run) + 7) // 8
        out[end] = eights << 1 | 1
        position, word, bits = end + 1, 0, 0
        for index in range(8 * eights):
            word |= (run[min(index, len(run) - 1)] - low) << bits
            bits += width
            store_word(out, position, np.uint64(word))
            position, word, bits = position + (bits >> 3), word >> (bits & ~7), bits & 7
        end = position
    return end
