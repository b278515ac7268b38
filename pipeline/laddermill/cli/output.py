"""Tables as the user asked for them: aligned for reading, as CSV or JSON, or in a file."""

import io
import itertools
import sys
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from laddermill.base.text import decimals_for, plain
from laddermill.cli.console import say
from laddermill.io.tables import WRITERS, Destination, save_tables

Row = Mapping[str, Any]
# A heading, and a cell from a row. Numbers are right-aligned, which a heading that starts with ">" asks for.
Columns = Mapping[str, Callable[[Row], str]]


def deliver(tables: Iterable[pa.Table], form: str, to: Destination | None) -> bool:
    """Write the tables for a program. Returns False if they are for a person, and so still to be shown."""
    if to is None and form == "table":
        return False
    # Whatever can go wrong before the first table does so before anything is written.
    rest = iter(tables)
    tables = itertools.chain([next(rest)], rest)
    if to is not None:
        save_tables(tables, to)
        say(f"Wrote {to}.", aside=True)
    elif sys.stdout.isatty():
        buffer = io.BytesIO()
        WRITERS[f".{form}"](tables, buffer)
        say(buffer.getvalue().decode().rstrip("\n"))
    else:
        sys.stdout.flush()
        WRITERS[f".{form}"](tables, sys.stdout.buffer)
    return True


def shown(value: float | None, places: int = 0, signed: bool = False) -> str:
    """Rounded half up."""
    if value is None:
        return ""
    rounded = Decimal(repr(value)).quantize(Decimal(10) ** -places, ROUND_HALF_UP) + 0
    return f"{rounded:+}" if signed and rounded else f"{rounded}"


def places_for(ratings: pa.ChunkedArray) -> int:
    return decimals_for(pc.max(pc.abs(ratings)).as_py() or 0)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text
    )


def show_rows(rows: Sequence[Row], columns: Columns) -> None:
    """Columns with nothing in them are left out."""
    cells = {heading: [plain(cell(row)) for row in rows] for heading, cell in columns.items()}
    padded = []
    for heading, texts in cells.items():
        if any(texts):
            texts = [heading.lstrip(">"), *texts]
            width = max(map(_width, texts))
            gaps = (" " * (width - _width(text)) for text in texts)
            padded.append(
                [
                    gap + text if heading[0] == ">" else text + gap
                    for gap, text in zip(gaps, texts, strict=True)
                ]
            )
    lines = ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]
    if lines:
        say(lines[0], bold=True)
        say("\n".join(lines[1:]))


def text(name: str) -> Callable[[Row], str]:
    return lambda row: (
        "" if row[name] is None else f"{row[name]:,}" if isinstance(row[name], int) else str(row[name])
    )


def number(name: str, places: int, signed: bool = False) -> Callable[[Row], str]:
    return lambda row: shown(row[name], places, signed)


def player_cell(rows: Iterable[Row], column: str = "player") -> Callable[[Row], str]:
    """The name where there is one, with the player beside it if these rows have namesakes."""
    name = column.replace("player", "name")
    bearers = Counter(label for label, _ in {(row.get(name), row[column]) for row in rows})
    return lambda row: (
        row[column]
        if not row.get(name)
        else row[name]
        if bearers[row[name]] == 1
        else f"{row[name]} ({row[column]})"
    )
