"""The replay: one compiled loop for every rating system."""

import math
from collections.abc import Sequence

import numpy as np

from laddermill.base.compiling import VALUE_WORDS, inlined, kernel, prefetch, readonly, store_value
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.matches import (
    IS_SET_RATING,
    LINKED_COPY,
    SELF_PLAY,
    UNPLAYED,
    WATCHED,
    Batch,
    Matches,
    as_batch,
)
from laddermill.rating.disconnects import (
    count_clean_game,
    count_disconnect,
    finishers_margin,
    is_penalised,
    penalise,
    settle_unfinished,
    spare_teammates,
)
from laddermill.rating.draws import count_exposure, count_result, expected_of_two
from laddermill.rating.rules import FORFEIT_IT, Rules
from laddermill.rating.seats import LEAST_WEIGHT, bounded, note_terms, pull_newcomers
from laddermill.rating.sorting import sort_seats
from laddermill.rating.state import (
    DRIFT,
    EVENT,
    PENALTY,
    PULL,
    RATED,
    SET,
    VOID,
    Match,
    Record,
    Room,
    States,
    note_part,
    room_for,
)
from laddermill.rating.terms import Terms

# Players' states are scattered in memory, so each is requested this many seats before it is needed.
_LOOKAHEAD = 16
# A formula that rounds NaN gets the lowest integer, which is just beyond this.
_NO_NUMBER = 9e18
_NO_RULES = np.zeros(0, np.uint64)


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
    for number, own in enumerate(rules):
        if isinstance(own.pace, Terms):
            deviation = own.pace.pool_deviation if own.pace.has_offset else own.pace.form_deviation
            states["term_variance"][number] = deviation**2
    return states


def rules_table(rules: Sequence[Rules]) -> np.ndarray:
    """A row for each of these rules, for the loop to pick from. Only those with `Terms` need one."""
    numbers = [number for number, own in enumerate(rules) if isinstance(own.pace, Terms)]
    table = np.zeros((len(rules), VALUE_WORDS if numbers else 0), np.uint64)
    for number in numbers:
        _store_rules(table[number], rules[number])
    return table


@kernel
def _store_rules(row: np.ndarray, rules: Rules) -> None:
    store_value(row, 0, rules)


def replay(
    rules: Rules,
    states: States,
    matches: Matches,
    spans: np.ndarray,
    set_ratings: np.ndarray,
    table: np.ndarray = _NO_RULES,
) -> np.ndarray:
    """Play sorted matches onto `states`. Returns an event for each seat, filled in for watched matches.

    `spans` are seasons or rating periods, and the first has begun by the first match. A set rating's
    `arrival` is its negative index in `set_ratings`, which also sorts it before matches. `table` has each
    pool's row of a `rules_table`. A LINKED_COPY is not played, but gets its events from the match before it.
    """
    events = np.empty(len(matches.player), EVENT)
    tables = readonly(spans), readonly(set_ratings), readonly(table)
    broken = _replay(rules, states, as_batch(matches), *tables, room_for(matches.most_players), events)
    if broken >= 0:
        raise NoNumber(int(matches.arrival[broken]))
    return events


@kernel
def _replay(
    general: Rules,
    states: States,
    batch: Batch,
    spans: np.ndarray,
    set_ratings: np.ndarray,
    table: np.ndarray,
    room: Room,
    events: np.ndarray,
) -> int:
    """Returns the match at which a rating is no longer a number, or else -1."""
    current = 0
    for match in range(len(batch.time)):
        while current + 1 < len(spans) and spans[current + 1].start <= batch.time[match]:
            current += 1
        span, first = spans[current], batch.offsets[match]
        rules = general.pace.rules_in(general, table, states.players[batch.player[first]].pool)
        count = batch.offsets[match + 1] - first
        is_sound = True
        if batch.flags[match] & LINKED_COPY:
            continue
        if count == 2:
            # The same call with a constant count, for the compiler to unroll.
            is_sound = _play(rules, states, batch, match, 2, span, room, events)
        elif batch.flags[match] & IS_SET_RATING:
            _set(rules, states, batch, match, span, set_ratings[batch.arrival[match]], room, events)
        else:
            is_sound = _play(rules, states, batch, match, count, span, room, events)
        if not is_sound:
            return match
    return -1


