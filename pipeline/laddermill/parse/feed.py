"""All the logs of one command, with one for each sheet: read side by side, then checked in order."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.errors import DataError, DateOrderError, LaddermillError, UsageError, warn
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import counted, quoted
from laddermill.base.workers import Runtime, Workers
from laddermill.io.databases import fetch
from laddermill.io.filters import (
    JSON_ENDINGS,
    PARQUET_ENDINGS,
    PARQUET_MARK,
    WORKBOOK_ENDINGS,
    WORKBOOK_MARK,
    source_of,
)
from laddermill.io.formats import open_source, open_workbook
from laddermill.io.listing import LogFile, fetched, find_files, standard_input
from laddermill.io.locations import Location, database_url, origin_path, with_part
from laddermill.io.parquet import FrameSource, as_frame
from laddermill.io.source import first_bytes
from laddermill.model.roster import Roster
from laddermill.model.settings import Log, Settings
from laddermill.parse import parts
from laddermill.parse.columns import check_chosen, count_known, find_layout
from laddermill.parse.faults import SAME_MATCH, explain_bad_rows
from laddermill.parse.reader import (
    SHOWN_BAD_ROWS,
    NoLog,
    ParsedLog,
    ReadOptions,
    open_log,
    read_log,
    rewritten_error,
)

if TYPE_CHECKING:
    import pandas as pd

# This keeps a message within its limit of lines, with the rows, their total and what `init` adds.
_SHOWN_REMEDIES = limits.MESSAGE_LINES - SHOWN_BAD_ROWS - 4
_NEVER_PGN = (".csv", ".tsv", *JSON_ENDINGS, *PARQUET_ENDINGS)


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


OneLog: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | ArrowStream"
Logs: TypeAlias = "OneLog | Iterable[OneLog | LogFile]"


@dataclass(frozen=True)
class Feed:
    files: list[LogFile]
    logs: list[ParsedLog]
    # Files of a folder or a glob that turned out to be something else.
    no_logs: list[NoLog]
    # For each log, the ladder's code for each of its own.
    codes: list[np.ndarray]
    # The orders of day and month that logs have settled so far: none, one or both.
    day_first: frozenset[bool]


def find_logs(
    logs: Any,
    settings: Settings,
    spool: Spool,
    not_logs: Sequence[Location] = (),
    fetch_all: Callable[[list[LogFile]], Iterable[LogFile]] = lambda files: map(fetched, files),
) -> list[LogFile]:
    """Expand what the user named into logs. `fetch_all` may skip a bucket's objects that need no reading."""

    def is_table(item: Any) -> bool:
        return hasattr(item, "__arrow_c_stream__") or (hasattr(item, "iloc") and hasattr(item, "columns"))

    single = is_table(logs) or isinstance(logs, str | os.PathLike) or not isinstance(logs, Iterable)
    items, folders = [], set()
    if single:
        logs = [logs]
    for item in logs:
        if isinstance(item, LogFile):
            items.append(item)
        elif is_table(item):
            items.append(LogFile(FrameSource.label, as_frame(item)))
        elif item == "-":
            items.append(standard_input())
        elif url := database_url(item):
            source = source_of(settings, str(item).partition("?")[0])
            items.append(replace(fetch(url, settings.log.under(source), spool), source=source))
        elif isinstance(item, str | os.PathLike):
            listed = find_files(item, not_logs)
            folders.add(listed[0].found_in)
            if listed[0].is_unfetched:
                items += fetch_all([with_source(file, settings) for file in listed])
            else:
                items += listed
        else:
            raise UsageError(
                f"A log is a path, a DataFrame or a table that Arrow can read, not a {type(item).__name__}."
            )
    files = [with_source(file, settings) for file in items] if settings.sources else items
    found = [log for file in files for log in logs_in(file, settings.log.under(file.source), spool)]
    # Only now is it known which of a folder's files may be logs.
    folders |= {file.found_in for file in files}
    if empty := sorted(folders - {""} - {log.found_in for log in found}):
        raise UsageError(f"No log found at {empty[0]}. A file with no ending is read only if it is Parquet.")
    return found


def with_source(file: LogFile, settings: Settings) -> LogFile:
    """The file with the entry of [[sources]] that fits its path or, for a link, its target's."""
    if file.is_in_bucket:
        return replace(file, source=source_of(settings, file.label)) if settings.sources else file
    if file.source or not file.origin or not isinstance(file.content, Path):
        return file
    spelled = os.path.normpath(Path(file.label).absolute())
    return replace(file, source=source_of(settings, spelled, str(file.content)))


