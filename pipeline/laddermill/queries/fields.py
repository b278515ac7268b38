"""Matches that are too large for a system which compares all pairs of players."""

from collections.abc import Iterator

import numpy as np

from laddermill.base.limits import PLAYERS_COMPARED_IN_PAIRS
from laddermill.base.text import quoted
from laddermill.model.matches import Matches
from laddermill.rating.systems import find_system
from laddermill.replay.view import LadderView


def takes_large_fields(system: str) -> bool:
    return find_system(system).takes_large_fields


def large_fields(view: LadderView, matches: Matches) -> Iterator[tuple[int, str]]:
    """The row of each such match, with each pool that rates it. `matches` has the roster's codes."""
    for row in np.flatnonzero(matches.sizes > PLAYERS_COMPARED_IN_PAIRS).tolist():
        own = view.roster.pools.strings[view.roster.names.tags[matches.player[matches.offsets[row]]]].as_py()
        for pool in (own, *view.schedule.including(own)):
            yield row, pool


def too_large(players: int, system: str, pool: str) -> str:
    return (
        f"a match of the pool {quoted(pool)} has {players:,} players. The system {quoted(system)} compares "
        f"all pairs, and has a limit of {PLAYERS_COMPARED_IN_PAIRS:,}. Rate larger fields with kalman"
    )
