"""Doubts of the kind `columns`: files that lack a header, and files in a folder that are no logs."""

from collections.abc import Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.doubts import Doubt
from laddermill.errors import DataError
from laddermill.ingest.columns import EXPORT_MARK, count_known, indexes_of, is_own_table, option
from laddermill.ingest.feed import Feed
from laddermill.ingest.reader import NoLog, ParsedLog
from laddermill.ingest.refusals import NoHome
from laddermill.model.roster import DEFAULT_POOL
from laddermill.model.settings import Log
from laddermill.text import listed

_RENAME = "Give the file that header, or name the header that it has in the settings."


def header_doubts(
    feed: Feed,
    how: Log,
    before: Log,
    known: Collection[str] = (),
    pools: pa.ChunkedArray | None = None,
) -> list[Doubt]:
    """`known` has the hashes of the files that the ladder has taken, and `pools` its pools."""
    answer = "Mend it, or move it out of the folder. Once accepted, it is passed over."
    doubts = [
        Doubt("columns", other.cause, answer, f"{other.file.place} {other.headers}")
        for other in feed.no_logs
        if not is_own_table(other.headers) and not _is_note(other, how)
    ]
    own = [
        (file, log)
        for file, log in zip(feed.files, feed.logs, strict=True)
        if EXPORT_MARK not in log.headers and log.layout.kind not in ("voids", "empty")
    ]
    for headers, use, is_new, lacks in _wanted([log for _, log in own], how, before):
        if own and all(lacks) and is_new:
            log = own[0][1]
            raise DataError(
                f"{log.label} has no header {listed(headers)}, which was asked for as {use}.\n"
                f"Its headers: {listed(log.headers)}."
            )
        for (file, log), is_lacking in zip(own, lacks, strict=True):
            if (
                is_lacking
                and log.matches
                and log.sha256 not in known
                and (use.startswith("log.") or log.layout.misses(use))
            ):
                cause = f"{log.label} has no header {listed(headers)}, so it would be read with no {use}."
                doubts.append(
                    Doubt("columns", cause, _RENAME, file.place and f"{file.place}\n{use} {log.headers}")
                )
    if "pool" not in how.columns:
        doubts += _pool_doubts([log for _, log in own], pools)
    return doubts


def check_home_is_named(feed: Feed, how: Log, known: Collection[str], needs_home: np.ndarray) -> None:
    """`needs_home` says whose pool has an advantage. `known` has the hashes of the files taken with one."""
    for log, codes in zip(feed.logs, feed.codes, strict=True):
        is_said = "home" in how.columns or "has_advantage" in log.layout.columns or EXPORT_MARK in log.headers
        if (
            log.layout.kind == "long"
            and log.matches
            and not is_said
            and log.sha256 not in known
            and needs_home[codes].any()
        ):
            raise no_home(log.label)


def no_home(label: str, is_held: bool = False) -> NoHome:
    return NoHome(
        f"rating.advantage is set, but {label} has a row for each player, and "
        f"{'was read with no word of' if is_held else 'does not say'} which side has it.\n"
        f"Name the column that is yes on that side's rows{', and feed the log again' * is_held}: "
        f"{option('home', 'HEADER')}. If no side has it, give --set log.columns.home="
    )


def _is_note(other: NoLog, how: Log) -> bool:
    return other.file.label.lower().endswith(".txt") and count_known(how.columns, other.headers) < 2


def _pool_doubts(logs: list[ParsedLog], pools: pa.ChunkedArray | None) -> Iterator[Doubt]:
    """A file without pools, for a ladder that has them or beside a file that differs only in that header."""
    if pools is not None and pc.any(pc.equal(pools, DEFAULT_POOL)).as_py():
        return
    pooled = {
        (tuple(log.headers), log.layout.columns["pool"][0]) for log in logs if "pool" in log.layout.columns
    }
    for log in logs:
        is_renamed = any(
            headers == (*log.headers[:at], headers[at], *log.headers[at + 1 :]) for headers, at in pooled
        )
        if log.matches and log.layout.misses("pool") and (is_renamed or pools is not None):
            cause = (
                f'{log.label} has no header "pool", so its matches would make a new pool, "{DEFAULT_POOL}".'
            )
            yield Doubt("columns", cause, _RENAME)


def _wanted(
    logs: list[ParsedLog], how: Log, before: Log
) -> Iterator[tuple[list[str], str, bool, list[bool]]]:
    """Each header that the settings name: what for, whether it is newly named, and which logs lack it."""
    for name, wanted in how.columns.items():
        headers = [wanted] if isinstance(wanted, str) else wanted
        yield (
            headers,
            name,
            wanted != before.columns.get(name),
            [name in log.layout.not_found for log in logs],
        )
    for table in ("only", "skip", "skip_rows", "weights", "fill_down"):
        for header in getattr(how, table):
            lacks = [not indexes_of(log.headers, header) for log in logs]
            yield [header], f"log.{table}", header not in getattr(before, table), lacks
