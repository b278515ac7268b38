"""What is gathered about one file while it is read."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys
from laddermill.model.calendar import FOREVER
from laddermill.model.matches import NO_PLACE, UNPLAYED, Matches
from laddermill.parse.faults import Faults
from laddermill.parse.names import NameReader
from laddermill.parse.times import TimeReader
from laddermill.parse.twice import ListedTwice
from laddermill.parse.words import Vocabulary

# More negative values than this are scores of which the lowest wins, as in golf.
_MOST_MARKS = 3
STRIKES = pa.schema({"id": pa.string(), "line": pa.int64()})
# The id of a row that is unplayed or skipped, as `id_keys` gives it.
UNPLAYED_ID = np.dtype([("key", "u8"), ("check", "i8"), ("line", "i8"), ("is_skipped", "?")])


@dataclass
class LowPlaces:
    # For each place of 0 or less, how often it occurs, and its first line.
    counts: Counter[float] = field(default_factory=Counter)
    lines: dict[float, int] = field(default_factory=dict)
    # The matches, and those of them that have a 1 and no 0.
    matches: int = 0
    from_one: int = 0

    def note(self, places: np.ndarray, lines: np.ndarray, starts: np.ndarray) -> None:
        """Count some matches. `places` and `lines` are by seat, and `starts` has each match's first seat."""
        self.matches += len(starts)
        is_low = places <= 0
        if not is_low.any():
            # The usual log is spared the grouping, at the cost of counting a shared first place twice.
            self.from_one += min(int(np.count_nonzero(places == 1)), len(starts))
            return
        best = np.fmin.reduceat(np.where(places < 0, np.nan, places), starts)
        self.from_one += int(np.count_nonzero(best == 1))
        values, firsts, counts = np.unique(places[is_low], return_index=True, return_counts=True)
        for value, line, count in zip(values.tolist(), lines[is_low][firsts], counts, strict=True):
            self.counts[value] += int(count)
            self.lines[value] = min(int(line), self.lines.get(value, int(line)))

    def marks(self, is_from_one: bool) -> list[float]:
        """The places, such as 0 or -1, that may mean "unplaced". `is_from_one`: some match counts from 1."""
        negative = sorted((value for value in self.counts if value < 0), reverse=True)
        are_places = 2 * self.from_one > self.matches and len(negative) <= _MOST_MARKS
        if len(negative) > 1 and not are_places:
            return []
        if 0 in self.counts and is_from_one:
            return [0, *negative]
        return negative


@dataclass
class ParseState:
    names: NameReader
    times: TimeReader
    words: Vocabulary
    first_row: int | None = None  # Set when rows are annotated: the offset of this file's rows.
    are_fixtures: bool = False
    faults: Faults = field(default_factory=Faults)
    low_places: LowPlaces = field(default_factory=LowPlaces)
    listed_twice: ListedTwice = field(default_factory=ListedTwice)
    strikes: list[pa.Table] = field(default_factory=lambda: [STRIKES.empty_table()])
    unplayed_ids: list[np.ndarray] = field(default_factory=lambda: [np.zeros(0, UNPLAYED_ID)])
    # These count matches, which in a long log are several rows each.
    rejected: int = 0
    unplayed: int = 0
    duplicates: int = 0
    skipped: int = 0
    # The lines of rows that were noted as bad before their match turned out to be skipped.
    excused: list[np.ndarray] = field(default_factory=list)
    # Evidence on whether a long log's `score` is the team's or the player's: the matches in which teammates
    # all have one score, those in which they differ, and the error for the first whose winner depends on it.
    repeating: int = 0
    varying: int = 0
    unclear_score: DataError | None = None
    # Each row without an id counts as a match. These have their own counters, since a long log's rows are
    # read on another thread.
    rows_without_id: int = 0
    skipped_without_id: int = 0
    # The matches that are rejected for being dated in the future, and the time of the earliest.
    postponed: int = 0
    waits_until: int = FOREVER

    def add_strikes(self, ids: pa.Array, lines: np.ndarray) -> None:
        self.strikes.append(pa.table([ids.cast(pa.string()), lines], schema=STRIKES))

    def add_unplayed(self, ids: pa.Array | None, lines: np.ndarray, is_skipped: bool = False) -> None:
        if ids is not None:
            rows = np.zeros(len(ids), UNPLAYED_ID)
            (rows["key"], rows["check"]), rows["line"], rows["is_skipped"] = id_keys(ids), lines, is_skipped
            self.unplayed_ids.append(rows[to_numpy(ids.is_valid())])


def for_prediction(matches: Matches, lines: np.ndarray, state: ParseState) -> Matches:
    """The matches with each seat's row. Unplayed ones lose their ids, so as not to replace their results."""
    assert state.first_row is not None
    unplayed = (matches.place[matches.offsets[:-1]] == NO_PLACE) & ~matches.any_seat(matches.left > 0)
    ids = (
        pc.if_else(unplayed, None, matches.ids) if matches.ids is not None and unplayed.any() else matches.ids
    )
    flags = matches.flags | unplayed * np.uint8(UNPLAYED)
    return replace(matches, flags=flags, ids=ids, row=lines + float(state.first_row))
