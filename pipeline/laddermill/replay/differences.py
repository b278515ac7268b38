"""What differs between two versions of a ladder, and from when on that matters."""

from typing import Any

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.settings import FILE_KEYS, flattened
from laddermill.rating.revisions import revisions_of
from laddermill.rating.rules import resolve
from laddermill.replay.schedule import Era, Schedule
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.store.catalog import Version

# Processors round `exp` and `log` differently in the last bit, and a ladder may have been moved.
_TOLERANCE = 1e-7


def changed_settings(before: Version, after: Version) -> list[str]:
    old, new = (dict(flattened(version.settings)) for version in (before, after))
    changed = {
        key for key in old.keys() | new.keys() if key not in FILE_KEYS and old.get(key) != new.get(key)
    }
    return sorted(changed | {key for key in FILE_KEYS if getattr(before, key) != getattr(after, key)})


def changes_anything(before: Version, after: Version) -> bool:
    """Whether the change is one that `rollback` should be able to undo."""
    stored = ("voids", "waiting", "rejected", "names", "as_of", "day_first")
    return (
        after.changed_from != FOREVER
        or [segment.file for segment in before.segments] != [segment.file for segment in after.segments]
        or any(getattr(before, name) != getattr(after, name) for name in stored)
        or bool(changed_settings(before, after))
    )


def has_other_formulas(version: Version) -> bool:
    """Whether this release has corrected a formula that the version was rated by."""
    revisions = revisions_of(resolve(version.settings)[0])
    return any(version.revisions.get(part, 1) != revision for part, revision in revisions.items())


def settings_differ_from(before: Version, after: LadderView) -> tuple[int, int]:
    """The times from which the same matches give other ratings, and other ranks. FOREVER stands for never."""
    version, old, new = after.reader.version, Schedule.of(before), after.schedule

    def basis(era: Era) -> tuple[Any, ...]:
        settings = era.settings
        return (
            settings.system,
            era.rules[:-1],
            set(settings.banned),
            bool(settings.log.ignore_case),
        )

    starts = sorted({era.start for era in (*old.eras, *new.eras)})
    ratings = [start for start in starts if basis(old.at(start)) != basis(new.at(start))]
    ranks = [
        start for start in starts if old.at(start).settings.leaderboard != new.at(start).settings.leaderboard
    ]
    if (before.ratings, before.aliases) != (version.ratings, version.aliases):
        ratings.append(NEVER)
    # A season matters if it carries ratings, and something came before it.
    times = [time for s in version.segments for time in (s.extent.first_time, s.extent.last_time)]
    if times := [*times, *after.replay_input.set_ratings["time"].tolist()]:
        last = max(*times, *(after.calendar.end_of(each.as_of) for each in (before, version)))
        carried = [
            {s for s in each.seasons(min(times), last).tolist()[1:] if s[1] != 1} for each in (old, new)
        ]
        ratings += [start for start, _, _ in carried[0] ^ carried[1]]
    return min(ratings, default=FOREVER), min(ratings + ranks, default=FOREVER)


def agree(found: pa.Table, expected: pa.Table) -> bool:
    """Whether a stored table is the one that a replay gives, here or on another machine."""

    def same(a: pa.ChunkedArray, b: pa.ChunkedArray) -> bool:
        if not pa.types.is_floating(a.type):
            return bool(a.equals(b))
        return np.allclose(
            to_numpy(one_array(a)), to_numpy(one_array(b)), rtol=0, atol=_TOLERANCE, equal_nan=True
        )

    return bool(found.shape == expected.shape) and all(map(same, found.columns, expected.columns))
