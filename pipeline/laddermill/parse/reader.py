"""One log, from its first byte to batches of matches in the spool."""

import contextlib
import functools
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.limits import Sizes
from laddermill.base.packing import packed
from laddermill.base.spool import Spool, Spooled
from laddermill.base.workers import Advance, ignore, read_ahead
from laddermill.io.formats import open_source
from laddermill.io.listing import LogFile
from laddermill.io.pgn import PLAYED_AT
from laddermill.io.source import Chunk, Source
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.forgotten import Forgotten
from laddermill.model.matches import NAMED_NUMBERS, UNPLAYED, Extent, Matches
from laddermill.model.settings import Log
from laddermill.parse import parts
from laddermill.parse.columns import (
    EXPORT_MARK,
    Layout,
    count_known,
    find_layout,
    indexes_of,
    indexes_of_all,
    is_pgn,
)
from laddermill.parse.faults import NO_COLUMN, NOT_YET
from laddermill.parse.long import check_scores, group, read_seats
from laddermill.parse.names import NameReader, TrueNames
from laddermill.parse.parts import Grouped, Scattered, by_id, in_runs
from laddermill.parse.rows import Rows
from laddermill.parse.selection import FilledDown, Selection, WithoutFooter
from laddermill.parse.state import LowPlaces, ParseState
from laddermill.parse.stats import STATS
from laddermill.parse.times import DateEvidence, TimeReader
from laddermill.parse.values import as_text, cleaned
from laddermill.parse.wide import read_wide
from laddermill.parse.words import Vocabulary

SHOWN_BAD_ROWS = 10
# The `log.results` under which a score of -1 is a number, and not a disqualification.
_AS_A_SCORE = {"-1": -1.0}


@dataclass(frozen=True)
class ReadOptions:
    log: Log
    timezone: str
    sizes: Sizes
    spool: Spool
    assume_day_first: bool = True
    all_bad_rows: bool = False
    are_fixtures: bool = False
    forgotten: Forgotten = field(default_factory=Forgotten)
    # Finished matches after this time are bad rows, where those are skipped.
    latest: int = FOREVER
    advance: Advance = ignore
    # Applies aliases, to find a winner or a leaver who is not spelled like any of the row's players.
    true_names: TrueNames | None = None
    # The pools that include others. No row may be in one.
    including: tuple[str, ...] = ()
    # For matches that are split across files (see parts.py): whether there are other files, the ids that
    # they share with this one, and all the rows of the matches that this one has pieces of.
    has_others: bool = False
    shared: np.ndarray | None = None
    whole: pa.Table | None = None


@dataclass(frozen=True)
class NoLog:
    file: LogFile
    cause: str
    headers: list[str]


@dataclass(frozen=True)
class ParsedLog:
    """One log as it was read. Its matches use the codes of its own roster, and their lines as `arrival`."""

    label: str
    unit: str
    sha256: str
    headers: list[str]
    layout: Layout
    dates: DateEvidence
    low_places: LowPlaces
    roster: pa.Table
    # For each name of the roster, whether it is in a match.
    plays: np.ndarray
    batches: list[tuple[Extent, Spooled]]
    strikes: pa.Table
    # Records of UNPLAYED_ID.
    unplayed_ids: np.ndarray
    last_line: int
    tail: str
    unplayed: int
    duplicates: int
    rejected: int
    skipped: int
    bad_row_count: int
    bad_rows: pa.Table
    # Most rows fail in one outcome column that another one reads.
    wrong_column: bool
    # The earliest time that was rejected as being in the future.
    waits_until: int
    # Whether it has a piece of a match whose other rows are in another file.
    has_pieces: bool
    # Of a long log: the first and last time of any row, even one that gave no match.
    span_of_rows: tuple[int, int] | None
    # Only `read_feed` sees this.
    part: parts.Part | None = None

    @property
    def matches(self) -> int:
        return sum(extent.count for extent, _ in self.batches)


