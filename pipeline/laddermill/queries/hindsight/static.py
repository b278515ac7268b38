"""One strength for each player, with intervals and groups."""

import datetime as dt

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_heads, run_starts
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import quoted
from laddermill.model.matches import Matches
from laddermill.model.settings import (
    Hindsight,
)
from laddermill.queries.evidence import check_memory
from laddermill.queries.hindsight.records import Question, Records
from laddermill.replay.view import LadderView

_DEVIATIONS_AT_95 = 1.959964
_BYTES_PER_PAIR = 150


def static_table(
    view: LadderView, matches: Matches, settings: Hindsight, asked: Question, day: dt.date
) -> pa.Table:
    from laddermill.rating.hindsight import static  # SciPy takes a while to import.

    records, anchors = Records(view, asked), np.full(len(view.index), np.nan)
    records.add(matches)
    for name, rating in asked.anchors.items():
        found = view.labels.find(str(name), asked.pool) & (records.games > 0)
        if not found.any() or not abs(rating) <= 1e5:
            cause = (
                "has no rated match in those days" if not found.any() else "needs a rating within ±100,000"
            )
            raise UsageError(f"The anchor {quoted(name)} {cause}.")
        anchors[found] = rating
    sides = matches.side[matches.offsets[1:] - 1] + 1.0
    check_memory(_BYTES_PER_PAIR * float(sides @ (sides - 1)) / 2)
    fit = static.fit(static.pairs_of(matches, len(anchors)), settings.initial, settings.advantage, anchors)
    sizes = np.bincount(fit.group)
    if not fit.is_converged:
        raise DataError(
            "The static fit has not converged, so it gives no ratings. Extreme anchors, weights or "
            "hindsight.advantage can cause this. Make them milder, or leave out --static."
        )

    # Within each pool, groups are numbered from the largest, by players and then by games.
    players = records.ranked(day)
    groups, first, which = np.unique(fit.group[players], return_index=True, return_inverse=True)
    pool = view.index.pool[players[first]]
    order = np.lexsort((-np.bincount(fit.group, records.games)[groups], -sizes[groups], pool))
    number = np.empty(len(groups), np.int32)
    number[order] = 1 + np.arange(len(order)) - run_heads(run_starts(pool[order]))
    rating, deviation = fit.rating[players], fit.deviation[players]
    low, high = rating - _DEVIATIONS_AT_95 * deviation, rating + _DEVIATIONS_AT_95 * deviation
    intervals = {
        "rating_low": low,
        "rating_high": high,
        "rank_best": 1 + _count_above(which, low, high),
        "rank_worst": np.bincount(which)[which].astype(np.int32) - _count_above(which, -high, -low),
    }
    return records.table(day, players, rating, deviation, **intervals, group=number[which])


def _count_above(group: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each interval, how many of its group lie wholly above it."""
    # Complex numbers sort by their real part first.
    lows = np.sort(group + 1j * low)
    return np.asarray(
        np.cumsum(np.bincount(group))[group] - np.searchsorted(lows, group + 1j * high, side="right"),
        np.int32,
    )
