"""A strength that is a sum of independent Gaussian terms: a level, a form, and an offset in a linked pool.

The system rates the sum, and the terms share each change in proportion to their variances. A player's state
in the including pool has the level and the form. Their state in a linked pool has that pool's offset.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from laddermill.base.compiling import VALUE_WORDS, inlined, load_value
from laddermill.model.calendar import DAY, NEVER
from laddermill.rating.pace import carried, decayed
from laddermill.rating.state import Record, declares

_RUST_DAYS = 110
_LEAST_VARIANCE = 1e-12
# A steady scale follows the matches of about this many days, and waits for this much weight of them.
_STEADY_DAYS, _STEADY_WEIGHT = 365, 100


class _Idle(NamedTuple):
    """What idle time has made of the level and the form. The fading of the form counts as decay."""

    decay: float
    carry: float
    level_variance: float
    form: float
    form_variance: float


@inlined
def _idle(rules: Any, level: Record, time: int, span: Record) -> _Idle:
    form, form_variance, pace = level.term, level.term_variance, rules.pace
    mean, variance = level.rating - form, max(level.deviation**2 - form_variance, _LEAST_VARIANCE)
    if level.idle_since == NEVER:
        return _Idle(0.0, 0.0, variance, form, form_variance)
    days = max(time - level.idle_since, 0) / DAY
    if form or pace.form_deviation or pace.rust:
        kept = math.exp(-days / pace.form_days)
        form = kept * form + pace.rust * math.expm1(-days / _RUST_DAYS)
        form_variance = kept**2 * form_variance + (1 - kept**2) * pace.form_deviation**2
    after_decay = decayed(mean, rules.traits.centre, days, rules.decay)
    carry = carried(after_decay, level.idle_since < span.start, span) - after_decay
    variance = min(variance + pace.variance_per_day * days, pace.max_deviation**2)
    return _Idle(after_decay - mean + (form - level.term), carry, variance, form, form_variance)


@inlined
def _offset(state: Record) -> tuple[float, float]:
    return (state.term, state.term_variance) if state.to_level else (0.0, 0.0)


@declares(
    player={
        # From this player's number to that of their state with the level. It is 0 in that one.
        "to_level": "i4",
        # The form or, in a linked pool, the offset. `rating` and `deviation` are those of the whole sum.
        "term": "f8",
        "term_variance": "f8",
        # All that the level has had of each so far. In a linked pool, as of the player's last event there.
        "decayed": "f8",
        "carried": "f8",
        # How much of the pool's `drift` has been taken off this rating.
        "drift_taken": "f8",
    },
    # How far ratings would have risen without `steady`: a weighted sum over recent seats, and their mean.
    pool={"drift_sum": "f8", "drift_weight": "f8", "drift_time": "i8", "drift": "f8"},
)
class Terms(NamedTuple):
    max_deviation: float
    variance_per_day: float
    form_deviation: float
    form_days: float
    rust: float
    steady: bool
    # Both are set in a linked pool alone.
    has_offset: bool = False
    pool_deviation: float = 0.0

    def level_of(self, states: np.ndarray, player: int) -> int:
        return int(player + states[player].to_level)

    def rules_in(self, rules: Any, table: np.ndarray, pool: int) -> Any:
        return load_value(table, pool * VALUE_WORDS, rules)

    def enter(self, rules: Any, level: Record, pools: np.ndarray) -> None:
        if self.steady:
            pool = pools[level.pool]
            pool.drift = pool.drift_sum / max(pool.drift_weight, _STEADY_WEIGHT)
            if not (level.listed or level.drift_taken):
                # A starting rating is on the scale as it is now.
                if level.rating == rules.traits.centre and not level.games:
                    level.rating = level.peak = rules.traits.centre - pool.drift
                level.drift_taken = pool.drift

    def after_idle(
        self, rules: Any, state: Record, level: Record, time: int, span: Record, is_standing: bool
    ) -> tuple[float, float, float, float]:
        idle, (offset, offset_variance) = _idle(rules, level, time, span), _offset(state)
        rating = level.rating + idle.decay + idle.carry + offset
        deviation = math.sqrt(idle.level_variance + idle.form_variance + offset_variance)
        if not state.to_level:
            return level.rating + idle.decay, rating, deviation, 0.0
        if state.idle_since == NEVER:
            return rating, rating, deviation, rating - state.rating
        decay, carry = level.decayed - state.decayed, level.carried - state.carried
        elsewhere = level.rating + offset - state.rating - decay - carry
        return rating - (carry + idle.carry), rating, deviation, elsewhere

    def take_seat(
        self, rules: Any, state: Record, level: Record, pools: np.ndarray, seat: Record, time: int
    ) -> None:
        seat.information = seat.surprise = seat.lasting = 0.0
        seat.games = level.games
        seat.is_new = level.games == 0 and seat.rating == rules.traits.centre - level.drift_taken
        if self.steady:
            # Taken off before the match is judged, so that a steady scale changes no prediction.
            seat.lasting = level.drift_taken - pools[level.pool].drift
            seat.rating += seat.lasting

    def store(
        self,
        rules: Any,
        state: Record,
        level: Record,
        pools: np.ndarray,
        seat: Record,
        time: int,
        span: Record,
    ) -> None:
        idle, (offset, offset_variance) = _idle(rules, level, time, span), _offset(state)
        before = level.rating + idle.decay + idle.carry
        variance = idle.level_variance + idle.form_variance + offset_variance
        change = seat.new_rating - (before + offset)
        lasting = seat.lasting if change else 0.0
        # A term of the variance v moves by v times the first, and loses v² times the second.
        moved, learned = (change - lasting) / variance, (variance - seat.new_deviation**2) / variance**2

        level.rating = before + (idle.level_variance + idle.form_variance) * moved + lasting
        level.term = idle.form + idle.form_variance * moved
        level.term_variance = idle.form_variance * (1 - idle.form_variance * learned)
        level_variance = idle.level_variance * (1 - idle.level_variance * learned)
        level.deviation = math.sqrt(max(level_variance, _LEAST_VARIANCE) + level.term_variance)
        level.decayed, level.carried = level.decayed + idle.decay, level.carried + idle.carry
        if self.steady and change:
            _note_drift(pools[level.pool], level, rules.traits.centre, time)
        level.peak, level.idle_since = max(level.peak, level.rating), time
        seat.new_rating, seat.new_deviation = level.rating, level.deviation
        if state.to_level:
            state.term = offset + offset_variance * moved
            state.term_variance = offset_variance * (1 - offset_variance * learned)
            state.decayed, state.carried = level.decayed, level.carried
            seat.new_rating += state.term
            seat.new_deviation = math.sqrt(level.deviation**2 + state.term_variance)
            # Unless it was given, the peak begins with the rating that the player came to this pool with.
            is_first = state.idle_since == NEVER and state.peak == state.rating
            state.peak = max(before + offset if is_first else state.peak, seat.new_rating)
            state.idle_since = time

    def before_set(
        self,
        rules: Any,
        state: Record,
        level: Record,
        pools: np.ndarray,
        seat: Record,
        time: int,
        span: Record,
    ) -> None:
        idle = _idle(rules, level, time, span)
        variance, decayed = idle.level_variance + idle.form_variance, level.decayed + idle.decay
        state.decayed, state.carried = decayed, level.carried + idle.carry
        if state.to_level:
            state.term = seat.new_rating - (level.rating + idle.decay + idle.carry)
            state.term_variance = max(seat.new_deviation**2 - variance, 0.0)
        else:
            state.term, state.term_variance = idle.form, idle.form_variance * seat.new_deviation**2 / variance
            state.drift_taken = pools[state.pool].drift

    def restart(self, state: Record, given: Record) -> None:
        state.idle_since = given.idle_since


@inlined
def _note_drift(pool: Record, level: Record, centre: float, time: int) -> None:
    """Count a player, whose rating has just lost the drift so far, toward the drift to come."""
    level.drift_taken = pool.drift
    if time != pool.drift_time:
        kept = math.exp(-abs(time - pool.drift_time) / (_STEADY_DAYS * DAY))
        pool.drift_sum, pool.drift_weight, pool.drift_time = (
            kept * pool.drift_sum,
            kept * pool.drift_weight,
            time,
        )
    # The experienced weigh more, so that a flood of beginners does not lift them.
    weight = level.games + 1
    pool.drift_sum += weight * (level.rating + pool.drift - centre)
    pool.drift_weight += weight


def link(states: np.ndarray, levels: np.ndarray, starts: np.ndarray) -> None:
    """Point newcomers' states to their `levels`, and split the starting values of `starts` into terms."""
    states["to_level"] = levels - np.arange(len(states))
    if not len(starts):
        return
    has_rating, has_deviation = np.zeros((2, len(states)), bool)
    has_rating[starts["player"]] = ~np.isnan(starts["rating"])
    has_deviation[starts["player"]] = ~np.isnan(starts["deviation"])
    is_linked, level, variance = states["to_level"] != 0, levels_of(states), states["deviation"] ** 2
    of_offset = np.maximum(variance - level["deviation"] ** 2, 0)
    given = np.where(is_linked, of_offset, np.minimum(states["term_variance"], variance / 2))
    states["term_variance"][has_deviation] = given[has_deviation]
    states["term"][has_rating] = (states["rating"] - level["rating"])[has_rating]
    for name in ("rating", "peak"):
        states[name][is_linked & ~has_rating] = level["rating"][is_linked & ~has_rating]


def unlink(states: np.ndarray) -> None:
    """Let each state stand alone, for a table that is to show it as it is."""
    if "to_level" in (states.dtype.names or ()):
        states["to_level"] = states["term_variance"] = 0


def without_form(levels: np.ndarray) -> np.ndarray:
    """The part of each rating that decay acts on."""
    return np.asarray(levels["rating"] - (levels["term"] if "term" in (levels.dtype.names or ()) else 0))


def levels_of(states: np.ndarray) -> np.ndarray:
    """For each player, the state whose idle clock counts for them."""
    if "to_level" not in (states.dtype.names or ()):
        return states
    return np.asarray(states.take(np.arange(len(states)) + states["to_level"]))
