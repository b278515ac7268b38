"""Files and sheets that have been renamed, moved or compressed, and are known by their rows."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from laddermill.model.matches import ANNULLED
from laddermill.reconcile.alignment import digest_by_line
from laddermill.reconcile.copies import Batches, digests, identity, line_of
from laddermill.reconcile.incoming import Copy
from laddermill.reconcile.places import FedFile, is_still_there
from laddermill.runtime.arrays import is_in
from laddermill.store.catalog import Input

# The copies of one place from one that was written anew to the last that only grew from it.
Chain = list[Input]


def follow_renames(
    batches: Batches, files: Sequence[FedFile], copies: Sequence[Copy]
) -> tuple[tuple[Input, ...], list[FedFile], list[Copy]]:
    """The ladder's inputs, the files and their copies, with each renamed file's history at its new place."""
    inputs = batches.context.reader.version.inputs
    new = [copy for copy in copies if copy.record.place and copy.batches and not copy.fed.keeps_its_bytes]
    if not new or not inputs:
        return inputs, list(files), list(copies)
    places: dict[int, str] = {}
    has_grown: set[str] = set()
    search = _Search(batches, files)
    for copy, chain, begins_with_it in search.successors(new):
        places |= {record.arrival_base: copy.record.place for record in chain}
        if begins_with_it:
            has_grown.add(copy.record.place)
    if not places:
        return inputs, list(files), list(copies)

    taken_over, history = set(places.values()), defaultdict(list)
    moved = []
    for record in inputs:
        place = places.get(record.arrival_base, record.place)
        # What a file had before another was moved over it is no part of that other's history.
        if record.arrival_base not in places and place in taken_over and not record.is_mirrored:
            place = f"{place}\nuntil version {batches.context.reader.version.number}"
        moved.append(structs.replace(record, place=place))
        history[place].append(moved[-1])

    def followed(fed: FedFile) -> FedFile:
        place = fed.file.place
        earlier = tuple(history[place]) if place else ()
        return replace(fed, earlier=earlier, keeps_its_bytes=fed.keeps_its_bytes or place in has_grown)

    copies = [replace(copy, fed=followed(copy.fed)) for copy in copies]
    copies = [copy.noting(has_grown=copy.fed.keeps_its_bytes) for copy in copies]
    return tuple(moved), list(map(followed, files)), copies


class _Search:
    def __init__(self, batches: Batches, files: Sequence[FedFile]) -> None:
        self._batches, self._fed = batches, {fed.file.place: fed for fed in files}
        self._chains: list[Chain] = []
        self._latest: dict[str, Chain] = {}
        for record in batches.context.reader.version.inputs:
            if not record.has_grown or record.place not in self._latest:
                self._chains.append([])
                self._latest[record.place] = self._chains[-1]
            self._latest[record.place].append(record)
        self._chains = [chain for chain in self._chains if chain[-1].sha256]
        spans = [(min(r.first_time for r in own), max(r.last_time for r in own)) for own in self._chains]
        self._firsts, self._lasts = np.array(spans, np.int64).reshape(-1, 2).T

    def successors(self, copies: list[Copy]) -> Iterator[tuple[Copy, Chain, bool]]:
        """Each copy that continues another place's chain, and whether it begins with all its rows."""
        by_place, taken = {copy.record.place: copy for copy in copies}, set()
        for copy in copies:
            chains = [chain for chain in self._candidates(copy) if chain[0].arrival_base not in taken]
            if not chains:
                continue
            own = self._latest.get(copy.record.place)
            # A copy that still continues its own place has the first claim, and the same goes for a chain.
            options = [*filter(None, [own]), *reversed(chains)]
            fits = self._fits(copy, options)
            best = max(fits)
            chain = options[fits.index(best)]
            rival = by_place.get(chain[0].place) if chain is self._latest[chain[0].place] else None
            if best[1] and chain is not own and not (rival and self._fits(rival, [chain])[0] >= best):
                taken.add(chain[0].arrival_base)
                yield copy, chain, best[0]

    def _candidates(self, copy: Copy) -> Iterator[Chain]:
        record = copy.record
        is_inside = (self._firsts >= record.first_time) & (self._lasts <= record.last_time)
        is_inside &= self._firsts <= self._lasts
        if copy.fed.file.sheet:
            is_inside |= [_is_sheet_beside(chain[-1], copy) for chain in self._chains]
        for chain in itertools.compress(self._chains, is_inside):
            last = chain[-1]
            # Within a dataset, it does not matter which file has a row.
            is_apart = last.place != record.place and not (last.dataset and last.dataset == record.dataset)
            if is_apart and self._has_left(chain):
                yield chain

    def _has_left(self, chain: Chain) -> bool:
        """Whether its place has vanished, or has been overwritten."""
        last = chain[-1]
        if last.place and chain is not self._latest[last.place]:
            return True
        if last.place in self._fed:
            return not self._fed[last.place].keeps_its_bytes
        return not is_still_there(last, list(self._fed))

    def _fits(self, copy: Copy, chains: list[Chain]) -> list[tuple[bool, int]]:
        """For each chain: whether the copy begins with all its rows, and how many rows speak for it.

        A sheet may be renamed and edited at once, so in one workbook any shared row counts.
        """
        batches, records = self._batches, sorted(itertools.chain(*chains), key=lambda r: r.arrival_base)
        chain_of = {record.arrival_base: number for number, own in enumerate(chains) for record in own}
        bases = [record.arrival_base for record in records]
        numbers = np.array([chain_of[base] for base in bases])
        now = digest_by_line(batches, copy, max(record.last_line for record in records))
        same, stored = np.zeros((2, len(chains)), np.int64)
        for _, matches, rows in batches.of_copies(records):
            matches = matches.take(rows[matches.flags[rows] & ANNULLED == 0])
            own = numbers[np.searchsorted(bases, matches.arrival, side="right") - 1]
            is_same = now[line_of(matches.arrival)] == digests(batches.context, matches)
            same += np.bincount(own[is_same], minlength=len(chains))
            stored += np.bincount(own, minlength=len(chains))
        fits = []
        for chain, count, total in zip(chains, same.tolist(), stored.tolist(), strict=True):
            last = chain[-1]
            is_copy = last.sha256 == copy.record.sha256 and not copy.fed.file.sheet
            if is_copy or (0 < count == total and last.last_line <= copy.record.last_line):
                fits.append((True, last.rows or count))
            elif _is_sheet_beside(last, copy):
                had, has = identity(batches.rows_of(chain)), identity(copy.rows(batches.context))
                fits.append((False, int(is_in(had, has).sum())))
            else:
                fits.append((False, 0))
        return fits


def _is_sheet_beside(record: Input, copy: Copy) -> bool:
    return (
        bool(copy.fed.file.sheet) and record.place.partition("\n")[0] == copy.record.place.partition("\n")[0]
    )
