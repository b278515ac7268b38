"""A ladder's rated matches, all in memory at once, which is how hindsight needs them."""

from dataclasses import replace

import numpy as np

from laddermill import limits
from laddermill.errors import DataError
from laddermill.model.matches import HOME, Matches
from laddermill.rating.rules import FORFEIT_IT
from laddermill.rating.state import RATED
from laddermill.replay.cursor import Cursor
from laddermill.replay.input import ReplayInput
from laddermill.runtime.machine import memory_bytes


def rated_matches(
    replay_input: ReplayInput, after: int, until: int, players: np.ndarray | None = None
) -> Matches | None:
    """With their places as rated. The replay says which count, so bans and leavers mean the same here."""
    _check_room(replay_input, after, until)
    cursor, batches = Cursor(replay_input, replay_input.first_states(after), after, until), []
    for matches, events in cursor.events_to(until):
        counts, score = matches.any_seat(events["kind"] == RATED), matches.score
        if players is not None:
            counts &= players[matches.player[matches.offsets[:-1]]]
        if score is not None and cursor.rules.unfinished == FORFEIT_IT:
            score = np.where(np.repeat(matches.any_seat(matches.left > 0), matches.sizes), np.nan, score)
        place, flags = events["place"].copy(), matches.flags & np.uint8(HOME)
        lean = replace(matches, place=place, flags=flags, score=score, order=None, order_rest=None, ids=None)
        batches.append(lean.filter(counts))
    return Matches.concat(batches) if any(batches) else None


def _check_room(replay_input: ReplayInput, after: int, until: int) -> None:
    segments = replay_input.reader.segments(after, until)
    if segments:
        first = replay_input.reader.load(segments[0])
        seats = sum(segment.extent.count for segment in segments) * len(first.player) / len(first)
        check_memory(seats * limits.HINDSIGHT_BYTES_PER_SEAT)


def check_memory(needed: float) -> None:
    if needed > memory_bytes():
        raise DataError(
            f"Hindsight holds all matches in memory. These need about {needed / 1e9:,.1f} GB, and there "
            f"are {memory_bytes() / 1e9:,.1f}. Use a larger one, or build a ladder of fewer matches."
        )
