"""Idle effects: decay, season carry and deviation growth. Matches and snapshots both use these."""

import numpy as np

from laddermill.model.calendar import DAY, NEVER
from laddermill.model.settings import Decay
from laddermill.rating.rules import Rules
from laddermill.rating.state import Record
from laddermill.runtime.compiling import inlined, kernel


@inlined
def decayed(rating: float, centre: float, idle_days: float, decay: Decay) -> float:
    """Shrink a lead over the centre once for each whole idle period."""
    if not decay.enabled or idle_days < decay.period_days or rating <= centre:
        return rating
    periods = np.floor(idle_days / decay.period_days)
    return float(centre + (rating - centre) * decay.factor**periods)


@inlined
def after_idle(rules: Rules, state: Record, time: int, season: Record) -> tuple[float, float, float]:
    """A player at `time`: the rating after decay, the rating after carry too, and the deviation."""
    if state.idle_since == NEVER:
        return state.rating, state.rating, state.deviation
    idle_days = (time - state.idle_since) / DAY
    after_decay = decayed(state.rating, rules.traits.centre, idle_days, rules.decay)
    after_carry = after_decay
    if season.carry != 1 and state.idle_since < season.start:
        after_carry = season.toward + (after_decay - season.toward) * season.carry
    return (
        after_decay,
        after_carry,
        rules.system.deviation_after_idle(state.deviation, state.volatility, idle_days),
    )


@kernel
def apply_idle(rules: Rules, states: np.ndarray, time: int, seasons: np.ndarray, seen: np.ndarray) -> None:
    """Fill the three rows of `seen` with what `after_idle` gives for every player. Nothing is stored."""
    for player in range(len(states)):
        seen[0, player], seen[1, player], seen[2, player] = after_idle(
            rules, states[player], time, seasons[-1]
        )
