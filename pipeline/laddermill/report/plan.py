"""The players as the page knows them, and which days, players and matches it has room for."""

import base64
import bisect
import datetime as dt
import hashlib
import hmac
import math
import os
import secrets
import weakref
from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import run_heads, run_starts, to_numpy
from laddermill.base.spool import in_groups
from laddermill.base.text import plain
from laddermill.model.calendar import NEVER
from laddermill.model.matches import Matches
from laddermill.model.roster import first_of_each
from laddermill.queries.standings import merit_of, ranked_players
from laddermill.replay.view import LadderView

# With no vowels, a tag spells no word.
_TAG_LETTERS = np.frombuffer(b"bcdfghjkmnpqrstvwxz", np.uint8)
# A tag is as short as it can be, and still tell two players apart.
_TAG_LENGTHS = (4, 8, 16)
_keys_in_memory: weakref.WeakKeyDictionary[LadderView, str] = weakref.WeakKeyDictionary()


class Encoded:
    """Texts in JSON, to be listed many times. Joining them is faster than encoding scattered strings."""

    def __init__(self, texts: Iterable[bytes]) -> None:
        # In groups, since Arrow would first make a list of them all.
        self._texts = pa.chunked_array(in_groups(texts, 1 << 18, len), pa.binary()).combine_chunks()

    def joined(self, rows: np.ndarray, around: bytes = b"[%s]") -> msgspec.Raw:
        texts = pa.ListArray.from_arrays(np.array([0, len(rows)], np.int32), self._texts.take(rows))
        return msgspec.Raw(around % pc.binary_join(texts, b",")[0].as_py())


class People:
    """The players' names, addresses and numbers on the page.

    If the ladder has display names, none of these reveals an account's id, and nor does their order.
    """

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
        # An address has to outlast a change of name.
        self._ids, self._names = pa.array(map(_id_of, digests), pa.string()), names
        # The page numbers players from 1 by name, since a log may be sorted by account. The hidden are all 0.
        by_name = to_numpy(pc.sort_indices(names)).astype(np.int64)
        self._by_number = by_name[~self.is_hidden[by_name]]
        self.number = np.zeros(len(accounts), np.int64)
        self.number[self._by_number] = 1 + np.arange(len(self._by_number))
        self._encoded = {
            key: Encoded(map(msgspec.json.encode, texts.to_pylist()))
            for key, texts in (("id", self._ids), ("name", names))
        }

    def ids(self, players: np.ndarray) -> np.ndarray:
        return to_numpy(self._ids.take(players))

    def names(self, players: np.ndarray) -> np.ndarray:
        return to_numpy(self._names.take(players))

    def listed(self, players: np.ndarray) -> dict[str, msgspec.Raw]:
        """The columns `id` and `name` of a table of these players."""
        return {key: texts.joined(players) for key, texts in self._encoded.items()}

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
        return sorted(set(zip(former, self.ids(players[is_other]), strict=True)))

    def shards(self, count: int) -> np.ndarray:
        """For each player, which of `count` parts has their page. `data.js` computes the same."""
        codes = to_numpy(self._ids).astype("S4").view(np.uint8).reshape(-1, 4)
        return np.asarray(codes @ 131 ** np.arange(3, -1, -1) % count)

    def directory(self, numbers: np.ndarray, has_page: np.ndarray) -> dict[int, tuple[str, str]]:
        """The address and the name for each of these numbers. A player without a page has no address."""
        numbers = np.unique(numbers[numbers > 0])
        players = self._by_number[numbers - 1]
        entries = zip(np.where(has_page[players], self.ids(players), ""), self.names(players), strict=True)
        return dict(zip(numbers.tolist(), entries, strict=True))

    def in_order(
        self, view: LadderView, day: dt.date, players: np.ndarray, table: pa.Table
    ) -> tuple[np.ndarray, pa.Table]:
        """Reorder a day's standings so that ties go by display name, and not by account."""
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
        return self.by_place(matches, places)

    def by_place(self, matches: Matches, places: np.ndarray) -> np.ndarray:
        """Each match's seats by place and then by name, since the log may have them by account."""
        match, number = np.repeat(np.arange(len(matches)), matches.sizes), self.number[matches.player]
        starts = run_starts(match) | run_starts(matches.side)
        heads, limit = np.flatnonzero(starts), len(self.number) + 1
        first = np.minimum.reduceat(np.where(number, number, limit), heads)
        tie = match[heads] * (int(np.ptp(places)) + 1) + np.minimum.reduceat(places, heads)
        # Keys are joined, since each further one costs a whole sort.
        rank = np.empty(len(heads), np.int64)
        rank[np.lexsort((first, tie))] = np.arange(len(heads))
        return np.argsort(rank[np.cumsum(starts) - 1] * limit + number, kind="stable")


