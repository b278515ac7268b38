"""For each pool and period: who plays, where the points go, and how well ratings predict."""

import datetime as dt
import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import offsets_of, run_starts
from laddermill.base.compiling import kernel, readonly
from laddermill.base.errors import DataError, UsageError
from laddermill.base.workers import read_ahead
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import HOME, Matches
from laddermill.model.settings import Period
from laddermill.queries.scoring import tally_by_pools
from laddermill.queries.standings import nullable
from laddermill.rating.forecast import BANDS, TALLY, expectations
from laddermill.rating.state import PENALTY, RATED, SET
from laddermill.replay.cursor import without_set_ratings
from laddermill.replay.schedule import Rulebook
from laddermill.replay.view import LadderView, copy_of

PARTS = ("from_play", "from_decay", "from_carry", "from_penalties", "from_set")
# A further cause, in a ladder with linked pools.
ELSEWHERE = "from_other_pools"
_PLAY, _DECAY, _CARRY, _PENALTIES, _SET, _ELSEWHERE = range(len(PARTS) + 1)


class Causes:
    """Sums changes of rating by cause, for each player or else for each pool."""

    def __init__(self, view: LadderView, by_pool: bool = False) -> None:
        self._view, self._pool = view, view.index.pool if by_pool else None
        self._stored = np.zeros((len(view.index.pools if by_pool else view.index), _ELSEWHERE + 1))
        self.names = (*PARTS, ELSEWHERE) if view.schedule.has_links else PARTS

    def add(self, matches: Matches, events: np.ndarray) -> None:
        rows = matches.player if self._pool is None else self._pool.take(matches.player)
        _add_up(readonly(rows), readonly(events), self._stored)

    def totals(self, states: np.ndarray, day: dt.date) -> dict[str, np.ndarray]:
        """The sums as of these states on `day`, including idle effects that are not stored yet."""
        idle, sums = self._view.after_idle(states, day), self._stored.T.copy()
        for part, pending in (
            (_DECAY, idle.after_decay - states["rating"] - idle.elsewhere),
            (_ELSEWHERE, idle.elsewhere),
            (_CARRY, idle.rating - idle.after_decay),
        ):
            pending *= states["listed"]
            sums[part] += (
                pending if self._pool is None else np.bincount(self._pool, pending, len(self._stored))
            )
        return dict(zip(self.names, sums, strict=False))


@kernel
def _add_up(rows: np.ndarray, events: np.ndarray, sums: np.ndarray) -> None:
    for seat in range(len(events)):
        event, row = events[seat], rows[seat]
        if event.kind in (RATED, PENALTY, SET):
            part = _PLAY if event.kind == RATED else _PENALTIES if event.kind == PENALTY else _SET
            sums[row, part] += event.rating_after - event.rating_before
            sums[row, _DECAY] += event.decay_change
            sums[row, _CARRY] += event.carry_change
            sums[row, _ELSEWHERE] += event.other_pools_change


