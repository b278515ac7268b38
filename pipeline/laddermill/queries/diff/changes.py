"""Two standings compared, how far apart they are, and within one ladder the causes of each change."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import one_array, to_numpy
from laddermill.base.errors import UsageError
from laddermill.model.calendar import Day
from laddermill.model.matches import Matches
from laddermill.model.roster import Roster
from laddermill.queries.diff.played import Played
from laddermill.queries.diff.tables import TALLIES
from laddermill.queries.health import ELSEWHERE, Causes
from laddermill.queries.standings import check_top, nullable, pool_by_pool, ranked_players, with_tiers
from laddermill.replay.view import LadderView

_TOLERANCE = 1e-6
_ORDER = [
    ("pool", "ascending"),
    ("rating_to", "descending"),
    ("rating_from", "descending"),
    ("player", "ascending"),
]


def allowance(tolerance: float | None) -> float:
    """The largest difference that counts as none. In floats, 1500.2 is a little over 0.1 from 1500.1."""
    if tolerance is not None and not tolerance >= 0:
        raise UsageError(f"tolerance cannot be {tolerance}. Give 0 or more.")
    return _TOLERANCE if tolerance is None else tolerance * (1 + 1e-8)


def compare(
    before: pa.Table,
    after: pa.Table,
    parts: dict[str, tuple[np.ndarray, np.ndarray]] | None = None,
    tolerance: float | None = None,
) -> pa.Table:
    """A row for each player of either table.

    `parts` are further columns, each given for the rows of `before` and of `after`. With a `tolerance`, only
    ratings decide who has changed. Without one, the counts of games do too.
    """
    everyone = Roster()
    rows = everyone.add(before), everyone.add(after)

    def spread(side: int, name: str) -> np.ndarray:
        values = np.full(len(everyone), np.nan)
        if name in (before, after)[side].column_names:
            values[rows[side]] = to_numpy(one_array((before, after)[side][name]))
        return values

    def whole(values: np.ndarray) -> pa.Array:
        return nullable(np.nan_to_num(values).astype(np.int32), np.isnan(values))

    rank_from, rank_to, rating_from, rating_to = (
        spread(side, name) for name in ("rank", "rating") for side in (0, 1)
    )
    gone = np.isnan(rating_to)
    tallies = {name: np.where(gone, 0, spread(1, name) - np.nan_to_num(spread(0, name))) for name in TALLIES}
    for name in set(TALLIES) - set(before.column_names).intersection(after.column_names):
        tallies[name][:] = np.nan  # Hindsight's tables have only the games.
    changed = np.abs(rating_to - rating_from) > allowance(tolerance)
    if tolerance is None:
        changed |= np.any(np.nan_to_num(list(tallies.values())), axis=0)
    status = np.select([np.isnan(rating_from), gone, changed], [0, 1, 2], 3)
    columns = {
        "status": pa.array(["new", "gone", "changed", "same"]).take(status),
        "rank_from": whole(rank_from),
        "rank_to": whole(rank_to),
        "rank_change": whole(rank_from - rank_to),
        "rating_from": nullable(rating_from),
        "rating_to": nullable(rating_to),
        "rating_change": nullable(rating_to - rating_from),
        **{name: whole(values) for name, values in tallies.items()},
    }
    for name, sides in (parts or {}).items():
        columns[name] = np.zeros(len(everyone))
        columns[name][rows[0]], columns[name][rows[1]] = sides
    if "tier" in (*before.column_names, *after.column_names):
        for name, table, codes in (("tier_from", before, rows[0]), ("tier_to", after, rows[1])):
            columns[name] = pa.nulls(len(everyone), pa.string())
            if "tier" in table.column_names:
                row = np.full(len(everyone), -1)
                row[codes] = np.arange(len(table))
                columns[name] = one_array(table["tier"]).take(nullable(row, row < 0))
    names = everyone.to_arrow()
    return pa.table({"pool": names["pool"], "player": names["player"], **columns}).sort_by(_ORDER)


def named(view: LadderView, diff: pa.Table) -> pa.Table:
    """Add display names, if the ladder has any, before the columns of tiers."""
    diff = view.labels.with_names(diff)
    return diff.select(
        sorted(diff.column_names, key=lambda name: (name == ELSEWHERE, name.startswith("tier_")))
    )


def differs(diff: pa.Table, by_rank: bool) -> bool:
    rank_from, rank_to = (diff[name].fill_null(0) for name in ("rank_from", "rank_to"))
    has_changes = pc.any(pc.not_equal(diff["status"], "same")).as_py()
    return bool(has_changes) or (by_rank and not rank_from.equals(rank_to))


def with_games(diff: pa.Table, least: int | None) -> pa.Table:
    """The rows of the players who played at least so many games in between."""
    if least is not None and 0 < len(diff) == diff["games"].null_count:
        raise UsageError("The games in between are not known, since a table has no column games.")
    return diff if least is None else diff.filter(pc.greater_equal(pc.abs(diff["games"]), least))


def movers(diff: pa.Table, count: int) -> pa.Table:
    """The players whose ratings moved most, either way."""
    change = np.nan_to_num(np.abs(to_numpy(one_array(diff["rating_change"]))))
    change[to_numpy(pc.equal(diff["status"], "same"))] = 0
    order = np.argsort(-change, kind="stable")[:count]
    return diff.take(order[change[order] > 0])


def diff_days(view: LadderView, a: Day, b: Day, pool: str | None, tolerance: float | None = None) -> pa.Table:
    day_from, day_to, in_pool = view.day(a), view.day(b), view.index.in_pool(pool)
    tracked, played, sums, ends = Causes(view), Played(view), [], []

    def on_events(matches: Matches, events: np.ndarray) -> None:
        tracked.add(matches, events)
        played.add(matches, events)

    for day, states in view.replay_days(sorted([day_from, day_to]), on_events):
        sums.append(tracked.totals(states, day))
        players, table = ranked_players(view, states, day)
        table = with_tiers(view, day, players, table).drop_columns(list(TALLIES))
        for name, counts in played.tallies(states, players).items():
            table = table.append_column(name, pa.array(counts))
        ends.append((players[in_pool[players]], table.filter(in_pool[players])))
    parts = {name: sums[1][name] - sums[0][name] for name in tracked.names}

    if day_from > day_to:
        ends.reverse()
        parts = {name: 0 - values for name, values in parts.items()}
    (players_from, before), (players_to, after) = ends
    causes = {name: (values[players_from], values[players_to]) for name, values in parts.items()}
    return named(view, compare(before, after, causes, tolerance))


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


def _ranks(pool: pa.Table) -> list[np.ndarray]:
    """Each side's ranks, with NaN for none. If either side has none at all, both go by rating."""
    if all(pool[f"rank_{end}"].null_count < len(pool) for end in _ENDS):
        return [to_numpy(pool[f"rank_{end}"]).astype(float) for end in _ENDS]
    ratings = (pool[f"rating_{end}"] for end in _ENDS)
    return [
        np.where(to_numpy(own.is_valid()), to_numpy(pc.rank(own, "descending", tiebreaker="min")), np.nan)
        for own in ratings
    ]