def _id_of(digest: bytes) -> str:
    return base64.urlsafe_b64encode(digest)[:10].decode()


def _site_key(view: LadderView) -> bytes:
    key = os.environ.get("LADDERMILL_SITE_KEY") or view.reader.site_key
    return os.fsencode(key or _keys_in_memory.setdefault(view, secrets.token_hex(16)))


def _tagged(given: pa.Array, accounts: pa.Array, digests: list[bytes], is_hidden: np.ndarray) -> pa.Array:
    """Display names, with a tag for each player who has no name or shares one."""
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
    """The columns as lists, without any that is all zeros."""
    return {
        name: values.tolist()
        for name, values in columns.items()
        if values.dtype == object or np.count_nonzero(values)
    }


MINUTES_A_DAY = 1440
_MOST_DAYS = 4000
# Days that are no snapshots are added, the latest first, until the tables have so many rows.
_DAILY_ROWS = 2_000_000
# A ladder of so few players also has each day with a match, unless that makes more tables than this.
_FEW_PLAYERS, _MOST_DAYS_PLAYED = 1000, 20_000
_ONE_DAY = dt.timedelta(1)
# A day's table adds at most so many of each pool's leaders of that day, who may have fallen since.
_MOST_LEADERS = 100
_BIGGEST_MOVERS = 50


@dataclass(frozen=True)
class Room:
    standings_rows: float
    players: float
    pages: float
    match_rows: float
    pools: float

    def times(self, share: float) -> "Room":
        return Room(*(share * amount for amount in astuple(self)))


ONE_FILE = Room(standings_rows=60_000, players=5000, pages=3000, match_rows=110_000, pools=200)
SITE = Room(standings_rows=15_000_000, players=math.inf, pages=math.inf, match_rows=math.inf, pools=math.inf)


@dataclass(frozen=True)
class Plan:
    # The first is the day before the first match.
    days: list[dt.date]
    # Whether the days are known to include each day with a match.
    has_days_played: bool
    snapshots: list[dt.date]
    # The snapshot that movement is counted from.
    previous: dt.date | None
    # For each season, the day before it and its last day, which may lie ahead.
    seasons: dict[str, tuple[dt.date, dt.date]]
    # Who is in every day's table, and how many from the top of each pool are in it in any case.
    in_tables: np.ndarray
    leaders: int
    has_page: np.ndarray
    most_matches: int | None
    match_rows: int
    left_out: dict[str, int]


