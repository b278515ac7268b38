"""Where immutable tables are kept, and how they are packed. On disk, a file's name is its checksum."""

import contextlib
import hashlib
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.disk import replace_with
from laddermill.base.errors import StoreError
from laddermill.base.spool import Spool, Spooled

# Times are microseconds, and most logs count in seconds.
_SECOND = 1_000_000


def packed(table: pa.Table) -> pa.Table:
    for index, kind in enumerate(table.schema):
        column = one_array(table[index])
        if kind.type == pa.int64() and len(column) and not column.null_count:
            table = table.set_column(index, *_as_steps(kind.name, to_numpy(column)))
        elif pa.types.is_list(kind.type) and len(column):
            sizes = np.diff(to_numpy(column.offsets))
            if sizes.min() == sizes.max():
                seats = pa.FixedSizeListArray.from_arrays(column.flatten(), int(sizes[0]))
                table = table.set_column(index, kind.name, seats)
    return table


def _as_steps(name: str, values: np.ndarray) -> tuple[pa.Field, pa.Array]:
    """Times, arrivals and ids mostly rise in small steps."""
    steps, unit = np.zeros_like(values), 1
    np.subtract(values[1:], values[:-1], out=steps[1:])
    if name == "time" and ((seconds := steps // _SECOND) * _SECOND == steps).all():
        steps, unit = seconds, _SECOND
    kind = np.min_scalar_type(min(int(steps.min()), -1 - int(steps.max())))
    column = pa.array(steps.astype(kind))
    notes = {"encoding": "delta", "first": str(values[0]), "unit": str(unit)}
    return pa.field(name, column.type, metadata=notes), column


def unpacked(table: pa.Table) -> pa.Table:
    for index, kind in enumerate(table.schema):
        notes = kind.metadata or {}
        if notes.get(b"encoding") == b"delta":
            values = to_numpy(one_array(table[index])).astype(np.int64)
            if (unit := int(notes.get(b"unit", 1))) != 1:
                values *= unit
            values[:1] += int(notes.get(b"first", 0))
            table = table.set_column(index, kind.name, pa.array(np.cumsum(values, out=values)))
        elif pa.types.is_fixed_size_list(kind.type):
            seats = one_array(table[index]).flatten()
            offsets = np.arange(0, len(seats) + 1, kind.type.list_size, dtype=np.int32)
            table = table.set_column(index, kind.name, pa.ListArray.from_arrays(offsets, seats))
    return table


# Files of these kinds can be rebuilt from the others.
DERIVED = ("checkpoint", "index")


class BlobStore(Protocol):
    def put(self, kind: str, table: pa.Table) -> str: ...

    def get(self, name: str, without: str | None = None) -> pa.Table:
        """`without` is a column that need not be unpacked."""


def checksum(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


@dataclass(frozen=True)
class DiskBlobStore:
    folder: Path
    scratch: Path
    # A dry run writes to a folder of its own, and reads the ladder's files from here.
    fallback: Path | None = None
    # What this command has just written needs no checking when it is read back.
    written: set[str] = field(default_factory=set, compare=False)

    def put(self, kind: str, table: pa.Table) -> str:
        table, buffer = packed(table) if kind in ("segment", "rows") else table, pa.BufferOutputStream()
        # An index holds hashes, which do not compress.
        options = pa.ipc.IpcWriteOptions(compression=None if kind == "index" else "lz4", use_threads=False)
        with pa.ipc.new_file(buffer, table.schema, options=options) as writer:
            writer.write_table(table.combine_chunks())
        return self.write(kind, "arrow", memoryview(buffer.getvalue()))

    def get(self, name: str, without: str | None = None) -> pa.Table:
        data = pa.py_buffer(self.read(name, check=name not in self.written))
        wanted = [
            index for index, column in enumerate(pa.ipc.open_file(data).schema.names) if column != without
        ]
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=wanted)
        return unpacked(pa.ipc.open_file(data, options=options).read_all())

    def write(self, kind: str, ending: str, data: bytes | memoryview) -> str:
        name = f"{kind}-{checksum(data)}.{ending}"
        if not self.is_sound(name):
            replace_with(self.folder / name, data, self.scratch)
            self.written.add(name)
        return name

    def is_sound(self, name: str) -> bool:
        with contextlib.suppress(StoreError):
            self.read(name)
            return True
        return False

    def read(self, name: str, check: bool = True) -> bytes:
        path = self.folder / name
        if self.fallback and not path.exists():
            path = self.fallback / name
        remedy = "Run laddermill verify --repair."
        if not name.startswith(DERIVED):
            remedy = "Restore it from a backup, or rebuild the ladder with laddermill run."
        try:
            data = path.read_bytes()
        except FileNotFoundError:
            raise StoreError(
                f"{path} is missing. If the ladder changed since it was opened, open it again. If not: "
                f"{remedy}"
            ) from None
        if check and checksum(data) not in name:
            raise StoreError(f"{path} is damaged: its checksum is wrong. {remedy}")
        return data


class SpoolBlobStore:
    """For a ladder that is never stored."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self._tables: dict[str, Spooled] = {}

    def put(self, kind: str, table: pa.Table) -> str:
        name = f"{kind}-{uuid.uuid4().hex}"
        self._tables[name] = self._spool.put(table)
        return name

    def get(self, name: str, without: str | None = None) -> pa.Table:
        return self._tables[name].load()
