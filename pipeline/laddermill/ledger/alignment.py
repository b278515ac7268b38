"""A file's new copy, lined up with the rows that are stored.

That shows which of its lines are stored already, whether a last line was cut short, and which known matches
it takes back by listing them as unplayed or skipped.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from laddermill.base.arrays import among, find, is_in, nth_of_each, one_array, sorted_distinct, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.ledger.files import Copy
from laddermill.ledger.rows import (
    HELD,
    Batches,
    Context,
    FreshBatch,
    digests,
    joined,
    line_of,
    numbered,
    version_of,
)
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import ANNULLED, FORCED, Matches
from laddermill.model.roster import Roster
from laddermill.store.catalog import LINE_BITS, Input


def digest_by_line(batches: Batches, copy: Copy, least: int = 0) -> np.ndarray:
    """The digest of the match on each line, or 0 where there is none, at `least` up to that line."""
    found = np.zeros(max(least, copy.record.last_line) + 1, np.uint64)

    def note(batch: FreshBatch) -> None:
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
    """For a mirrored copy with this base: which lines are stored, and the stored rows that it lacks.

    Stored rows that keep their order are given their new lines.
    """
    now = digest_by_line(batches, copy, max(each.last_line for each in earlier))
    was, may_move = np.zeros_like(now), np.zeros(len(now), bool)

    def note(found: tuple[int, Matches, np.ndarray]) -> tuple[int, np.ndarray, np.ndarray]:
        number, matches, rows = found
        lines = matches.arrival[rows] - base
        lines[(lines < 0) | (lines >= len(now)) | (matches.flags[rows] & FORCED > 0)] = 0
        was[lines] = digests(batches.context, matches)[rows]
        # Closed days also keep rows that have left the file, and the order among them must hold.
        may_move[lines] = (batches.storage_of(number) != HELD) | (
            matches.time[rows] > batches.context.closed_until
        )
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
    stored, read = version_of(had), version_of(was)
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
        parts.append(FreshBatch.of(replace(matches, time=times), batches.context.spool))
    first = min((part.extent.first_time for part in parts), default=FOREVER)
    last = max((part.extent.last_time for part in parts), default=NEVER)
    return replace(copy, batches=parts, record=structs.replace(copy.record, first_time=first, last_time=last))


def regrown(batches: Batches, copy: Copy) -> tuple[np.ndarray, np.ndarray]:
    """The previous copy's last row, if it was cut short and this copy has it whole, and its new line."""
    context, earlier = batches.context, copy.fed.earlier
    rows = batches.rows_of(earlier[-1:])
    cut = rows[line_of(rows["arrival"]) == earlier[-1].last_line]
    nothing = rows[:0], np.zeros(0, np.int64)
    if not len(cut) or not copy.batches:
        return nothing
    time = int(cut["time"][0])
    now = matches_at(copy, time)
    if version_of(cut)[0] in digests(context, now):
        return nothing
    match = batches.fetch(cut)
    now = now.filter(~np.isin(digests(context, now), version_of(batches.rows_of(earlier, time, time))))
    now = among_players_of(match, context.roster, now, context.roster)
    for index, _, _ in longer_cells(cells_of(match, context.roster)[0], cells_of(now, context.roster)):
        # The row has grown in place only if nothing that the file had comes after it.
        new, had = copy.rows(context), batches.rows_of(earlier, earlier[-1].first_time)
        if not np.isin(new["content"][new["arrival"] > now.arrival[index]], had["content"]).any():
            return cut, now.arrival[[index]]
    return nothing


def matches_at(copy: Copy, time: int) -> Matches:
    return Matches.concat([matches.filter(matches.time == time) for matches in copy.matches()])


def among_players_of(match: Matches, roster: Roster, others: Matches, their_roster: Roster) -> Matches:
    """The `others` that have one of this match's players. Many matches may share a time."""
    names = their_roster.names.strings.take(others.player)
    is_shared = to_numpy(pc.is_in(names, roster.names.strings.take(match.player)))
    return others.filter(others.any_seat(is_shared)) if others else others


