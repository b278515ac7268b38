"""A table that is no log, in any format that a log may have, read a chunk at a time."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError, UsageError
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.base.text import listed, quoted
from laddermill.ingest.cells.faults import Fault, Faults, explain_bad_rows
from laddermill.ingest.cells.flaws import without_flaws
from laddermill.ingest.cells.rows import Rows
from laddermill.ingest.cells.values import cleaned
from laddermill.ingest.columns import squeezed
from laddermill.ingest.reader import SHOWN_BAD_ROWS, damage_reported
from laddermill.io.buckets import AnyPath, BucketPath
from laddermill.io.formats import open_source
from laddermill.io.listing import LogFile, hive_keys, log_files
from laddermill.io.objects import as_log, fetched
from laddermill.io.parquet import FrameSource, as_frame
from laddermill.model.settings import Settings

SideFile = AnyPath | LogFile
Converted = TypeVar("Converted")
_SYNONYMS = {"name": "player", "playername": "player", "date": "at", "rd": "deviation"}


class SideTable:
    """`place` is a path or a frame. Of the `wanted` columns, it must have the `needed`."""

    def __init__(
        self, place: Any, settings: Settings, wanted: Collection[str], needed: Collection[str]
    ) -> None:
        words = {squeezed(name): name for name in wanted}

        def meanings(headers: list[str]) -> list[str]:
            own = list(map(squeezed, headers))
            # A leaderboard has `name` beside `player`, so a synonym only stands in for what is missing.
            known = {word: name for word, name in _SYNONYMS.items() if name not in own} | words
            return [known.get(word, word) for word in own]

        if isinstance(place, Path):
            file = replace(next(log_files([place])), keys=hive_keys(place.parent))
        elif isinstance(place, BucketPath):
            if not (found_object := place.listed()):
                raise UsageError(f"Cannot read {place}: there is no such object.")
            file = fetched(as_log(found_object))
        elif isinstance(place, LogFile):
            file = place
        else:
            file = LogFile(FrameSource.label, as_frame(place))
        self._file = file  # A download lasts as long as this does.
        # It has a header and one list of rows, whatever the logs have.
        self._log = log = settings.log._replace(header=True, records=None, unfold=None)
        self.source = source = open_source(
            file, log, Sizes(), Spool(None), lambda row: len(set(wanted).intersection(meanings(row)))
        )
        found = meanings(source.headers)
        for name in wanted:
            if found.count(name) > 1 or (name in needed and name not in found):
                raise DataError(
                    f"{source.label} needs one column {quoted(name)}. Its headers: {listed(source.headers)}."
                )
        self.columns = {name: (found.index(name),) for name in wanted if name in found}

    def converted(self, convert: Callable[[Rows], Converted]) -> Iterator[Converted]:
        """Each chunk. The rows that `convert` rejects are reported together, after the last."""
        source, faults = self.source, Faults()
        indexes = [index for (index,) in self.columns.values()]
        with damage_reported(source.label):
            for chunk in source.chunks(indexes):
                rows = Rows(source, chunk, self.columns, self._log, faults)
                # Our own standings in CSV have an apostrophe before a name such as -Ace-, as an export has.
                rows.is_export |= {"as_of", "rank", "pool"}.issubset(source.headers)
                rows.reject_overflow()
                without_flaws(rows, [index for name, (index,) in self.columns.items() if name != "name"])
                if len(rows):
                    yield convert(rows)
            if faults.count():
                problems = explain_bad_rows(faults.table(source, indexes, most=SHOWN_BAD_ROWS), source.unit)
                raise DataError("\n".join(f"{problem} {advice}".strip() for problem, advice in problems))


def names_in(rows: Rows, column: str) -> pa.Array:
    names = cleaned(rows.text(column))
    rows.reject(to_numpy(pc.equal(names, "")), column, Fault("The name is missing."))
    return names
