"""What is asked of hindsight, who is ranked in the answer, and its columns."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.model.calendar import DAY, NEVER, Day
from laddermill.model.matches import Matches
from laddermill.model.settings import (
    Config,
    Leaderboard,
    Period,
    overlay,
    read_section,
)
from laddermill.rating.ranking import ranks
from laddermill.replay.view import LadderView
from laddermill.runtime.arrays import run_starts, to_numpy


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

    def filters(self, day: dt.date) -> Leaderboard:
        given = {
            name: value
            for name in ("min_games", "max_idle_days")
            if (value := getattr(self._asked, name)) is not None
        }
        return read_section(
            Leaderboard, overlay(self.view.era_on(day).settings.leaderboard._asdict(), given), "leaderboard."
        )

    def ranked(self, day: dt.date) -> np.ndarray:
        view, filters, end = self.view, self.filters(day), self.view.calendar.end_of(day)
        fit = (self.games >= max(filters.min_games, 1)) & ~view.index.named(filters.hidden)
        if filters.max_idle_days is not None and not self._asked.peak:
            fit &= self._last >= max(end - round(filters.max_idle_days * DAY), NEVER + 1)
        return np.flatnonzero(fit & ~view.banned[view.schedule.index_at(end)])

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
