"""A log with a row for each player: which rows make a match, who played, and how they did."""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from laddermill.guess import hints
from laddermill.guess.dates import guess_date
from laddermill.guess.reading import Guess, Question, naming
from laddermill.guess.sample import Column, Sample
from laddermill.ingest.cells.values import read_number
from laddermill.ingest.cells.words import Vocabulary
from laddermill.model.settings import Log
from laddermill.runtime.arrays import run_starts


def _codes(columns: Sequence[Column]) -> np.ndarray:
    numbers: dict[tuple[str, ...], int] = {}
    return np.array(
        [numbers.setdefault(key, len(numbers)) for key in zip(*(c.cells for c in columns), strict=True)]
    )


def _distinct_in_each(match: np.ndarray, *columns: Column) -> np.ndarray:
    return np.bincount(match[np.unique(match * len(match) + _codes(columns), return_index=True)[1]])


def _keys(sample: Sample, dates: Sequence[Column]) -> Iterator[list[Column]]:
    """Columns that could tell matches apart: ids first, and one column before two."""
    full = [
        c
        for c in sample.columns
        if c.is_filled.all()
        and len(c.counts) <= len(sample) / 1.8
        and not (c.says(hints.PLAYER) or c.says(hints.RANK) or c.says(hints.SCORE))
    ]
    full = sorted(full, key=lambda c: (-c.says(hints.MATCH) - c.says(hints.ID), -len(c.counts)))[:12]
    yield from ([column] for column in full if column not in dates)
    yield from ([dates[0], column] for column in full if dates and column not in dates)
    yield from map(list, itertools.combinations(full[:6], 2))
    yield from [list(dates)] if dates else []


def guess_long(sample: Sample) -> Guess | None:
    guess = Guess()
    dates = guess_date(sample, [], guess)
    players = [c for c in sample.columns if c.may_be_names and c.is_filled.mean() > 0.9 and c not in dates]
    players.sort(
        key=lambda c: (
            c.says(hints.NOT_A_PLAYER),
            not c.says(hints.PLAYER),
            c.says(hints.TEAM),
            c.is_numeric,
            -len(c.counts),
        )
    )
    for player, key in itertools.product(players[:4], list(_keys(sample, dates))):
        match = _codes(key)
        sizes = np.bincount(match)
        is_one_day = not dates or (_distinct_in_each(match, dates[0]) == 1).mean() > 0.98
        is_adjacent = run_starts(match).sum() <= 1.2 * len(sizes) or any(c.says(hints.MATCH) for c in key)
        if (
            player not in key
            and is_one_day
            and is_adjacent
            and (sizes > 1).mean() > 0.9
            and (_distinct_in_each(match, player) == sizes).mean() > 0.95
        ):
            guess.set(naming(match_id=key, player=[player]))
            spare = [
                c for c in sample.columns if c not in (*key, *dates, player) and c.is_filled.mean() > 0.3
            ]
            return guess if _outcome(spare, match, guess) else None
    return None


def _outcome(spare: list[Column], match: np.ndarray, guess: Guess) -> bool:
    """Whether there is anything that could be one."""
    vocabulary = Vocabulary(Log())
    varying = [column for column in spare if (_distinct_in_each(match, column) > 1).mean() > 0.5]
    numeric = [
        c
        for c in varying
        if c.is_numeric or c.share(lambda word: vocabulary.rank(word, lambda _: math.inf) < math.inf) > 0.6
    ]
    ranks = [
        c
        for c in numeric
        if (c.says(hints.RANK) or c.says(hints.RESULT))
        and not c.says(hints.NOT_THE_FINISH)
        and "0" not in c.counts
        and not c.says(hints.SCORE)
    ]
    results = [
        c
        for c in varying
        if c.share(lambda word: vocabulary.result(word, wide=False) <= 1) == 1
        and not c.says(hints.LOSER)
        and not c.says(hints.NOT_THE_WINNER)
    ]
    results = [
        c
        for c in results
        if c.says(hints.RESULT)
        or c.says(hints.WINNER)
        or c.share(lambda word: word.casefold() in ("w", "l", "d", "win", "loss", "won", "lost", "draw")) == 1
    ]
    scores = [
        c
        for c in numeric
        if c.says(hints.SCORE)
        and not c.says(hints.NOT_A_SCORE)
        and not c.says(hints.PART)
        and c.is_filled.mean() > 0.8
    ]
    # Of several ranks that tell one story, the fullest also places those who did not finish.
    ranks.sort(key=lambda column: -np.isfinite(column.numbers).sum())
    ranks = [c for c in ranks if c is ranks[0] or (np.abs(c.numbers - ranks[0].numbers) > 0).mean() > 0.02]
    name, fits = next(
        ((name, own) for name, own in (("rank", ranks), ("result", results), ("score", scores)) if own),
        ("", []),
    )
    teams = [
        c
        for c in varying
        if c.says(hints.TEAM) and (_distinct_in_each(match, c) < np.bincount(match)).mean() > 0.3
    ]
    if len(fits) != 1:
        guess.set(naming(rank=[], score=[], result=[], team=[]))
        answers = {
            f"The {end} {c}.": naming(**{kind: [c]})
            for c in (fits or numeric)[:4]
            for end, kind in (("lowest", "rank"), ("highest", "score"))
        }
        guess.questions.append(Question("Who won each match?", answers))
        return bool(answers)

    (column,) = fits
    guess.use(
        name, fits, "The highest wins. If the lowest does, write rank in place of score." * (name == "score")
    )
    if name == "rank":
        unplaced = [
            word
            for word in column.counts
            if vocabulary.rank(word, lambda text: read_number(text, None, "")) == math.inf
        ]
        guess.set(
            {"results": dict.fromkeys(unplaced[:20], 9999)} if unplaced else {}, "These share the last place."
        )
    # Teammates share their outcome. Two drivers of one make do not, and are rivals.
    if name == "score":
        teams = [team for team in teams if np.median(_distinct_in_each(match, team)) == 2]
    else:
        teams = [
            team
            for team in teams
            if (_distinct_in_each(match, team, column) == _distinct_in_each(match, team)).mean() > 0.95
        ]
        # Where several always win together, they are a team even if no column says so.
        winners = np.bincount(match, column.converted(lambda word: vocabulary.result(word, False) == 1) == 1)
        teams += [column] if name == "result" and np.median(winners) > 1 else []
    guess.use("team", teams[:1])
    return True
