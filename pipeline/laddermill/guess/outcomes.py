"""Who won a match of two sides. Every column that could say so gives a candidate, and these are compared."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from laddermill.guess import hints
from laddermill.guess.hints import meaning_of_word, words_of
from laddermill.guess.reading import naming
from laddermill.guess.sample import Column, Sample
from laddermill.guess.sides import likeness, marks
from laddermill.ingest.cells.scorelines import read_scoreline
from laddermill.ingest.cells.words import DRAWS, Vocabulary
from laddermill.model.settings import Given, Log

# A winner or a result outranks scores, which a shoot-out or a rain rule can overrule.
_NAMED, _CODED, SCORED = 3, 2, 1
_FIRST_MARKS = ("1", "a", "left", "first", "one", "white", "x")
_SECOND_MARKS = ("2", "b", "right", "second", "two", "black", "y")


@dataclass(frozen=True)
class Candidate:
    columns: dict[str, list[Column]]
    # For the first side: 1, 0.5, 0, or NaN.
    result: np.ndarray
    standing: int
    # Whether the header says that this is the outcome, and whether anything says whose it is.
    is_named: bool
    is_oriented: bool
    merit: float = 0
    words: Mapping[str, float | str] = field(default_factory=dict)

    def agreement(self, other: Self) -> float:
        both = (np.abs(self.result - 0.5) == 0.5) & (np.abs(other.result - 0.5) == 0.5)
        return float((self.result[both] == other.result[both]).mean()) if both.sum() >= 3 else 0.5

    def contradicts(self, other: Self) -> bool:
        return bool((np.abs(self.result - other.result) > 0).any())

    def settings(self) -> Given:
        return naming(**self.columns) | ({"results": dict(self.words)} if self.words else {})

    def reversed(self) -> Self:
        columns = dict(zip(self.columns, reversed(self.columns.values()), strict=True))
        words = {word: value if isinstance(value, str) else 1 - value for word, value in self.words.items()}
        return replace(self, columns=columns, result=1 - self.result, words=words)


class Sides:
    def __init__(self, first: list[Column], second: list[Column], separator: str | None) -> None:
        self.columns, self.separator = (first, second), separator
        self._marks = marks(first[0], second[0])

    def side_named(self, mark: str) -> int | None:
        """The side that a word of a header or a cell stands for."""
        firsts = [side[0] for side in self.columns]
        tests: list[Callable[[int], bool]] = [
            lambda side: mark in (self._marks[side], "".join(firsts[side].words)),
            lambda side: any(
                firsts[side].says(w) and (mark in w or mark in initials) for w, initials in _OPPOSITES
            ),
            lambda side: bool(mark) and self._marks[side].startswith(mark) and len(self._marks[side]) > 1,
            lambda side: self._marks[side].isalpha() and len(mark) > 2 and mark.startswith(self._marks[side]),
            lambda side: any(
                self._marks[side] in own and mark in own for own in (_FIRST_MARKS, _SECOND_MARKS)
            ),
            lambda side: (
                mark == "12"[side] and not firsts[0].says(hints.AWAY) and not firsts[1].says(hints.HOME)
            ),
        ]
        return next(
            (fits.index(True) for test in tests if (fits := [test(0), test(1)]).count(True) == 1), None
        )


_OPPOSITES = ((hints.HOME, ("h",)), (hints.AWAY, ("a", "v")), (hints.WINNER, ()), (hints.LOSER, ()))


def candidates(sample: Sample, sides: Sides, taken: Collection[Column]) -> list[Candidate]:
    spare = [column for column in sample.columns if column not in taken and column.is_filled.mean() > 0.3]
    found = [read(column, sides) for column in spare for read in (_naming_a_player, _coded, _scoreline)]
    numeric = [
        column
        for column in spare
        if column.is_numeric
        and not column.says(hints.NOT_A_SCORE)
        and column.share(re.compile(r"-?\d{1,6}([.,][05]0*)?$").match) > 0.8
    ]
    found += [_scores(a, b, sides) for a, b in itertools.combinations(numeric[:80], 2)]
    return [candidate for candidate in found if candidate]


def _other_words(column: Column, unread: np.ndarray) -> dict[str, float | str]:
    meanings = {word: meaning_of_word(word) for word in column.cells[unread & column.is_filled]}
    return {word: meaning for word, meaning in meanings.items() if meaning is not None}


def _with_draws(result: np.ndarray, column: Column, words: Mapping[str, float | str]) -> np.ndarray:
    return np.where(column.converted(lambda word: words.get(word) == 0.5) == 1, 0.5, result)


def _naming_a_player(column: Column, sides: Sides) -> Candidate | None:
    if column.says(hints.NOT_THE_WINNER) or column.says(hints.LOSER):
        return None
    result = np.full(len(column.cells), np.nan)
    for side, score in zip(sides.columns, (1, 0), strict=True):
        for player in side:
            result[(column.cells == player.cells) & column.is_filled] = score
    is_named = column.says(hints.WINNER) or column.says(hints.RESULT)
    words = _other_words(column, np.isnan(result))
    explained = np.isfinite(result).sum() + sum(column.counts[word] for word in words)
    if not np.isfinite(result).any() or explained < (0.6 if is_named else 0.97) * column.is_filled.sum():
        return None
    if not is_named and not (0 in result and 1 in result):
        return None
    own = {word: meaning for word, meaning in words.items() if word.casefold() not in DRAWS}
    return Candidate(
        {"winner": [column]}, _with_draws(result, column, words), _NAMED, is_named, True, words=own
    )


def _coded(column: Column, sides: Sides) -> Candidate | None:
    """A few words or numbers, such as H, D and A; `left` and `right`; or 1 and 0 under `home_win`."""
    if (
        len(column.counts) > 8
        or column.says(hints.NOT_THE_WINNER)
        or column.says(hints.PART)
        or column.says(hints.LOSER)
    ):
        return None
    is_named = (
        column.says(hints.WINNER)
        or column.says(hints.RESULT)
        or any(word in ("ftr", "r") for word in column.words[-1:])
    )
    owners = {
        sides.side_named(word)
        for word in column.words
        if word not in hints.WINNER and word not in hints.RESULT
    } - {None}
    vocabulary = Vocabulary(Log())
    usual = {word: vocabulary.result(word, wide=True) for word in column.counts}
    meanings: dict[str, float | str] = {}
    is_oriented = True
    by_side = {
        word: sides.side_named(
            "".join(words_of(word)[: 1 if hints.WINNER.are_in(word) and len(word) > 4 else None])
        )
        for word in column.counts
    }
    if {0, 1} <= set(by_side.values()):
        meanings = {word: 1.0 - side for word, side in by_side.items() if side is not None}
        # Beside 1 and 2, a 0 is a draw, or else they are points and not sides.
        meanings |= {word: 0.5 for word in column.counts if word == "0"}
        is_oriented = not all(map(str.isdigit, column.counts)) or column.says(hints.WINNER)

    else:
        meanings = {
            word: score for word in column.counts if math.isfinite(score := _as_score(word, usual[word]))
        }
        if owners == {1}:
            meanings = {word: 1 - float(score) for word, score in meanings.items()}
        # A bare 1 under `winner` may be the first side or, counting from 0, the second.
        is_oriented = (
            len(owners) == 1 or not (column.is_numeric or column.says(hints.WINNER)) or "0.5" in column.counts
        )
    decisive = [word for word, meaning in meanings.items() if meaning != 0.5]
    meanings |= {
        word: meaning
        for word in column.counts
        if word not in meanings and (meaning := meaning_of_word(word)) is not None
    }
    unknown = [word for word, _ in column.counts.most_common() if word not in meanings]
    if is_named and not decisive and len(unknown) == 2:
        meanings, is_oriented = meanings | dict(zip(unknown, (1.0, 0.0), strict=True)), False
    elif not decisive or column.share(meanings.__contains__) < 0.9:
        return None
    result = column.converted(
        lambda word: score if isinstance(score := meanings.get(word), float) else np.nan
    )
    is_named |= len(decisive) > 1 and all(re.fullmatch(r"[01]\s*[-:]\s*[01]|[HA]", word) for word in decisive)
    is_named |= set(column.counts) == set("1X2")
    if not is_named and not (0 in result and 1 in result):
        return None
    is_usual = is_oriented and all(usual[word] == meaning for word, meaning in meanings.items())
    return Candidate(
        {"result": [column]}, result, _CODED, is_named, is_oriented, words={} if is_usual else meanings
    )


def _as_score(word: str, usual: float) -> float:
    if word.casefold() in ("a", "h", "home", "away", "white", "black"):
        return math.inf  # These name a side, and only a header can say which.

    return (
        usual
        if math.isfinite(usual)
        else {"yes": 1.0, "y": 1.0, "no": 0.0, "n": 0.0}.get(word.casefold(), math.inf)
    )


def _scoreline(column: Column, sides: Sides) -> Candidate | None:
    if (
        column.is_numeric
        or column.says(hints.CLOCK)
        or column.says(hints.NOT_A_SCORE)
        or column.says(hints.YEAR)
        or column.share(read_scoreline) < 0.6
    ):
        return None
    if column.share(re.compile(r"\d?\d:[0-5]\d$").match) == 1 and not (
        column.says(hints.SCORE) or column.says(hints.RESULT)
    ):
        return None
    result = column.converted(lambda cell: found.result if (found := read_scoreline(cell)) else np.nan)
    merit = column.says(hints.WHOLE) - 2 * column.says(hints.PART) + column.is_filled.mean()
    is_named = column.says(hints.SCORE) or column.says(hints.RESULT)
    return Candidate(
        {"score": [column]}, result, SCORED, is_named, True, merit, _other_words(column, np.isnan(result))
    )


def _scores(a: Column, b: Column, sides: Sides) -> Candidate | None:
    own = marks(a, b)
    owners = [sides.side_named(mark) for mark in own]
    if None in owners and (same := re.fullmatch(r"(.+?)(.{2,}) (.+)\2", " ".join(own))):
        owners = [sides.side_named(mark) for mark in (same[1], same[3])]  # As in homegoal and visitorgoal.
    stems = [[word for word in c.words if sides.side_named(word) is None and word not in own] for c in (a, b)]
    is_beside = [c.index - side[-1].index for c, side in zip((a, b), sides.columns, strict=True)] in (
        [1, 1],
        [1, -1],
        [-1, -1],
        [-1, 1],
    )
    is_owned = owners in ([0, 1], [1, 0]) and (stems[0] == stems[1] or likeness(a, b) > 0.6)
    # "Set 1" and "Set 2" are no pair of scores, though their numbers fit the players'.
    if is_owned and own[0].isdigit() and a.says(hints.PART):
        return None
    if not is_owned and not (
        likeness(a, b) > 0.6
        and (is_beside or (a.says(hints.SCORE) and b.says(hints.SCORE) and b.index == a.index + 1))
    ):
        return None
    if is_owned and owners == [1, 0]:
        a, b = b, a
    is_named = a.says(hints.SCORE) and b.says(hints.SCORE)
    are_ranks = set(a.counts) | set(b.counts) <= {"1", "2"}
    merit = a.says(hints.WHOLE) - 2 * a.says(hints.PART) - len(a.words) / 10 + is_owned
    result = (np.sign(a.numbers - b.numbers) + 1) / 2
    words = _other_words(a, np.isnan(a.numbers)) | _other_words(b, np.isnan(b.numbers))
    is_oriented = (is_owned or is_beside) and (is_named or not are_ranks)
    unplayed = {word: meaning for word, meaning in words.items() if meaning == "unplayed"}
    return Candidate({"score_a": [a], "score_b": [b]}, result, SCORED, is_named, is_oriented, merit, unplayed)


def believed(found: list[Candidate]) -> tuple[Candidate | None, list[Candidate]]:
    """The candidate to go by. Or None, and those between which the user has to choose."""

    def support(candidate: Candidate) -> int:
        """How many columns of another kind tell the same story."""
        return sum(
            other.columns.keys() != candidate.columns.keys()
            and other.is_oriented
            and candidate.agreement(other) > 0.97
            for other in found
        )

    # One that cannot say whose it is may still fit another, either way round.
    found = [max((w, w.reversed()), key=support) if not w.is_oriented else w for w in found]
    ranked = sorted(
        found, key=lambda w: (w.is_named, w.merit >= -0.5, w.standing, support(w) > 0, w.merit), reverse=True
    )
    sure = [
        w
        for w in ranked
        if (w.is_oriented and w.is_named) or (support(w) and (w.is_named or w.standing != _CODED))
    ]
    # A column with a header that we do not know is believed if nothing else could be the outcome.
    sure = sure or [
        w
        for w in ranked
        if w.is_oriented
        and w.standing != _CODED
        and not ranked[0].is_named
        and all(w.agreement(other) > 0.97 or other is w for other in ranked if other.standing != _CODED)
    ]
    if not sure:
        return None, ranked[:3]
    # A column of winners is often blank for a draw, which would then pass for a match that was not played.
    with_draws = (
        w
        for w in sure
        if sure[0].agreement(w) > 0.97
        and (w.result[np.isnan(sure[0].result)] == 0.5).any()
        and w.merit >= -0.5
    )
    best = next(with_draws, sure[0])
    rivals = [
        w
        for w in sure
        if w is not best
        and (w.is_named, w.standing, support(w) > 0) == (best.is_named, best.standing, support(best) > 0)
    ]
    rivals = [w for w in rivals if w.merit > best.merit - 0.5 and best.agreement(w) < 0.97]
    return (None, [best, *rivals[:2]]) if rivals else (best, [])
