"""A file's players and pools as codes. Each distinct spelling is cleaned once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import to_numpy
from laddermill.base.hashing import string_buffers
from laddermill.base.text import clean_name, quoted
from laddermill.model.roster import DEFAULT_POOL, Codes, Roster, without_case
from laddermill.model.settings import Log
from laddermill.parse.faults import Fault, RowFault
from laddermill.parse.rows import Rows
from laddermill.parse.values import BLANK_WORDS, Unusable, cell_key, cleaned, distinct

NO_NAME = -1
# Maps each name to its player's main name, by the aliases.
TrueNames = Callable[[pa.Array], pa.Array]
MISSING_PLAYER = RowFault("The player is missing.")
MISSING_POOL = RowFault(
    "The pool is missing.",
    f"Fill it in, or name the pool of such rows in log.pool, as in --set log.pool={DEFAULT_POOL}. If a blank "
    "stands for the pool above, name its header in log.fill_down.",
)
_OWN_POOL = (
    "A pool with includes rates the matches of other pools, and has none of its own. Name the pool that the "
    "match was played in, in the log or in log.pool, or give the pool with includes another name."
)
VERSUS = r"\s+(?:(?i:vs\.?|versus)|v\.?)\s+"
# NA may be North America.
_NO_POOL = {*BLANK_WORDS, "#n/a", "nan"} - {"na"}


class Seat(NamedTuple):
    """One player of each row: where in the file they are, and on which side."""

    column: str
    part: int
    side: int
    names: pa.Array


class NameReader:
    def __init__(
        self, ignore_case: bool, true_names: TrueNames | None = None, including: Sequence[str] = ()
    ) -> None:
        """`including` are the pools that include others, in which a row is bad."""
        self._ignore_case, self._true_names, self._including = ignore_case, true_names, including
        self.roster = Roster()
        self._spellings = Codes()
        # Whole numbers are looked up by their bytes, so that only a new one is turned into text.
        self._numbers, self._code_of_number = Codes(), np.zeros(0, np.int32)
        self._code_of_spelling = np.zeros(0, np.int32)
        self._caseless = Codes() if ignore_case else None
        self._person_of_code = np.zeros(0, np.int32)

    def pools(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each row's pool as a code, and whether the row lacks a pool that it ought to have."""
        codes, is_missing = self._pools(rows)
        for pool in self._including:
            is_in_it = to_numpy(pc.equal(self.roster.pools.strings, pool))[codes] & ~is_missing
            where = f"in the pool {quoted(pool)}, which has includes."
            if rows.has("pool"):
                rows.reject(is_in_it, "pool", Fault(f"puts the match {where}", _OWN_POOL))
            else:
                rows.reject(is_in_it, None, RowFault(f"By log.pool, the match is {where}", _OWN_POOL))
        return codes, is_missing

    def _pools(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        is_missing = np.zeros(len(rows), bool)
        if not rows.has("pool"):
            return np.full(len(rows), self._pool_codes(pa.array([""]), rows.log)[0]), is_missing
        values, indexes = _cleaned_once(rows.text("pool"))
        if len(rows.columns["pool"]) == 1 and not rows.is_export:
            blanks = pa.array(_NO_POOL - set(map(cell_key, rows.log.pool_names)), pa.string())
            is_blank = to_numpy(pc.is_in(pc.utf8_lower(values), blanks))
            if is_blank.any():
                values = pc.if_else(is_blank, "", values)
                if not rows.log.pool:
                    is_missing = is_blank[indexes]
        for part in range(1, len(rows.columns["pool"])):
            # Several headers make one name, such as "chess/eu".
            more, own = _cleaned_once(rows.text("pool", part))
            pairs, indexes = np.unique(indexes.astype(np.int64) * len(more) + own, return_inverse=True)
            values = pc.binary_join_element_wise(
                values.take(pairs // len(more)), more.take(pairs % len(more)), "/"
            )
        if len(rows.columns["pool"]) > 1:
            values = pc.replace_substring_regex(values, "^/+$", "")
        return self._pool_codes(values, rows.log)[indexes], is_missing

    def _pool_codes(self, values: pa.Array, log: Log) -> np.ndarray:
        if log.pool_names:
            names = {cell_key(old): clean_name(new) for old, new in log.pool_names.items()}
            values = pa.array([names.get(cell_key(old), old) for old in values.to_pylist()], pa.string())
        return self.roster.pools.encode(
            pc.if_else(pc.equal(values, ""), clean_name(log.pool) or DEFAULT_POOL, values)
        )

    def players(self, seats: Sequence[Seat], pools: np.ndarray) -> np.ndarray:
        """A code for each row and each seat, or NO_NAME."""
        spellings = np.stack([self._spellings.encode(seat.names, pools) for seat in seats], axis=1)
        if len(self._spellings) > len(self._code_of_spelling):
            self._learn(spellings.ravel())
        return np.asarray(self._code_of_spelling.take(spellings))

    def numbered_players(self, names: pa.Array, pools: np.ndarray) -> np.ndarray:
        """A code for each name of int64 with no nulls. A number has one spelling, which needs no cleaning."""
        bounds = pa.py_buffer(np.arange(0, 8 * len(names) + 1, 8, dtype=np.int32))
        codes = self._numbers.encode(
            pa.StringArray.from_buffers(len(names), bounds, pa.py_buffer(to_numpy(names))), pools
        )
        if (known := len(self._code_of_number)) < len(self._numbers):
            new = pa.array(
                string_buffers(self._numbers.strings)[1][: 8 * len(self._numbers)].view(np.int64)[known:]
            )
            added = self.roster.names.encode(new.cast(pa.string()), self._numbers.tags[known:])
            self._code_of_number = np.concatenate([self._code_of_number, added])
        return np.asarray(self._code_of_number.take(codes))

    def _learn(self, spellings: np.ndarray) -> None:
        known = len(self._code_of_spelling)
        # In reading order, so that which name comes first does not depend on the size of a chunk.
        new = to_numpy(pc.unique(spellings[spellings >= known]))
        names = self._spellings.strings.take(new)
        names.validate(full=True)
        names = cleaned(names)
        named = to_numpy(pc.not_equal(names, ""))
        codes = np.full(len(new), NO_NAME, np.int32)
        codes[new[named] - known] = self.roster.names.encode(
            names.filter(named), self._spellings.tags[new[named]]
        )
        self._code_of_spelling = np.concatenate([self._code_of_spelling, codes])

    def persons(self, codes: np.ndarray) -> np.ndarray:
        """Numbers that are equal where two codes are one player."""
        if self._caseless is None or not len(self.roster):
            return codes
        names, known = self.roster.names, len(self._person_of_code)
        new = self._caseless.encode(without_case(names.strings[known:]), names.tags[known:])
        self._person_of_code = np.concatenate([self._person_of_code, new])
        return np.asarray(self._person_of_code[codes])

    def find(self, names: pa.Array, seats: Sequence[pa.Array]) -> np.ndarray:
        """For each row and seat, whether the row's name is that player's, as spelled or else by an alias."""
        names, seats = cleaned(names), list(map(cleaned, seats))
        found = self._are_same(names, seats)
        if self._true_names and (others := ~found.any(axis=1)).any():
            names, *seats = (self._true_names(each.filter(others)) for each in (names, *seats))
            found[others] = self._are_same(names, seats)
        return found

    def _are_same(self, names: pa.Array, seats: Sequence[pa.Array]) -> np.ndarray:
        if self._ignore_case:
            names, seats = without_case(names), list(map(without_case, seats))
        is_filled = pc.not_equal(names, "")
        return np.array([to_numpy(pc.and_(pc.equal(names, seat), is_filled)) for seat in seats]).T


def split_names(names: pa.Array, separator: str | None) -> list[pa.Array]:
    """Each cell's first name, its second and so on, with "" where it has no more."""
    if not separator:
        return [names]
    parts = pc.split_pattern(names, separator)
    starts, counts = to_numpy(parts.offsets)[:-1], to_numpy(parts.value_lengths())
    if counts.max() > limits.PLAYERS_PER_CELL:
        raise Unusable(
            f"has more names than the limit of {limits.PLAYERS_PER_CELL} for one cell.", int(counts.argmax())
        )
    return [
        parts.values.take(pa.array(starts + n, mask=counts <= n)).fill_null("") for n in range(counts.max())
    ]


def split_sides(cells: pa.Array, separator: str | None) -> list[pa.Array]:
    """The sides, two at least, of cells that each hold a match. They part at "vs", or else at `separator`."""
    marked = pc.replace_substring_regex(cells, VERSUS, "\0")
    if separator:
        marked = pc.if_else(pc.equal(marked, cells), pc.replace_substring(cells, separator, "\0"), marked)
    sides = split_names(marked, "\0")
    return sides if len(sides) > 1 else [*sides, pa.repeat("", len(cells))]


def _cleaned_once(text: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values, and which of them each cell has."""
    values, indexes = distinct(text)
    values.validate(full=True)
    return cleaned(values), indexes
