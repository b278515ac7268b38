"""The rows of a long log, regrouped so that those of each match are adjacent and in one table."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import offsets_of, one_array, run_starts, to_numpy
from laddermill.base.hashing import id_keys
from laddermill.base.spool import Spool, Spooled

# A table, and the rows at which its matches begin, with its end.
Grouped = tuple[pa.Table, np.ndarray]


class Scattered(Exception):
    """The rows of some match are not adjacent."""


def _match_bounds(table: pa.Table) -> np.ndarray:
    """The rows at which the id changes, with the first row and the end."""
    ids = one_array(table["id"])
    changes = to_numpy(pc.indices_nonzero(pc.not_equal(ids[1:], ids[:-1]))).view(np.int64) + 1
    return np.concatenate([[0], changes, [len(ids)]])


def in_runs(tables: Iterable[pa.Table], spool: Spool, rows_each: int) -> Iterator[Grouped]:
    """For the usual log, where each match is one run of rows. Raises `Scattered` if this is not one."""

    spooled, runs, highest, ids_rise = [], 0, -math.inf, True
    for table, bounds in _cut_between_runs(tables):
        keys, checks = id_keys(one_array(table["id"]).take(bounds[:-1]))
        # Ids that only ever rise cannot repeat.
        ids_rise = ids_rise and bool(checks[0] > highest and (checks[1:] > checks[:-1]).all())
        highest = checks[-1]
        if not ids_rise and not run_starts(np.sort(keys)).all():
            raise Scattered
        spooled.append(spool.put(pa.table({"key": keys})))
        runs += len(keys)
        yield table, bounds
    all_keys = (to_numpy(each.collect()["key"]) for each in spooled)
    if not ids_rise and not spool.are_distinct(all_keys, runs, rows_each):
        raise Scattered


def by_id(tables: Iterable[pa.Table], spool: Spool, rows_each: int) -> Iterator[Grouped]:
    """For any log, by way of the spool."""
    spooled, rows = [], 0
    for table in tables:
        keys, _ = id_keys(one_array(table["id"]))
        spooled.append(spool.put(_with_text_ids(table).append_column("key", [keys])))
        rows += len(table)
    for table in filter(None, spool.partition(map(Spooled.collect, spooled), rows, rows_each)):
        first_seen = to_numpy(one_array(table["id"]).dictionary_encode().indices)
        yield (
            table.take(np.argsort(first_seen, kind="stable")),
            offsets_of(np.bincount(first_seen)).astype(int),
        )


def _cut_between_runs(tables: Iterable[pa.Table]) -> Iterator[Grouped]:
    """Each table's last run of one id is held back, since it may go on in the next table."""
    held = None
    for table in filter(None, tables):
        if held:
            pair = [held, table] if held.schema == table.schema else map(_with_text_ids, (held, table))
            table = pa.concat_tables(pair).combine_chunks()
        bounds = _match_bounds(table)
        if bounds[-1] - bounds[-2] <= limits.PLAYERS_PER_MATCH:
            bounds = bounds[:-1]
        if bounds[-1]:
            yield table[: bounds[-1]], bounds
        held = table[bounds[-1] :]
    if held:
        yield held, _match_bounds(held)


def _with_text_ids(table: pa.Table) -> pa.Table:
    return table.set_column(table.column_names.index("id"), "id", table["id"].cast(pa.string()))
