"""Rows that would change closed days, as rows of rejected.csv."""

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.matches import NO_PLACE, Matches
from laddermill.reconcile.reconciliation import Comparer
from laddermill.runtime.arrays import offsets_of
from laddermill.store.catalog import Input

LATE, CORRECTION, VOID_ROW, REMOVAL = (
    f"{what} would change days that are closed."
    for what in ("This match", "This correction", "This void", "Removing this match")
)


def refuse(comparer: Comparer, copy: Input, cause: str, rows: Matches | pa.Table) -> int:
    """Note matches, which have their lines as `arrival`, or strikes. Returns their number."""
    if not len(rows):
        return 0
    if isinstance(rows, pa.Table):
        lines, cells = rows["line"], {"match_id": rows["id"]}
    else:
        lines, cells = rows.arrival, _cells(rows, comparer.roster.names.strings)
    blank = pa.repeat("", len(rows))
    place = {"file": pa.repeat(copy.path, len(rows)), "line": lines, "column": blank, "value": blank}
    comparer.refusals.append(pa.table(place | {"cause": pa.repeat(cause, len(rows))} | cells))
    return len(rows)


def with_refusals(copy: Input, count: int, comparer: Comparer) -> Input:
    if not count:
        return copy
    return msgspec.structs.replace(copy, rejected=copy.rejected + count, refused_until=comparer.closed_until)


def _cells(matches: Matches, names: pa.Array) -> dict[str, pa.Array]:
    def side(which: np.ndarray) -> pa.Array:
        return pc.binary_join(
            pa.ListArray.from_arrays(offsets_of(which)[matches.offsets], names.take(matches.player[which])),
            " / ",
        )

    first, last = matches.place[matches.offsets[:-1]], matches.place[matches.offsets[1:] - 1]
    cells = {} if matches.ids is None else {"match_id": matches.ids.cast(pa.string())}
    return cells | {
        "played_at": pa.array(
            np.datetime_as_string(matches.time.astype("datetime64[us]"), "s", "UTC").tolist()
        ),
        "player_a": side(matches.side == 0),
        "player_b": side(matches.side > 0),
        "result": pa.array((np.sign(last - first) + 1) / 2, mask=first == NO_PLACE).cast(pa.string()),
    }
