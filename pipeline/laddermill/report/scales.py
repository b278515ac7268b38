"""Each pool's rules as the page needs them: decimals, tiers, odds, and how ratings move between matches."""

import datetime as dt
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import ranges, run_starts, to_numpy
from laddermill.base.text import decimals_for, plain
from laddermill.model.calendar import DAY, NEVER, SECOND
from laddermill.queries.leaderboard import decay_times
from laddermill.queries.places import pools_of_fields
from laddermill.queries.predict import duels_of
from laddermill.queries.standings import merit_of, with_tiers
from laddermill.rating.forecast import expectations
from laddermill.rating.pace import ByPeriod, after_idle
from laddermill.rating.rules import Rules
from laddermill.rating.state import EVENT, VOID
from laddermill.rating.terms import Terms, levels_of
from laddermill.replay.schedule import Era, Rulebook, as_key
from laddermill.replay.view import LadderView

# Standings have so many more decimals than are shown, so that their differences round as those of `diff` do.
FINE = 5
_ODDS_LEADS, _ODDS_DEVIATIONS = 81, 33


def _decimals(era: Era) -> int:
    return decimals_for(era.rules.traits.centre)


def _has_form(book: Rulebook) -> bool:
    paces = (era.rules.pace for era in book.eras)
    return any(isinstance(pace, Terms) and (pace.form_deviation or pace.rust) for pace in paces)


def _has_steps(book: Rulebook) -> bool:
    """Whether a player's last row in a pool tells all that happens to their rating until the next.

    It does not in a linked pool, which other pools move too, nor with a form, which fades all the time.
    """
    return book.role != "linked" and not _has_form(book)


