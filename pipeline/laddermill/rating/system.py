"""What a rating system has to provide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from laddermill.compiled import compile_method
from laddermill.rating.state import Record


class Formulas(Protocol):
    """A NamedTuple of a system's settings, with its formulas as methods. All but the first are compiled."""

    def newcomer(self) -> tuple[float, float, float]:
        """Rating, deviation and volatility, with NaN for those that the system lacks."""

    def grown(self, deviation: float, volatility: float, idle_days: float) -> float:
        """The deviation after idle time."""

    def update(self, seats: np.ndarray, count: int, score_gap: float) -> None:
        """Rate the first `count` seats; twice as many after them are working space.

        `score_gap` is NaN unless two sides played it out for scores.
        """

    def expected(self, me: Record, other: Record) -> float:
        """The predicted score against a player of another side."""


for _method in (Formulas.grown, Formulas.update, Formulas.expected):
    compile_method(_method)


@dataclass(frozen=True)
class System:
    name: str
    summary: str
    formulas: type[Any]
    # What `tune` searches: a range for a number, or (False, True) for a switch.
    search: Mapping[str, tuple[float, float]]
    # This system's defaults for settings outside [rating].
    presets: Mapping[str, Any] = field(default_factory=dict)
