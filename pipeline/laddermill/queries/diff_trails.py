"""Two sides' ratings after each match, followed to where they first differ.

Both wait on disk, and are then compared for a few players at a time, so the rows may be in any order.
"""

import datetime as dt
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import find, one_array, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.base.spool import Spool, Spooled
from laddermill.model.calendar import NEVER
from laddermill.replay.view import LadderView

_ROWS_AT_ONCE = 1 << 19
# Later than any row.
END = np.iinfo(np.int64).max
# A table is in the order of play if so many of its players' last rows are their last matches.
_IN_ORDER = 0.75


def ladder_chunks(view: LadderView, day: dt.date, codes: np.ndarray) -> Iterator[pa.Table]:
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


class Trail:
    """One side's rows, numbered in their order."""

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
        """With nulls for END."""
        wanted, parts = np.unique(rows[rows != END]), []
        for own, (start, spooled) in zip(
            np.split(wanted, np.searchsorted(wanted, [start for start, _ in self._chunks[1:]])),
            self._chunks,
            strict=False,
        ):
            if len(own):
                part = spooled.glance().take(own - start)
                ids = part["match_id"].cast(pa.string())
                parts.append(part.drop_columns("match_id").append_column("match_id", ids))
        table = pa.concat_tables(parts or [self._no_rows])
        return table.take(pa.array(np.searchsorted(wanted, rows), mask=rows == END))


@dataclass
class Parting:
    """For each player, numbers of rows, or END."""

    # Their last row in the table.
    last: np.ndarray
    # The first match after which the sides differ. Where one side lacks that match, only the other has a row.
    ours: np.ndarray
    theirs: np.ndarray
    # Our first row that the table has with another rating.
    unequal: np.ndarray
    shared_rows: int = 0


def last_rows(trail: Trail, players: int) -> np.ndarray:
    last = np.full(players, -1)
    for chunk in trail.keyed(False):
        np.maximum.at(last, to_numpy(chunk["key"]), to_numpy(chunk["row"]))
    return np.where(last < 0, END, last)


def parting_of(spool: Spool, ours: Trail, theirs: Trail, players: int, tolerance: float) -> Parting:
    found = Parting(*np.full((4, players), END))
    both = (chunk for trail in (ours, theirs) for chunk in trail.keyed(trail is ours))
    for part in spool.partition(both, ours.count + theirs.count, _ROWS_AT_ONCE):
        # Partitions keep the order of their rows.
        columns = {name: to_numpy(part[name]) for name in part.column_names}
        cut = np.count_nonzero(columns["is_ours"])
        keys = np.flatnonzero(np.bincount(columns["key"]))
        numbers = np.zeros(keys[-1] + 1, np.intp)
        numbers[keys] = np.arange(len(keys))
        columns["key"] = numbers.take(columns["key"])
        sides = ({name: values[own] for name, values in columns.items()} for own in np.s_[:cut, cut:])
        own = _follow(next(sides), next(sides), len(keys), tolerance)
        for name in ("last", "ours", "theirs", "unequal"):
            getattr(found, name)[keys] = getattr(own, name)
        found.shared_rows += own.shared_rows
    return found


def _follow(ours: dict[str, np.ndarray], theirs: dict[str, np.ndarray], players: int, most: float) -> Parting:
    def least(who: np.ndarray, rows: np.ndarray, which: np.ndarray) -> np.ndarray:
        result = np.full(players, END)
        np.minimum.at(result, who[which], rows[which])
        return result

    def greatest(who: np.ndarray, rows: np.ndarray, which: np.ndarray | slice = slice(None)) -> np.ndarray:
        result = np.full(players, -1)
        np.maximum.at(result, who[which], rows[which])
        return result

    twin = find(theirs["seat"], ours["seat"])
    is_shared = twin >= 0
    twin, who, line = twin[is_shared], theirs["key"][is_shared], theirs["row"][is_shared]
    row = ours["row"].take(twin)
    unequal = least(who, row, np.abs(ours["rating"].take(twin) - theirs["rating"][is_shared]) > most)
    unequal_line = least(who, line, row == unequal.take(who))
    agrees = row < unequal.take(who)
    last, latest_line = (
        greatest(theirs["key"], theirs["row"]),
        greatest(who, line, row == greatest(who, row)[who]),
    )

    # A match that one side lacks is no difference if the two agree again after it.
    is_lost = ours["counts"] & (ours["row"] > greatest(who, row, agrees).take(ours["key"]))
    is_lost[twin] = False
    first = np.minimum(unequal, least(ours["key"], ours["row"], is_lost & (last >= 0).take(ours["key"])))
    is_extra = theirs["counts"] & ~is_shared
    in_order = (latest_line == greatest(who, line))[np.bincount(who, minlength=players) > 1]
    if in_order.sum() >= _IN_ORDER * len(in_order):
        is_extra &= theirs["row"] > greatest(who, line, agrees).take(theirs["key"])
        is_extra &= theirs["row"] < unequal_line.take(theirs["key"])
        extra = least(theirs["key"], theirs["row"], is_extra)
    else:
        extra = least(theirs["key"], theirs["row"], is_extra)
        last = np.where((extra != END) & (unequal == END), extra, latest_line)
    # Of a match that only the table has and one that only we have, ours has a known place.
    is_theirs = (extra != END) & (first == unequal)
    return Parting(
        np.where(last < 0, END, last),
        np.where(is_theirs, END, first),
        np.select([is_theirs, first == unequal], [extra, unequal_line], END),
        unequal,
        len(twin),
    )
