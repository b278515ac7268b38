"""Stops of the kind `columns`: a file that does not fit the settings, or the shape that its source had."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import is_in, one_array, to_numpy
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
from laddermill.stops.loss import Comparison
from laddermill.store.blobs import checksum
from laddermill.store.catalog import Input, Shape

_RENAME = "Give the file that header, or name the header that it has in the settings."


def header_stops(
    feed: Feed,
    how: Log,
    before: Settings,
    known: Collection[str] = (),
    pools: pa.ChunkedArray | None = None,
) -> list[Stop]:
    """`known` has the hashes of the files that the ladder has taken, and `pools` its pools."""
    stops = []
    own = [
        (file, log)
        for file, log in zip(feed.files, feed.logs, strict=True)
        if EXPORT_MARK not in log.headers and log.layout.kind not in ("voids", "empty")
    ]
    # Each header that is asked for, with the logs that it is asked of.
    asked = defaultdict(list)
    for file, log in own:
        earlier = before.log.under(
            with_source(replace(file, source={}), before).source if before.sources else {}
        )
        for headers, use, is_new, lacks in _wanted(log, how.under(file.source), earlier):
            asked[tuple(headers), use].append((log, is_new and lacks))
            counts = use.startswith("log.") or log.layout.misses(use)
            if lacks and counts and log.matches and log.sha256 not in known:
                cause = f"{log.label} has no header {listed(headers)}, so it would be read with no {use}."
                stops.append(
                    Stop("columns", cause, _RENAME, file.origin and f"{file.origin}\n{use} {log.headers}")
                )
    for (names, use), logs in asked.items():
        if all(is_amiss for _, is_amiss in logs):
            log = logs[0][0]
            raise DataError(
                f"{log.label} has no header {listed(names)}, which was asked for as {use}.\n"
                f"Its headers: {listed(log.headers)}."
            )
    hows = (how.under(file.source) for file, _ in own)
    said = [bool(each.pool) or "pool" in each.columns for each in hows]
    unsaid = [log for (_, log), is_said in zip(own, said, strict=True) if not is_said]
    return [*stops, *_pool_stops(unsaid, pools, any(file.source.get("pool") for file, _ in own))]


def source_stops(feed: Feed, settings: Settings, taken: Mapping[str, Given]) -> Iterator[Stop]:
    """Files that fit no source, but look like one's. `taken` has the source of each hash in the ladder."""
    taken = {
        **taken,
        **{log.sha256: f.source for f, log in zip(feed.files, feed.logs, strict=True) if f.source},
    }
    general = _named(settings.log)
    for file, log in zip(feed.files, feed.logs, strict=True):
        if file.source or not log.matches or EXPORT_MARK in log.headers:
            continue
        for source in settings.sources:
            found = [indexes_of(log.headers, header) for header in _named(Log().under(source)) - general]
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
    """Under a mistyped glob, files would be read without their time zone or pool."""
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
    """Sheets that were logs and are still there, but are now blank, or have no header that is known."""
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


def _named(log: Log) -> set[str]:
    columns = (header for headers in log.columns.values() for header in as_names(headers) if header)
    return {*columns, *(header for table in BY_HEADER for header in getattr(log, table))}


def check_home_is_named(feed: Feed, how: Log, known: Collection[str], needs_home: np.ndarray) -> None:
    """`needs_home` says whose pool has an advantage. `known` has the hashes of the files taken with one."""
    for file, log, codes in zip(feed.files, feed.logs, feed.codes, strict=True):
        is_said = (
            "home" in how.under(file.source).columns
            or "has_advantage" in log.layout.columns
            or EXPORT_MARK in log.headers
        )
        if (
            log.layout.kind == "long"
            and log.matches
            and not is_said
            and log.sha256 not in known
            and needs_home[codes].any()
        ):
            raise no_home(log.label)


def no_home(label: str, is_held: bool = False) -> DataError:
    return DataError(
        f"rating.advantage is set, but {label} has a row for each player, and "
        f"{'was read with no word of' if is_held else 'does not say'} which side has it.\n"
        f"Name the column that is yes on that side's rows{', and feed the log again' * is_held}: "
        f"{option('home', 'HEADER')}. If no side has it, give --set log.columns.home="
    )


