"""What is decided about each incoming and stored match."""

from dataclasses import dataclass, field, replace

import numpy as np

from laddermill.model.calendar import FOREVER
from laddermill.model.matches import Matches
from laddermill.reconcile.fingerprints import NEW, STORED
from laddermill.store.catalog import Counts

# What becomes of an incoming row.
KEPT, REPEATED, REPLACED, REFUSED = range(4)


@dataclass
class Decisions:
    """What becomes of incoming and stored matches, each known by its `arrival`."""

    first_arrival: int
    # For each incoming line. Pages that are never written to take no memory.
    fates: np.ndarray
    is_correction: np.ndarray
    counts: Counts
    retired: np.ndarray
    evicted: list[np.ndarray] = field(default_factory=lambda: [np.zeros(0, np.int64)])
    earliest_eviction: int = FOREVER
    # Pairs of an incoming arrival, and the earlier one whose place in the order it takes.
    inherited: list[np.ndarray] = field(default_factory=lambda: [np.zeros((0, 2), np.int64)])

    @property
    def touch_incoming(self) -> bool:
        """Whether any incoming row is more than simply added."""
        counts = self.counts
        return bool(counts.duplicates or counts.corrected or counts.removed or counts.rejected)

    def discard(self, rows: np.ndarray, fate: int) -> None:
        self.fates[rows["arrival"][rows["kind"] == NEW] - self.first_arrival] = fate
        stored = rows[rows["kind"] == STORED]
        self.evicted.append(stored["arrival"].copy())
        self.earliest_eviction = int(stored["time"].min(initial=self.earliest_eviction))

    def inherit(self, heirs: np.ndarray, places: np.ndarray) -> None:
        self.inherited.append(np.stack([heirs, places], axis=1)[heirs != places])

    def close(self) -> None:
        inherited = np.concatenate(self.inherited)
        self.evicted = [np.sort(np.concatenate(self.evicted))]
        self.inherited = [inherited[np.argsort(inherited[:, 0])]]

    def is_evicted(self, stored: Matches) -> np.ndarray:
        return _find(self.evicted[0], stored.arrival)[0]

    def fates_of(self, incoming: Matches) -> np.ndarray:
        """A row that is kept under another's arrival counts as REPLACED: its own does not find it."""
        fates = self.fates[incoming.arrival - self.first_arrival]
        return np.where(
            (fates == KEPT) & _find(self.inherited[0][:, 0], incoming.arrival)[0], REPLACED, fates
        )

    def surviving_incoming(self, matches: Matches) -> Matches:
        matches = matches.filter(self.fates[matches.arrival - self.first_arrival] == KEPT)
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
