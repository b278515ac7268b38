"""Matches boiled down to fixed-size rows, enough to tell which are the same, and what is decided of them."""

from dataclasses import dataclass, field, replace

import numpy as np

from laddermill.compiled import inlined, kernel, readonly
from laddermill.hashing import mix
from laddermill.matches import HOME, Matches
from laddermill.periods import FOREVER
from laddermill.rating.loop import Batch, as_batch
from laddermill.store.catalog import Counts

# The first two kinds are what a ladder's `retired` table holds: versions that were replaced or struck out,
# and ids that are void.
SUPERSEDED, TOMBSTONE, STORED, NEW, VOID = range(5)
ENTRY = np.dtype(
    [
        ("key", "u8"),
        ("check", "i8"),
        ("content", "u8"),  # All but the id.
        ("players", "u8"),
        ("time", "i8"),
        ("arrival", "i8"),
        ("source", "i4"),
        ("kind", "u1"),
        ("has_id", "?"),
    ],
    align=True,
)
_ABSENT = np.array(np.inf).view(np.uint64)[()]


def entries(
    matches: Matches, kind: int, sources: np.ndarray | int, codes: np.ndarray, persons: np.ndarray
) -> np.ndarray:
    """A row for each match, but for its key. `content` hashes `codes`, and `players` hashes `persons`."""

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
    rows["kind"], rows["source"], rows["has_id"] = kind, sources, matches.has_id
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


@dataclass
class Verdict:
    """What becomes of incoming and stored matches, each known by its `arrival`."""

    first_arrival: int
    # For each incoming line. Pages that are never written to take no memory.
    dropped: np.ndarray
    is_correction: np.ndarray
    counts: Counts
    retired: np.ndarray
    evicted: list[np.ndarray] = field(default_factory=lambda: [np.zeros(0, np.int64)])
    earliest_eviction: int = FOREVER
    # Pairs of an incoming arrival, and the earlier one whose place in the order it takes.
    inherited: list[np.ndarray] = field(default_factory=lambda: [np.zeros((0, 2), np.int64)])

    def discard(self, rows: np.ndarray) -> None:
        self.dropped[rows["arrival"][rows["kind"] == NEW] - self.first_arrival] = True
        stored = rows[rows["kind"] == STORED]
        self.evicted.append(stored["arrival"].copy())
        self.earliest_eviction = int(stored["time"].min(initial=self.earliest_eviction))

    def inherit(self, heirs: np.ndarray, places: np.ndarray) -> None:
        self.inherited.append(np.stack([heirs, places], axis=1))

    def close(self) -> None:
        inherited = np.concatenate(self.inherited)
        self.evicted = [np.sort(np.concatenate(self.evicted))]
        self.inherited = [inherited[np.argsort(inherited[:, 0])]]

    def surviving_stored(self, matches: Matches) -> Matches:
        return matches.filter(~_find(self.evicted[0], matches.arrival)[0])

    def surviving_incoming(self, matches: Matches) -> Matches:
        matches = matches.filter(~self.dropped[matches.arrival - self.first_arrival])
        heirs, places = self.inherited[0].T
        is_heir, index = _find(heirs, matches.arrival)
        return (
            replace(matches, arrival=np.where(is_heir, places[index], matches.arrival))
            if is_heir.any()
            else matches
        )


def _find(ordered: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    index = np.minimum(np.searchsorted(ordered, values), len(ordered) - 1)
    return (ordered[index] == values if len(ordered) else np.zeros(len(values), bool)), index
