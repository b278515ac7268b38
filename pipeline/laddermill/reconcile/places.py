"""Which files the ladder has taken before, and whether they have changed since."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from laddermill.ingest.sources.files import LogFile, hive_keys
from laddermill.runtime.spool import in_groups
from laddermill.runtime.workers import Workers
from laddermill.store.catalog import Input, Version


@dataclass(frozen=True)
class FedFile:
    file: LogFile
    # The copies that were taken from its place, oldest first, as indexes of the ladder's inputs.
    earlier: tuple[int, ...] = ()
    is_unchanged: bool = False
    must_parse: bool = True


def recognise(
    files: Sequence[LogFile],
    version: Version,
    home: str,
    reading: str,
    force: bool,
    closed_until: int,
    latest: int,
    threads: Workers,
) -> tuple[list[FedFile], tuple[Input, ...]]:
    """Each file with its history, and the ladder's inputs with their places as they are now."""
    inputs = _placed(_moved(version, home, {file.place for file in files}), files)
    copies_at = defaultdict(list)
    for number, copy in enumerate(inputs):
        if copy.place:
            copies_at[copy.place].append(number)

    def compare(file: LogFile) -> FedFile:
        if file.place not in copies_at:
            return FedFile(file)
        last = inputs[copies_at[file.place][-1]]
        # Format 1 did not note sizes.
        is_unchanged = (last.size == file.size or not last.reading) and last.sha256 == file.sha256()
        is_reopened = closed_until < last.refused_until or last.waits_until <= latest
        must_parse = (
            not is_unchanged or last.reading != reading or is_reopened or (force and file.named_singly)
        )
        return FedFile(
            replace(file, keys=last.keys, is_known=True),
            tuple(copies_at[file.place]),
            is_unchanged,
            must_parse,
        )

    # A task for each small file would cost more than its hash.
    groups = in_groups(files, 1 << 24, lambda file: file.size)
    return [
        fed for group in threads.map(lambda some: list(map(compare, some)), groups) for fed in group
    ], inputs


def is_gone(place: str) -> bool:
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
    return place if is_gone(along) and not is_gone(place) else along


def _placed(inputs: tuple[Input, ...], files: Sequence[LogFile]) -> tuple[Input, ...]:
    """Format 1 has only the path that was typed, from a working folder that it did not note."""
    unplaced = {copy.path: copy for copy in inputs if copy.sha256 and not copy.place and not copy.reading}
    if not unplaced:
        return inputs
    named = defaultdict(list)
    for file in files:
        named[Path(file.label).name].append(file)
    places = {}
    for path, copy in unplaced.items():
        typed, fits = Path(path), named[Path(path).name]
        if typed.exists():
            fits = [file for file in fits if file.content == typed.resolve()]
        else:
            ending = tuple(part for part in typed.parts if part != "..")
            fits = [file for file in fits if hive_keys(typed.parent).items() <= file.keys.items()]
            same = [file for file in fits if file.sha256() == copy.sha256]
            fits = [file for file in same or fits if file.content.parts[-len(ending) :] == ending] or same
        if len(fits) == 1:
            places[path] = fits[0].place
    return tuple(
        msgspec.structs.replace(copy, place=places[copy.path], keys=hive_keys(Path(copy.path).parent))
        if copy.path in places and not copy.place and not copy.reading
        else copy
        for copy in inputs
    )
