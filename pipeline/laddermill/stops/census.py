"""What the stops about names need to know of a version's players. Costly facts are found only if asked."""

import functools
from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import UNPLAYED
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.stops.gate import Stop
from laddermill.store.reader import VersionReader

# Among more players than this, names that are a slip apart are more often two players than one.
_SMALL = 100
_WORDED = 3
EXACT = "--set log.ignore_case=false"


class Census:
    def __init__(self, held: VersionReader | None, view: LadderView) -> None:
        self.held, self.view, self.names = held, view, view.roster.names.strings
        self.ignore_case = view.settings.log.ignore_case
        self.has_new_names = held is None or held.version.roster != view.reader.version.roster

    def of_held(self, key: str, column: str) -> pa.Array:
        table = self.held.table(getattr(self.held.version, key)) if self.held else None
        return pa.array([], pa.string()) if table is None else one_array(table[column])

    @functools.cached_property
    def is_new(self) -> np.ndarray:
        """For each code, whether the ladder did not have that name in that pool."""
        own = self.view.roster.to_arrow()
        pairs = (
            pc.binary_join_element_wise(pools, players, "\n")
            for pools, players in (own.columns, [self.of_held("roster", name) for name in own.column_names])
        )
        return ~to_numpy(pc.is_in(*pairs))

    @functools.cached_property
    def matches(self) -> np.ndarray:
        """For each code, how many matches it is in. A roster also keeps names that were mended."""
        counts = np.zeros(len(self.names), np.int64)
        for matches in self.view.reader.matches(with_ids=False):
            counts += np.bincount(matches.filter(matches.flags & UNPLAYED == 0).player, minlength=len(counts))
        return counts

    def new_codes(self, among: pa.Array | np.ndarray) -> np.ndarray:
        """The codes under this mask that are new, and are in a match."""
        codes = np.flatnonzero(among if isinstance(among, np.ndarray) else to_numpy(among))
        if len(codes):
            codes = codes[self.is_new[codes]]
        if len(codes):
            codes = codes[self.matches[codes] > 0]
        return codes

    @functools.cached_property
    def is_small(self) -> bool:
        """Whether it has under a hundred players, as the summary counts them."""
        index = self.view.index
        if len(index) >= 10 * _SMALL * len(index.pools):
            return False
        has_played = np.zeros(len(index), bool)
        for matches in self.view.replay_input.batches(NEVER, FOREVER):
            has_played[matches.player] = True
            if index.count_persons(has_played) >= _SMALL:
                return False
        return True

    def true_names(self, names: list[str]) -> list[str]:
        return list(self.view.aliases.true_names(pa.array(names, pa.string())).to_pylist())

    def stops(self, causes: Mapping[str, Callable[[], str]], answer: str) -> Iterator[Stop]:
        """The stops for these subjects. Only the first few that were not accepted earlier are worded."""
        accepted = set(self.held.version.accepted if self.held else ())
        subjects = [each for each in causes if Stop("names", "", subjects=each).marks - accepted]
        for subject in subjects[:_WORDED]:
            yield Stop("names", causes[subject](), answer, subject)
        if rest := tuple(subjects[_WORDED:]):
            yield Stop("names", "There are more such names.", answer, rest, count=len(rest))
