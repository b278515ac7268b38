"""A feed set against what a ladder holds."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from laddermill.limits import Sizes
from laddermill.model.roster import Codes, Roster, first_of_each
from laddermill.reconcile.decisions import Decisions
from laddermill.reconcile.fingerprints import ENTRY
from laddermill.reconcile.incoming import Incoming
from laddermill.runtime.arrays import to_records
from laddermill.runtime.hashing import id_keys
from laddermill.runtime.spool import Spool
from laddermill.store.catalog import Counts
from laddermill.store.reader import VersionReader


class Reconciliation:
    """`true_names` applies aliases and `ignore_case`, so that a renamed player's matches are still known."""

    def __init__(
        self,
        reader: VersionReader,
        incoming: Incoming,
        roster: Roster,
        true_names: Callable[[pa.Array], pa.Array],
        spool: Spool,
        sizes: Sizes,
    ) -> None:
        self.reader, self.incoming, self.spool, self.sizes = reader, incoming, spool, sizes
        self._roster, self._true_names = roster, true_names
        logs = incoming.logs
        # Every match starts out as added, and is moved to another count when it is found to be no new one.
        counts = Counts(
            added=sum(log.matches for log in logs),
            duplicates=sum(log.duplicates for log in logs),
            unplayed=sum(log.unplayed for log in logs),
            rejected=sum(log.rejected for log in logs),
        )
        stored = reader.table(reader.version.retired)
        retired = np.zeros(0, ENTRY) if stored is None else to_records(stored, ENTRY)
        lines = incoming.next_arrival - incoming.first_arrival
        self.decisions = Decisions(
            incoming.first_arrival, np.zeros(lines, bool), np.zeros(lines, bool), counts, retired
        )
        self.as_read = np.arange(len(roster), dtype=np.int32)

    @functools.cached_property
    def _names(self) -> pa.Array:
        return self._true_names(self._roster.names.strings)

    @functools.cached_property
    def persons(self) -> np.ndarray:
        """For each code, a hash of who that is, in whichever pool."""
        return id_keys(self._names)[0]

    @functools.cached_property
    def as_rated(self) -> np.ndarray:
        """For each code, the first one of the same player in the same pool."""
        if self._names.equals(self._roster.names.strings):
            return self.as_read
        return first_of_each(pa.array(Codes().encode(self._names, self._roster.names.tags))).astype(np.int32)
