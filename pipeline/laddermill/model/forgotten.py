"""Who has been forgotten, known only by salted hashes, and the pseudonyms that stand in for them."""

import bisect
import hmac
import itertools
import re
import secrets
import unicodedata
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct
from msgspec.structs import replace

from laddermill.base.arrays import one_array
from laddermill.base.hashing import id_keys
from laddermill.base.text import clean_name, storable
from laddermill.model.overrides import key_parts
from laddermill.model.roster import without_case
from laddermill.model.settings import BY_HEADER

_PREFIX = "forgotten-"
_LETTERS = 16
_MOST_WORDS = 8
# What is likelier a score, a date or a switch than a player, outside the columns that hold players.
_COMMON_VALUE = re.compile(
    r"\W*(\d\W*){0,6}|[a-z]|yes|no|true|false|win|won|loss|lost|draw|tie|home|away|white|black|na|null", re.I
)
_BETWEEN_PLAYERS = r"[,;|/&+\t\n]| and | (?i:vs?\.?|versus) "
Value = TypeVar("Value")


def are_pseudonyms(players: pa.Array) -> pa.Array:
    return pc.match_substring_regex(players, f"^{_PREFIX}[a-zA-Z]{{{_LETTERS}}}$")


def _header_key(header: str) -> str:
    return re.sub(r"#\d+$|[\W_]", "", unicodedata.normalize("NFKC", header).casefold())


