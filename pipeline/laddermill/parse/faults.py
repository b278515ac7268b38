"""Bad rows. They are noted by line while a file is read, and their cells are fetched when they are shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa

from laddermill.base.text import quoted, storable
from laddermill.io.source import Chunk, Source
from laddermill.parse.values import Unusable, as_text

NO_COLUMN = -1
BAD_ROW_COLUMNS = ("file", "line", "column", "value", "cause")
# Stands for the bad value in a fault's advice.
VALUE = "<value>"
FaultKind = Literal[
    "date",
    "no-date",
    "no-year",
    "day-number",
    "hour-or-seconds",
    "clock",
    "future",
    "outcome",
    "made-a-date",
    "no-player",
    "twice",
    "no-id",
    "shape",
    "sides",
    "other",
]


@dataclass(frozen=True)
class Fault:
    cause: str  # It follows the value, as in: "X" is not a result.
    advice: str = ""
    kind: FaultKind = "other"
    # Another column reads these rows, so if they are many, this column is the mistake and not the rows.
    doubts_column: bool = False


# For the rows of a long log that are sound, but go with their match.
SAME_MATCH = Fault("Another row of this match is bad.")
NOT_YET = Fault(
    "is in the future, and the match has an outcome.", "It is read again when its day has come.", "future"
)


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
        """Each chunk that has bad rows, with their places in it and their kinds."""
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
        """A row for each bad row: BAD_ROW_COLUMNS, `advice`, `fault_kind`, and then its cells."""
        kinds_of_fault = list(self._lines)
        shown = [*sorted(indexes), NO_COLUMN]
        columns = np.array([shown.index(column) for column, _ in kinds_of_fault], int)
        headers = pa.array([*(source.headers[index] for index in shown[:-1]), ""])
        names = [*BAD_ROW_COLUMNS, "advice", "fault_kind"]
        for header in headers[:-1].to_pylist():
            while header in names:
                header += "_"
            names.append(header)

        tables = [
            pa.schema({name: pa.int64() if name == "line" else pa.string() for name in names}).empty_table()
        ]
        for chunk, rows, kinds in self._rows(source, indexes, with_same_match, most):
            cells = [shown_as_text(chunk.cells[index].take(rows)) for index in shown[:-1]]
            beyond = pa.nulls(len(rows), pa.string()) if chunk.overflow is None else chunk.overflow.take(rows)
            at = columns[kinds]
            values = pa.concat_arrays([*cells, beyond.fill_null("")]).take(
                at * len(rows) + np.arange(len(rows))
            )
            about = [
                pa.array([getattr(fault, field) for _, fault in kinds_of_fault]).take(kinds)
                for field in ("cause", "advice", "kind")
            ]
            place = [
                pa.repeat(storable(source.label), len(rows)),
                chunk.lines[rows],
                headers.take(at),
            ]
            tables.append(pa.table([*place, values, *about, *cells], names))
        return pa.concat_tables(tables)


def shown_as_text(cells: pa.Array) -> pa.Array:
    try:
        return as_text(cells)
    except Unusable:
        return pa.array([str(cell) for cell in cells.to_pylist()], pa.string())


def explain_bad_rows(bad_rows: pa.Table, unit: str) -> Iterator[tuple[str, str]]:
    """For each row of `Faults.table`, a line that says what is wrong, and one that says what to do."""
    for row in bad_rows.select([*BAD_ROW_COLUMNS, "advice"]).to_pylist():
        column = f", column {quoted(row['column'])}" if row["column"] else ""
        # A cause that is a sentence of its own needs no value before it.
        value = "" if row["cause"][0].isupper() else f"{quoted(row['value'])} "
        advice = row["advice"].replace(VALUE, quoted(row["value"].strip()))
        yield f"{row['file']}, {unit} {row['line']}{column}: {value}{row['cause']}", advice
