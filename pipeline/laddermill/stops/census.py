"""What the stops about names need to know of a version's players. Costly facts are found only if asked."""

import functools
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import UNPLAYED
from laddermill.replay.players import players_with_matches
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop, examples
from laddermill.store.reader import VersionReader

# Among more players than this, names that are a slip apart are more often two players than one.
_SMALL = 100
EXACT = "--set log.ignore_case=false"


class Census:
    def __init__(self, held: VersionReader | None, view: LadderView) -> None:
        self.held, self.view, self.names = held, view, view.roster.names.strings
        self.ignore_case = view.settings.log.ignore_case

    def of_held(self, key: str, column: str) -> pa.Array:
        table = self.held.table(getattr(self.held.version, key)) if self.held else None
        return pa.array([], pa.string()) if table is None else one_array(table[column])

    @functools.cached_property
    def had(self) -> pa.Table:
        """The pools and names that the ladder had. In a small one, a slip that was mended is new again."""
        if self.held is None or self.held.version.roster is None:
            return self.view.roster.to_arrow()[:0]
        if self.held.version.players < _SMALL:
            return players_with_matches(self.held)
        return self.held.blobs.get(self.held.version.roster)

    @functools.cached_property
    def has_new_names(self) -> bool:
        version = self.view.reader.version
        if self.held is None or self.held.version.roster != version.roster:
            return True
        held = self.held.version
        return held.players < _SMALL and held.segments != version.segments and len(self.had) < len(self.names)

    @functools.cached_property
    def is_new(self) -> np.ndarray:
        """For each code, whether the ladder did not have that name in that pool."""
        own, had = (
            pc.binary_join_element_wise(one_array(table["pool"]), one_array(table["player"]), "\n")
            for table in (self.view.roster.to_arrow(), self.had)
        )
        return ~to_numpy(pc.is_in(own, had))

    @functools.cached_property
    def matches(self) -> np.ndarray:
        """For each code, how many matches it is in. A roster also keeps names that were mended."""
        counts = np.zeros(len(self.names), np.int64)
        for matches in self.view.reader.matches(with_ids=False):
            counts += np.bincount(matches.filter(matches.flags & UNPLAYED == 0).player, minlength=len(counts))
        return counts

    def new_codes(self, among: pa.Array) -> np.ndarray:
        """The codes under this mask that are new, and are in a match."""
        codes = np.flatnonzero(to_numpy(among))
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

    def stops(self, subjects: Iterable[str], cause: Callable[[str], str], answer: str) -> Iterator[Stop]:
        """Stops for the subjects that were not accepted earlier. Only a few are given their `cause`."""
        accepted = set(self.held.version.accepted if self.held else ())
        new = [each for each in subjects if Stop("names", "", subjects=each).marks - accepted]
        return examples("names", map(cause, new), answer, new, "it is right as it is")