def within_top(diff: pa.Table, count: int | None) -> pa.Table:
    """The rows of the players who are among the first `count` of their pool in either standing."""
    check_top(count, "within")
    if count is None or not len(diff):
        return diff
    return diff.filter(np.concatenate([np.fmin(*_ranks(pool)) <= count for pool in pool_by_pool(diff)]))


def _is_top(pool: pa.Table, ranks: np.ndarray) -> np.ndarray:
    """A mask of the first _TOP players. Ties go by name, as on a leaderboard."""
    rows = np.flatnonzero(~np.isnan(ranks))
    ranked = pa.table({"place": ranks[rows], "player": pool["player"].take(rows)})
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
        was_top, is_top = (_is_top(pool, ranks) for ranks in _ranks(pool))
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
    """The diff in the order that was asked for, or only the `top` players who moved most."""
    check_top(top)
    if sort == "rating":
        return diff if top is None else movers(diff, top)
    if sort != "rank":
        raise UsageError(f'sort is "rating" or "rank", not {sort!r}.')
    moved = np.abs(
        np.concatenate([np.zeros(0), *(np.subtract(*_ranks(pool)) for pool in pool_by_pool(diff))])
    )
    order = np.argsort(-moved, kind="stable")
    return diff.take(order if top is None else order[moved[order] > 0][:top])
