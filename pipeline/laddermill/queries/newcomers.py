"""How far each player was above expectation in their first games."""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import nth_of_each
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import Matches
from laddermill.queries.health import events_in, span_of
from laddermill.queries.history import seat_scores
from laddermill.queries.pairs import ranked
from laddermill.queries.places import places_of
from laddermill.queries.standings import check_top
from laddermill.rating.state import RATED
from laddermill.replay.view import LadderView

_FIRST_GAMES = 15
# Sums over a player's first games. `miss` is the score less the expected score. `stat` and `lead` are their
# own figure and their rating, each less its mean in the match, in the games that `stats` counts.
_PRODUCTS = ("miss*miss", "stat*stat", "stat*lead", "lead*lead", "miss*stat", "miss*lead")
_SUMS = np.dtype(
    [(name, "f8") for name in ("games", "score", "expected", "variance", "stats", "stat", "lead", *_PRODUCTS)]
)
# Fewer newcomers cannot show what is usual in their pool.
_FEWEST_NEWCOMERS = 10
_WITHIN_ONE_DEVIATION = 0.6827
# Keeps the variance of a sum over all the first games well above zero.
_LEAST_CORRELATION = -0.05


def newcomers(
    view: LadderView, pool: str | None, since: Day | None, until: Day | None, top: int | None
) -> pa.Table:
    """A row for each player whose first game ever is in these days, the largest `z` first."""
    check_top(top)
    index, start = view.index, view.calendar.start_of(span_of(view, since, until)[0])
    sums, began = np.zeros(len(index), _SUMS), np.full(len(index), NEVER)
    # Earlier newcomers are not listed, but they show what is usual.
    for matches, events in events_in(view, pool, None, until):
        is_first = events["games_before"] == 0
        np.maximum.at(began, matches.player[is_first], np.repeat(matches.time, matches.sizes)[is_first])
        is_due = (began != NEVER) & (sums["games"] < _FIRST_GAMES)
        seats = np.flatnonzero(is_due[matches.player] & (events["kind"] == RATED))
        players = matches.player[seats]
        is_early = sums["games"][players] + nth_of_each(players.astype(np.uint64)) < _FIRST_GAMES
        if is_early.any():
            for name, values in _figures(view, matches, events, seats[is_early]).items():
                np.add.at(sums[name], players[is_early], values)
    players = np.flatnonzero(sums["games"])
    sums, pools = sums[players], index.pool[players]
    z = np.empty(len(players))
    for own in np.split(np.argsort(pools, kind="stable"), np.cumsum(np.bincount(pools))):
        z[own] = _z(sums[own])
    columns = {
        "pool": index.pools.take(pools),
        "player": index.names.take(players),
        "games": sums["games"].astype(np.int64),
        **{name: sums[name] / sums["games"] for name in ("score", "expected")},
        "z": z,
    }
    table = pa.table(columns).filter(began[players] >= start)
    return view.labels.with_names(ranked(table, ["z"], ["player"], top))


def _figures(
    view: LadderView, matches: Matches, events: np.ndarray, seats: np.ndarray
) -> dict[str, np.ndarray]:
    """What each of these seats adds to its player's `_SUMS`."""
    score, expected = (values[seats] for values in seat_scores(view, matches, events))
    sides = places_of(matches, events).sides[seats]
    stats, stat, lead = (values[seats] for values in _own_figures(matches, events))
    factors = {"miss": score - expected, "stat": stat, "lead": lead}
    return {
        "games": np.ones(len(seats)),
        "score": score,
        "expected": expected,
        # A place in a large field varies a third as much as a win or a loss does.
        "variance": expected * (1 - expected) * (sides + 1) / (3 * np.maximum(sides - 1, 1)),
        "stats": stats,
        "stat": stat,
        "lead": lead,
        **{name: factors[name[:4]] * factors[name[5:]] for name in _PRODUCTS},
    }


def _own_figures(matches: Matches, events: np.ndarray) -> np.ndarray:
    """For each seat, 1 if its `stat` can be compared, then that and its rating less their match's means."""
    figures = np.zeros((3, len(events)))
    if matches.stat is None:
        return figures
    stat = matches.stat if matches.stat_against is None else matches.stat - matches.stat_against
    known = np.flatnonzero(~np.isnan(stat) & events["counts"])
    match = np.repeat(np.arange(len(matches)), matches.sizes)[known]
    count = np.bincount(match)[match]
    figures[0, known] = count > 1
    for row, values in ((1, stat[known]), (2, events["rating_before"][known])):
        figures[row, known] = values - np.bincount(match, values)[match] / count
    return figures


def _z(sums: np.ndarray) -> np.ndarray:
    """Each of one pool's newcomers' surprises, added up and divided by the deviation of such a sum."""
    pool = {name: sums[name].sum() for name in _SUMS.names or ()}
    games = sums["games"]
    # Draws make results vary less. The 1s stand for a few games without any, for a pool that has few.
    variance = sums["variance"] * (pool["miss*miss"] + 1) / (pool["variance"] + 1)
    surprise = sums["score"] - sums["expected"]
    # The expected `stat` is read from a line through the pool's stats and leads.
    slope = pool["stat*lead"] / pool["lead*lead"] if pool["lead*lead"] else 0.0
    unexplained = pool["stat*stat"] - slope * pool["stat*lead"]
    if unexplained > 1e-9 * pool["stat*stat"]:
        # A game's `stat` counts as much as its result, and the two are not independent.
        per_game = variance.sum() / pool["games"]
        weight = np.sqrt(per_game * pool["stats"] / unexplained)
        covariance = weight * (pool["miss*stat"] - slope * pool["miss*lead"]) / pool["stats"]
        surprise += weight * (sums["stat"] - slope * sums["lead"])
        variance += sums["stats"] * max(per_game + 2 * covariance, 0)
    z = surprise / np.sqrt(np.maximum(variance, 1e-12))
    # Ordinary newcomers differ in skill, so one player's games are correlated. This is the correlation that
    # puts the right share of the pool within one deviation, which a few strong newcomers hardly change.
    several = games > 1
    if several.sum() >= _FEWEST_NEWCOMERS:
        correlation = np.quantile((z[several] ** 2 - 1) / (games[several] - 1), _WITHIN_ONE_DEVIATION)
        z /= np.sqrt(1 + max(correlation, _LEAST_CORRELATION) * (games - 1))
    return np.asarray(z)