def make_plan(view: LadderView, people: People, room: Room, top: int | None) -> Plan:
    as_of, first = view.as_of, min(view.first_day or view.as_of, view.as_of)
    players, table = people.in_order(view, as_of, *ranked_players(view, view.states_on(as_of), as_of))
    is_shown = ~people.is_hidden[players]
    players, table = players[is_shown], table.filter(is_shown)
    snapshots = view.snapshot_days() or view.snapshot_days("month")
    previous = max((day for day in snapshots if day < as_of), default=None)
    starts = view.calendar.season_starts(first, as_of)
    seasons = {
        name: (start - _ONE_DAY, view.day(name))
        for name, start in starts.items()
        if start <= as_of and view.day(name) >= first
    }

    # Taking every pool's first, then every pool's second, shares room out evenly. The unranked come last.
    pools, is_unranked = people.pool[players], to_numpy(table["rank"].is_null())
    depth = depths(pools, is_unranked)
    largest = np.argsort(-np.bincount(pools), kind="stable")[: int(min(max(room.pools, 1), len(pools)))]
    rows = np.flatnonzero(np.isin(pools, largest))
    rows = rows[np.lexsort((depth[rows], is_unranked[rows]))]

    in_tables, has_page = np.zeros((2, len(people.pool)), bool)
    most = int(min(max(room.players, 1), len(players)))
    in_tables[players[rows[:most]]] = True
    if len(rows) > most and previous:
        ratings, count = to_numpy(table["rating"])[rows], max(min(_BIGGEST_MOVERS, most // 10), 1)
        in_tables[_biggest_movers(view, people, players[rows], ratings, previous, count)] = True
    paged = rows[depth[rows] < (top or len(players))]
    paged = paged[: int(min(max(room.pages, 1), most))]
    has_page[players[paged]] = True

    fitting = max(room.standings_rows / max(in_tables.sum(), 1), 3)
    tables = int(min(fitting, _MOST_DAYS))
    kept_seasons = dict(list(seasons.items())[-max(tables // 2, 1) :])
    tables -= len(kept_seasons)
    wanted = sorted({*snapshots, as_of})
    ends = {day for span in kept_seasons.values() for day in span if first <= day < as_of}
    ends = ends if tables - len(ends) >= 3 else set()
    days = {*wanted, *ends}
    if len(days) > tables:
        days = {*_thinned(wanted, tables - len(ends)), *ends}
    span = (as_of - first).days + 1
    if span < 31 * tables and len(fuller := days.union(view.snapshot_days("month"))) <= tables:
        days = fuller
    daily = min(tables, _DAILY_ROWS // max(int(in_tables.sum()), 1))
    # Unless every day fits, a file's room is better spent on matches.
    daily = daily if span <= daily or math.isinf(room.match_rows) else daily // 2
    for back in range(span):
        if len(days) >= daily:
            break
        days.add(as_of - back * _ONE_DAY)
    played = None
    if len(days) < span and in_tables.sum() <= _FEW_PLAYERS:
        # A season's first day changes ratings though nobody plays.
        first_days = {day + _ONE_DAY for day in ends}
        played = _with_days_played(
            view, days | first_days, min(fitting, _MOST_DAYS_PLAYED) - len(kept_seasons)
        )
    days = played or days
    leaders = min(max(most // (5 * max(len(largest), 1)), 1), _MOST_LEADERS)

    seats = to_numpy(table["games"])[paged] + to_numpy(table["disconnects"])[paged]
    left_out = {
        "days": len(set(wanted) - days),
        "seasons": len(seasons) - len(kept_seasons),
        "players": len(players) - int(in_tables.sum()),
        "pools": len(np.unique(pools)) - len(np.unique(people.pool[in_tables])),
    }
    snapshots = sorted(set(wanted) & days)
    most_matches = _most_each(seats, room.match_rows)
    return Plan(
        [first - _ONE_DAY, *sorted(days)],
        played is not None,
        snapshots,
        previous,
        kept_seasons,
        in_tables,
        leaders,
        has_page,
        most_matches,
        int(seats.clip(max=most_matches).sum()),
        left_out,
    )


def _with_days_played(view: LadderView, days: set[dt.date], most: float) -> set[dt.date] | None:
    """These days and all with a match, or None if they are too many. Their eves are added if they fit."""
    played: set[dt.date] = set()
    for matches in view.replay_input.batches(NEVER, view.calendar.end_of(view.as_of)):
        numbers = np.unique(view.calendar.days_of(matches.time))
        played.update(numbers.astype("datetime64[D]").tolist())
        if len(days | played) > most:
            return None
    with_eves = days | played | {day - _ONE_DAY for day in sorted(played)[1:]}
    return with_eves if len(with_eves) <= most else days | played


def _thinned(days: list[dt.date], most: int) -> list[dt.date]:
    """At most `most` of these days: the recent ones, and an even choice of the others."""
    if len(days) <= most:
        return days
    recent = max(most // 4, 2)
    older = np.linspace(0, len(days) - recent - 1, most - recent).round().astype(int)
    return [days[index] for index in np.unique(older)] + days[-recent:]


def depths(pools: np.ndarray, *keys: np.ndarray) -> np.ndarray:
    """Each row's position within its pool, sorted by these keys with the last key first."""
    order = np.lexsort((*keys, pools))
    depth = np.empty(len(pools), int)
    depth[order] = np.arange(len(pools)) - run_heads(run_starts(pools[order]))
    return depth


def _biggest_movers(
    view: LadderView, people: People, players: np.ndarray, ratings: np.ndarray, previous: dt.date, count: int
) -> np.ndarray:
    """The `count` players who rose most, and who fell most. Pools take turns, as their scales differ."""
    states = view.states_on(previous)
    change = (ratings - view.after_idle(states, previous).rating[players])[states["listed"][players]]
    players = players[states["listed"][players]]
    pools, numbers = people.pool[players], people.number[players]
    ends = (np.lexsort((pools, depths(pools, numbers, way * change)))[:count] for way in (1, -1))
    return np.asarray(players[np.concatenate(list(ends))])


def _most_each(counts: np.ndarray, room: float) -> int | None:
    """The highest limit on these counts that keeps their sum within the room, if one is needed."""
    if counts.sum() <= room:
        return None
    return max(bisect.bisect(range(counts.max()), room, key=lambda most: counts.clip(max=most).sum()) - 1, 1)