def _pool_stops(logs: list[ParsedLog], pools: pa.ChunkedArray | None, is_any_given: bool) -> Iterator[Stop]:
    """A file without pools, for a ladder that has them."""
    if pools is not None and pc.any(pc.equal(pools, DEFAULT_POOL)).as_py():
        return
    for log in logs:
        if log.matches and log.layout.misses("pool") and (is_any_given or pools is not None):
            cause = (
                f'{log.label} has no header "pool", so its matches would make a new pool, "{DEFAULT_POOL}".'
            )
            yield Stop("columns", cause, f"{_RENAME} Or name its pool in one of [[sources]].")


def _wanted(log: ParsedLog, how: Log, before: Log) -> Iterator[tuple[list[str], str, bool, bool]]:
    """Each header that the settings name: what for, whether it is newly named, and whether it is lacking."""
    for name, wanted in how.columns.items():
        yield as_names(wanted), name, wanted != before.columns.get(name), name in log.layout.not_found
    for table in (*BY_HEADER, "fill_down"):
        for header in getattr(how, table):
            yield (
                [header],
                f"log.{table}",
                header not in getattr(before, table),
                not indexes_of(log.headers, header),
            )


Shapes = Mapping[str, Shape]
_NO_LONGER = "this log has no such column"


@functools.lru_cache(1 << 16)
def _hash(header: str) -> str:
    return checksum(storable(squeezed(header)).encode())[:8]


def _columns_of(log: ParsedLog) -> dict[str, str]:
    """With one name for the forms that scores and leavers can take."""
    found = {}
    for name, indexes in log.layout.columns.items():
        family = next((own for own in ("disconnected", "score") if own in name), name)
        if indexes and name != "byes":
            found[family] = log.headers[indexes[0]]
    return found


def _with_shape(feed: Feed) -> Iterator[tuple[int, str, LogFile, ParsedLog]]:
    """The logs that say what their source is like, each with its number and that source's glob."""
    for number, (file, log) in enumerate(zip(feed.files, feed.logs, strict=True)):
        if log.matches and EXPORT_MARK not in log.headers:
            yield number, file.source.get("match", ""), file, log


def _adding(shape: Shape | None, log: ParsedLog) -> Shape:
    shape = shape or Shape()
    return Shape(shape.columns | _columns_of(log), tuple(sorted({*shape.headers, *map(_hash, log.headers)})))


def shapes_after(shapes: Shapes, feed: Feed) -> dict[str, Shape]:
    shapes = dict(shapes)
    for _, source, _, log in _with_shape(feed):
        shapes[source] = _adding(shapes.get(source), log)
    return shapes


def shape_stops(
    feed: Feed, how: Log, roster: Roster, both: Comparison | None, known: Collection[str]
) -> Iterator[Stop]:
    """`known` has the hashes of the files that the ladder has taken."""
    shapes = dict(both.old.shapes) if both else {}
    if both and not shapes and feed.logs:
        shapes[""] = _shape_of_matches(both)
    for number, source, file, log in _with_shape(feed):
        had, own = shapes.get(source), how.under(file.source)
        if had and log.sha256 not in known:
            yield from _lacking_columns(file, log, own, had, both)
            pools = roster.pools.strings.take(np.unique(roster.names.tags[feed.codes[number][log.plays]]))
            yield from _new_pools(log, own, had, pools.to_pylist())
        shapes[source] = _adding(had, log)
    usual = [*shapes.values(), *(_adding(None, log) for log in feed.logs)]
    for other in feed.no_logs:
        if (other.file.holds_data or _is_like_a_log(other, usual)) and not is_own_table(other.headers):
            answer = "If it has matches, mend it so that it can be read. Else move it out of the way."
            subject = f"{other.file.origin} {other.headers}"
            yield Stop(
                "columns",
                other.cause.partition("\n")[0],
                answer,
                subject,
                "it has no matches, and should be passed over",
            )


