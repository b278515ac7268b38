"""The chance of a draw. Each pool has a rate, which is fitted on its matches of two sides so far."""

import numpy as np

from laddermill.base.compiling import inlined, kernel, readonly
from laddermill.model.calendar import NEVER
from laddermill.rating.seats import expected_between, list_members, total_sides
from laddermill.rating.state import POOL, Record, Room
from laddermill.rating.system import Formulas, Traits

# Above this, the weaker side's chance of a win could be negative.
_HIGHEST_RATE = 0.5
# Predicting every match would slow a long replay. So after a pool's first so many, one in so many stands for
# the others.
_ALL_UP_TO, _THEN_EVERY = 100_000, 16


@inlined
def count_result(pool: Record, is_draw: bool) -> int:
    """Returns how many matches this one's expected score stands for in `count_exposure`, which may be 0."""
    pool.results, pool.draws = pool.results + 1, pool.draws + is_draw
    if pool.results <= _ALL_UP_TO:
        return 1
    return 0 if pool.results % _THEN_EVERY else _THEN_EVERY


@inlined
def count_exposure(pool: Record, matches: int, expected: float) -> None:
    pool.exposure += matches * 4 * expected * (1 - expected)


@inlined
def expected_of_two(system: Formulas, traits: Traits, room: Room, count: int) -> float:
    """Side 0's expected score in a match of two sides."""
    total_sides(room.seats, count, 0.0, traits.average_teams, room.sides)
    list_members(room.seats, count, room.sides, 2)
    return expected_between(system, traits.by_sides, room, 0, 1)


def draw_rates(pools: np.ndarray) -> np.ndarray:
    """Each pool's chance of a draw between equals, for a match to come."""
    nothing = np.full(len(pools), np.nan)
    return DrawRates(pools).before_each(np.arange(len(pools), dtype=np.int32), nothing, nothing)


class DrawRates:
    """Follows the rates from match to match, for whoever has the predictions and not the pools' states."""

    def __init__(self, pools: np.ndarray) -> None:
        # `rate` holds for all of `day`.
        self._fits = np.zeros(len(pools), [*POOL.descr, ("rate", "f8"), ("day", "i8")])
        self._fits["day"] = NEVER
        for name in POOL.names or ():
            self._fits[name] = pools[name]

    def before_each(
        self, pool: np.ndarray, expected: np.ndarray, scored: np.ndarray, days: np.ndarray | None = None
    ) -> np.ndarray:
        """The rate before each match, or before its day. Then fit on those whose `scored` is not NaN."""
        rates, days = np.empty(len(pool)), np.zeros(0, np.int64) if days is None else days
        _fit(self._fits, readonly(pool), readonly(expected), readonly(scored), readonly(days), rates)
        return rates


@kernel
def _fit(
    fits: np.ndarray,
    pool: np.ndarray,
    expected: np.ndarray,
    scored: np.ndarray,
    days: np.ndarray,
    rates: np.ndarray,
) -> None:
    for match in range(len(pool)):
        fit = fits[pool[match]]
        if not len(days) or fit.day != days[match]:
            fit.day = days[match] if len(days) else NEVER
            fit.rate = min(fit.draws / fit.exposure, _HIGHEST_RATE) if fit.draws else 0.0
        rates[match] = fit.rate
        if not np.isnan(scored[match]):
            count_exposure(fit, count_result(fit, scored[match] == 0.5), expected[match])


def chances(expected: np.ndarray, rate: np.ndarray) -> dict[str, np.ndarray]:
    half_draw = 2 * rate * expected * (1 - expected)
    return {"p_a": expected - half_draw, "p_draw": 2 * half_draw, "p_b": 1 - expected - half_draw}
