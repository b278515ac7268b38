"""Which matches differ between two versions of a ladder, whether a run or an update made the later one."""

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from msgspec.structs import replace

from laddermill.base.arrays import among, any_between, find, is_in, one_array, to_numpy
from laddermill.base.hashing import id_keys, mixed
from laddermill.base.limits import Sizes
from laddermill.base.spool import Spool
from laddermill.ledger.rows import entries, numbered
from laddermill.model.calendar import FOREVER, NEVER
from laddermill.model.matches import HOME, Matches
from laddermill.model.roster import Roster
from laddermill.store.catalog import Counts
from laddermill.store.reader import VersionReader

# For each column that is read without being named: whether a match has a value in it.
FILLED: dict[str, Callable[[Matches], np.ndarray | bool]] = {
    "match_id": lambda each: each.has_id,
    "disconnected": lambda each: each.any_seat(each.left > 0),
    "score": lambda each: each.score is not None and each.any_seat(~np.isnan(each.score)),
    "order": lambda each: each.order is not None and each.order != np.inf,
    "team": lambda each: each.side[each.offsets[1:] - 1] + 1 < each.sizes,
    "neutral": lambda each: each.flags & HOME == 0,
    "has_advantage": lambda each: each.flags & HOME > 0,
}
MATCH = np.dtype(
    [
        ("time", "i8"),
        ("arrival", "i8"),
        ("key", "u8"),  # Of the id, or 0.
        ("players", "u8"),
        ("outcome", "u8"),  # Who had which place.
        ("named", "i4", 2),  # The codes of its first and its last player.
        ("seats", "i4"),
        ("has_id", "?"),
        ("filled", "u1"),  # A bit for each of FILLED.
    ]
)
_NONE = np.zeros(0, MATCH)


def bit_of(column: str) -> int:
    return 1 << list(FILLED).index(column)


class Difference(NamedTuple):
    """Records of MATCH, in replay order. All but `come` are of the earlier version."""

    # The matches for which the other version has none of the same time and players.
    gone: np.ndarray = _NONE
    come: np.ndarray = _NONE
    # The matches that have lost the values of some columns, which are marked in `filled`.
    blanked: np.ndarray = _NONE
    # The matches that have swapped with one of the same file and time that shares a player.
    reordered: np.ndarray = _NONE


class Side:
    """One version, with its players as hashes, since two rosters may number them differently."""

    def __init__(
        self, reader: VersionReader, roster: Roster, true_names: Callable[[pa.Array], pa.Array]
    ) -> None:
        self.reader, self.roster = reader, roster
        self._persons = id_keys(true_names(roster.names.strings))[0]
        self._codes = (mixed(id_keys(roster.pools.strings)[0])[roster.names.tags] ^ self._persons).astype(
            np.int32
        )

    def batches(self, skipped: Collection[str], times: np.ndarray | None) -> Iterator[Matches]:
        segments = [each for each in self.reader.version.segments if each.file not in skipped]
        if times is None:
            return self.reader.whole_times(segments)
        segments = [s for s in segments if any_between(times, s.extent.first_time, s.extent.last_time)]
        return filter(
            None, (each.filter(among(each.time, times)) for each in self.reader.whole_times(segments))
        )

    def marks(self, matches: Matches | None) -> np.ndarray:
        """One number for all that each match says, its id included."""
        if not matches:
            return np.zeros(0, np.uint64)
        return np.asarray(entries(matches, self._codes, self._persons)["content"] + _keys(matches))

    def records(self, matches: Matches | None, which: np.ndarray) -> np.ndarray:
        if not matches or not which.any():
            return _NONE
        matches = matches.filter(which)
        rows, starts = np.zeros(len(matches), MATCH), matches.offsets[:-1]
        rows["time"], rows["arrival"], rows["seats"] = matches.time, matches.arrival, matches.sizes
        rows["key"], rows["has_id"] = _keys(matches), matches.has_id
        rows["players"] = np.add.reduceat(self._persons[matches.player], starts)
        rows["outcome"] = np.add.reduceat(self._persons[matches.player] * mixed(matches.place), starts)
        rows["named"] = matches.player[np.stack([starts, matches.offsets[1:] - 1], axis=1)]
        for name, is_filled in FILLED.items():
            rows["filled"] |= is_filled(matches) * np.uint8(bit_of(name))
        return rows

    def files_of(self, matches: Matches, origins: list[str]) -> np.ndarray:
        """For each match, which of these origins it is from, or -1."""
        numbers, version = {origin: number for number, origin in enumerate(origins)}, self.reader.version
        of_input = np.array([numbers.get(copy.origin, -1) for copy in version.inputs])
        return np.asarray(of_input[version.sources_of(matches.arrival)])

    def turns(self, matches: Matches, rows: np.ndarray, files: np.ndarray) -> np.ndarray:
        """The `rows`, once for each of their seats, sorted by file and player and else in their order."""
        seats, of_seat = matches.seats_of(rows), np.repeat(rows, matches.sizes[rows])
        return np.asarray(of_seat[np.lexsort([self._codes[matches.player[seats]], files[of_seat]])])


