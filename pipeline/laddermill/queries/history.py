"""What each match did to each player. It is replayed when asked for, and never stored."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import Matches
from laddermill.queries.standings import TIMESTAMP, nullable
from laddermill.rating.forecast import expectations
from laddermill.rating.state import EVENT_NAMES, PENALTY, RATED, SET
from laddermill.replay.players import PlayerIndex
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import offsets_of, ranges

_FIGURES = (
    "decay_change",
    "carry_change",
    "rating_before",
    "rating_after",
    "deviation_before",
    "deviation_after",
)
HISTORY = pa.schema(
    {
        "match_id": pa.string(),
        "played_at": TIMESTAMP,
        **dict.fromkeys(("pool", "player", "opponents", "event"), pa.string()),
        **dict.fromkeys(("score", "expected", *_FIGURES), pa.float64()),
        "bombs": pa.int32(),
    }
)
# For telling a history in words: whether this player left.
_DETAILED = HISTORY.append(pa.field("left", pa.bool_()))
# The opponents of a large match are named on each of its rows, so tables are cut by pairs and not by rows.
_PAIRS_PER_TABLE = 1 << 20


def history(
    view: LadderView, player: str | None, pool: str | None, since: Day | None, until: Day | None
) -> Iterator[pa.Table]:
    """One player's rows or everyone's, with the further column `left`. There is at least one table."""
    players = view.index.in_pool(pool) if player is None else view.index.find(player, pool)
    start = NEVER if since is None else view.calendar.start_of(view.first_of(since)) - 1
    stop = view.calendar.end_of(view.day(until))
    cursor = view.cursor(start, stop)
    is_empty = True
    for matches, events in cursor.events_to(stop, lambda batch: batch.any_seat(players.take(batch.player))):
        scores, expected = expectations(view.rules.system, matches, events)
        scores = np.select([events["kind"] == RATED, events["kind"] == PENALTY], [scores, 0], np.nan)
        match_of_seat = np.repeat(np.arange(len(matches)), matches.sizes)
        wanted = np.flatnonzero(players.take(matches.player))
        tables = np.cumsum(matches.sizes[match_of_seat[wanted]]) // _PAIRS_PER_TABLE
        for seats in np.split(wanted, np.flatnonzero(np.diff(tables)) + 1):
            is_empty = False
            yield _table(
                view.index,
                matches,
                match_of_seat[seats],
                seats,
                events[seats],
                scores[seats],
                expected[seats],
            )
    if is_empty:
        yield _DETAILED.empty_table()


def _table(
    index: PlayerIndex,
    matches: Matches,
    rows: np.ndarray,
    seats: np.ndarray,
    events: np.ndarray,
    scores: np.ndarray,
    expected: np.ndarray,
) -> pa.Table:
    players, sizes = matches.player[seats], matches.sizes[rows]
    others = ranges(matches.offsets[rows], sizes)
    is_opponent = matches.side[others] != np.repeat(matches.side[seats], sizes)
    offsets = offsets_of(is_opponent)[offsets_of(sizes)]
    names = index.names.take(matches.player[others[is_opponent]])
    opponents = pa.ListArray.from_arrays(pa.array(offsets), names, mask=pa.array(events["kind"] == SET))
    columns = [
        pa.nulls(len(rows), pa.string()) if matches.ids is None else matches.ids.cast(pa.string()).take(rows),
        pa.array(matches.time[rows], TIMESTAMP),
        index.pools.take(index.pool[players]),
        index.names.take(players),
        pc.binary_join(opponents, ", "),
        pa.array(EVENT_NAMES).take(events["kind"].copy()),
        *map(nullable, (scores, expected, *(events[name] for name in _FIGURES))),
        events["bombs"].copy(),
        matches.left[seats] > 0,
    ]
    return pa.table(columns, schema=_DETAILED)
