"""Logs that list a match once from each side. Of each pair of rows, the first is kept."""

import numpy as np

from laddermill.base.arrays import nth_of_each, run_starts
from laddermill.base.hashing import mixed
from laddermill.parse.faults import RowFault
from laddermill.parse.rows import Rows

# `low` and `high` are hashes of the sides, and `result` is the score of `low`.
_ROW = np.dtype([("time", "i8"), ("low", "u8"), ("high", "u8"), ("is_turned", "?"), ("result", "f8")])
_OTHER_RESULT = RowFault(
    "The opponent's row for this match, further up, has another outcome.", "Mend the wrong one of the two."
)


class ListedTwice:
    def __init__(self) -> None:
        # The rows of earlier chunks whose opponent's row has not come.
        self._waiting = np.zeros(0, _ROW)

    def drop_seconds(self, rows: Rows, time: np.ndarray, teams: list[np.ndarray], result: np.ndarray) -> int:
        """Set aside and count the rows that repeat an opponent's. In `teams`, an empty seat is negative."""
        a, b = (
            (mixed(team.ravel().astype(np.int64) + 1).reshape(team.shape) * (team >= 0)).sum(axis=1)
            for team in teams
        )
        new = np.zeros(len(rows), _ROW)
        new["time"], new["low"], new["high"] = time, np.minimum(a, b), np.maximum(a, b)
        new["is_turned"], new["result"] = a > b, np.where(a > b, 1 - result, result)
        both = np.concatenate([self._waiting, new[rows.open]])
        match = [both[name] for name in ("time", "low", "high")]
        # Two sides may meet several times at one time. The nth row of one goes with the nth of the other.
        keys = [*match, nth_of_each(both["low"], both["high"], both["time"], both["is_turned"])]
        order = np.lexsort(keys)
        starts = run_starts(*(key[order] for key in keys))
        firsts, seconds = order[np.flatnonzero(~starts) - 1], order[~starts]

        repeats = np.flatnonzero(rows.open)[seconds - len(self._waiting)]
        agree = np.isclose(both["result"][firsts], both["result"][seconds], equal_nan=True)
        self._waiting = np.delete(both, np.concatenate([firsts, seconds]))
        rows.reject(np.isin(np.arange(len(rows)), repeats[~agree]), None, _OTHER_RESULT)
        return int(rows.set_aside(np.isin(np.arange(len(rows)), repeats)).sum())
