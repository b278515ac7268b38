"""Connections to SQLite and PostgreSQL. A password goes to the driver, and nowhere else."""

import contextlib
import importlib
import itertools
import sqlite3
import uuid
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from laddermill.errors import DataError, UsageError
from laddermill.runtime.disk import user_path
from laddermill.runtime.urls import ESCAPE_ADVICE, parse_url
from laddermill.runtime.urls import is_url as is_url
from laddermill.text import UNPRINTABLE, listed, quoted, storable

_LONGEST_NAME = 63


class Database:
    def __init__(self, url: str) -> None:
        self._url = parse_url(url)
        self.label = self._url.label
        self.file = user_path(self._url.target) if self._url.is_sqlite else None
        self.place = storable(str(self.file.resolve())) if self.file else self._url.place

    @contextlib.contextmanager
    def connect(self, read_only: bool) -> Iterator[Any]:
        """A DB-API connection in a transaction, which is committed if the block ends well."""
        driver = self._driver()
        try:
            with contextlib.closing(self._open(driver, read_only)) as connection:
                yield connection
                connection.commit()
        except (driver.Error, sqlite3.Warning, pa.ArrowException) as error:
            raise DataError(f"{self.label}: {self._without_passwords(str(error)).strip()}") from None

    def has_rows(self, name: str) -> bool:
        """Whether there is such a table, with a row in it. Nothing is created."""
        _check_name(name)
        if self.file and not self.file.exists():
            return False
        with self.connect(read_only=True) as connection, contextlib.closing(connection.cursor()) as cursor:
            if not self._columns_of(cursor, name):
                return False
            cursor.execute(f"select 1 from {_identifier(name)} limit 1")
            return bool(cursor.fetchall())

    def replace_rows(self, name: str, tables: Iterable[pa.Table]) -> None:
        """In one transaction, so that a reader sees the old rows or the new. Indexes and grants stay."""
        rest = iter(tables)
        first = next(rest)
        _check_name(name)
        with self.connect(read_only=False) as connection, contextlib.closing(connection.cursor()) as cursor:
            found = self._columns_of(cursor, name)
            if found and set(found) != set(first.column_names):
                raise DataError(
                    f"The table {quoted(name)} of {self.label} has other columns, so it may not be ours: "
                    f"{listed(found)}. Give another --table, or drop that one yourself."
                )
            table, tables = _identifier(name), itertools.chain([first], rest)
            if self.file:
                _write_sqlite(cursor, table, first.schema, tables)
            else:
                _write_postgresql(cursor, table, first.schema, tables, exists=bool(found))

    def _columns_of(self, cursor: Any, name: str) -> list[str]:
        """Empty if there is no such table. PostgreSQL looks along its search path, as any query would."""
        if self.file:
            cursor.execute("select name from pragma_table_info(?)", (name,))
        else:
            cursor.execute(
                "select attname::text from pg_attribute "
                "where attrelid = to_regclass($1) and attnum > 0 and not attisdropped",
                (_identifier(name),),
            )
        return [column for (column,) in cursor.fetchall()]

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
            try:
                connection = driver.connect(self._url.target)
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
        connection = driver.connect(
            f"{self.file.resolve().as_uri()}?mode={'ro' if read_only else 'rwc'}", uri=True, timeout=30
        )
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


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _write_sqlite(cursor: Any, table: str, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    def kind(column: pa.DataType) -> str:
        return (
            "real"
            if pa.types.is_floating(column)
            else "integer"
            if pa.types.is_integer(column) or column == pa.bool_()
            else "text"
        )

    names = list(map(_identifier, schema.names))
    cursor.execute(
        f"create table if not exists {table} "
        f"({', '.join(map(' '.join, zip(names, map(kind, schema.types), strict=True)))})"
    )
    cursor.execute(f"delete from {table}")
    for batch in (batch for each in tables for batch in each.to_batches(1 << 15)):
        columns = (
            column.cast(pa.string()) if kind(column.type) == "text" else column for column in batch.columns
        )
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        cursor.executemany(
            f"insert into {table} ({', '.join(names)}) values ({', '.join('?' * len(names))})", rows
        )


def _write_postgresql(
    cursor: Any, table: str, schema: pa.Schema, tables: Iterable[pa.Table], exists: bool
) -> None:
    # By way of a temporary table, so that the server converts to whatever types the real one has.
    batches = pa.RecordBatchReader.from_batches(
        schema, (batch for each in tables for batch in each.to_batches())
    )
    staged, names = f"laddermill_{uuid.uuid4().hex}", ", ".join(map(_identifier, schema.names))
    cursor.adbc_ingest(staged, batches, temporary=True)
    # "If not exists" looks only in the search path's first schema, so it would hide a table in a later one.
    if not exists:
        cursor.execute(f"create table if not exists {table} (like {staged})")
    cursor.execute(f"lock table {table} in exclusive mode")  # This holds off other writers, but no reader.
    cursor.execute(f"delete from {table}")
    cursor.execute(f"insert into {table} ({names}) select {names} from {staged}")
