"""How well a system predicts matches, each before it is rated."""

import datetime as dt
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import FOREVER, NEVER, Day
from laddermill.model.matches import Matches, as_batch
from laddermill.queries.hindsight import rated_matches
from laddermill.rating.draws import DrawRates, chances
from laddermill.rating.forecast import (
    BANDS,
    CLOSEST_TO_CERTAIN,
    MORNING,
    OUTCOME,
    TALLY,
    hold_mornings,
    tally,
)
from laddermill.rating.state import EVENT, POOL
from laddermill.rating.timeline import NOISE, Predictor, Timeline
from laddermill.replay.cursor import Cursor, ReplayInput, are_real, every_match
from laddermill.replay.pool_rules import PoolRules
from laddermill.replay.view import LadderView

_TRAINING_SHARE = 0.8
_FIGURES = ("log_loss", "brier", "accuracy", "log_loss_3", "behind", "behind_error")
_SCORES = pa.schema({"system": pa.string(), "matches": pa.int64(), **dict.fromkeys(_FIGURES, pa.float64())})
# Matches go into this many folds in turn. How two systems differ from fold to fold gives the standard error.
_FOLDS = 1021
# `tally` under some system.
_Tally = Callable[[Matches, np.ndarray, np.ndarray], np.ndarray]


class Score:
    """Sums over the matches later than `after`. Earlier matches only fit the draw rates."""

    def __init__(self, replay_input: ReplayInput, after: int, levels: np.ndarray | None) -> None:
        """With `levels`, as `PoolRules` has them, each match is predicted from earlier days alone."""
        self._input, self._after, self._levels = replay_input, after, levels
        self._pool, self._calendar = replay_input.pool_rules.pool_of_player, replay_input.schedule.calendar
        self._draws = DrawRates(np.zeros(len(replay_input.pool_rules.pools), POOL))
        self._mornings = np.zeros(0 if levels is None else len(levels), MORNING)
        self._mornings["day"] = NEVER
        self.totals = np.zeros(BANDS, TALLY)
        self._fold_loss, self._fold_size = np.zeros((2, _FOLDS))
        self._scored, self._duels, self._loss_3 = 0, 0, 0.0

    def add(self, tally_of: _Tally, matches: Matches, events: np.ndarray) -> None:
        """Add the next matches, which lie all before `after` or all after it."""
        days, counts = None, matches.time[0] > self._after
        if self._levels is not None:
            days = self._calendar.days_of(matches.time)
            hold_mornings(as_batch(matches), days, self._levels, self._mornings, events)
            if not (is_wanted := self._input.are_wanted(matches)).all():
                events = events[np.repeat(is_wanted, matches.sizes)]
                matches, days = matches.filter(is_wanted), days[is_wanted]
        outcomes = tally_of(matches, events, self.totals if counts else np.zeros(BANDS, TALLY))
        expected, scored = outcomes["expected"], outcomes["scored"]
        pool = self._pool.take(matches.player.take(matches.offsets[:-1]))
        rates = self._draws.before_each(pool, expected, scored, days)
        if not counts:
            return
        chance = np.select(
            [scored == 1, scored == 0.5, scored == 0], list(chances(expected, rates).values()), 1
        )
        self._loss_3 -= np.log(np.maximum(chance, CLOSEST_TO_CERTAIN)).sum()
        self._duels += int(np.count_nonzero(scored >= 0))
        # Hindsight sees only rated matches, so only those go into folds. Then all systems' folds are alike.
        losses = outcomes["log_loss"][outcomes["log_loss"] >= 0]
        folds = (self._scored + np.arange(len(losses))) % _FOLDS
        self._fold_loss += np.bincount(folds, losses, _FOLDS)
        self._fold_size += np.bincount(folds, minlength=_FOLDS)
        self._scored += len(losses)

    @property
    def matches(self) -> int:
        return int(self._fold_size.sum())

    def mean(self, name: str, over: str = "weight") -> float | None:
        weight = self.totals[over].sum()
        return float(self.totals[name].sum() / weight) if weight else None

    @property
    def log_loss(self) -> float:
        return self.mean("log_loss") or math.inf

    @property
    def log_loss_3(self) -> float | None:
        return self._loss_3 / self._duels if self._duels else None

    def behind(self, best: "Score") -> tuple[float | None, float | None]:
        """How much higher the log loss is than that of `best`, and the paired standard error of that."""
        if min(self.matches, best.matches) < 2:
            return None, None
        own, other = ((s._fold_loss - s.log_loss * s._fold_size) / s.matches for s in (self, best))
        folds = min(self.matches, _FOLDS)
        return self.log_loss - best.log_loss, math.sqrt(((own - other) ** 2).sum() * folds / (folds - 1))


def first_test_day(view: LadderView, given: Day | None, only: np.ndarray | None = None) -> dt.date:
    """The given day, or else the day on which the last fifth of the matches begins."""
    if given is not None:
        return view.first_of(given)
    if only is not None:
        # The matches of banned players count here, as they do for a whole ladder.
        wanted = replace(view.replay_input, only=only, banned=None)
        batches = map(wanted.with_copies, wanted.batches(NEVER, FOREVER))
        parts = (own.time[are_real(own) & wanted.are_wanted(own)] for own in batches)
        times = np.concatenate([np.zeros(0, np.int64), *parts])
        return view.calendar.day_of(times[int(len(times) * _TRAINING_SHARE)]) if len(times) else view.as_of
    position = int(view.reader.version.matches * _TRAINING_SHARE)
    for segment in view.reader.version.segments:
        if position < segment.extent.count:
            break
        position -= segment.extent.count
    return view.calendar.day_of(view.reader.load(segment).time[position])


