"""The registry of rating systems."""

from laddermill.model.settings import unknown
from laddermill.rating.system import System
from laddermill.rating.systems import (
    elo,
    glicko,
    glicko2,
    kalman,
    openskill,
    portal_glicko,
    ron_elo,
    trueskill,
)

SYSTEMS: dict[str, System] = {
    module.SYSTEM.name: module.SYSTEM
    for module in (portal_glicko, ron_elo, elo, glicko, glicko2, openskill, trueskill, kalman)
}


def find_system(name: str) -> System:
    if name not in SYSTEMS:
        raise unknown("system", name, list(SYSTEMS))
    return SYSTEMS[name]
