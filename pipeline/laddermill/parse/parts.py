"""The rows of each match of a long log brought together, within one file and across several.

The first pass over each file notes its ids. If some are shared, a second gathers their rows, and a third
gives each file that has a piece of a match the whole of it.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import offsets_of, one_array, run_starts, to_numpy
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys
from laddermill.base.spool import Spool, Spooled
from laddermill.model.roster import Roster, without_case
from laddermill.parse.names import NO_NAME, NameReader, Seat
from laddermill.parse.sides import IS_BAD, IS_LEFT_OUT, STRIKES_OUT

# A table, and its bounds: the first row of each match, and then the number of rows.
Grouped = tuple[pa.Table, np.ndarray]


class Scattered(Exception):
    """The rows of some match are not adjacent."""


def _match_bounds(table: pa.Table) -> np.ndarray:
    """The rows at which the id changes, with the first row and the end."""
    ids = one_array(table["id"])
    changes = to_numpy(pc.indices_nonzero(pc.not_equal(ids[1:], ids[:-1]))).view(np.int64) + 1
    return np.concatenate([[0], changes, [len(ids)]])


def in_runs(tables: Iterable[pa.Table], spool: Spool, rows_each: int) -> Iterator[Grouped]:
    """Group a log in which each match is one run of rows. Raises `Scattered` if a match is not."""

    spooled, runs, highest, ids_rise = [], 0, -math.inf, True
    for table, bounds in _cut_between_runs(tables):
        keys, checks = id_keys(one_array(table["id"]).take(bounds[:-1]))
        # Ids that only ever rise cannot repeat.
        ids_rise = ids_rise and bool(checks[0] > highest and (checks[1:] > checks[:-1]).all())
        highest = checks[-1]
        if not ids_rise and not run_starts(np.sort(keys)).all():
            raise Scattered
        spooled.append(spool.put(pa.table({"key": keys})))
        runs += len(keys)
        yield table, bounds
    all_keys = (to_numpy(each.collect()["key"]) for each in spooled)
    if not ids_rise and not spool.are_distinct(all_keys, runs, rows_each):
        raise Scattered


def by_id(tables: Iterable[pa.Table], spool: Spool, rows_each: int) -> Iterator[Grouped]:
    """Group a log whose rows are in any order, by way of the spool."""
    spooled, rows = [], 0
    for table in tables:
        keys, _ = id_keys(one_array(table["id"]))
        spooled.append(spool.put(_with_text_ids(table).append_column("key", [keys])))
        rows += len(table)
    for table in filter(None, spool.partition(map(Spooled.collect, spooled), rows, rows_each)):
        first_seen = _codes(table["id"])
        yield (
            table.take(np.argsort(first_seen, kind="stable")),
            offsets_of(np.bincount(first_seen)).astype(int),
        )


def _cut_between_runs(tables: Iterable[pa.Table]) -> Iterator[Grouped]:
    """Cut the tables so that no run of one id spans two. Each table's last run is held for the next."""
    held = None
    for table in filter(None, tables):
        if held:
            pair = [held, table] if held.schema == table.schema else map(_with_text_ids, (held, table))
            table = pa.concat_tables(pair).combine_chunks()
        bounds = _match_bounds(table)
        if bounds[-1] - bounds[-2] <= limits.PLAYERS_PER_MATCH:
            bounds = bounds[:-1]
        if bounds[-1]:
            yield table[: bounds[-1]], bounds
        held = table[bounds[-1] :]
    if held:
        yield held, _match_bounds(held)


def _with_text_ids(table: pa.Table) -> pa.Table:
    return _with(table, id=table["id"].cast(pa.string()))


