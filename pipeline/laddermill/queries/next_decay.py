"""When decay will next lower each rating if its player stays away, and to what."""

import datetime as dt

import numpy as np

from laddermill.base import limits
from laddermill.model.calendar import DAY, NEVER
from laddermill.rating.idle import after_idle
from laddermill.rating.pace import ByPeriod
from laddermill.replay.rulebook import Era, Rulebook
from laddermill.replay.view import LadderView


def next_decay(view: LadderView, states: np.ndarray, now: int) -> tuple[np.ndarray, np.ndarray]:
    """Each player's time, or NEVER, and their rating then. Changes that are dated ahead count."""
    times, ratings = np.full(len(states), NEVER), np.full(len(states), np.nan)
    last = view.calendar.end_of(dt.date(limits.LAST_YEAR, 1, 1))

    def note_falls(book: Rulebook, players: np.ndarray, when: np.ndarray) -> None:
        """A fall has to show: a season that starts afresh leaves decay nothing to take."""
        if len(players):
            before, after = (_seen(book, states, players, moments) for moments in (when - 1, when))
            falls = (after[0] < before[0]) & (after[1] < before[1])
            times[players[falls]], ratings[players[falls]] = when[falls], after[1, falls]

    for book, own in view.pool_rules.groups():
        played = np.arange(len(states))[own][states["idle_since"][own] != NEVER]
        for era, end in book.eras_between(now, last):
            if era.settings.decay.enabled:
                players = played[
                    (states["rating"][played] > era.rules.traits.centre) & (times[played] == NEVER)
                ]
                if era.start > now:
                    note_falls(book, players, np.full(len(players), era.start))
                    players = players[times[players] == NEVER]
                steps = _next_steps(book, era, states, players, max(now, era.start), end)
                note_falls(book, players[steps <= end], steps[steps <= end])
    return times, ratings


def _seen(book: Rulebook, states: np.ndarray, players: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The times lie in one era."""
    first, last = int(times.min()), int(times.max())
    return after_idle(book.at(first).rules, states, players, times, book.spans(first, last))


def _next_steps(
    book: Rulebook, era: Era, states: np.ndarray, players: np.ndarray, now: int, end: int
) -> np.ndarray:
    """When each player's next whole idle period is over. Beyond `end` it is only known to be later."""
    period = era.settings.decay.period_days
    by_period = isinstance(era.rules.pace, ByPeriod)
    since = states["period_end" if by_period else "idle_since"][players]
    if by_period:
        idle_days = np.maximum((book.spans(now, now)["start"][-1] - since + DAY // 2) // DAY, 0)
    else:
        idle_days = (now - since) / DAY
    periods = np.floor(idle_days / period) + 1
    steps = decay_due(era, since, periods, most_days=(end - since) / DAY + 1)
    if not by_period:
        return steps
    spans = book.spans(now, int(min(steps.max(initial=now), end)))
    starts = np.append(spans["start"], [spans["end"][-1], end + 1])
    return np.asarray(starts[np.searchsorted(starts[:-1], steps)])


def decay_due(
    era: Era, since: np.ndarray, periods: np.ndarray, most_days: np.ndarray | float = np.inf
) -> np.ndarray:
    """When so many idle periods are over. Under rating periods, it shows as the next of those begins."""
    period = era.settings.decay.period_days
    days = np.minimum(periods * period, most_days)
    if isinstance(era.rules.pace, ByPeriod):
        return np.asarray(since + np.ceil(days).astype(np.int64) * DAY - DAY // 2)
    times = since + np.round(days * DAY).astype(np.int64)
    return np.asarray(times + (np.floor((times - since) / DAY / period) < periods))
