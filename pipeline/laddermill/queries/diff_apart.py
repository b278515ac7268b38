"""Two ladders or tables compared, with leads to the causes of their differences."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import sorted_distinct, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.spool import Spool, temporary_spool
from laddermill.base.text import quoted
from laddermill.base.workers import local_runtime, read_ahead
from laddermill.io.listing import LOG_ENDINGS
from laddermill.model.calendar import NEVER, Day
from laddermill.model.roster import Roster
from laddermill.queries.diff import allowance, compare, named
from laddermill.queries.diff_tables import RatingsTable
from laddermill.queries.diff_trails import END, Trail, ladder_chunks, last_rows, parting_of
from laddermill.queries.standings import standings_on
from laddermill.replay.view import LadderView
from laddermill.store.folder import Folder

Side = LadderView | RatingsTable


@dataclass
class Apart:
    table: pa.Table
    sides: list[Side]
    # With `match_id`: the players of the earliest match that differs. A side that lacks it has no rating.
    earliest: pa.Table | None = None
    shared_rows: int = 0

    @property
    def view(self) -> LadderView | None:
        return _last_ladder(self.sides)

    @property
    def has_ranks(self) -> bool:
        tables = [side for side in self.sides if isinstance(side, RatingsTable)]
        return all("rank" in table.columns and not _is_trail(table) for table in tables)


def is_table(path: Path) -> bool:
    """A name like a table's is one, even if it is mistyped."""
    return path.is_file() or (not path.exists() and path.name.lower().endswith(LOG_ENDINGS))


def _last_ladder(sides: list[Any]) -> LadderView | None:
    return next((side for side in reversed(sides) if isinstance(side, LadderView)), None)


def _is_trail(side: Side) -> bool:
    return isinstance(side, RatingsTable) and "match_id" in side.columns


def diff_apart(
    *given: Any, as_of: Day | None, pool: str | None = None, tolerance: float | None = None
) -> Apart:
    """Each side is a view, a path or a frame. A ladder is taken on `as_of`, or else on its own day."""
    opened = [LadderView(Folder(s).open()) if isinstance(s, Path) and not is_table(s) else s for s in given]
    view = _last_ladder(opened)
    sides = [side if isinstance(side, LadderView) else RatingsTable(side, view) for side in opened]
    # The side that can tell the other its pool goes first, and is "ours".
    order = sorted((0, 1), key=lambda n: -2 if (own := sides[n]) is view else -_knows_pools(own))
    everyone, standings, trails = Roster(), {}, {}
    with local_runtime() as runtime, temporary_spool(runtime) as spool:
        for number in order:
            side = sides[number]
            if isinstance(side, LadderView):
                standings[number] = standings_on(side, as_of)
                if any(map(_is_trail, sides)):
                    index = side.index
                    codes = everyone.add(
                        pa.table({"pool": index.pools.take(index.pool), "player": index.names})
                    )
                    trails[number] = Trail(
                        spool, read_ahead(ladder_chunks(side, side.day(as_of), codes)), _NO_ROWS
                    )
                continue
            pools = [name for own in standings.values() for name in pc.unique(own["pool"]).to_pylist()]
            side.take_pool([pool] if pool else pools)
            if _is_trail(side):
                trails[number] = Trail(spool, read_ahead(side.chunks(everyone)), side.no_rows())
                if len(trails) < 2:
                    standings[number] = _standings(
                        trails[number], last_rows(trails[number], len(everyone)), everyone
                    )
            else:
                standings[number] = side.standings()
        result, firsts = Apart(pa.table({}), sides), pa.nulls(len(everyone), pa.string())
        if len(trails) == 2:
            ours, theirs = (trails[number] for number in order)
            standings[order[1]], firsts = _followed(result, spool, ours, theirs, everyone, pool, tolerance)

    is_own = all(isinstance(side, LadderView) or side.is_own for side in sides)
    table = compare(
        standings[0],
        standings[1],
        tolerance=tolerance if is_own or tolerance is not None else allowance(None),
    )
    for side in [s for s in sides if isinstance(s, LadderView) and s.labels.names is not None][-1:]:
        table = named(side, table)
    if trails:
        codes = everyone.add(table)
        table = table.append_column("first_match", firsts.take(pa.array(codes, mask=codes >= len(firsts))))
    if pool is not None and not len(table := table.filter(pc.equal(table["pool"], pool))):
        raise DataError(f"Neither side has a pool {quoted(pool)}.")
    result.table = table
    return result


