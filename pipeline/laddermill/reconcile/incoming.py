"""Copies of logs on their way into a ladder, numbered and coded as it will hold them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa

from laddermill.ingest.reader import ParsedLog
from laddermill.ingest.sources.files import LogFile
from laddermill.model.matches import Extent, Matches
from laddermill.reconcile.copies import rows_of, strikes_of
from laddermill.runtime.arrays import one_array
from laddermill.runtime.spool import Spool, Spooled
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import Input, Version
from laddermill.store.reader import VersionReader
from laddermill.text import storable

# What --force reaches in a copy.
NOT_FORCED, CHANGED_ROWS, ALL_ROWS = range(3)


@dataclass(frozen=True)
class IncomingBatch:
    """A batch in the spool."""

    extent: Extent
    spooled: Spooled
    arrival_base: int = 0
    codes: np.ndarray | None = None

    @classmethod
    def of(cls, matches: Matches, spool: Spool) -> Self:
        return cls(matches.extent(), spool.put(matches.to_arrow()))

    def load(self, for_good: bool = False) -> Matches:
        return self._numbered(self.spooled.collect() if for_good else self.spooled.load())

    def glance(self) -> Matches:
        return self._numbered(self.spooled.glance())

    def _numbered(self, table: pa.Table) -> Matches:
        matches = Matches.from_arrow(table)
        if self.codes is not None:
            matches = replace(matches, player=self.codes.take(matches.player))
        return replace(matches, arrival=matches.arrival + self.arrival_base) if self.arrival_base else matches

    def ids(self) -> pa.Array:
        return one_array(self.spooled.glance()["id"])


@dataclass(frozen=True)
class Copy:
    """Until it joins an `Incoming`, its matches have their lines as `arrival`."""

    record: Input
    batches: list[IncomingBatch]
    strikes: pa.Table
    # False for a copy that the ladder had, and is only reconciling again. That is not warned of twice.
    is_fresh: bool = False
    unit: str = "line"
    previous: Input | None = None
    force: int = NOT_FORCED
    # The times at which it has a match that its previous copy lacked. None stands for all of them.
    new_times: np.ndarray | None = None

    @classmethod
    def parsed(cls, file: LogFile, log: ParsedLog, codes: np.ndarray, reading: str, blobs: BlobStore) -> Self:
        recode = None if np.array_equal(codes, np.arange(len(codes))) else codes
        record = Input(
            storable(log.label),
            log.sha256,
            arrival_base=0,
            version=0,
            last_line=log.last_line,
            place=file.place,
            keys=dict(file.keys),
            size=file.size,
            reading=reading,
            # A long log has ids, by which a match that was cut short is corrected.
            tail=log.tail if file.place and log.layout.kind != "long" else "",
            has_ids="match_id" in log.layout.columns,
            rows=log.matches + len(log.strikes),
            duplicates=log.duplicates,
            unplayed=log.unplayed,
            rejected=log.rejected,
            skipped=log.skipped,
            waits_until=log.waits_until,
            strikes=blobs.put("strikes", log.strikes) if len(log.strikes) else None,
        )
        return cls(
            record,
            [IncomingBatch(*batch, codes=recode) for batch in log.batches],
            log.strikes,
            True,
            log.unit,
        )

    @classmethod
    def stored(cls, reader: VersionReader, record: Input, spool: Spool) -> Self:
        batches = [IncomingBatch.of(matches, spool) for matches in rows_of(reader, record)]
        return cls(msgspec.structs.replace(record, repeats=(), kept=()), batches, strikes_of(reader, record))

    def matches(self) -> Iterator[Matches]:
        return (batch.load() for batch in self.batches)


class Incoming:
    def __init__(self, inputs: Sequence[Input], copies: Mapping[int, Copy]) -> None:
        """`inputs` are all that the ladder will have, and a *source* is an index of them."""
        self.inputs = list(inputs)
        self.copies = {
            source: replace(
                copy, batches=[replace(b, arrival_base=inputs[source].arrival_base) for b in copy.batches]
            )
            for source, copy in copies.items()
        }
        self.batches = [batch for copy in self.copies.values() for batch in copy.batches]
        self._bases = np.array([copy.arrival_base for copy in inputs], np.int64)

    @classmethod
    def after(cls, version: Version, copies: Sequence[Copy]) -> Self:
        """These copies, after those that the version has."""
        inputs, base = list(version.inputs), version.next_arrival
        for copy in copies:
            number = version.number if copy.is_fresh else copy.record.version
            inputs.append(msgspec.structs.replace(copy.record, arrival_base=base, version=number))
            base += copy.record.last_line + 1
        return cls(inputs, dict(enumerate(copies, len(version.inputs))))

    @property
    def next_arrival(self) -> int:
        return self.inputs[-1].arrival_base + self.inputs[-1].last_line + 1 if self.inputs else 0

    def source_of(self, arrivals: Any) -> np.ndarray:
        return np.asarray(np.searchsorted(self._bases, arrivals, side="right") - 1)

    def where(self, arrival: int) -> str:
        source = int(self.source_of(arrival))
        given = self.inputs[source]
        if source not in self.copies:
            return f"the ladder (from {given.path})"
        return f"{given.path}, {self.copies[source].unit} {arrival - given.arrival_base}"
