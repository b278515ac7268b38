"""Doubts of the kind `dates`. One mistyped year moves the as-of day, and so decays the whole ladder."""

from collections.abc import Callable, Iterator

import numpy as np

from laddermill.doubts import Doubt
from laddermill.model.calendar import DAY, FOREVER, NEVER
from laddermill.model.matches import UNPLAYED
from laddermill.replay.view import LadderView
from laddermill.store.reader import VersionReader

# Nearly two years. A yearly event leaves shorter gaps.
_FAR = 700 * DAY
_FEW = 3
# A ladder that wakes after years of rest does so with a match of these last days.
_RECENT = 31 * DAY
_MOST_LISTED = 1_000


def date_doubts(
    held: VersionReader | None, view: LadderView, latest: int, where: Callable[[int], str]
) -> Iterator[Doubt]:
    """`latest` is the end of tomorrow, and `where` names the file and line of an arrival."""
    log = view.settings.log
    has_short_years = log.first_year is not None or "%y" in (log.date_format or "")
    for time, arrival in _new_matches(held, view.reader, latest, FOREVER):
        yield Doubt(
            "dates",
            f"{where(arrival)}: this match has an outcome, but its date is in the future: "
            f"{view.calendar.day_of(time)}.",
            "Mend the date, or clear the outcome of a match that is still to come. With --set "
            "log.on_bad_rows=skip, such matches wait for their day."
            + " If two-digit years are of the century before, set log.first_year."
            * has_short_years,
            str(time),
        )
    for first, last in _stray_spans(view.reader):
        for time, arrival in _new_matches(held, view.reader, first - 1, min(last, latest - _RECENT)):
            yield Doubt(
                "dates",
                f"{where(arrival)}: this match of {view.calendar.day_of(time)} is dated years away from all "
                "the others.",
                "If the year is mistyped, mend it: the gap would count as idle time.",
                str(time),
            )


def _new_matches(
    held: VersionReader | None, new: VersionReader, after: int, until: int
) -> list[tuple[int, int]]:
    """The time and arrival of each finished match in this span, unless the ladder has one at that time."""
    found: list[tuple[int, int]] = []
    for matches in new.matches(after, until):
        is_new = matches.flags & UNPLAYED == 0
        for known in held.matches(int(matches.time[0]) - 1, int(matches.time[-1])) if held else ():
            is_new &= ~np.isin(matches.time, known.time)
        found += np.stack([matches.time, matches.arrival], axis=1)[is_new][:_MOST_LISTED].tolist()
    return found


def _stray_spans(reader: VersionReader) -> list[tuple[int, int]]:
    """The first and last time of each handful of matches that is far from all the rest."""
    groups: list[list[int]] = []  # A first time, a last time and a count.
    for segment in reader.segments(NEVER, FOREVER):
        extent = segment.extent
        pieces = [(extent.first_time, extent.last_time, extent.count)]
        if extent.last_time - extent.first_time > _FAR:
            times = reader.load(segment, with_ids=False).time
            runs = np.split(times, np.flatnonzero(np.diff(times) > _FAR) + 1)
            pieces = [(int(run[0]), int(run[-1]), len(run)) for run in runs]
        for first, last, count in pieces:
            if groups and first - groups[-1][1] <= _FAR:
                groups[-1][1:] = last, groups[-1][2] + count
            else:
                groups.append([first, last, count])
    total, largest = reader.version.matches, max((count for *_, count in groups), default=0)
    strays = [group for group in groups if group[2] <= max(_FEW, total // 10_000) and group[2] < largest]
    # In a list of finals, every match is far from the others.
    return [(first, last) for first, last, _ in strays] if 2 * sum(g[2] for g in strays) < total else []
