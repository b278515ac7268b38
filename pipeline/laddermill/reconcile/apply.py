"""The changes carried out: each row goes to the ladder, to the shelf, to both or to neither."""

from dataclasses import dataclass, replace

import numpy as np

from laddermill.base.arrays import run_starts, sort_order
from laddermill.model.calendar import FOREVER
from laddermill.model.matches import STAND_IN, Matches
from laddermill.reconcile.changes import Changes
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import FRESH, HELD, SHELVED, Batches, Fresh
from laddermill.reconcile.fingerprints import ENTRY, entries
from laddermill.reconcile.merge import merge
from laddermill.store.catalog import Segment

# A row is shelved if it is asserted, but does not stand in the ladder under its own arrival. A row of the
# ladder that is not the assertion of its arrival is a stand-in.
_MOVE = np.dtype(
    [
        ("address", "i8"),
        ("position", "i8"),
        *((name, "?") for name in ("stands", "is_stand_in", "is_shelved", "is_added")),
    ]
)


@dataclass(frozen=True)
class Applied:
    segments: tuple[Segment, ...]
    shelved: tuple[Segment, ...]
    # Of the matches that are added: the first time, how many are fresh rows, and how many go unrated.
    first_added: int
    fresh_added: int
    unrated: int


def _moves(changes: Changes, shelved: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    """By address. Of several for one row, the last counts."""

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
        moves(shelved, is_shelved=True),
        moves(waiting["address"], is_shelved=True),
        moves(leaving["address"], is_shelved=leaving["is_asserted"]),
        moves(staying["address"], position=staying["arrival"], stands=True, is_stand_in=True),
        moves(
            coming["address"],
            position=coming["position"],
            stands=True,
            is_stand_in=is_elsewhere,
            is_shelved=is_elsewhere,
            is_added=is_added[taken & (changes.new >= 0)],
        ),
    ]
    every = np.concatenate(parts)[::-1]
    order = sort_order(every["address"])
    return np.asarray(every.take(order[run_starts(every["address"][order])]))


def apply(batches: Batches, changes: Changes, shelved: np.ndarray, dropped: np.ndarray) -> Applied:
    context, moves = batches.context, _moves(changes, shelved, dropped)
    groups = np.split(moves, np.flatnonzero(run_starts(moves["address"] >> 32))[1:]) if len(moves) else []
    moves_in = {int(group["address"][0] >> 32): group for group in groups}
    incoming: dict[int, list[Fresh]] = {HELD: [], SHELVED: []}
    kept: dict[int, list[Segment]] = {HELD: [], SHELVED: []}
    first_added, fresh_added, unrated = FOREVER, 0, 0
    for number in range(len(batches)):
        batch, home = batches[number], batches.home(number)
        if number in moves_in:
            parts, added = _split(batches.load(number), home, moves_in[number])
            for target, matches in parts.items():
                if target == home and batches.is_as_stored(number, matches):
                    kept[home].append(batches.stored[number])
                elif matches:
                    incoming[target].append(Fresh.of(matches, context.spool))
        elif isinstance(batch, Fresh):
            incoming[HELD].append(batch)
            if context.rates_all_finished and not batch.has_leavers():
                first_added = min(first_added, batch.extent.first_time)
                fresh_added += batch.extent.count
                continue
            added = batch.glance()
        else:
            if batches.is_as_stored(number):
                kept[home].append(batch)
            else:
                incoming[home].append(Fresh.of(batches.load(number), context.spool))
            continue
        if added:
            first_added = min(first_added, int(added.time.min()))
            fresh_added += len(added) * (home == FRESH)
            unrated += int(context.are_unrated(added).sum())
    version = context.reader.version
    segments = merge(context, version.segments, kept[HELD], incoming[HELD])
    return Applied(
        segments,
        merge(context, version.shelved, kept[SHELVED], incoming[SHELVED]),
        first_added,
        fresh_added,
        unrated,
    )


def _split(matches: Matches, home: int, moves: np.ndarray) -> tuple[dict[int, Matches], Matches]:
    """A batch's rows for the ladder and for the shelf, and those that are added matches."""
    rows = moves["address"] & 0xFFFFFFFF
    columns = {
        "position": matches.arrival.copy(),
        "stands": np.full(len(matches), home != SHELVED),
        "is_stand_in": matches.flags & STAND_IN > 0,
        "is_shelved": np.full(len(matches), home == SHELVED),
        "is_added": np.full(len(matches), home == FRESH),
    }
    for name, column in columns.items():
        column[rows] = moves[name]
    flags = matches.flags & ~np.uint8(STAND_IN) | columns["is_stand_in"] * np.uint8(STAND_IN)
    standing = replace(matches, arrival=columns["position"], flags=flags).filter(columns["stands"])
    return {HELD: standing, SHELVED: matches.filter(columns["is_shelved"])}, matches.filter(
        columns["is_added"]
    )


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
