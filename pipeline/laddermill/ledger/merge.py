"""The changes carried out: new matches are merged into the stored ones, in order and in bounded memory."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from laddermill.base.arrays import run_starts, sort_order
from laddermill.base.spool import Spool, in_groups
from laddermill.base.workers import Runtime, Workers
from laddermill.ledger.changes import Changes
from laddermill.ledger.rows import ENTRY, FRESH, HELD, INACTIVE, Batches, Context, FreshBatch, entries
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import KEEPS_POSITION, Extent, Matches
from laddermill.store.blobs import BlobStore, DiskBlobStore
from laddermill.store.catalog import Segment
from laddermill.store.reader import store_segment

# A merge holds about one piece of each sorted run, so more runs are cut into more pieces, up to so many.
_PIECES_PER_RUN = 128
# A span's last segment is not full, so a span has several.
_SEGMENTS_PER_SPAN = 8


class _Span(NamedTuple):
    """A stretch of time, and the pieces that reach into it, by their first times."""

    after: int
    until: int
    pieces: list[Segment | FreshBatch]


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
    context: Context, before: Sequence[Segment], kept: list[Segment], batches: list[FreshBatch]
) -> tuple[Segment, ...]:
    """The segments of the `kept` ones merged with the batches, in place of those `before`.

    A kept segment is only rewritten if it is near a change.
    """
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
    if head and head[-1].extent.duels < size:
        head.pop()
    if tail and tail[0].extent.duels < size:
        tail.pop(0)
    count = sum(batch.extent.count for batch in batches)
    is_for_cluster = isinstance(reader.blobs, DiskBlobStore) and count > runtime.sizes.working_rows
    workers = runtime.workers if is_for_cluster else runtime.threads
    if _deepest_overlap([batch.extent for batch in batches]) > runtime.sizes.working_rows:
        batches = _sorted_runs(batches, context.spool, runtime, workers)
    pieces: list[Segment | FreshBatch] = [*kept[len(head) : len(kept) - len(tail)], *batches]

    with runtime.stage("Storing", sum(piece.extent.count for piece in pieces), "matches") as advance:
        spans = list(_spans(pieces, _SEGMENTS_PER_SPAN * size))
        ties = _Ties(first, last, context.log.order_by_id)
        stored = workers.map(functools.partial(store_span, reader.blobs, size, ties), spans)
        for span, segments in zip(spans, stored, strict=True):
            head += segments
            if isinstance(reader.blobs, DiskBlobStore):
                reader.blobs.written.update(segment.file for segment in segments)
            advance(sum(segment.extent.count for segment in segments))
            for piece in span.pieces:
                if isinstance(piece, FreshBatch) and piece.extent.last_time <= span.until:
                    piece.spooled.discard()
    return (*head, *tail)


def _spans(pieces: list[Segment | FreshBatch], size: int) -> Iterator[_Span]:
    """Consecutive spans of about `size` duels each."""
    pieces = sorted(pieces, key=lambda piece: piece.extent.first_time)
    after, count = NEVER, 0
    own: list[Segment | FreshBatch] = []
    for piece, following in itertools.zip_longest(pieces, pieces[1:]):
        own.append(piece)
        count += piece.extent.duels
        until = following.extent.first_time - 1 if following else FOREVER
        if until == FOREVER or (count >= size and until >= piece.extent.first_time):
            yield _Span(after, until, own)
            after, count, own = until, 0, [each for each in own if each.extent.last_time > until]


def store_span(blobs: BlobStore, size: int, ties: _Ties, span: _Span) -> list[Segment]:
    """Store a span's matches in replay order. This is a task for threads or a cluster."""
    by_time = (matches.between(span.after, span.until) for matches in _in_order(blobs, span.pieces, size))
    ordered = (part for matches in by_time for part in ties.ordered(matches))
    return [store_segment(blobs, Matches.concat(parts)) for parts in _cut(ordered, size)]


def _deepest_overlap(extents: list[Extent]) -> int:
    """The most duels that a merge of these batches would have to hold at once."""
    starts = [(extent.first_time, extent.duels) for extent in extents]
    steps = sorted(starts + [(extent.last_time + 1, -extent.duels) for extent in extents])
    return int(np.cumsum([step for _, step in steps]).max(initial=0))


