"""Which formulas a ladder's ratings come from. When a release raises a revision, ladders are replayed."""

from laddermill.model.settings import Settings, flattened
from laddermill.rating.systems import find_system

# The steps that systems share. Each system has a revision of its own.
STEPS = {
    "loop": 1,  # Also what becomes of a match with a leaver, and the counters.
    "decay": 1,
    "bombs": 1,
    "carry": 1,
    "periods": 1,
    "set_ratings": 1,
}


def revisions_of(settings: Settings) -> dict[str, int]:
    """Those of the system, and of the steps that these resolved settings use on any day."""
    changes = [dict(flattened(change)) for change in settings.changes]
    is_used = {
        "loop": True,
        "decay": settings.decay.enabled or any(change.get("decay.enabled") for change in changes),
        "bombs": settings.bombs.enabled or any(change.get("bombs.enabled") for change in changes),
        "carry": settings.seasons.carry != 1
        or any(change.get("seasons.carry", 1) != 1 for change in changes),
        "periods": settings.rating.get("period") is not None,
        "set_ratings": bool(settings.ratings),
    }
    steps = {name: revision for name, revision in STEPS.items() if is_used[name]}
    return {settings.system: find_system(settings.system).revision, **steps}
