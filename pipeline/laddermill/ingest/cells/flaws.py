"""Cells that hold something, but no value. Their rows are bad, whatever the column means."""

from collections.abc import Sequence

import numpy as np

from laddermill.ingest.cells.faults import Fault
from laddermill.ingest.cells.rows import Rows
from laddermill.io.grid import NOT_CALCULATED

_FLAW = Fault(
    "is a formula's error, a list or an object, and not one value.",
    f"Mend the cell. For {NOT_CALCULATED}, recalculate the workbook in a spreadsheet and save it. In JSON, "
    "name the part that is meant, as in team.1 or player.name, or set log.unfold.",
)


def without_flaws(rows: Rows, indexes: Sequence[int]) -> Rows:
    """`indexes` are all the columns that are read, with those that choose rows or weigh them."""
    flawed = rows.source.flawed
    for index in indexes:
        if index in flawed:
            rows.reject_under(np.isin(rows.lines, flawed[index]), index, _FLAW)
    return rows
