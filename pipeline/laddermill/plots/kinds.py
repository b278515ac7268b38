"""A kind of table that can be drawn, and the marks that several kinds share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from laddermill.plots.slide import (
    CAUSES,
)

Words = tuple[str, str]
BARS = 10
DASHES: tuple[Any, ...] = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))


def causes_in(rows: pa.Table) -> dict[str, tuple[str, str]]:
    return {name: look for name, look in CAUSES.items() if name in rows.column_names}


def dots(values: np.ndarray) -> dict[str, Any]:
    """Options that mark each value with gaps on both sides, which a line alone would not show."""
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    return {"marker": "o", "markersize": 3 if len(values) > 1 else 7, "markevery": gaps[:-2] & gaps[2:]}


class Kind(NamedTuple):
    """`columns` are those that such a table has, and `weight` the one that picks its largest pools."""

    draw: Callable[..., Words]
    columns: str
    plots: int = 1
    weight: str | None = None
