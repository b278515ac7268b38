"""Who has been forgotten, known only by salted hashes, and the pseudonyms that stand in for them."""

import bisect
import hmac
import re
import secrets
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Struct

from laddermill.model.roster import without_case
from laddermill.runtime.arrays import one_array
from laddermill.runtime.hashing import id_keys
from laddermill.text import clean_name, storable

_PREFIX = "forgotten-"
_LETTERS = 16
_MOST_WORDS = 8


class Forgotten(Struct, frozen=True):
    salt: str = ""
    # The hash of each case-folded player, and of each of their display names.
    players: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    # Sixteen bits of a fast hash of each player, which spare most others the slow one.
    sieve: frozenset[int] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.players)

    def _hash(self, text: str) -> bytes:
        return hmac.digest(self.salt.encode(), storable(text).encode(), "sha256")

    def _mark(self, text: str) -> str:
        folded = unicodedata.normalize("NFC", clean_name(text).casefold())
        return "".join(chr(ord("a") + byte % 26) for byte in self._hash(folded)[:_LETTERS])

    def _sieve(self, players: pa.Array) -> np.ndarray:
        salted = pc.binary_join_element_wise(self.salt, without_case(players), "")
        return np.asarray(id_keys(salted)[0] >> np.uint64(48))

    def adding(self, players: Collection[str], names: Collection[str]) -> "Forgotten":
        salted = self if self.salt else Forgotten(secrets.token_hex(16))
        return Forgotten(
            salted.salt,
            self.players | set(map(salted._mark, players)),
            self.names | set(map(salted._mark, names)),
            self.sieve | set(salted._sieve(pa.array(list(players), pa.string())).tolist()),
        )

    def covers(self, text: str) -> bool:
        mark = self._mark(text)
        return mark in self.players or mark in self.names

    def pseudonym(self, player: str) -> str:
        """The player unchanged, unless forgotten.

        Spellings that differ in case get pseudonyms that differ in case, so `log.ignore_case` works as
        before.
        """
        if not self or (mark := self._mark(player)) not in self.players:
            return player
        capitals = self._hash(f"spelled {clean_name(player)}")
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
        for column in {"player", "alias"} & set(table.column_names) if self else ():
            players = self.pseudonyms(one_array(table[column]))
            is_kept = pc.equal(players, table[column]) if "name" in table.column_names else None
            table = table.set_column(table.column_names.index(column), column, players)
            table = table if is_kept is None else table.filter(is_kept)
        return table

    def in_text(self, text: str) -> str:
        """Free text, in which a player or a name may stand among other words."""
        # A name begins and ends at the edge of a word, or of what lies between spaces and separators.
        edges = [
            found.span() for pattern in (r"\w+", r"[^\s,;|/&+]+") for found in re.finditer(pattern, text)
        ]
        starts, ends = (
            sorted({0, *(start for start, _ in edges)}),
            sorted({len(text), *(end for _, end in edges)}),
        )
        for start in starts:
            first = bisect.bisect_right(ends, start)
            for end in (len(text), *reversed(ends[first : first + 2 * _MOST_WORDS])):
                found = text[start:end]
                if found.strip() and not text[:start].endswith(_PREFIX) and self.covers(found):
                    stand_in = self.pseudonym(found)
                    return (
                        text[:start]
                        + (_PREFIX + "name" if stand_in == found else stand_in)
                        + self.in_text(text[end:])
                    )
        return text

    def in_rejected(self, table: pa.Table) -> pa.Table:
        for index, name in enumerate(table.column_names if self else ()):
            if name not in ("file", "line", "column", "cause"):
                cells = one_array(table[name]).dictionary_encode()
                cleaned = pa.array(list(map(self.in_text, cells.dictionary.to_pylist())), pa.string())
                table = table.set_column(index, name, cleaned.take(cells.indices))
        return table

    def in_overrides(self, overrides: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: self.in_settings(value, key.rstrip("+-").rpartition(".")[2])
            for key, value in overrides.items()
        }

    def in_settings(self, given: Any, key: str = "") -> Any:
        """With pseudonyms wherever settings list players."""
        if not self:
            return given
        if isinstance(given, Mapping):
            return {
                name: self.in_settings(value, key if key in ("only", "skip") else name)
                for name, value in given.items()
            }
        if isinstance(given, list):
            return [self.in_settings(item, key) for item in given]
        if key in ("banned", "hidden", "only", "skip") and (stand_in := self.pseudonym(str(given))) != str(
            given
        ):
            return stand_in
        return given
