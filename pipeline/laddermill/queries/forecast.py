"""The chances in a league, a bracket or a race to come, from the ratings and how uncertain they are."""

import datetime as dt
import math
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import ndtri

from laddermill.base import limits
from laddermill.base.arrays import nth_of_each, run_starts, to_numpy
from laddermill.base.errors import DataError, UsageError, warn
from laddermill.base.hashing import mixed
from laddermill.base.text import counted, listed, quoted
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import HOME, LINKED_COPY, Matches
from laddermill.queries.annotate import Fixtures
from laddermill.queries.diff.played import Played
from laddermill.queries.entrants import Entrants
from laddermill.queries.history import scores_of
from laddermill.queries.predict import duels_of, expected_of_sides
from laddermill.rating import simulation
from laddermill.rating.draws import chances, draw_rates
from laddermill.rating.forecast import expectations
from laddermill.rating.rules import Rules
from laddermill.rating.state import EVENT, RATED
from laddermill.replay.view import LadderView

# A system with no deviation is judged by its errors in the matches of this many of the latest segments.
_SEGMENTS = 2
# How far the covariance of one player's errors in two matches in a row is taken to lie from 0 beforehand.
_LIKELY_COVARIANCE = 0.005
# The normal curve is fitted to the system's at a lead of this many deviations, which is a chance of 75%.
_FITTED_AT = 0.675


@dataclass(frozen=True)
class Runs:
    count: int
    seed: int
    # How many places `p_top` is for.
    places: int

    def __post_init__(self) -> None:
        for name, value, least in (
            ("runs", self.count, 1),
            ("seed", self.seed, 0),
            ("places", self.places, 1),
        ):
            if not isinstance(value, int | np.integer) or value < least:
                raise UsageError(f"{name} cannot be {quoted(value)}. Give a whole number, {least} or more.")

    def means(self, play: simulation.Play, size: int) -> simulation.Means:
        if size * self.count > limits.FORECAST_DRAWS:
            most = limits.FORECAST_DRAWS // size
            raise UsageError(f"A forecast of this size has a limit of {most:,} runs. Give fewer with --runs.")
        return simulation.simulate(play, size, self.count, self.places, self.seed)