def tally_by_pools(
    pool_rules: PoolRules, matches: Matches, events: np.ndarray, totals: np.ndarray
) -> np.ndarray:
    """`tally`, with each match under its own pool's system."""
    outcomes = np.empty(len(matches), OUTCOME)
    for part in pool_rules.parts(matches):
        outcomes[part.rows] = tally(part.rules.system, part.matches, events[part.seats], totals)
    return outcomes


def score_replay(replay_input: ReplayInput, after: int, until: int, by_day: bool) -> Score:
    """Replay from the start, and score the matches later than `after`, up to and including `until`."""
    pool_rules = replay_input.pool_rules
    score = Score(replay_input, after, pool_rules.levels if by_day else None)
    if by_day and replay_input.only is not None:
        # A player's first match of the day may be in another pool of the link.
        is_linked = pool_rules.levels != np.arange(len(pool_rules.levels))
        seen = replay_input.only | (pool_rules.with_families(replay_input.only) & is_linked)
        replay_input = replace(replay_input, only=seen)
    cursor = Cursor(replay_input, replay_input.first_states(), NEVER, until)
    tally_of = functools.partial(tally_by_pools, pool_rules)
    # Only matches of two sides fit the draw rates, and a large match is costly to predict.
    for stop, watch in ((after, _may_have_two_sides), (until, every_match)):
        for matches, events in cursor.events_to(stop, watch):
            score.add(tally_of, matches, events)
    return score


def _may_have_two_sides(matches: Matches) -> np.ndarray:
    """For each match, whether it has two sides, or may have had only two that finished."""
    sides = matches.side[matches.offsets[1:] - 1] + 1
    if matches.are_duels or not matches.left.any():
        return np.asarray(sides == 2)
    return np.asarray(sides - np.add.reduceat(matches.left, matches.offsets[:-1], dtype=int) <= 2)


def _score_hindsight(replay_input: ReplayInput, after: int, until: int, by_day: bool) -> Score:
    """Like `score_replay`, but always by day."""
    pool_of_player = replay_input.pool_rules.pool_of_player
    settings, calendar = replay_input.schedule.settings.hindsight, replay_input.schedule.calendar
    unlinked = np.arange(len(pool_of_player), dtype=np.int32)
    score, matches = (
        Score(replay_input, after, unlinked),
        rated_matches(replay_input, NEVER, until),
    )
    if matches is not None:
        timeline = Timeline(
            matches, calendar.days_of(matches.time), pool_of_player, settings, knows_later=False
        )
        events = np.zeros(len(matches.player), EVENT)
        events["place"], events["counts"] = matches.place, True
        for start, stop in timeline.day_by_day():
            seats = slice(*matches.offsets[[start, stop]])
            rating, variance = timeline.estimates(matches.player[seats], timeline.graph.day[start])
            # A draw margin evens an expected score out, much as this much more variance would.
            margin = NOISE * timeline.graph.draws["margin"][pool_of_player[matches.player[seats]]]
            events["rating_before"][seats] = rating
            events["deviation_before"][seats] = np.sqrt(variance + margin**2 / 2)
        predictor: Any = Predictor(settings.advantage)
        earlier = matches.between(NEVER, after)
        parts = earlier, matches.slice(len(earlier), len(matches))
        for part, own_events in zip(parts, np.split(events, [len(earlier.player)]), strict=True):
            if part:
                score.add(functools.partial(tally, predictor), part, own_events)
    return score


HINDSIGHT = "hindsight"


def scorer_of(name: str) -> Callable[[ReplayInput, int, int, bool], Score]:
    return _score_hindsight if name == HINDSIGHT else score_replay


def score_table(scores: Mapping[str, Score], coin_flip: bool) -> pa.Table:
    best = min(scores.values(), key=lambda score: score.log_loss)
    rows = []
    for name, score in scores.items():
        means = score.mean("log_loss"), score.mean("brier"), score.mean("correct", "decisive")
        rows.append((name, score.matches, *means, score.log_loss_3, *score.behind(best)))
    if coin_flip:
        fullest = max(scores.values(), key=lambda score: score.matches)
        decisive = fullest.mean("decisive") or 0
        figures = math.log(2), 0.25 * decisive, 0.5 if decisive else None
        thirds = None if fullest.log_loss_3 is None else math.log(2 if decisive == 1 else 3)
        rows.append(("coin flip", fullest.matches, *figures, thirds, None, None))
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCORES)


def calibration_table(scores: Mapping[str, Score]) -> pa.Table:
    """For each band of the favourite's expected result: the mean predicted and observed scores."""
    return pa.Table.from_pylist(
        [
            {
                "system": name,
                "band_from": (BANDS + number) / (2 * BANDS),
                "band_to": (BANDS + number + 1) / (2 * BANDS),
                "matches": band["weight"],
                "predicted": band["predicted"] / band["weight"],
                "observed": band["observed"] / band["weight"],
            }
            for name, score in scores.items()
            for number, band in enumerate(score.totals)
            if band["weight"]
        ]
    )