def logs_in(file: LogFile, log: Log, spool: Spool) -> list[LogFile]:
    """The logs in a file: itself, or its sheets. One that is skipped has the reason under `not_read`."""
    name = file.label.lower()
    if not isinstance(file.content, Path) or file.sheet or file.not_read or name.endswith(_NEVER_PGN):
        return [file]
    if file.found_in and file.is_unreadable_data:
        return [replace(file, not_read="is in a format that cannot be read. Convert it to CSV or Parquet")]
    if file.found_in and not file.is_tried and not file.is_asked_for:
        return _unless_unlike_a_log(file, log, spool)
    is_workbook, origin = name.endswith(WORKBOOK_ENDINGS), origin_path(file.origin)
    if log.sheet and is_workbook:
        return [replace(file, sheet=log.sheet, origin=with_part(origin, log.sheet))]
    # Standard input and downloads may be workbooks with no such name.
    if not is_workbook and (log.sheet or file.is_dangling or not first_bytes(file).startswith(WORKBOOK_MARK)):
        return [file]
    try:
        sheets = _sheets_with_logs(file, log, spool)
    except DataError:
        sheets = {}  # Reading the file will say what is wrong with it.
    _check_names_differ(file, [sheet for sheet, not_read in sheets.items() if not not_read])
    return [
        replace(file, sheet=sheet, origin=origin and with_part(origin, sheet), not_read=not_read)
        for sheet, not_read in sheets.items()
    ] or [file]


def _check_names_differ(file: LogFile, sheets: list[str]) -> None:
    """Refuse sheets whose names differ only in spaces, since they would have the same origin."""
    seen: dict[tuple[str, ...], str] = {}
    for sheet in sheets:
        if (other := seen.setdefault(tuple(re.findall(r"\w+|\S", sheet)), sheet)) != sheet:
            raise DataError(
                f"{file.label} has the sheets {quoted(other)} and {quoted(sheet)}, whose names differ only "
                "in spaces. Rename one of them."
            )


def _unless_unlike_a_log(file: LogFile, log: Log, spool: Spool) -> list[LogFile]:
    """Report a file with an unknown ending if its headers look like a log's, and otherwise drop it."""
    try:
        start = first_bytes(file)
        # Trino writes Parquet files with no ending.
        if "." not in Path(file.label).name and start.startswith(PARQUET_MARK):
            return [file]
        headers = open_source(
            file, log, Sizes(), spool, functools.partial(count_known, log.columns), 1
        ).headers
    except LaddermillError:
        return []
    if count_known(log.columns, headers) < 2:
        return []
    return [
        replace(file, not_read="would not be read, since its name does not end as a log's does, as in .csv")
    ]


def _sheets_with_logs(file: LogFile, log: Log, spool: Spool) -> dict[str, str]:
    """For each sheet that may have a log, why it is not read, or "" if it is."""
    with open_workbook(file) as book:
        sheets = book.visible
    if len(sheets) == 1:
        return {sheets[0]: ""}
    found = {}
    for sheet in sheets:
        source, own = open_log(replace(file, sheet=sheet), log, Sizes(), spool)
        try:
            if find_layout(source, own, has_outcomes=True).kind != "empty":
                found[sheet] = ""
        except DataError as error:
            if log.header and count_known(own.columns, source.headers) > 1:
                cause = str(error).removeprefix(source.label).splitlines()[0].strip(" :.")
                found[sheet] = f"would not be read ({cause})"
    return found if "" in found.values() else {}


