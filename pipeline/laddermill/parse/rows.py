"""One chunk of a file, read column by column, keeping track of which rows are still good."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import to_numpy
from laddermill.base.errors import DataError
from laddermill.base.hashing import id_keys, mixed, string_buffers
from laddermill.base.text import FORMULAS, quoted
from laddermill.io.source import Chunk, Source
from laddermill.io.workbook import NOT_CALCULATED
from laddermill.model.calendar import NEVER
from laddermill.model.forgotten import NOBODY, Forgotten
from laddermill.model.matches import ABSENT, NAMED_NUMBERS
from laddermill.model.settings import Log
from laddermill.parse.columns import EXPORT_MARK, Columns, indexes_of
from laddermill.parse.faults import NO_COLUMN, Fault, Faults, RowFault
from laddermill.parse.stats import STATS
from laddermill.parse.times import TimeReader
from laddermill.parse.values import (
    Unusable,
    as_text,
    cell_key,
    cleaned,
    convert,
    distinct,
    is_plain,
    numbers,
    read_number,
    read_percent,
    read_switch,
)

NUMBER_ADVICE = (
    "Expected a plain number or an empty cell. One like 1,234 can be read in two ways: say which with "
    'log.decimal = "." or ",".'
)
_NOT_A_TIME = Fault(
    "is not a date.",
    "Expected one like 2024-01-31, 2024-01-31T18:05:00Z, 31.01.2024 or 31 Jan 2024, from "
    f"{limits.FIRST_YEAR} to {limits.LAST_YEAR}. For two-digit years, set log.first_year, as in 1950. "
    'For another form, set log.date_format, as in "%Y%m%d%H".',
)
_NO_DATE = RowFault(
    "The date is missing.",
    "Fill it in. If a blank stands for the date above, name its header in log.fill_down.",
)
_NO_YEAR = Fault(
    "is not a date, since it has no year.",
    'Add the years. If all are of one year, set log.first_year to it, and log.date_format, as in "%d.%m".',
)
# Spreadsheets count days from 1900 or from 1904, and the number does not say which.
_DAY_NUMBER = Fault(
    "is not a date, but may be a spreadsheet's number for one.",
    "Format the column as dates in the spreadsheet, and save it again. Or, if it counts from 1900 "
    'as most do, set log.date_format = "serial".',
)
_HOUR_OR_SECONDS = Fault(
    "could be a date and an hour, or Unix seconds.", 'Set log.date_format to "%Y%m%d%H" or to "unix".'
)
_ALMOST_DATES = {
    r"^\d{5}([.,]\d+)?$": _DAY_NUMBER,
    r"^(19|20)\d{8}$": _HOUR_OR_SECONDS,
    # Such as 03-10, 3 Oct or Oct 3, perhaps with a time of day.
    r"^(\d\d?[./-]\d\d?|\d\d?[-. ]+\pL{3,9}|\pL{3,9}[-. ]+\d\d?)\.?(,? +\d\d?:\d\d.*)?$": _NO_YEAR,
}
_NOT_A_CLOCK = Fault("is not a time of day.", "Expected one like 18:05, 18:05:30 or 6:05 PM.")
_LINE_BREAK = Fault(
    "has a line break in it.",
    "Remove the line break. If a stray quotation mark has joined several rows, double it and quote its cell, "
    'as in """Wolf".',
)
_FLAW = Fault(
    "is a formula's error, a list or an object, and not one value.",
    f"Mend the cell. For {NOT_CALCULATED}, recalculate the workbook in a spreadsheet and save it. In JSON, "
    "name the part that is meant, as in team.1 or player.name, or set log.unfold.",
)

_LENGTH_OF_TIME = re.compile(r"\d+(:\d\d)+(\.\d+)?|\d+ ?('|m|mins?|minutes)", re.I)
_MINUTES_ADVICE = "An ordinary match is 1, so divide by its length: 45 minutes of 90 are 0.5."
_MINUTES = Fault("is a length of time, and not a number.", _MINUTES_ADVICE)
# The words that these columns take besides yes and no.
_GROUNDS = {
    "neutral": {"neutral": 1.0, "home": 0.0},
    "home": {"home": 1.0, "h": 1.0, "away": 0.0, "a": 0.0, "neutral": 0.0},
}


