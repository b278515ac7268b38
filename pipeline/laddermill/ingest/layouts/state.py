"""The state of one file while it is read, which the wide and the long layout both add to."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import to_numpy
from laddermill.base.hashing import id_keys
from laddermill.ingest.cells.faults import Faults
from laddermill.ingest.cells.names import NameReader
from laddermill.ingest.cells.places import LowPlaces
from laddermill.ingest.cells.times import TimeReader
from laddermill.ingest.cells.words import Vocabulary
from laddermill.ingest.refusals import UnclearScore
from laddermill.model.calendar import FOREVER

STRIKES = pa.schema({"id": pa.string(), "line": pa.int64()})
# The id of a row that is unplayed or skipped, as `id_keys` gives it.
UNPLAYED_ID = np.dtype([("key", "u8"), ("check", "i8"), ("line", "i8"), ("is_skipped", "?")])


@dataclass
class ParseState:
    names: NameReader
    times: TimeReader
    words: Vocabulary
    first_row: int | None = None  # That of the `LogFile`.
    are_fixtures: bool = False
    faults: Faults = field(default_factory=Faults)
    low_places: LowPlaces = field(default_factory=LowPlaces)
    strikes: list[pa.Table] = field(default_factory=lambda: [STRIKES.empty_table()])
    unplayed_ids: list[np.ndarray] = field(default_factory=lambda: [np.zeros(0, UNPLAYED_ID)])
    # These count matches, which in a long log are several rows each.
    rejected: int = 0
    unplayed: int = 0
    duplicates: int = 0
    skipped: int = 0
    # The lines of rows that were noted as bad before their match turned out to be skipped.
    excused: list[np.ndarray] = field(default_factory=list)
    # How many matches have teammates who all have one score, and how many have some who do not. The first
    # whose winner depends on whether scores are summed is refused, if the file shows that they are repeated.
    repeating: int = 0
    varying: int = 0
    unclear_score: UnclearScore | None = None
    # Each is a rejected match. They are counted apart, since a long log's rows are read on another thread.
    rows_without_id: int = 0
    skipped_without_id: int = 0
    # So are the matches that are dated in the future, the earliest of which is at this time.
    postponed: int = 0
    waits_until: int = FOREVER

    def add_strikes(self, ids: pa.Array, lines: np.ndarray) -> None:
        self.strikes.append(pa.table([ids.cast(pa.string()), lines], schema=STRIKES))

    def add_unplayed(self, ids: pa.Array | None, lines: np.ndarray, is_skipped: bool = False) -> None:
        if ids is not None:
            rows = np.zeros(len(ids), UNPLAYED_ID)
            (rows["key"], rows["check"]), rows["line"], rows["is_skipped"] = id_keys(ids), lines, is_skipped
            self.unplayed_ids.append(rows[to_numpy(ids.is_valid())])