def _keys(matches: Matches) -> np.ndarray:
    if matches.ids is None:
        return np.zeros(len(matches), np.uint64)
    return np.where(matches.has_id, id_keys(matches.ids)[0], np.uint64(0))


def difference(old: Side, new: Side, times: np.ndarray | None, origins: list[str]) -> Difference:
    """Compare the matches of these sorted `times`, or all. Changes of order count within these `origins`."""
    count = min(len(old.roster), len(new.roster))
    shared: set[str] = set()
    if old.roster is new.roster or old.roster.to_arrow()[:count].equals(new.roster.to_arrow()[:count]):
        shared = set.intersection(*({s.file for s in side.reader.version.segments} for side in (old, new)))
    gone, come, blanked, reordered = ([_NONE] for _ in range(4))
    for was, now in _same_spans(old.batches(shared, times), new.batches(shared, times)):
        if was is None and times is None and not any(map(len, gone)):
            break  # The rest are only added, and are left out of `come`.
        before, after = old.marks(was), new.marks(now)
        if np.array_equal(before, after):
            continue
        partner, is_new = _paired(before, after)
        if was and now and origins and (np.diff(partner[partner >= 0]) < 0).any():
            # If one of several identical rows has come or gone, there is no telling which.
            is_sure = ~is_in(before, np.concatenate([before[partner < 0], after[is_new]]))
            files = old.files_of(was, origins)
            rows = np.flatnonzero(is_sure & (files >= 0) & (files == new.files_of(now, origins)[partner]))
            earlier = old.turns(was, rows, files)
            later = old.turns(was, rows[np.argsort(partner[rows])], files)
            reordered.append(old.records(was, np.isin(np.arange(len(was)), earlier[earlier != later])))
        olds, news = old.records(was, partner < 0), new.records(now, is_new)
        partner, is_new = _paired(*(mixed(rows["time"]) + rows["players"] for rows in (olds, news)))
        gone.append(olds[partner < 0])
        come.append(news[is_new])
        olds = olds[partner >= 0]
        news = news[partner[partner >= 0]]
        olds["filled"] &= ~news["filled"]
        # Another winner would contradict the old score, so that is rightly gone.
        olds["filled"][olds["outcome"] != news["outcome"]] &= ~np.uint8(bit_of("score"))
        blanked.append(olds[olds["filled"] > 0])
    return Difference(*map(np.concatenate, (gone, come, blanked, reordered)))


def _paired(old: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each old hash, the index of an equal new one or -1. For each new hash, whether it is left over."""
    partner, is_left = find(numbered(old), numbered(new)), np.ones(len(new), bool)
    is_left[partner[partner >= 0]] = False
    return partner, is_left


def unpaired(
    old: np.ndarray, new: np.ndarray, mark: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The records of each that are left once those with equal marks are paired, one to one."""
    partner, is_left = _paired(mark(old), mark(new))
    return old[partner < 0], new[is_left]


def _same_spans(*streams: Iterator[Matches]) -> Iterator[list[Matches | None]]:
    """The streams' matches, cut at the same times. None stands for a stream that has ended."""
    heads = [next(stream, None) for stream in streams]
    while any(heads):
        until = min(int(head.time[-1]) for head in heads if head)
        yield [head and head.between(NEVER, until) for head in heads]
        heads = [
            head and (head.between(until, FOREVER) or next(stream, None))
            for head, stream in zip(heads, streams, strict=True)
        ]


def run_counts(
    old: VersionReader,
    new: VersionReader,
    roster: Roster,
    are_unrated: Callable[[Matches], np.ndarray],
    spool: Spool,
    sizes: Sizes,
) -> Counts:
    """What a run adds, corrects and removes in the ladder that it replaces. `roster` is the run's.

    A match is known by its id, or else by its mark. Names count as they are spelled, without the aliases.
    """

    def tables() -> Iterator[pa.Table]:
        for reader, own_roster in ((old, old.roster()), (new, roster)):
            side = Side(reader, own_roster, lambda names: names)
            for matches in reader.matches():
                marks, is_new = side.marks(matches), np.full(len(matches), reader is new)
                keys = np.where(matches.has_id, _keys(matches), marks)
                is_unrated = are_unrated(matches) if reader is new else is_new
                yield pa.table({"key": keys, "mark": marks, "is_new": is_new, "is_unrated": is_unrated})

    paired = corrected = unrated = 0
    for table in spool.partition(tables(), old.version.matches + new.version.matches, sizes.working_rows):
        key, mark, is_new, is_unrated = (to_numpy(one_array(column)) for column in table.columns)
        _, was, now = np.intersect1d(numbered(key[~is_new]), numbered(key[is_new]), return_indices=True)
        paired += len(now)
        corrected += int(np.count_nonzero(mark[~is_new][was] != mark[is_new][now]))
        unrated += int(is_unrated.sum() - is_unrated[is_new][now].sum())
    return replace(
        new.version.counts,
        added=new.version.matches - paired,
        corrected=corrected,
        removed=old.version.matches - paired,
        duplicates=new.version.counts.duplicates + paired - corrected,
        unrated=unrated,
    )
