"""Bad rows. They are noted by line while a file is read, and their cells are fetched when they are shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import quoted, storable
from laddermill.io.source import Chunk, Source
from laddermill.parse.values import Unusable, as_text

NO_COLUMN = -1
BAD_ROW_COLUMNS = ("file", "line", "column", "value", "cause")
# Further columns of a table of bad rows, which only messages need.
MESSAGE_COLUMNS = ("advice", "shows_value")
# Stands for the bad value in a fault's advice.
VALUE = "<value>"


@dataclass(frozen=True)
class Fault:
    """What is wrong with a cell. The cause follows the value, as in: "X" is not a result."""

    cause: str
    advice: str = ""
    # Another column can read these rows. If they are many, the mistake is the choice of column.
    doubts_column: bool = False

    def found_in(self, bad_rows: pa.Table) -> pa.ChunkedArray:
        """Whether each row of a `Faults.table` has this fault."""
        return pc.equal(bad_rows["cause"], self.cause)


class RowFault(Fault):
    """A fault whose cause is a whole sentence, which is shown without a value."""


# For the sound rows of a long log's match that is rejected.
SAME_MATCH = RowFault("Another row of this match is bad.")
NOT_YET = Fault("is in the future, and the match has an outcome.", "It is read again when its day has come.")
LISTED_TWICE = Fault("is in this match twice.")


class Faults:
    def __init__(self) -> None:
        self._lines: dict[tuple[int, Fault], list[np.ndarray]] = {}

    def add(self, lines: np.ndarray, column: int, fault: Fault) -> None:
        if len(lines):
            self._lines.setdefault((column, fault), []).append(lines)

    def withdraw(self, lines: np.ndarray) -> None:
        for key, parts in self._lines.items():
            noted = np.concatenate(parts)
            self._lines[key] = [noted[~np.isin(noted, lines)]]

    def count(self, doubting_only: bool = False) -> int:
        return sum(
            sum(map(len, parts))
            for (_, fault), parts in self._lines.items()
            if fault != SAME_MATCH and (fault.doubts_column or not doubting_only)
        )

    def _rows(
        self, source: Source, indexes: Sequence[int], with_same_match: bool, most: int | None
    ) -> Iterator[tuple[Chunk, np.ndarray, np.ndarray]]:
        """Each chunk that has bad rows, with their indexes in the chunk and the numbers of their faults."""
        found = [
            (lines, np.full(len(lines), kind))
            for kind, ((_, fault), parts) in enumerate(self._lines.items())
            for lines in parts
            if with_same_match or fault != SAME_MATCH
        ]
        if not any(len(lines) for lines, _ in found):
            return
        lines, kinds = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(lines)[:most]
        lines, kinds = lines[order], kinds[order]
        for chunk in source.chunks(indexes):
            if len(chunk.lines):
                start, stop = np.searchsorted(lines, [chunk.lines[0], chunk.lines[-1] + 1])
                yield chunk, np.searchsorted(chunk.lines, lines[start:stop]), kinds[start:stop]
                if stop == len(lines):
                    return

    def table(
        self, source: Source, indexes: Sequence[int], with_same_match: bool = False, most: int | None = None
    ) -> pa.Table:
        """A row for each bad row: BAD_ROW_COLUMNS, MESSAGE_COLUMNS, and then its cells."""
        faults = [fault for _, fault in self._lines]
        shown = [*sorted(indexes), NO_COLUMN]
        columns = np.array([shown.index(column) for column, _ in self._lines], int)
        headers = pa.array([*(source.headers[index] for index in shown[:-1]), ""])
        names = [*BAD_ROW_COLUMNS, *MESSAGE_COLUMNS]
        for header in headers[:-1].to_pylist():
            while header in names:
                header += "_"
            names.append(header)

        types = {"line": pa.int64(), "shows_value": pa.bool_()}
        tables = [pa.schema({name: types.get(name, pa.string()) for name in names}).empty_table()]
        for chunk, rows, kinds in self._rows(source, indexes, with_same_match, most):
            cells = [shown_as_text(chunk.cells[index].take(rows)) for index in shown[:-1]]
            beyond = pa.nulls(len(rows), pa.string()) if chunk.overflow is None else chunk.overflow.take(rows)
            at = columns[kinds]
            values = pa.concat_arrays([*cells, beyond.fill_null("")]).take(
                at * len(rows) + np.arange(len(rows))
            )
            where = [pa.repeat(storable(source.label), len(rows)), chunk.lines[rows], headers.take(at)]
            about = [
                pa.array([fault.cause for fault in faults]).take(kinds),
                pa.array([fault.advice for fault in faults]).take(kinds),
                pa.array([not isinstance(fault, RowFault) for fault in faults]).take(kinds),
            ]
            tables.append(pa.table([*where, values, *about, *cells], names))
        return pa.concat_tables(tables)


def shown_as_text(cells: pa.Array) -> pa.Array:
    try:
        return as_text(cells)
    except Unusable:
        return pa.array([str(cell) for cell in cells.to_pylist()], pa.string())


def explain_bad_rows(bad_rows: pa.Table, unit: str) -> Iterator[tuple[str, str]]:
    """For each row of `Faults.table`, a line that says what is wrong, and one that says what to do."""
    for row in bad_rows.select([*BAD_ROW_COLUMNS, *MESSAGE_COLUMNS]).to_pylist():
        column = f", column {quoted(row['column'])}" if row["column"] else ""
        value = f"{quoted(row['value'])} " if row["shows_value"] else ""
        advice = row["advice"].replace(VALUE, quoted(row["value"].strip()))
        yield f"{row['file']}, {unit} {row['line']}{column}: {value}{row['cause']}", advice
