"""Answers in words and tables for people, and the phrases that several views share."""

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.api.tables import DEFAULT_POOL
from laddermill.base.text import plain
from laddermill.cli.output import Row, shown

# The columns that split a change of rating by its cause, with their headings.
CAUSES = {
    "from_play": "Play",
    "from_decay": "Decay",
    "from_carry": "Carry",
    "from_penalties": "Penalties",
    "from_set": "Set",
    "from_other_pools": "Other pools",
}


def points_by_cause(rows: pa.Table, decimals: int) -> str:
    sums = (
        f"{title.lower()} {shown(pc.sum(rows[name]).as_py() or 0, decimals, signed=True)}"
        for name, title in CAUSES.items()
        if name in rows.column_names
    )
    return f"Points over all players: {', '.join(sums)}."


def pool_cell(row: Row) -> str:
    return "" if row["pool"] == DEFAULT_POOL else str(row["pool"])


def in_pool(pool: str, pools: int = 1) -> str:
    """The words that name a pool, which the default pool needs only among others."""
    return "" if pool == DEFAULT_POOL and pools == 1 else f" in {plain(pool)}"
