"""What was known before each match, and what was expected of it, as columns for the user's own rows."""

import numpy as np

from laddermill.model.matches import UNPLAYED, Matches
from laddermill.rating.draws import DrawRates
from laddermill.rating.forecast import expectations
from laddermill.rating.state import RATED
from laddermill.rating.system import Formulas
from laddermill.runtime.arrays import run_starts

Figures = dict[str, np.ndarray]


def seat_figures(
    system: Formulas, matches: Matches, events: np.ndarray, pool_of_player: np.ndarray, draws: DrawRates
) -> Figures:
    """For each seat. The matches that were rated then teach `draws`."""
    scored, expected = expectations(system, matches, events)
    firsts, lasts, sizes = matches.offsets[:-1], matches.offsets[1:] - 1, matches.sizes
    teaches = (matches.side[lasts] == 1) & matches.any_seat(events["kind"] == RATED)
    if matches.are_duels:
        side_a = expected[::2]
    else:
        is_side_a = matches.side == 0
        side_a = np.add.reduceat(expected * is_side_a, firsts) / np.add.reduceat(1 * is_side_a, firsts)
    pool = pool_of_player[matches.player[firsts]]
    rates = draws.before_each(pool, side_a, np.where(teaches, scored[firsts], np.nan))
    after = events["rating_after"].copy()
    if (unplayed := matches.flags & UNPLAYED > 0).any():
        after[np.repeat(unplayed, sizes)] = np.nan
    return {
        "rating_before": events["rating_before"],
        "deviation_before": events["deviation_before"],
        "expected": expected,
        "draw_rate": np.repeat(rates, sizes),
        "rating_after": after,
    }


def side_figures(matches: Matches, seats: Figures) -> Figures:
    """For each match of two sides. A team stands for the mean of its players."""
    sides = seats
    if not matches.are_duels:
        starts = np.flatnonzero(run_starts(matches.side))
        sizes = np.diff(starts, append=len(matches.side))
        sides = {name: np.add.reduceat(values, starts) / sizes for name, values in seats.items()}
    figures: Figures = {}
    for name, values in sides.items():
        what, _, when = name.partition("_")
        if when in ("before", "after"):
            figures |= {f"{what}_a_{when}": values[::2], f"{what}_b_{when}": values[1::2]}
        else:
            figures[name] = values[::2]
    return figures
