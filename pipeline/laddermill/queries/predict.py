"""One player's expected score against another."""

import numpy as np
import pyarrow as pa

from laddermill.errors import DataError
from laddermill.model.calendar import Day
from laddermill.model.matches import HOME, Matches
from laddermill.queries.standings import nullable
from laddermill.rating.forecast import expectations
from laddermill.rating.state import EVENT
from laddermill.replay.view import LadderView
from laddermill.text import quoted


def predict(
    view: LadderView, name_a: str, name_b: str, as_of: Day | None, pool: str | None, neutral: bool
) -> pa.Table:
    """A row for each pool that both are in. Whoever had not played by that day has their starting values."""
    index, day = view.index, view.day(as_of)
    a, b = (np.flatnonzero(view.labels.find(name, pool)) for name in (name_a, name_b))
    pools, in_a, in_b = np.intersect1d(index.pool[a], index.pool[b], return_indices=True)
    if not len(pools):
        raise DataError(
            f"{quoted(name_a)} and {quoted(name_b)} share no pool, so their ratings cannot be compared."
        )
    players = np.stack([a[in_a], b[in_b]], axis=1).astype(np.int32)
    idle = view.after_idle(view.states_on(day), day)
    events = np.zeros(players.size, EVENT)
    events["rating_before"], events["deviation_before"] = (
        idle.rating[players.ravel()],
        idle.deviation[players.ravel()],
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
    columns = {"as_of": pa.repeat(day, len(pools)), "pool": index.pools.take(pools)}
    for side, letter in enumerate("ab"):
        columns[f"player_{letter}"] = index.names.take(players[:, side].copy())
    for name, values in (("rating", idle.rating), ("deviation", idle.deviation)):
        columns |= {
            f"{name}_{letter}": nullable(values[players[:, side]]) for side, letter in enumerate("ab")
        }
    columns["expected"] = expectations(view.era_on(day).rules.system, duels, events)[1][::2].copy()
    return view.labels.with_names(
        view.labels.with_names(pa.table(columns).sort_by("pool"), "player_a"), "player_b"
    )