@inlined
def _play(
    rules: Rules,
    all_states: States,
    batch: Batch,
    match: int,
    count: int,
    span: Record,
    room: Room,
    events: np.ndarray,
) -> bool:
    time, flags, first = batch.time[match], batch.flags[match], batch.offsets[match]
    (states, pools), pace, seats, leavers = all_states, rules.pace, room.seats, 0
    has_copy = match + 1 < len(batch.time) and batch.flags[match + 1] & LINKED_COPY
    for index in range(count):
        row, end = first + index, len(batch.player) - 1
        prefetch(states, batch.player[min(row + _LOOKAHEAD, end)])
        soon = batch.player[min(row + _LOOKAHEAD // 2, end)]
        if pace.level_of(states, soon) != soon:
            prefetch(states, pace.level_of(states, soon))
        player = batch.player[row]
        seat, state, level = seats[index], states[player], states[pace.level_of(states, player)]
        pace.enter(rules, level, pools)
        idle = pace.after_idle(rules, state, level, time, span, False)
        _, seat.rating, seat.deviation, _ = idle
        seat.volatility, seat.peak = state.volatility, state.peak
        seat.games = seat.opening_games = state.games
        seat.idle_days = 0.0 if state.idle_since == NEVER else max(time - state.idle_since, 0) / DAY
        seat.new_rating, seat.new_deviation = seat.rating, seat.deviation
        seat.new_volatility = seat.volatility
        seat.place, seat.performance = batch.place[row], math.nan
        note_terms(seat, batch, match, row, rules.traits.handicap_points)
        leavers += batch.left[row]
        pace.take_seat(rules, state, level, pools, seat, time)
        if flags & WATCHED:
            _note_before(events[row], state, idle, seat)
            seat.expected_margin, seat.raised_by, seat.lowered_by = math.nan, 0, 0
            note_part(seat, DRIFT, seat.lasting)
            if pace.level_of(states, player) != player:
                shared = pace.after_idle(rules, level, level, time, span, False)
                if has_copy:
                    _note_before(events[row + count], level, shared, seat)
                events[row].offset = idle[1] - shared[1]
                events[row].offset_variance = idle[2] ** 2 - shared[2] ** 2

    # Once the seats are sorted, the first so many are rated.
    rated = 0 if flags & (SELF_PLAY | UNPLAYED) else count
    if leavers and rated:
        rated = settle_unfinished(rules, seats, count, batch.left, room.sides)
    if rated:
        rated = 2 if count == 2 else rated  # Keeps a duel's count constant for the compiler.
        _rate(rules, all_states, batch, match, count, rated, leavers > 0, room)

    best, shared_top = _best_place(seats, count)
    is_sound = True
    for index in range(count):
        seat = seats[index]
        player = batch.player[seat.row]
        state, level = states[player], states[pace.level_of(states, player)]
        is_linked, has_left = pace.level_of(states, player) != player, leavers and batch.left[seat.row]
        state.listed = level.listed = True
        counts = index < rated
        kind = RATED if counts else VOID
        if seat.share < LEAST_WEIGHT:
            # As at a weight of 0, whatever the system has made of it.
            _, seat.new_rating, seat.new_deviation, _ = pace.after_idle(
                rules, state, level, time, span, False
            )
            seat.new_volatility = state.volatility
        if has_left:
            if is_penalised(rules.bombs, state):
                kind = PENALTY
                # The penalty takes the place of the match, so it starts from the same values.
                _, seat.rating, _, _ = pace.after_idle(rules, state, level, time, span, False)
                pace.take_seat(rules, state, level, pools, seat, time)
                penalise(rules, seat, pools[state.pool], room)
            count_disconnect(rules.bombs, state)
            level.disconnects += is_linked
        elif counts:
            count_clean_game(rules.bombs, state)
        if kind != VOID:
            is_sound &= abs(seat.new_rating) < _NO_NUMBER
            pace.store(rules, state, level, pools, seat, time, span)
            state.rating, state.deviation = seat.new_rating, seat.new_deviation
            state.volatility = seat.new_volatility
            on_top = (kind == RATED) & (seat.place == best)
            _count_game(state, time, on_top, shared_top)
            if is_linked:
                _count_game(level, time, on_top, shared_top)
        if flags & WATCHED:
            event = events[seat.row]
            if seat.is_new:
                note_part(seat, PULL, seat.rating - (event.rating_before + event.adjustment))
            _note_after(event, state, kind, seat, counts)
            if is_linked and has_copy:
                _note_after(events[seat.row + count], level, kind, seat, counts)
    return is_sound


@inlined
def _rate(
    rules: Rules,
    states: States,
    batch: Batch,
    match: int,
    count: int,
    rated: int,
    has_leaver: bool,
    room: Room,
) -> None:
    """Give the first `rated` seats, once they are sorted, their new values."""
    seats, first = room.seats, batch.offsets[match]
    margin, weight, last = math.nan, batch.weight[match] if len(batch.weight) else 1.0, first + count - 1
    if len(batch.score) and rated < count:
        margin = finishers_margin(seats, count, batch.score)
    elif len(batch.score) and batch.side[last] == 1 and not (has_leaver and rules.unfinished == FORFEIT_IT):
        margin = batch.score[first] - batch.score[last]
    sort_seats(seats, count, room.keys)
    if rules.traits.newcomer_pull:
        pull_newcomers(seats, rated, rules.traits.newcomer_pull, room.sides)
    player = batch.player[first]
    pool, level = states.pools[states.players[player].pool], rules.pace.level_of(states.players, player)
    if rated == 2 or _has_two_sides(seats, rated):
        is_draw, shared = seats[0].place == seats[rated - 1].place, states.pools[states.players[level].pool]
        own_part = count_result(pool, is_draw)
        shared_part = count_result(shared, is_draw) if level != player else 0
        if own_part or shared_part:
            expected = expected_of_two(rules.system, rules.traits, room, rated)
            count_exposure(pool, own_part, expected)
            count_exposure(shared, shared_part, expected)
    if weight >= LEAST_WEIGHT:
        stat, against = batch.stat, batch.stat_against
        rules.system.update(Match(seats, rated, room.sides, room, pool, stat, against, margin, weight))
        if count > 2 and has_leaver and rules.teammates_loss != 1:
            spare_teammates(seats, rated, batch.left, rules.teammates_loss, room.sides)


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
def _count_game(state: Record, time: int, on_top: bool, shared: bool) -> None:
    state.last_played = time
    state.games += 1
    state.wins += on_top & (not shared)
    state.draws += on_top & shared
    state.losses += not on_top


@inlined
def _set(
    rules: Rules,
    states: States,
    batch: Batch,
    match: int,
    span: Record,
    given: Record,
    room: Room,
    events: np.ndarray,
) -> None:
    row, time, seat = batch.offsets[match], batch.time[match], room.seats[0]
    player = batch.player[row]
    state, level = states.players[player], states.players[rules.pace.level_of(states.players, player)]
    rules.pace.enter(rules, level, states.pools)
    idle = rules.pace.after_idle(rules, state, level, time, span, False)
    _note_before(events[row], state, idle, seat)
    low, high = rules.traits.rating_range
    rating = idle[1] if math.isnan(given.change) else bounded(idle[1] + given.change, low, high)
    seat.new_rating = rating if math.isnan(given.rating) else given.rating
    seat.new_deviation = idle[2] if math.isnan(given.deviation) else given.deviation
    rules.pace.before_set(rules, state, level, states.pools, seat, time, span)
    state.rating, state.deviation = seat.new_rating, seat.new_deviation
    state.volatility = state.volatility if math.isnan(given.volatility) else given.volatility
    state.peak = max(state.peak, state.rating) if math.isnan(given.peak) else given.peak
    state.games = state.games if given.games < 0 else given.games
    state.wins = state.wins if given.wins < 0 else given.wins
    state.draws = state.draws if given.draws < 0 else given.draws
    state.losses = state.losses if given.losses < 0 else given.losses
    state.disconnects = state.disconnects if given.disconnects < 0 else given.disconnects
    state.bombs = state.bombs if given.bombs < 0 else given.bombs
    state.last_played = state.last_played if given.last_played == NEVER else given.last_played
    state.listed, seat.place = True, 0
    rules.pace.restart(state, given)
    _note_after(events[row], state, SET, seat, False)


@inlined
def _note_before(event: Record, state: Record, idle: tuple[float, float, float, float], seat: Record) -> None:
    after_decay, event.rating_before, event.deviation_before, event.other_pools_change = idle
    event.decay_change = after_decay - state.rating - event.other_pools_change
    event.carry_change = event.rating_before - after_decay
    event.games_before, event.offset, event.offset_variance = state.games, 0.0, 0.0
    event.is_new, event.adjustment = seat.is_new, seat.lasting


@inlined
def _note_after(event: Record, state: Record, kind: int, seat: Record, counts: bool) -> None:
    event.kind, event.place, event.bombs, event.counts = kind, seat.place, state.bombs, counts
    event.performance = seat.performance if kind == RATED else math.nan
    event.expected_margin = seat.expected_margin if kind == RATED else math.nan
    event.rating_after, event.deviation_after = state.rating, state.deviation
    parts = seat.raised_by if state.rating > event.rating_before else seat.lowered_by
    event.moved_by = parts if kind == RATED else 0
    if kind == VOID:
        # The idle effects were seen but not stored.
        event.decay_change = event.carry_change = event.other_pools_change = 0.0
        event.rating_after, event.deviation_after = event.rating_before, event.deviation_before
