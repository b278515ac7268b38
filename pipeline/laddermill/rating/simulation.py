"""Matches to come, played many times over.

In each run, every player's error of rating is drawn once, in standard deviations, and counts in all their
matches. A match is then decided by a standard normal number, of which those errors make up a part, against
limits that come from its predicted chances. So one match alone agrees with its prediction under any system.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

# How many numbers are drawn at a time.
_AT_ONCE = 1 << 21

# Given a number of runs: what each player is ranked by, and what is counted for them. Both have a row for
# each player and a column for each run.
Play = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


class Means(NamedTuple):
    """For each player, over all runs."""

    counted: np.ndarray
    place: np.ndarray
    first: np.ndarray
    top: np.ndarray


def simulate(play: Play, size: int, runs: int, places: int, seed: int) -> Means:
    """`size` is about how many numbers one run draws. Ties are split at random."""
    chance, sums = np.random.default_rng(seed), np.zeros((4, 1))
    for count in _batches(runs, size):
        merit, counted = play(chance, count)
        order = np.lexsort((chance.random(merit.T.shape, np.float32), -merit.T))
        players, each_place = len(merit), np.tile(np.arange(1, len(merit) + 1), count)
        leaders = (np.bincount(order[:, :most].ravel(), minlength=players) for most in (1, places))
        sums = sums + np.array(
            [counted.sum(axis=1, dtype=float), np.bincount(order.ravel(), each_place), *leaders]
        )
    return Means(*(sums / runs))


def _batches(runs: int, size: int) -> Iterator[int]:
    step = max(_AT_ONCE // size, 1)
    return (min(step, runs - start) for start in range(0, runs, step))


def _normal(chance: np.random.Generator, *shape: int) -> np.ndarray:
    return chance.standard_normal(shape, np.float32)


class League(NamedTuple):
    """Matches of two sides, whose seats are `offsets` apart as in `Matches`."""

    offsets: np.ndarray
    player: np.ndarray
    side: np.ndarray
    # For each seat: how far one standard deviation of the player's error moves their side's strength.
    reach: np.ndarray
    # For each match: the chances that side 0 wins, and that side 1 does.
    p_a: np.ndarray
    p_b: np.ndarray


def league(matches: League, noise: float, won: np.ndarray, points: tuple[float, ...]) -> Play:
    """`noise` is the deviation of a match's luck, in points of rating, and `won` the points so far."""
    starts, match = matches.offsets[:-1], np.repeat(np.arange(len(matches.p_a)), np.diff(matches.offsets))
    spread = np.sqrt(np.add.reduceat(matches.reach**2, starts) + noise**2)
    pull = (matches.reach * (1 - 2 * matches.side) / spread[match]).astype(np.float32)[:, None]
    luck = np.nan_to_num(noise / spread, nan=1).astype(np.float32)[:, None]
    a_above, b_below = (ndtri(p).astype(np.float32)[:, None] for p in (1 - matches.p_a, matches.p_b))
    # Each player's rows in a table of all matches' results for side 0, and below them those for side 1.
    order = np.argsort(matches.player, kind="stable")
    players, firsts = np.unique(matches.player[order], return_index=True)
    own_rows = np.split((match + len(starts) * matches.side)[order], firsts[1:])
    win, draw, loss = points

    def play(chance: np.random.Generator, runs: int) -> tuple[np.ndarray, np.ndarray]:
        errors, lead = _normal(chance, len(won), runs), luck * _normal(chance, len(starts), runs)
        # Seat by seat of all matches at once, which is several times as fast as `reduceat` on rows.
        for index in range(np.diff(matches.offsets).max()):
            rows = np.flatnonzero(np.diff(matches.offsets) > index)
            seats = starts[rows] + index
            lead[rows] += pull[seats] * errors[matches.player[seats]]
        has_won = np.concatenate([lead > a_above, lead < b_below])
        has_lost, totals = np.roll(has_won, len(starts), axis=0), np.repeat(won[:, None], runs, axis=1)
        for player, own in zip(players, own_rows, strict=True):
            wins, losses = (each[own].sum(axis=0) for each in (has_won, has_lost))
            totals[player] += win * wins + draw * (len(own) - wins - losses) + loss * losses
        # Sums that are equal on paper have to tie.
        return totals.round(9), totals

    return play


BYE = -1


def bracket(
    draw: np.ndarray, deviation: np.ndarray, noise: float, chance_of: Callable[[np.ndarray], np.ndarray]
) -> Play:
    """`draw` has players and BYEs. `chance_of` takes rows of two players, and gives the first's chance."""

    def play(chance: np.random.Generator, runs: int) -> tuple[np.ndarray, np.ndarray]:
        errors = deviation[:, None] * _normal(chance, len(deviation), runs)
        alive, (rounds, wins) = np.repeat(draw[:, None], runs, axis=1), np.zeros((2, len(deviation), runs))
        while len(alive) > 1:
            first, second = alive[::2], alive[1::2]
            alive = np.maximum(first, second)
            slot, run = np.nonzero((first != BYE) & (second != BYE))
            a, b = first[slot, run], second[slot, run]
            if len(a):
                pairs, which = np.unique(a * len(deviation) + b, return_inverse=True)
                limit = ndtri(1 - chance_of(np.column_stack(np.divmod(pairs, len(deviation)))))[which]
                lead = errors[a, run] - errors[b, run] + noise * _normal(chance, len(a))
                spread = np.sqrt(deviation[a] ** 2 + deviation[b] ** 2 + noise**2)
                alive[slot, run] = np.where(lead > limit * spread, a, b)
                wins[alive[slot, run], run] += 1
            slot, run = np.nonzero(alive != BYE)
            rounds[alive[slot, run], run] += 1
        return rounds, wins

    return play


def field(strength: np.ndarray, spread: np.ndarray) -> Play:
    """One race, in which each player's performance is normal, with this mean and this deviation."""

    def play(chance: np.random.Generator, runs: int) -> tuple[np.ndarray, np.ndarray]:
        performance = strength[:, None] + spread[:, None] * _normal(chance, len(strength), runs)
        return performance, performance

    return play
