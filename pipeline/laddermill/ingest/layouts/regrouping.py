"""The rows of a long log, regrouped so that those of each match are adjacent and in one table."""

import math
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill import limits
from laddermill.runtime.arrays import one_array, run_starts, to_numpy
from laddermill.runtime.hashing import id_keys
from laddermill.runtime.spool import Spool, Spooled


class Scattered(Exception):
    """The rows of some match are not adjacent."""


def match_bounds(table: pa.Table) -> np.ndarray:
    """The rows at which the id changes, with the first row and the end."""
    ids = one_array(table["id"])
    changes = to_numpy(pc.indices_nonzero(pc.not_equal(ids[1:], ids[:-1]))).view(np.int64) + 1
    return np.concatenate([[0], changes, [len(ids)]])


def in_runs(tables: Iterable[pa.Table], spool: Spool, rows_each: int) -> Iterator[pa.Table]:
    """For the usual log, where each match is one run of rows. Raises `Scattered` if this is not one."""

    def require_distinct(keys: np.ndarray) -> None:
        if not run_starts(np.sort(keys)).all():
            raise Scattered

    spooled, runs, highest, ids_rise = [], 0, -math.inf, True
    for table in _cut_between_runs(tables):
        keys, checks = id_keys(one_array(table["id"]).take(match_bounds(table)[:-1]))
        # Ids that only ever rise cannot repeat.
        ids_rise = ids_rise and bool(checks[0] > highest and (checks[1:] > checks[:-1]).all())
        highest = checks[-1]
        if not ids_rise:
            require_distinct(keys)
        spooled.append(spool.put(pa.table({"key": keys})))
        runs += len(keys)
        yield table
    if not ids_rise:
        for part in spool.partition(map(Spooled.collect, spooled), runs, rows_each):
            require_distinct(to_numpy(one_array(part["key"])))


def by_id(tables: Iterable[pa.Table], spool: Spool, rows_each: int) -> Iterator[pa.Table]:
    """For any log, by way of the spool."""
    spooled, rows = [], 0
    for table in tables:
        keys, _ = id_keys(one_array(table["id"]))
        spooled.append(spool.put(_with_text_ids(table).append_column("key", [keys])))
        rows += len(table)
    for table in filter(None, spool.partition(map(Spooled.collect, spooled), rows, rows_each)):
        first_seen = to_numpy(one_array(table["id"]).dictionary_encode().indices)
        yield table.take(np.argsort(first_seen, kind="stable"))


def _cut_between_runs(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Each table's last run of one id is held back, since it may go on in the next table."""
    held = None
    for table in filter(None, tables):
        if held:
            pair = [held, table] if held.schema == table.schema else map(_with_text_ids, (held, table))
            table = pa.concat_tables(pair).combine_chunks()
        cut = match_bounds(table)[-2]
        if len(table) - cut > limits.PLAYERS_PER_MATCH:
            cut = len(table)
        if cut:
            yield table[:cut]
        held = table[cut:]
    if held:
        yield held


def _with_text_ids(table: pa.Table) -> pa.Table:
    return table.set_column(table.column_names.index("id"), "id", table["id"].cast(pa.string()))
