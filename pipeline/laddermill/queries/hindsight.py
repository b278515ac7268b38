"""Tables of strength from all of a ladder's matches at once: one figure each, past days, or peaks."""

import contextlib
import ctypes
import datetime as dt
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import run_heads, run_starts, to_numpy
from laddermill.base.compiling import readonly
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import Runtime, memory_bytes
from laddermill.io.settings_file import Config, merge_settings
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import WATCHED, Matches
from laddermill.model.settings import Hindsight, Period, read_section
from laddermill.queries.standings import (
    TIMESTAMP,
    Filters,
    check_top,
    filters_with,
    ranks,
    top_of_each_pool,
    unranked_because,
)
from laddermill.rating.disconnects import left_aside, without_seats
from laddermill.rating.rules import FORFEIT_IT
from laddermill.rating.timeline import BACK, FORWARD, NOISE, SETTLED_POINTS, Timeline, note_peaks
from laddermill.replay.cursor import ReplayInput
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.view import LadderView


def rated_matches(
    replay_input: ReplayInput, after: int, until: int, bytes_per_seat: int = limits.HINDSIGHT_BYTES_PER_SEAT
) -> Matches | None:
    """All rated matches in one batch, with the sides and places that the replay rated them by."""
    _check_room(replay_input, after, until, bytes_per_seat)
    batches, states = [], replay_input.first_states(after)
    pool_rules = replay_input.pool_rules
    for start, end in pool_rules.periods_between(after, until):
        for matches in map(replay_input.with_copies, replay_input.batches(start, end)):
            counts, place, score = replay_input.are_rated(matches), matches.place, matches.score
            aside = np.zeros(len(place), bool)
            if matches.left.any():
                rows = np.flatnonzero(matches.any_seat(matches.left > 0))
                unfinished, seats, place = matches.take(rows), matches.seats_of(rows), place.copy()
                watched = replace(unfinished, flags=unfinished.flags | np.uint8(WATCHED))
                events = replay_input.play(states, watched, with_events=True)
                aside[seats], place[seats] = left_aside(unfinished, events), events["place"]
                if score is not None:
                    rule = pool_rules.values(end, lambda era: era.rules.unfinished, unfinished.player)
                    score = score.copy()
                    score[seats] = np.where(rule == FORFEIT_IT, np.nan, score[seats])
            counts &= replay_input.are_wanted(matches)
            matches = replace(matches, place=place, score=score, order=None, order_rest=None, ids=None)
            batches.append(without_seats(matches, aside).filter(counts))
            _refuse_ignored_columns(batches[-1], pool_rules)
    return Matches.concat(batches) if any(batches) else None


def _refuse_ignored_columns(matches: Matches, pool_rules: PoolRules) -> None:
    seats = {}
    if matches.handicap is not None:
        seats["handicap"] = matches.offsets[:-1][matches.handicap != 0]
    if matches.share is not None:
        seats["share"] = np.flatnonzero(matches.share != 1)
    for column, found in seats.items():
        if len(found):
            pool = pool_rules.pools[pool_rules.pool_of_player[matches.player[found[0]]]]
            raise UsageError(
                f"Hindsight would ignore the {column}s of the pool {quoted(pool)}. Choose another pool with "
                f"--pool, or build a ladder without them, with --set log.columns.{column}="
            )


def _check_room(replay_input: ReplayInput, after: int, until: int, bytes_per_seat: int) -> None:
    segments = replay_input.reader.segments(after, until)
    if segments:
        first = replay_input.reader.load(segments[0])
        each = len(first.player) / len(first)
        seats = sum(segment.extent.seats or segment.extent.count * each for segment in segments)
        _check_memory(seats * bytes_per_seat)


def _check_memory(needed: float) -> None:
    if needed > memory_bytes():
        raise DataError(
            f"Hindsight holds all matches in memory. These need about {needed / 1e9:,.1f} GB, and there "
            f"are {memory_bytes() / 1e9:,.1f}. Use a larger one, or build a ladder of fewer matches."
        )


@dataclass(frozen=True)
class Question:
    as_of: Day | None = None
    pool: str | None = None
    top: int | None = None
    min_games: int | None = None
    max_idle_days: float | None = None
    peak: bool = False
    every: Period | None = None
    static: bool = False
    since: Day | None = None
    until: Day | None = None
    anchors: Mapping[str, float] = field(default_factory=dict)
    config: Config = None
    overrides: Mapping[str, Any] = field(default_factory=dict)


