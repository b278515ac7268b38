"""Excel's workbooks (ECMA-376, part 1, chapter 18).

No library gives a sheet's values, errors, merged cells and formulas without values in one quick pass.
openpyxl needs two passes, and takes five times as long as the standard library's parser does here.
"""

import datetime as dt
import functools
import math
import posixpath
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.io.workbook import NOT_CALCULATED, Grid, Merge, TooLarge, check_span

_DIGITS = "0123456789"
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
# The built-in number formats that show a date or a time (18.8.30).
_DATE_FORMATS = (*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59))
# In a number format: literal text, padding, and any bracket but that of a duration, such as [h].
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[(?![hms]+\])[^]]*\]', re.I)
# How a string holds a character that XML cannot. Half of a surrogate pair is no character.
_ESCAPE = re.compile(r"_x(?![dD][89a-fA-F])([0-9a-fA-F]{4})_")
_DAY_ZERO = dt.datetime(1899, 12, 30)
_DAYS_TO_1904 = 1462
# A time of day comes with the workbook's first day, and a date with its midnight.
_IMPLIED = r"^(?:1899-12-3\d|1904-01-01) (\d)|(-\d\d) 00:00:00$"


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {relation.get("Id"): relation.attrib["Target"] for relation in relations}
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        self._is_uncalculated = any(
            rule.get("fullCalcOnLoad") in ("1", "true") or rule.get("calcOnSave") in ("0", "false")
            for rule in book.iterfind("{*}calcPr")
        )
        self._is_from_1904 = any(
            own.get("date1904") in ("1", "true") for own in book.iterfind("{*}workbookPr")
        )
        self._paths, self.visible = {}, []
        for sheet in book.iterfind(".//{*}sheet"):
            name = sheet.attrib["name"]
            relation = {key.rpartition("}")[2]: value for key, value in sheet.attrib.items()}["id"]
            self._paths[name] = posixpath.join("xl", targets[relation].removeprefix("xl/")).lstrip("/")
            if sheet.get("state", "visible") == "visible" and "chartsheets/" not in self._paths[name]:
                self.visible.append(name)
        self.names = list(self._paths)

    def grid(self, sheet: str, decimal: str) -> Grid:
        texts: dict[int, dict[int, str]] = defaultdict(dict)
        merges: list[Merge] = []
        # By column, the formulas that give a number, or nothing at all.
        formulas: dict[int, list[tuple[int, Element, str]]] = defaultdict(list)
        text_of = functools.lru_cache(1 << 16)(functools.partial(self._text, decimal))
        for row, column, cell, namespace in self._cells(sheet, merges):
            kind, value = cell.get("t"), cell.findtext(namespace + "v")
            if kind == "inlineStr":
                if (string := cell.find(namespace + "is")) is not None:
                    texts[column][row] = _string(string)
                continue
            if value or (kind == "str" and value is not None):
                texts[column][row] = text_of(kind, cell.get("s", "0"), value)
            # A formula that gives text has the type "str", and may rightly be empty.
            formula = cell.find(namespace + "f")
            if formula is not None and (kind in (None, "n") if value else kind != "str"):
                formulas[column].append((row, formula, value or ""))
        for column, found in formulas.items():
            for row, formula in self._without_values(found):
                texts[column][row] = NOT_CALCULATED
                # The other cells of an array formula have no value either, so they repeat its first.
                if formula.get("t") == "array":
                    merges += _ranges(formula)
        return _grid(texts, merges)

    def _cells(self, sheet: str, merges: list[Merge]) -> Iterator[tuple[int, int, Element, str]]:
        """Each cell after its row and column, and with its namespace. Merged ranges are added to `merges`."""
        row = -1
        for element in self._elements(self._paths[sheet], ("row", "mergeCell")):
            if element.tag.endswith("mergeCell"):
                merges += _ranges(element)
                continue
            # A row or a cell that does not say where it is follows the one before.
            namespace, row, column = element.tag.removesuffix("row"), int(element.get("r", row + 2)) - 1, -1
            for cell in element.findall(namespace + "c"):
                own_row, column = _position(name) if (name := cell.get("r")) else (row, column + 1)
                yield own_row, column, cell, namespace

    def _elements(self, part: str, tags: tuple[str, ...]) -> Iterator[Element]:
        """Each is emptied after its turn, since the whole tree is many times the file's size."""
        endings = tuple(f"}}{tag}" for tag in tags)
        with self._archive.open(part) as xml:
            for _, element in ElementTree.iterparse(xml):
                if element.tag.endswith(endings) or element.tag in tags:
                    yield element
                    element.clear()

    def _without_values(self, formulas: list[tuple[int, Element, str]]) -> list[tuple[int, Element]]:
        """The formulas of one column whose value is not in the file.

        XlsxWriter saves 0 for a formula when it is given no value, and a 0 that it was given looks the same.
        So zeros count only where a formula of their column has another number.
        """
        has_placeholders = self._is_uncalculated and all(value in ("", "0") for _, _, value in formulas)
        return [(row, formula) for row, formula, value in formulas if has_placeholders or not value]

    def _text(self, decimal: str, kind: str | None, style: str, value: str) -> str:
        if kind == "s":
            return self._shared_strings[int(value)]
        if kind == "b":
            return "false" if value == "0" else "true"
        if kind not in (None, "n"):
            return _unescaped(value)
        try:
            number = float(value)
        except ValueError:
            return value
        if not math.isfinite(number):
            return value
        if style in self._date_styles and (moment := self._moment(number)):
            return moment
        if decimal != "." and not number.is_integer():
            # As the user sees it, so that it is read like a number that was typed as text.
            return str(number).replace(".", decimal)
        # Nine decimals drop the noise of a sum such as 0.1 + 0.2.
        return f"{number:.9f}".rstrip("0").rstrip(".")

    def _moment(self, days: float) -> str | None:
        """To the millisecond. None if it lies outside the calendar."""
        if self._is_from_1904:
            days += _DAYS_TO_1904
        if days < 60:  # Excel counts a 29 February 1900.
            days += 1
        try:
            moment = _DAY_ZERO + dt.timedelta(milliseconds=math.floor(days * 86_400_000 + 0.5))
        except OverflowError:
            return None
        return moment.isoformat(" ", "milliseconds").removesuffix(".000")

    def _part(self, name: str) -> str | None:
        """The name of an optional part, in whatever case the archive has it."""
        return next((own for own in self._archive.namelist() if own.lower() == name.lower()), None)

    @functools.cached_property
    def _shared_strings(self) -> list[str]:
        part = self._part("xl/sharedStrings.xml")
        return list(map(_string, self._elements(part, ("si",)))) if part else []

    @functools.cached_property
    def _date_styles(self) -> set[str]:
        """The numbers of the styles that show a number as a date or a time."""
        if not (part := self._part("xl/styles.xml")):
            return set()
        styles = ElementTree.fromstring(self._archive.read(part))
        is_date = dict.fromkeys(map(str, _DATE_FORMATS), True)
        for form in styles.iterfind("{*}numFmts/{*}numFmt"):
            for_positive = _LITERAL.sub("", form.get("formatCode", "")).partition(";")[0]
            is_date[form.attrib["numFmtId"]] = bool(re.search("[dmyhs]|a/p", for_positive, re.I))
        formats = (style.get("numFmtId", "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
        return {str(number) for number, form in enumerate(formats) if is_date.get(form)}


def _grid(texts: dict[int, dict[int, str]], merges: list[Merge]) -> Grid:
    height, width = max(map(max, texts.values()), default=-1) + 1, max(texts, default=-1) + 1
    check_span(height, width)
    # A long string that is stored once is unpacked for each cell that holds it.
    if sum(sum(map(len, column.values())) for column in texts.values()) > limits.WHOLE_FILE_BYTES:
        raise TooLarge.in_bytes()
    columns = (pa.array(map(texts[index].get, range(height)), pa.string()) for index in range(width))
    return Grid(
        [pc.replace_substring_regex(column.fill_null(""), _IMPLIED, r"\1\2") for column in columns],
        [merge for merge in merges if 0 <= merge.row < height],
    )


def _string(item: Element) -> str:
    """The text of a string, which may be in runs of several fonts. A phonetic guide is no part of it."""
    namespace = item.tag[:-2]  # It is an <si> or an <is>.
    runs = item.findall(namespace + "t") + item.findall(f"{namespace}r/{namespace}t")
    return "".join(
        _unescaped(run.text if run.get(_SPACE) == "preserve" else run.text.strip(" \t\r\n"))
        for run in runs
        if run.text
    )


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def _position(name: str) -> tuple[int, int]:
    """The row and the column of a cell such as B7, counted from 0."""
    letters = name.rstrip(_DIGITS)
    return int(name[len(letters) :]) - 1, _column_number(letters)


@functools.lru_cache(1 << 14)
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters.upper()):
        raise ValueError("a cell has no valid column")
    return functools.reduce(lambda total, letter: 26 * total + ord(letter) - 64, letters.upper(), 0) - 1


def _ranges(element: Element) -> list[Merge]:
    """The range that an element refers to, unless that is a single cell."""
    found = re.fullmatch(r"([A-Z]+\d+):([A-Z]+\d+)", element.get("ref", ""))
    if not found:
        return []
    (top, left), (bottom, right) = map(_position, found.groups())
    return [Merge(top, left, bottom - top + 1, right - left + 1)]
