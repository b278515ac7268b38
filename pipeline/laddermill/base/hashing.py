"""Hashes of text and numbers. Ladders store some of them, so their values must never change."""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import to_numpy
from laddermill.base.compiling import inlined, kernel, load_word, readonly

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_ZERO, _MINUS = b"0-"


@inlined
def mix(value: np.uint64) -> np.uint64:
    """SplitMix64's finaliser: one to one, and each input bit reaches every output bit."""
    value = value + _GOLDEN
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inlined
def word_at(data: np.ndarray, start: int, stop: int) -> np.uint64:
    """Up to eight bytes from `start`, not past `stop`, as a little-endian number."""
    length = stop - start
    if length >= 8:
        return load_word(data, start)
    word = np.uint64(0)
    if length > 0 and start + 8 <= len(data):
        return load_word(data, start) & ((np.uint64(1) << np.uint64(8 * length)) - np.uint64(1))
    for index in range(length):
        word |= np.uint64(data[start + index]) << np.uint64(8 * index)
    return word


@inlined
def hash_bytes(data: np.ndarray, start: int, stop: int, seed: int) -> np.uint64:
    value = mix(np.uint64(seed) ^ (np.uint64(stop - start) << np.uint64(32)))
    for position in range(start, stop, 8):
        value = mix(value ^ word_at(data, position, stop))
    return value


def string_buffers(strings: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes of an Arrow string array, without a copy."""
    _, offsets, data = strings.buffers()
    if not len(strings):
        return readonly(np.zeros(1, np.int32)), readonly(np.zeros(0, np.uint8))
    bounds = np.frombuffer(offsets, np.int32, len(strings) + 1, strings.offset * 4)
    return readonly(bounds), readonly(np.frombuffer(data or b"", np.uint8))


@kernel
def _text_keys(offsets: np.ndarray, data: np.ndarray, keys: np.ndarray, checks: np.ndarray) -> None:
    for row in range(len(keys)):
        start, stop = offsets[row], offsets[row + 1]
        first = start + 1 if stop - start > 1 and data[start] == _MINUS else start
        whole = 0 < stop - first <= 19 and (data[first] != _ZERO or stop - start == 1)
        number, position = np.uint64(0), first
        while whole and position < stop:
            whole = _ZERO <= data[position] <= _ZERO + 9
            number = number * np.uint64(10) + np.uint64(data[position] - _ZERO)
            position += 1
        if whole and number < np.uint64(2**63):
            checks[row] = number if first == start else np.uint64(0) - number
            keys[row] = mix(checks[row])
        else:
            # `hash_bytes` with the seeds 1 and 2, in one loop so that the processor overlaps them.
            length = np.uint64(stop - start) << np.uint64(32)
            key, check = mix(np.uint64(1) ^ length), mix(np.uint64(2) ^ length)
            for position in range(start, stop, 8):
                word = word_at(data, position, stop)
                key, check = mix(key ^ word), mix(check ^ word)
            keys[row], checks[row] = key, check


def mixed(values: np.ndarray) -> np.ndarray:
    return mix(values.astype(np.uint64, copy=False))  # type: ignore[arg-type, return-value]


def id_keys(ids: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """128 bits that stand for each match id: a well-spread key, and a check.

    A whole number, as an integer or as text, is its own check.
    """
    if pa.types.is_integer(ids.type):
        numbers = to_numpy(ids.fill_null(0))
        return mixed(numbers), numbers
    keys, checks = np.empty(len(ids), np.uint64), np.empty(len(ids), np.uint64)
    _text_keys(*string_buffers(ids), keys, checks)
    return keys, checks.view(np.int64)
