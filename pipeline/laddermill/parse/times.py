"""A column of dates or times, in any accepted spelling, as microseconds since 1970 in UTC."""

import contextlib
import datetime as dt
import functools
import re
from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError, UsageError
from laddermill.base.hashing import string_buffers
from laddermill.base.text import quoted, without_accents
from laddermill.model.calendar import DAY, NEVER, SECOND, utc_offset
from laddermill.model.settings import Log
from laddermill.parse.values import as_text, distinct, is_number

_NO_DATE = -(2**31)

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
# The same languages, from Monday on. A weekday may be cut short, down to two letters.
_WEEKDAY_NAMES = (
    "monday montag lundi lunes lunedi segunda maandag",
    "tuesday dienstag mardi martes martedi terca dinsdag",
    "wednesday weds mittwoch mercredi miercoles mercoledi quarta woensdag",
    "thursday donnerstag jeudi jueves giovedi quinta donderdag",
    "friday freitag vendredi viernes venerdi sexta vrijdag",
    "saturday samstag sonnabend samedi sabado sabato zaterdag",
    "sunday sonntag dimanche domingo domenica zondag",
)
_WEEKDAYS = "|".join(
    name[:length] for name in " ".join(_WEEKDAY_NAMES).split() for length in range(2, len(name) + 1)
)
_WEEKDAY = rf"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|{_WEEKDAYS})(?:-feira)?\b[.,\s]*(?:den |le )?)?"
_BEFORE_CLOCK = re.compile(r"(?:(?<=\d)t|\bat|[\s,.@-])+$")
_GAP = r"[\s,./-]+(?:de )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_YEAR = r"(?P<year>\d{4})"
_ANY_YEAR = r"(?P<year>\d{4}|\d\d)"
# The only form in which the day and the month can change places.
_EITHER_ORDER = "day and month"
_FORMS = {
    "year first": rf"{_YEAR}[./年 -]\s?(?P<month>\d\d?|[a-z]+)[./月 -]\s?(?P<day>\d\d?)日?",
    "YYYYMMDD": rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)",
    _EITHER_ORDER: rf"(?P<day>\d\d?)[./-]\s?(?P<month>\d\d?)[./-]\s?{_ANY_YEAR}",
    "day and month name": rf"{_DAY}{_GAP}(?P<month>[a-z]+){_GAP}{_ANY_YEAR}",
    "month name and day": rf"(?P<month>[a-z]+){_GAP}{_DAY}{_GAP}{_ANY_YEAR}",
}
_EPOCH = dt.date(1970, 1, 1)
_EARLIEST = (dt.date(limits.FIRST_YEAR, 1, 1) - _EPOCH).days * DAY
_LATEST = (dt.date(limits.LAST_YEAR, 12, 31) - _EPOCH).days * DAY
_SPACE = r"[\s\x{a0}\x{202f}]*"
_CLOCK = (
    r"(?i)^(?:(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,6})\d*)?)?"
    rf"{_SPACE}(?:(?P<half>[ap])\.?m\.?)?{_SPACE}(?P<utc>z|utc|gmt)?{_SPACE}"
    r"(?:(?P<sign>[+-])(?P<offset_hour>\d\d?):?(?P<offset_minute>\d\d)?)?)?$"
)
_COUNTS = ("serial", "unix")
# A spreadsheet's number for 1970-01-01.
_SERIAL_1970 = 25_569
_COMPACT_ISO = r"^(\d{8})T(\d\d)(\d\d)(\d\d)"
_OFFSET = r"[+-]\d\d:?\d\d"
_NAMED_UTC = r"(?<![A-Za-z])((?:Z|z$|(?i:utc|gmt))(?![A-Za-z])(?: ?[+-]\d\d?(?::?\d\d)?)?)"
# An offset in a format whose clock fields have been replaced by @. The -00 of %H-%M-00 is no offset.
_OFFSET_AFTER_CLOCK = r"@[\d:. ]*((?!-00$)[+-]\d\d(?::?\d\d)?)"
_MIDNIGHT = r"[ T]0?0:00(?::00(?:\.0+)?)?"


