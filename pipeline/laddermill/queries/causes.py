"""The points that ratings gain and lose, by cause."""

import datetime as dt

import numpy as np

from laddermill.base.compiling import kernel, readonly
from laddermill.model.matches import Matches
from laddermill.rating.state import PENALTY, RATED, SET
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView

PARTS = ("from_play", "from_decay", "from_carry", "from_penalties", "from_set")
_PLAY, _DECAY, _CARRY, _PENALTIES, _SET = range(len(PARTS))


class Causes:
    """Sums over the events that it is shown, for each player or else for each pool."""

    def __init__(self, view: LadderView, by_pool: bool = False) -> None:
        self._view, self._pool = view, view.index.pool if by_pool else None
        self._stored = np.zeros((len(view.index.pools if by_pool else view.index), len(PARTS)))

    def add(self, matches: Matches, events: np.ndarray) -> None:
        rows = matches.player if self._pool is None else self._pool.take(matches.player)
        _add_up(readonly(rows), readonly(events), self._stored)

    def up_to(self, cursor: Cursor, day: dt.date) -> dict[str, np.ndarray]:
        """Move the cursor to the end of that day, and give the totals."""
        for matches, events in cursor.events_to(self._view.calendar.end_of(day)):
            self.add(matches, events)
        return self.totals(cursor.states, day)

    def totals(self, states: np.ndarray, day: dt.date) -> dict[str, np.ndarray]:
        """For the states at the end of that day. Idle effects count once they show, stored or not."""
        idle, sums = self._view.after_idle(states, day), self._stored.T.copy()
        for part, pending in (
            (_DECAY, idle.after_decay - states["rating"]),
            (_CARRY, idle.rating - idle.after_decay),
        ):
            pending *= states["listed"]
            sums[part] += (
                pending if self._pool is None else np.bincount(self._pool, pending, len(self._stored))
            )
        return dict(zip(PARTS, sums, strict=True))


@kernel
def _add_up(rows: np.ndarray, events: np.ndarray, sums: np.ndarray) -> None:
    for seat in range(len(events)):
        event, row = events[seat], rows[seat]
        if event.kind in (RATED, PENALTY, SET):
            part = _PLAY if event.kind == RATED else _PENALTIES if event.kind == PENALTY else _SET
            sums[row, part] += event.rating_after - event.rating_before
            sums[row, _DECAY] += event.decay_change
            sums[row, _CARRY] += event.carry_change
