"""The places below 1 in a file. They beat first place, though many logs mean "did not finish" by them."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

# What `log.results` gives a mark to rank it last, in a field of any size.
LAST_PLACE = 999_999
# More negative values than this are scores of which the lowest wins, as in golf.
_MOST_MARKS = 3


@dataclass
class LowPlaces:
    # For each place of 0 or less, how often it occurs, and its first line.
    counts: Counter[float] = field(default_factory=Counter)
    lines: dict[float, int] = field(default_factory=dict)
    # The matches, and those of them that have a 1 and no 0.
    matches: int = 0
    from_one: int = 0

    def note(self, places: np.ndarray, lines: np.ndarray, starts: np.ndarray) -> None:
        """`places` and `lines` have a value for each seat, and `starts` is each match's first seat."""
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
        """The places that may stand for no place at all. `is_from_one`: some match counts from 1."""
        negative = sorted((value for value in self.counts if value < 0), reverse=True)
        are_places = 2 * self.from_one > self.matches and len(negative) <= _MOST_MARKS
        if len(negative) > 1 and not are_places:
            return []
        if 0 in self.counts and is_from_one:
            return [0, *negative]
        return negative
