"""Which match is which, among those that have ids: duplicates, corrections, voids and clashes."""

import itertools
from collections.abc import Iterator
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import DataError
from laddermill.model.matches import Matches
from laddermill.reconcile.fingerprints import ENTRY, NEW, RETIRED, STORED, STRIKE, STRUCK_OUT, entries
from laddermill.reconcile.reconciliation import Reconciliation
from laddermill.runtime.arrays import one_array, run_starts, to_numpy, to_records, to_table
from laddermill.runtime.compiling import inlined, kernel
from laddermill.runtime.hashing import id_keys
from laddermill.store.catalog import Segment
from laddermill.text import COMPOUND_ID_ADVICE, quoted

_NOTHING, _ADDED, _DUPLICATE, _CORRECTS, _REMOVES, _CLASH_IN_FILE, _CLASH_WITH_STRUCK = range(7)
# `rival` is the row that this one replaces or clashes with, and `place` the arrival that it is stored under.
_FATE = np.dtype(
    [("rival", "i8"), ("place", "i8"), ("fate", "u1"), ("retires", "?"), ("revived", "?")], align=True
)


def reconcile_ids(job: Reconciliation, force: bool) -> None:
    incoming = job.incoming
    count = sum(b.extent.count - b.extent.without_id for b in incoming.batches) + sum(
        len(log.strikes) for log in incoming.logs
    )
    if not count or _all_ids_are_new(job):
        return
    decisions = job.decisions
    fresh: Iterator[np.ndarray] = _incoming_entries(job)
    wanted = None
    if count <= job.sizes.working_rows:
        wanted = np.concatenate(list(fresh), dtype=ENTRY)
        fresh = iter([wanted])
    segments = [segment for segment in job.reader.version.segments if _may_hold(job, segment, wanted)]
    stored = (_keyed(job, job.reader.load(segment), STORED, wanted) for segment in segments)
    # A large feed is compared with every stored id. A small one has picked its rivals, at most one each.
    count += len(decisions.retired) + (count if wanted is not None else sum(s.extent.count for s in segments))
    # The order matters: within an id, `_judge` meets the past first, and then each file in turn.
    tables = map(to_table, itertools.chain([decisions.retired], stored, fresh))
    retired = []
    suspects = []
    for table in job.spool.partition(tables, count, job.sizes.working_rows):
        contested = _contested(table)
        rows = to_records(table.take(contested), ENTRY)
        rows = rows[np.lexsort((rows["check"], rows["key"]))]
        if len(rows):
            still_retired, unlike = _apply(job, rows, force)
            retired.append(still_retired)
            suspects.append(unlike)
    if suspects and not force:
        _check_replacements(job, np.concatenate(suspects, dtype=ENTRY), segments)
    decisions.retired = np.concatenate([np.zeros(0, ENTRY), *retired], dtype=ENTRY)


def _all_ids_are_new(job: Reconciliation) -> bool:
    """The usual server export: whole numbers that only ever rise."""
    extents = [batch.extent for batch in job.incoming.batches if batch.extent.without_id < batch.extent.count]
    stored = [s.extent.id_range for s in job.reader.version.segments if s.extent.without_id < s.extent.count]
    if (
        any(len(log.strikes) for log in job.incoming.logs)
        or not all(e.ids_rise for e in extents)
        or not all(stored)
    ):
        return False
    bounds = [extent.id_range for extent in extents if extent.id_range]
    low, high = bounds[0][0], bounds[-1][1]
    retired = job.decisions.retired["check"]
    return (
        all(earlier[1] < later[0] for earlier, later in itertools.pairwise(bounds))
        and all(span[1] < low for span in stored if span)
        and not ((retired >= low) & (retired <= high)).any()
    )


def _keyed(job: Reconciliation, matches: Matches, kind: int, wanted: np.ndarray | None = None) -> np.ndarray:
    keep = matches.has_id
    keys, checks = id_keys(matches.ids)
    if wanted is not None:
        keep = keep & to_numpy(pc.is_in(pa.array(keys), pa.array(wanted["key"].copy())))
    matches = matches.filter(keep)
    rows = entries(matches, kind, job.incoming.source_of(matches.arrival), job.as_read, job.persons)
    rows["key"], rows["check"] = keys[keep], checks[keep]
    return rows


