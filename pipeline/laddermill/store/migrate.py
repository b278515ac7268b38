"""All that is known of earlier formats, and how their versions become today's.

`decode_version` makes any version fit to be read. `upgraded` makes it fit to build on, which writes files.

| Format | Lacks |
|---|---|
| 1 | A copy's origin, settings and duplicate rows. A correction is a row of the copy that it corrected. |
| 2 | Refused rows, and where the side files are. Each copy has its own tables of inactive rows and voids. |
| 3 | The order of ties by id, and an origin for a workbook's first sheet. |
| 4 | The state of the pools in its checkpoints, and each segment's count of fields. |
"""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct, structs

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.hashing import id_keys
from laddermill.base.limits import Sizes
from laddermill.io.listing import LogFile, hive_keys
from laddermill.io.locations import origin_part, plain_origin, with_part
from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.matches import FORCED, KEEPS_POSITION, Matches
from laddermill.model.settings import FILE_KEYS, overlay, read_settings
from laddermill.store.blobs import BlobStore
from laddermill.store.catalog import (
    COPY_STEP,
    FORMAT,
    LINE_BITS,
    VOID_ROWS,
    FileName,
    Input,
    Segment,
    Version,
    sources_of,
)
from laddermill.store.reader import VersionReader, count_fields, store_segment

# The kinds of row in format 2's table `retired`.
_REPLACED, _STRUCK_OUT = 0, 1
# Format 3 noted under this key that a file was read with PGN's Time tag, as all files now are.
_TIME_TAG_KEY = "/Time"


class _Header(Struct):
    # Formats 1 and 2 did not note this, and a version of format 1 decodes as one of format 2.
    format: int = 2


class _OldInput(Input, frozen=True):
    # The text of a last line with no newline.
    tail: str = ""
    refused_until: int = NEVER
    # Tables of its duplicates, of its replaced versions and of its voids.
    repeats: tuple[FileName, ...] = ()
    kept: tuple[FileName, ...] = ()
    strikes: FileName | None = None


class _OldVersion(Version, frozen=True):
    """A version of an earlier format. A ladder may keep one for `rollback`, and then needs its files."""

    format: int = 2
    inputs: tuple[_OldInput, ...] = ()
    names_place: str = ""

    def files(self) -> Iterator[str]:
        yield from super().files()
        for copy in self.inputs:
            yield from filter(None, (*copy.repeats, *copy.kept, copy.strikes))


def decode_version(data: bytes) -> Version:
    if msgspec.json.decode(data, type=_Header).format >= FORMAT:
        return msgspec.json.decode(data, type=Version)
    document = msgspec.json.decode(data, type=dict[str, Any])
    noted = {key: value for key, value in document.items() if value is not None}
    version = msgspec.convert(noted, _OldVersion)
    if "built_by_run" not in noted:
        first = min((copy.version for copy in version.inputs), default=0)
        version = structs.replace(version, run_number=first)
    if "file_settings" not in noted:
        version = structs.replace(version, file_settings=version.settings)
    inputs = tuple(
        structs.replace(
            copy,
            keys={key: value for key, value in copy.keys.items() if key != _TIME_TAG_KEY},
            ends_in_mid_line=copy.ends_in_mid_line or bool(copy.tail),
            tail="",  # It may name a player, and `forget` stores this version again.
        )
        for copy in version.inputs
    )
    # Where a copy's own settings were not kept, the ladder's are the best guess.
    guessed = {copy.settings_hash: version.settings.get("log", {}) for copy in inputs}
    # A replay could not go on from these checkpoints, so only those serve that no match comes after.
    last = max((segment.extent.last_time for segment in version.segments), default=NEVER)
    checkpoints = tuple(checkpoint for checkpoint in version.checkpoints if checkpoint.time >= last)
    return structs.replace(
        version, inputs=inputs, log_settings=guessed | version.log_settings, checkpoints=checkpoints
    )


