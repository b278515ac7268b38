"""What a cell of an outcome column means: our words, those of [log.results], and scores such as `2-1 aet`."""

import functools
import math
import re
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import clean_name, quoted
from laddermill.model.forgotten import NOBODY, Forgotten
from laddermill.model.settings import Log
from laddermill.parse.faults import VALUE
from laddermill.parse.values import BLANK, BLANK_WORDS, UNREADABLE

# What `log.results` gives a mark to rank it last, in a field of any size.
LAST_PLACE = 999_999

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
# A word, a second word, and our meaning of the first. A log that has both uses another code than ours.
_FALSE_FRIENDS = (("a", "b", "an away win"), ("0", "2", "a loss for side A"))
# Blanks, a bye, and what chess writes for a game that is unfinished or won by default.
_UNPLAYED = (*BLANK_WORDS, "*", "+/-", "-/+", "bye")
# In go, the winner's colour, and then the margin or why the game ended. As in chess, a forfeit is no game.
_GO = re.compile(r"([bw]) ?\+ ?(?:(f|forfeit)|r|res|resign|resignation|t|time|\d+(?:[.,]\d+)?)?", re.A)
_DASH = re.compile(r"\s*[-–—−:]\s*")
# As numpy and spreadsheets write numbers: 5e-1, 1,00E+00.
_WITH_EXPONENT = re.compile(r"\d(?:[.,]\d*)?e[+-]?\d\d?\d?", re.A)
# The time that a race took, such as 1:02:03 or 2:39.34.
_DURATION = re.compile(r"(?:(\d{1,3}):)?(\d{1,3}):([0-5]\d(?:[.,]\d+)?)", re.A)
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
        # Counts of negative scores: "marks" where -1 looks like a disqualification, "beaten" where it lost to
        # a positive score, and "others".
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
                f'log.results gives {quoted(text)} the result {value:g}. Expected 1, 0.5, 0 or "unplayed".'
            )
        return value

    def is_unplayed(self, text: str) -> bool:
        own = self._find(text, UNREADABLE)
        return _key(text) in _UNPLAYED if own == UNREADABLE else math.isnan(own)

    def result(self, text: str, wide: bool, white: float | None = None) -> float:
        """A cell of a result column as a score. `white` is side A's score when White wins, if known."""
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
        if found := _DURATION.fullmatch(text):
            return 3600 * int(found[1] or 0) + 60 * int(found[2]) + float(found[3].replace(",", "."))
        place = float(found[1]) if (found := _RANK.fullmatch(_key(text))) else read_number(text)
        # Look a mark such as -1 up by its number, so that "-1.0" is found too.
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
                    f"{meaning}, which may not be what this log means. Give side A's result for both under "
                    f"[log.results], as in --set log.results.{word}=RESULT --set "
                    f"log.results.{companion}=RESULT"
                )


_TO = r"\s*[-–—−:]\s*"
SCORELINE = re.compile(rf"(\d+(?:[.,]\d+)?){_TO}(\d+(?:[.,]\d+)?)", re.A)
_PAIR = re.compile(rf"(\[)?(\d{{1,3}}){_TO}(\d{{1,3}})\]?", re.A)
_PENALTIES = r"(?:on\s+)?(?:pens?|penalties|pso|p|tab|i\.?e|n\.?e|dcr)\b\.?"
_SHOOT_OUT = re.compile(rf"\d+{_TO}\d+\s*{_PENALTIES}|\b{_PENALTIES}:?\s*\d+{_TO}\d+\s*$", re.A)
# Notes that leave the score as it is: extra time and its like, in a few languages.
_NOTES = re.compile(
    r"(?<![a-z])(?:a\.?e\.?t|e\.?t|\d?ot|so|ft|n\.?v|a\.?p|d\.?t\.?s|pr[oó]r+|after extra time)\b\.?"
)
_CUT_SHORT = re.compile(
    r"\b(?:ret|retired|rtd|def|default|abd|abn|abandoned|w/?o|walkover|unfinished|dq|forfeit)\b"
)
WALKOVER = re.compile(r"w[./ ]?o\.?|walk[ -]?over", re.I)


class Scoreline(NamedTuple):
    first: float
    second: float
    # The first side's result. With sets it goes by their number, so the winner may have the lower total.
    result: float


@functools.lru_cache(maxsize=1 << 17)
def read_scoreline(text: str) -> Scoreline | None:
    """The totals and the result of a score such as `6-4 3-6 7-6(5)`, or None if it is no whole match's."""
    text = " ".join(text.casefold().split())  # Web pages have no-break spaces around the dash.
    if len(text) > 200 or is_cut_short(text):
        return None
    # What is in round brackets is a detail: half time, a tie-break, a shoot-out.
    text = _NOTES.sub(" ", _SHOOT_OUT.sub(" ", re.sub(r"\([^()]*\)", " ", text)))
    found = _PAIR.findall(text)
    if not found or _PAIR.sub("", text).strip(" ,;/|") or re.search(r"\d{4}|\d[-:]\d+[-:]\d", text):
        return None
    sets = np.array([(int(first), int(second)) for _, first, second in found], float)
    leads = np.sign(sets[:, 0] - sets[:, 1])
    # A tie-break that stands for a last set, as in [10-8], counts as one game.
    for number, (bracket, _, _) in enumerate(found):
        if bracket and number:
            sets[number] = leads[number] > 0, leads[number] < 0
    return Scoreline(float(sets[:, 0].sum()), float(sets[:, 1].sum()), float(result_of(leads.sum())))


def result_of(lead: np.ndarray) -> np.ndarray:
    """1, 0.5 or 0 for a side that is ahead by this much, and NaN for NaN."""
    return np.asarray((np.sign(lead) + 1) / 2)


def is_cut_short(text: str) -> bool:
    return bool(_CUT_SHORT.search(text.casefold()))


def is_a_date(text: str) -> bool:
    """Whether this looks like what a spreadsheet makes of a score such as 1-2."""
    return bool(
        re.fullmatch(
            r"\d\d?[-. /]+[^\W\d]{3,4}\.?|[^\W\d]{3,4}[-. /]+\d\d?|\d{4}-\d\d-\d\d.*|\d\d?[./]\d\d?[./]\d{4}",
            text,
        )
    )