def _shape_of_matches(both: Comparison) -> Shape:
    """For a ladder that has noted no shapes, as much as its latest matches show."""
    segments = both.old.segments
    matches = both.held.load(segments[-1]) if segments else None
    names = [
        name
        for name in ("match_id", "disconnected", "order", "team")
        if matches and np.any(FILLED[name](matches))
    ]
    # Without the column, all matches would be neutral or none.
    if matches and np.any(FILLED["neutral"](matches)) and np.any(FILLED["has_advantage"](matches)):
        names.append("neutral")
    if both.old_side.roster.pools.strings.to_pylist()[:1] != [DEFAULT_POOL]:
        names.append("pool")
    return Shape({name: name for name in names})


def _lacking_columns(
    file: LogFile, log: ParsedLog, how: Log, had: Shape, both: Comparison | None
) -> Iterator[Stop]:
    has = _columns_of(log)
    used = {
        index
        for table in BY_HEADER
        for header in getattr(how, table)
        for index in indexes_of(log.headers, header)
    }
    new = [
        header
        for index, header in enumerate(log.headers)
        if header and index not in {*log.layout.indexes, *used} and _hash(header) not in had.headers
    ]
    # With no headers noted, those of a file that the ladder knows are not new.
    if not had.headers and file.is_known:
        new = []
    # A column that the settings name has a stop of its own, and so has the pool of a stored ladder.
    said = {*how.columns, *(["pool"] if both or how.pool else [])}
    lacking = {
        name: header
        for name, header in had.columns.items()
        if name not in has and name not in said and (log.layout.misses(name) or name == "score")
    }
    if lacking and new:
        name, header = next(iter(lacking.items()))
        yield Stop(
            "columns",
            f"{log.label} lacks {listed(lacking.values())} of earlier logs, and has {listed(new, 5)}, which "
            "would not be read.",
            "If a header was renamed, give it its old name, or name the new one, as in "
            + option(meaning_of(header) or name, new[0] if len(new) == len(lacking) == 1 else "HEADER"),
            accept_if=_NO_LONGER,
        )
        return
    for name, header in lacking.items():
        if both and (count := _count_blanked(both, log, name)):
            cause = (
                f"{log.label} lacks {quoted(header)} of earlier logs, so {count:,} of the ladder's matches "
                "would lose what they have under that header."
            )
            yield Stop("columns", cause, "Put that column back.", accept_if=_NO_LONGER)


def _count_blanked(both: Comparison, log: ParsedLog, name: str) -> int:
    """How many matches of this log's span would lose their value in this column."""
    if name in FILLED:
        rows = both.difference.blanked
        rows = rows[rows["filled"] & bit_of(name) > 0]
    elif name == "void" and (voids := both.held.table(both.old.voids)):
        rows = both.difference.come
        rows = rows[is_in(rows["key"], to_numpy(one_array(voids["key"])))]
    else:
        return 0
    first, last = min(e.first_time for e, _ in log.batches), max(e.last_time for e, _ in log.batches)
    return int(((rows["time"] >= first) & (rows["time"] <= last)).sum())


def _new_pools(log: ParsedLog, how: Log, had: Shape, pools: list[str]) -> Iterator[Stop]:
    so_far = clean_name(how.pool) or DEFAULT_POOL
    if "pool" in log.layout.columns and not {"pool"} & {*had.columns, *how.columns} and so_far not in pools:
        yield Stop(
            "columns",
            f"{log.label} has a pool column, which earlier logs lack. Their matches are in "
            f"{quoted(so_far)}, so everyone would start afresh in {listed(pools, 5)}.",
            "To keep one pool, give --set log.columns.pool= or else, if the earlier matches are of one of "
            "these pools, rebuild with laddermill run and --set log.pool=NAME",
            accept_if="these are new pools",
        )


def _is_like_a_log(other: NoLog, shapes: Iterable[Shape]) -> bool:
    """Whether it has over half of the headers of a log, or of those that are read."""
    own = set(map(_hash, filter(None, other.headers)))
    wholes = (whole for each in shapes for whole in (each.headers, set(map(_hash, each.columns.values()))))
    return any(2 * len(own.intersection(whole)) > len(whole) for whole in wholes)