class _ParsedDate(NamedTuple):
    """A date as days since 1970, with the day first and with the month first. Mostly the two are equal."""

    day_first: int
    month_first: int
    form: str


@functools.lru_cache(maxsize=1 << 17)
def _read_date(text: str, first_year: int | None) -> _ParsedDate:
    text = without_accents(text[:80])
    text = _BEFORE_CLOCK.sub("", " ".join(text.lower().split()))
    for form, pattern in _FORMS.items():
        # "Mar" is a Tuesday only if the rest is a whole date. Compiling is slow, so it waits for a first use.
        if found := re.fullmatch(_WEEKDAY + pattern, text, re.A):
            year, day = int(found["year"]), int(found["day"])
            if len(found["year"]) == 2:
                year = 0 if first_year is None else first_year + (year - first_year) % 100
            month = int(found["month"]) if found["month"].isdigit() else _MONTHS.get(found["month"], 0)
            days = _days(year, month, day)
            return _ParsedDate(days, _days(year, day, month) if form == _EITHER_ORDER else days, form)
    return _ParsedDate(_NO_DATE, _NO_DATE, "")


def _days(year: int, month: int, day: int) -> int:
    try:
        return (dt.date(year, month, day) - _EPOCH).days
    except ValueError:
        return _NO_DATE


@dataclass
class DateEvidence:
    """What a file has shown of its dates. Each entry is the first such line and its text."""

    forms: dict[str, None] = field(default_factory=dict)
    only_day_first: tuple[int, str] | None = None
    only_month_first: tuple[int, str] | None = None
    either: tuple[int, str] | None = None
    # The order in which the first date that fits both was read.
    assumed_day_first: bool | None = None

    @property
    def day_first(self) -> bool | None:
        return True if self.only_day_first else False if self.only_month_first else None


