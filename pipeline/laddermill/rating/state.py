"""The records that the replay works on."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from laddermill.base.compiling import inlined, readonly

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
        ("pool", "i4"),
        ("listed", "?"),
    ],
    align=True,
)

# A pool. Its matches of two sides so far, the draws, and how many a rate of 1 would have given.
POOL = np.dtype([("results", "i8"), ("draws", "i8"), ("exposure", "f8")])

# The types of further fields, by their names. Each starts at 0.
Fields = dict[str, str]
_Kind = TypeVar("_Kind", bound=type)
_DECLARED: dict[type, tuple[Fields, Fields]] = {}


def declares(player: Fields | None = None, pool: Fields | None = None) -> Callable[[_Kind], _Kind]:
    """Give a system's formulas, or a pace, fields beside those of STATE and POOL."""

    def note(kind: _Kind) -> _Kind:
        _DECLARED[kind] = player or {}, pool or {}
        return kind

    return note


def declared_for_players() -> list[str]:
    return [name for of_player, _ in _DECLARED.values() for name in of_player]


def state_types(parts: Iterable[object]) -> tuple[np.dtype, np.dtype]:
    """The records of a player and of a pool, with the fields that any of these formulas and paces declare."""
    kinds = set(map(type, parts))
    player, pool = ({name: base[name].str for name in base.names or ()} for base in (STATE, POOL))
    for kind, (of_player, of_pool) in _DECLARED.items():
        if kind in kinds:
            player, pool = player | of_player, pool | of_pool
    return np.dtype(list(player.items()), align=True), np.dtype(list(pool.items()), align=True)


class States(NamedTuple):
    """All that a replay has learned up to some time: a record for each player, and one for each pool."""

    players: np.ndarray
    pools: np.ndarray


# A player in the match at hand. A system reads the values before it and writes the three `new_` ones.
SEAT = np.dtype(
    [
        ("rating", "f8"),
        ("deviation", "f8"),
        ("volatility", "f8"),
        ("new_rating", "f8"),
        ("new_deviation", "f8"),
        ("new_volatility", "f8"),
        # Sums that a system adds to. They start at zero in each match, or in each rating period.
        ("information", "f8"),
        ("surprise", "f8"),
        ("home", "f8"),  # 1 with the advantage, otherwise 0.
        ("handicap", "f8"),  # In points of rating, on top of the advantage.
        ("share", "f8"),  # How much of the match the player took part in.
        ("peak", "f8"),
        ("idle_days", "f8"),
        ("attenuation", "f8"),  # Glicko's g.
        ("performance", "f8"),  # A system may set it, for the event.
        ("memory", "f8"),  # A user's formula may change it.
        # The part of the change that is no evidence from this match, such as practice.
        ("lasting", "f8"),
        ("games", "i4"),
        ("opening_games", "i4"),  # `games`, but under rating periods as the period began.
        ("side", "i4"),
        ("place", "i4"),
        ("row", "i4"),  # Of this seat in its batch.
        ("position", "i4"),  # Working space for sorting, and for `list_members`.
        ("expected_margin", "f4"),  # A system may set it, for the event.
        # The parts of the change that went up, and those that went down. See `note_part`.
        ("raised_by", "i1"),
        ("lowered_by", "i1"),
        ("penalised", "?"),
        ("is_new", "?"),  # Nothing is known of the player: neither a game nor a starting rating.
    ],
    align=True,
)

# The parts of a match's change that can go against its result, as bits.
MARGIN, PERFORMANCE, OWN_FIGURE, PULL, PRACTICE, DRIFT = (1 << bit for bit in range(6))


@inlined
def note_part(seat: Record, part: int, points: float) -> None:
    """Note which way one part of the change goes, so that history can say why a rating moved."""
    seat.raised_by |= part * (points > 0)
    seat.lowered_by |= part * (points < 0)


# A side of the match at hand. Each player counts by their share. Its `rating` is the sum of theirs,
# `deviation` the variance of that sum, and `size` the sum of the shares.
SIDE = np.dtype(
    [
        *((name, "f8") for name in ("rating", "deviation", "size")),
        *((name, "f8") for name in ("players", "squared_shares", "mean_variance")),
        ("scale", "f8"),  # What each player counts for in those sums: 1, unless teams are averaged.
        *((name, "i8") for name in ("side", "place", "position", "leavers")),
        # Working space for openskill, and for a field.
        *((name, "f8") for name in ("strength", "field", "tied")),
        # For `chain`: this side's part of the squared draw margin, and evidence of three kinds. Each is a
        # precision, and that times a mean.
        ("squared_margin", "f8"),
        *((name, "f8", 2) for name in ("from_above", "from_below", "on_gap")),
    ],
    align=True,
)