def read_log(how: ReadOptions, file: LogFile) -> ParsedLog | NoLog:
    """Read one file, or say why it is no log. A cluster's workers run this as a task."""
    if file.not_read:
        if file.is_unreadable_data:
            return NoLog(file, f"{file.label} {file.not_read}.", [])
        source, _ = open_log(file, how.log, how.sizes, how.spool)
        return NoLog(file, f"{source.label} {file.not_read}.", source.headers)
    with ThreadPoolExecutor(1) as thread, damage_reported(file.label):
        written, sha256 = _written_at(file), thread.submit(file.sha256)
        headers = []
        try:
            source, log = open_log(file, how.log, how.sizes, how.spool)
            headers = source.headers
            layout = find_layout(source, log, has_outcomes=not how.are_fixtures)
        except DataError as error:
            if file.named_singly or file.is_known:
                raise
            return NoLog(file, str(error), headers)
        if file.first_row is not None and layout.kind in ("many", "places"):
            raise DataError(
                f"{file.label} has many players on a row, so a row has no one prediction. "
                "laddermill export writes a ladder's matches with a row for each player, which does."
            )
        by_side = [header for header in log.leavers if indexes_of(source.headers, header)]
        if by_side and layout.kind in ("long", "many", "places"):
            raise DataError(
                f"{file.label} has no sides A and B, which log.leavers.{by_side[0]} needs. Name its leavers "
                "in the column disconnected. If other logs need the table, give this one a source with "
                "leavers = {}."
            )
        if not how.are_fixtures:
            source = WithoutFooter(source, layout, log.fill_down)
        if log.fill_down:
            source = FilledDown(source, log.fill_down)
        parsed = _read(source, layout, log, how, file.first_row)
        dates = parsed.dates
        if dates.either and dates.day_first not in (None, dates.assumed_day_first):
            # The date that settles the order came after some had been read the other way.
            log = log._replace(day_first=dates.day_first)
            parsed = replace(_read(source, layout, log, how, file.first_row), dates=dates)
    # The hash is stored with these matches, so it must be of the bytes that they were read from.
    if _written_at(file) != written and file.sha256() != sha256.result():
        raise rewritten_error(file)
    return replace(parsed, sha256=sha256.result())


def rewritten_error(file: LogFile) -> DataError:
    return DataError(f"{file.label} was rewritten while it was read. Nothing was changed: try again.")


def _written_at(file: LogFile) -> int:
    return file.content.lstat().st_mtime_ns if isinstance(file.content, Path) else 0


@contextlib.contextmanager
def damage_reported(label: str) -> Iterator[None]:
    """Turn Arrow's errors into a DataError. Damage to a Parquet file may only show when a value is used."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowIndexError, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise DataError(f"{label} is damaged, or has a column that cannot be read: {error}") from None


def open_log(file: LogFile, log: Log, sizes: Sizes, spool: Spool) -> tuple[Source, Log]:
    """The file's source, and the settings to read it with."""
    log = log.under(file.source)
    source = open_source(file, log, sizes, spool, functools.partial(count_known, log.columns))
    if is_pgn(source):
        # 0-0 is a game that both players lost by default.
        results: dict[str, Any] = {"0-0": "unplayed", **log.results}
        log = log._replace(columns={"played_at": PLAYED_AT, **log.columns}, results=results)
    as_written = Log(
        on_bad_rows=log.on_bad_rows,
        decimal=".",
        columns={name: name for name in (*NAMED_NUMBERS, *STATS)},
        results=_AS_A_SCORE,
    )
    if EXPORT_MARK in source.headers and log != as_written:
        return open_log(replace(file, source={}), as_written, sizes, spool)
    return source, log


def _read(source: Source, layout: Layout, log: Log, how: ReadOptions, first_row: int | None) -> ParsedLog:
    try:
        return _read_once(source, layout, log, how, first_row, in_runs)
    except Scattered:
        return _read_once(source, layout, log, how, first_row, by_id)


