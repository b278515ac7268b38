"""One log, from its first byte to batches of matches in the spool."""

import contextlib
import functools
import hashlib
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from laddermill.errors import DataError
from laddermill.ingest.arrow_source import FrameSource
from laddermill.ingest.columns import EXPORT_MARK, Layout, count_known, find_layout
from laddermill.ingest.files import open_file
from laddermill.ingest.gathering import Scattered, by_id, in_runs
from laddermill.ingest.grouping import group
from laddermill.ingest.long import read_seats
from laddermill.ingest.names import NameReader
from laddermill.ingest.reading import Reading
from laddermill.ingest.rows import Rows
from laddermill.ingest.source import Source
from laddermill.ingest.times import DateEvidence, TimeReader
from laddermill.ingest.wide import read_wide
from laddermill.ingest.words import Vocabulary
from laddermill.limits import Sizes
from laddermill.matches import Extent, Matches
from laddermill.periods import DAY
from laddermill.settings import Log
from laddermill.spool import Parked, Spool
from laddermill.workshop import Advance, ignore, read_ahead

SHOWN_BAD_ROWS = 10
CENSUS_STEP = 32 * DAY


@dataclass(frozen=True)
class Instructions:
    log: Log
    timezone: str
    sizes: Sizes
    spool: Spool
    assume_day_first: bool = True
    all_bad_rows: bool = False
    advance: Advance = ignore


@dataclass(frozen=True)
class ReadLog:
    """Its matches have the codes of its own roster, and their lines as `arrival`."""

    label: str
    unit: str
    sha256: str
    headers: list[str]
    layout: Layout
    dates: DateEvidence
    roster: pa.Table
    batches: list[tuple[Extent, Parked]]
    voids: pa.Table
    last_line: int
    unplayed: int
    duplicates: int
    rejected: int
    bad_row_count: int
    bad_rows: pa.Table
    # Most rows fail in one outcome column that another one reads.
    wrong_column: bool
    # For each span of CENSUS_STEP, the number of matches and the line of one.
    census: dict[int, tuple[int, int]]

    @property
    def matches(self) -> int:
        return sum(extent.count for extent, _ in self.batches)


def read_log(how: Instructions, item: Any) -> ReadLog:
    """Read a path or a table in memory. This is the task that a cluster's workers run."""
    source, log = _open(item, how.log, how.sizes)
    layout = find_layout(source, log.columns)
    with ThreadPoolExecutor(1) as thread, damage_reported(source.label):
        sha256 = thread.submit(_sha256, item)
        read = _read(source, layout, log, how)
        dates = read["dates"]
        if dates.either and dates.day_first not in (None, dates.assumed_day_first):
            # The date that settles the order came after some had been read the other way.
            read = _read(source, layout, log._replace(day_first=dates.day_first), how) | {"dates": dates}
        return ReadLog(source.label, source.unit, sha256.result(), source.headers, layout, **read)


@contextlib.contextmanager
def damage_reported(label: str) -> Iterator[None]:
    """Parquet does not check its text or its values, so damage may only show when they are used."""
    try:
        yield
    except (pa.ArrowInvalid, pa.ArrowIndexError, pa.ArrowNotImplementedError, UnicodeError) as error:
        raise DataError(f"{label} is damaged, or has a column that cannot be read: {error}") from None


def _sha256(item: Any) -> str:
    if not isinstance(item, Path):
        return ""
    digest = hashlib.sha256()
    with item.open("rb") as file:
        # Large reads, since each one has to win back the interpreter from the threads that parse.
        while block := file.read(1 << 22):
            digest.update(block)
    return digest.hexdigest()


def _open(item: Any, log: Log, sizes: Sizes) -> tuple[Source, Log]:
    source: Source
    if isinstance(item, Path):
        source = open_file(item, log.encoding, sizes, functools.partial(count_known, log.columns))
    else:
        source = FrameSource(item, sizes.batch_rows)
    as_written = Log(on_bad_rows=log.on_bad_rows, decimal=".")
    if EXPORT_MARK in source.headers and log != as_written:
        return _open(item, as_written, sizes)
    return source, log


def _read(source: Source, layout: Layout, log: Log, how: Instructions) -> dict[str, Any]:
    try:
        return _read_once(source, layout, log, how, in_runs)
    except Scattered:
        return _read_once(source, layout, log, how, by_id)


def _read_once(
    source: Source, layout: Layout, log: Log, how: Instructions, gather: Callable[..., Iterator[pa.Table]]
) -> dict[str, Any]:
    times = TimeReader(log, ZoneInfo(how.timezone), how.assume_day_first)
    reading = Reading(NameReader(log.ignore_case), times, Vocabulary(log))
    last_line = row_count = 0

    def chunks() -> Iterator[Rows]:
        nonlocal last_line, row_count
        for chunk in read_ahead(source.chunks(layout.indexes)):
            how.advance(chunk.bytes_read)
            if len(chunk.lines):
                last_line, row_count = int(chunk.lines[-1]), row_count + len(chunk.lines)
                yield Rows(source, chunk, layout.columns, log, reading.faults)

    def grouped() -> Iterator[Matches]:
        seats = read_ahead(read_seats(rows, layout, reading) for rows in chunks())
        tables = gather(seats, how.spool, how.sizes.working_rows)
        try:
            for table in tables:
                how.advance(0)
                yield group(table, source, layout, reading)
        except DataError:
            # The match may only look wrong for lack of rows further down.
            deque(tables if gather is in_runs else (), maxlen=0)
            raise

    batches = []
    counts: Counter[int] = Counter()
    examples: dict[int, int] = {}
    for matches in (
        grouped() if layout.kind == "long" else (read_wide(rows, layout, reading) for rows in chunks())
    ):
        if matches:
            batches.append((matches.extent(), how.spool.park(matches.to_arrow())))
            _count_by_month(matches, counts, examples)
    reading.words.check_code(source.label)

    faults, skipping = reading.faults, log.on_bad_rows == "skip"
    return {
        "dates": times.evidence,
        "roster": reading.names.roster.to_arrow(),
        "batches": batches,
        "voids": pa.concat_tables(reading.voids),
        "last_line": last_line,
        "unplayed": reading.unplayed,
        "duplicates": reading.duplicates,
        "rejected": reading.rejected + reading.rows_without_id,
        "bad_row_count": faults.count(),
        "bad_rows": faults.table(source, skipping, None if skipping or how.all_bad_rows else SHOWN_BAD_ROWS),
        "wrong_column": 2 * faults.count(doubting_only=True) > row_count,
        "census": {step: (count, examples[step]) for step, count in counts.items()},
    }


def _count_by_month(matches: Matches, counts: Counter[int], examples: dict[int, int]) -> None:
    steps = matches.time // CENSUS_STEP
    first = int(steps.min())
    steps -= first
    totals = np.bincount(steps)
    lines = np.zeros(len(totals), np.int64)
    lines[steps] = matches.arrival
    for step in np.flatnonzero(totals).tolist():
        counts[first + step] += int(totals[step])
        examples[first + step] = int(lines[step])
