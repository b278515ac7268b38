"""For each pool and period: who plays, where the points go, and how well the ratings predict."""

import datetime as dt
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import offsets_of, run_starts
from laddermill.base.errors import DataError, UsageError
from laddermill.base.workers import read_ahead
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import HOME, Matches
from laddermill.model.settings import Period
from laddermill.queries.causes import PARTS, Causes
from laddermill.queries.scoring import tally_by_pools
from laddermill.queries.standings import nullable
from laddermill.rating.forecast import BANDS, TALLY, expectations
from laddermill.replay.rulebook import Rulebook
from laddermill.replay.states_at import copy_of
from laddermill.replay.view import LadderView

LOPSIDED = 0.9
_PERCENTILES = (10, 50, 90, 99)
_SHARES = ("unrated_share", "disconnect_share", "lopsided_share")
HEALTH = pa.schema(
    {
        "pool": pa.string(),
        "as_of": pa.date32(),
        **dict.fromkeys(("matches", "active", "newcomers"), pa.int64()),
        **dict.fromkeys(
            ("returning", "mean_rating", "spread", *(f"p{n}" for n in _PERCENTILES)), pa.float64()
        ),
        **dict.fromkeys((*PARTS, *_SHARES, "side_a_surprise", "log_loss"), pa.float64()),
    }
)
# Sums over a pool's rated matches of two sides in which side A was at home, since its advantage last changed.
_HOME_SUMS = ("matches", "scored", "expected", "squared_surprise")
AT_HOME = np.dtype([*((name, "f8") for name in _HOME_SUMS), ("since", "i8")])


@dataclass(frozen=True)
class Health:
    table: pa.Table
    # For each pool, over all the periods.
    at_home: dict[str, np.void]


def span_of(view: LadderView, since: Day | None, until: Day | None) -> tuple[dt.date, dt.date]:
    """The days asked about, as far as the ladder has them."""
    start, last = view.first_day or view.as_of, min(view.day(until), view.as_of)
    first = start if since is None else max(view.first_of(since), start)
    if first > last:
        raise DataError(f"The ladder has no days from {first} to {last}. It has {start} to {view.as_of}.")
    return first, last


def health(view: LadderView, every: Period, pool: str | None, since: Day | None, until: Day | None) -> Health:
    """The periods are whole, from the one that `since` lies in. The last ends with `until`, over or not."""
    seasons = view.settings.seasons
    if every == "none":
        raise UsageError("health needs a period, such as month.")
    if every == "season" and not (seasons.yearly or seasons.starts):
        raise UsageError("This ladder has no seasons. Set seasons.yearly or seasons.starts.")
    first, last = span_of(view, since, until)
    ends = sorted({*view.calendar.period_ends(every, view.first_day or first, last), last})
    earlier = [day for day in ends if day < first]
    # The period before the first is replayed too, for who was active in it.
    after = view.calendar.end_of(earlier[-2]) if len(earlier) > 1 else NEVER
    cursor = view.cursor(after, view.calendar.end_of(last), pool=pool)

    def played(days: list[dt.date]) -> Iterator[tuple[dt.date | Matches, np.ndarray]]:
        """Matches with their events, and after each period its day with the states."""
        for day in days:
            yield from cursor.events_to(view.calendar.end_of(day))
            yield day, copy_of(cursor.states)

    tracker, tables = _Tracker(view, cursor.states, view.calendar.end_of(last)), []
    for item, records in read_ahead(played(ends[max(len(earlier) - 1, 0) :])):
        if isinstance(item, Matches):
            tracker.add(item, records)
        elif (table := tracker.close(item, records, view.index.in_pool(pool))) and item >= first:
            tables.append(table)
        elif item < first:
            tracker.at_home[list(_HOME_SUMS)] = 0
    table = pa.concat_tables([HEALTH.empty_table(), *tables]).sort_by(
        [("pool", "ascending"), ("as_of", "ascending")]
    )
    return Health(table, dict(zip(view.pool_rules.pools, tracker.at_home, strict=True)))


