"""Which places the ladder has taken a log from before, and whether each has changed since."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from laddermill.ingest.sources.files import WORKBOOK_ENDINGS, LogFile, hive_keys
from laddermill.runtime.spool import in_groups
from laddermill.runtime.workers import Workers
from laddermill.store.catalog import Input, Version, plain_place
from laddermill.store.upgrade import with_places


@dataclass(frozen=True)
class FedFile:
    file: LogFile
    # The copies that were taken from its place, oldest first.
    earlier: tuple[Input, ...] = ()
    # Whether it still begins with the very bytes of its previous copy.
    keeps_its_bytes: bool = False
    must_parse: bool = True
    is_reread: bool = False


def recognise(
    files: Sequence[LogFile],
    version: Version,
    home: str,
    reading_of: Callable[[LogFile], str],
    reread: bool,
    latest: int,
    threads: Workers,
) -> tuple[list[FedFile], tuple[Input, ...]]:
    """Each file with its history, and the ladder's inputs with their places as they are now."""
    # A file that is named twice is one place.
    files = list(
        {
            file.place or number: replace(file, place=plain_place(file.place))
            for number, file in enumerate(files)
        }.values()
    )
    inputs = with_places(_moved(version, home, {file.place for file in files}), files, hive_keys)
    copies_at = defaultdict(list)
    for copy in inputs:
        copies_at[copy.place].append(copy)

    def compare(file: LogFile) -> FedFile:
        is_reread = reread and file.named_singly
        if not file.place or file.place not in copies_at:
            return FedFile(file, is_reread=is_reread)
        last = copies_at[file.place][-1]
        is_unchanged = last.size in (0, file.size) and last.sha256 == file.sha256()
        has_grown = (
            isinstance(file.content, Path)
            and 0 < last.size < file.size
            and file.sha256(last.size) == last.sha256
        )
        must_parse = (
            not is_unchanged or last.reading != reading_of(file) or last.waits_until <= latest or is_reread
        )
        known = replace(file, keys=last.keys, is_known=True)
        return FedFile(known, tuple(copies_at[file.place]), is_unchanged or has_grown, must_parse, is_reread)

    # A task for each small file would cost more than its hash.
    groups = in_groups(files, 1 << 24, lambda file: file.size)
    found = [fed for group in threads.map(lambda some: list(map(compare, some)), groups) for fed in group]
    # A match of a long log may be cut across two part files, so the neighbours of a changed one are read too.
    near = {n + step for n, fed in enumerate(found) if fed.must_parse for step in (-1, 1)}
    for n in near.intersection(range(len(found))):
        if found[n].earlier and found[n].earlier[-1].is_long and not found[n].file.named_singly:
            found[n] = replace(found[n], must_parse=True)
    return found, inputs


def has_vanished(place: str, fed: Sequence[str]) -> bool:
    """Whether a file is gone, or another query on a database is fed and this one is not."""
    path, _, part = place.partition("\n")
    is_other_query = part and place not in fed and any(other.startswith(f"{path}\n") for other in fed)
    return _is_gone(place) or bool(is_other_query and not path.lower().endswith(WORKBOOK_ENDINGS))


def _is_gone(place: str) -> bool:
    path = Path(place.partition("\n")[0])
    return path.is_absolute() and not path.exists()


def _moved(version: Version, home: str, fed: set[str]) -> tuple[Input, ...]:
    if version.home in (None, home):
        return version.inputs
    return tuple(
        copy
        if copy.place in fed
        else msgspec.structs.replace(copy, place=place_now(copy.place, version, home))
        for copy in version.inputs
    )


def place_now(place: str, version: Version, home: str) -> str:
    """After the ladder has moved, a file has either moved with it or stayed where it was."""
    path, newline, part = place.partition("\n")
    if version.home in (None, home) or not Path(path).is_absolute():
        return place
    along = os.path.normpath(Path(home, os.path.relpath(path, version.home))) + newline + part
    return place if _is_gone(along) and not _is_gone(place) else along
