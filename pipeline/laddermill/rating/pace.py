"""How time passes for a player: idle effects, and whether ratings move by match or by rating period.

The idle effects are decay, season carry and deviation growth. Matches and snapshots use the same ones.
"""

from typing import Any, NamedTuple, Protocol

import numpy as np

from laddermill.base.compiling import compile_method, inlined, kernel, readonly
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.settings import Decay
from laddermill.rating.state import Record, declares


@inlined
def decayed(rating: float, centre: float, idle_days: float, decay: Decay) -> float:
    """Shrink a lead over the centre once for each whole idle period."""
    if not decay.enabled or idle_days < decay.period_days or rating <= centre:
        return rating
    periods = np.floor(idle_days / decay.period_days)
    return float(centre + (rating - centre) * decay.factor**periods)


@inlined
def carried(rating: float, is_from_before: bool, season: Record) -> float:
    if season.carry != 1 and is_from_before:
        return float(season.toward + (rating - season.toward) * season.carry)
    return rating


def after_idle(
    rules: Any, states: np.ndarray, players: np.ndarray, times: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    """Four rows: what `Pace.after_idle` gives for these players.

    There is one time for all or one for each, and the first of `spans` has begun by then. Nothing is stored.
    """
    seen = np.empty((4, len(players)))
    _after_idle(rules, readonly(states), readonly(players), readonly(times), readonly(spans), seen)
    return seen


@kernel
def _after_idle(
    rules: Any,
    states: np.ndarray,
    players: np.ndarray,
    times: np.ndarray,
    spans: np.ndarray,
    seen: np.ndarray,
) -> None:
    span = 0
    for row in range(len(players)):
        time = times[min(row, len(times) - 1)]
        while span and spans[span].start > time:
            span -= 1
        while span + 1 < len(spans) and spans[span + 1].start <= time:
            span += 1
        state, level = states[players[row]], states[rules.pace.level_of(states, players[row])]
        seen[0, row], seen[1, row], seen[2, row], seen[3, row] = rules.pace.after_idle(
            rules, state, level, time, spans[span], True
        )


class Pace(Protocol):
    """How a player's state is kept, and when it moves.

    In each method, `span` is the season or the rating period that `time` lies in. `level` is the player's
    state in the pool that links theirs, or else `state` itself.
    """

    def level_of(self, states: np.ndarray, player: int) -> int:
        """The number of that `level`."""

    def rules_in(self, rules: Any, table: np.ndarray, pool: int) -> Any:
        """One pool's rules. Pools that are replayed together, and may differ, have theirs in `table`."""

    def enter(self, rules: Any, level: Record, pools: np.ndarray) -> None:
        """Called before a player's match is looked at."""

    def after_idle(
        self, rules: Any, state: Record, level: Record, time: int, span: Record, is_standing: bool
    ) -> tuple[float, float, float, float]:
        """The rating after decay, the rating after carry too, the deviation, and other pools' change."""

    def take_seat(
        self, rules: Any, state: Record, level: Record, pools: np.ndarray, seat: Record, time: int
    ) -> None:
        """Turn a seat that has the player's live values into what the match is judged against."""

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
        """Note the peak, and what the player's next match will need."""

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
        """Called before a set rating gives the player the seat's new rating and deviation."""

    def restart(self, state: Record, given: Record) -> None:
        """Go on from a SET_RATING."""


for _name, _method in vars(Pace).items():
    if not _name.startswith("_"):
        compile_method(_method)


class MatchByMatch(NamedTuple):
    period: int = -1

    def level_of(self, states: np.ndarray, player: int) -> int:
        return player

    def rules_in(self, rules: Any, table: np.ndarray, pool: int) -> Any:
        return rules

    def enter(self, rules: Any, level: Record, pools: np.ndarray) -> None:
        pass

    def after_idle(
        self, rules: Any, state: Record, level: Record, time: int, span: Record, is_standing: bool
    ) -> tuple[float, float, float, float]:
        if state.idle_since == NEVER:
            return state.rating, state.rating, state.deviation, 0.0
        # A starting table may date a player's last game after matches that the ladder has.
        idle_days = max(time - state.idle_since, 0) / DAY
        after_decay = decayed(state.rating, rules.traits.centre, idle_days, rules.decay)
        deviation = rules.system.deviation_after_idle(state.deviation, state.volatility, idle_days)
        return after_decay, carried(after_decay, state.idle_since < span.start, span), deviation, 0.0

    def take_seat(
        self, rules: Any, state: Record, level: Record, pools: np.ndarray, seat: Record, time: int
    ) -> None:
        seat.information = seat.surprise = seat.lasting = 0.0
        seat.is_new = state.games == 0 and seat.rating == rules.traits.centre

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
        state.peak, state.idle_since = max(state.peak, seat.new_rating), time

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
        pass

    def restart(self, state: Record, given: Record) -> None:
        state.idle_since = given.idle_since


@declares(player={"memory": "f8"})
class WithMemory(MatchByMatch):
    """Keeps a number that a user's formula may assign."""

    __slots__ = ()

    def take_seat(
        self, rules: Any, state: Record, level: Record, pools: np.ndarray, seat: Record, time: int
    ) -> None:
        seat.memory = state.memory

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
        state.peak, state.idle_since, state.memory = max(state.peak, seat.new_rating), time, seat.memory


@declares(
    player={
        # As the player's last period began.
        **{f"opening_{name}": "f8" for name in ("rating", "deviation", "volatility", "peak")},
        "opening_games": "i8",
        "information": "f8",
        "surprise": "f8",
        "period_end": "i8",
        "period_number": "i8",
    }
)
class ByPeriod(MatchByMatch):
    """Ratings move by rating periods, and it does not matter when in a period a match was played.

    A player's usual fields have the live values, and `idle_since` is a period's start. `period` is an
    index of `RATING_PERIODS`.
    """

    __slots__ = ()

    def after_idle(
        self, rules: Any, state: Record, level: Record, time: int, span: Record, is_standing: bool
    ) -> tuple[float, float, float, float]:
        if state.idle_since == NEVER or time < state.period_end:
            return state.rating, state.rating, state.deviation, 0.0
        # Whoever plays in every period is never idle for decay, though their deviation grows.
        days_away = (span.start - state.period_end + DAY // 2) // DAY
        after_decay = decayed(state.rating, rules.traits.centre, days_away, rules.decay)
        idle = (span.start - state.idle_since + DAY // 2) // DAY
        if rules.traits.counts_periods:
            # Standings are as if the period ended now, which would make it one more that was missed.
            idle = span.number - state.period_number - 1 + is_standing
        deviation = rules.system.deviation_after_idle(state.deviation, state.volatility, float(idle))
        return after_decay, carried(after_decay, state.idle_since < span.season_start, span), deviation, 0.0

    def take_seat(
        self, rules: Any, state: Record, level: Record, pools: np.ndarray, seat: Record, time: int
    ) -> None:
        seat.information = seat.surprise = 0.0
        if time < state.period_end:
            seat.rating, seat.deviation = state.opening_rating, state.opening_deviation
            seat.volatility = state.opening_volatility
            seat.peak, seat.opening_games = state.opening_peak, state.opening_games
            seat.information, seat.surprise = state.information, state.surprise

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
        if time >= state.period_end:
            _open(state, seat, span.start, span.end, span.number)
        state.information, state.surprise = seat.information, seat.surprise
        state.peak = max(state.opening_peak, seat.new_rating)

    def restart(self, state: Record, given: Record) -> None:
        _open(state, state, given.idle_since, given.period_end, given.period_number)


@inlined
def _open(state: Record, values: Record, start: int, end: int, number: int) -> None:
    state.opening_rating, state.opening_deviation = values.rating, values.deviation
    state.opening_volatility, state.opening_peak = values.volatility, state.peak
    state.opening_games = state.games
    state.information = state.surprise = 0.0
    state.idle_since, state.period_end, state.period_number = start, end, number
