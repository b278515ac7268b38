"""Which match is which, where one of the two has no id: the n-th such row of another file is the same."""

import itertools
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from laddermill.errors import DataError, warn
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Extent
from laddermill.reconcile.fingerprints import ENTRY, NEW, RETIRED, STORED, entries
from laddermill.reconcile.reconciliation import Reconciliation
from laddermill.runtime.arrays import run_heads, run_starts, to_records, to_table
from laddermill.runtime.hashing import mixed
from laddermill.text import counted

Position = tuple[int, int]  # A time and an arrival.


@dataclass
class _Growth:
    """How a file compares with the matches that earlier files of its name brought."""

    source: int
    namesakes: list[int]
    first_time: int
    first_repeated: Position = (FOREVER, 0)
    last_missing: Position = (NEVER, 0)
    first_new_time: int = FOREVER

    def compare(self, rows: np.ndarray) -> None:
        """`rows` are sorted by content."""
        rows = rows[~rows["has_id"]]
        old = rows[(rows["kind"] == STORED) & np.isin(rows["source"], self.namesakes)]
        now = rows[rows["source"] == self.source]
        old_tokens, now_tokens = (mixed(r["key"] + _ordinals(r["key"]).astype(np.uint64)) for r in (old, now))
        repeated = np.isin(old_tokens, now_tokens)
        self.first_repeated = min([self.first_repeated, *_extremes(old[repeated])])
        self.last_missing = max([self.last_missing, *_extremes(old[~repeated])])
        self.first_new_time = int(
            now["time"][~np.isin(now_tokens, old_tokens)].min(initial=self.first_new_time)
        )

    @property
    def was_edited(self) -> bool:
        if self.first_repeated[0] == FOREVER:
            return False
        # An edit to the very first match leaves no gap: it shows as one gone and one new, both at the start.
        starts_anew = (
            self.first_time < self.first_repeated[0]
            or self.first_new_time <= self.first_repeated[0] == self.last_missing[0]
        )
        return self.last_missing > self.first_repeated or (
            starts_anew and self.last_missing[0] >= self.first_time
        )


def _ordinals(*keys: np.ndarray) -> np.ndarray:
    return np.asarray(np.arange(len(keys[0])) - run_heads(run_starts(*keys)))


def _extremes(rows: np.ndarray) -> list[Position]:
    if not len(rows):
        return []
    first, last = rows["time"].min(), rows["time"].max()
    arrivals = rows["arrival"]
    return [
        (int(first), int(arrivals[rows["time"] == first].min())),
        (int(last), int(arrivals[rows["time"] == last].max())),
    ]


def reconcile_content(job: Reconciliation) -> None:
    incoming, segments = job.incoming, job.reader.version.segments
    extents = [segment.extent for segment in segments] + [batch.extent for batch in incoming.batches]
    if not any(extent.without_id for extent in extents):
        return
    owners = np.array([-1] * len(segments) + [batch.source for batch in incoming.batches])
    involved = _overlapping(extents, owners)
    growths = [
        growth
        for source in np.unique(owners[involved & (owners >= 0)])
        if (growth := _growth(job, int(source)))
    ]
    for growth in growths:
        involved |= (owners < 0) & np.array([extent.last_time >= growth.first_time for extent in extents])
    if not involved.any():
        return

    def keyed(rows: np.ndarray) -> np.ndarray:
        rows["key"], rows["check"] = rows["content"], rows["time"]
        return rows

    retired = job.decisions.retired
    retired = retired[(retired["kind"] == RETIRED) & (retired["arrival"] < incoming.first_arrival)]
    retired = retired[~np.isin(retired["arrival"], np.concatenate(job.decisions.evicted))]
    stored = ((STORED, job.reader.load(segment)) for segment in itertools.compress(segments, involved))
    fresh = ((NEW, batch.load()) for batch in itertools.compress(incoming.batches, involved[len(segments) :]))
    rows = (
        entries(matches, kind, incoming.source_of(matches.arrival), job.as_rated, job.persons)
        for kind, matches in itertools.chain(stored, fresh)
    )
    count = len(retired) + sum(extent.count for extent in itertools.compress(extents, involved))
    repeats = np.zeros(len(incoming.inputs), np.int64)
    tables = map(to_table, map(keyed, itertools.chain([retired], rows)))
    for table in job.spool.partition(tables, count, job.sizes.working_rows):
        part = to_records(table, ENTRY)
        part = part[np.lexsort((part["arrival"], part["check"], part["key"]))]
        for growth in growths:
            growth.compare(part)
        repeats += np.bincount(_pair_off(job, part), minlength=len(repeats))

    for growth in growths:
        if growth.was_edited:
            arrival = growth.last_missing[1]
            before = incoming.inputs[int(incoming.source_of(np.array(arrival)))]
            raise DataError(
                f"{incoming.inputs[growth.source].path} was edited: it repeats matches that a file of its "
                f"name brought before, but lacks the one that was on line {arrival - before.arrival_base}.\n"
                "Without match_id, an edit cannot be told from a new match. Rebuild from all the logs with "
                "laddermill run."
            )
    for source in np.flatnonzero(repeats):
        warn(
            f"{incoming.inputs[source].path} repeats {counted(int(repeats[source]), 'match')} of another "
            "file or of the ladder, taken as duplicates. If they are rematches, give the log a match_id "
            "column or times of day."
        )