_LOPSIDED = 0.9
_PERCENTILES = (10, 50, 90, 99)
_SHARES = ("unrated_share", "disconnect_share", "lopsided_share")
_HEALTH = pa.schema(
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
# Sums over a pool's rated matches of two sides. A pool has one record for those with nobody at home, and one
# for those in which side A was, since its advantage last changed.
_SIDE_SUMS = ("matches", "decisive", "scored", "expected", "squared_surprise")
_SIDE_A = np.dtype([*((name, "f8") for name in _SIDE_SUMS), ("since", "i8")])


@dataclass(frozen=True)
class Health:
    table: pa.Table
    # For each pool, over all the periods.
    side_a: dict[str, np.ndarray]


def span_of(view: LadderView, since: Day | None, until: Day | None) -> tuple[dt.date, dt.date]:
    """The days asked about, as far as the ladder has them."""
    start, last = view.first_day or view.as_of, min(view.day(until), view.as_of)
    first = start if since is None else max(view.first_of(since), start)
    if first > last:
        raise DataError(f"The ladder has no days from {first} to {last}. It has {start} to {view.as_of}.")
    return first, last


def events_in(
    view: LadderView, pool: str | None, since: Day | None, until: Day | None
) -> Iterator[tuple[Matches, np.ndarray]]:
    """Yield the matches of these days with their events."""
    first, last = span_of(view, since, until)
    end = view.calendar.end_of(last)
    for batch in read_ahead(view.cursor(view.calendar.start_of(first) - 1, end, pool=pool).events_to(end)):
        matches, events = without_set_ratings(*batch)
        if matches:
            yield matches, events


def health(view: LadderView, every: Period, pool: str | None, since: Day | None, until: Day | None) -> Health:
    """A row for each pool and period, from the period that `since` lies in up to `until`."""
    if every == "none":
        raise UsageError("health needs a period, such as month.")
    if every == "season":
        view.require_seasons()
    first, last = span_of(view, since, until)
    ends = sorted({*view.calendar.period_ends(every, view.first_day or first, last), last})
    earlier = [day for day in ends if day < first]
    # The period before the first is replayed too, for who was active in it.
    after = view.calendar.end_of(earlier[-2]) if len(earlier) > 1 else NEVER
    cursor = view.cursor(after, view.calendar.end_of(last), pool=pool)

    def played(days: list[dt.date]) -> Iterator[tuple[dt.date | Matches, np.ndarray]]:
        """Yield matches with their events, and at the end of each period its last day with the states."""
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
            tracker.side_a[list(_SIDE_SUMS)] = 0
    table = pa.concat_tables([tracker.schema.empty_table(), *tables]).sort_by(
        [("pool", "ascending"), ("as_of", "ascending")]
    )
    return Health(table, dict(zip(view.pool_rules.pools, tracker.side_a, strict=True)))


class _Tracker:
    def __init__(self, view: LadderView, states: np.ndarray, end: int) -> None:
        self._view, self._pool, self._count = view, view.index.pool, len(view.index.pools)
        self._causes = Causes(view, by_pool=True)
        self._points = dict.fromkeys(self._causes.names, np.zeros(self._count))
        further = [ELSEWHERE] if view.schedule.has_links else []
        self.schema = pa.schema(
            [*_HEALTH, *((name, pa.float64()) for name in (*further, "favourite_expected"))]
        )
        self._was_listed, self._was_active = states["listed"].copy(), np.zeros(len(states), bool)
        self._active, self._sums = np.zeros(len(states), bool), dict[str, np.ndarray]()
        self.side_a = np.zeros((self._count, 2), _SIDE_A)
        self.side_a["since"][:, 1] = [
            _last_change_of_advantage(book, end) for book in view.pool_rules.of_pool
        ]

    def _per_pool(self, pools: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.array([values.sum()]) if self._count == 1 else np.bincount(pools, values, self._count)

    def add(self, matches: Matches, events: np.ndarray) -> None:
        self._causes.add(matches, events)
        matches, events = without_set_ratings(matches, events)
        if not matches:
            return
        self._active[matches.player] = True
        outcomes = tally_by_pools(self._view.pool_rules, matches, events, np.zeros(BANDS, TALLY))
        loss, expected, scored = (outcomes[name].copy() for name in ("log_loss", "expected", "scored"))
        is_rated, has_two = ~np.isnan(loss), ~np.isnan(scored)
        expected[~has_two], scored[~has_two], loss[~is_rated] = 0.5, 0.5, 0
        has_leaver = matches.any_seat(matches.left > 0)
        favourite = np.maximum(expected, 1 - expected)
        if len(others := np.flatnonzero(~has_two | has_leaver)):
            favourite[others] = self._favourites(matches.take(others), events[matches.seats_of(others)])
        figures = {
            "matches": np.ones(len(matches)),
            "rated": is_rated,
            "unrated_share": ~is_rated,
            "disconnect_share": has_leaver,
            "lopsided_share": favourite > _LOPSIDED,
            "favourite_expected": favourite,
            "of_two": has_two,
            "surprise": scored - expected,
            "loss": loss,
        }
        pools = self._pool.take(matches.player.take(matches.offsets[:-1]))
        for name, values in figures.items():
            self._sums[name] = self._sums.get(name, 0) + self._per_pool(pools, values)
        at_home = matches.flags & HOME > 0
        is_current = matches.time >= self.side_a["since"][:, 1].take(pools)
        sums = (1, scored != 0.5, scored, expected, figures["surprise"] ** 2)
        for record, chosen in enumerate((has_two & ~at_home, has_two & at_home & is_current)):
            for name, values in zip(_SIDE_SUMS, sums, strict=True):
                self.side_a[name][:, record] += self._per_pool(pools, values * chosen)

    def _favourites(self, matches: Matches, events: np.ndarray) -> np.ndarray:
        """For each match, the highest of its sides' mean expected scores against all starters."""
        expected = np.empty(len(events))
        for part in self._view.pool_rules.parts(matches):
            expected[part.seats] = expectations(part.rules.system, part.matches, events[part.seats])[1]
        match = np.repeat(np.arange(len(matches)), matches.sizes)
        sides = np.flatnonzero(run_starts(match, matches.side))
        means = np.add.reduceat(expected, sides) / np.diff(sides, append=len(match))
        return np.fmax(np.fmax.reduceat(means, np.flatnonzero(run_starts(match[sides]))), 0.5)

    def close(self, day: dt.date, states: np.ndarray, wanted: np.ndarray) -> pa.Table:
        """A row for each wanted pool that has a player by now."""
        listed, active, nothing = states["listed"].copy(), self._active, np.zeros(self._count)
        points = self._causes.totals(states, day)
        ratings = self._view.after_idle(states, day, np.flatnonzero(active)).rating

        def count(players: np.ndarray) -> np.ndarray:
            return self._per_pool(self._pool, players).astype(np.int64)

        def mean(name: str, over: str) -> np.ndarray:
            return _ratio(self._sums.get(name, nothing), self._sums.get(over, nothing))

        columns = {
            "matches": self._sums.get("matches", nothing).astype(np.int64),
            "active": count(active),
            "newcomers": count(active & ~self._was_listed),
            "returning": _ratio(count(active & self._was_active), count(self._was_active)),
            **_distribution(ratings, self._pool[active], self._count),
            **{name: points[name] - self._points[name] for name in points},
            **{name: mean(name, "matches") for name in (*_SHARES, "favourite_expected")},
            "side_a_surprise": mean("surprise", "of_two"),
            "log_loss": mean("loss", "rated"),
        }
        self._points, self._was_listed, self._was_active = points, listed, active
        self._active, self._sums = np.zeros_like(active), {}
        arrays = [
            nullable(own) if own.dtype.kind == "f" else own
            for own in map(columns.__getitem__, self.schema.names[2:])
        ]
        table = pa.table([self._view.index.pools, pa.repeat(day, self._count), *arrays], schema=self.schema)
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