def read_feed(
    files: Sequence[LogFile],
    how: ReadOptions,
    roster: Roster,
    day_first: Iterable[bool],
    runtime: Runtime,
    widened: Callable[[list[tuple[int, int]]], Sequence[LogFile]] | None = None,
) -> Feed:
    """Read the logs, and add their names to `roster`.

    `widened` gets the spans of time of the long logs, and returns `files` plus any others to be read.
    """
    for source in ({}, *(file.source for file in files)):
        check_chosen(source.get("columns", how.log.columns))
    settled = set(day_first)
    # How one source writes its dates says nothing of another.
    settled_in = defaultdict(set, {None: settled})
    has_others = (len(files) > 1 or widened is not None) and not how.are_fixtures
    how = replace(how, assume_day_first=settled != {False}, has_others=has_others)
    read, no_logs, options = [], [], []
    logs: list[ParsedLog] = []
    codes: list[np.ndarray] = []

    def take_names() -> None:
        for number in range(len(codes), len(logs)):
            log = logs[number]
            codes.append(np.zeros(len(log.roster), np.int32))
            codes[-1][log.plays] = roster.add(log.roster if log.plays.all() else log.roster.filter(log.plays))
            logs[number] = replace(log, roster=None, part=None)

    workers = _workers_for(files, runtime)
    with runtime.stage("Reading", sum(file.size for file in files), "bytes") as advance:
        in_task, per_file = workers.split_progress(advance)
        task = functools.partial(read_log, replace(how, advance=in_task))
        results = workers.map(task, files)
        if widened:
            done = {file.origin or id(file): log for file, log in zip(files, results, strict=True)}
            spans = (log.span_of_rows for log in done.values() if isinstance(log, ParsedLog))
            files = widened(list(filter(None, spans)))
            workers = _workers_for(files, runtime)
            others = workers.map(task, [file for file in files if (file.origin or id(file)) not in done])
            results = (done.get(file.origin or id(file)) or next(others) for file in files)
        for file, log in zip(files, results, strict=True):
            per_file(file.size)
            if isinstance(log, NoLog):
                no_logs.append(log)
                continue
            order = _settle_day_order(log, settled_in[file.source.get("match")], bool(file.source))
            options.append(how if order is None else replace(how, assume_day_first=order))
            if order is not None and order != log.dates.assumed_day_first:
                log = read_log(options[-1], file)
                assert isinstance(log, ParsedLog)
            read.append(file)
            logs.append(log)
            # The players of a file with split matches are only known once those are joined.
            if not log.part and len(codes) == len(logs) - 1:
                take_names()
        if logs:
            logs = _with_cut_matches_whole(read, logs, options, workers)
        take_names()
    if has_others:
        _check_files_fit_together(read, logs, how.log)
    return Feed(read, logs, no_logs, codes, frozenset(settled))


def _check_files_fit_together(files: list[LogFile], logs: list[ParsedLog], how: Log) -> None:
    """Refuse a reading that suits one file, but over several would lose matches or count them twice."""
    numbered: dict[str, ParsedLog] = {}
    for file, log in zip(files, logs, strict=True):
        own, ids = how.under(file.source), [log.headers[index] for index in log.layout.under("match_id")]
        is_numbered = own.unfold and ids == ["#"] and log.matches
        if is_numbered and (first := numbered.setdefault(own.id_prefix, log)).sha256 != log.sha256:
            raise DataError(
                f'The match_id "#" counts from 1 in each file, so {log.label} would replace the matches of '
                f"{first.label}.\nName a field that tells matches apart, such as an id, a name or a time: "
                "--column match_id=HEADER"
            )
    unpaired = [
        log for log in logs if "opponent" in log.layout.columns and log.matches and not log.duplicates
    ]
    if len(unpaired) > 1:
        raise DataError(
            f"Neither {unpaired[0].label} nor {unpaired[1].label} lists a match from both sides. Rows are "
            "paired only within a file.\nIf each side has its own file, join them in one. If every match is "
            "listed once, name the opponent's header as player_b."
        )


def _workers_for(files: Sequence[LogFile], runtime: Runtime) -> Workers:
    # A table in memory is not worth sending to a cluster, which cannot see this machine's temporary files.
    are_shared = all(file.origin and isinstance(file.content, Path) and not file.temporary for file in files)
    return runtime.workers if are_shared else runtime.threads


def _with_cut_matches_whole(
    files: list[LogFile], logs: list[ParsedLog], options: list[ReadOptions], workers: Workers
) -> list[ParsedLog]:
    def read_again(changes: dict[int, dict[str, Any]]) -> dict[int, ParsedLog]:
        tasks = [(replace(options[n], **change), files[n], logs[n].sha256) for n, change in changes.items()]
        return dict(zip(changes, workers.map(_read_again, tasks), strict=True)) if tasks else {}

    found = {number: log.part for number, log in enumerate(logs) if log.part}
    shared = parts.shared_ids(found, options[0].spool, options[0].sizes.working_rows)
    gathered = read_again({number: {"shared": keys} for number, keys in shared.items()})
    pieces = {number: log.part.pieces for number, log in gathered.items() if log.part}
    whole = parts.joined(pieces, {number: files[number].first_row or 0 for number in pieces})
    for number, part in found.items():
        if part.refusal and number not in whole:
            raise part.refusal
    mended = read_again({number: {"whole": rows, "has_others": False} for number, rows in whole.items()})
    return [mended.get(number, log) for number, log in enumerate(logs)]


