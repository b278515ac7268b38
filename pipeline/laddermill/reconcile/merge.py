"""Incoming matches merged into the stored ones, in replay order and in bounded memory."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Extent, Matches
from laddermill.reconcile.incoming import IncomingBatch
from laddermill.reconcile.reconciliation import Reconciliation
from laddermill.runtime.hashing import id_keys
from laddermill.runtime.spool import Spool, in_groups
from laddermill.runtime.workers import Runtime
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import Segment

# A merge holds about one piece of each sorted run, so more runs are cut into more pieces, up to so many.
_PIECES_PER_RUN = 128


@dataclass(frozen=True)
class _Piece:
    extent: Extent
    load: Callable[[], Matches]


def merge(job: Reconciliation) -> tuple[tuple[Segment, ...], int]:
    """The segments of the new version, and the time of the earliest change, or FOREVER if there is none."""
    reader, decisions, sizes, runtime = job.reader, job.decisions, job.sizes, job.comparer.runtime
    batches = job.incoming.batches
    if decisions.touch_incoming:
        survivors = (decisions.surviving_incoming(batch.load(for_good=True)) for batch in batches)
        batches = [IncomingBatch.of(matches, job.spool) for matches in survivors if matches]
    changed_from = min([decisions.earliest_eviction, *(batch.extent.first_time for batch in batches)])
    if changed_from == FOREVER:
        return reader.version.segments, FOREVER

    # A last segment with room in it is filled up, so that small updates leave no small files.
    kept = [s for s in reader.version.segments if s.extent.last_time < changed_from]
    if kept and kept[-1].extent.count < sizes.segment_matches:
        kept.pop()

    def load_stored(segment: Segment) -> Matches:
        matches = job.load(segment)
        return matches.filter(~decisions.is_evicted(matches))

    if _deepest_overlap([batch.extent for batch in batches]) > sizes.working_rows:
        batches = _sorted_runs(batches, job.spool, runtime)
    pieces = [
        _Piece(s.extent, functools.partial(load_stored, s)) for s in reader.version.segments[len(kept) :]
    ]
    pieces += [_Piece(batch.extent, functools.partial(batch.load, for_good=True)) for batch in batches]
    with runtime.stage("Storing", sum(piece.extent.count for piece in pieces), "matches") as advance:
        ordered = _cut(_in_order(pieces, sizes.segment_matches), sizes.segment_matches)
        for segment in runtime.threads.map(functools.partial(_store, reader.blobs), ordered):
            kept.append(segment)
            advance(segment.extent.count)
    return tuple(kept), changed_from


def _deepest_overlap(extents: list[Extent]) -> int:
    """The most matches that a merge of these batches would have to hold at once."""
    starts = [(extent.first_time, extent.count) for extent in extents]
    steps = sorted(starts + [(extent.last_time + 1, -extent.count) for extent in extents])
    return int(np.cumsum([step for _, step in steps]).max(initial=0))


def _sorted_runs(batches: list[IncomingBatch], spool: Spool, runtime: Runtime) -> list[IncomingBatch]:
    def sort(group: list[IncomingBatch]) -> list[IncomingBatch]:
        run = Matches.concat([batch.load(for_good=True) for batch in group]).sorted()
        step = len(run) // min(2 * len(groups), _PIECES_PER_RUN) + 1
        return [IncomingBatch.of(run.slice(start, start + step), spool) for start in range(0, len(run), step)]

    groups = list(in_groups(batches, runtime.sizes.working_rows, lambda batch: batch.extent.count))
    pieces = []
    with runtime.stage("Sorting", sum(batch.extent.count for batch in batches), "matches") as advance:
        for run in runtime.threads.map(sort, groups):
            pieces += run
            advance(sum(piece.extent.count for piece in run))
    return pieces


def _in_order(pieces: list[_Piece], step: int) -> Iterator[Matches]:
    """Load pieces by their first time. Whatever is earlier than the next piece's first time is final."""
    pieces = sorted(pieces, key=lambda piece: piece.extent.first_time)
    horizons = [piece.extent.first_time - 1 for piece in pieces[1:]] + [FOREVER]
    held: list[Matches] = []
    loaded = carried = 0
    for piece, horizon in zip(pieces, horizons, strict=True):
        held.append(piece.load())
        loaded += len(held[-1])
        # Loading as much as is carried keeps the carried matches from being sorted over and over.
        if loaded >= max(step // 2, carried) or horizon == FOREVER:
            matches = Matches.concat(held).sorted()
            yield matches.between(NEVER, horizon)
            held = [matches.between(horizon, FOREVER)]
            loaded, carried = 0, len(held[0])


def _cut(batches: Iterable[Matches], size: int) -> Iterator[list[Matches]]:
    """The parts of each segment. All segments but the last are full."""
    parts: list[Matches] = []
    room = size
    for batch in batches:
        while batch:
            parts.append(batch.slice(0, room))
            batch, room = batch.slice(len(parts[-1]), len(batch)), room - len(parts[-1])
            if not room:
                yield parts
                parts, room = [], size
    if parts:
        yield parts


def _store(blobs: BlobStore, parts: list[Matches]) -> Segment:
    matches = Matches.concat(parts)
    extent = matches.extent()
    needs_index = extent.without_id < extent.count and extent.id_range is None
    index = store_index(blobs, matches) if needs_index else None
    arrivals = int(matches.arrival.min()), int(matches.arrival.max())
    return Segment(blobs.put("segment", matches.to_arrow()), extent, index, arrivals)


def store_index(blobs: BlobStore, matches: Matches) -> str:
    assert matches.ids is not None
    return blobs.put("index", pa.table({"key": np.sort(id_keys(matches.ids.drop_null())[0])}))
