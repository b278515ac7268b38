"""What every kind of file is read as: headers, and chunks of cells with their line numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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


class Source(Protocol):
    label: str  # How messages name it.
    unit: str  # "line" or "row".
    headers: list[str]
    # Whether its cells are all text, as a spreadsheet would save them, and if so what parts them.
    is_text: bool
    delimiter: str

    def chunks(self, columns: Sequence[int]) -> Iterator[Chunk]:
        """These columns, from the top. Empty rows are left out."""