# What a seat or a side is sorted by, and where it is.
KEY = np.dtype([("rating", "f8"), ("deviation", "f8"), ("place", "i4"), ("position", "i4")])
# A field is summed up in at most so many groups of like strength. A smaller one is taken side by side.
GROUPS = 64
# `slope` is how fast the log odds of beating the group rise with each point.
GROUP = np.dtype([(name, "f8") for name in ("weight", "rating", "variance", "slope")])
# The most curves of a field, and the most points on each.
CURVES = 5, 96

# The argument `me` of a user's own formula: the player that it rates.
PLAYER = np.dtype(
    [
        *((name, "f8") for name in ("rating", "peak_rating", "idle_days", "home", "side_rating", "memory")),
        ("stat", "f8"),
        # Counts are floats too, since 2 ** -games would be 0 in compiled integers.
        *((name, "f8") for name in ("games", "side_size")),
    ]
)


class Room(NamedTuple):
    """Working space, since kernels cannot allocate."""

    seats: np.ndarray
    sides: np.ndarray
    keys: np.ndarray
    groups: np.ndarray
    curves: np.ndarray
    duel: np.ndarray  # The two seats of a disconnect penalty.
    player: np.ndarray  # One PLAYER.
    none: np.ndarray  # In place of a column that the log lacks.


def room_for(most_players: int) -> Room:
    """Working space for twice the largest match, which sorting needs."""
    duel = np.zeros(2, SEAT)
    duel["share"] = 1
    seats, sides, keys = (np.zeros(2 * most_players, kind) for kind in (SEAT, SIDE, KEY))
    return Room(
        seats,
        sides,
        keys,
        np.zeros(GROUPS, GROUP),
        np.zeros(CURVES),
        duel,
        np.zeros(1, PLAYER),
        readonly(np.zeros(0)),
    )


class Match(NamedTuple):
    """The match that a system's `update` rates."""

    # The first `count` are the players.
    seats: np.ndarray
    count: int  # type: ignore[assignment]
    # For `total_sides` to fill.
    sides: np.ndarray
    room: Room
    pool: Record
    # By each seat's `row`, the players' own figures and what is subtracted from them. Either may be empty.
    stat: np.ndarray
    stat_against: np.ndarray
    # Side 0's score less side 1's. NaN unless two sides played it out for scores.
    margin: float
    weight: float


# What one match or set rating did to one player.
RATED, VOID, PENALTY, SET = range(4)
EVENT_NAMES = ("rated", "void", "penalty", "set")
EVENT = np.dtype(
    [
        ("decay_change", "f8"),
        ("carry_change", "f8"),
        ("other_pools_change", "f8"),
        ("rating_before", "f8"),
        ("rating_after", "f8"),
        ("deviation_before", "f8"),
        ("deviation_after", "f8"),
        # What was added to `rating_before` to predict the match. It counts as part of the match's change.
        ("adjustment", "f8"),
        # The part of the values before the match that a linked pool does not share with others.
        ("offset", "f4"),
        ("offset_variance", "f4"),
        # The rating that the side's place in a field implies. NaN where the system has none.
        ("performance", "f4"),
        # The side's margin at which the result would have moved nothing. NaN where the system has none.
        ("expected_margin", "f4"),
        ("bombs", "i4"),
        ("games_before", "i4"),
        ("place", "i4"),  # As rated, which a forfeit changes.
        ("kind", "i1"),
        ("moved_by", "i1"),  # The parts of a rated match's change that went the same way as the whole.
        # Whether the player is in the match as it was rated. If so, they are an opponent, penalised or not.
        ("counts", "?"),
        ("is_new", "?"),
    ],
    align=True,
)

COUNTERS = ("games", "wins", "draws", "losses", "disconnects", "bombs")
# A row of the ratings file. NaN, a count of -1 and a `last_played` of NEVER keep the player's value.
SET_RATING = np.dtype(
    [
        ("player", "i4"),
        ("row", "i4"),  # In the file.
        *((name, "f8") for name in ("rating", "change", "deviation", "volatility", "peak")),
        *((name, "i8") for name in ("time", *COUNTERS, "last_played")),
        # Where the idle clock starts, with the rating period that this lies in.
        *((name, "i8") for name in ("idle_since", "period_end", "period_number")),
    ]
)

# From `start` on, whoever last played before it is carried.
SEASON = np.dtype([("start", "i8"), ("carry", "f8"), ("toward", "f8")])


# A rating period, which ends just before `end`, with the season that it starts in.
PERIOD = np.dtype(
    [
        *((name, "i8") for name in ("start", "end", "number", "season_start")),
        ("carry", "f8"),
        ("toward", "f8"),
    ]
)
