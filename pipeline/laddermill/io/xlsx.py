"""Excel's workbooks. fastexcel reads the cells, and what it does not give is taken from the XML."""

import functools
import io
import posixpath
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base import limits
from laddermill.io.grid import NOT_CALCULATED, Grid, Merge, TooLarge, check_span

_CELL_WITH_VALUE = rb'c r="%s"[^>/]*>'
# A formula that gives text has the type "str", and may rightly be empty.
_NO_VALUE = re.compile(rb'<c( (?![^>]*t="str")[^>/]*)>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_FORMULA_NUMBER = re.compile(
    rb'<c( r="(?P<column>[A-Z]+)\d+"(?![^>]* t="[^n])[^>/]*)>'
    rb"(?P<formula><f[^>]*/>|<f[^>]*>[^<]*</f>)<v>(?P<number>[^<]+)</v>"
)
_ARRAY_WITHOUT_VALUE = re.compile(rb'<f t="array" ref="([A-Z]+)(\d+):([A-Z]+)(\d+)"[^>]*>[^<]*</f><v></v>')
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):([A-Z]+)(\d+)""")


class Xlsx:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {relation.get("Id"): relation.attrib["Target"] for relation in relations}
        self._paths, self.visible = {}, []
        book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        self._is_uncalculated = any(
            rule.get("fullCalcOnLoad") in ("1", "true") or rule.get("calcOnSave") in ("0", "false")
            for rule in book.iterfind("{*}calcPr")
        )
        for sheet in book.iterfind(".//{*}sheet"):
            name = sheet.attrib["name"]
            relation = {key.rpartition("}")[2]: value for key, value in sheet.attrib.items()}["id"]
            self._paths[name] = posixpath.join("xl", targets[relation].removeprefix("xl/")).lstrip("/")
            if sheet.get("state", "visible") == "visible" and "chartsheets/" not in self._paths[name]:
                self.visible.append(name)
        self.names = list(self._paths)

    def grid(self, sheet: str, decimal: str) -> Grid:
        import fastexcel

        xml = self._archive.read(self._paths[sheet])
        _check_span(xml)
        self._check_shared_strings(xml)
        # As text. fastexcel refuses a sheet for an error that it does not know, and names none of the others.
        xml = xml.replace(b' t="e"', b' t="str"')
        ranges = _MERGE.findall(xml)
        if b"</f>" in xml:
            if self._is_uncalculated:
                xml = _without_placeholders(xml)
            # The other cells of an array formula have no value either, so they repeat its first.
            ranges += _ARRAY_WITHOUT_VALUE.findall(xml)
            xml = _NO_VALUE.sub(lambda cell: _text_cell(cell[1], NOT_CALCULATED) + b"</c>", xml)
        if decimal != ".":
            xml = _with_decimal_commas(xml, self._date_styles())
        loaded = fastexcel.read_excel(self._with_only(sheet, xml)).load_sheet(
            sheet, header_row=None, skip_rows=0, dtypes="string"
        )
        batch = loaded.to_arrow()
        if not len(batch) or not batch.num_columns:
            return Grid([], [])
        columns = [pa.repeat("", len(batch))] * loaded.selected_columns[0].absolute_index
        for column in batch.columns:
            # A time of day comes with the spreadsheet's day zero, and a date with its midnight.
            pattern = r"^(?:1899-12-3\d|1904-01-01) (\d)|(-\d\d) 00:00:00$"
            columns.append(
                pc.replace_substring_regex(column.cast(pa.string()).fill_null(""), pattern, r"\1\2")
            )
        merges = [
            Merge(
                int(top) - 1, _number(left) - 1, int(end) - int(top) + 1, _number(right) - _number(left) + 1
            )
            for left, top, right, end in ranges
        ]
        return Grid(columns, [merge for merge in merges if 0 <= merge.row < len(batch)])

    def _with_only(self, sheet: str, xml: bytes) -> bytes:
        """The workbook with this XML for one sheet, and without the other sheets and the pictures."""
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as copy:
            copy.writestr(self._paths[sheet], xml)
            for name in set(self._archive.namelist()) - set(self._paths.values()):
                if name.endswith((".xml", ".rels")):
                    copy.writestr(name, self._archive.read(name))
        return packed.getvalue()

    def _part(self, name: str) -> bytes:
        return self._archive.read(name) if name in self._archive.namelist() else b""

    def _check_shared_strings(self, xml: bytes) -> None:
        """A long string that is stored once is unpacked for each cell that holds it."""
        sizes = np.array(
            list(map(len, re.split(rb"<(?:\w+:)?si\b", self._part("xl/sharedStrings.xml"))[1:])), int
        )
        if sizes.max(initial=0) * xml.count(b' t="s"') > limits.WHOLE_FILE_BYTES:
            used = np.array(re.findall(rb' t="s"[^>]*>\s*<(?:\w+:)?v>(\d{1,9})<', xml)).astype(int)
            if sizes[used].sum() > limits.WHOLE_FILE_BYTES:
                raise TooLarge.in_bytes()

    def _date_styles(self) -> set[int]:
        """The styles that show a number as a date or a time (ECMA-376, part 1, 18.8.30)."""
        styles = ElementTree.fromstring(self._part("xl/styles.xml") or b"<none/>")
        formats = {str(number) for number in (*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59))}
        for form in styles.iterfind("{*}numFmts/{*}numFmt"):
            if re.search("[dmyhs]", re.sub(r'"[^"]*"|\[[^]]*\]|\\.', "", form.get("formatCode", "")), re.I):
                formats.add(form.attrib["numFmtId"])
        return {
            n
            for n, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
            if style.get("numFmtId") in formats
        }


def _without_placeholders(xml: bytes) -> bytes:
    """Empty the 0 that XlsxWriter saves for a formula when it is given no value.

    A 0 that it was given looks the same. So zeros count where a formula of their column has another number.
    """
    supplied = {cell["column"] for cell in _FORMULA_NUMBER.finditer(xml) if cell["number"] != b"0"}

    def emptied(cell: re.Match[bytes]) -> bytes:
        return cell[0] if cell["column"] in supplied else b"<c%s>%s<v></v>" % (cell[1], cell["formula"])

    return _FORMULA_NUMBER.sub(emptied, xml)


def _with_decimal_commas(xml: bytes, date_styles: set[int]) -> bytes:
    """Fractions as the text that the user sees, so that they are read like those that were typed as text."""

    def as_text(cell: re.Match[bytes]) -> bytes:
        style, number = re.search(rb' s="(\d+)"', cell[1]), float(cell[2])
        is_date = (int(style[1]) if style else 0) in date_styles
        if is_date or number.is_integer() or b' t="' in cell[1].replace(b' t="n"', b""):
            return cell[0]
        return _text_cell(cell[1], str(number).replace(".", ","))

    # Excel stores 0.07 as 7.0000000000000007E-2.
    fraction = rb"-?\d+(?:\.\d+(?:[eE][+-]?\d+)?|[eE]-\d+)"
    return re.sub(rb"<c( [^>/]*)>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>(%s)</v>" % fraction, as_text, xml)


def _text_cell(attributes: bytes, text: str) -> bytes:
    return b'<c t="str"%s><v>%s</v>' % (re.sub(rb' t="\w+"', b"", attributes), text.encode())


def _number(letters: bytes) -> int:
    return functools.reduce(lambda total, letter: 26 * total + letter - 64, letters, 0)


def _check_span(xml: bytes) -> None:
    """fastexcel would end the whole process if it could not hold the sheet."""
    width = max(map(_number, set(re.findall(_CELL_WITH_VALUE % rb"([A-Z]{2,})\d+", xml))), default=26)
    check_span(max(map(int, re.findall(_CELL_WITH_VALUE % rb"[A-Z]+(\d{4,})", xml)), default=999), width)
