"""One pass over a ladder that hands out the states at many times."""

from collections.abc import Generator, Sequence

import numpy as np

from laddermill.base.workers import Runtime
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView


class StatesAt:
    """Yields a copy of the states, which is only to be read, for each of `times`. They rise."""

    def __init__(self, view: LadderView, times: Sequence[int], runtime: Runtime) -> None:
        self._view, self._times, self._runtime = view, times, runtime
        self.replayed = 0

    def __iter__(self) -> Generator[np.ndarray, None, None]:
        if not self._times:
            return
        view, end = self._view, self._times[-1]
        states, time = view.resume(self._times[0])
        with self._runtime.stage("Rating", view.reader.count(time, end), "matches") as advance:
            cursor = Cursor(view.replay_input, states, time, end, advance)
            copy = None
            for stop in self._times:
                # A night has several stops with no match between them.
                if copy is None or cursor.would_change_by(stop):
                    copy = copy_of(cursor.skip_to(stop))
                yield copy
                self.replayed = cursor.replayed


def copy_of(states: np.ndarray) -> np.ndarray:
    # As bytes, since NumPy copies records field by field.
    return states.view(np.uint8).copy().view(states.dtype)
