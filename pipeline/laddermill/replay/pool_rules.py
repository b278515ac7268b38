"""A ladder's players and matches, parted by the rules of their pools."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from laddermill.model.matches import Matches
from laddermill.rating.rules import Rules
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
    def __init__(self, schedule: Schedule, pools: list[str], pool_of_player: np.ndarray) -> None:
        self.schedule, self.pools, self.pool_of_player = schedule, pools, pool_of_player
        self.of_pool = list(map(schedule.rulebook, pools))
        numbers = {
            book: number for number, book in enumerate(dict.fromkeys(self.of_pool or [schedule.general]))
        }
        self.books = list(numbers)
        book_of_pool = np.array([numbers[book] for book in self.of_pool], np.min_scalar_type(len(numbers)))
        self.book_of_player = book_of_pool.take(pool_of_player)
        # The times from which some pool has other rules, after NEVER.
        self.starts = sorted({era.start for book in self.books for era in book.eras})

    def __reduce__(self) -> tuple[Any, ...]:
        return PoolRules, (self.schedule, self.pools, self.pool_of_player)

    def under(self, schedule: Schedule) -> "PoolRules":
        return PoolRules(schedule, self.pools, self.pool_of_player)

    def values(self, time: int, value: Callable[[Era], Any], players: Rows = ALL) -> np.ndarray:
        """One setting for each of these players. It is a single value if they all share their rules."""
        values = np.array([value(book.at(time)) for book in self.books])
        return values if len(values) == 1 else values.take(self.book_of_player[players])

    def groups(self, players: Rows = ALL) -> Iterator[tuple[Rulebook, Rows]]:
        """Each rulebook, and which of these players it is for."""
        if len(self.books) == 1:
            yield self.books[0], ALL
            return
        numbers = self.book_of_player[players]
        order = np.argsort(numbers, kind="stable")
        bounds = itertools.pairwise([0, *np.cumsum(np.bincount(numbers)).tolist()])
        for book, (start, stop) in zip(self.books, bounds, strict=False):
            if start < stop:
                yield book, order[start:stop]

    def parts(self, matches: Matches, with_seats: bool = True) -> Iterator[Part]:
        """Each keeps its matches' order."""
        for book, rows in self.groups(matches.player[matches.offsets[:-1]] if len(self.books) > 1 else ALL):
            if isinstance(rows, slice) or len(rows) == len(matches):
                yield Part(book, matches, ALL, ALL)
            else:
                yield Part(book, matches.take(rows), rows, matches.seats_of(rows) if with_seats else ALL)

    def periods_between(self, after: int, until: int) -> list[tuple[int, int]]:
        """This span in pieces in which no pool's rules change, each given like the span itself."""
        cuts = [start - 1 for start in self.starts[1:] if after < start - 1 < until]
        return list(itertools.pairwise([after, *cuts, until]))
