"""What differs between two versions of a ladder, in ratings or in names, and from when on."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.text import listed
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.roster import lookalikes, without_case
from laddermill.model.settings import FILE_KEYS, Leaderboard, flattened
from laddermill.rating.systems import find_plugin
from laddermill.replay.schedule import Era, Schedule
from laddermill.replay.view import LadderView
from laddermill.store.catalog import Version
from laddermill.store.reader import VersionReader

# Processors round `exp` and `log` differently in the last bit, and a ladder may have been moved.
_TOLERANCE = 1e-7


def changed_settings(before: Version, after: Version) -> list[str]:
    old, new = (dict(flattened(version.settings)) for version in (before, after))
    changed = {
        key for key in old.keys() | new.keys() if key not in FILE_KEYS and old.get(key) != new.get(key)
    }
    was, now = (list(version.settings.get("pools", ())) for version in (before, after))
    # The later of two tables wins, so their order is a setting too.
    if sorted(was) == sorted(now) and was != now:
        changed.add("pools")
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


def changed_formulas(version: Version) -> list[str]:
    """The systems and steps that have changed since the version was rated: in a release, or in a plug-in."""
    revisions = Schedule.of(version).revisions
    # That of a plug-in which is not loaded is 0.
    return [part for part, own in revisions.items() if own and version.revisions.get(part, 1) != own]


def in_words(parts: list[str]) -> str:
    plugins = [part for part in parts if find_plugin(part)]
    if plugins:
        return f"The plug-in of {listed(plugins)} has changed"
    if parts == ["pools"]:
        return "This release has corrected which hidden players, tiers and ratings a pool inherits"
    return "This release has corrected a formula"


def ranking_of(era: Era) -> Leaderboard:
    """The settings that snapshots depend on, which the leaderboard's further columns are not."""
    return era.settings.leaderboard._replace(columns=(), movement_days=1, provisional_games=None)


def _rating_basis(era: Era) -> tuple[Any, ...]:
    settings, rules = era.settings, era.rules
    steps = rules.system, rules.decay, rules.bombs, rules.unfinished, rules.teammates_loss, rules.pace
    return settings.system, steps, set(settings.banned), bool(settings.log.ignore_case)


def settings_differ_from(before: VersionReader, after: LadderView) -> tuple[int, int]:
    """The times from which the same matches give other ratings, and other ranks. FOREVER stands for never."""
    version, old, new = after.reader.version, Schedule.of(before.version), after.schedule
    if (before.version.ratings, before.version.aliases) != (version.ratings, version.aliases):
        return NEVER, NEVER
    # The order of the tables of [pools] matters, which equality of dicts would miss.
    if repr(old.given) == repr(new.given) and not old.former:
        return FOREVER, FOREVER
    # A pool that is new has no past that other settings could change.
    pools = LadderView(before).pool_rules.pools if old.names or new.names else [""]
    times = [time for s in version.segments for time in (s.extent.first_time, s.extent.last_time)]
    times += after.replay_input.set_ratings["time"].tolist()
    last = max(*times, *(after.calendar.end_of(each.as_of) for each in (before.version, version)))
    ratings, ranks = [], []
    for was, now in {(old.rulebook(pool), new.rulebook(pool)) for pool in pools}:
        starts = {era.start for era in (*was.eras, *now.eras)}
        ratings += [start for start in starts if _rating_basis(was.at(start)) != _rating_basis(now.at(start))]
        ranks += [start for start in starts if ranking_of(was.at(start)) != ranking_of(now.at(start))]
        if version.ratings and was.takes_general_ratings != now.takes_general_ratings:
            ratings.append(NEVER)
        # A season matters if it carries ratings, and something came before it.
        if times:
            carried = [
                {s for s in each.seasons(min(times), last).tolist()[1:] if s[1] != 1} for each in (was, now)
            ]
            ratings += [start for start, _, _ in carried[0] ^ carried[1]]
    starts = {era.start for era in (*old.eras, *new.eras)}
    ranks += [start for start in starts if old.has_tiers(start) != new.has_tiers(start)]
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


def shown_spellings(view: LadderView) -> tuple[int, ...]:
    """For `Version.spellings`: of names that differ in case, the first to arrive in a stored match."""
    if not view.aliases.ignore_case:
        return ()
    names = view.roster.names.strings
    groups = lookalikes(names, without_case(names))
    if not groups:
        return ()
    arrivals = first_arrivals(view.reader, np.concatenate(groups), len(names))
    firsts = ((codes[0], codes[np.argmin(arrivals[codes])]) for codes in groups)
    return tuple(int(shown) for first, shown in firsts if shown != first)


def first_arrivals(reader: VersionReader, codes: np.ndarray, size: int) -> np.ndarray:
    """For these codes of a roster of this size, the arrival of their first match. For others, FOREVER."""
    is_wanted, arrivals = np.zeros(size, bool), np.full(size, FOREVER)
    is_wanted[codes] = True
    for matches in reader.matches(with_ids=False):
        seats = np.flatnonzero(is_wanted.take(matches.player))
        rows = np.searchsorted(matches.offsets, seats, side="right") - 1
        np.minimum.at(arrivals, matches.player[seats], matches.arrival[rows])
    return arrivals


def renamed_from(before: VersionReader, view: LadderView) -> int:
    """The time from which the standings have someone under another name, or FOREVER."""
    version = view.reader.version
    if (before.version.aliases, before.version.spellings) == (version.aliases, version.spellings):
        return FOREVER
    old = LadderView(before)
    was, now = (each.index.names_of_codes[: len(old.roster)] for each in (old, view))
    is_renamed = to_numpy(pc.not_equal(was, now))
    set_ratings = old.replay_input.set_ratings
    is_gone = pc.invert(pc.is_in(old.index.names.take(set_ratings["player"].copy()), view.index.names))
    time = int(set_ratings["time"][to_numpy(is_gone)].min(initial=FOREVER))
    if is_renamed.any():
        for matches in before.matches(until=time, with_ids=False):
            if len(times := matches.time[matches.any_seat(is_renamed.take(matches.player))]):
                return int(times[0])
    return time
