"""Leavers: what becomes of their match, their bomb value, and the penalty."""

import math

import numpy as np

from laddermill.model.matches import NO_PLACE
from laddermill.model.settings import Bombs
from laddermill.rating.rules import FORFEIT_IT, KEEP_RESULT, Rules
from laddermill.rating.state import Match, Record, Room
from laddermill.runtime.compiling import inlined

_LAST_PLACE = 2**15 - 1


@inlined
def settle_unfinished(rules: Rules, seats: np.ndarray, count: int, left: np.ndarray) -> bool:
    """Say whether a match with a leaver is rated, and in a forfeit put the leavers' sides last."""
    if rules.unfinished != FORFEIT_IT:
        return rules.unfinished == KEEP_RESULT and bool(seats[0].place != NO_PLACE)
    for leaver in range(count):
        if left[seats[leaver].row]:
            for other in range(count):
                if seats[other].side == seats[leaver].side:
                    seats[other].place = _LAST_PLACE
    stayed = 0
    for index in range(count):
        stayed += seats[index].place != _LAST_PLACE
    return stayed > 0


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
def penalise(rules: Rules, seat: Record, room: Room) -> None:
    """Make this seat's update a loss to a newcomer of the lowest rating."""
    leaver, opponent = room.duel[0], room.duel[1]
    leaver.rating, leaver.deviation, leaver.volatility = seat.rating, seat.deviation, seat.volatility
    leaver.information, leaver.surprise = seat.information, seat.surprise
    leaver.games, leaver.side, leaver.place, leaver.penalised = seat.games, 0, 2, True
    leaver.new_deviation, leaver.new_volatility = seat.deviation, seat.volatility
    opponent.rating, opponent.deviation = rules.bombs.opponent_rating, rules.traits.deviation
    opponent.volatility, opponent.side, opponent.place = rules.traits.volatility, 1, 1
    opponent.information = opponent.surprise = 0.0
    rules.system.update(Match(room.duel, 2, room.sides, math.nan, 1.0))
    seat.new_rating, seat.new_deviation = leaver.new_rating, leaver.new_deviation
    seat.new_volatility = leaver.new_volatility
    seat.information, seat.surprise = leaver.information, leaver.surprise
