"""The system that `init` proposes: the one that predicts the start of a log best."""

from dataclasses import dataclass

import numpy as np

from laddermill.base.workers import Runtime
from laddermill.jobs.evaluate import under_trial
from laddermill.model.settings import Given
from laddermill.queries.scoring import score_replay
from laddermill.rating.rules import defaults_of
from laddermill.rating.systems import SYSTEMS
from laddermill.replay.view import LadderView

_MOST_SEATS = 100_000
# With fewer, chance would pick the system.
_FEWEST_MATCHES = 100
_ADVANTAGE = 60
_FOR_LEAVERS = "portal-glicko"


@dataclass(frozen=True)
class Choice:
    settings: Given
    reason: str


def choose_system(view: LadderView, has_home_side: bool, runtime: Runtime) -> Choice:
    version = view.reader.version
    matches = next(view.reader.matches())
    count = min(len(matches), int(np.searchsorted(matches.offsets, _MOST_SEATS)))
    has_teams = bool((matches.sizes > np.maximum.reduceat(matches.side, matches.offsets[:-1]) + 1).any())
    if any(own.left.any() for own in view.reader.matches()):
        return Choice(
            {"system": _FOR_LEAVERS}, "The log has leavers, and this system has decay and bombs on."
        )
    if count < _FEWEST_MATCHES:
        return Choice({"system": "glicko2"}, "The log is too short to compare the systems on.")

    # As in `evaluate`, the last fifth is scored. If all is on one day, all is.
    until = int(matches.time[count - 1])
    after = view.calendar.start_of(view.calendar.day_of(matches.time[count * 4 // 5])) - 1
    trials: list[Given] = []
    for name in SYSTEMS:
        trials.append({"system": name})
        if has_home_side and "rating.advantage" in defaults_of(name):
            trials.append({"system": name, "rating": {"advantage": _ADVANTAGE}})
        if has_teams and "rating.average_teams" in defaults_of(name):
            trials.append({"system": name, "rating": {"average_teams": True}})
    scored = []
    # The first time after an install, each system has to be compiled.
    with runtime.stage("Comparing systems", len(trials), "trials") as advance:
        for trial in trials:
            own = under_trial(view, trial)
            scored.append((score_replay(own.replay_input, after, until, False).log_loss, trial))
            advance(1)
    loss, settings = min(scored, key=lambda pair: pair[0])
    reason = (
        f"Of the {len(SYSTEMS)} systems, it predicts {'the' if count == version.matches else 'the first'} "
        f"{count:,} matches best: a log loss of {loss:.4f}, where a coin has 0.6931."
    )
    return Choice(settings, reason)
