"""A mirrored file whose closed days have to stay as they were."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.model.calendar import NEVER
from laddermill.reconcile.closed import CORRECTION, LATE, REMOVAL, VOID_ROW, refuse, with_refusals
from laddermill.reconcile.copies import rows_of
from laddermill.reconcile.fingerprints import RETIRED, identities, numbered
from laddermill.reconcile.incoming import Copy, IncomingBatch
from laddermill.reconcile.reconciliation import Comparer, retired_of
from laddermill.runtime.arrays import one_array
from laddermill.runtime.hashing import id_keys
from laddermill.store.catalog import Input
from laddermill.store.reader import VersionReader


def with_closed_days_kept(
    reader: VersionReader, earlier: Sequence[Input], copy: Copy, comparer: Comparer
) -> list[Copy]:
    """The file's old copies, cut down to the closed days, and then its new copy without those."""
    closed = comparer.closed_until
    if closed == NEVER:
        return [copy]
    stored = comparer.fingerprints(reader.matches(until=closed))
    stored_ids, retired = stored["key"][stored["has_id"]], retired_of(reader)
    had = [comparer.fingerprints(rows_of(reader, record)) for record in earlier]
    now = comparer.fingerprints(copy.matches())

    def versions(rows: np.ndarray) -> np.ndarray:
        return numbered(rows["content"] + rows["key"])

    is_closed = (now["time"] <= closed) | np.isin(now["key"], stored_ids)
    is_known = np.isin(versions(now), np.concatenate([versions(stored), *map(versions, had)]))
    is_known |= ~now["has_id"] & np.isin(numbered(now["content"]), numbered(stored["content"]))
    refused = now[is_closed & ~is_known]
    refused_ids = refused["key"][refused["has_id"]]
    corrections = refused["arrival"][
        np.isin(refused["key"], np.concatenate([stored_ids, *(r["key"][r["has_id"]] for r in had)]))
    ]
    count = 0
    for matches in copy.matches():
        is_correction = np.isin(matches.arrival, corrections)
        count += refuse(comparer, copy.record, CORRECTION, matches.filter(is_correction))
        count += refuse(
            comparer,
            copy.record,
            LATE,
            matches.filter(np.isin(matches.arrival, refused["arrival"]) & ~is_correction),
        )
    struck = _keys(copy.strikes)
    count += refuse(comparer, copy.record, VOID_ROW, copy.strikes.filter(np.isin(struck, stored_ids)))

    copies = []
    for record, rows in zip(earlier, had, strict=True):
        # A refused correction also leaves the old version standing where that is on an open day.
        stays = (rows["time"] <= closed) | np.isin(rows["key"], refused_ids)
        is_lost = (
            stays
            & np.isin(identities(rows), identities(stored))
            & ~np.isin(identities(rows), np.concatenate([identities(now), struck]))
        )
        old = Copy.stored(reader, record, comparer.spool)
        for matches in old.matches():
            count += refuse(
                comparer, record, REMOVAL, matches.filter(np.isin(matches.arrival, rows["arrival"][is_lost]))
            )
        strikes_stay = np.isin(
            _keys(old.strikes), retired["key"][(retired["kind"] == RETIRED) & (retired["time"] <= closed)]
        )
        if stays.any() or strikes_stay.any():
            copies.append(_only(reader, old, rows["arrival"][stays], strikes_stay, comparer))
    new = _only(reader, copy, now["arrival"][~is_closed], ~np.isin(struck, stored_ids), comparer)
    rows_left = copy.record.rows - len(refused) - int(np.isin(struck, stored_ids).sum())
    return [
        *copies,
        replace(
            new, record=with_refusals(msgspec.structs.replace(new.record, rows=rows_left), count, comparer)
        ),
    ]


def _keys(strikes: pa.Table) -> np.ndarray:
    return id_keys(one_array(strikes["id"]))[0]


def _only(
    reader: VersionReader, copy: Copy, lines: np.ndarray, strikes: np.ndarray, comparer: Comparer
) -> Copy:
    rows = (matches.filter(np.isin(matches.arrival, lines)) for matches in copy.matches())
    kept = copy.strikes.filter(strikes)
    record = msgspec.structs.replace(
        copy.record, strikes=reader.blobs.put("strikes", kept) if len(kept) else None
    )
    return replace(
        copy, record=record, strikes=kept, batches=[IncomingBatch.of(m, comparer.spool) for m in rows if m]
    )
