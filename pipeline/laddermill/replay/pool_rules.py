"""A schedule applied to a ladder's pools and players."""

import bisect
import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from laddermill.model.matches import IS_SET_RATING, LINKED_COPY, Matches
from laddermill.rating.loop import rules_table
from laddermill.rating.rules import Rules
from laddermill.rating.state import state_types
from laddermill.replay.schedule import Era, Rulebook, Schedule

# An index into an array. Where all pools have the same rules it is a slice, and nothing is copied.
Rows = np.ndarray | slice
ALL = slice(None)


class Part(NamedTuple):
    """The matches of a batch that share a rulebook, and where they and their seats are in that batch."""

    book: Rulebook
    matches: Matches
    rows: Rows
    seats: Rows

    @property
    def rules(self) -> Rules:
        """For a batch that lies within one era, as a cursor's do."""
        return self.book.at(self.matches.time[0]).rules


class PoolRules:
    """Each pool's rulebook, which pools include which, and the players and matches split by rulebook."""

    def __init__(
        self, schedule: Schedule, pools: list[str], pool_of_player: np.ndarray, copies: np.ndarray
    ) -> None:
        """`copies` are those of `PlayerIndex`."""
        self.schedule, self.pools, self.pool_of_player, self._copies = schedule, pools, pool_of_player, copies
        self.of_pool = list(map(schedule.rulebook, pools))
        numbers = {
            book: number for number, book in enumerate(dict.fromkeys(self.of_pool or [schedule.general]))
        }
        self.books = list(numbers)
        self._book_of_pool = np.array(
            [numbers[book] for book in self.of_pool], np.min_scalar_type(len(numbers))
        )
        self.book_of_player = self._book_of_pool.take(pool_of_player)
        # NEVER, and then each time at which some pool's rules change.
        self.starts = sorted({era.start for book in self.books for era in book.eras})
        rules = [era.rules for book in self.books for era in book.eras]
        self._tables: dict[int, np.ndarray] = {}
        # The records of a player and of a pool.
        self.state_types = state_types(part for own in rules for part in (own.system, own.pace))

    def __reduce__(self) -> tuple[Any, ...]:
        return PoolRules, (self.schedule, self.pools, self.pool_of_player, self._copies)

    def rules_table(self, time: int) -> np.ndarray:
        start = self.starts[bisect.bisect_right(self.starts, time) - 1]
        if start not in self._tables:
            of_book = rules_table([book.at(start).rules for book in self.books])
            self._tables[start] = of_book.take(self._book_of_pool, axis=0).ravel()
        return self._tables[start]

    def under(self, schedule: Schedule) -> "PoolRules":
        return PoolRules(schedule, self.pools, self.pool_of_player, self._copies)

    @functools.cached_property
    def _numbers(self) -> dict[str | None, int]:
        return {pool: number for number, pool in enumerate(self.pools)}

    @functools.cached_property
    def levels(self) -> np.ndarray:
        """Each player's number in the pool that links theirs, or else their own."""
        levels = np.arange(len(self.pool_of_player), dtype=np.int32)
        if self.schedule.has_links:
            links = np.array(
                [self._numbers.get(self.schedule.linked_by(pool), -1) for pool in self.pools], int
            )
            for copy in self._copies:
                is_level = (copy >= 0) & (self.pool_of_player[copy] == links[self.pool_of_player])
                levels[is_level] = copy[is_level]
        return levels

    @functools.cached_property
    def families(self) -> np.ndarray:
        """A number for each pool. Pools that include each other, or are included together, share one."""
        families = np.arange(len(self.pools))
        for number, pool in enumerate(self.pools):
            for other in self.schedule.including(pool):
                families[families == families[self._numbers[other]]] = families[number]
        return families

    def with_families(self, players: np.ndarray) -> np.ndarray:
        """Widen a mask of whole pools' players to the pools that have to be replayed with them."""
        if not len(self._copies):
            return players
        wanted = self.families[np.bincount(self.pool_of_player, players, len(self.pools)) > 0]
        return np.isin(self.families, wanted).take(self.pool_of_player)

    @functools.cached_property
    def _numberings(self) -> np.ndarray:
        """Rows of each player's own number, their level's, and those in other including pools, or -1."""
        own = np.arange(len(self.pool_of_player), dtype=np.int32)
        others = [copy for copy in np.where(self._copies == self.levels, -1, self._copies) if copy.max() >= 0]
        return np.stack([own, np.where(self.levels == own, -1, self.levels), *others])

    def with_copies(self, matches: Matches, only: np.ndarray | None, with_linked: bool) -> Matches:
        """Each match, followed by a copy for each pool that includes its own and is among `only`."""
        if not len(self._copies) or not (with_linked or len(self._numberings) > 2):
            return matches
        firsts = self._numberings.take(matches.player.take(matches.offsets[:-1]), axis=1)
        is_made = (firsts >= 0) & (matches.flags & IS_SET_RATING == 0)
        if only is not None:
            is_made &= only.take(firsts)
        is_made[0], is_made[1] = True, is_made[1] & with_linked
        if not is_made[1:].any():
            return matches
        rows, numbering = np.nonzero(is_made.T)
        copied = matches.take(rows)
        player = self._numberings[np.repeat(numbering, copied.sizes), copied.player]
        return replace(copied, player=player, flags=copied.flags | (numbering == 1) * np.uint8(LINKED_COPY))

    def values(self, time: int, value: Callable[[Era], Any], players: Rows = ALL) -> np.ndarray:
        """One setting for each of these players. It is a single value if they all share their rules."""
        values = np.array([value(book.at(time)) for book in self.books])
        return values if len(values) == 1 else values.take(self.book_of_player[players])

    def groups(self, players: Rows = ALL, keeps_links: bool = False) -> Iterator[tuple[Rulebook, Rows]]:
        """Each rulebook, and which of these players it is for.

        With `keeps_links`, linked pools stay together, under the rulebook of the pool that links them.
        """
        books = [book for book in self.books if not keeps_links or book.role != "linked"]
        if len(books) == 1:
            yield books[0], ALL
            return
        players = self.levels[players] if len(books) < len(self.books) else players
        numbers = self.book_of_player[players]
        order = np.argsort(numbers, kind="stable")
        bounds = itertools.pairwise([0, *np.cumsum(np.bincount(numbers)).tolist()])
        for book, (start, stop) in zip(self.books, bounds, strict=False):
            if start < stop:
                yield book, order[start:stop]

    def parts(self, matches: Matches, with_seats: bool = True, keeps_links: bool = False) -> Iterator[Part]:
        """Split a batch as `groups` does. Each part keeps the order of its matches."""
        firsts = matches.player[matches.offsets[:-1]] if len(self.books) > 1 else ALL
        for book, rows in self.groups(firsts, keeps_links):
            if isinstance(rows, slice) or len(rows) == len(matches):
                yield Part(book, matches, ALL, ALL)
            else:
                yield Part(book, matches.take(rows), rows, matches.seats_of(rows) if with_seats else ALL)

    def periods_between(self, after: int, until: int) -> list[tuple[int, int]]:
        """Cut this span wherever a pool's rules change. Each piece is a pair of `after` and `until`."""
        cuts = [start - 1 for start in self.starts[1:] if after < start - 1 < until]
        return list(itertools.pairwise([after, *cuts, until]))
