"""The games that players really played. A ratings file can give their counters any value."""

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.model.matches import Matches
from laddermill.queries.diff.tables import TALLIES
from laddermill.rating.state import PENALTY, RATED
from laddermill.replay.view import LadderView


class Played:
    """Counts each player's games and results during a replay, as the loop does."""

    def __init__(self, view: LadderView) -> None:
        # Without a ratings file, the players' own counters are right.
        self._counts = None if view.ratings is None else np.zeros((3, len(view.index)), np.int32)

    def add(self, matches: Matches, events: np.ndarray) -> None:
        if self._counts is None:
            return
        match, firsts = np.repeat(np.arange(len(matches)), matches.sizes), matches.offsets[:-1]
        is_best = events["place"] == np.minimum.reduceat(events["place"], firsts)[match]
        is_shared = np.bincount(match, is_best & run_starts(match, matches.side))[match] > 1
        result = np.where(is_best & (events["kind"] == RATED), is_shared, 2)
        counts = np.isin(events["kind"], (RATED, PENALTY))
        np.add.at(self._counts, (result[counts], matches.player[counts]), 1)

    def tallies(self, states: np.ndarray, players: np.ndarray) -> dict[str, np.ndarray]:
        """These players' games, wins, draws and losses. Only a difference of two days has a meaning."""
        if self._counts is None:
            return {name: states[name][players] for name in TALLIES}
        results = self._counts[:, players]
        return dict(zip(TALLIES, (results.sum(axis=0), *results), strict=True))
