"""Stored and new matches as rows of hashes, which is how the ledger compares them.

Each assertion is stored once, under an arrival that tells its copy and its line. It is *held*, in the
ladder's segments, if it is rated as itself, and otherwise it is *inactive*.

Ladders store some of these hashes, so their values must never change.
"""

import functools
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from laddermill.base.arrays import among, any_between, is_in, nth_of_each, one_array, run_starts, to_numpy
from laddermill.base.compiling import inlined, kernel, readonly
from laddermill.base.hashing import id_keys, mix, mixed
from laddermill.base.packing import unpacked
from laddermill.base.spool import Spool, Spooled
from laddermill.base.workers import Runtime
from laddermill.model.calendar import FOREVER, NEVER, Calendar
from laddermill.model.matches import (
    ABSENT,
    ANNULLED,
    FORCED,
    HOME,
    KEEPS_POSITION,
    PER_MATCH,
    PER_SEAT,
    Batch,
    Extent,
    Matches,
    as_batch,
)
from laddermill.model.roster import Codes, Roster, first_of_each
from laddermill.model.settings import Log
from laddermill.store.catalog import LINE_BITS, Input, Segment
from laddermill.store.reader import VersionReader

ENTRY = np.dtype([("content", "u8"), ("players", "u8"), ("time", "i8"), ("arrival", "i8")])
_BLANK_BITS = np.array(np.inf).view(np.uint64)[()]
# Every declared column of `Matches` is hashed: these by the kernel, and all others after it.
_IN_KERNEL = ("time", "flags", "player", "side", "place", "left", "score", "order")
# These say where a row is, and nothing of its match.
_NOT_HASHED = ("arrival", "row")
# A salt tells one column's values from another's. Stored hashes were made with these.
_SALTS = {"order_rest": 0, "weight": 0, "share": 5, "handicap": 8}


def entries(matches: Matches, codes: np.ndarray, persons: np.ndarray) -> np.ndarray:
    """An ENTRY for each match. `content` hashes all but the id, and `players` only who played.

    For each code of the roster, `codes` has what stands for it in `content`, and `persons` in `players`.
    """
    rows = np.zeros(len(matches), ENTRY)
    scores, orders = _bits(matches.score), _bits(matches.order)
    _fingerprint(as_batch(matches), scores, orders, readonly(codes), readonly(persons), rows)

    # A further column counts only where it has a value, so declaring one changes no stored hash.
    of_matches, of_seats = _further_columns(matches, PER_MATCH), _further_columns(matches, PER_SEAT)
    if (handicap := of_matches.pop("handicap", None)) is not None:
        # One side's handicap is the other's, negated, whichever is written first.
        of_seats["handicap"] = np.repeat(handicap, matches.sizes) * np.where(matches.side, -1, 1)
    if (against := of_seats.get("stat_against")) is not None:
        # Two blank cells say no more than a log without these columns.
        of_seats["stat_against"] = np.where(np.isnan(against) & np.isnan(matches.filled("stat")), 0, against)
    for name, column in of_matches.items():
        content = mixed(rows["content"] ^ _salt(name) ^ (bits := _bits(column)))
        rows["content"] = np.where(_has_value(name, bits), content, rows["content"])
    for name, column in of_seats.items():
        seats = mixed(mixed(codes[matches.player].astype(np.uint64) + _salt(name)) ^ (bits := _bits(column)))
        total = np.add.reduceat(seats * _has_value(name, bits), matches.offsets[:-1])
        rows["content"] = np.where(total == 0, rows["content"], mixed(rows["content"] ^ total))
    # An annulment borrows its cells from the match, and is the same whichever version that was.
    rows["content"][np.flatnonzero(matches.flags & ANNULLED)] = ANNULLED
    return rows


def _further_columns(matches: Matches, names: Sequence[str]) -> dict[str, np.ndarray]:
    columns = {name: getattr(matches, name) for name in names if name not in _IN_KERNEL + _NOT_HASHED}
    return {name: column for name, column in columns.items() if column is not None and len(column)}


def _salt(name: str) -> np.uint64:
    return np.uint64(_SALTS.get(name, zlib.crc32(name.encode())) << 32)


def _bits(values: np.ndarray | None) -> np.ndarray:
    """The numbers as integers, with one for all NaNs and one for both zeros."""
    numbers = np.zeros(0) if values is None else np.where(np.isnan(values), np.inf, values) + 0.0
    return readonly(numbers.astype(np.float64, copy=False).view(np.uint64))


def _has_value(name: str, bits: np.ndarray) -> np.ndarray | bool:
    return name not in ABSENT or bits != _bits(np.array([ABSENT[name]]))


