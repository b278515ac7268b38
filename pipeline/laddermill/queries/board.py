"""One day's standings as a snapshot or as a leaderboard, with the columns that the settings add."""

import datetime as dt
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import to_numpy
from laddermill.model.calendar import NEVER
from laddermill.queries.next_decay import next_decay
from laddermill.queries.standings import TIMESTAMP, Ranked, nullable, ranked_players, with_tiers
from laddermill.replay.rulebook import Era
from laddermill.replay.view import LadderView

_MOVEMENT = {"previous_rank", "rating_change"}


def _days_back(era: Era) -> int:
    """0 where no column looks back."""
    own = era.settings.leaderboard
    return own.movement_days if _MOVEMENT.intersection(own.columns) else 0


def earlier_days(view: LadderView, day: dt.date) -> list[dt.date]:
    """Those whose standings that day's leaderboard is compared with."""
    backs = {_days_back(book.at(view.calendar.end_of(day))) for book in view.pool_rules.books}
    return sorted(day - dt.timedelta(back) for back in backs - {0})


@dataclass(frozen=True)
class Board:
    view: LadderView
    day: dt.date
    # As they are stored, whatever the standings show of a season or a peak.
    states: np.ndarray
    ranked: Ranked
    # The same standings on one of `earlier_days`.
    ranked_on: Callable[[dt.date], Ranked]

    def snapshot(self) -> pa.Table:
        return with_tiers(self.view, self.day, *self.ranked)

    def leaderboard(self, also: Sequence[str] = ()) -> pa.Table:
        """`also` are columns for all pools. The others are null in a pool that does not ask for them."""
        view, (players, table) = self.view, self.ranked
        if table["rank"].null_count:
            is_ranked = to_numpy(table["rank"].is_valid())
            players, table = players[is_ranked], table.filter(is_ranked)
        table, columns = view.labels.with_names(table), _Columns(self, players, table)
        eras = view.schedule.eras_at(view.calendar.end_of(self.day))
        asked = (name for era in eras for name in era.settings.leaderboard.columns)
        for name in dict.fromkeys([*asked, *also]):
            column, is_asked = getattr(columns, name)(), columns.asks_for(name) | (name in also)
            table = table.append_column(
                name, column if is_asked.all() else pc.if_else(is_asked, column, None)
            )
        return with_tiers(view, self.day, players, table)


def board_of(
    view: LadderView, states: np.ndarray, day: dt.date, ranked_on: Callable[[dt.date], Ranked] | None = None
) -> Board:
    """Without `ranked_on`, an earlier day is replayed when it is needed."""

    def replayed(earlier: dt.date) -> Ranked:
        return ranked_players(view, view.states_on(earlier), earlier)

    return Board(view, day, states, ranked_players(view, states, day), ranked_on or replayed)


class _Columns:
    """A method for each of `leaderboard.columns`."""

    def __init__(self, board: Board, players: np.ndarray, table: pa.Table) -> None:
        self._board, self._view, self._players, self._table = board, board.view, players, table
        self._now = board.view.calendar.end_of(board.day)

    def _setting(self, value: Callable[[Era], object]) -> np.ndarray:
        return np.broadcast_to(
            self._view.pool_rules.values(self._now, value, self._players), len(self._players)
        )

    def asks_for(self, name: str) -> np.ndarray:
        return self._setting(lambda era: name in era.settings.leaderboard.columns)

    @functools.cached_property
    def _earlier(self) -> np.ndarray:
        """Each player's rank and rating then, or NaN."""
        board, backs = self._board, self._setting(_days_back)
        figures = np.full((2, len(self._players)), np.nan)
        for day in earlier_days(self._view, board.day):
            (players, table), rows = board.ranked_on(day), np.flatnonzero(backs == (board.day - day).days)
            for own, name in zip(figures, ("rank", "rating"), strict=True):
                of_player = np.full(len(self._view.index), np.nan)
                of_player[players] = to_numpy(table[name])
                own[rows] = of_player.take(self._players.take(rows))
        return figures

    def previous_rank(self) -> pa.Array:
        return nullable(np.nan_to_num(self._earlier[0]).astype(np.int32), np.isnan(self._earlier[0]))

    def rating_change(self) -> pa.Array:
        return nullable(to_numpy(self._table["rating"]) - self._earlier[1])

    def provisional(self) -> pa.Array:
        games = self._board.states["games"][self._players]
        return pa.array(games < self._setting(lambda era: era.provisional_games))

    def uncertainty(self) -> pa.Array:
        scale = self._setting(lambda era: era.rules.traits.points_per_deviation)
        return nullable(to_numpy(self._table["deviation"]) * scale)

    @functools.cached_property
    def _decay(self) -> tuple[np.ndarray, np.ndarray]:
        # For all players in their own order, which reads the states from memory much faster.
        times, ratings = next_decay(self._view, self._board.states, self._now)
        return times.take(self._players), ratings.take(self._players)

    def decays_at(self) -> pa.Array:
        return nullable(self._decay[0], self._decay[0] == NEVER, TIMESTAMP)

    def decays_to(self) -> pa.Array:
        return nullable(self._decay[1])
