"""Names that look like each other: the same to the eye, or a slip of the hand apart."""

import functools
import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.arrays import run_starts, to_numpy
from laddermill.base.text import without_accents
from laddermill.model.roster import Codes, without_case

# Cyrillic and Greek letters that pass for Latin ones, after case folding; then apostrophes and dashes.
_TWINS = str.maketrans("авекмнорстухіјѕαβεζηικμνορτυχ‘’ʼ‐‑–—−", "abekmhopctyxijsabezhikmnoptyx'''-----")
# Format marks, variation selectors, the grapheme joiner, and the fillers of Hangul and Braille.
INVISIBLE = r"[\p{Cf}\x{FE00}-\x{FE0F}\x{034F}\x{115F}\x{1160}\x{3164}\x{FFA0}\x{2800}]"
_FEWEST_LETTERS = 5


def simplified(names: pa.Array) -> pa.Array:
    """Without case, wide letters, odd spaces, twins from other scripts, or the .0 of an id as a float."""
    names = without_case(names)
    is_odd = pc.invert(pc.string_is_ascii(names))
    for test, text in ((pc.ends_with, ".0"), (pc.match_substring, "  "), (pc.match_substring, "\t")):
        is_odd = pc.or_(is_odd, test(names, text))
    odd = pc.replace_substring_regex(pc.utf8_normalize(names.filter(is_odd), "NFKD"), INVISIBLE, "")
    odd = pc.replace_substring_regex(odd, r"^(\d+)\.0$", r"\1")
    tidy = [" ".join(name.translate(_TWINS).split()) for name in odd.to_pylist()]
    return pc.replace_with_mask(names, is_odd, pa.array(tidy, pa.string()))


def lookalikes(names: pa.Array, simple: pa.Array) -> list[np.ndarray]:
    """Each set of names that have one `simple` form and more than one spelling, as indexes."""
    if names.equals(simple):
        return []
    groups = Codes().encode(simple)
    rows = np.flatnonzero(np.bincount(groups)[groups] > 1)
    rows = rows[np.argsort(groups[rows], kind="stable")]
    starts = run_starts(groups[rows])
    differs = to_numpy(pc.not_equal(names.take(rows), names.take(rows[starts][np.cumsum(starts) - 1])))
    rows = rows[np.isin(groups[rows], groups[rows[differs]])]
    return np.split(rows, np.flatnonzero(run_starts(groups[rows]))[1:]) if len(rows) else []


def not_among(names: pa.Array, known: pa.Array) -> pa.Array:
    """For each name, whether it is not one of the known. Only the names are hashed, as they are fewer."""
    return pc.invert(pc.is_in(names, known.filter(pc.is_in(known, names))))


def near_misses(strangers: pa.Array, known: pa.Array) -> dict[str, str]:
    """Each of the strangers who is the same to the eye as one of the known, with that one."""
    if not len(strangers):
        return {}
    likes = known.take(pc.index_in(simplified(strangers), simplified(known)))
    found = likes.is_valid()
    return dict(zip(strangers.filter(found).to_pylist(), likes.filter(found).to_pylist(), strict=True))


class _Spelling(NamedTuple):
    """A name without case, accents and punctuation."""

    words: list[str]
    joined: str
    digits: list[str]
    first_name: str
    is_short: bool


def _words(text: str) -> list[str]:
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text).split()


@functools.lru_cache(maxsize=1024)
def _spelling(name: str) -> _Spelling:
    text = without_accents(unicodedata.normalize("NFKC", name).casefold())
    words = _words(re.sub("['’ʼ]", "", text))
    # A comma follows a surname, and a hyphen does not end a first name.
    given = text.rpartition(",")[2].split() or [""]
    is_short = sum(map(str.isalpha, name)) < _FEWEST_LETTERS
    return _Spelling(words, "".join(words), re.findall(r"\d+", text), "".join(_words(given[0])), is_short)


def is_slip(name: str, meant: str) -> bool:
    """Whether they differ by a letter, accents, punctuation or the order of words, or it is a first name."""
    one, other = _spelling(name), _spelling(meant)
    if one.is_short or other.is_short or one.digits != other.digits:
        return False
    if one.joined in (other.joined, other.first_name) or sorted(one.words) == sorted(other.words):
        return True
    # A letter that stands alone tells namesakes apart, as a digit does: Chris B and Chris T.
    differing = set(one.words) ^ set(other.words)
    if len(differing) == 2 and all(len(word) == 1 and word.isascii() for word in differing):
        return False
    from rapidfuzz.distance import OSA

    return OSA.distance(one.joined, other.joined, score_cutoff=1) == 1
