"""Stops of the kind `loss`: what a `run` would take from the ladder that it replaces."""

import functools
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from laddermill.model.calendar import DAY, NEVER
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.reconcile.fingerprints import entries, numbered
from laddermill.replay.differences import settings_differ_from
from laddermill.replay.schedule import Schedule
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import among, one_array, to_numpy, to_records
from laddermill.runtime.hashing import id_keys, mixed
from laddermill.runtime.workers import Runtime
from laddermill.stops.closed import first_changed_day
from laddermill.stops.gate import Stop
from laddermill.store.catalog import Segment
from laddermill.store.reader import VersionReader
from laddermill.text import counted, listed

_VERSION = np.dtype([("key", "u8"), ("content", "u8"), ("time", "i8")])
_USE_UPDATE = (
    "To add these logs to the ladder, use laddermill update. To build another ladder, give another --out."
)
_READ_ALL = (
    "Give the run all the logs that the updates had, with the corrections last, or use laddermill update."
)


class LossAudit:
    def __init__(self, held: VersionReader, view: LadderView, runtime: Runtime) -> None:
        self._held, self._view, self._runtime = held, view, runtime
        self._old, self._new = held.version, view.reader.version
        self._schedule = Schedule.of(held.version)
        self._hashes = {copy.sha256 for copy in self._new.inputs} - {""}

    def stops(self) -> Iterator[Stop]:
        if most := self._most_matches() or self._most_players():
            yield Stop("loss", f"This run would drop {most}.", _USE_UPDATE)
        yield from self._closed_days()
        if any(copy.version > self._old.run_number for copy in self._old.inputs):
            yield from self._matches_of_updates()
            yield from self._fixes_of_updates()

    @functools.cached_property
    def _roster(self) -> Roster:
        return self._view.roster if self._old.roster == self._new.roster else self._held.roster()

    @functools.cached_property
    def _codes(self) -> np.ndarray:
        """For each code of the new version, the one that it has, or would get, in the old."""
        if self._old.roster == self._new.roster:
            return np.arange(len(self._view.roster), dtype=np.int32)
        return self._held.roster().add(self._view.roster.to_arrow())

    @functools.cached_property
    def _shared_files(self) -> set[str]:
        """Segments that hold the same matches in both. After a night's growth, that is nearly all."""
        known = min(len(self._roster), len(self._codes))
        has_same_codes = np.array_equal(self._codes[:known], np.arange(known))
        return {segment.file for segment in self._new.segments} if has_same_codes else set()

    def _lost(self, matches: Matches) -> np.ndarray:
        """Which of these old matches the run has neither by id, nor by day and players."""
        is_lost = np.ones(len(matches), bool)
        # A day's slack allows for a new time zone.
        near = list(self._view.reader.matches(int(matches.time[0]) - DAY, int(matches.time[-1]) + DAY))
        if not near:
            return is_lost
        others = Matches.concat(near)
        old, new = (
            (id_keys(roster.names.strings)[0], each, calendar)
            for roster, each, calendar in (
                (self._roster, matches, self._schedule.calendar),
                (self._view.roster, others, self._view.calendar),
            )
        )
        was, are = (
            np.add.reduceat(persons[each.player], each.offsets[:-1]) + mixed(calendar.days_of(each.time))
            for persons, each, calendar in (old, new)
        )
        is_lost &= ~np.isin(numbered(was), numbered(are))
        if is_lost.any() and matches.ids is not None and others.ids is not None:
            is_lost &= ~(
                matches.has_id & np.isin(id_keys(matches.ids)[0], id_keys(others.ids.drop_null())[0])
            )
        return is_lost

    def _count_lost(self, segments: list[Segment]) -> int:
        changed = (segment for segment in segments if segment.file not in self._shared_files)
        return sum(int(self._lost(self._held.load(segment)).sum()) for segment in changed)

    def _most_matches(self) -> str:
        total, segments = self._old.matches, list(self._old.segments)
        lost = total - self._new.matches
        # The same files under other settings may well give other dates and ids.
        if 2 * lost <= total and not all(copy.sha256 in self._hashes for copy in self._old.inputs):
            # A loss of half shows in these, so a sound run of a large ladder need not compare the rest.
            sample = [segments[len(segments) * quarter // 4] for quarter in (1, 2, 3)]
            if len(segments) <= 4 or 8 * self._count_lost(sample) > sum(s.extent.count for s in sample):
                lost = self._count_lost(segments)
        return f"at least {lost:,} of the ladder's {counted(total, 'match')}" if 2 * lost > total else ""

    def _most_players(self) -> str:
        if self._old.roster == self._new.roster:
            return ""
        names = pc.unique(self._roster.names.strings)
        lost = len(names) - pc.sum(pc.is_in(names, self._view.roster.names.strings)).as_py()
        return f"{lost:,} of the ladder's {counted(len(names), 'player')}" if 2 * lost > len(names) else ""

    def _closed_days(self) -> Iterator[Stop]:
        # A run that reopens days is stopped for that, unless it says so.
        closed = self._schedule.closed_day and self._view.schedule.closed_day
        if not closed:
            return
        closed = min(closed, self._schedule.closed_day or closed)
        end = self._view.calendar.end_of(closed)
        old, new = self._held.segments(NEVER, end), self._view.reader.segments(NEVER, end)
        is_same = (
            bool(self._shared_files)
            and len(old) == len(new)
            and settings_differ_from(self._held, self._view)[1] > end
            and all(
                a.file == b.file
                or self._held.load(a)
                .between(NEVER, end)
                .to_arrow()
                .equals(self._view.reader.load(b).between(NEVER, end).to_arrow())
                for a, b in zip(old, new, strict=True)
            )
        )
        if day := not is_same and first_changed_day(self._held, self._view, closed, self._runtime):
            yield Stop(
                "loss",
                f"This run would change the standings of {day}, and all up to {closed} is closed.",
                "laddermill update leaves closed days as they are.",
            )

    def _matches_of_updates(self) -> Iterator[Stop]:
        places = {place for copy in self._new.inputs for place in (copy.place, copy.dataset)} - {""}
        is_unread = np.array(
            [
                copy.version > self._old.run_number
                and not {copy.place, copy.dataset} & places
                and copy.sha256 not in self._hashes
                for copy in self._old.inputs
            ]
        )
        bases, lost = [copy.arrival_base for copy in self._old.inputs], np.zeros(len(is_unread), int)
        for segment in self._old.segments:
            first, last = np.searchsorted(bases, segment.arrivals, side="right") - 1
            if is_unread[max(first, 0) : last + 1].any():
                matches = self._held.load(segment)
                sources = np.searchsorted(bases, matches.arrival, side="right") - 1
                lost += np.bincount(sources[is_unread[sources] & self._lost(matches)], minlength=len(lost))
        if lost.any():
            paths = dict.fromkeys(self._old.inputs[source].path for source in np.flatnonzero(lost))
            cause = (
                f"This run would drop {counted(int(lost.sum()), 'match')} that updates took from "
                f"{listed(paths, 5)}."
            )
            yield Stop("loss", cause, _READ_ALL)

    def _fixes_of_updates(self) -> Iterator[Stop]:
        """A version that the ladder has set aside, or an id that it has struck out, would be back."""
        held, own_codes = self._held, np.arange(len(self._roster), dtype=np.int32)
        old = [_versions(held.load(segment), own_codes) for segment in self._old.shelved]
        if retired := held.table(self._old.retired):
            old.append(to_records(retired, _VERSION))
        versions = np.concatenate([np.zeros(0, _VERSION), *old])
        # Refused rows are set aside too, and have a stop of their own.
        versions = versions[versions["time"] > self._schedule.closed_until]
        if not len(versions):
            return
        times = np.unique(versions["time"])
        was, now = (
            np.concatenate(
                [versions[:0]]
                + [
                    _versions(each.filter(among(each.time, times)), codes)
                    for each in reader.matches(times[0] - 1, times[-1])
                ]
            )
            for reader, codes in ((held, own_codes), (self._view.reader, self._codes))
        )
        marks = now["key"] + now["content"]
        is_back = np.isin(marks, versions["key"] + versions["content"])
        if voids := held.table(self._old.voids):
            is_back |= np.isin(now["key"], to_numpy(one_array(voids["key"]))) & ~np.isin(
                now["key"], was["key"]
            )
        if len(undone := now[is_back & ~np.isin(marks, was["key"] + was["content"])]):
            day = self._view.calendar.day_of(undone["time"][0])
            cause = (
                f"This run would undo the correction or the void of {counted(len(undone), 'match')}, the "
                f"first of {day}."
            )
            yield Stop("loss", cause, _READ_ALL)


def _versions(matches: Matches, codes: np.ndarray) -> np.ndarray:
    """Of the matches that have ids."""
    matches = matches.filter(matches.has_id)
    rows = np.zeros(len(matches), _VERSION)
    if matches.ids is not None:
        rows["key"], rows["time"] = id_keys(matches.ids)[0], matches.time
        rows["content"] = entries(matches, codes, codes.astype(np.uint64))["content"]
    return rows