def _read_once(
    source: Source,
    layout: Layout,
    log: Log,
    how: ReadOptions,
    first_row: int | None,
    regroup: Callable[..., Iterator[Grouped]],
) -> ParsedLog:
    times = TimeReader(log, ZoneInfo(log.timezone or how.timezone), how.assume_day_first)
    words = Vocabulary(log, how.forgotten)
    names = NameReader(bool(log.ignore_case), how.true_names, how.including)
    state = ParseState(names, times, words, first_row, how.are_fixtures)

    def note_skipped(chunk: Chunk) -> None:
        # Nothing in a skipped row is an error, not even an id that cannot be read.
        with contextlib.suppress(DataError):
            ids = Rows(source, chunk, layout.columns, log, state.faults).ids()
            state.add_unplayed(ids, chunk.lines, is_skipped=True)

    selection = Selection(source, layout, log, how.forgotten, note_skipped)
    may_be_cut = how.has_others and layout.kind == "long" and EXPORT_MARK not in source.headers
    part = parts.Part() if may_be_cut else None
    by_value = indexes_of_all(source.headers, [*log.weights, *log.leavers])
    indexes = list(dict.fromkeys([*layout.indexes, *selection.indexes, *by_value]))
    # A flawed cell rejects its row, except in the column that is only searched for byes.
    needed = [
        *(index for name, some in layout.columns.items() if name != "byes" for index in some),
        *selection.indexes,
        *by_value,
    ]
    last_line, row_count, tail = 0, 0, ""
    ends: list[int] = []

    def chunks() -> Iterator[tuple[Rows, np.ndarray]]:
        nonlocal last_line, row_count, tail
        if not source.headers:
            return
        for chunk in read_ahead(source.chunks(indexes)):
            how.advance(chunk.bytes_read)
            if len(chunk.lines):
                last_line, row_count = int(chunk.lines[-1]), row_count + len(chunk.lines)
                tail = chunk.tail
                chunk, left_out = selection.apply(chunk)
                if len(chunk.lines):
                    rows = Rows(source, chunk, layout.columns, log, state.faults, how.forgotten)
                    rows.set_aside(left_out)
                    rows.reject_flawed(needed)
                    yield rows, left_out

    def note_times(table: pa.Table) -> None:
        time = to_numpy(one_array(table["time"]))
        ends.extend([int(time.min(initial=FOREVER, where=time != NEVER)), int(time.max())])

    def grouped() -> Iterator[Matches]:
        seats: Iterator[pa.Table] = read_ahead(read_seats(*each, layout, state) for each in chunks())
        if part and how.shared is not None:
            part.pieces = parts.pieces_of(seats, how.shared, state.names.roster)
            return
        if how.whole:
            seats = parts.without_pieces(seats, how.whole)
        tables = regroup(seats, how.spool, how.sizes.working_rows)
        for table, bounds in tables:
            how.advance(0)
            note_times(table)
            if part:
                part.note(table, bounds, how.spool)
            try:
                yield group(table, bounds, source, layout, log, state)
            except DataError as error:
                if not part:
                    # The match may have more rows further down. Reading on raises `Scattered` if so.
                    if regroup is in_runs:
                        deque(tables, maxlen=0)
                    raise
                part.refusal = part.refusal or error
        if part:
            part.finish(state.names.roster)
        if how.whole:
            note_times(how.whole)
            yield group(*parts.in_own_codes(how.whole, state.names), source, layout, log, state)

    batches = []
    for matches in (
        grouped() if layout.kind == "long" else (read_wide(rows, layout, state) for rows, _ in chunks())
    ):
        if matches and how.latest != FOREVER and log.on_bad_rows == "skip":
            matches = _without_future(matches, how.latest, layout, state)
        if matches:
            batches.append((matches.extent(), how.spool.put(packed(matches.to_arrow()))))
    if words.mistook_minus_one:
        log = log._replace(results={**log.results, **_AS_A_SCORE})
        return _read_once(source, layout, log, how, first_row, regroup)
    check_scores(state)
    if state.excused:
        state.faults.withdraw(np.concatenate(state.excused))
    rejected = state.rejected + state.rows_without_id + state.postponed
    skipped = state.skipped + state.skipped_without_id
    # A name that is only in rows that gave no match, such as TBD in a fixture, is not yet a player.
    plays = np.full(
        len(state.names.roster), not (rejected or state.unplayed or skipped or len(state.strikes) > 1)
    )
    if not plays.all():
        for _, spooled in batches:
            plays[Matches.from_arrow(spooled.glance()).player] = True
    state.words.check_code(source.label)

    faults, skipping = state.faults, log.on_bad_rows == "skip"
    return ParsedLog(
        label=source.label,
        unit=source.unit,
        sha256="",  # Another thread is still working it out.
        headers=source.headers,
        layout=layout,
        dates=times.evidence,
        low_places=state.low_places,
        roster=how.forgotten.in_table(state.names.roster.to_arrow()),
        plays=plays,
        batches=batches,
        strikes=pa.concat_tables(state.strikes),
        unplayed_ids=np.concatenate(state.unplayed_ids),
        last_line=last_line,
        tail=tail,
        unplayed=state.unplayed,
        duplicates=state.duplicates,
        rejected=rejected,
        skipped=selection.skipped + skipped,
        bad_row_count=faults.count(),
        bad_rows=faults.table(
            source, indexes, skipping, None if skipping or how.all_bad_rows else SHOWN_BAD_ROWS
        ),
        wrong_column=2 * faults.count(doubting_only=True) > row_count,
        waits_until=state.waits_until,
        has_pieces=bool(how.whole),
        span_of_rows=(min(ends[::2]), max(ends[1::2])) if ends else None,
        part=part,
    )


def _without_future(matches: Matches, latest: int, layout: Layout, state: ParseState) -> Matches:
    """Reject the finished matches that are dated later."""
    is_future = (matches.time > latest) & (matches.flags & UNPLAYED == 0)
    if is_future.any():
        state.faults.add(matches.arrival[is_future], layout.columns.get("played_at", [NO_COLUMN])[0], NOT_YET)
        state.waits_until = int(matches.time[is_future].min(initial=state.waits_until))
        state.postponed += int(is_future.sum())
    return matches.filter(~is_future)


def line_of_player(source: Source, column: int, name: str, match_line: int) -> int:
    """The first line, from `match_line` on, that has this name. Failing that, `match_line`."""
    for chunk in source.chunks([column]):
        has_name = pc.equal(cleaned(as_text(chunk.cells[column])), name).fill_null(False)
        lines = chunk.lines[to_numpy(has_name) & (chunk.lines >= match_line)]
        if len(lines):
            return int(lines[0])
    return match_line
