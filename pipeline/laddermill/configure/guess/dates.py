"""Which columns say when a match was played, and in what form."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from laddermill.configure.guess import hints
from laddermill.configure.guess.column import Column, groups_of
from laddermill.configure.guess.reading import Candidate
from laddermill.configure.guess.sample import Sample
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.settings import Given, Log, without
from laddermill.parse.columns import meaning_of
from laddermill.parse.times import TimeReader

_FIRST_YEAR = 1950
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:\d\d)?\s*([ap]m)?", re.I)
_WITH_A_YEAR = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}|\d{4}([-/.])\d\d?\2\d|.*\b\d\d?\b.*\b(19|20)\d\d\b")
_DAY_AND_MONTH = re.compile(
    r"\d\d?\W+[^\W\d]{3}|\b(?i:jan|feb|mar|apr|ma[iy]|ju[nl]|aug|sep|o[ck]t|nov|de[cz])\w*\W+\d|^\d\d?[/.-]\d\d?\b"
)


def _may_be_unix_times(column: Column) -> bool:
    """Whether the cells could be seconds since 1970, or thousandths or less, of a time after 1989."""
    is_a_count = re.compile(r"(1\d|[6-9])\d{8}(\d{3}){0,3}(\.\d+)?").fullmatch
    return not column.says(hints.ID) and column.share(is_a_count) > 0.9


def _times(column: Column, log: Given) -> np.ndarray:
    """The times of the cells that can be read with these settings, in the file's order."""
    cells = pa.array(column.cells[column.is_filled].tolist(), pa.string())
    parsed: list[np.ndarray] = []
    for day_first in (True, False):
        times = TimeReader(Log(**log, day_first=day_first), ZoneInfo("UTC"), True).read(
            [cells], np.arange(len(cells))
        )
        parsed.append(times[times != NEVER])
    return max(parsed, key=len)


def _forms(column: Column) -> Iterator[Given]:
    if column.is_numeric:
        middle = np.nanmedian([*column.numbers, 0])
        # An id may look like a time, so a number needs its header's word, or the shape of a date.
        if column.says(hints.DATE) and 10_000 < middle < 80_000:
            yield {"date_format": "serial"}
        elif column.says(hints.DATE) or 18e6 < middle < 21e6 or _may_be_unix_times(column):
            # Unless it is named, a Unix time before 1973 has too few digits to be taken for one.
            yield {"date_format": "unix"} if 1e8 < middle < 1.9e9 else {}
            yield from (
                {"date_format": form} for form in ("%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S") if middle > 1e9
            )
    elif column.share(lambda value: len(re.findall(r"\d+", value)) >= 2 and len(value) < 60) > 0.8:
        yield {}
        if not column.share(re.compile(r"\d\d?-\d\d?$").match):
            yield {"first_year": _FIRST_YEAR}
        if column.share(re.compile(r"\d\d([-/.])\d\d\1\d\d$").match) > 0.8:
            yield {
                "first_year": _FIRST_YEAR,
                "date_format": "%y{0}%m{0}%d".format(next(iter(column.counts))[2]),
            }


def _best_form(column: Column) -> tuple[Given, np.ndarray] | None:
    parsed = [(form, _times(column, form)) for form in _forms(column)]
    parsed = [(form, times) for form, times in parsed if len(times) >= 0.8 * column.is_filled.sum()]
    # Where the year could be the day, the wrong form scatters the matches over decades.
    return min(parsed, key=lambda pair: (-len(pair[1]), np.ptp(pair[1])), default=None)


def is_readable(column: Column) -> bool:
    return _best_form(column) is not None


