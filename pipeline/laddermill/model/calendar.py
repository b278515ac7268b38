"""Days, seasons and snapshot periods in the ladder's time zone. A time is microseconds since 1970, UTC."""

import contextlib
import datetime as dt
import functools
from zoneinfo import ZoneInfo

import numpy as np

from laddermill.base import limits
from laddermill.base.errors import DataError, UsageError
from laddermill.base.text import listed, quoted
from laddermill.model.settings import Period, Settings

SECOND = 1_000_000
DAY = 86_400 * SECOND
NEVER = -(2**63)
FOREVER = 2**63 - 1

Day = str | dt.date

_EPOCH = dt.datetime(1970, 1, 1)
_TICK = dt.timedelta(microseconds=1)
_QUARTER_HOUR = 900 * SECOND
_DAYS_BACK = {"today": 0, "yesterday": 1}
_ONE_DAY = dt.timedelta(days=1)
# NumPy's unit, a period's length in it, and the first start after 1970. Weeks begin on a Monday.
_PERIODS = {
    "day": ("D", 1, 0),
    "week": ("D", 7, 4),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("M", 12, 0),
}


@functools.lru_cache(maxsize=1 << 17)
def utc_offset(zone: ZoneInfo, local_time: int) -> int:
    """When clocks go back, this is the offset of the first pass. When they skip, the one before the skip."""
    return (zone.utcoffset(_EPOCH + local_time * _TICK) or dt.timedelta()) // _TICK


