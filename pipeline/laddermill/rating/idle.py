"""Idle effects: decay, season carry and deviation growth. Matches and snapshots both use these."""

from typing import Any

import numpy as np

from laddermill.base.compiling import inlined, kernel, readonly
from laddermill.model.settings import Decay
from laddermill.rating.state import Record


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
    """Three rows: these players' ratings after decay, after carry too, and their deviations.

    There is one time for all or one for each, and the first of `spans` has begun by then. Nothing is stored.
    """
    seen = np.empty((3, len(players)))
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
        seen[0, row], seen[1, row], seen[2, row] = rules.pace.after_idle(
            rules, states[players[row]], time, spans[span], True
        )
