"""The files that a ladder has been fed: whether each has changed since, and its new copy if so."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import structs

from laddermill.base.arrays import one_array
from laddermill.base.errors import DataError, UsageError
from laddermill.base.hashing import id_keys
from laddermill.base.spool import in_groups
from laddermill.base.text import storable
from laddermill.base.workers import Workers
from laddermill.io.buckets import in_bucket
from laddermill.io.filters import is_under
from laddermill.io.listing import LogFile, log_files
from laddermill.ledger.rows import Context, Fresh, fingerprints, in_order, joined
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import Matches
from laddermill.parse.reader import ParsedLog
from laddermill.store.catalog import LINE_BITS, Input, Version, plain_origin


@dataclass(frozen=True)
class FedFile:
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
        return bool(self.earlier) and self.earlier[-1].dataset != self.dataset


def recognise(
    files: Sequence[LogFile],
    version: Version,
    ladder_path: str,
    settings_hash_of: Callable[[LogFile], str],
    reread: bool,
    latest: int,
    threads: Workers,
    as_datasets: bool,
) -> tuple[list[FedFile], tuple[Input, ...], list[Input]]:
    """Each file with its history, the inputs with their origins of today, and those that left a dataset."""
    # A file that is named twice is one origin.
    files = list(
        {
            file.origin or number: replace(file, origin=plain_origin(file.origin))
            for number, file in enumerate(files)
        }.values()
    )
    named = {origin for file in files for origin in (file.origin, file.found_in)}
    inputs = moved_inputs(version, ladder_path, named)
    inputs, gone = _follow_renames(inputs, files, settings_hash_of) if as_datasets else (inputs, [])
    copies_at = defaultdict(list)
    for copy in inputs:
        copies_at[copy.origin].append(copy)

    def compare(file: LogFile) -> FedFile:
        is_reread, dataset = reread and file.named_singly, file.found_in if as_datasets else ""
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
    found = [fed for group in threads.map(lambda some: list(map(compare, some)), groups) for fed in group]
    return found, inputs, gone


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
    stirred = [*gone, *(fed.earlier[-1] for fed in files if fed.must_parse and fed.earlier)]
    if not any(copy.has_pieces for copy in stirred):
        return files
    return [
        replace(fed, must_parse=True) if fed.earlier and fed.earlier[-1].has_pieces else fed for fed in files
    ]


def _follow_renames(
    inputs: tuple[Input, ...], files: Sequence[LogFile], settings_hash_of: Callable[[LogFile], str]
) -> tuple[tuple[Input, ...], list[Input]]:
    """A new file with the bytes of one that has left a dataset gets its record. The rest are gone."""
    fed, datasets = {file.origin for file in files}, {file.found_in for file in files} - {""}
    gone = {
        number: copy
        for number, copy in enumerate(inputs)
        if copy.origin not in fed
        and (
            copy.dataset in datasets or any(is_under(copy.origin.partition("\n")[0], own) for own in datasets)
        )
    }
    _check_not_expanded(inputs, files)
    alike = defaultdict(list)
    for number, copy in gone.items():
        # rejected.csv names the file of each bad row.
        if copy.dataset and not copy.rejected and not copy.has_pieces:
            alike[copy.dataset, copy.size, copy.settings_hash].append(number)
    renamed, known = list(inputs), {copy.origin for copy in inputs}
    for file in files:
        if (
            file.origin not in known
            and not file.sheet
            and (numbers := alike[file.found_in, file.size, settings_hash_of(file)])
        ):
            same = file.sha256(), file.keys
            for number in [n for n in numbers if n in gone and (gone[n].sha256, gone[n].keys) == same][:1]:
                renamed[number] = msgspec.structs.replace(
                    gone.pop(number), origin=file.origin, path=storable(file.label)
                )
    return tuple(renamed), list(gone.values())


def _check_not_expanded(inputs: tuple[Input, ...], files: Sequence[LogFile]) -> None:
    """A glob that the shell has expanded no longer names a deleted file, whose matches would stay."""
    folders = Counter(Path(file.origin).parent for file in files if file.named_singly)
    for copy in inputs if max(folders.values(), default=0) > 1 else ():
        if folders[Path(copy.origin).parent] > 1 and _is_gone(copy.origin):
            raise UsageError(
                f"{copy.path} is gone, and the files beside it are named one by one, which makes no dataset. "
                "Name their folder, or put their glob in quotes."
            )


def has_vanished(origin: str, fed: Sequence[str]) -> bool:
    """Whether a file is gone, or a sheet or a query is not fed though another of its file is."""
    path = origin.partition("\n")[0]
    if origin not in fed and any(other.startswith(f"{path}\n") for other in fed):
        return True
    return not bucket.exists() if (bucket := in_bucket(path)) else _is_gone(origin)


def is_still_there(copy: Input, fed: Sequence[str]) -> bool:
    """Whether an origin that is not fed still begins with this copy, as far as that can be seen."""
    if not copy.origin or has_vanished(copy.origin, fed):
        return False
    path = Path(copy.origin)
    return not (copy.size and path.is_file()) or next(log_files([path])).sha256(copy.size) == copy.sha256


def _is_gone(origin: str) -> bool:
    path = Path(origin.partition("\n")[0])
    return path.is_absolute() and not path.exists()


def moved_inputs(version: Version, ladder_path: str, fed: set[str]) -> tuple[Input, ...]:
    if version.ladder_path in ("", ladder_path):
        return version.inputs

    def now(origin: str) -> str:
        return origin if origin in fed else origin_now(origin, version, ladder_path)

    return tuple(
        msgspec.structs.replace(copy, origin=now(copy.origin), dataset=now(copy.dataset))
        for copy in version.inputs
    )


def origin_now(origin: str, version: Version, ladder_path: str) -> str:
    """After the ladder has moved, a file has either moved with it or stayed where it was."""
    path, newline, part = origin.partition("\n")
    if version.ladder_path in ("", ladder_path) or not Path(path).is_absolute():
        return origin
    along = os.path.normpath(Path(ladder_path, os.path.relpath(path, version.ladder_path))) + newline + part
    return origin if _is_gone(along) and not _is_gone(origin) else along


@dataclass(frozen=True)
class Copy:
    """Its matches have their lines as `arrival`."""

    fed: FedFile
    log: ParsedLog
    record: Input
    batches: list[Fresh]
    # What the same bytes give under the settings that the origin was last read with, if those differ.
    as_read_before: "Copy | None" = None

    @classmethod
    def parsed(
        cls, fed: FedFile, log: ParsedLog, codes: np.ndarray, settings_hash: str, version: int
    ) -> Self:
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