class Calendar:
    def __init__(self, settings: Settings) -> None:
        self.zone = ZoneInfo(settings.timezone)
        self._seasons = settings.seasons

    def start_of(self, day: dt.date) -> int:
        midnight = (day - _EPOCH.date()).days * DAY
        return midnight - utc_offset(self.zone, midnight)

    def end_of(self, day: dt.date) -> int:
        return self.start_of(day + _ONE_DAY) - 1

    def day_of(self, time: int) -> dt.date:
        return (_EPOCH.replace(tzinfo=dt.UTC) + int(time) * _TICK).astimezone(self.zone).date()

    def local_times(self, times: np.ndarray) -> np.ndarray:
        """What the zone's clocks showed at these times. They change only on a quarter of an hour."""
        quarters, which = np.unique(times // _QUARTER_HOUR, return_inverse=True)
        clocks = (
            _EPOCH.replace(tzinfo=dt.UTC) + quarter * _QUARTER_HOUR * _TICK for quarter in quarters.tolist()
        )
        offsets = [(clock.astimezone(self.zone).utcoffset() or dt.timedelta()) // _TICK for clock in clocks]
        return np.asarray(times + np.array(offsets, np.int64)[which])

    def periods(self, every: str, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and starts of the periods from time `first` to `last`, and of the one after."""
        unit, length, shift = _PERIODS[every]
        ends = np.array([self.day_of(first), self.day_of(last)], f"datetime64[{unit}]").astype(np.int64)
        numbers = np.arange((ends[0] - shift) // length, (ends[1] - shift) // length + 2)
        days = (numbers * length + shift).astype(f"datetime64[{unit}]")
        midnights = days.astype("datetime64[us]").astype(np.int64)
        if self.zone.key != "UTC":
            midnights -= [utc_offset(self.zone, midnight) for midnight in midnights.tolist()]
        return numbers, midnights

    def days_of(self, times: np.ndarray) -> np.ndarray:
        """The day of each time, counted from 1970."""
        if not len(times) or self.zone.key == "UTC":
            return np.asarray(times // DAY)
        numbers, starts = self.periods("day", times.min(), times.max())
        return np.asarray(numbers[np.searchsorted(starts, times, side="right") - 1])

    def covered_until(self, times: np.ndarray) -> np.ndarray:
        """A date with no time of day covers its whole day."""
        return np.asarray(times + np.where(self.local_times(times) % DAY == 0, DAY - 1, 0))

    def season_starts(self, first: dt.date, last: dt.date) -> dict[str, dt.date]:
        """Seasons by name, in order, from before `first` to after `last`."""
        if self._seasons.yearly is None:
            return dict(sorted(self._seasons.starts.items(), key=lambda season: season[1]))
        month, day = map(int, self._seasons.yearly.split("-"))
        return {str(year): dt.date(year, month, day) for year in range(first.year - 1, last.year + 2)}

    def resolve(self, day: Day | int, latest: dt.date) -> dt.date:
        """Read a day, `today`, `yesterday` or a season. The last of `seasons.starts` runs until `latest`."""
        day = day.date() if isinstance(day, dt.datetime) else day
        found = day if isinstance(day, dt.date) else self._named(str(day).strip(), latest)
        if found is None or not limits.FIRST_YEAR <= found.year <= limits.LAST_YEAR:
            seasons = ""
            if self._seasons.yearly or self._seasons.starts:
                seasons = f", or a season: {listed(self._seasons.starts or [latest.year])}"
            raise UsageError(
                f"{quoted(day)} is not a day. Expected one like 2024-06-30 (years {limits.FIRST_YEAR} "
                f"to {limits.LAST_YEAR}), today or yesterday{seasons}."
            )
        return found

    def fixed_day(self, key: str, day: Day | int, first: bool) -> dt.date:
        """The day that a setting names: a date, or a season's first or last day. It never moves."""
        name, latest = str(day).strip(), dt.date(limits.LAST_YEAR, 12, 31)
        if name.lower() in _DAYS_BACK and name not in self._seasons.starts:
            raise UsageError(f'The setting "{key}" cannot be "{name}", which moves. Write the date.')
        try:
            last = self.resolve(name, latest)
        except UsageError:
            seasons = ", or a season's name" if self._seasons.yearly or self._seasons.starts else ""
            raise UsageError(
                f'The setting "{key}" cannot be {quoted(name)}. Expected a day like 2024-06-30{seasons}.'
            ) from None
        return self.season_starts(last, last).get(name, last) if first else last

    def _named(self, name: str, latest: dt.date) -> dt.date | None:
        if name in self._seasons.starts:
            start = self._seasons.starts[name]
            later = [day for day in self._seasons.starts.values() if day > start]
            return min(later) - _ONE_DAY if later else max(start, latest)
        if name.lower() in _DAYS_BACK:
            return dt.datetime.now(self.zone).date() - dt.timedelta(_DAYS_BACK[name.lower()])
        with contextlib.suppress(ValueError, OverflowError):
            if self._seasons.yearly and len(name) == 4:
                year = dt.date(int(name), 1, 1)
                return self.season_starts(year, year)[str(year.year + 1)] - _ONE_DAY
            return dt.date.fromisoformat(name)
        return None

    def period_ends(self, every: Period, first: dt.date, last: dt.date) -> list[dt.date]:
        """The last day of each period that ends from `first` to `last`."""
        start, stop = np.datetime64(first), np.datetime64(last + _ONE_DAY)
        if every == "none":
            return []
        if every == "season":
            ends = np.array(list(self.season_starts(first, last).values()), "datetime64[D]") - 1
        elif every == "day":
            ends = np.arange(start, stop)
        elif every == "week":
            ends = np.arange(start + 6 - first.weekday(), stop, 7)
        else:
            months = np.arange(start.astype("datetime64[M]"), stop.astype("datetime64[M]") + 1)
            _, length, _ = _PERIODS[every]
            ends = months[months.astype(np.int64) % length == 0].astype("datetime64[D]") - 1
        ends = ends[(ends >= start) & (ends < stop)]
        if len(ends) > limits.SNAPSHOTS:
            raise DataError(
                f"A snapshot every {every} from {first} to {last} makes {len(ends):,} snapshots, and the "
                f"limit is {limits.SNAPSHOTS:,}. Check those two dates, or choose a longer period with "
                "--every."
            )
        return list(ends.tolist())
