"""Which formulas a ladder's ratings come from. When a release raises a revision, ladders are replayed."""

from laddermill.model.settings import Settings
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


def revisions_of(*eras: Settings) -> dict[str, int]:
    """Those of the systems, and of the steps, that any of these resolved settings use."""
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
