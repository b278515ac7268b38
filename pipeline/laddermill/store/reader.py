"""One version of a ladder as it is read, and the segments that hold its matches."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from laddermill.base.arrays import run_starts
from laddermill.base.hashing import id_keys
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import Checkpoint, Segment, Version


def store_segment(blobs: BlobStore, matches: Matches) -> Segment:
    extent = matches.extent()
    needs_index = extent.without_id < extent.count and extent.id_range is None
    index = store_index(blobs, matches) if needs_index else None
    arrivals = int(matches.arrival.min()), int(matches.arrival.max())
    return Segment(blobs.put("segment", matches.to_arrow()), extent, index, arrivals, count_fields(matches))


def count_fields(matches: Matches) -> int:
    return int(np.count_nonzero(run_starts(matches.side == 2) & (matches.side == 2)))


def store_index(blobs: BlobStore, matches: Matches) -> str:
    assert matches.ids is not None
    return blobs.put("index", pa.table({"key": np.sort(id_keys(matches.ids.drop_null())[0])}))


@dataclass(frozen=True)
class VersionReader:
    version: Version
    blobs: BlobStore
    # Empty for a ladder in memory.
    site_key: str = ""

    def table(self, name: str | None) -> pa.Table | None:
        return None if name is None else self.blobs.get(name)

    def roster(self) -> Roster:
        table = self.table(self.version.roster)
        return Roster() if table is None else Roster.from_arrow(table)

    def load(self, segment: Segment, with_ids: bool = True) -> Matches:
        return Matches.from_arrow(self.blobs.get(segment.file, None if with_ids else "id"))

    def segments(self, after: int = NEVER, until: int = FOREVER) -> list[Segment]:
        return [
            s
            for s in self.version.segments
            if after < until and s.extent.last_time > after and s.extent.first_time <= until
        ]

    def count(self, after: int = NEVER, until: int = FOREVER) -> int:
        """How many matches have to be loaded for this span."""
        return sum(segment.extent.count for segment in self.segments(after, until))

    def matches(self, after: int = NEVER, until: int = FOREVER, with_ids: bool = True) -> Iterator[Matches]:
        """In replay order, a segment at a time."""
        return filter(
            None,
            (self.load(segment, with_ids).between(after, until) for segment in self.segments(after, until)),
        )

    def whole_times(self, segments: Sequence[Segment]) -> Iterator[Matches]:
        """The matches of these segments, in batches that do not part the matches of one time."""
        held: list[Matches] = []
        for segment, following in itertools.zip_longest(segments, segments[1:]):
            held.append(self.load(segment))
            until = following.extent.first_time - 1 if following else FOREVER
            if held[0].time[0] <= until:
                matches = Matches.concat(held)
                yield matches.between(NEVER, until)
                held = list(filter(None, [matches.between(until, FOREVER)]))

    def from_scratch(self) -> "VersionReader":
        """A reader of this version with no checkpoints, so that all of it is replayed."""
        return VersionReader(replace(self.version, checkpoints=()), self.blobs)

    def checkpoint_by(self, time: int) -> Checkpoint | None:
        usable = (checkpoint for checkpoint in self.version.checkpoints if checkpoint.time <= time)
        return max(usable, key=lambda checkpoint: checkpoint.time, default=None)