class _Records:
    """Each player's games so far, and when they last played."""

    def __init__(self, view: LadderView, asked: Question) -> None:
        self.view, self._asked = view, asked
        self.games, self._last = np.zeros(len(view.index), np.int32), np.full(len(view.index), NEVER)

    def add(self, matches: Matches) -> None:
        self.games += np.bincount(matches.player, minlength=len(self.games)).astype(np.int32)
        np.maximum.at(self._last, matches.player, np.repeat(matches.time, matches.sizes))

    @property
    def filters(self) -> Filters:
        # `max_deviation` is on the scale of the ladder's own system, and a peak may lie long ago.
        asked = self._asked
        overrides = {"min_games": asked.min_games, "max_idle_days": asked.max_idle_days}
        return filters_with(overrides, max_deviation=None, **({"max_idle_days": None} if asked.peak else {}))

    def ranked(self, day: dt.date) -> np.ndarray:
        players = np.flatnonzero(self.games)
        figures = self.games[players], np.zeros(len(players)), self._last[players]
        reasons = unranked_because(self.view, players, day, self.filters, *figures)
        return np.asarray(players[~np.any([np.zeros(len(players), bool), *reasons.values()], axis=0)])

    def table(
        self, day: dt.date, players: np.ndarray, rating: np.ndarray, deviation: np.ndarray, **more: Any
    ) -> pa.Table:
        """The players' rows, ranked within each pool, and within each `group` if `more` has one."""
        index = self.view.index
        table = pa.table(
            {
                "as_of": pa.repeat(day, len(players)),
                "pool": index.pools.take(index.pool[players]),
                "player": index.names.take(players),
                "rank": np.round(rating, 5),  # Smaller differences are rounding errors, and count as ties.
                "rating": rating,
                "deviation": deviation,
                "games": self.games[players],
                **more,
            }
        )
        within = ["pool", *(["group"] if "group" in more else [])]
        table = table.sort_by(
            [*((name, "ascending") for name in within), ("rank", "descending"), ("player", "ascending")]
        )
        keys = (to_numpy(pc.rank(table[name], tiebreaker="dense")) for name in within)
        part = np.cumsum(run_starts(*keys), dtype=np.int32)
        rank = ranks(part, to_numpy(table["rank"]).copy(), np.ones(len(table), bool))
        return table.set_column(3, "rank", [rank])


_DEVIATIONS_AT_95 = 1.959964
_BYTES_PER_PAIR = 150


def _static_table(
    view: LadderView, matches: Matches, settings: Hindsight, asked: Question, day: dt.date
) -> pa.Table:
    from laddermill.rating import bradley_terry  # SciPy takes a while to import.

    records, anchors = _Records(view, asked), np.full(len(view.index), np.nan)
    records.add(matches)
    for name, rating in asked.anchors.items():
        found = view.labels.find(str(name), asked.pool) & (records.games > 0)
        if not found.any():
            raise UsageError(f"The anchor {quoted(name)} has no rated match in those days.")
        if not abs(rating) <= 1e5:
            raise UsageError(f"The anchor {quoted(name)} needs a rating within ±100,000.")
        anchors[found] = rating
    sides = matches.side[matches.offsets[1:] - 1] + 1.0
    _check_memory(_BYTES_PER_PAIR * float(sides @ bradley_terry.rivals_of_a_side(matches)) / 2)
    fit = bradley_terry.fit(
        bradley_terry.pairs_of(matches, len(anchors)), settings.initial, settings.advantage, anchors
    )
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
    group_ends = np.cumsum(np.bincount(group))[group]
    return np.asarray(group_ends - np.searchsorted(lows, group + 1j * high, side="right"), np.int32)


_EPOCH = dt.date(1970, 1, 1)


