"""SQLite and PostgreSQL: connections, and the rows of a query. A password goes to the driver alone.

SQLite is read by the standard library, which needs no extra and allows a column to mix types, as ADBC's
driver does not. Rows go into the spool first, since only then are their columns and their hash known.
"""

import contextlib
import hashlib
import importlib
import itertools
import operator
import re
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import as_hex, as_strings, decoded, is_bytes
from laddermill.base.disk import user_path
from laddermill.base.errors import DataError, UsageError, warn
from laddermill.base.spool import Spool
from laddermill.base.text import UNPRINTABLE, listed, quoted, storable
from laddermill.io.listing import LogFile
from laddermill.io.locations import ESCAPE_ADVICE, LocalPath, parse_url, with_part
from laddermill.io.source import StagedSource, column_of
from laddermill.model.settings import Log

_LONGEST_NAME = 63
_BATCH_ROWS = 1 << 15
# How SQLite says that it may not make, change or delete the files that it keeps beside a database.
_NO_SIDE_FILES = (
    "SQLITE_CANTOPEN",
    "SQLITE_IOERR_DELETE",
    "SQLITE_READONLY_CANTINIT",
    "SQLITE_READONLY_DIRECTORY",
    "SQLITE_READONLY_RECOVERY",
    "SQLITE_READONLY_ROLLBACK",
)
# A string, a quoted name, a comment, a word or a sign of PostgreSQL.
_TOKEN = re.compile(
    r"""[eE]'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|(\$\w*\$).*?\1|--[^\n]*|/\*.*?\*/|\w+|\S""", re.S
)


