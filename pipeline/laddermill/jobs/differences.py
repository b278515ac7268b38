"""What differs between two versions of a ladder, and from when on that matters."""

from typing import Any

import numpy as np

from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.settings import FILE_KEYS, flattened
from laddermill.rating.probe import probe
from laddermill.rating.rules import resolve
from laddermill.store.catalog import Version

# Processors round `exp` and `log` differently in the last bit, and a ladder may have been moved.
TOLERANCE = 1e-7


def changed_settings(before: Version, after: Version) -> list[str]:
    old, new = (dict(flattened(version.settings)) for version in (before, after))
    changed = {
        key for key in old.keys() | new.keys() if key not in FILE_KEYS and old.get(key) != new.get(key)
    }
    return sorted(changed | {key for key in FILE_KEYS if getattr(before, key) != getattr(after, key)})


def changes_anything(before: Version, after: Version) -> bool:
    """Whether the change is one that `rollback` should be able to undo."""
    stored = ("retired", "rejected", "as_of", "day_first")
    return (
        after.changed_from != FOREVER
        or [segment.file for segment in before.segments] != [segment.file for segment in after.segments]
        or any(getattr(before, name) != getattr(after, name) for name in stored)
        or bool(changed_settings(before, after))
    )


def has_other_maths(version: Version) -> bool:
    """Whether this release would rate the version's matches differently from the one that did."""
    # Format 1 has no probe. Its maths are still those of this release, as its stored test ladder checks.
    now = probe(resolve(version.settings)[1]) if version.probe else ()
    return not np.allclose(now, version.probe, rtol=TOLERANCE, atol=TOLERANCE)


def ratings_differ_from(before: Version, after: Version) -> int:
    """The time from which the same matches give other ratings under the later settings, or FOREVER."""

    def basis(version: Version) -> tuple[tuple[Any, ...], set[int]]:
        settings, rules = resolve(version.settings)
        seasons, calendar = settings.seasons, Calendar(settings)
        carry = None if seasons.carry == 1 else (seasons.carry, rules.toward, seasons.yearly)
        kept = settings.system, rules.system, settings.unfinished, settings.decay, settings.bombs, carry
        who = set(settings.banned), settings.log.ignore_case, version.ratings, version.aliases
        return (*kept, *who), set(map(calendar.start_of, seasons.starts.values() if carry else ()))

    (old, old_seasons), (new, new_seasons) = basis(before), basis(after)
    return NEVER if old != new else min(old_seasons ^ new_seasons, default=FOREVER)


def ranks_differ_from(before: Version, after: Version) -> int:
    old, new = (resolve(version.settings)[0].leaderboard for version in (before, after))
    return FOREVER if old == new else NEVER