@dataclass
class Part:
    """What the first pass over a file found, for joining its matches with those of other files."""

    # Tables with a row for each match: the `key` of its id, and its first `player` as an index into `names`,
    # which has a hash of each name.
    ids: list[Spooled] = field(default_factory=list)
    count: int = 0
    names: np.ndarray = field(default_factory=lambda: np.zeros(1, np.uint64))
    # Why a match was refused, which may only be for lack of its other rows.
    refusal: DataError | None = None
    # After the second pass, the rows of the shared ids.
    pieces: pa.Table | None = None

    def note(self, table: pa.Table, bounds: np.ndarray, spool: Spool) -> None:
        keys, _ = id_keys(one_array(table["id"]).take(bounds[:-1]))
        self.ids.append(spool.put(pa.table({"key": keys, "player": _column(table, "player")[bounds[:-1]]})))
        self.count += len(keys)

    def finish(self, roster: Roster) -> None:
        self.names = np.append(id_keys(roster.names.strings)[0], np.uint64(0))  # The last is NO_NAME's.


def _column(table: pa.Table, name: str) -> np.ndarray:
    return to_numpy(one_array(table[name]))


def shared_ids(parts: Mapping[int, Part], spool: Spool, rows_each: int) -> dict[int, np.ndarray]:
    """By file, the keys of the ids that are also in another file, with a different first player."""
    count = sum(part.count for part in parts.values())
    keys = (_column(ids.glance(), "key") for part in parts.values() for ids in part.ids)
    if len(parts) < 2 or spool.are_distinct(keys, count, rows_each):
        return {}

    def tables(part: Part) -> Iterator[pa.Table]:
        for table in map(Spooled.load, part.ids):
            yield pa.table({"key": table["key"], "name": part.names[_column(table, "player")]})

    found = []
    for table in spool.partition((t for part in parts.values() for t in tables(part)), count, 4 * rows_each):
        order = np.argsort(_column(table, "key"))
        key, name = _column(table, "key")[order], _column(table, "name")[order]
        found.append(key[run_starts(name) & ~run_starts(key)])
    shared = pa.array(np.concatenate(found))
    own = {
        number: [table["key"].filter(pc.is_in(table["key"], shared)) for table in tables(part)]
        for number, part in parts.items()
        if len(shared)
    }
    return {number: np.concatenate(list(map(to_numpy, keys))) for number, keys in own.items() if any(keys)}


def pieces_of(seats: Iterable[pa.Table], keys: np.ndarray, roster: Roster) -> pa.Table:
    """The rows that have these ids, with names in place of the file's own codes."""
    tables, ends = [], []
    for table in filter(None, seats):
        ends += [table["line"][0], table["line"][-1]]
        is_wanted = np.isin(id_keys(one_array(table["id"]))[0], keys)
        table = table.filter(is_wanted & (_column(table, "marks") & STRIKES_OUT == 0))
        tables.append(_with_text_ids(table))
    table = pa.concat_tables(tables)
    players = _column(table, "player")
    return _with(
        table,
        player=roster.names.strings.take(pa.array(players, mask=players == NO_NAME)).fill_null(""),
        pool=roster.pools.strings.take(table["pool"]),
        is_alone=_column(table, "team") == players.astype(np.uint64),
        is_first=pc.equal(table["line"], ends[0]),
        is_last=pc.equal(table["line"], ends[-1]),
    )