class _Pool:
    """One pool on one day, with what its system knows of matches to come."""

    def __init__(self, view: LadderView, day: dt.date, player: int) -> None:
        self._view, self._day, self._cursor = view, day, view.cursor_for_predictions(day)
        self._name = view.pool_rules.pools[number := view.index.pool[player]]
        self.rules: Rules = view.era_on(day, self._name).rules
        self.draw_rate = draw_rates(self._cursor.pools)[number]
        # The deviation of a duel's luck, in points of rating.
        self.noise = float(self.spread(np.zeros(1), np.full(1, 1e-3))[0])

    def spread(self, deviation: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """The deviation of the normal curve that gives two such players the system's chance at this lead."""
        events = np.zeros((len(lead), 2), EVENT)
        events["rating_before"] = self.rules.traits.centre + np.outer(lead, [1, 0])
        events["deviation_before"] = deviation[:, None]
        duels = duels_of(np.zeros((len(lead), 2), np.int32), at_home=False)
        expected = expectations(self.rules.system, duels, events.ravel())[1][::2]
        return np.asarray(lead / np.maximum(ndtri(expected), 1e-12))

    def ahead(self, fixtures: Matches) -> tuple[np.ndarray, np.ndarray]:
        """The events of these sorted fixtures, and each seat's expected score."""
        later = replace(fixtures, time=np.maximum(fixtures.time, self._cursor.time))
        parts = [
            (events, expectations(rules.system, own, events)[1])
            for rules, own, events in self._cursor.look_ahead(later)
        ]
        events, expected = map(np.concatenate, zip(*parts, strict=True))
        return events, expected

    def events_of(self, players: np.ndarray) -> np.ndarray:
        return self.ahead(duels_of(players.astype(np.int32).repeat(2).reshape(-1, 2), at_home=False))[0][::2]

    def deviations(self, events: np.ndarray) -> np.ndarray:
        """In points of rating."""
        if math.isnan(self.rules.traits.deviation):
            return np.full(len(events), self._past_error())
        return np.asarray(events["deviation_before"] * self.rules.traits.points_per_deviation)

    def _past_error(self) -> float:
        """How far ratings have been from the truth.

        A wrong rating makes a player's surprises in two matches in a row go together, once the second is
        judged by the rating from before the first.
        """
        view, end = self._view, self._view.calendar.end_of(self._day)
        segments = view.reader.segments(NEVER, end)
        start = segments[-_SEGMENTS].extent.first_time - 1 if len(segments) > _SEGMENTS else NEVER
        parts = [np.zeros((4, 0))]
        for rules, matches, events in view.cursor(start, end, pool=self._name).parts_to(end):
            scored, expected = scores_of(rules.system, matches, events)
            slope = 4 * expected * (1 - expected) / (self.noise * math.sqrt(2 * math.pi))
            change = events["rating_after"] - events["rating_before"]
            parts.append(
                np.stack([matches.player, scored - expected, slope, change])[:, events["kind"] == RATED]
            )
        seats = np.concatenate(parts, axis=1)
        player, surprise, slope, change = seats[:, np.argsort(seats[0], kind="stable")]
        second = np.flatnonzero(~run_starts(player))
        if not len(second):
            return 0.0
        first = second - 1
        # This covariance is noisy in a short log, and near 0 if the system learns at the right pace.
        products = surprise[first] * surprise[second]
        trust = _LIKELY_COVARIANCE**2 / (_LIKELY_COVARIANCE**2 + np.mean(products**2) / len(products))
        covariance = trust * products.mean() + np.mean(surprise[first] * slope[second] * change[first])
        return math.sqrt(max(covariance / np.mean(slope[first] * slope[second]), 0))


def _table(view: LadderView, players: np.ndarray, means: simulation.Means, **columns: np.ndarray) -> pa.Table:
    table = pa.table(
        {"player": view.index.names.take(players), **columns, "p_first": means.first, "p_top": means.top}
    )
    order = np.lexsort((to_numpy(pc.rank(table["player"])), means.place, -means.first))
    return view.labels.with_names(table.take(order))


def of_league(
    fixtures: Fixtures,
    since: Day | None,
    points: tuple[float, ...],
    neutral: bool,
    runs: Runs,
    name: str | None,
) -> pa.Table:
    view = fixtures.view
    after, end = NEVER if since is None else view.time_before(since), view.calendar.end_of(fixtures.day)
    if after > end:
        raise UsageError(f"--from is after {fixtures.day}, the day of the forecast. Give an earlier day.")
    matches = _still_to_play(fixtures, _of_one_league(fixtures, name), after)
    _check_sides(fixtures, matches)
    matches = replace(matches, flags=matches.flags & ~np.uint8(HOME if neutral else 0))
    pool = _Pool(view, fixtures.day, matches.player[0])
    players, won = np.unique(matches.player), np.zeros(len(view.index))
    if since is not None:
        players = _with_rivals(view, players, after, end)
        won[players] = np.dot(points, _record(view, players, after, end))
    events, expected = pool.ahead(matches)
    odds = chances(expected_of_sides(matches, expected)[matches.offsets[:-1]], pool.draw_rate)
    side = np.cumsum(run_starts(matches.side)) - 1
    share = matches.filled("share")
    reach = pool.deviations(events) * share / np.bincount(side, share)[side]
    rows = np.searchsorted(players, matches.player)
    league = simulation.League(matches.offsets, rows, matches.side, reach, odds["p_a"], odds["p_b"])
    means = runs.means(simulation.league(league, pool.noise, won[players], points), len(rows) + len(players))
    return _table(
        view, players, means, points=won[players], expected_points=means.counted, expected_place=means.place
    )


def _still_to_play(fixtures: Fixtures, matches: Matches, after: int) -> Matches:
    """Without the matches that the ladder has, and those up to `after`. So the log itself can be given."""
    if not any("played_at" in log.layout.columns for log in fixtures.feed.logs):
        return matches
    view, label, is_played = fixtures.view, fixtures.feed.logs[0].label, _are_played(fixtures, matches)
    is_dated = matches.time != 0
    left = matches.filter(~(is_played | is_dated & (matches.time <= after)))
    if not left:
        raise DataError(
            f"{label} has no match left to play: the ladder has them all already, or they are dated before "
            "--from. Add the fixtures, or forecast from an earlier day with --as-of."
        )
    overdue = left.filter((left.time != 0) & (left.time < view.calendar.start_of(fixtures.day)))
    if overdue and is_played.any():
        # In a log, such a row may as well be cancelled, skipped or repeated as postponed.
        players = view.index.names.take(overdue.slice(0, 1).player).to_pylist()
        raise DataError(
            f"{label} has matches that the ladder has already, and a past one that it lacks: "
            f"{listed(players)} on {view.calendar.day_of(overdue.time[0])}. If that was postponed, give it "
            "its new date. Otherwise give a later --from, or a file with only the fixtures."
        )
    if overdue:
        warn(
            f"The forecast plays {counted(len(overdue), 'fixture')} dated before {fixtures.day}, its own "
            "day. The ladder has no such match, so they are taken as postponed."
        )
    if len(left) < len(matches):
        warn(
            f"The forecast plays {counted(len(left), 'fixture')}, and leaves out "
            f"{len(matches) - len(left):,} that the ladder has already, or that are dated before --from."
        )
    return left


def _are_played(fixtures: Fixtures, matches: Matches) -> np.ndarray:
    """Each stored match accounts for one fixture with its day and its sides."""
    view, calendar = fixtures.view, fixtures.view.calendar

    def keys(matches: Matches) -> np.ndarray:
        first, others = (
            mixed(np.add.reduceat(mixed(matches.player + 1) * is_on_it, matches.offsets[:-1]))
            for is_on_it in (matches.side == 0, matches.side != 0)
        )
        return mixed((first + others) ^ calendar.days_of(matches.time).astype(np.uint64))

    in_pool = view.index.pool == view.index.pool[matches.player[0]]
    wanted = replace(view.replay_input, banned=None, only=in_pool)
    after, own = calendar.start_of(calendar.day_of(matches.time[0])) - 1, keys(matches)
    count, latest = np.zeros(len(own), np.int64), np.full(len(own), NEVER)
    for batch in filter(None, wanted.batches(after, calendar.end_of(fixtures.day))):
        stored = wanted.with_copies(batch)
        order = np.argsort(theirs := keys(stored), kind="stable")
        start, stop = (np.searchsorted(theirs[order], own, side) for side in ("left", "right"))
        count += stop - start
        latest = np.where(stop > start, stored.time[order[stop - 1]], latest)
    # On the forecast's own day, a later time of day means a second match.
    is_another = (latest > calendar.start_of(fixtures.day)) & (matches.time > latest)
    return np.asarray((nth_of_each(own) < count) & ~is_another)


def _of_one_league(fixtures: Fixtures, pool: str | None) -> Matches:
    view, stored = fixtures.view, Matches.concat(list(filter(None, fixtures.of_each_log))).sorted()
    matches, label = replace(view.replay_input, banned=None).prepared(stored), fixtures.feed.logs[0].label
    if pool is not None:
        # For a pool that includes others, their fixtures count.
        wanted = replace(view.replay_input, only=view.index.in_pool(pool))
        matches = wanted.with_copies(matches)
        matches = matches.filter(wanted.are_wanted(matches))
        matches = replace(matches, flags=matches.flags & ~np.uint8(LINKED_COPY))
    pools = view.index.pools.take(np.unique(view.index.pool[matches.player])).to_pylist()
    if not pools:
        raise DataError(f"{label} has no fixture of the pool {quoted(pool)}.")
    if len(pools) > 1:
        raise DataError(
            f"{label} has fixtures of the pools {listed(pools)}, and a league has one. Choose with --pool."
        )
    return matches


def _check_sides(fixtures: Fixtures, matches: Matches) -> None:
    view, label = fixtures.view, fixtures.feed.logs[0].label
    if matches.side.max() > 1:
        raise DataError(
            f"{label} has a match of over two sides, and a league has none. For one race, use --field."
        )
    seats = np.sort(np.repeat(np.arange(len(matches)), matches.sizes) * len(view.index) + matches.player)
    if len(again := seats[~run_starts(seats)]):
        name = quoted(view.index.names[again[0] % len(view.index)].as_py())
        raise DataError(f"{label} has a match with {name} twice, under two names. Mend or delete it.")


def _record(view: LadderView, players: np.ndarray, after: int, until: int) -> list[np.ndarray]:
    """These players' wins, draws and losses in this span."""
    played, cursor = Played(view), view.cursor(after, until)
    before = played.tallies(cursor.states, players)
    for matches, events in cursor.events_to(until):
        played.add(matches, events)
    now = played.tallies(cursor.states, players)
    return [now[result] - before[result] for result in ("wins", "draws", "losses")]


def _with_rivals(view: LadderView, players: np.ndarray, after: int, until: int) -> np.ndarray:
    """These players, and whoever is connected to them by matches in this span. Some may have none left."""
    wanted = replace(view.replay_input, only=view.index.pool == view.index.pool[players[0]])
    batches = list(map(wanted.with_copies, wanted.batches(after, until)))
    is_member, count = np.zeros(len(view.index), bool), 0
    is_member[players] = True
    while count < (count := int(is_member.sum())):
        for matches in batches:
            is_member[
                matches.player[np.repeat(matches.any_seat(is_member[matches.player]), matches.sizes)]
            ] = True
    return np.flatnonzero(is_member)


def of_bracket(entrants: Entrants, runs: Runs) -> pa.Table:
    view, players, lines = entrants.view, entrants.players, len(entrants.is_bye)
    if lines & (lines - 1):
        raise DataError(
            f"{entrants.label} has {counted(lines, 'row')}, and a bracket needs a power of two. "
            f"Fill it up to {1 << lines.bit_length():,}, with BYE beside each player who has no first match."
        )
    pool = _Pool(view, entrants.day, players[0])
    events = pool.events_of(players)

    def chance_of(pairs: np.ndarray) -> np.ndarray:
        duels = duels_of(pairs.astype(np.int32), at_home=False)
        odds = chances(expectations(pool.rules.system, duels, events[pairs.ravel()])[1][::2], pool.draw_rate)
        # A draw is played again.
        return np.asarray(odds["p_a"] / (odds["p_a"] + odds["p_b"]))

    draw = np.where(entrants.is_bye, simulation.BYE, np.cumsum(~entrants.is_bye) - 1)
    means = runs.means(simulation.bracket(draw, pool.deviations(events), pool.noise, chance_of), 4 * lines)
    return _table(view, players, means, expected_wins=means.counted)


def of_field(entrants: Entrants, runs: Runs) -> pa.Table:
    pool = _Pool(entrants.view, entrants.day, entrants.players[0])
    events = pool.events_of(entrants.players)
    deviation = np.nan_to_num(events["deviation_before"])
    in_points = deviation * pool.rules.traits.points_per_deviation
    # A duel's spread is that of two performances.
    spread = pool.spread(deviation, _FITTED_AT * np.sqrt(pool.noise**2 + 2 * in_points**2)) / math.sqrt(2)
    means = runs.means(simulation.field(events["rating_before"] + events["adjustment"], spread), len(events))
    return _table(entrants.view, entrants.players, means, expected_place=means.place)
