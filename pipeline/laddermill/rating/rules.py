"""Settings resolved into the numbers that the compiled loop takes, and the revisions of their formulas."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from laddermill.base.errors import UsageError
from laddermill.base.text import listed, quoted
from laddermill.model.settings import Bombs, Decay, Given, Settings, overlay, read_section, read_settings
from laddermill.rating.pace import ByPeriod, MatchByMatch, Pace
from laddermill.rating.system import Formulas, Role, Traits
from laddermill.rating.systems import SYSTEMS, find_system
from laddermill.rating.terms import Terms

UNFINISHED = ("void", "finishers", "forfeit", "result")
VOID_IT, RATE_FINISHERS, FORFEIT_IT, KEEP_RESULT = range(4)
RATING_PERIODS = ("day", "week", "month", "quarter", "year")


class Rules(NamedTuple):
    system: Formulas
    decay: Decay
    bombs: Bombs
    unfinished: int
    teammates_loss: float
    pace: Pace
    traits: Traits


def resolve(given: Given, role: Role = "none") -> tuple[Settings, Rules]:
    """Check the given settings, and fill in the chosen system's defaults."""
    system = find_system(str(given.get("system", Settings().system)))
    settings = read_settings(overlay(system.presets, given))
    _check_owner(system.name, settings.rating)
    pace: Pace
    constants = dict(settings.rating)
    period = constants.pop("period", None)
    formulas, pace = read_section(system.formulas, constants, "rating."), MatchByMatch()
    pace = system.pace(formulas, role) or pace
    if period is not None and system.by_period:
        if period not in RATING_PERIODS:
            raise UsageError(
                f'The setting "rating.period" cannot be {quoted(period)}. '
                f"Expected one of {listed(RATING_PERIODS)}."
            )
        if settings.teammates_loss != 1:
            raise UsageError("teammates_loss is for one match's fall, so it does not go with rating.period.")
        formulas, pace = system.by_period(*formulas), ByPeriod(RATING_PERIODS.index(period))
    formulas = system.prepare(formulas, period is not None)
    traits = formulas.traits()
    if isinstance(pace, Terms):
        widest = math.hypot(pace.max_deviation, pace.form_deviation, pace.pool_deviation)
        traits = traits._replace(deviation=widest, max_deviation=widest)
    toward = traits.centre if settings.seasons.toward is None else settings.seasons.toward
    low, high = traits.rating_range
    for key, value in (("seasons.toward", toward), ("bombs.opponent_rating", settings.bombs.opponent_rating)):
        if not low <= value <= high:
            raise UsageError(f'The setting "{key}" cannot be {value:g}. The scale is {low:g} to {high:g}.')
    unfinished = UNFINISHED.index(settings.unfinished)
    rules = Rules(formulas, settings.decay, settings.bombs, unfinished, settings.teammates_loss, pace, traits)
    return settings, rules


def _check_owner(system: str, keys: Iterable[str]) -> None:
    """Refuse a constant of another system. It is no misspelling: more likely, `system` was left out."""
    own = find_system(system).keys
    for key in keys:
        owners = [name for name, other in SYSTEMS.items() if key in other.keys]
        if owners and key not in own:
            raise UsageError(
                f'The system {quoted(system)} has no setting "rating.{key}". Choose a system that has it '
                f"({listed(owners)}), or one of its own settings: {listed(own)}."
            )


def defaults_of(system: str) -> dict[str, object]:
    """The defaults that differ from one system to another, by their dotted keys."""
    settings, _ = resolve({"system": system})
    # A limit that is not set is an infinity to the loop, and k_rules a tuple.
    plain: dict[object, object] = {math.inf: None, -math.inf: None, (): []}
    own = find_system(system).formulas._field_defaults
    constants = {f"rating.{key}": plain.get(value, value) for key, value in own.items()}
    steps = {"decay.enabled": settings.decay.enabled, "bombs.enabled": settings.bombs.enabled}
    return {**constants, **steps, "unfinished": settings.unfinished}


# The revisions of the steps that systems share. Raising one makes the next update replay stored ladders.
STEPS = {
    "loop": 1,  # Also what becomes of a match with a leaver, and the counters.
    "decay": 1,
    "bombs": 1,
    "carry": 1,
    "periods": 1,
    "set_ratings": 1,
}


def revisions_of(*eras: Settings) -> dict[str, int]:
    """The revisions of the systems and of the steps that any of these resolved settings use."""
    revisions = {}
    for settings in eras:
        is_used = {
            "loop": True,
            "decay": settings.decay.enabled,
            "bombs": settings.bombs.enabled,
            "carry": settings.seasons.carry != 1,
            "periods": settings.rating.get("period") is not None,
            "set_ratings": bool(settings.ratings),
        }
        revisions[settings.system] = find_system(settings.system).revision
        revisions |= {name: revision for name, revision in STEPS.items() if is_used[name]}
    return revisions
