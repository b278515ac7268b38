"""Which columns tell the matches apart, in a log with a row for each player."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from laddermill.base.arrays import run_starts
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column, distinct_in_each, groups_of
from laddermill.configure.guess.reading import NAMED
from laddermill.configure.guess.standings import Standing
from laddermill.io.json import NUMBER

NOBODY = ("", "nan", "none", "null", "-", "?")
_MOST_PARTS, _LONGEST_KEY, _BEAM = 16, 5, 3
# What a header that does not name a match costs, as a share of rows that do not fit.
_UNNAMED = 0.02


@dataclass(frozen=True)
class Key:
    columns: list[Column]
    # The number of each row's match, and the share of the rows that speak against these matches.
    match: np.ndarray
    misfit: float = 0

    @property
    def is_an_id(self) -> bool:
        return len(self.columns) == 1 and _is_an_id(self.columns[0])


def _is_an_id(column: Column) -> bool:
    return column.says(hints.MATCH, hints.ID) or column.header in (NUMBER, "id")


def keys_of(player: Column, way: Standing, spare: list[Column], dates: list[Column]) -> list[Key]:
    """The likeliest keys. A beam search adds one column at a time, while that makes more rows fit."""
    # Where each row names an opponent and no team, a match has two rows.
    texts = [own for own in spare if own.may_be_names and not own.is_numeric]
    opponents = [own for own in texts if own.says(hints.OPPONENT) and not own.strange_words(hints.OPPONENT)]
    is_a_duel = bool(opponents) and not any(own.says(hints.TEAM) and own not in opponents for own in texts)

    def extended(key: Key, column: Column) -> Key:
        match = groups_of(*key.columns, column)
        return Key([*key.columns, column], match, _misfit(match, player, way, dates, is_a_duel))

    def cost(key: Key) -> float:
        named = (own in dates or own.says_any(hints.MATCH, hints.ID, hints.YEAR) for own in key.columns)
        return round(key.misfit + _UNNAMED * (len(key.columns) - sum(named) - key.is_an_id), 2)

    def order(key: Key) -> tuple[float, ...]:
        return cost(key), len(key.columns), -key.columns[0].says(hints.MATCH), key.match.max()

    parts = [*dates, *_parts([own for own in spare if own is not way.column], len(player.cells), is_a_duel)]
    found: dict[bytes, Key] = {}
    beam = [Key([], np.zeros(0), np.inf)]
    for _ in range(_LONGEST_KEY):
        steps = [(key, extended(key, own)) for key in beam for own in parts if own not in key.columns]
        beam = []
        for key in sorted((new for old, new in steps if new.misfit < old.misfit - 0.005), key=order):
            if found.setdefault(key.match.tobytes(), key) is key and len(beam) < _BEAM:
                beam.append(key)
    best = sorted(found.values(), key=order)[:2]
    return [key for key in best if key.misfit < 0.6 and cost(key) < cost(best[0]) + 0.015]


def _parts(columns: list[Column], rows: int, is_a_duel: bool) -> list[Column]:
    """The columns that may be the same in a match's rows. Those with no telling header have to run on."""
    named = [c for c in columns if c.says_any(hints.MATCH, hints.YEAR, hints.DATE) or _is_an_id(c)]
    named.sort(key=lambda column: column.strange_words(hints.MATCH))
    running = [c for c in columns if is_a_duel or run_starts(c.codes).sum() < 0.6 * rows]
    running.sort(key=lambda column: (column.is_numeric and not column.says(hints.ID), -len(column.counts)))
    parts = dict.fromkeys([*named, *running])
    return [c for c in parts if c.is_filled.mean() > 0.15 and len(c.counts) < rows / 1.5][:_MOST_PARTS]


def _misfit(match: np.ndarray, player: Column, way: Standing, dates: list[Column], is_a_duel: bool) -> float:
    is_someone = ~np.isin(player.cells, NOBODY)
    sizes, best = np.bincount(match, is_someone), np.full(match.max() + 1, np.inf)
    np.fmin.at(best, match, way.values)
    firsts = np.bincount(match, way.values == best[match])
    flaws = np.where(sizes != 2 if is_a_duel else sizes < 2, 1.0, 0)
    if way.name == "result":
        flaws += (best != -0.5) & (firsts == sizes)  # All won, or all lost.
    elif way.name == "rank" and way.weight >= NAMED:
        # A match has a first place, and only teams share both the first and the second.
        flaws += 0.3 * (best > 1) + 0.1 * (firsts > 1) * (np.bincount(match, way.values == 2) > 1)
    if dates:
        flaws += distinct_in_each(match, dates[0]) > 1
    seat = groups_of(player, within=match)
    is_twice = np.bincount(seat)[seat] > 1
    if len(player.counts) > 20:
        # Among many names, one that is there several times in most matches is no player.
        is_twice &= np.bincount(player.codes, is_twice)[player.codes] <= max(len(sizes), 2)
    # A match's rows are mostly adjacent, unless each side lists its own.
    scatter = 0 if is_a_duel else max(run_starts(match)[is_someone].mean() - len(sizes) / len(match), 0)
    return float((flaws[match] + is_twice)[is_someone].mean() + 0.2 * scatter)


def for_all_rows(key: Key, columns: Sequence[Column], dates: list[Column], is_whole: bool) -> Key:
    """The key, changed so that it will also hold beyond the sample, unless that `is_whole`."""
    if key.columns[0].header == NUMBER:
        # A record's number starts again in each file, so its own id is better.
        ids = [c for c in columns if _is_an_id(c) and c.header != NUMBER and (c.codes == key.match).all()]
        return replace(key, columns=ids[:1] or key.columns)
    # A name such as `Final` comes again next year.
    when = [*dates[:1], *(own for own in columns if own.says(hints.YEAR))]
    when = [own for own in when if own.is_filled.all() and distinct_in_each(key.match, own).max() == 1]
    if is_whole or key.is_an_id or set(when) & set(key.columns):
        return key
    return replace(key, columns=[*when[:1], *key.columns])
