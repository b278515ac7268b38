"""Every way in which a column with a cell for each player could order the players of a match."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from laddermill.base.text import listed, quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column
from laddermill.configure.guess.reading import CLEAR, DIRECT, NAMED, SCORES
from laddermill.model.settings import Log
from laddermill.parse.values import read_number, read_switch
from laddermill.parse.words import LAST_PLACE, Vocabulary

_OUR_WORDS = Vocabulary(Log())
_MOST_WORDS = 12
# Codes such as DNF and W/D, marks, and their like in words.
_NO_FINISH = re.compile(
    r"[A-Z/\\.]{1,4}|\W+|0|(?i:dn[a-z]|(ret|dis|wit|cut|did|not|abs|lap|fell|pulled|unpl).*)"
)


@dataclass(frozen=True)
class Standing:
    column: Column
    # "rank", "score" or "result".
    name: str
    # For each row. Lower is better.
    values: np.ndarray
    weight: float
    sentence: str
    # What [log.results] has to say of the column's words.
    words: Mapping[str, float | str] = field(default_factory=dict)
    # What speaks against those meanings.
    objections: tuple[str, ...] = ()

    def agreement(self, other: "Standing", match: np.ndarray) -> float:
        """The share of pairs of players that both put in one order. Ties do not count."""
        order = np.argsort(match, kind="stable")
        signs = np.sign(np.diff(self.values[order]) * np.diff(other.values[order]))
        signs = signs[np.diff(match[order]) == 0]
        return float((signs == 1).sum() / max((np.abs(signs) == 1).sum(), 1))


def standings_of(column: Column, is_golf: bool) -> list[Standing]:
    places = column.converted(lambda word: _OUR_WORDS.rank(word, lambda text: read_number(text, None, "")))
    is_a_flag = column.is_numeric and np.isin(places[column.is_filled], (0, 0.5, 1)).all()
    if np.isfinite(places).mean() < 0.3 or (is_a_flag and not column.says(hints.SCORE)):
        return _by_words(column)
    as_rank, as_score = _weights(column, places, is_golf)
    unplaced = sorted(set(column.cells[np.isnan(places) & column.is_filled]))
    # Where places count from 1, a rare 0 is none.
    unplaced = ["0"] * (0 < column.counts["0"] < column.counts["1"] / 2 and as_rank > as_score) + unplaced
    words: dict[str, float] = dict.fromkeys(unplaced[:20], LAST_PLACE)
    strange = [word for word in unplaced if not _NO_FINISH.fullmatch(word)]
    objections = (f"it takes {listed(strange, 3)} for the last place",) if strange else ()
    if as_rank <= as_score + CLEAR:
        # These are no places, so a 0 or a -1 is a number like any other.
        words |= {str(low): low for low in (0, -1) if low in places}
    ways = [
        Standing(column, "rank", places, as_rank, f"The lowest {column} won.", words, objections),
        Standing(column, "score", -column.numbers, as_score, f"The highest {column} won."),
    ]
    return [way for way in ways if np.isfinite(way.values).any()]


def _weights(column: Column, numbers: np.ndarray, is_golf: bool) -> tuple[float, float]:
    """How strongly the header of a column of numbers says that the lowest wins, and that the highest does."""
    is_never_nil = (numbers == 0).mean() < 0.02
    if column.says(hints.SCORE) and not column.says_any(hints.NOT_A_SCORE, hints.CONCEDED):
        full = SCORES + CLEAR / 2 * column.says(hints.WHOLE) - CLEAR * ("%" in column.header)
        full -= column.strange_words(hints.SCORE) + any(map(str.isdigit, column.words))
        weight = 0 if column.is_of_a_part else max(full, CLEAR)
        # Strokes are all close, and against par many are negative.
        low, middle, high = np.nanpercentile(numbers, [25, 50, 75])
        may_be_strokes = is_golf or high - low < 0.2 * middle or (numbers < 0).mean() > 0.2
        return (weight, weight) if may_be_strokes else (weight - 2 * CLEAR, weight)
    if column.says(hints.RANK) or (column.says(hints.RESULT) and is_never_nil and 1 in numbers):
        weight = max(DIRECT - column.strange_words(hints.RANK, hints.RESULT), 0)
        return 0 if column.says(hints.NOT_THE_FINISH) else weight, -CLEAR
    if column.says_any(hints.ID, hints.MATCH, hints.YEAR, hints.NOT_THE_FINISH) or column.is_of_a_part:
        return -CLEAR, -CLEAR
    weight = CLEAR * column.says_any(hints.WHOLE, hints.RESULT, hints.LOWER_WINS, hints.WINNER)
    is_lower = is_golf or column.says_any(hints.LOWER_WINS, hints.CONCEDED)
    return weight + 0.1 * is_lower, weight + 0.05


def _by_words(column: Column) -> list[Standing]:
    """With no word that we know for a loss, the others are losses. With none for a win, any may be."""
    if not 0 < len(column.counts) <= _MOST_WORDS:
        return []
    letters = hints.meanings_of_letters(column.counts) if column.says(hints.RESULT) else {}
    usual = {word: _OUR_WORDS.result(word, wide=False) for word in column.counts}
    known: dict[str, float | str] = {}
    for word, score in usual.items():
        ways = letters.get(word, score), 0.5 if word == "T" else read_switch(word), hints.score_of_words(word)
        if scores := [own for own in ways if own <= 1]:
            known[word] = scores[0]
        elif len(word) > 1 and (meaning := hints.meaning_of_word(word)):
            known[word] = meaning
    weight = NAMED * all(usual[word] <= 1 and word[0] in "wWlLdD" for word in usual)
    if column.says_outcome:
        weight = max(DIRECT - column.strange_words(hints.RESULT), CLEAR)
    if column.says(hints.NOT_THE_WINNER) or column.says_loser or column.is_of_a_part:
        weight = 0
    unknown = [word for word in column.counts if word not in known]
    wins = [known] if 1 in known.values() else [known | {word: 1.0} for word in unknown if len(unknown) <= 3]
    losses = {} if 0 in known.values() else dict.fromkeys(unknown, 0.0)
    objections = (
        (f"it takes {listed(losses, 3)} all for losses",) if len(losses) > 1 and len(wins) == 1 else ()
    )
    return [replace(_by_scores(column, losses | own, usual, weight), objections=objections) for own in wins]


def _by_scores(
    column: Column, scores: dict[str, float | str], usual: dict[str, float], weight: float
) -> Standing:
    values = column.converted(lambda word: -own if isinstance(own := scores.get(word), float) else np.nan)
    win = next(word for word, score in scores.items() if score == 1)
    words = {word: score for word, score in scores.items() if usual[word] != score}
    return Standing(column, "result", values, weight, f"{quoted(win)} under {column} won.", words)
