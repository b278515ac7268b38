"""From a file to the logs in it: most files are one, and a workbook has one on each sheet that fits."""

import fnmatch
import functools
import glob
import re
from dataclasses import replace
from pathlib import Path

from laddermill.base.errors import DataError, LaddermillError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import quoted
from laddermill.ingest.columns import count_known, find_layout
from laddermill.ingest.reader import open_log
from laddermill.io.formats import open_source
from laddermill.io.listing import (
    JSON_ENDINGS,
    PARQUET_ENDINGS,
    PARQUET_MARK,
    READS_TIME_TAG,
    WORKBOOK_ENDINGS,
    WORKBOOK_MARK,
    LogFile,
)
from laddermill.io.source import first_bytes
from laddermill.io.workbook import opened
from laddermill.model.settings import Log

_NEVER_PGN = (".csv", ".tsv", *JSON_ENDINGS, *PARQUET_ENDINGS)


def logs_in(file: LogFile, log: Log, spool: Spool) -> list[LogFile]:
    """Also what is not read but may be a log, with the reason under `not_read`."""
    name = file.label.lower()
    if not isinstance(file.content, Path) or file.sheet or file.not_read or name.endswith(_NEVER_PGN):
        return [file]
    if file.found_in and file.is_unreadable_data:
        return [replace(file, not_read="is in a format that cannot be read. Convert it to CSV or Parquet")]
    if file.found_in and not file.is_tried and not _is_asked_for(file):
        return _unless_unlike_a_log(file, log, spool)
    is_workbook, place = name.endswith(WORKBOOK_ENDINGS), file.place.partition("\n")[0]
    if log.sheet and is_workbook:
        return [replace(file, sheet=log.sheet, place=f"{place}\n{log.sheet}")]
    # Standard input and downloads may be workbooks with no such name.
    if not is_workbook and (log.sheet or file.is_dangling or not first_bytes(file).startswith(WORKBOOK_MARK)):
        return [replace(file, keys={**file.keys, READS_TIME_TAG: ""})]
    try:
        sheets = _sheets_with_logs(file, log, spool)
    except DataError:
        sheets = {}  # Reading the file will say what is wrong with it.
    _check_names_differ(file, [sheet for sheet, not_read in sheets.items() if not not_read])
    return [
        replace(file, sheet=sheet, place=place and f"{place}\n{sheet}", not_read=not_read)
        for sheet, not_read in sheets.items()
    ] or [file]


def _check_names_differ(file: LogFile, sheets: list[str]) -> None:
    """White space beside a word is no part of a place, so two such sheets would be taken for one."""
    seen: dict[tuple[str, ...], str] = {}
    for sheet in sheets:
        if (other := seen.setdefault(tuple(re.findall(r"\w+|\S", sheet)), sheet)) != sheet:
            raise DataError(
                f"{file.label} has the sheets {quoted(other)} and {quoted(sheet)}, whose names differ only "
                "in spaces. Rename one of them."
            )


def _is_asked_for(file: LogFile) -> bool:
    """Whether a glob names the file itself, and not just a folder that it is in."""
    pattern = Path(file.found_in).name
    return glob.has_magic(pattern) and fnmatch.fnmatch(Path(file.label).name, pattern)


def _unless_unlike_a_log(file: LogFile, log: Log, spool: Spool) -> list[LogFile]:
    """For a file in a folder whose name does not say what it is."""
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
    with opened(file) as book:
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
