"""Both sides' scores: in one cell, such as `2-1 aet` or `6-4 3-6 7-6(5)`, or in columns of their own."""

import functools
import math
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from laddermill.parse.faults import Fault, RowFault
from laddermill.parse.rows import NUMBER_ADVICE, Rows
from laddermill.parse.values import BLANK, UNREADABLE, numbers
from laddermill.parse.words import UNPLAYED_ADVICE, Vocabulary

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
    # The first side's. With sets it goes by their number, so the winner may have the lower total.
    result: float


@functools.lru_cache(maxsize=1 << 17)
def read_scoreline(text: str) -> Scoreline | None:
    """None unless it is the score of a whole match."""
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
    return Scoreline(float(sets[:, 0].sum()), float(sets[:, 1].sum()), float(np.sign(leads.sum()) + 1) / 2)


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


_NOT_A_SCORE = Fault("is not a score.", f"{UNPLAYED_ADVICE} {NUMBER_ADVICE}")
_ONE_SCORE = RowFault("One score is missing.", "Give both scores, or neither.")
_LOWER = Fault(
    "is lower than the score at full time.", "The score after extra time includes that of full time."
)


class Flaw(NamedTuple):
    """The rows that a column cannot be read in, and why."""

    which: np.ndarray
    name: str
    fault: Fault
    part: int = 0


@dataclass(frozen=True)
class Outcome:
    names: tuple[str, ...]
    result: np.ndarray  # Side A's score, BLANK or UNREADABLE.
    flaws: list[Flaw]
    scores: np.ndarray | None = None
    # The matches that were not played, whatever other columns say.
    called_off: np.ndarray | None = None


def read_points(rows: Rows, words: Vocabulary, name: str, part: int = 0) -> np.ndarray:
    with rows.column(name, part) as array:
        return numbers(array, lambda text: BLANK if words.is_unplayed(text) else rows.read_number(text))


def compare(scores: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.where(
            np.isinf(scores).any(axis=1), UNREADABLE, (np.sign(scores[:, 0] - scores[:, 1]) + 1) / 2
        )


def from_scores(rows: Rows, words: Vocabulary) -> Outcome:
    sets = [_pair(rows, words, ("score_a", "score_b"), part) for part in range(len(rows.columns["score_a"]))]
    outcome = _without_disqualified(sets[0], words) if len(sets) == 1 else _by_sets(sets)
    if rows.has("extra_score_a"):
        return after_extra_time(outcome, _pair(rows, words, ("extra_score_a", "extra_score_b")))
    return outcome


def _pair(rows: Rows, words: Vocabulary, names: tuple[str, str], part: int = 0) -> Outcome:
    scores = np.stack([read_points(rows, words, name, part) for name in names], axis=1)
    flaws = []
    for side, name in enumerate(names):
        flaws.append(Flaw(np.isinf(scores[:, side]), name, _NOT_A_SCORE, part))
        flaws.append(
            Flaw(np.isnan(scores[:, side]) & np.isfinite(scores[:, 1 - side]), name, _ONE_SCORE, part)
        )
    return Outcome(names, compare(scores), flaws, scores)


def _by_sets(sets: list[Outcome]) -> Outcome:
    """Most sets win, and the totals are the scores."""
    results = np.stack([each.result for each in sets])
    is_played = np.isfinite(results)
    lead = np.where(is_played, results - 0.5, 0).sum(axis=0)
    totals = np.where(is_played[:, :, None], np.array([each.scores for each in sets]), 0).sum(axis=0)
    result = np.where(is_played.any(axis=0), (np.sign(lead) + 1) / 2, BLANK)
    totals[np.isnan(result)] = BLANK
    result[np.isinf(results).any(axis=0)] = UNREADABLE
    return Outcome(sets[0].names, result, [flaw for each in sets for flaw in each.flaws], totals)


def after_extra_time(full: Outcome, extra: Outcome) -> Outcome:
    assert full.scores is not None
    assert extra.scores is not None
    # Some logs write 0-0 where there was no extra time.
    is_given = ~np.isnan(extra.result) & ((extra.scores != 0).any(axis=1) | np.isnan(full.result))
    is_lower = is_given[:, None] & (extra.scores < full.scores)
    lower = [Flaw(is_lower[:, side], extra.names[-side], _LOWER) for side in (0, 1)]
    return replace(
        full,
        result=np.where(is_given, extra.result, full.result),
        flaws=[*full.flaws, *extra.flaws, *lower],
        scores=np.where(is_given[:, None], extra.scores, full.scores),
    )


def _without_disqualified(outcome: Outcome, words: Vocabulary) -> Outcome:
    """Bracket sites give a player who did not turn up -1, and the other 0 or nothing."""
    scores = outcome.scores
    assert scores is not None
    if not (scores < 0).any() or math.isfinite(meaning := words.minus_one):
        return outcome
    is_marked = (scores == -1).any(axis=1)
    if math.isinf(meaning):
        is_beaten = is_marked & (scores > 0).any(axis=1)
        is_marked &= ~is_beaten
        words.negatives.update(
            marks=int(is_marked.sum()),
            beaten=int(is_beaten.sum()),
            others=int(((scores < 0) & (scores != -1)).sum()),
        )
    return replace(
        outcome,
        flaws=[flaw._replace(which=flaw.which & ~is_marked) for flaw in outcome.flaws],
        called_off=is_marked,
    )
