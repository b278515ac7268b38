"""The defaults that a ladder was rated by. It notes them, since a later release may correct one."""

from collections.abc import Iterable, Mapping
from typing import Any

from laddermill.model.settings import Given, Settings, flattened, merge_settings
from laddermill.rating.plugins import stand_in_for
from laddermill.rating.rules import defaults_of, resolve
from laddermill.rating.systems import all_systems

# Ladders of releases that noted no defaults had one that has changed since.
_UNNOTED: dict[str, Any] = {"system": "portal-glicko", "unfinished": "void"}


def _defaults(system: str) -> dict[str, Any]:
    settings, _ = resolve({"system": system})
    steps = {"decay": settings.decay._asdict(), "bombs": settings.bombs._asdict()}
    return {"system": system, **dict(flattened(steps)), **defaults_of(system)}


def present_defaults(system: str, of_pools: Iterable[str] = ()) -> dict[str, Any]:
    """By their dotted keys. Those of the pools' own systems are under `others`."""
    others = {name: _defaults(name) for name in sorted(set(of_pools) - {system})}
    return _defaults(system) | ({"others": others} if others else {})


def stand_in_for_plugins(noted: Mapping[str, Any]) -> None:
    for own in filter(None, (noted, *noted.get("others", {}).values())):
        if own["system"] not in all_systems():
            stand_in_for(own)


def former_defaults(noted: Mapping[str, Any], given: Given) -> Given:
    """The noted defaults that differ from today's, and that these settings of a pool leave in force.

    A stored ladder is read with them until an update moves it on.
    """
    noted, system = noted or _UNNOTED, given.get("system", Settings().system)
    if noted["system"] != system:
        noted = noted.get("others", {}).get(system, {})
    present, said = _defaults(system), dict(flattened(given))
    former = {
        key: value for key, value in noted.items() if key not in said and present.get(key, value) != value
    }
    return merge_settings(None, former)
