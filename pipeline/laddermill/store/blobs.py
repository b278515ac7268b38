"""Where immutable tables are kept, and how they are packed. On disk, a file's name is its checksum."""

import contextlib
import hashlib
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from laddermill.base.disk import replace_with
from laddermill.base.errors import StoreError
from laddermill.base.packing import packed, unpacked
from laddermill.base.spool import Spool, Spooled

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
