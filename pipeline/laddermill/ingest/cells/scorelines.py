"""Both sides' scores in one cell: `4-1`, `2-1 aet`, `1-1 (4-3 pens)`, or sets such as `6-4 3-6 7-6(5)`."""

import functools
import re
from typing import NamedTuple

import numpy as np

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
