"""Stops of the kind `columns`: a file that does not fit the settings, or the shape that its source had."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.errors import DataError
from laddermill.base.text import clean_name, listed, quoted, storable
from laddermill.io.formats import open_workbook
from laddermill.io.listing import LogFile
from laddermill.io.locations import origin_path, plain_origin, with_part
from laddermill.ledger.diff import FILLED, bit_of
from laddermill.model.roster import DEFAULT_POOL, Roster
from laddermill.model.settings import BY_HEADER, Given, Log, Settings, as_names
from laddermill.parse.columns import (
    EXPORT_MARK,
    PLAYERS,
    indexes_of,
    is_own_table,
    meaning_of,
    option,
    squeezed,
)
from laddermill.parse.feed import Feed, with_source
from laddermill.parse.reader import NoLog, ParsedLog
from laddermill.stops.gate import Stop
from laddermill.stops.loss import Comparison, is_struck_out
from laddermill.store.blobs import checksum
from laddermill.store.catalog import Input, Shape

_RENAME = "Give the file that header, or name the header that it has in the settings."
Shapes = Mapping[str, Shape]
_HAS_NO_SUCH_COLUMN = "this log has no such column"


def header_stops(
    feed: Feed,
    how: Log,
    before: Settings,
    known: Collection[str] = (),
    pools: pa.ChunkedArray | None = None,
) -> list[Stop]:
    """Stop for a log that lacks a header which the settings name, or which the ladder's pools need.

    A newly named header that no log has is an error. `before` are the ladder's earlier settings, `known` the
    hashes of the files that it has taken, and `pools` its pools.
    """
    stops = []
    own = [
        (file, log)
        for file, log in zip(feed.files, feed.logs, strict=True)
        if EXPORT_MARK not in log.headers and log.layout.kind not in ("voids", "empty")
    ]
    # Each header that is asked for, with the logs that it is asked of.
    asked = defaultdict(list)
    for file, log in own:
        old_source = with_source(replace(file, source={}), before).source if before.sources else {}
        earlier = before.log.under(old_source)
        for headers, use, is_new, lacks in _wanted_headers(log, how.under(file.source), earlier):
            asked[tuple(headers), use].append((log, is_new and lacks))
            matters = use.startswith("log.") or log.layout.misses(use)
            if lacks and matters and log.matches and log.sha256 not in known:
                cause = f"{log.label} has no header {listed(headers)}, so it would be read with no {use}."
                subject = file.origin and f"{file.origin}\n{use} {log.headers}"
                stops.append(Stop("columns", cause, _RENAME, subject))
    for (names, use), logs in asked.items():
        if all(is_new_and_lacking for _, is_new_and_lacking in logs):
            log = logs[0][0]
            raise DataError(
                f"{log.label} has no header {listed(names)}, which was asked for as {use}.\n"
                f"Its headers: {listed(log.headers)}."
            )
    poolless = [log for file, log in own if not _names_a_pool(how.under(file.source))]
    return [*stops, *_pool_stops(poolless, pools, any(file.source.get("pool") for file, _ in own))]


def shape_stops(
    feed: Feed, how: Log, roster: Roster, versions: Comparison | None, known: Collection[str]
) -> Iterator[Stop]:
    """Stop for a log that lacks a column of earlier ones or adds pools, and for a file left unread.

    `known` has the hashes of the files that the ladder has taken.
    """
    shapes = dict(versions.old.shapes) if versions else {}
    if versions and not shapes and feed.logs:
        shapes[""] = _shape_of_matches(versions)
    for number, source, file, log in _logs_with_shapes(feed):
        had, own = shapes.get(source), how.under(file.source)
        if had and log.sha256 not in known:
            yield from _lacking_columns(file, log, own, had, versions)
            pools = roster.pools.strings.take(np.unique(roster.names.tags[feed.codes[number][log.plays]]))
            yield from _new_pools(log, own, had, pools.to_pylist())
        shapes[source] = _shape_with(had, log)
    usual = [*shapes.values(), *(_shape_with(None, log) for log in feed.logs)]
    had_rows = {copy.origin for copy in versions.old.inputs if copy.rows} if versions else set()
    for other in feed.no_logs:
        was_a_log = other.file.sheet and other.file.origin in had_rows
        may_be_a_log = was_a_log or other.file.holds_data or _is_like_a_log(other, usual)
        if may_be_a_log and not is_own_table(other.headers):
            answer = "If it has matches, mend it so that it can be read. Else move it out of the way."
            if other.file.sheet:
                answer = "If it has matches, mend it: give it the same headers as the sheets that are read."
            subject = f"{other.file.origin} {other.headers}"
            cause = other.cause.partition("\n")[0]
            yield Stop("columns", cause, answer, subject, "it has no matches, and should be passed over")


def source_stops(feed: Feed, settings: Settings, taken: Mapping[str, Given]) -> Iterator[Stop]:
    """Stop for a file that fits no source, but looks like one's. `taken` has each known hash's source."""
    fed = {log.sha256: file.source for file, log in zip(feed.files, feed.logs, strict=True) if file.source}
    taken = {**taken, **fed}
    general = _named_headers(settings.log)
    for file, log in zip(feed.files, feed.logs, strict=True):
        if file.source or not log.matches or EXPORT_MARK in log.headers:
            continue
        for source in settings.sources:
            found = [
                indexes_of(log.headers, header) for header in _named_headers(Log().under(source)) - general
            ]
            has_its_headers = all(found) and any(own[0] not in log.layout.indexes for own in found)
            if has_its_headers or taken.get(log.sha256) == source:
                sign = "has the headers" if has_its_headers else "is a copy of a file"
                cause = f"{log.label} {sign} of the source {quoted(source['match'])}, but fits no source."
                answer = "Put the file where that source fits it, or give it a source of its own."
                yield Stop("columns", cause, answer, file.origin and f"{file.origin}\nsource {log.headers}")
                break


def idle_source_stops(
    files: list[LogFile], feed: Feed, settings: Settings, before: Settings, taken: Mapping[str, Given]
) -> Iterator[Stop]:
    """Stop for a source that no log fits: under a mistyped glob, files would lack their time zone or pool."""
    used = [*taken.values(), *(file.source for file in files)]
    parsed = {file.label: log.headers for file, log in zip(feed.files, feed.logs, strict=True)}

    def may_be_of(source: Given, label: str) -> bool:
        if label not in parsed:
            return source not in before.sources
        columns = Log().under(source).columns
        players = (header for name in PLAYERS for header in as_names(columns.get(name, ())) if header)
        return all(indexes_of(parsed[label], header) for header in players)

    for source in (own for own in settings.sources if own not in used):
        labels = (file.label for file in files if not file.source and may_be_of(source, file.label))
        if label := next(labels, None):
            cause = f"No log so far has the source {quoted(source['match'])}, and {label} has no source."
            answer = "Mend the source's glob, unless its files are still to come."
            yield Stop("columns", cause, answer, f"idle source {source['match']}")


def unread_sheet_stops(files: list[LogFile], feed: Feed, how: Log, inputs: Iterable[Input]) -> Iterator[Stop]:
    """Stop for a sheet that had matches and is still there, but is now blank or has no known header."""
    books = {
        origin_path(file.origin): file
        for file in files
        if file.sheet and isinstance(file.content, Path) and not how.under(file.source).sheet
    }
    unread = {copy.origin for copy in inputs if books and copy.rows}
    unread -= {file.origin for file in (*files, *(other.file for other in feed.no_logs))}
    for path in sorted(books.keys() & {origin_path(origin) for origin in unread}):
        with open_workbook(books[path]) as book:
            sheets = book.visible
        for sheet in sheets:
            if (origin := plain_origin(with_part(path, sheet))) in unread:
                cause = (
                    f"{books[path].label}, sheet {quoted(sheet)} had matches, and now lacks a log's headers."
                )
                answer = "Put its headers and its rows back."
                yield Stop("columns", cause, answer, f"{origin} is unread", "it should be passed over")


def shapes_after(shapes: Shapes, feed: Feed) -> dict[str, Shape]:
    """The shapes for the ladder to store: those that it had, with the headers of these logs added."""
    shapes = dict(shapes)
    for _, source, _, log in _logs_with_shapes(feed):
        shapes[source] = _shape_with(shapes.get(source), log)
    return shapes


def check_home_is_named(feed: Feed, how: Log, known: Collection[str], needs_home: np.ndarray) -> None:
    """Refuse a long log that does not say which side has the advantage, if its pool gives one.

    `needs_home` is a mask of player codes. `known` has the hashes of the files taken with an advantage.
    """
    for file, log, codes in zip(feed.files, feed.logs, feed.codes, strict=True):
        if log.layout.kind != "long" or not log.matches or log.sha256 in known or EXPORT_MARK in log.headers:
            continue
        is_named = "home" in how.under(file.source).columns or "has_advantage" in log.layout.columns
        if not is_named and needs_home[codes].any():
            raise no_home(log.label)


def no_home(label: str, is_held: bool = False) -> DataError:
    """The error for a long log that does not say who is at home. `is_held` is for one that is stored."""
    lacks = "was read with no word of" if is_held else "does not say"
    again = ", and give the log again" if is_held else ""
    return DataError(
        f"rating.advantage is set, but {label} has a row for each player, and {lacks} which side has it.\n"
        f"Name the column that is yes on that side's rows{again}: {option('home', 'HEADER')}. If no side has "
        "it, give --set log.columns.home="
    )


def _wanted_headers(log: ParsedLog, how: Log, before: Log) -> Iterator[tuple[list[str], str, bool, bool]]:
    """Each header that the settings name: what for, whether it is newly named, and whether it is lacking."""
    for name, wanted in how.columns.items():
        yield as_names(wanted), name, wanted != before.columns.get(name), name in log.layout.not_found
    for table in (*BY_HEADER, "fill_down"):
        for header in getattr(how, table):
            is_new = header not in getattr(before, table)
            yield [header], f"log.{table}", is_new, not indexes_of(log.headers, header)


def _named_headers(log: Log) -> set[str]:
    columns = (header for headers in log.columns.values() for header in as_names(headers) if header)
    return {*columns, *(header for table in BY_HEADER for header in getattr(log, table))}


def _names_a_pool(how: Log) -> bool:
    return bool(how.pool) or "pool" in how.columns


def _pool_stops(logs: list[ParsedLog], pools: pa.ChunkedArray | None, is_any_given: bool) -> Iterator[Stop]:
    """Stop for a file with no pool column, if the ladder or another file has pools."""
    if pools is not None and pc.any(pc.equal(pools, DEFAULT_POOL)).as_py():
        return
    for log in logs:
        if log.matches and log.layout.misses("pool") and (is_any_given or pools is not None):
            cause = (
                f'{log.label} has no header "pool", so its matches would make a new pool, "{DEFAULT_POOL}".'
            )
            yield Stop("columns", cause, f"{_RENAME} Or set its pool in one of [[sources]].")


@functools.lru_cache(1 << 16)
def _hash(header: str) -> str:
    return checksum(storable(squeezed(header)).encode())[:8]


def _columns_of(log: ParsedLog) -> dict[str, str]:
    """The header of each column that is read. All forms of scores count as one column, and so do leavers."""
    found = {}
    for name, indexes in log.layout.columns.items():
        family = next((own for own in ("disconnected", "score") if own in name), name)
        if indexes and name != "byes":
            found[family] = log.headers[indexes[0]]
    return found


def _logs_with_shapes(feed: Feed) -> Iterator[tuple[int, str, LogFile, ParsedLog]]:
    """The logs that say what their source is like, each with its number and that source's glob."""
    for number, (file, log) in enumerate(zip(feed.files, feed.logs, strict=True)):
        if log.matches and EXPORT_MARK not in log.headers:
            yield number, file.source.get("match", ""), file, log


