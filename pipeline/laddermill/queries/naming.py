"""The other players that a row of history names, in time that is linear in the size of a match."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import offsets_of, ranges, run_starts

MOST_NAMED = 50
# For each row, the first seat of a run of seats, and the one after its last.
Span = tuple[np.ndarray, np.ndarray]


class Members:
    """Some of a batch's seats, from which those in any span can be picked without a search."""

    def __init__(self, is_member: np.ndarray) -> None:
        self.seats, self.before = np.flatnonzero(is_member), offsets_of(is_member)


class Named:
    """For each row, the first few members `within` a span, apart from those in the inner span `without`."""

    def __init__(self, members: Members, within: Span, without: Span) -> None:
        start, stop, gap, resume = (members.before.take(seats) for seats in (*within, *without))
        self.count = count = (gap - start) + (stop - resume)
        head = np.minimum(gap - start, MOST_NAMED)
        tail = np.minimum(stop - resume, MOST_NAMED - head)
        # Most rows of a large match name the same players as the row before, and share its list.
        is_first = run_starts(start, head, resume * (tail > 0), count)
        self._list, self._counts = np.cumsum(is_first) - 1, count[is_first]
        starts, sizes = (np.column_stack(pair)[is_first].ravel() for pair in ((start, resume), (head, tail)))
        self._seats, self._offsets = members.seats.take(ranges(starts, sizes)), offsets_of(sizes)[::2]

    def joined(self, names: pa.Array, players: np.ndarray) -> pa.Array:
        """The names, and how many more there are. Null for nobody. `players` are those of all seats."""
        if not len(self._seats):
            return pa.nulls(len(self._list), pa.string())
        lists = pa.ListArray.from_arrays(
            pa.array(self._offsets), names.take(players[self._seats]), mask=pa.array(self._counts == 0)
        )
        texts = pc.binary_join(lists, ", ")
        if self._counts.max() > MOST_NAMED:
            rests, which = np.unique(self._counts - MOST_NAMED, return_inverse=True)
            endings = pa.array([f" and {rest:,} more" if rest > 0 else "" for rest in rests])
            texts = pc.binary_join_element_wise(texts, endings.take(which), "")
        return texts if len(texts) == len(self._list) else texts.take(self._list)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum of the named seats' values."""
        lists = np.repeat(np.arange(len(self._counts)), np.diff(self._offsets))
        return np.asarray(np.bincount(lists, values[self._seats], len(self._counts))[self._list])