@inlined
def _bits_at(column: np.ndarray, index: int) -> np.uint64:
    return np.uint64(column[index] if len(column) else _BLANK_BITS)


@kernel
def _fingerprint(
    batch: Batch,
    scores: np.ndarray,
    orders: np.ndarray,
    codes: np.ndarray,
    persons: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Sums make the hashes blind to the order of sides, and of the seats in a side."""
    for match in range(len(rows)):
        content = side = players = np.uint64(0)
        stop = batch.offsets[match + 1]
        for seat in range(batch.offsets[match], stop):
            home = 1 if batch.flags[match] & HOME and batch.side[seat] == 0 else 0
            facts = np.int64(codes[batch.player[seat]]) << 20 | np.int64(batch.place[seat]) << 2
            facts |= np.int64(batch.left[seat]) << 1 | home
            side += mix(mix(np.uint64(facts)) ^ _bits_at(scores, seat))
            players += persons[batch.player[seat]]
            if seat + 1 == stop or batch.side[seat + 1] != batch.side[seat]:
                content += mix(side)
                side = np.uint64(0)
        row = rows[match]
        row["content"] = mix(mix(content ^ np.uint64(batch.time[match])) ^ _bits_at(orders, match))
        row["players"], row["time"], row["arrival"] = players, batch.time[match], batch.arrival[match]


def numbered(hashes: np.ndarray) -> np.ndarray:
    """Make equal hashes distinct by counting them off, so that the n-th rematch pairs with the n-th."""
    return mixed(hashes + nth_of_each(hashes))


@dataclass(frozen=True)
class Context:
    """What every step of the ledger needs to know of the command."""

    # The version to build on.
    reader: VersionReader
    roster: Roster
    # Applies aliases and `ignore_case`, so that a renamed player's matches are still known.
    true_names: Callable[[pa.Array], pa.Array]
    are_unrated: Callable[[Matches], np.ndarray]
    # Whether only a leaver can make a match unrated, as nobody is banned or merged.
    rates_all_finished: bool
    log: Log
    calendar: Calendar
    # No held match up to this time may change, and none may be added.
    closed_until: int
    spool: Spool
    runtime: Runtime
    # The files that the ladder has taken: hash -> origin -> dataset. A run on them raises no new stop.
    known_files: Mapping[str, Mapping[str | int, str]]

    @property
    def must_reorder(self) -> bool:
        """Whether the stored matches of one time follow another rule than the settings have."""
        version = self.reader.version
        return bool(version.segments) and version.is_ordered_by_id != self.log.order_by_id

    @functools.cached_property
    def as_read(self) -> np.ndarray:
        """Each code as itself, so that every spelling of a name is a player."""
        return np.arange(len(self.roster), dtype=np.int32)

    @functools.cached_property
    def _names(self) -> pa.Array:
        return self.true_names(self.roster.names.strings)

    @functools.cached_property
    def persons(self) -> np.ndarray:
        """For each code, a hash of who that is, in whichever pool."""
        return id_keys(self._names)[0]

    @functools.cached_property
    def as_rated(self) -> np.ndarray:
        """For each code, the first one of the same player in the same pool."""
        if self._names.equals(self.roster.names.strings):
            return self.as_read
        return first_of_each(pa.array(Codes().encode(self._names, self.roster.names.tags))).astype(np.int32)


# Where a row lies. All but the last are batches of matches.
HELD, INACTIVE, FRESH, VOIDS = range(4)
# Without gaps between its fields, NumPy moves a record in one piece.
ROW = np.dtype(
    [
        # Two hashes of the id, or 0. An integer id is its own `check`.
        ("key", "u8"),
        ("check", "i8"),
        # Hashes of all but the id: with the names as they were spelled, and as they are rated.
        ("content", "u8"),
        ("rated", "u8"),
        ("players", "u8"),
        ("time", "i8"),
        ("arrival", "i8"),
        # The arrival by which the match is ordered. A correction keeps the position of what it corrects.
        ("position", "i8"),
        # The number of its batch, and in the low 32 bits its row there.
        ("address", "i8"),
        ("pool", "i4"),
        ("source", "i4"),  # An index of the ladder's inputs.
        ("storage", "u1"),
        ("has_id", "?"),
        ("is_forced", "?"),
        ("is_asserted", "?"),  # False for a row that only keeps a position, or is withdrawn.
        ("is_withdrawn", "?"),
        ("is_new", "?"),  # Its origin did not have it before this command.
        ("annuls", "?"),
        ("turn", "u1"),  # Of the versions of an id, those of a later turn win. See versions.py.
    ],
    align=True,
)
NO_ROWS = np.zeros(0, ROW)


def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    # As bytes, since NumPy copies records field by field.
    return np.concatenate([np.ascontiguousarray(rows).view(np.uint8) for rows in (NO_ROWS, *parts)]).view(ROW)


def in_order(rows: np.ndarray) -> np.ndarray:
    return rows.take(np.argsort(rows["arrival"], kind="stable"))


def line_of(arrival: np.ndarray) -> np.ndarray:
    return np.asarray(arrival & (1 << LINE_BITS) - 1)


def version_of(rows: np.ndarray) -> np.ndarray:
    """One number for all that a row says, its id included, as `digests` gives for matches."""
    return np.asarray(rows["key"] + rows["content"])


def rematches(rows: np.ndarray) -> np.ndarray:
    """For rows in order of arrival, a hash that is equal for the n-th such row of any two copies."""
    return mixed(rows["rated"] + nth_of_each(rows["rated"], rows["arrival"] >> LINE_BITS))


def lacking(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The rows that the others have neither by id nor by content."""
    is_lacking = ~is_in(rematches(rows), rematches(others))
    return rows.compress(is_lacking & ~(rows["has_id"] & is_in(rows["key"], others["key"])))


def identity(rows: np.ndarray, content: str = "content") -> np.ndarray:
    """What a match is known by: its id, or else all that its row says."""
    return np.where(rows["has_id"], rows["key"], rows[content])


@dataclass(frozen=True)
class FreshBatch:
    """A batch of this command's matches, which waits in the spool."""

    extent: Extent
    spooled: Spooled
    arrival_base: int = 0
    # For each of its codes, the ladder's.
    codes: np.ndarray | None = None

    @classmethod
    def of(cls, matches: Matches, spool: Spool, arrival_base: int = 0) -> Self:
        return cls(matches.extent(), spool.put(matches.to_arrow()), arrival_base)

    def load(self) -> Matches:
        return self._numbered(self.spooled.load())

    def glance(self) -> Matches:
        return self._numbered(self.spooled.glance())

    def has_leavers(self) -> bool:
        return bool(to_numpy(one_array(self.spooled.glance()["seats"]).values.field("left")).any())

    def ids(self) -> pa.Array:
        return one_array(unpacked(self.spooled.glance().select(["id"]))["id"]).drop_null()

    def _numbered(self, table: pa.Table) -> Matches:
        matches = Matches.from_arrow(table)
        if self.codes is not None:
            matches = replace(matches, player=self.codes.take(matches.player))
        return replace(matches, arrival=matches.arrival + self.arrival_base) if self.arrival_base else matches


class Batches:
    """The held segments, the inactive ones and the fresh batches, numbered in that order."""

    def __init__(self, context: Context) -> None:
        self.context, version = context, context.reader.version
        self.stored: list[Segment] = [*version.segments, *version.inactive]
        self.fresh: list[FreshBatch] = []
        self._held = len(version.segments)
        self._load_stored = functools.lru_cache(4)(context.reader.load)
        # For the bases of some copies, the new line of each old one.
        self._new_lines: dict[int, np.ndarray] = {}

    def __getitem__(self, number: int) -> Segment | FreshBatch:
        return self.stored[number] if number < len(self.stored) else self.fresh[number - len(self.stored)]

    def __len__(self) -> int:
        return len(self.stored) + len(self.fresh)

    def storage_of(self, number: int) -> int:
        return HELD if number < self._held else INACTIVE if number < len(self.stored) else FRESH

    def load(self, number: int) -> Matches:
        batch = self[number]
        if isinstance(batch, FreshBatch):
            return batch.load()
        matches = self._load_stored(batch)
        for base in self._renumbered_in(batch):
            lines, new = matches.arrival - base, self._new_lines[base]
            moves = (lines >= 0) & (lines < len(new))
            moves &= (matches.time > self.context.closed_until) | (self.storage_of(number) == INACTIVE)
            matches = replace(
                matches, arrival=np.where(moves, base + new.take(lines, mode="clip"), matches.arrival)
            )
        return matches

    def renumber(self, base: int, new_lines: np.ndarray) -> None:
        """Move the stored rows of a copy to these lines, which must keep their order."""
        self._new_lines[base] = new_lines

    def _renumbered_in(self, segment: Segment) -> list[int]:
        lowest, highest = segment.arrivals
        return [base for base, new in self._new_lines.items() if base <= highest and base + len(new) > lowest]

    def is_as_stored(self, number: int, matches: Matches | None = None) -> bool:
        """Whether a stored batch needs no new file, once it is renumbered or has these `matches`."""
        segment = self.stored[number]
        if matches is None and not self._renumbered_in(segment):
            return True
        now, was = self.load(number) if matches is None else matches, self._load_stored(segment)
        return np.array_equal(now.arrival, was.arrival) and np.array_equal(now.flags, was.flags)

    def between(self, first: int = NEVER, last: int = FOREVER) -> list[int]:
        extents = ((number, self[number].extent) for number in range(len(self)))
        return [
            number for number, extent in extents if extent.first_time <= last and extent.last_time >= first
        ]

    def may_have(self, number: int, keys: np.ndarray, checks: np.ndarray) -> bool:
        """Whether a batch may have one of these ids, going by what is known without loading it."""
        batch = self[number]
        if batch.extent.without_id == batch.extent.count or not len(keys):
            return False
        if batch.extent.id_range:
            return any_between(checks, *batch.extent.id_range)
        if isinstance(batch, FreshBatch):
            return True
        assert batch.index is not None
        return bool(among(keys, to_numpy(one_array(self.context.reader.blobs.get(batch.index)["key"]))).any())

    def rows(self, number: int, pick: Callable[[Matches], np.ndarray] | None = None) -> np.ndarray:
        matches = self.load(number)
        picked = np.arange(len(matches)) if pick is None else np.flatnonzero(pick(matches))
        return self.rows_at(number, matches, picked)

    def rows_at(self, number: int, matches: Matches, picked: np.ndarray) -> np.ndarray:
        rows = fingerprints(self.context, matches if len(picked) == len(matches) else matches.take(picked))
        rows["address"], rows["storage"] = number << 32 | picked, self.storage_of(number)
        return rows

    def of_copies(
        self, copies: Sequence[Input], first: int = NEVER, last: int = FOREVER
    ) -> Iterator[tuple[int, Matches, np.ndarray]]:
        """Each stored batch that has assertions of these copies in this span, and which rows they are."""
        slots = np.unique([copy.arrival_base >> LINE_BITS for copy in copies])
        first = max(first, min((copy.first_time for copy in copies), default=FOREVER))
        last = min(last, max((copy.last_time for copy in copies), default=NEVER))

        def may_hold(segment: Segment) -> bool:
            lowest, highest = (arrival >> LINE_BITS for arrival in segment.arrivals)
            is_in_span = segment.extent.first_time <= last and segment.extent.last_time >= first
            return is_in_span and bool(((slots >= lowest) & (slots <= highest)).any())

        def own_rows(number: int) -> tuple[int, Matches, np.ndarray]:
            matches = self.load(number)
            is_own = among(matches.arrival >> LINE_BITS, slots) & (matches.flags & KEEPS_POSITION == 0)
            return number, matches, np.flatnonzero(is_own & (matches.time >= first) & (matches.time <= last))

        return self.context.runtime.threads.map(
            own_rows, (n for n, each in enumerate(self.stored) if may_hold(each))
        )

    def rows_of(self, copies: Sequence[Input], first: int = NEVER, last: int = FOREVER) -> np.ndarray:
        """The stored assertions of these copies in this span, in order of arrival."""
        return in_order(joined(self.rows_at(*found) for found in self.of_copies(copies, first, last)))

    def fetch(self, rows: np.ndarray) -> Matches:
        """The whole matches behind one or more rows, in their order."""
        addresses, order = np.unique(rows["address"], return_inverse=True)
        groups = np.split(addresses, np.flatnonzero(run_starts(addresses >> 32))[1:])
        parts = [self.load(int(group[0] >> 32)).take(group & 0xFFFFFFFF) for group in groups]
        return Matches.concat(parts).take(order)


def fingerprints(context: Context, matches: Matches) -> np.ndarray:
    """A ROW for each match, without the fields that say where it lies."""
    found, rows = entries(matches, context.as_read, context.persons), np.zeros(len(matches), ROW)
    for name in ("content", "players", "time", "arrival"):
        rows[name] = found[name]
    if context.as_rated is not context.as_read:
        found = entries(matches, context.as_rated, context.persons)
    rows["rated"], rows["position"], rows["has_id"] = found["content"], matches.arrival, matches.has_id
    if matches.ids is not None:
        rows["key"], rows["check"] = (np.where(rows["has_id"], each, 0) for each in id_keys(matches.ids))
    rows["pool"] = context.roster.names.tags[matches.player[matches.offsets[:-1]]]
    rows["is_forced"], rows["is_asserted"] = matches.flags & FORCED > 0, matches.flags & KEEPS_POSITION == 0
    rows["annuls"] = matches.flags & ANNULLED > 0
    return rows


def digests(context: Context, matches: Matches) -> np.ndarray:
    """One number for all that each row says, its id included."""
    content = entries(matches, context.as_read, context.persons)["content"]
    if matches.ids is None:
        return content
    return np.where(matches.has_id, content + id_keys(matches.ids)[0], content)
