"""One player's expected score against another."""

import numpy as np
import pyarrow as pa

from laddermill.analysis.standings import nullable
from laddermill.analysis.timeline import Timeline
from laddermill.errors import DataError
from laddermill.matches import HOME, Matches
from laddermill.periods import Day
from laddermill.rating.forecast import expectations
from laddermill.rating.state import EVENT
from laddermill.text import quoted


def predict(
    timeline: Timeline, name_a: str, name_b: str, as_of: Day | None, pool: str | None, neutral: bool
) -> pa.Table:
    """A row for each pool that both are in. Whoever had not played by that day has their starting values."""
    cast, day = timeline.cast, timeline.day(as_of)
    a, b = (np.flatnonzero(cast.find(name, pool)) for name in (name_a, name_b))
    pools, in_a, in_b = np.intersect1d(cast.pool[a], cast.pool[b], return_indices=True)
    if not len(pools):
        raise DataError(
            f"{quoted(name_a)} and {quoted(name_b)} share no pool, so their ratings cannot be compared."
        )
    players = np.stack([a[in_a], b[in_b]], axis=1).astype(np.int32)
    seen = timeline.seen(timeline.states_on(day), day)
    events = np.zeros(players.size, EVENT)
    events["rating_before"], events["deviation_before"] = (
        seen.rating[players.ravel()],
        seen.deviation[players.ravel()],
    )
    duels = Matches(
        time=np.zeros(len(pools), np.int64),
        arrival=np.arange(len(pools)),
        flags=np.full(len(pools), 0 if neutral else HOME, np.uint8),
        offsets=np.arange(0, players.size + 1, 2, dtype=np.int32),
        player=players.ravel(),
        side=np.tile(np.arange(2, dtype=np.int16), len(pools)),
        place=np.zeros(players.size, np.int16),
        left=np.zeros(players.size, np.uint8),
    )
    columns = {"as_of": pa.repeat(day, len(pools)), "pool": cast.pools.take(pools)}
    for side, letter in enumerate("ab"):
        columns[f"player_{letter}"] = cast.names.take(players[:, side].copy())
    for name, values in (("rating", seen.rating), ("deviation", seen.deviation)):
        columns |= {
            f"{name}_{letter}": nullable(values[players[:, side]]) for side, letter in enumerate("ab")
        }
    columns["expected"] = expectations(timeline.rules.system, duels, events)[1][::2].copy()
    return pa.table(columns).sort_by("pool")
