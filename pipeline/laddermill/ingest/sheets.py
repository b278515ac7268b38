"""From a file to the logs in it: most files are one, and a workbook has one on each sheet that fits."""

from dataclasses import replace
from pathlib import Path

from laddermill.errors import DataError
from laddermill.ingest.columns import count_known, find_layout
from laddermill.ingest.reader import open_log
from laddermill.ingest.sources.files import (
    JSON_ENDINGS,
    PARQUET_ENDINGS,
    PARQUET_MARK,
    READS_TIME_TAG,
    WORKBOOK_ENDINGS,
    WORKBOOK_MARK,
    LogFile,
)
from laddermill.ingest.sources.streams import first_bytes
from laddermill.ingest.sources.workbook import opened
from laddermill.limits import Sizes
from laddermill.model.settings import Log, ends_in
from laddermill.runtime.spool import Spool

_NEVER_PGN = (".csv", ".tsv", *JSON_ENDINGS, *PARQUET_ENDINGS)


def logs_in(file: LogFile, log: Log, spool: Spool) -> list[LogFile]:
    name = file.label.lower()
    if not isinstance(file.content, Path) or file.sheet or name.endswith(_NEVER_PGN):
        return [file]
    # Trino writes Parquet files with no ending. In a bucket, only their bytes tell them from other objects.
    is_unasked = file.stamp and file.found_in and not ends_in(file.label, file.found_in)
    if is_unasked and "." not in Path(name).name and not first_bytes(file).startswith(PARQUET_MARK):
        return []
    is_workbook = name.endswith(WORKBOOK_ENDINGS)
    if log.sheet and is_workbook:
        return [replace(file, sheet=log.sheet, place=f"{file.place}\n{log.sheet}")]
    # Standard input and downloads may be workbooks with no such name.
    if not is_workbook and (log.sheet or file.is_dangling or not first_bytes(file).startswith(WORKBOOK_MARK)):
        return [replace(file, keys={**file.keys, READS_TIME_TAG: ""})]
    try:
        sheets = _sheets_with_logs(file, log, spool)
    except DataError:
        sheets = []  # Reading the file will say what is wrong with it.
    # The first has the workbook's own place, so a workbook with one log may rename its sheet.
    return [
        replace(file, sheet=sheet, place=f"{file.place}\n{sheet}" if number and file.place else file.place)
        for number, sheet in enumerate(sheets)
    ] or [file]


def _sheets_with_logs(file: LogFile, log: Log, spool: Spool) -> list[str]:
    with opened(file) as book:
        sheets = book.visible
    known, fitting = {}, set()
    for sheet in sheets if len(sheets) > 1 else ():
        source, own = open_log(replace(file, sheet=sheet), log, Sizes(), spool)
        known[sheet] = count_known(own.columns, source.headers)
        try:
            if find_layout(source, own, has_outcomes=True).kind != "empty":
                fitting.add(sheet)
        except DataError:
            continue
    if not fitting:
        return []
    # A sheet that has as many of the columns as a log has is one too, and its fault has to be shown.
    most = max(known[sheet] for sheet in fitting)
    return [sheet for sheet in sheets if sheet in fitting or (log.header and known[sheet] >= most)]
