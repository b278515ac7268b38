"""What was known before each match, and what was expected of it, as columns for the user's own rows."""

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.model.matches import UNPLAYED, Matches
from laddermill.rating.disconnects import as_rated
from laddermill.rating.draws import DrawRates
from laddermill.rating.forecast import expectations
from laddermill.rating.system import Formulas

Figures = dict[str, np.ndarray]


def seat_figures(
    system: Formulas, matches: Matches, events: np.ndarray, pool_of_player: np.ndarray, draws: DrawRates
) -> Figures:
    """For each seat. The matches that were rated then teach `draws`.

    Nobody knew beforehand who would leave, so `expected` is against all the sides that started.
    """
    scored, expected = expectations(system, matches, events)
    rated, rated_events = as_rated(matches, events)
    lesson = (scored, expected) if rated is matches else expectations(system, rated, rated_events)
    firsts, sizes = rated.offsets[:-1], matches.sizes
    teaches = (rated.side[rated.offsets[1:] - 1] == 1) & rated_events["counts"][firsts]
    if rated.are_duels:
        side_a = lesson[1][::2]
    else:
        is_side_a = rated.side == 0
        side_a = np.add.reduceat(lesson[1] * is_side_a, firsts) / np.add.reduceat(1 * is_side_a, firsts)
    pool = pool_of_player[rated.player[firsts]]
    rates = draws.before_each(pool, side_a, np.where(teaches, lesson[0][firsts], np.nan))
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


def expected_of_sides(matches: Matches, expected: np.ndarray) -> np.ndarray:
    """For each seat, the mean of its side, in which each player counts with their share of the match.

    NaN among more than two sides, where `expected` is the share of them that one beats, and no chance to win.
    """
    is_first = run_starts(np.repeat(np.arange(len(matches)), matches.sizes), matches.side)
    side = np.cumsum(is_first) - 1
    share = np.ones(len(expected)) if matches.share is None else matches.share
    means = np.bincount(side, share * expected) / np.bincount(side, share)
    are_many = matches.side[matches.offsets[1:] - 1] > 1
    return np.where(np.repeat(are_many, matches.sizes), np.nan, means[side])
