"""Strengths on past days, and peaks."""

import datetime as dt
import math
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from laddermill.base.compiling import readonly
from laddermill.base.errors import DataError
from laddermill.base.workers import Runtime
from laddermill.model.matches import Matches
from laddermill.model.settings import (
    Hindsight,
)
from laddermill.queries.hindsight.records import Question, Records
from laddermill.queries.standings import TIMESTAMP
from laddermill.rating.hindsight.sweep import BACK, FORWARD, NOISE, note_peaks
from laddermill.rating.hindsight.timeline import SETTLED_POINTS, Timeline
from laddermill.replay.view import LadderView

_EPOCH = dt.date(1970, 1, 1)


def over_time(
    view: LadderView, matches: Matches, settings: Hindsight, asked: Question, day: dt.date, runtime: Runtime
) -> Iterator[pa.Table]:
    days = view.calendar.period_ends(asked.every, view.first_day or day, day) if asked.every else []
    timeline = Timeline(matches, view.calendar.days_of(matches.time), view.index.pool, settings)
    _solve(timeline, runtime)
    timeline.carry(BACK)
    records, start = Records(view, asked), 0
    best = np.full(len(view.index), -1)
    for each in days or [day]:
        stop = int(np.searchsorted(matches.time, view.calendar.end_of(each), side="right"))
        timeline.carry(FORWARD, start, stop)
        if asked.peak:
            first, end = matches.offsets[[start, stop]]
            least = view.pool_rules.values(
                view.calendar.end_of(day), lambda era: records.filters(era).min_games
            )
            note_peaks(
                readonly(matches.player),
                timeline.graph.links,
                first,
                end,
                (least - records.games).astype(np.int32),
                best,
            )
        records.add(matches.slice(start, stop))
        players, start = records.ranked(each), stop
        if asked.peak:
            players = players[best[players] >= 0]
            links, at = (
                timeline.graph.links[best[players]],
                np.searchsorted(matches.offsets, best[players], side="right") - 1,
            )
            figures = settings.initial + NOISE * links["mean"], NOISE * np.sqrt(links["variance"])
            yield records.table(each, players, *figures, peak_at=pa.array(matches.time[at], TIMESTAMP))
        else:
            rating, variance = timeline.estimates(players, (each - _EPOCH).days)
            yield records.table(each, players, rating, np.sqrt(variance))


def _solve(timeline: Timeline, runtime: Runtime) -> None:
    # Steps shrink by about the same factor each round, so their logarithm tells how far it has come.
    shown, moved = 0, math.inf
    with runtime.stage("Revising", 100, "percent") as advance:
        for moved in timeline.solve():
            done = max(
                shown, round(100 * math.log(max(moved, SETTLED_POINTS) / NOISE, SETTLED_POINTS / NOISE))
            )
            advance(done - shown)
            shown = done
    if not moved < SETTLED_POINTS:
        raise DataError(
            f"Hindsight has not converged: ratings still moved by {moved:.3g} points in its last rounds, "
            "and may be much further off. Hold them more firmly with a smaller hindsight.deviation, as in "
            f"--set hindsight.deviation={timeline.settings.deviation / 2:g}."
        )
