"""A sheet's cells as text, from A1 on, whatever the kind of workbook."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from laddermill.base import limits

# Our word for a formula whose value is not in the file. Libraries such as openpyxl save every formula so.
NOT_CALCULATED = "#UNCALCULATED!"
# What spreadsheets show for a formula that has failed.
ERROR = (
    r"^(#(N/A|NAME\?|GETTING_DATA|(DIV/0|REF|NULL|NUM|VALUE|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN"
    r"|EXTERNAL|PYTHON|TIMEOUT|ERROR|UNCALCULATED)!)|Err:\d{3})$"
)


class TooLarge(Exception):
    """Its text follows the file's name."""

    @classmethod
    def in_bytes(cls) -> "TooLarge":
        return cls(f"unpacks to more than the limit of {limits.WHOLE_FILE_BYTES // 10**6} MB for a workbook")


def check_span(rows: int, columns: int) -> None:
    """A sheet is held as a full rectangle, so one far-off cell can cost as much as a huge file."""
    if rows * columns > limits.WORKBOOK_CELLS:
        raise TooLarge(f"has a sheet that spans more than the limit of {limits.WORKBOOK_CELLS:,} cells")


class Merge(NamedTuple):
    """Counted from 0."""

    row: int
    column: int
    height: int
    width: int


@dataclass(frozen=True)
class Grid:
    columns: list[pa.Array]
    merges: list[Merge]

    def unmerged(self, first_row: int) -> list[pa.Array]:
        """The columns, with the value of each merged range from this row on in all its cells."""
        merges = [m for m in self.merges if m.row >= first_row and m.column < len(self.columns)]
        if not merges:
            return self.columns
        height = len(self.columns[0])
        origins = np.arange(len(self.columns) * height, dtype=np.int32).reshape(-1, height)
        for row, column, rows, columns in merges:
            origins[column : column + columns, row : row + rows] = column * height + row
        cells = pa.concat_arrays(self.columns)
        return [cells.take(origin) for origin in origins]
