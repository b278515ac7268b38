"""The spellings of a calendar date. These functions see each distinct date once."""

import datetime as dt
import functools
import re
from typing import NamedTuple

NO_DATE = -(2**31)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for spelling in (name, name[:3])
} | {"sept": 9}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b[.,\s]*")
_BEFORE_CLOCK = re.compile(r"(?:(?<=\d)t|\bat|[\s,.@-])+$")
_GAP = r"[\s,./-]+"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4})"
_FORMS = {
    "year first": rf"{_YEAR}[./年-]\s?(?P<month>\d\d?)[./月-]\s?(?P<day>\d\d?)日?",
    "YYYYMMDD": rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    "day and month": rf"(?P<day>\d\d?)[./-]\s?(?P<month>\d\d?)[./-]\s?{_YEAR}",
    "day and month name": rf"{_DAY}{_GAP}(?P<month>[a-z]+){_GAP}{_YEAR}",
    "month name and day": rf"(?P<month>[a-z]+){_GAP}{_DAY}{_GAP}{_YEAR}",
}
_PATTERNS = {form: re.compile(pattern, re.A) for form, pattern in _FORMS.items()}
_EPOCH = dt.date(1970, 1, 1)


class ParsedDate(NamedTuple):
    """Days since 1970, read each way. The two are equal where the order is no question."""

    day_first: int
    month_first: int
    form: str


@functools.lru_cache(maxsize=1 << 17)
def read_date(text: str) -> ParsedDate:
    text = _BEFORE_CLOCK.sub("", _WEEKDAY.sub("", " ".join(text[:80].lower().split())))
    for form, pattern in _PATTERNS.items():
        if found := pattern.fullmatch(text):
            year, day = int(found["year"]), int(found["day"])
            month = int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"], 0)
            days = _days(year, month, day)
            return ParsedDate(days, _days(year, day, month) if form == "day and month" else days, form)
    return ParsedDate(NO_DATE, NO_DATE, "")


def _days(year: int, month: int, day: int) -> int:
    try:
        return (dt.date(year, month, day) - _EPOCH).days
    except ValueError:
        return NO_DATE