def upgraded(reader: VersionReader) -> VersionReader:
    old = reader.version
    if not isinstance(old, _OldVersion):
        return reader
    version = _as_format_3(reader, old) if old.format < 3 else old
    if old.format < 4:
        unnoted = tuple(key for key in FILE_KEYS if getattr(old, key) and key not in old.side_origins)
        version = structs.replace(version, side_origins=_side_origins(old), unsure_origins=unnoted)
    # This drops the fields that today's format lacks.
    current = msgspec.convert(msgspec.to_builtins(version), Version)
    segments = tuple(
        structs.replace(own, fields=count_fields(reader.load(own, with_ids=False)))
        for own in current.segments
    )
    reader = replace(
        reader, version=structs.replace(current, format=FORMAT, segments=segments, checkpoints=())
    )
    return _with_corrections_apart(_as_format_4(reader)) if old.format < 4 else reader


def with_closed_order_kept(reader: VersionReader) -> VersionReader:
    """With `log.order_by_id = false`, if the ladder predates that rule and it would change closed days."""
    version = reader.version
    if version.format >= 4 or version.settings.get("closed") is None:
        return reader
    settings = read_settings(version.settings)
    calendar = Calendar(settings)
    assert settings.closed is not None
    if _is_ordered_by_id(reader, calendar.end_of(calendar.fixed_day("closed", settings.closed, first=False))):
        return reader
    # In the second layer, so that a job's settings file need not have it.
    version = structs.replace(
        version,
        settings=overlay(version.settings, {"log": {"order_by_id": False}}),
        file_settings=version.settings,
        overrides={"log.order_by_id": False},
    )
    return replace(reader, version=version)


def _is_ordered_by_id(reader: VersionReader, until: int = FOREVER) -> bool:
    batches = (matches.between(NEVER, until) for matches in reader.whole_times(reader.segments(NEVER, until)))
    return all(np.array_equal(each.in_replay_order(by_id=True).arrival, each.arrival) for each in batches)


def _as_format_4(reader: VersionReader) -> VersionReader:
    version = reader.version
    # A workbook's first sheet had the workbook's own origin.
    sheets = {
        copy.origin: plain_origin(with_part(copy.origin, found[1]))
        for copy in version.inputs
        if copy.origin
        and not origin_part(copy.origin)
        and (found := re.search(r', sheet "(.*)"$', copy.path))
    }
    inputs = (
        structs.replace(
            copy,
            origin=sheets.get(copy.origin, copy.origin),
            # Format 1 kept only each copy's new rows, so a file that grew would look rotated.
            is_rotation=copy.is_rotation and not _is_of_format_1(copy),
        )
        for copy in version.inputs
    )
    waiting = None
    if table := reader.table(version.waiting):
        waiting = reader.blobs.put(
            "waiting", table.append_column("content", [np.zeros(len(table), np.uint64)])
        )
    version = structs.replace(
        version,
        inputs=tuple(inputs),
        is_ordered_by_id=_is_ordered_by_id(reader),
        waiting=waiting,
    )
    return replace(reader, version=version)


def _is_of_format_1(copy: Input) -> bool:
    """Whether a file was taken under format 1. A version of a later format may still have such copies."""
    return bool(copy.sha256) and not copy.settings_hash


def _side_origins(version: _OldVersion) -> dict[str, str]:
    """Where the side files are, if the logs' paths show the one folder in which they were named."""
    folders = set()
    for copy in version.inputs:
        typed, path = Path(copy.path).parts, Path(copy.origin)
        if path.is_absolute() and 0 < len(typed) < len(path.parts) and path.parts[-len(typed) :] == typed:
            folders.add(path.parents[len(typed) - 1])
    origins = {}
    if len(folders) == 1:
        (folder,) = folders
        named = {key: version.settings.get(key) for key in FILE_KEYS}
        origins = {
            key: os.path.normpath(folder / name) for key, name in named.items() if name and "://" not in name
        }
    if version.names_place:
        origins["names"] = version.names_place
    return origins | version.side_origins