def _read_again(task: tuple[ReadOptions, LogFile, str]) -> ParsedLog:
    how, file, sha256 = task
    log = read_log(how, file)
    if isinstance(log, NoLog) or log.sha256 != sha256:
        raise rewritten_error(file)
    return log


def _settle_day_order(log: ParsedLog, settled: set[bool], has_source: bool) -> bool | None:
    """Add this log's order of day and month to `settled`. If it has none, return that of earlier logs."""
    dates = log.dates
    setting = "in its source, day_first" if has_source else "--set log.day_first"
    advice = f"{setting}=true reads 05/01/2024 as 5 January, and false as May 1."
    if dates.only_day_first and dates.only_month_first:
        (line, value), (other_line, other_value) = dates.only_day_first, dates.only_month_first
        raise DataError(
            f"{log.label}: {quoted(value)} on {log.unit} {line} has the day first, but "
            f"{quoted(other_value)} on {log.unit} {other_line} has the month first.\n"
            f"Mend the wrong one, or say which is right: {advice}"
        )
    if dates.day_first is not None:
        settled.add(dates.day_first)
    elif dates.either:
        if len(settled) != 1:
            line, value = dates.either
            raise DateOrderError(
                f"{log.label}, {log.unit} {line}: {quoted(value)} could have the day or the month first, "
                "and no date in the file settles it.\n"
                f"Say which: {advice}"
            )
        return next(iter(settled))
    return None


def bad_rows_message(logs: Sequence[ParsedLog], most: int | None = SHOWN_BAD_ROWS) -> str:
    problems: list[str] = []
    advice: dict[str, None] = {}
    for log in logs:
        rows = log.bad_rows.filter(pc.invert(SAME_MATCH.found_in(log.bad_rows)))
        for problem, remedy in explain_bad_rows(
            rows[: None if most is None else most - len(problems)], log.unit
        ):
            problems.append(problem)
            advice[remedy] = None
    total = sum(log.bad_row_count for log in logs)
    shown = f"; the first {len(problems)} are shown" if total > len(problems) else ""
    remedies = list(filter(None, advice))[: None if most is None else _SHOWN_REMEDIES]
    return "\n".join([*problems, *remedies, f"{counted(total, 'bad row')} in all{shown}."])


def failing_logs(feed: Feed, settings: Settings) -> list[ParsedLog]:
    """The logs that have bad rows and whose settings do not allow skipping them."""
    return [
        log
        for file, log in zip(feed.files, feed.logs, strict=True)
        if log.bad_row_count and settings.log.under(file.source).on_bad_rows == "fail"
    ]


def check_bad_rows(feed: Feed, settings: Settings) -> None:
    wrong_column = [log for log in feed.logs if log.wrong_column]
    if wrong_column:
        raise DataError(bad_rows_message(wrong_column))
    if any(log.bad_row_count for log in feed.logs):
        if failing := failing_logs(feed, settings):
            skip = " Mend them, or leave their matches out with --set log.on_bad_rows=skip"
            raise DataError(bad_rows_message(failing) + skip)
        rejected = counted(sum(log.rejected for log in feed.logs), "match")
        warn(f"Left out {rejected} with bad rows, such as:\n{bad_rows_message(feed.logs, 1).splitlines()[0]}")


def check_not_empty(feed: Feed, is_all_there_is: bool) -> None:
    """Raise if a new ladder would have no matches. For one that has some, warn of each empty file."""
    headers_alone = [
        f"{log.label} {'has a header but no rows' if log.headers else 'is empty'}, so it has no matches."
        for file, log in zip(feed.files, feed.logs, strict=True)
        if not log.last_line and (file.named_singly or file.is_known or is_all_there_is)
    ]
    if is_all_there_is and not any(log.matches for log in feed.logs):
        unplayed, rejected = sum(log.unplayed for log in feed.logs), sum(log.rejected for log in feed.logs)
        reason = f"There are no matches to rate: {unplayed:,} have no outcome, and {rejected:,} are rejected."
        if skipped := sum(log.skipped for log in feed.logs):
            reason += f" log.only and log.skip leave out {skipped:,}."
            if any(log.layout.kind == "long" for log in feed.logs):
                reason += " They leave out whole matches. For single rows, use log.skip_rows."
        raise DataError(headers_alone[0] if 0 < len(headers_alone) == len(feed.logs) else reason)
    if not is_all_there_is:
        for message in headers_alone:
            warn(message)
