"""A version of an earlier format as one of today's. Only an update needs that; reading takes any format."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import structs

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.hashing import id_keys
from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.matches import FORCED, KEEPS_POSITION, Matches
from laddermill.model.settings import overlay, read_settings
from laddermill.store.catalog import COPY_STEP, VOID_ROWS, Input, plain_origin
from laddermill.store.reader import VersionReader, store_segment

# The kinds of row in the old table `retired`.
_REPLACED, _STRUCK_OUT = 0, 1


def upgraded(reader: VersionReader) -> VersionReader:
    if reader.version.format < 3:
        reader = _as_format_3(reader)
    if reader.version.format < 4:
        reader = _as_format_4(reader)
    return reader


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
        copy.origin: plain_origin(f"{copy.origin}\n{found[1]}")
        for copy in version.inputs
        if copy.origin and "\n" not in copy.origin and (found := re.search(r', sheet "(.*)"$', copy.path))
    }
    inputs = (structs.replace(copy, origin=sheets.get(copy.origin, copy.origin)) for copy in version.inputs)
    waiting = None
    if table := reader.table(version.waiting):
        waiting = reader.blobs.put(
            "waiting", table.append_column("content", [np.zeros(len(table), np.uint64)])
        )
    version = structs.replace(
        version,
        format=4,
        inputs=tuple(inputs),
        is_ordered_by_id=_is_ordered_by_id(reader),
        waiting=waiting,
    )
    return replace(reader, version=version)


def _as_format_3(reader: VersionReader) -> VersionReader:
    """The matches stay as they are, in their order. Each copy's other rows become inactive."""
    version, blobs = reader.version, reader.blobs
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
    voids = _voids(reader, new_bases, retired)
    keys = [to_numpy(one_array(table["key"])) for table in (voids, retired) if table and not is_mirrored]
    contested = np.concatenate([np.zeros(0, np.uint64), *keys])

    def renumbered(matches: Matches, has_stood: bool) -> Matches:
        """Why a version was taken was not noted, so each that has ever stood now counts as forced."""
        source = np.searchsorted(old_bases, matches.arrival, side="right") - 1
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
    others = Matches.concat(aside).in_replay_order(by_id=False) if aside else None
    size, segments = max((segment.extent.count for segment in version.segments), default=0) or 1, []
    for segment in version.segments:
        matches = renumbered(reader.load(segment), has_stood=True)
        # A correction took over the arrival of the row that it replaced.
        keeps_position = np.isin(matches.arrival, others.arrival if others else [])
        segments.append(
            store_segment(
                blobs, replace(matches, flags=matches.flags | keeps_position * np.uint8(KEEPS_POSITION))
            )
        )
    size = max(size, 1 << 12)
    inactive = (
        [store_segment(blobs, others.slice(start, start + size)) for start in range(0, len(others), size)]
        if others
        else []
    )

    inputs = tuple(
        structs.replace(
            copy,
            arrival_base=int(new_bases[source]),
            last_line=copy.last_line or int(spans[source]),
            origin=plain_origin(copy.origin),
            has_ids=copy.has_ids or bool(has_ids[source]),
            first_time=int(first[source]),
            last_time=int(last[source]),
            ends_in_mid_line=bool(copy.tail),
            is_rotation=True,
            is_mirrored=is_mirrored and bool(copy.settings_hash),
            # Refused rows were not kept, so their file is read once more.
            waits_until=NEVER if copy.refused_until != NEVER else copy.waits_until,
            tail="",
            refused_until=NEVER,
            repeats=(),
            kept=(),
            strikes=None,
        )
        for source, copy in enumerate(version.inputs)
    )
    replaced = retired and retired.filter(pc.equal(retired["kind"], _REPLACED)).select(
        ["key", "check", "content", "players", "time"]
    )
    version = structs.replace(
        version,
        format=3,
        inputs=inputs,
        segments=tuple(segments),
        inactive=tuple(inactive),
        voids=blobs.put("voids", voids) if len(voids) else None,
        retired=blobs.put("retired", replaced) if replaced else None,
    )
    return replace(reader, version=version)


def _voids(reader: VersionReader, bases: np.ndarray, retired: pa.Table | None) -> pa.Table:
    tables = [VOID_ROWS.empty_table()]
    struck = retired.filter(pc.equal(retired["kind"], _STRUCK_OUT)) if retired else tables[0]
    for base, copy in zip(bases, reader.version.inputs, strict=True):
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


class File(Protocol):
    @property
    def label(self) -> str: ...
    @property
    def content(self) -> Any: ...
    @property
    def origin(self) -> str: ...
    @property
    def keys(self) -> Mapping[str, str]: ...
    def sha256(self) -> str: ...


def with_origins(
    inputs: tuple[Input, ...], files: Sequence[File], keys_of: Callable[[Path], dict[str, str]]
) -> tuple[Input, ...]:
    """Format 1 has only the path that was typed, so a copy gets its origin when its file is next fed."""
    without_origin = {
        copy.path: copy for copy in inputs if copy.sha256 and not copy.origin and not copy.settings_hash
    }
    if not without_origin:
        return inputs
    named = defaultdict(list)
    for file in files:
        if isinstance(file.content, Path):
            named[Path(file.label).name].append(file)
    origins = {}
    for path, copy in without_origin.items():
        typed, fits = Path(path), named[Path(path).name]
        if typed.exists():
            fits = [file for file in fits if file.content == typed.resolve()]
        else:
            ending = tuple(part for part in typed.parts if part != "..")
            fits = [file for file in fits if keys_of(typed.parent).items() <= file.keys.items()]
            same = [file for file in fits if file.sha256() == copy.sha256]
            fits = [file for file in same or fits if file.content.parts[-len(ending) :] == ending] or same
        if len(fits) == 1:
            origins[path] = fits[0].origin
    return tuple(
        structs.replace(copy, origin=origins[copy.path], keys=keys_of(Path(copy.path).parent))
        if copy.path in origins and not copy.origin and not copy.settings_hash
        else copy
        for copy in inputs
    )
