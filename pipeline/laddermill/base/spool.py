"""Where tables wait between stages: in memory up to a budget, and past it on disk."""

import contextlib
import math
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import offsets_of, one_array, run_starts, to_numpy
from laddermill.base.workers import Runtime, Workers

TEMPORARY_PREFIX = ".laddermill-"

Item = TypeVar("Item")
# So many bare keys fit in the memory of one usual row.
_KEYS_PER_ROW = 24


@dataclass(frozen=True)
class _Handle(Generic[Item]):
    """Something in a spool: the thing itself, or the path of its file."""

    content: Item | Path

    def load(self) -> Item:
        raise NotImplementedError

    def collect(self) -> Item:
        """Load and discard."""
        loaded = self.load()
        self.discard()
        return loaded

    def discard(self) -> None:
        if isinstance(self.content, Path):
            self.content.unlink()


class Spooled(_Handle[pa.Table]):
    def load(self) -> pa.Table:
        if isinstance(self.content, pa.Table):
            return self.content
        with pa.OSFile(str(self.content)) as file:
            return pa.ipc.open_stream(file).read_all()

    def glance(self) -> pa.Table:
        """Map the file into memory, so that only the columns in use are read. Do not keep the table."""
        if isinstance(self.content, pa.Table):
            return self.content
        with pa.memory_map(str(self.content)) as file:
            return pa.ipc.open_stream(file).read_all()


class SpooledBytes(_Handle[np.ndarray]):
    def load(self) -> np.ndarray:
        return np.fromfile(self.content, np.uint8) if isinstance(self.content, Path) else self.content


class Spool:
    def __init__(self, folder: Path | None, budget: float = 0) -> None:
        """With no folder, everything stays in memory."""
        self._folder = folder
        self._budget = budget
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        # A copy in another process has no budget: it hands back paths, not data.
        return Spool, (self._folder,)

    @property
    def is_full(self) -> bool:
        """Whether all that is put from now on goes to disk."""
        return self._folder is not None and self._budget <= 0

    def _path_for(self, size: int) -> Path | None:
        """A new file's path, or None if so many bytes still fit in memory."""
        with self._lock:
            self._budget -= size
            return self._folder / uuid.uuid4().hex if self._folder and self.is_full else None

    def put(self, table: pa.Table) -> Spooled:
        path = self._path_for(table.nbytes)
        if path is None:
            return Spooled(table)
        with pa.OSFile(str(path), "wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
        return Spooled(path)

    def put_bytes(self, array: np.ndarray) -> SpooledBytes:
        """The bytes of a contiguous array, which must not change afterwards."""
        data = array.reshape(-1).view(np.uint8)
        path = self._path_for(len(data))
        if path is None:
            return SpooledBytes(data)
        path.write_bytes(data.data)
        return SpooledBytes(path)

    def partition(self, tables: Iterable[pa.Table], rows: int, rows_each: int) -> Iterator[pa.Table]:
        """Regroup about `rows` rows into tables that fit in memory, with equal values of `key` together."""
        count = math.ceil(rows / rows_each)
        if count <= 1:
            yield from (pa.concat_tables(group) for group in in_groups(tables, math.inf, len))
            return
        parts: list[list[Spooled]] = [[] for _ in range(count)]
        for group in in_groups(tables, rows_each, len):
            table = pa.concat_tables(group).combine_chunks()
            buckets = (to_numpy(one_array(table["key"])) % np.uint64(count)).astype(np.min_scalar_type(count))
            order = np.argsort(buckets, kind="stable")
            bounds = offsets_of(np.bincount(buckets, minlength=count))
            for bucket in np.flatnonzero(np.diff(bounds)):
                parts[bucket].append(self.put(table.take(order[bounds[bucket] : bounds[bucket + 1]])))
        for part in filter(None, parts):
            yield pa.concat_tables([spooled.collect() for spooled in part])

    def are_distinct(self, keys: Iterable[np.ndarray], count: int, rows_each: int) -> bool:
        """Whether about `count` well-spread numbers all differ."""
        if count <= _KEYS_PER_ROW * rows_each:
            parts: Iterable[np.ndarray] = [np.concatenate([np.zeros(0, np.uint64), *keys])]
        else:
            tables = self.partition((pa.table({"key": part}) for part in keys), count, 4 * rows_each)
            parts = (to_numpy(table["key"]).copy() for table in tables)
        for part in parts:
            part.sort()
            if not run_starts(part).all():
                return False
        return True


def shared_spool(folder: Path | None, workers: Workers, budget: float = math.inf) -> Spool:
    """A spool for what tasks will read. A cluster reads it from disk, so that tasks carry only paths."""
    return Spool(folder, 0 if workers.remote else budget)


def in_groups(items: Iterable[Item], size: float, size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Consecutive items, in groups that each just reach `size`."""
    group: list[Item] = []
    total = 0
    for item in items:
        group.append(item)
        total += size_of(item)
        if total >= size:
            yield group
            group, total = [], 0
    if group:
        yield group


@contextlib.contextmanager
def temporary_folder(near: Path, runtime: Runtime) -> Iterator[Path]:
    """A cluster does not share this machine's temporary folder, so it gets one in the output's folder."""
    if not runtime.workers.remote:
        with tempfile.TemporaryDirectory(prefix=TEMPORARY_PREFIX) as path:
            yield Path(path)
        return
    parent = next(path for path in (near.absolute(), *near.absolute().parents) if path.is_dir())
    # Not by tempfile, whose folders are closed to workers that run as another user.
    folder = parent / f"{TEMPORARY_PREFIX}{uuid.uuid4().hex}"
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def temporary_spool(runtime: Runtime) -> Iterator[Spool]:
    with temporary_folder(Path(), runtime) as scratch:
        yield Spool(scratch, runtime.sizes.spool_bytes)
