"""What a rating system has to provide."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from laddermill.base.compiling import compile_method
from laddermill.rating.state import Match, Record, Room


class Traits(NamedTuple):
    """What a system has. NaN stands for a deviation or a volatility that it lacks."""

    # A newcomer's values. Their rating is also the centre that decay pulls toward.
    centre: float
    deviation: float = math.nan
    volatility: float = math.nan
    max_deviation: float = math.inf
    rating_range: tuple[float, float] = (-math.inf, math.inf)
    # How many points of rating one point of deviation is, where the two are on different scales.
    points_per_deviation: float = 1.0
    advantage: float = 0.0
    # What each unit of a match's handicap adds to side A's advantage.
    handicap_points: float = 0.0
    average_teams: bool = False
    # Whether a prediction looks at the two sides alone, and so is the same for all their players.
    by_sides: bool = False
    newcomer_pull: float = 0.0
    # Whether, under rating periods, idle time is counted in those and not in days.
    counts_periods: bool = False
    # A rating from fewer games is marked as provisional.
    provisional_games: int = 10


class Formulas(Protocol):
    """A NamedTuple of a system's settings, with its formulas as methods. All but the first are compiled."""

    def traits(self) -> Traits: ...

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        """The deviation after idle time."""

    def update(self, match: Match) -> None:
        """Write each seat's new values."""

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        """The predicted score against a player of another side. `sides` is filled."""


class ForFields(Protocol):
    """What the formulas of a system with `takes_large_fields` have too."""

    def expect_field(self, room: Room, count: int, number: int) -> None:
        """Put in each side's `field` its mean `expected`. The sides are filled, and sorted by the keys."""


for _method in (Formulas.deviation_after_idle, Formulas.update, Formulas.expected, ForFields.expect_field):
    compile_method(_method)


# A pool's part in a link.
Role = Literal["none", "including", "linked"]


@dataclass(frozen=True)
class System:
    name: str
    summary: str
    formulas: type[Any]
    # What `tune` searches: a range for a number, or (False, True) for a switch.
    search: Mapping[str, tuple[float, float]]
    # This system's defaults for settings outside [rating].
    presets: Mapping[str, Any] = field(default_factory=dict)
    # The formulas under `rating.period`, if the system can have one.
    by_period: type[Any] | None = None
    # Given the settings and whether there are periods: checks them together, and turns each into a number.
    prepare: Callable[[Any, bool], Any] = lambda formulas, has_periods: formulas
    # Given the formulas and the pool's `Role`: how a player's state is kept, unless it is match by match.
    pace: Callable[[Any, Role], Any] = lambda formulas, role: None
    # Whether a match takes it only n log n time for n players. Any other system compares all pairs.
    takes_large_fields: bool = False
    # Whether a pool that includes others is linked with them, so that they share what they learn.
    links: bool = False
    # The keys of `search` that matter only if a log has some feature, as `queries/tuning.py` names it.
    needs: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Raised by a release that changes any of the system's results, so that stored ladders are replayed.
    revision: int = 1

    @property
    def keys(self) -> tuple[str, ...]:
        """The keys that [rating] may have under this system."""
        return (*self.formulas._fields, *(["period"] if self.by_period else []))
