"""Incoming copies set against what a ladder holds."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from laddermill.doubts import Doubt
from laddermill.model.calendar import NEVER, Calendar
from laddermill.model.matches import Matches
from laddermill.model.roster import Codes, Roster, first_of_each
from laddermill.model.settings import Settings
from laddermill.reconcile.decisions import Decisions
from laddermill.reconcile.fingerprints import ENTRY, NEW, entries
from laddermill.reconcile.incoming import Incoming
from laddermill.runtime.arrays import to_records
from laddermill.runtime.hashing import id_keys
from laddermill.runtime.spool import Spool
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Counts, Segment
from laddermill.store.reader import VersionReader


@dataclass(frozen=True)
class Comparer:
    """What every comparison of one command needs."""

    roster: Roster
    # Applies aliases and `ignore_case`, so that a renamed player's matches are still known.
    true_names: Callable[[pa.Array], pa.Array]
    settings: Settings
    force: bool
    spool: Spool
    runtime: Runtime
    are_unrated: Callable[[Matches], np.ndarray]
    # No stored match up to this time may change, and none may be added.
    closed_until: int = NEVER
    # The rows that this has stopped, for rejected.csv.
    refusals: list[pa.Table] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    @functools.cached_property
    def calendar(self) -> Calendar:
        return Calendar(self.settings)

    @functools.cached_property
    def as_read(self) -> np.ndarray:
        return np.arange(len(self.roster), dtype=np.int32)

    @functools.cached_property
    def _names(self) -> pa.Array:
        return self.true_names(self.roster.names.strings)

    @functools.cached_property
    def persons(self) -> np.ndarray:
        """For each code, a hash of who that is, in whichever pool."""
        return id_keys(self._names)[0]

    @functools.cached_property
    def as_rated(self) -> np.ndarray:
        """For each code, the first one of the same player in the same pool."""
        if self._names.equals(self.roster.names.strings):
            return self.as_read
        return first_of_each(pa.array(Codes().encode(self._names, self.roster.names.tags))).astype(np.int32)

    def fingerprints(self, batches: Iterable[Matches]) -> np.ndarray:
        """One copy's rows, by line. `key` is that of the id, or 0, and `check` is the content as it was
        spelled.
        """
        parts = [np.zeros(0, ENTRY)]
        for matches in batches:
            parts.append(entries(matches, NEW, 0, self.as_rated, self.persons))
            spelled = (
                parts[-1]
                if self.as_rated is self.as_read
                else entries(matches, NEW, 0, self.as_read, self.persons)
            )
            parts[-1]["check"] = spelled["content"].view(np.int64)
            if matches.ids is not None:
                parts[-1]["key"] = np.where(matches.has_id, id_keys(matches.ids)[0], 0)
        rows = np.concatenate(parts, dtype=ENTRY)
        return rows[np.argsort(rows["arrival"], kind="stable")]


class Reconciliation:
    def __init__(
        self,
        reader: VersionReader,
        incoming: Incoming,
        comparer: Comparer,
        withdrawn: Sequence[np.ndarray] = (),
    ) -> None:
        """The stored matches with the `withdrawn` arrivals leave the ladder, as if they had never come."""
        self.reader, self.incoming, self.comparer = reader, incoming, comparer
        self.spool, self.sizes = comparer.spool, comparer.runtime.sizes
        self.withdrawn = np.concatenate([np.zeros(0, np.int64), *withdrawn])
        first = min((incoming.inputs[source].arrival_base for source in incoming.copies), default=0)
        lines = incoming.next_arrival - first if incoming.copies else 0
        # Every match starts out as added, and is moved to another count when it is found to be no new one.
        counts = Counts(added=sum(batch.extent.count for batch in incoming.batches))
        self.decisions = Decisions(
            first, np.zeros(lines, np.uint8), np.zeros(lines, bool), counts, retired_of(reader)
        )

    def load(self, segment: Segment) -> Matches:
        matches = self.reader.load(segment)
        return matches.filter(~np.isin(matches.arrival, self.withdrawn)) if len(self.withdrawn) else matches


def retired_of(reader: VersionReader) -> np.ndarray:
    stored = reader.table(reader.version.retired)
    return np.zeros(0, ENTRY) if stored is None else to_records(stored, ENTRY)
