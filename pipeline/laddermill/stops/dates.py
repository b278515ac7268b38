"""Stops of the kinds `dates` and `rewind`. One mistyped year moves the as-of day, and decays everyone."""

import datetime as dt
from collections.abc import Callable, Iterator

import numpy as np

from laddermill.model.calendar import DAY, FOREVER, NEVER
from laddermill.model.matches import UNPLAYED
from laddermill.replay.view import LadderView
from laddermill.stops.gate import Stop, examples
from laddermill.store.catalog import Segment, Version
from laddermill.store.reader import VersionReader

# Nearly two years. A yearly event leaves shorter gaps.
_FAR = 700 * DAY
_FEW = 3
# A match typed with last year's year lies this far before a young ladder of at least this many matches.
_EARLY, _MANY = 300 * DAY, 20
# A match of these last days is never a stray: the ladder may be resuming after years of rest.
_RECENT = 31 * DAY


def date_stops(
    held: VersionReader | None, view: LadderView, latest: int, where: Callable[[int], str]
) -> Iterator[Stop]:
    """Stop for a new finished match that is dated in the future, or far from all the others.

    `latest` is the end of tomorrow, and `where` names the file and line of an arrival.
    """
    log = view.settings.log
    of_century = ""
    if log.first_year is not None or "%y" in (log.date_format or ""):
        of_century = " If two-digit years are of the century before, set log.first_year."

    def stops(matches: np.ndarray, cause: str, answer: str) -> Iterator[Stop]:
        causes = (
            f"{where(arrival)}: this match of {view.calendar.day_of(time)} {cause}."
            for time, arrival in matches.tolist()
        )
        return examples("dates", causes, answer, list(map(str, matches[:, 0].tolist())))

    yield from stops(
        _new_matches(held, view.reader, latest, FOREVER),
        "has an outcome, but its date is in the future",
        "Mend the date, or clear the outcome of a match that is still to come. With --set "
        f"log.on_bad_rows=skip, such matches wait for their day.{of_century}",
    )
    strays = [_newly_early(held, view.reader)]
    for first, last in _stray_spans(view.reader, has_days=log.date_format != "%Y"):
        strays.append(_new_matches(held, view.reader, first - 1, min(last, latest - _RECENT)))
    yield from stops(
        np.unique(np.concatenate(strays), axis=0),
        "is dated far from all the others",
        "If the year is mistyped, mend it: the gap would count as idle time.",
    )


def rewind_stops(held: Version, as_of: dt.date, today: dt.date) -> list[Stop]:
    """Stop an update that would take the ladder back to an earlier as-of day.

    Today and yesterday pass: a nightly job asks for them, though a match may have moved the ladder further.
    """
    if as_of >= held.as_of or as_of in (today, today - dt.timedelta(1)):
        return []
    cause = f"The ladder is as of {held.as_of}, and this would take it and its tables back to {as_of}."
    answer = "Leave --as-of out. To look at an earlier day, use laddermill leaderboard --as-of."
    return [Stop("rewind", cause, answer)]


def _new_matches(held: VersionReader | None, new: VersionReader, after: int, until: int) -> np.ndarray:
    """The time and arrival of each finished match in this span, unless the ladder has one at that time."""
    found = [np.zeros((0, 2), np.int64)]
    for matches in new.matches(after, until):
        is_new = matches.flags & UNPLAYED == 0
        if held:
            for known in held.matches(int(matches.time[0]) - 1, int(matches.time[-1])):
                is_new &= ~np.isin(matches.time, known.time)
        found.append(np.stack([matches.time, matches.arrival], axis=1)[is_new])
    return np.concatenate(found)


def _newly_early(held: VersionReader | None, new: VersionReader) -> np.ndarray:
    """The time and arrival of each match that is early in the new version, and was not in the old."""
    if held and _first_segments(held) == _first_segments(new):
        return np.zeros((0, 2), np.int64)
    early = _early_matches(new)
    if held and len(early):
        return early[~np.isin(early[:, 0], _early_matches(held)[:, 0])]
    return early


def _first_segments(reader: VersionReader) -> tuple[Segment, ...]:
    """Enough segments to tell which matches are early."""
    counts = np.cumsum([segment.extent.count for segment in reader.version.segments])
    return reader.version.segments[: np.searchsorted(counts, _FEW + _MANY) + 1]


def _early_matches(reader: VersionReader) -> np.ndarray:
    """The time and arrival of the first few matches, if a long gap follows them.

    The next matches must have no such gap, since a log of a match or two a year has them all along.
    """
    found = [np.zeros((0, 2), np.int64)]
    for segment in _first_segments(reader):
        matches = reader.load(segment, with_ids=False).slice(0, _FEW + _MANY)
        found.append(np.stack([matches.time, matches.arrival], axis=1))
    first = np.concatenate(found)
    is_gap = np.diff(first[:, 0]) > _EARLY
    for count in range(1, min(_FEW, len(first) - _MANY) + 1):
        if is_gap[count - 1] and not is_gap[count : count + _MANY - 1].any():
            return first[:count]
    return first[:0]


def _stray_spans(reader: VersionReader, has_days: bool) -> list[tuple[int, int]]:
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
    few = max(_FEW, total // 10_000)
    # A whole evening's matches often share one mistyped date.
    strays = [
        (first, last, count)
        for first, last, count in groups
        if count < largest and (count <= few or (has_days and last - first < DAY))
    ]
    # In a list of finals, every match is far from the others.
    if 2 * sum(count for *_, count in strays) >= total:
        return []
    return [(first, last) for first, last, _ in strays]