class _Tracker:
    def __init__(self, view: LadderView, states: np.ndarray, end: int) -> None:
        self._view, self._pool, self._count = view, view.index.pool, len(view.index.pools)
        self._causes = Causes(view, by_pool=True)
        self._points = dict.fromkeys(PARTS, np.zeros(self._count))
        self._was_listed, self._was_active = states["listed"].copy(), np.zeros(len(states), bool)
        self._active, self._sums = np.zeros(len(states), bool), dict[str, np.ndarray]()
        self.at_home = np.zeros(self._count, AT_HOME)
        self.at_home["since"] = [_last_change_of_advantage(book, end) for book in view.pool_rules.of_pool]

    def _per_pool(self, pools: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.array([values.sum()]) if self._count == 1 else np.bincount(pools, values, self._count)

    def add(self, matches: Matches, events: np.ndarray) -> None:
        self._causes.add(matches, events)
        if (is_match := matches.arrival >= 0).sum() < len(matches):
            matches, events = matches.filter(is_match), events[np.repeat(is_match, matches.sizes)]
        if not matches:
            return
        self._active[matches.player] = True
        outcomes = tally_by_pools(self._view.pool_rules, matches, events, np.zeros(BANDS, TALLY))
        loss, expected, scored = (outcomes[name].copy() for name in ("log_loss", "expected", "scored"))
        is_rated, has_two = ~np.isnan(loss), ~np.isnan(scored)
        expected[~has_two], scored[~has_two], loss[~is_rated] = 0.5, 0.5, 0
        has_leaver = matches.any_seat(matches.left > 0)
        is_lopsided = (expected > LOPSIDED) | (1 - expected > LOPSIDED)
        if len(others := np.flatnonzero(~has_two | has_leaver)):
            is_lopsided[others] = self._are_lopsided(matches.take(others), events[matches.seats_of(others)])
        figures = {
            "matches": np.ones(len(matches)),
            "rated": is_rated,
            "unrated_share": ~is_rated,
            "disconnect_share": has_leaver,
            "lopsided_share": is_lopsided,
            "of_two": has_two,
            "surprise": scored - expected,
            "loss": loss,
        }
        pools = self._pool.take(matches.player.take(matches.offsets[:-1]))
        for name, values in figures.items():
            self._sums[name] = self._sums.get(name, 0) + self._per_pool(pools, values)
        at_home = has_two & (matches.flags & HOME > 0) & (matches.time >= self.at_home["since"].take(pools))
        for name, values in zip(_HOME_SUMS, (1, scored, expected, figures["surprise"] ** 2), strict=True):
            self.at_home[name] += self._per_pool(pools, values * at_home)

    def _are_lopsided(self, matches: Matches, events: np.ndarray) -> np.ndarray:
        """Whether a side's players were expected above that on average, against all who started."""
        expected = np.empty(len(events))
        for part in self._view.pool_rules.parts(matches):
            expected[part.seats] = expectations(part.rules.system, part.matches, events[part.seats])[1]
        match = np.repeat(np.arange(len(matches)), matches.sizes)
        sides = np.flatnonzero(run_starts(match, matches.side))
        means = np.add.reduceat(expected, sides) / np.diff(sides, append=len(match))
        return np.bincount(match[sides], means > LOPSIDED, len(matches)) > 0

    def close(self, day: dt.date, states: np.ndarray, wanted: np.ndarray) -> pa.Table:
        """A row for each wanted pool that has a player by now."""
        listed, active, nothing = states["listed"].copy(), self._active, np.zeros(self._count)
        points = self._causes.totals(states, day)

        def count(players: np.ndarray) -> np.ndarray:
            return self._per_pool(self._pool, players).astype(np.int64)

        def mean(name: str, over: str) -> np.ndarray:
            return _ratio(self._sums.get(name, nothing), self._sums.get(over, nothing))

        columns = {
            "matches": self._sums.get("matches", nothing).astype(np.int64),
            "active": count(active),
            "newcomers": count(active & ~self._was_listed),
            "returning": _ratio(count(active & self._was_active), count(self._was_active)),
            **_distribution(
                self._view.after_idle(states, day).rating[active], self._pool[active], self._count
            ),
            **{name: points[name] - self._points[name] for name in PARTS},
            **{name: mean(name, "matches") for name in _SHARES},
            "side_a_surprise": mean("surprise", "of_two"),
            "log_loss": mean("loss", "rated"),
        }
        self._points, self._was_listed, self._was_active = points, listed, active
        self._active, self._sums = np.zeros_like(active), {}
        arrays = [nullable(own) if own.dtype.kind == "f" else own for own in columns.values()]
        table = pa.table([self._view.index.pools, pa.repeat(day, self._count), *arrays], schema=HEALTH)
        return table.filter(count(listed & wanted) > 0)


def _last_change_of_advantage(book: Rulebook, end: int) -> int:
    pairs = itertools.pairwise(book.eras[: book.index_at(end) + 1])
    return max(
        (new.start for old, new in pairs if old.rules.traits.advantage != new.rules.traits.advantage),
        default=NEVER,
    )


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.asarray(np.divide(above, below, out=np.full(len(above), np.nan), where=below > 0))


def _distribution(ratings: np.ndarray, pools: np.ndarray, count: int) -> dict[str, np.ndarray]:
    sizes = np.bincount(pools, minlength=count)
    mean = _ratio(np.bincount(pools, ratings, count), sizes)
    variance = _ratio(np.bincount(pools, (ratings - mean[pools]) ** 2, count), sizes - 1)
    if count > 1:
        order = np.argsort(ratings)
        ordered = ratings[order[np.argsort(pools[order].astype(np.min_scalar_type(count)), kind="stable")]]
    else:
        ordered = np.sort(ratings)
    columns, firsts = {"mean_rating": mean, "spread": np.sqrt(variance)}, offsets_of(sizes)[:-1]
    for percent in _PERCENTILES:
        at = firsts + (sizes - 1) * (percent / 100)
        values = np.interp(at, np.arange(len(ordered)), ordered) if len(ordered) else at
        columns[f"p{percent}"] = np.where(sizes > 0, values, np.nan)
    return columns
