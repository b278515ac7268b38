"""Two ladders or tables compared, and traced back to the match where they first differ.

Both sides are spooled, and then compared for a few players at a time, so the rows may be in any order.
"""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import find, one_array, sorted_distinct, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys, mixed
from laddermill.base.spool import Spool, Spooled, temporary_spool
from laddermill.base.text import quoted
from laddermill.base.workers import local_runtime, read_ahead
from laddermill.io.filters import LOG_ENDINGS
from laddermill.model.calendar import NEVER, Day
from laddermill.model.roster import Roster
from laddermill.queries.diff.changes import allowance, compare, named
from laddermill.queries.diff.tables import RatingsTable
from laddermill.queries.standings import standings_on
from laddermill.replay.cursor import are_real
from laddermill.replay.view import LadderView
from laddermill.store.folder import Folder

_ROWS_AT_ONCE = 1 << 19
# Later than any row.
_END = np.iinfo(np.int64).max
# A table is in the order of play if so many of its players' last rows are their last matches.
_IN_ORDER = 0.75
_NO_ROWS = pa.schema({"rating": pa.float64(), "match_id": pa.string(), "time": pa.int64()}).empty_table()


def _ladder_chunks(view: LadderView, day: dt.date, codes: np.ndarray) -> Iterator[pa.Table]:
    """A row for each player in each match that has an id. `codes` has one for each of its players."""
    end = view.calendar.end_of(day)
    for matches, events in view.cursor(NEVER, end, with_ids=True).events_to(end):
        if matches.ids is not None:
            rows, after = np.repeat(np.arange(len(matches)), matches.sizes), events["rating_after"].copy()
            table = pa.table(
                {
                    "code": codes.take(matches.player),
                    "rating": after,
                    "match_id": matches.ids.take(rows),
                    "time": matches.time.take(rows),
                    "moved": after != events["rating_before"],
                }
            )
            yield table.filter(table["match_id"].is_valid()) if matches.ids.null_count else table


class RatingHistory:
    """One side's rating after each match, as spooled rows that are numbered in their order."""

    def __init__(self, spool: Spool, chunks: Iterable[pa.Table], no_rows: pa.Table) -> None:
        self._chunks: list[tuple[int, Spooled]] = []
        self.count = 0
        for chunk in filter(len, chunks):
            self._chunks.append((self.count, spool.put(chunk)))
            self.count += len(chunk)
        self._no_rows = no_rows

    def keyed(self, is_ours: bool) -> Iterator[pa.Table]:
        for start, spooled in self._chunks:
            chunk = spooled.load()
            ids, codes = one_array(chunk["match_id"]), to_numpy(chunk["code"])
            yield pa.table(
                {
                    "key": codes.view(np.uint32),
                    "seat": id_keys(ids)[0] + mixed(~codes),
                    "rating": chunk["rating"],
                    "row": np.arange(start, start + len(chunk)),
                    "is_ours": np.full(len(chunk), is_ours),
                    # Whether it matters if the other side lacks the row.
                    "counts": chunk["moved"] if "moved" in chunk.column_names else ids.is_valid(),
                }
            )

    def take(self, rows: np.ndarray) -> pa.Table:
        """The rows of these numbers, with a row of nulls for _END."""
        wanted, parts = np.unique(rows[rows != _END]), []
        of_each_chunk = np.split(wanted, np.searchsorted(wanted, [start for start, _ in self._chunks[1:]]))
        for own, (start, spooled) in zip(of_each_chunk, self._chunks, strict=False):
            if len(own):
                part = spooled.glance().take(own - start)
                ids = part["match_id"].cast(pa.string())
                parts.append(part.drop_columns("match_id").append_column("match_id", ids))
        table = pa.concat_tables(parts or [self._no_rows])
        return table.take(pa.array(np.searchsorted(wanted, rows), mask=rows == _END))


@dataclass
class FirstDifference:
    """Where each player's two histories first differ. The arrays hold row numbers, or _END for none."""

    # The player's last row in the table.
    last: np.ndarray
    # The first match after which the sides differ. Where one side lacks that match, only the other has a row.
    ours: np.ndarray
    theirs: np.ndarray
    # Our first row that the table has with another rating.
    unequal: np.ndarray
    shared_rows: int = 0


def _last_rows(history: RatingHistory, players: int) -> np.ndarray:
    last = np.full(players, -1)
    for chunk in history.keyed(False):
        np.maximum.at(last, to_numpy(chunk["key"]), to_numpy(chunk["row"]))
    return np.where(last < 0, _END, last)


