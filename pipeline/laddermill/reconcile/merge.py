"""Incoming matches merged into the stored ones, in replay order and in bounded memory."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Extent, Matches
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import Fresh
from laddermill.runtime.spool import Spool, in_groups
from laddermill.runtime.workers import Runtime
from laddermill.store.catalog import Segment
from laddermill.store.segments import store_segment

# A merge holds about one piece of each sorted run, so more runs are cut into more pieces, up to so many.
_PIECES_PER_RUN = 128


@dataclass(frozen=True)
class _Piece:
    extent: Extent
    load: Callable[[], Matches]


def merge(
    context: Context, before: Sequence[Segment], kept: list[Segment], batches: list[Fresh]
) -> tuple[Segment, ...]:
    """Of the segments `before`, those that are `kept` stay. They are only rewritten if near a change."""
    reader, runtime, size = context.reader, context.runtime, context.runtime.sizes.segment_matches
    changed = [s.extent for s in set(before).difference(kept)] + [batch.extent for batch in batches]
    if not changed:
        return tuple(kept)
    head = [s for s in kept if s.extent.last_time < min(extent.first_time for extent in changed)]
    tail = [s for s in kept if s.extent.first_time > max(extent.last_time for extent in changed)]
    # A neighbour with room in it is filled up, so that small updates leave no small files.
    head = head[: len(head) - (bool(head) and head[-1].extent.count < size)]
    tail = tail[bool(tail) and tail[0].extent.count < size :]
    if _deepest_overlap([batch.extent for batch in batches]) > runtime.sizes.working_rows:
        batches = _sorted_runs(batches, context.spool, runtime)
    pieces = [
        _Piece(s.extent, functools.partial(reader.load, s)) for s in kept[len(head) : len(kept) - len(tail)]
    ]
    pieces += [_Piece(batch.extent, functools.partial(batch.load, for_good=True)) for batch in batches]

    with runtime.stage("Storing", sum(piece.extent.count for piece in pieces), "matches") as advance:
        ordered = _cut(_in_order(pieces, size), size) if pieces else ()
        for segment in runtime.threads.map(
            lambda parts: store_segment(reader.blobs, Matches.concat(parts)), ordered
        ):
            head.append(segment)
            advance(segment.extent.count)
    return (*head, *tail)


def _deepest_overlap(extents: list[Extent]) -> int:
    """The most matches that a merge of these batches would have to hold at once."""
    starts = [(extent.first_time, extent.count) for extent in extents]
    steps = sorted(starts + [(extent.last_time + 1, -extent.count) for extent in extents])
    return int(np.cumsum([step for _, step in steps]).max(initial=0))


def _sorted_runs(batches: list[Fresh], spool: Spool, runtime: Runtime) -> list[Fresh]:
    def sort(group: list[Fresh]) -> list[Fresh]:
        run = Matches.concat([batch.load(for_good=True) for batch in group]).sorted()
        step = len(run) // min(2 * len(groups), _PIECES_PER_RUN) + 1
        return [Fresh.of(run.slice(start, start + step), spool) for start in range(0, len(run), step)]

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
