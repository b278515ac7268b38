"""A fixed log, whose ratings show whether a release has changed a formula or a default."""

import itertools

import numpy as np

from laddermill.model.calendar import DAY, FOREVER
from laddermill.model.matches import HOME, Matches
from laddermill.rating.loop import newcomers, replay
from laddermill.rating.pace import ByPeriod
from laddermill.rating.rules import Rules
from laddermill.rating.state import PERIOD, SEASON, SET_RATING
from laddermill.runtime.arrays import offsets_of
from laddermill.runtime.hashing import mixed

_MATCHES, _PLAYERS = 300, 7


def probe(rules: Rules) -> tuple[float, ...]:
    """Everyone's rating and deviation after duels and team games, with idle time, leavers and seasons."""
    sizes = np.tile([2, 2, 4], _MATCHES // 3)
    match = np.repeat(np.arange(_MATCHES), sizes)
    seat = np.arange(len(match)) - offsets_of(sizes)[match]
    side = 2 * seat // sizes[match]
    chance = (mixed(np.arange(_MATCHES)) >> np.uint64(40)).astype(np.int64)
    score = chance[match] >> 4 * side & 3
    other_score = chance[match] >> 4 * (1 - side) & 3
    player = (chance[match] + seat) % _PLAYERS
    time = np.cumsum(chance % 11) ** 2 * (DAY // 400)
    matches = Matches(
        time=time,
        arrival=np.arange(_MATCHES),
        flags=(chance % 2 * HOME).astype(np.uint8),
        offsets=offsets_of(sizes),
        player=player.astype(np.int32),
        side=side.astype(np.int16),
        place=(1 + (score < other_score)).astype(np.int16),
        left=((player == 0) & (chance[match] % 3 == 0)).astype(np.uint8),
        score=score.astype(float),
    )
    starts, centre = time[::100].tolist(), rules.traits.centre
    spans = np.array([(start, 0.8, centre) for start in starts], SEASON)
    if isinstance(rules.pace, ByPeriod):
        bounds = enumerate(itertools.pairwise([*starts, FOREVER]))
        spans = np.array(
            [(start, end, number, start, 0.8, centre) for number, (start, end) in bounds], PERIOD
        )
    states = newcomers(rules, _PLAYERS)
    replay(rules, states, matches, spans, np.zeros(0, SET_RATING))
    return tuple(np.nan_to_num([*states["rating"], *states["deviation"]]).tolist())
