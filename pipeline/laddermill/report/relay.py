"""Hands the events of a replay that stops every day to those who work best on large batches."""

import bisect
from collections.abc import Callable

import numpy as np

from laddermill.model.matches import Matches
from laddermill.rating.rules import Rules
from laddermill.replay.pool_rules import PoolRules

_SEATS = 1 << 17


class Relay:
    """`take` gets the matches as from `Cursor.parts_to`. The last of them come on `flush`."""

    def __init__(self, pool_rules: PoolRules, take: Callable[[Rules, Matches, np.ndarray], None]) -> None:
        self._pool_rules, self._take = pool_rules, take
        self._held: list[tuple[Matches, np.ndarray]] = []
        self._seats = self._era = 0

    def add(self, matches: Matches, events: np.ndarray) -> None:
        # No pool's rules may change within a batch.
        era = bisect.bisect(self._pool_rules.starts, matches.time[0])
        if era != self._era or self._seats + len(events) > _SEATS:
            self.flush()
        self._held.append((matches, events))
        self._seats, self._era = self._seats + len(events), era

    def flush(self) -> None:
        if self._held:
            batches, events = zip(*self._held, strict=True)
            self._held, self._seats = [], 0
            joined = np.concatenate(events)
            for part in self._pool_rules.parts(Matches.concat(batches)):
                self._take(part.rules, part.matches, joined[part.seats])
