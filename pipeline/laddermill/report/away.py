"""How ratings move between matches, by decay and carry. The figures are those of the standings."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import ranges, run_starts, to_numpy
from laddermill.model.calendar import DAY, NEVER, SECOND
from laddermill.queries.leaderboard import decay_due
from laddermill.rating.idle import after_idle
from laddermill.rating.pace import ByPeriod
from laddermill.rating.state import VOID
from laddermill.replay.schedule import Era, Rulebook
from laddermill.replay.view import LadderView
from laddermill.report.scales import Scales

# Of steps at one time, the first of these is named.
_SEASON, _RULES, _DECAY = range(3)
# A longer absence gets an even choice of its decay steps.
_MOST_DECAY_STEPS = 200
_ROWS_AT_ONCE = 1 << 15


class Steps(NamedTuple):
    """In order. Each follows one of the rows, and comes no later than that player's next."""

    row: np.ndarray
    minute: np.ndarray
    rating: np.ndarray
    cause: np.ndarray


def steps_after(view: LadderView, scales: Scales, table: pa.Table) -> Steps:
    """For rows of `Seats`, player by player. A step that does not show in the rounded rating is left out."""
    player, time, clock, exact, kind, shown = (
        to_numpy(table[name]) for name in ("player", "time", "clock", "exact", "kind", "rating")
    )
    now, is_first = view.calendar.end_of(view.as_of), run_starts(player)
    until = np.where(np.roll(is_first, -1), now, np.roll(time, -1))
    # A void match stores nothing, so the absence goes on from the row before it.
    stored = np.maximum.accumulate(np.where(is_first | (kind != VOID), np.arange(len(time)), 0))
    waiting = np.flatnonzero((kind[stored] != VOID) & (clock[stored] != NEVER) & (time < until))
    blank = view.replay_input.first_states().dtype
    found = [np.zeros((4, 0), np.int64)]
    for book, own in view.pool_rules.groups(player[waiting]):
        if not any(era.rules.decay.enabled or era.settings.seasons.carry != 1 for era in book.eras):
            continue
        every = waiting[own]
        for era, end in book.eras_between(NEVER, now):
            within = every[(time[every] < end) & (until[every] >= era.start)]
            for start in range(0, len(within), _ROWS_AT_ONCE):
                rows = within[start : start + _ROWS_AT_ONCE]
                states = np.zeros(len(rows), blank)
                states["rating"], states["idle_since"] = exact[stored[rows]], clock[stored[rows]]
                after, last = np.maximum(time[rows] + 1, era.start) - 1, np.minimum(until[rows], end)
                which, times, ratings, causes = _in_era(book, era, states, after, last)
                ratings = scales.points(player[rows[which]], ratings)
                found.append(np.stack([rows[which], times, ratings, causes]))
    steps = np.concatenate(found, axis=1)
    steps = steps[:, np.lexsort((steps[3], steps[1], steps[0]))]
    before = np.where(run_starts(steps[0]), shown[steps[0]], np.roll(steps[2], 1))
    rows, times, ratings, causes = steps[:, steps[2] != before]
    return Steps(rows, view.calendar.local_times(times) // (60 * SECOND), ratings, causes)


def _in_era(
    book: Rulebook, era: Era, states: np.ndarray, after: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each time in these spans at which a rating may move: whose it is, when, to what, and why."""
    since, decay = states["idle_since"], era.rules.decay
    spans = book.spans(int(min(after.min(), since.min())), int(max(last.max(), since.max())))
    by_period, seasons = isinstance(era.rules.pace, ByPeriod), spans["start"]
    if by_period:
        period = spans[np.searchsorted(spans["start"], since, side="right") - 1]
        states["idle_since"], states["period_end"] = period["start"], period["end"]
        since, seasons = period["end"], spans["start"][run_starts(spans["season_start"])]

    first, stop = (np.searchsorted(seasons, each, side="right") for each in (after, last))
    begun = np.flatnonzero(after < era.start)
    found = [
        (np.repeat(np.arange(len(states)), stop - first), seasons[ranges(first, stop - first)], _SEASON),
        (begun, np.full(len(begun), era.start), _RULES),
    ]
    if decay.enabled:
        # Under rating periods a step shows as the next period begins, so it may be due well before.
        length, slack = decay.period_days * DAY, 2 * DAY * by_period
        opened = spans["start"][np.searchsorted(spans["start"], after, side="right") - 1]
        first = np.maximum(((opened if by_period else after) - slack - since) // length, 1)
        count = np.maximum((last + slack - since) // length - first + 1, 0)
        count *= states["rating"] > era.rules.traits.centre
        kept = np.minimum(count, _MOST_DECAY_STEPS).astype(np.int64)
        which = np.repeat(np.arange(len(states)), kept)
        periods = first[which] + np.ceil((ranges(0 * kept, kept) + 1) * count[which] / kept[which]) - 1
        times = decay_due(era, since[which], periods)
        if by_period:
            times = np.append(spans["start"], spans["end"][-1])[np.searchsorted(spans["start"], times)]
        is_due = (times > after[which]) & (times <= last[which])
        found.append((which[is_due], times[is_due], _DECAY))
    whose, when, why = zip(*found, strict=True)
    which, times, causes = np.concatenate(whose), np.concatenate(when), np.repeat(why, list(map(len, whose)))
    return which, times, after_idle(era.rules, states, which, times, spans)[1], causes