def _overlapping(extents: list[Extent], owners: np.ndarray) -> np.ndarray:
    """Which batches share a time with another owner's, where one of the two has matches with no id."""
    first, last, anonymous = np.array(
        [(e.first_time, e.last_time, e.without_id) for e in extents], np.int64
    ).T
    involved = np.zeros(len(extents), bool)
    for owner in np.unique(owners):
        own = owners == owner
        overlaps = ~own & (first <= last[own].max()) & (last >= first[own].min())
        involved |= overlaps & ((anonymous > 0) | anonymous[own].any())
    return involved


def _growth(job: Reconciliation, source: int) -> _Growth | None:
    incoming = job.incoming
    file, earlier = incoming.inputs[source], list(enumerate(incoming.inputs[: incoming.first_source]))
    namesakes = [
        n for n, old in earlier if old.sha256 and PurePath(old.path).name == PurePath(file.path).name
    ]
    # The parts of a partitioned export share one name, so among these the path decides.
    if any("=" in folder for folder in PurePath(file.path).parent.parts):
        folder = PurePath(file.path).parent.name
        namesakes = [n for n in namesakes if PurePath(incoming.inputs[n].path).parent.name == folder]
    elif len({incoming.inputs[n].version for n in namesakes}) < len(namesakes):
        namesakes = [n for n in namesakes if incoming.inputs[n].path == file.path]
    if not namesakes:
        return None
    return _Growth(source, namesakes, min(batch.extent.first_time for batch in incoming.batches_of(source)))


def _pair_off(job: Reconciliation, rows: np.ndarray) -> np.ndarray:
    """Settle rows that are sorted by content and arrival. Returns the source of each duplicate with no id."""
    decisions = job.decisions
    # The ladder counts as one file.
    nth = _ordinals(rows["key"], rows["check"], np.where(rows["kind"] == NEW, rows["source"], -1))
    order = np.lexsort((nth, np.cumsum(run_starts(rows["key"], rows["check"]))))
    rows, nth = rows[order], nth[order]
    starts = run_starts(rows["key"], rows["check"], nth)
    holders = run_heads(starts)

    repeats = rows[~starts & ~rows["has_id"]]
    decisions.discard(repeats)
    # Where a stored match had no id and now comes with one, the new copy is kept: it can be corrected.
    heirs = np.flatnonzero(~starts & rows["has_id"] & ~rows["has_id"][holders])
    lines = rows["arrival"][heirs] - decisions.first_arrival
    heirs = heirs[~decisions.dropped[lines] & ~decisions.is_correction[lines]]
    heirs = heirs[run_starts(holders[heirs])]
    decisions.discard(rows[holders[heirs]])
    decisions.inherit(rows["arrival"][heirs], rows["arrival"][holders[heirs]])
    decisions.counts.added -= len(repeats) + len(heirs)
    decisions.counts.duplicates += len(repeats) + len(heirs)
    return np.asarray(repeats["source"])
