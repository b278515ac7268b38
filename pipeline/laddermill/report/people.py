"""Players as the page knows them."""

import base64
import datetime as dt
import hashlib
import hmac
import os
import secrets
import weakref
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.base.text import plain
from laddermill.model.matches import Matches
from laddermill.model.roster import first_of_each
from laddermill.queries.standings import merit_of
from laddermill.replay.view import LadderView

# With no vowels, a tag spells no word.
_TAG_LETTERS = np.frombuffer(b"bcdfghjkmnpqrstvwxz", np.uint8)
# A tag is as short as it can be, and still tell two players apart.
_TAG_LENGTHS = (4, 8, 16)
_keys_in_memory: weakref.WeakKeyDictionary[LadderView, str] = weakref.WeakKeyDictionary()


class People:
    """With display names, nothing here tells of an account's id: no name, no address, and no order."""

    def __init__(self, view: LadderView) -> None:
        self.pool = view.index.pool
        self.is_hidden = view.hidden_on(view.as_of)
        self.are_ids_secret = view.labels.names is not None
        # A page that shows the accounts anyway has the same addresses wherever it is built.
        self._key = _site_key(view) if self.are_ids_secret else None
        accounts = view.index.names.to_pylist()
        digests = list(map(self._digest, accounts))
        if view.labels.names is None:
            names = pa.array(map(plain, accounts), pa.string())
        else:
            names = _tagged(view.labels.names, view.index.names, digests, self.is_hidden)
        self.names = np.array(names.to_pylist(), object)
        # An address has to outlast a change of name.
        self.ids = np.array(list(map(_id_of, digests)), object)
        # The page numbers players from 1 by name, since a log may be sorted by account. The hidden are all 0.
        by_name = to_numpy(pc.sort_indices(names)).astype(np.int64)
        self._by_number = by_name[~self.is_hidden[by_name]]
        self.number = np.zeros(len(accounts), np.int64)
        self.number[self._by_number] = 1 + np.arange(len(self._by_number))

    def _digest(self, account: str) -> bytes:
        text = account.encode()
        return hashlib.sha256(text).digest() if self._key is None else hmac.digest(self._key, text, "sha256")

    def former_ids(self, view: LadderView, has_page: np.ndarray) -> list[tuple[str, str]]:
        """For each name in the logs that is now an alias, the address that it had and the one that it has."""
        if (players := view.index.of_code) is None:
            return []
        logged = view.roster.names.strings
        is_other = to_numpy(pc.not_equal(logged, view.index.names.take(players))) & has_page[players]
        former = (_id_of(self._digest(name)) for name in logged.filter(is_other).to_pylist())
        return sorted(set(zip(former, self.ids[players[is_other]], strict=True)))

    def shards(self, count: int) -> np.ndarray:
        """Which of so many parts has each player's page. `data.js` works it out in the same way."""
        codes = self.ids.astype("S4").view(np.uint8).reshape(-1, 4)
        return np.asarray(codes @ 131 ** np.arange(3, -1, -1) % count)

    def directory(self, numbers: np.ndarray, has_page: np.ndarray) -> dict[int, tuple[str, str]]:
        """The id, for those with a page, and the name that goes with each of these numbers."""
        numbers = np.unique(numbers[numbers > 0])
        players = self._by_number[numbers - 1]
        entries = zip(np.where(has_page[players], self.ids[players], ""), self.names[players], strict=True)
        return dict(zip(numbers.tolist(), entries, strict=True))

    def in_order(
        self, view: LadderView, day: dt.date, players: np.ndarray, table: pa.Table
    ) -> tuple[np.ndarray, pa.Table]:
        """That day's standings with ties by name, where the commands have them by account."""
        if not self.are_ids_secret:
            return players, table
        merit = merit_of(
            view, view.calendar.end_of(day), to_numpy(table["rating"]), to_numpy(table["deviation"]), players
        )
        tie = np.cumsum(run_starts(self.pool[players]) | run_starts(merit))
        order = np.argsort(tie * (len(self.number) + 1) + self.number[players], kind="stable")
        return players[order], table.take(order)

    def seat_order(self, matches: Matches, places: np.ndarray) -> np.ndarray:
        """All seats as the page lists them: match by match, and side by side."""
        if not self.are_ids_secret:
            return np.arange(len(matches.player))
        # By place and then by name, since the log may have them by account.
        match, number = np.repeat(np.arange(len(matches)), matches.sizes), self.number[matches.player]
        starts = run_starts(match) | run_starts(matches.side)
        side = np.cumsum(starts) - 1
        first, place = (np.minimum.reduceat(each, np.flatnonzero(starts))[side] for each in (number, places))
        return np.lexsort((number, side, first, place, match))


def _id_of(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest)[:10].decode()


def _site_key(view: LadderView) -> bytes:
    key = os.environ.get("LADDERMILL_SITE_KEY") or view.reader.site_key
    return os.fsencode(key or _keys_in_memory.setdefault(view, secrets.token_hex(16)))


def _tagged(given: pa.Array, accounts: pa.Array, digests: list[bytes], is_hidden: np.ndarray) -> pa.Array:
    """Display names, with a tag for those who have none or share theirs."""
    own = [plain(name or "") for name in given.to_pylist()]
    stems = pa.array([name or "Player" for name in own], pa.string())
    # From the half of the digest that the address does not show.
    spare = np.frombuffer(b"".join(digests), np.uint8).reshape(-1, 32)[:, 16:]
    letters = _TAG_LETTERS[spare % len(_TAG_LETTERS)]
    names, needs_tag = stems, np.array([not name for name in own], bool)
    for length in _TAG_LENGTHS:
        # A hidden player is nobody's namesake, or a tag would give them away.
        seen, bearers = names.filter(~is_hidden), accounts.filter(~is_hidden)
        shared = seen.filter(pc.not_equal(bearers.take(first_of_each(seen)), bearers))
        needs_tag = needs_tag | to_numpy(pc.is_in(names, shared))
        if not needs_tag.any():
            break
        tags = pa.array(letters[:, :length].copy().view(f"S{length}").ravel()).cast(pa.string())
        names = pc.if_else(needs_tag, pc.binary_join_element_wise(stems, tags, " #"), names)
        needs_tag = np.zeros_like(needs_tag)
    return names


def as_lists(columns: dict[str, np.ndarray]) -> dict[str, list[Any]]:
    """A column of nothing but zeros is left out."""
    return {
        name: values.tolist()
        for name, values in columns.items()
        if values.dtype == object or np.count_nonzero(values)
    }
