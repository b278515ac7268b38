"""Matches as rows of hashes, enough to tell which are the same. Ladders store some, so they never change."""

import numpy as np

from laddermill.base.arrays import nth_of_each
from laddermill.base.compiling import inlined, kernel, readonly
from laddermill.base.hashing import mix, mixed
from laddermill.model.matches import ABSENT, ANNULLED, HOME, PER_MATCH, Batch, Matches, as_batch

ENTRY = np.dtype([("content", "u8"), ("players", "u8"), ("time", "i8"), ("arrival", "i8")])
_ABSENT = np.array(np.inf).view(np.uint64)[()]


def entries(matches: Matches, codes: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """A row for each match. `content` hashes all but the id, with `codes`, and `players` hashes `persons`."""

    def bits(values: np.ndarray | None) -> np.ndarray:
        # Adding zero turns -0.0 into 0.0.
        return readonly(
            (np.zeros(0) if values is None else np.where(np.isnan(values), np.inf, values) + 0.0).view(
                np.uint64
            )
        )

    rows = np.zeros(len(matches), ENTRY)
    _fingerprint(
        as_batch(matches), bits(matches.score), bits(matches.order), readonly(codes), readonly(persons), rows
    )
    # A column that came after the first format counts only where it has a value, so stored hashes hold.
    for name in PER_MATCH:
        if (
            name in ABSENT
            and name not in ("order", "handicap")
            and (column := getattr(matches, name)) is not None
        ):
            rows["content"] = np.where(
                column == ABSENT[name], rows["content"], mixed(rows["content"] ^ bits(column))
            )
    # These go with their players. One side's handicap is the other's, negated, whichever is written first.
    of_seats = {"share": matches.share}
    if matches.handicap is not None:
        of_seats["handicap"] = np.repeat(matches.handicap, matches.sizes) * np.where(matches.side, -1, 1)
    for name, column in of_seats.items():
        if column is not None and len(matches):
            own = mixed(
                mixed(codes[matches.player].astype(np.uint64) + np.uint64(len(name) << 32)) ^ bits(column)
            )
            total = np.add.reduceat(own * (column != ABSENT[name]), matches.offsets[:-1])
            rows["content"] = np.where(total == 0, rows["content"], mixed(rows["content"] ^ total))
    # An annulment borrows its cells from the match, and is the same whichever version that was.
    rows["content"][np.flatnonzero(matches.flags & ANNULLED)] = ANNULLED
    return rows


@inlined
def _bits_at(column: np.ndarray, index: int) -> np.uint64:
    return np.uint64(column[index] if len(column) else _ABSENT)


@kernel
def _fingerprint(
    batch: Batch,
    scores: np.ndarray,
    orders: np.ndarray,
    codes: np.ndarray,
    persons: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Sums make the hashes blind to the order of sides, and of the seats in a side."""
    for match in range(len(rows)):
        content = side = players = np.uint64(0)
        stop = batch.offsets[match + 1]
        for seat in range(batch.offsets[match], stop):
            home = 1 if batch.flags[match] & HOME and batch.side[seat] == 0 else 0
            facts = np.int64(codes[batch.player[seat]]) << 20 | np.int64(batch.place[seat]) << 2
            facts |= np.int64(batch.left[seat]) << 1 | home
            side += mix(mix(np.uint64(facts)) ^ _bits_at(scores, seat))
            players += persons[batch.player[seat]]
            if seat + 1 == stop or batch.side[seat + 1] != batch.side[seat]:
                content += mix(side)
                side = np.uint64(0)
        row = rows[match]
        row["content"] = mix(mix(content ^ np.uint64(batch.time[match])) ^ _bits_at(orders, match))
        row["players"], row["time"], row["arrival"] = players, batch.time[match], batch.arrival[match]


def numbered(hashes: np.ndarray) -> np.ndarray:
    """Make equal hashes distinct by counting them off, so that the n-th rematch pairs with the n-th."""
    return mixed(hashes + nth_of_each(hashes))