class Database:
    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self.label = self._url.label
        self.file = LocalPath(user_path(self._url.target)) if self._url.is_sqlite else None
        self.origin = storable(str(self.file.resolve())) if self.file else self._url.origin

    @contextlib.contextmanager
    def connect(self, read_only: bool) -> Iterator[Any]:
        """A DB-API connection in a transaction, which is committed if the block ends well."""
        driver = self._driver()
        try:
            with contextlib.closing(self._open(driver, read_only)) as connection:
                yield connection
                connection.commit()
        except (driver.Error, sqlite3.Warning, pa.ArrowException) as error:
            if read_only and self.file and getattr(error, "sqlite_errorname", "") in _NO_SIDE_FILES:
                raise DataError(
                    f"Cannot read {self.label}: {error}. A reader needs the right to read the file. If the "
                    "database is in WAL mode, or a crash has left a journal to roll back, it also needs to "
                    f"write the file and its folder, {self.file.resolve().parent}. Give it those rights, or "
                    "read a copy made with SQLite's VACUUM INTO."
                ) from None
            raise self.failure(error) from None

    def failure(self, error: Exception) -> DataError:
        return DataError(f"{self.label}: {self._without_passwords(str(error)).strip()}")

    def has_rows(self, name: str) -> bool:
        """Whether there is such a table, with a row in it. Nothing is created."""
        _check_name(name)
        if self.file and not self.file.exists():
            return False
        with self.connect(read_only=True) as connection, contextlib.closing(connection.cursor()) as cursor:
            table, columns = self._find(cursor, name)
            if not columns:
                return False
            cursor.execute(f"select 1 from {table} limit 1")
            return bool(cursor.fetchall())

    def replace_rows(self, name: str, tables: Iterable[pa.Table]) -> None:
        """Write in one transaction, so a reader sees the old rows or the new. Indexes and grants stay."""
        rest = iter(tables)
        first = next(rest)
        _check_name(name)
        with self.connect(read_only=False) as connection, contextlib.closing(connection.cursor()) as cursor:
            table, found = self._find(cursor, name)
            names = first.column_names
            if len(names) / 2 < len(found) < len(names) and set(found) == set(names[: len(found)]):
                # New columns come last, and a job that is older than they are has to go on.
                new = listed(names[len(found) :])
                warn(f"The table {quoted(name)} lacks {new}. Add those columns, to have them written.")
                names = names[: len(found)]
            elif found and set(found) != set(names):
                raise DataError(
                    f"The table {quoted(name)} of {self.label} has other columns, so it may not be ours: "
                    f"{listed(found)}. Give another --table, or drop that one yourself."
                )
            batches = (
                list(map(decoded, batch.columns[: len(names)]))
                for each in itertools.chain([first], rest)
                for batch in each.to_batches(_BATCH_ROWS)
            )
            kinds = {
                field.name: decoded(pa.nulls(0, field.type)).type
                for field in list(first.schema)[: len(names)]
            }
            if self.file:
                _write_sqlite(cursor, table, kinds, batches)
            else:
                _write_postgresql(cursor, table, kinds, batches, found)

    def _find(self, cursor: Any, name: str) -> tuple[str, dict[str, str]]:
        """How SQL names the table, and its columns with their types. A missing table has none."""
        table = identifier(name)
        if self.file:
            cursor.execute("select name, type from pragma_table_info(?)", (name,))
            return table, dict(cursor.fetchall())
        schema, dot, rest = name.partition(".")
        if schema and dot and rest:
            # A dot follows a schema's name, unless there is no such schema, or a table has it in its name.
            cursor.execute(
                "select to_regclass($1) is null and to_regnamespace($2) is not null",
                (table, identifier(schema)),
            )
            if cursor.fetchall()[0][0]:
                table = f"{identifier(schema)}.{identifier(rest)}"
        # With no length, since a cast to varchar(5) would cut a name short where an insert refuses it.
        cursor.execute(
            "select attname::text, format_type(atttypid, -1) from pg_attribute "
            "where attrelid = to_regclass($1) and attnum > 0 and not attisdropped",
            (table,),
        )
        return table, dict(cursor.fetchall())

    def _driver(self) -> Any:
        if self.file:
            return sqlite3
        try:
            return importlib.import_module("adbc_driver_postgresql.dbapi")
        except ImportError:
            raise UsageError(
                "PostgreSQL needs adbc-driver-postgresql. Install Laddermill with its extra: pip install "
                '".[postgresql]"'
            ) from None

    def _open(self, driver: Any, read_only: bool) -> Any:
        if self.file is None:
            # The driver takes all text for UTF-8, but does not tell the server. The last such parameter wins.
            address, _, query = self._url.target.partition("?")
            parameters = [*filter(None, query.split("&")), "client_encoding=UTF8"]
            try:
                connection = driver.connect(f"{address}?{'&'.join(parameters)}")
            except driver.Error:
                if not self._url.is_unclear:
                    raise
                raise DataError(
                    f"Cannot connect to {self.label}. The driver's reason is not shown, since the URL has an "
                    f"unusual parameter or an @ after its host, which may be part of a password. "
                    f"{ESCAPE_ADVICE}"
                ) from None
            if read_only:
                with connection.cursor() as cursor:
                    cursor.execute("set transaction read only")
            return connection
        if read_only and not self.file.is_file():
            raise UsageError(
                f"There is no database at {self.file}. An absolute path takes four slashes: "
                f"sqlite:////srv/game.db"
            )
        file = self.file.resolve()
        # Reading in WAL mode makes two files, which only a connection that could write takes away again.
        # Only such a connection can roll back the journal of a writer that crashed, too.
        is_in_use = Path(f"{file}-wal").exists()
        mode = "rwc" if not read_only else "ro" if is_in_use else "rw"
        connection = driver.connect(f"{file.as_uri()}?mode={mode}", uri=True, timeout=30)
        connection.execute(f"pragma query_only = {read_only}")
        # Within a transaction, not even VACUUM INTO or ATTACH can write.
        connection.execute("begin" if read_only else "begin immediate")
        if read_only:
            connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        return connection

    def _without_passwords(self, message: str) -> str:
        for password in self._url.passwords:
            message = message.replace(password, "***")
        return message