class Scales:
    """Turns figures into whole numbers for the page, each on the scale of its player's pool."""

    def __init__(self, view: LadderView) -> None:
        self._view, self._now = view, view.calendar.end_of(view.as_of)
        books, decimals = view.pool_rules.books, view.pool_rules.values(self._now, _decimals)
        self._unit = np.broadcast_to(10**decimals, len(view.index))
        tiers = (name for book in books for era in book.eras for name in era.settings.leaderboard.tiers)
        self._tiers = pa.array(list(dict.fromkeys(tiers)), pa.string())
        self.tiers = list(map(plain, self._tiers.to_pylist()))
        # Rulebooks that differ only in such things as who is hidden have the same odds.
        numbers: dict[Hashable, int] = {}
        self._odds = [
            numbers.setdefault(as_key((book.system, book.at(self._now).settings.rating)), len(numbers))
            for book in books
        ]
        self._odds_of_book = dict(zip(books, self._odds, strict=True))
        self._of_fields = pools_of_fields(view)

    def points(self, players: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Values in units of the last decimal shown, rounded half up as the commands do. NaN is 0."""
        scaled = np.nan_to_num(values) * self._unit[players]
        return np.asarray(np.trunc(scaled + np.copysign(0.5, scaled)), np.int64)

    def fine(self, players: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.asarray(values * (self._unit[players] * 10**FINE), np.int64)

    def minutes(self, times: np.ndarray) -> np.ndarray:
        """The minutes on the zone's clocks. Times are looked up singly only on a day when clocks change."""
        days, which = np.unique(times // DAY, return_inverse=True)
        local_times = self._view.calendar.local_times
        early, late = (local_times(ends) - ends for ends in (days * DAY, days * DAY + DAY - 1))
        local, is_unsure = times + early[which], (early != late)[which]
        local[is_unsure] = local_times(times[is_unsure])
        return np.asarray(local // (60 * SECOND))

    def merit(self, day: dt.date, players: np.ndarray, table: pa.Table) -> np.ndarray:
        """What that day's ranks go by, as a fine figure, or 0 where that is the rating."""
        rating, deviation = (to_numpy(table[name]) for name in ("rating", "deviation"))
        merit = merit_of(self._view, self._view.calendar.end_of(day), rating, deviation, players)
        return self.fine(players, np.where(merit == rating, 0, merit))

    def figures(
        self, day: dt.date, states: np.ndarray, players: np.ndarray, table: pa.Table
    ) -> dict[str, np.ndarray]:
        """The deviation, provisional mark and tier in a day's standings. A tier of 0 is none."""
        view, time = self._view, self._view.calendar.end_of(day)
        in_points = view.pool_rules.values(time, lambda era: era.rules.traits.points_per_deviation, players)
        enough = view.pool_rules.values(time, lambda era: era.provisional_games, players)
        table, tier = with_tiers(view, day, players, table), np.zeros(len(players), int)
        if "tier" in table.column_names:
            tier = 1 + to_numpy(pc.index_in(table["tier"], self._tiers).fill_null(-1))
        return {
            "deviation": self.points(players, to_numpy(table["deviation"]) * in_points),
            "provisional": 1 * (states["games"][players] < enough),
            "tier": tier,
        }

    def of_pool(self, pool: int) -> dict[str, Any]:
        book = self._view.pool_rules.of_pool[pool]
        enough = {era.provisional_games for era in book.eras if era.start <= self._now}
        boards = (era.settings.leaderboard for era in book.eras if era.start <= self._now)
        cautions = {board.caution for board in boards if board.rank_by == "conservative"}
        return {
            "system": book.system,
            "includes": self._view.pool_rules.pools[pool] in self._view.schedule.includes,
            "by_place": self._view.pool_rules.pools[pool] in self._of_fields,
            "has_form": _has_form(book),
            "has_steps": _has_steps(book),
            "decimals": _decimals(book.at(self._now)),
            # The page names these numbers only if they are true of every day.
            "provisional_games": enough.pop() if len(enough) == 1 else None,
            "caution": cautions.pop() if len(cautions) == 1 else None,
            "odds": self._odds_of_book[book],
        }

    def drift_taken(self, states: np.ndarray, players: np.ndarray) -> np.ndarray:
        """What a steady scale has taken off each rating so far. A prediction goes by the sum."""
        is_steady = self._view.pool_rules.values(
            self._now, lambda era: isinstance(era.rules.pace, Terms) and era.rules.pace.steady, players
        )
        return levels_of(states)["drift_taken"][players] * is_steady if is_steady.any() else np.zeros(1)

    def coming_decay(self, states: np.ndarray, players: np.ndarray, times: np.ndarray) -> np.ndarray:
        """What decay alone takes off each rating at the time of its next step, which may be NEVER."""
        taken = np.zeros(len(players))
        for book, own in self._view.pool_rules.groups(players):
            every = np.arange(len(players))[own]
            for era, end in book.eras_between(self._now, int(times.max(initial=self._now))):
                rows = every[(times[every] >= max(era.start, self._now)) & (times[every] <= end)]
                if len(rows):
                    spans = book.spans(int(times[rows].min()) - 1, int(times[rows].max()))
                    before, after = (
                        after_idle(era.rules, states, players[rows], when, spans)[:2]
                        for when in (times[rows] - 1, times[rows])
                    )
                    # The whole fall is too much if a season begins just then, and the fall before
                    # any carry is too much if one began earlier.
                    taken[rows] = np.subtract(before, after).min(axis=0)
        return taken

    def odds(self, players: np.ndarray, table: pa.Table) -> Iterator[tuple[str, Any]]:
        """A part for each grid that these players need, given their standings of today."""
        rules = self._view.pool_rules
        grid = np.take(self._odds, rules.book_of_player[players])
        ratings, deviations = (np.nan_to_num(to_numpy(table[name])) for name in ("rating", "deviation"))
        for number in np.unique(grid).tolist():
            era, rows = rules.books[self._odds.index(number)].at(self._now), grid == number
            yield f"odds-{number}", _grid(era.rules, ratings[rows], deviations[rows])


def _grid(rules: Rules, ratings: np.ndarray, deviations: np.ndarray) -> dict[str, Any]:
    """The log odds of a duel on neutral ground, on a grid of leads and of two players' joint deviations.

    Any two may be compared, so the page reads between these points, and needs no system's formula.
    """
    leads = (np.ptp(ratings) + 1) * np.linspace(0, 1, _ODDS_LEADS) ** 2
    joint = np.linspace(0, 1.5 * deviations.max(initial=1), _ODDS_DEVIATIONS if deviations.any() else 2)
    events = np.zeros((len(joint), len(leads), 2), EVENT)
    events["rating_before"] = rules.traits.centre + np.outer(leads, [0.5, -0.5])
    events["deviation_before"] = joint[:, None, None] / np.sqrt(2)
    duels = duels_of(np.zeros((events.size // 2, 2), np.int32), at_home=False)
    expected = expectations(rules.system, duels, events.ravel())[1][::2].clip(max=1 - 1e-9)
    log_odds = np.log(expected / (1 - expected)).reshape(len(joint), -1).round(4)
    return {"leads": leads.tolist(), "deviations": joint.tolist(), "log_odds": log_odds.tolist()}


# The causes of a step. If several fall at one time, the page names the first.
_SEASON, _RULES, _DECAY = range(3)
# A longer absence gets an even choice of its decay steps.
_MOST_DECAY_STEPS = 200
_ROWS_AT_ONCE = 1 << 15


class Steps(NamedTuple):
    """Changes of rating between matches, in order. Each comes after its `row`, and by that player's next."""

    row: np.ndarray
    minute: np.ndarray
    rating: np.ndarray
    cause: np.ndarray


def steps_after(view: LadderView, scales: Scales, table: pa.Table) -> Steps:
    """The steps for rows of `Seats` that are sorted by player, less those too small to show."""
    player, time, clock, exact, kind, shown = (
        to_numpy(table[name]) for name in ("player", "time", "clock", "exact", "kind", "rating")
    )
    now, is_first = view.calendar.end_of(view.as_of), run_starts(player)
    until = np.where(np.roll(is_first, -1), now, np.roll(time, -1))
    # A void match stores nothing, so the absence goes on from the row before it.
    stored = np.maximum.accumulate(np.where(is_first | (kind != VOID), np.arange(len(time)), 0))
    waiting = np.flatnonzero((kind[stored] != VOID) & (clock[stored] != NEVER) & (time < until))
    state_type, _ = view.pool_rules.state_types
    found = [np.zeros((4, 0), np.int64)]
    for book, own in view.pool_rules.groups(player[waiting]):
        moves = any(era.rules.decay.enabled or era.settings.seasons.carry != 1 for era in book.eras)
        if not (moves and _has_steps(book)):
            continue
        every = waiting[own]
        for era, end in book.eras_between(NEVER, now):
            within = every[(time[every] < end) & (until[every] >= era.start)]
            for start in range(0, len(within), _ROWS_AT_ONCE):
                rows = within[start : start + _ROWS_AT_ONCE]
                states = np.zeros(len(rows), state_type)
                states["rating"], states["idle_since"] = exact[stored[rows]], clock[stored[rows]]
                after, last = np.maximum(time[rows] + 1, era.start) - 1, np.minimum(until[rows], end)
                which, times, ratings, causes = _in_era(book, era, states, after, last)
                ratings = scales.points(player[rows[which]], ratings)
                found.append(np.stack([rows[which], times, ratings, causes]))
    steps = np.concatenate(found, axis=1)
    steps = steps[:, np.lexsort((steps[3], steps[1], steps[0]))]
    before = np.where(run_starts(steps[0]), shown[steps[0]], np.roll(steps[2], 1))
    rows, times, ratings, causes = steps[:, steps[2] != before]
    return Steps(rows, scales.minutes(times), ratings, causes)


def _in_era(
    book: Rulebook, era: Era, states: np.ndarray, after: np.ndarray, last: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each time in these spans at which a rating may move: the row, the time, the rating and the cause."""
    since, decay = states["idle_since"], era.rules.decay
    earliest, latest = int(min(after.min(), since.min())), int(max(last.max(), since.max()))
    spans = book.spans(earliest, latest)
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
        times = decay_times(book, era, since[which], periods, earliest, latest)
        is_due = (times > after[which]) & (times <= last[which])
        found.append((which[is_due], times[is_due], _DECAY))
    whose, when, why = zip(*found, strict=True)
    which, times, causes = np.concatenate(whose), np.concatenate(when), np.repeat(why, list(map(len, whose)))
    return which, times, after_idle(era.rules, states, which, times, spans)[1], causes
