"""The registry of rating systems.

A built-in system is one file in this folder, listed in `SYSTEMS` and described in docs/rules.md and
docs/settings.md. The tests of extreme logs and of row order then run on it.

- It is a NamedTuple whose fields are the keys of [rating], and whose types give their ranges.
  `rating/system.py` lists its methods. Compiled methods may not allocate, and a helper needs `@inlined`.
- A seat is one player's part in a match, with the fields of `SEAT` in `rating/state.py`. `update` reads the
  values from before the match, and writes `new_rating`, and any `new_deviation` and `new_volatility`.
  `total_sides` sums up the teams.
- `@declares` adds fields to `match.pool`. More state for a player takes a `pace`, as in `rating/terms.py`.
- Each system has a `revision`, and `rating/rules.py` has one for each shared step, such as decay.
  tests/rating/test_revisions.py fails if ratings change while the revisions do not, and prints the lines
  to add to revisions.json.
"""

from laddermill.base.errors import UsageError
from laddermill.base.text import quoted
from laddermill.model.settings import unknown
from laddermill.rating.plugins import LOADING_ADVICE, PLUGINS, Plugin, load_from_environment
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

# The built-in ones.
SYSTEMS: dict[str, System] = {
    module.SYSTEM.name: module.SYSTEM
    for module in (portal_glicko, ron_elo, elo, glicko, glicko2, openskill, trueskill, kalman)
}


def all_systems() -> dict[str, System]:
    load_from_environment()
    return SYSTEMS | {name: plugin.system for name, plugin in PLUGINS.items() if plugin.formula}


def find_plugin(name: str) -> Plugin | None:
    if name in SYSTEMS:
        return None
    load_from_environment()
    return PLUGINS.get(name)


def find_system(name: str) -> System:
    if plugin := find_plugin(name):
        return plugin.system
    if name not in SYSTEMS:
        error = unknown("system", name, list(all_systems()))
        raise UsageError(f"{error} If it is a plug-in's: {LOADING_ADVICE}")
    return SYSTEMS[name]


def require_formula(name: str) -> None:
    if (plugin := find_plugin(name)) and plugin.formula is None:
        raise UsageError(
            f"The system {quoted(name)} is from a plug-in, which is not loaded. {LOADING_ADVICE}"
        )
