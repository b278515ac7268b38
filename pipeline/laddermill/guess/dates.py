"""Which column says when a match was played, and in what form."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from laddermill.guess import hints
from laddermill.guess.reading import Guess
from laddermill.guess.sample import Column, Sample
from laddermill.ingest.cells.times import TimeReader
from laddermill.model.calendar import DAY, NEVER
from laddermill.model.settings import Given, Log

_FIRST_YEAR = 1950
_CLOCK = re.compile(r"([01]?\d|2[0-3]):[0-5]\d(:\d\d)?\s*([ap]m)?", re.I)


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
            yield {}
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


def guess_date(sample: Sample, players: Sequence[Column], guess: Guess) -> list[Column]:
    candidates = []
    for column in sample.columns:
        if column.is_filled.mean() >= 0.5 and column not in players and (found := _best_form(column)):
            form, times = found
            steps = np.sign(np.diff(times))
            orderliness = abs(steps.sum()) / max(np.abs(steps).sum(), 1)
            if not column.says(hints.NOT_THE_DATE) and (
                column.says(hints.DATE) or not _is_a_players_own(column, players)
            ):
                merit = (
                    column.says(hints.DATE)
                    + orderliness
                    + 2 * len(times) / len(sample)
                    + (len(column.counts) > 1)
                )
                candidates.append(
                    (round(merit, 1), bool((times % DAY).any()), -column.index, column, form, times)
                )
    if not candidates:
        return _from_parts(sample, guess)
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
        if abs(clock.index - column.index) <= 2 and not has_clock and "date_format" not in form
    ]
    guess.set(form)
    guess.use("played_at", [column, *clocks[:1]])
    return [column, *clocks[:1]]


def _is_a_players_own(column: Column, players: Sequence[Column]) -> bool:
    """As a birth date is: the same in all of a player's rows."""
    return any(
        len(set(zip(player.cells, column.cells, strict=True))) == len(player.counts) < len(player.cells) / 2
        and len(column.counts) > 1
        for player in players
    )


def _from_parts(sample: Sample, guess: Guess) -> list[Column]:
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
        guess.set({"date_format": " ".join(parts)})
        guess.use("played_at", list(parts.values()))
    else:
        guess.set(
            {"date": dt.date.today()}, "No dates were found, so the rows are rated in order, all on this day."
        )
        guess.use("played_at", [])
    return list(parts.values())
