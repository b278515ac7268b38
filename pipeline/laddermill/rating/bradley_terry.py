"""One strength for each player, whatever the order: Bradley and Terry's model, on Elo's scale."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import cg

from laddermill.base.arrays import ranges, run_starts, to_numpy
from laddermill.base.hashing import mixed
from laddermill.model.matches import HOME, Matches
from laddermill.rating.seats import Q

# Everyone is held to their group's level this loosely, in points, which keeps an unbeaten player finite.
_PRIOR_DEVIATION = 3000.0
# Exact deviations take the inverse of a square matrix with a row for each player of a group.
MOST_FOR_EXACT_DEVIATIONS = 4000
_PRIOR = (Q * _PRIOR_DEVIATION) ** -2
_MOST_STEPS = 200
# In a match of more sides, each is compared with only so many.
_MOST_SIDES, _SAMPLED_RIVALS = 100, 10
_FEWEST_SAMPLES, _MOST_SAMPLES, _SAMPLING_ERROR = 4, 300, 0.04


class Pairs(NamedTuple):
    """A row for each two sides that met. Sums are weighted."""

    # A sparse matrix which, times the strengths, gives each first side's lead.
    design: Any
    at_home: np.ndarray
    games: np.ndarray
    score: np.ndarray
    draws: np.ndarray


class Fit(NamedTuple):
    rating: np.ndarray
    deviation: np.ndarray
    group: np.ndarray
    is_converged: bool


def rivals_of_a_side(matches: Matches) -> np.ndarray:
    """For each match, how many others each of its sides is compared with."""
    others = matches.side[matches.offsets[1:] - 1]
    return np.where(others < _MOST_SIDES, others, _SAMPLED_RIVALS)


def _compared(matches: Matches, match: np.ndarray, side: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indexes of each pair's earlier and later side, given the match and the number of each side."""
    count = matches.side[matches.offsets[1:] - 1][match] + 1
    later = np.where(count > _MOST_SIDES, 0, count - 1 - side)
    firsts, seconds = [np.repeat(np.arange(len(side)), later)], [ranges(np.arange(1, len(side) + 1), later)]
    # A large field stands in a ring, in an order that is fixed by the match, and neighbours are compared.
    own = np.flatnonzero(count > _MOST_SIDES)
    ring = own[np.lexsort([mixed(matches.time[match[own]] + side[own]), match[own]])]
    for step in range(1, _SAMPLED_RIVALS // 2 + 1):
        neighbour = ring[np.arange(len(own)) - side[own] + (side[own] + step) % count[own]]
        firsts.append(np.minimum(ring, neighbour))
        seconds.append(np.maximum(ring, neighbour))
    return np.concatenate(firsts), np.concatenate(seconds)


def pairs_of(matches: Matches, players: int) -> Pairs:
    """The pairs of sides. A side is the mean of its players, and its pairs in a match weigh one game."""
    match = np.repeat(np.arange(len(matches), dtype=np.int32), matches.sizes)
    heads = np.flatnonzero(run_starts(match, matches.side))
    sizes, match = np.diff(heads, append=len(match)), match[heads]
    # A lone player's side has the player's number. Each team gets a new number after those.
    teams, side = np.flatnonzero(sizes > 1), matches.player[heads]
    side[teams] = players + np.arange(len(teams))
    members = np.concatenate([np.arange(players), matches.player[ranges(heads[teams], sizes[teams])]])
    counts = np.concatenate([np.ones(players, int), sizes[teams]])
    means = sparse.csr_array((np.repeat(1 / counts, counts), members, np.append(0, np.cumsum(counts))))

    first, second = _compared(matches, match, matches.side[heads])
    place, match = matches.place[heads], match[first]
    games = (1.0 if matches.weight is None else matches.weight[match]) / rivals_of_a_side(matches)[match]
    at_home = (matches.flags[match] & HOME > 0) & (matches.side[heads] == 0)[first]
    # Pairs that met again are summed. `side` fits in 31 bits.
    keys = pa.array(
        side[first].astype(np.int64) << 32 | side[second].astype(np.int64) << 1 | at_home
    ).dictionary_encode()
    lead, pair = np.sign(place[second] - place[first]), to_numpy(keys.indices)
    lost, drawn, won = np.bincount(3 * pair + 1 + lead, games, 3 * len(keys.dictionary)).reshape(-1, 3).T
    counts = lost + drawn + won > 0
    key = to_numpy(keys.dictionary)[counts]
    design = means[key >> 32] - means[key >> 1 & 2**31 - 1]
    return Pairs(design, key & 1, (lost + drawn + won)[counts], (won + drawn / 2)[counts], drawn[counts])


def fit(pairs: Pairs, initial: float, advantage: float, anchors: np.ndarray) -> Fit:
    """Fit the strengths by Newton's method. `anchors` has each player's fixed rating, or NaN."""
    players, is_anchor = len(anchors), ~np.isnan(anchors)
    count, group = connected_components(abs(pairs.design).T @ abs(pairs.design), directed=False)
    # After the players come the groups' levels. One with an anchor follows it, and any other is `initial`.
    has_anchor = np.bincount(group, is_anchor, count) > 0
    free = np.flatnonzero(np.concatenate([~is_anchor, has_anchor]))
    design = sparse.hstack([pairs.design, sparse.csr_array((len(pairs.games), count))], format="csr")
    to_level = sparse.hstack([sparse.eye_array(players), -sparse.eye_array(count, format="csr")[group]])
    prior = _PRIOR * (to_level.T @ to_level)
    fixed = np.nan_to_num(Q * (anchors - initial))
    level = np.bincount(group, fixed, count) / np.maximum(np.bincount(group, is_anchor, count), 1)
    strength = np.append(np.where(is_anchor, fixed, level[group]), level)
    offset = Q * advantage * pairs.at_home

    def loss(strength: np.ndarray) -> float:
        lead = design @ strength + offset
        return float(
            pairs.games @ np.logaddexp(0, lead) - pairs.score @ lead + strength @ (prior @ strength) / 2
        )

    step = np.zeros(len(strength))
    for _ in range(_MOST_STEPS):
        expected = np.exp(-np.logaddexp(0, -(design @ strength + offset)))
        spread = pairs.games * expected * (1 - expected)
        slope = design.T @ (pairs.score - pairs.games * expected) - prior @ strength
        curvature = (design.T @ (sparse.diags_array(spread) @ design) + prior).tocsr()[free][:, free]
        scaling = sparse.diags_array(1 / curvature.diagonal())
        step[free] = cg(curvature, slope[free], rtol=1e-8, atol=1e-11, M=scaling)[0]
        reach, before = np.abs(step).max(), loss(strength)
        while loss(strength + step) > before * (1 + 1e-12):
            step /= 2
        strength += step
        if reach < 1e-7:
            break

    variance, groups = np.zeros(len(strength)), np.append(group, np.arange(count))[free]
    order = np.argsort(groups, kind="stable")
    curvature, free = curvature[order][:, order], free[order]
    starts = np.flatnonzero(run_starts(groups[order]))
    for start, stop in zip(starts, [*starts[1:], len(free)], strict=True):
        own, block = free[start:stop], curvature[start:stop, start:stop]
        is_anchored = has_anchor[groups[order[start]]]
        if len(own) <= MOST_FOR_EXACT_DEVIATIONS:
            variance[own] = _exact_variances(block, is_anchored)
        else:
            parts = sparse.diags_array(np.sqrt(spread)) @ design, np.sqrt(_PRIOR) * to_level
            root = sparse.vstack(parts, format="csr")[:, own]
            variance[own] = _sampled_variances(block, root, is_anchored)
    # A draw is never a surprise of a whole point, so with many of them results scatter less than wins alone.
    of_pair = group[pairs.design.indices[pairs.design.indptr[:-1]]]
    drawn = np.bincount(of_pair, pairs.draws, count) / (4 * np.bincount(of_pair, spread, count) + 4)
    variance = variance[:players] * np.maximum(1 - drawn, 0.1)[group]
    rating = np.where(is_anchor, anchors, initial + strength[:players] / Q)
    return Fit(rating, np.sqrt(variance) / Q, group, bool(reach < 1e-4))


def _exact_variances(curvature: Any, has_anchor: bool) -> np.ndarray:
    """The variance of each player's lead over the anchors, or else over the mean of their group."""
    variance = np.linalg.inv(curvature.toarray()).diagonal()
    return np.asarray(variance if has_anchor else np.maximum(variance - 1 / (_PRIOR * len(variance)), 0))


def _sampled_variances(curvature: Any, root: Any, has_anchor: bool) -> np.ndarray:
    """Estimate `_exact_variances` without an inverse. `root.T @ root` is the curvature.

    A player's variance is what their own matches leave, which is exact, plus what they inherit from their
    opponents. That is averaged over errors of the whole fit, drawn at random, and so has no bias.
    """
    alone, chance = 1 / curvature.diagonal(), np.random.default_rng(0)
    scaling, total = sparse.diags_array(alone), np.zeros(len(alone))
    for count in range(1, _MOST_SAMPLES + 1):
        push = root.T @ chance.standard_normal(root.shape[0])
        if not has_anchor:
            push -= push.mean()
        total += (cg(curvature, push, rtol=1e-6, M=scaling)[0] - alone * push) ** 2
        inherited = total / count
        # The relative standard error of a deviation, for all but the worst twentieth.
        error = np.quantile(inherited / (alone + inherited), 0.95) / np.sqrt(2 * count)
        if count >= _FEWEST_SAMPLES and error < _SAMPLING_ERROR:
            break
    return np.asarray(alone + inherited)
