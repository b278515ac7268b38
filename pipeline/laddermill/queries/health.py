"""For each pool and period: who plays, where the points go, how well ratings predict, and what stands out."""

import datetime as dt
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import offsets_of, run_starts, to_numpy
from laddermill.base.compiling import kernel, readonly
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import decimals_for
from laddermill.base.workers import read_ahead
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import HOME, Matches
from laddermill.model.settings import Period
from laddermill.queries.scoring import tally_by_pools
from laddermill.queries.standings import nullable
from laddermill.rating.forecast import BANDS, TALLY, expectations
from laddermill.rating.rules import defaults_of
from laddermill.rating.state import PENALTY, RATED, SET
from laddermill.replay.cursor import without_set_ratings
from laddermill.replay.schedule import Era, Rulebook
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
# Sums over a pool's rated matches of two sides in which side A was at home, since its advantage last changed.
_HOME_SUMS = ("matches", "scored", "expected", "squared_surprise")
_AT_HOME = np.dtype([*((name, "f8") for name in _HOME_SUMS), ("since", "i8")])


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
            tracker.at_home[list(_HOME_SUMS)] = 0
    table = pa.concat_tables([tracker.schema.empty_table(), *tables]).sort_by(
        [("pool", "ascending"), ("as_of", "ascending")]
    )
    return Health(table, dict(zip(view.pool_rules.pools, tracker.at_home, strict=True)))


class _Tracker:
    def __init__(self, view: LadderView, states: np.ndarray, end: int) -> None:
        self._view, self._pool, self._count = view, view.index.pool, len(view.index.pools)
        self._causes = Causes(view, by_pool=True)
        self._points = dict.fromkeys(self._causes.names, np.zeros(self._count))
        self.schema = (
            _HEALTH.append(pa.field(ELSEWHERE, pa.float64())) if view.schedule.has_links else _HEALTH
        )
        self._was_listed, self._was_active = states["listed"].copy(), np.zeros(len(states), bool)
        self._active, self._sums = np.zeros(len(states), bool), dict[str, np.ndarray]()
        self.at_home = np.zeros(self._count, _AT_HOME)
        self.at_home["since"] = [_last_change_of_advantage(book, end) for book in view.pool_rules.of_pool]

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
        is_lopsided = (expected > _LOPSIDED) | (1 - expected > _LOPSIDED)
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
        """For each match, whether a side's mean expected score, against all starters, is above _LOPSIDED."""
        expected = np.empty(len(events))
        for part in self._view.pool_rules.parts(matches):
            expected[part.seats] = expectations(part.rules.system, part.matches, events[part.seats])[1]
        match = np.repeat(np.arange(len(matches)), matches.sizes)
        sides = np.flatnonzero(run_starts(match, matches.side))
        means = np.add.reduceat(expected, sides) / np.diff(sides, append=len(match))
        return np.bincount(match[sides], means > _LOPSIDED, len(matches)) > 0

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
            **{name: points[name] - self._points[name] for name in points},
            **{name: mean(name, "matches") for name in _SHARES},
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


# In standard errors. Chance gets this far once in 16,000 times.
_BEYOND_CHANCE = 4
# The smallest findings to report: as shares of the ratings' spread, of a win, and of the matches.
_LEAST_DRIFT, _LEAST_SURPRISE, _LEAST_UNRATED = 0.25, 0.02, 0.1
_FEWEST_PLAYERS = 10
_CAUSES = dict(zip(PARTS, ("play", "decay", "season carry", "penalties", "set ratings"), strict=True))
_CAUSES[ELSEWHERE] = "play in other pools"


def findings(health: Health, rows: pa.Table, era: Era) -> list[str]:
    """Sentences on what stands out in one pool's `rows`. `era` has the pool's rules at their end."""
    at_home = health.at_home[rows["pool"][0].as_py()]
    return list(filter(None, (drift(rows), _advantage(at_home, era), _unrated(rows))))


def drift(rows: pa.Table) -> str | None:
    """A sentence if one pool's mean rating has moved from the first third of its periods to the last."""
    known = rows.filter(rows["spread"].is_valid())
    if len(known) < 2:
        return None
    mean, spread, active = (to_numpy(known[name]) for name in ("mean_rating", "spread", "active"))
    third, days = max(len(known) // 3, 1), known["as_of"].to_pylist()
    first, last = slice(third), slice(-third, None)
    early, late = (np.average(mean[part], weights=active[part]) for part in (first, last))
    move, is_up = abs(late - early), late > early
    # The first period is left out, as it has the ratings that players were brought in with.
    points = {
        name: to_numpy(rows[name])[1:].sum() * (1 if is_up else -1)
        for name in _CAUSES
        if name in rows.column_names
    }
    # A move counts if the points that were added explain it, or if it is too large to be sampling noise.
    is_explained = (
        sum(points.values()) > move * active[last].mean() / 2 and active[last].mean() >= _FEWEST_PLAYERS
    )
    error = math.hypot(*(spread[part].mean() / active[part].mean() ** 0.5 for part in (first, last)))
    if move <= _LEAST_DRIFT * spread[last].mean() or not (is_explained or move > _BEYOND_CHANCE * error):
        return None
    places, verb = decimals_for(late), "added" if is_up else "taken"
    cause = max(points, key=points.__getitem__)
    why = f"All in all, too few points were {verb} to explain it. Look at who comes and goes."
    if is_explained:
        total = f"{points[cause]:,.{places}f}"
        why = (
            f"Over all players, the most points since {rows['as_of'][0]} were {verb} by {_CAUSES[cause]}: "
            f"{total}."
        )
    return (
        f"Ratings {'inflate' if is_up else 'deflate'}: the mean of the active players was "
        f"{early:.{places}f} up to {days[third - 1]}, and {late:.{places}f} after {days[-third - 1]}. {why}"
    )


def _advantage(sums: np.void, era: Era) -> str | None:
    count = sums["matches"]
    # A log that lists the winner first has no side that could be favoured.
    if count < 30 or not 0.05 < sums["scored"] / count < 0.95:
        return None
    surprise = (sums["scored"] - sums["expected"]) / count
    error = math.sqrt(max(sums["squared_surprise"] / count - surprise**2, 0) / count)
    if abs(surprise) <= max(_BEYOND_CHANCE * error, _LEAST_SURPRISE):
        return None
    since = " since the advantage last changed" if sums["since"] != NEVER else ""
    system, advantage = era.settings.system, era.rules.traits.advantage
    if "rating.advantage" not in defaults_of(system):
        advice = f"{system} cannot allow for that, but elo and glicko have rating.advantage."
    else:
        setting = f"{advantage:g}" if advantage else "not set"
        advice = f"rating.advantage is {setting}, and laddermill tune can fit it."
    return (
        f"Side A has {'an advantage' if surprise > 0 else 'a disadvantage'} that the ratings miss: it scored "
        f"{sums['scored'] / count:.1%}, where {sums['expected'] / count:.1%} was expected{since}. {advice}"
    )


def _unrated(rows: pa.Table) -> str | None:
    matches = to_numpy(rows["matches"])
    unrated = round(np.nansum(to_numpy(rows["unrated_share"]) * matches))
    if unrated < 10 or unrated <= _LEAST_UNRATED * matches.sum():
        return None
    return f"Nobody was rated in {unrated:,} of the {matches.sum():,} matches. Look at their leavers."
