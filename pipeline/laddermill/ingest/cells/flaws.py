"""Cells that hold something, but no value. Their rows are bad, whatever the column means."""

import numpy as np

from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.rows import Rows

_FLAW = Fault(
    "is a formula's error, a list or an object, and not one value.",
    "Mend the cell. In JSON, name the part that is meant, as in team.1 or player.name, or set log.unfold.",
)


def without_flaws(rows: Rows) -> Rows:
    for name, indexes in rows.columns.items():
        for part, index in enumerate(indexes):
            if index in rows.source.flawed and name != "byes":
                rows.reject(np.isin(rows.lines, rows.source.flawed[index]), name, _FLAW, part)
    return rows
