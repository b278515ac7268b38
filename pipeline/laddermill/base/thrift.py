"""Thrift's compact protocol, as far as Parquet's headers and footers use it."""

import functools
from typing import TypeAlias


class Long(int):
    """A field that is declared as i64. A plain int is an i32."""


# A struct maps the numbers of its fields, in rising order, to their values.
Struct: TypeAlias = dict[int, "Value"]
Value: TypeAlias = "bool | int | bytes | list[Value] | Struct"

_KINDS = {int: 5, Long: 6, bytes: 8, list: 9, dict: 12}


@functools.lru_cache(1024)
def varint(number: int) -> bytes:
    groups = [number >> shift & 0x7F | 0x80 for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*groups[:-1], groups[-1] & 0x7F])


def compact(value: Value) -> bytes:
    if isinstance(value, int):
        return varint(value << 1)  # None is negative.
    if isinstance(value, bytes):
        return varint(len(value)) + value
    if isinstance(value, list):
        kind = _KINDS[type(value[0]) if value else dict]
        size = (
            bytes([len(value) << 4 | kind]) if len(value) < 15 else bytes([0xF0 | kind]) + varint(len(value))
        )
        return size + b"".join(map(compact, value))
    parts, previous = [], 0
    for number, field in value.items():
        step, previous = (number - previous) << 4, number
        if isinstance(field, bool):
            parts.append(bytes([step | (1 if field else 2)]))
        else:
            parts += [bytes([step | _KINDS[type(field)]]), compact(field)]
    return b"".join([*parts, b"\0"])
