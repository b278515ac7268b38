"""Logs of several shapes: whether a reading fits a file, and globs that tell the shapes apart."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import PurePath

from laddermill.base.errors import DataError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.guess.reading import OUTCOMES
from laddermill.guess.sample import ROWS
from laddermill.io.listing import LogFile
from laddermill.model.settings import Log, ends_in
from laddermill.parse.columns import PLAYERS, find_layout
from laddermill.parse.reader import open_log


def fits(file: LogFile, log: Log, spool: Spool) -> bool:
    """A file that only lacks some further column has the same shape."""
    try:
        source, own = open_log(file, log, Sizes(batch_rows=ROWS), spool)
        layout = find_layout(source, own)
    except DataError:
        return False
    is_apart = layout.kind in ("voids", "empty") or own.columns != log.columns
    return is_apart or not {*PLAYERS, *OUTCOMES, "played_at"} & set(layout.not_found)


def _path(file: LogFile) -> PurePath:
    return PurePath(file.label.partition("://")[2] if file.stamp else file.content)


def globs_for(files: Sequence[LogFile], others: Sequence[LogFile]) -> list[str]:
    """One that fits all these files and no others or, if there is no such, one for each file."""
    paths = list(map(_path, files))
    names = [path.name for path in paths]
    folder, ending = glob.escape(paths[0].parent.name), glob.escape(paths[0].suffix)
    start = glob.escape(os.path.commonprefix(names).rstrip("0123456789"))  # noqa: RUF071
    by_name = [re.sub(r"\d[\d_-]*(?<=\d)", "*", glob.escape(names[0])), f"{start}*{ending}"]
    has_own_folder = all(_path(file).parent != paths[0].parent for file in others)
    above = glob.escape(PurePath(os.path.commonpath([path.parent for path in paths])).name)
    tails = [PurePath(*paths[0].parts[-n:]).as_posix() for n in range(1, len(paths[0].parts) + 1)]
    for pattern in [
        *[f"{folder}/*{ending}"] * has_own_folder,
        *by_name,
        *(f"{folder}/{name}" for name in by_name),
        f"{above}/**/*{ending}",
        *map(glob.escape, tails),
    ]:
        if all(ends_in(str(path), pattern) for path in paths) and not any(
            ends_in(str(_path(file)), pattern) for file in others
        ):
            return [pattern]
    if len(files) == 1:
        return [glob.escape(paths[0].as_posix())]
    return list(dict.fromkeys(pattern for file in files for pattern in globs_for([file], others)))
