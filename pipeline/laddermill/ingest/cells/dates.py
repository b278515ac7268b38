"""The spellings of a calendar date. These functions see each distinct date once."""

import datetime as dt
import functools
import re
from typing import NamedTuple

from laddermill.base.text import without_accents

NO_DATE = -(2**31)

# In English, German, French, Spanish, Italian, Portuguese and Dutch, without accents.
_MONTH_NAMES = (
    "january januar janvier janv enero ene gennaio gen janeiro januari",
    "february februar fevrier fevr fev febrero febbraio fevereiro februari",
    "march marz mrz mars marzo marco maart mrt",
    "april avril avr abril abr aprile",
    "may mai mayo maggio mag maio mei",
    "june juni juin junio giugno giu junho",
    "july juli juillet juil julio luglio lug julho",
    "august aout agosto ago augustus",
    "september sept septembre septiembre settembre set setembro",
    "october oktober okt octobre octubre ottobre ott outubro out",
    "november novembre noviembre novembro",
    "december dezember dez decembre diciembre dic dicembre dezembro",
)
_MONTHS = {
    spelling: number
    for number, names in enumerate(_MONTH_NAMES, 1)
    for spelling in (*names.split(), names[:3])
}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b[.,\s]*")
_BEFORE_CLOCK = re.compile(r"(?:(?<=\d)t|\bat|[\s,.@-])+$")
_GAP = r"[\s,./-]+(?:de )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_ANY_YEAR = r"(?P<year>\d{4}|\d\d)"
_FORMS = {
    "year first": rf"{_YEAR}[./年-]\s?(?P<month>\d\d?)[./月-]\s?(?P<day>\d\d?)日?",
    "YYYYMMDD": rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    "day and month": rf"(?P<day>\d\d?)[./-]\s?(?P<month>\d\d?)[./-]\s?{_ANY_YEAR}",
    "day and month name": rf"{_DAY}{_GAP}(?P<month>[a-z]+){_GAP}{_ANY_YEAR}",
    "month name and day": rf"(?P<month>[a-z]+){_GAP}{_DAY}{_GAP}{_ANY_YEAR}",
}
_PATTERNS = {form: re.compile(pattern, re.A) for form, pattern in _FORMS.items()}
_EPOCH = dt.date(1970, 1, 1)


class ParsedDate(NamedTuple):
    """Days since 1970, read each way. The two are equal where the order is no question."""

    day_first: int
    month_first: int
    form: str


@functools.lru_cache(maxsize=1 << 17)
def read_date(text: str, first_year: int | None) -> ParsedDate:
    text = without_accents(text[:80])
    text = _BEFORE_CLOCK.sub("", _WEEKDAY.sub("", " ".join(text.lower().split())))
    for form, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(text):
            year, day = int(found["year"]), int(found["day"])
            if len(found["year"]) == 2:
                year = 0 if first_year is None else first_year + (year - first_year) % 100
            month = int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"], 0)
            days = _days(year, month, day)
            return ParsedDate(days, _days(year, day, month) if form == "day and month" else days, form)
    return ParsedDate(NO_DATE, NO_DATE, "")


def _days(year: int, month: int, day: int) -> int:
    try:
        return (dt.date(year, month, day) - _EPOCH).days
    except ValueError:
        return NO_DATE
