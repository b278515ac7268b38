"""The words and marks of outcome columns: ours, the user's own from [log.results], and ranks below 1."""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import clean_name, quoted
from laddermill.model.forgotten import NOBODY, Forgotten
from laddermill.model.settings import Log
from laddermill.parse.faults import VALUE
from laddermill.parse.values import BLANK, BLANK_WORDS, UNREADABLE

# What `log.results` gives a mark to rank it last, in a field of any size.
LAST_PLACE = 999_999
# More negative values than this are scores of which the lowest wins, as in golf.
_MOST_MARKS = 3


@dataclass
class LowPlaces:
    # For each place of 0 or less, how often it occurs, and its first line.
    counts: Counter[float] = field(default_factory=Counter)
    lines: dict[float, int] = field(default_factory=dict)
    # The matches, and those of them that have a 1 and no 0.
    matches: int = 0
    from_one: int = 0

    def note(self, places: np.ndarray, lines: np.ndarray, starts: np.ndarray) -> None:
        """`places` and `lines` have a value for each seat, and `starts` is each match's first seat."""
        self.matches += len(starts)
        is_low = places <= 0
        if not is_low.any():
            # The usual log is spared the grouping, at the cost of counting a shared first place twice.
            self.from_one += min(int(np.count_nonzero(places == 1)), len(starts))
            return
        best = np.fmin.reduceat(np.where(places < 0, np.nan, places), starts)
        self.from_one += int(np.count_nonzero(best == 1))
        values, firsts, counts = np.unique(places[is_low], return_index=True, return_counts=True)
        for value, line, count in zip(values.tolist(), lines[is_low][firsts], counts, strict=True):
            self.counts[value] += int(count)
            self.lines[value] = min(int(line), self.lines.get(value, int(line)))

    def marks(self, is_from_one: bool) -> list[float]:
        """The places that may stand for no place at all. `is_from_one`: some match counts from 1."""
        negative = sorted((value for value in self.counts if value < 0), reverse=True)
        are_places = 2 * self.from_one > self.matches and len(negative) <= _MOST_MARKS
        if len(negative) > 1 and not are_places:
            return []
        if 0 in self.counts and is_from_one:
            return [0, *negative]
        return negative


DRAWS = ("draw", "tie", "drawn", "tied", "jigo")
_EITHER_LAYOUT = {
    **dict.fromkeys(("win", "won", "w", "victory", "true"), 1.0),
    **dict.fromkeys((*DRAWS, "d", "½", "1/2"), 0.5),
    **dict.fromkeys(("loss", "lost", "lose", "l", "defeat", "false"), 0.0),
}
_WIDE_ONLY = {
    **dict.fromkeys(("1-0", "h", "home"), 1.0),
    **dict.fromkeys(("1/2-1/2", "½-½", "0.5-0.5", "0,5-0,5"), 0.5),
    **dict.fromkeys(("0-1", "a", "away"), 0.0),
}
# Beside the second word, the first belongs to another code than ours, in which it means something else.
_FALSE_FRIENDS = (("a", "b", "an away win"), ("0", "2", "a loss for side A"))
# Chess writes these for a game that is unfinished, or won by default.
_UNPLAYED = (*BLANK_WORDS, "*", "+/-", "-/+", "bye")
# In go, the winner's colour, and then the margin or why the game ended. As in chess, a forfeit is no game.
_GO = re.compile(r"([bw]) ?\+ ?(?:(f|forfeit)|r|res|resign|resignation|t|time|\d+(?:[.,]\d+)?)?", re.A)
_DASH = re.compile(r"\s*[-–—−:]\s*")
# As numpy and spreadsheets write numbers: 5e-1, 1,00E+00.
_WITH_EXPONENT = re.compile(r"\d(?:[.,]\d*)?e[+-]?\d\d?\d?", re.A)
_RANK = re.compile(r"[t=#]?(\d+)(?:st|nd|rd|th|=)?", re.A)

_OWN_RESULT_ADVICE = (
    f"Say what {VALUE} means under [log.results]: {VALUE} = 1 for {{}} win, 0.5 for a draw, 0 for a loss, "
    'or "unplayed".'
)
RESULT_ADVICE = "Expected 1, 0.5, 0, 1-0, win, draw or loss. " + _OWN_RESULT_ADVICE.format("side A's")
SEAT_RESULT_ADVICE = "Expected 1, 0.5, 0, win, draw or loss. " + _OWN_RESULT_ADVICE.format("the player's")
UNPLAYED_ADVICE = (
    f'If {VALUE} means that the match was not played, add {VALUE} = "unplayed" under [log.results].'
)


