"""The numbers in the report, from one replay of the ladder."""

import datetime as dt
import math
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import DAY, NEVER
from laddermill.queries.standings import ranked_players
from laddermill.rating.state import RATED, VOID
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array, run_heads, run_starts, to_numpy
from laddermill.text import decimals_for, plain

_MOST_DAYS = 120
_RECENT_DAYS = 24
# Past this many games among the players shown, their charts have the snapshots but not each match.
_MOST_EVENTS = 150_000
_MOST_POOLS = 200
_BARS = 24


def gather_figures(view: LadderView, room: int, top: int | None) -> dict[str, Any]:
    """At most `room` players in all, and `top` in a pool."""
    index, as_of = view.index, view.as_of
    players, table = ranked_players(view, view.states_on(as_of), as_of)
    is_ranked = to_numpy(one_array(table["rank"]).is_valid())
    players, table = players[is_ranked], table.filter(is_ranked)
    pools, ratings = index.pool[players], to_numpy(one_array(table["rating"]))
    sizes = np.bincount(pools, minlength=len(index.pools))
    in_report = np.isin(pools, np.argsort(-sizes, kind="stable")[: min(_MOST_POOLS, room)])
    # Taking every pool's first, then every pool's second, shares the room out evenly.
    depth = np.arange(len(players)) - run_heads(run_starts(pools))
    wanted = np.flatnonzero(in_report & (depth < (top or room)))
    shown = np.sort(wanted[np.argsort(depth[wanted], kind="stable")[:room]])

    days = _days(view)
    decimals = decimals_for(view.rules.traits.centre)
    rows = _rows(view, table.take(shown), players[shown], days, decimals)
    return {
        "asOf": str(as_of),
        "system": view.settings.system,
        "matches": view.reader.version.matches,
        "decimals": decimals,
        "pointsPerDeviation": view.rules.traits.points_per_deviation,
        "days": list(map(str, days)),
        "poolCount": int(np.count_nonzero(sizes)),
        "pools": [
            {
                "name": plain(index.pools[pool].as_py()),
                "ranked": int(sizes[pool]),
                "histogram": _histogram(ratings[pools == pool]),
                "players": [rows[row] for row in np.flatnonzero(pools[shown] == pool)],
            }
            for pool in dict.fromkeys(pools[shown].tolist())
        ],
    }


def _days(view: LadderView) -> list[dt.date]:
    """The snapshots' days and the as-of day. Of many, all recent ones and an even choice of the others."""
    days = sorted({*(view.snapshot_days() or view.snapshot_days("month")), view.as_of})
    older, recent = days[:-_RECENT_DAYS], days[-_RECENT_DAYS:]
    return older[:: math.ceil(len(older) / (_MOST_DAYS - _RECENT_DAYS)) or 1] + recent


def _rounded(values: np.ndarray, decimals: int) -> list[Any]:
    """Half up, and NaN as None."""
    whole = np.floor(np.nan_to_num(values) * 10**decimals + 0.5)
    return list(
        pa.array(
            whole / 10**decimals if decimals else whole.astype(np.int64), mask=np.isnan(values)
        ).to_pylist()
    )


def _rows(
    view: LadderView, table: pa.Table, players: np.ndarray, days: list[dt.date], decimals: int
) -> list[dict[str, Any]]:
    calendar = view.calendar
    column_of = np.full(len(view.index), -1)
    column_of[players] = np.arange(len(players))
    with_each_match = to_numpy(one_array(table["games"])).sum() <= _MOST_EVENTS
    rating, deviation, rank, decay = np.full((4, len(days), len(players)), np.nan)
    stored_decay = np.zeros(len(players))
    noted = [np.zeros((0, 6))]

    cursor = view.cursor(NEVER, calendar.end_of(days[-1]))
    for index, day in enumerate(days):
        end = calendar.end_of(day)
        for matches, events in cursor.events_to(
            end, lambda batch: batch.any_seat(column_of[batch.player] >= 0)
        ):
            columns = column_of[matches.player]
            np.add.at(stored_decay, columns[columns >= 0], events["decay_change"][columns >= 0])
            # Days since 1970 on the ladder's own clock.
            when = (np.repeat(matches.time, matches.sizes) - end) / DAY + (day - dt.date(1970, 1, 1)).days + 1
            change = events["rating_after"] - events["rating_before"]
            keep = (columns >= 0) & (events["kind"] != VOID) & (with_each_match | (events["kind"] != RATED))
            noted.append(
                np.stack(
                    [
                        columns,
                        when,
                        events["rating_after"],
                        events["deviation_after"],
                        change,
                        events["kind"],
                    ],
                    axis=1,
                )[keep]
            )
        everyone, standings = ranked_players(view, cursor.states, day)
        columns = column_of[everyone]
        for name, target in (("rating", rating), ("deviation", deviation), ("rank", rank)):
            target[index, columns[columns >= 0]] = to_numpy(one_array(standings[name]))[columns >= 0]
        pending = view.after_idle(cursor.states, day).after_decay - cursor.states["rating"]
        decay[index] = stored_decay + pending[players]
    decay = np.diff(decay, axis=0, prepend=0)

    notes = np.concatenate(noted)
    notes = notes[np.argsort(notes[:, 0], kind="stable")]
    bounds = np.searchsorted(notes[:, 0], np.arange(len(players) + 1))
    rows = []
    for column, row in enumerate(table.to_pylist()):
        own = notes[bounds[column] : bounds[column + 1]]
        rows.append(
            {
                "name": plain(view.labels.shown[int(players[column])].as_py()),
                "peak": _rounded(np.array([row["peak_rating"]]), decimals)[0],
                **{name: row[name] for name in ("games", "wins", "draws", "losses", "disconnects")},
                "lastPlayed": row["last_played"] and str(row["last_played"].astimezone(calendar.zone).date()),
                "ranks": _rounded(rank[:, column], 0),
                **{
                    name: _rounded(values[:, column], decimals)
                    for name, values in (("ratings", rating), ("deviations", deviation), ("decays", decay))
                },
                "events": {
                    "days": (np.floor(own[:, 1] * 100) / 100).tolist(),
                    **{
                        name: _rounded(own[:, at], decimals)
                        for at, name in enumerate(("ratings", "deviations"), 2)
                    },
                    # Penalties and set ratings, as their index, their kind and the change.
                    "marks": [
                        [at, int(own[at, 5]), *_rounded(own[at, 4:5], decimals)]
                        for at in np.flatnonzero(own[:, 5] != RATED).tolist()
                    ],
                },
            }
        )
    return rows


def _histogram(ratings: np.ndarray) -> dict[str, Any]:
    rough = max(float(np.ptp(ratings)), 1) / min(_BARS, max(6, 2 * math.sqrt(len(ratings))))
    magnitude = 10 ** math.floor(math.log10(rough))
    step = next(factor * magnitude for factor in (1, 2, 2.5, 5, 10) if factor * magnitude >= rough)
    bars = np.floor(ratings / step).astype(np.int64)
    median = float(np.median(ratings))
    return {
        "start": float(bars.min() * step),
        "step": step,
        "counts": np.bincount(bars - bars.min()).tolist(),
        "median": median,
    }
