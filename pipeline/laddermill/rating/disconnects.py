"""Leavers: what becomes of their match, their bomb value, and the penalty."""

import math
from dataclasses import replace

import numpy as np

from laddermill.base.arrays import offsets_of, run_starts
from laddermill.base.compiling import inlined
from laddermill.model.matches import IS_SET_RATING, NO_PLACE, PER_MATCH, SELF_PLAY, UNPLAYED, Matches
from laddermill.model.settings import Bombs
from laddermill.rating.rules import FORFEIT_IT, KEEP_RESULT, RATE_FINISHERS, VOID_IT, Rules
from laddermill.rating.state import Match, Record, Room

_LAST_PLACE = 2**31 - 1
_NOT_PER_SEAT = (*PER_MATCH, "offsets", "ids")


def is_rated(matches: Matches, unfinished: int) -> np.ndarray:
    """For each match, whether the replay rates it, for all its sides or for some. Penalties play no part."""
    rated: np.ndarray = matches.flags & (SELF_PLAY | IS_SET_RATING | UNPLAYED) == 0
    if not matches.left.any():
        return rated
    leavers = np.flatnonzero(matches.left)
    match = np.searchsorted(matches.offsets, leavers, side="right") - 1
    rows, sides_gone = np.unique(match[run_starts(match, matches.side[leavers])], return_counts=True)
    last = matches.offsets[rows + 1] - 1
    finishers, has_places = matches.side[last] + 1 - sides_gone, matches.place[last] != NO_PLACE
    rated[rows] &= {
        VOID_IT: False,
        RATE_FINISHERS: has_places & (finishers >= 2),
        FORFEIT_IT: finishers >= 1,
        KEEP_RESULT: has_places,
    }[unfinished]
    return rated


def left_aside(matches: Matches, events: np.ndarray) -> np.ndarray:
    """For each seat, whether its match was rated without it."""
    if matches.are_duels or not matches.left.any():
        return np.zeros(len(events), bool)
    return np.asarray(~events["counts"] & np.repeat(matches.any_seat(events["counts"]), matches.sizes))


def without_seats(matches: Matches, aside: np.ndarray) -> Matches:
    """The matches without the seats that are `aside`, and with their sides renumbered."""
    if not aside.any():
        return matches
    seats = np.flatnonzero(~aside)
    offsets = offsets_of(~aside)[matches.offsets]
    columns = {name: column for name, column in vars(matches).items() if name not in _NOT_PER_SEAT}
    kept = {name: column[seats] for name, column in columns.items() if column is not None}
    rest = replace(matches, offsets=offsets, **kept)
    match = np.repeat(np.arange(len(rest)), rest.sizes)
    side = np.cumsum(run_starts(match, rest.side))
    return replace(rest, side=(side - side[offsets[match]]).astype(np.int32))


def as_rated(matches: Matches, events: np.ndarray) -> tuple[Matches, np.ndarray]:
    """The matches and their events, less the sides that they were rated without."""
    aside = left_aside(matches, events)
    return (without_seats(matches, aside), events[~aside]) if aside.any() else (matches, events)


@inlined
def _count_leavers(seats: np.ndarray, count: int, left: np.ndarray, sides: np.ndarray) -> None:
    for index in range(count):
        sides[seats[index].side].leavers = 0
    for index in range(count):
        sides[seats[index].side].leavers += left[seats[index].row]


@inlined
def settle_unfinished(
    rules: Rules, seats: np.ndarray, count: int, left: np.ndarray, of_sides: np.ndarray
) -> int:
    """Say how many seats of a match with a leaver are rated. Any others are placed behind them."""
    has_places = seats[0].place != NO_PLACE
    if rules.unfinished == KEEP_RESULT and has_places:
        return count
    may_split = rules.unfinished == RATE_FINISHERS and has_places and seats[count - 1].side > 1
    if not (rules.unfinished == FORFEIT_IT or may_split):
        return 0
    _count_leavers(seats, count, left, of_sides)
    for index in range(count):
        if of_sides[seats[index].side].leavers:
            seats[index].place = _LAST_PLACE
    players, sides = 0, 0
    for index in range(count):
        if seats[index].place != _LAST_PLACE:
            players, sides = players + 1, sides + (index == 0 or seats[index - 1].side != seats[index].side)
    if rules.unfinished == FORFEIT_IT:
        return count if sides else 0
    if sides < 2:
        return 0
    _number_finishers(seats, count)
    return players


@inlined
def _number_finishers(seats: np.ndarray, count: int) -> None:
    """Systems need sides that are numbered without gaps."""
    number, previous = -1, -1
    for index in range(count):
        seat = seats[index]
        if seat.place != _LAST_PLACE:
            number, previous = number + (seat.side != previous), seat.side
            seat.side = number


@inlined
def finishers_margin(seats: np.ndarray, count: int, score: np.ndarray) -> float:
    """The score difference of the sides that finished, if they are two."""
    first = second = math.nan
    for index in range(count):
        seat = seats[index]
        if seat.place != _LAST_PLACE:
            if seat.side > 1:
                return math.nan
            first, second = (first, score[seat.row]) if seat.side else (score[seat.row], second)
    return first - second


@inlined
def spare_teammates(
    seats: np.ndarray, count: int, left: np.ndarray, factor: float, sides: np.ndarray
) -> None:
    """Soften the fall of those who stayed on a side with a leaver."""
    _count_leavers(seats, count, left, sides)
    for index in range(count):
        me = seats[index]
        if me.new_rating < me.rating and not left[me.row] and sides[me.side].leavers:
            me.new_rating = me.rating + factor * (me.new_rating - me.rating)


@inlined
def is_penalised(bombs: Bombs, state: Record) -> bool:
    """Whether leaving costs this player, judged before the disconnect is counted."""
    return bombs.enabled and bool(state.bombs > bombs.threshold)


@inlined
def count_disconnect(bombs: Bombs, state: Record) -> None:
    state.disconnects += 1
    if bombs.enabled:
        state.bombs = min(bombs.cap, state.bombs + bombs.per_disconnect)


@inlined
def count_clean_game(bombs: Bombs, state: Record) -> None:
    state.bombs = max(0, state.bombs - bombs.per_clean_game)


@inlined
def penalise(rules: Rules, seat: Record, pool: Record, room: Room) -> None:
    """Make this seat's update a loss to a newcomer of the lowest rating."""
    leaver, opponent = room.duel[0], room.duel[1]
    leaver.rating, leaver.deviation, leaver.volatility = seat.rating, seat.deviation, seat.volatility
    leaver.information, leaver.surprise = seat.information, seat.surprise
    leaver.games, leaver.side, leaver.place, leaver.penalised = seat.games, 0, 2, True
    leaver.opening_games, leaver.peak, leaver.idle_days = seat.opening_games, seat.peak, seat.idle_days
    leaver.new_deviation, leaver.new_volatility = seat.deviation, seat.volatility
    opponent.rating, opponent.deviation = rules.bombs.opponent_rating, rules.traits.deviation
    opponent.volatility, opponent.side, opponent.place = rules.traits.volatility, 1, 1
    opponent.information = opponent.surprise = 0.0
    leaver.memory, leaver.lasting, opponent.memory = seat.memory, seat.lasting, 0.0
    rules.system.update(Match(room.duel, 2, room.sides, room, pool, room.none, room.none, math.nan, 1.0))
    seat.new_rating, seat.new_deviation = leaver.new_rating, leaver.new_deviation
    seat.new_volatility, seat.memory, seat.lasting = leaver.new_volatility, leaver.memory, leaver.lasting
    seat.information, seat.surprise = leaver.information, leaver.surprise
