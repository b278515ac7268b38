"""All the ways in which a log is found again under another origin, in the order in which they are tried.

| What happened | Known by | Function |
|---|---|---|
| The ladder was moved, perhaps with its logs. | paths | `moved_inputs` |
| A file was renamed within its dataset. | its bytes | `follow_datasets` |
| A file or sheet was renamed, moved or converted. | its rows | `follow_renames` |
| A mirrored origin gave way to another. | shared matches | `successor_of_dataset`, `successors_of_vanished` |
"""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import structs

from laddermill.base.arrays import is_in
from laddermill.base.errors import UsageError
from laddermill.base.text import storable
from laddermill.io.buckets import in_bucket
from laddermill.io.filters import is_under
from laddermill.io.listing import LogFile, log_files
from laddermill.io.locations import origin_path
from laddermill.ledger.alignment import digest_by_line
from laddermill.ledger.files import Copy, FedFile
from laddermill.ledger.rows import Batches, digests, identity, joined, line_of
from laddermill.model.matches import ANNULLED
from laddermill.store.catalog import LINE_BITS, Input, Version, sources_of

# The copies of one origin from one that was written anew to the last that only grew from it.
Chain = list[Input]
# How well a copy fits a chain. A sheet may be renamed and edited at once, so any shared row speaks for it.
_SOME_ROWS, _ALL_ROWS_FIRST, _ON_THE_SAME_LINES = range(3)
# Added to the origin of a file that another was moved over, to part their histories.
_OVERWRITTEN = "\nuntil version "


def _is_gone(origin: str) -> bool:
    path = Path(origin_path(origin))
    return path.is_absolute() and not path.exists()


def _has_vanished(origin: str, fed: Sequence[str]) -> bool:
    """Whether a file is gone, or a sheet or a query is not fed though another of its file is."""
    path = origin_path(origin)
    if origin not in fed and any(other != path and origin_path(other) == path for other in fed):
        return True
    return not bucket.exists() if (bucket := in_bucket(path)) else _is_gone(origin)


def is_still_there(copy: Input, fed: Sequence[str]) -> bool:
    """Whether an origin that is not fed still begins with this copy, as far as that can be seen."""
    if not copy.origin or _has_vanished(copy.origin, fed):
        return False
    path = Path(copy.origin)
    return not (copy.size and path.is_file()) or next(log_files([path])).sha256(copy.size) == copy.sha256


def origin_now(origin: str, version: Version, ladder_path: str) -> str:
    """Where a stored origin is now. If the ladder has moved, a file has moved with it or stayed behind."""
    path = origin_path(origin)
    if version.ladder_path in ("", ladder_path) or not Path(path).is_absolute():
        return origin
    moved = os.path.normpath(Path(ladder_path, os.path.relpath(path, version.ladder_path)))
    return origin if _is_gone(moved) and not _is_gone(origin) else moved + origin.removeprefix(path)


def moved_inputs(version: Version, ladder_path: str, files: Sequence[LogFile]) -> tuple[Input, ...]:
    """The version's inputs with their origins of now. An origin that is among the `files` has not moved."""
    if version.ladder_path in ("", ladder_path):
        return version.inputs
    fed = {origin for file in files for origin in (file.origin, file.found_in)}

    def now(origin: str) -> str:
        return origin if origin in fed else origin_now(origin, version, ladder_path)

    return tuple(
        structs.replace(copy, origin=now(copy.origin), dataset=now(copy.dataset)) for copy in version.inputs
    )