def cells_of(matches: Matches, roster: Roster) -> list[list[str]]:
    """For each of a few matches: its id, its players, its outcome and its leavers."""

    def cells(match: Matches) -> list[str]:
        names = roster.names.strings.take(match.player).to_pylist()
        outcome = [f"{(np.sign(match.place[-1] - match.place[0]) + 1) / 2:g}"]
        if match.score is not None and not np.isnan(match.score).any():
            outcome = [f"{score:.15g}" for score in match.score]
        leavers = "".join(name for name, left in zip(names, match.left, strict=True) if left)
        return [str(match.ids[0].as_py() if match.ids is not None else None), *names, *outcome, leavers]

    return [cells(matches.slice(index, index + 1)) for index in range(len(matches))]


def longer_cells(short: list[str], others: list[list[str]]) -> Iterator[tuple[int, str, str]]:
    """Each of the others that differs only in a cell that goes on: its index, and both forms of the cell."""
    for index, long in enumerate(others):
        differences = [pair for pair in zip(short, long, strict=False) if pair[0] != pair[1]]
        is_alike = len(short) == len(long) and short[0] == long[0] and len(differences) == 1
        if is_alike and differences[0][1].startswith(differences[0][0]):
            yield index, *differences[0]


# A known id that comes back as unplayed or skipped is a version which says that there is no match.

# Above all stored arrivals.
_AFTER_STORED = 1 << 62


def with_annulments(context: Context, copies: Sequence[Copy]) -> list[Copy]:
    """Each copy with a row that is flagged ANNULLED for each match that it takes back.

    An unplayed or skipped row takes a match back only if its file gave that match, or also has a played match
    that is rated after it. So a schedule or an old export removes nothing.
    """
    having = [copy for copy in copies if len(copy.log.unplayed_ids)]
    if not having or (len(copies) == 1 and not context.reader.version.inputs):
        return list(copies)
    batches = Batches(context)
    owners = [-1] * len(batches)
    for number, copy in enumerate(copies):
        batches.fresh += [replace(each, arrival_base=_base_of(number)) for each in copy.batches]
        owners += [number] * len(copy.batches)
    ids = np.concatenate([copy.log.unplayed_ids for copy in having])
    givers = np.repeat(np.arange(len(copies)), [len(copy.log.unplayed_ids) for copy in copies])
    order = np.argsort(ids["check"])
    keys, checks, givers = np.sort(ids["key"]), ids["check"][order], givers[order]

    def is_of_others(number: int) -> bool:
        """A file's own unplayed ids lie among its played ones, which is no reason to load those."""
        if not (span := batches[number].extent.id_range):
            return True
        start, stop = np.searchsorted(checks, span[0]), np.searchsorted(checks, span[1], side="right")
        return bool((givers[start:stop] != owners[number]).any())

    def picks(matches: Matches) -> np.ndarray:
        assert matches.ids is not None
        return np.asarray(matches.has_id & among(id_keys(matches.ids)[0], keys))

    numbers = [n for n in range(len(batches)) if batches.may_have(n, keys, checks) and is_of_others(n)]
    known = joined(context.runtime.threads.map(lambda number: batches.rows(number, picks), numbers))
    if not len(known):
        return list(copies)
    listed = _listed(context)
    return [_annulling(batches, copy, _base_of(number), known, listed) for number, copy in enumerate(copies)]


def _base_of(number: int) -> int:
    return _AFTER_STORED + (number << LINE_BITS)


