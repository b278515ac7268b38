"""The one shape of a log in memory: columns per match, and columns per seat. A duel has two seats."""

from collections import namedtuple
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, NamedTuple, Self, TypeAlias, get_args, get_origin

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import is_in, offsets_of, one_array, ranges, sort_order, to_numpy
from laddermill.base.compiling import readonly
from laddermill.base.packing import unpacked

NO_PLACE = 0

# The bits of Matches.flags. Only the first and the last three are ever stored.
HOME = 1  # Side 0 has the advantage.
SELF_PLAY = 2  # Two of its names are one player.
IS_SET_RATING = 4  # Not a match but a dated row of the ratings file, with one seat.
WATCHED = 8  # The replay reports what happens in it.
UNPLAYED = 16  # A fixture, which is only there to be predicted.
KEEPS_POSITION = 32  # It is not the row that its arrival names, and only takes that row's position.
FORCED = 64  # It was fed with --reread, and counts even if it is an old version.
ANNULLED = 128  # A known id that came back as unplayed or skipped. Such rows are always inactive.
# No replay sees those, so there the bit marks the match before it, as the pool that links its pool sees it.
LINKED_COPY = ANNULLED


class _Per(NamedTuple):
    """Declares a column. An optional one has the value that stands in for it where a batch lacks it."""

    unit: Literal["match", "seat"]
    absent: float | None = None
    # The range of a column of numbers that a log gives where the settings name it.
    allowed: tuple[float, float] | None = None
    # What an empty cell of such a column stands for, if not for `absent`.
    blank: float | None = None


# Far beyond any game's figures, and small enough that sums of their squares stay finite.
_ANY_STAT = (-(10**18), 10**18)
# Tables have these as int16 unless a match is too large for that.
_STORED_NARROW = ("side", "place")


