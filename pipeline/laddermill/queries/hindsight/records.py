"""What is asked of hindsight, who is ranked in the answer, and its columns."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.model.calendar import NEVER, Day
from laddermill.model.matches import Matches
from laddermill.model.settings import (
    Config,
    Period,
)
from laddermill.queries.standings import Filters, filters_with, unranked_because
from laddermill.rating.ranking import ranks
from laddermill.replay.view import LadderView


@dataclass(frozen=True)
class Question:
    as_of: Day | None = None
    pool: str | None = None
    top: int | None = None
    min_games: int | None = None
    max_idle_days: float | None = None
    peak: bool = False
    every: Period | None = None
    static: bool = False
    since: Day | None = None
    until: Day | None = None
    anchors: Mapping[str, float] = field(default_factory=dict)
    config: Config = None
    overrides: Mapping[str, Any] = field(default_factory=dict)


class Records:
    """Each player's games so far, and when they last played."""

    def __init__(self, view: LadderView, asked: Question) -> None:
        self.view, self._asked = view, asked
        self.games, self._last = np.zeros(len(view.index), np.int32), np.full(len(view.index), NEVER)

    def add(self, matches: Matches) -> None:
        self.games += np.bincount(matches.player, minlength=len(self.games)).astype(np.int32)
        np.maximum.at(self._last, matches.player, np.repeat(matches.time, matches.sizes))

    @property
    def filters(self) -> Filters:
        # `max_deviation` is on the scale of the ladder's own system, and a peak may lie long ago.
        asked = self._asked
        overrides = {"min_games": asked.min_games, "max_idle_days": asked.max_idle_days}
        return filters_with(overrides, max_deviation=None, **({"max_idle_days": None} if asked.peak else {}))

    def ranked(self, day: dt.date) -> np.ndarray:
        players = np.flatnonzero(self.games)
        figures = self.games[players], np.zeros(len(players)), self._last[players]
        reasons = unranked_because(self.view, players, day, self.filters, *figures)
        return np.asarray(players[~np.any([np.zeros(len(players), bool), *reasons.values()], axis=0)])

    def table(
        self, day: dt.date, players: np.ndarray, rating: np.ndarray, deviation: np.ndarray, **more: Any
    ) -> pa.Table:
        """Ranked within each pool or, if there is such a column, each `group`."""
        index = self.view.index
        table = pa.table(
            {
                "as_of": pa.repeat(day, len(players)),
                "pool": index.pools.take(index.pool[players]),
                "player": index.names.take(players),
                "rank": np.round(rating, 5),  # Closer than this is a tie, and no difference but in rounding.
                "rating": rating,
                "deviation": deviation,
                "games": self.games[players],
                **more,
            }
        )
        within = ["pool", *(["group"] if "group" in more else [])]
        table = table.sort_by(
            [*((name, "ascending") for name in within), ("rank", "descending"), ("player", "ascending")]
        )
        part = np.cumsum(
            run_starts(*(to_numpy(pc.rank(table[name], tiebreaker="dense")) for name in within)),
            dtype=np.int32,
        )
        return table.set_column(
            3, "rank", [ranks(part, to_numpy(table["rank"]).copy(), np.ones(len(table), bool))]
        )