def _annulling(batches: Batches, copy: Copy, base: int, known: np.ndarray, listed: np.ndarray) -> Copy:
    """The copy with its annulments. `known` are the rows of all ids that some copy lists as unplayed."""
    context, ids = batches.context, copy.log.unplayed_ids
    known = known[is_in(known["key"], ids["key"]) & (known["arrival"] < base)]
    if not len(known):
        return copy
    played = np.concatenate([np.zeros(0, np.uint64), *(id_keys(each.ids())[0] for each in copy.batches)])
    ids = ids[(nth_of_each(ids["key"]) == 0) & ~is_in(ids["key"], played)]
    slots = [each.arrival_base >> LINE_BITS for each in copy.fed.earlier]
    is_own = np.isin(known["arrival"] >> LINE_BITS, slots) & known["is_asserted"]
    ids, gave = ids[is_in(ids["key"], known["key"][known["is_asserted"]])], known["key"][is_own]
    # An annulment borrows the cells of its origin's earlier one, or else of the match that stands.
    known = known[np.lexsort([known["storage"] != HELD, ~(is_own & known["annuls"])])]
    models = known[find(ids["key"], known["key"])]

    # An unplayed row that its origin had before the result came is an old version.
    is_news = ~among(_marks(copy.fed.renamed_from or copy.record.origin, ids["key"]), listed)
    if batches.stored and not copy.fed.earlier and copy.record.sha256 in context.known_files:
        is_news[:] = False  # The file is a duplicate of an earlier one.
    if copy.fed.keeps_its_bytes and copy.fed.earlier[-1].settings_hash == copy.record.settings_hash:
        is_news &= ids["line"] > copy.fed.earlier[-1].last_line
    counts = is_in(ids["key"], gave) | (is_news & _are_before_its_last(batches, copy, base, models))
    if not counts.any():
        return copy
    matches = batches.fetch(models[counts])
    flags = np.full(len(matches), ANNULLED, np.uint8)
    batch = FreshBatch.of(replace(matches, arrival=ids["line"][counts], flags=flags), context.spool)
    return replace(copy, batches=[batch, *copy.batches]).noting(
        first_time=min(copy.record.first_time, batch.extent.first_time),
        last_time=max(copy.record.last_time, batch.extent.last_time),
    )


def _are_before_its_last(batches: Batches, copy: Copy, base: int, rows: np.ndarray) -> np.ndarray:
    """Whether the copy has a played match that is rated after each of these."""
    last = copy.record.last_time
    is_before = np.asarray(rows["time"] < last)
    if last == NEVER or not (rows["time"] == last).any():
        return is_before
    loaded = (batches.load(n) for n in batches.between(last, last))
    ties = Matches.concat([each.filter((each.time == last) & each.has_id) for each in loaded])
    assert ties.ids is not None
    keys, is_own = id_keys(ties.ids)[0], ties.arrival >> LINE_BITS == base >> LINE_BITS
    # A match has the position of its first version.
    ties = ties.filter(nth_of_each(keys) == 0).in_replay_order(batches.context.log.order_by_id)
    assert ties.ids is not None
    in_order = id_keys(ties.ids)[0]
    return np.asarray(is_before | is_in(rows["key"], in_order[: find(keys[is_own], in_order).max()]))


def _marks(origin: str, keys: np.ndarray) -> np.ndarray:
    return mixed(keys ^ id_keys(pa.array([origin]))[0])


def _listed(context: Context) -> np.ndarray:
    table = context.reader.table(context.reader.version.unplayed)
    return np.zeros(0, np.uint64) if table is None else to_numpy(one_array(table["mark"]))


def store_unplayed(context: Context, copies: Sequence[Copy]) -> str | None:
    """Note which ids each origin has listed as unplayed, but not the skipped, which may be most of a log."""
    unplayed = ((copy.record.origin, copy.log.unplayed_ids) for copy in copies if copy.record.origin)
    marks = [_marks(origin, ids["key"][~ids["is_skipped"]]) for origin, ids in unplayed if len(ids)]
    if not any(map(len, marks)):
        return context.reader.version.unplayed
    marks.append(_listed(context))
    return context.reader.blobs.put("unplayed", pa.table({"mark": sorted_distinct(np.concatenate(marks))}))