def _sorted_runs(
    batches: list[FreshBatch], spool: Spool, runtime: Runtime, workers: Workers
) -> list[FreshBatch]:
    groups = list(in_groups(batches, runtime.sizes.working_rows, lambda batch: batch.extent.duels))
    task = functools.partial(sort_run, spool, min(2 * len(groups), _PIECES_PER_RUN))
    pieces = []
    with runtime.stage("Sorting", sum(batch.extent.count for batch in batches), "matches") as advance:
        for group, run in zip(groups, workers.map(task, groups), strict=True):
            pieces += run
            advance(sum(piece.extent.count for piece in run))
            for batch in group:
                batch.spooled.discard()
    return pieces


def sort_run(spool: Spool, pieces: int, batches: list[FreshBatch]) -> list[FreshBatch]:
    """Sort the batches into one run of so many pieces. This is a task for threads or a cluster."""
    run = Matches.concat([batch.load() for batch in batches]).sorted()
    step = len(run) // pieces + 1
    return [FreshBatch.of(run.slice(start, start + step), spool) for start in range(0, len(run), step)]


def _in_order(blobs: BlobStore, pieces: list[Segment | FreshBatch], step: int) -> Iterator[Matches]:
    """The pieces' matches, sorted by time. All that is before the next piece's first time is final."""
    horizons = [piece.extent.first_time - 1 for piece in pieces[1:]] + [FOREVER]
    held: list[Matches] = []
    loaded = carried = 0
    for piece, horizon in zip(pieces, horizons, strict=True):
        held.append(
            piece.load() if isinstance(piece, FreshBatch) else Matches.from_arrow(blobs.get(piece.file))
        )
        loaded += piece.extent.duels
        # Loading as much as is carried keeps the carried matches from being sorted over and over.
        if loaded >= max(step // 2, carried) or horizon == FOREVER:
            matches = Matches.concat(held).sorted()
            yield matches.between(NEVER, horizon)
            held = [matches.between(horizon, FOREVER)]
            loaded, carried = 0, len(held[0].player) // 2


def _cut(batches: Iterable[Matches], size: int) -> Iterator[list[Matches]]:
    """The parts of each segment. All but the last are full: they have the seats of `size` duels."""
    parts: list[Matches] = []
    room = 2 * size
    for batch in batches:
        while batch:
            parts.append(batch.slice(0, int(batch.offsets.searchsorted(np.int32(room)))))
            batch, room = batch.slice(len(parts[-1]), len(batch)), room - len(parts[-1].player)
            if room <= 0:
                yield parts
                parts, room = [], 2 * size
    if parts:
        yield parts


# Where a row goes. It `stands` if it is to be held. It is inactive if it is asserted, but not held under
# its own arrival. A held row that is not the assertion of its arrival only keeps that position.
_MOVE = np.dtype(
    [
        ("address", "i8"),
        ("position", "i8"),
        *((name, "?") for name in ("stands", "keeps_position", "is_inactive", "is_added")),
    ]
)


@dataclass(frozen=True)
class Applied:
    segments: tuple[Segment, ...]
    inactive: tuple[Segment, ...]
    # Of the matches that are added: the first time, how many are fresh rows, and how many go unrated.
    first_added: int
    fresh_added: int
    unrated: int


def _moves(changes: Changes, inactive: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    """A _MOVE for each row that changes, sorted by address. Of several for one row, the last counts."""

    def moves(addresses: np.ndarray, **fields: np.ndarray | bool) -> np.ndarray:
        result = np.zeros(len(addresses), _MOVE)
        for name, values in {"address": addresses, **fields}.items():
            result[name] = values
        return result

    taken, is_added = ~changes.is_refused, ~changes.is_same & ~changes.is_correction
    leaving, staying, waiting, coming = (
        changes.olds(taken),
        changes.olds(~taken),
        changes.news(~taken),
        changes.news(taken),
    )
    staying = staying[staying["is_withdrawn"] | ~staying["is_asserted"]]
    is_elsewhere = coming["position"] != coming["arrival"]
    parts = [
        moves(dropped),
        moves(inactive, is_inactive=True),
        moves(waiting["address"], is_inactive=True),
        moves(leaving["address"], is_inactive=leaving["is_asserted"]),
        moves(staying["address"], position=staying["arrival"], stands=True, keeps_position=True),
        moves(
            coming["address"],
            position=coming["position"],
            stands=True,
            keeps_position=is_elsewhere,
            is_inactive=is_elsewhere,
            is_added=is_added[taken & (changes.new >= 0)],
        ),
    ]
    every = np.concatenate(parts)[::-1]
    order = sort_order(every["address"])
    return np.asarray(every.take(order[run_starts(every["address"][order])]))


def apply(batches: Batches, changes: Changes, inactive: np.ndarray, dropped: np.ndarray) -> Applied:
    """Store the changes. The rows at the `inactive` addresses become so, and the `dropped` are not kept."""
    context, moves = batches.context, _moves(changes, inactive, dropped)
    groups = np.split(moves, np.flatnonzero(run_starts(moves["address"] >> 32))[1:]) if len(moves) else []
    moves_in = {int(group["address"][0] >> 32): group for group in groups}
    incoming: dict[int, list[FreshBatch]] = {HELD: [], INACTIVE: []}
    kept: dict[int, list[Segment]] = {HELD: [], INACTIVE: []}
    first_added, fresh_added, unrated = FOREVER, 0, 0
    for number in range(len(batches)):
        batch, storage = batches[number], batches.storage_of(number)
        if number in moves_in:
            parts, added = _split(batches.load(number), storage, moves_in[number])
            for target, matches in parts.items():
                if target == storage and batches.is_as_stored(number, matches):
                    kept[storage].append(batches.stored[number])
                elif matches:
                    incoming[target].append(FreshBatch.of(matches, context.spool))
        elif isinstance(batch, FreshBatch):
            incoming[HELD].append(batch)
            if context.rates_all_finished and not batch.has_leavers():
                first_added = min(first_added, batch.extent.first_time)
                fresh_added += batch.extent.count
                continue
            added = batch.glance()
        else:
            if batches.is_as_stored(number):
                kept[storage].append(batch)
            else:
                incoming[storage].append(FreshBatch.of(batches.load(number), context.spool))
            continue
        if added:
            first_added = min(first_added, int(added.time.min()))
            fresh_added += len(added) * (storage == FRESH)
            unrated += int(context.are_unrated(added).sum())
    version = context.reader.version
    segments = merge(context, version.segments, kept[HELD], incoming[HELD])
    return Applied(
        segments,
        merge(context, version.inactive, kept[INACTIVE], incoming[INACTIVE]),
        first_added,
        fresh_added,
        unrated,
    )


def _split(matches: Matches, storage: int, moves: np.ndarray) -> tuple[dict[int, Matches], Matches]:
    """A batch's rows that are held and that are inactive, and those that are added matches."""
    rows = moves["address"] & 0xFFFFFFFF
    columns = {
        "position": matches.arrival.copy(),
        "stands": np.full(len(matches), storage != INACTIVE),
        "keeps_position": matches.flags & KEEPS_POSITION > 0,
        "is_inactive": np.full(len(matches), storage == INACTIVE),
        "is_added": np.full(len(matches), storage == FRESH),
    }
    for name, column in columns.items():
        column[rows] = moves[name]
    flags = matches.flags & ~np.uint8(KEEPS_POSITION) | columns["keeps_position"] * np.uint8(KEEPS_POSITION)
    standing = replace(matches, arrival=columns["position"], flags=flags).filter(columns["stands"])
    parts = {HELD: standing, INACTIVE: matches.filter(columns["is_inactive"])}
    return parts, matches.filter(columns["is_added"])


def first_difference(context: Context, segments: tuple[Segment, ...]) -> int:
    """The time from which these segments would be replayed otherwise than the held ones, or FOREVER."""
    held = context.reader.version.segments
    start = next(
        (n for n, (a, b) in enumerate(zip(held, segments, strict=False)) if a != b),
        min(len(held), len(segments)),
    )
    streams = [
        (entries(context.reader.load(s), context.as_rated, context.persons) for s in each[start:])
        for each in (held, segments)
    ]
    heads = [np.zeros(0, ENTRY)] * 2
    while True:
        heads = [
            head if len(head) else next(stream, head) for head, stream in zip(heads, streams, strict=True)
        ]
        count = min(map(len, heads))
        same = np.append(heads[0]["content"][:count] == heads[1]["content"][:count], False).argmin()
        if same < count or not count:
            return min((int(head["time"][same]) for head in heads if len(head)), default=FOREVER)
        heads = [head[count:] for head in heads]
