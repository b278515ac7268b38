"""How far apart the two sides of a diff are, pool by pool."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.base.errors import UsageError
from laddermill.queries.diff import movers
from laddermill.queries.standings import check_top, pool_by_pool

STATUSES = ("same", "changed", "new", "gone")
SUMMARY = pa.schema(
    {
        "pool": pa.string(),
        **dict.fromkeys(("players", *STATUSES), pa.int64()),
        **dict.fromkeys(("mean_change", "largest_change", "rank_correlation", "top_kept"), pa.float64()),
    }
)
_TOP = 100
_ENDS = ("from", "to")


def _places(pool: pa.Table) -> list[np.ndarray]:
    """Each side's ranks, with NaN for none. If either side has none at all, both go by rating."""
    if all(pool[f"rank_{end}"].null_count < len(pool) for end in _ENDS):
        return [to_numpy(pool[f"rank_{end}"]).astype(float) for end in _ENDS]
    ratings = (pool[f"rating_{end}"] for end in _ENDS)
    return [
        np.where(to_numpy(own.is_valid()), to_numpy(pc.rank(own, "descending", tiebreaker="min")), np.nan)
        for own in ratings
    ]


def _is_top(pool: pa.Table, places: np.ndarray) -> np.ndarray:
    """As on a leaderboard, where ties go by name."""
    rows = np.flatnonzero(~np.isnan(places))
    ranked = pa.table({"place": places[rows], "player": pool["player"].take(rows)})
    is_top = np.zeros(len(pool), bool)
    is_top[rows[to_numpy(pc.bottom_k_unstable(ranked, _TOP, ["place", "player"]))]] = True
    return is_top


def _spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    ranks = []
    for values in (a, b):
        _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            return None
        ranks.append((np.cumsum(counts) - (counts - 1) / 2)[which])
    return float(np.asarray(np.corrcoef(np.stack(ranks)))[0, 1])


def summarised(diff: pa.Table) -> pa.Table:
    rows = []
    for pool in pool_by_pool(diff):
        before, after = (to_numpy(pool[f"rating_{end}"]) for end in _ENDS)
        both = ~np.isnan(after - before)
        change = (after - before)[both]
        was_top, is_top = (_is_top(pool, places) for places in _places(pool))
        row = (
            pool["pool"][0].as_py(),
            len(pool),
            *(pc.sum(pc.equal(pool["status"], status)).as_py() for status in STATUSES),
            *((change.mean(), np.abs(change).max()) if len(change) else (None, None)),
            _spearman(before[both], after[both]),
            is_top[was_top].mean() if was_top.any() else None,
        )
        rows.append(dict(zip(SUMMARY.names, row, strict=True)))
    return pa.Table.from_pylist(rows, SUMMARY)


def arranged(diff: pa.Table, sort: str = "rating", top: int | None = None) -> pa.Table:
    """In the order that was asked for, or only the `top` who moved most."""
    check_top(top)
    if sort == "rating":
        return diff if top is None else movers(diff, top)
    if sort != "rank":
        raise UsageError(f'sort is "rating" or "rank", not {sort!r}.')
    moved = np.abs(
        np.concatenate([np.zeros(0), *(np.subtract(*_places(pool)) for pool in pool_by_pool(diff))])
    )
    order = np.argsort(-moved, kind="stable")
    return diff.take(order if top is None else order[moved[order] > 0][:top])