def _with_corrections_apart(reader: VersionReader) -> VersionReader:
    """Give format 1's corrections a copy of their own, as if they had come in one later file.

    Otherwise a file that still has the replaced version would seem to have been edited back to it.
    """
    version, retired = reader.version, reader.table(reader.version.retired)
    if not retired or not version.inputs:
        return reader
    # If only copies of the same file came after a copy, then that file has its corrections.
    others = itertools.dropwhile(lambda copy: copy.path == version.inputs[-1].path, reversed(version.inputs))
    corrected = [copy for copy in others if _is_of_format_1(copy)]
    if not corrected:
        return reader
    slots = [copy.arrival_base >> LINE_BITS for copy in corrected]
    keys, found = to_numpy(one_array(retired["key"])), []

    def without_corrections(segments: Sequence[Segment], are_held: bool) -> Iterator[Segment]:
        for segment in segments:
            matches = reader.load(segment)
            is_found = np.isin(matches.arrival >> LINE_BITS, slots) & (matches.flags & KEEPS_POSITION == 0)
            is_found &= matches.ids is not None and matches.has_id & np.isin(id_keys(matches.ids)[0], keys)
            if not is_found.any():
                yield segment
                continue
            found.append(matches.filter(is_found))
            if are_held:
                flags = matches.flags | is_found * np.uint8(KEEPS_POSITION)
                yield store_segment(reader.blobs, replace(matches, flags=flags))
            elif rest := matches.filter(~is_found):
                yield store_segment(reader.blobs, rest)

    segments = tuple(without_corrections(version.segments, are_held=True))
    inactive = list(without_corrections(version.inactive, are_held=False))
    if not found:
        return reader
    taken = {copy.arrival_base for copy in version.inputs}
    base = next(
        base for base in itertools.count(corrected[0].arrival_base, 1 << LINE_BITS) if base not in taken
    )
    rows = Matches.concat(found)
    rows = replace(rows, arrival=base + 1 + np.arange(len(rows)))
    record = Input(
        "earlier corrections",
        sha256="",
        arrival_base=base,
        version=corrected[0].version,
        last_line=len(rows),
        has_ids=True,
        first_time=int(rows.time.min()),
        last_time=int(rows.time.max()),
    )
    version = structs.replace(
        version,
        inputs=tuple(sorted([*version.inputs, record], key=lambda copy: copy.arrival_base)),
        segments=segments,
        inactive=_stored_in_order(reader.blobs, [*map(reader.load, inactive), rows]),
    )
    return replace(reader, version=version)


def _stored_in_order(blobs: BlobStore, parts: list[Matches]) -> tuple[Segment, ...]:
    if not parts:
        return ()
    rows, size = Matches.concat(parts).in_replay_order(by_id=False), Sizes().segment_matches
    return tuple(store_segment(blobs, rows.slice(start, start + size)) for start in range(0, len(rows), size))


def _as_format_3(reader: VersionReader, version: _OldVersion) -> _OldVersion:
    """The matches stay as they are, in their order. Each copy's other rows become inactive."""
    blobs = reader.blobs
    old_bases = np.array([copy.arrival_base for copy in version.inputs])
    # Format 1 did not note a copy's last line, which is at most its highest arrival.
    spans = np.zeros(len(old_bases), np.int64)
    new_bases = np.arange(1, len(old_bases) + 1) * COPY_STEP
    first, last, has_ids = (
        np.full(len(old_bases), FOREVER),
        np.full(len(old_bases), NEVER),
        np.zeros(len(old_bases), bool),
    )
    retired = reader.table(version.retired)
    is_mirrored = version.settings.get("log", {}).get("mode") == "mirror"
    voids = _voids(reader, version.inputs, new_bases, retired)
    keys = [to_numpy(one_array(table["key"])) for table in (voids, retired) if table and not is_mirrored]
    contested = np.concatenate([np.zeros(0, np.uint64), *keys])

    def renumbered(matches: Matches, has_stood: bool) -> Matches:
        """Why a version was taken was not noted, so each that has ever stood now counts as forced."""
        source = sources_of(old_bases, matches.arrival)
        np.maximum.at(spans, source, matches.arrival - old_bases[source])
        np.minimum.at(first, source, matches.time)
        np.maximum.at(last, source, matches.time)
        has_ids[source[matches.has_id]] = True
        flags = matches.flags
        if has_stood and matches.ids is not None:
            flags = flags | (matches.has_id & np.isin(id_keys(matches.ids)[0], contested)) * np.uint8(FORCED)
        return replace(matches, arrival=matches.arrival - old_bases[source] + new_bases[source], flags=flags)

    aside = []
    for copy in version.inputs:
        for name in (*copy.repeats, *copy.kept):
            rows = Matches.from_arrow(blobs.get(name))
            aside.append(
                renumbered(replace(rows, arrival=rows.arrival + copy.arrival_base), name in copy.kept)
            )
    replaced_arrivals = np.concatenate([np.zeros(0, np.int64), *(rows.arrival for rows in aside)])
    segments = []
    for segment in version.segments:
        matches = renumbered(reader.load(segment), has_stood=True)
        # A correction took over the arrival of the row that it replaced.
        flags = matches.flags | np.isin(matches.arrival, replaced_arrivals) * np.uint8(KEEPS_POSITION)
        segments.append(store_segment(blobs, replace(matches, flags=flags)))

    inputs = tuple(
        structs.replace(
            copy,
            arrival_base=int(new_bases[source]),
            last_line=copy.last_line or int(spans[source]),
            origin=plain_origin(copy.origin),
            has_ids=copy.has_ids or bool(has_ids[source]),
            first_time=int(first[source]),
            last_time=int(last[source]),
            is_rotation=True,
            is_mirrored=is_mirrored and bool(copy.settings_hash),
            # Refused rows were not kept, so their file is read once more.
            waits_until=NEVER if copy.refused_until != NEVER else copy.waits_until,
        )
        for source, copy in enumerate(version.inputs)
    )
    replaced = retired and retired.filter(pc.equal(retired["kind"], _REPLACED)).select(
        ["key", "check", "content", "players", "time"]
    )
    return structs.replace(
        version,
        format=3,
        inputs=inputs,
        segments=tuple(segments),
        inactive=_stored_in_order(blobs, aside),
        voids=blobs.put("voids", voids) if len(voids) else None,
        retired=blobs.put("retired", replaced) if replaced else None,
    )


