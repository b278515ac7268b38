"""The registry of rating systems."""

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