def _key(word: str) -> str:
    word = clean_name(word).casefold()
    if _WITH_EXPONENT.fullmatch(word):
        word = str(float(word.replace(",", ".")))
    return re.sub(r"^(\d+)[.,]0+$", r"\1", word)


def by_colour(word: str, white: float | None) -> float:
    """Side A's score from the winner's colour. In chess White is written first, but in go either may be."""
    if word in ("white", "black"):
        return float((word == "white") == (white != 0))
    if white is None or not (found := _GO.fullmatch(word)):
        return UNREADABLE
    return BLANK if found[2] else white if found[1] == "w" else 1 - white


class Vocabulary:
    def __init__(self, log: Log, forgotten: Forgotten = NOBODY) -> None:
        self._own = {
            _key(word): BLANK if value == "unplayed" else float(value) for word, value in log.results.items()
        }
        self._find = forgotten.finder(self._own, _key)
        self._seen: set[str] = set()
        # How often -1 looked like a mark, how often it lost to a positive score, and other negative scores.
        self.negatives: Counter[str] = Counter()

    @property
    def minus_one(self) -> float:
        """What the user says that a score of -1 is: BLANK, a number, or UNREADABLE if they do not say."""
        return self._own.get("-1", UNREADABLE)

    @property
    def mistook_minus_one(self) -> bool:
        """Whether -1 was taken for a disqualification, in a file that turns out to have negative scores."""
        seen = self.negatives
        return seen["marks"] > 0 and (seen["others"] > 0 or seen["beaten"] > seen["marks"])

    def is_bye(self, text: str) -> bool:
        return _key(text) == "bye" and self.is_unplayed(text)

    @property
    def has_own_words(self) -> bool:
        return bool(self._own)

    def own(self, text: str) -> float:
        """The user's meaning of a word, as a score."""
        value = self._find(text, UNREADABLE)
        if value == -1 == self.minus_one:
            return UNREADABLE  # That only says that a score of -1 is a number.
        if value == LAST_PLACE:
            return UNREADABLE  # That is for the rank. Beside it, a result of 0 is still a loss.
        if math.isfinite(value) and value not in (0, 0.5, 1):
            raise UsageError(
                f'log.results gives {quoted(text)} the score {value:g}. Expected 1, 0.5, 0 or "unplayed".'
            )
        return value

    def is_unplayed(self, text: str) -> bool:
        own = self._find(text, UNREADABLE)
        return _key(text) in _UNPLAYED if own == UNREADABLE else math.isnan(own)

    def result(self, text: str, wide: bool, white: float | None = None) -> float:
        """`white` is side A's score when White wins, if the headers show the colours."""
        key = _key(text)
        if len(key) == 1:
            self._seen.add(key)
        if key and (own := self.own(text)) != UNREADABLE:
            return own
        if key in _UNPLAYED:
            return BLANK
        if re.fullmatch(r"[01]|0?[.,]50*", key):
            return float(key.replace(",", "."))
        if key in _EITHER_LAYOUT or not wide:
            return _EITHER_LAYOUT.get(key, UNREADABLE)
        return _WIDE_ONLY.get(_DASH.sub("-", key), by_colour(key, white))

    def rank(self, text: str, read_number: Callable[[str], float]) -> float:
        if (own := self._find(text, UNREADABLE)) != UNREADABLE:
            return own
        place = float(found[1]) if (found := _RANK.fullmatch(_key(text))) else read_number(text)
        # However a mark such as -1 is spelled.
        return self._own.get(f"{place:.15g}", place) if place <= 0 else place

    def gives_place(self, place: float) -> bool:
        """Whether `log.results` says what this number means as a place."""
        return f"{place:.15g}" in self._own

    def check_code(self, label: str) -> None:
        """Refuse A/B and 0/1/2 results, where half of the words would otherwise be read with our meaning."""
        for word, companion, meaning in _FALSE_FRIENDS:
            if {word, companion} <= self._seen and word not in self._own:
                word, companion = word.upper(), companion.upper()
                raise DataError(
                    f'{label}: the results include "{word}" and "{companion}". By itself "{word}" is '
                    f"{meaning}, which may not be what this log means. Give side A's score for both under "
                    f"[log.results], as in --set log.results.{word}=SCORE --set "
                    f"log.results.{companion}=SCORE"
                )
