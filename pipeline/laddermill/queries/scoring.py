"""How well a system predicts matches, each before it is rated."""

import datetime as dt
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import NEVER, Day
from laddermill.rating.forecast import BANDS, TALLY, tally
from laddermill.replay.cursor import Cursor
from laddermill.replay.input import ReplayInput
from laddermill.replay.view import LadderView

_TRAINING_SHARE = 0.8
_SCORES = pa.schema(
    {
        "system": pa.string(),
        "matches": pa.int64(),
        **dict.fromkeys(("log_loss", "brier", "accuracy"), pa.float64()),
    }
)


@dataclass(frozen=True)
class Score:
    matches: int
    totals: np.ndarray

    def mean(self, name: str, over: str = "weight") -> float | None:
        weight = self.totals[over].sum()
        return float(self.totals[name].sum() / weight) if weight else None

    @property
    def log_loss(self) -> float:
        return self.mean("log_loss") or math.inf


def first_test_day(view: LadderView, given: Day | None) -> dt.date:
    """By default, the day on which the last fifth of the matches begins."""
    if given is not None:
        return view.first_of(given)
    position = int(view.reader.version.matches * _TRAINING_SHARE)
    for segment in view.reader.version.segments:
        if position < segment.extent.count:
            break
        position -= segment.extent.count
    return view.calendar.day_of(view.reader.load(segment).time[position])


def score_replay(replay_input: ReplayInput, after: int, until: int) -> Score:
    """Replay from the start, and score the matches later than `after`, up to and including `until`."""
    cursor = Cursor(replay_input, replay_input.first_states(), NEVER, until)
    cursor.skip_to(after)
    totals = np.zeros(BANDS, TALLY)
    count = sum(
        tally(cursor.rules.system, matches, events, totals) for matches, events in cursor.events_to(until)
    )
    return Score(count, totals)


def score_table(scores: Mapping[str, Score], coin_flip: bool) -> pa.Table:
    rows = [
        (name, score.matches, score.mean("log_loss"), score.mean("brier"), score.mean("correct", "decisive"))
        for name, score in scores.items()
    ]
    if coin_flip:
        fullest = max(scores.values(), key=lambda score: score.matches)
        decisive = fullest.mean("decisive") or 0
        rows.append(("coin flip", fullest.matches, math.log(2), 0.25 * decisive, 0.5 if decisive else None))
    return pa.table(list(map(list, zip(*rows, strict=True))), schema=_SCORES)


def calibration_table(scores: Mapping[str, Score]) -> pa.Table:
    """For each band of the favourite's expected score: the mean that was predicted, and the one that came."""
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
