"""OpenDocument spreadsheets, read from their XML, which keeps the errors and the times of day."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import pyarrow as pa

from laddermill.base import limits
from laddermill.io.workbook import ERROR, Grid, Merge, TooLarge, check_span

_TABLE, _OFFICE, _TEXT, _STYLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office", "text", "style")
)
_OWN_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"
_WHITE_SPACE = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}


class Ods:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self.names: list[str] = []
        self.visible: list[str] = []
        hidden = set()
        for element in self._elements():
            if element.tag == f"{_STYLE}style" and any(p.get(f"{_TABLE}display") == "false" for p in element):
                hidden.add(element.get(f"{_STYLE}name"))
            elif element.tag == f"{_TABLE}table":
                self.names.append(element.get(f"{_TABLE}name", ""))
                if element.get(f"{_TABLE}style-name") not in hidden:
                    self.visible.append(self.names[-1])

    def _elements(self) -> Iterator[Element]:
        """Each as it ends. A row is then dropped, since the whole tree is many times the file's size."""
        with self._archive.open("content.xml") as content:
            for _, element in ElementTree.iterparse(content):
                yield element
                if element.tag == f"{_TABLE}table-row":
                    element.clear()

    def _rows(self, sheet: str) -> Iterator[Element]:
        above = self.names.index(sheet)
        for element in self._elements():
            if element.tag == f"{_TABLE}table-row" and not above:
                yield element
            elif element.tag == f"{_TABLE}table" and (above := above - 1) < 0:
                return

    def grid(self, sheet: str, decimal: str) -> Grid:
        columns: dict[int, list[str]] = defaultdict(list)
        merges, row, width, size = [], 0, 0, 0
        for cells in self._rows(sheet):
            column, rows = 0, _count(cells, "rows-repeated")
            for cell in cells:
                times = _count(cell, "columns-repeated")
                if text := _value(cell, decimal):
                    width, size = max(width, column + times), size + len(text) * rows * times
                    check_span(row + rows, width)
                    if size > limits.WHOLE_FILE_BYTES:
                        raise TooLarge.in_bytes()
                    for index in range(column, column + times):
                        columns[index] += [""] * (row - len(columns[index])) + [text] * rows
                    span = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
                    if span != (1, 1):
                        merges.append(Merge(row, column, *span))
                column += times
            row += rows
        height = max(map(len, columns.values()), default=0)
        padded = (columns[index] + [""] * (height - len(columns[index])) for index in range(width))
        return Grid([pa.array(texts, pa.string()) for texts in padded], merges)


def _count(element: Element, what: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)


def _value(cell: Element, decimal: str) -> str:
    kind = cell.get(f"{_OFFICE}value-type")
    shown = "\n".join(map(_text, cell.findall(f"{_TEXT}p")))
    if re.match(ERROR, shown):
        return shown
    if cell.get(_OWN_TYPE) == "error":
        return "#ERROR!"  # It is shown in the user's language.
    if kind in ("float", "percentage", "currency"):
        number = float(cell.attrib[f"{_OFFICE}value"])
        return str(int(number)) if number.is_integer() else str(number).replace(".", decimal)
    if kind == "date":
        return cell.attrib[f"{_OFFICE}date-value"].removesuffix("T00:00:00")
    if kind == "time" and (
        clock := re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", cell.get(f"{_OFFICE}time-value", ""))
    ):
        return f"{int(clock[1]):02}:{int(clock[2]):02}:{int(float(clock[3])):02}"
    return cell.get(f"{_OFFICE}{'boolean' if kind == 'boolean' else 'string'}-value") or shown


def _text(element: Element) -> str:
    if element.tag == f"{_TEXT}s":
        return " " * min(int(element.get(f"{_TEXT}c", 1)), limits.NAME_LENGTH)
    if element.tag in _WHITE_SPACE:
        return _WHITE_SPACE[element.tag]
    return (element.text or "") + "".join(_text(child) + (child.tail or "") for child in element)