def _voids(
    reader: VersionReader, inputs: Sequence[_OldInput], bases: np.ndarray, retired: pa.Table | None
) -> pa.Table:
    tables = [VOID_ROWS.empty_table()]
    struck = retired.filter(pc.equal(retired["kind"], _STRUCK_OUT)) if retired else tables[0]
    for base, copy in zip(bases, inputs, strict=True):
        if strikes := reader.table(copy.strikes):
            ids, arrivals = one_array(strikes["id"]), to_numpy(one_array(strikes["line"])) + base
            tables.append(
                pa.table([*id_keys(ids), arrivals, ids, np.zeros(len(ids), bool)], schema=VOID_ROWS)
            )
    voids = pa.concat_tables(tables)
    # Format 1 did not note which file a void came from.
    others = struck.filter(pc.invert(pc.is_in(struck["key"], voids["key"])))
    nothing = np.zeros(len(others), np.int64)
    columns = [others["key"], others["check"], nothing, pa.repeat("", len(others)), nothing > 0]
    return pa.concat_tables([pa.table(columns, schema=VOID_ROWS), voids])


def with_origins(version: Version, files: Sequence[LogFile]) -> Version:
    """Format 1 has only the path that was typed, so a copy gets its origin when its file is next fed."""
    unknown = {copy.path: copy for copy in version.inputs if _is_of_format_1(copy) and not copy.origin}
    if not unknown:
        return version
    named = defaultdict(list)
    for file in files:
        if isinstance(file.content, Path):
            named[Path(file.label).name].append(file)
    origins = {path: _origin_among(copy, named[Path(path).name]) for path, copy in unknown.items()}
    inputs = tuple(
        structs.replace(copy, origin=origins[copy.path], keys=hive_keys(Path(copy.path).parent))
        if origins.get(copy.path) and _is_of_format_1(copy) and not copy.origin
        else copy
        for copy in version.inputs
    )
    return structs.replace(version, inputs=inputs)


def _origin_among(copy: Input, files: list[LogFile]) -> str:
    """The origin of the one file, among these of the same name, that the copy was taken from, or ""."""
    typed = Path(copy.path)
    if typed.exists():
        files = [file for file in files if file.content == typed.resolve()]
    else:
        ending = tuple(part for part in typed.parts if part != "..")
        files = [file for file in files if hive_keys(typed.parent).items() <= file.keys.items()]
        same = [file for file in files if file.sha256() == copy.sha256]
        files = [file for file in same or files if file.content.parts[-len(ending) :] == ending] or same
    origins = {file.origin for file in files}
    return origins.pop() if len(origins) == 1 else ""
