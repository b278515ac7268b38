"""Which lines of a new copy are rows that are stored already. That costs no more than reading the file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from laddermill.base.arrays import find, nth_of_each
from laddermill.base.hashing import mixed
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import INSISTS, Matches
from laddermill.reconcile.copies import HELD, Batches, Fresh, digests, joined, line_of
from laddermill.reconcile.fingerprints import numbered
from laddermill.reconcile.incoming import Copy
from laddermill.store.catalog import LINE_BITS, Input


def digest_by_line(batches: Batches, copy: Copy, least: int = 0) -> np.ndarray:
    """0 where a line has no match."""
    found = np.zeros(max(least, copy.record.last_line) + 1, np.uint64)

    def note(batch: Fresh) -> None:
        matches = batch.glance()
        found[matches.arrival] = digests(batches.context, matches)

    list(batches.context.runtime.threads.map(note, copy.batches))
    return found


def by_line(batches: Batches, copy: Copy, earlier: Sequence[Input]) -> tuple[np.ndarray, np.ndarray]:
    """For a file that has only grown: which lines are stored as they are, and the other stored rows."""
    now, others = digest_by_line(batches, copy, max((each.last_line for each in earlier), default=0)), []
    is_same = np.zeros(len(now), bool)
    for number, matches, rows in batches.of_copies(earlier):
        lines = line_of(matches.arrival[rows])
        same = now[lines] == digests(batches.context, matches)[rows]
        is_same[lines[same]] = True
        others.append(batches.rows_at(number, matches, rows[~same]))
    return is_same, joined(others)


def by_order(
    batches: Batches, copy: Copy, earlier: Sequence[Input], base: int
) -> tuple[np.ndarray, np.ndarray]:
    """The same for a mirrored copy under this base. Rows that keep their order are given their new lines."""
    now = digest_by_line(batches, copy, max(each.last_line for each in earlier))
    was, may_move = np.zeros_like(now), np.zeros(len(now), bool)

    def note(found: tuple[int, Matches, np.ndarray]) -> tuple[int, np.ndarray, np.ndarray]:
        number, matches, rows = found
        lines = matches.arrival[rows] - base
        lines[(lines < 0) | (lines >= len(now)) | (matches.flags[rows] & INSISTS > 0)] = 0
        was[lines] = digests(batches.context, matches)[rows]
        # Closed days also keep rows that have left the file, and the order among them must hold.
        may_move[lines] = (batches.home(number) != HELD) | (matches.time[rows] > batches.context.closed_until)
        return number, rows.astype(np.int32), lines.astype(np.uint32)

    stored = list(batches.context.runtime.threads.map(note, batches.of_copies(earlier)))
    was[0] = 0

    is_same = (was == now) & (was > 0)
    old, new = np.flatnonzero(~is_same & (was > 0) & may_move), np.flatnonzero(~is_same & (now > 0))
    lines = np.append(new, 0)[find(numbered(was[old]), numbered(now[new]))]
    is_kept = is_same
    if lines.any():
        is_kept, is_same = _keep_order(batches, base, is_same, old, lines)
    lost = ((number, rows[~is_kept[lines]].astype(np.int64)) for number, rows, lines in stored)
    return is_same, joined(
        batches.rows_at(number, batches.load(number), rows) for number, rows in lost if len(rows)
    )


def _keep_order(
    batches: Batches, base: int, is_same: np.ndarray, old: np.ndarray, new: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the rows that stay in order. Returns which lines they had, and which they have."""
    moved = np.where(is_same, np.arange(len(is_same)), 0)
    moved[old] = new
    kept = np.flatnonzero(moved)
    lines = moved[kept]
    in_order = lines == np.maximum.accumulate(lines), lines == np.minimum.accumulate(lines[::-1])[::-1]
    moved[kept[~max(in_order, key=np.count_nonzero)]] = 0
    batches.renumber(base, np.where(moved > 0, moved, np.arange(len(moved))))
    is_same = np.zeros(len(moved), bool)
    is_same[moved[moved > 0]] = True
    return moved > 0, is_same


def misread(batches: Batches, copy: Copy, before: Copy) -> tuple[np.ndarray, np.ndarray]:
    """The stored rows that this file gives under the old settings and not under the new, with their lines."""
    had = batches.rows_of(copy.fed.earlier, before.record.first_time, before.record.last_time)
    was = before.rows(batches.context)
    stored, read = had["content"] + had["key"], was["content"] + was["key"]
    found = find(mixed(stored + nth_of_each(stored, had["arrival"] >> LINE_BITS)), numbered(read))
    lines = np.append(was["arrival"], 0)[found]
    is_misread = (found >= 0) & (digest_by_line(batches, copy, before.record.last_line)[lines] != stored)
    return had[is_misread], lines[is_misread]


def with_stored_dates(batches: Batches, copy: Copy, earlier: Sequence[Input]) -> Copy:
    """A log without dates gets `log.date`, which is for its new lines. The old ones keep theirs."""
    had, parts = batches.rows_of(earlier), []
    for matches in copy.matches():
        found = find(matches.arrival, line_of(had["arrival"]))
        times = np.where(found >= 0, np.append(had["time"], 0)[found], matches.time)
        parts.append(Fresh.of(replace(matches, time=times), batches.context.spool))
    first = min((part.extent.first_time for part in parts), default=FOREVER)
    last = max((part.extent.last_time for part in parts), default=NEVER)
    return replace(copy, batches=parts, record=structs.replace(copy.record, first_time=first, last_time=last))
