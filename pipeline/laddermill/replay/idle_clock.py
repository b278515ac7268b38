"""Where the idle clock of a set rating starts, and the stored values behind those of a table of standings."""

import numpy as np

from laddermill.model.calendar import NEVER
from laddermill.rating.idle import after_idle
from laddermill.rating.loop import newcomers
from laddermill.rating.pace import ByPeriod
from laddermill.replay.rulebook import Rulebook

# A lead this large shows even a tiny factor of decay to full precision.
_FAR = 1e12
_LEAST_DEVIATION = 1e-6


def with_clocks(rows: np.ndarray, is_standing: np.ndarray, book: Rulebook) -> np.ndarray:
    """For SET_RATINGs of one rulebook, which it changes. A standing is a row with `as_of`."""
    has_never_played = is_standing & (rows["games"] == 0)
    since = np.where(has_never_played, NEVER, rows["time"])
    # A dated row with no rating stores the idle effects up to its time, and they must not count again.
    is_settled = (rows["time"] != NEVER) & np.isnan(rows["rating"])
    rows["idle_since"] = np.where((rows["last_played"] == NEVER) | is_settled, since, rows["last_played"])
    rows["period_end"], ticks = NEVER, np.flatnonzero(rows["idle_since"] != NEVER)
    if len(ticks) and isinstance(book.eras[0].rules.pace, ByPeriod):
        times = rows["idle_since"][ticks]
        periods = book.spans(int(times.min()), int(times.max()))
        own = periods[np.searchsorted(periods["start"], times, side="right") - 1]
        for name, field in (("idle_since", "start"), ("period_end", "end"), ("period_number", "number")):
            rows[name][ticks] = own[field]
    for time in np.unique(rows["time"][is_standing]).tolist():
        which = is_standing & (rows["time"] == time)
        rows[which] = _without_idle_effects(rows[which], book, time)
    return rows


def _without_idle_effects(rows: np.ndarray, book: Rulebook, time: int) -> np.ndarray:
    """The values as of the last game, from which the idle effects give the table's at `time`.

    Decay and carry are linear, and a deviation's square grows by a sum, so trying values shows each.
    """
    rules, shown = book.at(time).rules, rows["rating"].copy()
    centre, states = rules.traits.centre, np.repeat(newcomers([rules]), len(rows))
    for name in {"idle_since", "period_end", "period_number"}.intersection(states.dtype.names or ()):
        states[name] = rows[name]
    states["volatility"] = np.where(np.isnan(rows["volatility"]), states["volatility"], rows["volatility"])
    states["deviation"] = 0

    def seen_from(rating: float) -> np.ndarray:
        states["rating"] = rating
        return after_idle(rules, states, np.arange(len(rows)), np.array([time]), book.spans(time, time))

    above, (_, at_centre, growth), below = map(seen_from, (centre + _FAR, centre, centre - _FAR))
    decay, carry = (above[0] - centre) / _FAR, (at_centre - below[1]) / _FAR
    lead = np.divide(shown - at_centre, carry, out=shown - centre, where=carry > 0)
    lead = np.divide(lead, decay, out=lead, where=(lead > 0) & (decay > 0))
    # Whoever is not idle keeps the table's figure to the last bit.
    is_moved = (decay != 1) | (carry != 1)
    rows["rating"] = np.where(is_moved, centre + lead, shown)
    rows["peak"] = np.where(np.isnan(rows["peak"]), shown, rows["peak"])
    smaller = np.sqrt(np.maximum(rows["deviation"] ** 2 - growth**2, _LEAST_DEVIATION**2))
    rows["deviation"] = np.where(rows["deviation"] < rules.traits.deviation, smaller, rows["deviation"])
    return rows
