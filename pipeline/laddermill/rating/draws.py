"""The chances of a win, a draw and a loss, from any system's expected score."""

import numpy as np

from laddermill.base.compiling import kernel, readonly
from laddermill.model.calendar import NEVER

# A pool's draws so far, and how many a rate of 1 would have given. `rate` holds for all of `day`.
_FIT = np.dtype([("draws", "f8"), ("exposure", "f8"), ("rate", "f8"), ("day", "i8")])
# Above this, the weaker side's chance of a win could be negative.
_HIGHEST_RATE = 0.5


class DrawRates:
    """Each pool's chance of a draw between equals, fitted on the matches that it has been shown."""

    def __init__(self, pools: int) -> None:
        self._fits = np.zeros(pools, _FIT)
        self._fits["day"] = NEVER

    def before_each(
        self, pool: np.ndarray, expected: np.ndarray, scored: np.ndarray, days: np.ndarray | None = None
    ) -> np.ndarray:
        """The rate before each match, or before its day. Those whose `scored` is NaN teach nothing."""
        rates, days = np.empty(len(pool)), np.zeros(0, np.int64) if days is None else days
        _fit(self._fits, readonly(pool), readonly(expected), readonly(scored), readonly(days), rates)
        return rates

    def latest(self) -> np.ndarray:
        """Each pool's rate for a match to come."""
        nothing = np.full(len(self._fits), np.nan)
        return self.before_each(np.arange(len(nothing), dtype=np.int32), nothing, nothing)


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
            fit.draws += scored[match] == 0.5
            fit.exposure += 4 * expected[match] * (1 - expected[match])


def chances(expected: np.ndarray, rate: np.ndarray) -> dict[str, np.ndarray]:
    half_draw = 2 * rate * expected * (1 - expected)
    return {"p_a": expected - half_draw, "p_draw": 2 * half_draw, "p_b": 1 - expected - half_draw}