class TimeReader:
    """Reads a file's times, and notes what they show of their form. A blank or unreadable cell is NEVER."""

    def __init__(self, log: Log, zone: ZoneInfo, assume_day_first: bool) -> None:
        self._log, self._zone, self._assume_day_first = log, zone, assume_day_first
        self.evidence = DateEvidence()

    def read(self, parts: list[pa.Array], lines: np.ndarray) -> np.ndarray:
        """The times in `parts`, which is one column, or the pieces of a date and a time of day."""
        zone, own_zone = self._zone, getattr(parts[0].type, "tz", None)
        if len(parts) > 1 and own_zone and "/" in own_zone and own_zone != "Etc/UTC":
            # The clocks may change between the date's midnight and the time of day.
            zone, parts = ZoneInfo(own_zone), [pc.local_timestamp(parts[0]), *parts[1:]]
        array = parts[0] if len(parts) == 1 else _joined(parts)
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            self.evidence.forms["typed dates"] = None
            times, is_local = _typed(array), np.array(getattr(array.type, "tz", None) is None)
        elif self._log.date_format in _COUNTS:
            times, is_local = self._counted(array, lines, self._log.date_format)
        elif self._log.date_format and "%" in self._log.date_format:
            times, is_local = self._formatted(
                pc.utf8_trim_whitespace(as_text(array)), self._log.date_format, lines
            )
        else:
            times, is_local = self._spelled(array, lines)
        if len(times) and (times.min() < _EARLIEST or times.max() > _LATEST):
            times = np.where((times < _EARLIEST) | (times > _LATEST), NEVER, times)
        if zone.key != "UTC" and is_local.any():
            local = is_local & (times != NEVER)
            times = times.copy()
            times[local] -= _offsets(zone, times[local])
        return times

    def _counted(self, array: pa.Array, lines: np.ndarray, form: str) -> tuple[np.ndarray, np.ndarray]:
        """A spreadsheet's day numbers, or Unix seconds. Other cells are read as usual."""
        self.evidence.forms[form] = None
        text = pc.replace_substring(pc.utf8_trim_whitespace(as_text(array)), ",", ".")
        digits = r"\d{1,6}" if form == "serial" else r"(\d{1,11}|-\d{1,10})"
        is_count = to_numpy(pc.match_substring_regex(text, rf"^{digits}(\.\d+)?$"))
        counts = to_numpy(pc.if_else(is_count, text, "0").cast(pa.float64()))
        ticks = (
            np.round((counts - _SERIAL_1970) * 86_400) * SECOND
            if form == "serial"
            else np.round(counts * SECOND)
        )
        times, is_local = ticks.astype(np.int64), np.full(len(text), form == "serial")
        if not is_count.all():
            times[~is_count], is_local[~is_count] = self._spelled(array.filter(~is_count), lines[~is_count])
        return times, is_local

    def _formatted(self, text: pa.Array, form: str, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        import pandas as pd

        self.evidence.forms[form] = None
        values, whole_form = pc.if_else(pc.match_substring_regex(text, r"\d"), text, ""), form
        if not re.search("%[YyGcx]", form):
            values, whole_form = pc.binary_join_element_wise(values, self._year(form), " "), f"{form} %Y"
        try:
            parsed = pd.to_datetime(values.to_pylist(), format=whole_form, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise UsageError(f"log.date_format cannot be {quoted(form)}: {error}") from None
        times = parsed.as_unit("us").asi8.copy()
        if "%y" in form and (first := self._log.first_year):
            centuries = np.nan_to_num((parsed.year.to_numpy(float) - first) // 100)
            for count in np.unique(centuries[centuries != 0]):
                moved = parsed[centuries == count].as_unit("us") - pd.DateOffset(years=100 * int(count))
                times[centuries == count] = moved.asi8
        offset = _offset_left_by(form)
        is_local = np.full(len(times), offset is None)
        times[times != NEVER] -= offset or 0
        # The format is for the user's odd files. ISO dates beside them cannot be mistaken.
        iso = (times == NEVER) & to_numpy(pc.match_substring_regex(text, r"^\d{4}-\d\d-\d\d"))
        if iso.any() and not form.startswith("%Y-%d"):
            times[iso], is_local[iso] = self._spelled(text.filter(iso), lines[iso])
        return times, is_local

    def _year(self, form: str) -> str:
        if self._log.first_year is None:
            raise DataError(
                f"log.date_format is {quoted(form)}, which has no year. Add %Y, or if the dates have no "
                "year and are all of one, give it: --set log.first_year=YEAR"
            )
        return str(self._log.first_year)

    def _spelled(self, array: pa.Array, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if is_number(array):
            times = _unix(to_numpy(array.cast(pa.float64(), safe=False)))
            if (times != NEVER).all():
                self.evidence.forms["Unix time"] = None
                return times, np.array(False)
        text = as_text(array)
        for zone in (None, "UTC"):
            with contextlib.suppress(pa.ArrowInvalid):
                text[:8].cast(pa.timestamp("us", zone))  # A cast that fails is slow, so try a few first.
                times = _typed(text.cast(pa.timestamp("us", zone)))
                self.evidence.forms["ISO 8601"] = None
                return times, np.array(zone is None)

        text = pc.utf8_trim_whitespace(text)
        times, is_local = np.full(len(text), NEVER), np.zeros(len(text), bool)
        unix = to_numpy(pc.match_substring_regex(text, r"^-?\d{9,16}(\.\d+)?$"))
        if unix.any():
            self.evidence.forms["Unix time"] = None
            times[unix] = _unix(to_numpy(text.filter(unix).cast(pa.float64())))
            text = text.filter(~unix)
        if len(text):
            times[~unix], is_local[~unix] = self._dates_and_clocks(text, lines[~unix])
        return times, is_local

    def _dates_and_clocks(self, text: pa.Array, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if pc.any(pc.match_substring_regex(text, _COMPACT_ISO)).as_py():
            text = pc.replace_substring_regex(text, _COMPACT_ISO, r"\1 \2:\3:\4")
        # Times seldom repeat, but their dates and their clocks do.
        dates, clocks = _split_at_clock(text)
        days = self._days(dates, text, lines)
        values, indexes = distinct(clocks)
        since_midnight, is_local = (column[indexes] for column in _clocks(values))
        readable = (days != _NO_DATE) & (since_midnight != NEVER)
        return np.where(readable, np.where(readable, days, 0) * DAY + since_midnight, NEVER), is_local

    def _days(self, dates: pa.Array, text: pa.Array, lines: np.ndarray) -> np.ndarray:
        values, indexes = distinct(dates)
        parsed = [_read_date(value, self._log.first_year) for value in values.to_pylist()]
        self.evidence.forms.update(dict.fromkeys(date.form for date in parsed if date.form))
        by_day, by_month = np.array([(date.day_first, date.month_first) for date in parsed], np.int64).T
        day_first = self._log.day_first
        if day_first is None:
            evidence = self.evidence

            def first(among: np.ndarray) -> tuple[int, str] | None:
                row = int(among[indexes].argmax())
                return (int(lines[row]), text[row].as_py()) if among.any() else None

            fits_day, fits_month = by_day != _NO_DATE, by_month != _NO_DATE
            evidence.only_day_first = evidence.only_day_first or first(fits_day & ~fits_month)
            evidence.only_month_first = evidence.only_month_first or first(fits_month & ~fits_day)
            day_first = self._assume_day_first if evidence.day_first is None else evidence.day_first
            if not evidence.either:
                evidence.either = first(fits_day & fits_month & (by_day != by_month))
                evidence.assumed_day_first = day_first
        return np.asarray((by_day if day_first else by_month)[indexes])


def _offset_left_by(form: str) -> int | None:
    """The offset from UTC that times still have once this format has parsed them. None if they are local."""
    if "%z" in form.lower():
        return 0
    # To strptime, a zone that is spelled out is mere text.
    literal = re.sub("%.", "%", re.sub("%[HIMSfpX]", "@", form))
    found = re.search(_NAMED_UTC, literal) or re.search(_OFFSET_AFTER_CLOCK, literal)
    if not found:
        return None
    (midnight,), _ = _clocks(pa.array([f"0:00{found[1]}"]))
    if midnight == NEVER:
        raise UsageError(f"log.date_format cannot be {quoted(form)}: write %z for its offset.")
    return -int(midnight)


def _joined(parts: list[pa.Array]) -> pa.Array:
    date, *clock = (pc.utf8_trim_whitespace(as_text(part)) for part in parts)
    if len(parts) > 2:
        # pandas writes a year, a month and a day as floats if one is missing.
        date, *clock = (pc.replace_substring_regex(part, r"^(\d+)\.0$", r"\1") for part in (date, *clock))
    # Spreadsheets and pandas write a date as its midnight.
    date = pc.replace_substring_regex(date, rf"{_MIDNIGHT}(Z|\+00:?00)?$", "")
    text = pc.utf8_trim_whitespace(pc.binary_join_element_wise(date, *clock, " "))
    if pc.any(pc.match_substring_regex(date, rf"(:00|\.0+|-\d\d-\d\d){_OFFSET}$")).as_py():
        # A date's offset holds for its time of day, unless that has its own.
        zoned = rf"^(\d{{4}}-\d\d-\d\d)(?:{_MIDNIGHT})?({_OFFSET})"
        text = pc.replace_substring_regex(text, rf"{zoned} (.*(?:Z|{_OFFSET}))$", r"\1 \3")
        text = pc.replace_substring_regex(text, rf"{zoned} (.+)$", r"\1 \3\2")
        text = pc.replace_substring_regex(text, rf"{zoned}$", r"\1 00:00\2")
    return text


def _typed(array: pa.Array) -> np.ndarray:
    ticks = to_numpy(
        array.view(pa.int32() if array.type == pa.date32() else pa.int64()).cast(pa.int64()).fill_null(NEVER)
    )
    unit = "day" if array.type == pa.date32() else getattr(array.type, "unit", "ms")
    if unit == "us":
        return ticks
    if unit == "ns":
        return np.where(ticks == NEVER, NEVER, ticks // 1000)
    step = {"day": DAY, "s": SECOND, "ms": 1000}[unit]
    return np.where((ticks >= _EARLIEST // step) & (ticks <= _LATEST // step), ticks * step, NEVER)


def _unix(numbers: np.ndarray) -> np.ndarray:
    """Seconds, milliseconds or microseconds, by size. The gaps are where YYYYMMDD[hhmm[ss]] lie."""
    size = np.abs(numbers)
    spans = [(size >= low) & (size < high) for low, high in ((1e8, 1e10), (2.2e11, 1e13), (2.2e14, 9e15))]
    step = np.select(spans, [SECOND, 1000, 1], 0)
    # As seconds, YYYYMMDDhh lies in the 2030s. If all these numbers fit that form, it is not guessed.
    if len(numbers) and numbers.min() > 1.9e9 and numbers.max() < 2.1e9:
        month, day, hour = numbers // 1e4 % 100, numbers // 100 % 100, numbers % 100
        step *= not ((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (hour <= 24)).all()
    return np.where(step > 0, np.round(np.where(step > 0, numbers, 0) * step).astype(np.int64), NEVER)


def _split_at_clock(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Cut each string before the hour, which is the one or two digits ahead of its first colon."""
    offsets, data = string_buffers(text)
    colon = to_numpy(pc.find_substring(text, ":"))
    cuts = offsets[1:].copy()
    timed = np.flatnonzero(colon >= 2)
    hours = offsets[timed] + colon[timed] - 2
    cuts[timed] = hours + ((data[hours] < ord("0")) | (data[hours] > ord("9")))
    # A cut inside a character of several bytes would not be text.
    broken = timed[data[cuts[timed]] >= 0x80]
    cuts[broken] = offsets[broken + 1]
    bounds = np.empty(2 * len(text) + 1, np.int32)
    bounds[::2], bounds[1::2] = offsets, cuts
    halves = pa.StringArray.from_buffers(2 * len(text), pa.py_buffer(bounds), pa.py_buffer(data))
    return halves.take(np.arange(0, len(halves), 2)), halves.take(np.arange(1, len(halves), 2))


def _clocks(clocks: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds since midnight, less the offset if there is one; and whether there was none."""
    found = pc.extract_regex(clocks, _CLOCK)
    parts = {field.name: pc.struct_field(found, field.name).fill_null("") for field in found.type}

    def number(name: str) -> np.ndarray:
        return to_numpy(pc.utf8_lpad(parts[name], 1, "0").cast(pa.int64()))

    def reads(name: str, word: str) -> np.ndarray:
        return to_numpy(pc.equal(pc.utf8_lower(parts[name]), word))

    hour, minute, second, offset_hour = map(number, ("hour", "minute", "second", "offset_hour"))
    whole_day = reads("half", "")
    valid = to_numpy(found.is_valid()) & (minute < 60) & (second <= 60) & (offset_hour < 24)
    valid &= np.where(whole_day, hour * 3600 + minute * 60 + second <= 86_400, hour <= 12)
    hour = np.where(whole_day, hour, hour % 12 + 12 * reads("half", "p"))
    offset = (offset_hour * 60 + number("offset_minute")) * np.where(reads("sign", "-"), -1, 1)
    fraction = to_numpy(pc.utf8_rpad(parts["fraction"], 6, "0").cast(pa.int64()))
    since_midnight = ((hour * 60 + minute - offset) * 60 + second) * SECOND + fraction
    return np.where(valid, since_midnight, NEVER), reads("utc", "") & reads("sign", "")


def _offsets(zone: ZoneInfo, local_times: np.ndarray) -> np.ndarray:
    """The zone's offset at each local time, looked up by day, and by minute on days when it changes."""

    def look_up(times: np.ndarray, step: int, shift: int = 0) -> np.ndarray:
        starts, indexes = np.unique(times // step * step + shift, return_inverse=True)
        return np.asarray(np.array([utc_offset(zone, start) for start in starts.tolist()], np.int64)[indexes])

    offsets = look_up(local_times, DAY)
    changing = offsets != look_up(local_times, DAY, DAY)
    offsets[changing] = look_up(local_times[changing], 60 * SECOND)
    return offsets
