"""Files that only add to a ladder: what one of them had, and now lacks, stays."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pyarrow.compute as pc

from laddermill.errors import DataError, warn
from laddermill.ingest.sources.streams import has_longer_line
from laddermill.model.matches import Matches
from laddermill.reconcile.copies import rows_of, set_aside, standing_rows_of
from laddermill.reconcile.edits import edited_row, on_line
from laddermill.reconcile.fingerprints import ENTRY, numbered
from laddermill.reconcile.incoming import ALL_ROWS, CHANGED_ROWS, Copy, Incoming, IncomingBatch
from laddermill.reconcile.places import FedFile
from laddermill.reconcile.reconciliation import Comparer
from laddermill.reconcile.take import take
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader


def take_additions(
    reader: VersionReader, fed: Sequence[tuple[FedFile, Copy]], comparer: Comparer
) -> VersionReader:
    inputs, copies = list(reader.version.inputs), []
    withdrawn: list[Matches] = []
    known = 0
    for file, copy in fed:
        if comparer.force and comparer.settings.log.mode != "mirror":
            copy = replace(copy, force=ALL_ROWS if file.file.named_singly else CHANGED_ROWS)
        if file.earlier:
            change = _Change(reader, file, copy, comparer)
            if file.is_unchanged and copy.force != ALL_ROWS and not change.has_new_rows():
                inputs[file.earlier[-1]] = change.previous_confirmed()
                known += copy.record.rows
                continue
            copy = change.copy_to_take()
            withdrawn += change.provisional
            inputs[file.earlier[-1]] = msgspec.structs.replace(inputs[file.earlier[-1]], tail="", repeats=())
        copies.append(copy)

    version = msgspec.structs.replace(reader.version, inputs=tuple(inputs))
    result = take(VersionReader(version, reader.blobs), Incoming.after(version, copies), comparer, withdrawn)
    counts = result.version.counts
    replaced = min(len(withdrawn), counts.added)
    counts.added, counts.corrected = counts.added - replaced, counts.corrected + replaced
    counts.removed += len(withdrawn) - replaced
    counts.duplicates += known
    return result


class _Change:
    """A file's new copy beside its previous one."""

    def __init__(self, reader: VersionReader, fed: FedFile, copy: Copy, comparer: Comparer) -> None:
        self._reader, self._fed, self._copy, self._comparer = reader, fed, copy, comparer
        self._previous = previous = reader.version.inputs[fed.earlier[-1]]
        self._is_format_1 = not previous.reading
        # Where both copies have ids, these tell which row is which.
        self._has_ids = previous.has_ids and copy.record.has_ids
        encoding = comparer.settings.log.encoding
        self._was_cut = bool(
            previous.tail and not fed.is_unchanged and has_longer_line(fed.file, encoding, previous.tail)
        )

    @functools.cached_property
    def provisional(self) -> list[Matches]:
        """The match that came from a last line which has since grown, if it still stands."""
        previous = self._previous
        batches = standing_rows_of(self._reader, previous) if self._was_cut else ()
        found = (
            matches.filter(
                (matches.arrival == previous.last_line) & (matches.time > self._comparer.closed_until)
            )
            for matches in batches
        )
        return [replace(match, arrival=match.arrival + previous.arrival_base) for match in found if match]

    @functools.cached_property
    def _now(self) -> np.ndarray:
        return self._comparer.fingerprints(self._copy.matches())

    @functools.cached_property
    def _before(self) -> np.ndarray:
        reader, previous = self._reader, self._previous
        if self._is_format_1 and not self._fed.is_unchanged:
            # Format 1 knows only the matches that each copy was the first to bring.
            copies = (reader.version.inputs[source] for source in self._fed.earlier)
            parts = [self._comparer.fingerprints(rows_of(reader, copy)) for copy in copies]
            return np.concatenate(parts, dtype=ENTRY)
        rows = self._comparer.fingerprints(rows_of(reader, previous))
        if self._is_format_1:
            # It also gave a correction the line of the row that it replaced.
            now = self._now
            is_same_id = np.isin(on_line(rows, "key"), on_line(now, "key")) | (not self._copy.record.has_ids)
            is_corrected = (
                rows["has_id"] & is_same_id & ~np.isin(on_line(rows, "content"), on_line(now, "content"))
            )
            rows = rows[~is_corrected]
        return rows[rows["arrival"] < previous.last_line] if self._was_cut else rows

    @functools.cached_property
    def _keeps_its_lines(self) -> bool:
        """Whether the file still begins with the very bytes of its previous copy."""
        previous, file = self._previous, self._fed.file
        return self._fed.is_unchanged or (
            isinstance(file.content, Path)
            and 0 < previous.size < file.size
            and file.sha256(previous.size) == previous.sha256
        )

    @functools.cached_property
    def _misread_lines(self) -> np.ndarray:
        """Lines whose bytes are as they were, but which would now give another match, or none."""
        before, now = self._before, self._now
        lines: np.ndarray = before["arrival"][
            ~np.isin(on_line(before, "content") + before["key"], on_line(now, "content") + now["key"])
        ]
        if len(lines):
            warn(
                f"{self._copy.record.path} would now be read differently, on {self._copy.unit} {lines[0]} "
                "for one. Its stored matches keep their reading. The new reading takes a laddermill run on "
                "all the logs."
            )
        return lines

    def has_new_rows(self) -> bool:
        """Whether an unchanged file now gives matches on lines that gave none, as when a word is
        explained.
        """
        lines = np.setdiff1d(self._now["arrival"], self._before["arrival"])
        if self._is_format_1:
            # It did not note duplicates, so only a line that it rejected can be told to be new.
            rejected = self._reader.table(self._reader.version.rejected)
            if rejected is None:
                return False
            own = rejected.filter(pc.equal(rejected["file"], self._previous.path))
            return bool(np.isin(lines, to_numpy(one_array(own["line"]))).any())
        return len(lines) > 0 or self._copy.record.strikes != self._previous.strikes

    def previous_confirmed(self) -> Input:
        """The previous copy's record, for a file that was parsed again and has nothing new."""
        previous = self._previous
        kept = (
            "arrival_base",
            "version",
            "repeats",
            "kept",
            *(("has_ids",) if len(self._misread_lines) else ()),
        )
        record = msgspec.structs.replace(
            self._copy.record, **{name: getattr(previous, name) for name in kept}
        )
        for matches in self._copy.matches() if self._is_format_1 else ():
            unknown = matches.filter(~np.isin(matches.arrival, self._before["arrival"]))
            record = set_aside(self._reader.blobs, record, "repeats" if record.has_ids else "kept", unknown)
        return record

    def copy_to_take(self) -> Copy:
        copy, previous = replace(self._copy, previous=self._previous), self._previous
        if self._has_ids and (previous.reading == copy.record.reading and not self._fed.is_unchanged):
            return copy
        was, are = (numbered(rows["check"].view(np.uint64)) for rows in (self._before, self._now))
        copy = replace(copy, new_times=np.unique(self._now["time"][~np.isin(are, was)]))
        if self._keeps_its_lines:
            return self._with_old_reading(copy) if len(self._misread_lines) else copy
        if self._comparer.settings.log.mode is None and not (
            copy.record.has_ids and self._before["has_id"].all()
        ):
            gone = edited_row(self._before, self._now, self._comparer.calendar)
            if gone is not None:
                raise DataError(
                    f"{copy.record.path} looks edited: it has lost or changed its match of "
                    f"{self._comparer.calendar.day_of(gone['time'])}, which was on {copy.unit} "
                    f"{gone['arrival']}. Without match_id, an edit cannot be told from a new match, so say "
                    f"how your files are kept:\n"
                    "--set log.mode=mirror if they are edited in place, and the ladder should follow them;\n"
                    "--set log.mode=additions if they only bring new matches, as exports and rotated logs do."
                )
        return copy

    def _with_old_reading(self, copy: Copy) -> Copy:
        lines = self._misread_lines
        new = (matches.filter(~np.isin(matches.arrival, lines)) for matches in copy.matches())
        old = (
            matches.filter(np.isin(matches.arrival, lines))
            for matches in rows_of(self._reader, self._previous)
        )
        batches = [
            IncomingBatch.of(matches, self._comparer.spool)
            for matches in itertools.chain(old, new)
            if matches
        ]
        has_ids = not any(batch.extent.without_id for batch in batches)
        return replace(copy, batches=batches, record=msgspec.structs.replace(copy.record, has_ids=has_ids))
