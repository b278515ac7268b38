"""States as the columns of a ranked table."""

import numpy as np

from laddermill.base.compiling import kernel, prefetch, readonly

_LOOKAHEAD = 24


def state_columns(
    states: np.ndarray, players: np.ndarray, rating: np.ndarray, deviation: np.ndarray, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """These players' rating, peak, deviation and volatility; six counters; and when they last played.

    `rows` says where each of them is in `rating` and `deviation`.
    """
    count = len(players)
    columns = np.empty((4, count)), np.empty((6, count), np.int32), np.empty(count, np.int64)
    _state_columns(readonly(states), players, rating, deviation, rows, *columns)
    return columns


@kernel
def _state_columns(
    states: np.ndarray,
    players: np.ndarray,
    rating: np.ndarray,
    deviation: np.ndarray,
    rows: np.ndarray,
    figures: np.ndarray,
    counters: np.ndarray,
    last_played: np.ndarray,
) -> None:
    for row in range(len(players)):
        later = min(row + _LOOKAHEAD, len(players) - 1)
        prefetch(states, players[later])
        prefetch(rating, rows[later])
        prefetch(deviation, rows[later])
        state = states[players[row]]
        figures[0, row], figures[1, row] = rating[rows[row]], state.peak
        figures[2, row], figures[3, row] = deviation[rows[row]], state.volatility
        counters[0, row], counters[1, row], counters[2, row] = state.games, state.wins, state.draws
        counters[3, row], counters[4, row], counters[5, row] = state.losses, state.disconnects, state.bombs
        last_played[row] = state.last_played


def ranks(pool: np.ndarray, rating: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """1, 2, 2, 4 among the eligible rows of each pool. Rows are sorted by pool, then by rating downward."""
    result = np.zeros(len(pool), np.int32)
    _ranks(pool, rating, eligible, result)
    return result


@kernel
def _ranks(pool: np.ndarray, rating: np.ndarray, eligible: np.ndarray, result: np.ndarray) -> None:
    above, count = -1, 0
    for row in range(len(pool)):
        if eligible[row]:
            count = count + 1 if above >= 0 and pool[above] == pool[row] else 1
            result[row] = result[above] if count > 1 and rating[above] == rating[row] else count
            above = row