def follow_datasets(
    inputs: tuple[Input, ...], files: Sequence[LogFile], settings_hash_of: Callable[[LogFile], str]
) -> tuple[tuple[Input, ...], list[Input]]:
    """The inputs, and those of them that have left the datasets of these files.

    A new file with the bytes of one that has left gets its record, and need not be parsed.
    """
    _check_not_expanded(inputs, files)
    fed, datasets = {file.origin for file in files}, {file.found_in for file in files} - {""}
    gone = {
        number: copy
        for number, copy in enumerate(inputs)
        if copy.origin not in fed
        and (copy.dataset in datasets or any(is_under(origin_path(copy.origin), own) for own in datasets))
    }
    alike = defaultdict(list)
    for number, copy in gone.items():
        # rejected.csv names the file of each bad row, so such a file is parsed again.
        if copy.dataset and not copy.rejected and not copy.has_pieces:
            alike[copy.dataset, copy.size, copy.settings_hash].append(number)
    renamed, known = list(inputs), {copy.origin for copy in inputs}
    for file in files:
        if file.origin in known or file.sheet:
            continue
        numbers = alike[file.found_in, file.size, settings_hash_of(file)]
        if not numbers:
            continue
        same = file.sha256(), file.keys
        found = next((n for n in numbers if n in gone and (gone[n].sha256, gone[n].keys) == same), None)
        if found is not None:
            renamed[found] = structs.replace(gone.pop(found), origin=file.origin, path=storable(file.label))
    return tuple(renamed), list(gone.values())


def _check_not_expanded(inputs: tuple[Input, ...], files: Sequence[LogFile]) -> None:
    """A glob that the shell has expanded no longer names a deleted file, whose matches would stay."""
    folders = Counter(Path(file.origin).parent for file in files if file.named_singly)
    if max(folders.values(), default=0) <= 1:
        return
    for copy in inputs:
        if folders[Path(copy.origin).parent] > 1 and _is_gone(copy.origin):
            raise UsageError(
                f"{copy.path} is gone, and the files beside it are given one by one, which makes no dataset. "
                "Give their folder, or put their glob in quotes."
            )


def follow_renames(
    batches: Batches, files: Sequence[FedFile], copies: Sequence[Copy], is_mirror: bool
) -> tuple[tuple[Input, ...], list[FedFile], list[Copy]]:
    """The ladder's inputs, the files and their copies, with each renamed file's history at its new origin."""
    inputs = batches.context.reader.version.inputs
    new = [copy for copy in copies if copy.record.origin and copy.batches and not copy.fed.keeps_its_bytes]
    if not new or not inputs:
        return inputs, list(files), list(copies)
    origins: dict[int, str] = {}
    has_grown: set[str] = set()
    old_origins: dict[str, str] = {}
    search = _Search(batches, files)
    for copy, chain, has_its_lines in search.successors(new):
        origins |= {record.arrival_base: copy.record.origin for record in chain}
        old_origins[copy.record.origin] = chain[-1].origin
        if has_its_lines:
            has_grown.add(copy.record.origin)
    if not origins:
        return inputs, list(files), list(copies)

    taken_over, history = set(origins.values()), defaultdict(list)
    moved = []
    for record in inputs:
        origin = origins.get(record.arrival_base, record.origin)
        # What a file had before another was moved over it is no part of that other's history.
        is_dropped = record.is_mirrored and is_mirror
        if record.arrival_base not in origins and origin in taken_over and not is_dropped:
            origin = f"{origin}{_OVERWRITTEN}{batches.context.reader.version.number}"
        moved.append(structs.replace(record, origin=origin))
        history[origin].append(moved[-1])

    def followed(fed: FedFile) -> FedFile:
        origin = fed.file.origin
        earlier = tuple(history[origin]) if origin else ()
        keeps_its_bytes, old_origin = fed.keeps_its_bytes or origin in has_grown, old_origins.get(origin, "")
        return replace(fed, earlier=earlier, keeps_its_bytes=keeps_its_bytes, renamed_from=old_origin)

    copies = [replace(copy, fed=followed(copy.fed)) for copy in copies]
    copies = [copy.noting(has_grown=copy.fed.keeps_its_bytes) for copy in copies]
    return tuple(moved), list(map(followed, files)), copies


