"""A few matches as sentences, by which a user sees whether a log was read rightly."""

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import run_starts
from laddermill.model.matches import NO_PLACE, Matches
from laddermill.replay.view import LadderView

_MOST_SIDES = 4


def examples(view: LadderView) -> list[str]:
    """The first, a middle and the last decided match of the first segment."""
    matches, names = next(view.reader.matches()), view.reader.roster().names.strings
    rows = np.flatnonzero(matches.any_seat(matches.place > 1))
    rows = rows if len(rows) >= 3 else np.arange(len(matches))
    chosen = (matches.slice(row, row + 1) for row in dict.fromkeys(rows[[0, len(rows) // 2, -1]].tolist()))
    return [f"{view.calendar.day_of(match.time[0])}: {_in_words(match, names)}" for match in chosen]


def _in_words(match: Matches, names: pa.Array) -> str:
    heads = sorted(np.flatnonzero(run_starts(match.side)), key=lambda seat: match.place[seat])
    sides = [
        " and ".join(names.take(match.player[match.side == match.side[seat]]).to_pylist()) for seat in heads
    ]
    scores = (
        []
        if match.score is None or np.isnan(match.score).any()
        else [f"{match.score[seat]:g}" for seat in heads]
    )
    if len(sides) == 2:
        verb = "met" if match.place[0] == NO_PLACE else "drew with" if match.place.max() == 1 else "beat"
        return f"{sides[0]} {verb} {sides[1]} {'-'.join(scores)}".rstrip()
    placed = [f"{match.place[seat]}. {side}" for seat, side in zip(heads, sides, strict=True)]
    placed = [f"{side} ({score})" for side, score in zip(placed, scores, strict=True)] if scores else placed
    return ", ".join(placed[:_MOST_SIDES]) + (
        f" and {len(placed) - _MOST_SIDES} more" if len(placed) > _MOST_SIDES else ""
    )