def dated(candidate: Candidate, sample: Sample) -> Candidate:
    """The candidate with the likeliest column of dates."""
    players, scored = candidate.players, []
    for column in sample.columns:
        is_full = column.is_filled.mean() >= 0.5 or _is_written_once(column)
        if is_full and column not in players and (found := _best_form(column)):
            form, times = found
            steps = np.sign(np.diff(times))
            orderliness = abs(steps.sum()) / max(np.abs(steps).sum(), 1)
            # A long number under an unknown header is the last resort, and only if the rows go by it.
            is_doubtful = _may_be_unix_times(column) and not column.says(hints.DATE)
            if is_doubtful and (orderliness < 0.9 or column.says_any(hints.MATCH, hints.PLAYER)):
                continue
            if not column.says(hints.NOT_THE_DATE) and (
                column.says(hints.DATE) or not _is_a_players_own(column, players)
            ):
                weight = (
                    column.says(hints.DATE)
                    + (meaning_of(column.header) == "played_at")
                    + orderliness
                    + 2 * (1 if _is_written_once(column) else len(times) / len(sample))
                    + (len(column.counts) > 1)
                    - 5 * is_doubtful
                )
                scored.append(
                    (round(weight, 1), bool((times % DAY).any()), -column.index, column, form, times)
                )
    if not scored:
        return _from_parts(candidate, sample)
    _, has_clock, _, column, form, times = max(scored, key=lambda entry: entry[:3])
    if "first_year" in form:
        # No match lies in the future, so a log that would has begun before the usual century.
        years = times.astype("datetime64[us]").astype("datetime64[Y]").astype(int) + 1970
        form = form | {
            "first_year": int(years[years > dt.date.today().year + 1].min(initial=_FIRST_YEAR + 100)) - 100
        }
    near = [c for c in sample.columns if abs(c.index - column.index) <= 2 or meaning_of(c.header)]
    clocks = [c for c in near if c.says(hints.CLOCK) and c.share(_CLOCK.fullmatch) == 1]
    if has_clock or "date_format" in form:
        clocks = []
    if _is_written_once(column):
        candidate = candidate.setting(
            {"fill_down": [column.name]}, "A date stands for the rows below it, too."
        )
    return candidate.setting(form).using(played_at=[column, *clocks[:1]])


def _is_written_once(column: Column) -> bool:
    """Whether a date is written only where it changes, as in the first row of each evening."""
    filled = column.is_filled
    is_sparse = bool(filled[0] and filled.mean() < 0.8)
    return is_sparse and column.says(hints.DATE) and len(column.counts) >= 0.9 * filled.sum()


def _is_a_players_own(column: Column, players: Sequence[Column]) -> bool:
    """Whether a column is the same in all of a player's rows, as a birth date is."""
    regulars = (own for own in players if len(own.counts) < len(own.cells) / 2 and len(column.counts) > 1)
    return any(groups_of(own, column).max() == own.codes.max() for own in regulars)


def _from_parts(candidate: Candidate, sample: Sample) -> Candidate:
    parts: dict[str, Column] = {}
    for code, words, low, high in (
        ("%Y", hints.YEAR, 1700, 2200),
        ("%m", hints.MONTH, 1, 12),
        ("%d", hints.DAY_OF_MONTH, 1, 31),
    ):
        fits = [
            c
            for c in sample.columns
            if c.says(words) and c.is_numeric and ((c.numbers >= low) & (c.numbers <= high)).all()
        ]
        if not fits:
            break
        parts[code] = fits[0]
    if parts:
        return candidate.setting({"date_format": " ".join(parts)}).using(played_at=list(parts.values()))
    return undated(candidate)


def undated(candidate: Candidate) -> Candidate:
    note = "No dates were found, so the rows are rated in order, all on this day."
    return candidate.setting({"date": dt.date.today()}, note)


def with_dates(candidate: Candidate, when: Sequence[Column], sample: Sample) -> Candidate:
    """The candidate with these columns as its time, in the form that reads them, whatever their headers."""
    log = without(candidate.log, ["date", "date_format", "first_year", "fill_down", "columns.played_at"])
    candidate = replace(candidate, log=log, notes=without(dict(candidate.notes), ["date"]))
    if not when:
        return undated(candidate).setting({"columns": {"played_at": ""}})
    as_dates = [column.with_cells(list(column.cells)) for column in when]
    for column in as_dates:
        column.words = ["date", "time"]
    # A year, a month and a day are known only by their own headers.
    for columns in (as_dates, list(when)):
        found = dated(Candidate(), replace(sample, columns=columns))
        if len(found.columns.get("played_at", ())) == len(when):
            return candidate.setting(found.log)
    return candidate.using(played_at=when)


def times_left_out(candidate: Candidate, sample: Sample) -> Column | None:
    """A column that seems to hold times, if the candidate has none. One time for all rows orders nothing."""
    if "date" not in candidate.log or sample.is_defined:
        return None
    for column in sorted(sample.columns, key=lambda column: not column.says(hints.DATE)):
        is_named = (
            column.says(hints.DATE) and not column.is_numeric and column.share(_DAY_AND_MONTH.search) > 0.8
        )
        is_a_time = is_named or _may_be_unix_times(column) or column.share(_WITH_A_YEAR.match) > 0.8
        if is_a_time and len(column.counts) > 1 and not column.says(hints.BIRTH):
            return column
    return None
