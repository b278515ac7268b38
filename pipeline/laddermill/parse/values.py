"""Cells of any type as text, numbers and switches. Each distinct value is converted once."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.base.arrays import to_numpy
from laddermill.base.hashing import string_buffers
from laddermill.base.text import clean_name

# Conversions give floats. These two stand for an empty cell and for one that cannot be read.
BLANK = math.nan
UNREADABLE = math.inf

# How R, spreadsheets and databases write an empty cell. As a name, each is a name.
BLANK_WORDS = ("", "na", "n/a", "null", "\\n")
_SWITCHES = {
    **dict.fromkeys(("true", "yes", "y", "t", "1", "1.0", "1,0", "x"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "0", "0.0", "0,0", "-", *BLANK_WORDS), 0.0),
}
_GROUPED = r"[1-9]\d{{0,2}}(?:[{}' \u00a0\u202f]\d{{3}})+"
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:{_GROUPED.format(group)}|\d+)(?:[{point}]\d*)?|[{point}]\d+)(?:e[+-]?\d+)?", re.A
    )
    for point, group in (".,", ",.")
}


class Unusable(Exception):
    """A column cannot be read. The caller adds which one it is."""

    def __init__(self, cause: str, row: int = 0) -> None:
        self.cause, self.row = cause, row


def is_number(array: pa.Array) -> bool:
    return bool(pa.types.is_integer(array.type) or pa.types.is_floating(array.type))


def as_text(array: pa.Array) -> pa.Array:
    """Strings with no nulls. The number 7.0 is "7", as it would be in a CSV."""
    if pa.types.is_dictionary(array.type):
        # Cut long values before they are repeated for each row, but leave them long enough to be refused.
        values = pc.utf8_slice_codeunits(as_text(array.dictionary), 0, limits.NAME_LENGTH + 1)
        return values.take(array.indices).fill_null("")
    if pa.types.is_floating(array.type):
        numbers = to_numpy(array.cast(pa.float64()))
        whole = np.isfinite(numbers) & (numbers == np.floor(numbers))
        # A float this large has lost digits, so two ids or names may have become one.
        rounded = whole & (np.abs(numbers) > 2.0 ** (53 if array.type == pa.float64() else 24))
        if rounded.any():
            raise Unusable(
                "is a float too large to keep all its digits. Export it as text.", int(rounded.argmax())
            )
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(whole, integers, pa.array(numbers, from_pandas=True).cast(pa.string())).fill_null(
            ""
        )
    if pa.types.is_decimal(array.type):
        text = pc.replace_substring_regex(array.cast(pa.string()), r"^(0)E-\d+$|\.0*$", r"\1")
        return text.fill_null("")
    if array.type == pa.uuid():
        digits = np.frombuffer(array.storage.buffers()[1].hex().lower(), "S32")[array.offset :][: len(array)]
        text = pc.if_else(array.is_valid(), pa.array(digits).cast(pa.string()), "")
        return pc.replace_substring_regex(text, r"^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-")
    try:
        return array.cast(pa.string()).fill_null("")
    except pa.ArrowException:
        raise Unusable(f"holds values of the type {array.type}, not text or numbers.") from None


def distinct(array: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """The distinct values as text, and each row's index among them."""
    if (
        pa.types.is_dictionary(array.type)
        or pa.types.is_nested(array.type)
        or array.null_count
        or array.type == pa.uuid()
    ):
        array = as_text(array)
    encoded = array.dictionary_encode()
    return as_text(encoded.dictionary), to_numpy(encoded.indices)


def convert(array: pa.Array, read: Callable[[str], float]) -> np.ndarray:
    values, indexes = distinct(array)
    result: np.ndarray = np.array([read(clean_name(value)) for value in values.to_pylist()], float)[indexes]
    return result


def cell_key(value: str) -> str:
    """How a cell is compared with a value in the settings: 7.0 is 7, and case does not matter."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", clean_name(value).casefold())


def is_plain(names: pa.Array) -> bool:
    """Whether all is ASCII with no space or control code, as ids are. One look at the bytes tells."""
    offsets, data = string_buffers(names)
    return names.type == pa.string() and bool(
        data[offsets[0] : offsets[-1]].view(np.int8).min(initial=127) > 32
    )


def cleaned(names: pa.Array) -> pa.Array:
    """The names trimmed, and in Unicode's composed form (NFC)."""
    if is_plain(names):
        return names
    names = pc.utf8_trim_whitespace(names)
    accented = pc.invert(pc.string_is_ascii(names))
    if not pc.any(accented).as_py():
        return names
    # Arrow's own normalisation does not compose.
    values, indexes = distinct(names.filter(accented))
    composed = pa.array([clean_name(value) for value in values.to_pylist()], pa.string())
    return pc.replace_with_mask(names, accented, composed.take(indexes))


def read_switch(text: str) -> float:
    return _SWITCHES.get(text.casefold(), UNREADABLE)


def read_number(text: str, decimal: str | None, delimiter: str) -> float:
    """A number with either decimal mark. One that could be read both ways, like 1,234, is unreadable."""
    if text.casefold() in BLANK_WORDS:
        return BLANK
    text = text.lower().replace("−", "-")
    parsed = {
        point: float(re.sub(rf"[^\de+\-{point}]", "", text).replace(",", "."))
        for point in decimal or ".,"
        if _NUMBER[point].fullmatch(text)
    }
    # Only where semicolons separate the cells is a point ever likely to mark thousands.
    if "." in parsed and "." in text and delimiter != ";":
        return parsed["."]
    return parsed.popitem()[1] if len(set(parsed.values())) == 1 else UNREADABLE


def read_percent(text: str, read: Callable[[str], float]) -> float:
    """A number, or a percentage as a spreadsheet holds it: 79.4% is exactly what 0.794 is."""
    if percent := re.fullmatch(r"(.*\d)\s?%", text):
        return float(Decimal(repr(read(percent[1]))) / 100)
    return read(text)


def numbers(array: pa.Array, read: Callable[[str], float], has_words: bool = False) -> np.ndarray:
    """A column as numbers. Plain numbers skip `read`, unless the user `has_words` that may redefine them."""
    if has_words:
        return convert(array, read)
    if is_number(array):
        return to_numpy(array.cast(pa.float64(), safe=False))
    if pa.types.is_decimal(array.type):
        # By way of text, which rounds as a CSV of it would.
        return to_numpy(array.cast(pa.string()).cast(pa.float64()))
    values, indexes = distinct(array)
    simple = pc.match_substring_regex(
        values, r"^-?\d+(\.(\d\d?|\d{4,}))?$" if read("0.5") == 0.5 else r"^-?\d+$"
    )
    result = to_numpy(pc.if_else(simple, values, "0").cast(pa.float64())).copy()
    others = np.flatnonzero(~to_numpy(simple))
    result[others] = [read(clean_name(value)) for value in values.take(others).to_pylist()]
    return np.asarray(result[indexes])
