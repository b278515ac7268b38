"""Which column says when a match was played, and in what form."""

import contextlib
import datetime as dt
import itertools
import re
from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from laddermill.base.text import quoted
from laddermill.configure.guess import hints
from laddermill.configure.guess.reading import Question, Reading
from laddermill.configure.guess.sample import Column, Sample
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.settings import Given, Log
from laddermill.parse.columns import meaning_of
from laddermill.parse.times import TimeReader

_FIRST_YEAR = 1950
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:\d\d)?\s*([ap]m)?", re.I)
_OFFSET = re.compile(r"\d:\d\d(?:[.,]\d+)?\s?([+-]\d\d(?::?\d\d)?)$")
# The zones that are offered as answers. Any other can be written into the file.
_ZONES = (
    *(f"Europe/{city}" for city in ("London", "Berlin", "Helsinki", "Moscow")),
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo")),
    *(f"Asia/{city}" for city in ("Kolkata", "Bangkok", "Shanghai", "Tokyo")),
    "Australia/Sydney",
    "Pacific/Auckland",
)


def _times(column: Column, log: Given) -> np.ndarray:
    """Those of the filled cells that can be read, in the file's order."""
    cells = pa.array(column.cells[column.is_filled].tolist(), pa.string())
    readings: list[np.ndarray] = []
    for day_first in (True, False):
        times = TimeReader(Log(**log, day_first=day_first), ZoneInfo("UTC"), True).read(
            [cells], np.arange(len(cells))
        )
        readings.append(times[times != NEVER])
    return max(readings, key=len)


def _forms(column: Column) -> Iterator[Given]:
    if column.is_numeric:
        middle = np.nanmedian([*column.numbers, 0])
        # An id may look like a time, so a number needs its header's word, or the shape of a date.
        if column.says(hints.DATE) and 10_000 < middle < 80_000:
            yield {"date_format": "serial"}
        elif column.says(hints.DATE) or 18e6 < middle < 21e6:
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
    readings = [(form, _times(column, form)) for form in _forms(column)]
    readings = [(form, times) for form, times in readings if len(times) >= 0.8 * column.is_filled.sum()]
    # Where the year could be the day, the wrong reading scatters the matches over decades.
    return min(readings, key=lambda pair: (-len(pair[1]), np.ptp(pair[1])), default=None)


def dated(reading: Reading, sample: Sample) -> Reading:
    """The reading with the likeliest column of dates."""
    players, candidates = reading.players, []
    for column in sample.columns:
        is_full = column.is_filled.mean() >= 0.5 or _is_written_once(column)
        if is_full and column not in players and (found := _best_form(column)):
            form, times = found
            steps = np.sign(np.diff(times))
            orderliness = abs(steps.sum()) / max(np.abs(steps).sum(), 1)
            if not column.says(hints.NOT_THE_DATE) and (
                column.says(hints.DATE) or not _is_a_players_own(column, players)
            ):
                weight = (
                    column.says(hints.DATE)
                    + (meaning_of(column.header) == "played_at")
                    + orderliness
                    + 2 * (1 if _is_written_once(column) else len(times) / len(sample))
                    + (len(column.counts) > 1)
                )
                candidates.append(
                    (round(weight, 1), bool((times % DAY).any()), -column.index, column, form, times)
                )
    if not candidates:
        return _from_parts(reading, sample)
    _, has_clock, _, column, form, times = max(candidates, key=lambda candidate: candidate[:3])
    if "first_year" in form:
        # No match lies in the future, so a log that would has begun before the usual century.
        years = times.astype("datetime64[us]").astype("datetime64[Y]").astype(int) + 1970
        form = form | {
            "first_year": int(years[years > dt.date.today().year + 1].min(initial=_FIRST_YEAR + 100)) - 100
        }
    clocks = [
        other for other in sample.columns if other.says(hints.CLOCK) and other.share(_CLOCK.fullmatch) == 1
    ]
    clocks = [
        clock
        for clock in clocks
        if (abs(clock.index - column.index) <= 2 or meaning_of(clock.header))
        and not has_clock
        and "date_format" not in form
    ]
    if _is_written_once(column):
        reading = reading.setting({"fill_down": [column.name]}, "A date stands for the rows below it, too.")
    return reading.setting(form).using(played_at=[column, *clocks[:1]])


def _is_written_once(column: Column) -> bool:
    """As on a sheet that has the date only in the first row of each evening."""
    filled = column.is_filled
    is_sparse = bool(filled[0] and filled.mean() < 0.8)
    return is_sparse and column.says(hints.DATE) and len(column.counts) >= 0.9 * filled.sum()


def _is_a_players_own(column: Column, players: Sequence[Column]) -> bool:
    """As a birth date is: the same in all of a player's rows."""
    return any(
        len(set(zip(player.cells, column.cells, strict=True))) == len(player.counts) < len(player.cells) / 2
        and len(column.counts) > 1
        for player in players
    )


def _from_parts(reading: Reading, sample: Sample) -> Reading:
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
        return reading.setting({"date_format": " ".join(parts)}).using(played_at=list(parts.values()))
    return undated(reading)


def undated(reading: Reading) -> Reading:
    note = "No dates were found, so the rows are rated in order, all on this day."
    return reading.setting({"date": dt.date.today()}, note)


def unread_dates(reading: Reading, sample: Sample) -> Column | None:
    """For a reading that has found no dates, a column that seems to hold some all the same."""
    for column in sample.columns if "date" in reading.log and not sample.is_defined else []:
        is_dated = column.share(re.compile(r"\d\d?\W+[^\W\d]{3}|[^\W\d]{3,9}\W+\d|\d\d?[/.]\d\d?\.?$").match)
        says_so = meaning_of(column.header) == "played_at" or (
            column.says(hints.DATE)
            and not column.says(hints.NOT_THE_DATE)
            and not column.is_numeric
            and is_dated > 0.8
        )
        if says_so and column.counts and not column.share(_CLOCK.fullmatch):
            return column
    return None


def questions_on_dates(reading: Reading, sample: Sample) -> Iterator[Question]:
    """Those that the sample raises. Only the whole log can show whether the day or the month comes first."""
    dates = sample.named(reading.columns.get("played_at", ()))
    if column := unread_dates(reading, sample):
        text = (
            f"When were the matches played? Dates such as {quoted(next(iter(column.counts)))} under "
            f"{column} cannot be read. Set log.date_format, and log.first_year if they have no year."
        )
        undated = {"date": dt.date.today(), "columns": {"played_at": ""}}
        yield Question(text, {"Do without dates, and rate the rows in their order.": {"log": undated}})
        return
    cells = [cell for column in dates for cell in itertools.islice(column.counts, 500)]
    offsets = {found[1] for cell in cells if (found := _OFFSET.search(cell)) and found[1].strip("+-0:")}
    if offsets:
        text = (
            f"In which time zone do the ladder's days begin? The times have offsets such as {min(offsets)}."
        )
        yield Question(text, {f"{zone}.": {"timezone": zone} for zone in (*_zones_fitting(cells), "UTC")})


def _zones_fitting(cells: list[str]) -> list[str]:
    moments = []
    for cell in cells:
        with contextlib.suppress(ValueError):
            moments.append(dt.datetime.fromisoformat(cell))
    moments = [moment for moment in moments if moment.tzinfo]
    return [
        zone
        for zone in _ZONES
        if moments and all(own.astimezone(ZoneInfo(zone)).utcoffset() == own.utcoffset() for own in moments)
    ][:3]
