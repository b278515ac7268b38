"""Predictions from a ladder, of one player against another."""

import datetime as dt

import numpy as np
import pyarrow as pa

from laddermill.base.errors import DataError
from laddermill.base.text import quoted
from laddermill.base.workers import read_ahead
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import HOME, Matches
from laddermill.queries.predictions import seat_figures, side_figures
from laddermill.queries.standings import nullable
from laddermill.rating.draws import DrawRates, chances
from laddermill.rating.state import EVENT, VOID
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView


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
    states = view.states_on(day)
    idle = view.after_idle(states, day)
    events = np.zeros(players.size, EVENT)
    events["kind"], events["games_before"] = VOID, states["games"][players.ravel()]
    events["rating_before"], events["deviation_before"] = (
        idle.rating[players.ravel()],
        idle.deviation[players.ravel()],
    )
    duels = duels_of(players, at_home=not neutral)
    columns = {"as_of": pa.repeat(day, len(pools)), "pool": index.pools.take(pools)}
    for side, letter in enumerate("ab"):
        columns[f"player_{letter}"] = index.names.take(players[:, side].copy())
    for name, values in (("rating", idle.rating), ("deviation", idle.deviation)):
        columns |= {
            f"{name}_{letter}": nullable(values[players[:, side]]) for side, letter in enumerate("ab")
        }
    draws, (expected, draw_rate) = draws_until(view, day, states), np.empty((2, len(pools)))
    for book, own, rows, seats in view.pool_rules.parts(duels):
        system = book.at(view.calendar.end_of(day)).rules.system
        figures = side_figures(own, seat_figures(system, own, events[seats], index.pool, draws))
        expected[rows], draw_rate[rows] = figures["expected"], figures["draw_rate"]
    columns["expected"] = expected
    table = view.labels.with_names(view.labels.with_names(pa.table(columns), "player_a"), "player_b")
    for name, chance in chances(expected, draw_rate).items():
        table = table.append_column(name, [chance])
    return table.sort_by("pool")


def duels_of(players: np.ndarray, at_home: bool) -> Matches:
    """An unplayed match for each pair."""
    count = len(players)
    return Matches(
        time=np.zeros(count, np.int64),
        arrival=np.arange(count),
        flags=np.full(count, HOME * at_home, np.uint8),
        offsets=np.arange(0, 2 * count + 1, 2, dtype=np.int32),
        player=players.ravel(),
        side=np.tile(np.arange(2, dtype=np.int16), count),
        place=np.zeros(2 * count, np.int16),
        left=np.zeros(2 * count, np.uint8),
    )


def draws_until(view: LadderView, day: dt.date, states: np.ndarray) -> DrawRates:
    """This takes a replay from the start, unless there has been no draw."""
    draws, end = DrawRates(len(view.index.pools)), view.calendar.end_of(day)
    if states["draws"].any():
        cursor = Cursor(view.replay_input, view.replay_input.first_states(), NEVER, end)
        for rules, matches, events in read_ahead(cursor.parts_to(end, lambda m: m.arrival >= 0)):
            seat_figures(rules.system, matches, events, view.index.pool, draws)
    return draws