def _over_time(
    view: LadderView, matches: Matches, settings: Hindsight, asked: Question, day: dt.date, runtime: Runtime
) -> Iterator[pa.Table]:
    days = view.calendar.period_ends(asked.every, view.first_day or day, day) if asked.every else []
    timeline = Timeline(matches, view.calendar.days_of(matches.time), view.index.pool, settings)
    _return_freed_memory()
    _solve(timeline, runtime)
    if asked.peak:
        means, precisions = timeline.at_seats()
    timeline.carry(BACK)
    records, start = _Records(view, asked), 0
    best = np.full(len(view.index), -1)
    for each in days or [day]:
        stop = int(np.searchsorted(matches.time, view.calendar.end_of(each), side="right"))
        timeline.carry(FORWARD, start, stop)
        if asked.peak:
            first, end = matches.offsets[[start, stop]]
            least = view.pool_rules.values(
                view.calendar.end_of(day), lambda era: records.filters(era).min_games
            )
            games_to_go = (least - records.games).astype(np.int32)
            note_peaks(readonly(matches.player), means, first, end, games_to_go, best)
        records.add(matches.slice(start, stop))
        players, start = records.ranked(each), stop
        if asked.peak:
            players = players[best[players] >= 0]
            seats = best[players]
            at = np.searchsorted(matches.offsets, seats, side="right") - 1
            figures = settings.initial + NOISE * means[seats], NOISE / np.sqrt(precisions[seats])
            yield records.table(each, players, *figures, peak_at=pa.array(matches.time[at], TIMESTAMP))
        else:
            rating, variance = timeline.estimates(players, (each - _EPOCH).days)
            yield records.table(each, players, rating, np.sqrt(variance))


def _return_freed_memory() -> None:
    """The allocators keep the batches' pages, in pieces too small for the solver's arrays."""
    pa.default_memory_pool().release_unused()
    with contextlib.suppress(OSError, AttributeError, TypeError):  # Only glibc has this.
        ctypes.CDLL(None).malloc_trim(0)


def _solve(timeline: Timeline, runtime: Runtime) -> None:
    # Steps shrink by about the same factor each round, so their logarithm tells how far it has come.
    shown, moved = 0, math.inf
    with runtime.stage("Revising", 100, "percent") as advance:
        for moved in timeline.solve():
            progress = math.log(max(moved, SETTLED_POINTS) / NOISE, SETTLED_POINTS / NOISE)
            done = max(shown, round(100 * progress))
            advance(done - shown)
            shown = done
    if not moved < SETTLED_POINTS:
        raise DataError(
            f"Hindsight has not converged: ratings still moved by {moved:.3g} points in its last rounds, "
            "and may be much further off. Hold them more firmly with a smaller hindsight.deviation, as in "
            f"--set hindsight.deviation={timeline.settings.deviation / 2:g}."
        )


def hindsight(view: LadderView, asked: Question, runtime: Runtime) -> Iterator[pa.Table]:
    """A table for each day that is asked for."""
    check_top(asked.top)
    if asked.static and (asked.peak or asked.every):
        raise UsageError(
            "--static gives each player one strength, so it goes with neither --peak nor --every."
        )
    if not asked.static and (asked.since or asked.until or asked.anchors):
        raise UsageError("--from, --until and --anchor go with --static.")
    if strays := [key for key in asked.overrides if not key.startswith("hindsight.")]:
        raise UsageError(f"Only keys of [hindsight] can be set here, and not {quoted(strays[0])}.")
    given = merge_settings(asked.config, asked.overrides, view.reader.version.settings)
    settings = read_section(Hindsight, given.get("hindsight", {}), "hindsight.")
    day = view.day(asked.until or asked.as_of)
    after = view.time_before(asked.since)
    until = view.calendar.end_of(day if asked.static else max(day, view.as_of))
    per_seat = limits.HINDSIGHT_BYTES_PER_SEAT if asked.static else limits.TIMELINE_BYTES_PER_SEAT
    matches = rated_matches(
        replace(view.replay_input, only=view.index.in_pool(asked.pool)), after, until, per_seat
    )
    if matches is None:
        raise DataError(
            f"No match is rated in those days. The ladder has {view.first_day} to {view.last_day}."
        )
    tables: Iterable[pa.Table]
    if asked.static:
        tables = [_static_table(view, matches, settings, asked, day)]
    else:
        tables = _over_time(view, matches, settings, asked, day, runtime)
    for table in tables:
        yield view.labels.with_names(table if asked.top is None else top_of_each_pool(table, asked.top))
