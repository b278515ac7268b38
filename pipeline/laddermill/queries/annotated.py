"""The user's own rows, given back in their order with predictions beside them."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import one_array, run_starts, to_numpy
from laddermill.base.errors import DataError, warn
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool, Spooled
from laddermill.base.text import listed, quoted
from laddermill.base.workers import read_ahead
from laddermill.io.listing import LogFile
from laddermill.io.tables import AS_TYPED
from laddermill.model.matches import Matches
from laddermill.model.settings import Log
from laddermill.parse.reader import ParsedLog, damage_reported, open_log
from laddermill.queries.predictions import Figures, expected_of_sides, side_figures
from laddermill.queries.standings import nullable
from laddermill.rating.draws import chances

_LONG = ("rating_before", "deviation_before", "expected", "p_a", "p_draw", "p_b", "rating_after")
_WIDE = (
    *("rating_a_before", "rating_b_before", "deviation_a_before", "deviation_b_before"),
    *("expected", "p_a", "p_draw", "p_b", "rating_a_after", "rating_b_after"),
)
_ROWS_PER_FILE = 1 << 32


def numbered(files: Sequence[LogFile]) -> list[LogFile]:
    return [replace(file, first_row=number * _ROWS_PER_FILE) for number, file in enumerate(files)]


class Annotations:
    """Figures arrive in the order of time. They wait in the spool, by blocks of rows, for their turn."""

    def __init__(self, logs: Sequence[ParsedLog], spool: Spool, sizes: Sizes, has_after: bool) -> None:
        is_long = {log.layout.kind == "long": log.label for log in logs if log.matches}
        if len(is_long) > 1:
            raise DataError(
                f"{is_long[True]} has a row for each player, and {is_long[False]} one for each match, so "
                "they do not make one table. Annotate what laddermill export writes of their ladder."
            )
        self._is_long, self._spool, self._sizes = True in is_long, spool, sizes
        names = _LONG if self._is_long else _WIDE
        self._names = [name for name in names if has_after or not name.endswith("_after")]
        self._blocks: dict[int, list[Spooled]] = defaultdict(list)
        self._loaded: tuple[int, Figures] = -1, {}

    def add(self, matches: Matches, figures: Figures) -> None:
        assert matches.row is not None
        rows = matches.row if self._is_long else matches.row[matches.offsets[:-1]]
        if not self._is_long:
            figures = side_figures(matches, figures)
        elif not matches.are_duels:
            figures = figures | {"of_side": expected_of_sides(matches, figures["expected"])}
        block, place = np.divmod(rows.astype(np.int64), self._sizes.batch_rows)
        table = pa.table({"place": place.astype(np.int32), **figures})
        if (block[1:] < block[:-1]).any():
            order = np.argsort(block, kind="stable")
            block, table = block[order], table.take(order)
        starts = np.flatnonzero(run_starts(block))
        for start, stop in zip(starts, [*starts[1:], len(block)], strict=True):
            self._blocks[int(block[start])].append(self._spool.put(table[start:stop]))

    def _block(self, number: int) -> Figures:
        if self._loaded[0] != number:
            columns: Figures = defaultdict(lambda: np.full(self._sizes.batch_rows, np.nan))
            for table in map(Spooled.collect, self._blocks.pop(number, ())):
                place = to_numpy(one_array(table["place"])).astype(np.intp)
                for name in table.column_names[1:]:
                    columns[name][place] = to_numpy(one_array(table[name]))
                if "of_side" not in table.column_names:
                    columns["of_side"][place] = columns["expected"][place]
            columns.update(chances(columns["of_side"], columns["draw_rate"]))
            self._loaded = number, columns
        return self._loaded[1]

    def _figures_of(self, rows: np.ndarray) -> list[pa.Array]:
        block, place = np.divmod(rows, self._sizes.batch_rows)
        starts = np.flatnonzero(run_starts(block))
        parts = [
            [self._block(int(number))[name].take(places) for name in self._names]
            for number, places in zip(block[starts], np.split(place, starts[1:]), strict=True)
        ]
        return [nullable(np.concatenate(column)) for column in zip(*parts, strict=True)]

    def tables(self, files: Sequence[LogFile], log: Log) -> Iterator[pa.Table]:
        """A column that some files lack is null in their rows, and one whose type differs is text."""
        kinds: dict[str, pa.DataType] = {}
        for file in files:
            for _, cells in itertools.islice(self._rows_of(file, log), 1):
                for name, column in cells.items():
                    kinds[name] = column.type if kinds.get(name, column.type) == column.type else pa.string()
        if taken := [name for name in kinds if name in self._names]:
            warn(f"The log's own {listed(taken)} come back with _given after their names.")
        headers = {name: name for name in kinds}
        for name in taken:
            while headers[name] in kinds:
                headers[name] += "_given"
        schema = pa.schema(
            [
                *(pa.field(headers[name], kind, metadata=AS_TYPED) for name, kind in kinds.items()),
                *(pa.field(name, pa.float64()) for name in self._names),
            ]
        )
        for file in files:
            for lines, cells in read_ahead(self._rows_of(file, log)):
                own = [_as(cells.get(name, pa.nulls(len(lines))), kind, name) for name, kind in kinds.items()]
                yield pa.table([*own, *self._figures_of(lines + file.first_row)], schema=schema)

    def _rows_of(self, file: LogFile, log: Log) -> Iterator[tuple[np.ndarray, dict[str, pa.Array]]]:
        with damage_reported(file.label):
            source, _ = open_log(file, log, self._sizes, self._spool)
            # A header that is there again is named as `--column` would name it.
            repeats = [source.headers[: index + 1].count(name) for index, name in enumerate(source.headers)]
            names = [
                name if n == 1 and name else f"{name}#{n}"
                for name, n in zip(source.headers, repeats, strict=True)
            ]
            for chunk in source.chunks(range(len(names))) if names else ():
                if len(chunk.lines):
                    cells = (chunk.cells[index] for index in range(len(names)))
                    plain = (c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in cells)
                    yield chunk.lines.astype(np.int64), dict(zip(names, plain, strict=True))


def _as(column: pa.Array, kind: pa.DataType, name: str) -> pa.Array:
    try:
        return column.cast(kind)
    except pa.ArrowException:
        raise DataError(
            f"The column {quoted(name)} holds {column.type} in some rows, and other values in earlier ones. "
            "Give it one type."
        ) from None
