"""The rows of each copy of a log, kept without storing a match twice where that can be helped.

Most rows are in the segments, under an arrival that tells their copy and line. The rest are kept beside the
copy's record. So any copy can be read again without its file, to compare it or to rebuild from it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.ingest.layouts.state import STRIKES
from laddermill.model.matches import Matches
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader


def rows_of(reader: VersionReader, copy: Input) -> Iterator[Matches]:
    """The copy's matches, in no order, with their lines as `arrival`."""
    lines = []
    for matches in _set_aside(reader, copy):
        lines.append(matches.arrival)
        yield matches
    yield from _in_segments(reader, copy, lines)


def standing_rows_of(reader: VersionReader, copy: Input) -> Iterator[Matches]:
    """Those that stand in the ladder under their own arrivals."""
    return _in_segments(reader, copy, [matches.arrival for matches in _set_aside(reader, copy)])


def strikes_of(reader: VersionReader, copy: Input) -> pa.Table:
    return reader.table(copy.strikes) or STRIKES.empty_table()


def _set_aside(reader: VersionReader, copy: Input) -> Iterator[Matches]:
    return (Matches.from_arrow(reader.blobs.get(name)) for name in (*copy.repeats, *copy.kept))


def _in_segments(reader: VersionReader, copy: Input, set_aside: list[np.ndarray]) -> Iterator[Matches]:
    # A correction takes over the arrival of the row that it replaces, but is not that row.
    others = np.concatenate([np.zeros(0, np.int64), *set_aside])
    first, last = copy.arrival_base, copy.arrival_base + copy.last_line
    for segment in reader.version.segments:
        if segment.arrivals[0] <= last and segment.arrivals[1] >= first:
            matches = reader.load(segment)
            matches = matches.filter((matches.arrival >= first) & (matches.arrival <= last))
            if matches := matches.filter(~np.isin(matches.arrival - first, others)):
                yield replace(matches, arrival=matches.arrival - first)


def set_aside(blobs: BlobStore, copy: Input, kind: Literal["repeats", "kept"], rows: Matches) -> Input:
    """Keep these rows, which have their lines as `arrival`, beside the copy's record."""
    if not rows:
        return copy
    return msgspec.structs.replace(copy, **{kind: (*getattr(copy, kind), blobs.put("rows", rows.to_arrow()))})


def keep_evicted(reader: VersionReader, copy: Input, evicted: Matches) -> Input:
    """Keep rows of this copy that are leaving the segments."""
    rows = replace(evicted, arrival=evicted.arrival - copy.arrival_base)
    for earlier in _set_aside(reader, copy):
        rows = rows.filter(~np.isin(rows.arrival, earlier.arrival))
    return set_aside(reader.blobs, copy, "kept", rows)