def _check_name(name: str) -> None:
    if len(storable(name).encode()) > _LONGEST_NAME or UNPRINTABLE.search(name):
        raise UsageError(f"A table's name has at most {_LONGEST_NAME} bytes, and no control codes.")


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _create(cursor: Any, table: str, types: dict[str, str]) -> None:
    columns = ", ".join(f"{identifier(name)} {kind}" for name, kind in types.items())
    cursor.execute(f"create table if not exists {table} ({columns})")


def _sqlite_type(kind: pa.DataType) -> str:
    if pa.types.is_floating(kind):
        return "real"
    # SQLite would round a number past its 63 bits.
    return "integer" if kind == pa.bool_() or (pa.types.is_integer(kind) and kind != pa.uint64()) else "text"


def _write_sqlite(
    cursor: Any, table: str, kinds: dict[str, pa.DataType], batches: Iterable[list[pa.Array]]
) -> None:
    _create(cursor, table, {name: _sqlite_type(kind) for name, kind in kinds.items()})
    cursor.execute(f"delete from {table}")
    insert = (
        f"insert into {table} ({', '.join(map(identifier, kinds))}) values ({', '.join('?' * len(kinds))})"
    )
    for batch in batches:
        columns = (as_strings(column) if _sqlite_type(column.type) == "text" else column for column in batch)
        cursor.executemany(insert, zip(*(column.to_pylist() for column in columns), strict=True))


def _postgresql_type(kind: pa.DataType) -> str:
    if pa.types.is_timestamp(kind):
        return "timestamptz" if kind.tz else "timestamp"
    if kind in (pa.int8(), pa.int16(), pa.int32()):
        return "integer"
    fits = {
        "numeric": pa.types.is_decimal(kind) or kind == pa.uint64(),
        "bigint": pa.types.is_integer(kind),
        "double precision": pa.types.is_floating(kind),
        "boolean": pa.types.is_boolean(kind),
        "date": pa.types.is_date(kind),
        "time": pa.types.is_time(kind),
        "uuid": kind == pa.uuid(),
        "bytea": is_bytes(kind),
        "json": pa.types.is_nested(kind),
    }
    return next((name for name, is_it in fits.items() if is_it), "text")


def _write_postgresql(
    cursor: Any,
    table: str,
    kinds: dict[str, pa.DataType],
    batches: Iterable[list[pa.Array]],
    found: dict[str, str],
) -> None:
    """Each column travels as an array of text, and the server converts it to the type that the table has.

    That needs no right to create a table, not even a temporary one.
    """
    own = {name: _postgresql_type(kind) for name, kind in kinds.items()}
    # "If not exists" looks only in the search path's first schema, so it would hide a table in a later one.
    if not found:
        _create(cursor, table, own)
    cursor.execute(f"lock table {table} in exclusive mode")  # This holds off other writers, but no reader.
    cursor.execute(f"delete from {table}")
    numbered = list(enumerate(own, 1))
    values = (f"substr(nullif(c{n}, ''), 2)::{own[name]}::{(found or own)[name]}" for n, name in numbered)
    insert = (
        f"insert into {table} ({', '.join(map(identifier, own))}) select {', '.join(values)} "
        f"from unnest({', '.join(f'${n}::text[]' for n, _ in numbered)}) "
        f"as batch({', '.join(f'c{n}' for n, _ in numbered)})"
    )
    for batch in batches:
        arrays = [pa.ListArray.from_arrays([0, len(column)], _postgresql_text(column)) for column in batch]
        cursor.execute(insert, pa.record_batch(arrays, [str(number) for number in range(len(arrays))]))


def _postgresql_text(column: pa.Array) -> pa.Array:
    """Some versions of the driver send a null in an array as "", so every value gets a mark in front."""
    if is_bytes(column.type):
        column = pa.array(
            [None if value is None else as_hex(value) for value in column.to_pylist()], pa.string()
        )
    return pc.binary_join_element_wise("=", as_strings(column).cast(pa.string()), "").fill_null("")


def fetch(url: str, log: Log, spool: Spool) -> LogFile:
    """The rows of `log.query`, read into the spool."""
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
    return LogFile(database.label, source, with_part(database.origin, query), digest=digest.hexdigest())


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
