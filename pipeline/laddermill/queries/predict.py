"""What is known before a match and what is expected of it, for rows of a log or for two players."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_starts
from laddermill.base.errors import DataError
from laddermill.base.text import quoted
from laddermill.model.calendar import Day
from laddermill.model.matches import HOME, UNPLAYED, Matches
from laddermill.queries.standings import nullable
from laddermill.rating.disconnects import as_rated
from laddermill.rating.draws import DrawRates, chances
from laddermill.rating.forecast import expectations
from laddermill.rating.system import Formulas
from laddermill.replay.view import LadderView

Figures = dict[str, np.ndarray]


def seat_figures(
    system: Formulas, matches: Matches, events: np.ndarray, pool_of_player: np.ndarray, draws: DrawRates
) -> Figures:
    """Each seat's figures before and after its match. `draws` is fitted on the rated matches.

    Nobody knew beforehand who would leave, so `expected` is against all the sides that started.
    """
    scored, expected = expectations(system, matches, events)
    rated, rated_events = as_rated(matches, events)
    rated_expected = expected
    if rated is not matches:
        scored, rated_expected = expectations(system, rated, rated_events)
    firsts, sizes = rated.offsets[:-1], matches.sizes
    is_fitted = (rated.side[rated.offsets[1:] - 1] == 1) & rated_events["counts"][firsts]
    if rated.are_duels:
        side_a = rated_expected[::2]
    else:
        is_side_a = rated.side == 0
        side_a = np.add.reduceat(rated_expected * is_side_a, firsts) / np.add.reduceat(1 * is_side_a, firsts)
    pool = pool_of_player[rated.player[firsts]]
    rates = draws.before_each(pool, side_a, np.where(is_fitted, scored[firsts], np.nan))
    after = events["rating_after"].copy()
    if (unplayed := matches.flags & UNPLAYED > 0).any():
        after[np.repeat(unplayed, sizes)] = np.nan
    return {
        "rating_before": events["rating_before"],
        "deviation_before": events["deviation_before"],
        "expected": expected,
        "draw_rate": np.repeat(rates, sizes),
        "rating_after": after,
    }


def side_figures(matches: Matches, seats: Figures) -> Figures:
    """Turn `seat_figures` into figures for each match of two sides. A team is the mean of its players."""
    sides = seats
    if not matches.are_duels:
        starts = np.flatnonzero(run_starts(matches.side))
        sizes = np.diff(starts, append=len(matches.side))
        sides = {name: np.add.reduceat(values, starts) / sizes for name, values in seats.items()}
    figures: Figures = {}
    for name, values in sides.items():
        what, _, when = name.partition("_")
        if when in ("before", "after"):
            figures |= {f"{what}_a_{when}": values[::2], f"{what}_b_{when}": values[1::2]}
        else:
            figures[name] = values[::2]
    return figures


def expected_of_sides(matches: Matches, expected: np.ndarray) -> np.ndarray:
    """For each seat, the mean of its side, in which each player counts with their share of the match.

    NaN among more than two sides, where `expected` is the share of them that one beats, and no chance to win.
    """
    is_first = run_starts(np.repeat(np.arange(len(matches)), matches.sizes), matches.side)
    side = np.cumsum(is_first) - 1
    share = np.ones(len(expected)) if matches.share is None else matches.share
    means = np.bincount(side, share * expected) / np.bincount(side, share)
    are_many = matches.side[matches.offsets[1:] - 1] > 1
    return np.where(np.repeat(are_many, matches.sizes), np.nan, means[side])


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
    cursor, count = view.cursor_for_predictions(day), len(pools)
    duels = replace(duels_of(players, at_home=not neutral), time=np.full(count, cursor.time))
    draws, figures = DrawRates(cursor.pools), defaultdict[str, np.ndarray](lambda: np.empty(count))
    standings = view.after_idle(cursor.states, day)
    for rules, own, events in cursor.look_ahead(duels):
        # The standings count a rating period that is still open as missed, and a match in it does not.
        events["deviation_before"] = standings.deviation[own.player]
        for name, values in side_figures(
            own, seat_figures(rules.system, own, events, index.pool, draws)
        ).items():
            figures[name][own.arrival] = values
    columns = {"as_of": pa.repeat(day, count), "pool": index.pools.take(pools)}
    for side, letter in enumerate("ab"):
        columns[f"player_{letter}"] = index.names.take(players[:, side].copy())
    for name in ("rating_a", "rating_b", "deviation_a", "deviation_b"):
        columns[name] = nullable(figures[f"{name}_before"])
    columns["expected"] = figures["expected"]
    table = view.labels.with_names(view.labels.with_names(pa.table(columns), "player_a"), "player_b")
    for name, chance in chances(figures["expected"], figures["draw_rate"]).items():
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
        side=np.tile(np.arange(2, dtype=np.int32), count),
        place=np.zeros(2 * count, np.int32),
        left=np.zeros(2 * count, np.uint8),
    )