def _shape_with(shape: Shape | None, log: ParsedLog) -> Shape:
    shape = shape or Shape()
    return Shape(shape.columns | _columns_of(log), tuple(sorted({*shape.headers, *map(_hash, log.headers)})))


def _shape_of_matches(versions: Comparison) -> Shape:
    """The columns that the latest matches show, for a ladder that has no shapes, such as an older one."""
    segments = versions.old.segments
    matches = versions.held.load(segments[-1]) if segments else None
    names = [
        name
        for name in ("match_id", "disconnected", "order", "team")
        if matches and np.any(FILLED[name](matches))
    ]
    # Without the column, all matches would be neutral or none.
    if matches and np.any(FILLED["neutral"](matches)) and np.any(FILLED["has_advantage"](matches)):
        names.append("neutral")
    if versions.old_side.roster.pools.strings.to_pylist()[:1] != [DEFAULT_POOL]:
        names.append("pool")
    return Shape({name: name for name in names})


def _lacking_columns(
    file: LogFile, log: ParsedLog, how: Log, had: Shape, versions: Comparison | None
) -> Iterator[Stop]:
    """Stop if a log lacks a column, and either has a new unread header or would blank stored values."""
    has = _columns_of(log)
    named = (header for table in BY_HEADER for header in getattr(how, table))
    used = {*log.layout.indexes, *(index for header in named for index in indexes_of(log.headers, header))}
    new = [
        header
        for index, header in enumerate(log.headers)
        if header and index not in used and _hash(header) not in had.headers
    ]
    # With no headers noted, those of a file that the ladder knows are not new.
    if not had.headers and file.is_known:
        new = []
    # A column that the settings name has a stop of its own, and so has the pool of a stored ladder.
    excepted = set(how.columns)
    if versions or how.pool:
        excepted.add("pool")
    lacking = {
        name: header
        for name, header in had.columns.items()
        if name not in has and name not in excepted and (log.layout.misses(name) or name == "score")
    }
    if lacking and new:
        name, header = next(iter(lacking.items()))
        yield Stop(
            "columns",
            f"{log.label} lacks {listed(lacking.values())} of earlier logs, and has {listed(new, 5)}, which "
            "would not be read.",
            "If a header was renamed, give it its old name, or name the new one, as in "
            + option(meaning_of(header) or name, new[0] if len(new) == len(lacking) == 1 else "HEADER"),
            accept_if=_HAS_NO_SUCH_COLUMN,
        )
        return
    for name, header in lacking.items():
        if versions and (count := _count_blanked(versions, log, name)):
            cause = (
                f"{log.label} lacks {quoted(header)} of earlier logs, so {count:,} of the ladder's matches "
                "would lose what they have under that header."
            )
            yield Stop("columns", cause, "Put that column back.", accept_if=_HAS_NO_SUCH_COLUMN)


