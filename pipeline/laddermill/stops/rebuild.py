"""Stops of the kind `loss` that only a run has: what it would undo in the ladder that it replaces."""

import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from laddermill.base.arrays import among, is_in, one_array, to_numpy, to_records
from laddermill.base.hashing import id_keys
from laddermill.base.text import counted, listed
from laddermill.base.workers import Runtime
from laddermill.io.locations import origin_path
from laddermill.io.tables import DatabaseTable, Destination
from laddermill.ledger.rows import entries
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Matches
from laddermill.replay.differences import settings_differ_from, with_renames
from laddermill.replay.schedule import Schedule
from laddermill.stops.closed import first_changed_day
from laddermill.stops.gate import Stop
from laddermill.stops.loss import ON_PURPOSE, USE_UPDATE, Comparison, missing

_VERSION = np.dtype([("key", "u8"), ("content", "u8"), ("time", "i8")])
_READ_ALL = (
    "Use laddermill update, or give the run all the logs that the updates had, with the corrections last."
)


def first_update_stops(folder: Path, to: Destination) -> Iterator[Stop]:
    """An update that finds no ladder is a run too, and its `--out` may only be mistyped."""
    if to.has_rows() if isinstance(to, DatabaseTable) else to.size():
        yield Stop(
            "loss",
            f"There is no ladder at {folder}. A new one would replace the rows of {to}.",
            "If --out is mistyped, mend it. To build a ladder from these logs alone, use laddermill run.",
        )


class Rebuild:
    def __init__(self, both: Comparison, runtime: Runtime) -> None:
        self._both, self._held, self._view, self._runtime = both, both.held, both.view, runtime
        self._old, self._new = both.old, both.new
        self._schedule = Schedule.of(both.old)

    def stops(self) -> Iterator[Stop]:
        if most := self._most_players():
            yield Stop("loss", f"This run would drop {most}.", USE_UPDATE, accept_if=ON_PURPOSE)
        yield from self._closed_days()
        if any(copy.version > self._old.run_number for copy in self._old.inputs):
            yield from self._matches_of_updates()
            yield from self._fixes_of_updates()

    @functools.cached_property
    def _codes(self) -> np.ndarray:
        """For each code of the new version, the one that it has, or would get, in the old."""
        if self._old.roster == self._new.roster:
            return np.arange(len(self._view.roster), dtype=np.int32)
        return self._held.roster().add(self._view.roster.to_arrow())

    def _most_players(self) -> str:
        if self._old.roster == self._new.roster:
            return ""
        names = pc.unique(self._both.old_side.roster.names.strings)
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
        known = min(len(self._both.old_side.roster), len(self._codes))
        is_same = (
            np.array_equal(self._codes[:known], np.arange(known))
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
        if is_same:
            return
        if day := first_changed_day(with_renames(self._held, self._view), self._view, closed, self._runtime):
            yield Stop(
                "loss",
                f"This run would change the standings of {day}, and all up to {closed} is closed.",
                "laddermill update leaves closed days as they are.",
                accept_if=ON_PURPOSE,
            )

    def _matches_of_updates(self) -> Iterator[Stop]:
        old, new = self._old, self._new
        read = {origin_path(name) for c in new.inputs for name in (c.origin, c.dataset, c.sha256)} - {""}
        is_unread = np.array(
            [
                copy.version > old.run_number
                and not {origin_path(copy.origin), copy.dataset, copy.sha256} & read
                for copy in old.inputs
            ]
        )
        if not is_unread.any():
            return
        gone, come = missing(self._both)
        sources = old.sources_of(gone["arrival"][~(gone["has_id"] & is_in(gone["key"], come["key"]))])
        if len(lost := sources[is_unread[sources]]):
            paths = dict.fromkeys(old.inputs[source].path for source in np.unique(lost))
            cause = (
                f"This run would drop {counted(len(lost), 'match')} that updates took from "
                f"{listed(paths, 5)}."
            )
            yield Stop("loss", cause, _READ_ALL, accept_if=ON_PURPOSE)

    def _fixes_of_updates(self) -> Iterator[Stop]:
        """A version that the ladder has set aside, or an id that it has struck out, would be back."""
        held, own_codes = self._held, np.arange(len(self._both.old_side.roster), dtype=np.int32)
        old = [_versions(held.load(segment), own_codes) for segment in self._old.inactive]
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
            yield Stop("loss", cause, _READ_ALL, accept_if=ON_PURPOSE)


def _versions(matches: Matches, codes: np.ndarray) -> np.ndarray:
    """Of the matches that have ids."""
    matches = matches.filter(matches.has_id)
    rows = np.zeros(len(matches), _VERSION)
    if matches.ids is not None:
        rows["key"], rows["time"] = id_keys(matches.ids)[0], matches.time
        rows["content"] = entries(matches, codes, codes.astype(np.uint64))["content"]
    return rows
