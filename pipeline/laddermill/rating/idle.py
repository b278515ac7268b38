"""Idle effects: decay, season carry and deviation growth. Matches and snapshots both use these."""

from typing import Any

import numpy as np

from laddermill.model.settings import Decay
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
def carried(rating: float, is_from_before: bool, season: Record) -> float:
    if season.carry != 1 and is_from_before:
        return float(season.toward + (rating - season.toward) * season.carry)
    return rating


@kernel
def apply_idle(rules: Any, states: np.ndarray, time: int, spans: np.ndarray, seen: np.ndarray) -> None:
    """Fill the three rows of `seen` with what `after_idle` gives for every player. Nothing is stored."""
    for player in range(len(states)):
        seen[0, player], seen[1, player], seen[2, player] = rules.pace.after_idle(
            rules, states[player], time, spans[-1], True
        )