@dataclass(frozen=True)
class Extent:
    """What is known of a batch without loading it."""

    count: int
    first_time: int
    last_time: int
    without_id: int
    # The lowest and highest id, where the ids are integers.
    id_range: tuple[int, int] | None
    # Rising integer ids cannot repeat, which spares the search for duplicates.
    ids_rise: bool
    # Both are 0 where an earlier release stored the batch.
    seats: int = field(default=0, compare=False)
    most_players: int = field(default=0, compare=False)

    @property
    def duels(self) -> int:
        """How many duels would take as much room."""
        return max(self.count, self.seats // 2)


@dataclass(frozen=True)
class Matches:
    """Reading, joining, storing, fingerprints, kernels and the export follow the columns declared here."""

    time: Annotated[np.ndarray, _Per("match")]  # int64
    arrival: Annotated[np.ndarray, _Per("match")]  # int64; rises with copy and line
    flags: Annotated[np.ndarray, _Per("match")]  # uint8
    offsets: np.ndarray  # int32; match i has the seats from offsets[i] up to offsets[i + 1]
    player: Annotated[np.ndarray, _Per("seat")]  # int32, a code in the roster, which also tells the pool
    side: Annotated[np.ndarray, _Per("seat")]  # int32, from 0; the seats of a side are adjacent
    place: Annotated[np.ndarray, _Per("seat")]  # int32, from 1 without gaps, or all NO_PLACE
    left: Annotated[np.ndarray, _Per("seat")]  # uint8
    score: Annotated[np.ndarray | None, _Per("seat", absent=np.nan)] = None  # float64, of the whole side
    order: Annotated[np.ndarray | None, _Per("match", absent=np.inf)] = None  # float64
    # What `order` has lost of a whole number that is too large for a float.
    order_rest: Annotated[np.ndarray | None, _Per("match", absent=0.0)] = None
    weight: Annotated[np.ndarray | None, _Per("match", absent=1.0, allowed=(0, limits.WEIGHT))] = None
    # What side 0 is given.
    handicap: Annotated[np.ndarray | None, _Per("match", absent=0.0, allowed=(-10_000, 10_000))] = None
    # How much of the match the player took part in.
    share: Annotated[np.ndarray | None, _Per("seat", absent=1.0, allowed=(0, 1))] = None
    # The player's own figure, such as kills, and what is subtracted from it. NaN is unknown.
    stat: Annotated[np.ndarray | None, _Per("seat", absent=np.nan, allowed=_ANY_STAT)] = None
    stat_against: Annotated[np.ndarray | None, _Per("seat", 0.0, allowed=_ANY_STAT, blank=np.nan)] = None
    # The row of the logs that each seat came from, as float64. Only `annotate` needs it, and none is stored.
    row: Annotated[np.ndarray | None, _Per("seat", absent=np.nan)] = None
    ids: pa.Array | None = None  # int64 or string

    def __len__(self) -> int:
        return len(self.time)

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def are_duels(self) -> bool:
        # A set rating, whose `arrival` is negative, has one seat.
        return len(self.player) == 2 * len(self) and (not len(self) or self.arrival.min() >= 0)

    @property
    def most_players(self) -> int:
        return 2 if self.are_duels else int(self.sizes.max(initial=2))

    @property
    def has_id(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.ids is None else to_numpy(self.ids.is_valid())

    def extent(self) -> Extent:
        id_range, ids_rise = None, False
        without_id = len(self) if self.ids is None else self.ids.null_count
        if self.ids is not None and pa.types.is_integer(self.ids.type) and without_id < len(self):
            ids = to_numpy(self.ids.drop_null())
            id_range, ids_rise = (int(ids.min()), int(ids.max())), bool((ids[1:] > ids[:-1]).all())
        span = int(self.time.min()), int(self.time.max())
        return Extent(len(self), *span, without_id, id_range, ids_rise, len(self.player), self.most_players)

    def filled(self, name: str) -> np.ndarray:
        """A column, with the value that stands in for it if this batch lacks it."""
        column: np.ndarray | None = getattr(self, name)
        if column is None:
            return np.full(len(self.player if name in PER_SEAT else self), ABSENT[name])
        return column

    def any_seat(self, condition: np.ndarray) -> np.ndarray:
        """For each match, whether the condition holds on one of its seats."""
        if self.are_duels:
            return np.asarray(condition[::2] | condition[1::2])
        return np.logical_or.reduceat(condition, self.offsets[:-1])

    def seats_of(self, rows: np.ndarray) -> np.ndarray:
        starts = self.offsets[rows]
        return ranges(starts, self.offsets[rows + 1] - starts)

    def take(self, rows: np.ndarray) -> Self:
        ids = None if self.ids is None else self.ids.take(rows)
        if self.are_duels:
            # Both seats are moved as one value of twice the size.
            columns = {name: column.take(rows) for name, column in self._columns(PER_MATCH).items()}
            for name, column in self._columns(PER_SEAT).items():
                columns[name] = column.reshape(-1, 2).take(rows, axis=0).ravel()
            return replace(
                self, offsets=np.arange(0, 2 * len(rows) + 1, 2, dtype=np.int32), ids=ids, **columns
            )
        return self._select(rows, self.seats_of(rows), offsets_of(self.sizes[rows]), ids)

    def filter(self, keep: np.ndarray) -> Self:
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def slice(self, start: int, stop: int) -> Self:
        stop = min(stop, len(self))
        if start == 0 and stop == len(self):
            return self
        offsets = self.offsets[start : stop + 1]
        ids = None if self.ids is None else self.ids[start:stop]
        return self._select(slice(start, stop), slice(offsets[0], offsets[-1]), offsets - offsets[0], ids)

    def between(self, after: int, until: int) -> Self:
        """The matches of a sorted batch that are later than `after`, up to and including `until`."""
        start, stop = np.searchsorted(self.time, [after, until], side="right")
        return self.slice(int(start), int(stop))

    def _select(self, rows: Any, seats: Any, offsets: np.ndarray, ids: pa.Array | None) -> Self:
        columns = {name: column[rows] for name, column in self._columns(PER_MATCH).items()}
        columns |= {name: column[seats] for name, column in self._columns(PER_SEAT).items()}
        return replace(self, offsets=offsets, ids=ids, **columns)

    def _columns(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    def sorted(self) -> Self:
        """By time. Matches of one time keep their order."""
        return self._sorted_by(self.time)

    def in_replay_order(self, by_id: bool) -> Self:
        """By time, then by `order`, then by id where all of that time are whole numbers, then by arrival."""
        ids = self._ids_as_numbers() if by_id else None
        keys = (self.time, self.order, self.order_rest, ids, self.arrival)
        return self._sorted_by(*(key for key in keys if key is not None))

    def _sorted_by(self, *keys: np.ndarray) -> Self:
        ascending = np.ones(max(len(self) - 1, 0), bool)
        for key in reversed(keys):
            ascending = (key[:-1] < key[1:]) | ((key[:-1] == key[1:]) & ascending)
        return self if ascending.all() else self.take(sort_order(*keys))

    def _ids_as_numbers(self) -> np.ndarray | None:
        """Numbers in the order of the ids, or 0 at a time when some id is not a whole number."""
        if self.ids is None or not self:
            return None
        if pa.types.is_integer(self.ids.type):
            numbers = to_numpy(self.ids.fill_null(-1))
        else:
            is_whole = pc.ascii_is_decimal(self.ids).fill_null(False)
            if not pc.any(is_whole).as_py():
                return None
            # As text, since an id may have more digits than an integer holds.
            digits = pc.ascii_lpad(self.ids, pc.max(pc.binary_length(self.ids)).as_py(), "0")
            ranks = to_numpy(pc.rank(digits, tiebreaker="dense")).astype(np.int64)
            numbers = np.where(to_numpy(is_whole), ranks, -1)
        if numbers.min() >= 0:
            return numbers
        return np.where(is_in(self.time, self.time[numbers < 0]), 0, numbers)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        batches = [batch for batch in batches if len(batch)] or batches[:1]
        if len(batches) == 1:
            return batches[0]
        columns = {
            name: np.concatenate([batch.filled(name) for batch in batches])
            for name in _COLUMNS
            if any(getattr(batch, name) is not None for batch in batches)
        }
        ids = None
        if kinds := {batch.ids.type for batch in batches if batch.ids is not None}:
            kind = kinds.pop() if len(kinds) == 1 else pa.string()
            ids = pa.concat_arrays(
                [pa.nulls(len(b), kind) if b.ids is None else b.ids.cast(kind) for b in batches]
            )
        return cls(offsets=offsets_of(np.concatenate([batch.sizes for batch in batches])), ids=ids, **columns)

    def to_arrow(self) -> pa.Table:
        per_seat = self._columns(PER_SEAT)
        if self.most_players <= np.iinfo(np.int16).max:
            per_seat |= {name: per_seat[name].astype(np.int16) for name in _STORED_NARROW}
        seats = pa.StructArray.from_arrays(list(per_seat.values()), names=list(per_seat))
        columns = {**self._columns(PER_MATCH), "seats": pa.ListArray.from_arrays(self.offsets, seats)}
        return pa.table(columns if self.ids is None else {**columns, "id": self.ids})

    @classmethod
    def from_arrow(cls, table: pa.Table) -> Self:
        table = unpacked(table)
        arrays = {name: one_array(table[name]) for name in table.column_names}
        seats, ids = arrays.pop("seats"), arrays.pop("id", None)
        arrays |= {column.name: seats.values.field(column.name) for column in seats.values.type}
        columns = {name: to_numpy(array) for name, array in arrays.items()}
        columns |= {name: columns[name].astype(np.int32, copy=False) for name in _STORED_NARROW}
        return cls(offsets=to_numpy(seats.offsets), ids=ids, **columns)


_COLUMNS: dict[str, _Per] = {
    c.name: get_args(c.type)[1] for c in fields(Matches) if get_origin(c.type) is Annotated
}
PER_MATCH: list[str] = [name for name, per in _COLUMNS.items() if per.unit == "match"]
PER_SEAT: list[str] = [name for name, per in _COLUMNS.items() if per.unit == "seat"]
ABSENT: dict[str, float] = {name: per.absent for name, per in _COLUMNS.items() if per.absent is not None}
# The columns of float64 that are read only where the settings name them.
NAMED_NUMBERS: dict[str, _Per] = {name: per for name, per in _COLUMNS.items() if per.allowed}

# The same columns as a tuple, which a kernel can take. An optional one that is absent is empty.
Batch: TypeAlias = Any
_Batch = namedtuple("_Batch", ["offsets", *_COLUMNS])  # type: ignore[misc]


def as_batch(matches: Matches) -> Batch:
    columns = (getattr(matches, name) for name in ("offsets", *_COLUMNS))
    return _Batch(*(readonly(np.zeros(0) if column is None else column) for column in columns))
