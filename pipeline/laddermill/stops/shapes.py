"""Stops of the kind `columns` that compare a file with what its source has had: its shape."""

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping

import numpy as np

from laddermill.base.arrays import is_in, one_array, to_numpy
from laddermill.base.text import clean_name, listed, quoted, storable
from laddermill.io.listing import LogFile
from laddermill.ledger.diff import FILLED, bit_of
from laddermill.model.roster import DEFAULT_POOL, Roster
from laddermill.model.settings import BY_HEADER, Log
from laddermill.parse.columns import EXPORT_MARK, indexes_of, is_own_table, meaning_of, option, squeezed
from laddermill.parse.feed import Feed
from laddermill.parse.reader import NoLog, ParsedLog
from laddermill.stops.comparison import Comparison
from laddermill.stops.gate import Stop
from laddermill.store.blobs import checksum
from laddermill.store.catalog import Shape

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
            subject = f"{other.file.place} {other.headers}"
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
