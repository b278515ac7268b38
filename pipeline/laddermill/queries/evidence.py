"""A ladder's rated matches, all in memory at once, which is how hindsight needs them."""

from dataclasses import replace

import numpy as np

from laddermill.base import limits
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import quoted
from laddermill.base.workers import memory_bytes
from laddermill.model.matches import WATCHED, Matches
from laddermill.rating.disconnects import left_aside, without_seats
from laddermill.rating.rules import FORFEIT_IT
from laddermill.replay.input import ReplayInput
from laddermill.replay.pool_rules import PoolRules


def rated_matches(
    replay_input: ReplayInput, after: int, until: int, players: np.ndarray | None = None
) -> Matches | None:
    """With their sides and places as rated. Where someone left, the replay says what became of the match."""
    _check_room(replay_input, after, until)
    batches, states = [], replay_input.first_states(after)
    pool_rules = replay_input.pool_rules
    for start, end in pool_rules.periods_between(after, until):
        for matches in replay_input.batches(start, end):
            counts, place, score = replay_input.are_rated(matches), matches.place, matches.score
            aside = np.zeros(len(place), bool)
            if matches.left.any():
                rows = np.flatnonzero(matches.any_seat(matches.left > 0))
                unfinished, seats, place = matches.take(rows), matches.seats_of(rows), place.copy()
                watched = replace(unfinished, flags=unfinished.flags | np.uint8(WATCHED))
                events = replay_input.play(states, watched, with_events=True)
                aside[seats], place[seats] = left_aside(unfinished, events), events["place"]
                if score is not None:
                    rule = pool_rules.values(end, lambda era: era.rules.unfinished, unfinished.player)
                    score = score.copy()
                    score[seats] = np.where(rule == FORFEIT_IT, np.nan, score[seats])
            if players is not None:
                counts &= players[matches.player[matches.offsets[:-1]]]
            matches = replace(matches, place=place, score=score, order=None, order_rest=None, ids=None)
            batches.append(without_seats(matches, aside).filter(counts))
            _refuse_ignored_columns(batches[-1], pool_rules)
    return Matches.concat(batches) if any(batches) else None


def _refuse_ignored_columns(matches: Matches, pool_rules: PoolRules) -> None:
    seats = {}
    if matches.handicap is not None:
        seats["handicap"] = matches.offsets[:-1][matches.handicap != 0]
    if matches.share is not None:
        seats["share"] = np.flatnonzero(matches.share != 1)
    for column, found in seats.items():
        if len(found):
            pool = pool_rules.pools[pool_rules.pool_of_player[matches.player[found[0]]]]
            raise UsageError(
                f"Hindsight would ignore the {column}s of the pool {quoted(pool)}. Choose another pool with "
                f"--pool, or build a ladder without them, with --set log.columns.{column}="
            )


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