def _incoming_entries(job: Reconciliation) -> Iterator[np.ndarray]:
    incoming = job.incoming
    for source, log in enumerate(incoming.logs, incoming.first_source):
        for batch in incoming.batches_of(source):
            if batch.extent.without_id < batch.extent.count:
                yield _keyed(job, batch.load(), NEW)
        if len(log.strikes):
            rows = np.zeros(len(log.strikes), ENTRY)
            rows["key"], rows["check"] = id_keys(one_array(log.strikes["id"]))
            rows["arrival"] = to_numpy(one_array(log.strikes["line"])) + incoming.inputs[source].arrival_base
            rows["kind"], rows["source"], rows["has_id"] = STRIKE, source, True
            yield rows


def _may_hold(job: Reconciliation, segment: Segment, wanted: np.ndarray | None) -> bool:
    if segment.extent.without_id == segment.extent.count:
        return False
    if wanted is None:
        return True
    if segment.extent.id_range:
        low, high = segment.extent.id_range
        return bool(((wanted["check"] >= low) & (wanted["check"] <= high)).any())
    assert segment.index is not None
    keys = to_numpy(one_array(job.reader.blobs.get(segment.index)["key"]))
    return bool(
        (keys[np.minimum(np.searchsorted(keys, wanted["key"]), len(keys) - 1)] == wanted["key"]).any()
    )


def _contested(table: pa.Table) -> np.ndarray:
    """The rows that need judging: all but the matches whose id comes once."""
    keys, kinds = (to_numpy(one_array(table[name])) for name in ("key", "kind"))
    ordered = np.sort(keys)
    repeated = to_numpy(pc.is_in(pa.array(keys), pa.array(ordered[~run_starts(ordered)])))
    return np.flatnonzero(repeated | ((kinds != NEW) & (kinds != STORED)))


def _apply(job: Reconciliation, rows: np.ndarray, force: bool) -> tuple[np.ndarray, np.ndarray]:
    """Judge rows that are sorted by id. Returns the retired ones, and replacements with other players."""
    fates = np.zeros(len(rows), _FATE)
    _judge(rows, np.append(np.flatnonzero(run_starts(rows["key"], rows["check"])), len(rows)), force, fates)
    fate, rivals = fates["fate"], rows[fates["rival"]]
    for clash in np.flatnonzero(fate >= _CLASH_IN_FILE)[:1]:
        _refuse(job, rows[clash], rivals[clash])

    decisions, counts = job.decisions, job.decisions.counts
    tally = np.bincount(fate, minlength=_CLASH_IN_FILE).tolist()
    counts.added -= int(np.count_nonzero(rows["kind"] == NEW)) - tally[_ADDED]
    counts.duplicates += tally[_DUPLICATE]
    counts.corrected += tally[_CORRECTS]
    counts.removed += tally[_REMOVES]
    decisions.discard(rows[fates["retires"] | (fate == _DUPLICATE)])
    corrects = fate == _CORRECTS
    decisions.is_correction[rows["arrival"][corrects] - decisions.first_arrival] = True
    decisions.inherit(rows["arrival"][corrects], fates["place"][corrects])

    retired = rows[fates["retires"] | ((rows["kind"] <= STRUCK_OUT) & ~fates["revived"])]
    retired["kind"] = np.where(np.isin(retired["kind"], (STRIKE, STRUCK_OUT)), STRUCK_OUT, RETIRED)
    unlike = corrects & (rows["players"] != rivals["players"])
    return retired, np.stack([rows[unlike], rivals[unlike]], axis=1)


@inlined
def _was_retired(rows: np.ndarray, fates: np.ndarray, start: int, index: int) -> bool:
    """Whether this row is a version of its match that was replaced or struck out before."""
    for earlier in range(start, index):
        is_retired = rows[earlier]["kind"] == RETIRED or fates[earlier]["retires"]
        if is_retired and rows[earlier]["content"] == rows[index]["content"]:
            return True
    return False


