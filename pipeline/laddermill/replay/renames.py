"""Changes of a player's name: which spelling is shown, and from when the standings show another."""

import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.model.calendar import FOREVER
from laddermill.model.roster import without_case
from laddermill.model.spellings import lookalikes
from laddermill.replay.view import LadderView
from laddermill.store.reader import VersionReader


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
