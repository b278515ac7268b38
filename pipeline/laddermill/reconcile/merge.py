"""Incoming matches merged into the stored ones, in replay order and in bounded memory."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from laddermill.base.spool import Spool, in_groups
from laddermill.base.workers import Runtime, Workers
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Extent, Matches
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import Fresh
from laddermill.store.blobs import BlobStore, DiskBlobStore
from laddermill.store.catalog import Segment
from laddermill.store.segments import store_segment

# A merge holds about one piece of each sorted run, so more runs are cut into more pieces, up to so many.
_PIECES_PER_RUN = 128
# The last of these is not full.
_SEGMENTS_PER_SPAN = 8


class _Span(NamedTuple):
    """A stretch of time, and the pieces that reach into it, by their first times."""

    after: int
    until: int
    pieces: list[Segment | Fresh]


class _Ties(NamedTuple):
    """How matches of one time are ordered. Outside this span, some may lie in a segment that is not read."""

    first: int
    last: int
    by_id: bool

    def ordered(self, matches: Matches) -> list[Matches]:
        """Consecutive parts of a batch that is sorted by time."""
        within = matches.between(self.first - 1, self.last).in_replay_order(self.by_id)
        return [matches.between(NEVER, self.first - 1), within, matches.between(self.last, FOREVER)]


def merge(
    context: Context, before: Sequence[Segment], kept: list[Segment], batches: list[Fresh]
) -> tuple[Segment, ...]:
    """Of the segments `before`, those that are `kept` stay. They are only rewritten if near a change."""
    reader, runtime, size = context.reader, context.runtime, context.runtime.sizes.segment_matches
    changed = [s.extent for s in set(before).difference(kept)] + [batch.extent for batch in batches]
    if context.must_reorder:
        changed += [segment.extent for segment in kept]
    if not changed:
        return tuple(kept)
    first, last = min(each.first_time for each in changed), max(each.last_time for each in changed)
    head = [s for s in kept if s.extent.last_time < first]
    tail = [s for s in kept if s.extent.first_time > last]
    # A neighbour with room in it is filled up, so that small updates leave no small files.
    head = head[: len(head) - (bool(head) and head[-1].extent.count < size)]
    tail = tail[bool(tail) and tail[0].extent.count < size :]
    count = sum(batch.extent.count for batch in batches)
    is_for_cluster = isinstance(reader.blobs, DiskBlobStore) and count > runtime.sizes.working_rows
    workers = runtime.workers if is_for_cluster else runtime.threads
    if _deepest_overlap([batch.extent for batch in batches]) > runtime.sizes.working_rows:
        batches = _sorted_runs(batches, context.spool, runtime, workers)
    pieces: list[Segment | Fresh] = [*kept[len(head) : len(kept) - len(tail)], *batches]

    with runtime.stage("Storing", sum(piece.extent.count for piece in pieces), "matches") as advance:
        spans = list(_spans(pieces, _SEGMENTS_PER_SPAN * size))
        ties = _Ties(first, last, context.log.order_by_id)
        stored = workers.map(functools.partial(store_span, reader.blobs, size, ties), spans)
        for span, segments in zip(spans, stored, strict=True):
            head += segments
            if workers.remote and isinstance(reader.blobs, DiskBlobStore):
                reader.blobs.written.update(segment.file for segment in segments)
            advance(sum(segment.extent.count for segment in segments))
            for piece in span.pieces:
                if isinstance(piece, Fresh) and piece.extent.last_time <= span.until:
                    piece.spooled.discard()
    return (*head, *tail)


def _spans(pieces: list[Segment | Fresh], size: int) -> Iterator[_Span]:
    """Of about `size` matches each."""
    pieces = sorted(pieces, key=lambda piece: piece.extent.first_time)
    after, count = NEVER, 0
    own: list[Segment | Fresh] = []
    for piece, following in itertools.zip_longest(pieces, pieces[1:]):
        own.append(piece)
        count += piece.extent.count
        until = following.extent.first_time - 1 if following else FOREVER
        if until == FOREVER or (count >= size and until >= piece.extent.first_time):
            yield _Span(after, until, own)
            after, count, own = until, 0, [each for each in own if each.extent.last_time > until]


def store_span(blobs: BlobStore, size: int, ties: _Ties, span: _Span) -> list[Segment]:
    """This is a task for threads or a cluster."""
    by_time = (matches.between(span.after, span.until) for matches in _in_order(blobs, span.pieces, size))
    ordered = (part for matches in by_time for part in ties.ordered(matches))
    return [store_segment(blobs, Matches.concat(parts)) for parts in _cut(ordered, size)]


def _deepest_overlap(extents: list[Extent]) -> int:
    """The most matches that a merge of these batches would have to hold at once."""
    starts = [(extent.first_time, extent.count) for extent in extents]
    steps = sorted(starts + [(extent.last_time + 1, -extent.count) for extent in extents])
    return int(np.cumsum([step for _, step in steps]).max(initial=0))


def _sorted_runs(batches: list[Fresh], spool: Spool, runtime: Runtime, workers: Workers) -> list[Fresh]:
    groups = list(in_groups(batches, runtime.sizes.working_rows, lambda batch: batch.extent.count))
    task = functools.partial(sort_run, spool, min(2 * len(groups), _PIECES_PER_RUN))
    pieces = []
    with runtime.stage("Sorting", sum(batch.extent.count for batch in batches), "matches") as advance:
        for group, run in zip(groups, workers.map(task, groups), strict=True):
            pieces += run
            advance(sum(piece.extent.count for piece in run))
            for batch in group:
                batch.spooled.discard()
    return pieces


def sort_run(spool: Spool, pieces: int, batches: list[Fresh]) -> list[Fresh]:
    """This is a task for threads or a cluster."""
    run = Matches.concat([batch.load() for batch in batches]).sorted()
    step = len(run) // pieces + 1
    return [Fresh.of(run.slice(start, start + step), spool) for start in range(0, len(run), step)]


def _in_order(blobs: BlobStore, pieces: list[Segment | Fresh], step: int) -> Iterator[Matches]:
    """Whatever is earlier than the next piece's first time is final."""
    horizons = [piece.extent.first_time - 1 for piece in pieces[1:]] + [FOREVER]
    held: list[Matches] = []
    loaded = carried = 0
    for piece, horizon in zip(pieces, horizons, strict=True):
        held.append(piece.load() if isinstance(piece, Fresh) else Matches.from_arrow(blobs.get(piece.file)))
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