def _first_difference(
    spool: Spool, ours: RatingHistory, theirs: RatingHistory, players: int, tolerance: float
) -> FirstDifference:
    found = FirstDifference(*np.full((4, players), _END))
    both = (chunk for history in (ours, theirs) for chunk in history.keyed(history is ours))
    for part in spool.partition(both, ours.count + theirs.count, _ROWS_AT_ONCE):
        # Partitions keep the order of their rows.
        columns = {name: to_numpy(part[name]) for name in part.column_names}
        cut = np.count_nonzero(columns["is_ours"])
        keys = np.flatnonzero(np.bincount(columns["key"]))
        numbers = np.zeros(keys[-1] + 1, np.intp)
        numbers[keys] = np.arange(len(keys))
        columns["key"] = numbers.take(columns["key"])
        sides = ({name: values[own] for name, values in columns.items()} for own in np.s_[:cut, cut:])
        own = _compare_rows(next(sides), next(sides), len(keys), tolerance)
        for name in ("last", "ours", "theirs", "unequal"):
            getattr(found, name)[keys] = getattr(own, name)
        found.shared_rows += own.shared_rows
    return found


def _compare_rows(
    ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray], players: int, most: float
) -> FirstDifference:
    def least(who: np.ndarray, rows: np.ndarray, which: np.ndarray) -> np.ndarray:
        result = np.full(players, _END)
        np.minimum.at(result, who[which], rows[which])
        return result

    def greatest(who: np.ndarray, rows: np.ndarray, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        result = np.full(players, -1)
        np.maximum.at(result, who[which], rows[which])
        return result

    partner = find(theirs["seat"], ours["seat"])
    is_shared = partner >= 0
    partner, who, line = partner[is_shared], theirs["key"][is_shared], theirs["row"][is_shared]
    row = ours["row"].take(partner)
    unequal = least(who, row, np.abs(ours["rating"].take(partner) - theirs["rating"][is_shared]) > most)
    unequal_line = least(who, line, row == unequal.take(who))
    agrees = row < unequal.take(who)
    last = greatest(theirs["key"], theirs["row"])
    latest_line = greatest(who, line, row == greatest(who, row)[who])

    # A match that one side lacks is no difference if the two agree again after it.
    is_lost = ours["counts"] & (ours["row"] > greatest(who, row, agrees).take(ours["key"]))
    is_lost[partner] = False
    first = np.minimum(unequal, least(ours["key"], ours["row"], is_lost & (last >= 0).take(ours["key"])))
    is_extra = theirs["counts"] & ~is_shared
    in_order = (latest_line == greatest(who, line))[np.bincount(who, minlength=players) > 1]
    if in_order.sum() >= _IN_ORDER * len(in_order):
        is_extra &= theirs["row"] > greatest(who, line, agrees).take(theirs["key"])
        is_extra &= theirs["row"] < unequal_line.take(theirs["key"])
        extra = least(theirs["key"], theirs["row"], is_extra)
    else:
        extra = least(theirs["key"], theirs["row"], is_extra)
        last = np.where((extra != _END) & (unequal == _END), extra, latest_line)
    # If each side has a match that the other lacks, report ours, whose position is known.
    is_theirs = (extra != _END) & (first == unequal)
    return FirstDifference(
        np.where(last < 0, _END, last),
        np.where(is_theirs, _END, first),
        np.select([is_theirs, first == unequal], [extra, unequal_line], _END),
        unequal,
        len(partner),
    )


Side = LadderView | RatingsTable


@dataclass
class RatingsDiff:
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
        return all("rank" in table.columns and not _is_history(table) for table in tables)


def is_table(path: Path) -> bool:
    """Whether the path is a file, or is missing and has the ending of a table."""
    return path.is_file() or (not path.exists() and path.name.lower().endswith(LOG_ENDINGS))


def _last_ladder(sides: list[Any]) -> LadderView | None:
    return next((side for side in reversed(sides) if isinstance(side, LadderView)), None)


def _is_history(side: Side) -> bool:
    return isinstance(side, RatingsTable) and "match_id" in side.columns


def diff_sides(
    *given: Any, as_of: Day | None, pool: str | None = None, tolerance: float | None = None
) -> RatingsDiff:
    """Compare two sides, each a view, a path or a frame. A ladder is taken on `as_of`, or on its own day."""
    opened = [LadderView(Folder(s).open()) if isinstance(s, Path) and not is_table(s) else s for s in given]
    view = _last_ladder(opened)
    sides = [side if isinstance(side, LadderView) else RatingsTable(side, view) for side in opened]
    # A ladder, or else a side with a pool column, is read first and is "ours". The other may need its pool.
    order = sorted((0, 1), key=lambda n: (sides[n] is not view, not _knows_pools(sides[n])))
    everyone, standings, histories = Roster(), {}, {}
    with local_runtime() as runtime, temporary_spool(runtime) as spool:
        for number in order:
            side = sides[number]
            if isinstance(side, LadderView):
                standings[number] = standings_on(side, as_of)
                if any(map(_is_history, sides)):
                    chunks = _ladder_chunks(side, side.day(as_of), everyone.add(side.index.table()))
                    histories[number] = RatingHistory(spool, read_ahead(chunks), _NO_ROWS)
                continue
            pools = [name for own in standings.values() for name in pc.unique(own["pool"]).to_pylist()]
            side.infer_pool([pool] if pool else pools)
            if _is_history(side):
                histories[number] = RatingHistory(spool, read_ahead(side.chunks(everyone)), side.no_rows())
                if len(histories) < 2:
                    last = _last_rows(histories[number], len(everyone))
                    standings[number] = _standings(histories[number], last, everyone)
            else:
                standings[number] = side.standings()
        result, firsts = RatingsDiff(pa.table({}), sides), pa.nulls(len(everyone), pa.string())
        if len(histories) == 2:
            ours, theirs = (histories[number] for number in order)
            standings[order[1]], firsts = _trace_back(result, spool, ours, theirs, everyone, pool, tolerance)

    is_own = all(isinstance(side, LadderView) or side.is_own for side in sides)
    if tolerance is None and not is_own:
        tolerance = allowance(None)  # Another program may count games otherwise, so ratings alone decide.
    table = compare(standings[0], standings[1], tolerance=tolerance)
    if with_names := [s for s in sides if isinstance(s, LadderView) and s.labels.names is not None]:
        table = named(with_names[-1], table)
    if histories:
        codes = everyone.add(table)
        table = table.append_column("first_match", firsts.take(pa.array(codes, mask=codes >= len(firsts))))
    if pool is not None and not len(table := table.filter(pc.equal(table["pool"], pool))):
        raise DataError(f"Neither side has a pool {quoted(pool)}.")
    result.table = table
    return result


def _knows_pools(side: Side) -> bool:
    return isinstance(side, LadderView) or "pool" in side.columns


def _standings(history: RatingHistory, last: np.ndarray, everyone: Roster) -> pa.Table:
    table, players = history.take(last), everyone.to_arrow()
    table = table.append_column("pool", players["pool"]).append_column("player", players["player"])
    return table.filter(last != _END)


def _trace_back(
    result: RatingsDiff,
    spool: Spool,
    ours: RatingHistory,
    theirs: RatingHistory,
    everyone: Roster,
    pool: str | None,
    tolerance: float | None,
) -> tuple[pa.Table, pa.Array]:
    """The table's standings, and each player's first match that differs. Sets `result.earliest`."""
    found, players = (
        _first_difference(spool, ours, theirs, len(everyone), allowance(tolerance)),
        everyone.to_arrow(),
    )
    if not found.shared_rows:
        found.ours[:] = found.theirs[:] = _END
    own, other = ours.take(found.ours), theirs.take(found.theirs)
    firsts = pc.coalesce(own["match_id"], other["match_id"])
    asked = to_numpy(firsts.is_valid()) & (pool is None or to_numpy(pc.equal(players["pool"], pool)))
    # A match that we lack has no position in our history, but precedes the first match whose rating differs.
    is_extra = asked & (found.ours == _END)
    player = int(np.where(asked, found.ours, _END).argmin()) if asked.any() else 0
    unequal, first = found.unequal[is_extra].min(initial=_END), found.ours[asked].min(initial=_END)
    if is_extra.any() and (
        unequal <= first or len(pc.unique(ours.take(np.array([unequal, first]))["match_id"])) == 1
    ):
        player = int(np.where(is_extra, found.theirs, _END).argmin())
    columns = {"match_id": firsts, "ours": own["rating"], "theirs": other["rating"]}
    if "time" in own.column_names:
        columns["time"] = own["time"]
    table = pa.table({"pool": players["pool"], "player": players["player"], **columns}).filter(asked)
    result.earliest = table.filter(pc.equal(table["match_id"], firsts[player])) if len(table) else table
    result.shared_rows = found.shared_rows
    return _standings(theirs, found.last, everyone), firsts


def days_of(view: LadderView, players: pa.Table, until: dt.date) -> dict[dt.date, tuple[int, int]]:
    """For each day with matches, how many of these players played on it, and how many others."""
    calendar = view.calendar
    is_one = Roster.from_arrow(players).add(view.index.table()) < len(players)
    counts, carried = {}, np.zeros(0, np.int64)
    for matches in view.replay_input.batches(NEVER, calendar.end_of(until)):
        matches = view.replay_input.with_copies(matches.filter(are_real(matches)))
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
