"""Users' text, made safe to show, and the small phrases that messages share."""

import re
import unicodedata
from collections.abc import Iterable

# Control codes, line separators, the marks that reverse a line's direction, and undecodable bytes.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# Pairs of patterns: where a spreadsheet could begin a cell, and what it would then run as a formula.
# A spreadsheet that splits cells at semicolons or tabs ignores our quotes. Leading apostrophes match too, so
# that escaping can be undone.
FORMULAS = (("[;\t\n]", r"""'*"*[=+\-@]"""), ("^", r"'*[=+\-@\t\r]"))
COMPOUND_ID_ADVICE = (
    "If ids restart or clash, make a compound match_id from several headers, as in "
    "--column match_id=season --column match_id=id, and build the ladder from all its logs with laddermill "
    "run."
)
_QUOTED_LENGTH = 80


def plain(text: str) -> str:
    """Spell out whatever a terminal would obey rather than print."""
    return UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def storable(text: str) -> str:
    """A file's name with the bytes that are not text spelled out, so that JSON and Arrow can hold it."""
    return text.encode(errors="backslashreplace").decode()


def quoted(value: object) -> str:
    text = str(value)
    return f'"{plain(text[:_QUOTED_LENGTH])}{"…" if len(text) > _QUOTED_LENGTH else ""}"'


def listed(values: Iterable[object], most: int = 60) -> str:
    items = list(values)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def without_accents(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))


def nearest(word: str, choices: Iterable[str], most: int = 1, cutoff: float = 0.0) -> list[str]:
    from rapidfuzz import fuzz, process

    hits = process.extract(
        word,
        list(dict.fromkeys(choices)),
        scorer=fuzz.ratio,
        processor=str.casefold,
        limit=most,
        score_cutoff=100 * cutoff,
    )
    return [choice for choice, _, _ in hits]


def decimals_for(typical_rating: float) -> int:
    """How many decimals to show: none on a scale of thousands, and two on one like OpenSkill's."""
    return 2 if abs(typical_rating) < 200 else 0
