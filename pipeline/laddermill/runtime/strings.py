"""Columns of any type as strings, for outputs that have no such type."""

from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc


def decoded(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """In one piece, with a plain value for each row. Only a UUID keeps its extension type."""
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
    """Of a column that is `decoded`. Lists and structs become JSON, and bytes that are no text hex."""
    try:
        if column.type != pa.uuid():
            return column if column.type == pa.string() else column.cast(pa.large_string())
    except pa.ArrowException:
        pass
    return pa.array([None if value is None else _text(value) for value in column.to_pylist()], pa.string())


def as_hex(value: bytes) -> str:
    """As PostgreSQL writes bytes."""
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