def compact_ids(ids: pa.Array) -> pa.Array:
    """Text ids as integers, if every one is exactly a whole number."""
    if len(ids) and not ids.null_count and ids[0].as_buffer().to_pybytes().isdigit():
        keys, numbers = id_keys(ids)
        if (keys == mixed(numbers)).all():
            return pa.array(numbers)
    return ids


class Rows:
    def __init__(
        self,
        source: Source,
        chunk: Chunk,
        columns: Columns,
        log: Log,
        faults: Faults,
        forgotten: Forgotten = NOBODY,
    ) -> None:
        self.source, self.columns, self.log, self.lines = source, columns, log, chunk.lines
        self._chunk, self._faults, self._forgotten = chunk, faults, forgotten
        self.is_export = EXPORT_MARK in source.headers
        self._texts: dict[int, pa.Array] = {}
        # The rows still to be read. One leaves when it turns out bad, void or unplayed, so it is counted
        # once.
        self.open = np.ones(len(chunk.lines), bool)
        self.bad = np.zeros(len(chunk.lines), bool)
        self.read_number = functools.partial(read_number, decimal=log.decimal, delimiter=source.delimiter)

    def __len__(self) -> int:
        return len(self.lines)

    def has(self, name: str) -> bool:
        return name in self.columns

    @property
    def has_sides_in_one_cell(self) -> bool:
        """Whether a row of a wide log has all its players under one header."""
        names = ("player_a", "player_b") if self.has("player_a") else ("player", "places")
        return len({index for name in names for index in self.columns.get(name, ())}) == 1

    def header(self, name: str, part: int = 0) -> str:
        return self.source.headers[self.columns[name][part]]

    def where(self, row: int, name: str, part: int = 0) -> str:
        header = quoted(self.header(name, part))
        return f"{self.source.label}, {self.source.unit} {self.lines[row]}, column {header}"

    def reject(self, which: np.ndarray, name: str | None, fault: Fault, part: int = 0) -> None:
        if which.any():
            self.reject_under(which, self.columns[name][part] if name else NO_COLUMN, fault)

    def reject_under(self, which: np.ndarray, index: int, fault: Fault) -> None:
        which = which & self.open
        if which.any():
            self._faults.add(self.lines[which], index, fault)
            self.bad |= which
            self.open &= ~which

    def set_aside(self, which: np.ndarray) -> np.ndarray:
        which = which & self.open
        self.open &= ~which
        return np.asarray(which)

    def reject_overflow(self) -> None:
        if self._chunk.overflow is not None:
            advice = f"If a cell holds {quoted(self.source.delimiter)}, put that cell in quotation marks."
            fault = Fault("is a cell past the end of the header.", advice)
            self.reject(to_numpy(self._chunk.overflow.is_valid()), None, fault)

    def reject_flawed(self, indexes: Iterable[int]) -> None:
        """Reject the rows that have a formula's error, a list or an object under one of these headers."""
        flawed = self.source.flawed
        for index in indexes:
            if index in flawed:
                self.reject_under(np.isin(self.lines, flawed[index]), index, _FLAW)

    def reject_short(self, least_width: int) -> None:
        if self._chunk.widths is not None:
            fault = RowFault(
                "The row has fewer cells than the header.", "Leave a cell empty, but do not leave it out."
            )
            self.reject(self._chunk.widths < least_width, None, fault)

    @contextlib.contextmanager
    def column(self, name: str, part: int = 0) -> Iterator[pa.Array]:
        try:
            yield self._chunk.cells[self.columns[name][part]]
        except Unusable as error:
            raise DataError(f"{self.where(error.row, name, part)}: this {error.cause}") from None

    def text(self, name: str, part: int = 0) -> pa.Array:
        """A column of names, as it stands in the file."""
        index = self.columns[name][part]
        if index not in self._texts:
            with self.column(name, part) as array:
                text = as_text(array)
                if (pc.max(pc.binary_length(text)).as_py() or 0) > limits.NAME_LENGTH:
                    too_long = to_numpy(pc.utf8_length(text)) > limits.NAME_LENGTH
                    if too_long.any():
                        cause = f"is longer than the limit of {limits.NAME_LENGTH:,} characters. Shorten it."
                        raise Unusable(cause, int(too_long.argmax()))
            if self.source.is_text and self.is_export:
                for cell_start, formula in reversed(FORMULAS):
                    text = pc.replace_substring_regex(text, f"({cell_start})'({formula})", r"\1\2")
            # Line breaks are allowed in an export, whose names a ladder already holds, and in a display name.
            if not self.is_export and name != "name":
                text = self._on_one_line(text, index)
            self._texts[index] = text
        return self._texts[index]

    def _on_one_line(self, text: pa.Array, index: int) -> pa.Array:
        """Turn a sheet's tabs and line breaks into spaces. In other files, reject a row with a line break."""
        # One look at the bytes clears most columns.
        offsets, data = string_buffers(text)
        if data[offsets[0] : offsets[-1]].min(initial=255) > ord("\r"):
            return text
        separator = self.log.team_separator or ""
        if self._chunk.is_of_a_sheet:
            gaps = "".join(gap for gap in "\t\n\r" if gap not in separator)
            return pc.replace_substring_regex(text, f" *[{gaps}][ {gaps}]*", " ")
        names = pc.replace_substring_regex(text, rf"\s*{re.escape(separator)}\s*", " ") if separator else text
        is_broken = pc.match_substring_regex(pc.utf8_trim_whitespace(names), r"[\n\r]")
        self.reject_under(to_numpy(is_broken), index, _LINE_BREAK)
        return text

    def convert(self, name: str, read: Callable[[str], float]) -> np.ndarray:
        with self.column(name) as array:
            return convert(array, read)

    def switch(self, name: str) -> np.ndarray:
        if not self.has(name):
            return np.zeros(len(self), bool)
        words = _GROUNDS.get(name, {})
        values = self.convert(name, lambda text: words.get(text.casefold(), read_switch(text)))
        self.reject(
            np.isinf(values),
            name,
            Fault("is not yes or no.", "Expected yes, no, true, false, 1, 0 or nothing."),
        )
        return np.asarray(values == 1)

    def numbers(self, name: str, part: int = 0) -> np.ndarray:
        """A column as numbers, with NaN where the cell is blank or the column is missing."""
        if not self.has(name):
            return np.full(len(self), np.nan)
        read = functools.partial(read_percent, read=self.read_number) if name in STATS else self.read_number
        with self.column(name, part) as array:
            if name in ("weight", "share") and pa.types.is_duration(array.type):
                raise Unusable(f"is a length of time, and not a number. {_MINUTES_ADVICE}")
            values = numbers(array, read)
        if name in ("weight", "share") and np.isinf(values).any():
            self.reject(
                self.convert(name, lambda text: bool(_LENGTH_OF_TIME.fullmatch(text))) == 1, name, _MINUTES
            )
        self.reject(np.isinf(values), name, Fault("is not a number.", NUMBER_ADVICE), part)
        return values

    def order(self) -> dict[str, np.ndarray]:
        """The columns `order` and, if a float cannot hold all of it, `order_rest`."""
        if not self.has("order"):
            return {}
        order = np.nan_to_num(self.numbers("order"), nan=np.inf, posinf=np.inf)
        is_large = (np.abs(order) >= 2**53) & (np.abs(order) < 2**63)
        if is_large.any():
            with self.column("order") as array:
                text = pc.utf8_trim_whitespace(array.cast(pa.string())).fill_null("")
            is_large &= to_numpy(pc.match_substring_regex(text, r"^-?\d+$"))
            exact = to_numpy(pc.if_else(is_large, text, "0").cast(pa.int64()))
            if (rest := exact - np.where(is_large, order, 0).astype(np.int64)).any():
                return {"order": order, "order_rest": rest.astype(float)}
        return {"order": order}

    def bounded(self, declared: str, name: str, part: int = 0) -> np.ndarray:
        """The log's column `name`, with the blanks and the range of a declared column of the matches."""
        per = NAMED_NUMBERS[declared]
        assert per.allowed
        (low, high), blank = per.allowed, ABSENT[declared] if per.blank is None else per.blank
        values = self.numbers(name, part)
        meaning = "if it is unknown" if np.isnan(blank) else f"for {blank:g}"
        advice = f"Expected a number from {low:,} to {high:,}, or nothing {meaning}."
        self.reject((values < low) | (values > high), name, Fault(f"is not a {declared}.", advice), part)
        return np.where(np.isfinite(values), values, blank)

    def named_numbers(self, among: Iterable[str] = NAMED_NUMBERS) -> dict[str, np.ndarray]:
        """Those of the declared numbers that the log has. Each table of `log.weights` multiplies `weight`."""
        found = {name: self.bounded(name, name) for name in among if name in NAMED_NUMBERS and self.has(name)}
        for _, factors in self.looked_up(self.log.weights, 1.0):
            found["weight"] = found.get("weight", 1.0) * factors
        return {name: found[name] for name in NAMED_NUMBERS if name in found}

    def looked_up(
        self, tables: Mapping[str, Mapping[str, Any]], default: Any
    ) -> Iterator[tuple[int, np.ndarray]]:
        """For each header that has a table: its index, and what the table says of each row's cell."""
        for header, table in tables.items():
            by_key = {cell_key(value): meaning for value, meaning in table.items()}
            find = self._forgotten.finder(by_key, cell_key)
            for index in indexes_of(self.source.headers, header):
                values, which = distinct(self._chunk.cells[index])
                yield index, np.array([find(value, default) for value in values.to_pylist()])[which]

    def times(self, reader: TimeReader, name: str, may_be_blank: bool = False) -> np.ndarray:
        if not self.has(name):
            return reader.read([pa.repeat(self.log.date, len(self))], self.lines)
        with self.column(name):
            times = reader.read([self._chunk.cells[index] for index in self.columns[name]], self.lines)
            if (unread := times == NEVER).any():
                self._reject_times(unread, reader, name, may_be_blank)
        return times

    def _reject_times(self, unread: np.ndarray, reader: TimeReader, name: str, may_be_blank: bool) -> None:
        date = self._chunk.cells[self.columns[name][0]]
        text = pc.utf8_trim_whitespace(as_text(date))
        blank = to_numpy(pc.equal(text, ""))
        for pattern, fault in _ALMOST_DATES.items():
            self.reject(unread & to_numpy(pc.match_substring_regex(text, pattern)), name, fault)
        if not may_be_blank:
            self.reject(blank, name, _NO_DATE)
        if len(self.columns[name]) > 1 and not self.log.date_format:
            self.reject(unread & (reader.read([date], self.lines) != NEVER), name, _NOT_A_CLOCK, part=1)
        self.reject(unread & ~blank, name, _NOT_A_TIME)

    def ids(self) -> pa.Array | None:
        """The match ids: int64 if all are whole numbers, otherwise text. Null if any part of one is blank."""
        if not self.has("match_id"):
            return None
        if prefix := self.log.id_prefix:
            return compact_ids(pc.binary_join_element_wise(prefix, self._own_ids().cast(pa.string()), ""))
        return self._own_ids()

    def _own_ids(self) -> pa.Array:
        count = len(self.columns["match_id"])
        if count > 1:
            parts = [self._id_part(part) for part in range(count)]
            escaped = [pc.replace_substring(pc.replace_substring(p, "\\", "\\\\"), "/", "\\/") for p in parts]
            return pc.binary_join_element_wise(*escaped, "/")
        with self.column("match_id") as array:
            if pa.types.is_signed_integer(array.type):
                return array.cast(pa.int64())
        # Plain whole numbers, the usual ids, need no cleaning.
        plain = compact_ids(self.text("match_id"))
        return plain if plain.type == pa.int64() else compact_ids(self._id_part(0))

    def _id_part(self, part: int) -> pa.Array:
        text = self.text("match_id", part)
        if not is_plain(text):
            text.validate(full=True)
            text = cleaned(text)
        # pandas writes the ids of a column with a gap in it as 7.0.
        if pc.any(pc.ends_with(text, ".0")).as_py():
            text = pc.replace_substring_regex(text, r"^(\d+)\.0$", r"\1")
        blank = pc.equal(text, "")
        return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text

    def reject_missing_ids(self, ids: pa.Array | None, among: np.ndarray) -> None:
        if ids is None:
            fault = Fault(
                "needs a match_id, to say which match it cancels.",
                "Add a match_id column, or delete the row.",
            )
            self.reject(among, "void", fault)
        elif ids.null_count:
            self.reject(among & to_numpy(ids.is_null()), "match_id", RowFault("The match id is missing."))
