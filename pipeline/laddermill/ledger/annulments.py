"""A known id that comes back as unplayed or skipped. That is a version which says that there is no match."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import among, find, is_in, nth_of_each, one_array, sorted_distinct, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.ledger.copies import HELD, Batches, Context, Fresh, joined
from laddermill.ledger.files import Copy
from laddermill.model.calendar import NEVER
from laddermill.model.matches import ANNULLED, Matches
from laddermill.store.catalog import LINE_BITS

# Above all stored arrivals.
_AFTER_STORED = 1 << 62


def with_annulments(context: Context, copies: Sequence[Copy]) -> list[Copy]:
    """Each copy with a row that is flagged ANNULLED for each match that it takes back."""
    having = [copy for copy in copies if len(copy.log.unplayed_ids)]
    if not having or (len(copies) == 1 and not context.reader.version.inputs):
        return list(copies)
    batches, owners = Batches(context), [-1] * len(Batches(context))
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
    context, ids = batches.context, copy.log.unplayed_ids
    known = known[is_in(known["key"], ids["key"]) & (known["arrival"] < base)]
    if not len(known):
        return copy
    played = np.concatenate([np.zeros(0, np.uint64), *(id_keys(each.ids())[0] for each in copy.batches)])
    ids = ids[(nth_of_each(ids["key"]) == 0) & ~is_in(ids["key"], played)]
    slots = [each.arrival_base >> LINE_BITS for each in copy.fed.earlier]
    is_own = np.isin(known["arrival"] >> LINE_BITS, slots) & known["is_asserted"]
    ids, gave = ids[is_in(ids["key"], known["key"][known["is_asserted"]])], known["key"][is_own]
    # It borrows the cells of the origin's earlier annulment, or else of the match that stands.
    known = known[np.lexsort([known["storage"] != HELD, ~(is_own & known["annuls"])])]
    models = known[find(ids["key"], known["key"])]

    # An unplayed row that its origin had before the result came is an old version.
    is_news = ~among(_marks(copy.fed.renamed_from or copy.record.origin, ids["key"]), listed)
    if batches.stored and not copy.fed.earlier and copy.record.sha256 in context.known_files:
        is_news[:] = False  # It is a copy of an earlier file.
    if copy.fed.keeps_its_bytes and copy.fed.earlier[-1].settings_hash == copy.record.settings_hash:
        is_news &= ids["line"] > copy.fed.earlier[-1].last_line
    counts = is_in(ids["key"], gave) | (is_news & _are_before_its_last(batches, copy, base, models))
    if not counts.any():
        return copy
    matches = batches.fetch(models[counts])
    flags = np.full(len(matches), ANNULLED, np.uint8)
    batch = Fresh.of(replace(matches, arrival=ids["line"][counts], flags=flags), context.spool)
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