@kernel
def _judge(rows: np.ndarray, bounds: np.ndarray, force: bool, fates: np.ndarray) -> None:
    """Decide the fate of each incoming row. The first line that fits applies.

    | the row | the id so far | fate |
    |---|---|---|
    | strikes the id out | struck out | duplicate |
    | strikes the id out | any other | removes the match |
    | has an id that is earlier in its file | | duplicate if equal, else a clash |
    | equals the version that stands | | duplicate |
    | equals a retired version | | duplicate, unless forced |
    | has other players and another time | struck out | a clash, unless forced |
    | any other | struck out | duplicate; if forced, the id is restored first |
    | any other | unknown | added |
    | any other | stands | corrects it |
    """
    for group in range(len(bounds) - 1):
        start, stop = bounds[group], bounds[group + 1]
        # Indexes of rows, or -1: the version that stands, the void, the last known version, the file's first.
        live = struck = known = first_in_file = -1
        for index in range(start, stop):
            row, fate = rows[index], fates[index]
            fate["place"] = row["arrival"]
            if row["kind"] == RETIRED:
                known = index
            elif row["kind"] == STRUCK_OUT:
                struck = index
            elif row["kind"] == STORED:
                live = known = index
            elif row["kind"] == STRIKE:
                fate["fate"] = _DUPLICATE if struck >= 0 else _REMOVES
                if struck < 0:
                    fate["retires"], struck = True, index
                if live >= 0:
                    fates[live]["retires"], live = True, -1
            elif first_in_file >= 0 and rows[first_in_file]["source"] == row["source"]:
                is_copy = rows[first_in_file]["content"] == row["content"]
                fate["fate"], fate["rival"] = _DUPLICATE if is_copy else _CLASH_IN_FILE, first_in_file
            else:
                first_in_file = index
                if force and struck >= 0 and rows[struck]["kind"] == STRUCK_OUT:
                    fates[struck]["revived"], struck = True, -1
                if (live >= 0 and rows[live]["content"] == row["content"]) or (
                    (struck >= 0 or not force) and _was_retired(rows, fates, start, index)
                ):
                    fate["fate"] = _DUPLICATE
                elif struck >= 0:
                    other = rows[known if known >= 0 else index]
                    is_another = (
                        not force and other["players"] != row["players"] and other["time"] != row["time"]
                    )
                    fate["fate"], fate["rival"] = (
                        _CLASH_WITH_STRUCK if is_another else _DUPLICATE,
                        max(known, 0),
                    )
                    fate["retires"], known = True, index
                elif live < 0:
                    fate["fate"], live, known = _ADDED, index, index
                else:
                    fate["fate"], fate["rival"], fates[live]["retires"] = _CORRECTS, live, True
                    if rows[live]["time"] == row["time"]:
                        fate["place"] = fates[live]["place"]
                    live = known = index


def _check_replacements(job: Reconciliation, pairs: np.ndarray, segments: list[Segment]) -> None:
    """A replacement with other players must keep the exact time, and one of them."""
    if not len(pairs):
        return
    sound = pairs[:, 0]["time"] == pairs[:, 1]["time"]
    if sound.all():
        # Each seat as a token of the pair and the person: a shared token is a shared player.
        tokens: list[list[pa.Table]] = [[], []]
        for matches in itertools.chain(
            map(job.reader.load, segments), (b.load() for b in job.incoming.batches)
        ):
            for role in (0, 1):
                pair = pc.index_in(pa.array(matches.arrival), pa.array(pairs[:, role]["arrival"].copy()))
                found = matches.filter(to_numpy(pair.is_valid()))
                number = np.repeat(to_numpy(pair.drop_null()), found.sizes)
                tokens[role].append(pa.table({"pair": number, "person": job.persons[found.player]}))
        shared = pa.concat_tables(tokens[0]).join(
            pa.concat_tables(tokens[1]), ["pair", "person"], join_type="inner"
        )
        sound = np.isin(np.arange(len(pairs)), to_numpy(one_array(shared["pair"])))
    if not sound.all():
        unsound = pairs[~sound]
        _refuse(job, *unsound[unsound[:, 0]["arrival"].argmin()])


def _refuse(job: Reconciliation, row: np.void, rival: np.void) -> NoReturn:
    incoming = job.incoming
    batches = (batch.load() for batch in incoming.batches_of(int(row["source"])))
    match = next(filter(None, (batch.filter(batch.arrival == row["arrival"]) for batch in batches)))
    assert match.ids is not None
    remedy = "Remove the wrong row, or put a correction in a later file."
    if rival["source"] != row["source"]:
        remedy = "If it does replace that match, give --force."
    raise DataError(
        f"{incoming.where(int(row['arrival']))}: the match_id {quoted(match.ids[0].as_py())} belongs to a "
        f"different match in {incoming.where(int(rival['arrival']))}.\n{COMPOUND_ID_ADVICE}\n{remedy}"
    )
