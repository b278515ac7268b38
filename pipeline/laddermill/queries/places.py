"""Places in a match, and which ladders and pools have fields: matches of over two sides."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from laddermill.base.arrays import offsets_of, run_starts
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Matches
from laddermill.replay.cursor import are_real
from laddermill.replay.view import LadderView


class Places(NamedTuple):
    """For each seat. All are 0 for one that its match was not rated with."""

    # One more than the number of rated sides that were ahead.
    place: np.ndarray
    sides: np.ndarray
    # How many sides have this place, the seat's own included.
    sharing: np.ndarray


def places_of(matches: Matches, events: np.ndarray) -> Places:
    """The places as they were rated, in duels too."""
    match, counts = np.repeat(np.arange(len(matches)), matches.sizes), events["counts"]
    # Sides are counted in a slot for each place. A match also has one for no place, and one for forfeits.
    last = np.maximum.reduceat(matches.place, matches.offsets[:-1]).astype(np.int32) + 1
    bounds = offsets_of(last + 1)
    slot = bounds[match] + np.clip(events["place"], 0, last[match])
    before = offsets_of(np.bincount(slot[counts & run_starts(match, matches.side)], minlength=bounds[-1]))
    place, sides = 1 + before[slot] - before[bounds[match]], np.diff(before[bounds])[match]
    return Places(place * counts, sides * counts, np.diff(before)[slot] * counts)


def expected_places(expected: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """The places that these expected scores stand for, or NaN where `sides` is 0."""
    return np.where(sides > 0, 1 + (sides - 1) * (1 - expected), np.nan)


def are_fields(matches: Matches) -> np.ndarray:
    """For each match, whether over two sides started it."""
    return np.asarray(matches.side[matches.offsets[1:] - 1] > 1)


def _fields_by_segment(view: LadderView) -> Iterator[int]:
    for segment in view.reader.version.segments:
        if segment.fields is None:
            yield int(are_fields(view.reader.load(segment, with_ids=False)).sum())
        else:
            yield segment.fields


def has_fields(view: LadderView) -> bool:
    return any(_fields_by_segment(view))


def pools_of_fields(view: LadderView) -> set[str]:
    """The pools in which most matches are fields."""
    pools, fields, count = view.pool_rules.pools, sum(_fields_by_segment(view)), view.reader.version.matches
    if len(pools) == 1 or fields in (0, count):
        return set(pools) if 2 * fields > count else set()
    lead = np.zeros(len(pools))
    for matches in map(view.replay_input.with_copies, view.replay_input.batches(NEVER, FOREVER)):
        pool = view.index.pool[matches.player[matches.offsets[:-1]]]
        lead += np.bincount(pool, 2 * are_fields(matches) - are_real(matches), len(pools))
    return {pools[number] for number in np.flatnonzero(lead > 0)}
