"""The replay: one compiled loop for every rating system."""

import math
from collections.abc import Sequence

import numpy as np

from laddermill.base.compiling import inlined, kernel, prefetch, readonly
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.matches import IS_SET_RATING, SELF_PLAY, UNPLAYED, WATCHED, Batch, Matches, as_batch
from laddermill.rating.disconnects import (
    count_clean_game,
    count_disconnect,
    finishers_margin,
    is_penalised,
    penalise,
    settle_unfinished,
    spare_teammates,
)
from laddermill.rating.draws import count_result, outcome_of_two
from laddermill.rating.rules import FORFEIT_IT, Rules
from laddermill.rating.seats import LEAST_WEIGHT, bounded, note_terms, pull_newcomers, sort_seats
from laddermill.rating.state import (
    EVENT,
    PENALTY,
    RATED,
    SET,
    VOID,
    Match,
    Record,
    Room,
    States,
    room_for,
)

# Players' states are scattered in memory, so each is requested this many seats before it is needed.
_LOOKAHEAD = 16
# A formula that rounds NaN gets the lowest integer, which is just beyond this.
_NO_NUMBER = 9e18


class NoNumber(ArithmeticError):
    """A formula gave NaN or infinity in the match whose arrival this holds."""


def newcomers(rules: Sequence[Rules], kind: np.dtype) -> np.ndarray:
    """A newcomer's state under each of these rules."""
    states = np.zeros(len(rules), kind)
    if "period_end" in (kind.names or ()):
        states["period_end"] = NEVER
    states["rating"] = states["peak"] = [own.traits.centre for own in rules]
    states["deviation"] = [own.traits.deviation for own in rules]
    states["volatility"] = [own.traits.volatility for own in rules]
    states["idle_since"] = states["last_played"] = NEVER
    return states


def replay(
    rules: Rules, states: States, matches: Matches, spans: np.ndarray, set_ratings: np.ndarray
) -> np.ndarray:
    """Play sorted matches onto `states`. Returns an event for each seat, filled in for watched matches.

    `spans` are seasons or rating periods, and the first has begun by the first match. A set rating's
    `arrival` is its negative index in `set_ratings`, which also sorts it before matches.
    """
    events = np.empty(len(matches.player), EVENT)
    tables = readonly(spans), readonly(set_ratings)
    broken = _replay(rules, *states, as_batch(matches), *tables, room_for(matches.most_players), events)
    if broken >= 0:
        raise NoNumber(int(matches.arrival[broken]))
    return events


@kernel
def _replay(
    rules: Rules,
    states: np.ndarray,
    pools: np.ndarray,
    batch: Batch,
    spans: np.ndarray,
    set_ratings: np.ndarray,
    room: Room,
    events: np.ndarray,
) -> int:
    """Returns the match at which a rating is no longer a number, or else -1."""
    current = 0
    for match in range(len(batch.time)):
        while current + 1 < len(spans) and spans[current + 1].start <= batch.time[match]:
            current += 1
        span = spans[current]
        count = batch.offsets[match + 1] - batch.offsets[match]
        is_sound = True
        if count == 2:
            # The same call with a constant count, for the compiler to unroll.
            is_sound = _play(rules, states, pools, batch, match, 2, span, room, events)
        elif batch.flags[match] & IS_SET_RATING:
            _set(rules, states, batch, match, span, set_ratings[batch.arrival[match]], events)
        else:
            is_sound = _play(rules, states, pools, batch, match, count, span, room, events)
        if not is_sound:
            return match
    return -1


