"""What every kind of file is read as: headers, and chunks of cells with their line numbers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Protocol

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Chunk:
    cells: dict[int, pa.Array]  # By the index of the header.
    lines: np.ndarray
    bytes_read: int
    # Only where rows differ from the header: how many cells each has, and its first one past the end.
    widths: np.ndarray | None = None
    overflow: pa.Array | None = None
    # The last row's text, if the file ends in it without a newline.
    tail: str = ""
    # People type into sheets, so a cell may be wrapped, and the last rows may be a footer.
    is_of_a_sheet: bool = False

    def above(self, line: float) -> "Chunk":
        """The rows before this line."""
        count = int(np.searchsorted(self.lines, line))
        if count == len(self.lines):
            return self
        return replace(
            self,
            cells={index: cells[:count] for index, cells in self.cells.items()},
            lines=self.lines[:count],
            widths=None if self.widths is None else self.widths[:count],
            overflow=None if self.overflow is None else self.overflow[:count],
            tail="",
        )


NO_FLAWS: Mapping[int, np.ndarray] = MappingProxyType({})


class Source(Protocol):
    label: str  # How messages name it.
    unit: str  # "line" or "row".
    headers: list[str]
    # Whether its cells are all text, as a spreadsheet would save them, and if so what parts them.
    is_text: bool
    delimiter: str

    @property
    def flawed(self) -> Mapping[int, np.ndarray]:
        """By column, the lines whose cell holds no value: a formula's error, or a list in JSON."""

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        """These columns, from the top. Empty rows are left out."""


def header_fit(row: list[str], count_known: Callable[[list[str]], int]) -> tuple[int, int]:
    """How likely a row is the header. Among rows that name no column, the fullest is the best guess."""
    known = count_known(row)
    return known, 0 if known else sum(bool(cell.strip()) for cell in row)


def numbered_headers(width: int) -> list[str]:
    """For a log that has no header row."""
    return [f"#{number}" for number in range(1, width + 1)]


def without_views(column: pa.Array) -> pa.Array:
    """Few of Arrow's functions take its view types."""
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        return pa.DictionaryArray.from_arrays(column.indices, without_views(column.dictionary))
    return column.cast(pa.string()) if column.type in (pa.string_view(), pa.binary_view()) else column