_NO_ROWS = pa.schema({"rating": pa.float64(), "match_id": pa.string(), "time": pa.int64()}).empty_table()


def _knows_pools(side: Side) -> bool:
    return isinstance(side, LadderView) or "pool" in side.columns


def _standings(trail: Trail, last: np.ndarray, everyone: Roster) -> pa.Table:
    table, players = trail.take(last), everyone.to_arrow()
    return (
        table.append_column("pool", players["pool"])
        .append_column("player", players["player"])
        .filter(last != END)
    )


def _followed(
    result: Apart,
    spool: Spool,
    ours: Trail,
    theirs: Trail,
    everyone: Roster,
    pool: str | None,
    tolerance: float | None,
) -> tuple[pa.Table, pa.Array]:
    """The table's standings, and everyone's first match that differs. `result` gains the earliest."""
    found, players = parting_of(spool, ours, theirs, len(everyone), allowance(tolerance)), everyone.to_arrow()
    if not found.shared_rows:
        found.ours[:] = found.theirs[:] = END
    own, other = ours.take(found.ours), theirs.take(found.theirs)
    firsts = pc.coalesce(own["match_id"], other["match_id"])
    asked = to_numpy(firsts.is_valid()) & (pool is None or to_numpy(pc.equal(players["pool"], pool)))
    # A match that we lack has no place among ours, but it comes before the first one that it upsets.
    is_extra = asked & (found.ours == END)
    player = int(np.where(asked, found.ours, END).argmin()) if asked.any() else 0
    upset, first = found.unequal[is_extra].min(initial=END), found.ours[asked].min(initial=END)
    if is_extra.any() and (
        upset <= first or len(pc.unique(ours.take(np.array([upset, first]))["match_id"])) == 1
    ):
        player = int(np.where(is_extra, found.theirs, END).argmin())
    columns = {"match_id": firsts, "ours": own["rating"], "theirs": other["rating"]}
    columns |= {"time": own["time"]} if "time" in own.column_names else {}
    table = pa.table({"pool": players["pool"], "player": players["player"], **columns}).filter(asked)
    result.earliest = table.filter(pc.equal(table["match_id"], firsts[player])) if len(table) else table
    result.shared_rows = found.shared_rows
    return _standings(theirs, found.last, everyone), firsts


def days_of(view: LadderView, players: pa.Table, until: dt.date) -> dict[dt.date, tuple[int, int]]:
    """For each day with matches, how many of these players played on it, and how many others."""
    index, calendar, roster = view.index, view.calendar, Roster.from_arrow(players)
    is_one = roster.add(pa.table({"pool": index.pools.take(index.pool), "player": index.names})) < len(
        players
    )
    counts, carried = {}, np.zeros(0, np.int64)
    for matches in view.replay_input.batches(NEVER, calendar.end_of(until)):
        matches = matches.filter(matches.arrival >= 0)
        if not matches:
            continue
        days = calendar.days_of(matches.time) + dt.date(1970, 1, 1).toordinal()
        # A day may go on in the next batch.
        pairs = sorted_distinct(
            np.concatenate([carried, np.repeat(days, matches.sizes) << 32 | matches.player])
        )
        carried = pairs[pairs >> 32 == days[-1]]
        days, starts, sizes = np.unique(pairs >> 32, return_index=True, return_counts=True)
        among = np.add.reduceat(is_one.take(pairs & 0xFFFFFFFF), starts, dtype=np.int64)
        for day, some, size in zip(days.tolist(), among.tolist(), sizes.tolist(), strict=True):
            counts[dt.date.fromordinal(day)] = some, size - some
    return counts
