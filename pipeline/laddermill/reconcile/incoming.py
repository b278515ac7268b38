"""A log's new copy, on its way into a ladder."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from msgspec import structs

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys
from laddermill.base.text import storable
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Matches
from laddermill.parse.reader import ParsedLog
from laddermill.reconcile.context import Context
from laddermill.reconcile.copies import Fresh, fingerprints, in_order, joined
from laddermill.reconcile.places import FedFile
from laddermill.store.catalog import LINE_BITS, Input


@dataclass(frozen=True)
class Copy:
    """Its matches have their lines as `arrival`."""

    fed: FedFile
    log: ParsedLog
    record: Input
    batches: list[Fresh]
    # What the same bytes give under the settings that the place was last read with, if those differ.
    as_read_before: "Copy | None" = None

    @classmethod
    def parsed(cls, fed: FedFile, log: ParsedLog, codes: np.ndarray, reading: str, version: int) -> Self:
        if log.last_line >> LINE_BITS:
            raise DataError(f"{log.label} has more lines than the limit of {1 << LINE_BITS:,}. Split it.")
        recode = None if np.array_equal(codes, np.arange(len(codes))) else codes
        batches = [Fresh(*batch, codes=recode) for batch in log.batches]
        has_ids = "match_id" in log.layout.columns
        record = Input(
            storable(log.label),
            log.sha256,
            arrival_base=0,
            version=version,
            last_line=log.last_line,
            place=fed.file.place,
            keys=dict(fed.file.keys),
            size=fed.file.size,
            reading=reading,
            has_ids=has_ids,
            is_newest_first=bool(
                batches and not has_ids and batches[0].glance().time[0] > batches[-1].glance().time[-1]
            ),
            is_long=log.layout.kind == "long",
            ends_in_mid_line=bool(log.tail),
            first_time=min((extent.first_time for extent, _ in log.batches), default=FOREVER),
            last_time=max((extent.last_time for extent, _ in log.batches), default=NEVER),
            has_grown=fed.keeps_its_bytes,
            rows=log.matches + len(log.strikes),
            duplicates=log.duplicates,
            unplayed=log.unplayed,
            rejected=log.rejected,
            skipped=log.skipped,
            waits_until=log.waits_until,
            dataset=fed.dataset,
            span_of_rows=log.span_of_rows,
            has_pieces=log.has_pieces,
        )
        return cls(fed, log, record, batches)

    @property
    def is_rewritten(self) -> bool:
        """Whether it has matches, and has neither grown from its place's previous copy nor been rotated."""
        has_matches = self.record.first_time <= self.record.last_time
        return (
            bool(self.fed.earlier)
            and not self.fed.keeps_its_bytes
            and has_matches
            and not self.record.is_rotation
        )

    def noting(self, **fields: Any) -> Self:
        return replace(self, record=structs.replace(self.record, **fields))

    def matches(self) -> Iterator[Matches]:
        return (batch.glance() for batch in self.batches)

    def rows(self, context: Context) -> np.ndarray:
        return in_order(joined(fingerprints(context, matches) for matches in self.matches()))

    def void_ids(self) -> pa.Array:
        return one_array(self.log.strikes["id"])

    def void_keys(self) -> np.ndarray:
        return id_keys(self.void_ids())[0]
