"""The rows of a query. They are fetched at once, since only they can tell whether anything has changed."""

import contextlib
import hashlib
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.errors import DataError, UsageError
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.staged import StagedSource, column_of
from laddermill.model.settings import Log
from laddermill.runtime.databases import Database
from laddermill.runtime.spool import Spool
from laddermill.text import listed

_BATCH_ROWS = 1 << 15


def fetch(url: str, log: Log, spool: Spool) -> LogFile:
    database, query = Database(url), log.query
    if not query:
        raise UsageError(f'Say what to read from {database.label}, as in --query "select * from matches"')
    query, digest = query.strip().rstrip(";"), hashlib.sha256()

    def numbered_tables() -> Iterator[tuple[pa.Table, np.ndarray]]:
        row = 1
        with (
            database.connect(read_only=True) as connection,
            contextlib.closing(connection.cursor()) as cursor,
        ):
            cursor.execute(query)
            names = [column[0] for column in cursor.description or ()]
            if not names or len(set(names)) < len(names):
                raise DataError(
                    f"{database.label}: the query has to select columns of distinct names. It gives: "
                    f"{listed(names)}."
                )
            for columns in _of_sqlite(cursor, log) if database.file else _of_postgresql(cursor):
                batch = pa.record_batch(columns, names)
                digest.update(batch.schema.serialize())
                digest.update(batch.serialize())
                yield pa.table(batch), np.arange(row, row + len(batch))
                row += len(batch)

    source = StagedSource(database.label, "row", numbered_tables(), spool)
    return LogFile(database.label, source, f"{database.place}\n{query}", digest=digest.hexdigest())


def _of_sqlite(cursor: Any, log: Log) -> Iterator[list[pa.Array]]:
    while rows := cursor.fetchmany(_BATCH_ROWS):
        yield [
            column_of(list(map(operator.itemgetter(index), rows)), log.decimal)
            for index in range(len(rows[0]))
        ]


def _of_postgresql(cursor: Any) -> Iterator[list[pa.Array]]:
    def plain_column(column: pa.Array) -> pa.Array:
        if not isinstance(column.type, pa.OpaqueType):
            return column
        if column.type.type_name == "uuid":
            return pa.ExtensionArray.from_storage(pa.uuid(), column.storage.cast(pa.binary(16)))
        if column.type.type_name == "numeric":
            return pc.replace_substring_regex(column.storage, r"\.0*$", "")
        return column.storage

    return (list(map(plain_column, batch.columns)) for batch in cursor.fetch_record_batch())