class Forgotten(Struct, frozen=True):
    salt: str = ""
    # The hash of each player, and of each of their display names: case-folded, unless names were exact.
    players: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    # Sixteen bits of a fast hash of each player, which spare most others the slow one.
    sieve: frozenset[int] = frozenset()
    # The headers that hold players, and the team separators. Where no headers were noted, any may.
    headers: frozenset[str] = frozenset()
    separators: frozenset[str] = frozenset()
    # The headers whose cells complete a player's name.
    surnames: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.players)

    def _hash(self, text: str) -> bytes:
        return hmac.digest(self.salt.encode(), storable(text).encode(), "sha256")

    def _mark(self, text: str, is_exact: bool = False) -> str:
        name = clean_name(text)
        # No name begins with a space, so the two kinds of hash cannot meet.
        hashed = f" {name}" if is_exact else unicodedata.normalize("NFC", name.casefold())
        return "".join(chr(ord("a") + byte % 26) for byte in self._hash(hashed)[:_LETTERS])

    def _marks(self, text: str) -> set[str]:
        return {self._mark(text), self._mark(text, is_exact=True)}

    def _sieve(self, players: pa.Array) -> np.ndarray:
        salted = pc.binary_join_element_wise(self.salt, without_case(players), "")
        return np.asarray(id_keys(salted)[0] >> np.uint64(48))

    def adding(self, players: Collection[str], names: Collection[str], is_exact: bool) -> "Forgotten":
        """With `is_exact`, spellings that differ in case are other players, and stay."""
        salted = self if self.salt else replace(self, salt=secrets.token_hex(16))
        return replace(
            salted,
            players=self.players | {salted._mark(player, is_exact) for player in players},
            names=self.names | {salted._mark(name, is_exact) for name in names},
            sieve=self.sieve | set(salted._sieve(pa.array(list(players), pa.string())).tolist()),
        )

    def knowing(
        self, headers: Collection[str], separators: Collection[str], surnames: Collection[str]
    ) -> "Forgotten":
        return replace(
            self,
            headers=self.headers | set(map(_header_key, headers)),
            separators=self.separators | set(separators),
            surnames=self.surnames | set(map(_header_key, surnames)),
        )

    def _holds_players(self, header: str) -> bool:
        return not self.headers or _header_key(header) in self.headers

    def covers(self, text: str) -> bool:
        return any(mark in self.players or mark in self.names for mark in self._marks(text))

    def pseudonym(self, player: str) -> str:
        """The player unchanged, unless forgotten.

        Spellings that differ in case get pseudonyms that differ in case, so `log.ignore_case` still works.
        """
        if not self or self._marks(player).isdisjoint(self.players):
            return player
        mark, capitals = self._mark(player), self._hash(f"spelled {clean_name(player)}")
        return _PREFIX + "".join(
            letter.upper() if byte & 1 else letter for letter, byte in zip(mark, capitals, strict=False)
        )

    def pseudonyms(self, players: pa.Array) -> pa.Array:
        if not self or not len(players):
            return players
        suspects = np.isin(self._sieve(players), np.array(list(self.sieve), np.uint64))
        replaced = pa.array(list(map(self.pseudonym, players.filter(suspects).to_pylist())), pa.string())
        return pc.replace_with_mask(players, pa.array(suspects), replaced)

    def in_table(self, table: pa.Table) -> pa.Table:
        """A roster or a side file, with pseudonyms, and without the display names of the forgotten."""
        if not self:
            return table
        for column in {"player", "alias"} & set(table.column_names):
            players = self.pseudonyms(one_array(table[column]))
            is_kept = pc.equal(players, table[column]) if "name" in table.column_names else None
            table = table.set_column(table.column_names.index(column), column, players)
            table = table if is_kept is None else table.filter(is_kept)
        return table

    def _edges(self, text: str, holds_players: bool) -> tuple[list[int], list[int]]:
        """Where a name may begin, and where it may end."""
        if holds_players:
            # Only at a separator: Ann Lee is another player than Ann.
            gaps = list(
                re.finditer("|".join([*map(re.escape, sorted(self.separators)), _BETWEEN_PLAYERS]), text)
            )
            starts, ends = [gap.end() for gap in gaps], [gap.start() for gap in gaps]
        else:
            words = [found for pattern in (r"\w+", r"[^\s,;|/&+]+") for found in re.finditer(pattern, text)]
            starts, ends = [word.start() for word in words], [word.end() for word in words]
        return sorted({0, *starts}), sorted({len(text), *ends})

    def _in_text(self, text: str, holds_players: bool = False) -> str:
        """A cell with one or more players, or else free text, where a name may stand among other words."""
        starts, ends = self._edges(text, holds_players)
        for start in starts:
            first = bisect.bisect_right(ends, start)
            for end in (len(text), *reversed(ends[first : first + 2 * _MOST_WORDS])):
                name = text[start:end].strip()
                at = text.index(name, start)
                is_common = not holds_players and _COMMON_VALUE.fullmatch(name)
                is_stand_in = text[:at].endswith(_PREFIX) or text[at:].startswith(_PREFIX)
                if name and not is_common and not is_stand_in and self.covers(name):
                    stand_in = self.pseudonym(name)
                    stand_in = _PREFIX + self._mark(name) if stand_in == name else stand_in
                    return text[:at] + stand_in + self._in_text(text[at + len(name) :], holds_players)
        return text

    def _in_cell(self, text: str, header: str | None) -> str:
        if header is not None and self._holds_players(header):
            text = self._in_text(text, holds_players=True)
            if self.headers:
                return text
        return self._in_text(text)

    def _with_whole_names(self, table: pa.Table) -> pa.Table:
        """Rejected rows, in which a forgotten name that was split over several cells is in the first."""
        ends = [name for name in table.column_names if _header_key(name) in self.surnames]
        starts = [name for name in table.column_names if self._holds_players(name) and name not in ends]
        for start, rest in itertools.product(starts if ends else (), itertools.permutations(ends)):
            parts = [pc.fill_null(one_array(table[name]), "") for name in (start, *rest)]
            whole = pc.binary_join_element_wise(*parts, " ")
            names = whole.dictionary_encode()
            is_covered = pa.array(map(self.covers, names.dictionary.to_pylist()), pa.bool_()).take(
                names.indices
            )
            is_quoted = pc.and_(is_covered, pc.is_in(table["column"], pa.array([start, *rest])))
            changes = [(start, is_covered, whole), ("value", is_quoted, "")]
            for name, mask, new in (*changes, *((name, is_covered, "") for name in rest)):
                table = table.set_column(
                    table.column_names.index(name), name, pc.if_else(mask, new, table[name])
                )
        return table

    def in_rejected(self, table: pa.Table) -> pa.Table:
        """Rejected rows, with pseudonyms in their cells."""

        def cleaned(column: pa.Array, header: str) -> pa.Array:
            cells = column.dictionary_encode()
            texts = [self._in_cell(text, header) for text in cells.dictionary.to_pylist()]
            return pa.array(texts, pa.string()).take(cells.indices)

        if not self:
            return table
        table = self._with_whole_names(table)
        for index, name in enumerate(table.column_names):
            cells = one_array(table[name])
            if name == "value":
                for header in pc.unique(table["column"]).to_pylist():
                    is_under = pc.equal(one_array(table["column"]), header)
                    cells = pc.replace_with_mask(cells, is_under, cleaned(cells.filter(is_under), header))
            elif name not in ("file", "line", "column", "cause"):
                cells = cleaned(cells, name)
            table = table.set_column(index, name, cells)
        return table

    def in_overrides(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        cleaned = {}
        for key, value in overrides.items():
            path = key_parts(key)
            if self and path[0] == "log":
                for part in reversed(path):
                    value = {part: value}
                value = self.in_settings(value)
                for _ in path:
                    ((last, value),) = value.items()
                cleaned[key if last == path[-1] else ".".join([*path[:-1], last])] = value
            else:
                cleaned[key] = self.in_settings(value, key.rpartition(".")[2].strip('+- "'))
        return cleaned

    def in_settings(self, given: Any, key: str = "") -> Any:
        """The settings, with pseudonyms wherever they name players."""
        if not self:
            return given
        if isinstance(given, Mapping):
            clean = self._in_log if key in ("log", "sources") else self.in_settings
            return {name: clean(value, name) for name, value in given.items()}
        if isinstance(given, list | tuple):
            return [self.in_settings(item, key) for item in given]
        if key in ("banned", "hidden") and (stand_in := self.pseudonym(str(given))) != str(given):
            return stand_in
        return given

    def _in_log(self, given: Any, key: str) -> Any:
        """One setting of [log], which has not been checked yet."""

        def cleaned(value: Any, header: str | None) -> Any:
            if isinstance(value, Mapping):
                return {cleaned(word, header): meaning for word, meaning in value.items()}
            if isinstance(value, list | tuple):
                return [cleaned(item, header) for item in value]
            text = str(value)
            return value if value is None or (new := self._in_cell(text, header)) == text else new

        if isinstance(given, Mapping) and key in BY_HEADER:
            return {header: cleaned(values, str(header)) for header, values in given.items()}
        return cleaned(given, None) if isinstance(given, Mapping) and key == "results" else given

    def finder(
        self, table: Mapping[str, Value], key_of: Callable[[str], str]
    ) -> Callable[[str, Value], Value]:
        """`table.get` for a log's cells, which still have the names that the table has pseudonyms for."""
        if not self or not any(_PREFIX in key for key in table):
            return lambda cell, default: table.get(key_of(cell), default)

        def find(cell: str, default: Value) -> Value:
            # The key has lost its case, which an exact name needs.
            texts = dict.fromkeys([key_of(cell), cell])
            cleaned = (self._in_text(text, holds) for text in texts for holds in (False, True))
            forms = map(key_of, [cell, *cleaned])
            return next((table[form] for form in forms if form in table), default)

        return find


NOBODY = Forgotten()
