"""Seats or sides in order of place, rating and deviation.

Sums over them then round alike whatever the order of the rows, and alike for tied equals.
"""

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.rating.state import Record

# Up to here, comparing all pairs is the fastest way.
_FEW = 32


@inlined
def _goes_before(a: Record, b: Record) -> bool:
    by_rating = (a.rating < b.rating) | (a.rating == b.rating) & (a.deviation < b.deviation)
    return bool((a.place < b.place) | (a.place == b.place) & by_rating)


@inlined
def sort_keys(keys: np.ndarray, count: int) -> None:
    """A stable merge sort of the first `count` KEYs, with the next `count` as working space."""
    width = 1
    while width < count:
        for start in range(0, count - width, 2 * width):
            right, stop = start + width, min(start + 2 * width, count)
            # Logs mostly list a field by place, so most pairs of runs are in order already.
            if not _goes_before(keys[right], keys[right - 1]):
                continue
            for index in range(width):
                keys[count + index] = keys[start + index]
            left, into = count, start
            while left < count + width:
                if right < stop and _goes_before(keys[right], keys[left]):
                    keys[into], right = keys[right], right + 1
                else:
                    keys[into], left = keys[left], left + 1
                into += 1
        width *= 2


@inlined
def sort_seats(seats: np.ndarray, count: int, keys: np.ndarray) -> None:
    """Sort the first `count` seats or sides, with the next `count` as working space."""
    if count == 2:
        return
    copies = seats[count:]
    if count > _FEW:
        for index in range(count):
            me, key = seats[index], keys[index]
            key.place, key.rating, key.deviation, key.position = me.place, me.rating, me.deviation, index
        sort_keys(keys, count)
        for index in range(count):
            if keys[index].position != index:
                copies[index] = seats[keys[index].position]
        for index in range(count):
            if keys[index].position != index:
                seats[index] = copies[index]
        return
    # Each seat counts those that go before it, since a sort that branches would guess wrong half the time.
    for index in range(count):
        me, position = seats[index], index
        for earlier in range(index):
            overtakes = _goes_before(me, copies[earlier])
            copies[earlier].position += overtakes
            position -= overtakes
        copies[index] = me
        copies[index].position = position
    for index in range(count):
        seats[copies[index].position] = copies[index]


@inlined
def sort_sides(sides: np.ndarray, number: int, keys: np.ndarray) -> None:
    """Leave the sides where they are, and put their order into the `position` of the keys."""
    for index in range(number):
        own, key = sides[index], keys[index]
        key.place, key.rating, key.deviation, key.position = own.place, own.rating, own.deviation, index
    sort_keys(keys, number)