class _Search:
    """The ladder's chains, searched for the one that a new copy continues."""

    def __init__(self, batches: Batches, files: Sequence[FedFile]) -> None:
        self._batches, self._fed = batches, {fed.file.origin: fed for fed in files}
        self._chains: list[Chain] = []
        self._latest: dict[str, Chain] = {}
        for record in batches.context.reader.version.inputs:
            if not record.has_grown or record.origin not in self._latest:
                self._chains.append([])
                self._latest[record.origin] = self._chains[-1]
            self._latest[record.origin].append(record)
        self._chains = [chain for chain in self._chains if chain[-1].sha256]
        spans = [(min(r.first_time for r in own), max(r.last_time for r in own)) for own in self._chains]
        self._firsts, self._lasts = np.array(spans, np.int64).reshape(-1, 2).T

    def successors(self, copies: list[Copy]) -> Iterator[tuple[Copy, Chain, bool]]:
        """Each copy that continues another origin's chain, and whether it has its rows on their lines."""
        by_origin = {copy.record.origin: copy for copy in copies}
        taken: set[int] = set()
        for copy in copies:
            chains = [chain for chain in self._candidates(copy) if chain[0].arrival_base not in taken]
            if not chains:
                continue
            own = self._latest.get(copy.record.origin)
            # A copy that still continues its own origin has the first claim, and the same goes for a chain.
            options = [*filter(None, [own]), *reversed(chains)]
            fits = self._fits(copy, options)
            best = max(fits)
            chain = options[fits.index(best)]
            rival = by_origin.get(chain[0].origin) if chain is self._latest[chain[0].origin] else None
            if best[1] and chain is not own and not (rival and self._fits(rival, [chain])[0] >= best):
                # A gzip file or a workbook is written anew whenever it grows, so it has several chains.
                same_file = [
                    other
                    for other, fit in zip(options, fits, strict=True)
                    if other is chain or (other[0].origin == chain[0].origin and fit[0] >= _ALL_ROWS_FIRST)
                ]
                taken.update(other[0].arrival_base for other in same_file)
                yield copy, list(itertools.chain(*same_file)), best[0] == _ON_THE_SAME_LINES

    def _candidates(self, copy: Copy) -> Iterator[Chain]:
        record = copy.record
        is_inside = (self._firsts >= record.first_time) & (self._lasts <= record.last_time)
        if len(copy.log.unplayed_ids):
            # A chain's span takes in the matches that it has taken back, and a new copy's does not yet.
            is_inside |= (self._firsts <= record.last_time) & (self._lasts >= record.first_time)
        is_inside &= self._firsts <= self._lasts
        if copy.fed.file.sheet:
            is_inside |= [_is_sheet_beside(chain[-1], copy) for chain in self._chains]
        for chain in itertools.compress(self._chains, is_inside):
            last = chain[-1]
            # Within a dataset, it does not matter which file has a row.
            is_apart = last.origin != record.origin and not (last.dataset and last.dataset == record.dataset)
            if is_apart and self._has_left(chain, record):
                yield chain

    def _has_left(self, chain: Chain, successor: Input) -> bool:
        """Whether the chain's origin has vanished, or has been overwritten."""
        last = chain[-1]
        # A query or a sheet is written anew whenever it grows, so a file of its earlier rows is an export.
        is_export = "\n" in last.origin and "\n" not in successor.origin
        is_earlier = bool(last.origin) and chain is not self._latest[last.origin]
        if _OVERWRITTEN in last.origin or (is_earlier and not is_export):
            return True
        if last.origin in self._fed:
            return not self._fed[last.origin].keeps_its_bytes
        return not is_still_there(last, list(self._fed))

    def _fits(self, copy: Copy, chains: list[Chain]) -> list[tuple[int, int]]:
        """For each chain: how well the copy fits it, and how many rows speak for that."""
        now = digest_by_line(self._batches, copy, max(each.last_line for each in itertools.chain(*chains)))
        in_order, fits = now[now > 0], []
        for chain, (lines, had) in zip(chains, self._stored_rows(chains), strict=True):
            last = chain[-1]
            is_copy = last.sha256 == copy.record.sha256 and not copy.fed.file.sheet
            has_its_lines = (
                len(had) and last.last_line <= copy.record.last_line and np.array_equal(now[lines], had)
            )
            # With further matches on the lines between, it does not begin with the chain's rows.
            most = last.rows + last.duplicates + last.unplayed + last.rejected + last.skipped
            has_others = 0 < most < np.count_nonzero(now[: last.last_line + 1])
            if is_copy or (has_its_lines and not has_others):
                fits.append((_ON_THE_SAME_LINES, last.rows or len(had)))
            # A copy that was written anew has stored only the rows that it added at its end.
            elif len(had) and np.array_equal(in_order[: last.rows or len(had)][-len(had) :], had):
                fits.append((_ALL_ROWS_FIRST, last.rows or len(had)))
            elif _is_sheet_beside(last, copy):
                was, are = identity(self._batches.rows_of(chain)), identity(copy.rows(self._batches.context))
                fits.append((_SOME_ROWS, int(is_in(was, are).sum())))
            else:
                fits.append((_SOME_ROWS, 0))
        return fits

    def _stored_rows(self, chains: list[Chain]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each chain, the sorted lines of its stored rows and their digests. They are loaded together."""
        chain_of = {record.arrival_base: number for number, own in enumerate(chains) for record in own}
        bases = sorted(chain_of)
        numbers = np.array([chain_of[base] for base in bases])
        keys, found = [np.zeros(0, np.int64)], [np.zeros(0, np.uint64)]
        for _, matches, rows in self._batches.of_copies(list(itertools.chain(*chains))):
            matches = matches.take(rows[matches.flags[rows] & ANNULLED == 0])
            own = numbers[sources_of(bases, matches.arrival)]
            keys.append(own << LINE_BITS | line_of(matches.arrival))
            found.append(digests(self._batches.context, matches))
        distinct, rows = np.unique(np.concatenate(keys), return_index=True)
        bounds = np.searchsorted(distinct, np.arange(1, len(chains)) << LINE_BITS)
        return list(
            zip(
                np.split(line_of(distinct), bounds),
                np.split(np.concatenate(found)[rows], bounds),
                strict=True,
            )
        )


def _is_sheet_beside(record: Input, copy: Copy) -> bool:
    """Whether the copy is a sheet of the record's workbook."""
    return bool(copy.fed.file.sheet) and origin_path(record.origin) == origin_path(copy.record.origin)


def successor_of_dataset(
    batches: Batches, records: Sequence[Input], names: Sequence[str], copies: Sequence[Copy]
) -> str | None:
    """Which of these new datasets takes over from the one with these `records`, which is not fed."""
    for name in names:
        own = [copy for copy in copies if copy.record.dataset == name]
        rows = joined(copy.rows(batches.context) for copy in own)
        if any(copy.fed.earlier for copy in own) or _share_a_match(batches.rows_of(records), rows):
            return name
    return None


def successors_of_vanished(
    batches: Batches, inputs: Sequence[Input], files: Sequence[FedFile], copies: dict[str, Copy]
) -> Iterator[tuple[Input, str]]:
    """The last record of each origin that has vanished, with the key of the copy that takes over from it.

    A vanished origin could never be edited again, and would hold on to matches that its successor drops.
    """
    fed = [file.file.origin for file in files]
    origins = defaultdict(list)
    for record in inputs:
        origins[record.origin].append(record)
    for origin in sorted(origins.keys() - {"", *fed}):
        records = origins[origin]
        first, last = min(r.first_time for r in records), max(r.last_time for r in records)
        for key, copy in copies.items():
            spans = copy.fed.earlier or [copy.record]
            if not any(span.first_time <= last and span.last_time >= first for span in spans):
                continue
            if _is_sheet_beside(records[-1], copy):
                continue  # A sheet that is still among the inputs is only not fed.
            # This is asked so late because for an object it takes a request.
            if not _has_vanished(origin, fed):
                break
            # What speaks for a new file is the matches that it has, and for a known one those that it drops.
            rows = copy.rows(batches.context)
            if copy.fed.earlier:
                had = batches.rows_of(copy.fed.earlier, first, last)
                is_dropped = ~is_in(identity(had, "rated"), identity(rows, "rated"))
                rows = had[is_dropped & (had["time"] > batches.context.closed_until)]
            if _share_a_match(batches.rows_of(records), rows):
                yield records[-1], key
                break


def _share_a_match(rows: np.ndarray, others: np.ndarray) -> bool:
    return bool(is_in(identity(rows, "rated"), identity(others, "rated")).any())
