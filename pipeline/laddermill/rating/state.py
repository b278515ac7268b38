"""The records that the replay works on."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

# One element of an array below. Kernels read and write its fields as attributes.
Record: TypeAlias = Any


# A player in a pool, as of their last rated match. Idle effects are never stored by themselves.
STATE = np.dtype(
    [
        ("rating", "f8"),
        ("deviation", "f8"),
        ("volatility", "f8"),
        ("peak", "f8"),
        ("idle_since", "i8"),  # The last rated match or set rating.
        ("last_played", "i8"),
        ("games", "i4"),
        ("wins", "i4"),
        ("draws", "i4"),
        ("losses", "i4"),
        ("disconnects", "i4"),
        ("bombs", "i4"),
        ("listed", "?"),
    ],
    align=True,
)

# A player in the match at hand. A system reads the values before it and writes the three `new_` ones.
SEAT = np.dtype(
    [
        ("rating", "f8"),
        ("deviation", "f8"),
        ("volatility", "f8"),
        ("new_rating", "f8"),
        ("new_deviation", "f8"),
        ("new_volatility", "f8"),
        ("home", "f8"),  # 1 with the advantage, otherwise 0.
        ("games", "i8"),
        ("side", "i8"),
        ("place", "i8"),
        ("row", "i8"),  # Of this seat in its batch.
        ("position", "i4"),  # While seats are sorted.
        ("penalised", "?"),
        # The sums over this seat's side, for predictions.
        ("side_rating", "f8"),
        ("side_variance", "f8"),
        # Working space for a system.
        ("strength", "f8"),
        ("field", "f8"),
        ("tied", "f8"),
    ],
    align=True,
)


class Match(NamedTuple):
    """What a system is told of the match that it rates."""

    # The first `count` are the players. Twice as many after them are working space.
    seats: np.ndarray
    count: int  # type: ignore[assignment]
    # NaN unless two sides played it out for scores.
    score_gap: float


# What one match or set rating did to one player.
RATED, VOID, PENALTY, SET = range(4)
EVENT_NAMES = ("rated", "void", "penalty", "set")
EVENT = np.dtype(
    [
        ("decay_change", "f8"),
        ("carry_change", "f8"),
        ("rating_before", "f8"),
        ("rating_after", "f8"),
        ("deviation_before", "f8"),
        ("deviation_after", "f8"),
        ("bombs", "i4"),
        ("games_before", "i4"),
        ("place", "i2"),  # As rated, which a forfeit changes.
        ("kind", "i1"),
    ],
    align=True,
)

# A row of the ratings file. NaN, and -1 games, keep the value.
SET_RATING = np.dtype(
    [("player", "i4"), ("time", "i8"), ("rating", "f8"), ("deviation", "f8"), ("games", "i8")]
)

# From `start` on, whoever last played before it is carried.
SEASON = np.dtype([("start", "i8"), ("carry", "f8"), ("toward", "f8")])
