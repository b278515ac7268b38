"""The rows of a query. They are fetched at once, since only they can tell whether anything has changed."""

import contextlib
import hashlib
import operator
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.errors import DataError, UsageError
from laddermill.base.spool import Spool
from laddermill.base.text import listed
from laddermill.ingest.sources.files import LogFile
from laddermill.ingest.sources.staged import StagedSource, column_of
from laddermill.model.settings import Log
from laddermill.runtime.databases import Database, identifier

_BATCH_ROWS = 1 << 15
_TOKEN = re.compile(
    r"""[eE]'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|--[^\n]*|/\*.*?\*/|\w+|\S""", re.S
)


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
            cursor.execute(query if database.file else _readable(query, cursor))
            names = [column[0] for column in cursor.description or ()]
            if not names or len(set(names)) < len(names):
                raise DataError(
                    f"{database.label}: the query has to select columns of distinct names. It gives: "
                    f"{listed(names)}."
                )
            for columns in (
                _of_sqlite(cursor, log) if database.file else _of_postgresql(cursor, database, log)
            ):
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


def _readable(query: str, cursor: Any) -> str:
    """A PostgreSQL query as the driver can run it, with text for the types that Arrow does not have."""
    # The driver puts brackets around it, so it must not end in a comment or a semicolon.
    tokens = [token for token in _TOKEN.finditer(query) if not token[0].startswith(("--", "/*", ";"))]
    query = query[: tokens[-1].end()] if tokens else query
    schema = cursor.adbc_execute_schema(query)
    if all(map(_is_plain, schema.types)) or len(set(schema.names)) < len(schema):
        return query
    # Unlike a cast, concat gives a value as psql shows it.
    columns = (
        name if _is_plain(kind) else f"concat({name}) as {name}"
        for name, kind in zip(map(identifier, schema.names), schema.types, strict=True)
    )
    return f"select {', '.join(columns)} from ({query}) as log"


def _is_plain(kind: pa.DataType) -> bool:
    if isinstance(kind, pa.OpaqueType):
        return kind.type_name in ("uuid", "numeric")
    return kind == pa.uuid() or not isinstance(kind, pa.BaseExtensionType)


def _of_postgresql(cursor: Any, database: Database, log: Log) -> Iterator[list[pa.Array]]:
    def plain_column(column: pa.Array) -> pa.Array:
        if not isinstance(column.type, pa.OpaqueType):
            return column
        if column.type.type_name == "uuid":
            return pa.ExtensionArray.from_storage(pa.uuid(), column.storage.cast(pa.binary(16)))
        # NUMERIC comes as text, which keeps an id's digits. It has to be read back as the same number.
        return pc.replace_substring(
            pc.replace_substring_regex(column.storage, r"\.0*$", ""), ".", log.decimal or "."
        )

    try:
        for batch in cursor.fetch_record_batch():
            yield list(map(plain_column, batch.columns))
    except OSError as error:  # This is how Arrow passes on an error in mid-query.
        raise database.failure(error) from None
