"""What `--to`, `--plot` and `--site` must never replace: a log, a side file, or a ladder's own file."""

import functools
import os
from collections.abc import Iterable

from laddermill.base.errors import LaddermillError, UsageError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.io.buckets import AccessDenied
from laddermill.io.filters import LOG_ENDINGS, is_of_ladder
from laddermill.io.formats import open_source
from laddermill.io.listing import LogFile, fetched, file_at
from laddermill.io.locations import locate, origin_path
from laddermill.model.settings import FILE_KEYS, Log, Settings
from laddermill.parse.columns import EXPORT_MARK, count_known, find_layout, is_own_table
from laddermill.store.catalog import Version


def inputs_of_ladder(version: Version) -> list[str]:
    """Where a ladder's logs and side files are."""
    return [*(origin_path(copy.origin) for copy in version.inputs), *version.side_origins.values()]


def side_files_of(settings: Settings) -> list[str]:
    return [getattr(settings, key) for key in FILE_KEYS]


def protect(to: object, inputs: Iterable[str | os.PathLike[str]] = (), log: Log | None = None) -> None:
    """Refuse a file or folder that is a ladder's own, one of these inputs, or any file that reads as a log.

    A database's table is not a path, and is guarded by its columns when it is written.
    """
    if not isinstance(to, os.PathLike):
        return
    real = locate(to).resolve()
    if is_of_ladder(real):
        raise _refusal(to, "a ladder's own")
    try:
        file = file_at(real)
    except AccessDenied:
        # Keys that are limited to site/* may not ask for an object called site.
        if real.name.lower().endswith(LOG_ENDINGS):
            raise
        return
    if not file:
        return
    if any(map(real.is_same_file, set(inputs))):
        raise _refusal(to, "a log or a side file that the ratings come from")
    if _is_log(fetched(file), log or Log()):
        raise _refusal(to, "a match log")


def _refusal(to: object, what: str) -> UsageError:
    return UsageError(f"{to} is {what}, so it is not replaced. Write somewhere else. Nothing was changed.")


def _is_log(file: LogFile, log: Log) -> bool:
    """Whether a file has the columns of a log, and is not a table that an earlier command wrote."""
    try:
        source = open_source(file, log, Sizes(), Spool(None), functools.partial(count_known, log.columns), 1)
        kind = find_layout(source, log).kind
    except LaddermillError:
        return False
    return kind != "empty" and not (EXPORT_MARK in source.headers or is_own_table(source.headers))
