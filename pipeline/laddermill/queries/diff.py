"""Two standings compared, and within one ladder the causes of each change."""

import datetime as dt
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from laddermill.errors import DataError
from laddermill.model.calendar import Day
from laddermill.model.roster import Roster
from laddermill.queries.standings import STANDINGS, nullable, ranked_players, standings_on, with_tiers
from laddermill.rating.state import PENALTY, RATED, SET
from laddermill.replay.cursor import Cursor
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import one_array, to_numpy
from laddermill.store.folder import Folder
from laddermill.text import listed, quoted

PARTS = ("from_play", "from_decay", "from_carry", "from_penalties", "from_set")
_TALLIES = ("games", "wins", "draws", "losses")
_ORDER = [
    ("pool", "ascending"),
    ("rating_to", "descending"),
    ("rating_from", "descending"),
    ("player", "ascending"),
]


def compare(
    before: pa.Table, after: pa.Table, parts: dict[str, tuple[np.ndarray, np.ndarray]] | None = None
) -> pa.Table:
    """`parts` are further columns, each given for the rows of `before` and of `after`."""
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
    tallies = {name: np.where(gone, 0, spread(1, name) - np.nan_to_num(spread(0, name))) for name in _TALLIES}
    for name in set(_TALLIES) - set(before.column_names).intersection(after.column_names):
        tallies[name][:] = np.nan  # Hindsight's tables have only the games.
    changed = (rating_from != rating_to) | np.any(np.nan_to_num(list(tallies.values())), axis=0)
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
    for side, name in (
        enumerate(("tier_from", "tier_to")) if "tier" in (*before.column_names, *after.column_names) else ()
    ):
        table, row = (before, after)[side], np.full(len(everyone), -1)
        row[rows[side]] = np.arange(len(table))
        tiers = (
            one_array(table["tier"]) if "tier" in table.column_names else pa.nulls(len(table), pa.string())
        )
        columns[name] = tiers.take(nullable(row, row < 0))
    names = everyone.to_arrow()
    return pa.table({"pool": names["pool"], "player": names["player"], **columns}).sort_by(_ORDER)


def named(view: LadderView, diff: pa.Table) -> pa.Table:
    """With display names, if the ladder has any, which stand before the tiers."""
    diff = view.labels.with_names(diff)
    return diff.select(sorted(diff.column_names, key=lambda name: name.startswith("tier_")))


def differs(diff: pa.Table) -> bool:
    ranks = (diff[name].fill_null(0) for name in ("rank_from", "rank_to"))
    return bool(pc.any(pc.or_(pc.not_equal(diff["status"], "same"), pc.not_equal(*ranks))).as_py())


def with_games(diff: pa.Table, least: int | None) -> pa.Table:
    """Only those who played at least so many games in between."""
    return diff if least is None else diff.filter(pc.greater_equal(pc.abs(diff["games"]), least))


def movers(diff: pa.Table, count: int) -> pa.Table:
    """The players whose ratings moved most, either way."""
    change = np.nan_to_num(np.abs(to_numpy(one_array(diff["rating_change"]))))
    order = np.argsort(-change, kind="stable")[:count]
    return diff.take(order[change[order] > 0])


class Causes:
    """Sums for each player, of all that has moved their rating since the cursor's time, by cause."""

    def __init__(self, view: LadderView, cursor: Cursor) -> None:
        self._view, self._cursor = view, cursor
        self._stored = {name: np.zeros(len(view.index)) for name in PARTS}

    def up_to(self, day: dt.date) -> dict[str, np.ndarray]:
        """Moves the cursor to the end of that day. Idle effects count once they show, stored or not."""
        sums = self._stored
        for matches, events in self._cursor.events_to(self._view.calendar.end_of(day)):
            change = events["rating_after"] - events["rating_before"]
            for name, kind in (("from_play", RATED), ("from_penalties", PENALTY), ("from_set", SET)):
                np.add.at(sums[name], matches.player, np.where(events["kind"] == kind, change, 0))
            np.add.at(sums["from_decay"], matches.player, events["decay_change"])
            np.add.at(sums["from_carry"], matches.player, events["carry_change"])
        idle = self._view.after_idle(self._cursor.states, day)
        pending = {
            "from_decay": idle.after_decay - self._cursor.states["rating"],
            "from_carry": idle.rating - idle.after_decay,
        }
        return {name: values + pending.get(name, 0) for name, values in sums.items()}


def diff_days(view: LadderView, a: Day, b: Day, pool: str | None) -> pa.Table:
    day_from, day_to, in_pool = view.day(a), view.day(b), view.index.in_pool(pool)
    days = sorted([day_from, day_to])
    cursor = view.cursor(view.calendar.end_of(days[0]), view.calendar.end_of(days[1]))
    tracked, sums, ends = Causes(view, cursor), [], []
    for day in days:
        sums.append(tracked.up_to(day))
        players, table = ranked_players(view, cursor.states, day)
        table = with_tiers(view, day, players, table)
        ends.append((players[in_pool[players]], table.filter(in_pool[players])))
    parts = {name: sums[1][name] - sums[0][name] for name in PARTS}

    if day_from > day_to:
        ends.reverse()
        parts = {name: 0 - values for name, values in parts.items()}
    (players_from, before), (players_to, after) = ends
    causes = {name: (values[players_from], values[players_to]) for name, values in parts.items()}
    return named(view, compare(before, after, causes))


def diff_apart(*sides: LadderView | Path, as_of: Day | None, pool: str | None = None) -> pa.Table:
    """Compare two ladders or snapshot files. Each ladder is taken on `as_of`, or else on its own day."""

    opened = [LadderView(Folder(s).open()) if isinstance(s, Path) and not s.is_file() else s for s in sides]
    table = compare(*(_read_snapshot(s) if isinstance(s, Path) else standings_on(s, as_of) for s in opened))
    for side in [s for s in opened if isinstance(s, LadderView) and s.labels.names is not None][-1:]:
        table = named(side, table)
    if pool is not None and not len(table := table.filter(pc.equal(table["pool"], pool))):
        raise DataError(f"Neither side has a pool {quoted(pool)}.")
    return table


def _read_snapshot(path: Path) -> pa.Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(path.read_bytes()))
        headers = file.schema_arrow.names
        names = ["pool", "player", "rank", "rating", *(_TALLIES if "wins" in headers else ["games"])]
        if missing := [name for name in names if name not in headers]:
            raise DataError(
                f"{path} is not a snapshot or a leaderboard: it has no column {listed(missing)}. "
                "If it is a log, make a ladder of it with laddermill run, and compare that."
            )
        fields = [*map(STANDINGS.field, names), *[pa.field("tier", pa.string())] * ("tier" in headers)]
        table = file.read(names := [field.name for field in fields]).select(names).cast(pa.schema(fields))
        table.validate(full=True)
    except (OSError, KeyError, ValueError, pa.ArrowException):
        raise DataError(
            f"{path} is not a snapshot or a leaderboard of Laddermill's in Parquet, or it is damaged."
        ) from None
    if len(Roster.from_arrow(table)) < len(table):
        raise DataError(f"{path} lists a player twice. Give the snapshot of one day.")
    return table
