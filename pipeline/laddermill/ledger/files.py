"""The files of a command: whether each has changed since it was last fed, and its new copy if so.

A file is a `LogFile` once it is found, a `FedFile` once it is compared with its history, and a `Copy` once it
is parsed. The ladder keeps an `Input` for each copy.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from msgspec import structs

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys
from laddermill.base.spool import in_groups
from laddermill.base.text import storable
from laddermill.base.workers import Workers
from laddermill.io.listing import LogFile
from laddermill.io.locations import plain_origin
from laddermill.ledger.rows import Context, FreshBatch, fingerprints, in_order, joined
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Matches
from laddermill.parse.reader import ParsedLog
from laddermill.store.catalog import LINE_BITS, Input


@dataclass(frozen=True)
class FedFile:
    """A log of this command, with its history."""

    file: LogFile
    # The copies that were taken from its origin, oldest first.
    earlier: tuple[Input, ...] = ()
    # Whether it still begins with the very bytes of its previous copy.
    keeps_its_bytes: bool = False
    must_parse: bool = True
    is_reread: bool = False
    # The folder, prefix or glob that it belongs to, if that is mirrored as one origin.
    dataset: str = ""
    # The origin that its earlier copies had, if that was another.
    renamed_from: str = ""

    @property
    def is_regrouped(self) -> bool:
        """Whether it has joined, left or changed its dataset."""
        return bool(self.earlier) and self.earlier[-1].dataset != self.dataset


def distinct(files: Sequence[LogFile]) -> list[LogFile]:
    """The files with plain origins. A file that is named twice is listed once."""
    by_origin = {
        file.origin or number: replace(file, origin=plain_origin(file.origin))
        for number, file in enumerate(files)
    }
    return list(by_origin.values())


def recognise(
    files: Sequence[LogFile],
    inputs: Sequence[Input],
    settings_hash_of: Callable[[LogFile], str],
    reread: bool,
    latest: int,
    threads: Workers,
    as_datasets: bool,
) -> list[FedFile]:
    """Compare each file with its last copy. Rows that waited for a time up to `latest` are due now."""
    copies_at = defaultdict(list)
    for copy in inputs:
        copies_at[copy.origin].append(copy)

    def compare(file: LogFile) -> FedFile:
        is_reread = reread and file.named_singly
        dataset = file.found_in if as_datasets else ""
        if not file.origin or file.origin not in copies_at:
            return FedFile(file, is_reread=is_reread, dataset=dataset)
        last = copies_at[file.origin][-1]
        is_unchanged = last.size in (0, file.size) and last.sha256 == file.sha256()
        has_grown = (
            isinstance(file.content, Path)
            and 0 < last.size < file.size
            and file.sha256(last.size) == last.sha256
        )
        must_parse = (
            not is_unchanged
            or last.settings_hash != settings_hash_of(file)
            or last.waits_until <= latest
            or is_reread
            or last.dataset != dataset
        )
        known = replace(file, keys=last.keys, is_known=True)
        return FedFile(
            known, tuple(copies_at[file.origin]), is_unchanged or has_grown, must_parse, is_reread, dataset
        )

    # A task for each small file would cost more than its hash.
    groups = in_groups(files, 1 << 24, lambda file: file.size)
    return [fed for group in threads.map(lambda some: list(map(compare, some)), groups) for fed in group]


def may_have_pieces(fed: FedFile) -> bool:
    """Whether this unchanged file could hold a part of a match that a changed one has more of."""
    return not fed.must_parse and fed.earlier[-1].is_long


def with_partners(files: list[FedFile], gone: Sequence[Input], spans: list[tuple[int, int]]) -> list[FedFile]:
    """Mark the files that have to be parsed along with the changed ones, whose rows have these `spans`.

    A match of a long log may be cut across files, and all its rows have the same time.
    """
    firsts, lasts = np.array(spans, np.int64).reshape(-1, 2).T

    def touches(copy: Input) -> bool:
        first, last = copy.span_of_rows or (copy.first_time, copy.last_time)
        return bool(((firsts <= last) & (lasts >= first)).any())

    files = [
        replace(fed, must_parse=True) if may_have_pieces(fed) and touches(fed.earlier[-1]) else fed
        for fed in files
    ]
    # Without the files that have its other pieces, a file would give only a part of a match.
    changed = [*gone, *(fed.earlier[-1] for fed in files if fed.must_parse and fed.earlier)]
    if not any(copy.has_pieces for copy in changed):
        return files
    return [
        replace(fed, must_parse=True) if fed.earlier and fed.earlier[-1].has_pieces else fed for fed in files
    ]


@dataclass(frozen=True)
class Copy:
    """A file as this command has parsed it. The matches in `batches` have their lines as `arrival`."""

    fed: FedFile
    log: ParsedLog
    record: Input
    batches: list[FreshBatch]
    # What the same bytes give under the settings that the origin was last read with, if those differ.
    as_read_before: "Copy | None" = None

    @classmethod
    def parsed(
        cls, fed: FedFile, log: ParsedLog, codes: np.ndarray, settings_hash: str, version: int
    ) -> Self:
        if log.last_line >> LINE_BITS:
            raise DataError(f"{log.label} has more lines than the limit of {1 << LINE_BITS:,}. Split it.")
        recode = None if np.array_equal(codes, np.arange(len(codes))) else codes
        batches = [FreshBatch(*batch, codes=recode) for batch in log.batches]
        has_ids = "match_id" in log.layout.columns
        record = Input(
            storable(log.label),
            log.sha256,
            arrival_base=0,
            version=version,
            last_line=log.last_line,
            origin=fed.file.origin,
            keys=dict(fed.file.keys),
            size=fed.file.size,
            settings_hash=settings_hash,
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
        """Whether it has matches, and has neither grown from its origin's previous copy nor been rotated."""
        return (
            bool(self.fed.earlier)
            and not self.fed.keeps_its_bytes
            and self.record.has_matches
            and not self.record.is_rotation
        )

    def noting(self, **fields: Any) -> Self:
        """This copy, with these fields of its record changed."""
        return replace(self, record=structs.replace(self.record, **fields))

    def matches(self) -> Iterator[Matches]:
        return (batch.glance() for batch in self.batches)

    def rows(self, context: Context) -> np.ndarray:
        return in_order(joined(fingerprints(context, matches) for matches in self.matches()))

    def void_ids(self) -> pa.Array:
        return one_array(self.log.strikes["id"])

    def void_keys(self) -> np.ndarray:
        return id_keys(self.void_ids())[0]
