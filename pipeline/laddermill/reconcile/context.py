"""What every step of one reconciliation is handed."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.base.hashing import id_keys
from laddermill.base.spool import Spool
from laddermill.base.workers import Runtime
from laddermill.model.calendar import Calendar
from laddermill.model.matches import Matches
from laddermill.model.roster import Codes, Roster, first_of_each
from laddermill.model.settings import Log
from laddermill.store.reader import VersionReader


@dataclass(frozen=True)
class Context:
    # The version to build on.
    reader: VersionReader
    roster: Roster
    # Applies aliases and `ignore_case`, so that a renamed player's matches are still known.
    true_names: Callable[[pa.Array], pa.Array]
    are_unrated: Callable[[Matches], np.ndarray]
    # Whether only a leaver can make a match unrated, as nobody is banned or merged.
    rates_all_finished: bool
    log: Log
    calendar: Calendar
    # No held match up to this time may change, and none may be added.
    closed_until: int
    spool: Spool
    runtime: Runtime
    # The files that the ladder has taken: hash -> place -> dataset. A run on them raises no new doubt.
    known_files: Mapping[str, Mapping[str | int, str]]

    @property
    def must_reorder(self) -> bool:
        """Whether the stored matches of one time follow another rule than the settings have."""
        version = self.reader.version
        return bool(version.segments) and version.is_ordered_by_id != self.log.order_by_id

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