@inlined
def _play(
    rules: Rules,
    states: np.ndarray,
    pools: np.ndarray,
    batch: Batch,
    match: int,
    count: int,
    span: Record,
    room: Room,
    events: np.ndarray,
) -> bool:
    time, flags, first = batch.time[match], batch.flags[match], batch.offsets[match]
    seats, leavers, pool = room.seats, 0, pools[states[batch.player[first]].pool]
    for index in range(count):
        row = first + index
        prefetch(states, batch.player[min(row + _LOOKAHEAD, len(batch.player) - 1)])
        seat, state = seats[index], states[batch.player[row]]
        after_decay, seat.rating, seat.deviation = rules.pace.after_idle(rules, state, time, span, False)
        seat.volatility, seat.peak = state.volatility, state.peak
        seat.games = seat.opening_games = state.games
        seat.idle_days = 0.0 if state.idle_since == NEVER else max(time - state.idle_since, 0) / DAY
        seat.new_rating, seat.new_deviation = seat.rating, seat.deviation
        seat.new_volatility = seat.volatility
        seat.place = batch.place[row]
        note_terms(seat, batch, match, row, rules.traits.handicap_points)
        leavers += batch.left[row]
        if flags & WATCHED:
            _note_before(events[row], state, after_decay, seat.rating, seat.deviation)
        rules.pace.take_seat(rules, state, seat, time)
        if flags & WATCHED:
            events[row].is_new = seat.is_new

    # Once the seats are sorted, the first so many are rated.
    rated = 0 if flags & (SELF_PLAY | UNPLAYED) else count
    if leavers and rated:
        rated = settle_unfinished(rules, seats, count, batch.left)
    if rated:
        rated = 2 if count == 2 else rated  # Keeps a duel's count constant for the compiler.
        margin, weight = math.nan, batch.weight[match] if len(batch.weight) else 1.0
        last = first + count - 1
        if len(batch.score) and rated < count:
            margin = finishers_margin(seats, count, batch.score)
        elif len(batch.score) and batch.side[last] == 1 and not (leavers and rules.unfinished == FORFEIT_IT):
            margin = batch.score[first] - batch.score[last]
        sort_seats(seats, count)
        if rules.traits.newcomer_pull:
            pull_newcomers(seats, rated, rules.traits.newcomer_pull)
        if rated == 2 or _has_two_sides(seats, rated):
            expected, scored = outcome_of_two(rules.system, rules.traits, room, rated)
            count_result(pool, expected, scored)
        if weight >= LEAST_WEIGHT:
            stats = batch.stat, batch.stat_against
            rules.system.update(
                Match(seats, rated, room.sides, room.player, pool, stats[0], stats[1], margin, weight)
            )
            if count > 2 and leavers and rules.teammates_loss != 1:
                spare_teammates(seats, rated, batch.left, rules.teammates_loss)

    best, shared = _best_place(seats, count)
    is_sound = True
    for index in range(count):
        seat = seats[index]
        state = states[batch.player[seat.row]]
        state.listed = True
        counts = index < rated
        kind = RATED if counts else VOID
        if seat.share < LEAST_WEIGHT:
            # As at a weight of 0, whatever the system has made of it.
            _, seat.new_rating, seat.new_deviation = rules.pace.after_idle(rules, state, time, span, False)
            seat.new_volatility = state.volatility
        if leavers and batch.left[seat.row]:
            if is_penalised(rules.bombs, state):
                kind = PENALTY
                # The penalty takes the place of the match, so it starts from the same values.
                _, seat.rating, _ = rules.pace.after_idle(rules, state, time, span, False)
                rules.pace.take_seat(rules, state, seat, time)
                penalise(rules, seat, pool, room)
            count_disconnect(rules.bombs, state)
        elif counts:
            count_clean_game(rules.bombs, state)
        if kind != VOID:
            is_sound &= abs(seat.new_rating) < _NO_NUMBER
            rules.pace.store(state, seat, time, span)
            _store(state, seat, time, (kind == RATED) & (seat.place == best), shared)
        if flags & WATCHED:
            _note_after(events[seat.row], state, kind, seat.place, counts)
    return is_sound


@inlined
def _has_two_sides(seats: np.ndarray, count: int) -> bool:
    last = 0
    for index in range(count):
        last = max(last, seats[index].side)
    return last == 1


@inlined
def _best_place(seats: np.ndarray, count: int) -> tuple[int, bool]:
    """The best place, and whether several sides share it."""
    if count == 2:
        return min(seats[0].place, seats[1].place), seats[0].place == seats[1].place
    # The seats of a rated match are sorted by place.
    shared = False
    for index in range(1, count):
        shared |= seats[index].place == seats[0].place and seats[index].side != seats[0].side
    return seats[0].place, shared


@inlined
def _store(state: Record, seat: Record, time: int, on_top: bool, shared: bool) -> None:
    state.rating, state.deviation, state.volatility = seat.new_rating, seat.new_deviation, seat.new_volatility
    state.last_played = time
    state.games += 1
    state.wins += on_top & (not shared)
    state.draws += on_top & shared
    state.losses += not on_top


@inlined
def _set(
    rules: Rules,
    states: np.ndarray,
    batch: Batch,
    match: int,
    span: Record,
    given: Record,
    events: np.ndarray,
) -> None:
    row, time = batch.offsets[match], batch.time[match]
    state = states[batch.player[row]]
    after_decay, rating, deviation = rules.pace.after_idle(rules, state, time, span, False)
    _note_before(events[row], state, after_decay, rating, deviation)
    low, high = rules.traits.rating_range
    rating = rating if math.isnan(given.change) else bounded(rating + given.change, low, high)
    state.rating = rating if math.isnan(given.rating) else given.rating
    state.deviation = deviation if math.isnan(given.deviation) else given.deviation
    state.volatility = state.volatility if math.isnan(given.volatility) else given.volatility
    state.peak = max(state.peak, state.rating) if math.isnan(given.peak) else given.peak
    state.games = state.games if given.games < 0 else given.games
    state.wins = state.wins if given.wins < 0 else given.wins
    state.draws = state.draws if given.draws < 0 else given.draws
    state.losses = state.losses if given.losses < 0 else given.losses
    state.disconnects = state.disconnects if given.disconnects < 0 else given.disconnects
    state.bombs = state.bombs if given.bombs < 0 else given.bombs
    state.last_played = state.last_played if given.last_played == NEVER else given.last_played
    state.listed = True
    rules.pace.restart(state, given)
    _note_after(events[row], state, SET, 0, False)


@inlined
def _note_before(event: Record, state: Record, after_decay: float, rating: float, deviation: float) -> None:
    event.decay_change, event.carry_change = after_decay - state.rating, rating - after_decay
    event.rating_before, event.deviation_before, event.games_before = rating, deviation, state.games


@inlined
def _note_after(event: Record, state: Record, kind: int, place: int, counts: bool) -> None:
    event.kind, event.place, event.bombs, event.counts = kind, place, state.bombs, counts
    event.rating_after, event.deviation_after = state.rating, state.deviation
    if kind == VOID:
        # The idle effects were seen but not stored.
        event.decay_change = event.carry_change = 0.0
        event.rating_after, event.deviation_after = event.rating_before, event.deviation_before