def _with(table: pa.Table, **columns: object) -> pa.Table:
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def joined(pieces: Mapping[int, pa.Table], first_rows: Mapping[int, int]) -> dict[int, pa.Table]:
    """For each file that has a piece of a match, all the rows of those matches, in the order of the files."""
    alike: dict[tuple[str, ...], list[pa.Table]] = {}
    for number, table in pieces.items():
        rows = _column(table, "line") + first_rows[number]
        table = _with(table, file=np.full(len(table), number), row=rows)
        alike.setdefault(tuple(table.column_names), []).append(table)
    whole = {}
    for table in filter(None, map(pa.concat_tables, alike.values())):
        match = _codes(table["id"])
        order = np.argsort(match, kind="stable")
        table, match = table.take(order), match[order]
        # Another file may have a version of the match, so pieces that run on are also tried alone.
        runs_on = _column(table, "is_first") & np.roll(_column(table, "is_last"), 1)
        is_apart = run_starts(_column(table, "file")) & ~runs_on & ~_are_cut(table, match)[match]
        match = np.cumsum(run_starts(match) | is_apart) - 1
        is_cut = _are_cut(table, match)[match]
        table, match = table.filter(is_cut), match[is_cut]
        file, line = _column(table, "file"), _column(table, "line")
        for number in np.unique(file).tolist():
            heads = run_starts(match, file) & (file == number)
            rows = np.flatnonzero(np.isin(match, match[heads]))
            is_borrowed = file[rows] != number
            own_line = line[heads][np.searchsorted(match[heads], match[rows])]
            whole[number] = _with(
                table.take(rows),
                line=np.where(is_borrowed, own_line, line[rows]),
                row=_column(table, "row")[rows] - first_rows[number],
                is_borrowed=is_borrowed,
            )
    return whole


def _codes(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return to_numpy(one_array(column).dictionary_encode().indices)


def _count_kinds(group: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """How many different values each group has."""
    order = np.lexsort([values, group])
    return np.bincount(group[order][run_starts(group[order], values[order])], minlength=count)


def _are_cut(table: pa.Table, match: np.ndarray) -> np.ndarray:
    """For each id, whether its pieces are one match. The rows are in order of `match`, and then of file."""
    file = _column(table, "file")
    is_head = run_starts(match, file)
    piece, heads, count = np.cumsum(is_head) - 1, np.flatnonzero(is_head), match[-1] + 1

    def total(of_each_piece: np.ndarray) -> np.ndarray:
        return np.bincount(match[heads], of_each_piece)

    name = _codes(without_case(one_array(table["player"])))
    is_sound = _column(table, "marks") & (IS_BAD | IS_LEFT_OUT) == 0
    fits = (
        (np.bincount(match[heads]) > 1)
        & (total(_count_kinds(piece, name, len(heads))) == _count_kinds(match, name, count))
        & (_count_kinds(match[is_sound], _column(table, "time")[is_sound], count) <= 1)
        & (_count_kinds(match[is_sound], _codes(table["pool"])[is_sound], count) <= 1)
    )
    # Two events of one day may each number their matches from 1. So there has to be a sign of a cut: the
    # match runs from the end of one file into the start of another, or its files have mere fragments.
    first, last = (np.logical_or.reduceat(_column(table, end), heads) for end in ("is_first", "is_last"))
    runs_on = (total(~first) <= 1) & (total(~last) <= 1) & (total(~first & ~last) == 0)
    is_fragment = _count_kinds(piece, _column(table, "team"), len(heads)) == 1
    if "rank" in table.column_names:
        is_fragment |= np.fmin.reduceat(_column(table, "rank"), heads) > 1
    with_fragments = fits & (total(is_fragment) > 0)
    is_scattered = np.isin(file[heads], file[with_fragments[match]])
    return np.asarray(fits & (runs_on | (total(~is_scattered) == 0)))


def without_pieces(seats: Iterable[pa.Table], whole: pa.Table) -> Iterator[pa.Table]:
    lines = pc.unique(whole["line"])
    return (table.filter(pc.invert(pc.is_in(table["line"], lines))) for table in seats)


def in_own_codes(whole: pa.Table, names: NameReader) -> Grouped:
    """A table from `joined`, with its names turned into this file's codes and its rows grouped."""
    pools = names.roster.pools.encode(one_array(whole["pool"]))
    players = names.players([Seat("player", 0, 0, one_array(whole["player"]))], pools)[:, 0]
    teams = np.where(_column(whole, "is_alone"), players.astype(np.uint64), _column(whole, "team"))
    bounds = _match_bounds(whole)
    return _with(whole, player=players, person=names.persons(players), pool=pools, team=teams), bounds