def _count_blanked(versions: Comparison, log: ParsedLog, name: str) -> int:
    """How many matches of this log's span would lose their value in this column."""
    if name in FILLED:
        rows = versions.difference.blanked
        rows = rows[rows["filled"] & bit_of(name) > 0]
    elif name == "void" and versions.old.voids:
        rows = versions.difference.come
        rows = rows[is_struck_out(rows, versions.held)]
    else:
        return 0
    first, last = min(e.first_time for e, _ in log.batches), max(e.last_time for e, _ in log.batches)
    return int(((rows["time"] >= first) & (rows["time"] <= last)).sum())


def _new_pools(log: ParsedLog, how: Log, had: Shape, pools: list[str]) -> Iterator[Stop]:
    """Stop if a pool column appears, and none of its pools is the one that the earlier matches are in."""
    so_far = clean_name(how.pool) or DEFAULT_POOL
    is_new = "pool" in log.layout.columns and "pool" not in had.columns and "pool" not in how.columns
    if is_new and so_far not in pools:
        yield Stop(
            "columns",
            f"{log.label} has a pool column, which earlier logs lack. Their matches are in "
            f"{quoted(so_far)}, so everyone would start afresh in {listed(pools, 5)}.",
            "To keep one pool, give --set log.columns.pool= or else, if the earlier matches are of one of "
            "these pools, rebuild with laddermill run and --set log.pool=NAME",
            accept_if="these are new pools",
        )


def _is_like_a_log(other: NoLog, shapes: Iterable[Shape]) -> bool:
    """Whether an unread file has over half of a log's headers, or over half of those that are read."""
    own = set(map(_hash, filter(None, other.headers)))
    wholes = (whole for each in shapes for whole in (each.headers, set(map(_hash, each.columns.values()))))
    return any(2 * len(own.intersection(whole)) > len(whole) for whole in wholes)
