"""The ladder of Rise of Nations (Big Huge Games, 2003), which derives from the US Chess formulas."""

import math
from typing import NamedTuple

import numpy as np

from laddermill.base.compiling import inlined
from laddermill.model.settings import Count, Number, Positive
from laddermill.rating.seats import logistic, score, weigh
from laddermill.rating.state import Match, Record
from laddermill.rating.system import System, Traits


class RonElo(NamedTuple):
    initial: Number = 1500.0
    provisional_games: Count = 9
    provisional_points: Positive = 400.0
    k_numerator: Positive = 800.0
    max_k: Positive = 80.0
    max_effective_games: Positive = 50.0
    master_rating: Number = 2200.0
    effective_games_spread: Positive = 100_000.0
    as_printed: bool = False

    def traits(self) -> Traits:
        return Traits(self.initial, provisional_games=self.provisional_games)

    def deviation_after_idle(self, deviation: float, volatility: float, idle_days: float) -> float:
        return deviation

    def update(self, match: Match) -> None:
        seats, count = match.seats, match.count
        for index in range(count):
            me = seats[index]
            opponents, ratings, scores, expected = 0.0, 0.0, 0.0, 0.0
            for seat in range(count):
                other = seats[seat]
                if other.side != me.side:
                    opponents += other.share
                    ratings += other.share * other.rating
                    scores += other.share * score(me, other)
                    expected += other.share * logistic(me.rating - other.rating)
            # The provisional formula would send a penalised newcomer below zero.
            games = max(me.games, self.provisional_games) if me.penalised else me.games
            if games < self.provisional_games:
                points = self.provisional_points * (2 * scores / opponents - 1)
                me.new_rating = (games * me.rating + ratings + points) / (games + opponents)
            else:
                scored = scores / opponents if self.as_printed else scores
                me.new_rating = me.rating + k_factor(self, me.rating, games, opponents) * (scored - expected)
            weigh(me, match.weight * me.share)

    def expected(self, me: Record, other: Record, sides: np.ndarray) -> float:
        return logistic(me.rating - other.rating)


@inlined
def k_factor(system: RonElo, rating: float, games: int, opponents: float) -> float:
    below_master = system.master_rating - rating
    if not system.as_printed:
        below_master = max(0.0, below_master)
    effective = system.max_effective_games / math.sqrt(1 + below_master**2 / system.effective_games_spread)
    k = system.k_numerator / (min(effective, games) + opponents)
    return k if system.as_printed else min(system.max_k, k)


SYSTEM = System(
    "ron-elo",
    "The Rise of Nations ladder: a provisional phase, then Elo with a K that shrinks.",
    RonElo,
    search={"provisional_points": (50, 800), "k_numerator": (100, 3000), "max_k": (10, 200)},
)
